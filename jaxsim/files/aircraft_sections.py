"""An aircraft file's sections as arrays, and the lifting surfaces among them."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxsim.airframe.aircraft import Reference, Sections
from jaxsim.airframe.mass import inertia_fault, inertia_matrix
from jaxsim.checks import InputError, located, require_count, require_known
from jaxsim.files.aircraft_corners import all_corners, chord_of
from jaxsim.files.aircraft_format import (
    MOST_SECTIONS,
    AircraftFile,
    InertiaEntry,
    SectionEntry,
)
from jaxsim.files.aircraft_lattice import TAIL_SHARE_OF_DAMPING, calibrated
from jaxsim.files.aircraft_mounts import mounts_of
from jaxsim.files.aircraft_wings import half_names, half_sections, wing_of
from jaxsim.math.vectors import Vec3
from jaxsim.model.aerodynamics.lifting import Airfoils, LiftingSurfaces

LIFTING_KINDS = ("wing", "stab", "vtail")


def tensor(entry: InertiaEntry | None) -> np.ndarray:
    if entry is None:
        return np.zeros((3, 3))
    return inertia_matrix(np.array([entry.xx, entry.yy, entry.zz, entry.xy, entry.xz, entry.yz]))


def all_sections(file: AircraftFile) -> tuple[dict[str, SectionEntry], dict[str, tuple[str, ...]]]:
    """Every section by name, and the names of each half wing's, from root to tip."""
    sections = dict(file.sections)
    wings = {name: wing_of(entry) for name, entry in file.wings.items()}
    strips = sum(len(wing.sides) * sum(wing.sections) for wing in wings.values())
    require_count("sections and strips", len(sections) + strips, MOST_SECTIONS)
    halves: dict[str, tuple[str, ...]] = {}
    for name, wing in wings.items():
        count = sum(wing.sections)
        for half, side in zip(half_names(name, wing), wing.sides, strict=True):
            names = [f"{half}_{n + 1}" for n in range(count)] if count > 1 else [half]
            if taken := set(names) & set(sections):
                raise InputError(
                    f"wings.{name}: its strip {min(taken)!r} is also a section: rename one"
                )
            sections |= zip(names, half_sections(file.wings[name], wing, side), strict=True)
            halves[half] = tuple(names)

    fuselages = [name for name, section in sections.items() if section.kind == "fuselage"]
    if len(fuselages) > 1 or ("fuselage" in sections and not fuselages):
        raise InputError("sections: exactly one can be the fuselage, with kind: fuselage")
    for name in fuselages:
        if given := sections[name].model_fields_set & {"mass", "position", "inertia"}:
            raise InputError(
                f"sections.{name}: remove {min(given)}: the fuselage takes what the others leave"
            )
    if not fuselages:
        sections["fuselage"] = SectionEntry(kind="fuselage")
    if file.coefficients is None:
        sections = dict(
            sorted(sections.items(), key=lambda item: item[1].kind not in LIFTING_KINDS)
        )
    return sections, halves


def reference_of(file: AircraftFile, sections: Mapping[str, SectionEntry]) -> Reference:
    if file.reference is not None:
        return Reference(file.reference.area, file.reference.span, file.reference.chord)
    wings = [s for s in sections.values() if s.kind == "wing" and s.area and chord_of(s)]
    if file.coefficients is not None or not wings:
        raise InputError("reference: is missing: give the area, span and chord")
    area = sum(wing.area for wing in wings)
    span = sum(wing.area / chord_of(wing) for wing in wings)
    return Reference(area, span, sum(wing.area * chord_of(wing) for wing in wings) / area)


def _damping_shares(entries: Sequence[SectionEntry], key: str, kind: str) -> np.ndarray:
    given = [getattr(entry, key) for entry in entries]
    if all(share is None for share in given):
        areas = np.array([entry.area * (entry.kind == kind) for entry in entries], float)
        return TAIL_SHARE_OF_DAMPING * areas / (areas.sum() or 1)
    shares = np.array([share or 0.0 for share in given])
    if shares.sum() > 1 + 1e-9:
        raise InputError(f"sections: {key} adds up to {shares.sum():g}: keep it to 1 or less")
    return shares


def section_arrays(
    file: AircraftFile,
    sections: Mapping[str, SectionEntry],
    halves: Mapping[str, tuple[str, ...]],
    reference: Reference,
) -> Sections:
    for name, entry in sections.items():
        # A little on the diagonal lets a point mass or a rod pass.
        own = tensor(entry.inertia)
        if fault := inertia_fault(own + 1e-6 * (1 + own.trace()) * np.eye(3)):
            raise InputError(f"sections.{name}.inertia is impossible: {fault}")
    entries = list(sections.values())

    def side_slope(entry: SectionEntry) -> float:
        own = (entry.kind == "vtail") * entry.lift_slope * entry.area / reference.area
        return own if entry.side_slope is None else entry.side_slope

    columns = {
        "mass": [e.mass for e in entries],
        "position": [e.position for e in entries],
        "inertia": [tensor(e.inertia) for e in entries],
        "area": [e.area for e in entries],
        "chord": [chord_of(e) for e in entries],
        "aero_centre": [e.aero_centre or e.position for e in entries],
        "lift_slope": [e.lift_slope for e in entries],
        "cd0": [e.drag_share + e.cd0 * e.area / reference.area for e in entries],
        "side_slope": [side_slope(e) for e in entries],
        "pitch_damping_share": _damping_shares(entries, "pitch_damping_share", "stab"),
        "yaw_damping_share": _damping_shares(entries, "yaw_damping_share", "vtail"),
        "corners": all_corners(file, sections, reference.span),
    }
    arrays: dict[str, Any] = {key: np.array(column, float) for key, column in columns.items()}
    found = Sections(tuple(sections), tuple(entry.kind for entry in entries), **arrays)
    indices = {half: list(map(found.names.index, names)) for half, names in halves.items()}
    return dataclasses.replace(found, mounts=mounts_of(file, found, indices))


def lifting_surfaces(
    file: AircraftFile, sections: Mapping[str, SectionEntry], arrays: Sections, reference: Reference
) -> LiftingSurfaces:
    lifting = {name: s for name, s in sections.items() if s.kind in LIFTING_KINDS}
    if not lifting:
        raise InputError("nothing makes a force: give wings, lifting sections or coefficients")
    if file.bodies and not file.wings:
        raise InputError("bodies: they make a force only beside `wings`: add those, or remove them")
    spans = []
    for name, section in lifting.items():
        with located(f"section {name}"):
            for surface in section.controls:
                require_known("surface", surface, file.surfaces)
            if not (section.area and section.lift_slope):
                raise InputError("a lifting section needs an area and a lift_slope")
            spans.append(
                section.span_axis or ((0, 0, -1) if section.kind == "vtail" else (0, 1, 0))
            )
            if not any(spans[-1][1:]):
                raise InputError("span_axis cannot lie along the fuselage")
    down = np.cross([1.0, 0, 0], spans)
    down /= np.linalg.norm(down, axis=1, keepdims=True)
    forward = np.cross(spans / np.linalg.norm(spans, axis=1, keepdims=True), down)
    entries = list(lifting.values())
    moved = [name for name in file.surfaces if any(name in entry.controls for entry in entries)]
    if idle := [name for name in file.surfaces if name not in moved]:
        raise InputError(
            f"surfaces.{idle[0]} moves nothing: name it in a wing's or section's controls"
        )
    airfoils = Airfoils(
        forward=Vec3.of(forward),
        down=Vec3.of(down),
        zero_lift=np.radians([entry.zero_lift_deg for entry in entries]),
        stall=np.radians([entry.stall_deg for entry in entries]),
        induced_drag=np.array([entry.induced_drag for entry in entries], float),
        downwash=np.array([entry.downwash for entry in entries], float),
        incidence_per_angle={
            name: np.array([entry.controls.get(name, 0) for entry in entries], float)
            for name in moved
        },
    )
    if not file.wings:
        return LiftingSurfaces(airfoils)
    by_hand = sum(name in file.sections for name in lifting)
    lattice, profiles, stall_slope = calibrated(file, arrays, reference, by_hand, flown=True)
    airfoils.induced_drag[by_hand:] = profiles.induced_drag
    airfoils.downwash[by_hand:] = profiles.downwash
    return LiftingSurfaces(airfoils, lattice, stall_slope)
