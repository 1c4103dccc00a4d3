"""A file's wings as a lattice, adjusted so that each figure that the file gives counts once."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxsim.airframe.aircraft import Reference, Sections
from jaxsim.airframe.wings import Wing
from jaxsim.checks import InputError, require_count
from jaxsim.files.aircraft_format import MOST_LATTICE_STRIPS, AircraftFile
from jaxsim.files.aircraft_wings import body_of, wing_of
from jaxsim.model.aerodynamics.lattice import Lattice, Profiles, Solution, influence, solve
from jaxsim.model.aerodynamics.lattice_damage import PITCH, LatticeDamage, W, figures_of
from jaxsim.model.aerodynamics.mesh import mesh_of
from jaxsim.model.aerodynamics.vortices import induced, leg_softening, on_panels, panels_of

TAIL_SHARE_OF_DAMPING = 0.8
_LEAST_DOWNWASH = 0.05  # below it, the lattice's own is not worth scaling to a given one
_STRIPS_BEHIND_A_CANARD = 14
_STRIPS_IN_A_CROWD = 4  # the most wings that a file may have then fit the limit
_OVERLAP = 0.1  # of the chord: nearer than this, two vortices a chord cannot tell wings apart
_CANTED = 0.25  # rad of dihedral, from which a tail also does a fin's job


class Calibrated(NamedTuple):
    lattice: Lattice
    profiles: Profiles
    stall_slope: np.ndarray  # by section: the lift slope at its wing's most loaded section


class _Alone(NamedTuple):
    """By section, the figures of its wing with no other near it."""

    slope: np.ndarray
    greatest_slope: np.ndarray
    induced_drag: np.ndarray  # times CL²


def _owners(lattice: Lattice) -> np.ndarray:
    counts = [len(wing.sides) * sum(wing.sections) for wing in lattice.ordered]
    return np.repeat(np.arange(len(counts)), counts)


def _overlaps(lattice: Lattice) -> tuple[tuple[int, int], ...]:
    """Pairs of wings, both ways round, of which one has a control point in the other's plane."""
    mesh = mesh_of(lattice.ordered, np.zeros(len(_owners(lattice))), np)
    panels = panels_of(mesh, np)
    points = np.stack(panels.control_point, 1)[:, None]
    down = np.stack(panels.down, 1)
    start, end = mesh.edges
    span = (end - start)[:, 1:]
    along = ((points - start)[..., 1:] * span).sum(-1) / (span * span).sum(-1)
    offset = points - start - along[..., None] * (end - start)
    chord = mesh.chords.mean(0)
    inside = (along > 0) & (along < 1) & (np.abs(offset[..., 0] / chord + 0.25) < 0.5)
    inside &= np.linalg.norm(offset[..., 1:], axis=-1) < _OVERLAP * chord
    inside &= np.abs(down @ down[: len(chord)].T) > 0.9
    rows, columns = np.nonzero(inside & (panels.wing[:, None] != mesh.wing))
    pairs = set(zip(panels.wing[rows].tolist(), mesh.wing[columns].tolist(), strict=True))
    return tuple(sorted(pairs | {(b, a) for a, b in pairs}))


def _alone(lattice: Lattice) -> _Alone:
    owners = _owners(lattice)
    mesh = mesh_of(lattice.ordered, np.zeros(len(owners)), np)
    panels = panels_of(mesh, np)
    softening = leg_softening(mesh, panels, np)
    wing = panels.wing
    alone = influence(mesh, panels, softening, 0.0, np)
    vortices = np.linalg.solve(alone.T, on_panels(mesh.slope, np))
    wash = induced(panels.force_point, panels, softening, np).dot(panels.down)
    lift = 2 * vortices * panels.width
    drag = lift * (vortices @ (wash * (wing[:, None] == wing)))
    area = panels.width * on_panels(mesh.chords.mean(0), np) / 2
    mix = on_panels(mesh.mix.T, np)
    local = (mix @ lift) / (mix @ area)
    greatest = np.array([local[owners == owner].max() for owner in owners])
    lifts, drags, areas = (np.bincount(wing, each)[owners] for each in (lift, drag, area))
    return _Alone(lifts / areas, greatest, drags * areas / lifts**2)


@contextlib.contextmanager
def _solvable() -> Iterator[None]:
    try:
        with np.errstate(divide="raise", over="raise", invalid="raise"):
            yield
    except (np.linalg.LinAlgError, FloatingPointError):
        raise InputError("wings: they have no solution: check their sizes") from None


def _intact(
    lattice: Lattice, profiles: Profiles, sections: Sections, reference: Reference
) -> Solution:
    with _solvable():
        return solve(lattice, profiles, sections, reference, np.zeros(len(sections.names)), np)


def _meshed(file: AircraftFile) -> dict[str, Wing]:
    """The wings, with the numbers of strips that depend on the others."""
    wings = {name: wing_of(entry) for name, entry in file.wings.items()}
    free = [name for name, entry in file.wings.items() if entry.lattice_strips is None]
    tails = [wing.position[0] for wing in wings.values() if wing.kind == "stab"]

    def strips() -> int:
        return sum(len(wing.sides) * wing.lattice_strips for wing in wings.values())

    for name in free:
        # A canard's tip vortices cross the wing, which must be fine enough to tell where.
        if wings[name].kind == "wing" and any(x > wings[name].position[0] for x in tails):
            wings[name] = dataclasses.replace(wings[name], lattice_strips=_STRIPS_BEHIND_A_CANARD)
    if strips() > MOST_LATTICE_STRIPS:
        wings |= {x: dataclasses.replace(wings[x], lattice_strips=_STRIPS_IN_A_CROWD) for x in free}
    require_count("wings: lattice_strips", strips(), MOST_LATTICE_STRIPS)
    return wings


def calibrated(
    file: AircraftFile, sections: Sections, reference: Reference, first: int, flown: bool
) -> Calibrated:
    """Beside coefficients the lattice is not `flown`, and needs no hinges."""
    wings = _meshed(file)
    if not flown:
        wings = {name: dataclasses.replace(wing, hinges=()) for name, wing in wings.items()}
    moved = {hinge.surface for wing in wings.values() for hinge in wing.hinges}
    count = sum(len(wing.sides) * sum(wing.sections) for wing in wings.values())
    lattice = Lattice(
        names=tuple(wings),
        surfaces=tuple(name for name in file.surfaces if name in moved),
        first=first,
        wings=wings,
        bodies={name: body_of(entry) for name, entry in file.bodies.items()},
        unit_slope=np.ones(count),
        interference=np.ones(count),
    )
    owners = _owners(lattice)
    entries = [list(file.wings.values())[owner] for owner in owners]

    def given(key: str) -> tuple[np.ndarray, np.ndarray]:
        stated = [key in entry.model_fields_set for entry in entries]
        return np.array(stated), np.array([getattr(entry, key) for entry in entries], float)

    with _solvable():
        alone = _alone(lattice)
        lattice = dataclasses.replace(lattice, overlaps=_overlaps(lattice))
    _, slope = given("lift_slope")
    factor = np.where(slope > 0, slope / alone.slope, 1)
    unit_slope = np.asarray(sections.lift_slope * sections.area)[lattice.own] / factor
    lattice = dataclasses.replace(lattice, unit_slope=unit_slope)
    stated, drag = given("induced_drag")
    # What the vortices induce is in proportion to the lift, whatever the slope.
    profiles = Profiles(
        np.radians(given("zero_lift_deg")[1]), stated * (drag - alone.induced_drag), np.zeros(count)
    )

    def lift_slopes(interference: np.ndarray) -> np.ndarray:
        changed = dataclasses.replace(lattice, interference=interference)
        solution = _intact(changed, profiles, sections, reference)
        widths = solution.panels.width[: len(solution.area)]
        return np.bincount(solution.mesh.wing, solution.circulation[W] * widths)[owners]

    washed = lift_slopes(lattice.interference)
    stated, downwash = given("downwash")
    stated &= np.array([entry.kind != "vtail" for entry in entries])
    if stated.any():
        own = 1 - washed / np.where(stated, lift_slopes(1.0 - stated), 1)
        scale = np.clip(downwash / np.maximum(own, _LEAST_DOWNWASH), 0, 2) * (own > _LEAST_DOWNWASH)
        lattice = dataclasses.replace(lattice, interference=np.where(stated, scale, 1))
        profiles = profiles._replace(downwash=np.where(stated, downwash - scale * own, 0))
    return Calibrated(lattice, profiles, factor * alone.greatest_slope)


def _shares(lattice: Lattice, sections: Sections) -> dict[str, float]:
    """What the sections listed by hand leave to the lattice."""
    own = np.zeros(len(sections.names), bool)
    own[lattice.own] = True
    lift = np.asarray(sections.lift_slope * sections.area) * sections.of_kind("wing", "stab")
    roll = lift * np.asarray(sections.aero_centre)[:, 1] ** 2
    kinds = {wing.kind for wing in lattice.ordered}
    canted = any(w.kind == "stab" and np.abs(w.dihedral).max() > _CANTED for w in lattice.ordered)

    def left(shares: np.ndarray) -> float:
        return max(0.0, 1 - float(shares[~own].sum()) / TAIL_SHARE_OF_DAMPING)

    return {
        "lift": lift[own].sum() / (lift.sum() or 1),
        "roll": roll[own].sum() / (roll.sum() or 1),
        "pitch": ("stab" in kinds) * left(np.asarray(sections.pitch_damping_share)),
        "yaw": ("vtail" in kinds or canted) * left(np.asarray(sections.yaw_damping_share)),
    }


def lattice_damage(
    file: AircraftFile,
    sections: Sections,
    reference: Reference,
    first: int,
    typical: tuple[float, float],
) -> LatticeDamage:
    """`typical` is the coefficients' lift and pitching moment in ordinary flight.

    Unless the file sets the tail's angle, it is set so that the lattice has that moment there.
    """
    lattice, profiles, _ = calibrated(file, sections, reference, first, flown=False)
    shares = _shares(lattice, sections)
    lift, pitch = typical

    def at_typical_lift(profiles: Profiles) -> LatticeDamage:
        solution = _intact(lattice, profiles, sections, reference)
        level = LatticeDamage(
            lattice, profiles, 0.0, figures_of(solution, reference, 0, np), shares
        )
        tan_alpha = float(np.clip(level.tan_alpha_at(lift), -0.3, 0.3))
        intact = figures_of(solution, reference, tan_alpha, np)
        return LatticeDamage(lattice, profiles, tan_alpha, intact, shares)

    plain = at_typical_lift(profiles)
    entries = list(file.wings.values())
    free = [e.kind == "stab" and "zero_lift_deg" not in e.model_fields_set for e in entries]
    if not any(free) or shares["lift"] < 1 or not any(e.kind == "wing" for e in entries):
        return plain
    step = 0.01 * np.array(free)[_owners(lattice)]
    turned = at_typical_lift(profiles._replace(zero_lift=profiles.zero_lift + step))
    moment = plain.intact.values[PITCH]
    steps = np.clip((pitch - moment) / (turned.intact.values[PITCH] - moment + 1e-12), -10, 10)
    return at_typical_lift(profiles._replace(zero_lift=profiles.zero_lift + steps * step))
