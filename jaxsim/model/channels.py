"""Named outputs, each with its unit in its name."""

from collections import OrderedDict

import jax

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.airframe.instruments import EULER, GROUND_VELOCITY, POSITION, RATES, SPECIFIC_FORCE
from jaxsim.arguments import checked
from jaxsim.math.scalars import Scalar, clip, total
from jaxsim.model.airflow import deflections
from jaxsim.model.assembly import powerplants, state_variables
from jaxsim.model.atmosphere import calibrated_airspeed, temperature_of
from jaxsim.model.condition import condition_of
from jaxsim.model.controls import Controls, require_controls
from jaxsim.model.dynamics import Dynamics, Fetched
from jaxsim.model.environment import Environment
from jaxsim.model.motion import Motion
from jaxsim.model.state import State, require_state

Channels = dict[str, Scalar]

ANGULAR_ACCELERATION = ("p_dot_rad_s2", "q_dot_rad_s2", "r_dot_rad_s2")
_AIR_DATA = ("airspeed_m_s", "alpha_rad", "beta_rad")
_CONDITIONS = ("mach", "density_kg_m3", "thrust_N", "mass_kg")
_AIR_READINGS = ("indicated_airspeed_m_s", "temperature_K")


def leading_channels(aircraft: Aircraft) -> tuple[str, ...]:
    """The channels that come first in a result, in their order."""
    surfaces = (f"{name}{end}" for name in aircraft.surface_names for end in ("_cmd_rad", "_rad"))
    motion = (*POSITION, *_AIR_DATA, *EULER, *RATES, *SPECIFIC_FORCE)
    return ("time_s", *motion, "throttle", *surfaces)


def general_channels(aircraft: Aircraft) -> tuple[str, ...]:
    """The names of the channels that belong to no component."""
    motion = (*POSITION, *_AIR_DATA, *EULER, *RATES, *SPECIFIC_FORCE, *ANGULAR_ACCELERATION)
    stalls = (f"{name}_stall_depth" for name in aircraft.sections.names)
    flags = ("stall_depth", *stalls, "status", "out_of_range")
    return ("time_s", "dt_s", *motion, *GROUND_VELOCITY, *_CONDITIONS, *_AIR_READINGS, *flags)


def state_channels(
    dynamics: Dynamics,
    motion: Motion,
    time: Scalar,
    fetched: Fetched | None = None,
    flags: Channels | None = None,
) -> Channels:
    """Everything that follows from the state alone. XLA drops whatever goes unused.

    `flags` are further channels, which take their place in the order.
    """
    main, further = _in_order(dynamics, motion, time, fetched)
    return {**main, **(flags or {}), **further}


@jax.jit(inline=True)  # traced once, though a piloted flight asks several times
def _in_order(
    dynamics: Dynamics, motion: Motion, time: Scalar, fetched: Fetched | None
) -> tuple[Channels, Channels]:
    aircraft = dynamics.aircraft
    now = dynamics.instant(motion, time, fetched)
    flow = now.flow
    response = dynamics.response(now)
    travel = motion.attitude.body_to_world() @ now.ground_velocity
    thrust = total([now[plant.thrust] for plant in powerplants(aircraft)])
    groups = {
        ("time_s",): (time,),
        POSITION: (motion.position.x, motion.position.y, flow.altitude),
        _AIR_DATA: (flow.airspeed, flow.alpha, flow.beta),
        EULER: motion.attitude.euler(),
        RATES: motion.rates,
        SPECIFIC_FORCE: response.specific_force,
        ANGULAR_ACCELERATION: response.angular_acceleration,
        GROUND_VELOCITY: (travel.x, travel.y, -travel.z),
        _CONDITIONS: (flow.mach, flow.density, thrust, 1 / now.condition.inverse_mass),
    }
    main = {name: x for names, xs in groups.items() for name, x in zip(names, xs, strict=True)}
    damaged = now.condition.aerodynamics
    main |= aircraft.aerodynamics.channels(aircraft, damaged, flow, deflections(now))
    indicated = calibrated_airspeed(flow.airspeed, flow.density, flow.pressure)
    temperature = temperature_of(flow.density, flow.pressure)
    further = {
        **dict(zip(_AIR_READINGS, (indicated, temperature), strict=True)),
        **{each.name: now[each.name] for each in state_variables(aircraft)},
        **now.outputs,
    }
    return OrderedDict(main), OrderedDict(further)


def command_channels(
    dynamics: Dynamics, motion: Motion, time: Scalar, controls: Controls
) -> Channels:
    # Only an added component's commands can depend on outputs, which are slow to trace.
    now = (dynamics.instant if dynamics.aircraft.components else dynamics.in_flow)(motion, time)
    commands = dynamics.commands(now, controls)
    return {"throttle": clip(controls.throttle, 0.0, 1.0)} | commands


@checked()
@jax.jit
def observe(
    aircraft: Aircraft,
    state: State,
    controls: Controls | None = None,
    *,
    damage: Damage | None = None,
    environment: Environment | None = None,
) -> Channels:
    """The channels of one state; with `controls`, the commands' channels too."""
    require_state(aircraft, state)
    condition = condition_of(aircraft, damage_or_intact(aircraft, damage))
    dynamics = Dynamics(aircraft, condition, environment or Environment())
    dynamics = dynamics.starting_at(state.motion, state.time, state.turbulence)
    found = state_channels(dynamics, state.motion, state.time)
    if controls is None:
        return found
    require_controls(aircraft, controls)
    return found | command_channels(dynamics, state.motion, state.time, controls)
