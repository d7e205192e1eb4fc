"""Reconciliation of the class names of several cohorts."""

import re

from genesel.data.labels import normalise_label
from genesel.io.records import ReadOptions
from genesel.io.text.cells import MISSING_LABELS
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list

# Applied in order, to a normalised label.
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"[\s_.]+|-(?=[a-z])", ""),
        (r"pos(itive)?$", "+"),
        (r"neg(ative)?$|\u2212", "-"),
        (r"-\+", "+"),
        (r"(?<=[a-z]{3})our", "or"),
        (r"[ao]e(?=[a-z])", "e"),
        (r"(?<=[a-z]{4})s$", ""),
        (r"^(healthy(control|donor)?|normal(control)?|ctrl|hc)$", "control"),
    )
]


def _get_spelling_key(label: str) -> str:
    key = normalise_label(label)
    for pattern, replacement in _REWRITES:
        key = pattern.sub(replacement, key)
    return key


def reconcile_labels(
    columns: list[list[str]], requested: object, options: ReadOptions
) -> list[list[str]]:
    """Return the labels of each cohort, with one spelling for each class.

    Labels that one cohort distinguishes stay distinct, and so do those in `requested`, the
    user's `classes`.
    """
    if len(columns) == 1:
        return columns
    levels = [sorted(set(cells) - MISSING_LABELS) for cells in columns]
    variants: dict[str, list[str]] = {}
    for label in dict.fromkeys(label for labels in levels for label in labels):
        variants.setdefault(_get_spelling_key(label), []).append(label)
    mapping: dict[str, str] = {}
    for spellings in variants.values():
        if any(
            len({normalise_label(y) for y in labels if y in spellings}) > 1 for labels in levels
        ):
            continue
        named = [
            y
            for y in spellings
            if requested and normalise_label(y) in normalise_label(str(requested))
        ]
        target = (named or spellings)[0]
        if others := [label for label in spellings if label != target and label not in named]:
            mapping |= dict.fromkeys(others, target)
            options.add_note(
                f"Merged {format_name_list(others)} into the class {target!r}, across cohorts."
            )
    return [[mapping.get(cell, cell) for cell in cells] for cells in columns]


def check_shared_classes(labels: list[str], cohorts: list[str], options: ReadOptions) -> None:
    """Raise if a cohort of several classes has none in common with the others."""
    classes: dict[str, set[str]] = {}
    for label, cohort in zip(labels, cohorts, strict=True):
        classes.setdefault(cohort, set()).update({label} - {""})
    for cohort, own in classes.items():
        others = set().union(*(names for name, names in classes.items() if name != cohort))
        unique = format_name_list(sorted(own - others))
        if len(own) > 1 and others and not own & others:
            example = Parameter("classes", "tumour=tumour+1,normal=normal+0")
            raise InputError(
                t"The cohort {cohort!r} has the classes {unique}, and the others have "
                t"{format_name_list(sorted(others))}. State which are the same, as in {example}."
            )
        if unique and others:
            options.add_note(
                t"Only the cohort {cohort!r} has samples of {unique}. If the others name that "
                t"class differently, merge the names with {Parameter('classes')}."
            )
