"""An AVL model as the content of an aircraft file."""

import re
import string
from collections.abc import Collection
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxsim.checks import InputError, located
from jaxsim.files.aircraft_file import RESERVED_NAMES, load_aircraft
from jaxsim.files.aircraft_seats import jobs_by_name
from jaxsim.files.avl.geometry import Geometry, Part, read_geometry
from jaxsim.files.avl.masses import Masses, read_masses
from jaxsim.files.avl.surfaces import TO_BODY, Half, halves_of, wing_entry
from jaxsim.files.imported import Imported, rounded
from jaxsim.model.aerodynamics.lattice import MOTIONS

_AXES = ("roll", "pitch", "yaw")
_TRAVEL_DEG = 25
_BODY_STATIONS = (1 - np.cos(np.linspace(0, np.pi, 17))) / 2
_TAIL_AREA = 0.5  # of the largest surface's: a smaller one is a tail, unless it extends a wing
_GUESSED_LOADING = 8.0  # kg per m³ of area^1.5, as for light aircraft and models
_GUESSED_GYRATION = 0.12  # of the span, in roll and in pitch


def _free_name(text: str, taken: Collection[str]) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")[:40]
    name = name if name[:1].isalpha() else f"part_{name}".strip("_")
    name = re.sub(r"_(\d+|cmd|deg)$", r"\1", name)  # or it could pass for a strip or a channel
    letters = (
        f"_{a}{b}" for a in ("", *string.ascii_lowercase) for b in string.ascii_lowercase[1:]
    )
    return next(name + end for end in ("", *letters) if name + end not in taken)


def _guessed_masses(geometry: Geometry) -> Masses:
    area, _, span = geometry.reference
    mass = _GUESSED_LOADING * area**1.5
    inertia = mass * (_GUESSED_GYRATION * max(span, area**0.5)) ** 2 * np.diag([1, 1, 1.9])
    geometry.notes.append(
        "There is no .mass file. Lengths are taken as m, the CG as Xref, Yref, Zref, and mass and "
        "inertia are guesses: give your own."
    )
    return Masses(
        1.0, np.array([mass]), geometry.moment_point[None], geometry.moment_point, inertia
    )


def _kinds(halves: list[Half]) -> list[str]:
    def area(half: Half) -> float:
        return half.area * (2 if half.twin else 1) * (not half.upright)

    largest = max(map(area, halves))
    kinds = ["vtail" if half.upright else "stab" for half in halves]
    tips: list[np.ndarray] = []
    for n in np.argsort([abs(half.panels[0].points[0, 1]) for half in halves]):
        root = halves[n].panels[0]
        extends = any(np.linalg.norm(tip - root.points[0]) < root.chords[0] / 2 for tip in tips)
        if not halves[n].upright and (extends or area(halves[n]) >= _TAIL_AREA * largest):
            kinds[n] = "wing"
            tips.append(halves[n].panels[-1].points[1])
    return kinds


def _mass_on(half: Half, masses: Masses) -> float:
    """Of the items that lie on a surface, off the centre line."""
    points = masses.positions * TO_BODY
    on_it = np.zeros(len(points), bool)
    for panel in [*half.panels, *(half.twin.panels if half.twin else ())]:
        along = (points - panel.points[0]) @ panel.run / panel.length**2
        nearest = panel.points[0] + np.outer(along, panel.points[1] - panel.points[0])
        near = np.linalg.norm(points - nearest, axis=1) < 0.75 * panel.chords.max()
        on_it |= near & (along >= 0) & (along <= 1)
    return max(0.0, float(masses.masses[on_it & (np.abs(points[:, 1]) > 0.1 * half.length)].sum()))


def _bodies(part: Part, geometry: Geometry, unit: float, cg: np.ndarray) -> list[dict[str, Any]]:
    if part.outline is None:
        raise InputError(f"the body {part.name!r:.60} has no shape: give it a BFILE")
    x, z, thickness = part.outline.at(_BODY_STATIONS)
    centres = np.stack([x, 0 * x, z], 1) * part.scale + part.shift
    diameters = thickness * abs(part.scale[1] * part.scale[2]) ** 0.5 * unit
    copies = [centres]
    plane = 0.0 if part.mirror_y is None and geometry.symmetric else part.mirror_y
    if plane is not None and not np.allclose(centres[:, 1], plane):
        copies.append(centres * [1, -1, 1] + [0, 2 * plane, 0])
    rows = (np.column_stack([each * unit * TO_BODY - cg, diameters]) for each in copies)
    return [{"stations": each.tolist()} for each in rows]


def _mixers(content: dict[str, Any]) -> dict[str, dict[str, float]]:
    """Which stick moves each surface, by its name or else its largest moment; and which way."""
    aircraft: Any = jax.device_get(load_aircraft(content))
    aerodynamics = aircraft.aerodynamics
    intact = np.zeros(len(aircraft.sections.names))
    form = aerodynamics.solution(aircraft.sections, aircraft.reference, intact, np).form
    moments = (form[3:, 0, MOTIONS:] + form[3:, MOTIONS:, 0]).T
    mixers = {}
    for name, moment in zip(aerodynamics.lattice.surfaces, moments, strict=True):
        strongest = _AXES[np.abs(moment).argmax()]
        is_flap = re.search("flap(?!eron)|camber|slat|brake|trim", name.lower())
        jobs = jobs_by_name(name.lower()) or (set() if is_flap else {strongest})
        real = np.abs(moment) > 0.02 * np.abs(moment).max()
        axes = [n for n, axis in enumerate(_AXES) if axis in jobs and real[n]]
        mixers[name] = {_AXES[n]: float(np.sign(moment[n])) / len(axes) for n in axes}
    return mixers


def _wings(
    halves: list[Half], masses: Masses, names: dict[str, str]
) -> tuple[dict[str, Any], dict[str, float]]:
    wings: dict[str, Any] = {}
    carried = {}
    taken = {"fuselage"}
    for half, kind in zip(halves, _kinds(halves), strict=True):
        name = half.name.lower()
        if half.twin:
            name = re.sub(r"\b(left|right)\b", "", name.replace("_", " ")).strip() or kind
        name = _free_name(name, taken)
        taken |= {name, f"left_{name}", f"right_{name}", re.sub("^(left|right)_", "", name)}
        wings[name] = wing_entry(half, kind, masses.cg * TO_BODY, names)
        carried[name] = _mass_on(half, masses)
    return wings, carried


def _with_wing_masses(content: dict[str, Any], carried: dict[str, float]) -> dict[str, Any] | None:
    """Spread evenly, the items can have more inertia than they had, so less is tried too."""
    for share in (1, 0.7, 0.4) if any(carried.values()) else ():
        wings = {n: x | {"mass": share * carried[n]} for n, x in content["wings"].items()}
        try:
            load_aircraft(weighed := rounded(content | {"wings": wings}))
        except InputError:
            continue
        return weighed
    return None


def _content(geometry: Geometry, masses: Masses, source: str) -> dict[str, Any]:
    notes = geometry.notes
    notes += [
        f"The surface {part.name} is left out, as it is marked {part.left_out_for}."
        for part in geometry.parts
        if part.left_out_for
    ]
    parts = [part for part in geometry.parts if not part.left_out_for]
    surfaces = [part for part in parts if not part.is_body]
    if not surfaces:
        raise InputError("it has no SURFACE to fly on: is the file cut short?")
    if len({part.component or part.name for part in surfaces}) > 1:
        notes.append(
            "COMPONENT is left out: surfaces that meet always act as one. So a fin on a tailplane "
            "does more than in AVL, unless the two are one COMPONENT there."
        )
    unit = masses.length_unit
    cg = masses.cg * TO_BODY
    names: dict[str, str] = {}
    for name in dict.fromkeys(x for part in surfaces for s in part.sections for x in s.controls):
        names[name] = _free_name(name, {*RESERVED_NAMES, *names.values()})
    wings, carried = _wings(halves_of(surfaces, unit, geometry.symmetric), masses, names)
    moved = {name for wing in wings.values() for name in wing["controls"]}
    notes += [
        f"The control {old} is left out: it turns nothing between two sections."
        for old, new in names.items()
        if new not in moved
    ]
    bodies: dict[str, Any] = {}
    for part in parts:
        for body in _bodies(part, geometry, unit, cg) if part.is_body else ():
            bodies[_free_name(part.name.lower(), bodies)] = body
    if bodies:
        notes.append("What the bodies do to the flow at the wings is left out.")

    area, chord, span = geometry.reference
    (xx, xy, xz), (_, yy, yz), (_, _, zz) = masses.inertia * np.outer(TO_BODY, TO_BODY)
    content = rounded(
        {
            "format": 1,
            "source": f"{geometry.title}, from {source}",
            "mass": masses.masses.sum(),
            "inertia": {"xx": xx, "yy": yy, "zz": zz, "xy": -xy, "xz": -xz, "yz": -yz},
            "reference": {"area": area * unit**2, "span": span * unit, "chord": chord * unit},
            "wings": wings,
            "bodies": bodies,
            "sections": {"fuselage": {"kind": "fuselage", "drag_share": geometry.drag}},
            "surfaces": {x: {"travel_deg": _TRAVEL_DEG} for x in names.values() if x in moved},
        }
    )
    for name, mixer in _mixers(content).items():
        content["surfaces"][name]["mixer"] = mixer
    weighed = _with_wing_masses(content, carried)
    if weighed is None:
        notes.append("The wings weigh nothing, so a loss takes no mass: give each its `mass`.")
    if not geometry.drag and not any(wing["cd0"] for wing in wings.values()):
        notes.append("There is no profile drag: give each wing its `cd0`, about 0.01.")
    notes.append(
        "AVL has no engine, stall or actuators: add `engines`, and check each wing's `stall_deg` "
        f"and each surface's `travel_deg` ({_TRAVEL_DEG}) and `mixer`."
    )
    return weighed or content


def import_avl(path: Path, mass_file: Path | None) -> Imported:
    with located(path):
        geometry = read_geometry(path)
    beside = (each for each in map(path.with_suffix, (".mass", ".MASS")) if each.exists())
    if (mass_file := mass_file or next(beside, None)) is None:
        masses = _guessed_masses(geometry)
    else:
        with located(mass_file):
            masses = read_masses(mass_file, geometry.notes)
    with located(path), np.errstate(all="ignore"):
        content = _content(geometry, masses, path.name)
    inputs = [path, *geometry.files, *filter(None, [mass_file])]
    return Imported(content, list(dict.fromkeys(geometry.notes)), inputs)
