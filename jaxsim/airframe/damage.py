"""The damage state."""

from typing import Any

import equinox as eqx
import jax
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.checks import InputError


class Damage(eqx.Module):
    """Float arrays of fixed shape, in the order of the aircraft's sections, surfaces and engines.

    A surface's actuator receives `efficiency × command + jam_position + held × its own angle`.
    """

    section_names: tuple[str, ...] = eqx.field(static=True)
    section_loss: jax.Array  # (sections,) fraction lost, 0 to 1
    efficiency: jax.Array  # (surfaces,) 0 to 1; 0 when jammed or lost
    jam_position: jax.Array  # (surfaces,) rad
    held: jax.Array  # (surfaces,) 1 when jammed wherever it stands, else 0
    thrust_factor: jax.Array  # (engines,) 0 to 1
    hard_failure: jax.Array  # (engines,) 1 when the engine gives nothing, else 0
    mass_delta: jax.Array  # () kg
    cg_shift: jax.Array  # (3,) m, body axes
    inertia_delta: jax.Array  # (6,) kg·m²: Ixx, Iyy, Izz, Ixy, Ixz, Iyz, with Ixy = +∫xy dm

    @property
    def layout(self) -> tuple[tuple[str, ...], int, int]:
        """Its aircraft's sections, and how many surfaces and engines that has."""
        return self.section_names, self.efficiency.shape[-1], self.thrust_factor.shape[-1]


def intact_fields(aircraft: Aircraft) -> dict[str, Any]:
    surfaces, engines = len(aircraft.surfaces), len(aircraft.engines)
    return {
        "section_loss": np.zeros(len(aircraft.sections.names)),
        "efficiency": np.ones(surfaces),
        "jam_position": np.zeros(surfaces),
        "held": np.zeros(surfaces),
        "thrust_factor": np.ones(engines),
        "hard_failure": np.zeros(engines),
        "mass_delta": np.zeros(()),
        "cg_shift": np.zeros(3),
        "inertia_delta": np.zeros(6),
    }


def damage_or_intact(aircraft: Aircraft, damage: Damage | None) -> Damage:
    if damage is None:
        return Damage(aircraft.sections.names, **intact_fields(aircraft))
    if damage.layout != (aircraft.sections.names, len(aircraft.surfaces), len(aircraft.engines)):
        raise InputError(
            f"this damage, trim or schedule of events was made for another aircraft than "
            f"{aircraft.name!r}: make it again with this one"
        )
    return damage
