"""Trim: steady flight, intact or damaged, or the reason why there is none."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.analysis.balance import FLIGHT_UNKNOWNS, LATERAL_CHOICES, Balance, Request
from jaxsim.arguments import checked, surface_angles
from jaxsim.checks import InputError, require_known, require_within
from jaxsim.flight.advance import outside_range
from jaxsim.flight.batch import Batch, extra_axes, extra_damage_axes, map_batch, split_batch
from jaxsim.flight.state import State, require_flight_point
from jaxsim.math.roots import find_root, shortest_step
from jaxsim.math.rotations import Quaternion
from jaxsim.math.scalars import Scalar, ratio
from jaxsim.math.trees import as_floats, in_working_precision, row
from jaxsim.model.condition import condition_of
from jaxsim.model.controls import Controls
from jaxsim.model.dynamics import Dynamics
from jaxsim.model.environment import Environment
from jaxsim.summary import Summarised, Summary, Table, for_people

RESIDUAL_AXES = ("x_m_s2", "y_m_s2", "z_m_s2", "roll_rad_s2", "pitch_rad_s2", "yaw_rad_s2")
_TOLERANCE = 2e-5  # g
_CPU_TILE = 32


class NoTrimError(InputError):
    """The steady flight that something needs does not exist."""


class Trim(Summarised, eqx.Module):
    """An equilibrium, or if not `converged` the point that comes nearest to one."""

    state: State
    controls: Controls
    damage: Damage
    environment: Environment
    converged: jax.Array
    residual: jax.Array  # (6,) the acceleration left along and about the body axes, in SI
    margin: jax.Array  # the least share of travel that any working surface has left, 0 to 1
    at_limit: dict[str, jax.Array]  # per unknown: −1 at its lower limit, 1 at its upper, else 0
    powerless: dict[str, jax.Array]  # per control: whether moving it does nothing

    def binding(self) -> list[str]:
        """The limits that one trim stands against, in words."""
        powerless = [name for name, dead in self.powerless.items() if dead]
        limits = [
            f"{name} is at its {'upper' if side > 0 else 'lower'} limit"
            for name, side in self.at_limit.items()
            if side and name not in powerless
        ]
        limits += [f"{name} has no effect" for name in powerless]
        return limits or (
            [] if self.converged else ["the airframe can make no more lift or moment"]
        )

    def explanation(self) -> str:
        if self.converged:
            return "trimmed"
        left = zip(RESIDUAL_AXES, np.asarray(self.residual), strict=True)
        residual = ", ".join(f"{axis} {value:.3g}" for axis, value in left)
        return f"no trim exists: {'; '.join(self.binding())}. Acceleration left: {residual}"

    def summary(self) -> Summary:
        state, controls, found = jax.device_get((self.state, self.controls, self.converged))
        (u, v, w), (roll, pitch, _) = state.velocity, _euler(state.attitude)
        channels = {
            "airspeed_m_s": np.sqrt(u * u + v * v + w * w),
            "altitude_m": -state.position.z,
            "alpha_rad": np.arctan2(w, u),
            "beta_rad": np.arctan2(v, np.hypot(u, w)),
            "roll_rad": roll,
            "pitch_rad": pitch,
            "throttle": controls.throttle,
            **{f"{name}_rad": angle for name, angle in state.surfaces.items()},
            "control margin": self.margin,
        }
        # Of a batch, the ranges are those of the trims that exist.
        shown = found if found.ndim and found.any() else ...
        rows = [
            (quantity, factor * np.asarray(value)[shown], unit)
            for name, value in channels.items()
            for quantity, unit, factor in [for_people(name)]
        ]
        outside = ", outside the model's valid range" * bool(np.any(state.out_of_range[shown]))
        header = ("", "value", "unit")
        if found.ndim:
            title = f"{found.sum()} of {found.size} trims exist{outside and f'{outside} in part'}"
            return [Table(title, header, rows) if found.any() else title]
        if found:
            return [Table(f"Trim{outside}", header, rows)]
        return [self.explanation(), Table("The nearest point", header, rows)]


_euler = jax.jit(Quaternion.euler)


@eqx.filter_custom_jvp
def _as_function_of(balance: Balance, point: jax.Array, directions: jax.Array) -> jax.Array:
    """The root, with the derivative that keeps it a root (the implicit function theorem)."""
    return point


@_as_function_of.def_jvp
def _root_jvp(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    balance, point, directions = primals
    point = _as_function_of(*primals)
    _, change = eqx.filter_jvp(lambda each: each.residual(point), (balance,), (tangents[0],))
    if change is None:
        return point, jnp.zeros_like(point)
    jacobian = jax.jacfwd(balance.residual)(point)
    damping = jnp.finfo(point.dtype).eps
    inverse = shortest_step(jacobian, directions, jnp.eye(len(change)), damping)
    return point, -(inverse * change).sum(-1)


def _solve(
    aircraft: Aircraft,
    environment: Environment,
    lateral: str,
    damage: Damage,
    thorough: Scalar = True,
    **asked: Any,
) -> Trim:
    condition = condition_of(aircraft, damage)
    balance = Balance(Dynamics(aircraft, condition, environment), Request(**asked))
    fixed = lax.stop_gradient(balance)
    (low, high), attempts = fixed.bounds(), fixed.attempts(lateral)
    root = find_root(fixed.residual, attempts, low, high, _TOLERANCE, thorough)
    converged = (root.cost < _TOLERANCE**2) & condition.possible

    directions = attempts.directions[root.attempt]
    side = ((root.point >= high) * 1 - (root.point <= low) * 1) * directions.any(-1)
    point = _as_function_of(balance, root.point, directions * ((side == 0) & converged)[:, None])
    motion, controls = balance.flight(point)

    # Judged against the strongest effect, since rounding leaves a dead control a trace of one.
    effect = jnp.abs(root.jacobian).max(0)
    powerless = dict(zip(balance.names, effect <= 1e-6 * effect.max(), strict=True))
    for name in FLIGHT_UNKNOWNS[: 4 if asked["throttle"] is None else 5]:
        del powerless[name]
    used = [
        jnp.where(powerless[s.name], 0, ratio(angle, jnp.where(angle < 0, s.low, s.high)))
        for s in balance.moving
        for angle in [controls.surfaces[s.name]]
    ]
    outside = outside_range(aircraft, balance.dynamics.flow(motion, 0.0))
    return Trim(
        state=State.starting(motion)._replace(out_of_range=outside.astype(float)),
        controls=controls,
        damage=damage,
        environment=environment,
        converged=converged,
        residual=root.residual / fixed.weights,
        margin=1 - jnp.array([0.0, *used]).max(),
        at_limit=dict(zip(balance.names, side, strict=True)),
        powerless=powerless,
    )


def _solve_batch(solve: Callable[..., Trim], batch: Batch) -> Trim:
    """In two passes, since a whole tile waits for its hardest case.

    A quick one finds the hard cases. The thorough one takes them together, dealt out evenly
    between the devices.
    """

    def one_pass(order: jax.Array, thorough: Scalar) -> tuple[jax.Array, Trim]:
        dealt = Batch(batch.size, row(batch.own, order), batch.shared)
        found = map_batch(functools.partial(solve, thorough=thorough), dealt, _CPU_TILE)
        found = row(found, jnp.argsort(order))
        turns = np.argsort(np.arange(batch.size) % jax.device_count(), kind="stable")
        return jnp.argsort(found.converged)[turns], found

    return row(lax.scan(one_pass, jnp.arange(batch.size), np.array([False, True]))[1], -1)


@jax.jit(static_argnames="lateral")
def _trim(aircraft: Aircraft, environment: Environment, lateral: str, parts: Any) -> Trim:
    aircraft, environment, parts = in_working_precision((aircraft, environment, parts))
    if isinstance(parts, Batch):
        return _solve_batch(functools.partial(_solve, aircraft, environment, lateral), parts)
    return _solve(aircraft, environment, lateral, **parts)


@checked(surfaces=surface_angles)
def trim(
    aircraft: Aircraft,
    airspeed: Scalar,
    altitude: Scalar,
    damage: Damage | None = None,
    *,
    climb_angle: Scalar | None = None,
    throttle: Scalar | None = None,
    turn_rate: Scalar = 0.0,
    load_factor: Scalar = 1.0,
    heading: Scalar = 0.0,
    lateral: str = "auto",
    surfaces: Mapping[str, Scalar] | None = None,
    environment: Environment | None = None,
) -> Trim:
    """Steady flight: level unless told otherwise. Arrays, or a batch of damage, give a batch.

    Give `climb_angle` (rad) to find the throttle, or `throttle` to find the climb angle: 0 is a
    glide. `turn_rate` is in rad/s, and a `load_factor` above 1 is a pull-up. `lateral` is
    "zero_sideslip", "wings_level", or "auto": zero sideslip wherever that is possible.
    `surfaces` holds commands, in rad, that the trim may not change.
    """
    require_flight_point(airspeed, altitude)
    require_within("airspeed", airspeed, 0.1, 2000, "a trim needs moving air")
    require_known("lateral", lateral, LATERAL_CHOICES)
    if climb_angle is not None and throttle is not None:
        raise InputError("give climb_angle or throttle, not both: the trim finds the other")
    climb_angle = 0.0 if climb_angle is None else climb_angle
    require_within("climb_angle", climb_angle, -math.pi / 2, math.pi / 2, "use radians")
    require_within("heading", heading, -2 * math.pi, 2 * math.pi, "use radians")
    require_within("turn_rate", turn_rate, -2, 2, "use rad/s")
    require_within("load_factor", load_factor, -20, 20)
    require_within("throttle", 0 if throttle is None else throttle, 0, 1)
    for name in surfaces or {}:
        require_known("surface", name, aircraft.surface_names)

    steady = (airspeed, altitude, heading, climb_angle, throttle, turn_rate, load_factor)
    asked = as_floats(Request(*steady, dict(surfaces or {})))._asdict()
    damage = damage_or_intact(aircraft, damage)
    axes = extra_axes(asked) | {"damage": extra_damage_axes(aircraft, damage)}
    parts: Any = asked | {"damage": damage}
    if any(jax.tree.leaves(axes)):
        parts = split_batch(parts, axes)
    return _trim(aircraft, (environment or Environment()).still(), lateral, parts)
