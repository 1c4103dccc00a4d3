"""Flying pilots through the same cases, none of which training ever meets."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim.airframe.damage import damage_or_intact
from jaxsim.analysis.trim import trim
from jaxsim.arguments import checked
from jaxsim.backend.tiles import Batch, map_batch, on_host
from jaxsim.checks import InputError, require_within
from jaxsim.learning.policy import Network, Policy
from jaxsim.learning.recover import base_named
from jaxsim.learning.starts import Base, starts_of
from jaxsim.learning.task import Episode, Task
from jaxsim.learning.training import Recipe, untrained
from jaxsim.math.scalars import Scalar
from jaxsim.summary import Summarised, Summary, Table

MOST_CASES = 1_000_000


@dataclasses.dataclass(frozen=True, repr=False)
class Scores(Summarised):
    """One entry a case."""

    survived: np.ndarray
    tracking_error: np.ndarray  # root mean square over the flight; infinite if it was lost
    cost: np.ndarray  # mean over the episode's steps
    turbulent: np.ndarray
    damaged: np.ndarray
    trim_exists: np.ndarray  # for the final damage, at the target airspeed and altitude

    def summary(self) -> Summary:
        rows = [(name.replace("_", " "), value) for name, value in self.figures().items()]
        return [Table(f"{len(self.cost)} cases", ("", "value"), rows)]

    def figures(self) -> dict[str, float]:
        """NaN where there is no such case."""

        def of(statistic: Callable[..., Any], values: np.ndarray, chosen: Any = ...) -> float:
            return float(statistic(values[chosen])) if values[chosen].size else np.nan

        groups = {
            "": ...,
            "_calm": ~self.turbulent,
            "_turbulent": self.turbulent,
            "_damaged": self.damaged,
            "_undamaged": ~self.damaged,
        }
        return {
            "survived": of(np.mean, self.survived),
            "survived_where_trim_exists": of(np.mean, self.survived, self.trim_exists),
            "mean_cost": of(np.mean, self.cost),
        } | {
            f"median_error{name}": of(np.median, self.tracking_error, chosen)
            for name, chosen in groups.items()
        }


def _episode(task: Task, network: Network, key: jax.Array) -> tuple[Episode, Scalar, Scalar]:
    def act(carry: Any, _: None) -> tuple[Any, None]:
        episode, observation, memory, squares, cost = carry
        action, memory = network(observation, memory)
        episode, outcome = task.step(episode, action)
        sums = (squares + outcome.channels["tracking_error"] ** 2, cost + outcome.cost)
        return (episode, outcome.observation, memory, *sums), None

    carry = (*task.reset(key), jnp.zeros(network.width), 0.0, 0.0)
    last, _, _, squares, cost = lax.scan(act, carry, length=task.steps)[0]
    return last, jnp.sqrt(squares / task.steps), cost / task.steps


@jax.jit
def _episodes(task: Task, network: Network, seed: Any, cases: jax.Array) -> Any:
    def one(case: jax.Array) -> Any:
        # Training's seeds are never negative.
        key = jax.random.fold_in(jax.random.key(~seed), case)
        last, error, cost = _episode(task, network, key)
        damage = last.case.segments.timeline.damage_at(task.steps * task.cockpit.interval)
        return last.lost, error, cost, last.case.turbulent, last.case.target, damage

    return map_batch(one, Batch.of({"case": cases}))


def _flown_by(task: Task, pilot: str | Base | Policy) -> tuple[Task, Network]:
    """The task with the pilot's base, and what corrects it."""
    cockpit = task.cockpit
    if isinstance(pilot, Policy):
        pilot.require_fit(task.aircraft)
        pilot.require_trained_at(np.array(cockpit.airspeeds), np.array(cockpit.altitudes))
        if pilot.cockpit.interval != cockpit.interval:
            raise InputError(
                f"this policy acts every {pilot.cockpit.interval:g} s, and the task every "
                f"{cockpit.interval:g} s: make the task with the policy's interval"
            )
        base = pilot.base
        network = pilot.network
        cockpit = pilot.cockpit
    else:
        # It adds nothing, and lets every pilot share one compiled program.
        base = base_named(pilot)
        network = untrained(task, Recipe())
    starts = task.starts
    if base is not task.base:
        starts = starts_of(task.aircraft, task.cockpit, task.sensors, base)
    return dataclasses.replace(task, cockpit=cockpit, starts=starts, base=base), network


@checked()
def evaluate(task: Task, pilot: str | Base | Policy, *, cases: int = 512, seed: int = 0) -> Scores:
    """Fly a policy, "autopilot", "hands_off", or a function that makes a pilot from a trim.

    The same task and seed give every pilot the same starts, damage, air and sensor noise.
    """
    require_within("cases", cases, 1, MOST_CASES)
    require_within("seed", seed, 0, 2**31 - 1)
    flown = _episodes(*_flown_by(task, pilot), np.int32(seed), np.arange(cases))
    lost, error, cost, turbulent, target, damage = on_host(flown)
    changes = jax.tree.map(
        lambda now, before: (now != before).reshape(cases, -1).any(-1),
        damage,
        damage_or_intact(task.aircraft, None).with_fields(damage.fields),
    )
    return Scores(
        survived=lost == 0,
        tracking_error=np.where(lost == 0, error, np.inf),
        cost=cost,
        turbulent=turbulent > 0,
        damaged=np.any(jax.tree.leaves(changes), axis=0),
        trim_exists=on_host(
            trim(task.aircraft, target.airspeed, target.altitude, damage).converged
        ),
    )
