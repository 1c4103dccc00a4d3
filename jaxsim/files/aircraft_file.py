"""Loading an aircraft file."""

import dataclasses
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxsim.airframe.aircraft import (
    DAMAGE_MODELS,
    Aircraft,
    Schedule,
    Sections,
    Surface,
    Wheel,
)
from jaxsim.airframe.mass import fuselage_of, inertia_fault
from jaxsim.checks import InputError, in_lower_case, located, printable, require_known
from jaxsim.files import aircraft_sections
from jaxsim.files.aircraft_engines import engine_of, fuel_of
from jaxsim.files.aircraft_fitted import with_what_was_fitted
from jaxsim.files.aircraft_format import AircraftFile, SurfaceEntry
from jaxsim.files.aircraft_terms import (
    read_tables,
    term_aerodynamics,
    valid_range,
)
from jaxsim.files.reading import GEOMETRY, find_file, read_data
from jaxsim.math.vectors import Vec3
from jaxsim.model.aerodynamics.terms import FLOW_VARIABLES, RATE_VARIABLES
from jaxsim.model.atmosphere import GRAVITY

# Their channels or variables would collide with a surface's.
RESERVED_NAMES = ("roll", "pitch", "yaw", "throttle", "one", *FLOW_VARIABLES, *RATE_VARIABLES)
_RESTING_COMPRESSION = 0.25  # of a wheel's radius, when its stiffness is not given


def load_aircraft(
    source: str | os.PathLike[str] | Mapping[str, Any], *, damage_model: str = "default"
) -> Aircraft:
    """A bundled aircraft by name, an aircraft file by path, or such a file's content.

    `damage_model="published"` flies TensorAeroSpace's formulas in place of the default ones.
    """
    require_known("damage_model", damage_model, DAMAGE_MODELS)
    if isinstance(source, Mapping):
        return _build(AircraftFile.parse(source), Path("aircraft"), damage_model)
    path = find_file("aircraft", source, GEOMETRY)
    with located(path):
        return _build(AircraftFile.parse(read_data(path)), path, damage_model)


def files_of(source: str | os.PathLike[str]) -> list[Path]:
    """A valid aircraft's file, by name or path, and the table file that it names."""
    path = find_file("aircraft", source, GEOMETRY)
    tables = in_lower_case(read_data(path)).get("table_file")
    return [path] if tables is None else [path, path.parent / tables]


def _build(file: AircraftFile, path: Path, damage_model: str) -> Aircraft:
    entries, halves = aircraft_sections.all_sections(file)
    reference = aircraft_sections.reference_of(file, entries)
    sections = aircraft_sections.section_arrays(file, entries, halves, reference)
    if damage_model == "published":  # it knows no part that goes with another
        sections = dataclasses.replace(sections, mounts=())
    strip_groups = {half: names for half, names in halves.items() if len(names) > 1}
    surfaces = tuple(_surface(name, entry, sections) for name, entry in file.surfaces.items())
    tables = read_tables(file, path.parent)
    aerodynamics = (
        aircraft_sections.lifting_surfaces(file, entries, sections, reference)
        if file.coefficients is None
        else term_aerodynamics(file, tables, sections, reference, damage_model)
    )
    engines = tuple(engine_of(name, entry, tables) for name, entry in file.engines.items())
    aircraft = Aircraft(
        name=printable(file.name or path.stem),
        damage_model=damage_model,
        groups=tuple((strip_groups | _groups(file, sections)).items()),
        mass=file.mass,
        inertia=aircraft_sections.tensor(file.inertia),  # type: ignore[arg-type]
        angular_damping=file.angular_damping or None,
        reference=reference,
        valid_range=valid_range(file, getattr(aerodynamics, "tables", None)),
        sections=sections,
        surfaces=surfaces,
        engines=engines,
        wheels=_wheels(file),
        aerodynamics=aerodynamics,
        components={"fuel": fuel_of(file, file.fuel, engines)} if file.fuel else {},
    )
    _require_possible_body(aircraft)
    aircraft = with_what_was_fitted(aircraft, file)
    return jax.device_put(jax.tree.map(lambda leaf: np.asarray(leaf, float), aircraft.ranked()))


def _require_possible_body(aircraft: Aircraft) -> None:
    if fault := inertia_fault(aircraft.inertia):
        raise InputError(f"inertia is impossible: {fault}")
    others = float(aircraft.sections.mass.sum())
    if others >= aircraft.mass:
        raise InputError(f"mass: the sections alone weigh {others:g} kg: give the whole aircraft's")
    if fault := inertia_fault(fuselage_of(aircraft).inertia, slack=math.inf):
        raise InputError(
            f"inertia: the sections leave the fuselage an impossible one ({fault}): "
            "raise the aircraft's inertia, or lighten the outer sections"
        )


def _groups(file: AircraftFile, sections: Sections) -> dict[str, tuple[str, ...]]:
    kinds = (sections.names, tuple(file.surfaces), tuple(file.engines))
    for name, members in file.groups.items():
        with located(f"groups.{name}"):
            for member in members:
                require_known("section, surface or engine", member, sum(kinds, ()))
            if not any(set(members) <= set(names) for names in kinds):
                raise InputError("a group holds only sections, only surfaces or only engines")
    return file.groups


def _surface(name: str, entry: SurfaceEntry, sections: Sections) -> Surface:
    with located(f"surfaces.{name}"):
        if name in RESERVED_NAMES or name.endswith(("_cmd", "_deg")):
            raise InputError("that name would collide with a channel or variable: choose another")
        for section in entry.sections:
            require_known("section", section, sections.names)
    low, high = np.radians(entry.travel_deg)
    schedule = None
    if (law := entry.schedule) is not None:
        bias = np.radians([law.per_pressure_ratio_deg, law.offset_deg])
        schedule = Schedule(law.per_alpha, bias[0], bias[1], law.lead, law.lag)
    mixer = {axis: share * max(-low, high) for axis, share in entry.mixer.items()}
    rate_limit = math.radians(entry.rate_deg_s)
    return Surface(name, entry.sections, low, high, rate_limit, entry.lag, mixer, schedule)


def _wheels(file: AircraftFile) -> tuple[Wheel, ...]:
    if not file.wheels:
        return ()
    # Each wheel's part of the weight at rest, so that all sink by the same share of their radius.
    x, y, _ = np.array([wheel.position for wheel in file.wheels.values()]).T
    shares = np.linalg.lstsq(np.array([np.ones_like(x), x, y]), np.array([1.0, 0, 0]))[0]
    wheels = []
    for wheel, share in zip(file.wheels.values(), np.maximum(shares, 0.05), strict=True):
        resting = share * file.mass * GRAVITY / (_RESTING_COMPRESSION * wheel.radius)
        given = {"position": Vec3(*wheel.position), "stiffness": wheel.stiffness or resting}
        wheels.append(Wheel(**dict(wheel.model_dump(), **given)))
    return tuple(wheels)
