"""A flight as a fixed number of intervals: one per step, and one more per knot.

A knot is an event, or a point along one's ramp. It cuts its step in two at its exact time. That
keeps the integrator's order and makes the gradient in the event's time exact. Each aircraft of a
batch takes its extra intervals whenever its own knots fall, so the loop has no branch.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxsim.airframe.damage import Damage
from jaxsim.airframe.events import Events, damage_history
from jaxsim.airframe.ramps import ramp_knots
from jaxsim.math.scalars import Scalar, clip, ratio
from jaxsim.math.trees import interpolated, row
from jaxsim.model.sensors import SensorFaults

NEVER = 2**30  # steps


def in_steps(time: Scalar, dt: Scalar) -> Scalar:
    """`time / dt`, moved onto a whole step if only rounding keeps it off."""
    steps = time / dt
    whole = jnp.round(steps)
    rounding = jnp.abs(steps - whole) <= 4 * jnp.finfo(steps.dtype).eps * whole
    return jnp.where(rounding, whole + (steps - lax.stop_gradient(steps)), steps)


class Timeline(NamedTuple):
    """The knots in order. A segment is the time between two, and is numbered by those passed."""

    start: Scalar  # the start time, in steps
    times: jax.Array  # (knots,) s
    steps: jax.Array  # (knots,) the step that each cuts; `NEVER` if the flight ends before it
    phases: jax.Array  # (knots,) where in that step, from 0 to 1
    damages: Damage  # (knots + 1, ...) at the start of each segment
    event_times: jax.Array  # (events,) s, in firing order; infinite if it never fires
    # If anything ramps: (knots + 1,) s, when each segment starts. Its damage is then linear.
    starts: jax.Array | None = None

    def segment_at(self, time: Scalar) -> Scalar:
        return (self.times <= time).sum(dtype=jnp.int32)

    def interval_ending(self, step: jax.Array) -> jax.Array:
        """The interval that completes each given number of steps."""
        return step - 1 + (self.steps < step[:, None]).sum(-1)

    def step_of(self, interval: jax.Array) -> jax.Array:
        cuts = self.steps + jnp.arange(len(self.steps))
        return interval - (cuts < interval[:, None]).sum(-1)

    def progress(self, segment: Scalar, time: Scalar) -> tuple[Scalar, Scalar]:
        """The next segment, and how much of the way to it a ramp has come."""
        assert self.starts is not None
        following = jnp.minimum(segment + 1, len(self.times))
        start = self.starts[segment]
        return following, clip(ratio(time - start, self.starts[following] - start), 0.0, 1.0)

    def damage_at(self, time: Scalar) -> Damage:
        segment = self.segment_at(time)
        if self.starts is None:
            return row(self.damages, segment)
        following, share = self.progress(segment, time)
        return interpolated(share, row(self.damages, segment), row(self.damages, following))

    def sensor_faults(self) -> SensorFaults | None:
        if self.starts is None:
            return SensorFaults.of(self.times, jnp.zeros_like(self.times), self.damages)
        return SensorFaults.of(self.starts[:-1], jnp.diff(self.starts), self.damages)


def make_timeline(
    damage: Damage, events: Events, time: Scalar, dt: Scalar, steps: Scalar
) -> Timeline:
    start = in_steps(time, dt)
    end = (start + steps) * dt
    position = in_steps(events.time, dt)
    # Compared as times, the way the clock is kept, so that a resumed flight fires each event once.
    times = position * dt
    pending = (times > time) | (time == 0)
    fires = pending & (times <= end)
    event_times = jnp.where(fires, times, jnp.inf)
    starts = None
    if events.ramp is None:
        order, damages = damage_history(damage, events, fires)
        position = position[order]
        fires = fires[order]
        times = event_times = event_times[order]
    else:
        times, damages = ramp_knots(damage, events, times, time, pending)
        position = in_steps(times, dt)
        times = jnp.where(times > time, position * dt, times)
        fires = times <= end
        starts = jnp.append(time, times)
        event_times = jnp.sort(lax.stop_gradient(event_times))
    offset = jnp.where(fires, jnp.where(position < start, 0, position - start), NEVER)
    # One that falls between two steps ends the first, so the pilot answers a whole step's state.
    whole = jnp.maximum(jnp.ceil(offset) - 1, 0)
    cut_steps = whole.astype(jnp.int32)
    return Timeline(start, times, cut_steps, offset - whole, damages, event_times, starts)
