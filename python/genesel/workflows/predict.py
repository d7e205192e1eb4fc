"""Scoring a new cohort with a fitted model, and validating the model on it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from genesel.data.cohort import Cohort
from genesel.data.matrix import ExpressionMatrix
from genesel.evaluation.fold_result import FoldOutputs
from genesel.evaluation.result import Evaluation
from genesel.evaluation.survival import SurvivalEvaluation
from genesel.evaluation.validation import build_validation
from genesel.model.input_checks import detect_unusual_samples, match_training_samples, prepare_input
from genesel.model.risks import Prevalence
from genesel.panel.estimator import GenePanel
from genesel.panel.survival import SurvivalPanel
from genesel.preprocessing.clinical import ClinicalTerms
from genesel.utils.arrays import BoolArray
from genesel.utils.diagnostics import Diagnostic, Parameter, emit_warnings
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_count, format_name_list, format_notebook_html
from genesel.workflows.scoring import score_classes, score_survival
from genesel.workflows.validation_structure import resolve_validation_structure
from genesel.workflows.verdict import build_verdict, check_cohort_shift

_MAX_CLINICAL_Z_SCORE = 6
_FLAG_DESCRIPTIONS = {
    "unusual": "Far from all training samples, so the prediction may be wrong",
    "imputed_genes": "Missing panel values were filled in with training means",
    "seen_in_training": "Used to train the model, and never counted toward validation",
}


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    model: GenePanel
    predictions: pd.DataFrame
    """By sample: `predicted`, each `p_<class>` and `risk_<class>`, `true` and `screen` where they
    apply, `no_call_reason`, and the flags `unusual`, `imputed_genes` and `seen_in_training`.
    A survival model has `risk_score`, `risk_group`, `survival_probability`, `time` and `event` in
    place of the class columns."""
    validation: Evaluation | SurvivalEvaluation | None
    """The metrics of labelled samples that the model was not trained on."""
    n_genes: int
    cautions: Sequence[Diagnostic]
    notes: Sequence[Diagnostic]
    """How the input was converted or imputed, and what was inferred."""
    prevalence: pd.Series | None
    """The class proportions of the risks. A format-1 model gives no risks."""
    verdict: Diagnostic | None
    """Whether the ranking and the predictions transferred to the labelled samples."""
    is_shifted: bool
    """Whether the cohort as a whole is offset from the training samples."""
    is_poor: BoolArray
    """The samples that got no call because of their values."""
    horizon: float | None
    """The time of `survival_probability`."""
    matrix: ExpressionMatrix
    """The samples, with the model's genes as columns."""

    @cached_property
    def contributions(self) -> pd.DataFrame:
        """As `GenePanel.compute_contributions`."""
        return self.model.model_.compute_contributions(self.matrix)

    @cached_property
    def log_expression(self) -> pd.DataFrame:
        """Samples x panel genes, as the model normalises them."""
        values = self.model.model_.compute_comparable_values(self.matrix)
        return pd.DataFrame(values, self.predictions.index, self.model.genes_)

    def _list_metric_tables(self) -> list[pd.DataFrame]:
        return [] if self.validation is None else [self.validation.metrics.round(3)]

    def __repr__(self) -> str:
        parts = (self.predictions, *self._list_metric_tables(), *self.cautions)
        return "\n\n".join(map(str, parts))

    def _repr_html_(self) -> str:
        heading = f"Predictions for {len(self.predictions):,} samples"
        tables = (*self._list_metric_tables(), self.predictions)
        return format_notebook_html(heading, self.cautions, *tables)


def predict(
    model: GenePanel,
    X: ArrayLike | Cohort,
    y: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    *,
    scale: str = "auto",
    impute_missing: bool = False,
    min_probability: float | None = None,
    prevalence: Prevalence = None,
    horizon: float | None = None,
    batch: ArrayLike | None = None,
    covariates: pd.DataFrame | None = None,
    clinical: pd.DataFrame | None = None,
    annotation: Mapping[str, str] | pd.Series | None = None,
) -> Prediction:
    """Score new samples, judge each of them alone, and validate on `y`.

    Parameters
    ----------
    model : fitted GenePanel or SurvivalPanel
    X : samples x genes, or Cohort
    y : array-like, optional
        The true classes, or times and events, which may have missing values.
    groups, batch, covariates : optional
        As in `evaluate`: the first two are inferred unless "none". They affect the validation only.
    scale, impute_missing, clinical, annotation
        As in `GenePanel.predict_proba`.
    min_probability : float, optional
        A sample whose highest probability is below this gets "no call". Validation still counts its
        most probable class, whereas it leaves out a sample with no call for poor values.
    prevalence : float or mapping, optional
        The class proportions of the risks; by default those of training. A float is that of the
        model's `positive` class.
    horizon : float, optional
        The time of a survival model's probabilities; by default that of training.
    """
    check_is_fitted(model)
    fitted, is_survival = model.model_, isinstance(model, SurvivalPanel)
    class_options = {"min_probability": min_probability, "prevalence": prevalence}
    for name, value in (class_options if is_survival else {"horizon": horizon}).items():
        if value is not None:
            raise InputError(t"{Parameter(name)} does not apply to a {type(model).__name__}.")
    matrix = ExpressionMatrix.from_input(X, annotation=annotation, clinical=clinical)
    prepared = prepare_input(fitted, matrix, scale, impute_missing)
    scored = (
        score_survival(model, prepared, matrix, y, horizon)
        if is_survival
        else score_classes(model, prepared, matrix, y, min_probability, prevalence)
    )
    is_training_sample = match_training_samples(fitted, prepared)
    table = scored.table.assign(
        unusual=detect_unusual_samples(fitted, prepared),
        imputed_genes=prepared.imputed_counts,
        seen_in_training=is_training_sample,
        no_call_reason=scored.no_call_reasons,
    )

    is_poor = (prepared.no_call_reasons != "").to_numpy()
    is_new = ~is_training_sample & ~is_poor
    predicted = scored.predicted_names[scored.outputs.predicted]
    shift_cautions = check_cohort_shift(fitted, prepared.matrix, predicted, is_new)
    cautions = [*prepared.describe_no_calls(), *_describe_flags(table[~is_poor]), *shift_cautions]
    cautions += scored.cautions
    cautions += _check_clinical_values(fitted.clinical, matrix) if fitted.clinical else ()
    validation, notes = None, list(prepared.notes)
    if scored.outcome and (rows := np.flatnonzero(scored.is_labelled & is_new)).size:
        outcome, outputs = scored.outcome.select_rows(rows), scored.outputs
        structure = resolve_validation_structure(
            prepared.matrix,
            rows,
            outcome,
            X if isinstance(X, Cohort) else None,
            groups=groups,
            batch=batch,
            scale="log" if model.rank else model.scale_,
        )
        notes += structure.notes
        validation = build_validation(
            matrix,
            rows,
            outcome,
            FoldOutputs(np.arange(len(rows)), outputs.predicted[rows], outputs.scores[rows]),
            structure.duplicate_codes,
            groups=structure.groups,
            batch=structure.batch,
            covariates=covariates,
            **scored.validation_fields,
        )
    cautions += () if y is None else _describe_validation(validation)
    emit_warnings([*notes, *cautions])
    return Prediction(
        model=model,
        predictions=table,
        validation=validation,
        n_genes=matrix.n_genes,
        cautions=[*cautions, *(validation.cautions if validation else ())],
        notes=notes,
        prevalence=scored.prevalence,
        verdict=build_verdict(validation) if validation else None,
        is_shifted=bool(shift_cautions),
        is_poor=is_poor,
        horizon=scored.horizon,
        matrix=prepared.matrix,
    )


def _check_clinical_values(terms: ClinicalTerms, matrix: ExpressionMatrix) -> Iterator[Diagnostic]:
    """Yield a caution for each variable that is imputed, or far from its training values."""
    z_scores = (terms.encode_values(matrix) - terms.means) / terms.standard_deviations
    for variable in dict.fromkeys(terms.variables):
        index = terms.variables.index(variable)
        is_numeric = terms.levels[index] is None
        problem = "not a number" if is_numeric else "a category that training lacked"
        masks = {
            f"is missing or {problem}, and got the training mean": np.isnan(z_scores[:, index]),
            f"is over {_MAX_CLINICAL_Z_SCORE} standard deviations from its training mean of "
            f"{terms.means[index]:.3g}; check its unit": (
                is_numeric & (np.abs(z_scores[:, index]) > _MAX_CLINICAL_Z_SCORE)
            ),
        }
        for description, mask in masks.items():
            if len(flagged := matrix.samples[mask]):
                count, names = format_count(len(flagged), "sample"), format_name_list(flagged)
                yield Diagnostic(f"{variable!r} {description} ({count}): {names}.")


def _describe_flags(table: pd.DataFrame) -> Iterator[Diagnostic]:
    for column, description in _FLAG_DESCRIPTIONS.items():
        if len(flagged := table.index[table[column].to_numpy(bool)]):
            count = format_count(len(flagged), "sample")
            yield Diagnostic(f"{description} ({count}): {format_name_list(flagged)}.")


def _describe_validation(
    validation: Evaluation | SurvivalEvaluation | None,
) -> Iterator[Diagnostic]:
    if validation is None:
        yield Diagnostic("No labelled sample is new to the model, so there is nothing to validate.")
    elif validation.duplicates:
        sets = format_name_list(" = ".join(names) for names in validation.duplicates)
        yield Diagnostic(f"Duplicates of a sample count as one in the intervals: {sets}.")
