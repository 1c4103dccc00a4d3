"""Fuel that burns: the aircraft grows lighter, and its engines stop when the tank is dry."""

from typing import Annotated

import jax.numpy as jnp

from jaxsim.airframe.variables import Variable, positive
from jaxsim.math.scalars import Scalar, clip, total
from jaxsim.math.vectors import Vec3
from jaxsim.model.assembly import powerplants
from jaxsim.model.component import Component, Instant
from jaxsim.model.condition import Condition

# The engines fade out over what they would burn in this time at most. A sudden stop would be a lag
# that no step could follow.
_FADE_TIME = 0.25  # s


class Fuel(Component):
    mass: Annotated[Scalar, positive("kg")]  # at the start; the aircraft's mass includes it
    position: Vec3  # m, body axes
    per_thrust: Annotated[Scalar, Variable(unit="kg/(N·s)", low=0.0)]
    full_power_flow: Annotated[Scalar, Variable(unit="kg/s", low=0.0)]  # of each engine
    greatest_flow: Annotated[Scalar, positive("kg/s")]

    @property
    def states(self) -> tuple[Variable]:
        full = {"high": self.mass, "initial": self.mass, "std": 0.05 * self.mass}
        return (Variable("fuel_kg", low=0.0, slow=True, **full),)

    def adjusted(self, now: Instant) -> Condition:
        fed = clip(now["fuel_kg"] / (_FADE_TIME * self.greatest_flow), 0.0, 1.0)
        lighter = now.condition.with_mass(now["fuel_kg"] - self.mass, self.position)
        return lighter._replace(thrust_factors=tuple(fed * x for x in lighter.thrust_factors))

    def outputs(self, now: Instant) -> dict[str, Scalar]:
        flows = [
            self.per_thrust * jnp.maximum(now[plant.thrust], 0)
            + self.full_power_flow * now[plant.power] * now.condition.thrust_factors[plant.index]
            for plant in powerplants(now.aircraft)
        ]
        return {"fuel_flow_kg_s": total(flows)}

    def rates(self, now: Instant) -> dict[str, Scalar]:
        return {"fuel_kg": -now["fuel_flow_kg_s"]}

    def decay_rates(self) -> list[tuple[str, Scalar]]:
        return [("the last of the fuel", 1 / _FADE_TIME)]
