"""The main workflow: a panel, its held-out estimate and its model, from one cohort."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from genesel.data.cohort import Cohort
from genesel.data.matrix import ExpressionMatrix
from genesel.data.outcomes import ClassOutcome
from genesel.data.samples import SampleSet
from genesel.evaluation.api import build_plan
from genesel.evaluation.assembly import NO_ESTIMATE, fit_without_estimate, run_plan
from genesel.evaluation.confounders import list_explanatory_factors
from genesel.evaluation.result import Evaluation
from genesel.panel.estimator import GenePanel
from genesel.preprocessing.normaliser import Reference, fit_normaliser
from genesel.utils.arrays import Float32Array, IntArray, split_into_blocks
from genesel.utils.diagnostics import Diagnostic, Parameter, emit_warnings
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_count, format_name_list, format_notebook_html
from genesel.workflows.configuration import (
    configure_for_cohort,
    describe_assumptions,
    get_cohort_arguments,
)


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    cohort: Cohort
    model: GenePanel
    """Fitted on all samples."""
    outcome: ClassOutcome
    evaluation: Evaluation | None
    """None if the given genes were selected on these samples."""
    panel: pd.DataFrame
    """The content of `panel.tsv`."""
    cautions: Sequence[Diagnostic]
    notes: Sequence[Diagnostic]

    @cached_property
    def matrix(self) -> ExpressionMatrix:
        return ExpressionMatrix.from_input(self.cohort.X)

    def compute_log_expression(self, rows: IntArray | None = None) -> pd.DataFrame:
        """Return samples x panel genes as the model normalises them, on a log2-like scale."""
        model = self.model.model_
        rows = np.arange(self.matrix.n_samples) if rows is None else rows
        columns = model.get_profiles().input_columns
        blocks = [
            model.normaliser.compute_log_expression(self._select_submatrix(block, columns))
            for block in split_into_blocks(rows, len(columns))
        ]
        return pd.DataFrame(np.vstack(blocks), self.cohort.X.index[rows], self.model.genes_)

    def compute_z_scores(self, rows: IntArray, columns: IntArray) -> tuple[IntArray, Float32Array]:
        """Normalise `rows` x `columns` of the cohort. Return the usable columns and z-scores."""
        matrix, samples = self.matrix, SampleSet(rows, self.outcome.select_rows(rows))
        if len(columns) < matrix.n_genes:
            matrix = self._select_submatrix(rows, columns)
            samples = replace(samples, rows=np.arange(len(rows)))
        reference: Reference = "none" if self.model.normalise == "none" else None
        try:
            normaliser, z_scores = fit_normaliser(
                matrix, samples, scale=self.model.scale_, reference=reference
            )
        except InputError:  # No column varies within `rows`.
            return columns[:1], np.zeros((len(rows), 1), np.float32)
        return columns[normaliser.scaler.columns], z_scores

    def _select_submatrix(self, rows: IntArray, columns: IntArray) -> ExpressionMatrix:
        return ExpressionMatrix.from_input(self.matrix.get_values(rows, columns))

    def __repr__(self) -> str:
        parts = [self.panel, *self.cautions]
        if self.evaluation:
            parts.insert(
                0, f"{self.evaluation.describe_scheme()}:\n{self.evaluation.metrics.round(3)}"
            )
        return "\n\n".join(map(str, parts))

    def _repr_html_(self) -> str:
        heading, tables = f"A panel of {len(self.model.genes_)} genes", [self.panel]
        if self.evaluation:
            heading += f". {self.evaluation.describe_scheme()}"
            tables.insert(0, self.evaluation.metrics)
        return format_notebook_html(heading, self.cautions, *tables)


def run(
    model: GenePanel,
    cohort: Cohort,
    *,
    groups: str | None = None,
    batch: str | None = None,
    covariates: Sequence[str] | None = None,
    clinical: Sequence[str] | None = None,
    **options: Any,
) -> Run:
    """Evaluate `model` on a cohort, fit it on all samples, and describe its panel.

    `groups`, `batch`, `covariates` and `clinical` name columns of the sample sheet. The first two
    are inferred by default, unless they are "none". The other options are those of `evaluate`.
    `write_results` saves what the command line saves.
    """
    arguments = get_cohort_arguments(cohort, groups, batch, covariates, clinical)
    options = {"random_state": model.random_state, **options}
    plan = build_plan({"": configure_for_cohort(model, cohort)}, **arguments, refit=True, **options)
    evaluation = run_plan(plan)[""] if plan.has_estimate else None
    fitted, fit_notes = (
        (evaluation.model, evaluation.notes) if evaluation else fit_without_estimate(plan)
    )
    emit_warnings(fit_notes if evaluation else [*fit_notes, NO_ESTIMATE])

    panel, frequencies = fitted.table_.copy(), np.nan
    if evaluation:
        frequencies = evaluation.gene_frequencies.reindex(panel["gene"], fill_value=0.0).to_numpy()
    panel.insert(panel.columns.get_loc("stand_ins"), "frequency", frequencies)
    notes = [*cohort.notes, *fit_notes, *describe_assumptions(model, fitted.scale_, cohort, fitted)]
    if n_unusable := fitted.n_features_in_ - fitted.n_usable_genes_:
        notes.append(
            Diagnostic(
                f"{n_unusable:,} of {fitted.n_features_in_:,} genes could not enter the panel: "
                "they are constant, barely detected, excluded or reference genes."
            )
        )
    cautions = list(evaluation.cautions) if evaluation else [NO_ESTIMATE]
    result = Run(cohort, fitted, plan.samples.outcome, evaluation, panel, cautions, notes)
    return result if plan.factors is None else _mark_confounded_genes(result, plan.factors)


def _mark_confounded_genes(result: Run, factors: pd.DataFrame) -> Run:
    """Return `result` with the panel column `follows`, and a caution if any gene is marked."""
    model = result.model
    log_expression = result.compute_log_expression().to_numpy()
    z_scores = model.model_.normaliser.scaler.compute_z_scores(log_expression)
    explanations = list_explanatory_factors(z_scores, result.outcome.codes, factors)
    factors_by_gene = dict(zip(model.genes_, explanations, strict=True))
    panel = result.panel.assign(follows=result.panel["gene"].map(factors_by_gene))
    cautions = list(result.cautions)
    if len(marked := panel[panel["follows"] != ""].drop_duplicates("gene")):
        names = format_name_list(marked["symbol"].mask(marked["symbol"] == "", marked["gene"]), 10)
        cautions.append(
            Diagnostic(
                t"A batch or covariate explains {format_count(len(marked), 'panel gene')} at least "
                t"as well as the outcome does: {names}. See the column 'follows'; "
                t"{Parameter('exclude')} removes genes."
            )
        )
    return replace(result, panel=panel, cautions=cautions)
