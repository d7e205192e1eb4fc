"""The summary that each command prints."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from textwrap import indent, wrap
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from genesel.cli.terminal import format_message
from genesel.data.cohort import Cohort
from genesel.evaluation.comparison import Comparison
from genesel.evaluation.metrics.formatting import METRIC_LABELS, format_interval
from genesel.evaluation.result import Evaluation
from genesel.evaluation.survival import SurvivalEvaluation
from genesel.panel.estimator import GenePanel
from genesel.panel.table import summarise_by_gene
from genesel.plot import estimate_rows
from genesel.plot.estimate_rows import AnyEvaluation
from genesel.report.pages import common
from genesel.report.pages.prediction import tabulate_samples
from genesel.utils.formatting import escape_control_characters, format_count
from genesel.workflows.predict import Prediction
from genesel.workflows.run import Run

type Rows = Sequence[Sequence[object]]

_MAX_ROWS = 12
_LINE_WIDTH = 100
_NO_CLASSES = "none found; see --labels and --label-column"
_SURVIVAL_FORMAT = "{n_events:,} events; median time {median_time:,g}, longest {max_time:,g}"


def summarise_cohort(cohort: Cohort) -> str:
    assert cohort.y is not None
    n_samples, n_genes = cohort.X.shape
    if isinstance(cohort.y, pd.DataFrame):
        outcome = format_count(int(cohort.y["event"].sum()), "event")
    else:
        outcome = _format_counts(cohort.y.value_counts())
    source = "" if cohort.cohorts is None else f" from {cohort.cohorts.nunique()} cohorts"
    return f"Read {n_samples:,} samples x {n_genes:,} genes{source}: {outcome}."


def summarise_run(run: Run, out: Path) -> Iterator[str]:
    model = run.model
    yield f"Panel of {format_count(len(model.genes_), 'gene')}, by {model.settings_['method']}"
    rows = [
        (
            row["symbol"] or row["gene"],
            f"in {row['frequency']:.0%} of fits" if run.evaluation else "",
            row["direction"],
        )
        for row in summarise_by_gene(run.panel).to_dict("records")
    ]
    yield from _format_truncated_table(rows, "panel.tsv")
    if run.evaluation:
        yield from _format_evaluation(run.evaluation)
    yield ""
    yield model.model_.normaliser.baseline.describe_required_genes()
    yield from _format_footer(run.cautions, out)


def summarise_comparison(comparison: Comparison, out: Path) -> Iterator[str]:
    results = comparison.results
    first = next(iter(results.values()))
    yield f"{estimate_rows.get_metric_label(first)} (95% interval), by {first.scheme}"
    sizes = [
        format_count(round(np.median(value.panel_sizes)), "gene") for value in results.values()
    ]
    rows = _list_estimates(results)
    yield from _format_table([(*row, size) for row, size in zip_longest(rows, sizes, fillvalue="")])
    yield ""
    yield "Paired differences"
    differences = comparison.differences.xs(first.primary_metric, level="metric").reset_index()
    yield from _format_table(
        [
            (
                f"{row['first']} - {row['second']}",
                format_interval(row),
                "" if row["low"] * row["high"] > 0 else "no clear difference",
            )
            for _, row in differences.iterrows()
        ]
    )
    is_screen = isinstance(first, Evaluation) and first.screening is not None
    if first.permutation or is_screen or first.added_value is not None:
        for name, evaluation in results.items():
            yield from _format_evaluation(evaluation, f"{name}, held out")
    yield from _format_footer(comparison.cautions, out)


def summarise_prediction(prediction: Prediction, out: Path) -> Iterator[str]:
    table, validation = tabulate_samples(prediction), prediction.validation
    calls = _format_counts(table["call"].value_counts())
    yield f"Scored {format_count(len(table), 'sample')}: {calls}"
    rows = [
        (row["sample"], row["call"], _format_score(row), "unusual" if row["unusual"] else "")
        for row in table.iloc[:_MAX_ROWS].to_dict("records")
    ]
    yield from _format_truncated_table(rows, "predictions.tsv", len(table))
    if (prevalence := prediction.prevalence) is not None:
        proportions = common.describe_prevalence(list(prevalence.index), list(prevalence))
        yield from _wrap_text(f"Percentages are risks in a population of {proportions}.")
    cautions: list[str] = list(validation.cautions) if validation else []
    if validation:
        yield from _format_evaluation(validation)
    if prediction.verdict:
        yield from ("", *_wrap_text(prediction.verdict))
    elif prediction.is_shifted:
        cautions.append("The cohort is shifted, so its calls may be wrong. See 'genesel adapt'.")
    yield from _format_footer(cautions, out)


def summarise_adaptation(model: GenePanel, out: Path) -> Iterator[str]:
    yield from _wrap_text(model.notes_[-1])
    yield model.model_.normaliser.baseline.describe_required_genes()
    yield ""
    yield f"The new model is {out / 'model.genesel'}; use it with 'genesel predict'."


def summarise_inspection(inspection: dict[str, Any]) -> Iterator[str]:
    def format_names(noun: str) -> str:
        return f"{inspection[f'n_{noun}']:,} ({', '.join(inspection[f'first_{noun}'])}, ...)"

    sizes, classes = inspection["library_sizes"], inspection["classes"]
    survival = inspection.get("survival")
    fields = {
        "Samples": format_names("samples"),
        "Genes": format_names("genes"),
        "Scale": "{}, from {:g} to {:g}".format(inspection["scale"], *inspection["range"]),
        "Library sizes": sizes and "{min:,.0f} to {max:,.0f}, median {median:,.0f}".format(**sizes),
        "Classes": not survival and (_format_counts(classes) or _NO_CLASSES),
        "Survival": survival and _SURVIVAL_FORMAT.format(**survival),
        "Groups": inspection["groups"],
        "Batch": inspection["batch"],
        "Unlabelled": (classes or survival) and inspection["n_unlabelled"],
        "Sheet columns": ", ".join(inspection["sheet_columns"]),
        "Symbols": inspection["n_symbols"],
        "Missing values": inspection["n_missing"],
        "Constant genes": inspection["n_constant_genes"],
    }
    yield from _format_table([(label, value) for label, value in fields.items() if value])
    yield ""
    yield from _format_cautions(inspection["problems"]) or ["No problems were found."]


def _format_score(row: Mapping[Any, Any]) -> str:
    if row["no_call_reason"]:
        return row["no_call_reason"]
    if "survival_probability" in row:
        return f"survival {common.format_risk(row['survival_probability'])}"
    if (risk := row.get(f"risk_{row['first']}")) is None:
        return f"p = {row['p_first']:.2f}"
    return common.format_risk(risk)


def _format_evaluation(evaluation: AnyEvaluation, heading: str = "Held out") -> Iterator[str]:
    yield ""
    if estimate_rows.holds_out_cohorts(evaluation):
        yield f"{heading} by cohort, and within cohorts by {evaluation.scheme} (95% intervals)"
    else:
        yield f"{heading} by {evaluation.scheme} (95% intervals)"
    (label, headline), *others = _list_estimates({"panel": evaluation})
    rows = [(label.replace("panel", estimate_rows.get_metric_label(evaluation)), headline)]
    rows += [(f"  {label}", text) for label, text in others]
    hidden = [evaluation.primary_metric, "overconfidence"]
    rows += _list_metrics(evaluation.metrics.drop(hidden, errors="ignore"))
    if evaluation.permutation:
        rows.append(("Permutation test", f"p = {evaluation.permutation.p_value:.3g}"))
    if isinstance(evaluation, SurvivalEvaluation):
        rows.append(("Hazard ratio, high to low risk", format_interval(evaluation.hazard_ratio)))
        rows.append(("Horizon", f"{evaluation.horizon:,g}"))
    elif isinstance(evaluation, Evaluation) and evaluation.screening is not None:
        rows.append((f"Screening for {evaluation.classes[evaluation.positive]}", ""))
        rows += [(f"  {label}", text) for label, text in _list_metrics(evaluation.screening)]
    yield from _format_table(rows)
    if evaluation.added_value is not None:
        yield from _wrap_text(common.describe_added_value(evaluation))
    if evaluation.learning_curve_statement:
        yield from _wrap_text(evaluation.learning_curve_statement)


def _list_metrics(metrics: pd.DataFrame) -> list[tuple[str, str]]:
    return [(METRIC_LABELS[str(name)], format_interval(row)) for name, row in metrics.iterrows()]


def _list_estimates(evaluations: Mapping[str, AnyEvaluation]) -> list[tuple[str, str]]:
    """Return the primary metric of the models, the references and chance."""
    first = next(iter(evaluations.values()))
    rows = estimate_rows.list_model_rows(evaluations)
    rows += estimate_rows.list_reference_rows(evaluations)
    texts = [(label, format_interval(table.T[first.primary_metric])) for label, table in rows]
    return [*texts, ("chance", f"{first.chance_level:.2f}")]


def _format_counts(counts: Mapping[Any, int] | pd.Series) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items())


def _format_table(rows: Rows) -> list[str]:
    cells = [[escape_control_characters(cell) for cell in row] for row in rows]
    table = tabulate(cells, tablefmt="plain", disable_numparse=True, preserve_whitespace=True)
    return indent(table, "  ").splitlines()


def _format_truncated_table(rows: Rows, file_name: str, total_count: int = 0) -> Iterator[str]:
    yield from _format_table(rows[:_MAX_ROWS])
    if (omitted_count := (total_count or len(rows)) - _MAX_ROWS) > 0:
        yield f"  and {omitted_count:,} more in {file_name}"


def _wrap_text(message: str, **indents: Any) -> list[str]:
    return wrap(format_message(message), _LINE_WIDTH, break_on_hyphens=False, **indents)


def _format_cautions(cautions: Sequence[str]) -> list[str]:
    indents = {"initial_indent": "! ", "subsequent_indent": "  "}
    return [line for caution in cautions for line in _wrap_text(caution, **indents)]


def _format_footer(cautions: Sequence[str], out: Path) -> Iterator[str]:
    if cautions:
        yield ""
        yield from _format_cautions(cautions)
    yield ""
    yield f"Results are in {out}; start with report.html."
