"""An expression matrix joined to its outcome and sample sheet."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from genesel.data.identifiers import find_heading
from genesel.utils.diagnostics import Diagnostic
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list


@dataclass(frozen=True)
class Cohort:
    """Samples with their values, classes and descriptions.

    Attributes
    ----------
    X : DataFrame
        Samples x genes, as `read_expression` returns them.
    y : Series, DataFrame or None
        The class of each sample as text, or for survival its ``time`` and ``event``.
    samples : DataFrame
        The sample sheet as text, on the index of `X`. Empty cells are NaN.
    symbols : Series
        Gene id to symbol, where one is known.
    scale : str or None
        "counts" or "ct", if the file format implies it; "log" if cohorts were converted to it.
    notes : list of str
        Everything that was dropped, merged or inferred.
    cohorts : Series or None
        The cohort of each sample, if several were joined. It is also a column of `samples`.
    original_labels : Series or None
        Each sample's label in the sheet, if `classes` merged several into one class.
    """

    X: pd.DataFrame
    y: pd.Series | pd.DataFrame | None
    samples: pd.DataFrame
    symbols: pd.Series
    scale: str | None
    notes: list[Diagnostic]
    cohorts: pd.Series | None = None
    original_labels: pd.Series | None = None

    def get_column(self, name: str) -> pd.Series:
        """Return a sample sheet column. Letter case and punctuation in `name` are ignored."""
        return self.samples[require_heading(name, self.samples.columns, "The sample sheet")]


def require_heading(name: str, headings: Iterable[str], source: str) -> str:
    """Return the heading of `source` that `name` refers to, or raise."""
    headings = list(headings)
    # GEO spells a field "!Sample_title" or "tissue:ch1".
    field_name = name.removeprefix("!Sample_").removesuffix(":ch1").removesuffix("_ch1")
    heading = find_heading(name, headings) or find_heading(field_name, headings)
    if heading is None:
        available = f"It has {format_name_list(headings, 30)}." if headings else "It has none."
        raise InputError(f"{source} has no column {name!r}. {available}")
    return heading
