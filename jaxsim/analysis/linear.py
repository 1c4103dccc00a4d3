"""Linear models about a trim, by automatic differentiation."""

from collections.abc import Collection, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.analysis.trim import NoTrimError, Trim
from jaxsim.arguments import checked
from jaxsim.checks import InputError, is_traced, require_known
from jaxsim.flight.channels import RATES, SPECIFIC_FORCE
from jaxsim.flight.state import body_velocity, require_state
from jaxsim.math.rotations import Quaternion
from jaxsim.math.trees import in_working_precision
from jaxsim.math.vectors import Vec3
from jaxsim.model.condition import condition_of
from jaxsim.model.controls import Controls
from jaxsim.model.dynamics import Dynamics, Motion, flow_of
from jaxsim.model.environment import Environment
from jaxsim.summary import Summarised, Summary, Table, split_unit

RIGID_BODY = ("airspeed_m_s", "alpha_rad", "beta_rad", *RATES, "roll_rad", "pitch_rad")
NAVIGATION = ("yaw_rad", "altitude_m")
# Symmetric flight sits on the tables' knot at zero sideslip, so slopes are taken on both sides.
_SIDESLIP_OFFSET = 1e-5  # rad


class LinearModel(Summarised, eqx.Module):
    """dx/dt = A·x + B·u and y = C·x + D·u, in deviations from the trim."""

    states: tuple[str, ...] = eqx.field(static=True)
    inputs: tuple[str, ...] = eqx.field(static=True)
    outputs: tuple[str, ...] = eqx.field(static=True)
    A: jax.Array
    B: jax.Array
    C: jax.Array
    D: jax.Array

    @property
    def units(self) -> dict[str, str]:
        """By name; "1" for a fraction."""
        names = (*self.states, *self.inputs, *self.outputs)
        return {name: split_unit(name)[1] or "1" for name in names}

    def summary(self) -> Summary:
        rigid, matrix = [name for name in self.states if name in RIGID_BODY], np.asarray(self.A)
        chosen = indices(self.states, rigid)
        rows = [(self.states[i], *(matrix[..., i, j] for j in chosen)) for i in chosen]
        return [
            Table("Linear model: the rigid body's part of A", ("rate of", *rigid), rows),
            f"Other states: {', '.join(name for name in self.states if name not in rigid)}",
            f"Inputs: {', '.join(self.inputs)}",
        ]

    def holding(self, names: Collection[str]) -> "LinearModel":
        """The model with these states frozen at their trim values."""
        for name in names:
            require_known("state", name, self.states)
        states = tuple(name for name in self.states if name not in names)
        outputs = tuple(name for name in self.outputs if name not in names)
        x, y = indices(self.states, states), indices(self.outputs, outputs)
        a, c = self.A[..., x, :][..., x], self.C[..., y, :][..., x]
        return LinearModel(states, self.inputs, outputs, a, self.B[..., x, :], c, self.D[..., y, :])

    def to_control(self) -> Any:
        """As a python-control `StateSpace`, with its signals named. It needs that package."""
        import control

        matrices = (np.asarray(matrix, float) for matrix in (self.A, self.B, self.C, self.D))
        names = {"states": self.states, "inputs": self.inputs, "outputs": self.outputs}
        return control.ss(*matrices, **{key: list(value) for key, value in names.items()})


def indices(names: Sequence[str], chosen: Sequence[str]) -> np.ndarray:
    return np.array([names.index(name) for name in chosen], int)


def _state_names(aircraft: Aircraft) -> tuple[str, ...]:
    return (
        *RIGID_BODY,
        *NAVIGATION,
        *(f"{name}_rad" for name in aircraft.surface_names),
        *(f"{engine.name}_power" for engine in aircraft.engines),
        *(f"{s.name}_lagged_alpha_rad" for s in aircraft.surfaces if s.schedule is not None),
    )


def _as_vector(aircraft: Aircraft, motion: Motion) -> jax.Array:
    flow = flow_of(motion.velocity, motion.rates, -motion.position.z)
    rigid = (flow.airspeed, flow.alpha, flow.beta, *motion.rates, *motion.attitude.euler())
    surfaces = [motion.surfaces[name] for name in aircraft.surface_names]
    lags = [
        motion.lagged_alpha[name] for name in aircraft.surface_names if name in motion.lagged_alpha
    ]
    return jnp.array([*rigid, flow.altitude, *surfaces, *motion.power, *lags])


def _as_motion(aircraft: Aircraft, vector: jax.Array) -> Motion:
    airspeed, alpha, beta, p, q, r, roll, pitch, yaw, altitude, *others = vector
    rest = iter(others)
    return Motion(
        position=Vec3(0.0, 0.0, -altitude),
        velocity=body_velocity(airspeed, alpha, beta),
        attitude=Quaternion.from_euler(roll, pitch, yaw),
        rates=Vec3(p, q, r),
        surfaces={name: next(rest) for name in aircraft.surface_names},
        power=tuple(next(rest) for _ in aircraft.engines),
        lagged_alpha={s.name: next(rest) for s in aircraft.surfaces if s.schedule is not None},
    )


@jax.jit
def _linearize(
    aircraft: Aircraft, motion: Motion, controls: Controls, damage: Damage, world: Environment
) -> LinearModel:
    aircraft, motion, controls, damage = in_working_precision((aircraft, motion, controls, damage))
    dynamics = Dynamics(aircraft, condition_of(aircraft, damage), world)
    commanded = [
        s.name for s in aircraft.surfaces if s.schedule is None or s.name in controls.surfaces
    ]
    states = _state_names(aircraft)
    count = len(states)

    def equations(point: jax.Array) -> jax.Array:
        motion, (throttle, *angles) = _as_motion(aircraft, point[:count]), point[count:]
        change = dynamics.derivative(
            motion, 0.0, Controls(throttle, dict(zip(commanded, angles, strict=True)))
        )
        _, rates = jax.jvp(lambda each: _as_vector(aircraft, each), (motion,), (change,))
        felt = change.velocity + motion.rates.cross(motion.velocity)
        felt -= motion.attitude.body_to_world().z * world.gravity
        return jnp.concatenate([rates, jnp.array(felt)])

    inputs = [controls.throttle, *(controls.surfaces.get(name, 0.0) for name in commanded)]
    point = jnp.concatenate([_as_vector(aircraft, motion), jnp.array(inputs)])
    offset = _SIDESLIP_OFFSET * (np.arange(len(point)) == states.index("beta_rad"))
    slopes = jax.lax.map(jax.jacfwd(equations), jnp.stack([point + offset, point - offset])).mean(0)
    measured = jnp.concatenate([jnp.eye(count, len(point)), slopes[count:]])
    return LinearModel(
        states=states,
        inputs=("throttle", *(f"{name}_cmd_rad" for name in commanded)),
        outputs=(*states, *SPECIFIC_FORCE),
        A=slopes[:count, :count],
        B=slopes[:count, count:],
        C=measured[:, :count],
        D=measured[:, count:],
    )


@checked()
def linearize(
    aircraft: Aircraft,
    point: Trim,
    damage: Damage | None = None,
    *,
    environment: Environment | None = None,
) -> LinearModel:
    """The linear model about a trim, with its actuators, engines and schedules.

    The damage and environment are the trim's own unless others are given.
    """
    require_state(aircraft, point.state)
    if not is_traced(point.converged):
        if np.ndim(point.converged):
            raise InputError("this is a batch of trims: linearize them with jax.vmap")
        if not point.converged:
            raise NoTrimError(point.explanation())
    damage = damage_or_intact(aircraft, damage or point.damage)
    world = (environment or point.environment).still()
    return _linearize(aircraft, point.state.motion, point.controls, damage, world)
