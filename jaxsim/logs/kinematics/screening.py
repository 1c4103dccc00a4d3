"""Readings that are no measurement: wild ones, repeats of an earlier one, and stuck ones."""

import numpy as np
import scipy

from jaxsim.airframe.instruments import WRAPPING
from jaxsim.logs.kinematics.flaws import SENSOR_OF, TYPICAL_NOISE, Flaw, sensor_of
from jaxsim.logs.series import Log, Series, wrapped

_WILD = 6.0  # standard deviations of the noise
_LEAST_WILD_INPUT = 0.03  # rad, or share of the throttle
_LONGEST_HOLD = 1.05  # s
_SHORTEST_STUCK = 1.0  # s
_FEWEST_READINGS = 10


def roughness(name: str, series: Series) -> float:
    """The standard deviation of a channel's white noise, from its third differences."""
    if len(series.time) < _FEWEST_READINGS:
        return 0.0
    changes = np.diff(series.values)
    jerks = np.diff(wrapped(changes) if name in WRAPPING else changes, 2)
    return float(np.median(np.abs(jerks)) / (0.6745 * np.sqrt(20)))


def _wild(name: str, series: Series) -> np.ndarray:
    """Readings far from the median of their neighbours. A step, which may be real, never is."""
    values = series.values
    typical = TYPICAL_NOISE.get(name.removeprefix("indicated_"))
    # A slow input may really be a pulse of one sample.
    if len(values) < _FEWEST_READINGS or (typical is None and series.interval > 0.051):
        return np.zeros(len(values), bool)

    def median(x: np.ndarray) -> np.ndarray:
        return scipy.ndimage.median_filter(x, 3 if typical is None else 5, mode="mirror")

    changes = np.diff(values, append=values[-2])
    if name in WRAPPING:
        distance = wrapped(values - np.arctan2(median(np.sin(values)), median(np.cos(values))))
        changes = wrapped(changes)
    else:
        distance = values - median(values)
    liveliness = scipy.ndimage.percentile_filter(np.abs(changes), 70, 15, mode="mirror")
    least = _LEAST_WILD_INPUT if typical is None else _WILD * typical
    if sensor_of(name) == "other":
        least *= np.median(np.abs(values)) or np.inf
    limit = np.maximum(4 * liveliness, max(least, _WILD * roughness(name, series)))
    return np.abs(distance) > limit


def _repeats(series: Series) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of equal readings starts, and how many it has."""
    starts = np.flatnonzero(np.diff(series.values, prepend=np.nan) != 0)
    return starts, np.diff(starts, append=len(series.time))


def _without_holds(series: Series) -> Series | None:
    """The first of each run, if the runs are those of a slower clock.

    A coarse sensor repeats too, but at uneven intervals, and a square wave has few values.
    """
    starts, counts = _repeats(series)
    if len(np.unique(series.values[starts])) < _FEWEST_READINGS:
        return None
    brief = counts[counts * series.interval <= _LONGEST_HOLD]
    if not len(brief):
        return None
    usual = np.median(np.repeat(brief, brief))
    regular = np.abs(counts - usual) <= 1 + 0.1 * usual
    if usual < 2 or counts[regular].sum() < 0.8 * brief.sum() or brief.sum() < 0.3 * counts.sum():
        return None
    since = np.arange(len(series.time)) - np.repeat(starts, counts)
    period = int(usual) + 1
    return series.where(
        (since == 0) | (np.repeat(counts > 2 * usual, counts) & (since % period == 0))
    )


def _others_move(log: Log, name: str, start: float, end: float) -> bool:
    """In a log without noise, a steady flight leaves many channels exactly still."""
    others = [
        x for key, x in log.series.items() if SENSOR_OF.get(key) not in (None, sensor_of(name))
    ]
    parts = [x.between(start, end).values for x in others]
    moving = [np.mean(np.diff(part) != 0) > 0.02 for part in parts if len(part) > 1]
    return len(moving) > 2 and np.mean(moving) >= 0.75


def _stuck(log: Log, name: str) -> list[slice]:
    series = log.series[name]
    starts, counts = _repeats(series)
    changes = np.abs(np.diff(series.values[starts]))
    if len(changes) > 2 and np.median(changes) < 2.5 * changes.min():
        return []  # it counts in steps so coarse that it may well rest on one
    ends = starts + counts - 1
    long = counts >= _FEWEST_READINGS * (np.median(counts) if len(counts) > 3 else 1)
    if len(changes) > 2:  # a sensor that comes back from being stuck does so with a jump
        long[:-1] &= changes > 4 * np.median(changes)
        long[-1] &= counts[-1] > 3 * np.quantile(counts[:-1], 0.999)
    long &= series.time[ends] - series.time[starts] >= _SHORTEST_STUCK
    return [
        slice(start, end + 1)
        for start, end in zip(starts[long], ends[long], strict=True)
        if _others_move(log, name, series.time[start], series.time[end])
    ]


def screened(log: Log) -> tuple[Log, list[Flaw]]:
    """The log without such readings, and what was found."""
    flaws = []
    kept = {}
    for name, series in log.series.items():
        sensor = sensor_of(name)
        wild = _wild(name, series)
        count = wild.sum()
        series = series.where(~wild)
        if sensor != "other" and (fresh := _without_holds(series)) is not None:
            spacing = np.diff(fresh.time)
            rate = 1 / spacing[spacing < 2 * np.median(spacing)].mean()
            flaws.append(Flaw("held", sensor, name, float(rate)))
            wild = _wild(name, fresh)
            count += wild.sum()
            series = fresh.where(~wild)
        if count:
            flaws.append(Flaw("wild", sensor, name, float(count)))
        kept[name] = series
    log = log.with_series(kept)
    for name, series in log.series.items():
        if name.removeprefix("indicated_") not in SENSOR_OF:
            continue  # a surface that stands still has jammed, and is read truly
        moving = np.ones(len(series.time), bool)
        for run in _stuck(log, name):
            time, values = series.where(run)
            span = (float(time[0]), float(time[-1]))
            flaws.append(Flaw("stuck", sensor_of(name), name, float(values[0]), *span))
            moving[run] = False
        kept[name] = series.where(moving)
    return log.with_series(kept), flaws
