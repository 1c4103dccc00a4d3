"""Events as masked updates of the damage state."""

import dataclasses
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import FIELDS, Damage, damage_or_intact
from jaxsim.arguments import checked
from jaxsim.checks import InputError
from jaxsim.math.trees import row, select


class Events(eqx.Module):
    """One row an event. It clears the entries that it `replaces`, then adds its `values`."""

    time: jax.Array  # (events,) s
    replaces: Damage  # 1 or 0, as floats so that `jax.grad` takes the whole
    values: Damage
    ramp: Any = None  # (events,) s over which each grows, if any does
    gradual: tuple[bool, ...] = eqx.field(static=True, default=())  # which were given a ramp

    def batch_axes(self) -> "Events":
        """For each leaf, how many axes it has beyond one aircraft's."""
        time, ramp = jax.tree.map(lambda leaf: np.ndim(leaf) - 1, (self.time, self.ramp))
        return Events(
            time, self.replaces.batch_axes(1), self.values.batch_axes(1), ramp, self.gradual
        )


def no_events(aircraft: Aircraft, rows: int) -> Events:
    """Rows that never fire and would change nothing."""
    never: Any = np.full(rows, 1e30)
    intact = damage_or_intact(aircraft, None)
    values = jax.tree.map(lambda field: np.zeros((rows, *field.shape)), intact)
    return Events(never, values, values)


def aligned(damage: Damage, events: Events) -> tuple[Damage, Events]:
    """Both, with every optional field that either has."""
    optional = [name for name in damage.fields | events.values.fields if FIELDS[name].optional]
    # A surface's failure replaces the whole of its earlier one, whatever kind that was.
    surfaces = [name for name in optional if FIELDS[name].over == "surfaces"]
    cleared: Any = dict.fromkeys(surfaces, events.replaces.efficiency)
    replaces = dataclasses.replace(events.replaces.with_fields(optional), **cleared)
    values = events.values.with_fields(optional)
    return damage.with_fields(optional), dataclasses.replace(
        events, replaces=replaces, values=values
    )


def damage_history(damage: Damage, events: Events, fires: jax.Array) -> tuple[jax.Array, Damage]:
    """The order in which the events fire, and the damage before them all and after each.

    Ties keep the order written. Events that do not fire come last and change nothing. A ramp
    counts as finished.
    """
    damage, events = aligned(damage, events)
    count = len(events.time)
    order = jnp.argsort(jnp.where(fires, events.time, jnp.inf)) if count > 1 else jnp.arange(count)

    def fire(before: Damage, update: tuple[Events, jax.Array]) -> tuple[Damage, Damage]:
        event, due = update
        after = jax.tree.map(
            lambda old, cleared, value: jnp.where(cleared > 0.5, 0, old) + value,
            before,
            event.replaces,
            event.values,
        )
        return select(due, after, before), before

    updates = row((events, fires), order) if count > 1 else (events, fires)
    last, earlier = lax.scan(fire, damage, updates)
    return order, jax.tree.map(lambda a, b: jnp.concatenate([a, b[None]]), earlier, last)


@checked()
@jax.jit
def apply_events(damage: Damage, events: Events) -> Damage:
    """Inject events now, between steps: their times decide only their order, and no ramp waits."""
    if damage.names != events.values.names:
        raise InputError("this damage and these events were made for different aircraft")
    if damage.mass_delta.ndim or events.time.ndim > 1:
        raise InputError("damage or events have a batch axis: use jax.vmap")
    return row(damage_history(damage, events, jnp.ones(events.time.shape, bool))[1], -1)
