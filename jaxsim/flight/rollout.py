"""`step`, `rollout` and `rollout_batch`: the checks on a call, and its way into the loop."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.airframe.events import Events, no_events
from jaxsim.arguments import checked, random_key
from jaxsim.backend.tiles import Batch, extra_axes, map_batch, split_batch
from jaxsim.checks import InputError, is_traced, require_known, require_within
from jaxsim.flight.fleets import aircraft_batch, pilot_batch
from jaxsim.flight.loop import Inputs, Plan, fly
from jaxsim.flight.pilots import Pilot
from jaxsim.flight.result import Flight
from jaxsim.math.scalars import Scalar
from jaxsim.math.trees import as_floats
from jaxsim.model.assembly import decay_rates
from jaxsim.model.controls import Controls, require_controls
from jaxsim.model.environment import Environment
from jaxsim.model.integrators import INTEGRATORS
from jaxsim.model.sensor_settings import SensorSettings
from jaxsim.model.sensors import Sensors
from jaxsim.model.state import State, require_state

MOST_STEPS = 2_000_000  # past this, float32 no longer tells one step's time from the next
MOST_SAVED_VALUES = 2_000_000_000
_USUAL_CHANNELS = 48


class Stepped(NamedTuple):
    state: State
    damage: Damage


def require_stable_step(aircraft: Aircraft, dt: Scalar, integrator: str) -> None:
    require_known("integrator", integrator, INTEGRATORS)
    require_within("dt", dt, 1e-6, 10, "use seconds")
    parts = {name: getattr(aircraft, name) for name in ("surfaces", "engines", "components")}
    if is_traced(dt, parts):
        return
    on_host = dataclasses.replace(aircraft, **jax.tree.map(np.asarray, parts))
    with jax.ensure_compile_time_eval():
        rates = [(name, np.asarray(rate).max()) for name, rate in decay_rates(on_host)]
    name, rate = max(rates, key=lambda item: item[1], default=("", 0.0))
    limit = INTEGRATORS[integrator].stability_limit
    if np.asarray(dt) * rate >= limit:
        raise InputError(
            f"dt = {np.asarray(dt):g} s is too long for {name} (lag {1 / rate:.3g} s) to stay "
            f"stable with {integrator}: use less than {limit / rate:.3g} s, and "
            f"{0.5 / rate:.2g} s or less for accuracy"
        )


def require_steps(name: str, count: Any) -> None:
    if not isinstance(count, int | np.integer):
        raise InputError(f"{name} must be a whole number that is not traced, not {count!r}")
    require_within(name, count, 1, MOST_STEPS, "fly a longer flight in parts")


def _plan(
    steps: int, save_every: int, integrator: str, channels: Sequence[str] | None, batch: int
) -> Plan:
    require_steps("steps", steps)
    require_steps("save_every", save_every)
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


def sensors_in_loop(
    aircraft: Aircraft, given: Any, dt: Scalar, key: jax.Array | None
) -> Sensors | None:
    if given is None:
        return None
    settings = SensorSettings.parse(given, "sensors")
    if settings.in_loop is False:
        return None
    if is_traced(dt):
        raise InputError("sensors in the loop need a dt that is not traced")
    return settings.sensors(aircraft, float(dt), key, in_loop=True)


def gathered(
    aircraft: Aircraft,
    state: State,
    controls: Controls | Pilot,
    dt: Scalar,
    *,
    damage: Damage | None,
    events: Events | None,
    environment: Environment | None,
    excitation: Controls | None = None,
    sensors: Mapping[str, Any] | None = None,
    key: jax.Array | None = None,
    control_rate: Scalar | None = None,
    memory: Any = None,
    until: Scalar | None = None,
) -> Inputs:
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
    instruments = sensors_in_loop(aircraft, sensors, dt, key)
    if pilot is None and (instruments is not None or control_rate is not None):
        raise InputError("sensors and control_rate are for a pilot: `measure` gives a flight's log")
    if control_rate is not None:
        fastest = np.inf if is_traced(dt) else 1.0001 / float(dt)
        require_within("control_rate", control_rate, 1e-3, fastest, "use Hz, up to one a step")
    if until is not None:
        require_within("until", until, 0, MOST_STEPS, "it counts steps")
    return Inputs(
        aircraft=aircraft,
        state=state._replace(**as_floats(state.motion)._asdict(), time=as_floats(state.time)),
        pilot=pilot,
        controls=as_floats(scripted),
        damage=damage_or_intact(aircraft, damage),
        events=events,
        environment=environment or Environment(),
        sensors=instruments,
        control_rate=as_floats(control_rate),
        memory=memory,
        until=as_floats(until),
    )


def _batch_axes(inputs: Inputs, pilot_axes: Any = None) -> Inputs:
    """For each leaf, how many axes it has beyond those of one aircraft's."""

    def first_axis(tree: Any) -> Any:
        return jax.tree.map(lambda leaf: min(np.ndim(leaf), 1), tree)

    return Inputs(
        aircraft=inputs.aircraft.batch_axes(),
        state=extra_axes(inputs.state),
        pilot=pilot_axes,
        controls=first_axis(inputs.controls),
        damage=inputs.damage.batch_axes(),
        events=inputs.events.batch_axes(),
        environment=inputs.environment.batch_axes(),
        sensors=extra_axes(inputs.sensors),
        control_rate=extra_axes(inputs.control_rate),
        memory=first_axis(inputs.memory),
        until=extra_axes(inputs.until),
    )


def require_one_aircraft(inputs: Inputs) -> None:
    own_axes = getattr(inputs.pilot, "batch_axes", lambda: None)()
    for name, part in (
        _batch_axes(inputs._replace(controls=(), memory=None), own_axes)._asdict().items()
    ):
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
def _fly_batch(dt: Scalar, plan: Plan, batch: Batch) -> Flight:
    return map_batch(lambda **parts: fly(dt, plan, Inputs(**parts)), batch)


@checked(key=random_key)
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
    sensors: Mapping[str, Any] | None = None,
    key: jax.Array | None = None,
    control_rate: Scalar | None = None,
    memory: Any = None,
    until: Scalar | None = None,
    integrator: str = "rk4",
    save_every: int = 1,
    channels: Sequence[str] | None = None,
) -> Flight:
    """Fly one aircraft, saving the start, every `save_every` steps, and the end.

    `controls` are constant, a time series (any of their numbers an array with one entry a step)
    or a pilot; `excitation` is added to them. A pilot flies on the `sensors` if they are given,
    with their noise from `key`, and acts at `control_rate` Hz or else at every step. To fly on,
    pass the result's `state`, `damage` and `memory` with the same events. The flight stands still
    from step `until` on, which unlike `steps` may be traced.
    """
    require_stable_step(aircraft, dt, integrator)
    plan = _plan(steps, save_every, integrator, channels, batch=1)
    world = {"damage": damage, "events": events, "environment": environment, "until": until}
    cockpit = {"sensors": sensors, "key": key, "control_rate": control_rate, "memory": memory}
    options: dict[str, Any] = world | cockpit
    inputs = gathered(aircraft, state, controls, dt, excitation=excitation, **options)
    require_one_aircraft(inputs)
    _require_series(inputs.controls, steps, batch_axes=0)
    return _fly(*jax.tree.map(_as_array, (as_floats(dt), plan, inputs)))


@checked(key=random_key)
def rollout_batch(
    aircraft: Aircraft | Sequence[Aircraft],
    state: State,
    controls: Controls | Pilot | Sequence[Pilot],
    *,
    steps: int,
    dt: Scalar = 0.01,
    damage: Damage | None = None,
    events: Events | None = None,
    environment: Environment | None = None,
    excitation: Controls | None = None,
    sensors: Mapping[str, Any] | None = None,
    key: jax.Array | None = None,
    control_rate: Scalar | None = None,
    pilot_axes: Any = None,
    memory: Any = None,
    until: Scalar | None = None,
    integrator: str = "rk4",
    save_every: int = 1,
    channels: Sequence[str] | None = None,
) -> Flight:
    """`rollout` for many aircraft, on every device. Channels are (batch, time).

    Any number in the aircraft, state, controls, damage, events, environment or sensors may have a
    leading batch axis. A time series is (batch, steps), or (1, steps) if all share it. The aircraft
    and the pilot may also be lists. `pilot_axes` says, as `jax.vmap`'s `in_axes` does, which
    numbers of a pilot of your own have the batch axis.
    """
    fleet = aircraft_batch(aircraft)
    pilot, axes = pilot_batch(controls, pilot_axes)
    require_stable_step(fleet, dt, integrator)
    world = {"damage": damage, "events": events, "environment": environment, "until": until}
    cockpit = {"sensors": sensors, "key": key, "control_rate": control_rate, "memory": memory}
    options: dict[str, Any] = world | cockpit
    inputs = gathered(fleet, state, pilot, dt, excitation=excitation, **options)
    batch = split_batch(inputs._asdict(), _batch_axes(inputs, axes)._asdict())
    plan = _plan(steps, save_every, integrator, channels, batch.size)
    _require_series(inputs.controls, steps, batch_axes=1)
    return _fly_batch(*jax.tree.map(_as_array, (as_floats(dt), plan, batch)))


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
