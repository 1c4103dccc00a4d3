"""The instruments that an aircraft carries, and the channels that each reads."""

from collections.abc import Sequence
from typing import NamedTuple

SPECIFIC_FORCE = ("ax_m_s2", "ay_m_s2", "az_m_s2")
RATES = ("p_rad_s", "q_rad_s", "r_rad_s")
EULER = ("roll_rad", "pitch_rad", "yaw_rad")
POSITION = ("north_m", "east_m", "altitude_m")
GROUND_VELOCITY = ("north_m_s", "east_m_s", "climb_m_s")
WRAPPING = ("alpha_rad", "roll_rad", "yaw_rad")  # they jump by a turn at ±π


class InstrumentKind(NamedTuple):
    channels: tuple[str, ...]
    typical_noise: float  # standard deviation of a sample, in the channels' unit


def instruments(surfaces: Sequence[str]) -> dict[str, InstrumentKind]:
    return {
        "accelerometer": InstrumentKind(SPECIFIC_FORCE, 0.05),
        "gyro": InstrumentKind(RATES, 0.002),
        "airspeed": InstrumentKind(("airspeed_m_s", "indicated_airspeed_m_s"), 0.3),
        "vanes": InstrumentKind(("alpha_rad", "beta_rad"), 0.002),
        "attitude": InstrumentKind(EULER, 0.002),
        "position": InstrumentKind(POSITION, 1.0),
        "gps_velocity": InstrumentKind(GROUND_VELOCITY, 0.1),
        "thermometer": InstrumentKind(("temperature_K",), 0.2),
        "surfaces": InstrumentKind(tuple(f"{name}_rad" for name in surfaces), 0.001),
    }


def sensed_channels(surfaces: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for kind in instruments(surfaces).values() for name in kind.channels)


def sensor_groups(surfaces: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Each name that a sensor's failure may give, and the channels that it stands for."""
    groups = {name: kind.channels for name, kind in instruments(surfaces).items()}
    groups |= {"pitot": groups["airspeed"], "gps": POSITION + GROUND_VELOCITY}
    return groups | {name: (name,) for name in sensed_channels(surfaces)}
