"""Where a flight's commands come from: a pilot, constants and time series, added together."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.checks import InputError
from jaxsim.flight.channels import Channels
from jaxsim.math.scalars import Scalar, total
from jaxsim.model.controls import Controls, require_controls


class Pilot(Protocol):
    """Any pytree callable, asked once a step.

    It sees the state's channels and `dt_s`. Its memory starts as `initial_memory(observation)`
    if it has such a method, and as None otherwise.
    """

    def __call__(self, observation: Channels, memory: Any) -> tuple[Controls, Any]: ...


class Commands(NamedTuple):
    pilot: Pilot | None
    scripted: tuple[Controls, ...]  # each leaf a constant, or an array with one entry a step

    def series_at(self, steps: jax.Array) -> list[jax.Array | None]:
        """Each time series at the given steps, its last entry held."""
        return [
            leaf[jnp.minimum(steps, len(leaf) - 1)] if leaf.ndim else None
            for leaf in jax.tree.leaves(self.scripted)
        ]

    def now(self, series: list[Scalar | None], piloted: Controls | None) -> Controls:
        leaves, structure = jax.tree.flatten(self.scripted)
        current = [leaf if now is None else now for leaf, now in zip(leaves, series, strict=True)]
        return total(
            [*jax.tree.unflatten(structure, current), *([] if piloted is None else [piloted])]
        )


def first_memory(pilot: Any, observation: Callable[[], Channels]) -> Any:
    return pilot.initial_memory(observation()) if hasattr(pilot, "initial_memory") else None


def ask_pilot(
    aircraft: Aircraft, pilot: Pilot, observation: Channels, memory: Any
) -> tuple[Controls, Any]:
    answer = pilot(observation, memory)
    if isinstance(answer, Controls) or not (isinstance(answer, tuple) and len(answer) == 2):
        raise InputError("a pilot must return two things: its controls, and its memory or None")
    require_controls(aircraft, answer[0], "the first thing that a pilot returns")
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, float), answer[0]), answer[1]
