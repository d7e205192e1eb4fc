"""Routing groups to the inner cross-validation of third-party scikit-learn estimators."""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils.metadata_routing import get_routing_for_object

from genesel.data.splits import assign_folds, encode_groups, iterate_splits
from genesel.utils.arrays import IntArray


class _GroupSplitter(BaseCrossValidator):
    """`assign_folds` as a scikit-learn splitter."""

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def __init__(self, n_splits: int) -> None:
        self.n_splits = n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Any:
        strata = np.unique(y, return_inverse=True)[1]
        return iterate_splits(assign_folds(strata, encode_groups(groups), self.n_splits, 0))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits if y is None else len(list(self.split(X, y, groups)))


def fit_with_groups(estimator: Any, X: Any, y: Any, groups: IntArray | None) -> Any:
    """Fit so that no inner split divides a group, however `estimator` is nested."""
    if groups is not None and _request_groups(estimator):
        with config_context(enable_metadata_routing=True):
            return estimator.fit(X, y, groups=groups)
    return estimator.fit(X, y)


def _get_routing(component: Any) -> Any:
    try:
        return get_routing_for_object(component)
    except NotImplementedError:  # Raised by AdaBoost, which has no inner splits.
        return get_routing_for_object(None)


def _consumes_groups(component: Any, method: str) -> bool:
    return bool(_get_routing(component).consumes(method, ["groups"]))


def _request_groups(estimator: Any) -> bool:
    """Make each component that accepts groups request them. Return whether any does."""
    with config_context(enable_metadata_routing=True):
        for name, cv in estimator.get_params().items():
            is_replaceable_cv = name.rpartition("__")[2] == "cv" and (
                cv is None or isinstance(cv, int) or hasattr(cv, "get_n_splits")
            )
            if is_replaceable_cv and not _consumes_groups(cv, "split"):
                n_splits = cv if isinstance(cv, int) else getattr(cv, "n_splits", 5)
                estimator.set_params(**{name: _GroupSplitter(max(n_splits, 2))})
        for component in (estimator, *estimator.get_params().values()):
            fit_request = getattr(_get_routing(component), "fit", None)
            if "groups" in getattr(fit_request, "requests", ()):
                component.set_fit_request(groups=True)
        return _consumes_groups(estimator, "fit")
