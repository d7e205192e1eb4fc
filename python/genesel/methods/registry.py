"""The named methods. An implementation is imported only when it is created."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from genesel.utils.validation import check_choice

if TYPE_CHECKING:
    from genesel.methods.base import Method


class MethodEntry(NamedTuple):
    import_path: str
    parameters: dict[str, Any]
    description: str


DEFAULT_METHOD = "compact"

_EPSVM_PATH = "genesel.methods.epsvm.estimator.EPSVM"
_EPSVM_TEXT = "class-specific elastic-net selection with one-against-all support vector machines"
_SVM_TEXT = "followed by tuned radial-basis support vector machines"
METHODS = {
    "compact": MethodEntry(
        "genesel.methods.compact.estimator.Compact",
        {},
        "greedy separation of class pairs with a linear classifier",
    ),
    "epsvm": MethodEntry(_EPSVM_PATH, {}, f"{_EPSVM_TEXT} and Platt scaling"),
    "epsvm-shared": MethodEntry(
        _EPSVM_PATH, {"share_genes": True}, f"{_EPSVM_TEXT} that each read the whole panel"
    ),
    "esvm": MethodEntry(_EPSVM_PATH, {"calibrate": False}, _EPSVM_TEXT),
    "relieff": MethodEntry(
        "genesel.methods.ranking.relieff.ReliefF", {}, f"ReliefF ranking {_SVM_TEXT}"
    ),
    "svm-rfe": MethodEntry(
        "genesel.methods.ranking.svm_rfe.SVMRFE",
        {"step": "auto"},
        f"recursive feature elimination {_SVM_TEXT}",
    ),
    "ftest": MethodEntry("genesel.methods.ranking.ftest.FTest", {}, f"F-test ranking {_SVM_TEXT}"),
    **{
        variant: MethodEntry(
            "genesel.methods.swarm.estimator.SwarmSelector",
            {"variant": variant},
            f"{description} scored by an extreme learning machine",
        )
        for variant, description in {
            "gcsi-mbpso": "a sensitivity-guided binary particle swarm over clustered genes",
            "bpso": "a binary particle swarm",
            "kmeans-bpso": "a binary particle swarm over clustered genes",
            "kmeans-pso": "a continuous particle swarm over clustered genes",
        }.items()
    },
}


def create_method(name: str) -> Method:
    entry = METHODS[check_choice("method", name, METHODS)]
    return resolve_name(entry.import_path)(**entry.parameters)


def get_method_name(method: Method) -> str:
    """Return the most specific registered name that matches `method`, or else its class name."""
    method_type = type(method)
    matches = [
        name
        for name, entry in METHODS.items()
        if entry.import_path == f"{method_type.__module__}.{method_type.__name__}"
        and all(getattr(method, key) == value for key, value in entry.parameters.items())
    ]
    return max(
        matches, key=lambda name: len(METHODS[name].parameters), default=method_type.__name__
    )
