"""The command-line option that corresponds to each Python parameter."""

import shlex
from collections.abc import Mapping

from genesel.utils.diagnostics import Parameter

_SAME_NAME = (
    *("labels", "label_column", "id_column", "genes_in", "worksheet", "classes", "scale"),
    *("annotation", "collapse_probes", "method", "include", "exclude", "panel", "reference_genes"),
    *("rank", "anova_p", "groups", "batch", "covariates", "folds", "repeats", "cv", "test"),
    *("permutations", "positive", "specificity", "prevalence", "out", "force", "scheduler"),
    *("impute_missing", "min_probability", "layer", "normalise", "portable", "candidates"),
    *("clinical", "learning_curve", "signatures", "time", "event", "horizon"),
)
OPTIONS = {name: f"--{name.replace('_', '-')}" for name in _SAME_NAME} | {
    "models": "--methods",
    "n_genes": "--genes",
    "n_jobs": "--jobs",
    "random_state": "--seed",
    "tie_duplicates": "--split-duplicates",
    "y": "--labels",
}
_NEGATED_FLAGS = {"tie_duplicates"}


def format_option(parameter: Parameter) -> str:
    """Return `parameter` as a user types it. One that has no option keeps its Python form."""
    if (option := OPTIONS.get(parameter.name)) is None:
        return str(parameter)
    value = parameter.value
    if isinstance(value, bool) or value is None:
        is_present = bool(value) != (parameter.name in _NEGATED_FLAGS)
        return option if is_present else f"no {option}"
    if isinstance(value, Mapping):
        value = ",".join(f"{name}={item}" for name, item in value.items())
    return option if value is ... else f"{option} {shlex.quote(str(value))}"
