"""The fit of one fold for a survival outcome, with its reference models."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from genesel.data.matrix import ExpressionMatrix
from genesel.data.samples import SampleSet
from genesel.data.survival import SurvivalOutcome
from genesel.evaluation.fold_result import FoldOutputs, FoldResult
from genesel.evaluation.metrics.survival import build_outputs
from genesel.evaluation.tasks import FoldTask
from genesel.methods.survival.cox import calibrate_score, fit_cox, freeze_head
from genesel.model.heads.cox import CoxHead
from genesel.model.panel_model import PanelModel
from genesel.panel.config import PanelConfig
from genesel.panel.survival import get_cox_head
from genesel.preprocessing.normaliser import Normaliser
from genesel.preprocessing.statistics import compute_row_means
from genesel.utils.arrays import Float32Array, FloatArray
from genesel.utils.runtime import Runtime

# A multiple of the number of genes, which is a sample's mean squared norm.
_RIDGE_PENALTY = 3.0
_MAX_PARTITION_SIZE = 1_000
_COVARIATE_PENALTY = 1.0


@dataclass(frozen=True, eq=False)
class SurvivalFoldTask(FoldTask):
    @property
    def outcome(self) -> SurvivalOutcome:
        assert isinstance(self.training.outcome, SurvivalOutcome)
        return self.training.outcome

    def run(self, matrix: ExpressionMatrix, runtime: Runtime) -> FoldResult:
        if not isinstance(self.model, PanelConfig):
            return FoldResult(self.training.rows, self._fit_covariates(matrix))
        return self._fit_panel(matrix, self.training, runtime)

    def _score_model(self, model: PanelModel, features: FloatArray) -> FoldOutputs:
        return self._score_inputs(get_cox_head(model), features)

    def _score_inputs(self, head: CoxHead, inputs: FloatArray) -> FoldOutputs:
        return build_outputs(
            head, head.compute_risk_scores(inputs), self.test_rows, self.outcome.horizon
        )

    def _fit_covariates(self, matrix: ExpressionMatrix) -> FoldOutputs:
        """Fit a Cox model on the design matrix. A missing value gets the training mean."""
        rows = self.training.rows
        inputs = np.nan_to_num(matrix.values - compute_row_means(matrix.values[rows].T))
        deviations = inputs[rows].std(axis=0)
        inputs /= np.where(deviations > 0, deviations, np.inf)
        fit = fit_cox(
            inputs[rows], self.outcome, self.training.batches, penalties=_COVARIATE_PENALTY
        )
        head = freeze_head(inputs[rows], fit.coefficients, self.outcome)
        return self._score_inputs(head, inputs[self.test_rows])

    def _fit_ridge(
        self,
        matrix: ExpressionMatrix,
        samples: SampleSet,
        normaliser: Normaliser,
        z_scores: Float32Array,
        runtime: Runtime,
    ) -> FoldOutputs | None:
        """Regress the martingale residuals on all genes, and calibrate on inner folds.

        Averaging over partitions keeps the cost linear in the number of samples.
        """
        if self.ridge_seed is None:
            return None
        n_samples, n_genes = z_scores.shape
        no_terms, folds = np.empty((n_samples, 0)), samples.assign_inner_folds(self.ridge_seed)
        residuals = fit_cox(no_terms, self.outcome, samples.batches).residuals
        n_partitions = -(-n_samples // _MAX_PARTITION_SIZE)
        # A column for the fit without each inner fold, and a last one for the full fit.
        duals = np.zeros((n_samples, folds.max() + 2), np.float32)
        for partition in range(n_partitions):
            rows = np.arange(partition, n_samples, n_partitions)
            X = z_scores if n_partitions == 1 else np.take(z_scores.T, rows, axis=1).T
            system = X @ X.T / n_genes + _RIDGE_PENALTY * np.eye(len(rows))
            for fold in range(duals.shape[1]):
                runtime.check_cancelled()
                train = np.flatnonzero(folds[rows] != fold)
                factor = cho_factor(system[np.ix_(train, train)], check_finite=False)
                duals[rows[train], fold] = cho_solve(factor, residuals[rows[train]])
        weights = z_scores.T @ duals
        scores = (z_scores @ weights)[np.arange(n_samples), folds].astype(np.float64)
        deviation = max(scores.std(), 1e-9)
        head = calibrate_score(scores / deviation, no_terms, self.outcome, samples.batches)
        projections = normaliser.project(matrix, self.test_rows, weights[:, -1:] / deviation)
        return self._score_inputs(head, projections)
