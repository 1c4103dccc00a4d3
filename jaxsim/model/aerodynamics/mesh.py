"""What is left of the wings, cut into the lattice's strips.

A loss that runs in from a tip shortens the half, and its strips are spread afresh over the rest.
A loss further in leaves a gap, which thins the strips that cross it. So the mesh keeps its size,
and moves continuously with the loss.

`xp` is NumPy while a file is loaded, so that loading compiles nothing, and `jax.numpy` after.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsim.airframe.wings import Array, Wing

_STUB = 0.02  # of a half: the width that stays, carrying nothing, when all of it is lost
_TIE = 1e-6  # of a half
_TINY = 1e-9


class Mesh(NamedTuple):
    """One row a strip. Its edges are in the order that makes lift = span × velocity."""

    wing: np.ndarray  # which wing it is on
    edges: Array  # (2, strips, 3) m, body axes: the quarter chord at each edge
    chords: Array  # (2, strips) m
    middle: np.ndarray  # how far from the first edge to the second its control point lies
    twist: Array  # rad
    cm0: Array
    solid: Array  # the share of it that is there
    slope: Array  # its airfoil's lift slope over 2π, times that share squared: a gap also leaks
    share: Array  # (strips, sections) the share of each section that lies in it
    mix: Array  # (strips, sections) the share of it that belongs to each section
    cover: Array  # (strips, hinges) the signed share of it that each hinge spans


class _Layout(NamedTuple):
    """Which half, wing and panel each row belongs to. It depends on no number of the aircraft."""

    panel_wing: np.ndarray
    section_half: np.ndarray
    section_panel: np.ndarray
    section_part: np.ndarray  # of its panel
    strip_half: np.ndarray
    strip_wing: np.ndarray
    strip_side: np.ndarray
    stations: np.ndarray  # (3, strips) inner edge, control point, outer edge: shares of the half
    hinge_signs: np.ndarray  # (hinges, halves)


def _layout(wings: Sequence[Wing]) -> _Layout:
    panel_wing: list[int] = []
    sections: list[tuple[float, ...]] = []
    strips: list[tuple[int, ...]] = []
    stations = []
    halves = [(index, side) for index, wing in enumerate(wings) for side in wing.sides]
    signs = []
    for index, wing in enumerate(wings):
        count = wing.lattice_strips
        # Cosine spacing, with control points halfway in angle, converges with very few strips.
        spaced = (1 - np.cos(np.linspace(0, np.pi, 2 * count + 1))) / 2
        for side in wing.sides:
            half = halves.index((index, side))
            for panel, cuts in enumerate(wing.sections):
                sections += [(half, len(panel_wing) + panel, 1 / cuts)] * cuts
            strips += [(half, index, side)] * count
            stations.append([spaced[:-1:2], spaced[1::2], spaced[2::2]])
        for hinge in wing.hinges:
            own = {(index, side): sign for side, sign in zip(wing.sides, hinge.signs, strict=True)}
            signs.append([own.get(half, 0) for half in halves])
        panel_wing += [index] * len(wing.sections)
    half_of, panel_of, part = map(np.array, zip(*sections, strict=True))
    strip_half, strip_wing, strip_side = np.array(strips).T
    return _Layout(
        np.array(panel_wing),
        half_of,
        panel_of,
        part,
        strip_half,
        strip_wing,
        strip_side,
        np.concatenate(stations, 1),
        np.array(signs, float).reshape(-1, len(halves)),
    )


def _clip(value: Array, low: Array, high: Array, xp: Any) -> Array:
    """On a limit the value keeps its whole gradient."""
    return xp.where(value < low, low, xp.where(value > high, high, value))


def _along(wings: Sequence[Wing], layout: _Layout, distance: Array, xp: Any) -> Array:
    """x, y, z, chord, twist and cm0 of each strip's half, at a distance in m from its root."""

    def joined(field: str) -> Array:
        return xp.concatenate([getattr(wing, field) for wing in wings])

    owner = layout.panel_wing
    length = joined("length")
    dihedral = joined("dihedral")
    values = xp.stack([joined("chord"), joined("twist"), joined("cm0")], -1)
    roots = np.arange(len(owner)) + owner
    direction = xp.stack([-xp.tan(joined("sweep")), xp.cos(dihedral), -xp.sin(dihedral)], -1)
    change = (values[roots + 1] - values[roots]) / length[:, None]
    before = np.tril(owner[:, None] == owner, -1)
    run = distance[..., None] - (before * length).sum(-1)
    run = xp.where(before.any(-1) & (run < 0), 0, run)
    run = xp.where(before.any(0) & (run > length), length, run)
    run = run * (layout.strip_wing[:, None] == owner)
    found = (run[..., None] * xp.concatenate([direction, change], -1)).sum(-2)

    first = roots[~before.any(-1)]
    outward = xp.stack([wing.root_offset for wing in wings])[:, None] * np.array([0, 1, 0])
    found += xp.concatenate([outward, values[first]], -1)[layout.strip_wing]
    mirror = np.where(np.arange(6) == 1, layout.strip_side[:, None], 1)
    position = xp.stack([wing.position for wing in wings])
    return found * mirror + xp.concatenate([position, 0 * position], -1)[layout.strip_wing]


def _cover(
    wings: Sequence[Wing], layout: _Layout, starts: Array, kept: Array, reach: Array, xp: Any
) -> Array:
    """How much kept span each hinge has in each strip. `reach` is that inboard of each edge."""
    spans = [hinge.span for wing in wings for hinge in wing.hinges]
    if not spans:
        return np.zeros((len(layout.strip_half), 0))
    into = xp.stack(spans, -1)[..., None] - starts
    # A section is lost from its outer end, so a hinge that ends there shrinks with it.
    into = xp.where(into > kept - _TIE, kept, xp.where(into < -_TIE, 0, into))
    on_half = layout.strip_half[:, None] == layout.section_half
    low, high = (into[:, None] * on_half[:, None]).sum(-1)
    inner, outer = _clip(reach[..., None], low, high, xp)
    return (outer - inner) * layout.hinge_signs[:, layout.strip_half].T


def mesh_of(wings: Sequence[Wing], loss: Array, xp: Any) -> Mesh:
    """`loss` has one entry a section: by wing, then by side, then from root to tip."""
    layout = _layout(wings)
    lengths = xp.concatenate([wing.length for wing in wings])
    half_length = xp.stack([wing.length.sum() for wing in wings])
    widths = (lengths / half_length[layout.panel_wing])[layout.section_panel] * layout.section_part
    inboard = np.tril(layout.section_half[:, None] == layout.section_half, -1)
    on_half = layout.strip_half[:, None] == layout.section_half

    # A section shortens its half as far as everything outboard of it is lost too.
    outboard = inboard.T | np.eye(len(inboard), dtype=bool)
    spanned = widths * (1 - xp.where(outboard, loss, 1).prod(-1))
    kept = widths * (1 - loss)
    left = (on_half * spanned).sum(-1)
    meshed = xp.sqrt(left**2 + (_STUB * (1 - left) ** 2) ** 2)
    inner, _, outer = layout.stations

    # The end strips take all that lies beyond them, so no rounding loses a part of a section.
    limits = np.array([np.where(inner == 0, -1, inner), np.where(outer == 1, 2, outer)])
    beyond = np.array([-1.0 * (inner == 0), 1.0 * (outer == 1)])
    passed = (limits * left + beyond)[..., None] - (inboard * spanned).sum(-1)
    passed = _clip(passed / (spanned + _TIE), 0, 1, xp) * on_half
    share = passed[1] - passed[0]
    reach = (passed * kept).sum(-1)
    present = (share * kept).sum(-1)
    cover = _cover(wings, layout, (inboard * widths).sum(-1), kept, reach, xp)

    distance = layout.stations * meshed * half_length[layout.strip_wing]
    found = _along(wings, layout, distance, xp)
    right = layout.strip_side > 0
    ends = xp.where(right[:, None], found[::2], found[::-2])
    middle = (layout.stations[1] - inner) / (outer - inner)
    solid = present / ((outer - inner) * meshed)
    airfoil_slope = xp.stack([wing.airfoil_slope for wing in wings])
    return Mesh(
        wing=layout.strip_wing,
        edges=ends[..., :3],
        chords=ends[..., 3],
        middle=np.where(right, middle, 1 - middle),
        twist=found[1, :, 4],
        cm0=found[1, :, 5],
        solid=solid,
        slope=solid * solid * airfoil_slope[layout.strip_wing] / (2 * np.pi),
        share=share,
        mix=(share * (kept + _TINY)) / (share * (kept + _TINY)).sum(-1, keepdims=True).clip(1e-15),
        cover=cover / (present[:, None] + _TINY),
    )
