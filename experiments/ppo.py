"""Gradients through the simulator against Stable-Baselines3's PPO, on the same task.

    pip install stable-baselines3
    taskset -c 0 python experiments/ppo.py [SECONDS_FOR_PPO]

Both train at a physics step of 0.05 s, and are scored on the same 512 unseen cases at 0.01 s.
Times are processor seconds, with compiling and without scoring, so give it one core.
"""

import sys
import time

import gymnasium
import jax
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

import jaxsim as js
import jaxsim.envs
from jaxsim import learn

CASES, UNSEEN_SEED = 512, 12345
GAMMA, LEARNING_RATE, LOG_STDS = 0.98, 5e-4, (-1.0, -3.0)


class ForBaselines(VecEnv):
    """Its reward is minus the cost, which suits PPO's normalising better than the task's own."""

    set_attr = DummyVecEnv.set_attr
    env_method, env_is_wrapped = DummyVecEnv.env_method, DummyVecEnv.env_is_wrapped

    def __init__(self, env, gamma):
        self.env, self.horizon = env, 1 / (1 - gamma)
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def get_attr(self, name, indices=None):
        return [getattr(self.env, name)] * self.num_envs

    def reset(self):
        return self.env.reset(seed=0)[0]

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        seen, _, lost, over, info = self.env.step(self.actions)
        infos = [{}] * self.num_envs
        for index in np.flatnonzero(lost | over):
            infos[index] = {"terminal_observation": seen[index], "TimeLimit.truncated": over[index]}
        return seen, -info["cost"] * np.where(lost, self.horizon, 1), lost | over, infos

    def close(self):
        self.env.close()


class Referee:
    def __init__(self, task):
        self.task, self.env = task, gymnasium.make_vec("jaxsim/Recover-v0", CASES, task=task)
        self.started = time.process_time()

    def seconds(self):
        return time.process_time() - self.started

    def score(self, name, steps, act, memory=None):
        seconds, (seen, _) = self.seconds(), self.env.reset(seed=UNSEEN_SEED)
        lost, cost, squares = np.zeros(CASES, bool), 0.0, 0.0
        for _ in range(self.task.steps):
            action, memory = act(seen, memory)
            seen, _, terminated, _, info = self.env.step(action)
            lost |= terminated
            cost += np.where(lost, self.task.lost_cost, info["cost"]).mean() / self.task.steps
            squares += np.where(lost, np.inf, info["tracking_error"] ** 2) / self.task.steps
        error = np.median(np.sqrt(squares))
        print(f"| {name} | {steps:.2g} | {seconds:.0f} | {cost:.3f} | {error:.3f} | {lost.sum()} |")
        self.started = time.process_time() - seconds


def by_gradient(referee, updates):
    referee.started = time.process_time()
    run = learn.train(learn.make_task(referee.task.aircraft), updates=updates)
    memory = np.tile(run.policy.initial_memory(), (CASES, 1))
    referee.score(f"{updates} updates", run.steps[-1], jax.jit(jax.vmap(run.policy)), memory)


def by_ppo(referee, budget):
    referee.started = time.process_time()
    env = gymnasium.make_vec("jaxsim/Recover-v0", 512, dt=0.05)
    model = PPO(
        "MlpPolicy",
        VecNormalize(ForBaselines(env, GAMMA), norm_obs=False, gamma=GAMMA),
        learning_rate=lambda _: LEARNING_RATE * max(1 - referee.seconds() / budget, 0.02),
        n_steps=128,
        batch_size=4096,
        n_epochs=4,
        target_kl=0.02,
        gamma=GAMMA,
        seed=0,
    )
    model.set_logger(Logger(None, []))  # or each call of `learn` leaves a folder behind
    for share in (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0):
        while referee.seconds() < share * budget:
            # Left to learn its own noise, PPO's noiseless policy got worse as it went on.
            model.policy.log_std.data[:] = np.interp(referee.seconds(), (0, budget / 2), LOG_STDS)
            model.learn(1, reset_num_timesteps=False)
        referee.score("PPO", model.num_timesteps, lambda x, _: model.predict(x, deterministic=True))


if __name__ == "__main__":
    js.configure(cores=1, cache=False)
    torch.set_num_threads(1)
    referee = Referee(learn.make_task(js.load_aircraft("f16")))
    print("| Learner | steps | seconds | mean cost | median error | lost |\n" + "|---" * 6 + "|")
    referee.score("autopilot", 0, lambda *_: (np.zeros(referee.env.action_space.shape), None))
    by_ppo(referee, float(sys.argv[1]) if sys.argv[1:] else 3600.0)
    by_gradient(referee, updates=200)
