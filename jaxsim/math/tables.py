"""Multilinear tables on one shared grid, with arguments held at the ends of their axes.

Fetching from a table costs more than anything else in a step, so it is split in two: `fetch`
finds the cell and reads its polynomial once, and `evaluate` serves every stage of the step.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim.backend.fusion import once
from jaxsim.checks import InputError
from jaxsim.math.scalars import Scalar, clip, total
from jaxsim.math.trees import select

MOST_GRID_POINTS = 1_000_000


class Table(NamedTuple):
    """One table on its own knots, as read from a file."""

    knots: dict[str, np.ndarray]  # by variable, in the order of the values' axes
    values: np.ndarray

    def resampled(self, grid: Mapping[str, Sequence[float]]) -> np.ndarray:
        """The values on `grid`, which has at least this table's variables."""
        if math.prod(map(len, grid.values())) > MOST_GRID_POINTS:
            raise InputError(
                f"the tables over {', '.join(grid)} have more than {MOST_GRID_POINTS} points on "
                "their common grid: let them share their knots"
            )
        values = self.values
        for axis, (variable, knots) in enumerate(self.knots.items()):
            weights = [np.interp(grid[variable], knots, unit) for unit in np.eye(len(knots))]
            values = np.moveaxis(np.tensordot(values, weights, (axis, 0)), -1, axis)
        own = list(self.knots)
        values = values.transpose([own.index(name) for name in grid if name in own])
        values = values.reshape([len(grid[name]) if name in own else 1 for name in grid])
        return np.broadcast_to(values, [len(knots) for knots in grid.values()])

    def at(self, fixed: Mapping[str, float]) -> "Table":
        """The table with some of its variables held."""
        grid = {
            name: [fixed[name]] if name in fixed else list(self.knots[name]) for name in self.knots
        }
        free = {name: knots for name, knots in self.knots.items() if name not in fixed}
        return Table(free, self.resampled(grid).reshape([len(knots) for knots in free.values()]))


def shared_grid(tables: Sequence[Table]) -> dict[str, list[float]]:
    """Every knot of every table, so that resampling changes no value anywhere."""
    grid: dict[str, set[float]] = {}
    for table in tables:
        for variable, knots in table.knots.items():
            grid.setdefault(variable, set()).update(np.round(knots, 12).tolist())
    return {variable: sorted(grid[variable]) for variable in sorted(grid)}


def weighted_sum(weights: Sequence[float], tables: Sequence[Table]) -> Table:
    grid = shared_grid(tables)
    values = sum(w * table.resampled(grid) for w, table in zip(weights, tables, strict=True))
    return Table({name: np.array(knots) for name, knots in grid.items()}, np.asarray(values))


class Cell(NamedTuple):
    """The part of a set of tables around one point."""

    corner: dict[str, Scalar]  # each variable's knot below the point
    inverse_width: dict[str, Scalar]
    polynomials: dict[str, list[Scalar]]  # per table, coefficients in the cell's fractions


class Block(eqx.Module):
    """The tables that depend on the same variables, side by side along the last axis."""

    variables: tuple[str, ...] = eqx.field(static=True)
    names: tuple[str, ...] = eqx.field(static=True)
    values: Any  # an array over the variables' knots, then the tables


class Tables(eqx.Module):
    grid: tuple[tuple[str, tuple[float, ...]], ...] = eqx.field(static=True)
    blocks: tuple[Block, ...]

    @staticmethod
    def pack(tables: Mapping[str, Table]) -> "Tables":
        grid = shared_grid(list(tables.values()))
        groups: dict[tuple[str, ...], dict[str, np.ndarray]] = {}
        for name, table in tables.items():
            own = {variable: grid[variable] for variable in sorted(table.knots)}
            groups.setdefault(tuple(own), {})[name] = table.resampled(own)
        blocks = (
            Block(variables, tuple(group), np.stack(list(group.values()), -1))
            for variables, group in groups.items()
        )
        return Tables(tuple((name, tuple(knots)) for name, knots in grid.items()), tuple(blocks))

    def fetch(self, point: Mapping[str, Scalar]) -> Cell:
        index = {}
        corner = {}
        inverse_width = {}
        for variable, knots in self.grid:
            found = _locate(lax.stop_gradient(point[variable]), knots)
            index[variable], corner[variable], inverse_width[variable] = found
        polynomials: dict[str, list[Scalar]] = {}
        for block in self.blocks:
            corners = _read_corners(block.values, [index[name] for name in block.variables])
            polynomials.update(zip(block.names, map(_polynomial, corners), strict=True))
        return Cell(corner, inverse_width, polynomials)

    def evaluate(self, cell: Cell, point: Mapping[str, Scalar]) -> dict[str, Scalar]:
        """Every table's value. Just outside the cell, its polynomial is continued."""
        fraction = {
            name: (clip(point[name], knots[0], knots[-1]) - cell.corner[name])
            * cell.inverse_width[name]
            for name, knots in self.grid
        }
        fraction = once(fraction)
        return {
            name: _horner(cell.polynomials[name], [fraction[v] for v in block.variables])
            for block in self.blocks
            for name in block.names
        }


def table_leaves(tree: Any) -> set[int]:
    """The indices of the leaves that hold tables' values."""
    parts = jax.tree.leaves(tree, is_leaf=lambda part: isinstance(part, Block))
    return {index for index, part in enumerate(parts) if isinstance(part, Block)}


def _locate(value: Scalar, knots: tuple[float, ...]) -> tuple[Scalar, Scalar, Scalar]:
    """The cell's index, lower knot and inverse width, by arithmetic on each evenly spaced run."""
    found = None
    start = 0
    for _, run in itertools.groupby(np.diff(knots), key=lambda width: f"{width:.8g}"):
        cells = len(list(run))
        width = (knots[start + cells] - knots[start]) / cells
        within = jnp.floor((value - knots[start]) * (1 / width))
        within = jnp.where(within > 0, jnp.minimum(within, cells - 1), 0)  # NaN lands in cell 0
        here = (start + within, knots[start] + within * width, jnp.full_like(within, 1 / width))
        found = here if found is None else select(value >= knots[start], here, found)
        start += cells
    assert found is not None
    return found[0].astype(jnp.int32), found[1], found[2]


@jax.jit(inline=True)  # traced once, not by each of its users
def _read_corners(values: jax.Array, index: Sequence[Scalar]) -> list[list[Scalar]]:
    """Per table of a block, its values at the cell's corners, the last variable fastest."""
    strides = [math.prod(values.shape[axis + 1 :]) for axis in range(len(index))]
    offsets = [int(np.dot(ends, strides)) for ends in itertools.product((0, 1), repeat=len(index))]
    first = once(total([i * s for i, s in zip(index, strides, strict=True)] or [jnp.int32(0)]))
    # Already in range; saying so lets LLVM drop XLA's own check on each element.
    first = jnp.clip(first, 0, values.size - offsets[-1] - values.shape[-1])
    flat = jnp.ravel(values)

    def read(offset: int) -> Scalar:
        return flat.at[first + offset].get(mode="promise_in_bounds", wrap_negative_indices=False)

    return [[read(offset + column) for offset in offsets] for column in range(values.shape[-1])]


def _polynomial(corners: list[Scalar]) -> list[Scalar]:
    half = len(corners) // 2
    if not half:
        return corners
    low = corners[:half]
    high = corners[half:]
    return _polynomial(low) + _polynomial([b - a for a, b in zip(low, high, strict=True)])


def _horner(polynomial: list[Scalar], fractions: list[Scalar]) -> Scalar:
    if not fractions:
        return polynomial[0]
    half = len(polynomial) // 2
    first, *rest = fractions
    return _horner(polynomial[:half], rest) + first * _horner(polynomial[half:], rest)
