"""What a sample sheet column's heading and values suggest about it.

A shift in expression cannot show whether its cause is technical or biological, so these hints
select the candidates. The data then decide among them.
"""

import re
from enum import Enum, auto

import pandas as pd

from genesel.data.labels import normalise_label

_TECHNICAL_WORDS = "batch|plate|run|lane|chip|slide|flowcell|pool|lot|lote|kit|cartridge"
_TECHNICAL = re.compile(
    rf"batch|flow ?cell|source site|\b({_TECHNICAL_WORDS}|sentrix|cent(re|er)|hospital|lab"
    r"|laboratory|institut\w*|operator|technician|platform|instrument|scanner|sequencer|machine"
    r"|data ?set|date)(id|no|number|name)?\b"
)
# In these headings a word such as "type" or "group" describes a laboratory step.
_PROCEDURE = re.compile(
    r"\b(library|lib|sequencing|seq|processing|extraction|prep\w*|array|assay|scan|read|tube)"
    r" (type|group|class|time|status|layout)\b|\b(storage|preserv\w*|fixat\w*|charge)\b"
)
_SPECIMEN = re.compile(r"tumou?r|biops|organoid|strain|metasta|tissue|lesion")
_AMBIGUOUS = re.compile(
    r"\b(site|clinic|cohort|study|series|project|experiment|library|protocol|prep|chemistry|array"
    r"|wave|round|shipment|year|month|country|city)\b|process|extract|hybridi|sequenc|scan"
)
_SUBJECT = re.compile(
    r"patient|subject|donor|individual|participant|person|animal|mouse|litter|family|twin|pair"
    r"|cell ?line|\b(pid|case ?id|rat)\b"
)
_IDENTIFIER = re.compile(r"\b(id|identifier|barcode|name|number|no)\b")
_LIFE_EVENT = re.compile(r"birth|death|diagnos|relapse|follow|surviv")
_BIOLOGICAL = re.compile(
    r"sex|gender|type|tissue|organ|histolog|cluster|class|stage|grade|tumou?r|biops|metasta|anatom"
    r"|primary|region|disease|status|condition|treat|drug|dose|time|visit|strain|race|ethnic|mutat"
    r"|respon|lineage|\b(age|arm|group|pam|cms|fab|body)\b"
)
_BIOLOGICAL_VALUE = re.compile(
    r"\b((fe)?male|blood|marrow|bone|brain|cortex|breast|colon|rectum|ileum|stomach|liver|lung"
    r"|kidney|heart|muscle|skin|spleen|lymph|node|ovary|pancreas|prostate|adipose|tumou?r|normal"
    r"|primary|left|right|basal|luminal|(sub)?type|tissue|cluster|stage|grade)(?![a-z])"
)
_ANSWERS = frozenset(("yes", "no", "positive", "negative", "normal", "abnormal"))
BATCH_CODE = re.compile(rf"(?<![a-z])(?:{_TECHNICAL_WORDS})[ _.-]?(?:\d+|[a-z](?![a-z]))")
_DATE = re.compile(r"\d{1,4}[-/.](\d\d?|[a-z]{3})[-/.]\d{1,4}|20\d\d-?\d\d(\d\d)?$")
# Stage, grade, cluster and time codes start with the excluded letters.
_SERIAL_CODE = re.compile(r"(?!(p?[tnm]|[gcdv]|day|week)[ _-]?\d)[a-z]+[ _-]?\d+$")
_MAX_SERIAL_CODES = 12
_SPECIMEN_ID = re.compile(r"[a-z_ -]*\d+")
_CATEGORY = re.compile(r"type|cluster|class|stage|grade|group|size")
_MIN_SPECIMEN_IDS = 10


class Hint(Enum):
    TECHNICAL = auto()
    POSSIBLY_TECHNICAL = auto()
    SUBJECT = auto()
    BIOLOGICAL = auto()
    NONE = auto()


def _split_words(heading: object) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", str(heading)).casefold()


def is_identifier(heading: object) -> bool:
    words = _split_words(heading)
    return bool(_SUBJECT.fullmatch(words) or _IDENTIFIER.search(words) or words == "sample")


def is_batch_heading(heading: object) -> bool:
    """Whether `heading` is technical as a whole, unlike an outcome such as "hospital death"."""
    words = _split_words(heading).strip()
    return "batch" in words or bool(_TECHNICAL.fullmatch(words))


def classify_column(column: pd.Series) -> Hint:
    heading = _split_words(column.name)
    levels = [str(level).casefold() for level in column.dropna().unique()]
    if _LIFE_EVENT.search(heading):
        return Hint.BIOLOGICAL
    # A finding such as "lab result" or "hospital admission" has an answer, not a name, as value.
    if "batch" not in heading and _ANSWERS.issuperset(map(normalise_label, levels)):
        return Hint.BIOLOGICAL
    if _TECHNICAL.search(heading) or all(map(BATCH_CODE.fullmatch, levels)):
        return Hint.TECHNICAL
    if _PROCEDURE.search(heading):
        return Hint.POSSIBLY_TECHNICAL
    is_specimen_id = len(levels) >= _MIN_SPECIMEN_IDS and all(map(_SPECIMEN_ID.fullmatch, levels))
    if is_specimen_id and _SPECIMEN.search(heading) and not _CATEGORY.search(heading):
        return Hint.NONE
    if _BIOLOGICAL.search(heading) and not _IDENTIFIER.search(heading):
        return Hint.BIOLOGICAL
    if _SUBJECT.search(heading):
        return Hint.SUBJECT
    is_biological = 2 * sum(bool(_BIOLOGICAL_VALUE.search(level)) for level in levels) > len(levels)
    if is_biological and len(levels) <= 3 * _MAX_SERIAL_CODES and not _IDENTIFIER.search(heading):
        return Hint.BIOLOGICAL
    is_serial = len(levels) <= min(_MAX_SERIAL_CODES, len(column) / 8) and all(
        map(_SERIAL_CODE.match, levels)
    )
    if is_serial or _AMBIGUOUS.search(heading) or all(map(_DATE.match, levels)):
        return Hint.BIOLOGICAL if _BIOLOGICAL.search(heading) else Hint.POSSIBLY_TECHNICAL
    return Hint.NONE
