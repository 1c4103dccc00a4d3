"""Horseshoe vortices on a mesh, and the velocities that they induce."""

import math
from typing import Any, NamedTuple

import numpy as np

from jaxsim.airframe.wings import Array
from jaxsim.backend.fusion import once
from jaxsim.math.vectors import Vec3
from jaxsim.model.aerodynamics.mesh import Mesh

# Two vortices a chord, at the Gauss points of thin-airfoil theory, as shares of the chord.
_VORTICES = (1 - np.cos(np.array([1, 3]) * math.pi / 5)) / 2
_CONTROL_POINTS = (1 - np.cos(np.array([2, 4]) * math.pi / 5)) / 2
# In two dimensions: the downwash at each control point, times the chord, per unit of each vortex.
AIRFOIL = 1 / (2 * math.pi * (_CONTROL_POINTS[:, None] - _VORTICES))
# The incidence at each control point that makes a unit of pitching moment and no lift.
INCIDENCE_PER_MOMENT = AIRFOIL @ np.linalg.solve([[1, 1], 0.25 - _VORTICES], [0, 0.5])

_BOUND_CORE = 0.005  # of the chord
_NEAR_CORE = 0.1  # of a strip's width
_WAKE_CORE = 0.35  # of a strip's width, once another wing's wake has left it well behind


class Panels(NamedTuple):
    """One entry a vortex: every strip's front one, then every strip's rear one. In m, body axes."""

    wing: np.ndarray
    start: Vec3  # of the bound vortex
    span: Vec3  # the bound vortex, from there to its other end
    control_point: Vec3
    force_point: Vec3
    down: Vec3  # unit normal of the flat surface
    width: Array  # seen from ahead
    chord: Array


def on_panels(by_strip: Array, xp: Any) -> Array:
    return xp.concatenate([by_strip, by_strip], -1)


def panels_of(mesh: Mesh, xp: Any) -> Panels:
    count = len(mesh.wing)
    first, second = once([Vec3.of(xp.concatenate([edge, edge])) for edge in mesh.edges])
    first_chord, second_chord = once(on_panels(mesh.chords, xp))
    middle = on_panels(mesh.middle, np)
    chord = first_chord + middle * (second_chord - first_chord)
    along = second - first
    centre = first + along * middle
    width = xp.sqrt(along.y * along.y + along.z * along.z)

    def moved(point: Vec3, length: Array, shares: np.ndarray) -> Vec3:
        return point._replace(x=point.x + length * np.repeat(0.25 - shares, count))

    panels = Panels(
        wing=on_panels(mesh.wing, np),
        start=moved(first, first_chord, _VORTICES),
        span=moved(along, second_chord - first_chord, _VORTICES),
        control_point=moved(centre, chord, _CONTROL_POINTS),
        force_point=moved(centre, chord, _VORTICES),
        down=Vec3(np.zeros(2 * count), -along.z / width, along.y / width),
        width=width,
        chord=chord,
    )
    return once(panels)


def _column(vector: Vec3) -> Vec3:
    return Vec3(*(part[:, None] for part in vector))


def leg_softening(mesh: Mesh, panels: Panels, xp: Any) -> Array:
    """(shedding, receiving) 1/m²: one over the square of each trailing vortex's core.

    A wake is a sheet, whose few lines must not be felt one by one. But where two wings join,
    their lines have to cancel, so there the core stays small.
    """
    same = panels.wing[:, None] == panels.wing
    chord, spacing = once(xp.stack([panels.chord, panels.width]) @ (same / same.sum(-1)))
    middle = once(on_panels(mesh.edges[0, :, 0] + mesh.edges[1, :, 0], xp) / 2)
    trailing_edge = once(middle - 0.75 * panels.chord)
    behind = (trailing_edge[:, None] - middle) / chord[:, None] - 0.5
    behind = behind.clip(0, 1) * ~same
    width = panels.width
    wake = _WAKE_CORE * xp.sqrt(spacing[:, None] ** 2 + width * width)
    core = _NEAR_CORE * width + wake * behind * behind * (3 - 2 * behind)
    return once(1 / (core * core))


def induced(points: Vec3, panels: Panels, softening: Array, xp: Any) -> Vec3:
    """(panels, points): the air's velocity per unit of circulation. The legs run straight aft."""
    span = _column(panels.span)
    first = points - _column(panels.start)
    second = first - span
    core = (_BOUND_CORE * panels.chord[:, None]) ** 2
    near, far = (1 / xp.sqrt(arm.dot(arm) + 1e-4 * core) for arm in (first, second))
    normal = span.cross(first)
    bound = span.dot(first) * near - span.dot(second) * far
    bound = bound / (normal.dot(normal) + core * span.dot(span))

    def leg(arm: Vec3, inverse_distance: Array) -> Array:
        across = (arm.y * arm.y + arm.z * arm.z) * softening
        return (1 - arm.x * inverse_distance) * softening / xp.sqrt(across * across + 1)

    arriving = leg(first, near)
    leaving = leg(second, far)
    velocity = Vec3(
        normal.x * bound,
        normal.y * bound + second.z * leaving - first.z * arriving,
        normal.z * bound - second.y * leaving + first.y * arriving,
    )
    return velocity * (1 / (4 * math.pi))
