"""A part of the model that declares its own states, inputs and parameters."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from jaxsim.airframe.aircraft import Aircraft, Coefficients, Flow, Loads
from jaxsim.airframe.instruments import RATES
from jaxsim.airframe.variables import Variable
from jaxsim.checks import InputError, require_known
from jaxsim.math.scalars import Scalar, clip, root
from jaxsim.math.vectors import Vec3
from jaxsim.model.condition import Condition
from jaxsim.model.controls import Controls
from jaxsim.model.motion import Motion

_NEWTON_STEPS = 6


@dataclasses.dataclass(frozen=True)
class Instant:
    """What a component may read. `now[name]` is a state, an input, an output or a flow's number."""

    aircraft: Aircraft
    condition: Condition  # what the damage leaves
    time: Scalar  # s
    motion: Motion
    flow: Flow
    wind: Vec3 | None = None  # m/s, north, east, down: what `motion.velocity` is relative to
    fetched: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    outputs: Mapping[str, Scalar] = dataclasses.field(default_factory=dict)
    inputs: Mapping[str, Scalar] = dataclasses.field(default_factory=dict)

    def __getitem__(self, name: str) -> Scalar:
        known = {**self.motion.components, **self.outputs, **self.inputs}
        if name in known:
            return known[name]
        known |= self._flow_channels()
        parts = self.aircraft.components.values()
        if any(name == each.name for part in parts for each in part.inputs):
            raise InputError(
                f"the input {name!r} can be read only in `rates`: let a state follow it, as a "
                "surface follows its command, and read that state here"
            )
        require_known("name", name, known)
        return known[name]

    def _flow_channels(self) -> dict[str, Scalar]:
        flow = self.flow
        return dict(zip(RATES, flow.rates, strict=True)) | {
            "time_s": self.time,
            "altitude_m": flow.altitude,
            "airspeed_m_s": flow.airspeed,
            "alpha_rad": flow.alpha,
            "beta_rad": flow.beta,
            "mach": flow.mach,
            "density_kg_m3": flow.density,
        }

    @property
    def ground_velocity(self) -> Vec3:
        """m/s, body axes."""
        if self.wind is None:
            return self.motion.velocity
        return self.motion.velocity + self.motion.in_body_axes(self.wind)

    def with_states(self, values: Mapping[str, Scalar]) -> "Instant":
        states = {**self.motion.components, **values}
        return dataclasses.replace(self, motion=self.motion._replace(components=states))


class Component(eqx.Module):
    """Physics of your own: subclass it, and attach it with `with_components`.

    Its fields are its parameters. Every method is optional, and works on one aircraft's scalars.
    """

    @property
    def states(self) -> Sequence[Variable]:
        return ()

    @property
    def inputs(self) -> Sequence[Variable]:
        return ()

    def coefficients(self, now: Instant) -> Mapping[str, Scalar]:
        """What it adds to any of CX, CY, CZ, CL, CD, Cl, Cm and Cn."""
        return {}

    def loads(self, now: Instant) -> Any:
        """Its force in N and its moment about the body origin in N·m, both in body axes."""
        return None

    def rates(self, now: Instant) -> Mapping[str, Scalar]:
        """The rate of change of each of its states."""
        return {}

    def outputs(self, now: Instant) -> Mapping[str, Scalar]:
        """Further channels, which any component's `loads` and `rates` may read."""
        return {}

    def adjusted(self, now: Instant) -> Condition:
        """`now.condition`, with what its states do to the mass or the engines."""
        return now.condition

    def fetch(self, now: Instant) -> Mapping[str, Any]:
        """Once a step: what it must look up in tables. It comes back in `now.fetched`."""
        return {}

    def decay_rates(self) -> Sequence[tuple[str, Scalar]]:
        """The lags that a step must be short enough for: what each is, and its rate in 1/s."""
        return ()

    def commands(self, now: Instant, controls: Controls) -> Mapping[str, Scalar]:
        """What is asked of each input, within its bounds."""
        return {
            each.name: clip(controls.inputs.get(each.name, each.initial), each.low, each.high)
            for each in self.inputs
        }

    def settled(self, now: Instant, controls: Controls) -> Mapping[str, Scalar]:
        """Its states in steady flight. By default, Newton's method from their initial values."""
        free = [each for each in self.states if not each.slow]
        if not free:
            return {}
        names = [each.name for each in free]
        low, high = jnp.array([(each.low, each.high) for each in free], float).T
        now = dataclasses.replace(now, inputs=self.commands(now, controls))

        def rates(values: jax.Array) -> jax.Array:
            found = self.rates(now.with_states(dict(zip(names, values, strict=True))))
            return jnp.array([found[name] for name in names], float)

        def improve(values: jax.Array, _: None) -> tuple[jax.Array, None]:
            slopes = jax.jacfwd(rates)(values)
            # A state whose rate depends on no state, as a clock's, stays where it is.
            moves = (slopes != 0).any(1)
            step = jnp.linalg.solve(slopes - jnp.diag(1.0 * ~moves), moves * rates(values))
            return clip(values - step, low, high), None

        start = jnp.array([now[name] for name in names], float)
        values, _ = jax.lax.scan(improve, start, length=_NEWTON_STEPS)
        return dict(zip(names, values, strict=True))


def coefficient_loads(component: Component, now: Instant) -> Loads | None:
    given = component.coefficients(now)
    if not given:
        return None
    for name in given:
        require_known("coefficient", name, (*Coefficients._fields, "CL", "CD"))
    body = Coefficients(*(given.get(name, 0.0) for name in Coefficients._fields))
    force, _ = Coefficients(1.0, *[0.0] * 5).loads(now.aircraft.reference, now.flow)
    extra = lift_direction(now.flow) * given.get("CL", 0.0)
    extra += drag_direction(now.flow) * given.get("CD", 0.0)
    loads = body.loads(now.aircraft.reference, now.flow)
    return loads._replace(force=loads.force + extra * force.x)


def lift_direction(flow: Flow) -> Vec3:
    """A unit vector in body axes."""
    u, _, w = flow.velocity
    return Vec3(w, 0.0, -u) * (1 / root(u * u + w * w))


def drag_direction(flow: Flow) -> Vec3:
    return flow.velocity * (-1 / flow.airspeed)


def own_loads(component: Component, now: Instant) -> Loads | None:
    """`component.loads`, whichever sequences it wrote its two vectors as."""
    given = component.loads(now)
    if given is None:
        return None
    try:
        force, moment = given
        return Loads(Vec3(*force), Vec3(*moment))
    except (TypeError, ValueError):
        raise InputError(
            f"{type(component).__name__}.loads must return a force and a moment, of 3 numbers each"
        ) from None
