"""An entry under `wings` as panels and hinges, and the sections that it is cut into."""

import math
from collections.abc import Iterator

import numpy as np

from jaxsim.airframe.outline import FORWARD
from jaxsim.airframe.wings import Body, Hinge, Wing, flap_lift
from jaxsim.files.aircraft_corners import corners_at
from jaxsim.files.aircraft_format import (
    BodyEntry,
    InertiaEntry,
    PanelEntry,
    SectionEntry,
    WingControlEntry,
    WingEntry,
)

_SIDES = {"left": (-1,), "right": (1,), "both": (-1, 1)}
_SIGNS = {"left": (1, 0), "right": (0, 1), "both": (1, 1), "opposite": (-1, 1)}
_LEAST_LATTICE_STRIPS = {"wing": 6, "stab": 4, "vtail": 4}
_MOST_LATTICE_STRIPS = 12  # unless the file asks for more
_POINTS_A_SECTION = 50
_SHARED_KEYS = ("kind", "cd0", "zero_lift_deg", "stall_deg", "induced_drag", "downwash")


def _hinge(name: str, entry: WingControlEntry, kind: str, sides: tuple[int, ...]) -> Hinge:
    signs = [_SIGNS[entry.side][side > 0] for side in sides]
    if kind == "vtail":  # twin fins are mirror images, but their rudders turn the same way
        signs = [sign * side for sign, side in zip(signs, sides, strict=True)]
    chord = entry.chord
    gain = entry.gain
    if chord is None:  # a gain below 1 tells how much of the chord must be hinged
        chords = np.linspace(0, 1, 201) ** 2
        chord = max(float(np.interp(abs(gain), flap_lift(chords, np), chords)), 1e-3)
        gain /= flap_lift(chord, np)
    return Hinge(name, tuple(signs), np.array(entry.span, float), chord, gain)


def wing_of(entry: WingEntry) -> Wing:
    upright = entry.kind == "vtail"
    root_chord = entry.root_chord
    panels = entry.panels
    if not panels:
        assert entry.span is not None and entry.area is not None
        root_chord = 2 * entry.area / entry.span / (1 + entry.taper)
        length = entry.span if upright or entry.sides in ("left", "right") else entry.span / 2
        tip = {"tip_chord": entry.taper * root_chord, "twist_deg": entry.twist_deg}
        panels = (PanelEntry.model_construct(length=length, **tip),)  # type: ignore[arg-type]

    def each(key: str, default: float) -> np.ndarray:
        values = (getattr(panel, key) for panel in panels)
        return np.array([default if value is None else value for value in values], float)

    def stations(key: str, root: float | None) -> np.ndarray:
        values = [root]
        for panel in panels:
            values.append(values[-1] if getattr(panel, key) is None else getattr(panel, key))
        return np.array(values, float)

    lengths = each("length", 0)
    sides = _SIDES[entry.sides or ("right" if upright else "both")]
    wanted = (_LEAST_LATTICE_STRIPS[entry.kind], entry.strips, 2 * len(panels))
    return Wing(
        kind=entry.kind,
        sides=sides,
        sections=tuple(max(1, round(entry.strips * x / lengths.sum())) for x in lengths.tolist()),
        lattice_strips=entry.lattice_strips or min(max(wanted), _MOST_LATTICE_STRIPS),
        position=np.array(entry.position, float),
        root_offset=np.array(entry.root_offset, float),
        length=lengths,
        sweep=np.radians(each("sweep_deg", entry.sweep_deg)),
        dihedral=np.radians(each("dihedral_deg", 90 if upright else entry.dihedral_deg)),
        chord=stations("tip_chord", root_chord),
        twist=np.radians(stations("twist_deg", 0)),
        cm0=stations("cm0", entry.cm0),
        airfoil_slope=np.array(entry.airfoil_slope, float),
        hinges=tuple(
            _hinge(name, control, entry.kind, sides)
            for name, controls in entry.controls.items()
            for control in controls
        ),
    )


def body_of(entry: BodyEntry) -> Body:
    if entry.stations:
        rows = np.array(sorted(entry.stations, key=lambda row: -row[0]), float)
        return Body(rows[:, :3] + entry.position, rows[:, 3])
    assert entry.length is not None and entry.diameter is not None
    aft = np.linspace(0, 1, 13) ** 1.5
    # A teardrop, thickest at a third of its length.
    diameters = entry.diameter * np.sqrt(27 / 4 * aft) * (1 - aft)
    return Body(entry.position - np.outer(entry.length * aft, FORWARD), diameters)


def half_names(name: str, wing: Wing) -> list[str]:
    return [name] if len(wing.sides) == 1 else [f"left_{name}", f"right_{name}"]


def half_sections(entry: WingEntry, wing: Wing, side: int) -> Iterator[SectionEntry]:
    """From root to tip.

    Their lift slopes and centres follow Schrenk's rule, which needs no solution. The published
    damage model uses them as they are; the lattice takes only changes in them.
    """
    knots = np.append(0, np.cumsum(wing.length))
    outward = np.stack([0 * wing.length, side * np.cos(wing.dihedral), -np.sin(wing.dihedral)], 1)
    runs = wing.length[:, None] * (outward - np.outer(np.tan(wing.sweep), FORWARD))
    root = wing.position + np.array([0, side * wing.root_offset, 0])
    line = np.cumsum([root, *runs], 0)

    def at(distance: np.ndarray) -> np.ndarray:
        return np.stack([np.interp(distance, knots, axis) for axis in line.T], -1)

    panel_of = np.repeat(np.arange(len(wing.length)), wing.sections)
    widths = (wing.length / wing.sections)[panel_of]
    edges = np.append(0, np.cumsum(widths))
    within = (np.arange(_POINTS_A_SECTION) + 0.5) / _POINTS_A_SECTION
    stations = edges[:-1, None] + widths[:, None] * within
    areas = np.interp(stations, knots, wing.chord) * widths[:, None] / _POINTS_A_SECTION
    ellipse = np.sqrt(1 - (stations / knots[-1]) ** 2) * widths[:, None]
    loads = (areas / areas.sum() + ellipse / ellipse.sum()) / 2
    halves = len(wing.sides)
    aspect_ratio = (1 if wing.kind == "vtail" else halves) * knots[-1] ** 2 / areas.sum()
    stretched = aspect_ratio / math.cos(np.average(wing.sweep, weights=wing.length))
    slope = entry.lift_slope or 2 * math.pi * aspect_ratio / (2 + math.hypot(2, stretched))

    for n, (station, area, load) in enumerate(zip(stations, areas, loads, strict=True)):
        mass = entry.mass / halves * area.sum() / areas.sum()
        chord = area.sum() / widths[n]
        about_x = mass * widths[n] ** 2 / 12
        about_span = mass * chord**2 / 12
        across = (about_span, about_x + about_span)
        yy, zz = across[::-1] if wing.kind == "vtail" else across
        controls: dict[str, float] = {}
        for hinge in wing.hinges:
            start, end = hinge.span * knots[-1]
            covered = load[(station > start) & (station < end)].sum() / load.sum()
            gain = hinge.signs[wing.sides.index(side)] * hinge.gain * flap_lift(hinge.chord, np)
            controls[hinge.surface] = controls.get(hinge.surface, 0) + gain * covered
        ends = edges[n : n + 2]
        yield SectionEntry.model_construct(
            **{key: getattr(entry, key) for key in _SHARED_KEYS},
            mass=mass,
            position=tuple(at(np.average(station, weights=area))),
            aero_centre=tuple(at(np.average(station, weights=load))),
            inertia=InertiaEntry.model_construct(xx=about_x, yy=yy, zz=zz),
            area=area.sum(),
            chord=chord,
            corners=corners_at(at(ends), np.interp(ends, knots, wing.chord)).tolist(),
            lift_slope=slope * load.sum() * areas.sum() / area.sum(),
            span_axis=tuple(side * outward[panel_of[n]]),
            controls=controls,
        )
