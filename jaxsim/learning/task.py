"""The recovery task, as pure `reset` and `step` functions of one aircraft."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.airframe.events import Events, damage_history
from jaxsim.backend.fusion import once
from jaxsim.flight.advance import advance, stirred
from jaxsim.flight.batch import LANES
from jaxsim.flight.channels import Channels, state_channels
from jaxsim.flight.commands import Pilot, ask_pilot
from jaxsim.flight.integrators import INTEGRATORS
from jaxsim.flight.state import State
from jaxsim.learning.cockpit import ERROR_UNITS, Cockpit, Target
from jaxsim.math.scalars import Scalar, clip, root, total
from jaxsim.math.trees import finite_part, in_working_precision, row, select
from jaxsim.model.condition import Condition, condition_of
from jaxsim.model.controls import Controls
from jaxsim.model.dynamics import Dynamics
from jaxsim.model.environment import Environment
from jaxsim.model.wind import Turbulence

MOST_ALTITUDE_ERROR = 500.0  # m
MOST_BANK = 0.5 * jnp.pi  # rad


class Start(NamedTuple):
    """Trimmed flight in still air, with the base pilot asked once."""

    state: State
    seen: Channels
    controls: Controls
    pilot: Pilot
    memory: Any
    proposed: Controls


class Case(NamedTuple):
    """What stays the same through an episode."""

    pilot: Pilot
    target: Target
    turbulent: Scalar  # 1 or 0
    air_seed: jax.Array  # the data of a random key: plain integers can be saved
    sensor_seed: jax.Array
    times: tuple[Scalar, ...]  # s, of the events in order
    damages: tuple[Damage, ...]  # before them all, and after each
    conditions: tuple[Condition, ...]


class Episode(NamedTuple):
    case: Case
    state: State
    steps: Scalar  # actions taken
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
    noise: dict[str, Scalar]  # standard deviation, by channel
    lost_cost: Scalar
    base: Callable[..., Pilot] = eqx.field(static=True)
    events: Callable[[Aircraft, jax.Array], Events] = eqx.field(static=True)
    cost: Callable[[Channels], Scalar] = eqx.field(static=True)
    steps: int = eqx.field(static=True)  # actions in an episode
    substeps: int = eqx.field(static=True)  # physics steps to an action

    # By identity, so that `jax.jit(task.step)` works though a task holds arrays.
    __hash__, __eq__ = object.__hash__, object.__eq__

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
        episode = Episode(case, start.state, zero, start.memory, start.proposed, action, zero)
        return episode, task.cockpit.observation(
            start.seen, case.target, start.proposed, start.controls, case.damages[0]
        )

    def step(self, episode: Episode, action: Any) -> tuple[Episode, Outcome]:
        """Hold an action for one interval. A lost flight stands still."""
        task, case = in_working_precision(self), episode.case
        given = task.cockpit.controls(episode.proposed, action)
        state = task._flown(episode, given)
        dynamics = task._dynamics(case, state, at=state.time - task.dt)
        truth = once(state_channels(dynamics.stirred_at(-state.position.z), state))
        (action, given), _ = finite_part((tuple(clip(x, -1.0, 1.0) for x in action), given))
        truth |= _scores(case.target.errors(truth), action, episode.action)

        lost = (episode.lost > 0) | ~state.flying | (state.out_of_range > 0)
        lost |= jnp.abs(truth["altitude_error_m"]) > MOST_ALTITUDE_ERROR
        lost |= jnp.abs(truth["roll_rad"]) > MOST_BANK
        lost, cost = once((lost, jnp.where(lost, task.lost_cost, task.cost(truth))))
        episode = episode._replace(
            state=state, steps=episode.steps + 1, action=action, lost=lost.astype(float)
        )
        episode, observation = task._observed(episode, truth, given)
        over = (episode.steps >= task.steps) & ~lost
        reward = (task.lost_cost - cost) / task.lost_cost
        return episode, Outcome(observation, reward, lost, over, cost, truth)

    def environment(self, case: Case) -> Environment:
        if self.air.turbulence is None:
            return self.air
        scaled = jax.tree.map(lambda size: size * case.turbulent, self.air.turbulence[1:])
        turbulence = Turbulence(tuple(case.air_seed[:2]), *scaled)
        return dataclasses.replace(self.air, turbulence=turbulence)

    def _draw(self, key: jax.Array) -> tuple[Case, Start]:
        choice_key, event_key, air_key, sensor_key = jax.random.split(key, 4)
        place, weather = jax.random.uniform(choice_key, (2,), jnp.float32)
        start = row(self.starts, (place * len(self.starts.state.time)).astype(jnp.int32))
        events = self.events(self.aircraft, event_key)
        intact = in_working_precision(damage_or_intact(self.aircraft, None))
        order, damages = damage_history(intact, events, jnp.ones(events.time.shape, bool))
        conditions = lax.map(lambda each: condition_of(self.aircraft, each), damages)
        rows = range(len(order) + 1)
        return Case(
            start.pilot,
            Target.of(start.seen),
            (weather < self.turbulent_share).astype(float) * (self.air.turbulence is not None),
            jax.random.key_data(air_key),
            jax.random.key_data(sensor_key),
            tuple(events.time[order]),
            tuple(row(damages, index) for index in rows),
            tuple(row(conditions, index) for index in rows),
        ), start

    def _dynamics(self, case: Case, state: State, at: Scalar | None = None) -> Dynamics:
        condition = _in_force(case, case.conditions, state.time if at is None else at)
        return Dynamics(self.aircraft, once(condition), self.environment(case), state.eddies)

    def _flown(self, episode: Episode, controls: Controls) -> State:
        case, going = episode.case, episode.lost == 0

        def substep(state: State, clock: Scalar) -> tuple[State, None]:
            dynamics = self._dynamics(case, state)
            state = advance(
                dynamics, INTEGRATORS["rk4"], state, controls, self.dt, clock * self.dt, going
            )
            moved = stirred(dynamics, state, clock, state.velocity.norm() * self.dt)
            return select(going, moved, state), None

        clocks = episode.steps.astype(jnp.int32) * self.substeps + 1 + jnp.arange(self.substeps)
        return lax.scan(substep, episode.state, clocks)[0]

    def _observed(
        self, episode: Episode, truth: Channels, given: Controls
    ) -> tuple[Episode, jax.Array]:
        """Read the sensors, and ask the base pilot."""
        case, seen = episode.case, truth | {"dt_s": self.cockpit.interval}
        key = jax.random.wrap_key_data(case.sensor_seed)
        key = jax.random.fold_in(key, episode.steps.astype(jnp.int32))
        # Several times quicker if the draws fill whole registers.
        draws = once(jax.random.normal(key, (LANES * -(-len(self.noise) // LANES),), jnp.float32))
        for (name, size), draw in zip(self.noise.items(), draws, strict=False):
            seen[name] = once(seen[name] + size * draw)
        proposed, memory = once(ask_pilot(self.aircraft, case.pilot, seen, episode.memory))
        damage = _in_force(case, case.damages, episode.state.time - self.dt)
        observation = self.cockpit.observation(seen, case.target, proposed, given, damage)
        return episode._replace(memory=memory, proposed=proposed), observation


def _in_force(case: Case, choices: tuple[Any, ...], time: Scalar) -> Any:
    """An event takes effect from the first physics step that starts at or after its time."""
    chosen = choices[0]
    for event_time, after in zip(case.times, choices[1:], strict=True):
        chosen = select(time >= event_time, after, chosen)
    return chosen


def _scores(errors: Channels, action: tuple[Scalar, ...], last: tuple[Scalar, ...]) -> Channels:
    def length(parts: Any) -> Scalar:
        return root(total([part * part for part in parts]))

    return errors | {
        "tracking_error": length(errors[name] / unit for name, unit in ERROR_UNITS.items()),
        "effort": length(action),
        "roughness": length(now - before for now, before in zip(action, last, strict=True)),
    }
