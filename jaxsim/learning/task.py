"""The recovery task, as pure `reset` and `step` functions of one aircraft."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.airframe.events import Events
from jaxsim.backend.fusion import once
from jaxsim.flight.course import Course, Segments
from jaxsim.flight.pilots import Pilot, ask_pilot
from jaxsim.flight.rollout import MOST_STEPS
from jaxsim.flight.timeline import make_timeline
from jaxsim.learning.cockpit import ERROR_UNITS, Cockpit, Target
from jaxsim.learning.starts import Start, pilot_of
from jaxsim.math.scalars import Scalar, clip, root, total
from jaxsim.math.trees import finite_part, in_working_precision, row
from jaxsim.model.channels import Channels, state_channels
from jaxsim.model.controls import Controls
from jaxsim.model.environment import Environment, key_words
from jaxsim.model.integrators import INTEGRATORS
from jaxsim.model.sensors import SensorMemory, Sensors
from jaxsim.model.state import State
from jaxsim.model.turbulence import Turbulence

MOST_ALTITUDE_ERROR = 500.0  # m
MOST_BANK = 0.5 * jnp.pi  # rad


class Case(NamedTuple):
    """What stays the same through an episode."""

    pilot: Any  # for `pilot_of`
    target: Target
    turbulent: Scalar  # 1 or 0
    air_seed: tuple[Scalar, Scalar]  # a random key's words: plain integers can be saved
    sensor_seed: tuple[Scalar, Scalar]
    segments: Segments

    @property
    def damages(self) -> Damage:
        """A row for the start, and one after each event."""
        return self.segments.timeline.damages


class Episode(NamedTuple):
    case: Case
    state: State
    steps: Scalar  # actions taken
    sensors: SensorMemory
    memory: Any  # the base pilot's
    proposed: Controls  # what the base pilot asks for next
    action: tuple[Scalar, ...]  # the last one
    lost: Scalar  # 1 once the flight is lost, else 0


class Outcome(NamedTuple):
    observation: jax.Array
    reward: Scalar
    terminated: Scalar  # the flight is lost
    truncated: Scalar  # its time is up
    cost: Scalar
    channels: Channels  # the truth


class Task(eqx.Module):
    """Hold altitude, airspeed and heading while random damage strikes. See `make_task`."""

    aircraft: Aircraft
    cockpit: Cockpit
    starts: Start  # a row each
    air: Environment
    turbulent_share: Scalar
    sensors: Sensors
    lost_cost: Scalar
    base: Callable[..., Pilot] = eqx.field(static=True)
    events: Callable[[Aircraft, jax.Array], Events] = eqx.field(static=True)
    cost: Callable[[Channels], Scalar] = eqx.field(static=True)
    steps: int = eqx.field(static=True)  # actions in an episode
    substeps: int = eqx.field(static=True)  # physics steps to an action

    # By identity, so that `jax.jit(task.step)` works though a task holds arrays.
    __hash__ = object.__hash__
    __eq__ = object.__eq__

    @property
    def dt(self) -> float:
        return self.cockpit.interval / self.substeps

    @property
    def observation_names(self) -> tuple[str, ...]:
        return self.cockpit.observation_names(self.aircraft)

    def reset(self, key: jax.Array) -> tuple[Episode, jax.Array]:
        """A new case, and its first observation."""
        task = in_working_precision(self)
        case, start = task._draw(key)
        zero = jnp.zeros((), float)
        action = (zero,) * len(task.cockpit.action_names)
        sensors = task.sensors.initial_memory(start.seen, case.damages.sensor_offset is not None)
        remembered = (sensors, start.memory, start.proposed, action)
        return Episode(case, start.state, zero, *remembered, zero), task.cockpit.observation(
            start.seen, case.target, start.proposed, start.controls, row(case.damages, 0)
        )

    def step(self, episode: Episode, action: Any) -> tuple[Episode, Outcome]:
        """Hold an action for one interval. A lost flight stands still."""
        task = in_working_precision(self)
        case = episode.case
        course = Course(task.aircraft, task.environment(case), case.segments, task.dt)
        given = task.cockpit.controls(episode.proposed, action)
        first = episode.steps.astype(jnp.int32) * task.substeps
        going = episode.lost == 0
        state = course.steps(INTEGRATORS["rk4"], episode.state, given, first, task.substeps, going)

        # A gradient redoes this too. The case goes around it, so that a scan sees it is constant.
        @partial(jax.checkpoint, prevent_cse=False)
        def judged(state: State) -> tuple[Any, Outcome]:
            after, outcome = task._judged(course, episode._replace(state=state), action, given)
            return after[1:], outcome

        changed, outcome = judged(state)
        return Episode(case, *changed), outcome

    def _judged(
        self, course: Course, episode: Episode, action: Any, given: Controls
    ) -> tuple[Episode, Outcome]:
        """Score the state that an action led to, and observe it."""
        state = episode.state
        truth = once(state_channels(course.dynamics(state), state.motion, state.time))
        (action, given), _ = finite_part((tuple(clip(x, -1.0, 1.0) for x in action), given))
        truth |= _scores(episode.case.target.errors(truth), action, episode.action)

        lost = (episode.lost > 0) | ~state.flying | (state.out_of_range > 0)
        lost |= jnp.abs(truth["altitude_error_m"]) > MOST_ALTITUDE_ERROR
        lost |= jnp.abs(truth["roll_rad"]) > MOST_BANK
        lost, cost = once((lost, jnp.where(lost, self.lost_cost, self.cost(truth))))
        episode = episode._replace(steps=episode.steps + 1, action=action, lost=lost.astype(float))
        episode, observation = self._observed(course, episode, truth, given)
        over = (episode.steps >= self.steps) & ~lost
        reward = (self.lost_cost - cost) / self.lost_cost
        return episode, Outcome(observation, reward, lost, over, cost, truth)

    def environment(self, case: Case) -> Environment:
        if self.air.turbulence is None:
            return self.air
        scaled = jax.tree.map(lambda size: size * case.turbulent, self.air.turbulence[1:])
        turbulence = Turbulence(case.air_seed, *scaled)
        return dataclasses.replace(self.air, turbulence=turbulence)

    def _draw(self, key: jax.Array) -> tuple[Case, Start]:
        choice_key, event_key, air_key, sensor_key = jax.random.split(key, 4)
        place, weather = jax.random.uniform(choice_key, (2,), jnp.float32)
        starts = jax.tree.map(jnp.asarray, self.starts)
        start = row(starts, (place * len(starts.state.time)).astype(jnp.int32))
        events = self.events(self.aircraft, event_key)
        intact = in_working_precision(damage_or_intact(self.aircraft, None))
        timeline = make_timeline(intact, events, jnp.zeros(()), self.dt, MOST_STEPS)
        return Case(
            start.pilot,
            Target.of(start.seen),
            (weather < self.turbulent_share).astype(float) * (self.air.turbulence is not None),
            key_words(air_key),
            key_words(sensor_key),
            Segments.of(self.aircraft, timeline),
        ), start

    def _observed(
        self, course: Course, episode: Episode, truth: Channels, given: Controls
    ) -> tuple[Episode, jax.Array]:
        """Read the sensors, and ask the base pilot."""
        case = episode.case
        interval = self.cockpit.interval
        instruments = dataclasses.replace(self.sensors, seed=case.sensor_seed)
        faults = course.timeline.sensor_faults()
        sensors, readings = instruments.step(episode.sensors, truth, interval, faults)
        seen = course.observation(truth | readings, episode.state, interval)
        pilot = pilot_of(self.aircraft, case.pilot)
        proposed, memory = once(ask_pilot(pilot, seen, episode.memory))
        observation = self.cockpit.observation(seen, case.target, proposed, given, seen["damage"])
        return episode._replace(sensors=sensors, memory=memory, proposed=proposed), observation


def _scores(errors: Channels, action: tuple[Scalar, ...], last: tuple[Scalar, ...]) -> Channels:
    def length(parts: Any) -> Scalar:
        return root(total([part * part for part in parts]))

    return errors | {
        "tracking_error": length(errors[name] / unit for name, unit in ERROR_UNITS.items()),
        "effort": length(action),
        "roughness": length(now - before for now, before in zip(action, last, strict=True)),
    }
