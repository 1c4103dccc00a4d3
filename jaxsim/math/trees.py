"""Masked updates and selection over pytrees."""

from functools import reduce
from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax

from jaxsim.math.scalars import Scalar

Tree = TypeVar("Tree")

# Up to here, choosing among rows by comparison beats a gather and its scattered gradient.
_MOST_ROWS_COMPARED = 6


def select(condition: Scalar, chosen: Tree, otherwise: Tree) -> Tree:
    """`jnp.where` on every leaf. Leaves that both trees share pass through untouched."""
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), chosen, otherwise)


def add_scaled(tree: Tree, factor: Scalar, change: Tree) -> Tree:
    return jax.tree.map(lambda value, slope: value + factor * slope, tree, change)


def finite_part(tree: Tree) -> tuple[Tree, Scalar]:
    """The tree with zero for each non-finite number, and whether there were none."""
    checks = [jnp.asarray(True)]

    def cleaned(leaf: Any) -> Any:
        if not jnp.issubdtype(jnp.result_type(leaf), jnp.floating):
            return leaf
        finite = jnp.isfinite(leaf)
        checks.append(finite.all())
        return jnp.where(finite, leaf, 0)

    return jax.tree.map(cleaned, tree), reduce(jnp.logical_and, checks)


def as_floats(tree: Tree) -> Tree:
    """Users write 150 for 150.0."""
    return jax.tree.map(lambda leaf: leaf if eqx.is_inexact_array(leaf) else leaf * 1.0, tree)


def in_working_precision(tree: Tree) -> Tree:
    """Inside `jit`: every float as the default float type, whenever it was made."""
    return jax.tree.map(lambda x: jnp.asarray(x, float) if eqx.is_inexact_array(x) else x, tree)


def row(stacked: Tree, index: Any) -> Tree:
    return jax.tree.map(lambda leaf: leaf[index], stacked)


class Rows:
    """A stacked pytree, prepared outside a loop for choosing one row inside it."""

    def __init__(self, stacked: Any) -> None:
        count = len(jax.tree.leaves(stacked)[0])
        self._stacked = stacked
        self._rows = [row(stacked, i) for i in range(count)] if count <= _MOST_ROWS_COMPARED else []

    def __getitem__(self, index: Scalar) -> Any:
        if not self._rows:
            return row(self._stacked, index)
        if len(self._rows) == 1:
            return self._rows[0]
        return jax.tree.map(lambda *cases: lax.select_n(index, *cases), *self._rows)
