"""Attitude as a unit quaternion that turns body axes into north, east, down."""

from typing import NamedTuple

import jax.numpy as jnp

from jaxsim.backend.fusion import once
from jaxsim.math.scalars import Scalar, atan2, root, sin_cos
from jaxsim.math.vectors import Mat3, Vec3

_VERTICAL = 2e-6  # rad; float32 cannot tell a nose this near the vertical from one on it


class Quaternion(NamedTuple):
    w: Scalar
    x: Scalar
    y: Scalar
    z: Scalar

    @staticmethod
    def from_euler(roll: Scalar, pitch: Scalar, yaw: Scalar) -> "Quaternion":
        """Yaw, then pitch, then roll, in rad."""
        (sr, cr), (sp, cp), (sy, cy) = once([sin_cos(angle / 2) for angle in (roll, pitch, yaw)])
        return Quaternion(
            cr * cp * cy + sr * sp * sy,
            sr * cp * cy - cr * sp * sy,
            cr * sp * cy + sr * cp * sy,
            cr * cp * sy - sr * sp * cy,
        )

    def body_to_world(self) -> Mat3:
        w, x, y, z = self
        return Mat3(
            Vec3(1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
            Vec3(2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
            Vec3(2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
        )

    def euler(self) -> tuple[Scalar, Scalar, Scalar]:
        """Roll, pitch and yaw, in rad. With the nose straight up or down, the roll is 0."""
        north, east, down = self.body_to_world()
        cos_pitch_squared = down.y * down.y + down.z * down.z
        vertical = cos_pitch_squared < _VERTICAL**2
        # The roll's sine and cosine, each times the cosine of the pitch.
        sine = jnp.where(vertical, 0.0, down.y)
        cosine = jnp.where(vertical, 1.0, down.z)
        # Near the vertical, rounding sets the roll. So the yaw is read from the right wing with
        # that roll undone, and the two together still give the attitude.
        yaw = atan2(sine * north.z - cosine * north.y, cosine * east.y - sine * east.z)
        return atan2(sine, cosine), atan2(-down.x, root(cos_pitch_squared)), yaw

    def rate(self, body_rates: Vec3) -> "Quaternion":
        w, x, y, z = self
        p, q, r = body_rates * 0.5
        return Quaternion(
            -(x * p + y * q + z * r),
            w * p + y * r - z * q,
            w * q + z * p - x * r,
            w * r + x * q - y * p,
        )

    def normalised(self) -> "Quaternion":
        w, x, y, z = self
        scale = 1 / jnp.sqrt(w * w + x * x + y * y + z * z)
        return Quaternion(w * scale, x * scale, y * scale, z * scale)
