"""Masked updates and selection over pytrees."""

from collections.abc import Callable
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


def interpolated(share: Scalar, first: Tree, last: Tree) -> Tree:
    """A share of the way from one tree to another. A truth value must hold at both ends."""

    def between(a: Any, b: Any) -> Any:
        return a & b if jnp.result_type(a) == jnp.bool_ else a + share * (b - a)

    return jax.tree.map(between, first, last)


def as_pytree(tree: Tree) -> Tree:
    """With its functions made part of its structure, so that `jax.jit` takes it."""
    return jax.tree.map(lambda leaf: jax.tree_util.Partial(leaf) if callable(leaf) else leaf, tree)


def over_batch(function: Callable[..., Tree], *arguments: Any) -> Tree:
    """A function of scalars, on arguments whose numbers broadcast to any shape."""
    shape = jnp.broadcast_shapes(*map(jnp.shape, jax.tree.leaves(arguments)))
    if not shape:
        return function(*arguments)
    flat = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, shape).ravel(), arguments)
    results = jax.vmap(function)(*flat)
    return jax.tree.map(lambda leaf: leaf.reshape(shape + leaf.shape[1:]), results)


class Rows(eqx.Module):
    """A stacked pytree, prepared outside a loop for choosing one row inside it."""

    stacked: Any
    rows: tuple[Any, ...]

    @staticmethod
    def of(stacked: Any) -> "Rows":
        count = len(jax.tree.leaves(stacked)[0])
        if count > _MOST_ROWS_COMPARED:
            return Rows(stacked, ())
        return Rows(None, tuple(row(stacked, index) for index in range(count)))

    def __getitem__(self, index: Scalar) -> Any:
        if not self.rows:
            return row(self.stacked, index)
        if len(self.rows) == 1:
            return self.rows[0]
        return jax.tree.map(lambda *cases: lax.select_n(index, *cases), *self.rows)
