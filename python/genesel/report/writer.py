"""Writing the files of a result to an output directory."""

from os import PathLike
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from genesel.evaluation.checkpoints import remove_checkpoints
from genesel.evaluation.comparison import Comparison
from genesel.evaluation.result import BaseEvaluation
from genesel.panel.estimator import GenePanel
from genesel.plot.estimate_rows import AnyEvaluation
from genesel.report.html import render_page
from genesel.report.metrics_json import encode_json
from genesel.report.pages.base import Page
from genesel.report.pages.comparison import ComparisonPage
from genesel.report.pages.evaluation import EvaluationPage
from genesel.report.pages.model import ModelPage
from genesel.report.pages.prediction import PredictionPage
from genesel.report.pages.run import RunPage
from genesel.report.provenance import Provenance
from genesel.utils.atomic_write import (
    check_output_directory,
    lock_output_directory,
    write_directory_atomically,
)
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.workflows.predict import Prediction
from genesel.workflows.run import Run

type Result = Run | Comparison | Prediction | AnyEvaluation | GenePanel

_PAGE_TYPES: dict[type, type[Page[Any]]] = {
    Run: RunPage,
    Comparison: ComparisonPage,
    Prediction: PredictionPage,
    BaseEvaluation: EvaluationPage,
    GenePanel: ModelPage,
}


def write_results(
    result: Result,
    out: str | PathLike[str],
    *,
    force: bool = False,
    provenance: Provenance | None = None,
) -> None:
    """Write the files and the report of a result, as the command line does.

    `result` comes from `run`, `compare`, `predict`, `evaluate` or `adapt`. The files appear
    together or not at all. Earlier results are replaced only with `force=True`.
    """
    page, out = create_page(result, provenance), Path(out)
    with lock_output_directory(out):
        check_destination(type(result), out, force)
        with write_directory_atomically(out, page.file_names, force) as directory:
            _write_files(page, directory)
        remove_checkpoints(out)


def create_page(result: Result, provenance: Provenance | None = None) -> Page[Any]:
    if isinstance(result, GenePanel):
        check_is_fitted(result)
    return _get_page_type(type(result))(result, provenance or Provenance())


def check_destination(result_type: type, out: Path, force: bool) -> None:
    """Raise unless `out` can take the files of `result_type`."""
    file_names = _get_page_type(result_type).file_names
    # With `force=True` only an unusable directory is refused, and that error takes precedence.
    check_output_directory(out, file_names, force=True)
    if any((out / name).exists() for name in file_names):
        for other in _PAGE_TYPES.values():
            marker = other.marker_file
            if marker and marker not in file_names and (out / marker).exists():
                raise InputError(
                    t"{out} contains the results of 'genesel {other.command}', which this would "
                    t"partly overwrite. Choose another {Parameter('out')}."
                )
        check_output_directory(out, file_names, force)


def _get_page_type(result_type: type) -> type[Page[Any]]:
    for base_type, page_type in _PAGE_TYPES.items():
        if issubclass(result_type, base_type):
            return page_type
    raise InputError(
        "result must come from run, compare, predict, evaluate or adapt, "
        f"not be a {result_type.__name__}."
    )


def _write_files(page: Page[Any], directory: Path) -> None:
    page.write_data_files(directory)
    provenance = page.provenance
    if metrics := page.build_metrics():
        metrics |= {
            "notes": page.notes,
            "command": provenance.command,
            "options": provenance.options,
            "versions": provenance.versions,
            "inputs": provenance.checksums,
        }
        text = encode_json(metrics, provenance.format_parameter)
        (directory / "metrics.json").write_text(text, encoding="utf-8")
    (directory / "report.html").write_text(render_page(page), encoding="utf-8")
