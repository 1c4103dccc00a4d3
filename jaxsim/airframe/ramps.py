"""Damage that grows. It is linear in time between knots: those of each ramp, and each jump's two.

A ramp goes on from the damage at the flight's start, so a flight can be resumed in the middle of
one. An event stops an earlier one's ramp on the entries that it replaces.
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim.airframe.damage import FIELDS, Damage
from jaxsim.airframe.events import Events, aligned
from jaxsim.math.scalars import Scalar, clip, ratio

# What damage does is not quite linear in it. Eight pieces leave 1/64 of one piece's error.
PIECES = 8


def ramp_knots(
    damage: Damage, events: Events, times: jax.Array, start: Scalar, pending: jax.Array
) -> tuple[jax.Array, Damage]:
    """The knots' rising times from `start` on, and the damage at the start and at each knot.

    `times` are the events' starts in s, and `pending` says which have not begun by `start`.
    """
    damage, events = aligned(damage, events)
    # Each event starts with two knots at one time, between which a jump happens.
    counts = np.array([2 + PIECES * gradual for gradual in events.gradual])
    owner = np.repeat(np.arange(len(counts)), counts)
    along = np.concatenate([[0, *np.linspace(0, 1, count - 1)] for count in counts])
    knots = times[owner] + events.ramp[owner] * along
    order = jnp.argsort(knots)
    rank = jnp.argsort(order) + 1  # the start is row 0
    first = rank[counts.cumsum() - counts]
    last = rank[counts.cumsum() - 1]
    knots = jnp.where(knots < start, start, knots)[order]

    rows = jnp.arange(len(knots) + 1)[:, None]
    elapsed = jnp.append(start, knots)[:, None] - times
    progress = clip(ratio(elapsed, events.ramp), 0.0, 1.0)
    at_start = jnp.where(pending, 0, jnp.where(events.ramp > 0, progress[0], 1))
    progress = jnp.where(rows <= first, at_start, jnp.where(rows >= last, 1, progress))
    begun = (rows > first) & pending

    def grown(name: str) -> jax.Array:
        in_order = jnp.argsort(first)
        replaces = getattr(events.replaces, name)[in_order] > 0.5
        entry_axes = tuple(range(1, replaces.ndim))
        # Per entry, the row at which the next event that replaces it begins.
        begins = jnp.where(replaces, jnp.expand_dims(first[in_order], entry_axes), len(knots))
        stops = jnp.append(lax.cummin(begins, reverse=True)[1:], 0 * begins[:1] + len(knots), 0)
        shares = (progress if FIELDS[name].ramps else jnp.where(pending, begun, 1.0)).T[in_order]

        def apply(before: jax.Array, event: tuple[jax.Array, ...]) -> tuple[jax.Array, None]:
            value, replaced, stop, share = event
            reached = jnp.minimum(jnp.expand_dims(share, entry_axes), share[stop])
            gained = reached - reached[0]
            moved = ratio(gained, 1 - reached[0])
            toward = (1 - moved) * before + moved * value
            return jnp.where(replaced, toward, before + gained * value), None

        field = getattr(damage, name)
        updates = (getattr(events.values, name)[in_order], replaces, stops, shares)
        return lax.scan(apply, jnp.broadcast_to(field, (len(rows), *field.shape)), updates)[0]

    fields: Any = {name: grown(name) for name in damage.fields}
    return knots, dataclasses.replace(damage, **fields)
