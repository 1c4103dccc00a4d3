"""The sensors that are checked, and what can be wrong with one."""

from typing import NamedTuple

from jaxsim.airframe.instruments import instruments
from jaxsim.summary import for_people

AIR_DATA = ("airspeed_m_s", "alpha_rad", "beta_rad")
WINDS = ("wind_north_m_s", "wind_east_m_s", "wind_up_m_s")

_KINDS = instruments(())
SENSORS = {
    name: _KINDS[name].channels
    for name in ("gyro", "accelerometer", "attitude", "vanes", "gps_velocity")
} | {"airspeed": ("airspeed_m_s",), "position": ("altitude_m",)}
SENSOR_OF = {channel: sensor for sensor, channels in SENSORS.items() for channel in channels}
TYPICAL_NOISE = {channel: _KINDS[sensor].typical_noise for channel, sensor in SENSOR_OF.items()}


class Flaw(NamedTuple):
    """By `kind`, its `size` is:

    delay: s.  scale: the reading over the truth.  bias, step: in the channel's unit.
    drift: the same, per s.  wild: a count.  held: Hz.  stuck: the reading.
    """

    kind: str
    sensor: str
    channel: str  # empty if it is the whole sensor's
    size: float
    start_s: float | None = None
    end_s: float | None = None

    @property
    def text(self) -> str:
        quantity, unit, factor = for_people(self.channel)
        amount = f"{factor * self.size:+.3g} {unit}"
        when = "" if self.start_s is None else f"{self.start_s:.2f} s"
        match self.kind:
            case "delay":
                return (
                    f"{self.sensor}: {abs(self.size):.3f} s {'late' if self.size > 0 else 'early'}"
                )
            case "scale":
                return f"{quantity}: reads {self.size:.3f} times the truth"
            case "bias":
                return f"{quantity}: a bias of {amount}"
            case "step":
                return f"{quantity}: its bias steps by {amount} at {when}"
            case "drift":
                return f"{quantity}: its bias drifts by {amount} a second from {when}"
            case "wild":
                return f"{quantity}: {self.size:.0f} wild reading{'s' * (self.size != 1)}"
            case "held":
                return f"{quantity}: held between readings at {self.size:.3g} Hz"
        return f"{quantity}: stuck at {amount.lstrip('+')} from {when} to {self.end_s:.2f} s"


def sensor_of(channel: str) -> str:
    if channel in SENSOR_OF or channel == "indicated_airspeed_m_s":
        return SENSOR_OF[channel.removeprefix("indicated_")]
    if channel.endswith(("_cmd_rad", "throttle")):
        return "commands"
    return "surfaces" if channel.endswith("_rad") else "other"
