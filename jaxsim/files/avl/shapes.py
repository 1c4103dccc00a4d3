"""Airfoils and bodies from their outlines, by thin-airfoil and slender-body theory."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxsim.checks import InputError, located
from jaxsim.files.avl.lines import Lines

_ANGLES = np.linspace(0, np.pi, 81)
_ALONG = (1 - np.cos(_ANGLES)) / 2


class Camber(NamedTuple):
    zero_lift: float = 0.0  # rad
    cm0: float = 0.0


class Outline(NamedTuple):
    """The two sides of a shape, each from its nose."""

    first: np.ndarray  # (points, 2)
    second: np.ndarray

    def at(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At shares of its length: x, the height of its middle, and its thickness."""
        nose = self.first[0, 0]
        x = nose + shares * ((self.first[-1, 0] + self.second[-1, 0]) / 2 - nose)
        one, other = (np.interp(x, *side.T) for side in self)
        return x, (one + other) / 2, np.abs(one - other)


def read_outline(lines: Lines) -> Outline:
    """Points from the tail round the nose and back, until a line that holds none."""
    rows = []
    while lines.numbers_follow(2):
        rows.append(lines.numbers("x y"))
    points = np.array(rows).reshape(-1, 2)
    if len(points) < 3:
        raise lines.fault("expected three points or more, each an x and a y")
    nose = int(points[:, 0].argmin())
    sides = (points[nose::-1], points[nose:])
    length = np.ptp(points[:, 0])
    for side in sides:
        backwards = np.diff(side[:, 0]).min(initial=0) < -0.01 * length
        if backwards or side[-1, 0] - side[0, 0] <= 0.8 * length or length < 1e-9:
            raise lines.fault(
                "the points must run from the trailing edge round the nose and back, "
                "as XFOIL saves them"
            )
    return Outline(*sides)


def outline_in(path: Path) -> Outline:
    with located(path):
        lines = Lines(path)
        while lines and not lines.numbers_follow(2):
            lines.text("its name")
        outline = read_outline(lines)
        if lines:
            raise InputError(
                f"after line {lines.number}: expected only points, an x and a y a line"
            )
        return outline


def _thin_airfoil(x: np.ndarray, height: np.ndarray) -> Camber:
    slope = np.diff(height) / np.diff(x)
    lift = np.diff(_ANGLES - np.sin(_ANGLES))
    moment = np.diff(np.sin(2 * _ANGLES) / 2 - np.sin(_ANGLES))
    return Camber(float(slope @ lift / np.pi), float(slope @ moment / 2))


def camber_of(outline: Outline, part: tuple[float, float]) -> Camber:
    """`part` is the range of the chord that the surface takes."""
    x, height, _ = outline.at(part[0] + _ALONG * (part[1] - part[0]))
    return _thin_airfoil(x, height)


def naca_camber(digits: int, part: tuple[float, float]) -> Camber:
    height = digits // 1000 / 100
    crest = digits // 100 % 10 / 10
    x = part[0] + _ALONG * (part[1] - part[0])
    side = np.where(x < crest, crest, 1 - crest)
    return _thin_airfoil(x, height * (1 - ((x - crest) / side) ** 2))
