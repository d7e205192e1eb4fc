"""The files and text of a fitted model without an estimate, such as `adapt` returns."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from genesel.io.write import escape_formula, write_table
from genesel.model.formula import build_coefficient_table
from genesel.panel.estimator import GenePanel
from genesel.report.metrics_json import serialise_model
from genesel.report.pages import methods_text
from genesel.report.pages.base import COMMON_FILE_NAMES, Figures, Page, ReportSummary
from genesel.utils.formatting import format_count

MODEL_FILE_NAMES = ("model.genesel", "genes_needed.txt", "coefficients.tsv")


def write_model_files(model: GenePanel, directory: Path) -> None:
    model.save(directory / "model.genesel")
    gene_list = "".join(f"{escape_formula(gene)}\n" for gene in model.genes_needed_)
    (directory / "genes_needed.txt").write_text(gene_list, encoding="utf-8")
    if (coefficients := build_coefficient_table(model.model_)) is not None:
        write_table(coefficients, directory / "coefficients.tsv")


class ModelPage(Page[GenePanel]):
    command = "adapt"
    template_name = "model.html"
    file_names = (*MODEL_FILE_NAMES, *COMMON_FILE_NAMES)
    marker_file = "model.genesel"

    @property
    def model(self) -> GenePanel:
        return self.result

    def get_diagnostics(self) -> tuple[list[str], list[str]]:
        return list(self.result.notes_), []

    def write_data_files(self, directory: Path) -> None:
        write_model_files(self.result, directory)

    def build_metrics(self) -> dict[str, Any]:
        return serialise_model(self.result)

    def build_summary(self) -> ReportSummary:
        is_adapted = "adapted" in self.result.settings_
        genes = format_count(len(self.result.genes_), "gene")
        return ReportSummary(
            f"A model of {genes}{', adapted to a new platform' if is_adapted else ''}",
            "This page has no estimate of its accuracy. For one, run genesel predict with labelled "
            "samples whose labels the model has not seen.",
        )

    def describe_methods(self) -> Iterator[str]:
        yield methods_text.describe_frozen_model(self.result)
        yield from methods_text.describe_predictors(self.result)
        yield from methods_text.describe_outputs(self.result)

    def draw_figures(self) -> Figures:
        return Figures()
