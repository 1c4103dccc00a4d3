"""Flat ground at altitude 0: the loads on wheels, and the clearance left before a crash."""

from functools import reduce

import jax.numpy as jnp

from jaxsim.airframe.aircraft import Loads, Wheel
from jaxsim.backend.branching import if_needed
from jaxsim.backend.fusion import once
from jaxsim.math.scalars import Scalar, root, total
from jaxsim.math.vectors import Mat3, Vec3
from jaxsim.model.component import Component, Instant

# Friction fades out below this sliding speed, which keeps it smooth and the step stable.
_CREEP_SPEED = 0.25  # m/s


def reach(now: Instant) -> Scalar:
    """The height in m above which no part can touch the ground."""
    aircraft = now.aircraft
    wheels = (wheel.position.norm() + wheel.radius for wheel in aircraft.wheels)
    return reduce(jnp.maximum, wheels, Vec3.of(aircraft.sections.aero_centre).norm().max())


class Gear(Component):
    def loads(self, now: Instant) -> Loads:
        motion = now.motion
        altitude = now.flow.altitude

        def on_wheels() -> Loads:
            to_world = motion.attitude.body_to_world()
            wheels = now.aircraft.wheels
            return _wheel_loads(wheels, altitude, to_world, now.ground_velocity, motion.rates)

        zero = Vec3(*[jnp.zeros_like(altitude)] * 3)
        return if_needed(altitude < reach(now), on_wheels, Loads(zero, zero))


def _wheel_loads(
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
        rolling = along.dot(motion)
        sliding = across.dot(motion)
        friction = along * (wheel.rolling_friction * _direction(rolling))
        friction += across * (wheel.side_friction * _direction(sliding))
        return Loads.at(contact, once((down + friction) * once(-normal)))

    return total([on_wheel(wheel) for wheel in wheels])


def _direction(speed: Scalar) -> Scalar:
    return speed / jnp.sqrt(speed * speed + _CREEP_SPEED**2)


def sinking_too_fast(wheel: Wheel, down: Vec3, velocity: Vec3, rates: Vec3) -> Scalar:
    return down.dot(velocity + rates.cross(wheel.position)) > wheel.sink_limit


def clearance(now: Instant, altitude: Scalar, down: Vec3, too_fast: list[Scalar]) -> Scalar:
    """The height in m of the lowest point that must not touch.

    Those are the body origin, the extremities, each wheel's centre, and the tyre of a wheel that
    sinks too fast.
    """
    depths = [down.dot(point) for point in now.condition.extremities] + [
        down.dot(wheel.position) + jnp.where(hard, wheel.radius, 0)
        for wheel, hard in zip(now.aircraft.wheels, too_fast, strict=True)
    ]
    return altitude - reduce(jnp.maximum, depths, jnp.zeros_like(altitude))
