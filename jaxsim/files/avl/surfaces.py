"""AVL's surfaces as entries under `wings`: cut into halves, which are paired where they mirror."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxsim.checks import InputError
from jaxsim.files.avl.geometry import Part

TO_BODY = np.array([-1.0, 1, -1])
_MIRROR = np.array([1.0, -1, 1])
_SHARP_BEND = math.radians(25)  # past it, a surface goes on as another wing
_UPRIGHT = math.radians(60)
_STALL_DEG = 15
_STALL_PER_CAMBER = 0.7  # like a flap, camber adds most of its lift to the greatest lift
_TWIST_ERROR = math.radians(0.1)


class _Hinge(NamedTuple):
    name: str
    chord: float  # share
    turn: np.ndarray  # rad per rad: a rotation vector, body axes


class Panel(NamedTuple):
    """Each array has a row for either end."""

    points: np.ndarray  # (2, 3) m, body axes: the quarter chord
    chords: np.ndarray  # m
    angles: np.ndarray  # rad, of the zero-lift line, about the direction from one end to the other
    moments: np.ndarray  # cm0, likewise
    camber: float  # rad: the size of the zero-lift angle that camber gives
    slope_factor: float
    cd0: float
    hinges: tuple[_Hinge, ...]

    @property
    def run(self) -> np.ndarray:
        return (self.points[1] - self.points[0]) * [0, 1, 1]

    @property
    def length(self) -> float:
        return float(np.linalg.norm(self.run))

    def reversed(self) -> "Panel":
        return self._replace(
            points=self.points[::-1],
            chords=self.chords[::-1],
            angles=-self.angles[::-1],
            moments=-self.moments[::-1],
        )

    def between(self, start: float, end: float) -> "Panel":
        """AVL joins leading and trailing edges straight, which weights an angle by the chord."""
        weights = np.array([[1 - start, start], [1 - end, end]])
        chords = weights @ self.chords
        by_chord = (weights * self.chords + 1e-12 * weights) / (chords[:, None] + 1e-12)
        angles = {"angles": by_chord @ self.angles, "moments": by_chord @ self.moments}
        return self._replace(points=weights @ self.points, chords=chords, **angles)


@dataclasses.dataclass
class Half:
    name: str
    panels: list[Panel]  # from root to tip
    twin: "Half | None" = None  # its mirror image, on the left

    @property
    def side(self) -> int:
        outermost = self.panels[0].points[0, 1] + self.panels[-1].points[1, 1]
        return -1 if outermost < -1e-6 * self.length else 1

    @property
    def length(self) -> float:
        return sum(panel.length for panel in self.panels)

    @property
    def area(self) -> float:
        return sum(panel.length * panel.chords.mean() for panel in self.panels)

    @property
    def upright(self) -> bool:
        _, across, up = np.abs([panel.run for panel in self.panels]).sum(0)
        return math.atan2(up, across) > _UPRIGHT

    def shape(self) -> np.ndarray:
        """As a right half, so that mirror images compare equal."""
        rows = [
            [*(p.points * [1, self.side, 1]).T, p.chords, (p.slope_factor, p.cd0)]
            for p in self.panels
        ]
        turned = [[self.side * p.angles, self.side * p.moments] for p in self.panels]
        return np.concatenate([rows, turned], 1)


def _panels(part: Part, unit: float, duplicate_at: float | None) -> Iterator[Panel]:
    """In the order of the sections: those of the part, or of its mirror image."""
    flip = 1 if duplicate_at is None else -1
    for ends in itertools.pairwise(part.sections):
        chords = np.array([end.chord for end in ends]) * part.scale[0] * unit
        edges = np.array([end.leading_edge for end in ends]) * part.scale + part.shift
        if duplicate_at is not None:
            edges[:, 1] = 2 * duplicate_at - edges[:, 1]
        edges *= unit * TO_BODY
        hinges = []
        for name in ends[0].controls:
            if name not in ends[1].controls:
                continue
            first, second = (end.controls[name] for end in ends)
            line = edges - np.outer(chords * np.abs([first.hinge, second.hinge]), [1, 0, 0])
            axis = flip * (line[1] - line[0])
            if first.axis.any():
                axis = first.axis * part.scale * TO_BODY * (1 if flip > 0 else -_MIRROR)
            gain = (first.gain + second.gain) / 2 * (1 if flip > 0 else first.mirrored)
            turn = gain * axis / (np.linalg.norm(axis) or 1)
            hinge = (first.hinge + second.hinge) / 2
            if hinge < 0:  # all of the chord turns, and what is behind the hinge turns back
                hinges += [_Hinge(name, 1.0, turn), _Hinge(name, 1 + hinge, -turn)]
            else:
                hinges.append(_Hinge(name, 1 - hinge, turn))
        angles = [end.incidence + part.incidence - end.camber.zero_lift for end in ends]
        yield Panel(
            points=edges - np.outer(chords / 4, [1, 0, 0]),
            chords=chords,
            angles=flip * np.array(angles),
            moments=flip * np.array([end.camber.cm0 for end in ends]),
            camber=sum(abs(end.camber.zero_lift) for end in ends) / 2,
            slope_factor=sum(end.slope_factor for end in ends) / 2,
            cd0=sum(part.cd0 if end.cd0 is None else end.cd0 for end in ends) / 2,
            hinges=tuple(hinge for hinge in hinges if hinge.chord > 1e-4),
        )


def _cut(panel: Panel) -> list[Panel]:
    """At the centre line, and wherever a straight run of twist would differ from AVL's."""
    cuts = {0.0, 1.0}
    first, second = panel.points[:, 1]
    if first * second < -1e-9 * panel.length**2:
        cuts.add(first / (first - second))
    elif abs(panel.between(0.5, 1).angles[0] - panel.angles.mean()) > _TWIST_ERROR:
        cuts |= {1 / 3, 2 / 3}
    return [panel.between(*ends) for ends in itertools.pairwise(sorted(cuts))]


def _goes_on(last: Panel, panel: Panel) -> bool:
    joined = np.allclose(last.points[1], panel.points[0]) and last.chords[1] > 0
    joined = joined and np.isclose(last.chords[1], panel.chords[0])
    crosses = last.points[0, 1] * panel.points[1, 1] < 0 and np.isclose(panel.points[0, 1], 0)
    straight = last.run @ panel.run > math.cos(_SHARP_BEND) * last.length * panel.length
    return bool(joined and straight and not crosses)


def _halves(part: Part, unit: float, duplicate_at: float | None) -> list[Half]:
    panels = [panel for panel in _panels(part, unit, duplicate_at) if panel.chords.any()]
    extent = sum(panel.length for panel in panels)
    runs: list[list[Panel]] = []
    for whole in panels:
        for panel in _cut(whole) if whole.length > 1e-5 * extent else ():
            if runs and _goes_on(runs[-1][-1], panel):
                runs[-1].append(panel)
            else:
                runs.append([panel])
    if not runs:
        raise InputError(f"the surface {part.name!r:.60} has no area: give two SECTIONs, apart")
    halves = [Half(part.name, run) for run in runs]
    for half in halves:
        root = half.panels[0]
        tip = half.panels[-1]
        # A root is the inner end; or of a fin, the wider one, or the one nearer the x axis.
        ends = [(root.points[0], root.chords[0]), (tip.points[1], tip.chords[1])]
        keys = [(-chord, abs(z)) if half.upright else (abs(y),) for (_, y, z), chord in ends]
        if keys[1] < keys[0]:
            half.panels = [panel.reversed() for panel in half.panels[::-1]]
    return halves


def halves_of(parts: list[Part], unit: float, symmetric: bool) -> list[Half]:
    """Right halves with their twins, and halves that have none."""
    every = []
    for part in parts:
        own = _halves(part, unit, None)
        every += own
        if part.mirror_y is not None or symmetric:
            # A surface in its own mirror plane has no second copy.
            copies = _halves(part, unit, part.mirror_y or 0.0)
            roots = [half.panels[0].points for half in own]
            pairs = zip(copies, roots, strict=False)
            every += [half for half, root in pairs if not np.allclose(half.panels[0].points, root)]
    right = [half for half in every if half.side > 0]
    lone = []
    for left in (half for half in every if half.side < 0):
        shape = left.shape()
        free = (half for half in right if half.twin is None and len(half.panels) == len(shape))
        if twin := next((half for half in free if np.allclose(half.shape(), shape, 1e-4)), None):
            twin.twin = left
        else:
            lone.append(left)
    return right + lone


def _spans(half: Half, kind: str) -> list[tuple[str, float, float, float, float]]:
    """Each hinge's name, chord, gain and span, with neighbours that are alike as one."""
    found: list[tuple[str, float, float, float, float]] = []
    ends = np.cumsum([0, *(panel.length for panel in half.panels)]) / half.length
    for panel, start, end in zip(half.panels, ends[:-1], ends[1:], strict=True):
        for name, chord, turn in panel.hinges:
            gain = turn @ panel.run / panel.length * (1 if kind == "vtail" else half.side)
            key = (name, round(chord, 4), round(float(gain), 4))
            before = next((x for x in found if x[:3] == key and x[4] == start), None)
            if before is not None:
                found.remove(before)
            if gain:
                found.append((*key, start if before is None else before[3], end))
    return [(*each[:3], round(each[3], 6), round(each[4], 6)) for each in found]


def _controls(half: Half, kind: str, names: Mapping[str, str]) -> dict[str, list[dict[str, Any]]]:
    left = [] if half.twin is None else _spans(half.twin, kind)
    sided = []
    for span in _spans(half, kind):
        name, chord, gain, *ends = span
        sides = {span: "both", (name, chord, -gain, *ends): "opposite"}
        if twin := next((each for each in sides if each in left), None):
            left.remove(twin)
        sided.append((span, sides[twin] if twin else "right" if half.twin else "both"))
    controls: dict[str, list[dict[str, Any]]] = {}
    for (name, chord, gain, *ends), side in [*sided, *((span, "left") for span in left)]:
        if ends[0] < ends[1]:
            entry = {"side": side, "span": ends, "chord": chord, "gain": gain}
            controls.setdefault(names[name], []).append(entry)
    return controls


def wing_entry(half: Half, kind: str, cg: np.ndarray, names: Mapping[str, str]) -> dict[str, Any]:
    """`cg` is in the axes of the panels, and `names` renames the controls."""
    side = half.side
    root = half.panels[0]
    areas = [panel.length * panel.chords.mean() for panel in half.panels]
    camber = np.average([panel.camber for panel in half.panels], weights=areas)
    position = root.points[0] * (1 if half.twin is None else [1, 0, 1])
    entry: dict[str, Any] = {
        "kind": kind,
        "sides": "both" if half.twin else "right" if side > 0 else "left",
        "position": (position - cg).tolist(),
        "root_offset": 0 if half.twin is None else max(0, root.points[0, 1]),
        "root_chord": root.chords[0],
        "zero_lift_deg": -side * math.degrees(root.angles[0]),
        "cm0": side * root.moments[0],
        "airfoil_slope": math.tau
        * np.average([p.slope_factor for p in half.panels], weights=areas),
        "stall_deg": min(80, _STALL_DEG + _STALL_PER_CAMBER * math.degrees(camber)),
        "cd0": np.average([panel.cd0 for panel in half.panels], weights=areas),
        "strips": 4 if kind == "wing" else 1,
    }
    entry["panels"] = [
        {
            "length": panel.length,
            "tip_chord": panel.chords[1],
            "sweep_deg": math.degrees(math.atan2(-np.diff(panel.points[:, 0])[0], panel.length)),
            "dihedral_deg": math.degrees(math.atan2(-panel.run[2], side * panel.run[1])),
            "twist_deg": side * math.degrees(panel.angles[1] - root.angles[0]),
            "cm0": side * panel.moments[1],
        }
        for panel in half.panels
    ]
    return entry | {"controls": _controls(half, kind, names)}
