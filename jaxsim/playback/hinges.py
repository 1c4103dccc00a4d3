"""Which pieces of the outline each control surface turns, and which way."""

from typing import NamedTuple

import jax
import numpy as np

from jaxsim.airframe.aircraft import Aircraft, Surface
from jaxsim.airframe.outline import Plate, plates_of
from jaxsim.model.aerodynamics.lifting import LiftingSurfaces

_HINGE = 0.72  # of the chord
_ALL_MOVING = 0.9  # incidence added per radian
_AXES = {"roll": (0, "wing"), "pitch": (1, "stab"), "yaw": (2, "vtail")}


class Piece(NamedTuple):
    """What the page draws as one solid."""

    corners: np.ndarray  # as a plate's
    normal: np.ndarray
    profile: str  # "whole", "front" or "flap"
    # It is there while these sections reach it: each with its span, in shares of that section's.
    sections: list[tuple[int, float, float]]
    turns: dict[str, float]  # rad per rad of each surface


def _sense(surface: Surface, plate: Plate) -> float:
    """With coefficients a surface's sign is the table's own, and only the mixer tells it."""
    moment = np.cross(plate.corners.mean((0, 1)), -plate.normal)
    effect = sum(float(gain) * moment[_AXES[axis][0]] for axis, gain in surface.mixer.items())
    return float(np.sign(effect)) or 1.0


def _carriers(aircraft: Aircraft, surface: Surface, plates: list[Plate]) -> list[int]:
    """The plates that a surface names; failing that, those that would do its job."""
    names = aircraft.sections.names
    if surface.sections:
        return [n for n, plate in enumerate(plates) if names[plate.section] in surface.sections]
    for seat in getattr(aircraft.aerodynamics, "seats", ()):
        seated = [n for n, plate in enumerate(plates) if seat.shares[plate.section]]
        on_fuselage = seat.shares[aircraft.sections.kinds.index("fuselage")]
        if seat.surface == surface.name and surface.mixer and seated and not on_fuselage:
            return seated
    found = []
    for axis in surface.mixer:
        own = [n for n, plate in enumerate(plates) if plate.kind == _AXES[axis][1]]
        if axis == "roll" and own:
            reach = np.array([abs(plates[n].corners[1, 0, 1]) for n in own])
            own = [n for n, out in zip(own, reach, strict=True) if out > 0.99 * reach.max()]
        found += own
    return found


def _turns(aircraft: Aircraft, plates: list[Plate]) -> list[tuple[dict[str, float], bool]]:
    """For each plate, its turn per surface, and whether it turns as a whole."""
    if isinstance(aircraft.aerodynamics, LiftingSurfaces):
        airfoils = aircraft.aerodynamics.airfoils
        found: list[tuple[dict[str, float], bool]] = []
        for plate in plates:
            if plate.section >= len(airfoils.stall):  # a stand-in
                found.append(({}, False))
                continue
            side = np.sign(np.array(airfoils.down)[:, plate.section] @ plate.normal)
            each = airfoils.incidence_per_angle.items()
            gains = {name: side * x[plate.section] for name, x in each if x[plate.section]}
            whole = any(abs(gain) >= _ALL_MOVING for gain in gains.values())
            found.append(({k: float(x if whole else np.sign(x)) for k, x in gains.items()}, whole))
        return found
    turns: list[dict[str, float]] = [{} for _ in plates]
    for surface in aircraft.surfaces:
        # Two halves that name no section both turn the same plates, so each counts for half.
        carriers = _carriers(aircraft, surface, plates)
        alike = [
            s
            for s in aircraft.surfaces
            if set(s.mixer) == set(surface.mixer) and _carriers(aircraft, s, plates) == carriers
        ]
        for n in carriers:
            turns[n][surface.name] = _sense(surface, plates[n]) / (
                1 if surface.sections else len(alike)
            )
    names = aircraft.sections.names
    return [(own, names[plate.section] in own) for own, plate in zip(turns, plates, strict=True)]


def _control_piece(aircraft: Aircraft, control: Plate, plates: list[Plate]) -> Piece:
    """A section of kind `control`, which also goes with the plate that it hangs on."""
    name = aircraft.sections.names[control.section]
    surfaces = [surface for surface in aircraft.surfaces if name in surface.sections]
    host = min(plates, key=lambda each: np.linalg.norm(each.corners[1, 1] - control.corners[1, 0]))
    own, hosts = (np.linalg.norm(np.diff(x.corners[:, 0, 1:], axis=0)) for x in (control, host))
    reached = [(control.section, 0.0, 1.0), (host.section, max(0.0, float(1 - own / hosts)), 1.0)]
    turns = {surface.name: _sense(surface, host) for surface in surfaces}
    return Piece(control.corners, host.normal, "flap", reached, turns)


def pieces_of(aircraft: Aircraft, plates: list[Plate]) -> list[Piece]:
    aircraft = jax.device_get(aircraft)
    controls = [plate for plate in plates_of(aircraft) if plate.kind == "control"]
    pieces = [_control_piece(aircraft, control, plates) for control in controls]
    hung = {name for piece in pieces for name in piece.turns}
    for plate, (turns, whole) in zip(plates, _turns(aircraft, plates), strict=True):
        turns = {name: gain for name, gain in turns.items() if name not in hung}
        piece = Piece(plate.corners, plate.normal, "whole", [(plate.section, 0, 1)], turns)
        if whole or not turns:
            pieces.append(piece)
            continue
        leading, trailing = plate.corners.swapaxes(0, 1)
        hinge = leading + _HINGE * (trailing - leading)
        pieces += [
            piece._replace(corners=np.stack([leading, hinge], 1), profile="front", turns={}),
            piece._replace(corners=np.stack([hinge, trailing], 1), profile="flap"),
        ]
    return pieces
