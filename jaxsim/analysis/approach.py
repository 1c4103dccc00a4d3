"""How slowly an aircraft can be flown when its damage is uncertain."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage
from jaxsim.analysis.envelope import MOST_POINTS
from jaxsim.analysis.trim import Trim, trim
from jaxsim.arguments import checked
from jaxsim.checks import InputError, require_within
from jaxsim.math.scalars import ratio
from jaxsim.math.trees import row
from jaxsim.model.airflow import Airflow
from jaxsim.model.component import lift_direction
from jaxsim.model.condition import condition_of
from jaxsim.model.dynamics import Dynamics
from jaxsim.model.motion import body_velocity

_ANGLES = 12  # of attack, from the trim's to the stall, at which the greatest lift is sought


class Approach(NamedTuple):
    """Grids are (damages, airspeeds), and NaN where there is no trim."""

    airspeeds: np.ndarray  # m/s
    trim_probability: np.ndarray  # (airspeeds,) that the flight asked for trims
    margin_probability: np.ndarray  # (airspeeds,) that it trims and keeps both margins
    control_margin: np.ndarray  # the least share of travel that any working surface has left
    stall_margin: np.ndarray  # the airspeed over the speed at which that aircraft stalls
    speed: float  # m/s: the lowest that keeps both margins with the confidence asked; else NaN
    gliding: bool  # whether the margins are those of a glide, since it cannot fly level


@jax.jit
def _stall_margins(aircraft: Aircraft, points: Trim) -> jax.Array:
    """The square root of the greatest lift over the trim's, with the surfaces where they stand."""

    def margin(point: Trim) -> jax.Array:
        dynamics = Dynamics(aircraft, condition_of(aircraft, point.damage), point.environment)
        motion = point.state.motion
        flow = dynamics.flow(motion, 0.0)

        def lift(alpha: jax.Array) -> jax.Array:
            velocity = body_velocity(flow.airspeed, alpha, flow.beta)
            now = dynamics.instant(motion._replace(velocity=velocity), 0.0)
            return Airflow().loads(now).force.dot(lift_direction(now.flow))

        stall = jnp.maximum(aircraft.aerodynamics.stall_angles(aircraft)[1], flow.alpha)
        lifts = jax.vmap(lift)(jnp.linspace(flow.alpha, stall, _ANGLES))
        return jnp.sqrt(jnp.abs(ratio(lifts.max(), lifts[0])))

    return jax.lax.map(margin, points)


@checked()
def approach(
    aircraft: Aircraft,
    damages: Damage,
    *,
    airspeeds: Sequence[float] | np.ndarray,
    altitude: float,
    control_margin: float = 0.25,
    stall_margin: float = 1.3,
    confidence: float = 0.95,
    **steady: Any,
) -> Approach:
    """The chance of a trim at each airspeed, and the lowest speed that keeps two margins.

    `damages` is a batch of equally likely states, such as a diagnosis's `damages`. Every working
    surface must keep `control_margin` of its travel, and the speed must be `stall_margin` times
    the damaged aircraft's stalling speed. Other options go to `trim`.
    """
    require_within("control_margin", control_margin, 0, 1, "give a share of the travel")
    require_within("stall_margin", stall_margin, 1, 3, "1.3 is 30 % above the stalling speed")
    require_within("confidence", confidence, 0.01, 1, "give a probability, as in 0.95")
    speeds = np.unique(np.asarray(airspeeds, float))
    count = np.size(damages.mass_delta)
    if len(speeds) < 2 or count * len(speeds) > MOST_POINTS:
        raise InputError(f"give two airspeeds or more, and at most {MOST_POINTS} points in all")
    batch = damages if np.ndim(damages.mass_delta) else row(damages, None)
    repeated = jax.tree.map(lambda field: np.repeat(field, len(speeds), axis=0), batch)

    def margins(grid: np.ndarray, steady: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        points = trim(aircraft, np.tile(grid, count), altitude, repeated, **steady)
        points = jax.device_get(points)
        inside = points.converged & (points.state.out_of_range == 0)
        found = np.where(inside, [points.margin, _stall_margins(aircraft, points)], np.nan)
        return found[0].reshape(count, -1), found[1].reshape(count, -1)

    def chance(control: np.ndarray, stall: np.ndarray) -> np.ndarray:
        return ((control >= control_margin) & (stall >= stall_margin)).mean(0)

    grids = margins(speeds, steady)
    trimmed = np.isfinite(grids[0]).mean(0)
    gliding = False
    if trimmed.max() < confidence and steady.get("throttle") is None:
        glide = steady | {"throttle": 0.0, "climb_angle": None}
        glides = margins(speeds, glide)
        if gliding := bool(chance(*glides).max() > chance(*grids).max()):
            steady = glide
            grids = glides

    speed = np.nan
    if (safe := np.flatnonzero(chance(*grids) >= confidence)).size:
        # On a grid of the same shape, so that nothing compiles again.
        below = speeds[safe[0] - 1] if safe[0] else speeds[0] / len(speeds)
        finer = np.linspace(below, speeds[safe[0]], len(speeds))
        speed = finer[chance(*margins(finer, steady)) >= confidence].min(initial=finer[-1])
    return Approach(speeds, trimmed, chance(*grids), *grids, float(speed), gliding)
