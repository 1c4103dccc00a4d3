"""Train a controller that survives damage: `from jaxsim import learn`."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxsim.arguments import checked
from jaxsim.checks import InputError
from jaxsim.files.checkpoint import read_checkpoint, run_mark, write_checkpoint
from jaxsim.files.policy_file import load_policy, save_policy
from jaxsim.learning.evaluation import evaluate
from jaxsim.learning.policy import Likeness, Policy
from jaxsim.learning.recover import make_task, strike_from, tracking_cost
from jaxsim.learning.task import Task
from jaxsim.learning.training import Progress, Recipe, begin, coarsened, trained_until
from jaxsim.summary import Summarised, Summary, Table

__all__ = [
    "evaluate",
    "load_policy",
    "make_task",
    "save_policy",
    "strike_from",
    "tracking_cost",
    "train",
]

_ACTIONS_BETWEEN_REPORTS = 500_000  # a few seconds' work


@dataclass(frozen=True, repr=False)
class Training(Summarised):
    policy: Policy
    costs: np.ndarray  # the mean cost of a step, in each update so far
    steps: np.ndarray  # the actions simulated by the end of each
    updates: int  # in the whole run

    def curve(self) -> Table:
        """The mean cost in each tenth of the updates so far."""
        parts = np.array_split(np.arange(len(self.costs)), min(10, len(self.costs)))
        rows = [(part[-1] + 1, self.steps[part[-1]], self.costs[part].mean()) for part in parts]
        return Table("Learning curve", ("updates", "steps", "cost"), rows)

    def summary(self) -> Summary:
        return [self.curve()]

    def plot(self) -> Any:
        """The learning curve, as a matplotlib figure."""
        from jaxsim.pictures.learning import learning_figure  # slow to import

        return learning_figure(self.steps, self.costs)


def _so_far(task: Task, recipe: Recipe, progress: Progress) -> Training:
    done = int(progress.updates)
    settings = ", ".join(f"{name} {value}" for name, value in recipe)
    policy = Policy(
        jax.device_put(progress.network),
        task.cockpit,
        task.observation_names,
        task.base,
        Likeness.of(task.aircraft),
        origin=settings if done == recipe.updates else f"stopped after {done} of: {settings}",
    )
    steps = recipe.fleet * recipe.window * np.arange(1, done + 1)
    return Training(policy, progress.costs[:done], steps, recipe.updates)


@checked()
def train(
    task: Task,
    *,
    checkpoint: str | os.PathLike[str] | None = None,
    report: Callable[[Training], None] | None = None,
    **recipe: Any,
) -> Training:
    """Train a policy by backpropagation through the simulator, on every device.

    The recipe's keys are `seed`, `updates`, `fleet`, `window`, `width` and `learning_rate`. Every
    few seconds it writes the `checkpoint` and calls `report` with the training so far. If the
    checkpoint is there already, it resumes, to the result of an unbroken run.
    """
    settings = Recipe.parse(recipe)
    coarse = coarsened(task)
    path = None if checkpoint is None else Path(checkpoint)
    mark = run_mark(task, settings)
    progress = begin(task, settings)
    if path is not None and path.exists():
        progress = read_checkpoint(path, mark, progress)

    stride = -(-_ACTIONS_BETWEEN_REPORTS // (settings.fleet * settings.window))
    for done in range(int(progress.updates), settings.updates, stride):
        until = min(done + stride, settings.updates)
        progress = trained_until(coarse, settings, progress, until)
        if not np.isfinite(progress.costs).all():
            raise InputError(
                f"the cost is not finite in update {np.isfinite(progress.costs).argmin() + 1}: "
                "guard its logarithms, roots and quotients"
            )
        if path is not None and jax.process_index() == 0:
            write_checkpoint(path, mark, progress)
        if report is not None:
            report(_so_far(task, settings, progress))
    return _so_far(task, settings, progress)
