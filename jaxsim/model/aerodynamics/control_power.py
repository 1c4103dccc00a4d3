"""What is left of each control surface's power when the parts under it are lost."""

import jax

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.math.scalars import Scalar
from jaxsim.model.aerodynamics.terms import TermAerodynamics

# A flap's lift already goes with the sections' shares. The rest of what it does goes only with
# the last of the wing, or that lift would be taken twice.
_FLAP_EXPONENT = 8


def control_power(aircraft: Aircraft, section_loss: jax.Array) -> dict[str, Scalar]:
    """The fraction left, for the surfaces that sit on sections."""
    if aircraft.damage_model == "published":  # it knows no loss of control power
        return {}
    loss = dict(zip(aircraft.sections.names, section_loss, strict=True))
    power: dict[str, Scalar] = {}
    for surface in aircraft.surfaces:
        for name in surface.sections:
            power[surface.name] = power.get(surface.name, 1) * (1 - loss[name])
    if isinstance(aircraft.aerodynamics, TermAerodynamics):
        for seat in aircraft.aerodynamics.seats:
            lost = (seat.shares * section_loss).sum()
            lost = lost**_FLAP_EXPONENT if seat.flap else lost
            power[seat.surface] = power.get(seat.surface, 1) * (1 - lost)
    return power
