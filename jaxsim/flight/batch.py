"""Spreading a batch over devices, and over tiles that stay in a CPU's cache."""

import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, PartitionSpec

_CPU_TILE = int(os.environ.get("TILE", 64))
_LANES = 16  # float32 values in the widest CPU vector


def _layout(size: int) -> tuple[int, int, int]:
    """Devices, tiles on each, and items in a tile."""
    devices = min(jax.device_count(), size)
    each = -(-size // devices)
    if jax.default_backend() != "cpu" or each < _LANES // 2:
        return devices, 1, each
    tiles = -(-each // _CPU_TILE)
    return devices, tiles, _LANES * -(-each // (tiles * _LANES))


def map_batch(function: Callable[[Any], Any], items: Any, size: int) -> Any:
    """`jax.vmap(function)(items)` for `size` items, using every device."""
    devices, tiles, tile = _layout(size)
    spare = devices * tiles * tile - size

    def padded(leaf: jax.Array) -> jax.Array:
        return jnp.concatenate([leaf, jnp.broadcast_to(leaf[-1:], (spare, *leaf.shape[1:]))])

    def on_one_device(items: Any) -> Any:
        if tiles == 1:
            return jax.vmap(function)(items)
        return lax.map(function, items, batch_size=tile)

    if spare:
        items = jax.tree.map(padded, items)
    if devices == 1:
        results = on_one_device(items)
    else:
        mesh, split = Mesh(np.array(jax.devices()[:devices]), "batch"), PartitionSpec("batch")
        sharded = jax.shard_map(on_one_device, mesh=mesh, in_specs=split, out_specs=split, check_vma=False)
        results = sharded(items)
    return jax.tree.map(lambda leaf: leaf[:size], results) if spare else results
