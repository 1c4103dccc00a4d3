"""What is left of each control surface's power when the parts under it are lost."""

import math

import jax

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.math.scalars import Scalar


def control_power(aircraft: Aircraft, section_loss: jax.Array) -> dict[str, Scalar]:
    """The fraction left, for the surfaces that sit on sections."""
    if aircraft.damage_model == "published":  # it knows no loss of control power
        return {}
    kept = dict(zip(aircraft.sections.names, 1 - section_loss, strict=True))
    return {
        surface.name: math.prod(kept[name] for name in surface.sections)
        for surface in aircraft.surfaces
        if surface.sections
    }
