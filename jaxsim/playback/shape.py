"""An aircraft's outline, worked out from its sections. The files hold no drawing."""

from typing import Any, NamedTuple

import jax
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.model.aerodynamics.lifting import LiftingSurfaces

_FORWARD = np.array([1.0, 0, 0])
_LONE_TAPER = 0.65  # of a surface that has one strip, which says nothing of its taper
_FUSELAGE_RADIUS = 0.055  # of its length


class Strip(NamedTuple):
    """One section, or one half of a section that lies across the centre line."""

    section: int
    kind: str
    centre: np.ndarray  # m, body axes, on the quarter chord
    outward: np.ndarray  # unit vector along the span, away from the fuselage
    width: float  # m
    chord: float  # m


class Plate(NamedTuple):
    """A strip with its corners."""

    section: int
    kind: str
    corners: np.ndarray  # (root or tip, leading or trailing edge, 3) m, body axes

    @property
    def normal(self) -> np.ndarray:
        """Where the trailing edge goes at a positive angle: down, or to the right on a fin."""
        normal = np.cross(_FORWARD, self.corners[1, 0] - self.corners[0, 0])
        return (
            normal
            / np.linalg.norm(normal)
            * (np.sign(normal[1 if self.kind == "vtail" else 2]) or 1)
        )


class Outline(NamedTuple):
    plates: list[Plate]
    nose: float  # m, along x
    tail: float
    radius: float  # m, of the fuselage


def _span_axis(aircraft: Aircraft, index: int) -> np.ndarray:
    if isinstance(aircraft.aerodynamics, LiftingSurfaces):
        down = np.array(aircraft.aerodynamics.airfoils.down)[:, index]
        return np.cross(down, _FORWARD)
    return np.array([0, 0, -1.0] if aircraft.sections.kinds[index] == "vtail" else [0, 1.0, 0])


def _cut(section: int, kind: str, centre: Any, axis: Any, area: float, chord: float) -> list[Strip]:
    width, out = area / chord, centre @ axis
    if abs(out) > 0.1 * width:
        return [Strip(section, kind, centre, axis * np.sign(out), width, chord)]
    halves = (axis, -axis)
    return [Strip(section, kind, centre + x * width / 4, x, width / 2, chord) for x in halves]


def _strips(aircraft: Aircraft) -> list[Strip]:
    parts, strips = aircraft.sections, []
    for n in np.flatnonzero(
        parts.of_kind("wing", "stab", "vtail") & (parts.area * parts.chord > 0)
    ):
        sizes = float(parts.area[n]), float(parts.chord[n])
        strips += _cut(
            int(n), parts.kinds[n], parts.aero_centre[n], _span_axis(aircraft, int(n)), *sizes
        )
    if any(strip.kind == "wing" for strip in strips):
        return strips
    # A table of derivatives alone: stand-ins of the reference size, which go with the fuselage.
    (area, span, _), body = map(float, aircraft.reference), parts.kinds.index("fuselage")
    stand_ins: list[Any] = [("wing", (0, 0, 0), (0, 1, 0), area, area / span)]
    if not strips:
        stand_ins += [
            ("stab", (-0.42 * span, 0, 0), (0, 1, 0), 0.22 * area, 0.6 * area / span),
            ("vtail", (-0.42 * span, 0, -0.075 * span), (0, 0, -1), 0.09 * area, 0.6 * area / span),
        ]
    for kind, centre, axis, *size in stand_ins:
        strips += _cut(body, kind, np.array(centre, float), np.array(axis, float), *size)
    return strips


def _chains(strips: list[Strip]) -> list[list[Strip]]:
    """Strips that follow one another along a span, from root to tip."""
    chains: list[list[Strip]] = []

    def follows(strip: Strip, last: Strip) -> bool:
        gap, reach = strip.centre - last.centre, (strip.width + last.width) / 2
        along = gap @ last.outward
        return bool(
            strip.kind == last.kind
            and strip.outward @ last.outward > 0.5
            and 0.5 * reach < along < 1.6 * reach
            and abs(gap[0]) < max(last.chord, 2 * reach)
            and np.linalg.norm((gap - along * last.outward)[1:]) < 0.7 * reach
        )

    for strip in sorted(strips, key=lambda each: each.centre @ each.outward):
        chain = next((chain for chain in chains if follows(strip, chain[-1])), None)
        if chain is None:
            chains.append([strip])
        else:
            chain.append(strip)
    return chains


def _joined(chain: list[Strip], half_span: float) -> list[Plate]:
    """Neighbours share an edge, so that a wing has no gaps or steps."""
    first, last = chain[0], chain[-1]
    rows = np.array([[*strip.centre, strip.chord] for strip in chain])
    if len(chain) == 1:
        shrink = first.chord * (1 - _LONE_TAPER) / (1 + _LONE_TAPER)
        # Tapered about the hinge line, unless it is the wing, whose quarter chord stays straight.
        sweep = 0 if first.kind == "wing" else 0.5 * shrink
        half = np.array([*(first.outward * first.width / 2 - sweep * _FORWARD), -shrink])
        edges = np.array([rows[0] - half, rows[0] + half])
    else:
        widths = np.array([strip.width for strip in chain])
        steps = np.diff(rows, axis=0) * (widths[:-1] / (widths[:-1] + widths[1:]))[:, None]
        between = rows[:-1] + steps
        edges = np.array([2 * rows[0] - between[0], *between, 2 * rows[-1] - between[-1]])
        middle, tip = rows[-1, :3] @ last.outward, edges[-1, :3] @ last.outward
        if last.kind == "wing" and middle < half_span < tip + last.width / 4:  # the true tip
            edges[-1] += (rows[-1] - edges[-1]) * (tip - half_span) / (tip - middle)
    if 0 < (gap := edges[0, :3] @ first.outward) < first.width:  # close it up to the fuselage
        edges[0, :3] -= gap * first.outward
    chords = np.maximum(edges[:, 3:], 0.1 * rows[:, 3].min()) * _FORWARD
    corners = np.stack([edges[:, :3] + chords / 4, edges[:, :3] - 3 * chords / 4], axis=1)
    return [Plate(strip.section, strip.kind, corners[n : n + 2]) for n, strip in enumerate(chain)]


def outline_of(aircraft: Aircraft) -> Outline:
    aircraft = jax.device_get(aircraft)
    half_span = float(aircraft.reference.span) / 2
    plates = [plate for chain in _chains(_strips(aircraft)) for plate in _joined(chain, half_span)]
    corners = np.array([plate.corners for plate in plates]).reshape(-1, 3)
    gyration = float(np.sqrt(aircraft.inertia[1, 1] / aircraft.mass))
    inboard = corners[np.abs(corners[:, 1]) <= np.abs(corners[:, 1]).min() + half_span / 4, 0]
    nose, tail = max(inboard.max(), 0) + 1.5 * gyration, min(inboard.min(), -gyration)
    return Outline(plates, float(nose), float(tail), _FUSELAGE_RADIUS * float(nose - tail))
