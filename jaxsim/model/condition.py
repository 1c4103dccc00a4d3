"""Everything that depends on damage alone, worked out once an event."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.attachment import engines_left, with_carried
from jaxsim.airframe.damage import Damage
from jaxsim.airframe.mass import mass_properties
from jaxsim.checks import InputError
from jaxsim.math.scalars import Scalar
from jaxsim.math.vectors import Symmetric3, Vec3
from jaxsim.model.aerodynamics.control_power import control_power


class Failure(NamedTuple):
    """One surface's entries of the damage state."""

    efficiency: Scalar
    jam_position: Scalar  # rad
    held: Scalar
    rate_limit: Scalar | None  # rad/s, where a runaway may be slower than the actuator
    oscillation: tuple[Scalar, Scalar, Scalar] | None  # amplitude in rad, Hz, and start in s


class Ice(NamedTuple):
    lift_loss: Scalar  # share
    drag_increase: Scalar  # coefficient
    stall_loss: Scalar  # share of the stall angle


class Condition(NamedTuple):
    possible: Scalar  # whether the damage leaves a body that can exist
    inverse_mass: Scalar  # 1/kg
    cg: Vec3  # m, body axes
    inertia: Symmetric3  # kg·m², body axes, about the CG
    inverse_inertia: Symmetric3
    failures: dict[str, Failure]
    control_power: dict[str, Scalar]  # fraction left, for the surfaces that sit on sections
    thrust_factors: tuple[Scalar, ...]
    engines_left: dict[str, Scalar]  # the share still there, of those that a section carries
    aerodynamics: Any
    fastest_damping: Scalar | None  # 1/s over density × airspeed, if the aerodynamics give it
    stall: tuple[Scalar, Scalar]  # rad: the angles of attack past which it is stalled
    ice: Ice | None
    extremities: tuple[Vec3, ...]  # m, body axes: what can strike a runway before the wheels do

    def with_mass(self, added: Scalar, position: Vec3) -> "Condition":
        """With a point mass in kg added at a position in body axes, or taken from there."""
        inverse_mass = self.inverse_mass / (1 + added * self.inverse_mass)
        x, y, z = arm = position - self.cg
        reduced = added * inverse_mass / self.inverse_mass
        own = Symmetric3(y * y + z * z, x * x + z * z, x * x + y * y, -x * y, -x * z, -y * z)
        inertia = Symmetric3(*(a + reduced * b for a, b in zip(self.inertia, own, strict=True)))
        return self._replace(
            inverse_mass=inverse_mass,
            cg=self.cg + arm * (added * inverse_mass),
            inertia=inertia,
            inverse_inertia=inertia.inverse(),
        )


def _failure(aircraft: Aircraft, damage: Damage, index: int) -> Failure:
    rate_limit = None
    if damage.runaway_rate is not None:
        own = aircraft.surfaces[index].rate_limit
        rate = damage.runaway_rate[index]
        rate_limit = jnp.where((rate > 0) & (rate <= own), rate, own)
    oscillation: Any = None
    if damage.oscillation is not None:
        fields = (damage.oscillation, damage.oscillation_frequency, damage.oscillation_start)
        oscillation = tuple(field[index] for field in fields)
    entries = (damage.efficiency[index], damage.jam_position[index], damage.held[index])
    return Failure(*entries, rate_limit, oscillation)


def _extremities(aircraft: Aircraft, section_loss: jax.Array) -> tuple[Vec3, ...]:
    """Of the sections that are left, the outermost along each axis, either way."""
    if not aircraft.wheels:
        return ()
    points = jnp.where(section_loss[:, None] < 1, aircraft.sections.aero_centre, 0)
    return tuple(map(Vec3.of, points[jnp.concatenate([points.argmin(0), points.argmax(0)])]))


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

    loss = with_carried(aircraft.sections, damage.section_loss)
    damping = aircraft.aerodynamics.rate_damping(aircraft, loss)
    ice = None if damage.ice is None else Ice(*damage.ice)
    low, high = aircraft.aerodynamics.stall_angles(aircraft)
    kept = 1.0 if ice is None else 1 - ice.stall_loss
    return Condition(
        possible=possible,
        inverse_mass=1 / jnp.where(possible, mass, aircraft.mass),
        cg=Vec3.of(cg),
        inertia=inertia,
        inverse_inertia=inertia.inverse(),
        failures={s.name: _failure(aircraft, damage, n) for n, s in enumerate(aircraft.surfaces)},
        control_power=control_power(aircraft, loss),
        thrust_factors=tuple(damage.thrust_factor * (1 - damage.hard_failure)),
        engines_left=engines_left(aircraft.sections, loss),
        aerodynamics=aircraft.aerodynamics.damaged(aircraft, loss),
        fastest_damping=None if damping is None else (damping / jnp.diag(matrix)).max(),
        stall=(kept * low, kept * high),
        ice=ice,
        extremities=_extremities(aircraft, loss),
    )


def effective_deflections(condition: Condition, angles: dict[str, Scalar]) -> dict[str, Scalar]:
    """The angles at which whole surfaces would do what the damaged ones do."""
    return angles | {name: power * angles[name] for name, power in condition.control_power.items()}
