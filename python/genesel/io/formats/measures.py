"""Selection of one measure from a file that has several for each sample."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from genesel.data.identifiers import find_heading, normalise_heading
from genesel.data.scale import get_recorded_scale
from genesel.io.records import ParsedMatrix, ReadOptions, Table
from genesel.io.text.cells import fill_merged_cells
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_count, format_name_list

# Normalised names with their scale, in order of preference. Counts are first because only they
# keep the depth of each sample.
_MEASURES = [
    (
        r"(raw|expected|est|umi|total|unique)?(read|gene)?counts?|(num|raw)?reads|unstranded|umis?",
        "counts",
    ),
    (r"stranded(first|second)", "counts"),
    (r"tpm(unstranded)?|scaledestimate", "linear"),
    (r"[cr]pm|readspermillion\w*|norm(ali[sz]ed)?(read)?counts?", "linear"),
    (r"[fr]pkm(uq)?(unstranded)?", "linear"),
    (r"log2?(norm)?(counts|[ct]pm|[fr]pkm)|vst|rlog", "log"),
    (r"exprs|expression|abundance|(avg|[gr]processed)?signal|intensity|(beta)?value", None),
]
_MEASURE = re.compile("|".join(f"(?P<rank{i}>{name})" for i, (name, _) in enumerate(_MEASURES)))
# A quick test that spares the other headings of a wide table from being split.
_MEASURE_HINTS = ("count", "reads", "umi", "pm", "pkm", "signal", "intensity", "value", "abundance")
_SEPARATOR = re.compile(r"[ _.:|-]*([(\[])|[ _.:|-]+")

# The sample and the measure of each column, or None if it has neither.
type _ColumnKeys = list[tuple[str, str] | None]


def get_measure_rank(name: str) -> int | None:
    """Return the position of `name` in the order of preference, or None if it is not known."""
    match = _MEASURE.fullmatch(normalise_heading(name))
    return int(match.lastgroup.removeprefix("rank")) if match and match.lastgroup else None


def get_measure_scale(name: str) -> str | None:
    return None if (rank := get_measure_rank(name)) is None else _MEASURES[rank][1]


def find_preferred_measure(names: Sequence[str]) -> str | None:
    ranks = {name: rank for name in names if (rank := get_measure_rank(name)) is not None}
    return min(ranks, key=ranks.__getitem__, default=None)


def select_measure(
    names: Sequence[str], source: str, options: ReadOptions, default: str | None = None
) -> str:
    """Return the first that applies of: `layer`, the model's, `default`, the preferred name."""
    choices = t"{Parameter('layer')} to one of {format_name_list(names, 20)}"
    if options.layer is not None:
        if name := find_heading(options.layer, names):
            return name
        raise InputError(t"{source} has no layer {options.layer!r}. Set {choices}.")
    if len(names) == 1:
        return names[0]
    if name := find_heading(options.model_layer, names) if options.model_layer else None:
        reason = "as in the model's training data"
    elif name := default or find_preferred_measure(names):
        reason = "by default"
    else:
        raise InputError(t"{source} has several sets of values. Set {choices}.")
    others = format_name_list(other for other in names if other != name)
    options.add_note(
        t"read {name!r} {reason}, not {others}. Select another with {Parameter('layer')}.", source
    )
    return name


def record_measure(matrix: ParsedMatrix, name: str) -> ParsedMatrix:
    """Set the layer of `matrix`, and the scale of that name unless the values contradict it."""
    scale = get_recorded_scale({"scale": get_measure_scale(name)}, matrix.values)
    return replace(matrix, layer=name, scale=matrix.scale or scale)


def extract_measure(table: Table, options: ReadOptions) -> tuple[Table, str] | None:
    """Return one measure's columns and its name, or None unless samples span several columns."""
    keys = (
        _read_stacked_headers(table)
        or _split_headings(table.header, _iterate_suffix_splits)
        or _split_headings(table.header, _iterate_prefix_splits)
    )
    if not keys:
        return None
    name = select_measure(list(dict.fromkeys(key[1] for key in keys if key)), table.name, options)
    samples = {j: key[0] for j, key in enumerate(keys) if key and key[1] == name}
    kept = set(samples.values())
    if dropped := [
        key[0] if key else table.header[j]
        for j, key in enumerate(keys)
        if not key or key[0] not in kept
    ]:
        names = format_name_list(dict.fromkeys(dropped))
        count = format_count(len(dropped), "column")
        options.add_note(f"dropped {count} of no sample with {name!r}: {names}.", table.name)
    columns, ids = list(samples), list(samples.values())
    fields = {
        heading: [cells[j] for j in columns] for heading, cells in table.column_fields.items()
    }
    fields = {"row 1": ids} | {
        heading: cells
        for heading, cells in list(fields.items())[1:]
        if cells != ids and set(cells) != {name} and heading != "row 1"
    }
    return replace(table, values=table.values[:, columns], column_fields=fields), name


def _read_stacked_headers(table: Table) -> _ColumnKeys | None:
    """Return the keys if one header row has the samples, and another their measures."""
    rows = list(table.column_fields.values())
    for measures in rows if len(rows) > 1 else ():
        counts = Counter(measures)
        if not 1 < len(counts) <= 30 or not find_preferred_measure(list(counts)):
            continue
        for cells in rows:
            # A merged cell of a worksheet leaves the following cells empty.
            samples = fill_merged_cells(cells)
            keys: _ColumnKeys = list(zip(samples, measures, strict=True))
            if cells is not measures and len(set(samples)) < len(set(keys)) == len(keys):
                return keys
    return None


def _split_headings(
    header: list[str], iterate_splits: Callable[[str], Iterator[tuple[str, str]]]
) -> _ColumnKeys | None:
    """Return the keys if most headings join a sample to one of its two or more measures."""
    known, text = {}, " ".join(header).lower()
    hints = [hint for hint in _MEASURE_HINTS if hint in text]
    for heading in (h for hint in hints for h in header if hint in h.lower()):
        splits = (key for key in iterate_splits(heading) if get_measure_rank(key[1]) is not None)
        if key := min(splits, key=lambda key: len(key[0]), default=None):
            known[heading] = key
    if not (samples := {sample for sample, _ in known.values()}):
        return None
    keys: _ColumnKeys = []
    measures = defaultdict[str, set[str]](set)
    for heading in header:
        splits = (key for key in iterate_splits(heading) if key[0] in samples)
        keys.append(
            key := known.get(heading) or max(splits, key=lambda key: len(key[0]), default=None)
        )
        if key:
            measures[key[0]].add(key[1])
    keys = [key if key and len(measures[key[0]]) > 1 else None for key in keys]
    return keys if 2 * keys.count(None) < len(keys) else None


def _iterate_suffix_splits(heading: str) -> Iterator[tuple[str, str]]:
    for match in _SEPARATOR.finditer(heading[:300], 1):
        suffix = heading[match.end() :]
        yield heading[: match.start()], suffix.rstrip(")]") if match[1] else suffix


def _iterate_prefix_splits(heading: str) -> Iterator[tuple[str, str]]:
    return ((sample, measure) for measure, sample in _iterate_suffix_splits(heading))
