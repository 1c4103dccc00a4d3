"""A user's mapping: which columns make each channel, and how."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.checks import InputError, Schema, located, require_known
from jaxsim.logs.names import UNITS, channel_of, plain_name, plain_unit, quantities_of

_FRAMES = ("ned", "enu")


class Entry(Schema):
    """One channel: its value is sign × scale × (column − offset), in `unit`."""

    column: str | None = None
    mix: dict[str, float] = Field(default={}, max_length=32)  # columns and weights, to be added
    unit: str | None = None
    sign: Literal[1, -1] = 1
    scale: float = 1.0
    offset: float = 0.0
    pwm: dict[float, float] = Field(default={}, max_length=200)  # what each pulse width stands for
    time: str | None = None  # the column that is its clock, if it has its own

    @property
    def weights(self) -> dict[str, float]:
        return self.mix if self.column is None else {self.column: 1.0}

    def calibrated(self, values: np.ndarray) -> np.ndarray:
        """One column by the `pwm` points: straight between them, and on beyond the ends."""
        if not self.pwm:
            return values
        widths, meanings = np.array(sorted(self.pwm.items())).T
        part = (np.searchsorted(widths, values) - 1).clip(0, len(widths) - 2)
        slopes = np.diff(meanings) / np.diff(widths)
        found = meanings[part] + slopes[part] * (values - widths[part])
        return np.where((values == 0) & (widths[0] > 0), np.nan, found)  # no pulse at all


class QuaternionEntry(Schema):
    """The columns of the rotation from body axes to the world's."""

    w: str
    x: str
    y: str
    z: str


class LogMapping(NamedTuple):
    entries: dict[str, Entry | None]  # by quantity; None for one that is to be left out
    quaternion: QuaternionEntry | None = None
    frame: str = "ned"

    def columns(self) -> Iterator[str]:
        """Every column that it names."""
        for entry in filter(None, self.entries.values()):
            yield from entry.weights
            yield from filter(None, [entry.time])
        if self.quaternion is not None:
            yield from self.quaternion.model_dump().values()


def _entry(key: str, given: Any, unit: str) -> Entry:
    entry = Entry.parse({"column": given} if isinstance(given, str) else given, key)
    if entry.unit is not None and plain_unit(entry.unit) not in UNITS[unit]:
        with located(f"{key}.unit"):
            require_known("unit", entry.unit, UNITS[unit])
    if entry.mix and entry.column is not None:
        raise InputError(f"{key}: give a column or a mix, not both")
    if not entry.scale:
        raise InputError(f"{key}.scale: cannot be 0 (`{key}: null` leaves the channel out)")
    if len(entry.pwm) == 1:
        raise InputError(f"{key}.pwm: give two points or more, as in {{1100: -20, 1900: 20}}")
    if (entry.pwm or entry.mix) and unit and entry.unit is None:
        raise InputError(f"{key}: give the `unit` of what its pwm or mix comes to")
    if unit == "s" and (entry.mix or entry.pwm or entry.time):
        raise InputError(f"{key}: the time is one column, with a unit, a scale and an offset")
    return entry


def parse_mapping(aircraft: Aircraft | None, mapping: Any) -> LogMapping:
    if not isinstance(mapping, Mapping):
        raise InputError("expected channels as keys, as in `p: {column: gyro_x, unit: deg/s}`")
    quantities = quantities_of(aircraft, mapping)
    known = {name: name for name in ("quaternion", "frame")}
    known |= {plain_name(name): name for name in quantities}
    known |= {plain_name(channel_of(name, unit)): name for name, unit in quantities.items()}
    found = LogMapping({})
    for key, given in mapping.items():
        require_known("channel", plain_name(key), known)
        quantity = known[plain_name(key)]
        if quantity in found.entries:
            raise InputError(f"{key}: {quantity} is given twice: keep one")
        if quantity in quantities:
            unit = quantities[quantity]
            found.entries[quantity] = None if given is None else _entry(str(key), given, unit)
        elif quantity == "quaternion":
            found = found._replace(quaternion=QuaternionEntry.parse(given, str(key)))
        else:
            require_known("frame", plain_name(given), _FRAMES)
            found = found._replace(frame=plain_name(given))
    return found
