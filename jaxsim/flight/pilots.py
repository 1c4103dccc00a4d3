"""Where a flight's commands come from: a pilot, constants and time series, added together."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import equinox as eqx
import jax
import jax.numpy as jnp

from jaxsim.backend.branching import if_anyone
from jaxsim.checks import InputError, require_known
from jaxsim.math.scalars import Scalar, total
from jaxsim.math.trees import in_working_precision, select
from jaxsim.model.channels import Channels
from jaxsim.model.controls import Controls
from jaxsim.model.sensors import SensorFaults, SensorMemory, Sensors


@jax.tree_util.register_pytree_node_class
class Observation(dict[str, Scalar]):
    """Channels by name. It also answers to "state" and "damage", with the true ones."""

    def __init__(self, channels: Mapping[str, Scalar], truth: Mapping[str, Any]) -> None:
        super().__init__(channels)
        self.truth = dict(truth)

    def __missing__(self, name: str) -> Any:
        require_known("channel", name, self.truth if name in self.truth else [*self, *self.truth])
        return self.truth[name]

    def __or__(self, other: Any) -> "Observation":  # type: ignore[override]
        return Observation({**self, **other}, self.truth)

    def tree_flatten(self) -> tuple[Any, None]:
        return (dict(self), self.truth), None

    @classmethod
    def tree_unflatten(cls, _: None, parts: Any) -> "Observation":
        return cls(*parts)


class Pilot(Protocol):
    """Any pytree callable.

    It sees the state's channels, and in `dt_s` how often it is asked. Its memory starts as
    `initial_memory(observation)` if it has such a method, and as None otherwise.
    """

    def __call__(self, seen: Channels, memory: Any, /) -> tuple[Controls, Any]: ...


def ask_pilot(pilot: Pilot, seen: Channels, memory: Any) -> tuple[Controls, Any]:
    answer = pilot(seen, memory)
    if isinstance(answer, Controls) or not (isinstance(answer, tuple) and len(answer) == 2):
        raise InputError("a pilot must return two things: its controls, and its memory or None")
    if not isinstance(answer[0], Controls):
        raise InputError(
            "the first thing that a pilot returns must be Controls (from make_controls or a "
            f"trim), not a {type(answer[0]).__name__}"
        )
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, float), answer[0]), answer[1]


def first_memory(pilot: Any, seen: Channels, given: Any = None) -> Any:
    """The memory that a pilot starts with: the one that is given, or else its own."""
    if isinstance(pilot, AtRate | OnInstruments):
        return given if isinstance(given, pilot.Memory) else pilot.initial_memory(seen, given)
    if given is None and hasattr(pilot, "initial_memory"):
        return pilot.initial_memory(seen)
    return given


def ready(pilot: Pilot, seen: Channels, given: Any = None) -> tuple[Controls, Any]:
    """Zeros shaped as a pilot's controls, and its first memory shaped as its later ones."""
    memory = in_working_precision(jax.tree.map(jnp.asarray, first_memory(pilot, seen, given)))
    controls, later = jax.eval_shape(lambda: ask_pilot(pilot, seen, memory))
    forms: list[Any] = [jax.tree.structure(each) for each in (memory, later)]
    if forms[0] != forms[1]:
        raise InputError(
            f"the pilot's memory starts as {forms[0]} and comes back as {forms[1]}: "
            "give a first one of the same form, as `memory`"
        )

    def alike(first: jax.Array, like: Any) -> jax.Array:
        return jnp.broadcast_to(
            first if first.dtype == like.dtype else first.astype(like.dtype), like.shape
        )

    zeros = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), controls)
    return zeros, jax.tree.map(alike, memory, later)


class AtRate(eqx.Module):
    """A pilot that acts at its own rate, on the nearest step, and holds its commands between."""

    class Memory(NamedTuple):
        tick: Scalar  # the number of its last action
        held: Controls
        pilot: Any

    pilot: Pilot
    rate: Scalar  # Hz

    def initial_memory(self, seen: Channels, given: Any = None) -> Memory:
        return self.Memory(-1.0, *ready(self.pilot, seen | {"dt_s": 1 / self.rate}, given))

    def __call__(self, seen: Channels, memory: Memory) -> tuple[Controls, Memory]:
        tick = jnp.floor((seen["time_s"] + 0.49 * seen["dt_s"]) * self.rate)
        due = tick != memory.tick

        def act() -> AtRate.Memory:
            answer = ask_pilot(self.pilot, seen | {"dt_s": 1 / self.rate}, memory.pilot)
            return select(due, self.Memory(tick, *answer), memory)

        after = if_anyone(due, act, memory)
        return after.held, after


class OnInstruments(eqx.Module):
    """A pilot that sees its instruments' readings in place of the truth."""

    class Memory(NamedTuple):
        sensors: SensorMemory
        pilot: Any

    pilot: Pilot
    sensors: Sensors
    faults: SensorFaults | None

    def initial_memory(self, seen: Channels, given: Any = None) -> Memory:
        memory = self.sensors.initial_memory(seen, can_fail=self.faults is not None)
        _, readings = self.sensors.step(memory, seen, seen["dt_s"], self.faults)
        return self.Memory(memory, first_memory(self.pilot, seen | readings, given))

    def __call__(self, seen: Channels, memory: Memory) -> tuple[Controls, Memory]:
        sensors, readings = self.sensors.step(memory.sensors, seen, seen["dt_s"], self.faults)
        controls, remembered = ask_pilot(self.pilot, seen | readings, memory.pilot)
        return controls, self.Memory(sensors, remembered)


class OneOf(eqx.Module):
    """In a batch, pilots of several kinds. All are asked, and the chosen one flies."""

    pilots: tuple[Pilot, ...]
    chosen: Scalar

    def initial_memory(self, seen: Channels) -> tuple[Any, ...]:
        return tuple(first_memory(pilot, seen) for pilot in self.pilots)

    def __call__(self, seen: Channels, memory: tuple[Any, ...]) -> tuple[Controls, tuple[Any, ...]]:
        asked = [ask_pilot(each, seen, own) for each, own in zip(self.pilots, memory, strict=True)]
        shares = [
            select(self.chosen == index, controls, jax.tree.map(jnp.zeros_like, controls))
            for index, (controls, _) in enumerate(asked)
        ]
        return total(shares), tuple(remembered for _, remembered in asked)


class Script(NamedTuple):
    """Controls known beforehand: each leaf a constant, or an array with one entry a step."""

    controls: tuple[Controls, ...]

    def series_at(self, steps: jax.Array) -> list[jax.Array | None]:
        """Each time series at the given steps, its last entry held."""
        return [
            leaf[jnp.minimum(steps, len(leaf) - 1)] if leaf.ndim else None
            for leaf in jax.tree.leaves(self.controls)
        ]

    def added_to(self, piloted: Controls | None, series: list[Scalar | None]) -> Controls:
        leaves, structure = jax.tree.flatten(self.controls)
        current = [leaf if now is None else now for leaf, now in zip(leaves, series, strict=True)]
        return total(
            [*jax.tree.unflatten(structure, current), *([] if piloted is None else [piloted])]
        )
