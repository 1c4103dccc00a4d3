"""Flying along a timeline, one interval at a time. Every kind of flight does it here."""

import dataclasses
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage
from jaxsim.backend.branching import if_anyone
from jaxsim.backend.fusion import once
from jaxsim.flight.pilots import Observation
from jaxsim.flight.timeline import NEVER, Timeline
from jaxsim.math.scalars import Scalar
from jaxsim.math.trees import Rows, finite_part, interpolated, select
from jaxsim.model.channels import Channels, command_channels, leading_channels, state_channels
from jaxsim.model.condition import Condition, condition_of
from jaxsim.model.controls import Controls
from jaxsim.model.dynamics import Dynamics
from jaxsim.model.environment import Environment
from jaxsim.model.integrators import Integrator
from jaxsim.model.state import State
from jaxsim.model.step import advance, advance_turbulence, flagged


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

    def steps(
        self,
        integrator: Integrator,
        state: State,
        controls: Controls,
        first: Scalar,
        count: int,
        going: Scalar = True,
    ) -> State:
        """`count` steps from step `first`, with a spare interval for each knot that may cut one."""
        cuts = self.timeline.steps

        def wanted(place: Place) -> Scalar:
            return going & (place.step < first + count)

        # A gradient redoes both: what a branch keeps for it is slow to compile.
        @partial(jax.checkpoint, prevent_cse=False)
        def fly(state: State, place: Place) -> tuple[State, Place]:
            dynamics = self.dynamics(state, place.segment)
            return self.interval(integrator, dynamics, state, controls, place, wanted(place))

        @partial(jax.checkpoint, prevent_cse=False)
        def interval(carry: tuple[State, Place], _: None) -> tuple[tuple[State, Place], None]:
            return if_anyone(wanted(carry[1]), lambda: fly(*carry), carry), None

        place = Place(first, (cuts < first).sum(dtype=jnp.int32), jnp.zeros(()))
        return lax.scan(interval, (state, place), length=count + len(cuts))[0][0]

    def channels(self, state: State, controls: Controls) -> Channels:
        """All of them, in the order of a result."""
        dynamics = self.dynamics(state)
        flags = {"status": state.status, "out_of_range": _flagged(dynamics, state).out_of_range}
        found = state_channels(dynamics, state.motion, state.time, flags=flags)
        found |= command_channels(dynamics, state.motion, state.time, finite_part(controls)[0])
        return {name: found[name] for name in (*leading_channels(self.aircraft), *found)}

    def ended_at(self, state: State) -> tuple[State, Damage]:
        """The state with its flags up to date, and damage that says where its surfaces jammed."""
        damage = self.timeline.damage_at(state.time)
        names = self.aircraft.surface_names
        angles = jnp.array([state.components[f"{name}_rad"] for name in names], float)
        held = jnp.where(damage.held >= 1, damage.held, 0)  # less is a jam that is still setting in
        position = damage.jam_position + held * angles
        damage = dataclasses.replace(damage, jam_position=position, held=damage.held - held)
        return _flagged(self.dynamics(state), state), damage


def _flagged(dynamics: Dynamics, state: State) -> State:
    return flagged(dynamics, dynamics.in_flow(state.motion, state.time), state)
