"""Damage and events from the mappings that users write. Numbers may be traced or batched."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pydantic

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, intact_fields
from jaxsim.airframe.events import Events, no_events
from jaxsim.airframe.mass import inertia_fault, mass_properties
from jaxsim.arguments import batch_shape, checked
from jaxsim.checks import (
    Angle,
    Fraction,
    InputError,
    NonNegative,
    Number,
    Numbers,
    Schema,
    Triple,
    in_lower_case,
    is_traced,
    located,
    one_of,
    require_count,
    require_known,
    require_within,
)

MOST_EVENTS = 1000
FAILURE_MODES = ("healthy", "efficiency_loss", "jam", "lost", "free_floating")
_TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}


class Change(NamedTuple):
    """What an event does to one field of the damage."""

    field: str
    entries: np.ndarray  # mask over the field
    value: Any
    replaces: bool = True


def _mask(aircraft: Aircraft, what: str, name: str, names: Sequence[str]) -> np.ndarray:
    return np.isin(names, aircraft.members(what, name))


class SectionLoss(Schema):
    section: str
    loss_fraction: Fraction

    def changes(self, aircraft: Aircraft) -> list[Change]:
        entries = _mask(aircraft, "section", self.section, aircraft.sections.names)
        return [Change("section_loss", entries, self.loss_fraction)]


class ControlFailure(Schema):
    surface: str
    mode: Annotated[str, one_of("mode", *FAILURE_MODES)]
    efficiency: Fraction | None = None
    jam_position_rad: Angle | None = None

    def changes(self, aircraft: Aircraft) -> list[Change]:
        entries = _mask(aircraft, "surface", self.surface, aircraft.surface_names)
        position = self.jam_position_rad
        if (self.efficiency is not None) != (self.mode == "efficiency_loss"):
            raise InputError("give `efficiency` with mode efficiency_loss, and with no other")
        if position is not None and self.mode != "jam":
            raise InputError("give `jam_position_rad` only with mode jam")
        for surface, named in zip(aircraft.surfaces, entries, strict=True):
            if named and position is not None and not is_traced(surface):
                low, high = float(surface.low) - 1e-4, float(surface.high) + 1e-4
                what = f"jam_position_rad of {surface.name}"
                require_within(what, position, low, high, "use radians, within its travel")
        efficiency = float(self.mode == "healthy") if self.efficiency is None else self.efficiency
        return [
            Change("efficiency", entries, efficiency),
            Change("jam_position", entries, 0.0 if position is None else position),
            Change("held", entries, float(self.mode == "jam" and position is None)),
        ]


def _flag(value: Any) -> Any:
    if isinstance(value, str):
        require_known("truth value", value.lower(), _TRUTH)
        return _TRUTH[value.lower()]
    return value * 1.0 if isinstance(value, bool | np.bool_ | jax.Array | np.ndarray) else value


class EngineFailure(Schema):
    engine: str | None = None  # all of them, if none is named
    thrust_factor: Fraction | None = None
    hard_failure: Annotated[Fraction, pydantic.BeforeValidator(_flag)] | None = None

    def changes(self, aircraft: Aircraft) -> list[Change]:
        names = [engine.name for engine in aircraft.engines]
        if not names:
            raise InputError(f"{aircraft.name!r} has no engine to fail")
        entries = np.ones(len(names), bool)
        if self.engine is not None:
            entries = _mask(aircraft, "engine", self.engine, names)
        given = {"thrust_factor": self.thrust_factor, "hard_failure": self.hard_failure}
        changes = [Change(key, entries, value) for key, value in given.items() if value is not None]
        if not changes:
            raise InputError("give thrust_factor, hard_failure or both")
        return changes


class StructuralChange(Schema):
    mass_delta_kg: Number = 0.0
    cg_shift_m: Triple = ()
    inertia_delta: Annotated[Numbers, pydantic.Field(min_length=3, max_length=6)] = ()

    def changes(self, aircraft: Aircraft) -> list[Change]:
        vectors = (("cg_shift", 3, self.cg_shift_m), ("inertia_delta", 6, self.inertia_delta))
        return [Change("mass_delta", np.array(True), self.mass_delta_kg, replaces=False)] + [
            Change(field, np.arange(size) == index, value, replaces=False)
            for field, size, values in vectors
            for index, value in enumerate(values)
        ]


EVENT_TYPES: dict[str, Any] = {
    "section_loss": SectionLoss,
    "control_failure": ControlFailure,
    "engine_failure": EngineFailure,
    "structural_change": StructuralChange,
}


class EventHeader(Schema):
    time: NonNegative
    type: Annotated[str, one_of("event type", *EVENT_TYPES)]
    label: str | None = None


_ANY_EVENT_KEY = {
    key: None for kind in (EventHeader, *EVENT_TYPES.values()) for key in kind.model_fields
}


def _changes(aircraft: Aircraft, event_type: str, details: Any, where: str) -> list[Change]:
    event = EVENT_TYPES[event_type].parse(details, where)
    with located(where):
        return event.changes(aircraft)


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
    fields = intact_fields(aircraft)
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
) -> Damage:
    """A damage state; intact if nothing is given.

    `loss` maps sections to the fraction lost. `failures` maps surfaces to a mode, or to the keys
    of a control_failure event. `engine` and `structure` take the keys of an engine_failure event
    (or a list of them) and of a structural_change event.
    """
    changes: list[Change] = []
    for section, fraction in (loss or {}).items():
        details = {"section": section, "loss_fraction": fraction}
        changes += _changes(aircraft, "section_loss", details, f"loss[{section}]")
    for surface, failure in (failures or {}).items():
        keys = failure if isinstance(failure, Mapping) else {"mode": failure}
        details = {"surface": surface, **keys}
        changes += _changes(aircraft, "control_failure", details, f"failures[{surface}]")
    if engine is not None:
        for failed in engine if isinstance(engine, list | tuple) else [engine]:
            changes += _changes(aircraft, "engine_failure", failed, "engine")
    if structure:
        changes += _changes(aircraft, "structural_change", structure, "structure")
    batch = batch_shape([change.value for change in changes])
    intact = intact_fields(aircraft).items()
    fields = _applied(
        {name: np.broadcast_to(one, batch + one.shape) for name, one in intact}, changes
    )
    damage = Damage(aircraft.part_names, **fields)
    require_flyable(aircraft, damage)
    return jax.device_put(damage)


@checked()
def make_events(aircraft: Aircraft, events: Sequence[Mapping[str, Any]]) -> Events:
    """A schedule from mappings, each with a `time` in s, a `type` and that type's keys."""
    if not isinstance(events, list | tuple) or not all(isinstance(e, Mapping) for e in events):
        raise InputError("events: give a list of mappings, each with a time and a type")
    require_count("events", len(events), MOST_EVENTS)
    if not events:
        return no_events(aircraft, rows=1)
    times, updates = [], []
    for number, event in enumerate(events):
        where = f"events[{number}]"
        with located(where):
            details = in_lower_case(event)
            for key in details:
                require_known("key", key, _ANY_EVENT_KEY)
        common = {key: details.pop(key) for key in EventHeader.model_fields if key in details}
        header = EventHeader.parse(common, where)
        times.append(header.time)
        updates.append(_changes(aircraft, header.type, details, where))

    numbers = times + [change.value for changes in updates for change in changes]
    batch = batch_shape(numbers)
    _require_flyable_throughout(aircraft, times, updates)
    xp: Any = jnp if is_traced(numbers) else np
    zeros = {name: np.zeros_like(field) for name, field in intact_fields(aircraft).items()}

    def stacked(rows: list[Any], shape: tuple[int, ...]) -> Any:
        whole = [xp.broadcast_to(r, batch + shape) for r in rows]
        return jax.device_put(xp.stack(whole, len(batch)))  # one by one, to spare memory

    def as_damage(rows: list[dict[str, Any]]) -> Damage:
        fields = {k: stacked([r[k] for r in rows], zero.shape) for k, zero in zeros.items()}
        return Damage(aircraft.part_names, **fields)

    masks = [[c._replace(value=float(c.replaces)) for c in changes] for changes in updates]
    replaces = as_damage([_applied(zeros, changes) for changes in masks])
    values = as_damage([_applied(zeros, changes) for changes in updates])
    return Events(stacked(times, ()), replaces, values)
