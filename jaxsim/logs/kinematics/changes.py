"""A sensor whose bias steps, or starts to drift, in the middle of a log."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsim.airframe.instruments import WRAPPING
from jaxsim.logs.kinematics.calibration import Evidence, Unknown
from jaxsim.logs.kinematics.equations import Readings, calibration_of, equations_of
from jaxsim.logs.kinematics.flaws import SENSOR_OF, Flaw
from jaxsim.logs.kinematics.reconstruction import (
    Solution,
    chain_of,
    made_up_noise,
    reconstructed,
    weights_of,
)
from jaxsim.logs.kinematics.screening import roughness
from jaxsim.logs.series import Log, wrapped

# The least change that matters, in the channel's unit. Real sensors wander by less.
_LEAST = {"gyro": 0.01, "accelerometer": 0.5, "attitude": 0.04, "vanes": 0.015, "airspeed": 2.0}
_WANDER = 5.0  # times that, for a drift that a changing wind or a compass could give as well
_SIGNIFICANT = 6.0  # standard deviations, of the best of many onsets
_MARGINS = {"step": 1.0, "drift": 4.0}  # s of readings before and after
_MOST_CHANGES = 4
_PROBES = 16
_ONSETS = 15  # tried at once


def _shape(flaw: Flaw, time: np.ndarray) -> np.ndarray:
    since = time - (flaw.start_s or 0.0)
    return (since >= 0) * (since if flaw.kind == "drift" else 1.0)


def without_changes(log: Log, changes: Sequence[Flaw], margin: float = -1.0) -> Log:
    """And without the readings within `margin` s of a gyro's step, whose time is never exact."""
    series = dict(log.series)
    for change in changes:
        if own := series.get(change.channel):
            if change.sensor == "gyro" and change.kind == "step":
                own = own.where(np.abs(own.time - (change.start_s or 0.0)) > margin)
            series[change.channel] = own.with_values(
                own.values - change.size * _shape(change, own.time)
            )
    return log.with_series(series)


class _Search(NamedTuple):
    """A linear problem about one solution, in which changes are tried."""

    solution: Solution
    readings: Readings
    unknowns: Sequence[Unknown]
    earlier: Evidence

    def _time(self, channel: str) -> np.ndarray:
        """The middle of each step, on the channel's own clock."""
        path, values = self.solution[:2]
        late = calibration_of(values, channel)[0] - values.get("delay.gyro", 0.0)
        return path.time[1:] - 0.5 * path.step + late

    def _problem(self) -> tuple[list, np.ndarray, list[str], np.ndarray]:
        equations = equations_of(
            self.solution.path, self.readings, self.solution.values, self.solution.speed_bias
        )
        prior = np.diag([each.flawed**-2 for each in self.unknowns]) + self.earlier.information
        names = [each.name for each in self.unknowns]
        return equations, weights_of(equations, self.solution), names, prior

    def _kinds(self, channel: str) -> tuple[str, ...]:
        """A drift shows only against sensors that see the same thing by other means."""
        needs = {
            "accelerometer": ("north_m_s", "alpha_rad"),
            "airspeed": ("north_m_s",),
            "vanes": ("north_m_s",),
        }
        seen = all(name in self.readings.series for name in needs.get(SENSOR_OF[channel], ()))
        return ("step", "drift") if seen else ("step",)

    def likeliest(self) -> list[Flaw]:
        """For each channel and kind, a rough onset: where the misfit that follows adds up most."""
        equations, weights, names, prior = self._problem()
        chain = chain_of(equations, weights, names, made_up_noise(weights, _PROBES))
        count = len(names)
        products = chain.products(count)
        fitted = np.linalg.solve(products[:, :count] + prior, products[:, count:])
        left = chain.fitted(np.vstack([-fitted, np.eye(_PROBES + 1)]))[1]
        found = []
        for row, name in enumerate(each.noise for each in equations):
            if SENSOR_OF.get(name) not in _LEAST or not weights[:, row].any():
                continue
            time = self._time(name)
            first, last = time[weights[:, row] > 0][[0, -1]]
            sums = left[:, row] * weights[:, row, None]
            for kind in self._kinds(name):
                inside = (time > first + _MARGINS[kind]) & (time < last - _MARGINS[kind])
                sums = np.cumsum(sums[::-1], 0)[::-1]
                score = inside * sums[:, 0] ** 2 / ((sums[:, 1:] ** 2).mean(1) + 1e-30)
                if score.max() > (0.5 * _SIGNIFICANT) ** 2:
                    found.append(
                        Flaw(kind, SENSOR_OF[name], name, 0.0, float(time[score.argmax()]))
                    )
        return found

    def sized(self, trials: Sequence[Flaw]) -> list[tuple[float, Flaw]]:
        """Each on its own: how many standard deviations it is from none, and it with its size."""
        equations, weights, names, prior = self._problem()
        rows = [each.noise for each in equations]
        columns = np.zeros((*weights.shape, len(trials)))
        for index, trial in enumerate(trials):
            row = rows.index(trial.channel)
            columns[:, row, index] = weights[:, row] * _shape(trial, self._time(trial.channel))
        count = len(names)
        products = chain_of(equations, weights, names, columns).products(count + 1 + len(trials))
        across = products[:count, count:]
        left = products[count:, count:] - across.T @ np.linalg.solve(
            products[:count, :count] + prior, across
        )
        information = np.diag(left)[1:].clip(1e-12)
        sizes = left[0, 1:] / information
        return [
            (abs(size) * np.sqrt(each), trial._replace(size=float(size)))
            for trial, size, each in zip(trials, sizes, information, strict=True)
        ]

    def refined(self, change: Flaw, reach: float) -> tuple[float, Flaw]:
        """With its onset moved by up to `reach` s, to within a step."""
        time = self._time(change.channel)
        while True:
            onsets = ((change.start_s or 0.0) + np.linspace(-reach, reach, _ONSETS)).clip(
                time[1], time[-2]
            )
            trials = [change._replace(start_s=float(x)) for x in onsets]
            significance, change = max(self.sized(trials), key=lambda each: each[0])
            reach *= 2 / (_ONSETS - 1)
            if reach < self.solution.path.step:
                return significance, change

    def matters(self, significance: float, change: Flaw) -> bool:
        reached = change.size * _shape(change, self.solution.path.time[-1:])[0]
        noise = roughness(change.channel, self.readings.series[change.channel])
        least = max(_LEAST[change.sensor], 4 * noise)
        if change.kind == "drift" and change.channel not in self.readings.integrals:
            least *= _WANDER
        # One that is best started with the log is something else, that was there all along.
        since = (change.start_s or 0.0) - self.solution.path.time[0]
        return (
            since > 0.5 * _MARGINS[change.kind]
            and significance > _SIGNIFICANT
            and abs(reached) > least
        )

    def at_its_jump(self, change: Flaw) -> Flaw | None:
        """A sharp gust moves a vane too, but not all the way from one reading to the next."""
        if change.sensor == "gyro" or change.kind == "drift":
            return change
        series = self.readings.log.series[change.channel]
        onset = change.start_s or 0.0
        time, values = series.between(onset - 2 * series.interval, onset + 2 * series.interval)
        jumps = (
            wrapped(np.diff(values)) if change.channel in WRAPPING else np.diff(values)
        ) / change.size
        if series.interval > 0.11 or jumps.max(initial=0) < 0.6:
            return None
        return change._replace(start_s=float(time[jumps.argmax() + 1]))


def with_changes_found(
    solution: Solution, readings: Readings, unknowns: Sequence[Unknown], earlier: Evidence
) -> tuple[Solution, list[Flaw]]:
    """One at a time, the most significant first."""

    def less(change: Flaw) -> Readings:
        return Readings(
            without_changes(readings.log, [change]), readings.usual_speed, readings.datum
        )

    found: list[Flaw] = []
    for _ in range(_MOST_CHANGES):
        search = _Search(solution, readings, unknowns, earlier)
        rough = search.likeliest()
        trials = sorted(search.sized(rough), key=lambda each: -each[0]) if rough else []
        strong = [x for z, x in trials if search.matters(1.2 * z, x._replace(size=1.5 * x.size))]
        refined = sorted((search.refined(x, 2.0) for x in strong[:3]), key=lambda each: -each[0])
        kept = (search.at_its_jump(x) for z, x in refined if search.matters(z, x))
        if (change := next(filter(None, kept), None)) is None:
            break
        # The noise levels had swollen to take it in. Once they are back, it shows more sharply.
        for _ in range(_MOST_CHANGES):
            solution = reconstructed(solution._replace(trust={}), less(change), unknowns, earlier)
            search = _Search(solution._replace(trust={}), readings, unknowns, earlier)
            onset = change.start_s or 0.0
            if change.sensor == "gyro" or change.kind == "drift":
                change = search.refined(change, 2.0)[1]
            else:
                change = search.sized([change])[0][1]
            if abs((change.start_s or 0.0) - onset) < 0.2:
                break
        readings = less(change)
        solution = reconstructed(solution, readings, unknowns, earlier)
        found.append(change)
    return solution, found
