"""The aerodynamic coefficients at one point, as a wind tunnel would give them."""

from collections.abc import Mapping
from typing import Any

import jax

from jaxsim.airframe.aircraft import Aircraft, Coefficients
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.arguments import AIRSPEED, ALTITUDE, FLOW_ANGLE, body_rates, checked, surface_angles
from jaxsim.checks import require_known
from jaxsim.flight.state import body_velocity
from jaxsim.math.scalars import Scalar
from jaxsim.math.trees import as_floats, in_working_precision
from jaxsim.math.vectors import Vec3
from jaxsim.model.condition import condition_of, effective_deflections
from jaxsim.model.dynamics import flow_of


@checked(
    airspeed=AIRSPEED,
    alpha=FLOW_ANGLE,
    beta=FLOW_ANGLE,
    rates=body_rates,
    surfaces=surface_angles,
    altitude=ALTITUDE,
)
@jax.jit
def coefficients(
    aircraft: Aircraft,
    damage: Damage | None = None,
    *,
    airspeed: Scalar,
    alpha: Scalar,
    beta: Scalar = 0.0,
    rates: Any = (0.0, 0.0, 0.0),
    surfaces: Mapping[str, Scalar] | None = None,
    altitude: Scalar = 0.0,
) -> Coefficients:
    """About the body origin, on the intact reference. Surfaces that are not named are at 0."""
    for name in surfaces or {}:
        require_known("surface", name, aircraft.surface_names)
    angles = dict.fromkeys(aircraft.surface_names, 0.0) | dict(surfaces or {})
    aircraft, angles = in_working_precision((aircraft, as_floats(angles)))
    condition = condition_of(aircraft, damage_or_intact(aircraft, damage))
    flow = flow_of(body_velocity(airspeed, alpha, beta), Vec3(*rates), altitude)
    deflections, aerodynamics = effective_deflections(condition, angles), aircraft.aerodynamics
    fetched = aerodynamics.fetch(flow, deflections)
    loads = aerodynamics.loads(aircraft, condition.aerodynamics, fetched, flow, deflections)
    return Coefficients.of(loads, aircraft.reference, flow)
