"""Each command reads its input, calls the Python interface, and writes and prints the result."""

import shlex
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from genesel.cli import arguments, summary
from genesel.cli.options import format_option
from genesel.cli.parser import build_parser
from genesel.cli.terminal import print_lines, print_status
from genesel.data.cohort import Cohort
from genesel.data.demo_cohorts import simulate_cohorts
from genesel.evaluation.comparison import Comparison
from genesel.io.input_file import record_checksums
from genesel.io.write import write_table
from genesel.panel.estimator import GenePanel
from genesel.report import writer
from genesel.report.metrics_json import encode_json
from genesel.report.provenance import Provenance
from genesel.utils.atomic_write import write_atomically, write_directory_atomically
from genesel.utils.diagnostics import Parameter, emit_warnings
from genesel.utils.errors import InputError
from genesel.workflows.adapt import adapt
from genesel.workflows.compare import compare_on_cohort
from genesel.workflows.inspect import inspect
from genesel.workflows.predict import Prediction, predict
from genesel.workflows.run import Run, run

_DEMO_FILE_NAMES = ("expression.tsv", "samples.tsv", "new_expression.tsv", "new_samples.tsv")


def execute_command(args: Namespace, argv: Sequence[str], notes: list[str]) -> None:
    """Run the command that `argv` was parsed into. `notes` receives warnings as they are shown."""
    if args.command == "demo":
        return _execute_demo(args, notes)
    if args.command == "inspect":
        return _execute_inspect(args)
    result_type, compute_result, summarise_result = _ANALYSES[args.command]
    writer.check_destination(result_type, args.out, args.force)
    with record_checksums() as checksums:
        result = compute_result(args)
    options = {
        name: ",".join(map(str, value)) if isinstance(value, list) else value
        for name, value in vars(args).items()
        if isinstance(value, int | float | str) or (isinstance(value, list) and value)
    }
    command = shlex.join(["genesel", *argv])
    provenance = Provenance(command, checksums, options, notes, format_option)
    writer.write_results(result, args.out, force=args.force, provenance=provenance)
    return print_lines(summarise_result(result, args.out))


def _execute_demo(args: Namespace, notes: list[str]) -> None:
    """Write two simulated cohorts, and run the commands that a user would run on them."""
    out, prediction_out = args.out, args.out / "prediction"
    writer.check_destination(Run, out, args.force)
    writer.check_destination(Prediction, prediction_out, args.force)
    tables = [table for cohort in simulate_cohorts() for table in cohort]
    with write_directory_atomically(out, _DEMO_FILE_NAMES, args.force) as directory:
        for name, table in zip(_DEMO_FILE_NAMES, tables, strict=True):
            write_table(table, directory / name)
    matrix, sheet, new_matrix, new_sheet = (out / name for name in _DEMO_FILE_NAMES)
    model = out / "model.genesel"
    for heading, words in {
        "Simulated blood RNA-seq, in which the sequencing batch follows the diagnosis:": (
            *("run", matrix, "--labels", sheet, "--label-column", "diagnosis", "--out", out),
        ),
        "A second simulated cohort, from a later sequencing run:": (
            *("predict", model, new_matrix, "--labels", new_sheet, "--label-column", "diagnosis"),
            *("--out", prediction_out),
        ),
    }.items():
        # A path that starts with a hyphen would be parsed as an option.
        argv = [f"./{w}" if isinstance(w, Path) and str(w)[0] == "-" else str(w) for w in words]
        print_lines(["", heading, f"$ {shlex.join(['genesel', *argv])}", ""])
        command_args = build_parser().parse_args(argv)
        command_args.force, command_args.jobs = args.force, args.jobs
        notes.clear()
        execute_command(command_args, argv, notes)


def _execute_inspect(args: Namespace) -> None:
    if (path := args.write_sheet) and path.exists() and not args.force:
        raise InputError(
            t"{path} exists. Name another file, or replace it with {Parameter('force', True)}."
        )
    cohort = arguments.read_input(args, require_labels=False)
    inspection = inspect(cohort, scale=args.scale)
    if path:
        _write_sample_sheet(cohort, path)
    if args.json:
        print(encode_json(inspection, format_option, ensure_ascii=True), end="")
    else:
        print_lines(summary.summarise_inspection(inspection))


def _compute_run(args: Namespace) -> Run:
    model, cohort = arguments.create_panel(args), arguments.read_input(args)
    print_status(summary.summarise_cohort(cohort))
    result = run(model, cohort, **arguments.get_evaluation_options(args, cohort))
    emit_warnings(result.notes)
    return result


def _compute_comparison(args: Namespace) -> Comparison:
    models, cohort = arguments.create_compared_panels(args), arguments.read_input(args)
    print_status(summary.summarise_cohort(cohort))
    return compare_on_cohort(models, cohort, **arguments.get_evaluation_options(args, cohort))


def _compute_prediction(args: Namespace) -> Prediction:
    model = arguments.load_model(args.model)
    cohort = arguments.read_input(args, require_labels=False, model=model)
    options = arguments.get_prediction_options(args, model, cohort)
    return predict(model, cohort, **options)


def _compute_adapted_model(args: Namespace) -> GenePanel:
    model = arguments.load_model(args.model)
    cohort = arguments.read_input(args, require_labels=False, model=model)
    # Labelled samples can never validate the new model, so labels are used only on request.
    y = cohort.y if args.labels or args.label_column else None
    return adapt(model, cohort, y, scale=args.scale)


_ANALYSES: dict[str, tuple[type, Callable[[Namespace], Any], Callable[..., Iterable[str]]]] = {
    "run": (Run, _compute_run, summary.summarise_run),
    "compare": (Comparison, _compute_comparison, summary.summarise_comparison),
    "predict": (Prediction, _compute_prediction, summary.summarise_prediction),
    "adapt": (GenePanel, _compute_adapted_model, summary.summarise_adaptation),
}


def _write_sample_sheet(cohort: Cohort, path: Path) -> None:
    """Write `cohort.samples`, adding columns of sample ids and classes if it has none."""
    sheet, y = cohort.samples.copy(), cohort.y
    is_survival = isinstance(y, pd.DataFrame)
    if y is None or not (is_survival or any(y.equals(column) for _, column in sheet.items())):
        sheet[_make_unique_heading("class", sheet)] = y
    if not any(list(column) == list(sheet.index) for _, column in sheet.items()):
        sheet.insert(0, _make_unique_heading("sample", sheet), sheet.index)
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as temporary_path:
        write_table(sheet, temporary_path, "," if path.suffix.lower() == ".csv" else "\t")


def _make_unique_heading(heading: str, sheet: pd.DataFrame) -> str:
    return _make_unique_heading(f"{heading}_", sheet) if heading in sheet.columns else heading
