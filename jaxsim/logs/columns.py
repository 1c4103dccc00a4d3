"""Which column of a log is which channel, and in what unit."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.checks import InputError, Schema, located, require_known
from jaxsim.model.atmosphere import GRAVITY
from jaxsim.model.wind import FOOT, KNOT

_DEGREE = math.pi / 180
# By the SI unit that ends a channel's name: other units, and their size in it.
_UNITS = {
    "s": {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "min": 60.0},
    "m": {"m": 1.0, "ft": FOOT, "feet": FOOT, "km": 1000.0},
    "m_s": {"m_s": 1.0, "mps": 1.0, "ft_s": FOOT, "fps": FOOT, "km_h": 1 / 3.6, "mph": 0.44704}
    | dict.fromkeys(("kt", "kts", "knots"), KNOT),
    "rad": {"rad": 1.0, "deg": _DEGREE},
    "rad_s": {"rad_s": 1.0, "deg_s": _DEGREE, "dps": _DEGREE},
    "m_s2": {"m_s2": 1.0, "mps2": 1.0, "ft_s2": FOOT, "g": GRAVITY},
    "": {"": 1.0, "fraction": 1.0, "pct": 0.01, "percent": 0.01},
}
_QUANTITIES = (
    {"time": "s", "altitude": "m", "airspeed": "m_s", "throttle": ""}
    | dict.fromkeys(("alpha", "beta", "roll", "pitch", "yaw"), "rad")
    | dict.fromkeys(("p", "q", "r"), "rad_s")
    | dict.fromkeys(("ax", "ay", "az"), "m_s2")
)
_OTHER_NAMES = {
    "time": ("t", "timestamp"),
    "altitude": ("alt",),
    "airspeed": ("tas", "true_airspeed"),
    "alpha": ("aoa",),
    "beta": ("sideslip",),
    "roll": ("phi",),
    "pitch": ("theta",),
    "yaw": ("psi", "heading"),
    "p": ("roll_rate",),
    "q": ("pitch_rate",),
    "r": ("yaw_rate",),
}


class Entry(Schema):
    """One channel of a mapping: its value is sign × (column − offset), in `unit`."""

    column: str | None = None
    unit: str | None = None
    sign: Literal[1, -1] = 1
    offset: float = 0.0


class Source(NamedTuple):
    column: int
    scale: float  # to SI, with the sign
    offset: float  # in the column's own unit


def plain_name(text: Any) -> str:
    """`Roll rate [°/s]` as `roll_rate_deg_s`."""
    spelled = str(text).lower().replace("°", " deg").replace("%", " pct").replace("²", "2")
    return re.sub(r"[\W_]+", "_", spelled.replace("^", "")).strip("_")


def _quantities(aircraft: Aircraft) -> dict[str, str]:
    surfaces = (f"{name}{end}" for name in aircraft.surface_names for end in ("", "_cmd"))
    return _QUANTITIES | dict.fromkeys(surfaces, "rad")


def _channel(quantity: str, unit: str) -> str:
    return f"{quantity}_{unit}" if unit else quantity


def parse_mapping(aircraft: Aircraft, mapping: Any) -> dict[str, Entry | None]:
    """By quantity; None for one that is to be left out."""
    if not isinstance(mapping, Mapping):
        raise InputError("expected channels as keys, as in `p: {column: gyro_x, unit: deg/s}`")
    quantities, entries = _quantities(aircraft), {}
    known = {plain_name(name): name for name in quantities}
    known |= {plain_name(_channel(name, unit)): name for name, unit in quantities.items()}
    for key, given in mapping.items():
        require_known("channel", plain_name(key), known)
        quantity = known[plain_name(key)]
        if quantity in entries:
            raise InputError(f"{key}: {quantity} is given twice: keep one")
        given = {"column": given} if isinstance(given, str) else given
        entry = entries[quantity] = None if given is None else Entry.parse(given, str(key))
        if entry is not None and entry.unit is not None:
            with located(f"{key}.unit"):
                require_known("unit", plain_name(entry.unit), _UNITS[quantities[quantity]])
    return entries


def _ending(name: str, quantity: str) -> str | None:
    """What follows the quantity in a column's plain name, if it starts with it."""
    for start in (plain_name(quantity), *_OTHER_NAMES.get(quantity, ())):
        if name == start or name.startswith(f"{start}_"):
            return name[len(start) + 1 :]
    return None


def has_time(header: Sequence[str], entries: Mapping[str, Entry | None]) -> bool:
    names, entry = list(map(plain_name, header)), entries.get("time")
    if entry is not None and entry.column is not None:
        return plain_name(entry.column) in names
    return any(_ending(name, "time") in ("", *_UNITS["s"]) for name in names)


def _unknown_unit(column: Any, quantity: str, unit: str) -> InputError:
    return InputError(
        f"the unit of column {str(column)!r} cannot be told: end its name with one of "
        f"{', '.join(f'_{each}' for each in _UNITS[unit] if each)}, or say in a mapping "
        f"`{quantity}: {{column: {column}, unit: ...}}` (`{quantity}: null` leaves it out)"
    )


def _named_columns(
    header: Sequence[Any], free: Sequence[int], quantity: str, unit: str, has_unit: bool
) -> list[int]:
    """The columns whose names say that they hold the quantity."""
    endings = {index: _ending(plain_name(header[index]), quantity) for index in free}
    if exact := [index for index, ending in endings.items() if ending in _UNITS[unit]]:
        return exact
    # One more word is a unit that we do not know; `p_dot_rad_s2` is another quantity.
    words = {index: ending for index, ending in endings.items() if ending is not None}
    near = [i for i, word in words.items() if "_" not in word and word not in ("cmd", "rate")]
    return [index for index in near if not words[index]] or ([] if has_unit else near[:1])


def find_sources(
    aircraft: Aircraft, header: Sequence[Any], entries: Mapping[str, Entry | None]
) -> dict[str, Source]:
    """By channel name."""
    names = list(map(plain_name, header))
    claimed = {plain_name(entry.column) for entry in entries.values() if entry and entry.column}
    free = [index for index, name in enumerate(names) if name not in claimed]
    sources = {}
    for quantity, unit in _quantities(aircraft).items():
        entry = entries.get(quantity, Entry())
        if entry is None:
            continue
        if entry.column is None:
            found = _named_columns(header, free, quantity, unit, entry.unit is not None)
        else:
            found = [index for index, name in enumerate(names) if name == plain_name(entry.column)]
        if not found and quantity in entries:
            with located(f"the mapping's {quantity}"):
                require_known("column", entry.column or quantity, list(map(str, header)))
        if len(found) > 1:
            raise InputError(
                f"columns {header[found[0]]!r} and {header[found[1]]!r} both give {quantity}: "
                "remove one, or name the right one in a mapping"
            )
        for index in found:
            given = plain_name(entry.unit) if entry.unit else _unit_of(names[index], entry, unit)
            if given is None:
                raise _unknown_unit(header[index], quantity, unit)
            scale = entry.sign * _UNITS[unit][given]
            sources[_channel(quantity, unit)] = Source(index, scale, entry.offset)
    return sources


def _unit_of(name: str, entry: Entry, unit: str) -> str | None:
    fitting = [each for each in _UNITS[unit] if name.endswith(f"_{each}")]
    if not fitting and not unit and (entry.column or name == "throttle"):
        return ""  # a fraction has no unit; its range is checked
    return max(fitting, key=len, default=None)
