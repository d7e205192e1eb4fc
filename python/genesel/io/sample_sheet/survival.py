"""Reading of follow-up times and events from sample sheet columns."""

import re
from itertools import compress

import numpy as np

from genesel.data.cohort import require_heading
from genesel.data.identifiers import normalise_case, normalise_heading
from genesel.data.numbers import parse_numbers, parse_spellings
from genesel.io.records import ParsedMatrix, ReadOptions
from genesel.io.text.cells import MISSING_LABELS
from genesel.utils.arrays import FloatArray
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_count, format_name_list

_TIME, _EVENT = Parameter("time"), Parameter("event")
_DAYS_PER_UNIT = {"day": 1.0, "week": 7.0, "month": 365.25 / 12, "year": 365.25}
_UNIT = re.compile(r"(?<!birth)(day|week|month|year|yr)s?")
_TIME_HEADING = re.compile(r".*(time|days|weeks|months|years|surv|followup).*|os|[dpr]fs|dss|dmfs")
_PLACEHOLDER = re.compile(
    r"\[.*\]|n/?a|n\.a\.|n\.?d\.?|null|'?[-.?]+|unk(nown)?|missing"
    r"|not (available|reported|applicable|known)"
)
_EVENT_WORD = re.compile(
    r"\b(dead|deceased|died|death|do[dc]|expired|event|relapsed?|recur(red|rence|rent)?|failed"
    r"|failure|progress(ed|ion|ive)|metasta(sis|ses|tic)|uncensored)\b"
)
_NO_EVENT_WORD = re.compile(
    r"\b(alive|living|surviv(ed|or|ing)|censor(ed)?|ned|awd|remission|no[nt]?|without|lost)\b|free\b"
)
_TRUTH_VALUES = dict.fromkeys(("1", "true", "t", "yes", "y"), True) | dict.fromkeys(
    ("0", "false", "f", "no", "n"), False
)
# Under such a heading, 1 may mean either state: some tables code the event as "censor = 1".
_INVERTED_HEADING = re.compile(r"cens|alive|living|surviv(ed|or)")


def split_event(event: str, headings: list[str]) -> tuple[str, str | None]:
    """Split "COLUMN=VALUE", unless all of `event` is one of `headings`."""
    column, separator, value = event.rpartition("=")
    return (column, value) if separator and event not in headings else (event, None)


def read_outcomes(
    matrix: ParsedMatrix, time: str, event: str, source: str, options: ReadOptions
) -> tuple[FloatArray, str]:
    """Return samples x (time, event) with NaN where one is missing, and the time's heading."""
    event, event_value = split_event(event, list(matrix.sheet))
    time, event = (require_heading(name, matrix.sheet, source) for name in (time, event))
    if time == event:
        raise InputError(t"{_TIME} and {_EVENT} both name {time!r}. They must be two columns.")
    times = _parse_times(matrix.sheet[time], matrix.samples, f"{source}: {time!r}")
    events = _parse_events(matrix.sheet[event], event, event_value, source, options)
    return np.column_stack([times, events]), time


def _is_missing(cell: str) -> bool:
    return cell in MISSING_LABELS or bool(_PLACEHOLDER.fullmatch(normalise_case(cell)))


def _parse_times(cells: list[str], samples: list[str], source: str) -> FloatArray:
    times = parse_numbers(cells, source)
    for sample, cell, time in zip(samples, cells, times, strict=True):
        if not 0 <= time < np.inf and not _is_missing(cell):
            problem = "negative" if time < 0 else "not a number"
            raise InputError(
                t"{source} is {cell!r} for sample {sample!r}, which is {problem}. {_TIME} must be "
                t"the length of follow-up, from 0. Correct the value, or leave the cell empty."
            )
    return times


def _parse_events(
    cells: list[str], heading: str, event_value: str | None, source: str, options: ReadOptions
) -> FloatArray:
    keys = ["" if _is_missing(cell) else _normalise_state(cell) for cell in cells]
    spellings = {key: cell for key, cell in sorted(zip(keys, cells, strict=True)) if key}
    levels = format_name_list(spellings.values(), 10) or "no values"
    readings: dict[str, bool | None]
    if event_value is None:
        readings = {key: _interpret_state(key, heading) for key in spellings}
        if None in readings.values() or (len(readings) > 1 and len(set(readings.values())) == 1):
            example = Parameter("event", f"{heading}={[*spellings.values()][-1]}")
            raise InputError(
                t"{source}: {heading!r} has {levels}, and which of them is the event is ambiguous. "
                t"Name it, as in {example}; join several values with +."
            )
    else:
        is_one_value = _normalise_state(event_value) in spellings
        requested = set(
            map(_normalise_state, [event_value] if is_one_value else event_value.split("+"))
        )
        # Either part of "1:DECEASED" names it.
        names = {key: {key, *map(str.strip, key.split(":"))} for key in spellings}
        if unknown := sorted(requested.difference(*names.values())):
            raise InputError(
                t"{_EVENT} names {format_name_list(unknown)}, but {heading!r} of {source} "
                t"has {levels}."
            )
        readings = {key: bool(names[key] & requested) for key in spellings}
    events = np.array([readings.get(key, np.nan) for key in keys], float)
    event_names, censored_names = (
        format_name_list(spellings[key] for key in readings if readings[key] is state) or "no value"
        for state in (True, False)
    )
    options.add_note(
        f"in {heading!r}, read {event_names} as the event "
        f"({format_count(int(np.sum(events == 1)), 'sample')}) and {censored_names} as censored "
        f"({np.sum(events == 0):,}).",
        source,
    )
    return events


def _normalise_state(cell: str) -> str:
    return re.sub(r"(?<=\d)[.,]0+$", "", normalise_case(cell))


def _interpret_state(key: str, heading: str) -> bool | None:
    """Return whether `key` is an event, or None if neither it nor `heading` settles that."""
    if key in _TRUTH_VALUES:
        return None if _INVERTED_HEADING.search(heading.lower()) else _TRUTH_VALUES[key]
    words = key.replace("_", " ")
    has_event, has_no_event = (bool(p.search(words)) for p in (_EVENT_WORD, _NO_EVENT_WORD))
    if has_event and has_no_event:
        # "No relapse" is a negation. "Alive with relapse" depends on the endpoint.
        return False if re.search(r"^(\d\W+)?(no[nt]?|without)\b|free$", words) else None
    return has_event if has_event or has_no_event else None


def convert_time_units(
    outcomes: list[FloatArray], headings: list[str], names: list[str], options: ReadOptions
) -> None:
    """Convert the times of all cohorts to the unit of the first, in place."""
    matches = [_UNIT.search(heading.lower()) for heading in headings]
    units = [match[1].replace("yr", "year") for match in matches if match]
    if len(units) == len(headings):
        for outcome, unit, name in zip(outcomes, units, names, strict=True):
            if unit != units[0]:
                outcome[:, 0] *= _DAYS_PER_UNIT[unit] / _DAYS_PER_UNIT[units[0]]
                options.add_note(f"Converted the times of {name!r} from {unit}s to {units[0]}s.")
        return
    maxima = np.array([np.fmax.reduce(outcome[:, 0]) for outcome in outcomes])
    if np.fmax.reduce(maxima) > 8 * np.fmin.reduce(maxima):
        low, high = np.nanargmin(maxima), np.nanargmax(maxima)
        raise InputError(
            t"The longest {_TIME} is {maxima[low]:g} in {names[low]!r} and {maxima[high]:g} in "
            t"{names[high]!r}, so their units seem to differ. Put the unit in each column's "
            t"heading, such as os_days and os_months."
        )


def drop_missing_outcomes(
    matrix: ParsedMatrix, outcomes: FloatArray, require_labels: bool, options: ReadOptions
) -> FloatArray:
    """Return `outcomes`. With `require_labels`, drop the samples without one from both."""
    is_missing = np.isnan(outcomes).any(axis=1)
    if require_labels and is_missing.all():
        raise InputError(t"No sample has both a {_TIME} and an {_EVENT}. Check these columns.")
    if names := format_name_list(compress(matrix.samples, is_missing)):
        options.add_note(
            f"{'Dropped' if require_labels else 'Kept'} "
            f"{format_count(int(is_missing.sum()), 'sample')} with no time or no event: {names}."
        )
    if not require_labels:
        return np.where(is_missing[:, None], np.nan, outcomes)
    matrix.filter_samples(~is_missing)
    return outcomes[~is_missing]


def check_label_is_not_time(cells: list[str], heading: str) -> None:
    """Raise if a class column holds non-negative numbers, too varied to be class codes."""
    if len(set(cells)) <= 10:
        return
    numbers = parse_spellings(cell for cell in cells if not _is_missing(cell))[0]
    n_distinct = len(np.unique(numbers))
    min_fraction = 0.25 if _TIME_HEADING.fullmatch(normalise_heading(heading)) else 0.5
    if (numbers >= 0).all() and n_distinct > min_fraction * len(numbers):
        raise InputError(
            t"{heading!r} has {n_distinct:,} different numbers, so it does not hold classes. If it "
            t"is a follow-up time, pass it as {Parameter('time', heading)}, with the column of "
            t"outcomes as {_EVENT}. Otherwise select another {Parameter('label_column')}."
        )
