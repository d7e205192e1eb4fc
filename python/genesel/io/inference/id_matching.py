"""Matching of the sample ids of a matrix to those of a sheet, which tools often rewrite."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from itertools import accumulate, takewhile

from genesel.data.identifiers import normalise_case
from genesel.utils.validation import MAX_SAMPLES

type _KeyFunction = Callable[[str], str]

_EXTENSIONS = re.compile(
    r"(\.(gz|bz2|xz|txt|tsv|csv|tab|out|xlsx|parquet|h5ad|mat|gct|sf|quant|results|genes|isoforms"
    r"|htseq|counts?|bam|sam|cram|sorted|cel|rcc|fastq|fq|readspergene|aligned|sortedbycoord))+$",
    re.IGNORECASE,
)
# A plus sign is kept: CD4+ is not CD4-.
_PUNCTUATION = re.compile(r"[^\w+]|_")
_PADDING = re.compile(r"^x(?=\d)|^0+(?=\d+$)|(?<=\d)\.0$")
# Normalised: project, site and participant; then sample type; vial; and portion, plate and centre.
_BARCODE = re.compile(r"((?:tcga|target)\.\w\w\.\w{4,6})(?:(\.\d\d)([a-z])?(\..+)?)?")


def get_file_stem(path: str) -> str:
    """Return `path` without its directories and the extensions that tools add."""
    name = path.replace("\\", "/").rpartition("/")[2]
    return _EXTENSIONS.sub("", name[-255:]) or name


@lru_cache(maxsize=2 * MAX_SAMPLES)  # the same ids are compared with every column of a sheet
def _normalise_id(sample: str) -> str:
    """Remove what R or a spreadsheet changes: case, punctuation, and a leading X or 0."""
    return _PADDING.sub("", normalise_case(_PUNCTUATION.sub(".", sample.strip())))


@lru_cache(maxsize=2 * MAX_SAMPLES)
def _normalise_file_id(sample: str) -> str:
    """Normalise an id that is a file path, such as bam/S1_sorted.bam."""
    return get_file_stem(_normalise_id(get_file_stem(sample)))


def collect_id_keys(cells: Collection[str]) -> frozenset[str]:
    return frozenset([*map(_normalise_id, cells), *map(_normalise_file_id, cells)])


def compute_sheet_overlap(ids: Sequence[str], sheet_keys: frozenset[str]) -> float:
    """Estimate the fraction of `ids` that occur in any cell of the sheet."""
    if not sheet_keys or not ids:
        return 0.0
    subset = ids[:: len(ids) // 2000 + 1]
    matched = {s for s in subset if sheet_keys & {_normalise_id(s), _normalise_file_id(s)}}
    return len(matched - {""}) / len(subset)


def match_ids(samples: Sequence[str], cells: Sequence[str]) -> dict[str, str]:
    """Map each sample to its cell. A sample with an ambiguous normalised id stays unmatched."""
    ids = dict.fromkeys(filter(None, cells))
    matches = {sample: sample for sample in samples if sample in ids}

    def add_matches(sample_key: _KeyFunction, cell_key: _KeyFunction) -> None:
        if len(matches) < min(len(samples), len(ids)):
            matched_cells, cells_by_key = set(matches.values()), _index_unique(ids, cell_key)
            for key, sample in _index_unique(samples, sample_key).items():
                cell = cells_by_key.get(key)
                if cell and sample not in matches and cell not in matched_cells:
                    matches[sample] = cell

    add_matches(_normalise_id, _normalise_id)
    add_matches(_normalise_file_id, _normalise_file_id)
    matches |= _match_barcodes(samples, ids, matches)
    # A suffix is removed from one side only: P1_tumour must not match P1_normal.
    if not matches:
        add_matches(_make_suffix_remover(samples), _normalise_id)
    if not matches:
        add_matches(_normalise_id, _make_suffix_remover(list(ids)))
    return matches


def is_barcode(sample: str) -> bool:
    return bool(_BARCODE.fullmatch(_normalise_id(sample)))


def _match_barcodes(
    samples: Sequence[str], cells: Collection[str], matches: dict[str, str]
) -> dict[str, str]:
    """Match the other `samples` to TCGA barcodes that are longer or shorter than theirs.

    A patient's barcode stands for the tumour: it does not match adjacent normal tissue, unless
    the other side has only normal samples.
    """
    unmatched = [sample for sample in samples if sample not in matches]
    if not any(map(is_barcode, unmatched[:: len(unmatched) // 100 + 1])):
        return {}
    sample_prefixes, cell_prefixes = map(_list_barcode_prefixes, (samples, cells))
    cells_by_barcode = {prefixes[0]: cell for cell, prefixes in cell_prefixes.items()}
    cells_by_prefix = defaultdict(list)
    for cell, prefixes in cell_prefixes.items():
        for prefix in prefixes:
            cells_by_prefix[prefix].append(cell)
    found = {}
    for sample in filter(sample_prefixes.__contains__, unmatched):
        prefixes = sample_prefixes[sample]
        shorter = [cells_by_barcode[prefix] for prefix in prefixes if prefix in cells_by_barcode]
        if len(candidates := shorter[:1] or cells_by_prefix[prefixes[0]]) == 1:
            found[sample] = candidates[0]
    return found


def _list_barcode_prefixes(ids: Collection[str]) -> dict[str, list[str]]:
    """Map each barcode in `ids` to itself and the shorter ones that it matches, longest first."""
    barcodes = {name: match for name in ids if (match := _BARCODE.fullmatch(_normalise_id(name)))}
    is_normal = {name: (match[2] or "") >= ".10" for name, match in barcodes.items()}
    has_tumours = not all(is_normal.values())
    return {
        name: list(accumulate(filter(None, match.groups())))[has_tumours and is_normal[name] :][
            ::-1
        ]
        for name, match in barcodes.items()
    }


def find_common_prefix(names: Sequence[str]) -> str:
    columns = takewhile(lambda column: len(set(column)) == 1, zip(*names, strict=False))
    return "".join(column[0] for column in columns)


def _make_suffix_remover(names: Sequence[str]) -> _KeyFunction:
    """Return a key function that removes the common suffix of `names`, less its leading digits."""
    suffix = find_common_prefix([name[::-1] for name in names])[::-1].lstrip("0123456789")
    return lambda name: _normalise_id(name.removesuffix(suffix))


def _index_unique(names: Collection[str], get_key: _KeyFunction) -> dict[str, str]:
    keys = list(map(get_key, names))
    counts = Counter(keys)
    return {key: name for key, name in zip(keys, names, strict=True) if key and counts[key] == 1}
