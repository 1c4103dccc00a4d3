"""`step`, `rollout` and `rollout_batch`: the checks on a call, and its way into the loop."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.airframe.events import Events, no_events
from jaxsim.arguments import checked
from jaxsim.checks import InputError, is_traced, require_known, require_within
from jaxsim.flight.batch import Batch, extra_axes, extra_damage_axes, map_batch, split_batch
from jaxsim.flight.commands import Pilot
from jaxsim.flight.integrators import INTEGRATORS, decay_rates
from jaxsim.flight.loop import Inputs, Plan, fly
from jaxsim.flight.result import Flight
from jaxsim.flight.state import State, require_state
from jaxsim.math.scalars import Scalar
from jaxsim.math.trees import as_floats
from jaxsim.model.controls import Controls, require_controls
from jaxsim.model.environment import Environment

MOST_STEPS = 2_000_000  # past this, float32 no longer tells one step's time from the next
MOST_SAVED_VALUES = 2_000_000_000
_USUAL_CHANNELS = 44


class Stepped(NamedTuple):
    state: State
    damage: Damage


def require_stable_step(aircraft: Aircraft, dt: Scalar, integrator: str) -> None:
    require_known("integrator", integrator, INTEGRATORS)
    require_within("dt", dt, 1e-6, 10, "use seconds")
    parts = (aircraft.surfaces, aircraft.engines)
    if is_traced(dt, parts):
        return
    rates = decay_rates(*jax.tree.map(np.asarray, parts))
    name, rate = max(rates, key=lambda item: item[1], default=("", 0.0))
    limit = INTEGRATORS[integrator].stability_limit
    if np.asarray(dt) * rate >= limit:
        raise InputError(
            f"dt = {np.asarray(dt):g} s is too long for {name} (lag {1 / rate:.3g} s) to stay "
            f"stable with {integrator}: use less than {limit / rate:.3g} s, and "
            f"{0.5 / rate:.2g} s or less for accuracy"
        )


def _plan(
    steps: int, save_every: int, integrator: str, channels: Sequence[str] | None, batch: int
) -> Plan:
    for name, count in {"steps": steps, "save_every": save_every}.items():
        if not isinstance(count, int | np.integer):
            raise InputError(f"{name} must be a whole number that is not traced, not {count!r}")
        require_within(name, count, 1, MOST_STEPS, "fly a longer flight in parts")
    names = (
        None if channels is None else (channels,) if isinstance(channels, str) else tuple(channels)
    )
    saved = batch * (steps // save_every + 1) * (len(names) if names else _USUAL_CHANNELS)
    if saved > MOST_SAVED_VALUES:
        raise InputError(
            f"this would save {saved:.2g} numbers, and the limit is {MOST_SAVED_VALUES:.0e}: "
            "raise save_every, name fewer channels or fly fewer aircraft at once"
        )
    return Plan(int(steps), int(save_every), integrator, names, batch)


def _as_array(leaf: Any) -> Any:
    """`filter_jit` would compile again for each new Python number."""
    return np.asarray(leaf, float) if isinstance(leaf, float) else leaf


def _gathered(
    aircraft: Aircraft,
    state: State,
    controls: Controls | Pilot,
    damage: Damage | None,
    events: Events | None,
    environment: Environment | None,
    excitation: Controls | None,
    memory: Any,
    until: Scalar | None,
) -> tuple[Pilot | None, Inputs]:
    require_state(aircraft, state)
    if events is None:
        # The same program as a flight with one event: it compiles once, and rounds the same way.
        events = no_events(aircraft, rows=1)
    damage_or_intact(aircraft, events.values)
    pilot = controls if callable(controls) else None
    scripted: tuple[Any, ...] = tuple(
        c for c in (controls, excitation) if c is not None and c is not pilot
    )
    for each in scripted or ([] if pilot else [controls]):
        require_controls(aircraft, each)
    state = state._replace(**as_floats(state.motion)._asdict(), time=as_floats(state.time))
    damage, environment = damage_or_intact(aircraft, damage), environment or Environment()
    if until is not None:
        require_within("until", until, 0, MOST_STEPS, "it counts steps")
    scripted, until = as_floats((scripted, until))
    return pilot, Inputs(state, scripted, damage, events, environment, memory, until)


def _batch_axes(aircraft: Aircraft, inputs: Inputs) -> Inputs:
    """For each leaf, how many axes it has beyond those of one aircraft's."""
    events, world = inputs.events, inputs.environment
    updates = (extra_damage_axes(aircraft, part, 1) for part in (events.replaces, events.values))
    return Inputs(
        state=extra_axes(inputs.state),
        controls=jax.tree.map(lambda leaf: min(np.ndim(leaf), 1), inputs.controls),
        damage=extra_damage_axes(aircraft, inputs.damage),
        events=Events(extra_axes(events.time, 1), *updates),
        environment=dataclasses.replace(extra_axes(world), gusts=extra_axes(world.gusts, 1)),
        memory=jax.tree.map(lambda _: 1, inputs.memory),
        until=extra_axes(inputs.until),
    )


def _require_one_aircraft(aircraft: Aircraft, inputs: Inputs) -> None:
    axes = _batch_axes(aircraft, inputs._replace(controls=(), memory=None))
    for name, part in axes._asdict().items():
        if any(jax.tree.leaves(part)):
            raise InputError(f"{name} has a batch axis: use rollout_batch, or jax.vmap")


def _require_series(scripted: tuple[Controls, ...], steps: int, batch_axes: int) -> None:
    for leaf in jax.tree.leaves(scripted):
        if np.shape(leaf)[batch_axes:] not in ((), (steps,), (steps + 1,)):
            raise InputError(
                f"controls of shape {np.shape(leaf)} do not fit {steps} steps: "
                "a time series has one entry a step, along its last axis"
            )


_fly = eqx.filter_jit(fly)


@eqx.filter_jit
def _fly_batch(aircraft: Aircraft, pilot: Any, dt: Scalar, plan: Plan, batch: Batch) -> Flight:
    return map_batch(lambda **parts: fly(aircraft, pilot, dt, plan, Inputs(**parts)), batch)


@checked()
def rollout(
    aircraft: Aircraft,
    state: State,
    controls: Controls | Pilot,
    *,
    steps: int,
    dt: Scalar = 0.01,
    damage: Damage | None = None,
    events: Events | None = None,
    environment: Environment | None = None,
    excitation: Controls | None = None,
    memory: Any = None,
    until: Scalar | None = None,
    integrator: str = "rk4",
    save_every: int = 1,
    channels: Sequence[str] | None = None,
) -> Flight:
    """Fly one aircraft, saving the start, every `save_every` steps, and the end.

    `controls` are constant, a time series (any of their numbers an array with one entry a step)
    or a pilot; `excitation` is added to them. To fly on, pass the result's `state`, `damage` and
    `memory` with the same events. The flight stands still from step `until` on, which unlike
    `steps` may be traced.
    """
    require_stable_step(aircraft, dt, integrator)
    plan = _plan(steps, save_every, integrator, channels, batch=1)
    pilot, inputs = _gathered(
        aircraft, state, controls, damage, events, environment, excitation, memory, until
    )
    _require_one_aircraft(aircraft, inputs)
    _require_series(inputs.controls, steps, batch_axes=0)
    return _fly(*jax.tree.map(_as_array, (aircraft, pilot, as_floats(dt), plan, inputs)))


@checked()
def rollout_batch(
    aircraft: Aircraft,
    state: State,
    controls: Controls | Pilot,
    *,
    steps: int,
    dt: Scalar = 0.01,
    damage: Damage | None = None,
    events: Events | None = None,
    environment: Environment | None = None,
    excitation: Controls | None = None,
    memory: Any = None,
    until: Scalar | None = None,
    integrator: str = "rk4",
    save_every: int = 1,
    channels: Sequence[str] | None = None,
) -> Flight:
    """`rollout` for many aircraft, on every device. Channels are (batch, time).

    Any number in the state, controls, damage, events or environment may have a leading batch
    axis. A time series is (batch, steps), or (1, steps) if all share it.
    """
    require_stable_step(aircraft, dt, integrator)
    pilot, inputs = _gathered(
        aircraft, state, controls, damage, events, environment, excitation, memory, until
    )
    batch = split_batch(inputs._asdict(), _batch_axes(aircraft, inputs)._asdict())
    plan = _plan(steps, save_every, integrator, channels, batch.size)
    _require_series(inputs.controls, steps, batch_axes=1)
    return _fly_batch(*jax.tree.map(_as_array, (aircraft, pilot, as_floats(dt), plan, batch)))


@checked()
def step(
    aircraft: Aircraft,
    state: State,
    controls: Controls,
    *,
    dt: Scalar = 0.01,
    damage: Damage | None = None,
    events: Events | None = None,
    environment: Environment | None = None,
    integrator: str = "rk4",
) -> Stepped:
    """One step, firing the events that fall in it. Returns the new state and damage."""
    require_controls(aircraft, controls)
    flight = rollout(
        aircraft,
        state,
        controls,
        steps=1,
        dt=dt,
        damage=damage,
        events=no_events(aircraft, rows=0) if events is None else events,
        environment=environment,
        integrator=integrator,
        channels=("time_s",),
    )
    return Stepped(flight.state, flight.damage)
