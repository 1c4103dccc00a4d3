"""Corners for the sections that are listed by hand without any. They are only drawn."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from jaxsim.airframe.outline import FORWARD
from jaxsim.files.aircraft_format import AircraftFile, SectionEntry

_LONE_TAPER = 0.65  # of a surface that has one section, which says nothing of its taper


class _Strip(NamedTuple):
    name: str
    kind: str
    centre: np.ndarray  # m, body axes, on the quarter chord
    outward: np.ndarray  # unit vector along the span, away from the fuselage
    width: float  # m
    chord: float  # m

    @property
    def lies_across(self) -> bool:
        return bool(self.centre @ self.outward <= 0.1 * self.width)


def chord_of(section: SectionEntry) -> float:
    return section.area**0.5 / 2 if section.chord is None else section.chord


def corners_at(quarter_chords: np.ndarray, chords: np.ndarray) -> np.ndarray:
    """(edges, leading or trailing, 3)."""
    along = np.asarray(chords)[:, None] * FORWARD
    return np.stack([quarter_chords + along / 4, quarter_chords - 3 * along / 4], 1)


def _strip(name: str, entry: SectionEntry) -> _Strip:
    axis = np.array(entry.span_axis or ((0, 0, -1) if entry.kind == "vtail" else (0, 1, 0)), float)
    axis *= 1 - FORWARD
    axis /= np.linalg.norm(axis) or 1
    centre = np.array(entry.aero_centre or entry.position, float)
    outward = axis * (np.sign(centre @ axis) or 1)
    return _Strip(name, entry.kind, centre, outward, entry.area / chord_of(entry), chord_of(entry))


def _follows(strip: _Strip, last: _Strip) -> bool:
    gap = strip.centre - last.centre
    reach = (strip.width + last.width) / 2
    along = gap @ last.outward
    return bool(
        strip.kind == last.kind
        and strip.outward @ last.outward > 0.5
        and 0.5 * reach < along < 1.6 * reach
        and abs(gap[0]) < max(last.chord, 2 * reach)
        and np.linalg.norm((gap - along * last.outward)[1:]) < 0.7 * reach
    )


def _chains(strips: list[_Strip]) -> list[list[_Strip]]:
    """Strips that follow one another along a span, from root to tip."""
    chains: list[list[_Strip]] = []
    for strip in sorted(strips, key=lambda each: each.centre @ each.outward):
        chain = next((chain for chain in chains if _follows(strip, chain[-1])), None)
        if chain is None:
            chains.append([strip])
        else:
            chain.append(strip)
    return chains


def _joined(chain: list[_Strip], half_span: float) -> dict[str, np.ndarray]:
    """Neighbours share an edge, so that a wing has no gaps or steps."""
    first = chain[0]
    last = chain[-1]
    rows = np.array([[*strip.centre, strip.chord] for strip in chain])
    if len(chain) == 1:
        shrink = first.chord * (1 - _LONE_TAPER) / (1 + _LONE_TAPER) * (not first.lies_across)
        # Tapered about the hinge line, unless it is the wing, whose quarter chord stays straight.
        sweep = 0 if first.kind == "wing" else 0.5 * shrink
        half = np.array([*(first.outward * first.width / 2 - sweep * FORWARD), -shrink])
        edges = np.array([rows[0] - half, rows[0] + half])
    else:
        widths = np.array([strip.width for strip in chain])
        steps = np.diff(rows, axis=0) * (widths[:-1] / (widths[:-1] + widths[1:]))[:, None]
        between = rows[:-1] + steps
        edges = np.array([2 * rows[0] - between[0], *between, 2 * rows[-1] - between[-1]])
        middle = rows[-1, :3] @ last.outward
        tip = edges[-1, :3] @ last.outward
        if last.kind == "wing" and middle < half_span < tip + last.width / 4:  # the true tip
            edges[-1] += (rows[-1] - edges[-1]) * (tip - half_span) / (tip - middle)
    if 0 < (gap := edges[0, :3] @ first.outward) < first.width:  # close it up to the fuselage
        edges[0, :3] -= gap * first.outward
    corners = corners_at(edges[:, :3], np.maximum(edges[:, 3], 0.1 * rows[:, 3].min()))
    return {strip.name: corners[n : n + 2] for n, strip in enumerate(chain)}


def _hung(entry: SectionEntry, hosts: list[np.ndarray]) -> np.ndarray:
    """A section of kind `control`, on the outer trailing edge of the nearest of its hosts."""
    host = min(hosts, key=lambda each: np.linalg.norm(each.mean((0, 1)) - entry.position))
    root, tip = host[:, 1]
    length = np.linalg.norm((tip - root)[1:]) or 1
    start = max(0.0, 1 - float(entry.area / chord_of(entry) / length))
    hinge = np.array([root + start * (tip - root), tip])
    return np.stack([hinge, hinge - chord_of(entry) * FORWARD], 1)


def all_corners(
    file: AircraftFile, sections: Mapping[str, SectionEntry], span: float
) -> list[np.ndarray]:
    known = {name: np.array(s.corners, float) for name, s in sections.items() if s.corners}
    sized = {n: s for n, s in sections.items() if n not in known and s.area and chord_of(s)}
    strips = [_strip(n, s) for n, s in sized.items() if s.kind not in ("control", "fuselage")]
    across = [[strip] for strip in strips if strip.lies_across]
    for chain in across + _chains([strip for strip in strips if not strip.lies_across]):
        known |= _joined(chain, span / 2)
    lifting = dict(known)
    for name, entry in sized.items():
        if entry.kind == "control" and lifting:
            beside = {n for s in file.surfaces.values() if name in s.sections for n in s.sections}
            hosts = [lifting[n] for n in lifting if n in beside] or list(lifting.values())
            known[name] = _hung(entry, hosts)
    return [known.get(name, np.zeros((2, 2, 3))) for name in sections]
