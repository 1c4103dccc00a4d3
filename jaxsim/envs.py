"""Gymnasium environments over a task's `reset` and `step`. Importing this registers them."""

from typing import Any, ClassVar

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.backend.fusion import one_kernel
from jaxsim.backend.packing import Packing
from jaxsim.checks import InputError, require_within
from jaxsim.files.aircraft_file import load_aircraft
from jaxsim.flight.batch import Batch, map_batch
from jaxsim.learning.cockpit import MOST_OBSERVED
from jaxsim.learning.recover import make_task
from jaxsim.learning.task import Episode, Task
from jaxsim.math.trees import select

_RESULTS = 5  # reward, terminated, truncated, cost, tracking error; then the observation
_MOST_ENVS = 1_000_000


class _Packed:
    """A task on a few flat arrays: a call from Python pays for each array, whatever its size."""

    def __init__(self, task: Task | None, aircraft: Any = None, **options: Any) -> None:
        if task is not None and (options or aircraft is not None):
            raise InputError("give a task, or the aircraft and options to make one, not both")
        if task is None:
            if not isinstance(aircraft, Aircraft):
                aircraft = load_aircraft(aircraft or "f16")
            task = make_task(aircraft, **options)
        self.task = task
        episode, observation = jax.eval_shape(task.reset, jax.random.key(0))
        self.cases, self.episodes = Packing(episode.case), Packing(episode[1:])
        self.observations = Box(-MOST_OBSERVED, MOST_OBSERVED, observation.shape, np.float32)
        self.actions = Box(-1, 1, (len(task.cockpit.action_names),), np.float32)

    def episode(self, case: Any, state: Any) -> Episode:
        return Episode(self.cases.unpack(case), *self.episodes.unpack(state))

    def reset(self, seed: jax.Array) -> tuple[Any, Any, jax.Array]:
        episode, observation = self.task.reset(jax.random.wrap_key_data(seed))
        results = jnp.concatenate([jnp.zeros(_RESULTS), observation]).astype(jnp.float32)
        state = self.episodes.pack(episode[1:])
        return self.cases.pack(episode.case), state, results

    def step(self, case: Any, state: Any, action: jax.Array) -> tuple[Any, jax.Array]:
        episode, outcome = self.task.step(self.episode(case, state), action.astype(float))
        numbers = jnp.array([*outcome[1:5], outcome.channels["tracking_error"]])
        results = jnp.concatenate([numbers, outcome.observation]).astype(jnp.float32)
        return self.episodes.pack(episode[1:]), results

    def step_alone(self, case: Any, state: Any, action: jax.Array) -> tuple[Any, jax.Array]:
        """`step` as one kernel, which JAX 0.10 makes only of a loop.

        XLA cannot see that this one runs once, and moves nothing out of a branch.
        """
        results = jnp.zeros(_RESULTS + self.observations.shape[0], jnp.float32)

        def run(index: jax.Array, last: Any) -> Any:
            return jax.lax.cond(index == 0, lambda: self.step(case, last[0], action), lambda: last)

        runs = 1 + (action[0] > jnp.inf)
        return one_kernel(lambda: jax.lax.fori_loop(0, runs, run, (state, results)))()


def _checked(action: Any, space: Any, state: Any) -> np.ndarray:
    if state is None:
        raise gymnasium.error.ResetNeeded("call reset before step")
    action = np.asarray(action, np.float32)
    if action.shape != space.shape:
        raise InputError(f"the action must have shape {space.shape}, not {action.shape}")
    return action


def _seeds(generator: np.random.Generator, *count: int) -> np.ndarray:
    return generator.integers(2**32, size=(*count, 2), dtype=np.uint32)


class RecoverEnv(gymnasium.Env):
    """One aircraft. It takes a `task`, or an `aircraft` and the options of `make_task`."""

    def __init__(self, task: Task | None = None, render_mode: None = None, **options: Any) -> None:
        self._packed = packed = _Packed(task, **options)
        self.task = packed.task
        self.observation_space, self.action_space = packed.observations, packed.actions
        self._reset, self._step = jax.jit(packed.reset), jax.jit(packed.step_alone)
        self._case = self._state = None

    @property
    def episode(self) -> Episode:
        """The truth: the state, and the case with its damage."""
        return self._packed.episode(self._case, self._state)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._case, self._state, results = self._reset(_seeds(self.np_random))
        return np.array(results)[_RESULTS:], {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, float]]:
        action = _checked(action, self.action_space, self._state)
        self._state, on_device = self._step(self._case, self._state, action)
        results = np.array(on_device)
        reward, terminated, truncated, cost, error = results[:_RESULTS].tolist()
        info = {"cost": cost, "tracking_error": error}
        return results[_RESULTS:], reward, terminated > 0, truncated > 0, info


class RecoverVectorEnv(gymnasium.vector.VectorEnv):
    """Many aircraft on every device. Each resets on the step after its episode ends."""

    metadata: ClassVar = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # type: ignore[misc]

    def __init__(
        self, num_envs: int = 1, task: Task | None = None, render_mode: None = None, **options: Any
    ) -> None:
        require_within("num_envs", num_envs, 1, _MOST_ENVS)
        self._packed = packed = _Packed(task, **options)
        self.task, self.num_envs = packed.task, num_envs
        self.single_observation_space = packed.observations
        self.single_action_space = packed.actions
        self.observation_space = batch_space(packed.observations, num_envs)
        self.action_space = batch_space(packed.actions, num_envs)
        self._reset = jax.jit(lambda **own: map_batch(packed.reset, Batch.of(own)))
        self._step = jax.jit(lambda **own: map_batch(one_kernel(packed.step), Batch.of(own)))
        self._case = self._state = None

    @property
    def episode(self) -> Episode:
        """The truth, with a leading batch axis."""
        return jax.vmap(self._packed.episode)(self._case, self._state)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._case, self._state, results = self._fresh()
        self._ended = np.zeros(self.num_envs, bool)
        return np.array(results)[:, _RESULTS:], {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        actions = _checked(actions, self.action_space, self._state)
        self._state, results = self._step(case=self._case, state=self._state, action=actions)
        flown = ~self._ended
        if not flown.all():
            stepped = (self._case, self._state, results)
            self._case, self._state, results = _merged(flown, stepped, self._fresh())
        results = np.array(results)
        reward, terminated, truncated, cost, error = results[:, :_RESULTS].T
        self._ended = terminated + truncated > 0
        info = {"cost": cost, "_cost": flown, "tracking_error": error, "_tracking_error": flown}
        return results[:, _RESULTS:], reward, terminated > 0, truncated > 0, info

    def _fresh(self) -> tuple[Any, Any, jax.Array]:
        return self._reset(seed=_seeds(self.np_random, self.num_envs))


_merged = jax.jit(jax.vmap(select))

gymnasium.register(
    "jaxsim/Recover-v0",
    entry_point="jaxsim.envs:RecoverEnv",
    vector_entry_point="jaxsim.envs:RecoverVectorEnv",
)
