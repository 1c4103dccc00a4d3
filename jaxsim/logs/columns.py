"""Which column of a log is which channel, and in what unit."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from jaxsim.checks import InputError, located, require_known
from jaxsim.logs.mapping import Entry, LogMapping
from jaxsim.logs.names import OTHER_NAMES, UNITS, channel_of, plain_name, plain_unit

# After a quantity's name, each of these words makes it another quantity.
_ANOTHER_QUANTITY = (
    {"dot", "rate", "acc", "accel", "acceleration", "bias", "std", "sigma", "var", "variance"}
    | {"cmd", "command", "setpoint", "sp", "target", "demand", "des", "desired", "ref", "trim"}
    | {"error", "err", "loss", "stick", "input", "valid", "battery", "motor", "esc", "imu"}
    | {"engine", "oil", "cpu", "power", "stalled"}
)
_UNIT_WORDS = {word for units in UNITS.values() for unit in units for word in unit.split("_")}
_QUATERNION_STARTS = ("q", "q_", "quat_", "quaternion_", "orientation_")
_DATE_ENDINGS = ("", "utc", "iso", "iso8601", "iso_8601")


class Source(NamedTuple):
    weights: dict[int, float]  # by column
    unit: str | None  # None for a time that has none, and so must be a date or a time of day
    entry: Entry
    clock: int | None = None  # the column of its own times


def _ending(name: str, quantity: str) -> str | None:
    """What follows the quantity in a column's plain name, if it starts with it."""
    starts = sorted((plain_name(quantity), *OTHER_NAMES.get(quantity, ())), key=len, reverse=True)
    for start in starts:
        if name == start or name.startswith(f"{start}_"):
            return plain_unit(name[len(start) :])
    return None


def has_time(header: Sequence[str], mapping: LogMapping) -> bool:
    names = list(map(plain_name, header))
    entry = mapping.entries.get("time")
    if entry is not None and entry.column is not None:
        return plain_name(entry.column) in names
    return any(_ending(name, "time") in (*_DATE_ENDINGS, *UNITS["s"]) for name in names)


def unknown_unit(column: Any, quantity: str, unit: str) -> InputError:
    return InputError(
        f"the unit of column {str(column)!r} cannot be told: end its name with one of "
        f"{', '.join(f'_{each}' for each in UNITS[unit] if each)}, or say in a mapping "
        f"`{quantity}: {{column: {column}, unit: ...}}` (`{quantity}: null` leaves it out)"
    )


def _may_be_it(name: str, ending: str, quantity: str) -> bool:
    """Whether a column that starts with a quantity's name, but ends in no unit of it, holds it."""
    words = ending.split("_")
    if _ANOTHER_QUANTITY.intersection(words):
        return False
    if quantity in ("north", "east", "down"):  # alone, or with a length, these are positions
        return not name.startswith(quantity)
    # One letter names too many things: `p_static_pa` is no roll rate.
    return len(words) == 1 or words[0] in _UNIT_WORDS or len(name.split("_")[0]) > 1


def _named_columns(
    names: Mapping[int, str], taken: Collection[int], quantity: str, unit: str, has_unit: bool
) -> list[int]:
    """The columns whose names say that they hold the quantity."""
    endings = {i: x for i, name in names.items() if (x := _ending(name, quantity)) is not None}
    if exact := [index for index, ending in endings.items() if ending in UNITS[unit]]:
        return exact
    near = [i for i, x in endings.items() if i not in taken and _may_be_it(names[i], x, quantity)]
    return [index for index in near if not endings[index]] or ([] if has_unit else near[:1])


def _unit_of(name: str, quantity: str, entry: Entry, unit: str) -> str | None:
    if entry.unit is not None:
        return plain_unit(entry.unit)
    if not entry.weights:
        return ending if (ending := _ending(name, quantity)) in UNITS[unit] else None
    fitting = [each for each in UNITS[unit] if plain_unit(name).endswith(f"_{each}")]
    return max(fitting, key=len, default=None if unit else "")


def unit_of_clock(name: Any) -> str | None:
    return _unit_of(plain_name(name), "time", Entry(column=str(name)), "s")


def index_of(header: Sequence[Any], column: str) -> int:
    found = [index for index, name in enumerate(header) if plain_name(name) == plain_name(column)]
    if not found:
        require_known("column", column, list(map(str, header)))
    if len(found) > 1:
        raise InputError(f"two columns are called {column!r}: remove or rename one")
    return found[0]


def find_quaternion(header: Sequence[Any], mapping: LogMapping) -> list[int]:
    """The columns of w, x, y and z, or none."""
    if mapping.quaternion is not None:
        with located("the mapping's quaternion"):
            return [index_of(header, name) for name in mapping.quaternion.model_dump().values()]
    names = list(map(plain_name, header))
    for start in _QUATERNION_STARTS:
        for parts in ("wxyz", "0123"):
            if all(start + part in names for part in parts):
                return [names.index(start + part) for part in parts]
    return []


def _mapped_source(header: Sequence[Any], quantity: str, entry: Entry, unit: str) -> Source:
    weights = {index_of(header, column): weight for column, weight in entry.weights.items()}
    return Source(weights, _unit_of(plain_name(header[min(weights)]), quantity, entry, unit), entry)


def find_sources(
    quantities: Mapping[str, str], header: Sequence[Any], mapping: LogMapping
) -> dict[str, Source]:
    """By channel name."""
    claimed = set(map(plain_name, mapping.columns()))
    claimed |= {plain_name(header[index]) for index in find_quaternion(header, mapping)}
    free = {i: name for i, name in enumerate(map(plain_name, header)) if name not in claimed}
    taken = {
        index
        for index, name in free.items()
        if any(_ending(name, quantity) in UNITS[unit] for quantity, unit in quantities.items())
    }
    sources = {}
    for quantity, unit in quantities.items():
        if (entry := mapping.entries.get(quantity, Entry())) is None:
            continue
        found = _named_columns(free, taken, quantity, unit, entry.unit is not None)
        if len(found) > 1 and not entry.weights:
            raise InputError(
                f"columns {header[found[0]]!r} and {header[found[1]]!r} both give {quantity}: "
                "remove one, or name the right one in a mapping"
            )
        if not found and quantity not in mapping.entries:
            continue
        with located(f"the mapping's {quantity}"):
            if entry.weights:
                source = _mapped_source(header, quantity, entry, unit)
            else:
                index = found[0] if found else index_of(header, quantity)
                given = _unit_of(plain_name(header[index]), quantity, entry, unit)
                source = Source({index: 1.0}, given, entry)
            if entry.time is not None:
                source = source._replace(clock=index_of(header, entry.time))
        if source.unit is None and quantity != "time":
            raise unknown_unit(header[min(source.weights)], quantity, unit)
        sources[channel_of(quantity, unit)] = source
    return sources
