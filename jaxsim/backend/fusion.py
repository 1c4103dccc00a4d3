"""Steering how XLA's CPU compiler groups arithmetic. Nothing here changes a value.

`once`: XLA copies cheap arithmetic into every consumer, which multiplies both the work and
the compile time of a formula with many outputs. It drops `optimization_barrier` before it does
so, but it never copies a division. So `once` lowers to a division by a 1 that stays hidden
until fusion is over, and that LLVM then removes.

`one_kernel`: XLA dispatches each small group of operations on its own, which for one aircraft
costs ten times the arithmetic.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import xla_metadata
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


def one_kernel(function: Callable[..., Tree]) -> Callable[..., Tree]:
    """The function, compiled as one piece on a CPU.

    JAX 0.10 cannot be asked for that, but after `configure()` does it to every loop.
    """
    marked = getattr(xla_metadata, "xla_metadata_call", None)
    if marked is None or jax.default_backend() != "cpu":
        return function
    return marked(function, xla_cpu_small_call="true", inlineable="false")


def as_one_kernel(function: Callable[[Tree], Tree], tree: Tree, traced: jax.Array) -> Tree:
    """`function(tree)` as one kernel, which JAX 0.10 makes only of a loop.

    XLA cannot see that this one runs once, since that seems to depend on the `traced` number. It
    moves nothing out of a branch.
    """

    def run(index: jax.Array, last: Tree) -> Tree:
        return lax.cond(index == 0, lambda: function(last), lambda: last)

    runs = 1 + (traced > jnp.inf)
    return one_kernel(lambda: lax.fori_loop(0, runs, run, tree))()


def short_scan(body: Callable[[Tree, Any], tuple[Tree, None]], carry: Tree, rows: Any) -> Tree:
    """The last carry of a scan over a few rows.

    On a CPU it stays a loop, which compiles faster and keeps XLA from redoing one round in the
    next. A GPU would write the carry to memory after each round, so there it is written out.
    """
    if jax.default_backend() == "cpu":
        return lax.scan(body, carry, rows)[0]
    leaves, structure = jax.tree.flatten(rows)
    for values in zip(*leaves, strict=True):
        carry, _ = body(carry, jax.tree.unflatten(structure, values))
    return carry
