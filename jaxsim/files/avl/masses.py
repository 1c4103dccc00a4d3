"""A .mass file: the units of both files, and the items that the aircraft is made of."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxsim.airframe.mass import inertia_matrix
from jaxsim.checks import InputError
from jaxsim.files.avl.lines import Lines

_POUND = 0.45359237
_UNITS = {
    "lunit": {"m": 1, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254},
    "munit": {"kg": 1, "g": 0.001, "slug": 14.59390294, "lb": _POUND, "oz": _POUND / 16},
}
_SPELLINGS = {
    "meter": "m", "metre": "m", "foot": "ft", "feet": "ft", "inch": "in", "inche": "in",
    "gram": "g", "kilogram": "kg", "lbm": "lb", "pound": "lb",
}  # fmt: skip
_COLUMNS = 10  # mass, x, y, z, Ixx, Iyy, Izz, Ixy, Ixz, Iyz


class Masses(NamedTuple):
    """In kg and m, and in AVL's axes."""

    length_unit: float  # m
    masses: np.ndarray  # (items,)
    positions: np.ndarray  # (items, 3)
    cg: np.ndarray
    inertia: np.ndarray  # (3, 3) about the CG


def _unit(lines: Lines, key: str, text: str) -> float:
    size = lines.numbers_in(text, "a number and a unit", 1)[0]
    name = [*text.lower().split(), ""][1]
    name = _SPELLINGS.get(name.removesuffix("s"), name.removesuffix("s"))
    if name not in _UNITS[key] or size <= 0:
        units = ", ".join(_UNITS[key])
        raise lines.fault(f"{key.capitalize()} needs a size above 0 and one of {units}")
    return size * _UNITS[key][name]


def _row(lines: Lines, text: str, needed: int, missing: float) -> np.ndarray:
    numbers = lines.numbers_in(text, "mass x y z, and then Ixx Iyy Izz Ixy Ixz Iyz", needed)
    return np.array([*numbers, *[missing] * _COLUMNS][:_COLUMNS])


def read_masses(path: Path, notes: list[str]) -> Masses:
    lines = Lines(path)
    units = {}
    factors = np.ones(_COLUMNS)
    offsets = np.zeros(_COLUMNS)
    rows = []
    while lines:
        line = lines.text("an item")
        if setting := re.fullmatch(r"(lunit|munit|tunit|g|rho)\s*=\s*(.*)", line, re.IGNORECASE):
            if (key := setting[1].lower()) in _UNITS:
                units[key] = _unit(lines, key, setting[2])
            elif key != "tunit":
                notes.append("g and rho are left out: a flight has its own gravity and air.")
        elif line[0] == "*":
            factors = _row(lines, line[1:], 1, 1.0)
        elif re.match(r"\+\s", line):
            offsets = _row(lines, line[1:], 1, 0.0)
        else:
            rows.append(_row(lines, line, 4, 0.0) * factors + offsets)
    for key, names in _UNITS.items():
        if key not in units:
            notes.append(
                f"There is no {key.capitalize()}, so it is taken as 1 {next(iter(names))}."
            )
    length = units.get("lunit", 1.0)
    mass = units.get("munit", 1.0)
    items = np.array(rows).reshape(-1, _COLUMNS) * [mass, *[length] * 3, *[mass * length**2] * 6]
    masses = items[:, 0]
    if masses.sum() <= 0:
        raise InputError("the items' masses must add up to more than 0")
    cg = masses @ items[:, 1:4] / masses.sum()
    arms = items[:, 1:4] - cg
    second = (masses * arms.T) @ arms
    inertia = inertia_matrix(items[:, 4:].sum(0)) + second.trace() * np.eye(3) - second
    return Masses(length, masses, items[:, 1:4], cg, inertia)
