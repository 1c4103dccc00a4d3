"""What the simulator says of one sample of a flight: the residual, and a fault's signature.

The first four functions are pure, and serve a filter in flight as well as a whole log. A sample
maps channels to numbers: those of `MOTION`, and each state that the components declare.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.airframe.instruments import RATES
from jaxsim.math.rotations import Quaternion
from jaxsim.math.scalars import Scalar, clip
from jaxsim.math.trees import add_scaled, in_working_precision
from jaxsim.math.vectors import Vec3
from jaxsim.model.assembly import components_of, decay_rates, input_variables, state_variables
from jaxsim.model.condition import Condition, condition_of
from jaxsim.model.controls import Controls
from jaxsim.model.dynamics import Dynamics
from jaxsim.model.environment import Environment
from jaxsim.model.motion import Motion, body_velocity

Sample = Mapping[str, Any]

AIR_DATA = ("airspeed_m_s", "alpha_rad", "beta_rad")
MOTION = (*AIR_DATA, *RATES, "roll_rad", "pitch_rad", "altitude_m", "density_kg_m3")

_CHUNK = 1024  # samples a call, so that one compiled program serves logs of any length
_LONGEST_SUBSTEP = 0.25  # of the shortest lag
_USUAL_THROTTLE = 0.5  # where a log has none


def accelerations(aircraft: Aircraft, condition: Condition, sample: Sample) -> jax.Array:
    """The specific force at the body origin in m/s², then the angular acceleration in rad/s²."""
    dynamics, motion = _flying(aircraft, condition, sample)
    response = dynamics.response(dynamics.instant(motion, 0.0))
    return jnp.array([*response.specific_force, *response.angular_acceleration])


def residual(aircraft: Aircraft, sample: Sample, measured: jax.Array) -> jax.Array:
    """The six measured accelerations, less those of the intact aircraft."""
    return measured - accelerations(aircraft, _intact(aircraft), sample)


def signature(aircraft: Aircraft, damage: Damage, sample: Sample) -> jax.Array:
    """The residual that this damage would leave."""
    damaged = accelerations(aircraft, condition_of(aircraft, damage), sample)
    return residual(aircraft, sample, damaged)


def follow(aircraft: Aircraft, sample: Sample, interval: Scalar) -> dict[str, Scalar]:
    """The states of healthy actuators and engines, `interval` s after a sample.

    The sample also holds each input, or NaN where it is not known.
    """
    components = components_of(aircraft)
    dynamics, motion = _flying(aircraft, _intact(aircraft), sample)
    known = _known_inputs(aircraft, sample)

    def rates(states: dict[str, Scalar]) -> dict[str, Scalar]:
        now = dynamics.instant(motion._replace(components=states), 0.0)
        commands = dynamics.commands(now, Controls(_USUAL_THROTTLE, {}))
        commands = {name: jnp.where(jnp.isnan(x), commands[name], x) for name, x in known.items()}
        driven = dataclasses.replace(now, inputs=commands)
        return {name: x for each in components for name, x in each.rates(driven).items()}

    fastest = jnp.array([1.0, *(rate for _, rate in decay_rates(aircraft))]).max()
    count = jnp.ceil(interval * fastest / _LONGEST_SUBSTEP).astype(int)

    def substep(_: Any, states: dict[str, Scalar]) -> dict[str, Scalar]:
        return add_scaled(states, interval / count, rates(states))

    return jax.lax.fori_loop(0, count, substep, dict(motion.components))


def _intact(aircraft: Aircraft) -> Condition:
    return condition_of(aircraft, damage_or_intact(aircraft, None))


def _flying(aircraft: Aircraft, condition: Condition, sample: Sample) -> tuple[Dynamics, Motion]:
    environment = Environment(density=sample["density_kg_m3"], runway=False)
    motion = Motion(
        position=Vec3(0.0, 0.0, -sample["altitude_m"]),
        velocity=body_velocity(*(sample[name] for name in AIR_DATA)),
        attitude=Quaternion.from_euler(sample["roll_rad"], sample["pitch_rad"], 0.0),
        rates=Vec3(*(sample[name] for name in RATES)),
        components={each.name: sample[each.name] for each in state_variables(aircraft)},
    )
    return Dynamics(aircraft, condition, environment), motion


def _known_inputs(aircraft: Aircraft, sample: Sample) -> dict[str, Scalar]:
    return {x.name: clip(sample[x.name], x.low, x.high) for x in input_variables(aircraft)}


def _state_names(aircraft: Aircraft) -> list[str]:
    return [each.name for each in state_variables(aircraft)]


def _input_names(aircraft: Aircraft) -> list[str]:
    return [each.name for each in input_variables(aircraft)]


@jax.jit
def _accelerations_of_chunk(aircraft: Aircraft, damage: Damage, rows: jax.Array) -> jax.Array:
    condition = condition_of(aircraft, damage)
    samples = dict(zip((*MOTION, *_state_names(aircraft)), rows, strict=True))
    return jax.vmap(lambda sample: accelerations(aircraft, condition, sample), out_axes=1)(samples)


@jax.jit
def _states_of_chunk(aircraft: Aircraft, start: jax.Array, rows: jax.Array) -> jax.Array:
    names = _state_names(aircraft)

    def step(states: jax.Array, row: jax.Array) -> tuple[jax.Array, jax.Array]:
        sample = dict(zip(("interval", *MOTION, *_input_names(aircraft)), row, strict=True))
        sample |= dict(zip(names, states, strict=True))
        following = follow(aircraft, sample, sample["interval"])
        states = jnp.array([following[name] for name in names])
        return states, states

    return jax.lax.scan(step, start, rows.T)[1].T


def _chunks(rows: np.ndarray) -> list[np.ndarray]:
    padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % _CHUNK)), mode="edge")
    return np.split(padded.astype(jnp.result_type(float)), padded.shape[1] // _CHUNK, axis=1)


class Simulated:
    """The functions above for many samples at once, from NumPy to NumPy."""

    def __init__(self, aircraft: Aircraft) -> None:
        self._aircraft = jax.device_put(in_working_precision(aircraft))
        self._variables = state_variables(aircraft)
        self.intact = damage_or_intact(aircraft, None).with_fields(["ice"])
        self.states = _state_names(aircraft)
        self.inputs = _input_names(aircraft)

    def accelerations(self, damage: Damage, samples: Sample) -> np.ndarray:
        """(6, samples)"""
        rows = np.array([samples[name] for name in (*MOTION, *self.states)])
        found = [_accelerations_of_chunk(self._aircraft, damage, x) for x in _chunks(rows)]
        return np.concatenate(found, axis=1, dtype=float)[:, : rows.shape[1]]

    def followed(self, stretch: Sample, settling: float) -> dict[str, np.ndarray]:
        """The components' states along a stretch, after `settling` s at its first sample."""
        if not self.states:
            return {}
        time = stretch["time_s"]
        unknown = np.full(len(time), np.nan)
        rows = np.array([stretch.get(name, unknown) for name in (*MOTION, *self.inputs)])
        between = np.column_stack([rows[:, 0], (rows[:, 1:] + rows[:, :-1]) / 2])
        intervals = np.append(settling, np.diff(time))
        states = np.array([float(each.initial) for each in self._variables])
        found = []
        for chunk in _chunks(np.vstack([intervals, between])):
            found.append(np.asarray(_states_of_chunk(self._aircraft, states, chunk), float))
            states = found[-1][:, -1]
        return dict(zip(self.states, np.hstack(found)[:, : len(time)], strict=True))
