"""A log from named columns: those of a table, or the fields of an autopilot's messages."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.instruments import EULER
from jaxsim.checks import InputError, located
from jaxsim.flight.result import Flight
from jaxsim.logs.columns import Source, find_quaternion, find_sources, unit_of_clock, unknown_unit
from jaxsim.logs.conversion import (
    euler_angles,
    in_our_axes,
    in_si,
    mixed,
    without_impossible,
)
from jaxsim.logs.mapping import Entry, LogMapping, parse_mapping
from jaxsim.logs.names import quantities_of
from jaxsim.logs.series import LEAST_SAMPLES, Log, Series

__all__ = ["Log", "channels_of", "make_log", "make_logs", "table_log"]

# Given the columns that are wanted and those of them that are clocks, their values by index.
# A clock of dates or of times of day comes as datetime64 or timedelta64.
Reader = Callable[[Collection[int], Collection[int]], Mapping[int, np.ndarray]]


def channels_of(
    aircraft: Aircraft | None,
    header: Sequence[Any],
    mapping: LogMapping,
    sources: Mapping[str, Source],
    quaternion: Sequence[int],
    column: Callable[[int, int | None], Series],
) -> tuple[dict[str, Series], list[str]]:
    """The channels, and notes on them. `column` gives one by its index and its clock's."""
    channels = {}
    notes = []
    for name, source in sources.items():
        parts = {index: column(index, source.clock) for index in source.weights}
        first = next(iter(parts))
        series = mixed(source, parts)
        channels[name], more = without_impossible(
            aircraft, name, series, header[first], parts[first]
        )
        notes += more
    if quaternion:
        angles = euler_angles([column(index, None) for index in quaternion])
        channels |= {x: y for x, y in angles.items() if x[:-4] not in mapping.entries}
    return in_our_axes(channels, mapping.frame), notes


def _in_order(time: np.ndarray, values: np.ndarray) -> Series:
    """Without the rows that repeat another, or have no time or no reading."""
    kept = np.isfinite(time) & ~np.isnan(values)
    series = Series(time, values) if kept.all() else Series(time, values).where(kept)
    if (np.diff(series.time) > 0).all():
        return series
    series = series.where(np.argsort(series.time, kind="stable"))
    again = np.diff(series.time) == 0
    if (differ := again & (series.values[1:] != series.values[:-1])).any():
        raise InputError(
            f"two rows at time {series.time[1:][differ][0]:g} s differ: give each manoeuvre as a "
            "log of its own, and write the time with enough digits"
        )
    return series.where(np.append(True, ~again))


def _seconds(
    header: Sequence[Any], clocks: Mapping[int, Source], columns: Mapping[int, np.ndarray]
) -> dict[int, np.ndarray]:
    """Dates and times of day count from the earliest; other clocks are kept as they are."""
    dated = {i: columns[i] for i in clocks if columns[i].dtype.kind in "mM"}
    if len({x.dtype.kind for x in (columns[index] for index in clocks)}) > 1:
        raise InputError("its clocks cannot be compared: give all as dates, or all as numbers")
    if dated:
        every = np.concatenate(list(dated.values()))
        start = np.sort(every)[:1]  # a missing time sorts last
        return {index: (x - start) / np.timedelta64(1, "s") for index, x in dated.items()}
    for index, source in clocks.items():
        if source.unit is None:
            raise unknown_unit(header[index], "time", "s")
    return {index: in_si(source, columns[index]) for index, source in clocks.items()}


def table_log(
    aircraft: Aircraft | None, header: Sequence[Any], mapping: LogMapping, read: Reader, name: str
) -> Log:
    quantities = quantities_of(aircraft, [*header, *mapping.entries])
    sources = find_sources(quantities, header, mapping)
    if (time := sources.pop("time_s", None)) is None:
        raise InputError("has no time column: name it time_s, or give `time` in a mapping")
    main = min(time.weights)
    clocks = {
        index: Source({}, unit_of_clock(header[index]) or time.unit, Entry())
        for source in sources.values()
        if (index := source.clock) is not None
    }
    clocks[main] = time
    quaternion = find_quaternion(header, mapping)
    if mapping.quaternion is None and any(name in sources for name in EULER):
        quaternion = []
    used = {*clocks, *quaternion, *(i for source in sources.values() for i in source.weights)}
    columns = read(used, clocks)
    if len(columns[main]) < LEAST_SAMPLES:
        raise InputError(
            f"has {len(columns[main])} samples, and at least {LEAST_SAMPLES} are needed"
        )
    seconds = _seconds(header, clocks, columns)

    def column(index: int, clock: int | None) -> Series:
        return _in_order(seconds[main if clock is None else clock], columns[index])

    channels, notes = channels_of(aircraft, header, mapping, sources, quaternion, column)
    if len(clocks) == 1 and (untimed := (~np.isfinite(seconds[main])).sum()):
        notes.append(f"left out {untimed} rows that have no time")
    unused = tuple(str(text) for i, text in enumerate(header) if i not in used and str(text))
    log = Log({}, unused, name, tuple(notes)).with_series(channels)
    if not log.series:
        raise InputError(
            "has no readings of any channel: name its columns as in p_rad_s and altitude_m, or "
            "give a mapping"
        )
    return log.between() if len(log["time_s"]) < LEAST_SAMPLES else log


def as_times(texts: Any) -> np.ndarray:
    """ISO 8601 dates as datetime64, or times of day as timedelta64. NaT for what is neither."""
    import pandas as pd  # slow to import

    cells = pd.Series(texts).astype("string").str.strip()
    if not cells.str.match(r"\d{1,2}:").any():
        dates = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
        return dates.dt.tz_localize(None).to_numpy("datetime64[ns]")
    cells = cells.where(cells.str.fullmatch(r"\d+:\d\d:\d\d([.,]\d+)?").fillna(False))
    return pd.to_timedelta(cells.str.replace(",", "."), errors="coerce").to_numpy("timedelta64[ns]")


def _column_of(data: Any, name: Any, is_clock: bool) -> np.ndarray:
    column = np.asarray(data[name])
    if is_clock and column.dtype.kind in "mM":
        return column
    if is_clock and column.ndim == 1 and len(column) and ":" in str(column[0]):
        if np.isnat(times := as_times(column)).all():
            raise InputError(f"column {name!r} must hold numbers, or ISO 8601 times")
        return times
    try:
        return np.array(data[name], float)
    except (TypeError, ValueError):
        raise InputError(f"column {name!r} must hold only numbers") from None


def make_log(aircraft: Aircraft | None, data: Any, mapping: Any = None) -> Log:
    """A log from anything with named columns: a DataFrame, a dict of arrays, a `Flight`."""
    if isinstance(data, Log) and mapping is None:
        return data
    if isinstance(data, Flight) and not data.is_batch:
        data = data.columns()  # without the samples in which a crashed flight stands still
    names = getattr(getattr(data, "dtype", None), "names", None)
    if names is None and not hasattr(data, "keys"):
        raise InputError(
            f"a log has named columns, as a DataFrame or a dict of arrays does, and this is a "
            f"{type(data).__name__}: read a file with load_log"
        )
    header = list(names or data.keys())

    def read(wanted: Collection[int], clocks: Collection[int]) -> dict[int, np.ndarray]:
        columns = {index: _column_of(data, header[index], index in clocks) for index in wanted}
        shapes = {column.shape for column in columns.values()}
        if len(shapes) > 1 or any(len(shape) != 1 for shape in shapes):
            raise InputError(f"columns must be 1-D and of one length, not {sorted(shapes)}")
        return columns

    with located("mapping"):
        parsed = parse_mapping(aircraft, mapping or {})
    with located("log"):
        return table_log(aircraft, header, parsed, read, "log")


def make_logs(aircraft: Aircraft | None, data: Any) -> list[Log]:
    """One log, or a list of them."""
    logs = [make_log(aircraft, x) for x in (data if isinstance(data, list | tuple) else [data])]
    if not logs:
        raise InputError("give at least one log")
    return logs
