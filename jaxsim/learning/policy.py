"""A policy with memory, and the pilot that flies it in a rollout."""

import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.analysis.trim import Trim
from jaxsim.arguments import checked
from jaxsim.checks import InputError, is_traced, printable, require_within
from jaxsim.flight.channels import Channels, observe
from jaxsim.flight.commands import Pilot, first_memory
from jaxsim.learning.cockpit import Cockpit, Target, commanded_surfaces
from jaxsim.learning.recover import Base
from jaxsim.math.scalars import Scalar
from jaxsim.math.trees import in_working_precision
from jaxsim.model.controls import Controls
from jaxsim.summary import Summarised, Summary, Table

_OUTPUT_GAIN = 0.3
_MOST_SIZE_CHANGE = 0.25


class Network(eqx.Module):
    """A gated recurrent layer between two plain ones, and a linear path around all three."""

    encoder: eqx.nn.Linear
    recurrent: eqx.nn.Linear
    decoder: eqx.nn.Linear

    def __init__(self, observed: int, actions: int, width: int, key: jax.Array) -> None:
        keys = jax.random.split(key, 3)
        self.encoder = eqx.nn.Linear(observed + width, width, key=keys[0])
        self.recurrent = eqx.nn.Linear(width, 2 * width, key=keys[1])
        decoder = eqx.nn.Linear(observed + 2 * width, actions, key=keys[2])
        # An untrained policy leaves the base pilot alone.
        self.decoder = jax.tree.map(jnp.zeros_like, decoder)

    @property
    def width(self) -> int:
        return len(self.encoder.weight)

    def __call__(self, observation: jax.Array, memory: jax.Array) -> tuple[jax.Array, jax.Array]:
        features = jax.nn.silu(self.encoder(jnp.concatenate([observation, memory])))
        gate, candidate = jnp.split(self.recurrent(features), 2)
        # Some units start with a memory of one step, and some of a hundred.
        renewed = jax.nn.sigmoid(gate + jnp.linspace(1, -4, self.width))
        memory = memory + renewed * (jnp.tanh(candidate) - memory)
        output = self.decoder(jnp.concatenate([observation, features, memory]))
        return jnp.tanh(_OUTPUT_GAIN * output), memory


class Likeness(NamedTuple):
    """What a policy remembers of the aircraft that it was trained on."""

    name: str
    sections: tuple[str, ...]
    mass: float  # kg
    span: float  # m

    @staticmethod
    def of(aircraft: Aircraft) -> "Likeness":
        sizes = (float(aircraft.mass), float(aircraft.reference.span))
        return Likeness(aircraft.name, aircraft.sections.names, *sizes)


class Policy(Summarised, eqx.Module):
    """`policy(observation, memory)` gives an action and the next memory."""

    network: Network
    cockpit: Cockpit
    observations: tuple[str, ...] = eqx.field(static=True)  # their names
    base: Base = eqx.field(static=True)
    aircraft: Likeness = eqx.field(static=True)
    origin: str = eqx.field(static=True, default="")  # how it was trained, in words

    def initial_memory(self) -> jax.Array:
        return jnp.zeros(self.network.width)

    def __call__(self, observation: jax.Array, memory: jax.Array) -> tuple[jax.Array, jax.Array]:
        return self.network(observation, memory)

    def summary(self) -> Summary:
        cockpit = self.cockpit
        rows = [
            ("airspeed, m/s", np.array(cockpit.airspeeds)),
            ("altitude, m", np.array(cockpit.altitudes)),
            ("acts every, s", cockpit.interval),
            ("observations", len(self.observations)),
            ("actions", list(cockpit.action_names)),
        ]
        return [Table(f"Policy for {self.aircraft.name}", ("", ""), rows), printable(self.origin)]

    def require_fit(self, aircraft: Aircraft) -> None:
        """Another aircraft fits if it has the same parts, and nearly the same size."""
        own, other = self.aircraft, Likeness.of(aircraft)
        differs = {
            "surfaces or their travel": commanded_surfaces(aircraft) != self.cockpit.surfaces,
            "sections": other.sections != own.sections,
            "mass": not math.isclose(other.mass, own.mass, rel_tol=_MOST_SIZE_CHANGE),
            "span": not math.isclose(other.span, own.span, rel_tol=_MOST_SIZE_CHANGE),
        }
        if any(differs.values()):
            raise InputError(
                f"this policy was trained on {own.name!r}, and {other.name!r} differs in its "
                f"{', '.join(name for name, found in differs.items() if found)}: "
                "train one for it with `jaxsim train`"
            )
        if self.cockpit.observation_names(aircraft) != self.observations:
            raise InputError(
                f"this policy's observations are not those that {other.name!r} gives: "
                "train it again"
            )

    def require_trained_at(self, airspeed: Scalar, altitude: Scalar) -> None:
        for name, value, (low, high) in (
            ("airspeed", airspeed, self.cockpit.airspeeds),
            ("altitude", altitude, self.cockpit.altitudes),
        ):
            rounded = value if is_traced(value) else np.round(np.asarray(value, float), 2)
            require_within(
                name, rounded, round(low, 2), round(high, 2), "the policy was trained only there"
            )

    def require_pilot_at(self, airspeed: Scalar, altitude: Scalar) -> None:
        self.require_trained_at(airspeed, altitude)
        if self.cockpit.damage_observable:
            raise InputError(
                "this policy was trained with damage_observable, and a pilot is not told the "
                "damage: fly it in its task, with `evaluate`"
            )

    @checked()
    def pilot(self, aircraft: Aircraft, point: Trim) -> "PolicyPilot":
        """A pilot for `rollout` that holds a level trim of the intact aircraft."""
        self.require_fit(aircraft)
        target = Target.of(observe(aircraft, point.state))
        self.require_pilot_at(target.airspeed, target.altitude)
        return PolicyPilot(
            self.network, self.cockpit, self.base(aircraft, point), target, point.controls
        )


class _Memory(NamedTuple):
    due: Scalar  # s: the time of the next action
    given: Controls
    base: Any
    network: jax.Array


class PolicyPilot(eqx.Module):
    """It acts at the rate that it was trained at, and holds its commands between."""

    network: Network
    cockpit: Cockpit
    base: Pilot
    target: Target
    trimmed: Controls

    def initial_memory(self, seen: Channels) -> _Memory:
        given = self.cockpit.controls(self.trimmed, jnp.zeros(len(self.cockpit.action_names)))
        base = first_memory(self.base, lambda: seen)
        return _Memory(seen["time_s"], given, base, jnp.zeros(self.network.width))

    def __call__(self, seen: Channels, memory: _Memory) -> tuple[Controls, _Memory]:
        cockpit = self.cockpit

        def act() -> _Memory:
            proposed, base = self.base(seen | {"dt_s": cockpit.interval}, memory.base)
            observation = cockpit.observation(seen, self.target, proposed, memory.given, None)
            action, network = in_working_precision(self.network)(observation, memory.network)
            given = cockpit.controls(proposed, action)
            return _Memory(memory.due + cockpit.interval, given, base, network)

        memory = lax.cond(seen["time_s"] + seen["dt_s"] / 2 > memory.due, act, lambda: memory)
        return memory.given, memory
