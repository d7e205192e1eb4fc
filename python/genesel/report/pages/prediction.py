"""The files, text and figures of a `Prediction`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genesel.evaluation.result import Evaluation
from genesel.io.write import write_table
from genesel.panel.estimator import GenePanel
from genesel.panel.survival import SurvivalPanel
from genesel.report.metrics_json import serialise_evaluation, serialise_model
from genesel.report.pages import common, methods_text
from genesel.report.pages.base import COMMON_FILE_NAMES, Figures, Page, ReportSummary
from genesel.report.pages.common import format_risk, join_phrases, shorten_name
from genesel.report.sample_reasons import tabulate_reasons
from genesel.report.tables import TruncatedTable
from genesel.utils.formatting import format_count
from genesel.workflows.predict import Prediction
from genesel.workflows.scoring import NO_CALL

MAX_SAMPLE_ROWS = 2_000
_MAX_EXPLAINED_SAMPLES = 5
_MAX_RISK_COLUMNS = 4


class PredictionPage(Page[Prediction]):
    command = "predict"
    template_name = "prediction.html"
    file_names = COMMON_FILE_NAMES

    @property
    def model(self) -> GenePanel:
        return self.result.model

    @property
    def risk_classes(self) -> list[Any]:
        """The classes whose risks the table shows for every sample."""
        if self.result.prevalence is None or len(self.model.classes_) > _MAX_RISK_COLUMNS:
            return []
        return self.model.classes_.tolist()

    def write_data_files(self, directory: Path) -> None:
        write_table(self.result.predictions.reset_index(), directory / "predictions.tsv")
        contributions = self.result.contributions.reset_index(allow_duplicates=True)
        write_table(contributions, directory / "contributions.tsv")

    def build_metrics(self) -> dict[str, Any]:
        model, table, validation = self.model, self.result.predictions, self.result.validation
        if validation is None:
            return {}
        metrics = {
            **serialise_model(model),
            **serialise_evaluation(validation),
            "n_seen_in_training": table["seen_in_training"].sum(),
            "n_unusual": table["unusual"].sum(),
            "n_no_call": (table["no_call_reason"] != "").sum(),
            "verdict": self.result.verdict,
            "is_shifted": self.result.is_shifted,
            "cautions": self.result.cautions,
        }
        if isinstance(validation, Evaluation):
            validated = table[table["true"].isin(model.classes_) & ~table["seen_in_training"]]
            called = validated[validated["predicted"].isin(model.classes_)]
            metrics["n_called"] = len(called)
            metrics["accuracy_among_called"] = (called["predicted"] == called["true"]).mean()
        return metrics

    def build_summary(self) -> ReportSummary:
        result, genes = self.result, format_count(len(self.model.genes_), "gene")
        if len(result.predictions) == 1:
            (row,) = tabulate_samples(result).to_dict("records")
            title = f"{shorten_name(row['sample'])}: {shorten_name(row['call'])}"
            sentences = [self.describe_sample(row)]
        else:
            title = f"{len(result.predictions):,} samples scored with a panel of {genes}"
            sentences = list(self._describe_calls())
        if (validation := result.validation) and len(result.predictions) > 1:
            samples = format_count(len(validation.samples), "labelled sample")
            sentences += common.describe_estimate(validation, f"On the {samples} new to the model")
        has_few_samples = len(result.predictions) <= _MAX_EXPLAINED_SAMPLES
        if (held_out := self.model.held_out_) and (has_few_samples or not validation):
            sentences.append(
                f"On held-out samples of its training data (n = {held_out['n_samples']:,}), the "
                f"model's {common.format_metric_name(held_out['metric'])} was "
                f"{common.format_estimate(held_out)}."
            )
        elif not validation:
            sentences.append("The model file records no held-out accuracy.")
        return ReportSummary(title, " ".join(sentences))

    def _describe_calls(self) -> Iterator[str]:
        table = tabulate_samples(self.result)
        counts = table["call"][table["no_call_reason"] == ""].value_counts()
        if phrases := [f"{count:,} as {shorten_name(name)}" for name, count in counts.items()]:
            yield f"The model called {join_phrases(phrases)}."
        if no_call_count := len(table) - counts.sum():
            yield f"It made no call for {format_count(no_call_count, 'sample')}."
        if "screen" in table:
            positives = format_count(int((table["screen"] == "positive").sum()), "sample")
            yield f"{positives} screened positive for {shorten_name(self.model.positive)}."

    def describe_sample(self, row: dict[Any, Any]) -> str:
        """Describe a row of `tabulate_samples`."""
        model, prevalence = self.model, self.result.prevalence
        if row["no_call_reason"]:
            return f"The model made no call: {row['no_call_reason']}."
        if isinstance(model, SurvivalPanel):
            return (
                f"The probability of an event by time {self.result.horizon:,g} is "
                f"{format_risk(1 - row['survival_probability'])}. The hazard is "
                f"{np.exp(row['risk_score']):,.2f} times that of an average training sample."
            )
        if prevalence is None:
            text = f"The probability of {shorten_name(row['first'])} is {row['p_first']:.2f}."
        else:
            names = sorted(self.risk_classes, key=lambda name: -row[f"risk_{name}"])
            names = names or [row["first"], row["second"]]
            if (positive := model.model_.positive) is not None:
                names = [model.classes_[positive]]
            risks = [f"{format_risk(row[f'risk_{k}'])} for {shorten_name(k)}" for k in names]
            proportions = [common.format_prevalence(prevalence.loc[name]) for name in names]
            text = (
                f"The risk is {join_phrases(risks)}, at "
                f"{'prevalences' if names[1:] else 'a prevalence'} of {join_phrases(proportions)}."
            )
        return text + (f" The screen is {row['screen']}." if "screen" in row else "")

    def describe_methods(self) -> Iterator[str]:
        yield methods_text.describe_frozen_model(self.model)
        yield f"It scored {format_count(len(self.result.predictions), 'sample')}, each on its own."
        yield from methods_text.describe_predictors(self.model)
        yield from methods_text.describe_outputs(self.model)
        if validation := self.result.validation:
            samples = format_count(len(validation.samples), "labelled sample")
            yield f"It was validated, without refitting, on the {samples} not used in training."
            yield from methods_text.describe_metrics(validation)
            yield methods_text.describe_headline(validation)

    def draw_figures(self) -> Figures:
        return common.draw_evaluation_figures(self.result.validation)

    def list_sample_rows(self) -> TruncatedTable:
        """Return the samples in input order. If the table is truncated, flagged ones come first."""
        rows = tabulate_samples(self.result)
        if len(rows) > MAX_SAMPLE_ROWS:
            is_flagged = rows[["unusual", "imputed_genes", "seen_in_training"]].any(axis=1)
            is_flagged |= rows["is_poor"]
            rows = pd.concat([rows[is_flagged], rows[~is_flagged]])
        return TruncatedTable.from_frame(rows, MAX_SAMPLE_ROWS)

    def list_explained_samples(self) -> list[dict[Any, Any]]:
        """Return the rows of the scored samples with their `reasons`, if there are few."""
        if len(self.result.predictions) > _MAX_EXPLAINED_SAMPLES:
            return []
        return [
            row | {"reasons": tabulate_reasons(self.result, index)}
            for index, row in enumerate(tabulate_samples(self.result).to_dict("records"))
            if not row["is_poor"]
        ]


def tabulate_samples(prediction: Prediction) -> pd.DataFrame:
    """Return the predictions with each sample's `call`, and its `first` and `second` class."""
    table, classes = prediction.predictions, prediction.model.classes_
    rows = table.assign(is_poor=prediction.is_poor)
    if isinstance(prediction.model, SurvivalPanel):
        calls = (table["risk_group"] + " risk").mask(prediction.is_poor, NO_CALL)
        return rows.assign(call=calls).reset_index()
    probabilities = table[[f"p_{name}" for name in classes]].to_numpy()
    top_codes = np.argsort(-probabilities, axis=1, kind="stable")[:, :2]
    top_probabilities = np.take_along_axis(probabilities, top_codes, axis=1)
    rows = rows.drop(columns=[f"p_{name}" for name in classes]).assign(
        call=table["predicted"],
        first=classes[top_codes[:, 0]],
        second=classes[top_codes[:, 1]],
        p_first=top_probabilities[:, 0],
        p_second=top_probabilities[:, 1],
    )
    if "true" in rows:
        rows["true"] = rows["true"].astype(object).where(rows["true"].notna(), "")
    return rows.reset_index()
