"""Named outputs, each with its unit in its name."""

from collections import OrderedDict

import jax

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.arguments import checked
from jaxsim.flight.state import State, require_state
from jaxsim.math.scalars import Scalar, clip, total
from jaxsim.model.condition import condition_of, effective_deflections
from jaxsim.model.controls import Controls, require_controls
from jaxsim.model.dynamics import Dynamics, Fetched
from jaxsim.model.environment import Environment

Channels = dict[str, Scalar]

SPECIFIC_FORCE = ("ax_m_s2", "ay_m_s2", "az_m_s2")
RATES = ("p_rad_s", "q_rad_s", "r_rad_s")
ANGULAR_ACCELERATION = ("p_dot_rad_s2", "q_dot_rad_s2", "r_dot_rad_s2")
WRAPPING = ("alpha_rad", "roll_rad", "yaw_rad")  # they jump by a turn at ±π
_POSITION = ("north_m", "east_m", "altitude_m")
_AIR_DATA = ("airspeed_m_s", "alpha_rad", "beta_rad")
_EULER = ("roll_rad", "pitch_rad", "yaw_rad")
_GROUND_VELOCITY = ("north_m_s", "east_m_s", "climb_m_s")
_CONDITIONS = ("mach", "density_kg_m3", "thrust_N", "mass_kg")


def leading_channels(aircraft: Aircraft) -> tuple[str, ...]:
    """The channels that come first in a result, in their order."""
    surfaces = (f"{name}{end}" for name in aircraft.surface_names for end in ("_cmd_rad", "_rad"))
    motion = (*_POSITION, *_AIR_DATA, *_EULER, *RATES, *SPECIFIC_FORCE)
    return ("time_s", *motion, "throttle", *surfaces)


def state_channels(dynamics: Dynamics, state: State, fetched: Fetched | None = None) -> Channels:
    """Everything that follows from the state alone. XLA drops whatever goes unused."""
    return dict(_in_order(dynamics, state, fetched))


@jax.jit(inline=True)  # traced once, though a piloted flight asks five times
def _in_order(dynamics: Dynamics, state: State, fetched: Fetched | None) -> Channels:
    motion, condition = state.motion, dynamics.condition
    flow = dynamics.flow(motion, state.time)
    response = dynamics.response(motion, flow, fetched or dynamics.fetch(motion, flow))
    travel = state.attitude.body_to_world() @ dynamics.ground_velocity(motion)
    groups = {
        ("time_s",): (state.time,),
        _POSITION: (state.position.x, state.position.y, flow.altitude),
        _AIR_DATA: (flow.airspeed, flow.alpha, flow.beta),
        _EULER: state.attitude.euler(),
        RATES: state.rates,
        SPECIFIC_FORCE: response.specific_force,
        ANGULAR_ACCELERATION: response.angular_acceleration,
        _GROUND_VELOCITY: (travel.x, travel.y, -travel.z),
        _CONDITIONS: (flow.mach, flow.density, total(response.thrust), 1 / condition.inverse_mass),
    }
    deflections = effective_deflections(condition, state.surfaces)
    return OrderedDict(
        {name: x for names, values in groups.items() for name, x in zip(names, values, strict=True)}
        | {f"{name}_rad": angle for name, angle in state.surfaces.items()}
        | dynamics.aircraft.aerodynamics.channels(
            dynamics.aircraft, condition.aerodynamics, flow, deflections
        )
    )


def command_channels(dynamics: Dynamics, state: State, controls: Controls) -> Channels:
    commands = dynamics.commands(state.motion, dynamics.flow(state.motion, state.time), controls)
    throttle = clip(controls.throttle, 0.0, 1.0)
    return {"throttle": throttle} | {f"{name}_cmd_rad": angle for name, angle in commands.items()}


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
    if controls is not None:
        require_controls(aircraft, controls)
    condition = condition_of(aircraft, damage_or_intact(aircraft, damage))
    dynamics = Dynamics(aircraft, condition, environment or Environment(), state.eddies)
    commands = {} if controls is None else command_channels(dynamics, state, controls)
    return state_channels(dynamics, state) | commands
