"""`make_task`: the recovery task's defaults, and the checks on a user's own."""

import dataclasses
import hashlib
import math
from collections.abc import Callable, Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.airframe.events import Events
from jaxsim.airframe.random_damage import random_events
from jaxsim.analysis.trim import Trim
from jaxsim.arguments import checked
from jaxsim.checks import InputError, require_known, require_within
from jaxsim.control.autopilot import make_autopilot
from jaxsim.flight.rollout import MOST_STEPS, require_stable_step
from jaxsim.learning.cockpit import Cockpit, commanded_surfaces, declared_parts
from jaxsim.learning.starts import Base, starts_of
from jaxsim.learning.task import MOST_ALTITUDE_ERROR, Task
from jaxsim.math.scalars import Scalar
from jaxsim.math.trees import in_working_precision, row
from jaxsim.model.channels import Channels
from jaxsim.model.controls import Controls
from jaxsim.model.environment import make_environment
from jaxsim.model.sensor_settings import SensorSettings
from jaxsim.model.sensors import Sensors

_STRIKES = (2.0, 15.0)  # s: the earliest and the latest


class HandsOff(eqx.Module):
    controls: Controls

    def __call__(self, seen: Channels, memory: None) -> tuple[Controls, None]:
        return self.controls, None


def hands_off(aircraft: Aircraft, point: Trim) -> HandsOff:
    return HandsOff(point.controls)


BASES: dict[str, Base] = {"autopilot": make_autopilot, "hands_off": hands_off}


def tracking_cost(flight: Channels) -> Scalar:
    """The logarithm lets halving a small error count as much as halving a large one.

    Losing the flight has no gradient, so two plain squares warn of it.
    """
    bank = flight["roll_rad"]
    height = flight["altitude_error_m"] / MOST_ALTITUDE_ERROR
    untidy = (bank / 0.3) ** 2 + (flight["roughness"] / 2) ** 2
    return 0.5 * jnp.log1p((flight["tracking_error"] / 0.05) ** 2 + untidy) + 3 * (
        bank**2 + height**2
    )


def random_strike(aircraft: Aircraft, key: jax.Array) -> Events:
    return random_events(aircraft, key, earliest=_STRIKES[0], latest=_STRIKES[1])


def strike_from(damages: Damage) -> Callable[[Aircraft, jax.Array], Events]:
    """For `make_task`: a strike that leaves one of this batch, such as a diagnosis's `damages`."""

    def strike(aircraft: Aircraft, key: jax.Array) -> Events:
        choice, moment = jax.random.uniform(key, (2, 1))
        batch = in_working_precision(damage_or_intact(aircraft, damages))
        values = row(batch, (choice * len(batch.mass_delta)).astype(int))
        time = _STRIKES[0] + moment * (_STRIKES[1] - _STRIKES[0])
        return Events(time, jax.tree.map(jnp.ones_like, values), values)

    # A checkpoint tells one run from another by its functions' names.
    numbers = b"".join(np.asarray(x, np.float32).tobytes() for x in jax.tree.leaves(damages))
    strike.__qualname__ += hashlib.sha256(numbers).hexdigest()
    return strike


@checked()
def make_task(
    aircraft: Aircraft,
    *,
    airspeed: Any = (130.0, 220.0),
    altitude: Any = (1000.0, 5000.0),
    duration: float = 30.0,
    events: Callable[[Aircraft, jax.Array], Events] = random_strike,
    cost: Callable[[Channels], Scalar] = tracking_cost,
    lost_cost: float = 20.0,
    base: str | Base = "autopilot",
    turbulence: str | float | None = "light",
    turbulent_share: float = 0.5,
    sensors: Mapping[str, Any] | None = None,
    sensor_noise: float = 1.0,
    damage_observable: bool = False,
    interval: float = 0.05,
    dt: float = 0.01,
) -> Task:
    """The task `recover`: hold the start's altitude, airspeed and heading through a strike.

    `airspeed` (m/s) and `altitude` (m) are ranges or single numbers. `events(aircraft, key)` draws
    the damage. `cost(channels)` prices one step, and each step of a lost flight costs `lost_cost`.
    Actions come every `interval` s and are added to the commands of `base`: "autopilot",
    "hands_off", or a function that makes a pilot from the aircraft and a trim. Both fly on
    `sensors`, as a scenario gives them, and `sensor_noise` multiplies their noise.
    """
    require_stable_step(aircraft, dt, "rk4")
    require_within("interval", interval, dt, 1000 * dt, "it is a whole number of steps dt")
    substeps = round(interval / dt)
    if not math.isclose(substeps * dt, interval):
        raise InputError(f"interval ({interval:g} s) must be a whole number of steps dt ({dt:g} s)")
    require_within("duration", duration, interval, MOST_STEPS * dt, "use seconds")
    require_within("turbulent_share", turbulent_share, 0, 1)
    require_within("sensor_noise", sensor_noise, 0, 100, "1 is the typical sensors' noise")
    require_within("lost_cost", lost_cost, 1e-6, math.inf)
    cockpit = Cockpit(
        commanded_surfaces(aircraft),
        _bounds("airspeed", airspeed),
        _bounds("altitude", altitude),
        float(interval),
        bool(damage_observable),
        **declared_parts(aircraft),
    )
    base = base_named(base)
    instruments = _sensors(aircraft, sensors or {}, sensor_noise, interval)
    return Task(
        aircraft=aircraft,
        cockpit=cockpit,
        starts=starts_of(aircraft, cockpit, instruments, base),
        air=make_environment(turbulence=turbulence, key=jax.random.key(0), runway=False),
        turbulent_share=float(turbulent_share),
        sensors=instruments,
        lost_cost=float(lost_cost),
        base=base,
        events=events,
        cost=cost,
        steps=round(duration / interval),
        substeps=substeps,
    )


def _sensors(aircraft: Aircraft, given: Any, noise: float, interval: float) -> Sensors:
    """Unless they are slower, they are read for every action."""
    settings = SensorSettings.parse(given, "sensors")
    rate = min(settings.rate or math.inf, 1 / interval)
    settings = settings.model_copy(update={"rate": rate})
    sensors = settings.sensors(aircraft, interval, jax.random.key(0), in_loop=True)
    scaled = (dataclasses.replace(each, noise=noise * each.noise) for each in sensors.instruments)
    return dataclasses.replace(sensors, instruments=tuple(scaled))


def base_named(base: str | Base) -> Base:
    if callable(base):
        return base
    require_known("pilot", base, BASES)
    return BASES[base]


def _bounds(name: str, given: Any) -> tuple[float, float]:
    values = np.ravel(np.asarray(given, float))
    if len(values) not in (1, 2) or not values[0] <= values[-1]:
        raise InputError(f"{name} must be one number, or the least and the most, not {given!r}")
    return float(values[0]), float(values[-1])
