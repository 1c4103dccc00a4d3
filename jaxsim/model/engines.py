"""Throttle gearing, spool lag, thrust and propellers. Power is a fraction of full power."""

import math

import equinox as eqx
import jax.numpy as jnp

from jaxsim.airframe.aircraft import Engine, Loads, Propeller
from jaxsim.airframe.variables import Variable
from jaxsim.math.scalars import Scalar, clip, polyline, root
from jaxsim.math.tables import Cell
from jaxsim.model.atmosphere import SEA_LEVEL_DENSITY
from jaxsim.model.component import Component, Instant
from jaxsim.model.controls import Controls

_LEAST_INFLOW = 0.1  # m/s through a disc: it keeps an idle propeller at rest differentiable


def disc_area(diameter: Scalar) -> Scalar:
    return 0.25 * math.pi * diameter * diameter


def _propeller_thrust(
    propeller: Propeller, static_thrust: Scalar, speed: Scalar, density: Scalar
) -> Scalar:
    """Froude's actuator disc, at the power that gives this static thrust at sea level.

    With w the speed through the disc, the power is thrust × w = 2ρA·w²·(w − V): a cubic in w.
    """
    twice_area = 2 * disc_area(propeller.diameter)
    static_thrust = jnp.where(static_thrust < 0, 0, static_thrust)
    power = static_thrust * root(static_thrust / (SEA_LEVEL_DENSITY * twice_area))
    load = power / (density * twice_area + 1e-12) + _LEAST_INFLOW**3
    third = jnp.where(speed < 0, 0, speed) * (1 / 3)
    cubed = third * third * third
    cardano = jnp.exp(jnp.log(cubed + 0.5 * load + root(load) * root(cubed + 0.25 * load)) / 3)
    return power / (third + cardano + third * third / cardano)


class Powerplant(Component):
    engine: Engine
    index: int = eqx.field(static=True)
    alone: bool = eqx.field(static=True)  # the only engine's channels are the aircraft's

    @property
    def power(self) -> str:
        return f"{self.engine.name}_power"

    @property
    def throttle(self) -> str:
        return "throttle" if self.alone else f"{self.engine.name}_throttle"

    @property
    def thrust(self) -> str:
        return "thrust_N" if self.alone else f"{self.engine.name}_thrust_N"

    @property
    def states(self) -> tuple[Variable]:
        return (Variable(self.power, low=0.0, high=1.0, std=0.2, process_noise=(0.003, 3e-4)),)

    @property
    def inputs(self) -> tuple[Variable]:
        return (Variable(self.throttle, low=0.0, high=1.0, follower=self.power, needed=True),)

    def commands(self, now: Instant, controls: Controls) -> dict[str, Scalar]:
        return {self.throttle: clip(controls.throttle_of(self.engine.name), 0.0, 1.0)}

    def fetch(self, now: Instant) -> dict[str, Cell]:
        return {self.thrust: self.engine.thrust.fetch(self._operating_point(now))}

    def outputs(self, now: Instant) -> dict[str, Scalar]:
        engine = self.engine
        factor = self._running(now)
        thrust = self._tabulated(now)
        if engine.propeller is None:
            return {self.thrust: factor * thrust}
        flow = now.flow
        speed = engine.direction.dot(flow.velocity + flow.rates.cross(engine.position))
        drag_area = engine.propeller.dead_drag * disc_area(engine.propeller.diameter)
        drag = 0.5 * flow.density * speed * jnp.abs(speed) * drag_area
        thrust = _propeller_thrust(engine.propeller, thrust, speed, flow.density)
        dead = now.condition.engines_left.get(engine.name, 1) - factor
        return {self.thrust: factor * thrust - dead * drag}

    def loads(self, now: Instant) -> Loads:
        engine = self.engine
        force, moment = Loads.at(engine.position, engine.direction * now[self.thrust])
        if engine.propeller is not None:
            # At a fixed pitch, torque and static thrust both go with the square of the speed.
            static_thrust = self._running(now) * self._tabulated(now)
            moment -= engine.direction * (engine.propeller.torque_arm * static_thrust)
        return Loads(force, moment)

    def rates(self, now: Instant) -> dict[str, Scalar]:
        engine = self.engine
        power = now[self.power]
        commanded = polyline(now[self.throttle], *engine.gearing)
        burner = engine.afterburner
        if burner is None:
            return {self.power: polyline(commanded - power, *engine.spool) * (commanded - power)}
        lit = power >= burner.threshold
        wanted = commanded >= burner.threshold
        crossing_target = jnp.where(lit, burner.cut_target, burner.light_target)
        gap = jnp.where(lit == wanted, commanded, crossing_target) - power
        return {self.power: jnp.where(lit, burner.spool_rate, polyline(gap, *engine.spool)) * gap}

    def settled(self, now: Instant, controls: Controls) -> dict[str, Scalar]:
        return {self.power: polyline(controls.throttle_of(self.engine.name), *self.engine.gearing)}

    def decay_rates(self) -> list[tuple[str, Scalar]]:
        engine = self.engine
        lit = [engine.afterburner.spool_rate] if engine.afterburner else []
        return [(f"the spool of {engine.name}", rate) for rate in (*engine.spool[1], *lit)]

    def _running(self, now: Instant) -> Scalar:
        condition = now.condition
        return condition.thrust_factors[self.index] * condition.engines_left.get(
            self.engine.name, 1
        )

    def _operating_point(self, now: Instant) -> dict[str, Scalar]:
        flow = now.flow
        point = {"altitude": flow.altitude, "mach": flow.mach, "airspeed": flow.airspeed}
        return point | {"power": now[self.power]}

    def _tabulated(self, now: Instant) -> Scalar:
        cell = now.fetched[self.thrust]
        tabulated = self.engine.thrust.evaluate(cell, self._operating_point(now))["thrust"]
        return self.engine.thrust_scale * tabulated
