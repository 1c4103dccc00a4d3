"""Policy optimisation by backpropagation through short windows of flight.

A fleet of aircraft flies on from one update to the next, each starting a new episode when its
own has ended. Every update differentiates the cost of one window.
"""

import dataclasses
import math
from functools import partial
from typing import Annotated, Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from pydantic import Field, model_validator

from jaxsim.backend.tiles import Batch, map_batch, on_host
from jaxsim.checks import Schema, require_count
from jaxsim.learning.policy import Network
from jaxsim.learning.task import Episode, Task
from jaxsim.math.scalars import Scalar
from jaxsim.math.trees import in_working_precision, select
from jaxsim.model.assembly import decay_rates

_MOST_ACTION_GRADIENT = 30.0
_MOST_ACTIONS = 5_000_000  # in an update, which keeps some 2 kB for each


class Recipe(Schema):
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    updates: Annotated[int, Field(ge=1, le=10_000_000)] = 6000
    fleet: Annotated[int, Field(ge=1, le=1_000_000)] = 128  # aircraft flown in each update
    window: Annotated[int, Field(ge=1, le=1000)] = 60  # actions in each update
    width: Annotated[int, Field(ge=1, le=512)] = 64  # of the network's layers
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 8e-3

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        require_count("fleet × window", self.fleet * self.window, _MOST_ACTIONS)
        return self

    def optimiser(self) -> optax.GradientTransformation:
        warmup = min(self.updates // 10, 20)
        rate = optax.warmup_cosine_decay_schedule(
            0.0, self.learning_rate, warmup, self.updates, self.learning_rate / 50
        )
        return optax.chain(optax.clip_by_global_norm(1.0), optax.adam(rate, b1=0.8, b2=0.95))


class Flyer(NamedTuple):
    episode: Episode
    observation: jax.Array
    memory: jax.Array


class Progress(NamedTuple):
    """All that training needs to go on."""

    updates: Scalar  # done so far
    costs: Any  # (recipe.updates,) the mean cost of a step in each
    network: Network
    optimiser: Any
    fleet: Flyer


def coarsened(task: Task) -> Task:
    """The task at the longest physics step that still follows its quickest lag."""
    rates = decay_rates(task.aircraft)
    quickest = max((float(rate) for _, rate in rates), default=0.0)
    substeps = max(math.ceil(task.cockpit.interval * quickest / 1.25), 1)
    return dataclasses.replace(task, substeps=min(substeps, task.substeps))


def _fresh(task: Task, width: int, key: jax.Array) -> Flyer:
    return Flyer(*task.reset(key), jnp.zeros(width))


@jax.custom_vjp
def _gradient_clipped(action: jax.Array) -> jax.Array:
    """One aircraft's chaotic upset must not drown what the others teach."""
    return action


def _clip(_: None, gradient: jax.Array) -> tuple[jax.Array]:
    size = jnp.linalg.norm(gradient)
    clipped = gradient / jnp.maximum(size / _MOST_ACTION_GRADIENT, 1)
    return (jnp.where(jnp.isfinite(size), clipped, 0),)


_gradient_clipped.defvjp(lambda action: (action, None), _clip)


def _window(task: Task, network: Network, length: int, flyer: Flyer) -> tuple[Flyer, Scalar]:
    def act(flyer: Flyer, _: None) -> tuple[Flyer, Scalar]:
        action, memory = network(flyer.observation, flyer.memory)
        episode, outcome = task.step(flyer.episode, _gradient_clipped(action))
        return Flyer(episode, outcome.observation, memory), outcome.cost

    flyer, costs = lax.scan(act, flyer, length=length)
    return flyer, costs.sum()


def untrained(task: Task, recipe: Recipe) -> Network:
    sizes = (len(task.observation_names), len(task.cockpit.action_names), recipe.width)
    return Network(*sizes, jax.random.key(recipe.seed))


def begin(task: Task, recipe: Recipe) -> Progress:
    """The fleet is left blank: the first update starts every episode."""
    network = untrained(task, recipe)
    flyer = jax.eval_shape(lambda: _fresh(task, recipe.width, jax.random.key(0)))
    fleet = jax.tree.map(lambda leaf: np.zeros((recipe.fleet, *leaf.shape), leaf.dtype), flyer)
    optimiser = recipe.optimiser().init(network)
    costs = jnp.zeros(recipe.updates)
    return on_host(Progress(np.int32(0), costs, network, optimiser, fleet))


def trained_until(task: Task, recipe: Recipe, progress: Progress, updates: int) -> Progress:
    # The seed goes in as a number, so that another does not compile anew.
    shape = recipe.model_copy(update={"seed": 0})
    return on_host(_trained_until(task, shape, recipe.seed, progress, updates))


@jax.jit(static_argnames="recipe")
def _trained_until(
    task: Task, recipe: Recipe, seed: Scalar, progress: Progress, updates: Scalar
) -> Progress:
    update = partial(_updated, in_working_precision(task), recipe, jax.random.key(seed))
    return lax.while_loop(lambda now: now.updates < updates, update, progress)


def _updated(task: Task, recipe: Recipe, key: jax.Array, progress: Progress) -> Progress:
    count = progress.updates
    windows = -(-task.steps // recipe.window)

    def flown(network: Network, flyer: Flyer, index: Scalar) -> tuple[Flyer, Scalar]:
        own_key = jax.random.fold_in(jax.random.fold_in(key, count), index)
        # In turns, so that every update meets every stage of an episode.
        due = (count == 0) | ((count + index) % windows == 0) | (flyer.episode.lost > 0)
        flyer = select(due, _fresh(task, recipe.width, own_key), flyer)
        return _window(task, network, recipe.window, flyer)

    def mean_cost(network: Network) -> tuple[Scalar, Flyer]:
        own = {"flyer": progress.fleet, "index": jnp.arange(recipe.fleet)}
        fleet, costs = map_batch(partial(flown, network), Batch.of(own))
        return costs.sum(), fleet

    (cost, fleet), gradient = jax.value_and_grad(mean_cost, has_aux=True)(progress.network)
    cost, gradient = jax.tree.map(lambda x: x / (recipe.fleet * recipe.window), (cost, gradient))
    change, optimiser = recipe.optimiser().update(gradient, progress.optimiser, progress.network)
    network = eqx.apply_updates(progress.network, change)
    return Progress(count + 1, progress.costs.at[count].set(cost), network, optimiser, fleet)
