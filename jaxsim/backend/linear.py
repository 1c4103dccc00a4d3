"""A linear solve that is safe to batch on a CPU.

JAX hands a batch of matrices to XLA's worker threads and waits for them. When the workers are
themselves the ones that wait, as with several devices, the process hangs. One matrix at a time is
solved in place.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import sequential_vmap
from jax.scipy.linalg import solve_triangular


def _substitute(factors: jax.Array, order: jax.Array, right: jax.Array, turned: bool) -> jax.Array:
    lower = functools.partial(solve_triangular, factors, lower=True, unit_diagonal=True)
    if not turned:
        return solve_triangular(factors, lower(right[order]))
    return lower(solve_triangular(factors, right, trans=1), trans=1)[jnp.argsort(order)]


def solve_linear(matrix: jax.Array, right: jax.Array) -> jax.Array:
    """`jnp.linalg.solve` for one matrix and several right-hand sides."""
    if jax.default_backend() != "cpu":
        return jnp.linalg.solve(matrix, right)
    factors, _, order = sequential_vmap(lambda each: lax.linalg.lu(each))(lax.stop_gradient(matrix))

    def solver(turned: bool) -> Callable[[Any, jax.Array], jax.Array]:
        substitute = sequential_vmap(lambda a, b, c: _substitute(a, b, c, turned))
        return lambda _, known: substitute(factors, order, known)

    return lax.custom_linear_solve(lambda x: matrix @ x, right, solver(False), solver(True))
