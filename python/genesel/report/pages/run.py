"""The files, text and figures of a `Run`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from genesel import plot
from genesel.data.matrix import ExpressionMatrix
from genesel.io.write import write_table
from genesel.model.formula import build_worked_example
from genesel.panel.estimator import GenePanel
from genesel.panel.survival import SurvivalPanel
from genesel.plot import limits
from genesel.report.metrics_json import serialise_evaluation, serialise_model, serialise_outcome
from genesel.report.pages import common, methods_text
from genesel.report.pages.base import Figures, Page, ReportSummary
from genesel.report.pages.model import ModelPage, write_model_files
from genesel.utils.formatting import format_count
from genesel.workflows.run import Run

_MAX_CHARTED_GENES = 96
_MAX_BOX_PLOTS = 1_200
_MAX_EXAMPLE_CLASSES = 4
_MAX_EXAMPLE_ROWS = 10


class RunPage(Page[Run]):
    command = "run"
    template_name = "run.html"
    file_names = ("panel.tsv", *ModelPage.file_names)
    marker_file = "panel.tsv"

    @property
    def model(self) -> GenePanel:
        return self.result.model

    @property
    def charted_genes(self) -> Sequence[str]:
        """The genes that have a chart of expression by class."""
        model = self.model
        return model.genes_[: min(_MAX_CHARTED_GENES, _MAX_BOX_PLOTS // len(model.classes_))]

    def write_data_files(self, directory: Path) -> None:
        run = self.result
        write_table(run.panel.round(4), directory / "panel.tsv")
        write_model_files(run.model, directory)
        if run.evaluation:
            write_table(run.evaluation.predictions.reset_index(), directory / "predictions.tsv")

    def build_metrics(self) -> dict[str, Any]:
        run = self.result
        if run.evaluation:
            estimate = serialise_evaluation(run.evaluation)
        else:
            estimate = serialise_outcome(run.outcome, run.matrix.n_genes) | {"metrics": None}
        return serialise_model(run.model) | estimate | {"cautions": run.cautions}

    def build_summary(self) -> ReportSummary:
        model, evaluation = self.model, self.result.evaluation
        if isinstance(model, SurvivalPanel):
            task = "to predict the time to an event"
        elif len(model.classes_) == 2:
            task = f"to tell {' from '.join(map(common.shorten_name, model.classes_))}"
        else:
            task = f"to tell {len(model.classes_)} classes apart"
        inputs = format_count(len(model.genes_), "gene")
        if variables := common.list_clinical_variables(model):
            inputs += f", with {variables},"
        title = f"A panel of {inputs} {task}"
        if evaluation is None:
            return ReportSummary(
                title,
                "The model was fitted, but it has no estimate of its accuracy. For one, run "
                "genesel predict with new labelled samples.",
            )
        if not common.is_above_chance(evaluation):
            title = f"No reliable panel was found {task}"
        steps = "training" if evaluation.has_given_genes else "gene selection and training"
        sentences = common.describe_estimate(evaluation, f"On samples held out from {steps}")
        return ReportSummary(title, " ".join(sentences))

    def describe_methods(self) -> Iterator[str]:
        run, model = self.result, self.model
        yield methods_text.describe_cohort(run.outcome, run.matrix.n_genes)
        if isinstance(y := run.cohort.y, pd.Series) and y.name in run.cohort.samples.columns:
            yield f"The outcome was the sample sheet's column {y.name!r}."
        yield from methods_text.describe_predictors(model)
        is_survival = isinstance(model, SurvivalPanel)
        yield from methods_text.describe_selection(model.settings_, is_survival=is_survival)
        yield from methods_text.describe_outputs(model)
        if run.evaluation:
            yield from methods_text.describe_validation(run.evaluation)
            yield methods_text.describe_headline(run.evaluation)
        yield (
            f"The final model, of {format_count(len(model.genes_), 'gene')}, was fitted on all "
            "samples, and saved with every constant needed to score new ones."
        )

    def tabulate_example(self) -> pd.DataFrame:
        """Return the formula's steps for the first sample, with the highest-scoring classes."""
        run = self.result
        matrix = replace(run.matrix, clinical=run.cohort.samples)
        example = build_worked_example(run.model.model_, matrix, 0)
        terms = example.filter(regex="^term_")
        order = np.argsort(-terms.iloc[-1].to_numpy(), kind="stable")
        if not isinstance(run.model, SurvivalPanel):
            probabilities = pd.DataFrame([softmax(terms.iloc[-1])], ["p"], terms.columns)
            example = pd.concat([example, probabilities])
        end = len(terms) - 2  # The rows from here on are the intercept and the totals.
        example = example.drop(columns=terms.columns[order[_MAX_EXAMPLE_CLASSES:]])
        example = example.rename(index=run.model.model_.symbols)
        if len(omitted := example.iloc[_MAX_EXAMPLE_ROWS:end]) < 2:
            return example
        sums = omitted.filter(regex="^term_").sum().to_frame(f"{len(omitted):,} more").T
        return pd.concat([example.iloc[:_MAX_EXAMPLE_ROWS], sums, example.iloc[end:]])

    def compute_example_line(self) -> tuple[float, float]:
        """Return the offset and slope that normalise the first sample."""
        model, rows = self.model.model_, np.array([0])
        values = self.result.matrix.get_values(rows, model.get_profiles().input_columns)
        offsets, slopes = model.normaliser.baseline.compute_lines(
            ExpressionMatrix.from_input(values), rows, self.model.scale_
        )
        return offsets[0], slopes[0]

    def draw_figures(self) -> Figures:
        figures = common.draw_evaluation_figures(self.result.evaluation)
        self._add_expression_figures(figures)
        self._add_pca_figures(figures)
        self._add_search_figures(figures)
        return figures

    def _add_expression_figures(self, figures: Figures) -> None:
        run = self.result
        row_count = min(len(run.model.genes_), limits.MAX_HEATMAP_GENES)
        row_height = 12 if row_count <= 30 else 8.5
        figures.add_figure(plot.heatmap, run, 500, max(row_count * row_height, 36) + 7)
        column_count = limits.count_expression_columns(len(run.model.classes_))
        # Separate figures let a printed page break between them.
        batch_size = limits.EXPRESSION_ROW_COUNT * column_count
        for genes in batched(self.charted_genes, batch_size, strict=False):
            rows = len(genes) / column_count
            width, height = 640 * min(rows, 1), 84 * math.ceil(rows)
            figures.add_figure(plot.expression, run, width, height, genes=genes)

    def _add_pca_figures(self, figures: Figures) -> None:
        run, class_gene_mask = self.result, self.result.model.model_.class_gene_mask
        figures.add_figure(plot.pca, run, 240, 200, all_genes=True, legend=False)
        figures.add_figure(plot.pca, run, 240, 200)
        if not class_gene_mask.all():
            chart_count = min(int(class_gene_mask.any(axis=1).sum()), limits.MAX_PCA_CLASSES)
            width = 162 * min(chart_count, limits.PCA_COLUMN_COUNT)
            height = 140 * math.ceil(chart_count / limits.PCA_COLUMN_COUNT)
            figures.add_figure(plot.class_pca, run, width, height)

    def _add_search_figures(self, figures: Figures) -> None:
        if self.result.model.search_diagnostics_ is None:
            return
        # Imported here, so that only these methods load their implementations.
        from genesel.methods.epsvm.search import PathDiagnostics
        from genesel.methods.swarm.diagnostics import SwarmDiagnostics

        run = self.result
        match diagnostics := run.model.search_diagnostics_:
            case PathDiagnostics():
                row_count = min(len(run.model.classes_), limits.MAX_POSITION_CLASSES)
                figures.add_figure(
                    plot.gene_positions, run, 540, min(max(36 * row_count, 130), 600)
                )
            case SwarmDiagnostics():
                if diagnostics.gcs is not None and len(diagnostics.gcs):
                    figures.add_figure(plot.gcs_by_cluster, run, 500, 180)
                figures.add_figure(plot.convergence, run, 250, 170)
                if diagnostics.is_in_second_pool.any():
                    figures.add_figure(plot.ranking_agreement, run, 250, 170)
