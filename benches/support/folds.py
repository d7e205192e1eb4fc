"""Normalised folds, so that every method receives the same z-scores."""

from typing import NamedTuple

import numpy as np

from genesel.data.matrix import ExpressionMatrix
from genesel.data.samples import SampleSet
from genesel.preprocessing.normaliser import fit_normaliser


class Fold(NamedTuple):
    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    standard_deviations: np.ndarray
    inner_folds: np.ndarray


def make_fold(X, y, train, test):
    """Fit genesel's normaliser on the rows `train`, and apply it to the rows `test`."""
    matrix = ExpressionMatrix.from_input(X)
    samples = SampleSet.from_input(matrix, y).select_rows(train)
    normaliser, z_scores = fit_normaliser(matrix, samples, scale=matrix.resolve_scale())
    X_test, deviations = normaliser.transform(matrix, test), normaliser.scaler.standard_deviations
    return Fold(z_scores, y[train], X_test, y[test], deviations, samples.assign_inner_folds(0))
