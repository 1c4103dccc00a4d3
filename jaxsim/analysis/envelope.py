"""The survivable envelope: where a damaged aircraft still trims, and how well."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage
from jaxsim.analysis.linear import linearize
from jaxsim.analysis.modes import airframe_matrix
from jaxsim.analysis.trim import Trim, trim
from jaxsim.arguments import checked
from jaxsim.checks import InputError

MOST_POINTS = 250_000
_RESOLUTION = 0.05  # m/s, of the lowest airspeed


class Envelope(NamedTuple):
    """Grids are (sizes, airspeeds), and NaN where there is no trim."""

    airspeeds: np.ndarray  # m/s
    sizes: np.ndarray
    trimmed: np.ndarray
    margin: np.ndarray  # the least share of travel that any working surface has left
    throttle: np.ndarray
    alpha: np.ndarray  # rad
    beta: np.ndarray  # rad
    least_stable_root: np.ndarray  # complex, 1/s
    lowest_airspeed: np.ndarray  # (sizes,) m/s; NaN if it trims at none of the airspeeds


@checked()
def envelope(
    aircraft: Aircraft,
    damage_of: Callable[[Any], Damage],
    *,
    airspeeds: Sequence[float] | np.ndarray,
    sizes: Sequence[float] | np.ndarray,
    altitude: float,
    **steady: Any,
) -> Envelope:
    """Trim over a grid. `damage_of` turns an array of sizes into a batch of damage.

    For example `lambda size: make_damage(f16, {"left_tip": size})`. Other options go to `trim`.
    """
    speeds = np.unique(np.asarray(airspeeds, float))
    sizes = np.asarray(sizes, float).ravel()
    shape = (len(sizes), len(speeds))
    if len(speeds) < 2 or not 0 < shape[0] * shape[1] <= MOST_POINTS:
        raise InputError(f"give two airspeeds or more, and at most {MOST_POINTS} points in all")
    if not callable(damage_of):
        raise InputError("damage_of must be a function from sizes to make_damage's result")
    damage = damage_of(np.repeat(sizes, len(speeds)))

    def trims_at(grid: np.ndarray) -> tuple[Trim, np.ndarray]:
        points = trim(aircraft, np.broadcast_to(grid, shape).ravel(), altitude, damage, **steady)
        inside = np.asarray(points.converged) & (np.asarray(points.state.out_of_range) == 0)
        return points, inside.reshape(shape)

    points, trimmed = trims_at(speeds)
    _, matrices = airframe_matrix(_linear_models(aircraft, jax.device_get(points)))
    roots = np.linalg.eigvals(np.where(trimmed.reshape(-1, 1, 1), matrices, 0))
    worst = roots[np.arange(len(roots)), roots.real.argmax(-1)]
    u, v, w = jax.device_get(points.state.velocity)
    found = (
        points.margin,
        points.controls.throttle,
        np.arctan2(w, u),
        np.arctan2(v, np.hypot(u, w)),
    )
    margin, throttle, alpha, beta, root = [
        np.where(trimmed, np.reshape(values, shape), np.nan)
        for values in (*jax.device_get(found), worst.real + 1j * np.abs(worst.imag))
    ]

    # Search below the slowest trim on grids of the same shape, so that nothing compiles again.
    first = trimmed.argmax(1)
    fast = speeds[first]
    slow = np.where(first > 0, speeds[first - 1], 0.1)
    while (fast - slow).max() > _RESOLUTION:
        between = np.linspace(slow, fast, len(speeds) + 2, axis=1)
        inside = np.pad(trims_at(between[:, 1:-1])[1], ((0, 0), (0, 1)), constant_values=True)
        slow, fast = (between[np.arange(len(sizes)), inside.argmax(1) + end] for end in (0, 1))
    return Envelope(
        speeds,
        sizes,
        trimmed,
        margin,
        throttle,
        alpha,
        beta,
        root,
        np.where(trimmed.any(1), fast, np.nan),
    )


@jax.jit
def _linear_models(aircraft: Aircraft, points: Trim) -> Any:
    return jax.lax.map(lambda point: linearize(aircraft, point), points)
