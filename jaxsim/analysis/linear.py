"""Linear models about a trim, by automatic differentiation."""

from collections.abc import Collection, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.airframe.instruments import RATES, SPECIFIC_FORCE
from jaxsim.analysis.trim import NoTrimError, Trim
from jaxsim.arguments import checked
from jaxsim.checks import InputError, is_traced, require_known
from jaxsim.math.trees import in_working_precision
from jaxsim.math.vectors import Vec3
from jaxsim.model.assembly import as_controls, as_inputs, state_variables
from jaxsim.model.condition import condition_of
from jaxsim.model.controls import Controls
from jaxsim.model.dynamics import Dynamics
from jaxsim.model.environment import Environment
from jaxsim.model.motion import Motion, flow_of
from jaxsim.model.state import body_motion, require_state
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
    # States that a trim does not settle: heading, altitude, and those such as fuel.
    slow: tuple[str, ...] = eqx.field(static=True, default=NAVIGATION)

    @property
    def units(self) -> dict[str, str]:
        """By name; "1" for a fraction."""
        names = (*self.states, *self.inputs, *self.outputs)
        return {name: split_unit(name)[1] or "1" for name in names}

    def summary(self) -> Summary:
        rigid = [name for name in self.states if name in RIGID_BODY]
        matrix = np.asarray(self.A)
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
        x = indices(self.states, states)
        y = indices(self.outputs, outputs)
        dynamics = (self.A[..., x, :][..., x], self.B[..., x, :])
        readings = (self.C[..., y, :][..., x], self.D[..., y, :])
        return LinearModel(states, self.inputs, outputs, *dynamics, *readings, self.slow)

    def to_control(self) -> Any:
        """As a python-control `StateSpace`, with its signals named. It needs that package."""
        import control

        matrices = (np.asarray(matrix, float) for matrix in (self.A, self.B, self.C, self.D))
        names = {"states": self.states, "inputs": self.inputs, "outputs": self.outputs}
        return control.ss(*matrices, **{key: list(value) for key, value in names.items()})


def indices(names: Sequence[str], chosen: Sequence[str]) -> np.ndarray:
    return np.array([names.index(name) for name in chosen], int)


def _state_names(aircraft: Aircraft) -> tuple[str, ...]:
    return (*RIGID_BODY, *NAVIGATION, *(each.name for each in state_variables(aircraft)))


def _as_vector(aircraft: Aircraft, motion: Motion) -> jax.Array:
    flow = flow_of(motion.velocity, motion.rates, -motion.position.z)
    rigid = (flow.airspeed, flow.alpha, flow.beta, *motion.rates, *motion.attitude.euler())
    others = (motion.components[each.name] for each in state_variables(aircraft))
    return jnp.array([*rigid, flow.altitude, *others])


def _as_motion(aircraft: Aircraft, vector: jax.Array) -> Motion:
    airspeed, alpha, beta, p, q, r, roll, pitch, yaw, altitude, *others = vector
    position = Vec3(0.0, 0.0, -altitude)
    body = body_motion(position, (airspeed, alpha, beta), (roll, pitch, yaw), Vec3(p, q, r))
    names = (each.name for each in state_variables(aircraft))
    return body._replace(components=dict(zip(names, others, strict=True)))


@jax.jit
def _linearize(
    aircraft: Aircraft, motion: Motion, controls: Controls, damage: Damage, world: Environment
) -> LinearModel:
    aircraft, motion, controls, damage = in_working_precision((aircraft, motion, controls, damage))
    dynamics = Dynamics(aircraft, condition_of(aircraft, damage), world)
    inputs = as_inputs(aircraft, controls)
    states = _state_names(aircraft)
    count = len(states)

    def equations(point: jax.Array) -> jax.Array:
        motion = _as_motion(aircraft, point[:count])
        controls = as_controls(aircraft, dict(zip(inputs, point[count:], strict=True)))
        change = dynamics.steady_derivative(motion, controls)
        _, rates = jax.jvp(lambda each: _as_vector(aircraft, each), (motion,), (change,))
        felt = change.velocity + motion.rates.cross(motion.velocity)
        felt -= motion.attitude.body_to_world().z * world.gravity
        return jnp.concatenate([rates, jnp.array(felt)])

    point = jnp.concatenate([_as_vector(aircraft, motion), jnp.array([*inputs.values()])])
    offset = _SIDESLIP_OFFSET * (np.arange(len(point)) == states.index("beta_rad"))
    slopes = jax.lax.map(jax.jacfwd(equations), jnp.stack([point + offset, point - offset])).mean(0)
    measured = jnp.concatenate([jnp.eye(count, len(point)), slopes[count:]])
    return LinearModel(
        states=states,
        inputs=tuple(inputs),
        outputs=(*states, *SPECIFIC_FORCE),
        A=slopes[:count, :count],
        B=slopes[:count, count:],
        C=measured[:, :count],
        D=measured[:, count:],
        slow=(*NAVIGATION, *(each.name for each in state_variables(aircraft) if each.slow)),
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
