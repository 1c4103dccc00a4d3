"""The scan that flies one aircraft. `rollout`, `rollout_batch` and `step` all end here."""

import math
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage
from jaxsim.airframe.events import Events
from jaxsim.backend.fusion import one_kernel
from jaxsim.checks import require_known
from jaxsim.flight.course import Course, Place, Segments
from jaxsim.flight.pilots import AtRate, Observation, OnInstruments, Pilot, Script, ask_pilot, ready
from jaxsim.flight.result import Flight
from jaxsim.flight.timeline import make_timeline
from jaxsim.math.scalars import Scalar
from jaxsim.math.trees import finite_part, in_working_precision, row, select
from jaxsim.model.assembly import decay_rates
from jaxsim.model.channels import Channels, state_channels
from jaxsim.model.controls import Controls, require_controls
from jaxsim.model.dynamics import Dynamics
from jaxsim.model.environment import Environment
from jaxsim.model.integrators import INTEGRATORS
from jaxsim.model.sensors import Sensors
from jaxsim.model.state import State, Status
from jaxsim.model.step import advance_turbulence, is_sane

# A gradient keeps the state of every interval up to this many aircraft-intervals (some 200 MB),
# and past it about two square roots' worth, for the price of flying once more.
_MOST_STATES_KEPT = 1_500_000
_MOST_IN_ONE_KERNEL = 16  # aircraft
_FAR_ENOUGH_TO_FORGET = 1e6  # m of turbulence


class Plan(eqx.Module):
    """What decides the compiled program."""

    steps: int = eqx.field(static=True)
    save_every: int = eqx.field(static=True)
    integrator: str = eqx.field(static=True)
    channels: tuple[str, ...] | None = eqx.field(static=True)
    batch: int = eqx.field(static=True, default=1)

    @property
    def saved_steps(self) -> np.ndarray:
        return np.append(np.arange(0, self.steps, self.save_every), self.steps)


class Inputs(NamedTuple):
    """What can differ between the aircraft of a batch."""

    aircraft: Aircraft
    state: State
    pilot: Pilot | None
    controls: tuple[Controls, ...]
    damage: Damage
    events: Events
    environment: Environment
    sensors: Sensors | None  # those that the pilot flies on
    control_rate: Scalar | None  # Hz, if the pilot is not asked at every step
    memory: Any
    until: Scalar | None  # the step at which to stop, if before the plan's last


class _Sample(NamedTuple):
    state: State
    piloted: Controls | None  # the pilot's answer to it


class _Carry(NamedTuple):
    state: State
    piloted: Controls | None  # the pilot's last answer, held through a step that a knot cuts
    memory: Any
    segment: Scalar
    phase: Scalar
    saved: _Sample | None  # the latest state and the latest answer that are due to be saved


def _observation(course: Course, dynamics: Dynamics, state: State) -> Observation:
    return course.observation(state_channels(dynamics, state.motion, state.time), state, course.dt)


class _Loop(NamedTuple):
    course: Course
    pilot: Pilot | None
    script: Script
    steps: Scalar
    plan: Plan

    def interval(self, carry: _Carry, inputs: tuple[Scalar, Any]) -> tuple[_Carry, None]:
        index, series = inputs
        place = Place(index - carry.segment, carry.segment, carry.phase)
        wanted = place.step < self.steps
        dynamics = self.course.dynamics(carry.state, place.segment)

        piloted = None
        memory = carry.memory
        if self.pilot is not None:
            seen = _observation(self.course, dynamics, carry.state)
            piloted, memory = ask_pilot(self.pilot, seen, memory)
            piloted = select(place.phase == 0, piloted, carry.piloted)
        controls = self.script.added_to(piloted, series)
        integrator = INTEGRATORS[self.plan.integrator]
        state, reached = self.course.interval(
            integrator, dynamics, carry.state, controls, place, wanted
        )

        # After a knot at the very start of the flight, the pilot is asked again.
        completed = reached.step > place.step
        answered = (place.phase == 0) & (completed | (reached.phase > 0))
        memory = select(answered & wanted & carry.state.flying, memory, carry.memory)
        saved = carry.saved
        if saved is not None:
            is_first = self._is_saved(place.step) & (place.step < self.plan.steps)
            saved = _Sample(
                saved.state
                and select(completed & self._is_saved(reached.step), state, saved.state),
                select(is_first, piloted, saved.piloted),
            )
        return _Carry(state, piloted, memory, reached.segment, reached.phase, saved), None

    def _is_saved(self, step: Scalar) -> Scalar:
        return lax.rem(step, jnp.int32(self.plan.save_every)) == 0

    def run(self, first: State, piloted: Controls | None, memory: Any) -> tuple[_Sample, _Carry]:
        """The saved samples, and the end."""
        plan = self.plan
        timeline = self.course.timeline
        between = plan.saved_steps[1:-1]
        # One more interval gives the pilot's answer to the last state.
        intervals = plan.steps + len(timeline.times) + (self.pilot is not None)
        shape = _nesting(intervals, plan)
        index = jnp.arange(math.prod(shape), dtype=jnp.int32)
        inputs = (index, self.script.series_at(timeline.step_of(index)))
        inputs = jax.tree.map(lambda leaf: leaf.reshape(shape), inputs)

        # XLA makes no kernel of a loop over large arrays, such as a batch's gradient keeps.
        by_interval = plan.batch > _MOST_IN_ONE_KERNEL
        interval = jax.checkpoint(self.interval, prevent_cse=False)
        interval = one_kernel(interval) if by_interval else interval

        def sample(state: State, piloted: Controls | None) -> Any:
            return _Sample(state if len(between) else None, piloted)  # type: ignore[arg-type]

        # A block is no longer than the gap between samples, so it holds at most one of them.
        def block(carry: _Carry, inputs: Any) -> tuple[_Carry, _Sample]:
            carry, _ = _scan(interval, carry, inputs)
            return carry, carry.saved or sample(carry.state, carry.piloted)

        def group(carry: _Carry, inputs: Any) -> tuple[_Carry, _Sample]:
            return _scan(block, carry, inputs)

        saved = sample(first, piloted) if shape[-1] > 1 else None
        carry = _Carry(first, piloted, memory, jnp.int32(0), jnp.zeros((), float), saved)
        outer = jax.checkpoint(group, prevent_cse=False) if shape[0] > 1 else group
        whole = partial(_scan, outer)
        carry, blocks = (whole if by_interval else one_kernel(whole))(carry, inputs)

        def after(steps: np.ndarray, kept: Any) -> Any:
            holding = timeline.interval_ending(jnp.asarray(steps)) // shape[-1]
            return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:])[holding], kept)

        states = [row(first, None), row(carry.state, None)]
        if len(between):
            states.insert(1, after(between, blocks.state))
        answers = [after(plan.saved_steps[:-1] + 1, blocks.piloted), row(carry.piloted, None)]
        return _Sample(_joined(states), _joined(answers)), carry

    def channels(self, now: _Sample, step: Scalar, series: Any) -> Channels:
        course = self.course
        found = course.channels(now.state, self.script.added_to(now.piloted, series))
        found["time_s"] = (course.timeline.start + step) * course.dt
        names = self.plan.channels or found
        for name in names:
            require_known("channel", name, found)
        return OrderedDict((name, found[name]) for name in names)


def _joined(parts: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *parts)


def _nesting(intervals: int, plan: Plan) -> tuple[int, int, int]:
    """Groups, blocks in a group and intervals in a block. Spare intervals change nothing."""

    def split(count: int, longest: int) -> tuple[int, int]:
        parts = -(-count // max(longest, 1))
        return parts, -(-count // parts)

    keep_all = intervals * plan.batch <= _MOST_STATES_KEPT
    in_group = intervals if keep_all else math.isqrt(intervals)
    longest = in_group if plan.save_every >= plan.steps else min(plan.save_every, in_group)
    blocks, length = split(intervals, longest)
    return *((1, blocks) if keep_all else split(blocks, in_group // length)), length


def _scan(body: Callable[[Any, Any], Any], carry: Any, inputs: Any) -> tuple[Any, Any]:
    """`lax.scan`, without the cost of tracing a loop that would run once."""
    if len(jax.tree.leaves(inputs)[0]) > 1:
        return lax.scan(body, carry, inputs)
    carry, output = body(carry, row(inputs, 0))
    return carry, row(output, None)


def _checked_start(inputs: Inputs, stable: Scalar) -> Inputs:
    """The inputs made finite, with the flight ended if they were not or the step is not stable."""
    (state, damage, events, environment), finite = finite_part(
        (inputs.state, inputs.damage, inputs.events, inputs.environment)
    )
    sane = is_sane(state.motion) & (sum(part * part for part in state.attitude) > 0)
    resting = jax.tree.map(jnp.zeros_like, state.motion)
    resting = resting._replace(attitude=resting.attitude._replace(w=1.0))
    state = state._replace(
        **select(sane, state.motion, resting)._asdict(),
        status=jnp.where(finite & sane & stable, state.status, Status.NOT_FINITE.value),
    )
    return inputs._replace(state=state, damage=damage, events=events, environment=environment)


def set_out(dt: Scalar, integrator: str, inputs: Inputs, steps: Scalar) -> tuple[Course, State]:
    """The course of a flight of at most so many steps, and its first state."""
    aircraft = inputs.aircraft
    # `rollout` refuses such a step by name, unless it is traced.
    longest = INTEGRATORS[integrator].stability_limit
    stable = jnp.array([dt * rate < longest for _, rate in decay_rates(aircraft)]).all()
    inputs = _checked_start(inputs, stable)
    state = inputs.state
    timeline = make_timeline(inputs.damage, inputs.events, state.time, dt, steps)
    course = Course(aircraft, inputs.environment, Segments.of(aircraft, timeline), dt)
    fresh = advance_turbulence(course.dynamics(state), state, 0, _FAR_ENOUGH_TO_FORGET)
    return course, select(state.time == 0, fresh, state)


def fly(dt: Scalar, plan: Plan, inputs: Inputs) -> Flight:
    pilot = inputs.pilot
    dt, inputs = in_working_precision((dt, inputs._replace(pilot=None)))
    steps: Scalar = plan.steps
    if inputs.until is not None:
        steps = jnp.clip(inputs.until, 0, plan.steps).astype(jnp.int32)
    course, state = set_out(dt, plan.integrator, inputs, steps)

    faults = course.timeline.sensor_faults()
    piloted = None
    memory = inputs.memory
    if pilot is not None:
        if inputs.control_rate is not None:
            pilot = AtRate(pilot, inputs.control_rate)
        if inputs.sensors is not None:
            pilot = OnInstruments(pilot, inputs.sensors, faults)
        piloted, memory = ready(pilot, _observation(course, course.dynamics(state), state), memory)
        require_controls(inputs.aircraft, piloted)

    loop = _Loop(course, pilot, Script(inputs.controls), steps, plan)
    samples, end = loop.run(state, piloted, memory)
    saved = jnp.minimum(plan.saved_steps, steps)
    channels = jax.vmap(loop.channels)(samples, saved, loop.script.series_at(saved))
    state, damage = course.ended_at(end.state)
    return Flight(
        names=tuple(channels),
        samples=tuple(channels.values()),
        state=state,
        damage=damage,
        memory=end.memory,
        event_times=Flight.fired(course.timeline.event_times, state.time, len(saved)),
        sensor_faults=faults,
    )
