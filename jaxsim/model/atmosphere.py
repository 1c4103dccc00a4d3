"""The U.S. Standard Atmosphere 1976, to 20 km."""

from typing import NamedTuple

import jax.numpy as jnp

from jaxsim.math.scalars import Scalar

GRAVITY = 9.80665  # m/s²
CEILING = 20_000.0  # m

_GAS_CONSTANT = 287.05287  # J/(kg·K)
_HEAT_RATIO = 1.4
_EARTH_RADIUS = 6_356_766.0  # m
_SEA_LEVEL_TEMPERATURE = 288.15  # K
_SEA_LEVEL_PRESSURE = 101_325.0  # Pa
_LAPSE_RATE = 0.0065  # K/m
_TROPOPAUSE = 11_000.0  # m, geopotential


class Air(NamedTuple):
    density: Scalar  # kg/m³
    pressure: Scalar  # Pa
    speed_of_sound: Scalar  # m/s


def atmosphere(altitude: Scalar) -> Air:
    """The standard air at a geometric altitude in m."""
    geopotential = altitude * _EARTH_RADIUS / (_EARTH_RADIUS + altitude)
    in_troposphere = jnp.where(geopotential < _TROPOPAUSE, geopotential, _TROPOPAUSE)
    temperature = _SEA_LEVEL_TEMPERATURE - _LAPSE_RATE * in_troposphere
    coldness = 1 / (_GAS_CONSTANT * temperature)
    cooling = jnp.log(temperature * (1 / _SEA_LEVEL_TEMPERATURE))
    exponent = cooling * (1 / (_GAS_CONSTANT * _LAPSE_RATE))
    exponent -= (geopotential - in_troposphere) * coldness
    pressure = _SEA_LEVEL_PRESSURE * jnp.exp(GRAVITY * exponent)
    return Air(pressure * coldness, pressure, jnp.sqrt(_HEAT_RATIO * _GAS_CONSTANT * temperature))
