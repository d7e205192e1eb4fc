"""The comparison of class labels and category levels."""

import re

import pandas as pd

from genesel.data.identifiers import normalise_case

_IGNORED_SUFFIX = re.compile(r"\.$|(?<=\d)\.0$")
_WORD_SEPARATOR = re.compile(r"(?<=[^\W\d_]{2})[_-](?=[^\W\d_]{3})")
_SYNONYMS = {
    "f": "female",
    "woman": "female",
    "m": "male",
    "man": "male",
    "y": "yes",
    "n": "no",
    "pos": "positive",
    "neg": "negative",
    "ctrl": "control",
}


def normalise_label(value: object) -> str:
    """Return the key that all spellings of a label have in common, or "" for a missing value."""
    if pd.isna(value):
        return ""
    key = _WORD_SEPARATOR.sub(" ", _IGNORED_SUFFIX.sub("", normalise_case(str(value))))
    return _SYNONYMS.get(key, key)
