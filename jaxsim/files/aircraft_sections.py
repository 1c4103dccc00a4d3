"""An aircraft file's sections and wings, as arrays; wings are cut into strips here."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxsim.airframe.aircraft import Reference, Sections
from jaxsim.airframe.mass import inertia_fault, inertia_matrix
from jaxsim.checks import InputError, located, require_count, require_known, require_within
from jaxsim.files.aircraft_format import (
    MOST_SECTIONS,
    AircraftFile,
    InertiaEntry,
    SectionEntry,
    WingEntry,
)
from jaxsim.math.vectors import Vec3
from jaxsim.model.aerodynamics.lifting import Airfoils, LiftingSurfaces

LIFTING_KINDS = ("wing", "stab", "vtail")
_TAIL_SHARE_OF_DAMPING = 0.8


def tensor(entry: InertiaEntry | None) -> np.ndarray:
    if entry is None:
        return np.zeros((3, 3))
    return inertia_matrix(np.array([entry.xx, entry.yy, entry.zz, entry.xy, entry.xz, entry.yz]))


def _half_wing(wing: WingEntry, side: str) -> list[SectionEntry]:
    """Strips of equal width from root to tip. A fin is one half, standing up."""
    halves, sign = (1, 1) if wing.kind == "vtail" else (2, -1 if side == "left" else 1)
    tilt = math.pi / 2 if wing.kind == "vtail" else math.radians(wing.dihedral_deg)
    outward = np.array([0, sign * math.cos(tilt), -math.sin(tilt)])
    length, aspect_ratio = wing.span / halves, wing.span**2 / wing.area
    slope = wing.lift_slope or 2 * math.pi * aspect_ratio / (
        2 + math.hypot(2, aspect_ratio / math.cos(math.radians(wing.sweep_deg)))
    )

    points = 50
    stations = (np.arange(wing.strips * points).reshape(-1, points) + 0.5) / (wing.strips * points)
    chords = 1 + (wing.taper - 1) * stations
    ellipse = np.sqrt(1 - stations**2)
    # Schrenk's rule: the load lies midway between the planform and an ellipse.
    areas, loads = chords / chords.sum(), (chords / chords.sum() + ellipse / ellipse.sum()) / 2

    def at(station: float) -> tuple[float, ...]:
        aft = np.array([math.tan(math.radians(wing.sweep_deg)), 0, 0])
        return tuple(wing.position + station * length * (outward - aft))

    def strip(station: np.ndarray, area: np.ndarray, load: np.ndarray) -> SectionEntry:
        mass, width = wing.mass / halves * area.sum(), length / wing.strips
        chord = wing.area / halves * area.sum() / width
        about_x, about_span = mass * width**2 / 12, mass * chord**2 / 12
        across = (about_span, about_x + about_span)
        yy, zz = across[::-1] if wing.kind == "vtail" else across
        controls = {
            name: control.gain
            * load[(station > control.span[0]) & (station < control.span[1])].sum()
            / load.sum()
            for name, control in wing.controls.items()
            if control.side in ("both", side)
        }
        return SectionEntry.model_construct(
            **{
                key: getattr(wing, key)
                for key in ("kind", "cd0", "zero_lift_deg", "stall_deg", "induced_drag", "downwash")
            },
            mass=mass,
            position=at(np.average(station, weights=area)),
            aero_centre=at(np.average(station, weights=load)),
            inertia=InertiaEntry(xx=about_x, yy=yy, zz=zz),
            area=chord * width,
            chord=chord,
            lift_slope=slope * load.sum() / area.sum(),
            span_axis=tuple(sign * outward),
            controls=controls,
        )

    return list(map(strip, stations, areas, loads))


def all_sections(file: AircraftFile) -> tuple[dict[str, SectionEntry], dict[str, tuple[str, ...]]]:
    """Every section by name, and the group that names each wing's or half wing's strips."""
    sections = dict(file.sections)
    strips = sum(wing.strips * (1 if wing.kind == "vtail" else 2) for wing in file.wings.values())
    require_count("sections and strips", len(sections) + strips, MOST_SECTIONS)
    groups: dict[str, tuple[str, ...]] = {}
    for name, wing in file.wings.items():
        require_within(f"wings.{name}.span and area", [wing.span, wing.area], 1e-9, math.inf)
        for side in ("",) if wing.kind == "vtail" else ("left", "right"):
            half = f"{side}_{name}" if side else name
            names = [f"{half}_{n + 1}" for n in range(wing.strips)] if wing.strips > 1 else [half]
            if taken := set(names) & set(sections):
                raise InputError(
                    f"wings.{name}: its strip {min(taken)!r} is also a section: rename one"
                )
            sections |= zip(names, _half_wing(wing, side), strict=True)
            groups |= {half: tuple(names)} if wing.strips > 1 else {}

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
    return sections, groups


def _chord(section: SectionEntry) -> float:
    return math.sqrt(section.area) / 2 if section.chord is None else section.chord


def reference_of(file: AircraftFile, sections: Mapping[str, SectionEntry]) -> Reference:
    if file.reference is not None:
        return Reference(file.reference.area, file.reference.span, file.reference.chord)
    wings = [s for s in sections.values() if s.kind == "wing" and s.area and _chord(s)]
    if file.coefficients is not None or not wings:
        raise InputError("reference: is missing: give the area, span and chord")
    area = sum(wing.area for wing in wings)
    span = sum(wing.area / _chord(wing) for wing in wings)
    return Reference(area, span, sum(wing.area * _chord(wing) for wing in wings) / area)


def _damping_shares(entries: Sequence[SectionEntry], key: str, kind: str) -> np.ndarray:
    given = [getattr(entry, key) for entry in entries]
    if all(share is None for share in given):
        areas = np.array([entry.area * (entry.kind == kind) for entry in entries], float)
        return _TAIL_SHARE_OF_DAMPING * areas / (areas.sum() or 1)
    shares = np.array([share or 0.0 for share in given])
    if shares.sum() > 1 + 1e-9:
        raise InputError(f"sections: {key} adds up to {shares.sum():g}: keep it to 1 or less")
    return shares


def section_arrays(sections: Mapping[str, SectionEntry], reference: Reference) -> Sections:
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
        "chord": [_chord(e) for e in entries],
        "aero_centre": [e.aero_centre or e.position for e in entries],
        "lift_slope": [e.lift_slope for e in entries],
        "cd0": [e.drag_share + e.cd0 * e.area / reference.area for e in entries],
        "side_slope": [side_slope(e) for e in entries],
        "pitch_damping_share": _damping_shares(entries, "pitch_damping_share", "stab"),
        "yaw_damping_share": _damping_shares(entries, "yaw_damping_share", "vtail"),
    }
    arrays: dict[str, Any] = {key: np.array(column, float) for key, column in columns.items()}
    return Sections(tuple(sections), tuple(entry.kind for entry in entries), **arrays)


def lifting_surfaces(file: AircraftFile, sections: Mapping[str, SectionEntry]) -> LiftingSurfaces:
    lifting = {name: s for name, s in sections.items() if s.kind in LIFTING_KINDS}
    if not lifting:
        raise InputError("nothing makes a force: give wings, lifting sections or coefficients")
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
    return LiftingSurfaces(
        Airfoils(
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
    )
