"""The extreme learning machine (ELM): a random hidden layer, and outputs by least squares."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.class_weight import compute_class_weight

from genesel import _core
from genesel.data.splits import NEVER_HELD_OUT
from genesel.methods.base import SelectionProblem
from genesel.methods.estimators import ProbabilisticClassifier
from genesel.model.heads.calibration import fit_inverse_temperature
from genesel.model.heads.elm import ElmHead
from genesel.utils.arrays import FloatArray, IntArray
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.validation import check_count

_CANDIDATE_RIDGES_PER_NODE = (1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-6)
_MAX_INPUT_WEIGHTS = 500_000_000


def check_n_hidden(n_hidden: object, maximum: int = _core.MAX_ELM_HIDDEN_NODES) -> int:
    if (count := check_count("n_hidden", n_hidden)) > maximum:
        raise InputError(t"{Parameter('n_hidden')} must be at most {maximum:,}, not {count:,}.")
    return count


def compute_balanced_weights(y: IntArray) -> FloatArray:
    """Return the weight of one sample of each class, such that every class has a total of 1."""
    return 1 / np.bincount(y)


@dataclass(frozen=True)
class ElmTrainer:
    """Trains ELMs on columns of `training.X`, with the hidden layer that its seed determines."""

    training: SelectionProblem
    n_hidden: int
    class_weights: FloatArray

    def fit_outputs(
        self, genes: IntArray | slice, folds: IntArray, ridges: Sequence[float]
    ) -> list[_core.ElmFit]:
        """Return, for each of `ridges`, the output weights and the held-out outputs."""
        y, seed, runtime = self.training.y, self.training.seed, self.training.runtime
        X = np.asfortranarray(self.training.X[:, genes])
        return _core.fit_elm(X, y, self.class_weights, folds, self.n_hidden, ridges, seed, runtime)

    def build_head(
        self, n_genes: int, output_weights: FloatArray, rows: IntArray, outputs: FloatArray
    ) -> ElmHead:
        """Return the head, with its temperature fitted on the held-out `outputs` of `rows`."""
        y = self.training.y[rows]
        layer = _core.generate_elm_layer(n_genes, self.n_hidden, self.training.seed)
        return ElmHead(
            layer.weights.T.astype(float),
            layer.biases.astype(float),
            output_weights,
            np.array(fit_inverse_temperature(outputs, y, self.class_weights[y])),
        )

    def compute_squared_error(self, rows: IntArray, outputs: FloatArray) -> float:
        y = self.training.y[rows]
        errors = outputs - np.eye(self.training.n_classes)[y]
        return float(self.class_weights[y] @ (errors**2).sum(axis=1))


class ELMClassifier(ProbabilisticClassifier):
    """An extreme learning machine on z-scored genes.

    Input weights and biases are random and fixed. Output weights are fitted to one-hot labels
    by ridge regression, which is stable whatever the rank of the hidden layer. Probabilities are
    a softmax of the outputs, with one temperature fitted on 5-fold held-out outputs.

    Parameters
    ----------
    n_hidden : int, default=200
        The number of logistic hidden nodes.
    alpha : float or None, default=None
        The ridge penalty on the output weights, relative to the mean squared error. None selects
        it by held-out squared error; 0 gives the classic, minimum-norm solution.
    class_weight : "balanced", dict or None, default=None
        A weight for each class. With "balanced", every class has the same total weight.
    random_state : int, RandomState or None, default=0
        Seeds the hidden layer and the folds.
    n_jobs : int, optional
        The thread count. By default all usable cores, unless an outer level is already parallel.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    alpha_ : float
        The ridge that was used.
    head_ : ElmHead
        The weights and the temperature. Its inputs are the genes that varied in training.
    """

    def __init__(
        self,
        n_hidden: int = 200,
        *,
        alpha: float | None = None,
        class_weight: str | dict[Any, float] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.alpha = alpha
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Train the output weights. No inner fold divides one of `groups`."""
        n_hidden = check_n_hidden(self.n_hidden)
        if self.alpha is None:
            ridges = [n_hidden * ridge for ridge in _CANDIDATE_RIDGES_PER_NODE]
        elif isinstance(self.alpha, Real) and 0 <= float(self.alpha) < np.inf:
            ridges = [float(self.alpha)]
        else:
            raise InputError(
                t"{Parameter('alpha')} must be a non-negative number or None, not {self.alpha!r}."
            )
        training = self._build_problem(X, y, groups)
        n_genes = training.X.shape[1]
        if n_genes * n_hidden > _MAX_INPUT_WEIGHTS:
            raise InputError(
                t"{n_genes:,} genes x {Parameter('n_hidden', n_hidden)} exceeds the limit of "
                t"{_MAX_INPUT_WEIGHTS:,} weights. Select genes first, or use fewer hidden nodes."
            )

        elm = ElmTrainer(training, n_hidden, self._compute_class_weights(training))
        fits = elm.fit_outputs(slice(None), training.folds, ridges)
        rows = np.flatnonzero(training.folds != NEVER_HELD_OUT)
        outputs = [fit.validation_outputs[rows] for fit in fits]
        best = np.argmin([elm.compute_squared_error(rows, values) for values in outputs])
        self.alpha_ = ridges[best]
        self.head_ = elm.build_head(n_genes, fits[best].output_weights, rows, outputs[best])
        return self

    def _compute_class_weights(self, training: SelectionProblem) -> FloatArray:
        labels = training.outcome.labels
        weights = compute_class_weight(self.class_weight, classes=self.classes_, y=labels)
        if not (np.isfinite(weights) & (weights > 0)).all():
            raise InputError(
                t"{Parameter('class_weight')} must be positive, not {self.class_weight!r}."
            )
        return weights / weights.max()

    def _compute_probabilities(self, values: NDArray[Any]) -> FloatArray:
        return self.head_.compute_probabilities(self.scaler_.transform(values))
