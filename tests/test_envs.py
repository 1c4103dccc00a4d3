"""Gymnasium's conventions. The truth is Gymnasium's own vector, over our single environment."""

import multiprocessing
import pickle

import equinox as eqx
import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import jaxsim as js
import jaxsim.envs
from tests.helpers import short_task

NAME = "jaxsim/Recover-v0"
STILL = np.zeros((3, 5), np.float32)


def vector(**options):
    return gymnasium.make_vec(NAME, 3, task=short_task(), **options)


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        for key in theirs:
            assert_same(ours[key], theirs[key])
    elif theirs is None:
        assert ours is None
    elif isinstance(theirs, tuple) or theirs.dtype == object:
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*NaN")
@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_vector_does_what_gymnasiums_own_does(mode):
    ours = vector(max_episode_steps=4, autoreset_mode=mode)
    theirs = vector(
        max_episode_steps=4, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}
    )
    assert ours.metadata["autoreset_mode"] is mode

    def reset(seed=None, **options):
        assert_same(*(each.reset(seed=seed, options=dict(options)) for each in (ours, theirs)))

    reset([5, 1, 5])
    endings = 0
    for step in range(14):
        actions = STILL + 0.01 * step
        actions[1] = np.nan if step == 1 else 0  # loses that flight
        outcome = ours.step(actions)
        assert_same(outcome, theirs.step(actions))
        ended = outcome[2] | outcome[3]
        endings += ended.sum()
        if mode is AutoresetMode.DISABLED and ended.any():
            with pytest.raises(gymnasium.error.ResetNeeded, match="reset_mask"):
                ours.step(actions)
            reset(reset_mask=ended)
        if step == 6:
            reset([None, 8, 9], reset_mask=np.array([True, False, True]))
    assert endings >= 6


def test_one_seed_repeats_the_whole_vector_whatever_came_before():
    envs = vector()
    first, _ = envs.reset(seed=7)
    envs.reset(seed=np.array([1, 2, 3]))
    np.testing.assert_array_equal(envs.reset(seed=np.int64(7))[0], first)
    assert len(np.unique(first, axis=0)) == 3


def test_what_has_no_meaning_is_refused():
    envs = vector()
    one = gymnasium.make(NAME, task=short_task())
    for call, message in [
        (lambda: envs.reset(options={"mask": 1}), "did you mean 'reset_mask'"),
        (lambda: one.reset(options={"altitude": 1}), "unknown option of reset"),
        (lambda: envs.reset(options={"reset_mask": [0, 2]}), "True or False for each of 3"),
        (lambda: envs.reset(seed=[1, 2]), "one for each of 3"),
        (lambda: envs.reset(seed=[1, 2, -3]), "whole number"),
        (lambda: vector(autoreset_mode="next"), "NextStep"),
        (lambda: vector(max_episode_steps=0), "max_episode_steps"),
    ]:
        with pytest.raises(js.InputError, match=message):
            call()


def test_a_pickled_environment_flies_on_from_where_it_was():
    for env in (gymnasium.make(NAME, task=short_task()), vector()):
        still = np.zeros(env.action_space.shape, np.float32)
        env.reset(seed=1)
        env.step(still)
        twin = pickle.loads(pickle.dumps(env))
        assert eqx.tree_equal(twin.unwrapped.task, short_task())
        # The task is the same, so the twin can borrow compiled code that takes seconds to make.
        twin.unwrapped._packed = env.unwrapped._packed
        assert_same(twin.step(still)[0], env.step(still)[0])
        assert_same(twin.reset()[0], env.reset()[0])


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork", "ignore:.*ERROR")
def test_forked_workers_say_at_once_to_spawn():
    with pytest.raises(js.InputError, match='"context": "spawn"'):
        vector(vectorization_mode="async", vector_kwargs={"context": "fork"})
