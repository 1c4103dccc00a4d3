"""Flat ground at altitude 0: the loads on wheels, and the clearance left before a crash."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxsim.airframe.aircraft import Aircraft, Loads, Wheel
from jaxsim.backend.fusion import once
from jaxsim.math.scalars import Scalar, root, total
from jaxsim.math.trees import Tree
from jaxsim.math.vectors import Mat3, Vec3

# Friction fades out below this sliding speed, which keeps it smooth and the step stable.
_CREEP_SPEED = 0.25  # m/s


@jax.custom_batching.custom_vmap
def _anyone(flag: Scalar) -> Scalar:
    """Under `vmap`, whether it holds for any member: one answer, so that a branch stays one."""
    return flag


@_anyone.def_vmap
def _anyone_in_batch(size: int, batched: Any, flag: Scalar) -> tuple[Scalar, bool]:
    return _anyone(flag.any()), False


def within_reach(aircraft: Aircraft, altitude: Scalar) -> Scalar:
    """Whether this aircraft, or another of its batch, could touch the ground from this height."""
    reaches = [wheel.position.norm() + wheel.radius for wheel in aircraft.wheels]
    reach = reduce(jnp.maximum, [*reaches, *(point.norm() for point in aircraft.extremities)])
    return _anyone(altitude < reach)


def when_near(near: Scalar, work_out: Callable[[], Tree], otherwise: Tree) -> Tree:
    """Skips work on the ground while it can make no difference. A GPU would lose by branching."""
    if jax.default_backend() != "cpu":
        return work_out()
    return lax.cond(near, work_out, lambda: otherwise)


def wheel_loads(
    wheels: tuple[Wheel, ...], altitude: Scalar, to_world: Mat3, velocity: Vec3, rates: Vec3
) -> Loads:
    """`velocity` is the body origin's over the ground, in body axes."""
    down = once(to_world.z)
    scale = 1 / root(down.y * down.y + down.z * down.z)
    across = Vec3(0.0, down.z * scale, -down.y * scale)
    along = once(across.cross(down))

    def on_wheel(wheel: Wheel) -> Loads:
        contact = wheel.position + down * wheel.radius
        compression = down.dot(contact) - altitude
        motion = once(velocity + rates.cross(contact))
        # Hunt and Crossley's damper: no jump at first touch, and no pull on rebound.
        stiffening = jnp.maximum(1 + wheel.damping * down.dot(motion), 0)
        normal = wheel.stiffness * jnp.maximum(compression, 0) * stiffening
        rolling, sliding = along.dot(motion), across.dot(motion)
        friction = along * (wheel.rolling_friction * _direction(rolling))
        friction += across * (wheel.side_friction * _direction(sliding))
        return Loads.at(contact, once((down + friction) * once(-normal)))

    return total([on_wheel(wheel) for wheel in wheels])


def _direction(speed: Scalar) -> Scalar:
    return speed / jnp.sqrt(speed * speed + _CREEP_SPEED**2)


def sinking_too_fast(wheel: Wheel, down: Vec3, velocity: Vec3, rates: Vec3) -> Scalar:
    return down.dot(velocity + rates.cross(wheel.position)) > wheel.sink_limit


def clearance(aircraft: Aircraft, altitude: Scalar, down: Vec3, too_fast: list[Scalar]) -> Scalar:
    """The height in m of the lowest point that must not touch.

    Those are the body origin, the extremities, each wheel's centre, and the tyre of a wheel that
    sinks too fast.
    """
    depths = [down.dot(point) for point in aircraft.extremities] + [
        down.dot(wheel.position) + jnp.where(hard, wheel.radius, 0)
        for wheel, hard in zip(aircraft.wheels, too_fast, strict=True)
    ]
    return altitude - reduce(jnp.maximum, depths, jnp.zeros_like(altitude))
