"""The files, text and figures of an `Evaluation`, which has no final panel."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from genesel.io.write import write_table
from genesel.plot.estimate_rows import AnyEvaluation
from genesel.report.metrics_json import serialise_evaluation
from genesel.report.pages import common, methods_text
from genesel.report.pages.base import COMMON_FILE_NAMES, Figures, Page, ReportSummary


class EvaluationPage(Page[AnyEvaluation]):
    command = "evaluate"
    template_name = "evaluation.html"
    file_names = COMMON_FILE_NAMES

    def write_data_files(self, directory: Path) -> None:
        write_table(self.result.predictions.reset_index(), directory / "predictions.tsv")

    def build_metrics(self) -> dict[str, Any]:
        return serialise_evaluation(self.result)

    def build_summary(self) -> ReportSummary:
        finding = "better" if common.is_above_chance(self.result) else "not clearly better"
        sentences = common.describe_estimate(self.result, "On held-out samples")
        return ReportSummary(f"The model is {finding} than chance", " ".join(sentences))

    def describe_methods(self) -> Iterator[str]:
        yield methods_text.describe_cohort(self.result.outcome, len(self.result.genes))
        yield from methods_text.describe_validation(self.result)
        yield methods_text.describe_headline(self.result)

    def draw_figures(self) -> Figures:
        return common.draw_evaluation_figures(self.result)
