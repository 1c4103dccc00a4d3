"""ArduPlane's messages as channels. Its axes are ours, and its angles are in degrees."""

import numpy as np

from jaxsim.airframe.instruments import EULER, RATES, SPECIFIC_FORCE
from jaxsim.logs.messages import Autopilot, Messages
from jaxsim.logs.names import UNIT_ZEROS
from jaxsim.logs.series import Series, wrapped
from jaxsim.logs.servos import Output

_FIX_3D = 3
_MOST_OUTPUTS = 32
# By SERVOn_FUNCTION, with what a positive output does before any reversal. Elevons and the halves
# of a V-tail go up, and every aileron rolls right.
_FUNCTIONS: dict[int, tuple[str, tuple[float, float, float]]] = {
    4: ("aileron", (1, 0, 0)),
    19: ("elevator", (0, 1, 0)),
    21: ("rudder", (0, 0, 1)),
    24: ("flaperon_left", (1, 0, 0)),
    25: ("flaperon_right", (1, 0, 0)),
    70: ("motor", (0, 0, 0)),
    73: ("motor_left", (0, 0, 0)),
    74: ("motor_right", (0, 0, 0)),
    77: ("elevon_left", (-1, 1, 0)),
    78: ("elevon_right", (1, 1, 0)),
    79: ("vtail_left", (0, 1, 1)),
    80: ("vtail_right", (0, 1, -1)),
}
_FUNCTIONS_BEFORE_3_8 = {1: 4, 2: 19, 3: 70, 4: 21}  # by channel
_MIXERS_BEFORE_3_8 = ("ELEVON_MIXING", "ELEVON_OUTPUT", "VTAIL_OUTPUT")
_TOPICS = ("IMU", "ATT", "GPS", "BARO", "ARSP", "STAT", "RCOU", "RCO2", "RCO3")


def _velocity(messages: Messages) -> dict[str, Series]:
    speed, course, down = (
        messages.series(f"GPS.{field}", valid="Status", least=_FIX_3D)
        for field in ("Spd", "GCrs", "VZ")
    )
    found = {"climb_m_s": down.with_values(-down.values)}
    if len(course.time):
        track = np.radians(course.at(speed.time))
        found["north_m_s"] = speed.with_values(speed.values * np.cos(track))
        found["east_m_s"] = speed.with_values(speed.values * np.sin(track))
    return found


def _air_data(messages: Messages) -> dict[str, Series]:
    height = messages.series("BARO.Alt")  # above where it was armed
    above_sea = messages.series("GPS.Alt", valid="Status", least=_FIX_3D)
    if len(height.time) and len(above_sea.time):
        field = np.median(above_sea.values - height.at(above_sea.time))
        height = height.with_values(height.values + field)
    pitot = f"ARSP[{int(messages.parameters.get('ARSPD_PRIMARY', 0))}]".removesuffix("[0]")
    pitot = pitot if pitot in messages.topics else "ARSP"
    healthy = "H" if len(messages.series(f"{pitot}.H").time) else "Health"
    airspeed = messages.series(f"{pitot}.Airspeed", valid=healthy)
    celsius = messages.series(f"{pitot}.Temp", valid=healthy)
    found = {"altitude_m": height, "static_pressure_Pa": messages.series("BARO.Press")}
    if airspeed.values.any():  # a sensor that is not there is logged as zeros
        found["indicated_airspeed_m_s"] = airspeed
    if celsius.values.any():
        found["temperature_K"] = celsius.with_values(celsius.values + UNIT_ZEROS["c"])
    return found


def _sensors(messages: Messages) -> dict[str, Series]:
    found = {"airborne": messages.series("STAT.isFlying")}
    for axis, rate, force in zip("XYZ", RATES, SPECIFIC_FORCE, strict=True):
        found[rate] = messages.series(f"IMU.Gyr{axis}")
        found[force] = messages.series(f"IMU.Acc{axis}")
    for name, field in zip(EULER, ("Roll", "Pitch", "Yaw"), strict=True):
        degrees = messages.series(f"ATT.{field}")
        found[name] = degrees.with_values(wrapped(np.radians(degrees.values)))
    return found | _velocity(messages) | _air_data(messages)


def _output(messages: Messages, channel: int) -> Output | None:
    parameters = messages.parameters
    if "SERVO1_FUNCTION" in parameters:
        prefix = f"SERVO{channel}"
        function = parameters.get(f"{prefix}_FUNCTION")
        reverse = bool(parameters.get(f"{prefix}_REVERSED"))
    elif any(map(parameters.get, _MIXERS_BEFORE_3_8)):
        return None
    else:
        prefix = f"RC{channel}"
        function = _FUNCTIONS_BEFORE_3_8.get(channel)
        reverse = parameters.get(f"{prefix}_REV", 1) < 0
    low, trim, high = (parameters.get(f"{prefix}_{x}", np.nan) for x in ("MIN", "TRIM", "MAX"))
    if function not in _FUNCTIONS or not low < high:
        return None
    name, effect = _FUNCTIONS[int(function)]
    fields = ("RCOU.C", "RCO2.C", "RCO3.C", "RCOU.Ch", "RCOU.Chan")
    pulses = messages.series(*(f"{field}{channel}" for field in fields))
    pulses = pulses.where(pulses.values > 0)  # none are sent until the safety switch is off
    if any(effect):
        share = np.interp(pulses.values, (low, trim, high), (-1, 0, 1))
        return Output(name, pulses.with_values(-share if reverse else share), effect)
    share = np.interp(pulses.values, (low, high), (0, 1))
    return Output(name, pulses.with_values(1 - share if reverse else share))


def _outputs(messages: Messages) -> list[Output]:
    return [x for channel in range(_MOST_OUTPUTS) if (x := _output(messages, channel + 1))]


ARDUPILOT = Autopilot(_TOPICS, _sensors, _outputs)
