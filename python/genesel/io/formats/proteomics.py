"""Refusal of proteomics vendor tables, whose quality measures would be read as expression."""

from collections.abc import Iterable

from genesel.data.identifiers import normalise_heading
from genesel.utils.errors import InputError

# By vendor: headings that identify it, headings of which one makes it unreadable, and the remedy.
_VENDOR_HEADINGS = {
    "an Olink": (
        {"olinkid", "npxdata", "npx"},
        {"olinkid", "npxdata", "lod", "qcwarning", "missingfreq"},
        "Save the NPX values alone, with a row for each sample and a column for each assay, "
        "without the controls, LOD and QC columns.",
    ),
    "a MaxQuant": (
        {"proteinids", "majorityproteinids", "leadingrazorprotein"},
        {"peptides", "uniquepeptides", "razoruniquepeptides", "reverse", "potentialcontaminant"}
        | {"contaminant", "molweightkda", "sequencecoverage", "msmscount", "intensity", "score"},
        "Remove its reverse and contaminant rows, and save the protein ids with one intensity "
        "column for each sample, such as 'LFQ intensity'.",
    ),
}


def check_headings(headings: Iterable[str], source: str) -> None:
    keys = set(map(normalise_heading, headings))
    for vendor, (identifying, unreadable, remedy) in _VENDOR_HEADINGS.items():
        if keys & identifying and keys & unreadable:
            raise InputError(
                f"{source} is {vendor} table, which mixes values with quality measures. {remedy}"
            )
