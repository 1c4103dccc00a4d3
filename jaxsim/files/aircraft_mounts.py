"""Which section carries each wing, section and engine: as the file says, or as the shape shows."""

import graphlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from jaxsim.airframe.aircraft import Mount, Sections
from jaxsim.airframe.outline import plates_from
from jaxsim.checks import InputError, located, require_known
from jaxsim.files.aircraft_format import AircraftFile

_TEAR = 0.05  # of the carrier's half: the cut over which a part goes, so that nothing jumps
_NEAR_ROOT = 0.1  # of the carrier's half: a part further in is on the fuselage
_UP_THE_FIN = 0.5  # likewise, for a tailplane
_TOUCHING = 0.3  # of the carrier's chord
_ON_A_PYLON = 1.0

Halves = Mapping[str, list[int]]  # each half wing's sections, from root to tip


class _Part(NamedTuple):
    where: str
    root: np.ndarray  # m, body axes: the point that is held
    kind: str
    attached_to: str | None
    sections: tuple[int, ...] = ()
    engine: str = ""


class _Place(NamedTuple):
    gap: float  # in the carrier's chords
    section: int
    along: float  # share of that section's span
    out: float  # share of its half's span
    size: float  # that section's share of its half


def _nearest(point: np.ndarray, half: list[int], corners: np.ndarray) -> _Place:
    root, tip = corners[half].swapaxes(0, 1)
    span = (tip - root)[:, 0, 1:]
    widths = np.linalg.norm(span, axis=1) + 1e-12
    along = (((point - root[:, 0])[:, 1:] * span).sum(1) / widths**2).clip(0, 1)
    leading, trailing = (root + along[:, None, None] * (tip - root)).swapaxes(0, 1)
    nearest = leading.copy()
    nearest[:, 0] = point[0].clip(trailing[:, 0], leading[:, 0])
    chord = (corners[half, :, 0, 0] - corners[half, :, 1, 0]).mean() + 1e-12
    # On the line between two sections, the outer one's loss takes it too.
    gaps = np.linalg.norm(nearest - point, axis=1) / chord - 1e-9 * np.arange(len(half))
    n = int(gaps.argmin())
    out = (widths[:n].sum() + along[n] * widths[n]) / widths.sum()
    return _Place(gaps[n], half[n], along[n], out, widths[n] / widths.sum())


def _parts(file: AircraftFile, sections: Sections, halves: Halves) -> list[_Part]:
    parts = []
    for name, wing in file.wings.items():
        for half in (name, f"left_{name}", f"right_{name}"):
            if half in halves and (half == name or name not in halves):
                leading, trailing = np.asarray(sections.corners)[halves[half][0], 0]
                root = (leading + trailing) / 2
                own = tuple(halves[half])
                parts.append(_Part(f"wings.{name}", root, wing.kind, wing.attached_to, own))
    for name, entry in file.sections.items():
        index = sections.names.index(name)
        if entry.kind != "fuselage":
            plates = plates_from(index, entry.kind, np.asarray(sections.corners)[index])
            root = plates[0].corners[0].mean(0) if plates else np.array(entry.position, float)
            parts.append(_Part(f"sections.{name}", root, entry.kind, entry.attached_to, (index,)))
    for name, engine in file.engines.items():
        root = np.array(engine.position, float)
        parts.append(_Part(f"engines.{name}", root, "engine", engine.attached_to, engine=name))
    return parts


def _holds(place: _Place, carrier: str, part: str) -> bool:
    if carrier == "vtail":
        return part == "stab" and place.out > _UP_THE_FIN and place.gap < _TOUCHING
    near = place.gap < (_ON_A_PYLON if part == "engine" else _TOUCHING)
    return near and place.out > _NEAR_ROOT and (carrier == "wing" or part != "wing")


def _place(part: _Part, sections: Sections, halves: Halves) -> _Place | None:
    corners = np.asarray(sections.corners)
    if part.attached_to is None:
        # A part hangs only on a half whose root is nearer the fuselage than its own.
        inner = np.abs(part.root[1]) + 1e-6
        others = [half for half in halves.values() if half[0] not in part.sections]
        others = [half for half in others if np.abs(corners[half[0], 0, 0, 1]) < inner]
        places = [_nearest(part.root, half, corners) for half in others]
        holding = (x for x in places if _holds(x, sections.kinds[x.section], part.kind))
        return min(holding, default=None)
    carriers = {name: [[index]] for index, name in enumerate(sections.names)}
    carriers |= {name: [half] for name, half in halves.items()}
    for name in halves:
        if name.startswith("left_") and (twin := f"right{name[4:]}") in halves:
            carriers.setdefault(name[5:], [halves[name], halves[twin]])
    fuselage = sections.kinds.index("fuselage")
    carriers.setdefault("fuselage", [[fuselage]])
    with located(f"{part.where}.attached_to"):
        require_known("wing or section", part.attached_to, carriers)
    place = min(_nearest(part.root, half, corners) for half in carriers[part.attached_to])
    return None if place.section == fuselage else place


def mounts_of(file: AircraftFile, sections: Sections, halves: Halves) -> tuple[Mount, ...]:
    """Each after the one that holds its own carrier."""
    parts = _parts(file, sections, halves)
    places = {n: _place(part, sections, halves) for n, part in enumerate(parts)}
    holder = {section: n for n, part in enumerate(parts) for section in part.sections}
    needs = {n: [holder[place.section]] for n, place in places.items() if place}
    try:
        order = list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError as error:
        raise InputError(
            f"{parts[error.args[1][0]].where}: it would carry itself: "
            "give attached_to, or `attached_to: fuselage`"
        ) from None
    mounts = []
    for n in order:
        if (place := places[n]) is not None:
            tear = min(1.0, _TEAR / place.size)
            start = float(np.clip(1 - place.along - tear / 2, 0, 1 - tear))
            mounts.append(
                Mount(parts[n].sections, parts[n].engine, place.section, start, start + tear)
            )
    return tuple(mounts)
