"""The result of evaluating several models on the same splits."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import pandas as pd

from genesel.evaluation.metrics.intervals import tabulate_intervals
from genesel.evaluation.result import Evaluation
from genesel.utils.diagnostics import Diagnostic
from genesel.utils.formatting import format_notebook_html


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    results: dict[str, Evaluation]
    symbols: Mapping[str, str]
    notes: Sequence[Diagnostic]
    signatures: pd.DataFrame | None = None
    """For each fixed panel: `n_listed`, `n_absent` and the `absent` genes."""

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """Each model's metrics, indexed by method and metric."""
        tables = {name: result.metrics for name, result in self.results.items()}
        return pd.concat(tables, names=["method"])

    @cached_property
    def differences(self) -> pd.DataFrame:
        """First minus second, paired by sample, indexed by first, second and metric."""
        pooled = {name: result.pooled for name, result in self.results.items()}
        intervals = {
            (first, second, metric): interval
            for first, second in combinations(pooled, 2)
            for metric, interval in pooled[first].compute_differences(pooled[second]).items()
        }
        return tabulate_intervals(intervals, "first", "second", "metric")

    @cached_property
    def cautions(self) -> list[Diagnostic]:
        """Each caution once, prefixed with its models' names unless it applies to all."""
        names_by_caution = defaultdict(list)
        for name, result in self.results.items():
            for caution in result.cautions:
                names_by_caution[caution].append(str(name))
        return [
            Diagnostic(t"{', '.join(names)}: {caution}")
            if len(names) < len(self.results)
            else caution
            for caution, names in names_by_caution.items()
        ]

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self._build_summary_tables()))

    def _repr_html_(self) -> str:
        heading = f"Held out by {next(iter(self.results.values())).scheme}"
        return format_notebook_html(heading, self.cautions, *self._build_summary_tables())

    def _build_summary_tables(self) -> list[pd.DataFrame]:
        estimates = {name: result.metrics["estimate"] for name, result in self.results.items()}
        return [pd.DataFrame(estimates).round(3), self.differences.round(3)]
