"""The interface between a result type and the writer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from markupsafe import Markup

from genesel.panel.estimator import GenePanel
from genesel.report.provenance import Provenance

COMMON_FILE_NAMES = ("metrics.json", "predictions.tsv", "contributions.tsv", "report.html")


class ReportSummary(NamedTuple):
    """The heading and first paragraph of a page."""

    title: str
    text: str


class Figures(dict[str, list[Markup]]):
    """The SVGs of a page, by the name of their `genesel.plot` function."""

    def add_figure(
        self, function: Callable[..., Any], result: Any, width: float, height: float, **options: Any
    ) -> None:
        """Draw on axes of `width` x `height` points. The page is 660 points wide."""
        # Importing Matplotlib takes much longer than writing a page without figures.
        from genesel.report.svg import render_svg

        name = function.__name__
        svgs = self.setdefault(name, [])
        draw = partial(function, result, **options)
        svgs.append(render_svg(draw, width, height, name.replace("_", " "), f"{name}{len(svgs)}"))


@dataclass
class Page[Result](ABC):
    """The files, text and figures of one result type."""

    command: ClassVar[str]
    template_name: ClassVar[str]
    file_names: ClassVar[tuple[str, ...]]
    """Every file that the result may have. A forced write removes earlier files of these names."""
    marker_file: ClassVar[str | None] = None
    """A file that identifies this command's output, which no other command may overwrite."""

    result: Result
    provenance: Provenance

    @property
    def model(self) -> GenePanel | None:
        """The model whose settings the page lists."""
        return None

    def get_diagnostics(self) -> tuple[Sequence[str], Sequence[str]]:
        """Return the result's notes and cautions."""
        result: Any = self.result
        return result.notes, result.cautions

    @property
    def cautions(self) -> Sequence[str]:
        return self.get_diagnostics()[1]

    @property
    def notes(self) -> list[str]:
        """The distinct notes that are not also cautions."""
        notes = dict.fromkeys([*self.get_diagnostics()[0], *self.provenance.notes])
        return [note for note in notes if note not in self.cautions]

    @abstractmethod
    def write_data_files(self, directory: Path) -> None:
        """Write all files other than `metrics.json` and `report.html`."""

    @abstractmethod
    def build_metrics(self) -> dict[str, Any]:
        """Return the content of `metrics.json`, which is not written if this is empty."""

    @abstractmethod
    def build_summary(self) -> ReportSummary: ...

    @abstractmethod
    def describe_methods(self) -> Iterator[str]:
        """Yield sentences for the methods section of a paper."""

    @abstractmethod
    def draw_figures(self) -> Figures: ...
