"""`measure`: what a recorder would have made of a flight. It costs the flight nothing."""

import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.instruments import WRAPPING
from jaxsim.arguments import checked, random_key
from jaxsim.checks import InputError, is_traced, require_known
from jaxsim.flight.result import Flight
from jaxsim.model.assembly import input_variables
from jaxsim.model.channels import Channels, leading_channels
from jaxsim.model.sensor_settings import SensorSettings
from jaxsim.model.sensors import SensorMemory, Sensors, at_accelerometer


@checked(key=random_key)
def measure(
    aircraft: Aircraft,
    flight: Flight,
    key: jax.Array,
    sensors: Mapping[str, Any] | None = None,
    *,
    interval: float | None = None,
) -> dict[str, jax.Array]:
    """The log of one flight, up to its end: instrument readings and commands, by channel name.

    `sensors` takes the keys of a scenario's `sensors`, and is the typical set if not given.
    Under `jit`, `vmap` or `grad`, say the `interval` in s at which the flight was saved; readings
    after an early end are then NaN.
    """
    settings = SensorSettings.parse(sensors or {}, "sensors")
    time = flight["time_s"]
    if time.ndim > 1:
        raise InputError("this is a batch of flights: measure them with jax.vmap")
    if interval is None and is_traced(time):
        raise InputError("the flight is traced: give the interval in s at which it was saved")
    if interval is None:
        clock = np.asarray(time, float)
        duration = clock[-1] - clock[0]
        interval = float(np.diff(clock)[0]) if len(clock) < 3 else _usual_interval(clock)
    else:
        duration = interval * (len(time) - 1)
    suite = settings.sensors(aircraft, interval, key)
    rate = settings.sample_rate(interval)
    elapsed = np.arange(math.floor(duration * rate * (1 + 1e-6)) + 1) / rate
    samples = {each.rate: np.floor(elapsed * each.rate + 1e-6) for each in suite.instruments}

    leading = leading_channels(aircraft)
    for name in leading:
        require_known("channel", name, flight.names)
    further = (*suite.channels, *(each.name for each in input_variables(aircraft)))
    names = tuple(name for name in dict.fromkeys((*leading, *further)) if name in flight.names)
    log, flown = _record(flight, suite, names, elapsed, samples, interval)
    if not is_traced(flown) and not np.asarray(flown).all():
        count = np.asarray(flown).sum()
        log = [x[:count] if is_traced(x) else jax.device_put(np.asarray(x)[:count]) for x in log]
    return dict(zip(names, log, strict=True))


def _usual_interval(clock: np.ndarray) -> float:
    """The last sample may come early, and a flight that stopped at `until` repeats it."""
    rising = clock[: max(np.count_nonzero(np.diff(clock) > 0), 2)]
    return float(f"{np.ptp(rising) / (len(rising) - 1):.6g}")


@jax.jit(static_argnames="names")
def _record(
    flight: Flight,
    sensors: Sensors,
    names: tuple[str, ...],
    elapsed: jax.Array,
    samples: dict[float, jax.Array],
    interval: float,
) -> tuple[list[jax.Array], jax.Array]:
    """The columns, and whether each row comes before the flight's end."""
    start = flight["time_s"][0]
    time = jnp.minimum(flight["time_s"], flight.state.time) - start
    truth = {name: flight[name] for name in flight}
    truth |= at_accelerometer(truth, sensors.accelerometer)
    taken = {}
    for each in sensors.instruments:
        for name in each.channels:
            column = truth.get(name, time)
            column = jnp.unwrap(column) if name in WRAPPING else column
            taken[name] = jnp.interp(samples[each.rate] / each.rate - each.delay, time, column)
    # Numbered from time 0, as in the loop, so that a log holds the noise that its pilot saw.
    numbers = {rate: own + jnp.round(start * rate) for rate, own in samples.items()}
    readings = jax.vmap(sensors.sampled)(taken, numbers)
    if flight.sensor_faults is not None:
        readings = _with_failures(flight, sensors, readings, numbers)

    flown = flight.state.flying | (elapsed <= time[-1] + 1e-3 * interval)
    in_force = jnp.searchsorted(flight["time_s"] - start, elapsed + 0.1 * interval) - 1

    def column_of(name: str) -> jax.Array:
        if name == "time_s":
            return start + elapsed
        # Commands are known exactly.
        return jnp.where(
            flown, readings[name] if name in readings else flight[name][in_force], jnp.nan
        )

    return list(map(column_of, names)), flown


def _with_failures(flight: Flight, sensors: Sensors, healthy: Channels, samples: Any) -> Channels:
    """A sensor that has dropped out leaves NaN."""

    def show(memory: SensorMemory, row: Any) -> tuple[SensorMemory, Channels]:
        readings, numbers = row
        memory, shown, missing = sensors.shown(memory, readings, numbers, flight.sensor_faults)
        return memory, {
            name: jnp.where(missing[name] < 0.5, x, jnp.nan) for name, x in shown.items()
        }

    first = SensorMemory(
        samples={each.name: jnp.asarray(-1.0, float) for each in sensors.instruments},
        readings={name: column[0] for name, column in healthy.items()},
        history={},
    )
    return lax.scan(show, first, (healthy, samples))[1]
