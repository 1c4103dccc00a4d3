"""Winds that vary with time or place. Each gives the air's velocity north, east, down in m/s."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxsim.checks import InputError
from jaxsim.math.scalars import Scalar, clip
from jaxsim.math.vectors import Vec3


class Gusts(NamedTuple):
    """1 − cosine gusts, one row each: up to the peak, held, and back to nothing."""

    start: jax.Array  # (n,) s
    rise: jax.Array  # (n,) s, to the peak and again from it
    hold: jax.Array  # (n,) s
    peak: Vec3  # (n,) m/s, north, east, down

    def at(self, time: Scalar) -> Vec3:
        elapsed = time - self.start
        from_nearer_end = jnp.minimum(elapsed, 2 * self.rise + self.hold - elapsed)
        shape = 0.5 - 0.5 * jnp.cos(math.pi * clip(from_nearer_end / self.rise, 0.0, 1.0))
        return Vec3(*((shape * peak).sum() for peak in self.peak))


class WindProfile(NamedTuple):
    """Linear between its levels, and held beyond them."""

    altitudes: Any  # (n,) m, rising
    winds: Vec3  # (n,) m/s, north, east, down

    def at(self, position: Vec3, time: Scalar) -> Vec3:
        return Vec3(*(jnp.interp(-position.z, self.altitudes, wind) for wind in self.winds))


class WindFunction(NamedTuple):
    """A user's own, of north, east and altitude in m, and of time in s."""

    function: Any

    def at(self, position: Vec3, time: Scalar) -> Vec3:
        given = self.function(position.x, position.y, -position.z, time)
        is_sequence = isinstance(given, list | tuple) or jnp.ndim(given) == 1
        if not is_sequence or len(given) != 3 or any(map(jnp.ndim, given)):
            raise InputError("a wind function must return three numbers: north, east and down")
        return Vec3(*(jnp.asarray(part, float) for part in given))
