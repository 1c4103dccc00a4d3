"""An aircraft file's engines, propellers and fuel."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxsim.airframe.aircraft import Afterburner, Engine, Propeller
from jaxsim.airframe.mass import inertia_fault
from jaxsim.checks import InputError, located, require_known
from jaxsim.files.aircraft_format import AircraftFile, EngineEntry, FuelEntry, PropellerEntry
from jaxsim.files.aircraft_sections import tensor
from jaxsim.files.aircraft_terms import require_axes, require_room
from jaxsim.math.tables import Table, Tables, shared_grid
from jaxsim.math.vectors import Vec3
from jaxsim.model.atmosphere import SEA_LEVEL_DENSITY
from jaxsim.model.engines import disc_area
from jaxsim.model.fuel import Fuel

# Static torque over thrust, in diameters: C_P / (2π·C_T) with a usual 0.05 and 0.1.
_USUAL_TORQUE_ARM = 0.08
_MOST_PER_THRUST = 2e-3  # kg/(N·s): a poor rocket
_TURNS = {"clockwise": 1, "anticlockwise": -1, "counterclockwise": -1, "both": 0}


def _columns(points: Mapping[float, Any]) -> Any:
    return tuple(zip(*sorted(points.items()), strict=True))


def _thrust_levels(entry: EngineEntry) -> Mapping[float, Any]:
    """By power. An actuator disc's static thrust is (2ρA)^⅓ × the power that reaches the air^⅔."""
    propeller = entry.propeller
    if propeller is None or propeller.power is None:
        if entry.thrust is None:
            raise InputError("give its thrust, or a propeller with its power")
        return entry.thrust
    if entry.thrust is not None:
        raise InputError("give thrust or propeller.power, not both: each sets the other")
    twice_rho_area = 2 * SEA_LEVEL_DENSITY * disc_area(propeller.diameter)
    return {0: 0, 1: math.cbrt(twice_rho_area * (propeller.efficiency * propeller.power) ** 2)}


def _propeller(entry: PropellerEntry, static_thrust: float) -> Propeller:
    if static_thrust <= 0:
        raise InputError("propeller: its thrust must be positive at full power")
    torque_arm = _USUAL_TORQUE_ARM * entry.diameter
    if entry.rpm is not None:
        induced = math.sqrt(static_thrust / (2 * SEA_LEVEL_DENSITY * disc_area(entry.diameter)))
        torque_arm = induced / entry.efficiency / (entry.rpm * math.pi / 30)
    return Propeller(entry.diameter, _TURNS[entry.turns] * torque_arm, entry.dead_drag)


def engine_of(name: str, entry: EngineEntry, tables: Mapping[str, Table]) -> Engine:
    with located(f"engines.{name}"):
        powers, levels = _columns(_thrust_levels(entry))
    with located(f"engines.{name}.thrust"):
        # A propeller works its own change with speed out.
        axes = ("altitude",) if entry.propeller else ("altitude", "mach", "airspeed")
        for level in levels:
            if isinstance(level, str):
                require_known("table", level, tables)
                require_axes(tables[level], axes)
    layers = [tables[x] if isinstance(x, str) else Table({}, np.array(x)) for x in levels]
    require_room([layers] * len(layers))
    grid = shared_grid(layers)
    knots = {"power": np.array(powers)} | {axis: np.array(each) for axis, each in grid.items()}
    thrust = Table(knots, np.stack([layer.resampled(grid) for layer in layers]))
    with located(f"engines.{name}"):
        propeller = _propeller(entry.propeller, thrust.values.max()) if entry.propeller else None
    return Engine(
        name=name,
        position=Vec3(*entry.position),
        direction=Vec3(*entry.direction) * (1 / math.hypot(*entry.direction)),
        rotor_momentum=entry.rotor_momentum,
        thrust=Tables.pack({"thrust": thrust}),
        gearing=_columns(entry.gearing),
        spool=_columns(entry.spool_rate),
        afterburner=Afterburner(**entry.afterburner.model_dump()) if entry.afterburner else None,
        propeller=propeller,
        mixer=dict(entry.mixer),
        thrust_scale=entry.thrust_scale,
    )


def fuel_of(file: AircraftFile, entry: FuelEntry, engines: Sequence[Engine]) -> Fuel:
    with located("fuel"):
        thrust = sum(max(engine.thrust.blocks[0].values.max(), 0) for engine in engines)
        flow = entry.per_thrust * thrust + entry.full_power_flow * len(engines)
        if not flow:
            raise InputError("nothing burns it: give an engine, and per_thrust or full_power_flow")
        if entry.per_thrust > _MOST_PER_THRUST:
            raise InputError("per_thrust is in kg/(N·s): multiply lb/(lbf·h) by 2.83e-5")
        if entry.mass >= file.mass:
            raise InputError("it weighs more than the aircraft, whose mass must include it")
        arm = np.array(entry.position)
        burnt = entry.mass * file.mass / (file.mass - entry.mass)
        dry = tensor(file.inertia) - burnt * (arm @ arm * np.eye(3) - np.outer(arm, arm))
        if fault := inertia_fault(dry, slack=math.inf):
            raise InputError(f"without it the inertia is impossible ({fault}): check its position")
    return Fuel(entry.mass, Vec3(*entry.position), entry.per_thrust, entry.full_power_flow, flow)
