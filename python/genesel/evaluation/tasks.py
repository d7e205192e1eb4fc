"""The independent fits of an estimate."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from genesel.data.matrix import ExpressionMatrix
from genesel.data.samples import SampleSet
from genesel.evaluation.fold_result import FoldOutputs, FoldResult
from genesel.evaluation.reference_models import RidgeReference
from genesel.model.panel_model import PanelModel
from genesel.panel.config import PanelConfig
from genesel.panel.training import fit_model
from genesel.preprocessing.normaliser import Normaliser, fit_normaliser
from genesel.utils.arrays import Float32Array, FloatArray, IntArray
from genesel.utils.runtime import Runtime


class Purpose(StrEnum):
    FINAL_FIT = auto()
    ESTIMATE = auto()
    RANKING = auto()
    LEAVE_ONE_BATCH_OUT = auto()
    PERMUTATION = auto()
    LEARNING_CURVE = auto()
    COVARIATES_ONLY = auto()
    COVARIATES_RANKING = auto()
    WITH_COVARIATES = auto()


class TaskKey(NamedTuple):
    model: str
    purpose: Purpose
    variant: int | None = None
    """The index of a permutation, or the percentage of the training set in a learning curve."""
    split: int | None = None


@dataclass(frozen=True, eq=False)
class FitTask(ABC):
    key: TaskKey

    @abstractmethod
    def run(self, matrix: ExpressionMatrix, runtime: Runtime) -> Any: ...


@dataclass(frozen=True, eq=False)
class FinalFitTask(FitTask):
    """The fit on all samples. Its result is a fitted clone of `estimator`."""

    estimator: Any
    config: PanelConfig | None
    samples: SampleSet

    def run(self, matrix: ExpressionMatrix, runtime: Runtime) -> Any:
        if self.config is None:
            from genesel.evaluation.sklearn_adapter import fit_estimator

            return fit_estimator(self.estimator, matrix, self.samples)
        return clone(self.estimator).fit_config(matrix, self.samples, self.config, runtime)


@dataclass(frozen=True, eq=False)
class FoldTask(FitTask):
    """The fit of one split. It has no held-out label, and reads `test_rows` only to score them."""

    model: Any
    """A `PanelConfig`, or a scikit-learn classifier."""
    training: SampleSet
    test_rows: IntArray
    sizes: tuple[int, ...] = ()
    ridge_seed: int | None = None
    """If set, the task also fits the ridge reference, which reuses its z-scores."""

    def run(self, matrix: ExpressionMatrix, runtime: Runtime) -> FoldResult:
        # A user's splitter, or a held-out batch, may remove a class from the training set.
        outcome, present_codes = self.training.outcome.drop_absent_classes()
        samples = replace(self.training, outcome=outcome)
        if len(present_codes) == 1:
            constant = FoldOutputs.from_probabilities(
                self.test_rows, np.ones((len(self.test_rows), 1))
            )
            result = FoldResult(samples.rows, constant, ridge_outputs=constant)
        elif isinstance(self.model, PanelConfig):
            result = self._fit_panel(matrix, samples, runtime)
        else:
            result = self._fit_estimator(matrix, samples, runtime)

        def restore_classes(outputs: FoldOutputs) -> FoldOutputs:
            return outputs.restore_absent_classes(present_codes, len(self.training.outcome.classes))

        return replace(
            result,
            outputs=restore_classes(result.outputs),
            outputs_by_size={k: restore_classes(v) for k, v in result.outputs_by_size.items()},
            ridge_outputs=result.ridge_outputs and restore_classes(result.ridge_outputs),
        )

    def _score_model(self, model: PanelModel, features: FloatArray) -> FoldOutputs:
        probabilities = model.head.compute_probabilities(features)
        return FoldOutputs.from_probabilities(self.test_rows, probabilities)

    def _fit_panel(
        self, matrix: ExpressionMatrix, samples: SampleSet, runtime: Runtime
    ) -> FoldResult:
        model, search = fit_model(matrix, samples, self.model, runtime)
        models_by_size = {
            size: model if size == self.model.n_genes else search.build_model(size)
            for size in self.sizes
            if size >= search.min_panel_size
        }
        # Normalising a sample costs the same for any panel, so it is done once for all sizes.
        indices = np.unique(
            np.concatenate([search.locate_panel(m) for m in (model, *models_by_size.values())])
        )
        normaliser = search.normaliser.select_genes(indices)
        z_scores = normaliser.transform(matrix, self.test_rows, model.head.missing_value)

        def score_test_rows(fitted: PanelModel) -> FoldOutputs:
            panel = z_scores[:, indices.searchsorted(search.locate_panel(fitted))]
            features = fitted.add_clinical_terms(panel, matrix, self.test_rows)
            return self._score_model(fitted, features)

        outputs = score_test_rows(model)
        return FoldResult(
            samples.rows,
            outputs,
            model.panel,
            {size: score_test_rows(sized) for size, sized in models_by_size.items()},
            self._fit_ridge(matrix, samples, search.normaliser, search.z_scores, runtime),
            None
            if model.threshold is None
            else outputs.scores[:, model.positive] > model.threshold,
            [note for fitted in (model, *models_by_size.values()) for note in fitted.notes],
            model.threshold,
        )

    def _fit_estimator(
        self, matrix: ExpressionMatrix, samples: SampleSet, runtime: Runtime
    ) -> FoldResult:
        # Imported here, because the adapter loads most of scikit-learn and SciPy.
        from genesel.evaluation import sklearn_adapter

        estimator, ridge_outputs = sklearn_adapter.fit_estimator(self.model, matrix, samples), None
        classes = samples.outcome.classes
        outputs = sklearn_adapter.compute_outputs(estimator, matrix, self.test_rows, classes)
        if self.ridge_seed is not None:
            scale = matrix.resolve_scale(rows=samples.rows)
            normaliser, z_scores = fit_normaliser(matrix, samples, scale=scale, runtime=runtime)
            ridge_outputs = self._fit_ridge(matrix, samples, normaliser, z_scores, runtime)
        genes = sklearn_adapter.get_selected_columns(estimator, matrix.n_genes)
        return FoldResult(samples.rows, outputs, genes, ridge_outputs=ridge_outputs)

    def _fit_ridge(
        self,
        matrix: ExpressionMatrix,
        samples: SampleSet,
        normaliser: Normaliser,
        z_scores: Float32Array,
        runtime: Runtime,
    ) -> FoldOutputs | None:
        if self.ridge_seed is None:
            return None
        ridge = RidgeReference(z_scores, samples, self.ridge_seed, runtime)
        projections = normaliser.project(matrix, self.test_rows, ridge.weights)
        probabilities = ridge.compute_probabilities(projections)
        return FoldOutputs.from_probabilities(self.test_rows, probabilities)
