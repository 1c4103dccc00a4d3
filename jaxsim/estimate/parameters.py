"""Names for the numbers of an aircraft and its damage, so that any of them can be set free."""

import fnmatch
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxsim.airframe.damage import part_labels
from jaxsim.airframe.variables import declaration
from jaxsim.checks import InputError, Schema, located, require_known
from jaxsim.estimate.model import Subject
from jaxsim.math.tables import table_leaves

MOST_PARAMETERS = 1000
_DEFAULT_SPREAD = 3.0  # times a parameter's size: it only reins in what a log cannot show
_INERTIA = {"xx": (0,), "yy": (4,), "zz": (8,), "xy": (1, 3), "xz": (2, 6), "yz": (5, 7)}
_SHORTER = {
    r"^aircraft\.": "",
    r"^components\.corrections\.gains\.": "",
    r"^components\.": "",
    r"^aerodynamics\.gains\.": "",
    r"^aerodynamics\.airfoils\.": "sections.",
}


EFFECTS = ("bias", "scale", "delay")  # that a parameter may have on an output


class Parameter(NamedTuple):
    """One unknown: a number of the subject, or (with no leaf) an error of some outputs."""

    name: str
    start: float
    low: float = -math.inf
    high: float = math.inf
    spread: float = math.inf  # of its normal prior about `start`
    leaf: int | None = None  # among the subject's leaves
    entries: tuple[int, ...] = ()  # in the flattened leaf, or among the outputs
    effect: str = ""  # one of `EFFECTS`, on those outputs
    # Each entry is gain × (the parameter − offset).
    gain: float = 1.0
    offset: float = 0.0
    given: float = 0.0  # its value in the subject
    unit: str = ""
    considered: bool = False  # it stays at `start`, but its `spread` widens the others' intervals

    @property
    def size(self) -> float:
        """How large a change in it would be."""
        if math.isfinite(self.high - self.low):
            return self.high - self.low
        return abs(self.start) if self.low > 0 else max(abs(self.start), 0.1)


class Freedom(Schema):
    """What a user may say about a parameter."""

    start: float | None = None
    low: float | None = None
    high: float | None = None
    spread: float | None = None


def _leaf_name(subject: Subject, path: Any) -> str:
    name = jax.tree_util.keystr(path, simple=True, separator=".")
    for pattern, short in _SHORTER.items():
        name = re.sub(pattern, short, name)
    kind, _, rest = name.partition(".")
    if kind in ("surfaces", "engines"):
        index, _, field = rest.partition(".")
        return f"{kind}.{getattr(subject.aircraft, kind)[int(index)].name}.{field}"
    return name


def _entries(subject: Subject, name: str, shape: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    """A name for each number of a leaf."""
    aircraft = subject.aircraft
    kind, _, field = name.partition(".")
    if name == "inertia":
        return {f"inertia.{axes}": entries for axes, entries in _INERTIA.items()}
    labels = {}
    if kind == "damage" and (parts := part_labels(aircraft.part_names, field)):
        labels[name] = parts

    def label(index: tuple[int, ...]) -> str:
        if name in labels:
            return f"{name}.{labels[name][index[0]]}"
        if kind == "sections":
            return ".".join([kind, aircraft.sections.names[index[0]], field, *map(str, index[1:])])
        return ".".join([name, *map(str, index)])

    return {label(index): (flat,) for flat, index in enumerate(np.ndindex(shape))}


def _bounds(
    subject: Subject, path: Any, entries: tuple[int, ...], value: float
) -> tuple[float, float]:
    """As the fields declare them."""
    name = _leaf_name(subject, path)
    if name == "damage.jam_position":
        surface = subject.aircraft.surfaces[entries[0]]
        return float(surface.low), float(surface.high)
    is_product_of_inertia = len(entries) > 1
    if is_product_of_inertia:
        return -math.inf, math.inf
    return declaration(subject, path).bounds(value)


def catalogue(
    subject: Subject, tables: bool = False, offsets: Mapping[str, float] | None = None
) -> dict[str, Parameter]:
    """Every number of the aircraft and its damage by name; those in tables only if asked for.

    `offsets` holds what the geometry gives of each derivative that is only corrected.
    """
    found = {}
    hidden = set() if tables else table_leaves(subject)
    for leaf, (path, array) in enumerate(jax.tree.leaves_with_path(subject)):
        if leaf in hidden or path[0].name not in ("aircraft", "damage"):
            continue
        values = np.asarray(array, float)
        for name, entries in _entries(subject, _leaf_name(subject, path), values.shape).items():
            gain = -1.0 if len(entries) > 1 else 1.0  # the tensor holds a product's negative
            offset = (offsets or {}).get(name, 0.0)
            value = gain * float(values.flat[entries[0]]) + offset
            found[name] = Parameter(
                name,
                value,
                *_bounds(subject, path, entries, value),
                leaf=leaf,
                entries=entries,
                gain=gain,
                offset=offset,
                given=value,
                unit=declaration(subject, path).unit,
            )
    return found


def choose(
    subject: Subject, free: Any, offsets: Mapping[str, float] | None = None
) -> list[Parameter]:
    """The parameters that `free` names: a list of patterns, or patterns with their `Freedom`."""
    if not isinstance(free, Mapping):
        free = dict.fromkeys([free] if isinstance(free, str) else free)
    known = catalogue(subject, any(".blocks." in str(key) for key in free), offsets)
    chosen = {}
    for pattern, details in free.items():
        # `*` is also the product in a term's name, so a name as it stands comes first.
        names = [pattern] if pattern in known else fnmatch.filter(known, str(pattern))
        if not names:
            require_known("parameter", pattern, known)
        given = Freedom.parse(details or {}, str(pattern)).model_dump(exclude_none=True)
        for name in names:
            with located(name):
                chosen[name] = _checked(known[name]._replace(**given), "start" in given)
    if not 0 < len(chosen) <= MOST_PARAMETERS:
        raise InputError(f"{len(chosen)} parameters are free: free 1 to {MOST_PARAMETERS}")
    return list(chosen.values())


def with_priors(parameters: list[Parameter]) -> list[Parameter]:
    """With a wide prior for each that has none."""
    return [
        each._replace(spread=each.spread if each.spread < math.inf else _DEFAULT_SPREAD * each.size)
        for each in parameters
    ]


def _checked(parameter: Parameter, start_is_given: bool) -> Parameter:
    start = parameter.start
    low = parameter.low
    high = parameter.high
    if low >= high:
        raise InputError(f"low ({low:g}) must be below high ({high:g})")
    if parameter.spread <= 0:
        raise InputError("spread is the standard deviation of its prior: give more than 0")
    if start_is_given and not low <= start <= high:
        raise InputError(f"start must lie from {low:g} to {high:g}, not at {start:g}")
    return parameter._replace(start=min(max(start, low), high))
