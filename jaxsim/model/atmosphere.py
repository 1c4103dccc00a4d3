"""The U.S. Standard Atmosphere 1976 to 20 km, warmer or colder days, and what a pitot reads."""

from typing import NamedTuple

import jax.numpy as jnp

from jaxsim.math.scalars import Scalar, root

GRAVITY = 9.80665  # m/s²
CEILING = 20_000.0  # m

_GAS_CONSTANT = 287.05287  # J/(kg·K)
_HEAT_RATIO = 1.4
_EARTH_RADIUS = 6_356_766.0  # m
_SEA_LEVEL_TEMPERATURE = 288.15  # K
_SEA_LEVEL_PRESSURE = 101_325.0  # Pa
_LAPSE_RATE = 0.0065  # K/m
_TROPOPAUSE = 11_000.0  # m, geopotential
SEA_LEVEL_DENSITY = _SEA_LEVEL_PRESSURE / (_GAS_CONSTANT * _SEA_LEVEL_TEMPERATURE)  # kg/m³


class Air(NamedTuple):
    density: Scalar  # kg/m³
    pressure: Scalar  # Pa
    speed_of_sound: Scalar  # m/s


def atmosphere(altitude: Scalar, temperature_offset: Scalar | None = None) -> Air:
    """The air at a geometric altitude in m.

    On a day that is warmer by `temperature_offset` K, the pressure is still the standard one.
    """
    geopotential = altitude * _EARTH_RADIUS / (_EARTH_RADIUS + altitude)
    in_troposphere = jnp.where(geopotential < _TROPOPAUSE, geopotential, _TROPOPAUSE)
    temperature = _SEA_LEVEL_TEMPERATURE - _LAPSE_RATE * in_troposphere
    inverse_rt = 1 / (_GAS_CONSTANT * temperature)
    cooling = jnp.log(temperature * (1 / _SEA_LEVEL_TEMPERATURE))
    exponent = cooling * (1 / (_GAS_CONSTANT * _LAPSE_RATE))
    exponent -= (geopotential - in_troposphere) * inverse_rt
    pressure = _SEA_LEVEL_PRESSURE * jnp.exp(GRAVITY * exponent)
    if temperature_offset is not None:
        return air_of(pressure, temperature + temperature_offset)
    return Air(pressure * inverse_rt, pressure, _speed_of_sound(temperature))


def _speed_of_sound(temperature: Scalar) -> Scalar:
    return jnp.sqrt(_HEAT_RATIO * _GAS_CONSTANT * temperature)


def air_of(pressure: Scalar, temperature: Scalar) -> Air:
    """From Pa and K."""
    return Air(pressure / (_GAS_CONSTANT * temperature), pressure, _speed_of_sound(temperature))


def temperature_of(density: Scalar, pressure: Scalar) -> Scalar:
    """K. It stays finite in a vacuum."""
    return pressure / (_GAS_CONSTANT * density + 1e-6)


def calibrated_airspeed(airspeed: Scalar, density: Scalar, pressure: Scalar) -> Scalar:
    """The subsonic speed in m/s that would give the same impact pressure at sea level."""
    power = _HEAT_RATIO / (_HEAT_RATIO - 1)
    heating = 0.5 * density * airspeed * airspeed / (power * pressure)
    impact = pressure * jnp.expm1(power * jnp.log1p(heating))
    sea_level_heating = jnp.expm1(jnp.log1p(impact * (1 / _SEA_LEVEL_PRESSURE)) * (1 / power))
    return root(2 * power * _SEA_LEVEL_PRESSURE / SEA_LEVEL_DENSITY * sea_level_heating)
