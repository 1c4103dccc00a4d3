"""The state of one aircraft, and ways to make one."""

import enum
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxsim.airframe.aircraft import Aircraft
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
from jaxsim.backend.fusion import once
from jaxsim.checks import InputError
from jaxsim.math.rotations import Quaternion
from jaxsim.math.scalars import Scalar, sin_cos
from jaxsim.math.vectors import Vec3
from jaxsim.model.controls import Controls, make_controls
from jaxsim.model.dynamics import Motion
from jaxsim.model.engines import commanded_power
from jaxsim.model.wind import CALM, Eddies


class Status(enum.IntEnum):
    FLYING = 0
    HIT_GROUND = 1
    NOT_FINITE = 2


class State(NamedTuple):
    """Every leaf is a float, so that `jax.grad` takes a whole state."""

    time: Scalar  # s; it stops when the flight ends
    position: Vec3  # m, north, east, down, of the body origin
    velocity: Vec3  # m/s, body axes, of the body origin relative to the steady wind
    attitude: Quaternion
    rates: Vec3  # rad/s, body axes: p, q, r
    surfaces: dict[str, Scalar]  # rad
    power: tuple[Scalar, ...]  # per engine, fraction of full power
    lagged_alpha: dict[str, Scalar]  # rad, the filter of each scheduled surface
    eddies: Eddies
    status: Scalar  # the value of a `Status`
    out_of_range: Scalar  # 1 if it has ever left the model's valid range, else 0

    @property
    def motion(self) -> Motion:
        return Motion(*(getattr(self, name) for name in Motion._fields))

    @property
    def flying(self) -> Scalar:
        return self.status < 0.5

    @staticmethod
    def starting(motion: Motion) -> "State":
        """A state at time 0, every leaf with the shape of the batch if there is one."""
        leaves, structure = jax.tree.flatten((motion, CALM))
        leaves = jnp.broadcast_arrays(*(jnp.asarray(leaf, float) for leaf in leaves))
        motion, eddies = jax.tree.unflatten(structure, leaves)
        zero = jnp.zeros_like(leaves[0])
        return State(
            zero,
            **motion._asdict(),
            eddies=eddies,
            status=zero,
            out_of_range=zero,
        )


def body_velocity(airspeed: Scalar, alpha: Scalar, beta: Scalar) -> Vec3:
    (sin_alpha, cos_alpha), (sin_beta, cos_beta) = once((sin_cos(alpha), sin_cos(beta)))
    return Vec3(cos_beta * cos_alpha, sin_beta, cos_beta * sin_alpha) * airspeed


def settled_motion(
    aircraft: Aircraft,
    position: Vec3,
    air_data: tuple[Scalar, Scalar, Scalar],
    euler: tuple[Scalar, Scalar, Scalar],
    rates: Vec3,
    controls: Controls,
) -> Motion:
    """The motion with surfaces and engines where `controls` ask. Air data: speed, α, β."""
    return Motion(
        position=position,
        velocity=body_velocity(*air_data),
        attitude=Quaternion.from_euler(*euler),
        rates=rates,
        surfaces={name: controls.surfaces.get(name, 0.0) for name in aircraft.surface_names},
        power=tuple(commanded_power(engine, controls.throttle) for engine in aircraft.engines),
        lagged_alpha={s.name: air_data[1] for s in aircraft.surfaces if s.schedule is not None},
    )


def require_flight_point(airspeed: Scalar, altitude: Scalar) -> None:
    AIRSPEED("airspeed", airspeed)
    ALTITUDE("altitude", altitude)


def require_state(aircraft: Aircraft, state: State) -> None:
    engines, surfaces = len(aircraft.engines), set(aircraft.surface_names)
    if set(state.surfaces) != surfaces or len(state.power) != engines:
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
    return _assemble(
        aircraft, position, (airspeed, alpha, beta), (roll, pitch, yaw), Vec3(*rates), controls
    )


@jax.jit
def _assemble(*arguments: Any) -> State:
    return State.starting(settled_motion(*arguments))
