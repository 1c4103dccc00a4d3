"""Everything that depends on damage alone, worked out once an event."""

from typing import Any, NamedTuple

import jax.numpy as jnp

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage
from jaxsim.airframe.mass import mass_properties
from jaxsim.checks import InputError
from jaxsim.math.scalars import Scalar
from jaxsim.math.vectors import Symmetric3, Vec3
from jaxsim.model.actuators import Failure
from jaxsim.model.aerodynamics.control_power import control_power


class Condition(NamedTuple):
    possible: Scalar  # whether the damage leaves a body that can exist
    inverse_mass: Scalar  # 1/kg
    cg: Vec3  # m, body axes
    inertia: Symmetric3  # kg·m², body axes, about the CG
    inverse_inertia: Symmetric3
    failures: dict[str, Failure]
    control_power: dict[str, Scalar]  # fraction left, for the surfaces that sit on sections
    thrust_factors: tuple[Scalar, ...]
    aerodynamics: Any
    fastest_damping: Scalar | None  # 1/s over density × airspeed, if the aerodynamics give it


def condition_of(aircraft: Aircraft, damage: Damage) -> Condition:
    if jnp.ndim(damage.mass_delta):
        raise InputError("damage has a batch axis: use jax.vmap")
    mass, cg, matrix = mass_properties(aircraft, damage)
    possible = (mass > 0) & Symmetric3.of(matrix).is_positive_definite()
    # Stand-ins keep the arithmetic finite; such a flight ends at once as not finite.
    matrix = jnp.where(possible, matrix, aircraft.inertia)
    inertia = Symmetric3.of(matrix)
    if aircraft.damage_model == "published":  # it knows no moment from the CG's shift
        cg = jnp.zeros_like(cg)

    failures = map(Failure, damage.efficiency, damage.jam_position, damage.held)
    damping = aircraft.aerodynamics.rate_damping(aircraft, damage.section_loss)
    return Condition(
        possible=possible,
        inverse_mass=1 / jnp.where(possible, mass, aircraft.mass),
        cg=Vec3.of(cg),
        inertia=inertia,
        inverse_inertia=inertia.inverse(),
        failures=dict(zip(aircraft.surface_names, failures, strict=True)),
        control_power=control_power(aircraft, damage.section_loss),
        thrust_factors=tuple(damage.thrust_factor * (1 - damage.hard_failure)),
        aerodynamics=aircraft.aerodynamics.damaged(aircraft, damage.section_loss),
        fastest_damping=None if damping is None else (damping / jnp.diag(matrix)).max(),
    )


def effective_deflections(condition: Condition, angles: dict[str, Scalar]) -> dict[str, Scalar]:
    """The angles at which whole surfaces would do what the damaged ones do."""
    return angles | {name: power * angles[name] for name, power in condition.control_power.items()}
