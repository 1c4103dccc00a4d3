"""Compare what jaxsim reads from real autopilot logs with what their own libraries read.

    python experiments/autopilot_logs.py FOLDER

FOLDER holds `.ulg` and `.bin` files. Each of our readings must be the library's at that time.
"""

import argparse
from pathlib import Path

import numpy as np
import pyulog
from pymavlink import DFReader
from scipy.spatial.transform import Rotation

import jaxsim as js

RATES = ("p_rad_s", "q_rad_s", "r_rad_s")
FORCES = ("ax_m_s2", "ay_m_s2", "az_m_s2")
ATTITUDE = ("roll_rad", "pitch_rad", "yaw_rad")


def from_ulog(path):
    topics = {x.name: x.data for x in pyulog.ULog(str(path)).data_list if not x.multi_id}

    def field(topic, name, scale=1.0, offset=0.0):
        return topics[topic]["timestamp"] / 1e6, scale * topics[topic][name].astype(float) + offset

    found = {
        "north_m_s": field("vehicle_gps_position", "vel_n_m_s"),
        "east_m_s": field("vehicle_gps_position", "vel_e_m_s"),
        "climb_m_s": field("vehicle_gps_position", "vel_d_m_s", -1),
        "airspeed_m_s": field("airspeed", "true_airspeed_m_s"),
        "indicated_airspeed_m_s": field("airspeed", "indicated_airspeed_m_s"),
        "temperature_K": field("airspeed", "air_temperature_celsius", offset=273.15),
        "altitude_m": field("vehicle_air_data", "baro_alt_meter"),
        "density_kg_m3": field("vehicle_air_data", "rho"),
    }
    times, parts = zip(*(field("vehicle_attitude", f"q[{i}]") for i in (1, 2, 3, 0)), strict=True)
    angles = Rotation.from_quat(np.column_stack(parts)).as_euler("ZYX")
    for axis in range(3):
        found[RATES[axis]] = field("sensor_combined", f"gyro_rad[{axis}]")
        found[FORCES[axis]] = field("sensor_combined", f"accelerometer_m_s2[{axis}]")
        found[ATTITUDE[axis]] = times[0], angles[:, 2 - axis]
    return found


def from_dataflash(path):
    rows = {}
    reader = DFReader.DFReader_binary(str(path))
    while message := reader.recv_match(type=["IMU", "ATT", "GPS", "BARO"]):
        if not getattr(message, "I", 0):
            rows.setdefault(message.get_type(), []).append(message.to_dict())

    def field(kind, value):
        return np.array([(row["TimeUS"] / 1e6, value(row)) for row in rows.get(kind, [])]).T

    found = {
        "north_m_s": field("GPS", lambda row: row["Spd"] * np.cos(np.radians(row["GCrs"]))),
        "east_m_s": field("GPS", lambda row: row["Spd"] * np.sin(np.radians(row["GCrs"]))),
        "climb_m_s": field("GPS", lambda row: -row["VZ"]),
        "static_pressure_Pa": field("BARO", lambda row: row["Press"]),
    }
    for axis, (letter, angle) in enumerate(zip("XYZ", ("Roll", "Pitch", "Yaw"), strict=True)):
        found[RATES[axis]] = field("IMU", lambda row, x=letter: row[f"Gyr{x}"])
        found[FORCES[axis]] = field("IMU", lambda row, x=letter: row[f"Acc{x}"])
        found[ATTITUDE[axis]] = field("ATT", lambda row, x=angle: np.radians(row[x]))
    return {name: series for name, series in found.items() if len(series)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    for path in sorted(parser.parse_args().folder.iterdir()):
        theirs = from_ulog(path) if path.suffix == ".ulg" else from_dataflash(path)
        ours = js.load_log(None, path).series
        worst = 0.0
        for name, (time, values) in theirs.items():
            index = np.searchsorted(time, ours[name].time - 1e-7)
            error = ours[name].values - values[index]
            error = np.angle(np.exp(1j * error)) if name in ATTITUDE else error
            worst = max(worst, np.abs(error).max(), np.abs(time[index] - ours[name].time).max())
        kept = sum(len(ours[name].time) for name in theirs)
        total = sum(len(time) for time, _ in theirs.values())
        print(
            f"{path.name}: {len(theirs)} channels, {kept} of {total} readings, off by {worst:.1e}"
        )


if __name__ == "__main__":
    main()
