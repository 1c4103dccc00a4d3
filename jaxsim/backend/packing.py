"""A pytree as one flat array of each type."""

import math
from typing import Any

import jax
import jax.numpy as jnp


class Packing:
    def __init__(self, example: Any) -> None:
        self._leaves, self._structure = jax.tree.flatten(example)
        self._types = sorted({leaf.dtype for leaf in self._leaves}, key=str)

    def pack(self, tree: Any, xp: Any = jnp) -> tuple[Any, ...]:
        pairs = list(zip(self._leaves, jax.tree.leaves(tree), strict=True))
        return tuple(
            xp.concatenate([xp.ravel(x) for like, x in pairs if like.dtype == kind], dtype=kind)
            for kind in self._types
        )

    def unpack(self, packed: tuple[Any, ...]) -> Any:
        arrays = dict(zip(self._types, packed, strict=True))
        used = dict.fromkeys(self._types, 0)
        leaves = []
        for like in self._leaves:
            start = used[like.dtype]
            size = math.prod(like.shape)
            leaves.append(arrays[like.dtype][start : start + size].reshape(like.shape))
            used[like.dtype] += size
        return jax.tree.unflatten(self._structure, leaves)
