"""From a command to a surface's motion: schedule, travel limit, failure, then lag and rate."""

from typing import NamedTuple

from jaxsim.airframe.aircraft import Flow, Schedule, Surface
from jaxsim.math.scalars import Scalar, clip
from jaxsim.model.controls import Controls


class Failure(NamedTuple):
    """One surface's entries of the damage state."""

    efficiency: Scalar
    jam_position: Scalar  # rad
    held: Scalar


def _scheduled(schedule: Schedule, flow: Flow, lagged_alpha: Scalar) -> Scalar:
    led_alpha = lagged_alpha + schedule.lead / schedule.lag * (flow.alpha - lagged_alpha)
    pressure_ratio = 0.5 * flow.density * flow.airspeed * flow.airspeed / flow.pressure
    bias = schedule.per_pressure_ratio * pressure_ratio + schedule.offset
    return schedule.per_alpha * led_alpha + bias


def command(
    surface: Surface, controls: Controls, flow: Flow, lagged_alpha: dict[str, Scalar]
) -> Scalar:
    """The angle asked of a surface, within its travel and before any failure, in rad."""
    wanted = controls.surfaces.get(surface.name, 0.0)
    if surface.schedule is not None and surface.name not in controls.surfaces:
        wanted = _scheduled(surface.schedule, flow, lagged_alpha[surface.name])
    return clip(wanted, surface.low, surface.high)


def failed_command(failure: Failure, commanded: Scalar, angle: Scalar) -> Scalar:
    return failure.efficiency * commanded + failure.jam_position + failure.held * angle


def surface_rate(surface: Surface, target: Scalar, angle: Scalar) -> Scalar:
    return clip((target - angle) * (1 / surface.lag), -surface.rate_limit, surface.rate_limit)
