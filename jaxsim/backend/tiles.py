"""Spreading a batch over devices, and over tiles that stay in a CPU's cache."""

from collections.abc import Callable, Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import multihost_utils
from jax.sharding import Mesh, PartitionSpec

from jaxsim.checks import InputError, is_traced

_CPU_TILE = 256
_LARGE = 100_000  # aircraft on a device
LANES = 16  # float32 values in the widest CPU vector


class Batch(eqx.Module):
    """Named arguments, their leaves parted into each member's own and those that all share."""

    size: int = eqx.field(static=True)
    own: dict[str, Any]
    shared: dict[str, Any]

    @staticmethod
    def of(own: dict[str, Any]) -> "Batch":
        """A batch in which every leaf has the batch axis."""
        return Batch(len(jax.tree.leaves(own)[0]), own, jax.tree.map(lambda _: None, own))


def _layout(size: int, cpu_tile: int) -> tuple[int, int, int]:
    """Devices, tiles on each, and items in a tile."""
    # All or one: results that live on different sets of devices cannot meet in a later call.
    devices = jax.device_count() if size > 1 else 1
    each = -(-size // devices)
    if jax.default_backend() != "cpu" or each < LANES // 2:
        return devices, 1, each
    # Padding copies every input and output, so a large batch takes a tile that divides it.
    exact = [tile for tile in range(cpu_tile // 2, cpu_tile + 1) if each % tile == 0]
    if exact and each > _LARGE:
        tile = max(exact, key=lambda tile: (tile % LANES == 0, tile))
        return devices, each // tile, tile
    tiles = -(-each // cpu_tile)
    return devices, tiles, LANES * -(-each // (tiles * LANES))


def _viewed(leaf: Any) -> Any:
    """JAX shares a NumPy array out among CPU devices in place, and one of its own by copying."""
    if is_traced(leaf) or not eqx.is_inexact_array(leaf) or not isinstance(leaf, jax.Array):
        return leaf
    in_one_piece = len(leaf.devices()) == 1 and jax.default_backend() == "cpu"
    return np.asarray(leaf) if in_one_piece else leaf


def split_batch(parts: Mapping[str, Any], axes: Mapping[str, Any]) -> Batch:
    """`axes` says, for each leaf of `parts`, how many axes it has beyond one aircraft's."""
    sizes: dict[int, str] = {}
    for name, part in parts.items():
        for leaf, extra in zip(jax.tree.leaves(part), jax.tree.leaves(axes[name]), strict=True):
            if extra > 1:
                raise InputError(f"{name} has {extra} batch axes: reshape them into one")
            if extra and len(leaf) != 1:
                sizes.setdefault(len(leaf), name)
    if len(sizes) > 1 or 0 in sizes:
        found = ", ".join(f"{size} in {name}" for size, name in sizes.items())
        hint = " (a time series that all share has shape (1, steps))" * ("controls" in found)
        raise InputError(f"a batch needs one size, of 1 or more, but has {found}{hint}")
    size = next(iter(sizes), 1)
    own = jax.tree.map(
        lambda x, extra: _viewed(x) if extra and len(x) == size else None, parts, axes
    )
    shared = jax.tree.map(
        lambda x, extra: x if not extra else None if len(x) == size else x[0], parts, axes
    )
    return Batch(size, own, shared)


def extra_axes(tree: Any, own: int = 0) -> Any:
    return jax.tree.map(lambda leaf: np.ndim(leaf) - own, tree)


def map_batch(function: Callable[..., Any], batch: Batch, cpu_tile: int = _CPU_TILE) -> Any:
    """`function(**parts)` for each member of the batch, using every device."""

    def one(own: dict[str, Any]) -> Any:
        return function(**eqx.combine(own, batch.shared))

    if not jax.tree.leaves(batch.own):
        return jax.tree.map(lambda leaf: leaf[None], one(batch.own))
    return _spread(one, batch.own, batch.size, cpu_tile)


def on_host(tree: Any) -> Any:
    """As NumPy arrays, whole on every machine."""

    def whole(leaf: Any) -> np.ndarray:
        if isinstance(leaf, jax.Array) and not leaf.is_fully_addressable:
            return multihost_utils.process_allgather(leaf, tiled=True)
        return np.asarray(leaf)

    return jax.tree.map(whole, tree)


def _spread(function: Callable[[Any], Any], items: Any, size: int, cpu_tile: int) -> Any:
    devices, tiles, tile = _layout(size, cpu_tile)
    spare = devices * tiles * tile - size

    def padded(leaf: jax.Array) -> jax.Array:
        return jnp.concatenate([leaf, jnp.broadcast_to(leaf[-1:], (spare, *leaf.shape[1:]))])

    def on_one_device(items: Any) -> Any:
        if tiles == 1:
            return jax.vmap(function)(items)
        # `lax.map` could do this itself, but not with an empty leaf, as without engines.
        tiled = jax.tree.map(lambda leaf: leaf.reshape(tiles, tile, *leaf.shape[1:]), items)
        found = lax.map(jax.vmap(function), tiled)
        return jax.tree.map(lambda leaf: leaf.reshape(tiles * tile, *leaf.shape[2:]), found)

    if spare:
        items = jax.tree.map(padded, items)
    if devices == 1:
        results = on_one_device(items)
    else:
        mesh = Mesh(np.array(jax.devices()[:devices]), "batch")
        split = PartitionSpec("batch")
        sharded = jax.shard_map(
            on_one_device, mesh=mesh, in_specs=split, out_specs=split, check_vma=False
        )
        results = sharded(items)
    return jax.tree.map(lambda leaf: leaf[:size], results) if spare else results
