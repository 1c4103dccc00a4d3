"""`once`: have XLA work a value out once, instead of again inside each of its users.

On a CPU, XLA copies cheap arithmetic into every consumer, which multiplies both the work and
the compile time of a formula with many outputs. It drops `optimization_barrier` before it does
so, but it never copies a division. So `once` lowers to a division by a 1 that stays hidden
until fusion is over, and that LLVM then removes. It changes no value on any platform.
"""

from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

Tree = TypeVar("Tree")


def _divided_by_one(value: jax.Array) -> jax.Array:
    return lax.div(value, lax.optimization_barrier(jnp.ones_like(value)))


_once = Primitive("once")
_once.def_impl(lambda value: value)
_once.def_abstract_eval(lambda value: value)
ad.deflinear2(_once, lambda cotangent, _: [_once.bind(cotangent)])
batching.defvectorized(_once)
mlir.register_lowering(_once, lambda _, value: [value])
mlir.register_lowering(_once, mlir.lower_fun(_divided_by_one, multiple_results=False), "cpu")


def once(tree: Tree) -> Tree:
    def mark(leaf: Any) -> Any:
        if not isinstance(leaf, jax.core.Tracer):
            return leaf
        if leaf.dtype == bool:
            return _once.bind(leaf.astype(jnp.float32)) > 0
        return _once.bind(leaf)

    return jax.tree.map(mark, tree)
