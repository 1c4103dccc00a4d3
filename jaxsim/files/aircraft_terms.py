"""An aircraft file's tables and coefficient terms, as the aerodynamics that fly."""

import math
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxsim.airframe.aircraft import Coefficients, Reference, Sections
from jaxsim.checks import InputError, located, require_count, require_known
from jaxsim.files.aircraft_format import (
    MOST_TABLE_VALUES,
    ORIGIN,
    AircraftFile,
    TableEntry,
    TermEntry,
)
from jaxsim.files.aircraft_lattice import lattice_damage
from jaxsim.files.aircraft_seats import seats_of
from jaxsim.files.reading import read_data
from jaxsim.math.tables import Table, Tables, shared_grid, weighted_sum
from jaxsim.math.vectors import Vec3
from jaxsim.model.aerodynamics.limits import AngleRange
from jaxsim.model.aerodynamics.terms import (
    FLOW_VARIABLES,
    RATE_VARIABLES,
    STABILITY_COEFFICIENTS,
    Term,
    TermAerodynamics,
)
from jaxsim.model.atmosphere import CEILING

_MAKE_FORCE = ("CX", "CZ", *STABILITY_COEFFICIENTS)


def in_radians(name: str, value: object) -> tuple[str, np.ndarray]:
    """A variable and its value in SI, given either so or in degrees as `<variable>_deg`."""
    number = np.asarray(value, float)
    return name.removesuffix("_deg"), np.radians(number) if name.endswith("_deg") else number


def _table(entry: TableEntry) -> Table:
    knots = dict(map(in_radians, entry.axes, entry.knots))
    if not len(knots) == len(entry.knots) == len(entry.axes):
        raise InputError("give distinct axes, and one list of knots for each")
    if any((np.diff(each) < 1e-9).any() for each in knots.values()):
        raise InputError("knots must increase")
    shape = tuple(map(len, entry.knots))
    try:
        values = np.array(entry.values, float)
    except (ValueError, TypeError, OverflowError):
        values = np.empty(0)
    if values.shape != shape or not np.isfinite(values).all():
        raise InputError(f"values must be finite numbers in shape {shape}, first axis outermost")
    return Table(knots, values)


def read_tables(file: AircraftFile, folder: Path) -> dict[str, Table]:
    entries = dict(file.tables)
    if file.table_file is not None:
        with located(f"table_file {file.table_file}"):
            stored = read_data(folder / file.table_file)
            if not isinstance(stored, dict):
                raise InputError("expected tables by name")
            entries = {name: TableEntry.parse(t, name) for name, t in stored.items()} | entries
    tables = {}
    for name, entry in entries.items():
        with located(f"tables.{name}"):
            tables[name] = _table(entry)
    sliced = 0
    for name, cut in file.slices.items():
        with located(f"slices.{name}"):
            require_known("table", cut.table, tables)
            fixed = {axis: float(x) for axis, x in map(in_radians, cut.at, cut.at.values())}
            for axis in fixed:
                require_known("axis", axis, tables[cut.table].knots)
            tables[name] = tables[cut.table].at(fixed)
            sliced += tables[name].values.size
            require_count("values in slices", sliced, MOST_TABLE_VALUES)
    return tables


def require_room(sums: Sequence[Sequence[Table]]) -> None:
    """Each sum of tables is about to get a copy of its own, on the knots of them all."""
    grid = shared_grid(list({id(table): table for each in sums for table in each}.values()))
    axes = ({axis for table in each for axis in table.knots} for each in sums)
    count = sum(math.prod(len(grid[axis]) for axis in each) for each in axes)
    require_count("table values", count, MOST_TABLE_VALUES, "use fewer knots, and share them")


def require_axes(table: Table, variables: Collection[str]) -> Table:
    for axis in table.knots:
        require_known("table axis", axis, variables)
    return table


def _point_variables(file: AircraftFile) -> list[str]:
    sources = ["one", *FLOW_VARIABLES, *file.surfaces]
    for name, weights in file.variables.items():
        with located(f"variables.{name}"):
            if name in (*sources, *RATE_VARIABLES):
                raise InputError("that name is taken by a surface or a built-in variable")
            for source in weights:
                require_known("surface or variable", source, sources)
    return [*sources, *file.variables]


def _term_tables(
    name: str, entry: TermEntry, tables: Mapping[str, Table], variables: list[str]
) -> dict[str, Table]:
    """The tables that a term multiplies, by the names that they are packed under."""
    for table in entry.table:
        require_known("table", table, tables)
    for factor in entry.times:
        require_known("variable or table", factor, [*variables, *RATE_VARIABLES, *tables])
    used = {f"table {f}": tables[f] for f in entry.times if f not in (*variables, *RATE_VARIABLES)}
    if entry.table:
        used[name] = weighted_sum(list(entry.table.values()), [tables[t] for t in entry.table])
    return {key: require_axes(table, variables) for key, table in used.items()}


def valid_range(file: AircraftFile, tables: Tables | None) -> dict[str, tuple[float, float]]:
    """As given; else the tables' own range; else where such a model can be expected to hold."""
    ranges = {"mach": (0.0, 0.6), "altitude": (0.0, CEILING)}
    if tables is not None:
        ranges |= {"alpha": tuple(np.radians([-10, 15])), "beta": tuple(np.radians([-15, 15]))}
        ranges |= {name: (at[0], at[-1]) for name, at in tables.grid if name in FLOW_VARIABLES}
    for key, bounds in file.valid_range.model_dump(exclude_none=True).items():
        name, (low, high) = in_radians(key, bounds)
        ranges[name] = (low, high)
    # The ground, not this flag, is what ends a flight at the bottom.
    low, high = ranges["altitude"]
    return ranges | {"altitude": (low if low > 0 else -CEILING, min(high, CEILING))}


def _along(table: Table, point: Mapping[str, np.ndarray]) -> np.ndarray:
    """A table's values along a line of points."""
    values = table.values[None]
    for axis, knots in table.knots.items():
        weights = np.array([np.interp(point[axis], knots, unit) for unit in np.eye(len(knots))])
        values = np.einsum("kn,nk...->n...", weights, values)
    return values


class Polar(NamedTuple):
    """The intact aircraft over its range, with the surfaces at 0 and no sideslip or rates."""

    alpha: np.ndarray  # rad
    lift: np.ndarray
    drag: np.ndarray
    pitch: np.ndarray  # about the body origin

    def stall_angles(self) -> tuple[float, float]:
        """Where the lift is least and greatest."""
        low = self.alpha[::-1][self.lift[::-1].argmin()]
        high = self.alpha[self.lift.argmax()]
        return low, high

    def typical(self) -> tuple[float, float]:
        """The lift and moment of ordinary flight: as near as may be to balanced."""
        ordinary = (self.lift > 0.1) & (self.lift < 0.8) & (self.alpha < self.stall_angles()[1])
        index = np.where(ordinary, np.abs(self.pitch), np.inf).argmin()
        return (self.lift[index], self.pitch[index]) if ordinary.any() else (0.4, 0.0)


def _polar(
    file: AircraftFile,
    terms: Sequence[Term],
    gains: Mapping[str, float],
    tables: Mapping[str, Table],
    within: tuple[float, float],
) -> Polar:
    alpha = np.linspace(max(within[0], -math.pi / 2), min(within[1], math.pi / 2), 221)
    point = dict.fromkeys([*FLOW_VARIABLES, *file.surfaces], 0 * alpha)
    point |= {"alpha": alpha, "one": np.ones_like(alpha)}
    for name, weights in file.variables.items():
        point[name] = sum((weight * point[key] for key, weight in weights.items()), 0 * alpha)
    sums = {name: np.zeros_like(alpha) for name in (*_MAKE_FORCE, "Cm")}
    for term in terms:
        if term.coefficient in sums and not term.rate:
            factors = [_along(tables[f], point) if f in tables else point[f] for f in term.factors]
            sums[term.coefficient] += gains[term.name] * math.prod(factors)
    sine = np.sin(alpha)
    cosine = np.cos(alpha)
    lift = sums["CL"] + sums["CX"] * sine - sums["CZ"] * cosine
    drag = sums["CD"] - sums["CX"] * cosine - sums["CZ"] * sine
    assert file.reference is not None
    x, _, z = file.reference.moment_point
    transfer = z * (lift * sine - drag * cosine) + x * (lift * cosine + drag * sine)
    return Polar(alpha, lift, drag, sums["Cm"] + transfer / file.reference.chord)


def _held_range(ranges: Mapping[str, tuple[float, float]], tables: Tables) -> AngleRange:
    """The valid range, or the tables' where that is wider."""
    ends = {name: [*ranges[name], *dict(tables.grid).get(name, ())] for name in AngleRange._fields}
    return AngleRange(**{name: (float(min(x)), float(max(x))) for name, x in ends.items()})


def term_aerodynamics(
    file: AircraftFile,
    tables: Mapping[str, Table],
    sections: Sections,
    reference: Reference,
    damage_model: str,
) -> TermAerodynamics:
    variables = _point_variables(file)
    every = [term for terms in (file.coefficients or {}).values() for term in terms.values()]
    factors = {name for term in every for name in term.times}
    sums = [*(list(term.table) for term in every), *([name] for name in factors)]
    require_room([[tables[name] for name in names if name in tables] for names in sums])
    controls = {name for name, surface in file.surfaces.items() if not surface.flap}
    controls |= {name for name, weights in file.variables.items() if controls & set(weights)}
    terms = []
    airframe_terms = []
    gains = {}
    packed: dict[str, Table] = {}
    for coefficient, entries in (file.coefficients or {}).items():
        with located("coefficients"):
            require_known("coefficient", coefficient, Coefficients._fields + STABILITY_COEFFICIENTS)
        for label, entry in entries.items():
            name = f"{coefficient}.{label}"
            with located(f"coefficients.{name}"):
                used = _term_tables(name, entry, tables, variables)
            plain = tuple(f for f in entry.times if f"table {f}" not in used and f != "one")
            rate = next((f for f in plain if f in RATE_VARIABLES), "")
            terms.append(Term(name, coefficient, (*used, *plain), rate))
            gains[name] = entry.gain / (math.radians(entry.per_deg) if entry.per_deg else 1)
            packed |= used
            if coefficient in _MAKE_FORCE and not rate and not controls & set(plain):
                neutral = dict(_neutral(key, table, controls) for key, table in used.items())
                airframe_terms.append(Term(name, coefficient, (*neutral, *plain), ""))
                packed |= neutral
    all_tables = Tables.pack(packed)
    ranges = valid_range(file, all_tables)
    polar = _polar(file, terms, gains, packed, ranges["alpha"])
    low, high = polar.stall_angles()
    wings = None
    if file.wings and damage_model != "published":
        wings = lattice_damage(file, sections, reference, len(file.sections), polar.typical())
    return TermAerodynamics(
        terms=tuple(terms),
        airframe_terms=tuple(airframe_terms),
        variables=tuple((name, tuple(w.items())) for name, w in file.variables.items()),
        gains=gains,
        tables=all_tables,
        seats=seats_of(file, sections),
        held=None if damage_model == "published" else _held_range(ranges, all_tables),
        stall=(low, high) if low < high else ranges["alpha"],
        wings=wings,
        zero_lift_drag=max(polar.drag.min(), 0.0),
        moment_point=Vec3(*(file.reference.moment_point if file.reference else ORIGIN)),
    )


def _neutral(name: str, table: Table, controls: set[str]) -> tuple[str, Table]:
    fixed = dict.fromkeys(controls & set(table.knots), 0.0)
    return (f"{name}, controls neutral", table.at(fixed)) if fixed else (name, table)
