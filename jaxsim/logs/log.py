"""A flight log: channels in SI units on one rising clock."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.checks import InputError, located
from jaxsim.logs.columns import Source, find_sources, parse_mapping

LEAST_SAMPLES = 20
# No aircraft that can be modelled here goes past these, so a value beyond is a wrong unit.
_PLAUSIBLE = (
    {"altitude_m": (-1000, 25_000), "airspeed_m_s": (-5, 2000), "throttle": (-0.05, 1.05)}
    | dict.fromkeys(("alpha_rad", "roll_rad"), (-6.5, 6.5))
    | dict.fromkeys(("beta_rad", "pitch_rad"), (-1.7, 1.7))
    | dict.fromkeys(("p_rad_s", "q_rad_s", "r_rad_s"), (-40, 40))
    | dict.fromkeys(("ax_m_s2", "ay_m_s2", "az_m_s2"), (-500, 500))
)


@dataclass(frozen=True)
class Log(Mapping[str, np.ndarray]):
    """Channels by name, `time_s` among them. A missing reading is NaN."""

    channels: dict[str, np.ndarray]
    unused: tuple[str, ...] = ()  # the columns that are no channel
    name: str = "log"

    def __getitem__(self, name: str) -> np.ndarray:
        return self.channels[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.channels)

    def __len__(self) -> int:
        return len(self.channels)

    def between(self, start: float = -math.inf, end: float = math.inf) -> "Log":
        """The part from `start` to `end`, in s on the log's own clock."""
        time = self["time_s"]
        kept = (time >= start) & (time <= end)
        if kept.sum() < LEAST_SAMPLES:
            raise InputError(
                f"{self.name}: {kept.sum()} samples lie from {start:g} to {end:g} s, and "
                f"{LEAST_SAMPLES} are needed: the log runs from {time[0]:g} to {time[-1]:g} s"
            )
        return replace(self, channels={name: x[kept] for name, x in self.items()})


def assemble(
    aircraft: Aircraft,
    header: Sequence[Any],
    sources: Mapping[str, Source],
    columns: Mapping[int, np.ndarray],
    name: str = "log",
) -> Log:
    """The log, from the numbers of the columns that `sources` names."""
    if "time_s" not in sources:
        raise InputError("has no time column: name it time_s, or give `time` in a mapping")
    channels = {key: (columns[s.column] - s.offset) * s.scale for key, s in sources.items()}
    limits = _PLAUSIBLE | {
        f"{surface.name}{end}": (2 * float(surface.low) - 0.2, 2 * float(surface.high) + 0.2)
        for surface in aircraft.surfaces
        for end in ("_rad", "_cmd_rad")
    }
    for key, values in channels.items():
        low, high = limits.get(key, (-1e15, 1e15))
        if (bad := (values < low) | (values > high)).any():
            column = sources[key].column
            raise InputError(
                f"column {header[column]!r} holds {columns[column][bad][0]:g}, which no flight "
                f"gives as {key}: correct its unit, or empty the cell if it is no reading"
            )
    used = {source.column for source in sources.values()}
    unused = tuple(str(text) for i, text in enumerate(header) if i not in used and str(text))
    return Log(_on_one_clock(channels), unused, name)


def _on_one_clock(channels: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Rows in time order, without those that repeat another or have no time."""
    table = np.column_stack(list(channels.values()))
    clock = list(channels).index("time_s")
    table = table[np.isfinite(table[:, clock])]
    table = table[np.argsort(table[:, clock], kind="stable")]
    if len(table) < LEAST_SAMPLES:
        raise InputError(f"has {len(table)} samples, and at least {LEAST_SAMPLES} are needed")
    starts = np.flatnonzero(np.diff(table[:, clock], prepend=-np.inf))
    least, most = np.fmin.reduceat(table, starts), np.fmax.reduceat(table, starts)
    if (differ := (least < most).any(1)).any():
        raise InputError(
            f"two rows at time {least[differ][0, clock]:g} s differ: give each manoeuvre as a "
            "log of its own, and write the time with enough digits"
        )
    return {key: x for key, x in zip(channels, least.T, strict=True) if np.isfinite(x).any()}


def make_log(aircraft: Aircraft, data: Any, mapping: Any = None) -> Log:
    """A log from anything with named columns: a DataFrame, a dict of arrays, a `Flight`."""
    if isinstance(data, Log) and mapping is None:
        return data
    header = getattr(getattr(data, "dtype", None), "names", None)
    if header is None and not hasattr(data, "keys"):
        raise InputError(
            f"a log has named columns, as a DataFrame or a dict of arrays does, and this is a "
            f"{type(data).__name__}: read a file with load_log"
        )
    header = list(header or data.keys())
    with located("mapping"):
        entries = parse_mapping(aircraft, mapping or {})
    with located("log"):
        sources, columns = find_sources(aircraft, header, entries), {}
        for index in {source.column for source in sources.values()}:
            try:
                columns[index] = np.array(data[header[index]], float)
            except (TypeError, ValueError):
                raise InputError(f"column {header[index]!r} must hold only numbers") from None
        shapes = {column.shape for column in columns.values()}
        if len(shapes) > 1 or any(len(shape) != 1 for shape in shapes):
            raise InputError(f"columns must be 1-D and of one length, not {sorted(shapes)}")
        return assemble(aircraft, header, sources, columns)


def make_logs(aircraft: Aircraft, data: Any) -> list[Log]:
    """One log, or a list of them."""
    logs = [make_log(aircraft, x) for x in (data if isinstance(data, list | tuple) else [data])]
    if not logs:
        raise InputError("give at least one log")
    return logs
