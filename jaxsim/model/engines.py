"""Throttle gearing, spool lag and thrust. Power is a fraction of full power."""

import jax.numpy as jnp

from jaxsim.airframe.aircraft import Engine, Flow
from jaxsim.math.scalars import Scalar, polyline
from jaxsim.math.tables import Cell


def commanded_power(engine: Engine, throttle: Scalar) -> Scalar:
    return polyline(throttle, *engine.gearing)


def power_rate(engine: Engine, commanded: Scalar, power: Scalar) -> Scalar:
    burner = engine.afterburner
    if burner is None:
        return polyline(commanded - power, *engine.spool) * (commanded - power)
    lit, wanted = power >= burner.threshold, commanded >= burner.threshold
    crossing_target = jnp.where(lit, burner.cut_target, burner.light_target)
    gap = jnp.where(lit == wanted, commanded, crossing_target) - power
    return jnp.where(lit, burner.spool_rate, polyline(gap, *engine.spool)) * gap


def _operating_point(power: Scalar, flow: Flow) -> dict[str, Scalar]:
    return {"power": power, "altitude": flow.altitude, "mach": flow.mach, "airspeed": flow.airspeed}


def fetch_thrust(engine: Engine, power: Scalar, flow: Flow) -> Cell:
    return engine.thrust.fetch(_operating_point(power, flow))


def healthy_thrust(engine: Engine, cell: Cell, power: Scalar, flow: Flow) -> Scalar:
    return engine.thrust.evaluate(cell, _operating_point(power, flow))["thrust"]
