"""Damage and events from the mappings that users write. Numbers may be traced or batched."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, intact_fields
from jaxsim.airframe.event_types import EVENT_TYPES, Change
from jaxsim.airframe.events import Events, no_events
from jaxsim.airframe.mass import inertia_fault, mass_properties
from jaxsim.arguments import batch_shape, checked
from jaxsim.checks import (
    InputError,
    NonNegative,
    Schema,
    in_lower_case,
    is_traced,
    located,
    one_of,
    require_count,
    require_known,
)

MOST_EVENTS = 1000


class EventHeader(Schema):
    time: NonNegative
    type: Annotated[str, one_of("event type", *EVENT_TYPES)]
    ramp: NonNegative | None = None  # s over which it grows
    label: str | None = None


_ANY_EVENT_KEY = {
    key: None for kind in (EventHeader, *EVENT_TYPES.values()) for key in kind.model_fields
}


def _changes(
    aircraft: Aircraft, event_type: str, details: Any, where: str, time: Any = 0.0
) -> list[Change]:
    event = EVENT_TYPES[event_type].parse(details, where)
    with located(where):
        return event.changes(aircraft, time)


def _applied(fields: dict[str, Any], changes: Sequence[Change]) -> dict[str, Any]:
    # NumPy while nothing is traced: each eager JAX operation would be compiled on first use.
    xp: Any = jnp if is_traced([change.value for change in changes]) else np
    result = dict(fields)
    for field, entries, value, replaces in changes:
        value = xp.reshape(value, xp.shape(value) + (1,) * entries.ndim)
        result[field] = xp.where(
            entries, value if replaces else result[field] + value, result[field]
        )
    return result


def require_flyable(aircraft: Aircraft, damage: Damage) -> None:
    """Refuse damage that leaves no possible body."""
    if is_traced(aircraft, damage):
        return
    fuselage_loss = np.asarray(damage.section_loss)[..., aircraft.sections.kinds.index("fuselage")]
    changed = (fuselage_loss, damage.mass_delta, damage.inertia_delta)
    if not any(np.asarray(numbers).any() for numbers in changed):
        return  # the fuselage alone was found possible on loading
    with jax.ensure_compile_time_eval():
        left = jax.device_get(mass_properties(aircraft, damage))
    if left.mass.min() <= 0:
        raise InputError(f"the damage leaves a mass of {left.mass.min():g} kg: remove less")
    if fault := inertia_fault(left.inertia):
        raise InputError(f"the damage leaves an impossible inertia: {fault}")


def _require_flyable_throughout(
    aircraft: Aircraft, times: list[Any], updates: list[list[Change]]
) -> None:
    values = [change.value for changes in updates for change in changes]
    if is_traced(times, values) or any(np.ndim(time) for time in times):
        return  # a flight that meets such damage ends as not finite
    fields = intact_fields(aircraft, {change.field for changes in updates for change in changes})
    for number in np.argsort(times, kind="stable"):
        fields = _applied(fields, updates[number])
        with located(f"events[{number}]"):
            require_flyable(aircraft, Damage(aircraft.part_names, **fields))


@checked()
def make_damage(
    aircraft: Aircraft,
    loss: Mapping[str, Any] | None = None,
    *,
    failures: Mapping[str, Mapping[str, Any] | str] | None = None,
    engine: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    structure: Mapping[str, Any] | None = None,
    ice: Any = None,
    sensors: Mapping[str, Mapping[str, Any] | str] | None = None,
) -> Damage:
    """A damage state; intact if nothing is given.

    `loss` maps sections to the fraction lost. `failures` maps surfaces to a mode, or to the keys
    of a control_failure event. `engine` and `structure` take the keys of an engine_failure event
    (or a list of them) and of a structural_change event. `ice` is a severity, or the keys of an
    icing event. `sensors` maps sensors to a mode, or to the keys of a sensor_failure event.
    """
    changes: list[Change] = []
    for section, fraction in (loss or {}).items():
        details = {"section": section, "loss_fraction": fraction}
        changes += _changes(aircraft, "section_loss", details, f"loss[{section}]")
    for argument, given, event_type, key in (
        ("failures", failures, "control_failure", "surface"),
        ("sensors", sensors, "sensor_failure", "sensor"),
    ):
        for part, failure in (given or {}).items():
            details = {
                key: part,
                **(failure if isinstance(failure, Mapping) else {"mode": failure}),
            }
            changes += _changes(aircraft, event_type, details, f"{argument}[{part}]")
    if ice is not None:
        details = dict(ice) if isinstance(ice, Mapping) else {"severity": ice}
        changes += _changes(aircraft, "icing", details, "ice")
    if engine is not None:
        for failed in engine if isinstance(engine, list | tuple) else [engine]:
            changes += _changes(aircraft, "engine_failure", failed, "engine")
    if structure:
        changes += _changes(aircraft, "structural_change", structure, "structure")
    batch = batch_shape([change.value for change in changes])
    intact = intact_fields(aircraft, {change.field for change in changes}).items()
    fields = _applied(
        {name: np.broadcast_to(one, batch + one.shape) for name, one in intact}, changes
    )
    damage = Damage(aircraft.part_names, **fields)
    require_flyable(aircraft, damage)
    return jax.device_put(damage)


@checked()
def make_events(aircraft: Aircraft, events: Sequence[Mapping[str, Any]]) -> Events:
    """A schedule from mappings, each with a `time` in s, a `type` and that type's keys.

    With a `ramp`, an event grows over that many seconds.
    """
    if not isinstance(events, list | tuple) or not all(isinstance(e, Mapping) for e in events):
        raise InputError("events: give a list of mappings, each with a time and a type")
    require_count("events", len(events), MOST_EVENTS)
    if not events:
        return no_events(aircraft, rows=1)
    times = []
    ramps = []
    updates = []
    for number, event in enumerate(events):
        where = f"events[{number}]"
        with located(where):
            details = in_lower_case(event)
            for key in details:
                require_known("key", key, _ANY_EVENT_KEY)
        common = {key: details.pop(key) for key in EventHeader.model_fields if key in details}
        header = EventHeader.parse(common, where)
        times.append(header.time)
        ramps.append(header.ramp)
        updates.append(_changes(aircraft, header.type, details, where, header.time))

    gradual = tuple(ramp is not None for ramp in ramps)
    ramps = [0.0 if ramp is None else ramp for ramp in ramps]
    numbers = times + ramps + [change.value for changes in updates for change in changes]
    batch = batch_shape(numbers)
    _require_flyable_throughout(aircraft, times, updates)
    xp: Any = jnp if is_traced(numbers) else np
    used = intact_fields(aircraft, {change.field for changes in updates for change in changes})
    zeros = {name: np.zeros_like(field) for name, field in used.items()}

    def stacked(rows: list[Any], shape: tuple[int, ...]) -> Any:
        whole = [xp.broadcast_to(r, batch + shape) for r in rows]
        return jax.device_put(xp.stack(whole, len(batch)))  # one by one, to spare memory

    def as_damage(rows: list[dict[str, Any]]) -> Damage:
        fields = {k: stacked([r[k] for r in rows], zero.shape) for k, zero in zeros.items()}
        return Damage(aircraft.part_names, **fields)

    masks = [[c._replace(value=float(c.replaces)) for c in changes] for changes in updates]
    replaces = as_damage([_applied(zeros, changes) for changes in masks])
    values = as_damage([_applied(zeros, changes) for changes in updates])
    if any(gradual):
        return Events(stacked(times, ()), replaces, values, stacked(ramps, ()), gradual)
    return Events(stacked(times, ()), replaces, values)
