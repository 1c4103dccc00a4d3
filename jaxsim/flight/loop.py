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
from jaxsim.backend.fusion import once, one_kernel
from jaxsim.checks import require_known
from jaxsim.flight.advance import advance, is_sane, outside_range, stirred
from jaxsim.flight.channels import Channels, command_channels, leading_channels, state_channels
from jaxsim.flight.commands import Commands, ask_pilot, first_memory
from jaxsim.flight.integrators import INTEGRATORS, decay_rates
from jaxsim.flight.result import Flight
from jaxsim.flight.state import State, Status
from jaxsim.flight.timeline import Timeline, make_timeline
from jaxsim.math.scalars import Scalar
from jaxsim.math.trees import Rows, finite_part, in_working_precision, row, select
from jaxsim.model.condition import condition_of
from jaxsim.model.controls import Controls
from jaxsim.model.dynamics import Dynamics
from jaxsim.model.environment import Environment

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

    state: State
    controls: tuple[Controls, ...]
    damage: Damage
    events: Events
    environment: Environment
    memory: Any
    until: Scalar | None  # the step at which to stop, if before the plan's last


class _Sample(NamedTuple):
    state: State
    memory: Any


class _Carry(NamedTuple):
    now: _Sample
    segment: Scalar  # events fired so far
    phase: Scalar  # part of the present step already flown
    piloted: Controls | None  # the pilot's answer, held through a step that an event cuts
    saved: _Sample | None  # the latest sample that is due to be saved


class _Loop(NamedTuple):
    aircraft: Aircraft
    environment: Environment
    commands: Commands
    timeline: Timeline
    conditions: Rows
    cuts: Rows  # per segment: the step and phase at which it ends
    dt: Scalar
    steps: Scalar
    plan: Plan

    def dynamics(self, state: State, segment: Scalar) -> Dynamics:
        condition = once(self.conditions[segment])
        return Dynamics(self.aircraft, condition, self.environment, state.eddies)

    def observation(self, dynamics: Dynamics, state: State) -> Channels:
        return state_channels(dynamics, state) | {"dt_s": self.dt}

    def piloted(self, dynamics: Dynamics, now: _Sample) -> tuple[Controls | None, Any]:
        if self.commands.pilot is None:
            return None, now.memory
        observation = self.observation(dynamics, now.state)
        return ask_pilot(self.aircraft, self.commands.pilot, observation, now.memory)

    @property
    def first_step(self) -> Scalar:
        return jnp.round(self.timeline.start).astype(jnp.int32)

    def interval(self, carry: _Carry, inputs: tuple[Scalar, Any]) -> tuple[_Carry, None]:
        (state, memory), (index, series) = carry.now, inputs
        step = index - carry.segment
        cut_step, cut_phase = self.cuts[carry.segment]
        is_cut, wanted = step == cut_step, step < self.steps
        end = jnp.where(is_cut, cut_phase, 1)
        dynamics = self.dynamics(state, carry.segment)

        piloted, remembered = self.piloted(dynamics, carry.now)
        piloted = select(carry.phase == 0, piloted, carry.piloted)
        flying = wanted & state.flying
        memory = select(flying & (carry.phase == 0) & (end > 0), remembered, memory)

        state = advance(
            dynamics,
            INTEGRATORS[self.plan.integrator],
            state,
            self.commands.now(series, piloted),
            duration=(end - carry.phase) * self.dt,
            end_time=(self.timeline.start + (step + end)) * self.dt,
            wanted=wanted,
        )
        distance = state.velocity.norm() * self.dt
        moved = stirred(dynamics, state, self.first_step + step + 1, distance)
        state = select(flying & ~is_cut, moved, state)

        now, saved = _Sample(state, memory), carry.saved
        if saved is not None:
            saved = select(
                ~is_cut & (lax.rem(step + 1, jnp.int32(self.plan.save_every)) == 0), now, saved
            )
        return _Carry(now, carry.segment + is_cut, jnp.where(is_cut, end, 0), piloted, saved), None

    def run(self, first: _Sample) -> tuple[_Sample, _Sample]:
        """The saved samples, and the last one."""
        plan, between = self.plan, self.plan.saved_steps[1:-1]
        intervals = plan.steps + len(self.timeline.times)
        shape = _nesting(intervals, plan)
        index = jnp.arange(math.prod(shape), dtype=jnp.int32)
        inputs = (index, self.commands.series_at(self.timeline.step_of(index)))
        inputs = jax.tree.map(lambda leaf: leaf.reshape(shape), inputs)

        # XLA makes no kernel of a loop over large arrays, such as a batch's gradient keeps.
        by_interval = plan.batch > _MOST_IN_ONE_KERNEL
        interval = jax.checkpoint(self.interval, prevent_cse=False)
        interval = one_kernel(interval) if by_interval else interval

        # A block is no longer than the gap between samples, so it holds at most one of them.
        def block(carry: _Carry, inputs: Any) -> tuple[_Carry, _Sample | None]:
            carry, _ = _scan(interval, carry, inputs)
            return carry, (carry.saved or carry.now) if len(between) else None

        def group(carry: _Carry, inputs: Any) -> tuple[_Carry, _Sample | None]:
            return _scan(block, carry, inputs)

        answer = jax.eval_shape(
            lambda: self.piloted(self.dynamics(first.state, jnp.int32(0)), first)[0]
        )
        piloted = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), answer)
        saved = first if len(between) and shape[-1] > 1 else None
        carry = _Carry(first, jnp.int32(0), jnp.zeros((), float), piloted, saved)
        outer = jax.checkpoint(group, prevent_cse=False) if shape[0] > 1 else group
        whole = partial(_scan, outer)
        carry, blocks = (whole if by_interval else one_kernel(whole))(carry, inputs)

        parts = [row(first, None), row(carry.now, None)]
        if len(between):
            holding = self.timeline.interval_ending(jnp.asarray(between)) // shape[-1]
            flat = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), blocks)
            parts.insert(1, row(flat, holding))
        return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *parts), carry.now

    def left_range(self, dynamics: Dynamics, state: State) -> Scalar:
        flow = dynamics.flow(state.motion, state.time)
        return jnp.where(outside_range(self.aircraft, flow), 1, state.out_of_range)

    def channels(self, now: _Sample, step: Scalar, series: Any) -> Channels:
        state = now.state
        dynamics = self.dynamics(state, self.timeline.segment_at(state.time))
        controls, _ = finite_part(self.commands.now(series, self.piloted(dynamics, now)[0]))
        found = state_channels(dynamics, state) | command_channels(dynamics, state, controls)
        found["time_s"] = (self.timeline.start + step) * self.dt
        found |= {"status": state.status, "out_of_range": self.left_range(dynamics, state)}
        names = self.plan.channels or (*leading_channels(self.aircraft), *found)
        for name in names:
            require_known("channel", name, found)
        return OrderedDict((name, found[name]) for name in names)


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


def _with_jams_fixed(aircraft: Aircraft, damage: Damage, state: State) -> Damage:
    """Damage that says where its surfaces jammed, so that it can be used without the state."""
    angles = jnp.array([state.surfaces[name] for name in aircraft.surface_names], float)
    fixed = (damage.jam_position + damage.held * angles, jnp.zeros_like(damage.held))
    return eqx.tree_at(lambda d: (d.jam_position, d.held), damage, fixed)


def fly(aircraft: Aircraft, pilot: Any, dt: Scalar, plan: Plan, inputs: Inputs) -> Flight:
    aircraft, dt, inputs = in_working_precision((aircraft, dt, inputs))
    # `rollout` refuses such a step by name, unless it is traced.
    longest = INTEGRATORS[plan.integrator].stability_limit
    rates = decay_rates(aircraft.surfaces, aircraft.engines)
    stable = jnp.array([dt * rate < longest for _, rate in rates]).all()
    state, scripted, damage, events, environment, memory, until = _checked_start(inputs, stable)
    steps = plan.steps if until is None else jnp.clip(until, 0, plan.steps).astype(jnp.int32)
    timeline = make_timeline(damage, events, state.time, dt, steps)
    conditions = lax.map(lambda each: condition_of(aircraft, each), timeline.damages)
    cuts = (jnp.append(timeline.steps, -1), jnp.append(timeline.phases, 0))
    commands = Commands(pilot, scripted)
    rows = (Rows(conditions), Rows(cuts))
    loop = _Loop(aircraft, environment, commands, timeline, *rows, dt, steps, plan)

    dynamics = loop.dynamics(state, timeline.segment_at(state.time))
    fresh = stirred(dynamics, state, 0, _FAR_ENOUGH_TO_FORGET)
    state = select(state.time == 0, fresh, state)
    if memory is None:
        dynamics = dynamics._replace(eddies=state.eddies)
        memory = first_memory(pilot, lambda: loop.observation(dynamics, state))
    memory = in_working_precision(jax.tree.map(jnp.asarray, memory))

    samples, (state, memory) = loop.run(_Sample(state, memory))
    saved = jnp.minimum(plan.saved_steps, steps)
    channels = jax.vmap(loop.channels)(samples, saved, commands.series_at(saved))
    segment = timeline.segment_at(state.time)
    return Flight(
        names=tuple(channels),
        samples=tuple(channels.values()),
        state=state._replace(out_of_range=loop.left_range(loop.dynamics(state, segment), state)),
        damage=_with_jams_fixed(aircraft, row(timeline.damages, segment), state),
        memory=memory,
        event_times=Flight.fired(timeline.times, state.time, len(saved)),
    )
