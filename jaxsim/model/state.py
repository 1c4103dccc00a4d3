"""The state of one aircraft, and ways to make one."""

import enum
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import damage_or_intact
from jaxsim.arguments import (
    AIRSPEED,
    ALTITUDE,
    FLOW_ANGLE,
    FRACTION,
    angle,
    body_rates,
    checked,
    number,
    surface_angles,
)
from jaxsim.checks import InputError
from jaxsim.math.rotations import Quaternion
from jaxsim.math.scalars import Scalar
from jaxsim.math.trees import over_batch
from jaxsim.math.vectors import Vec3
from jaxsim.model.assembly import state_variables
from jaxsim.model.condition import condition_of
from jaxsim.model.controls import Controls, make_controls
from jaxsim.model.dynamics import Dynamics
from jaxsim.model.environment import Environment
from jaxsim.model.motion import Motion, body_velocity
from jaxsim.model.turbulence import CALM, TurbulenceState


class Status(enum.IntEnum):
    FLYING = 0
    HIT_GROUND = 1
    NOT_FINITE = 2


class State(NamedTuple):
    """Every leaf is a float, so that `jax.grad` takes a whole state."""

    time: Scalar  # s; it stops when the flight ends
    position: Vec3  # m, north, east, down, of the body origin
    velocity: Vec3  # m/s, body axes, of the body origin relative to the mean wind there
    attitude: Quaternion
    rates: Vec3  # rad/s, body axes: p, q, r
    components: dict[str, Scalar]  # each state that a component declares, by its channel's name
    turbulence: TurbulenceState
    status: Scalar  # the value of a `Status`
    out_of_range: Scalar  # 1 if it has ever left the model's valid range, else 0
    stall_time: Scalar  # s, when its angle of attack first passed the stall in flight; else −1
    departure_time: Scalar  # s, when it first banked past 90°; else −1

    @property
    def motion(self) -> Motion:
        return Motion(*(getattr(self, name) for name in Motion._fields))

    @property
    def flying(self) -> Scalar:
        return self.status < 0.5

    @staticmethod
    def starting(motion: Motion) -> "State":
        """A state at time 0, every leaf with the shape of the batch if there is one."""
        state = State(0.0, *motion, CALM, 0.0, 0.0, -1.0, -1.0)
        leaves, structure = jax.tree.flatten(state)
        leaves = jnp.broadcast_arrays(*(jnp.asarray(leaf, float) for leaf in leaves))
        return jax.tree.unflatten(structure, leaves)


def body_motion(
    position: Vec3,
    air_data: tuple[Scalar, Scalar, Scalar],
    euler: tuple[Scalar, Scalar, Scalar],
    rates: Vec3,
) -> Motion:
    """The rigid body's alone. Air data: airspeed, α, β."""
    return Motion(position, body_velocity(*air_data), Quaternion.from_euler(*euler), rates, {})


def require_flight_point(airspeed: Scalar, altitude: Scalar) -> None:
    AIRSPEED("airspeed", airspeed)
    ALTITUDE("altitude", altitude)


def require_state(aircraft: Aircraft, state: State) -> None:
    if set(state.components) != {each.name for each in state_variables(aircraft)}:
        raise InputError(
            f"this state or trim was made for another aircraft than {aircraft.name!r}: "
            "make it again with this one"
        )


@checked(
    airspeed=AIRSPEED,
    altitude=ALTITUDE,
    alpha=angle(1),
    beta=angle(0.5),
    roll=angle(2),
    pitch=angle(0.5),
    yaw=angle(2),
    rates=body_rates,
    north=number,
    east=number,
    throttle=FRACTION,
    surfaces=surface_angles,
)
def make_state(
    aircraft: Aircraft,
    *,
    airspeed: Scalar,
    altitude: Scalar,
    alpha: Scalar = 0.0,
    beta: Scalar = 0.0,
    roll: Scalar = 0.0,
    pitch: Scalar = 0.0,
    yaw: Scalar = 0.0,
    rates: Any = (0.0, 0.0, 0.0),
    north: Scalar = 0.0,
    east: Scalar = 0.0,
    throttle: Scalar = 0.0,
    surfaces: Mapping[str, Scalar] | None = None,
) -> State:
    """Any start, trimmed or not, in m, m/s, rad and rad/s. Arrays make a batch."""
    FLOW_ANGLE("alpha", alpha)
    controls = make_controls(aircraft, throttle=throttle, surfaces=surfaces)
    position = Vec3(north, east, -altitude)
    body = (position, (airspeed, alpha, beta), (roll, pitch, yaw), Vec3(*rates))
    return _assemble(aircraft, body, controls)


def motion_with(dynamics: Dynamics, body: Motion, controls: Controls) -> Motion:
    """Settled, but with each surface just where `controls` put it, and at 0 if they do not."""
    names = dynamics.aircraft.surface_names
    angles = {name: controls.surfaces.get(name, 0.0) for name in names}
    motion = dynamics.settled(body, controls._replace(surfaces=angles))
    return motion._replace(
        components=motion.components | {f"{name}_rad": x for name, x in angles.items()}
    )


@jax.jit
def _assemble(aircraft: Aircraft, body: Any, controls: Controls) -> State:
    intact = condition_of(aircraft, damage_or_intact(aircraft, None))
    dynamics = Dynamics(aircraft, intact, Environment())

    def one(body: Any, controls: Controls) -> State:
        return State.starting(motion_with(dynamics, body_motion(*body), controls))

    return over_batch(one, body, controls)
