"""Gymnasium environments over a task's `reset` and `step`. Importing this registers them."""

import functools
import os
from collections.abc import Collection, Mapping
from typing import Any, NoReturn

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.backend.fusion import as_one_kernel, one_kernel
from jaxsim.backend.packing import Packing
from jaxsim.backend.runtime import has_started
from jaxsim.backend.tiles import Batch, map_batch
from jaxsim.checks import InputError, require_known, require_within
from jaxsim.files.aircraft_file import load_aircraft
from jaxsim.learning.cockpit import MOST_OBSERVED
from jaxsim.learning.recover import make_task
from jaxsim.learning.task import Episode, Task
from jaxsim.math.trees import select

_RESULTS = 5  # reward, terminated, truncated, cost, tracking error; then the observation
_MOST_ENVS = 1_000_000


class _Fork:
    """JAX hangs in a process that was forked after it had started."""

    too_late = False

    @classmethod
    def note(cls) -> None:
        cls.too_late = has_started()

    @staticmethod
    def refuse() -> NoReturn:
        raise InputError(
            "JAX cannot run in a forked process. Leave vectorization_mode out, which is also "
            'faster, or give vector_kwargs={"context": "spawn"}'
        )


class _ForkedSpace(Box):
    """`AsyncVectorEnv` compares its workers' spaces first, and passes that error on to the user.

    An error in a worker's constructor would reach the user only as a broken pipe.
    """

    def __eq__(self, other: Any) -> bool:
        _Fork.refuse()


class _Packed:
    """A task on a few flat arrays: a call from Python pays for each array, whatever its size."""

    def __init__(self, task: Task) -> None:
        self.task = task
        episode, observation = jax.eval_shape(task.reset, jax.random.key(0))
        self.cases = Packing(episode.case)
        self.episodes = Packing(episode[1:])
        self.observed = observation.shape[0]
        self.reset_one = jax.jit(self.reset)
        self.step_one = jax.jit(self.step_alone)
        self.reset_all = jax.jit(lambda **own: map_batch(self.reset, Batch.of(own)))
        self.step_all = jax.jit(lambda **own: map_batch(one_kernel(self.step), Batch.of(own)))

    def __reduce__(self) -> Any:
        return _packed, (self.task,)  # compiled code cannot be pickled

    def spaces(self) -> tuple[Box, Box]:
        """Of observations and of actions. They are new each time, since each has its own seed."""
        observations = Box(-MOST_OBSERVED, MOST_OBSERVED, (self.observed,), np.float32)
        return observations, Box(-1, 1, (len(self.task.cockpit.action_names),), np.float32)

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
        results = jnp.zeros(_RESULTS + self.observed, jnp.float32)
        return as_one_kernel(
            lambda last: self.step(case, last[0], action), (state, results), action[0]
        )


@functools.lru_cache(maxsize=2)
def _shared(task: Task, precision: Any) -> _Packed:
    """Environments of one task share its compiled code."""
    return _Packed(task)


def _packed(task: Task | None, aircraft: Any = None, **options: Any) -> _Packed:
    if task is not None and (options or aircraft is not None):
        raise InputError("give a task, or the aircraft and options to make one, not both")
    if task is None:
        if not isinstance(aircraft, Aircraft):
            aircraft = load_aircraft(aircraft or "f16")
        task = make_task(aircraft, **options)
    return _shared(task, jnp.result_type(float))


def _checked(action: Any, space: Any, state: Any) -> np.ndarray:
    if _Fork.too_late:
        _Fork.refuse()
    if state is None:
        raise gymnasium.error.ResetNeeded("call reset before step")
    action = np.asarray(action, np.float32)
    if action.shape != space.shape:
        raise InputError(f"the action must have shape {space.shape}, not {action.shape}")
    return action


def _require_reset(options: Any, known: Collection[str]) -> None:
    if _Fork.too_late:
        _Fork.refuse()
    if not isinstance(options, Mapping | None):
        raise InputError(f"the options of reset must be a dict, not a {type(options).__name__}")
    for name in options or ():
        require_known("option of reset", name, known)


def _whole(what: str, number: Any, least: int) -> int:
    if not isinstance(number, int | np.integer) or number < least:
        raise InputError(f"{what} must be a whole number from {least} up, not {number!r:.60}")
    return int(number)


def _seeds(generator: np.random.Generator, *count: int) -> np.ndarray:
    return generator.integers(2**32, size=(*count, 2), dtype=np.uint32)


class RecoverEnv(gymnasium.Env):
    """One aircraft. It takes a `task`, or an `aircraft` and the options of `make_task`."""

    def __init__(self, task: Task | None = None, render_mode: None = None, **options: Any) -> None:
        self._case = self._state = None
        if _Fork.too_late:
            self.observation_space = self.action_space = _ForkedSpace(-1, 1)
            return
        self._packed = _packed(task, **options)
        self.task = self._packed.task
        self.observation_space, self.action_space = self._packed.spaces()

    @property
    def episode(self) -> Episode:
        """The truth: the state, and the case with its damage."""
        return self._packed.episode(self._case, self._state)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        _require_reset(options, known=())
        super().reset(seed=None if seed is None else _whole("a seed", seed, 0))
        self._case, self._state, results = self._packed.reset_one(_seeds(self.np_random))
        return np.array(results)[_RESULTS:], {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, float]]:
        action = _checked(action, self.action_space, self._state)
        self._state, on_device = self._packed.step_one(self._case, self._state, action)
        results = np.array(on_device)
        reward, terminated, truncated, cost, error = results[:_RESULTS].tolist()
        info = {"cost": cost, "tracking_error": error}
        return results[_RESULTS:], reward, terminated > 0, truncated > 0, info


class RecoverVectorEnv(gymnasium.vector.VectorEnv):
    """Many aircraft on every device. By default, each resets on the step after its episode ends."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        task: Task | None = None,
        render_mode: None = None,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        if _Fork.too_late:
            _Fork.refuse()
        require_within("num_envs", num_envs, 1, _MOST_ENVS)
        mode = autoreset_mode.value if isinstance(autoreset_mode, AutoresetMode) else autoreset_mode
        require_known("autoreset_mode", mode, [each.value for each in AutoresetMode])
        self.autoreset_mode = AutoresetMode(mode)
        self.metadata = {"autoreset_mode": self.autoreset_mode}
        self._most_steps = np.inf
        if max_episode_steps not in (None, -1):  # to Gymnasium, −1 means no limit
            self._most_steps = _whole("max_episode_steps", max_episode_steps, 1)
        self._packed = _packed(task, **options)
        self.task = self._packed.task
        self.num_envs = num_envs
        self.single_observation_space, self.single_action_space = self._packed.spaces()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._case: Any = None
        self._state: Any = None
        self._results: Any = None
        self._steps = np.zeros(num_envs, int)
        self._ended = np.zeros(num_envs, bool)
        self._generators: dict[int, np.random.Generator] = {}  # of members with their own seed

    @property
    def episode(self) -> Episode:
        """The truth, with a leading batch axis."""
        return jax.vmap(self._packed.episode)(self._case, self._state)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[np.ndarray, dict]:
        """`seed` is one number, or a list with a number or None for each member.

        `options={"reset_mask": mask}` resets only the members where the mask is true.
        """
        _require_reset(options, known=("reset_mask",))
        mask = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        if mask.dtype != bool or mask.shape != (self.num_envs,):
            raise InputError(f"reset_mask must hold True or False for each of {self.num_envs}")
        if self._state is None and not mask.all():
            raise gymnasium.error.ResetNeeded("reset every member before you give a reset_mask")
        if seed is not None:
            self._seed(seed, mask)
        self._restart(mask)
        return np.array(self._results)[:, _RESULTS:], {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        actions = _checked(actions, self.action_space, self._state)
        flown = ~self._ended
        if self.autoreset_mode is AutoresetMode.DISABLED and not flown.all():
            raise gymnasium.error.ResetNeeded(
                f"member {flown.argmin()} has ended, and autoreset is off: give reset a reset_mask"
            )
        stepped = self._packed.step_all(case=self._case, state=self._state, action=actions)
        self._state, self._results = stepped
        self._steps += 1
        self._restart(~flown)
        results = np.array(self._results)
        reward, lost, over, cost, error = results[:, :_RESULTS].T
        terminated = lost > 0
        truncated = (over > 0) | (self._steps >= self._most_steps)
        self._ended = ended = terminated | truncated
        info = _info(cost, error, flown)
        if self.autoreset_mode is AutoresetMode.SAME_STEP and ended.any():
            info = _info(cost, error, ~ended) | _final_info(results, ended)
            self._restart(ended)
            results = np.array(self._results)
        return results[:, _RESULTS:], reward, terminated, truncated, info

    def _seed(self, seed: Any, mask: np.ndarray) -> None:
        if not isinstance(seed, Collection) or (isinstance(seed, np.ndarray) and not seed.ndim):
            super().reset(seed=_whole("a seed", seed, 0))
            self._generators = {n: own for n, own in self._generators.items() if not mask[n]}
            return
        seed = list(seed)
        if len(seed) != self.num_envs:
            raise InputError(f"give one seed, or one for each of {self.num_envs}, not {len(seed)}")
        given = [n for n in np.flatnonzero(mask).tolist() if seed[n] is not None]
        self._generators |= {n: np_random(_whole("a seed", seed[n], 0))[0] for n in given}

    def _restart(self, mask: np.ndarray) -> None:
        """Give these members new cases."""
        if not mask.any():
            return
        seeds = _seeds(self.np_random, self.num_envs)
        for member in self._generators.keys() & np.flatnonzero(mask).tolist():
            seeds[member] = _seeds(self._generators[member])
        fresh = self._packed.reset_all(seed=seeds)
        if not mask.all():
            fresh = _merged(mask, fresh, (self._case, self._state, self._results))
        self._case, self._state, self._results = fresh
        self._steps[mask] = 0
        self._ended = self._ended & ~mask


def _info(cost: np.ndarray, error: np.ndarray, mask: np.ndarray) -> dict[str, Any]:
    """As Gymnasium lays it out: `_name` says which members have a `name`."""
    values = {"cost": np.where(mask, cost, 0), "tracking_error": np.where(mask, error, 0)}
    return values | {f"_{name}": mask for name in values}


def _final_info(results: np.ndarray, ended: np.ndarray) -> dict[str, Any]:
    """The last observation and info of the episodes that a step both ends and resets."""
    observations = np.full(len(ended), None)
    for member in np.flatnonzero(ended):
        observations[member] = results[member, _RESULTS:]
    *_, cost, error = results[:, :_RESULTS].T
    values = {"final_obs": observations, "final_info": _info(cost, error, ended)}
    return values | {f"_{name}": ended for name in values}


_merged = jax.jit(jax.vmap(select))

if hasattr(os, "register_at_fork"):  # Windows cannot fork
    os.register_at_fork(after_in_child=_Fork.note)

gymnasium.register(
    "jaxsim/Recover-v0",
    entry_point="jaxsim.envs:RecoverEnv",
    vector_entry_point="jaxsim.envs:RecoverVectorEnv",
)
