"""The aerodynamic coefficients at one point, as a wind tunnel would give them."""

from collections.abc import Mapping
from typing import Any

import jax

from jaxsim.airframe.aircraft import Aircraft, Coefficients
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.arguments import AIRSPEED, ALTITUDE, FLOW_ANGLE, body_rates, checked, surface_angles
from jaxsim.checks import require_known
from jaxsim.math.scalars import Scalar, total
from jaxsim.math.trees import as_floats, in_working_precision, over_batch
from jaxsim.math.vectors import Vec3
from jaxsim.model.airflow import Airflow
from jaxsim.model.assembly import added_components
from jaxsim.model.component import coefficient_loads
from jaxsim.model.condition import condition_of
from jaxsim.model.controls import Controls
from jaxsim.model.dynamics import Dynamics
from jaxsim.model.environment import Environment
from jaxsim.model.state import body_motion, motion_with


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
    aircraft = in_working_precision(aircraft)
    condition = condition_of(aircraft, damage_or_intact(aircraft, damage))
    dynamics = Dynamics(aircraft, condition, Environment())

    def at(altitude: Scalar, air_data: Any, rates: Vec3, angles: dict[str, Scalar]) -> Coefficients:
        body = body_motion(Vec3(0.0, 0.0, -altitude), air_data, (0.0, 0.0, 0.0), rates)
        now = dynamics.instant(motion_with(dynamics, body, Controls(0.0, angles)), 0.0)
        added = (coefficient_loads(component, now) for component in added_components(aircraft))
        loads = total([Airflow().loads(now), *filter(None, added)])
        return Coefficients.of(loads, aircraft.reference, now.flow)

    point = (altitude, (airspeed, alpha, beta), Vec3(*rates), dict(surfaces or {}))
    return over_batch(at, *in_working_precision(as_floats(point)))
