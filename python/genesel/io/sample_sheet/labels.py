"""Selection of the class column, and normalisation and merging of its labels."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from genesel.data.identifiers import normalise_case
from genesel.data.labels import normalise_label
from genesel.io.headings import ID_ROLES, Role, get_role
from genesel.io.records import Fields, ParsedMatrix, ReadOptions
from genesel.io.text.cells import MISSING_LABELS
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_count, format_name_list, truncate_name
from genesel.utils.validation import MAX_CLASSES

type ClassSpec = str | Mapping[str, str | Iterable[str]]

_LABEL_COLUMN, _CLASSES = Parameter("label_column"), Parameter("classes")
# Headings about the files of a sample or the instrument that measured it.
_TECHNICAL = re.compile(
    r"\b(file\w*|fastq\w*|uri|url|md5\w*|scan\w*|run|lane|mate|read|flowcell|cartridge|fov|rlf"
    r"|binding density|term source|term accession|protocol ref|task|content|fluor|flag|well"
    r"|omit|reporter|quencher|threshold|baseline (start|end)|amp status|c[tq] \w+|rq)\b"
)
# An SDRF marks the experimental variable, which it also lists as a characteristic.
_FACTOR = re.compile(r"factor ?value ?\[", re.IGNORECASE)
_GENERIC_LABEL = re.compile(r"[-\d.]+|\w|yes|no|true|false|positive|negative|high|low")


def is_technical(heading: str) -> bool:
    return bool(_TECHNICAL.search(normalise_case(heading).replace("_", " ")))


def infer_label_column(
    fields: Fields, source: str, is_sheet: bool, require_labels: bool, options: ReadOptions
) -> str | None:
    """Return the class column of `fields`, which are from a sheet or else from the matrix."""
    candidates = _list_label_columns(fields, is_sheet)
    # Codes such as 0 and 1 fit unrelated columns, and identify none.
    if not all(map(_GENERIC_LABEL.fullmatch, options.model_classes)):
        candidates = [
            name
            for name in candidates
            if {normalise_label(cell) for cell in set(fields[name]) - MISSING_LABELS}
            <= options.model_classes
        ] or candidates
    if len(candidates) == 1 and get_role(column := candidates[0]) is not Role.COVARIATE:
        if len(fields) > 1 or not is_sheet:
            message = t"took the classes from {column!r}. Select others with {_LABEL_COLUMN}."
            options.add_note(message, source)
        return column
    if not require_labels and not (is_sheet and len(candidates) > 1):
        return None
    if candidates:
        choices = "; ".join(
            f"{name!r} ({_format_levels(fields[name])})" for name in candidates[:20]
        )
        raise InputError(
            t"The class column of {source} is ambiguous. Set {_LABEL_COLUMN}: {choices}."
        )
    if is_sheet:
        raise InputError(
            t"{source} has no column that divides the samples into classes. Add one, or set "
            t"{_LABEL_COLUMN}. Besides the ids it has {format_name_list(fields, 30) or 'none'}."
        )
    raise InputError(t"{source} contains no classes. Pass a sample sheet as {Parameter('labels')}.")


def extract_labels(
    matrix: ParsedMatrix,
    column: str,
    classes: ClassSpec | None,
    require_labels: bool,
    options: ReadOptions,
) -> list[str] | None:
    """Return the class of each sample. With `require_labels`, drop the unlabelled from `matrix`."""
    labels = _merge_label_variants(matrix.sheet[column], options)
    verb = "Dropped" if require_labels else "Kept"
    placeholders = sorted(set(matrix.sheet[column]) & MISSING_LABELS - {""})
    if any(text.startswith("[") for text in placeholders):
        options.add_note(f"Read {format_name_list(placeholders, 10)} in {column!r} as no class.")
    if unlabelled := [sample for sample, y in zip(matrix.samples, labels, strict=True) if not y]:
        options.add_note(
            f"{verb} {format_count(len(unlabelled), 'sample')} with no class in {column!r}: "
            f"{format_name_list(unlabelled)}."
        )
    if classes is not None:
        mapping = _build_class_mapping(labels, classes, require_labels)
        if others := Counter(label for label in labels if label and label not in mapping):
            options.add_note(
                f"{verb} {format_count(others.total(), 'sample')} of classes that were not "
                f"requested: {format_name_list(others)}."
            )
        for name in dict.fromkeys(mapping.values()):
            if len(members := [old for old, new in mapping.items() if new == name]) > 1:
                options.add_note(f"Merged {format_name_list(members, 30)} into the class {name!r}.")
        labels = [mapping.get(label, "") for label in labels]
    n_classes = len(set(labels) - {""})
    if n_classes > MAX_CLASSES:
        raise InputError(
            t"{column!r} has {n_classes:,} classes, and the limit is {MAX_CLASSES}. "
            t"Select another column with {_LABEL_COLUMN}, or a subset with {_CLASSES}."
        )
    if not require_labels:
        return labels if n_classes else None
    if not n_classes:
        raise InputError(t"No sample has a class in {column!r}. Check {_LABEL_COLUMN}.")
    matrix.filter_samples(np.array(list(map(bool, labels))))
    labels = list(filter(None, labels))
    if genes := _find_class_constant_genes(matrix, labels):
        options.add_note(
            f"{format_name_list(genes)} has one value in each class. If it encodes the class, "
            "remove it, or the accuracy estimate will be invalid."
        )
    return labels


def _find_class_constant_genes(matrix: ParsedMatrix, labels: list[str]) -> list[str]:
    """Return the genes that are constant within each class and differ between the first two."""
    _, first_rows, codes = np.unique(labels, return_index=True, return_inverse=True)
    if len(first_rows) < 2 or len(labels) < len(first_rows) + 10:
        return []
    values = matrix.values
    columns = np.flatnonzero(values[first_rows[0]] != values[first_rows[1]])
    for row, code in enumerate(codes):
        columns = columns[values[row, columns] == values[first_rows[code], columns]]
    return [matrix.genes[j] for j in columns]


def _list_label_columns(fields: Fields, is_sheet: bool) -> list[str]:
    """Return the candidate class columns; only one if the choice is unambiguous."""
    levels = {
        name: Counter(normalise_label(cell) for cell in cells if cell not in MISSING_LABELS)
        for name, cells in fields.items()
    }
    levels = {name: n for name, n in levels.items() if n and get_role(name) not in ID_ROLES}

    def is_categorical(name: str) -> bool:
        n_levels, n_labels = len(levels[name]), levels[name].total()
        is_numeric = all(level.lstrip("-").replace(".", "").isdecimal() for level in levels[name])
        return 1 < n_levels <= min(MAX_CLASSES, n_labels // 2 if is_numeric else 0.7 * n_labels)

    categorical = [name for name in levels if is_categorical(name) and not is_technical(name)]
    # A column "label" with over 3 values, all distinct, contains sample names.
    by_heading = [
        name
        for name, counts in levels.items()
        if (get_role(name) is Role.CLASS or _FACTOR.match(name))
        and not 3 < len(counts) == counts.total()
    ]
    by_heading = [name for name in by_heading if name in categorical] or by_heading
    if len(by_heading) == 1:
        return by_heading
    if not categorical and is_sheet and len(levels) == 1:
        return [name for name in levels if get_role(name) is not Role.COVARIATE]
    return categorical or by_heading


def _merge_label_variants(labels: list[str], options: ReadOptions) -> list[str]:
    """Replace each label by its most frequent variant, and a missing label by ""."""
    variants: dict[str, list[str]] = {}
    counts = Counter(labels)
    for label in sorted(
        counts, key=lambda x: (-counts[x], x.lower() != normalise_label(x), x.isupper(), x)
    ):
        if label not in MISSING_LABELS:
            variants.setdefault(normalise_label(label), []).append(label)
    for first, *others in variants.values():
        if names := format_name_list(others):
            options.add_note(f"Merged {names} into the class {first!r}, as spelling variants.")
        if (
            normalise_case(first) in ("n/a", "na", "unknown", "not reported", "?", "-")
            or first[0] == "["
        ):
            options.add_note(t"{first!r} was read as a class. To exclude it, set {_CLASSES}.")
    return ["" if y in MISSING_LABELS else variants[normalise_label(y)][0] for y in labels]


def _build_class_mapping(labels: list[str], classes: ClassSpec, must_exist: bool) -> dict[str, str]:
    """Map each label that `classes` keeps to its class."""
    present = {normalise_label(label): label for label in labels if label}
    if isinstance(classes, str):
        parts = [part.partition("=") for part in classes.split(",") if part.strip()]
        groups = [(name.strip(), members if equals else name) for name, equals, members in parts]
    else:
        groups = [(str(name), members) for name, members in classes.items()]  # type: ignore[misc]
    mapping: dict[str, str] = {}
    for name, members in groups:
        if not name:
            raise InputError(
                t"{_CLASSES} has a class with no name. Write it as Cancer=Lung+CRC,HC."
            )
        is_text = isinstance(members, str)
        is_unmerged = is_text and normalise_label(members) == normalise_label(name)
        for member in _split_members(members, present) if is_text else map(str, members):
            label = present.get(normalise_label(member))
            if label is None and must_exist:
                raise InputError(
                    t"{_CLASSES} names {member!r}, which no sample has. "
                    t"The classes are {format_name_list(sorted(present.values()), 30)}."
                )
            if label in mapping:
                raise InputError(t"{_CLASSES} names {label!r} twice. Put it in one class.")
            if label is not None:
                mapping[label] = label if is_unmerged else name
    return mapping


def _split_members(text: str, present: Mapping[str, str]) -> list[str]:
    """Split `text` at plus signs, except those inside a label such as HER2+."""
    parts, members = text.split("+"), []
    while parts:
        lengths = range(len(parts), 0, -1)
        length = next((n for n in lengths if normalise_label("+".join(parts[:n])) in present), 1)
        members.append("+".join(parts[:length]).strip())
        parts = parts[length:]
    return members


def _format_levels(cells: Iterable[str]) -> str:
    return format_name_list((truncate_name(x, 40) for x in sorted(set(cells) - MISSING_LABELS)), 3)
