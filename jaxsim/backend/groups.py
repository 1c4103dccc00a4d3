"""Batching a function whose intermediate arrays are large. Nothing here changes a value."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero

Tree = TypeVar("Tree")

_CACHED = 20_000  # numbers in one array of a group, so that a dozen such stay in a core's cache


def _grouped(
    function: Callable[..., Any], count: int, size: int, batched: list[bool], *leaves: Any
) -> Any:
    axes = [0 if each else None for each in batched]
    if size <= count:
        return jax.vmap(function, axes)(*leaves)

    def group(start: Any) -> Any:
        own = zip(leaves, batched, strict=True)
        parts = [lax.dynamic_slice_in_dim(x, start, count) if each else x for x, each in own]
        return jax.vmap(function, axes)(*parts)

    def fill(index: Any, found: Any) -> Any:
        start = index * count  # the last group is moved back to fit
        return jax.tree.map(
            lambda all, own: lax.dynamic_update_slice_in_dim(all, own, start, 0),
            found,
            group(start),
        )

    varying = [x for x, each in zip(leaves, batched, strict=True) if each]
    alike = jnp.array([(x == x[0]).all() for x in varying]).all()
    shapes = jax.eval_shape(group, 0)
    empty = jax.tree.map(lambda x: jnp.zeros((size, *x.shape[1:]), x.dtype), shapes)
    found = lax.fori_loop(0, jnp.where(alike, 1, -(-size // count)), fill, empty)
    return jax.tree.map(lambda x: jnp.where(alike, x[0], x), found)


def in_groups(function: Callable[..., Tree], *arguments: Any, numbers: int) -> Tree:
    """`function(*arguments)`, which closes over no traced value and works on arrays of `numbers`.

    Under `vmap` on a CPU, it takes a few members at a time, and only one if all are alike, as
    they are before their first event. Its derivative takes them all at once.
    """
    if jax.default_backend() != "cpu":
        return function(*arguments)
    leaves, structure = jax.tree.flatten(arguments)

    @jax.jit  # traced once, though each rule below asks again
    def plain(*leaves: Any) -> Any:
        return function(*jax.tree.unflatten(structure, leaves))

    grouped = jax.custom_batching.custom_vmap(plain)

    @grouped.def_vmap
    def _(size: int, batched: list[bool], *leaves: Any) -> tuple[Any, Any]:
        found = _grouped(plain, max(1, _CACHED // numbers), size, batched, *leaves)
        return found, jax.tree.map(lambda _: True, found)

    def derivative(values: Any, changes: Any) -> Any:
        moving = {n: x for n, x in enumerate(changes) if not isinstance(x, SymbolicZero)}

        def moved(own: dict[int, Any]) -> Any:
            return plain(*(own.get(n, value) for n, value in enumerate(values)))

        return jax.jvp(moved, ({n: values[n] for n in moving},), (moving,))

    whole = jax.custom_jvp(lambda *leaves: grouped(*leaves))
    whole.defjvp(derivative, symbolic_zeros=True)
    return whole(*leaves)
