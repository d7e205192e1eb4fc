"""A right-censored time to an event as the outcome."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genesel.data.frames import convert_to_pandas
from genesel.data.matrix import ExpressionMatrix
from genesel.data.numbers import parse_numbers
from genesel.data.outcomes import ClassOutcome
from genesel.utils.arrays import BoolArray, FloatArray, IntArray
from genesel.utils.diagnostics import Parameter, Text
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list

MIN_EVENTS = 10
STATUS_NAMES = np.array(["no event", "event"])
_MIN_CENSORED_FOR_STRATUM = 5


def is_survival_table(y: Any) -> bool:
    """Return whether `y` is a DataFrame or structured array with `time` and `event`."""
    names = getattr(getattr(y, "dtype", None), "names", None) or getattr(y, "columns", ())
    return {"time", "event"} <= set(names)


def is_outcome_column(column: pd.Series, y: Any) -> bool:
    """Return whether `y` is a survival table, and `column` has its times or encodes its events."""
    if not is_survival_table(y):
        return False
    with suppress(InputError):  # A column of ambiguous numbers was not the source of the times.
        if np.array_equal(parse_numbers(map(str, column)), y["time"], equal_nan=True):
            return True
    return np.array_equal(pd.factorize(column)[0], pd.factorize(y["event"])[0])


def check_survival_table(y: Any) -> None:
    if not is_survival_table(y):
        raise InputError(
            t"A survival model needs y with the columns 'time' and 'event'. Name them in the "
            t"sample sheet with {Parameter('time')} and {Parameter('event')}."
        )


def parse_survival_table(y: Any, matrix: ExpressionMatrix) -> tuple[FloatArray, FloatArray]:
    """Return each sample's time and its event as 1 or 0, with NaN where either is missing."""
    check_survival_table(y)
    table = pd.DataFrame(matrix.align_to_samples(convert_to_pandas(y), "y"))
    columns = []
    for name, requirement in (("time", "a finite number, 0 or more"), ("event", "1 or 0")):
        numbers = pd.to_numeric(table[name].astype(object), errors="coerce").to_numpy(float)
        is_valid = (
            np.isin(numbers, (0, 1)) if name == "event" else (numbers >= 0) & (numbers < np.inf)
        )
        if (is_invalid := ~is_valid & table[name].notna().to_numpy()).any():
            kind = "negative" if (numbers < 0).any() else "invalid"
            raise InputError(
                f"The {name} of {format_name_list(matrix.samples[is_invalid])} is {kind} "
                f"({format_name_list(table[name][is_invalid].unique())}). It must be {requirement}."
            )
        columns.append(numbers)
    return columns[0], columns[1]


def summarise_survival(times: FloatArray, events: NDArray[Any]) -> dict[str, float | None]:
    return {
        "n_samples": len(times),
        "n_events": int(events.sum()),
        "median_time": float(np.median(times)) if len(times) else None,
        "max_time": float(times.max()) if len(times) else None,
    }


def describe_survival_problems(times: FloatArray, events: FloatArray) -> Iterator[Text]:
    """Yield the reasons why no model can be trained on these samples."""
    if (event_count := int(events.sum())) < MIN_EVENTS:
        yield (
            t"There are too few events: {event_count} in {len(times)} samples, and the minimum is "
            t"{MIN_EVENTS}. Check that {Parameter('event')} marks the events."
        )
    elif not np.ptp(times):
        yield f"Every sample has the time {times[0]:g}, so none can be ranked."


def check_horizon(horizon: Any, max_time: float) -> float:
    is_number = isinstance(horizon, Real) and not isinstance(horizon, bool)
    if not is_number or not 0 < float(horizon) <= max_time:
        raise InputError(
            t"{Parameter('horizon', horizon)} must be above 0 and at most {max_time:g}, the "
            t"longest follow-up in training. Give it in the unit of the times."
        )
    return float(horizon)


@dataclass(frozen=True, eq=False)
class SurvivalOutcome(ClassOutcome):
    """An event status with its time.

    `codes` stratify folds and normalisation. They are the status, unless almost no sample is
    censored: then the later half of the events counts as "no event".
    """

    times: FloatArray
    events: BoolArray
    horizon: float
    """The time that probabilities refer to."""

    @classmethod
    def from_times(cls, times: FloatArray, events: BoolArray, horizon: float) -> Self:
        codes = events.astype(np.int64)
        if (~events).sum() < _MIN_CENSORED_FOR_STRATUM:
            codes[np.argsort(times, kind="stable")[len(times) // 2 :]] = 0
        return cls(STATUS_NAMES, codes, times, events, horizon)

    @classmethod
    def from_table(cls, y: Any, matrix: ExpressionMatrix, horizon: float | None = None) -> Self:
        """Return a training outcome. The default `horizon` is the median of the positive times."""
        times, events = parse_survival_table(y, matrix)
        if missing := format_name_list(matrix.samples[np.isnan(times + events)]):
            raise InputError(f"The time or event is missing for {missing}. Remove those samples.")
        if problem := next(describe_survival_problems(times, events), None):
            raise InputError(problem)
        horizon = float(np.median(times[times > 0])) if horizon is None else horizon
        return cls.from_times(times, events == 1, check_horizon(horizon, times.max()))

    def select_rows(self, indices: IntArray) -> Self:
        return replace(
            super().select_rows(indices), times=self.times[indices], events=self.events[indices]
        )

    def permute_values(self, groups: IntArray | None, rng: np.random.Generator) -> Self:
        """Permute the pairs of time and event as if each distinct pair were a class."""
        _, first_rows, codes = np.unique(
            np.column_stack([self.times, self.events]),
            axis=0,
            return_index=True,
            return_inverse=True,
        )
        permuted = ClassOutcome(first_rows, codes).permute_values(groups, rng)
        return self.select_rows(permuted.labels)

    def get_follow_up(self, strata: IntArray | None) -> tuple[FloatArray, BoolArray, IntArray]:
        """Return the argument of the survival kernels, which compare samples within `strata`."""
        return self.times, self.events, np.zeros_like(self.codes) if strata is None else strata

    def summarise(self) -> dict[str, float | None]:
        return summarise_survival(self.times, self.events) | {"horizon": self.horizon}
