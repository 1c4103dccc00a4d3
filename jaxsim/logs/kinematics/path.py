"""A flight path on a uniform clock, and what perfect instruments would read along it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy

from jaxsim.airframe.instruments import EULER, GROUND_VELOCITY, RATES
from jaxsim.logs.kinematics.air import altitude_at
from jaxsim.logs.kinematics.flaws import AIR_DATA
from jaxsim.logs.series import Log
from jaxsim.model.atmosphere import GRAVITY

# A change of the path at one node. The turn is a rotation vector in north, east, down.
VELOCITY = slice(0, 3)
TURN = slice(3, 6)
ALTITUDE = 6
WIND = slice(7, 10)
STATES = 10

USUAL_ALPHA = 0.05  # rad
_UP = np.array([1.0, 1.0, -1.0])  # from north, east, down to north, east, climb
_SIDESLIP_SHARE = 0.03  # the variance of the drift that is sideslip, over that of a usual wind
_LARGEST_TURN = 0.5  # rad in one pass


class Path(NamedTuple):
    """That of the accelerometer, on the gyro's clock. Vectors are north, east, down."""

    time: np.ndarray  # (nodes,) s
    velocity: np.ndarray  # (nodes, 3) m/s, over the ground
    attitude: Any  # a SciPy rotation for each node, from body axes
    altitude: np.ndarray  # (nodes,) m
    wind: np.ndarray  # (nodes, 3) m/s, gusts included

    @property
    def step(self) -> float:
        return float((self.time[-1] - self.time[0]) / (len(self.time) - 1))

    @property
    def mean_rates(self) -> np.ndarray:
        """(nodes − 1, 3) rad/s in body axes, from each node to the next."""
        return (self.attitude[:-1].inv() * self.attitude[1:]).as_rotvec() / self.step

    def moved(self, change: np.ndarray) -> "Path":
        change = change * (_LARGEST_TURN / max(np.abs(change[:, TURN]).max(), _LARGEST_TURN))
        return Path(
            self.time,
            self.velocity + change[:, VELOCITY],
            scipy.spatial.transform.Rotation.from_rotvec(change[:, TURN]) * self.attitude,
            self.altitude + change[:, ALTITUDE],
            self.wind + change[:, WIND],
        )


class Output(NamedTuple):
    """One channel at the nodes."""

    values: np.ndarray
    slopes: np.ndarray  # (nodes, STATES)
    arm_slopes: np.ndarray  # (nodes, 3), in the accelerometer's position


def crossing(vectors: np.ndarray) -> np.ndarray:
    """The matrices that take the cross product with each vector from the left."""
    return np.cross(np.eye(3), vectors[:, None])


def _air_data(air: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Airspeed, α and β, and their derivatives in the air's velocity in body axes."""
    u, v, w = air.T
    level = np.hypot(u, w).clip(0.1)
    speed = np.hypot(level, v)
    slopes = [
        air / speed[:, None],
        np.column_stack([-w, 0 * v, u]) / level[:, None] ** 2,
        np.column_stack([-u * v, level**2, -v * w]) / (level * speed**2)[:, None],
    ]
    return np.array([speed, np.arctan2(w, u), np.arctan2(v, level)]), np.array(slopes)


def _euler(to_world: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Roll, pitch and yaw, and their derivatives in a turn."""
    roll = np.arctan2(to_world[:, 2, 1], to_world[:, 2, 2])
    pitch = -np.arcsin(to_world[:, 2, 0].clip(-1, 1))
    yaw = np.arctan2(to_world[:, 1, 0], to_world[:, 0, 0])
    ahead = np.column_stack([np.cos(yaw), np.sin(yaw), 0 * yaw])
    rolling = ahead / np.cos(pitch).clip(0.01)[:, None]
    pitching = np.cross([0, 0, 1], ahead)
    yawing = rolling * np.sin(pitch)[:, None] + [0, 0, 1]
    return np.unwrap([roll, pitch, yaw]), np.array([rolling, pitching, yawing])


def outputs_of(path: Path, arm: np.ndarray, vanes: np.ndarray) -> dict[str, Output]:
    """From the centre of gravity, the accelerometer lies at `arm` and the vanes at `vanes`."""
    to_world = path.attitude.as_matrix()
    to_body = to_world.mT
    rates = np.pad(path.mean_rates, ((1, 1), (0, 0)), "edge")
    spin = crossing(0.5 * (rates[1:] + rates[:-1]))
    relative = path.velocity - path.wind
    zeros = np.zeros((len(path.time), 3))

    def slopes(velocity: Any = zeros, turn: Any = zeros, up: float = 0, wind: Any = zeros) -> Any:
        return np.column_stack([velocity, turn, zeros[:, 0] + up, wind])

    found = {}
    air = np.einsum("kij,kj->ki", to_body, relative) - spin @ arm
    centre = _air_data(air)
    at_vanes = _air_data(air + spin @ vanes) if vanes.any() else centre
    for index, name in enumerate(AIR_DATA):
        values, in_body = (each[index] for each in (at_vanes if index else centre))
        in_world = np.einsum("kij,kj->ki", to_world, in_body)
        by_state = slopes(in_world, np.cross(in_world, relative), wind=-in_world)
        found[name] = Output(values, by_state, -np.einsum("ki,kij->kj", in_body, spin))
    found["alpha_rad"] = found["alpha_rad"]._replace(values=np.unwrap(found["alpha_rad"].values))
    for name, values, turn in zip(EULER, *_euler(to_world), strict=True):
        found[name] = Output(values, slopes(turn=turn), zeros)
    swing = -to_world @ spin
    for axis, name in enumerate(GROUND_VELOCITY):
        values = _UP[axis] * (path.velocity[:, axis] + swing[:, axis] @ arm)
        by_state = slopes(zeros + _UP * np.eye(3)[axis])
        found[name] = Output(values, by_state, _UP[axis] * swing[:, axis])
    down = to_world[:, 2]
    found["altitude_m"] = Output(path.altitude + down @ arm, slopes(up=1), down)
    return found


def _angles(log: Log, time: np.ndarray, seen: Mapping[str, np.ndarray], speed: Any) -> np.ndarray:
    """Yaw, pitch and roll. Those that are missing come from a steady, coordinated flight."""
    _, q, r = (seen.get(name, 0 * time) for name in RATES)
    step = time[1] - time[0]

    def steady(force: np.ndarray) -> np.ndarray:
        mean = scipy.ndimage.uniform_filter1d(force, round(1 / step), mode="nearest")
        return np.arcsin((mean / GRAVITY).clip(-0.95, 0.95))

    roll = seen.get("roll_rad", steady(speed * r - seen.get("ay_m_s2", 0)))
    pitch = seen.get("pitch_rad", steady(seen.get("ax_m_s2", 0 * time)))
    turned = step * np.cumsum((q * np.sin(roll) + r * np.cos(roll)) / np.cos(pitch).clip(0.2))
    yaw = turned
    if compass := log.series.get("yaw_rad"):
        apart = np.unwrap(compass.values - np.interp(compass.time, time, turned))
        yaw = turned + np.interp(time, compass.time, apart)
    elif "north_m_s" in seen and "east_m_s" in seen:
        yaw = np.arctan2(seen["east_m_s"], seen["north_m_s"])
    return np.column_stack([yaw, pitch, roll])


def guessed_airspeed(log: Log, time: np.ndarray, usual: float) -> np.ndarray:
    """From the GPS, in the steady wind that best explains the drift across the heading."""
    if "north_m_s" not in log or "east_m_s" not in log:
        return np.full(len(time), usual)
    parts = [log.series[x].at(time) if x in log else 0 * time for x in GROUND_VELOCITY]
    air = np.column_stack(parts)
    if "yaw_rad" in log:
        yaw = log.series["yaw_rad"].unwrapped().at(time)
        across = np.column_stack([-np.sin(yaw), np.cos(yaw)])
        drift = (across * air[:, :2]).sum(1)
        normal = across.T @ across + _SIDESLIP_SHARE * len(time) * np.eye(2)
        air[:, :2] -= np.linalg.solve(normal, across.T @ drift)
    return np.linalg.norm(air, axis=1).clip(1)


def first_path(log: Log, time: np.ndarray, usual_speed: float) -> Path:
    """Straight from the readings, in a steady wind."""
    seen = {
        name: (series.unwrapped() if name in EULER else series).at(time)
        for name, series in log.series.items()
    }
    ground = np.column_stack([seen.get(name, 0 * time) for name in GROUND_VELOCITY]) * _UP
    has_gps = "north_m_s" in seen and "east_m_s" in seen
    speed = seen.get("airspeed_m_s", guessed_airspeed(log, time, usual_speed)).clip(1)
    attitude = scipy.spatial.transform.Rotation.from_euler("ZYX", _angles(log, time, seen, speed))
    alpha = seen.get("alpha_rad", 0 * time + USUAL_ALPHA)
    beta = seen.get("beta_rad", 0 * time)
    direction = [np.cos(alpha) * np.cos(beta), np.sin(beta), np.sin(alpha) * np.cos(beta)]
    velocity = attitude.apply(speed[:, None] * np.column_stack(direction))
    wind = np.zeros_like(velocity)
    if has_gps:
        wind[:, :2] = (ground - velocity)[:, :2].mean(0)
    return Path(time, velocity + wind, attitude, altitude_at(log, time), wind)
