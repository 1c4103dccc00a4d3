"""Trim: steady flight, intact or damaged, or the reason why there is none."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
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
from jaxsim.backend.tiles import Batch, extra_axes, map_batch, split_batch
from jaxsim.checks import InputError, require_known, require_within
from jaxsim.flight.fleets import aircraft_batch
from jaxsim.math.roots import find_root, shortest_step
from jaxsim.math.rotations import Quaternion
from jaxsim.math.scalars import Scalar, ratio
from jaxsim.math.trees import as_floats, in_working_precision, row
from jaxsim.model.condition import condition_of
from jaxsim.model.controls import Controls, named_numbers, require_controls
from jaxsim.model.dynamics import Dynamics
from jaxsim.model.environment import Environment
from jaxsim.model.state import State, require_flight_point
from jaxsim.model.step import outside_range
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
        u, v, w = state.velocity
        roll, pitch, _ = _euler(state.attitude)
        angles = (f"{name}_rad" for name in self.damage.names.surfaces)
        channels = {
            "airspeed_m_s": np.sqrt(u * u + v * v + w * w),
            "altitude_m": -state.position.z,
            "alpha_rad": np.arctan2(w, u),
            "beta_rad": np.arctan2(v, np.hypot(u, w)),
            "roll_rad": roll,
            "pitch_rad": pitch,
            "throttle": controls.throttle,
            **{f"{name}_throttle": controls.throttle_of(name) for name in controls.engines},
            **{name: state.components[name] for name in sorted(angles)},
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


def _with_throttle(found: dict[str, Scalar], throttles: list[str]) -> dict[str, Scalar]:
    """What holds for every engine alike is said once, of `throttle`."""
    if len(throttles) == 1:
        return found
    own = jnp.stack([found[name] for name in throttles])
    alike = (own == own[0]).all()
    return found | {name: found[name] * ~alike for name in throttles} | {"throttle": own[0] * alike}


def _solve(
    lateral: str,
    aircraft: Aircraft,
    environment: Environment,
    damage: Damage,
    thorough: Scalar = True,
    **asked: Any,
) -> Trim:
    condition = condition_of(aircraft, damage)
    balance = Balance(Dynamics(aircraft, condition, environment), Request(**asked))
    fixed = lax.stop_gradient(balance)
    low, high = fixed.bounds()
    attempts = fixed.attempts(lateral)
    root = find_root(fixed.residual, attempts, low, high, _TOLERANCE, thorough)
    converged = (root.cost < _TOLERANCE**2) & condition.possible

    directions = attempts.directions[root.attempt]
    side = ((root.point >= high) * 1 - (root.point <= low) * 1) * directions.any(-1)
    point = _as_function_of(balance, root.point, directions * ((side == 0) & converged)[:, None])
    motion, controls = balance.flight(point)

    # Judged against the strongest effect, since rounding leaves a dead control a trace of one.
    effect = jnp.abs(root.jacobian).max(0)
    powerless = dict(zip(balance.names, effect <= 1e-6 * effect.max(), strict=True))
    powerless = _with_throttle(powerless, balance.throttles)
    given = [] if asked["throttle"] is None else ["throttle", *balance.throttles]
    powerless = {x: dead for x, dead in powerless.items() if x not in (*FLIGHT_UNKNOWNS, *given)}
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
        at_limit=_with_throttle(dict(zip(balance.names, side, strict=True)), balance.throttles),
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
def _trim(lateral: str, parts: Any) -> Trim:
    parts = in_working_precision(parts)
    if isinstance(parts, Batch):
        return _solve_batch(functools.partial(_solve, lateral), parts)
    return _solve(lateral, **parts)


@checked(surfaces=surface_angles, inputs=named_numbers)
def trim(
    aircraft: Aircraft | Sequence[Aircraft],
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
    inputs: Mapping[str, Scalar] | None = None,
    environment: Environment | None = None,
) -> Trim:
    """Steady flight: level unless told otherwise. Arrays, or batches of anything, give a batch.

    Give `climb_angle` (rad) to find the throttle, or `throttle` to find the climb angle: 0 is a
    glide. `turn_rate` is in rad/s, and a `load_factor` above 1 is a pull-up. `lateral` is
    "zero_sideslip", "wings_level", or "auto": zero sideslip wherever that is possible.
    `surfaces` holds commands, in rad, that the trim may not change, and `inputs` those of added
    components.
    """
    fleet = aircraft_batch(aircraft)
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
    held = Controls(0.0, dict(surfaces or {}), {}, dict(inputs or {}))
    require_controls(fleet, held)

    steady = (airspeed, altitude, heading, climb_angle, throttle, turn_rate, load_factor)
    asked = as_floats(Request(*steady, held.surfaces, held.inputs))._asdict()
    subject: dict[str, Any] = {
        "aircraft": fleet,
        "damage": damage_or_intact(fleet, damage),
        "environment": (environment or Environment()).still(),
    }
    axes = extra_axes(asked) | {name: part.batch_axes() for name, part in subject.items()}
    parts: Any = asked | subject
    if any(jax.tree.leaves(axes)):
        parts = split_batch(parts, axes)
    return _trim(lateral, parts)
