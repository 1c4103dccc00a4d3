"""The aircraft's own aerodynamics as a component, and what ice does to them."""

from typing import Any

import jax.numpy as jnp

from jaxsim.airframe.aircraft import Loads
from jaxsim.math.scalars import Scalar, ratio, smoothstep
from jaxsim.model.component import Component, Instant, drag_direction, lift_direction
from jaxsim.model.condition import Ice, effective_deflections

# Lift lost by the clean wing's stall angle, per share of that angle that the ice takes. Above 1,
# the lift peaks near the iced angle and then falls.
_STALL_BREAK = 1.5
_MOST_STALL_BREAK = 0.8


def deflections(now: Instant) -> dict[str, Scalar]:
    angles = {name: now[f"{name}_rad"] for name in now.aircraft.surface_names}
    return effective_deflections(now.condition, angles)


def _iced(loads: Loads, ice: Ice, now: Instant) -> Loads:
    """Less lift, an earlier stall and more drag, all at the body origin."""
    flow = now.flow
    low, high = now.condition.stall
    iced_stall = jnp.where(flow.alpha < 0, low, high)
    depth = ratio(flow.alpha - iced_stall, ice.stall_loss * iced_stall) * (1 - ice.stall_loss)
    separated = jnp.minimum(_STALL_BREAK * ice.stall_loss, _MOST_STALL_BREAK) * smoothstep(depth)
    up = lift_direction(flow)
    lift = loads.force.dot(up)
    lost = lift * (1 - (1 - ice.lift_loss) * (1 - separated))
    drag = 0.5 * flow.density * flow.airspeed**2 * now.aircraft.reference.area * ice.drag_increase
    drag += jnp.abs(lift * up.x) * separated  # a stalled wing's force leans back with its chord
    return loads._replace(force=loads.force - up * lost + drag_direction(flow) * drag)


class Airflow(Component):
    def fetch(self, now: Instant) -> dict[str, Any]:
        aircraft = now.aircraft
        damaged = now.condition.aerodynamics
        fetched = aircraft.aerodynamics.fetch(aircraft, damaged, now.flow, deflections(now))
        return {"aerodynamics": fetched}

    def loads(self, now: Instant) -> Loads:
        aircraft = now.aircraft
        damaged = now.condition.aerodynamics
        fetched = now.fetched["aerodynamics"]
        loads = aircraft.aerodynamics.loads(aircraft, damaged, fetched, now.flow, deflections(now))
        return loads if now.condition.ice is None else _iced(loads, now.condition.ice, now)
