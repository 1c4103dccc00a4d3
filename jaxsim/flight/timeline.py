"""A flight as a fixed number of intervals: one per step, and one more per event.

An event cuts its step in two at its exact time. That keeps the integrator's order and makes the
gradient in the event's time exact. Each aircraft of a batch takes its extra intervals whenever
its own events fall, so the loop has no branch.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxsim.airframe.damage import Damage
from jaxsim.airframe.events import Events, damage_history
from jaxsim.math.scalars import Scalar


def in_steps(time: Scalar, dt: Scalar) -> Scalar:
    """`time / dt`, moved onto a whole step if only rounding keeps it off."""
    steps = time / dt
    whole = jnp.round(steps)
    rounding = jnp.abs(steps - whole) <= 4 * jnp.finfo(steps.dtype).eps * whole
    return jnp.where(rounding, whole + (steps - lax.stop_gradient(steps)), steps)


class Timeline(NamedTuple):
    """The events in firing order. Those that never fire stand after the last step."""

    start: Scalar  # the start time, in steps
    times: jax.Array  # (events,) s; infinite if it never fires
    steps: jax.Array  # (events,) the step that each cuts
    phases: jax.Array  # (events,) where in that step, from 0 up to 1
    damages: Damage  # (events + 1, ...) before them all, and after each

    def segment_at(self, time: Scalar) -> Scalar:
        """The row of `damages` that holds at a time."""
        return (self.times <= time).sum(dtype=jnp.int32)

    def interval_ending(self, step: jax.Array) -> jax.Array:
        """The interval that completes each given number of steps."""
        return step - 1 + (self.steps < step[:, None]).sum(-1)

    def step_of(self, interval: jax.Array) -> jax.Array:
        cuts = self.steps + jnp.arange(len(self.steps))
        return interval - (cuts < interval[:, None]).sum(-1)


def make_timeline(
    damage: Damage, events: Events, time: Scalar, dt: Scalar, steps: Scalar
) -> Timeline:
    start, position = in_steps(time, dt), in_steps(events.time, dt)
    # Compared as times, the way the clock is kept, so that a resumed flight fires each event once.
    times = position * dt
    fires = ((times > time) | (time == 0)) & (times <= (start + steps) * dt)
    order, damages = damage_history(damage, events, fires)
    offset = jnp.where(fires, jnp.where(position < start, 0, position - start), steps)[order]
    whole = jnp.floor(offset)
    times = jnp.where(fires, times, jnp.inf)[order]
    return Timeline(start, times, whole.astype(jnp.int32), offset - whole, damages)
