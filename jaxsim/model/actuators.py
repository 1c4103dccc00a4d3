"""From a command to a surface's motion: schedule, travel limit, failure, then lag and rate."""

import math

import equinox as eqx

from jaxsim.airframe.aircraft import Flow, Schedule, Surface
from jaxsim.airframe.variables import Variable
from jaxsim.math.scalars import Scalar, clip, sin_cos
from jaxsim.model.component import Component, Instant
from jaxsim.model.controls import Controls


class ScheduleFilter(Component):
    """The lagged angle of attack that a scheduled surface follows."""

    surface: str = eqx.field(static=True)
    schedule: Schedule

    @property
    def states(self) -> tuple[Variable]:
        return (Variable(_lagged_alpha(self.surface), std=0.05),)

    def rates(self, now: Instant) -> dict[str, Scalar]:
        name = _lagged_alpha(self.surface)
        return {name: (now.flow.alpha - now[name]) / self.schedule.lag}

    def settled(self, now: Instant, controls: Controls) -> dict[str, Scalar]:
        return {_lagged_alpha(self.surface): now.flow.alpha}

    def decay_rates(self) -> list[tuple[str, Scalar]]:
        return [(f"the {self.surface} schedule", 1 / self.schedule.lag)]


def _lagged_alpha(surface: str) -> str:
    return f"{surface}_lagged_alpha_rad"


def _scheduled(schedule: Schedule, flow: Flow, lagged_alpha: Scalar) -> Scalar:
    led_alpha = lagged_alpha + schedule.lead / schedule.lag * (flow.alpha - lagged_alpha)
    pressure_ratio = 0.5 * flow.density * flow.airspeed * flow.airspeed / flow.pressure
    bias = schedule.per_pressure_ratio * pressure_ratio + schedule.offset
    return schedule.per_alpha * led_alpha + bias


class Actuator(Component):
    surface: Surface

    @property
    def angle(self) -> str:
        return f"{self.surface.name}_rad"

    @property
    def command(self) -> str:
        return f"{self.surface.name}_cmd_rad"

    @property
    def states(self) -> tuple[Variable]:
        travel = {"low": self.surface.low, "high": self.surface.high}
        return (Variable(self.angle, **travel, std=0.05, process_noise=(0.01, 2e-4)),)

    @property
    def inputs(self) -> tuple[Variable]:
        travel = {"low": self.surface.low, "high": self.surface.high}
        automatic = self.surface.schedule is not None
        return (Variable(self.command, **travel, follower=self.angle, automatic=automatic),)

    def commands(self, now: Instant, controls: Controls) -> dict[str, Scalar]:
        surface = self.surface
        wanted = controls.surfaces.get(surface.name, 0.0)
        if surface.schedule is not None and surface.name not in controls.surfaces:
            wanted = _scheduled(surface.schedule, now.flow, now[_lagged_alpha(surface.name)])
        return {self.command: clip(wanted, surface.low, surface.high)}

    def rates(self, now: Instant) -> dict[str, Scalar]:
        surface = self.surface
        failure = now.condition.failures[surface.name]
        angle = now[self.angle]
        target = failure.efficiency * now[self.command] + failure.jam_position
        target += failure.held * angle
        if failure.oscillation is not None:
            amplitude, frequency, start = failure.oscillation
            target += amplitude * sin_cos(2 * math.pi * frequency * (now.time - start))[0]
            target = clip(target, surface.low, surface.high)
        limit = surface.rate_limit if failure.rate_limit is None else failure.rate_limit
        return {self.angle: clip((target - angle) * (1 / surface.lag), -limit, limit)}

    def settled(self, now: Instant, controls: Controls) -> dict[str, Scalar]:
        """A surface that is jammed without a position stands at 0."""
        name = self.surface.name
        steady = now.with_states({_lagged_alpha(name): now.flow.alpha})
        command = self.commands(steady, controls)[self.command]
        failure = now.condition.failures[name]
        return {self.angle: failure.efficiency * command + failure.jam_position}

    def decay_rates(self) -> list[tuple[str, Scalar]]:
        return [(f"the {self.surface.name} actuator", 1 / self.surface.lag)]
