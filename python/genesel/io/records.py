"""The records that pass between the format readers and the construction of a cohort."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import compress

from genesel.data.identifiers import find_heading
from genesel.utils.arrays import BoolArray, FloatArray
from genesel.utils.diagnostics import Diagnostic, Parameter, Text
from genesel.utils.errors import InputError

_MAX_REPEATED_NOTES = 3

# One text cell per row, column, gene or sample, by heading.
type Fields = dict[str, list[str]]


class NoValuesError(InputError):
    """A table that contains no expression values."""

    @classmethod
    def from_source(cls, source: object) -> NoValuesError:
        return cls(
            t"{source} contains no expression values: it has no numeric column under a header. "
            t"If it describes the samples, pass it as {Parameter('labels')}."
        )


@dataclass
class ReadOptions:
    """The parameters of one read, and the notes that it accumulates."""

    genes_in: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    worksheet: str | None = None
    known_genes: frozenset[str] = frozenset()
    # Every cell of the sample sheet, normalised by `id_matching.collect_id_keys`.
    sheet_keys: frozenset[str] = frozenset()
    # The measure to read from a file that has several. It is an error if the file lacks it.
    layer: str | None = None
    # The measure of a model's training data: the default, in a file that has it.
    model_layer: str | None = None
    # A model of format 1 expects the measure and merge rules that it was trained with.
    uses_format_1_rules: bool = False
    # How a model's training data merged the rows of one gene: "sum" or "mean".
    model_merge_rule: str | None = None
    model_collapses_probes: bool = False
    # A model's classes, normalised by `normalise_label`.
    model_classes: frozenset[str] = frozenset()
    _notes: list[tuple[Diagnostic, str | None]] = field(default_factory=list)

    def is_requested(self, heading: str) -> bool:
        """Return whether `label_column` or `id_column` refers to `heading`."""
        names = filter(None, (self.label_column, self.id_column))
        return any(find_heading(name, [heading]) for name in names)

    def add_note(self, message: Text, source: str | None = None) -> None:
        self._notes.append((Diagnostic(message), source))

    def remove_notes(self, source: str) -> None:
        self._notes[:] = [note for note in self._notes if note[1] != source]

    def get_notes(self, n_files: int) -> list[Diagnostic]:
        """Return the notes, each prefixed by its source. A note on many files is listed once."""
        counts = Counter(message for message, source in self._notes if source)
        notes = []
        for message, source in self._notes:
            if counts[message] == n_files > 1:
                source = f"Each of the {n_files:,} files"
            elif counts[message] > _MAX_REPEATED_NOTES:
                source = f"{counts[message]:,} files"
            notes.append(Diagnostic(t"{source}: {message}") if source else message)
        return list(dict.fromkeys(notes))


@dataclass
class Table:
    """Values in the orientation of their file. The header is the first of `column_fields`."""

    name: str
    values: FloatArray
    row_fields: Fields
    column_fields: Fields

    @property
    def header(self) -> list[str]:
        return next(iter(self.column_fields.values()), [])


@dataclass
class ParsedMatrix:
    """Samples x genes. `has_sample_ids` is False if `samples` were generated."""

    name: str
    values: FloatArray
    samples: list[str]
    genes: list[str]
    sheet: Fields = field(default_factory=dict)
    symbols: dict[str, str] = field(default_factory=dict)
    scale: str | None = None
    has_sample_ids: bool = True
    # The measure that was read, if the format has several.
    layer: str | None = None

    def filter_samples(self, mask: BoolArray) -> None:
        if not mask.all():
            self.values = self.values.T.compress(mask, axis=1).T
            self.samples = list(compress(self.samples, mask))
            self.sheet = {name: list(compress(cells, mask)) for name, cells in self.sheet.items()}

    def filter_genes(self, mask: BoolArray) -> None:
        if not mask.all():
            self.values = self.values.T[mask].T
            self.genes = list(compress(self.genes, mask))


def generate_ids(prefix: str, count: int) -> list[str]:
    return [f"{prefix}_{i + 1}" for i in range(count)]
