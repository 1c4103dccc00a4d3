"""Flying along a timeline, one interval at a time. Rollouts and training both do it here."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.backend.fusion import once
from jaxsim.flight.pilots import Observation
from jaxsim.flight.timeline import NEVER, Timeline
from jaxsim.math.scalars import Scalar
from jaxsim.math.trees import Rows, interpolated, select
from jaxsim.model.channels import Channels
from jaxsim.model.condition import Condition, condition_of
from jaxsim.model.controls import Controls
from jaxsim.model.dynamics import Dynamics
from jaxsim.model.environment import Environment
from jaxsim.model.integrators import Integrator
from jaxsim.model.state import State
from jaxsim.model.step import advance, advance_turbulence


class Segments(NamedTuple):
    """A timeline, with all that depends on the damage worked out for each of its segments."""

    timeline: Timeline
    conditions: Rows
    ends: Rows  # the step and the phase at which each ends

    @staticmethod
    def of(aircraft: Aircraft, timeline: Timeline) -> "Segments":
        conditions = lax.map(lambda each: condition_of(aircraft, each), timeline.damages)
        ends = (jnp.append(timeline.steps, NEVER), jnp.append(timeline.phases, 0))
        return Segments(timeline, Rows.of(conditions), Rows.of(ends))

    def condition(self, segment: Scalar, time: Scalar) -> Condition:
        if self.timeline.starts is None:
            return once(self.conditions[segment])
        following, share = self.timeline.progress(segment, time)
        return once(interpolated(share, self.conditions[segment], self.conditions[following]))


class Place(NamedTuple):
    """How far along its timeline a flight is."""

    step: Scalar  # whole steps flown
    segment: Scalar
    phase: Scalar  # the part of the present step that is flown


class Course(NamedTuple):
    aircraft: Aircraft
    environment: Environment
    segments: Segments
    dt: Scalar  # s

    @property
    def timeline(self) -> Timeline:
        return self.segments.timeline

    def dynamics(self, state: State, segment: Scalar | None = None) -> Dynamics:
        if segment is None:
            segment = self.timeline.segment_at(state.time)
        condition = self.segments.condition(segment, state.time)
        dynamics = Dynamics(self.aircraft, condition, self.environment)
        return dynamics.starting_at(state.motion, state.time, state.turbulence)

    def observation(self, channels: Channels, state: State, interval: Scalar) -> Observation:
        """What a pilot is given who is asked every `interval` s."""
        truth = {"state": state, "damage": self.timeline.damage_at(state.time)}
        return Observation(channels | {"dt_s": interval}, truth)

    def interval(
        self,
        integrator: Integrator,
        dynamics: Dynamics,
        state: State,
        controls: Controls,
        place: Place,
        wanted: Scalar,
    ) -> tuple[State, Place]:
        """Fly to the end of the step or of the segment, whichever comes first."""
        cut_step, cut_phase = self.segments.ends[place.segment]
        is_cut = place.step == cut_step
        end = jnp.where(is_cut, cut_phase, 1)
        duration = (end - place.phase) * self.dt
        end_time = (self.timeline.start + (place.step + end)) * self.dt
        if self.timeline.starts is not None:
            midway = self.segments.condition(place.segment, end_time - 0.5 * duration)
            dynamics = dynamics._replace(condition=midway)

        flying = wanted & state.flying
        state = advance(dynamics, integrator, state, controls, duration, end_time, wanted)
        clock = jnp.round(self.timeline.start).astype(jnp.int32) + place.step + 1
        onward = advance_turbulence(dynamics, state, clock, state.velocity.norm() * self.dt)
        state = select(flying & ~is_cut, onward, state)
        return state, Place(place.step + ~is_cut, place.segment + is_cut, jnp.where(is_cut, end, 0))
