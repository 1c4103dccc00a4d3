"""The sensors' delays, scales and biases: what is expected of each, and what a log makes of it.

A reading is `scale × truth(time − delay) + bias`. Most sensors are nearly right and a few are far
off, so each number has a narrow prior or, at odds against, a wide one.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from jaxsim.airframe.fitted import Estimate
from jaxsim.logs.kinematics.flaws import SENSOR_OF, SENSORS, Flaw

# Standard deviations: of a sound sensor, and of a flawed one.
_DELAYS = {  # s
    "gyro": (0.0001, 0.05),  # a sound one is the clock of all the others
    "accelerometer": (0.002, 0.05),
    "attitude": (0.005, 0.1),
    "vanes": (0.01, 0.15),
    "airspeed": (0.02, 0.2),
    "position": (0.05, 0.3),
    "gps_velocity": (0.03, 0.2),
}
_SCALES = {
    "gyro": (0.01, 0.2),
    "accelerometer": (0.01, 0.1),
    "vanes": (0.02, 0.3),
    "airspeed": (0.02, 0.2),
    "position": (0.03, 0.1),  # a barometer counts too few metres on a hot day
}
BIASES = {  # in the channel's unit
    "gyro": (0.003, 0.03),
    "accelerometer": (0.1, 0.7),
    "attitude": (0.005, 0.05),
    "vanes": (0.01, 0.07),
    "airspeed": (0.5, 3.0),
}
_ARM = (0.02, 0.2)  # of the span
_LONGEST_ARM = 3.0  # times the second of those
_WORST_SCALE = 2.5  # times too much or too little
_MEASURED = 0.4  # of a flawed sensor's standard deviation: a flaw must be known as well as this
_ODDS = 20.0  # against any one flaw
_SIGNIFICANT = 4.0  # standard deviations
_LEAST_DELAY = 0.01  # s, that matters
_LARGE = 3.0  # times a sound sensor's standard deviation


class Unknown(NamedTuple):
    name: str
    expected: float
    sound: float  # standard deviation about `expected`; 0 if it is fixed
    flawed: float


class Evidence(NamedTuple):
    """−2 log likelihood of the unknowns x, as `x·information·x − 2 pull·x`."""

    information: np.ndarray
    pull: np.ndarray

    @staticmethod
    def none(count: int) -> "Evidence":
        return Evidence(np.zeros((count, count)), np.zeros(count))

    def plus(self, other: "Evidence", times: float = 1) -> "Evidence":
        return Evidence(*(own + times * more for own, more in zip(self, other, strict=True)))

    def widened(self, covariance: np.ndarray | None) -> "Evidence":
        """With this added to the covariance of what it says."""
        if covariance is None:
            return self
        thinning = np.linalg.inv(np.eye(len(self.pull)) + self.information @ covariance)
        information = thinning @ self.information
        return Evidence(0.5 * (information + information.T), thinning @ self.pull)


def lasts_one_flight(name: str) -> bool:
    """Inertial sensors take up a new bias each time that they are switched on."""
    kind, _, channel = name.partition(".")
    return kind == "bias" and SENSOR_OF.get(channel) in ("gyro", "accelerometer", "attitude")


def nominal(name: str) -> float:
    """Its value if nothing is wrong."""
    return 1.0 if name.startswith(("scale.", "servo_gain.")) else 0.0


def unknowns_of(channels: Collection[str], span: float) -> list[Unknown]:
    """For a log with these channels, of an aircraft of about this span in m."""
    sensors = [name for name, own in SENSORS.items() if set(own) & set(channels)]
    widths = {f"delay.{name}": _DELAYS[name] for name in sensors}
    if "gyro" not in sensors:
        widths["delay.attitude"] = (0.0, 0.0)  # one clock must be the true one
    for kind, table in (("scale", _SCALES), ("bias", BIASES)):
        own = (name for name in SENSOR_OF if name in channels and SENSOR_OF[name] in table)
        widths |= {f"{kind}.{name}": table[SENSOR_OF[name]] for name in own}
    for force, vane in (("ax_m_s2", "alpha_rad"), ("ay_m_s2", "beta_rad")):
        if force in channels and vane not in channels:  # then errors of attitude would pass for it
            widths[f"scale.{force}"] = (_SCALES["accelerometer"][0],) * 2
    if "north_m_s" not in channels:
        widths.pop("bias.yaw_rad", None)
    if "accelerometer" in sensors:
        widths |= {f"accelerometer.{axis}": (_ARM[0] * span, _ARM[1] * span) for axis in "xyz"}
    if "vanes" in sensors:
        # Only their distance from the accelerometer shows, so it takes a drawing to place them.
        widths |= {f"vanes.{axis}": (0.0, 0.0) for axis in "xyz"}
    return [Unknown(name, nominal(name), *x) for name, x in widths.items()]


class _Hypothesis(NamedTuple):
    cost: float  # −2 log probability
    values: np.ndarray
    covariance: np.ndarray
    vague: bool  # whether it has a scale or a delay that the log hardly measures


def posterior(unknowns: Sequence[Unknown], evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """The values under the likeliest set of flaws, and a covariance that allows for its rivals."""
    expected, sound, flawed = np.array([each[1:] for each in unknowns]).reshape(-1, 3).T
    is_delay = np.array([each.name.startswith("delay.") for each in unknowns], bool)
    is_arm = np.array([each.name.startswith("accelerometer.") for each in unknowns], bool)
    is_scale = np.array([each.name.startswith("scale.") for each in unknowns], bool)
    pull = evidence.pull - evidence.information @ expected

    def weighed(wide: np.ndarray) -> _Hypothesis:
        std = sound + wide * (flawed - sound)
        scaled = evidence.information * std * std[:, None] + np.eye(len(std))
        covariance = np.linalg.inv(scaled) * std * std[:, None]
        change = covariance @ pull
        values = expected + change
        cost = np.linalg.slogdet(scaled)[1] - pull @ change + 2 * np.log(_ODDS) * wide.sum()
        # No sensor reads the future, and none lies outside the aircraft or reads next to nothing.
        absurd = is_delay & (values < 0) | is_arm & (np.abs(values) > _LONGEST_ARM * flawed)
        absurd |= is_scale & ~(np.abs(np.log(np.abs(values) + 1e-9)) < np.log(_WORST_SCALE))
        vague = wide & (is_scale | is_delay) & (np.diag(covariance) > (_MEASURED * flawed) ** 2)
        return _Hypothesis(
            np.inf if (wide & absurd).any() else cost, values, covariance, bool(vague.any())
        )

    wide = np.zeros(len(unknowns), bool)
    flips = np.eye(len(unknowns), dtype=bool)[flawed > sound]
    best = weighed(wide)
    while True:
        rivals = [weighed(wide ^ flip) for flip in flips]
        costs = np.array([np.inf if each.vague else each.cost for each in rivals])
        if not (costs < best.cost).any():
            break
        wide ^= flips[costs.argmin()]
        best = rivals[costs.argmin()]
    covariance = best.covariance.copy()
    for rival in rivals:
        chance = min(scipy.special.expit(0.5 * (best.cost - rival.cost)), 0.5)
        apart = rival.values - best.values
        # A rival with a flaw fewer is narrower, and must not narrow the answer.
        wider = np.trace(rival.covariance / sound**2) > np.trace(best.covariance / sound**2)
        covariance += chance * (
            np.outer(apart, apart) + wider * (rival.covariance - best.covariance)
        )
    return best.values, covariance


def flaws_in(calibration: Mapping[str, Estimate]) -> list[Flaw]:
    """The delays, scales and biases that are both certain and large enough to matter."""
    found = []
    for name, (value, std) in calibration.items():
        kind, _, subject = name.partition(".")
        table = {"delay": _DELAYS, "scale": _SCALES, "bias": BIASES}.get(kind, {})
        sensor = SENSOR_OF.get(subject, subject)
        if (
            std
            and sensor in table
            and abs(value - nominal(name))
            > max(_SIGNIFICANT * std, _LARGE * table[sensor][0], _LEAST_DELAY * (kind == "delay"))
        ):
            found.append(Flaw(kind, sensor, subject if subject != sensor else "", value))
    return found
