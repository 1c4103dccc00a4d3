"""PX4's topics as channels. Its axes are ours: forward, right, down and north, east, down."""

from jaxsim.airframe.instruments import RATES, SPECIFIC_FORCE
from jaxsim.logs.conversion import euler_angles
from jaxsim.logs.messages import Autopilot, Messages
from jaxsim.logs.names import UNIT_ZEROS
from jaxsim.logs.series import Series
from jaxsim.logs.servos import Output

_FIX_3D = 3
_VTOL_TYPES = range(19, 26)  # of MAV_TYPE
_FIXED_WING = 1  # of CA_AIRFRAME
_SURFACE_TYPES = {  # of CA_SV_CSn_TYPE
    1: "aileron_left",
    2: "aileron_right",
    3: "elevator",
    4: "rudder",
    5: "elevon_left",
    6: "elevon_right",
    7: "vtail_left",
    8: "vtail_right",
    13: "atail_left",
    14: "atail_right",
    15: "aileron",
}
_THERMOMETERS = ("airspeed.air_temperature_celsius", "vehicle_air_data.ambient_temperature")
_TOPICS = (
    *("sensor_combined", "vehicle_attitude", "vehicle_air_data", "vehicle_land_detected"),
    *("airspeed", "airspeed_validated", "vehicle_gps_position", "sensor_gps"),
    *("actuator_servos", "actuator_motors", "actuator_controls_0", "actuator_controls_1"),
)


def _sensors(messages: Messages) -> dict[str, Series]:
    read = messages.series
    found = euler_angles([read(f"vehicle_attitude.q[{part}]") for part in range(4)])
    for axis, (rate, force) in enumerate(zip(RATES, SPECIFIC_FORCE, strict=True)):
        found[rate] = read(*(f"sensor_combined.{x}[{axis}]" for x in ("gyro_rad", "gyro_rad_s")))
        found[force] = read(f"sensor_combined.accelerometer_m_s2[{axis}]")

    # The receiver's own velocity, since the estimator's is made from the other sensors.
    for name, letter, sign in (("north", "n", 1), ("east", "e", 1), ("climb", "d", -1)):
        columns = (f"{topic}.vel_{letter}_m_s" for topic in ("vehicle_gps_position", "sensor_gps"))
        velocity = read(*columns, valid="fix_type", least=_FIX_3D)
        found[f"{name}_m_s"] = velocity.with_values(sign * velocity.values)

    for name, field in (("airspeed", "true"), ("indicated_airspeed", "indicated")):
        columns = (f"{topic}.{field}_airspeed_m_s" for topic in ("airspeed", "airspeed_validated"))
        found[f"{name}_m_s"] = read(*columns, valid="airspeed_sensor_measurement_valid")
    celsius = read(*_THERMOMETERS, valid="temperature_source")  # source 0 is a constant 15 °C
    found["temperature_K"] = celsius.with_values(celsius.values + UNIT_ZEROS["c"])
    found["altitude_m"] = read("vehicle_air_data.baro_alt_meter", "sensor_combined.baro_alt_meter")
    found["density_kg_m3"] = read("vehicle_air_data.rho")
    landed = read("vehicle_land_detected.landed")
    return found | {"airborne": landed.with_values(1 - landed.values)}


def _allocated(messages: Messages) -> list[Output]:
    """Since version 1.13: the parameters say what each servo and motor does."""
    parameters = messages.parameters
    found = []
    for index in range(min(int(parameters.get("CA_SV_CS_COUNT", 0)), 16)):
        roll, pitch, yaw = (parameters.get(f"CA_SV_CS{index}_TRQ_{axis}", 0.0) for axis in "RPY")
        kind = int(parameters.get(f"CA_SV_CS{index}_TYPE", 0))
        name = _SURFACE_TYPES.get(kind, f"surface_{index + 1}")
        if roll or pitch or yaw:
            series = messages.series(f"actuator_servos.control[{index}]")
            found.append(Output(name, series, (roll, pitch, yaw)))
    for index in range(min(int(parameters.get("CA_ROTOR_COUNT", 0)), 16)):
        forward = parameters.get(f"CA_ROTOR{index}_AX", 0.0) > 0.5
        across = parameters.get(f"CA_ROTOR{index}_PY", 0.0)
        name = "motor_left" if across < 0 else "motor_right" if across > 0 else "motor"
        if forward or parameters.get("CA_AIRFRAME") == _FIXED_WING:
            found.append(Output(name, _motor(messages, f"actuator_motors.control[{index}]")))
    return found


def _motor(messages: Messages, column: str) -> Series:
    """A motor that is stopped is logged as NaN."""
    running = messages.series(column)
    clock = messages.series("actuator_motors.timestamp")
    if not len(running.time):
        return running
    thrust = 0 * clock.values
    thrust[clock.time.searchsorted(running.time)] = running.values
    return clock.with_values(thrust.clip(0, 1))


def _outputs(messages: Messages) -> list[Output]:
    if "actuator_servos" in messages.topics:
        return _allocated(messages)
    # Earlier versions mix by a file that is not in the log, so take what they ask of each axis.
    group = int(messages.parameters.get("MAV_TYPE") in _VTOL_TYPES)
    asked = [messages.series(f"actuator_controls_{group}.control[{axis}]") for axis in range(4)]
    return [
        Output("roll", asked[0], (1, 0, 0)),
        Output("pitch", asked[1], (0, 1, 0)),
        Output("yaw", asked[2], (0, 0, 1)),
        Output("motor", asked[3]),
    ]


PX4 = Autopilot(_TOPICS, _sensors, _outputs)
