"""The files, text and figures of a `Comparison`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from genesel import plot
from genesel.evaluation.comparison import Comparison
from genesel.io.write import write_table
from genesel.plot.estimate_rows import AnyEvaluation, holds_out_cohorts
from genesel.report.metrics_json import nest_by_index, serialise_evaluation
from genesel.report.pages import common, methods_text
from genesel.report.pages.base import COMMON_FILE_NAMES, Figures, Page, ReportSummary
from genesel.report.tables import tabulate_classes

_MAX_FREQUENT_GENES = 8


class ComparisonPage(Page[Comparison]):
    command = "compare"
    template_name = "comparison.html"
    file_names = ("comparison.tsv", "differences.tsv", *COMMON_FILE_NAMES)
    marker_file = "comparison.tsv"

    def write_data_files(self, directory: Path) -> None:
        comparison = self.result
        predictions = {name: value.predictions for name, value in comparison.results.items()}
        for file_name, table in {
            "comparison.tsv": comparison.metrics,
            "differences.tsv": comparison.differences,
            "predictions.tsv": pd.concat(predictions, names=["method"]),
        }.items():
            write_table(table.reset_index(), directory / file_name)

    def build_metrics(self) -> dict[str, Any]:
        methods = {
            name: {"method": name} | serialise_evaluation(evaluation)
            for name, evaluation in self.result.results.items()
        }
        first = next(iter(methods.values()))
        shared_keys = ("n_samples", "n_genes", "classes", "n_events", "horizon", "scheme")
        return {key: first[key] for key in shared_keys if key in first} | {
            "methods": methods,
            "differences": self.result.differences.reset_index().to_dict("records"),
            "signatures": nest_by_index(self.result.signatures),
        }

    def build_summary(self) -> ReportSummary:
        results = self.result.results
        metric = next(iter(results.values())).primary_metric
        best = max(results, key=lambda name: results[name].metrics["estimate"][metric])
        differences = self.result.differences.xs(metric, level="metric")
        significant_pairs = differences.index[differences["low"] * differences["high"] > 0]
        paired_names = [name for pair in significant_pairs if best in pair for name in pair]
        worse = [str(name) for name in paired_names if name != best]
        tied = [str(name) for name in results if name != best and name not in paired_names]
        if not any(map(common.is_above_chance, results.values())):
            title = f"None of {len(results)} methods is clearly better than chance"
        elif tied:
            title = f"No clear winner among {len(results)} methods"
        else:
            title = f"{best} is the most accurate of {len(results)} methods"
        clauses = [
            f"{relation} {common.join_phrases(names)}"
            for relation, names in (("clearly ahead of", worse), ("not clearly ahead of", tied))
            if names
        ]
        name, setting, text = common.format_metric_name(metric), "On the same held-out samples", ""
        if holds_out_cohorts(results[best]):
            leader = max(results, key=lambda name: results[name].headline["estimate"])
            setting, title = "Within cohorts", f"{title} within cohorts"
            text = (
                f"With each cohort held out in turn, {leader} has the highest {name}, "
                f"{common.format_estimate(results[leader].headline)}. "
            )
        return ReportSummary(
            title,
            f"{text}{setting}, {best} has the highest {name}, "
            f"{common.format_estimate(results[best].metrics.T[metric])}. "
            f"It is {', but '.join(clauses)}. {common.describe_references(results[best])}",
        )

    def describe_methods(self) -> Iterator[str]:
        results = self.result.results
        first = next(iter(results.values()))
        yield methods_text.describe_cohort(first.outcome, len(first.genes))
        methods = "; ".join(
            f"the fixed panel {name}"
            if value.is_fixed_panel
            else methods_text.describe_method(str(name))
            for name, value in results.items()
        )
        yield f"These methods were compared on the same splits: {methods}."
        yield from methods_text.describe_validation(first)
        yield (
            "Differences between methods were paired by sample, with Student's t intervals that "
            "are not adjusted for the number of comparisons."
        )

    def draw_figures(self) -> Figures:
        figures, comparison, count = Figures(), self.result, len(self.result.results)
        common.draw_accuracy_figure(figures, comparison, comparison.results)
        figures.add_figure(plot.differences, comparison, 380, 9 * count * (count - 1) + 10)
        if any(len(evaluation.size_curve) for evaluation in comparison.results.values()):
            figures.add_figure(plot.size_curve, comparison, 480, 200)
        return figures

    def tabulate_classes(self) -> list[tuple[dict[str, Any], ...]]:
        """Return one row per class, with one entry per method."""
        return list(zip(*map(tabulate_classes, self.result.results.values()), strict=True))

    def list_frequent_genes(self, evaluation: AnyEvaluation) -> list[tuple[str, float]]:
        frequencies = evaluation.gene_frequencies.iloc[:_MAX_FREQUENT_GENES]
        symbols = self.result.symbols
        return [(symbols.get(str(gene), str(gene)), value) for gene, value in frequencies.items()]
