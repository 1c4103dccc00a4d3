"""A policy with memory, and the pilot that flies it in a rollout."""

import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.analysis.trim import Trim
from jaxsim.arguments import checked
from jaxsim.checks import InputError, is_traced, printable, require_within
from jaxsim.flight.pilots import AtRate, Pilot, first_memory
from jaxsim.learning.cockpit import Cockpit, Target, commanded_surfaces, declared_parts
from jaxsim.learning.starts import Base
from jaxsim.math.scalars import Scalar
from jaxsim.math.trees import in_working_precision
from jaxsim.model.channels import Channels, observe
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
        own = self.aircraft
        other = Likeness.of(aircraft)
        parts = declared_parts(aircraft)
        needed = {*self.cockpit.inputs, *self.cockpit.states}
        differs = {
            "surfaces or their travel": commanded_surfaces(aircraft) != self.cockpit.surfaces,
            "engines": not set(self.cockpit.engines) <= set(parts["engines"]),
            "components": not dict(needed).keys() <= dict(parts["inputs"] + parts["states"]).keys(),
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
    def pilot(self, aircraft: Aircraft, point: Trim) -> AtRate:
        """A pilot for `rollout` that holds a level trim of the intact aircraft.

        It acts at the rate that it was trained at, and holds its commands between.
        """
        self.require_fit(aircraft)
        target = Target.of(observe(aircraft, point.state))
        self.require_pilot_at(target.airspeed, target.altitude)
        base = self.base(aircraft, point)
        acting = PolicyPilot(self.network, self.cockpit, base, target, point.controls)
        return AtRate(acting, 1 / self.cockpit.interval)


class _Memory(NamedTuple):
    given: Controls
    base: Any
    network: jax.Array


class PolicyPilot(eqx.Module):
    network: Network
    cockpit: Cockpit
    base: Pilot
    target: Target
    trimmed: Controls

    def initial_memory(self, seen: Channels) -> _Memory:
        given = self.cockpit.controls(self.trimmed, jnp.zeros(len(self.cockpit.action_names)))
        return _Memory(given, first_memory(self.base, seen), jnp.zeros(self.network.width))

    def __call__(self, seen: Channels, memory: _Memory) -> tuple[Controls, _Memory]:
        proposed, base = self.base(seen, memory.base)
        observation = self.cockpit.observation(seen, self.target, proposed, memory.given, None)
        action, network = in_working_precision(self.network)(observation, memory.network)
        given = self.cockpit.controls(proposed, action)
        return given, _Memory(given, base, network)
