"""Roots of a few equations in more unknowns, within bounds, by a list of attempts.

Each attempt is a projected Levenberg-Marquardt search along the directions that it allows, taking
the shortest step where they leave a choice. It is one loop, so it runs under `vmap`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxsim.backend.fusion import once
from jaxsim.math.scalars import Scalar, total
from jaxsim.math.trees import row, select

_MOST_ITERATIONS = 40  # of one attempt
_MOST_STALLS = 4
_POLISHING_STEPS = 2
_FIRST_DAMPING = 1e-3
_LEAST_DAMPING = 1e-7
_CLEARLY_BETTER = 0.25  # a later failure replaces an earlier one only at this share of its cost


class Attempts(NamedTuple):
    start: jax.Array  # (attempts, unknowns)
    continues: jax.Array  # (attempts,) whether it starts from the last one's end instead
    directions: jax.Array  # (attempts, unknowns, directions)


class Root(NamedTuple):
    """A root, or else the point nearest to being one."""

    point: jax.Array  # (unknowns,)
    residual: jax.Array  # (equations,)
    jacobian: jax.Array  # (equations, unknowns), by finite differences
    attempt: Scalar

    @property
    def cost(self) -> Scalar:
        return (self.residual**2).sum()


class _Search(NamedTuple):
    best: Root
    current: Root
    trial: jax.Array
    damping: Scalar
    iterations: Scalar
    stalls: Scalar
    polished: Scalar


def _product(a: jax.Array, b: jax.Array) -> jax.Array:
    """a·b for a matrix a, term by term: tiny matrices lose by a library call, and a GPU rounds."""
    columns = a.T if b.ndim == 1 else a.T[..., None]
    return once(total([column * entry for column, entry in zip(columns, b, strict=True)]))


def _solve_definite(matrix: jax.Array, right: jax.Array) -> jax.Array:
    """Gauss-Jordan, which needs no pivoting here. LAPACK takes longer to call than this to run."""
    size = len(matrix)
    both = jnp.column_stack([matrix, right])
    for index in range(size):
        pivot = both[index] / both[index, index]
        eliminated = both - both[:, index, None] * pivot
        both = once(jnp.where(jnp.arange(size)[:, None] == index, pivot, eliminated))
    return both[:, size:].reshape(right.shape)


def shortest_step(jacobian: jax.Array, directions: jax.Array, change: Any, damping: Scalar) -> Any:
    """The step along `directions` that comes closest to making this change of the residual."""
    reduced = _product(jacobian, directions)
    normal = _product(reduced, reduced.T) + damping * jnp.eye(len(reduced))
    return _product(directions, _product(reduced.T, _solve_definite(normal, change)))


def _probed(function: Callable, point: jax.Array, high: jax.Array, attempt: Scalar) -> Root:
    # Differences compile the function once, and look across the kinks of a table.
    size = 2 * jnp.finfo(point.dtype).eps ** 0.5
    nudges = jnp.where(point + size > high, -size, size)
    values = lax.map(function, point + jnp.eye(len(point) + 1, len(point), -1) * nudges)
    return Root(point, values[0], (values[1:] - values[0]).T / nudges, attempt)


def _next_trial(
    at: Root, directions: jax.Array, low: jax.Array, high: jax.Array, damping: Scalar
) -> jax.Array:
    def outward(step: jax.Array) -> jax.Array:
        return ((at.point <= low) & (step < 0)) | ((at.point >= high) & (step > 0))

    def step_without(frozen: jax.Array) -> jax.Array:
        return shortest_step(at.jacobian, directions * ~frozen[:, None], -at.residual, damping)

    downhill = -_product(directions, _product(directions.T, _product(at.jacobian.T, at.residual)))
    frozen = outward(downhill)
    step = step_without(frozen | outward(step_without(frozen)))
    return jnp.clip(at.point + step / jnp.maximum(jnp.abs(step).max(), 1), low, high)


def find_root(
    function: Callable[[jax.Array], jax.Array],
    attempts: Attempts,
    low: jax.Array,
    high: jax.Array,
    tolerance: float,
    thorough: Scalar = True,
) -> Root:
    """The first root that an attempt finds; if not `thorough`, only the first is made.

    Unknowns are scaled so that 1 is a long step.
    """
    count = jnp.where(thorough, len(attempts.start), 1).astype(jnp.int32)
    zero = jnp.int32(0)

    def begin(best: Root, attempt: Scalar, last: jax.Array) -> _Search:
        start, continues, _ = row(attempts, jnp.minimum(attempt, count - 1))
        trial = jnp.clip(jnp.where(continues, last, start), low, high)
        unknown = Root(trial, jnp.full_like(best.residual, jnp.inf), best.jacobian, attempt)
        return _Search(best, unknown, trial, jnp.asarray(_FIRST_DAMPING, float), zero, zero, zero)

    def iterate(search: _Search) -> _Search:
        attempt = search.current.attempt
        before = search.current.cost
        tried = _probed(function, search.trial, high, attempt)
        better = tried.cost < before
        current = select(better, tried, search.current)
        damping = jnp.where(better, 0.1 * search.damping, 10 * search.damping + 1e-4)
        damping = jnp.maximum(damping, _LEAST_DAMPING)
        trial = _next_trial(current, attempts.directions[attempt], low, high, damping)
        stalls = jnp.where(tried.cost < 0.99 * before, 0, search.stalls + 1 + better)
        solved = current.cost < tolerance**2
        onward = _Search(
            search.best,
            current,
            trial,
            damping,
            search.iterations + 1,
            stalls,
            search.polished + solved,
        )

        spent = (onward.iterations >= _MOST_ITERATIONS) | (stalls > 2 * _MOST_STALLS - 2)
        best = select(
            solved | (current.cost < _CLEARLY_BETTER * search.best.cost), current, search.best
        )
        after = begin(best, jnp.where(solved, count, attempt + 1), current.point)
        return select(jnp.where(solved, onward.polished > _POLISHING_STEPS, spent), after, onward)

    first = attempts.start[0]
    residual = jnp.full(jax.eval_shape(function, first).shape, jnp.inf, float)
    nothing = Root(first, residual, jnp.zeros((len(residual), len(first))), zero)
    search = begin(nothing, zero, first)
    return lax.while_loop(lambda search: search.current.attempt < count, iterate, search).best
