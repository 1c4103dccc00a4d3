"""What ties a flight path to a log: one equation of each kind for each step of the clock."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy

from jaxsim.airframe.instruments import RATES, SPECIFIC_FORCE, WRAPPING
from jaxsim.logs.kinematics.calibration import Unknown, nominal
from jaxsim.logs.kinematics.flaws import SENSOR_OF, WINDS
from jaxsim.logs.kinematics.path import (
    ALTITUDE,
    STATES,
    TURN,
    USUAL_ALPHA,
    VELOCITY,
    WIND,
    Output,
    Path,
    crossing,
    guessed_airspeed,
    outputs_of,
)
from jaxsim.logs.series import Log, wrapped
from jaxsim.model.atmosphere import GRAVITY

# What stands in for a sensor that is missing. Each is a standard deviation that holds for a time
# in s, so that it steers the path only as far as nothing else does.
_STAND_INS = {
    "gyro": (0.3, 0.5),
    "accelerometer": (3.0, 0.5),
    "attitude": (0.5, 2.0),
    "vanes": (0.015, 1.0),
}
_WINDS = ((10.0, 60.0), (10.0, 60.0), (1.0, 30.0))  # the same, for north, east and down
_GUESSED_SPEED = 0.07  # the standard deviation of its logarithm
_KNOWN_WIND = 0.05  # m/s, in their place where the user has fixed it
_CLIMB_SLACK = 0.01  # m/s
_LONGEST_SILENCE = 2.0  # s: after it a sensor counts as missing
# Without vanes, α follows the lift and β the side force, by factors in rad per g that are fitted.
FLOW_UNKNOWNS = (
    Unknown("flow.alpha", USUAL_ALPHA, 0.05, 0.05),
    Unknown("flow.alpha_per_g", 0.07, 0.07, 0.07),
    Unknown("flow.beta_per_g", -0.7, 0.7, 0.7),
)


class Equation(NamedTuple):
    """Arrays are over the steps, in the unit of what is equated."""

    noise: str  # the name of its noise level; empty if `weight` holds that too
    misfit: np.ndarray  # what is read, less what the path gives
    weight: np.ndarray  # 0 where it does not hold
    slopes: np.ndarray  # (steps, 2 × STATES): of what the path gives, in the states at both ends
    columns: Mapping[str, np.ndarray] = {}  # and in the unknowns


class Readings:
    """A log, made ready for many passes."""

    def __init__(self, log: Log, usual_speed: float, datum: float) -> None:
        """`datum` is the altitude in m that a barometer's scale leaves as it is."""
        self.log = log
        self.usual_speed = usual_speed
        self.datum = datum
        self.series = {
            name: series.unwrapped() if name in WRAPPING else series
            for name, series in log.series.items()
            if name in SENSOR_OF and len(series.time) > 2
        }
        self.integrals = {
            name: scipy.interpolate.Akima1DInterpolator(*series, method="makima").antiderivative()
            for name, series in self.series.items()
            if name in (*RATES, *SPECIFIC_FORCE)
        }

    def covers(self, name: str, time: np.ndarray, longest_gap: float) -> np.ndarray:
        """Whether each time lies between two readings that are close enough."""
        if name not in self.series:
            return np.zeros(len(time), bool)
        times = self.series[name].time
        gaps = np.diff(times, prepend=-np.inf, append=np.inf)
        return gaps[np.searchsorted(times, time)] <= longest_gap


def position_of(values: Mapping[str, float], sensor: str) -> np.ndarray:
    return np.array([values.get(f"{sensor}.{axis}", 0.0) for axis in "xyz"])


def calibration_of(values: Mapping[str, float], channel: str) -> tuple[float, float, float]:
    """Its delay, scale and bias."""
    names = (f"delay.{SENSOR_OF[channel]}", f"scale.{channel}", f"bias.{channel}")
    delay, scale, bias = (values.get(name, nominal(name)) for name in names)
    return delay, scale, bias


def _middle(values: np.ndarray) -> np.ndarray:
    return 0.5 * (values[1:] + values[:-1])


def _stand_in(misfit: Any, slopes: np.ndarray, std: float, lasting: float, step: float) -> Equation:
    return Equation("", misfit, np.full(len(slopes), np.sqrt(step / lasting) / std), slopes)


def _reading(
    name: str,
    values: Mapping[str, float],
    read: Any,
    weight: Any,
    truth: Any,
    trend: Any,
    slopes: Any,
) -> Equation:
    _, scale, bias = calibration_of(values, name)
    misfit = read - scale * truth - bias
    columns = {f"scale.{name}": truth, f"bias.{name}": np.ones(len(truth))}
    if name not in RATES:  # the path is on the gyro's clock
        columns |= {f"delay.{SENSOR_OF[name]}": -scale * trend, "delay.gyro": scale * trend}
    return Equation(
        name, wrapped(misfit) if name in WRAPPING else misfit, weight, scale * slopes, columns
    )


def _lateness(values: Mapping[str, float], name: str) -> float:
    return calibration_of(values, name)[0] - values.get("delay.gyro", 0.0)


def _inertial(path: Path, readings: Readings, values: Mapping[str, float]) -> Iterator[Equation]:
    """The gyros' and accelerometers' means over a step give the change of attitude and velocity."""
    step = path.step
    to_body = _middle(path.attitude.as_matrix()).mT
    felt = np.diff(path.velocity, axis=0) / step - [0, 0, GRAVITY]
    truths = np.hstack([path.mean_rates, np.einsum("kij,kj->ki", to_body, felt)])
    slopes = np.zeros((len(felt), 6, 2, STATES))
    change = to_body[:, :, None] * np.array([[-1], [1]]) / step
    slopes[:, :3, :, TURN] = change
    slopes[:, 3:, :, VELOCITY] = change
    slopes[:, 3:, :, TURN] = 0.5 * (to_body @ crossing(felt))[:, :, None]
    for index, name in enumerate((*RATES, *SPECIFIC_FORCE)):
        truth = truths[:, index]
        own = slopes[:, index].reshape(len(truth), -1)
        known = np.zeros(len(truth), bool)
        if series := readings.series.get(name):
            time = path.time + _lateness(values, name)
            known = readings.covers(name, _middle(time), max(3.5 * series.interval, 0.1))
            inside = time.clip(series.time[0], series.time[-1])
            read = np.diff(readings.integrals[name](inside)) / np.diff(inside).clip(1e-9)
            read = np.where(known, read, truth)
            yield _reading(name, values, read, known * 1.0, truth, np.gradient(read, step), own)
        usual = -GRAVITY * (name == "az_m_s2")
        stand_in = _stand_in(usual - truth, own, *_STAND_INS[SENSOR_OF[name]], step)
        if not known.all():
            yield stand_in._replace(weight=stand_in.weight * ~known)


def _sampled(
    name: str, output: Output, path: Path, readings: Readings, values: Mapping[str, float]
) -> Equation:
    """Each reading against the path at its own time. Those within one step are averaged."""
    steps = len(path.time) - 1
    time, read = readings.series[name]
    place = (time - _lateness(values, name) - path.time[0]) / path.step
    inside = (place >= 0) & (place < steps)
    index = place[inside].astype(int)
    count = np.bincount(index, minlength=steps)
    share = np.bincount(index, place[inside] - index, steps) / count.clip(1)
    read = np.bincount(index, read[inside], steps) / count.clip(1)
    datum = readings.datum * (name == "altitude_m")

    def between(at_nodes: np.ndarray) -> np.ndarray:
        return (at_nodes[:-1].T + share * np.diff(at_nodes, axis=0).T).T

    # Nothing else times a gust, so the wind's part of the trend says nothing of a delay.
    gusts = np.einsum("ki,ki->k", output.slopes[:, WIND], np.gradient(path.wind, axis=0))
    trend = between(np.gradient(output.values) - gusts) / path.step
    slopes = np.hstack(
        [output.slopes[:-1] * (1 - share[:, None]), output.slopes[1:] * share[:, None]]
    )
    weight = np.sqrt(count)
    if name in ("roll_rad", "yaw_rad"):  # near the vertical they swing about and say little
        weight = weight * (3 / np.linalg.norm(output.slopes[1:], axis=1)).clip(0, 1) ** 2
    found = _reading(
        name, values, read - datum, weight, between(output.values) - datum, trend, slopes
    )
    arm = calibration_of(values, name)[1] * between(output.arm_slopes)
    by_arm = {f"accelerometer.{axis}": x for axis, x in zip("xyz", arm.T, strict=True)}
    return found._replace(columns={**found.columns, **by_arm})


def _missing(
    outputs: Mapping[str, Output], path: Path, readings: Readings, values: Mapping[str, float]
) -> Iterator[Equation]:
    """Stand-ins for the attitude and the vanes."""
    time = path.time[1:]
    speed = outputs["airspeed_m_s"].values[1:]

    def lacks(name: str) -> bool:
        return bool(readings.covers(name, time, _LONGEST_SILENCE).mean() < 0.8)

    def load(name: str) -> np.ndarray:
        """In g, as it would be at the usual speed."""
        if name not in readings.series:
            return 0 * time - (name == "az_m_s2")
        force = readings.series[name].thinned(path.step).at(time)
        force = scipy.ndimage.uniform_filter1d(force, 5, mode="nearest")
        return force / GRAVITY * (readings.usual_speed / speed).clip(0.3, 3) ** 2

    def near(name: str, wanted: Any, **columns: np.ndarray) -> Equation:
        std, lasting = _STAND_INS[SENSOR_OF[name]]
        slopes = np.pad(outputs[name].slopes[1:], ((0, 0), (STATES, 0)))
        misfit = wanted - outputs[name].values[1:]
        misfit = wrapped(misfit) if name in WRAPPING else misfit
        found = _stand_in(misfit, slopes, std, lasting, path.step)
        return found._replace(columns={f"flow.{key}": -x for key, x in columns.items()})

    yield from (near(name, 0.0) for name in ("roll_rad", "pitch_rad") if lacks(name))
    if lacks("alpha_rad"):
        lift = -load("az_m_s2") - 1
        wanted = values["flow.alpha"] + values["flow.alpha_per_g"] * lift
        yield near("alpha_rad", wanted, alpha=1 + 0 * lift, alpha_per_g=lift)
    if lacks("beta_rad"):
        side = load("ay_m_s2")
        yield near("beta_rad", values["flow.beta_per_g"] * side, beta_per_g=side)


def _continuity(path: Path, values: Mapping[str, float]) -> Iterator[Equation]:
    """The altitude follows the velocity. The wind is a random walk that stays near its usual."""
    steps = len(path.time) - 1
    step = path.step
    unit = np.eye(STATES)

    def slopes(here: np.ndarray, there: np.ndarray) -> np.ndarray:
        return np.broadcast_to(np.append(here, there), (steps, 2 * STATES))

    rising = unit[ALTITUDE] / step
    sinking = 0.5 * unit[VELOCITY][2]
    misfit = -np.diff(path.altitude) / step - _middle(path.velocity[:, 2])
    yield _stand_in(misfit, slopes(sinking - rising, sinking + rising), _CLIMB_SLACK, step, step)
    for name, wind, own, (std, lasting) in zip(WINDS, path.wind.T, unit[WIND], _WINDS, strict=True):
        yield Equation("wind", -np.diff(wind), np.full(steps, step**-0.5), slopes(-own, own))
        usual = values.get(name, 0.0) * (-1 if name == WINDS[2] else 1)
        std = _KNOWN_WIND if name in values else std
        yield _stand_in(usual - wind[1:], slopes(0 * own, own), std, lasting, step)


def _counterweight(
    airspeed: Output, path: Path, readings: Readings, bias: float | None
) -> Equation:
    """It pulls the log of the airspeed up by as much as the vanes' noise pulls it down.

    Where no pitot reads, it also holds it near a guess, the more firmly the larger that pull is.
    """
    speed = airspeed.values[1:]
    slopes = np.pad(airspeed.slopes[1:] / speed[:, None], ((0, 0), (STATES, 0)))
    time = path.time[1:]
    unread = ~readings.covers("airspeed_m_s", time, _LONGEST_SILENCE)
    unread &= unread.mean() > 0.1
    firmness = 1 + unread * (_GUESSED_SPEED**-2 + 30 * (len(speed) if bias is None else abs(bias)))
    misfit = 0 * speed
    if unread.any():
        guess = guessed_airspeed(readings.log, time, readings.usual_speed)
        if not unread.all():
            guess *= np.median((readings.series["airspeed_m_s"].at(time) / guess)[~unread]).clip(
                0.5, 2
            )
        misfit = unread * np.log(guess / speed)
    return Equation("", misfit + (bias or 0) / firmness, np.sqrt(firmness / len(speed)), slopes)


def equations_of(
    path: Path, readings: Readings, values: Mapping[str, float], speed_bias: float | None
) -> list[Equation]:
    outputs = outputs_of(path, position_of(values, "accelerometer"), position_of(values, "vanes"))
    sampled = (name for name in outputs if name in readings.series)
    return [
        *_inertial(path, readings, values),
        *(_sampled(name, outputs[name], path, readings, values) for name in sampled),
        *_missing(outputs, path, readings, values),
        *_continuity(path, values),
        _counterweight(outputs["airspeed_m_s"], path, readings, speed_bias),
    ]
