"""The trimmed flights that a task's episodes start from, each with its base pilot."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.analysis.trim import Trim, trim
from jaxsim.backend.tiles import on_host
from jaxsim.checks import InputError
from jaxsim.flight.pilots import Observation, Pilot, ask_pilot, ready
from jaxsim.learning.cockpit import Cockpit
from jaxsim.math.trees import row
from jaxsim.model.channels import Channels, observe
from jaxsim.model.controls import Controls, require_controls
from jaxsim.model.sensors import Sensors
from jaxsim.model.state import State

_STARTS = 128

Base = Callable[[Aircraft, Trim], Any]  # it makes a pilot


class Start(NamedTuple):
    """Trimmed flight in still air, with the base pilot asked once."""

    state: State
    seen: Channels
    controls: Controls
    pilot: Any  # for `pilot_of`
    memory: Any
    proposed: Controls


class _WithFunctions(eqx.Module):
    """A pilot that holds functions, which no array can: they are made again where it flies."""

    base: Base = eqx.field(static=True)
    point: Trim
    numbers: list[Any]


def _stored(base: Base, point: Trim, pilot: Pilot) -> Any:
    parts = jax.tree.leaves(pilot, is_leaf=lambda part: isinstance(part, jax.tree_util.Partial))
    if not any(map(callable, parts)):
        return pilot
    return _WithFunctions(base, point, [x for x in jax.tree.leaves(pilot) if not callable(x)])


def pilot_of(aircraft: Aircraft, stored: Any) -> Pilot:
    if not isinstance(stored, _WithFunctions):
        return stored
    # With the stored numbers in place of the new ones, XLA drops the pilot's design.
    numbers = iter(stored.numbers)
    remade = stored.base(aircraft, stored.point)
    return jax.tree.map(lambda leaf: leaf if callable(leaf) else next(numbers), remade)


def starts_of(aircraft: Aircraft, cockpit: Cockpit, sensors: Sensors, base: Base) -> Start:
    """Level flight on a lattice over the ranges, so that a reset has no trim to solve."""
    index = np.arange(_STARTS)
    airspeed = np.interp(index, (0, _STARTS - 1), cockpit.airspeeds)
    altitude = np.interp(index * (math.sqrt(5) - 1) / 2 % 1, (0, 1), cockpit.altitudes)
    points = on_host(trim(aircraft, airspeed, altitude))
    if not np.all(points.converged):
        worst = int(np.argmin(points.converged))
        raise InputError(
            f"{aircraft.name!r} cannot fly level at {airspeed[worst]:.0f} m/s and "
            f"{altitude[worst]:.0f} m ({'; '.join(row(points, worst).binding())}): "
            "give ranges of airspeed and altitude that suit it"
        )
    extras = {f"{each.name}_valid": 1.0 for each in sensors.instruments}
    return on_host(_starts(aircraft, points, base, extras | {"dt_s": cockpit.interval}))


@jax.jit(static_argnames="base")
def _starts(aircraft: Aircraft, points: Trim, base: Base, extras: Channels) -> Start:
    def start(point: Trim) -> Start:
        pilot = base(aircraft, point)
        channels = observe(aircraft, point.state) | extras
        seen = Observation(channels, {"state": point.state, "damage": point.damage})
        proposed, memory = ask_pilot(pilot, seen, ready(pilot, seen)[1])
        require_controls(aircraft, proposed)
        stored = _stored(base, point, pilot)
        return Start(point.state, channels, point.controls, stored, memory, proposed)

    return jax.lax.map(start, points)
