"""Instruments: what a recorder would have made of a flight. They cost the flight nothing."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
from pydantic import BeforeValidator, Field

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.arguments import checked, random_key
from jaxsim.checks import (
    InputError,
    NonNegative,
    Numbers,
    Schema,
    Triple,
    is_traced,
    one_of,
)
from jaxsim.flight.channels import (
    ANGULAR_ACCELERATION,
    RATES,
    SPECIFIC_FORCE,
    WRAPPING,
    leading_channels,
)
from jaxsim.flight.result import Flight
from jaxsim.math.scalars import wrap_angle
from jaxsim.math.vectors import Vec3
from jaxsim.model.dynamics import lever_acceleration

_TYPICAL_NOISE = {
    "accelerometer": 0.05,  # m/s²
    "gyro": 0.002,  # rad/s
    "airspeed": 0.3,  # m/s
    "vanes": 0.002,  # rad
    "attitude": 0.002,  # rad
    "position": 1.0,  # m
    "surfaces": 0.001,  # rad
}

Rate = Annotated[float, Field(gt=0)]


class Instrument(Schema):
    """In the unit of its channels."""

    noise: NonNegative | None = None  # standard deviation of each sample
    bias: Annotated[
        Numbers, BeforeValidator(lambda x: x if np.ndim(x) or isinstance(x, list | tuple) else (x,))
    ] = (0.0,)
    delay: NonNegative = 0.0  # s
    rate: Rate | None = None  # Hz, if slower than the log: it holds its last sample


class Accelerometer(Instrument):
    position: Triple = (0.0, 0.0, 0.0)  # m, body axes


class Sensors(Schema):
    noise: Annotated[str, one_of("noise", "none", "typical")] = "typical"
    rate: Rate | None = None  # Hz, of the log: 50, or the flight's own rate if that is lower
    accelerometer: Accelerometer = Field(default_factory=Accelerometer)
    gyro: Instrument = Field(default_factory=Instrument)
    airspeed: Instrument = Field(default_factory=Instrument)
    vanes: Instrument = Field(default_factory=Instrument)
    attitude: Instrument = Field(default_factory=Instrument)
    position: Instrument = Field(default_factory=Instrument)
    surfaces: Instrument = Field(default_factory=Instrument)

    def channels(self, aircraft: Aircraft) -> dict[str, tuple[str, ...]]:
        """By instrument."""
        found = {
            "accelerometer": SPECIFIC_FORCE,
            "gyro": RATES,
            "airspeed": ("airspeed_m_s",),
            "vanes": ("alpha_rad", "beta_rad"),
            "attitude": ("roll_rad", "pitch_rad", "yaw_rad"),
            "position": ("north_m", "east_m", "altitude_m"),
            "surfaces": tuple(f"{name}_rad" for name in aircraft.surface_names),
        }
        for name, channels in found.items():
            if len(getattr(self, name).bias) not in (1, len(channels)):
                raise InputError(
                    f"sensors.{name}.bias: give one number, "
                    f"or one for each of {', '.join(channels)}"
                )
        return found

    def log_rate(self, saved_every: float) -> float:
        """Hz, for a flight saved at this interval in s."""
        rate = self.rate or min(50.0, 1 / saved_every)
        if rate * saved_every > 1.001:
            raise InputError(
                f"sensors.rate: {rate:g} Hz is above the {1 / saved_every:g} Hz at which the "
                "flight is saved: lower it, or fly and save shorter steps"
            )
        return rate


def typical_noise(aircraft: Aircraft) -> dict[str, float]:
    """By channel: the standard deviation of a typical instrument's samples."""
    instruments = Sensors().channels(aircraft).items()
    return {name: _TYPICAL_NOISE[kind] for kind, channels in instruments for name in channels}


@checked(key=random_key)
def measure(
    aircraft: Aircraft,
    flight: Flight,
    key: jax.Array,
    sensors: Mapping[str, Any] | None = None,
    *,
    interval: float | None = None,
) -> dict[str, jax.Array]:
    """The log of one flight: instrument readings and commands, by channel name.

    `sensors` takes the keys of a scenario's `sensors`, and is the typical set if not given.
    Under `jit`, `vmap` or `grad`, say the `interval` in s at which the flight was saved.
    """
    suite, time = Sensors.parse(sensors or {}, "sensors"), flight["time_s"]
    if time.ndim > 1:
        raise InputError("this is a batch of flights: measure them with jax.vmap")
    if interval is None and is_traced(time):
        raise InputError("the flight is traced: give the interval in s at which it was saved")
    if interval is None:
        clock = np.asarray(time, float)
        duration = clock[-1] - clock[0]
        interval = (clock[-2] - clock[0]) / (len(clock) - 2) if len(clock) > 2 else duration
    else:
        duration = interval * (len(time) - 1)
    rate = suite.log_rate(interval)
    elapsed = np.arange(math.floor(duration * rate * (1 + 1e-6)) + 1) / rate

    settings = {}
    for name, channels in suite.channels(aircraft).items():
        instrument = getattr(suite, name)
        own_rate = min(instrument.rate or rate, rate)
        noise = instrument.noise
        if noise is None:
            noise = _TYPICAL_NOISE[name] * (suite.noise == "typical")
        sample = np.floor(elapsed * own_rate + 1e-6).astype(int)
        for index, channel in enumerate(channels):
            bias = instrument.bias[index % len(instrument.bias)]
            settings[channel] = (sample, sample / own_rate - instrument.delay, bias, noise)
    names = leading_channels(aircraft)
    log = _record(
        flight, key, names, elapsed, settings, Vec3(*suite.accelerometer.position), interval
    )
    return dict(zip(names, log, strict=True))


@jax.jit(static_argnames="names")
def _record(
    flight: Flight,
    key: jax.Array,
    names: tuple[str, ...],
    elapsed: jax.Array,
    settings: dict[str, Any],
    arm: Vec3,
    interval: float,
) -> list[jax.Array]:
    time = flight["time_s"] - flight["time_s"][0]
    force, rates, spin_up = (
        Vec3(*(flight[name] for name in group))
        for group in (SPECIFIC_FORCE, RATES, ANGULAR_ACCELERATION)
    )
    felt = dict(zip(SPECIFIC_FORCE, force + lever_acceleration(arm, rates, spin_up), strict=True))
    draws = jax.random.normal(key, (len(names), len(elapsed)), jnp.float32)
    in_force = jnp.searchsorted(time, elapsed + 0.1 * interval) - 1

    def column(name: str, draw: jax.Array) -> jax.Array:
        if name not in settings:  # the clock and the commands are known exactly
            return flight[name][0] + elapsed if name == "time_s" else flight[name][in_force]
        sample, taken, bias, noise = settings[name]
        truth = felt.get(name, flight[name])
        reading = jnp.interp(taken, time, jnp.unwrap(truth) if name in WRAPPING else truth)
        reading += bias + noise * draw[sample]
        return wrap_angle(reading) if name in WRAPPING else reading

    return list(map(column, names, draws))
