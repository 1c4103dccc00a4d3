"""Dryden turbulence, after MIL-F-8785C."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxsim.backend.fusion import once
from jaxsim.math.scalars import Scalar, clip, polyline
from jaxsim.math.vectors import Vec3
from jaxsim.model.motion import Motion

FOOT = 0.3048  # m
KNOT = 1852 / 3600  # m/s

# The standard's wind at 20 ft, in knots, and its intensities higher up, in ft/s.
EXCEEDANCE_ALTITUDES_FT = (1750, 3750, 7500, 15000, 25000, 35000, 45000, 55000, 65000)
SEVERITIES = {
    "light": (15, (6.9, 7.4, 6.7, 4.6, 2.7, 0.4, 0.0, 0.0, 0.0)),
    "moderate": (30, (9.6, 10.6, 10.1, 8.0, 6.6, 5.0, 4.2, 2.7, 0.0)),
    "severe": (45, (17.6, 23.0, 23.6, 22.1, 20.0, 16.0, 15.1, 12.1, 7.9)),
}
_HIGH_SCALE_LENGTH_FT = 1750.0


class Turbulence(NamedTuple):
    # A random key's two words. JAX 0.12 fails to renewal a batch of keys that a `jit` closes over.
    seed: tuple[Scalar, ...]
    low_intensity: Scalar  # m/s, root mean square of the vertical gust below 1,000 ft
    high_intensity: tuple[Scalar, ...]  # m/s, at each of the exceedance altitudes
    intensity: Scalar | None  # m/s, on all axes at every altitude, in place of the two above


class TurbulenceState(NamedTuple):
    """The shaping filters' states, scaled so that neither speed nor step changes their variance."""

    u: Scalar
    v: tuple[Scalar, Scalar]
    w: tuple[Scalar, Scalar]
    p: Scalar
    q: Scalar
    r: Scalar


CALM = TurbulenceState(0.0, (0.0, 0.0), (0.0, 0.0), 0.0, 0.0, 0.0)


class _Scales(NamedTuple):
    horizontal_intensity: Scalar  # m/s
    vertical_intensity: Scalar  # m/s
    horizontal_length: Scalar  # m
    vertical_length: Scalar  # m


def _high_share(altitude: Scalar) -> Scalar:
    """The low-altitude model holds below 1,000 ft and the high one above 2,000 ft."""
    return clip(altitude / (1000 * FOOT) - 1, 0.0, 1.0)


def _scales(turbulence: Turbulence, altitude: Scalar) -> _Scales:
    feet = altitude / FOOT
    low_feet = clip(feet, 10.0, 1000.0)
    log_factor = jnp.log(0.177 + 0.000823 * low_feet)
    high = polyline(jnp.maximum(feet, 2000.0), EXCEEDANCE_ALTITUDES_FT, turbulence.high_intensity)
    below = _Scales(
        turbulence.low_intensity * jnp.exp(-0.4 * log_factor),
        turbulence.low_intensity,
        low_feet * jnp.exp(-1.2 * log_factor) * FOOT,
        low_feet * FOOT,
    )
    above = _Scales(high, high, _HIGH_SCALE_LENGTH_FT * FOOT, _HIGH_SCALE_LENGTH_FT * FOOT)
    blend = _high_share(altitude)
    scales = _Scales(*(a + blend * (b - a) for a, b in zip(below, above, strict=True)))
    if turbulence.intensity is not None:
        scales = _Scales(turbulence.intensity, turbulence.intensity, *scales[2:])
    return once(scales)


def white_noise(turbulence: Turbulence, step: Scalar) -> tuple[Scalar, ...]:
    """The draws for one step of the flight's clock, so that a resumed flight meets the same."""
    # Two words a hash. XLA would draw a short vector of normals seven times slower in a batch.
    key = jax.random.wrap_key_data(jnp.stack(turbulence.seed), impl="threefry2x32")
    keys = (jax.random.fold_in(key, 3 * step + part) for part in range(3))
    words = (word for each in keys for word in jax.random.key_data(each))
    # In float32, so that a key means the same air in either precision.
    uniform = (((word >> 9).astype(jnp.float32) + 0.5) * 2.0**-22 - 1 for word in words)
    return once(tuple((math.sqrt(2) * jax.lax.erf_inv(x)).astype(float) for x in uniform))


def _first_order(state: Scalar, distance: Scalar, draw: Scalar) -> Scalar:
    return jnp.exp(-distance) * state + jnp.sqrt(-jnp.expm1(-2 * distance)) * draw


def _second_order(
    state: tuple[Scalar, Scalar], distance: Scalar, draw: Scalar, second_draw: Scalar
) -> tuple[Scalar, Scalar]:
    """The exact step of the two orthonormal (Laguerre) filters that share a double pole."""
    first, second = state
    decay = jnp.exp(-distance)
    renewal = jnp.sqrt(-jnp.expm1(-2 * distance))
    overlap = 2 * distance * decay / renewal
    # 1 − (d / sinh d)² cancels for short steps, where its series takes over.
    series = distance * distance / 3 * (1 - distance * distance / 5)
    independent = jnp.where(distance < 0.1, series, 1 - (overlap / renewal) ** 2)
    noise = overlap * decay * draw + renewal * jnp.sqrt(independent) * second_draw
    return decay * first + renewal * draw, decay * (second - 2 * distance * first) + noise


def _transverse(state: tuple[Scalar, Scalar]) -> Scalar:
    """The mix of the two filters that has Dryden's transverse spectrum and unit variance."""
    return ((math.sqrt(3) + 1) * state[0] + (math.sqrt(3) - 1) * state[1]) / math.sqrt(8)


def _high_passed(state: Scalar, distance: Scalar, change: Scalar) -> Scalar:
    return jnp.exp(-distance) * state - jnp.expm1(-distance) / distance * change


def advance_filters(
    turbulence: Turbulence,
    filters: TurbulenceState,
    noise: tuple[Scalar, ...],
    altitude: Scalar,
    distance: Scalar,
    span: Scalar,
) -> TurbulenceState:
    """The filters after flying `distance` metres through the frozen field."""
    scales = _scales(turbulence, altitude)
    distance = distance + 1e-4  # keeps the roots' gradients finite at rest
    along = distance / scales.horizontal_length
    upward = distance / scales.vertical_length
    in_spans = distance * math.pi / span
    v = _second_order(filters.v, along, noise[1], noise[2])
    w = _second_order(filters.w, upward, noise[3], noise[4])
    return TurbulenceState(
        u=_first_order(filters.u, along, noise[0]),
        v=v,
        w=w,
        p=_first_order(filters.p, in_spans / 4, noise[5]),
        q=_high_passed(filters.q, in_spans / 4, _transverse(w) - _transverse(filters.w)),
        r=_high_passed(filters.r, in_spans / 3, _transverse(v) - _transverse(filters.v)),
    )


def turbulent_motion(
    turbulence: Turbulence, filters: TurbulenceState, motion: Motion, span: Scalar
) -> tuple[Vec3, Vec3]:
    """The air's velocity (m/s) and rotation (rad/s), in body axes.

    The standard gives them in body axes high up, and in level axes near the ground.
    """
    altitude = -motion.position.z
    horizontal, vertical, _, length = _scales(turbulence, altitude)
    # The integral of the standard's roll spectrum.
    slenderness = jnp.exp(jnp.log(math.pi * length / (4 * span)) / 3)
    roll_std = jnp.sqrt(0.1 * math.pi**2 * slenderness / (length * span))
    velocity = Vec3(
        horizontal * filters.u,
        horizontal * _transverse(filters.v),
        vertical * _transverse(filters.w),
    )
    rotation = Vec3(
        vertical * roll_std * filters.p,
        -vertical * math.pi / (4 * span) * filters.q,
        horizontal * math.pi / (3 * span) * filters.r,
    )
    # Their vertical turns from the body's to the world's, by the shortest way.
    level = 1 - _high_share(altitude)
    down = motion.attitude.body_to_world().z * level + Vec3(0.0, 0.0, 1 - level)
    down = once(down * (1 / down.norm()))
    axis = Vec3(-down.y, down.x, 0.0)
    closing = 1 / jnp.maximum(1 + down.z, 1e-6)

    def turned(vector: Vec3) -> Vec3:
        across = axis.cross(vector)
        return vector + across + axis.cross(across) * closing

    return turned(velocity), turned(rotation)
