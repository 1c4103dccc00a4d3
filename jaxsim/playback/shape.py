"""What the replay draws: the sections' plates, a fuselage, and stand-ins for what a file lacks."""

from typing import Any, NamedTuple

import jax
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.outline import FORWARD, Plate, plates_of

_FUSELAGE_RADIUS = 0.055  # of its length
_STAND_IN_CHORDS = np.array([1.2, 0.8])  # at the root and the tip, over the mean


class Outline(NamedTuple):
    plates: list[Plate]  # those of wings, tails and fins
    nose: float  # m, along x
    tail: float
    radius: float  # m, of the fuselage


def _stand_ins(aircraft: Aircraft, with_tail: bool) -> list[Plate]:
    """For derivatives alone: surfaces of the reference size, which go with the fuselage."""
    area, span, _ = map(float, aircraft.reference)
    chord = area / span
    # Each with its root's x, its tip's y and z, and its mean chord.
    halves: list[Any] = [("wing", 0, side * span / 2, 0, chord) for side in (-1, 1)]
    if with_tail:
        halves += [("stab", -0.42 * span, side * 0.18 * span, 0, 0.6 * chord) for side in (-1, 1)]
        halves += [("vtail", -0.42 * span, 0, -0.15 * span, 0.6 * chord)]
    plates = []
    for kind, x, y, z, mean in halves:
        along = np.multiply.outer(mean * np.outer(_STAND_IN_CHORDS, [0.25, -0.75]), FORWARD)
        corners = np.array([[[x, 0, 0]], [[x, y, z]]]) + along
        plates.append(Plate(aircraft.sections.kinds.index("fuselage"), kind, corners))
    return plates


def outline_of(aircraft: Aircraft) -> Outline:
    aircraft = jax.device_get(aircraft)
    plates = [plate for plate in plates_of(aircraft) if plate.kind in ("wing", "stab", "vtail")]
    if not any(plate.kind == "wing" for plate in plates):
        plates += _stand_ins(aircraft, with_tail=not plates)
    if bodies := aircraft.aerodynamics.bodies:
        centres, diameters = max(bodies, key=lambda body: np.ptp(body.centres[:, 0]))
        return Outline(plates, *map(float, (*centres[[0, -1], 0], diameters.max() / 2)))
    corners = np.array([plate.corners for plate in plates]).reshape(-1, 3)
    gyration = float(np.sqrt(aircraft.inertia[1, 1] / aircraft.mass))
    out = np.abs(corners[:, 1])
    inboard = corners[out <= out.min() + aircraft.reference.span / 8, 0]
    nose = float(max(inboard.max(), 0) + 1.5 * gyration)
    tail = float(min(inboard.min(), -gyration))
    return Outline(plates, nose, tail, _FUSELAGE_RADIUS * (nose - tail))
