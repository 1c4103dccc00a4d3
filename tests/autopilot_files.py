"""Writers of ULog and DataFlash files, from each format's own description."""

import struct

import numpy as np
from scipy.spatial.transform import Rotation

START = 10.0  # s from the autopilot's start to the flight's


def _interleaved(tables):
    """Each table is (times, records). The records of all, in the order of their times."""
    times = np.concatenate([time for time, _ in tables])
    records = [record.tobytes() for _, table in tables for record in table]
    return b"".join(records[index] for index in np.argsort(times, kind="stable"))


def _records(prefix, time, fields):
    kinds = [("prefix", f"V{len(prefix)}"), ("time", "<u8")]
    kinds += [(name, "<f4", np.shape(values)[1:]) for name, values in fields.items()]
    table = np.zeros(len(time), kinds)
    table["prefix"] = prefix
    table["time"] = np.round((time + START) * 1e6)
    for name, values in fields.items():
        table[name] = values
    return table


def ulog(topics, parameters):
    """`topics` holds (times, fields) by name. A field of several columns is an array."""

    def message(kind, body):
        return struct.pack("<HB", len(body), ord(kind)) + body

    head = b"ULog\x01\x12\x35\x01" + bytes(8) + message("B", bytes(40))
    subscriptions = b""
    tables = []
    for number, (name, (time, fields)) in enumerate(topics.items()):
        sizes = {key: f"[{x.shape[1]}]" if x.ndim > 1 else "" for key, x in fields.items()}
        declared = "".join(f"float{size} {key};" for key, size in sizes.items())
        head += message("F", f"{name}:uint64_t timestamp;{declared}".encode())
        subscriptions += message("A", struct.pack("<BH", 0, number) + name.encode())
        size = 10 + sum(4 * x[0].size for x in fields.values())
        tables.append((time, _records(struct.pack("<HBH", size, ord("D"), number), time, fields)))
    for name, value in parameters.items():
        key = f"float {name}".encode()
        head += message("P", bytes([len(key)]) + key + struct.pack("<f", value))
    return head + subscriptions + _interleaved(tables)


def dataflash(topics, parameters):
    def declaration(number, size, *texts):
        return b"\xa3\x95\x80" + struct.pack("BB4s16s64s", number, size, *map(str.encode, texts))

    head = declaration(128, 89, "FMT", "BBnNZ", "Type,Length,Name,Format,Columns")
    head += declaration(129, 31, "PARM", "QNf", "TimeUS,Name,Value")
    tables = []
    for number, (name, (time, fields)) in enumerate(topics.items(), 130):
        columns = ",".join(["TimeUS", *fields])
        head += declaration(number, 11 + 4 * len(fields), name, "Q" + "f" * len(fields), columns)
        tables.append((time, _records(bytes([0xA3, 0x95, number]), time, fields)))
    for name, value in parameters.items():
        head += b"\xa3\x95\x81" + struct.pack("<Q16sf", 1000, name.encode(), value)
    return head + _interleaved(tables)


def _stacked(log, *names):
    return np.column_stack([log[name] for name in names])


def as_px4(log, servos):
    """`servos` holds each one's type, its torques in roll, pitch and yaw, and its values."""
    time = log["time_s"]
    attitude = Rotation.from_euler("ZYX", _stacked(log, "yaw_rad", "pitch_rad", "roll_rad"))
    imu = {
        "gyro_rad": _stacked(log, "p_rad_s", "q_rad_s", "r_rad_s"),
        "accelerometer_m_s2": _stacked(log, "ax_m_s2", "ay_m_s2", "az_m_s2"),
    }
    gps = {"vel_n_m_s": log["north_m_s"], "vel_e_m_s": log["east_m_s"], "fix_type": 3 + 0 * time}
    topics = {
        "sensor_combined": imu,
        "vehicle_attitude": {"q": np.roll(attitude.as_quat(), 1, 1)},
        "vehicle_gps_position": gps | {"vel_d_m_s": -log["climb_m_s"]},
        "airspeed_validated": {"indicated_airspeed_m_s": log["indicated_airspeed_m_s"]},
        "vehicle_air_data": {"baro_alt_meter": log["altitude_m"]},
        "actuator_servos": {"control": np.column_stack([values for *_, values in servos])},
        "actuator_motors": {"control": _stacked(log, "throttle", "throttle")},
    }
    parameters = {"CA_AIRFRAME": 1, "CA_ROTOR_COUNT": 1, "CA_SV_CS_COUNT": len(servos)}
    for index, (kind, torques, _) in enumerate(servos):
        parameters[f"CA_SV_CS{index}_TYPE"] = kind
        parameters |= {f"CA_SV_CS{index}_TRQ_{a}": x for a, x in zip("RPY", torques, strict=True)}
    return ulog({name: (time, fields) for name, fields in topics.items()}, parameters)


def as_ardupilot(log, servos):
    """`servos` holds each one's function, whether it is reversed, and its values from −1 to 1."""
    time = log["time_s"]
    north = log["north_m_s"]
    east = log["east_m_s"]
    parameters = {}
    pulses = {}
    for number, (function, reverse, values) in enumerate([*servos, (70, 0, log["throttle"])], 1):
        settings = {"FUNCTION": function, "REVERSED": reverse, "MIN": 1000, "MAX": 2000}
        parameters |= {f"SERVO{number}_{k}": x for k, x in (settings | {"TRIM": 1450}).items()}
        points = ((0, 1), (1000, 2000)) if function == 70 else ((-1, 0, 1), (1000, 1450, 2000))
        pulses[f"C{number}"] = np.interp(-values if reverse else values, *points)
    gyros = {f"Gyr{axis}": log[f"{name}_rad_s"] for axis, name in zip("XYZ", "pqr", strict=True)}
    topics = {
        "IMU": gyros | {f"Acc{axis}": log[f"a{axis.lower()}_m_s2"] for axis in "XYZ"},
        "ATT": {name: np.degrees(log[f"{name.lower()}_rad"]) for name in ("Roll", "Pitch", "Yaw")},
        "GPS": {
            "Status": 3 + 0 * time,
            "Alt": log["altitude_m"],
            "Spd": np.hypot(north, east),
            "GCrs": np.degrees(np.arctan2(east, north)) % 360,
            "VZ": -log["climb_m_s"],
        },
        "BARO": {"Alt": log["altitude_m"] - log["altitude_m"][0]},
        "ARSP": {"Airspeed": log["indicated_airspeed_m_s"]},
        "RCOU": pulses,
    }
    return dataflash({name: (time, fields) for name, fields in topics.items()}, parameters)
