"""The models that a panel is compared with: one on all genes, and one on covariates alone."""

import numpy as np
import sklearn
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax
from sklearn.base import BaseEstimator

from genesel.data.samples import SampleSet
from genesel.data.splits import NEVER_HELD_OUT, iterate_splits
from genesel.model.heads.calibration import fit_inverse_temperature
from genesel.utils.arrays import Float32Array, FloatArray, IntArray
from genesel.utils.runtime import Runtime

# Multiples of the number of genes, which is a sample's mean squared norm.
_PENALTIES = (0.03, 0.3, 3.0)
# Added to the Gram matrix, where it acts as a weakly penalised intercept.
_KERNEL_OFFSET = 10
_MAX_PARTITION_SIZE = 2_000


def create_covariate_model() -> BaseEstimator:
    return sklearn.pipeline.make_pipeline(
        sklearn.impute.SimpleImputer(keep_empty_features=True),
        sklearn.preprocessing.StandardScaler(),
        sklearn.linear_model.LogisticRegression(class_weight="balanced", max_iter=1000),
    )


class RidgeReference:
    """Class-balanced ridge regression, with its penalty and temperature from inner folds.

    A large cohort is partitioned and the models are averaged, which keeps the cost linear in the
    number of samples.
    """

    def __init__(
        self, z_scores: Float32Array, samples: SampleSet, seed: int, runtime: Runtime
    ) -> None:
        self.runtime, self.n_classes = runtime, len(samples.outcome.classes)
        y, n_genes = samples.outcome.codes, z_scores.shape[1]
        n_partitions = -(-len(y) // _MAX_PARTITION_SIZE)
        self.weights = np.zeros((n_genes, self.n_classes))
        self.intercepts = np.zeros(self.n_classes)
        for partition in range(n_partitions):
            rows = np.sort(np.argsort(y, kind="stable")[partition::n_partitions])
            X = z_scores if n_partitions == 1 else np.take(z_scores.T, rows, axis=1).T
            runtime.check_cancelled()
            gram = (X @ X.T).astype(np.float64) / n_genes + _KERNEL_OFFSET
            if partition == 0:
                parameters = self._tune_parameters(gram, samples.select_rows(rows), seed)
                self.penalty, self.inverse_temperature = parameters
            dual = self._solve_dual(gram, y[rows], self.penalty) / n_partitions
            self.weights += X.T @ dual.astype(np.float32) / n_genes
            self.intercepts += _KERNEL_OFFSET * dual.sum(axis=0)

    def compute_probabilities(self, projections: FloatArray) -> FloatArray:
        """`projections` is the product of new samples' z-scores and `weights`."""
        return softmax(self.inverse_temperature * (projections + self.intercepts), axis=1)

    def _solve_dual(self, gram: FloatArray, y: IntArray, penalty: float) -> FloatArray:
        self.runtime.check_cancelled()
        system = gram + np.diag(penalty * np.bincount(y)[y] * self.n_classes / len(y))
        factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
        return cho_solve(factor, np.eye(self.n_classes)[y] - 1 / self.n_classes, check_finite=False)

    def _tune_parameters(
        self, gram: FloatArray, samples: SampleSet, seed: int
    ) -> tuple[float, float]:
        """Return the penalty and inverse temperature with the lowest balanced log-loss."""
        y, folds = samples.outcome.codes, samples.assign_inner_folds(seed)
        if not (is_held_out := folds != NEVER_HELD_OUT).any():
            return _PENALTIES[1], 1.0
        scores = np.zeros((len(_PENALTIES), len(y), self.n_classes))
        for train, test in iterate_splits(folds):
            train_gram, test_gram = gram[np.ix_(train, train)], gram[np.ix_(test, train)]
            for index, penalty in enumerate(_PENALTIES):
                scores[index, test] = test_gram @ self._solve_dual(train_gram, y[train], penalty)
        y, candidates = y[is_held_out], []
        weights = 1 / np.bincount(y)[y]
        for penalty_scores, penalty in zip(scores[:, is_held_out], _PENALTIES, strict=True):
            inverse_temperature = fit_inverse_temperature(penalty_scores, y, weights)
            probabilities = softmax(inverse_temperature * penalty_scores, axis=1)
            loss = -weights @ np.log(probabilities[np.arange(len(y)), y] + 1e-300)
            candidates.append((loss, penalty, inverse_temperature))
        return min(candidates)[1:]
