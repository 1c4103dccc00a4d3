"""The part of the state that is integrated, and the flow that it meets."""

from typing import NamedTuple

from jaxsim.airframe.aircraft import Flow
from jaxsim.backend.fusion import once
from jaxsim.math.rotations import Quaternion
from jaxsim.math.scalars import Scalar, atan2, root, sin_cos
from jaxsim.math.vectors import Vec3
from jaxsim.model.atmosphere import atmosphere


class Motion(NamedTuple):
    """See `State` for units and frames."""

    position: Vec3
    velocity: Vec3
    attitude: Quaternion
    rates: Vec3
    components: dict[str, Scalar]

    def in_body_axes(self, vector: Vec3) -> Vec3:
        """From north, east, down."""
        return self.attitude.body_to_world().transposed() @ vector


def flow_of(
    velocity: Vec3,
    rates: Vec3,
    altitude: Scalar,
    density: Scalar | None = None,
    temperature_offset: Scalar | None = None,
) -> Flow:
    """The flow for a velocity and rates relative to the air."""
    air = atmosphere(altitude, temperature_offset)
    u, v, w = velocity
    airspeed = velocity.norm()
    return Flow(
        velocity=velocity,
        rates=rates,
        airspeed=airspeed,
        alpha=once(atan2(w, u)),
        beta=once(atan2(v, root(u * u + w * w))),
        mach=airspeed / air.speed_of_sound,
        altitude=altitude,
        density=air.density if density is None else density,
        pressure=air.pressure,
    )


def body_velocity(airspeed: Scalar, alpha: Scalar, beta: Scalar) -> Vec3:
    (sin_alpha, cos_alpha), (sin_beta, cos_beta) = once((sin_cos(alpha), sin_cos(beta)))
    return Vec3(cos_beta * cos_alpha, sin_beta, cos_beta * sin_alpha) * airspeed


def lever_acceleration(arm: Vec3, rates: Vec3, angular_acceleration: Vec3) -> Vec3:
    """How much more a point of a rigid body accelerates than the point that `arm` starts from."""
    return angular_acceleration.cross(arm) + rates.cross(rates.cross(arm))
