"""The sensor model: what instruments make of the truth, in a log, for a pilot and in training.

A reading is `scale × truth(sample time − delay) + bias + noise`, held until the next sample, and
then changed by any failure.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from jaxsim.airframe.damage import Damage
from jaxsim.airframe.instruments import RATES, SPECIFIC_FORCE, WRAPPING
from jaxsim.backend.fusion import once
from jaxsim.backend.tiles import LANES
from jaxsim.math.scalars import Scalar, clip, wrap_angle
from jaxsim.math.vectors import Vec3
from jaxsim.model.atmosphere import CEILING, air_of, atmosphere
from jaxsim.model.channels import ANGULAR_ACCELERATION, Channels
from jaxsim.model.motion import lever_acceleration

_NEVER = 1e9  # s
_LEAST_TEMPERATURE = 100.0  # K: a dead thermometer reads 0


def at_accelerometer(truth: Mapping[str, Scalar], position: Vec3) -> Channels:
    """The specific force at a position in body axes."""
    force, rates, spin_up = (
        Vec3(*(truth[name] for name in group))
        for group in (SPECIFIC_FORCE, RATES, ANGULAR_ACCELERATION)
    )
    felt = force + lever_acceleration(position, rates, spin_up)
    return dict(zip(SPECIFIC_FORCE, felt, strict=True))


def sample_number(time: Any, rate: Scalar) -> Any:
    """Of the latest sample. Rounding in the clock must not put one off by a step."""
    return (time * rate * (1 + 3e-7) + 1e-3) // 1


def _wrapped(name: str, value: Scalar) -> Scalar:
    return wrap_angle(value) if name in WRAPPING else value


class SensorFaults(NamedTuple):
    """A flight's sensor failures: each channel's state, and the changes to it over time."""

    starts: jax.Array  # (changes,) s
    lengths: jax.Array  # (changes,) s
    rows: jax.Array  # (changes + 1, 5, channels): gain lost, offset at time 0, drift, held, dropped

    @staticmethod
    def of(starts: jax.Array, lengths: jax.Array, damages: Damage) -> "SensorFaults | None":
        if damages.sensor_offset is None:
            return None
        drift = damages.sensor_drift
        offset = damages.sensor_offset - drift * damages.sensor_drift_start
        rows = (
            damages.sensor_gain_loss,
            offset,
            drift,
            damages.sensor_held,
            damages.sensor_dropped,
        )
        return SensorFaults(jnp.minimum(starts, _NEVER), lengths, jnp.stack(rows, 1))

    def at(self, time: Scalar, interval: float) -> jax.Array:
        """A sample has a failure for the share of its interval that follows the onset."""
        shares = clip((time - self.starts) / jnp.maximum(self.lengths, interval), 0.0, 1.0)
        return self.rows[0] + (shares[:, None, None] * jnp.diff(self.rows, axis=0)).sum(0)


class Instrument(eqx.Module):
    name: str = eqx.field(static=True)
    channels: tuple[str, ...] = eqx.field(static=True)
    rate: float = eqx.field(static=True)  # Hz
    noise: Scalar  # standard deviation, in the channels' unit
    bias: tuple[Scalar, ...]
    scale: tuple[Scalar, ...]
    delay: Scalar  # s
    # In the loop: how many past steps it needs, and whether a reading outlasts a step.
    history: int = eqx.field(static=True)
    holds: bool = eqx.field(static=True)


class SensorMemory(NamedTuple):
    samples: dict[str, Scalar]  # by instrument, the number of its latest sample
    readings: Channels
    history: dict[str, jax.Array]  # by channel, the truth at earlier steps, latest first


class Sensors(eqx.Module):
    instruments: tuple[Instrument, ...]  # their channels are in the order of `sensed_channels`
    accelerometer: Vec3  # m, body axes
    seed: tuple[Scalar, Scalar]  # a random key's two words

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(name for each in self.instruments for name in each.channels)

    def sampled(self, taken: Mapping[str, Scalar], samples: Mapping[float, Scalar]) -> Channels:
        """Healthy readings, from the truth at their sample times. `samples` is by rate."""
        key = jax.random.wrap_key_data(jnp.stack(self.seed), impl="threefry2x32")
        # Several times quicker if the draws fill whole registers. In float32, so that a key means
        # the same noise in either precision.
        shape = (LANES * -(-len(self.channels) // LANES),)
        draws = {
            rate: once(jax.random.normal(jax.random.fold_in(key, number), shape, jnp.float32))
            for rate, sample in samples.items()
            for number in [jnp.asarray(sample).astype(jnp.int32)]
        }
        found: Channels = {}
        for each in self.instruments:
            for name, scale, bias in zip(each.channels, each.scale, each.bias, strict=True):
                noise = each.noise * draws[each.rate][len(found)]
                found[name] = once(_wrapped(name, scale * taken[name] + bias + noise))
        return found

    def shown(
        self,
        memory: SensorMemory,
        healthy: Channels,
        samples: Mapping[float, Scalar],
        faults: SensorFaults | None,
    ) -> tuple[SensorMemory, Channels, Channels]:
        """The next memory, the readings after holds and failures, and how far each is missing."""
        readings: Channels = {}
        missing: Channels = {}
        times = {rate: sample / rate for rate, sample in samples.items()}
        failures = {} if faults is None else {x: faults.at(t, 1 / x) for x, t in times.items()}
        for each in self.instruments:
            for name in each.channels:
                reading = healthy[name]
                last: Scalar = memory.readings.get(name, reading)
                missing[name] = 0.0
                if failures:
                    lost, offset, drift, held, dropped = failures[each.rate][:, len(readings)]
                    reading = (1 - lost) * reading + offset + drift * times[each.rate]
                    kept = jnp.maximum(held, dropped)
                    reading = _wrapped(name, last + (1 - kept) * _wrapped(name, reading - last))
                    missing[name] = dropped
                if each.name in memory.samples:
                    fresh = samples[each.rate] != memory.samples[each.name]
                    reading = jnp.where(fresh, reading, last)
                readings[name] = reading
        rates = {each.name: each.rate for each in self.instruments}
        memory = memory._replace(
            samples={name: samples[rates[name]] * 1.0 for name in memory.samples},
            readings={name: readings[name] for name in memory.readings},
        )
        return memory, readings, missing

    def initial_memory(self, truth: Mapping[str, Scalar], can_fail: bool) -> SensorMemory:
        """As if the aircraft had always been as it is now."""
        truth = {**truth, **at_accelerometer(truth, self.accelerometer)}
        holding = [each for each in self.instruments if each.holds or can_fail]
        return SensorMemory(
            samples={each.name: jnp.asarray(-1.0, float) for each in holding},
            readings={name: truth[name] for each in holding for name in each.channels},
            history={
                name: jnp.full(each.history, truth[name])
                for each in self.instruments
                for name in each.channels
                if each.history
            },
        )

    def step(
        self, memory: SensorMemory, truth: Channels, dt: Scalar, faults: SensorFaults | None
    ) -> tuple[SensorMemory, Channels]:
        """In the loop, every `dt` s: the next memory, and the readings with their validity."""
        time = truth["time_s"]
        taken = truth | at_accelerometer(truth, self.accelerometer)
        samples = {each.rate: sample_number(time, each.rate) for each in self.instruments}
        history = {}
        for each in self.instruments:
            if not each.history:
                continue
            age = clip((time - samples[each.rate] / each.rate + each.delay) / dt, 0.0, jnp.inf)
            weights = _interpolating(age, each.history)
            for name in each.channels:
                earlier = memory.history[name]
                history[name] = jnp.concatenate([taken[name][None], earlier[:-1]])
                taken[name] += (weights * _wrapped(name, earlier - taken[name])).sum()
        healthy = self.sampled(taken, samples)
        memory, readings, missing = self.shown(memory, healthy, samples, faults)
        for each in self.instruments:
            gone = jnp.array([0.0, *(missing[name] for name in each.channels)]).max()
            readings[f"{each.name}_valid"] = jnp.where(gone < 0.5, 1.0, 0.0)
        return memory._replace(history=history), readings | _air_data(readings)


def _air_data(readings: Channels) -> Channels:
    """What an air data computer works out from its altitude, temperature and airspeed."""
    pressure = atmosphere(clip(readings["altitude_m"], -1000.0, CEILING)).pressure
    air = air_of(pressure, jnp.maximum(readings["temperature_K"], _LEAST_TEMPERATURE))
    return {"density_kg_m3": air.density, "mach": readings["airspeed_m_s"] / air.speed_of_sound}


def _interpolating(age: Scalar, count: int) -> jax.Array:
    """Weights on the last `count` steps for the value `age` steps ago; the present has the rest.

    An age that they do not reach gives NaN, which ends the flight as not finite.
    """
    steps = jnp.arange(1, count + 1)
    whole = jnp.floor(age)
    weights = (steps == whole) * (1 - (age - whole)) + (steps == whole + 1) * (age - whole)
    return jnp.where(age <= count, weights, jnp.nan)
