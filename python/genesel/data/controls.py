"""Recognition of spike-in controls, which measure the assay and not the sample."""

import re
from collections.abc import Iterable

import numpy as np

from genesel.utils.arrays import BoolArray

# The manufacturers fix these names. A separator may be any character, since R rewrites them.
_SPIKE_IN = re.compile(
    r"""g?ERCC.?\d{5}.* | SIRV\d{1,5} | .*spike.?in(?!g).* | UniSp\d
    | AFFX.(r2.\w\w.)?(Bio[BCD]|Cre|Dap|Lys|Phe|Thr|Trp|Tag).*  # Affymetrix
    | (SNV|Ligation.|LIG.)?(POS|NEG)[_. ][A-H]([(.\s][\d.]+\)?)? | (Neg|Pos)Pro?b.*  # NanoString
    | (neg(ative)?|pos(itive)?).?(control|ctrl).* | .*IgG\w{0,2}.(isotype.)?(control|ctrl).*
    | .*\(control\)  # the readers' mark for a control that only its code class identifies
    | GE_BrightCorner | DarkCorner | \(\+\)E1A_.* | \(-\)3xSLv1  # Agilent
    """,
    re.IGNORECASE | re.VERBOSE,
)

_KEYWORDS = "ercc sirv spike unisp affx pos neg igg control corner e1a_ 3xsl".split()  # noqa: SIM905


def detect_spike_ins(genes: Iterable[str]) -> BoolArray:
    names = list(genes)
    text = "\n".join(names).lower()
    if not any(keyword in text for keyword in _KEYWORDS):
        return np.zeros(len(names), bool)
    # The keyword search is many times faster than the full pattern.
    has_keyword = re.compile("|".join(_KEYWORDS)).search
    return np.array([bool(has_keyword(n.lower()) and _SPIKE_IN.fullmatch(n)) for n in names], bool)
