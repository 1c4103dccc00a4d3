"""A flight log: channels in SI units, each on its own clock."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jaxsim.checks import InputError

LEAST_SAMPLES = 20

Span = tuple[float, float]  # s: its start and its end


class Series(NamedTuple):
    """The readings of one channel. Times rise, and no value is missing."""

    time: np.ndarray  # s
    values: np.ndarray

    @property
    def interval(self) -> float:
        """s, the usual time between readings."""
        return float(np.median(np.diff(self.time))) if len(self.time) > 1 else math.inf

    def at(self, time: np.ndarray) -> np.ndarray:
        """Straight between readings, and level beyond the ends."""
        return np.interp(time, self.time, self.values)

    def where(self, kept: np.ndarray | slice) -> "Series":
        return Series(self.time[kept], self.values[kept])

    def between(self, start: float, end: float) -> "Series":
        first = np.searchsorted(self.time, start)
        return self.where(slice(first, np.searchsorted(self.time, end, "right")))

    def with_values(self, values: np.ndarray) -> "Series":
        return Series(self.time, values).where(np.isfinite(values))

    def unwrapped(self) -> "Series":
        return Series(self.time, np.unwrap(self.values))

    def thinned(self, interval: float) -> "Series":
        """Readings that come much faster than one an `interval`, as the means of equal groups."""
        size = int(interval / self.interval + 0.25)
        if size < 2:
            return self
        order = np.arange(len(self.time))
        after_gap = np.diff(self.time, prepend=-np.inf) > 2 * interval
        since_gap = order - np.maximum.accumulate(order * after_gap)
        starts = np.flatnonzero(since_gap % size == 0)
        counts = np.diff(starts, append=len(order))
        elapsed = np.add.reduceat(self.time - self.time[0], starts) / counts
        return Series(self.time[0] + elapsed, np.add.reduceat(self.values, starts) / counts)


@dataclass(frozen=True, eq=False)
class Log(Mapping[str, np.ndarray]):
    """Channels by name. `series` has each on its own clock.

    As a mapping it is one table: `time_s` is every time at which any channel was read, and a
    channel is NaN where it was not.
    """

    series: dict[str, Series]
    unused: tuple[str, ...] = ()  # the columns that are no channel
    name: str = "log"
    notes: tuple[str, ...] = ()  # what was assumed or left out in reading it

    @cached_property
    def _clock(self) -> np.ndarray:
        clocks: list[np.ndarray] = [np.empty(0)]
        for time, _ in self.series.values():
            if not any(np.array_equal(time, other) for other in clocks):
                clocks.append(time)
        return np.unique(np.concatenate(clocks))

    def __getitem__(self, name: str) -> np.ndarray:
        if name == "time_s":
            return self._clock
        time, values = self.series[name]
        if len(time) == len(self._clock):
            return values
        column = np.full(len(self._clock), np.nan)
        column[np.searchsorted(self._clock, time)] = values
        return column

    def __contains__(self, name: object) -> bool:
        return name == "time_s" or name in self.series

    def __iter__(self) -> Iterator[str]:
        return iter(("time_s", *self.series))

    def __len__(self) -> int:
        return 1 + len(self.series)

    @property
    def span(self) -> Span:
        clocks = [time for time, _ in self.series.values()]
        return float(min(x[0] for x in clocks)), float(max(x[-1] for x in clocks))

    def with_series(self, series: Mapping[str, Series]) -> "Log":
        """With these channels in place of its own, but for those that have no reading."""
        return replace(self, series={name: x for name, x in series.items() if len(x.time)})

    def during(self, spans: Sequence[Span]) -> "Log":
        """The readings within any of these spans, which rise and do not overlap."""

        def cut(series: Series) -> Series:
            parts = [series.between(*span) for span in spans] or [series.where(slice(0))]
            return parts[0] if len(parts) == 1 else joined(parts)

        return self.with_series({name: cut(x) for name, x in self.series.items()})

    def between(self, start: float = -math.inf, end: float = math.inf) -> "Log":
        """The part from `start` to `end`, in s on the log's own clock."""
        part = self.during([(start, end)])
        if (count := len(part["time_s"])) < LEAST_SAMPLES:
            first, last = self.span
            raise InputError(
                f"{self.name}: {count} samples lie from {start:g} to {end:g} s, and "
                f"{LEAST_SAMPLES} are needed: the log runs from {first:g} to {last:g} s"
            )
        return part


def joined(parts: Sequence[Series]) -> Series:
    """One after another."""
    return Series(*map(np.concatenate, zip(*parts, strict=True)))


def runs(flags: np.ndarray) -> np.ndarray:
    """(runs, 2): where each run of true flags starts, and where it stops."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def wrapped(angles: np.ndarray) -> np.ndarray:
    return (angles + np.pi) % (2 * np.pi) - np.pi
