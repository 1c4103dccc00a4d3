"""Noise levels of the sensors and of the flight, by maximum likelihood."""

import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.instruments import WRAPPING, instruments
from jaxsim.estimate.guess import start_spread
from jaxsim.estimate.kalman import Scores
from jaxsim.estimate.model import component_rows, state_rows
from jaxsim.estimate.record import MOTION, Record, output_names
from jaxsim.model.actuators import Actuator
from jaxsim.model.assembly import state_variables

# Per channel of `MOTION`, then for any surface.
_USUAL_BIAS = (0.0, 1.0, 0.01, 0.01, 0.01, 0.01, 0.0, *(0.005,) * 3, *(0.1,) * 3, 0.01)
_LEAST_NOISE = 0.1  # of the usual: below it, the model's own rounding would pass for a signal

# Random walks of the state, in its unit per √s: the level to start from, and the least.
_PROCESS_NOISE = {
    "altitude": (0.3, 0.02),
    "velocity": (0.1, 0.003),
    "attitude": (3e-4, 2e-5),
    "rates": (0.02, 3e-4),
}
_TURBULENCE = (0.5, 0.005)  # m/s, likewise


def usual_noise(aircraft: Aircraft) -> np.ndarray:
    kinds = instruments(aircraft.surface_names).values()
    typical = {name: kind.typical_noise for kind in kinds for name in kind.channels}
    return np.array([typical[name] for name in output_names(aircraft)])


def usual_bias(aircraft: Aircraft) -> np.ndarray:
    return np.array([*_USUAL_BIAS[: len(MOTION)], *_USUAL_BIAS[-1:] * len(aircraft.surfaces)])


def roughness(aircraft: Aircraft, record: Record) -> np.ndarray:
    """Each output's white noise, from its third differences alone."""
    levels = usual_noise(aircraft)
    for index, name in enumerate(output_names(aircraft)):
        values = record.measured[np.isfinite(record.measured[:, index]), index]
        if len(values) > 10:
            jerks = np.diff(np.unwrap(values) if name in WRAPPING else values, 3)
            levels[index] = np.median(np.abs(jerks)) / (0.6745 * np.sqrt(20))
    return np.maximum(levels, _LEAST_NOISE * usual_noise(aircraft))


class Noise:
    """Variances of the readings, then of each state's random walk, then of the turbulence."""

    def __init__(self, aircraft: Aircraft, record: Record) -> None:
        self._rows, self._record = state_rows(aircraft), record
        process = np.zeros((self._rows["turbulence"].stop, 2))
        for name, levels in _PROCESS_NOISE.items():
            process[self._rows[name]] = levels
        rows = component_rows(aircraft)
        for each in state_variables(aircraft):
            process[rows[each.name]] = each.process_noise
        readings = np.column_stack([roughness(aircraft, record), usual_noise(aircraft)])
        readings[:, 1] *= _LEAST_NOISE
        self.variances, self._least = np.vstack([readings, process, _TURBULENCE]).T ** 2
        self._outputs, self._start = len(readings), start_spread(aircraft, record) ** 2
        self._last = record.last
        self._pace, self._previous = np.ones_like(self._least), np.zeros_like(self._least)

        # A command that bends between two samples is not known there.
        inputs = record.inputs
        bend = np.abs(np.diff(inputs.slopes, axis=0, prepend=0, append=0))
        unknown = np.minimum(bend[1:], bend[:-1]) * inputs.step[:, None] * inputs.commanded
        lags = np.array([float(surface.lag) for surface in aircraft.surfaces])
        self._unsampled = np.zeros((len(inputs.step), len(process)))
        angles = [rows[Actuator(surface).angle] for surface in aircraft.surfaces]
        missed = 0.3 * unknown[:, : len(lags)] * inputs.step[:, None] / lags
        self._unsampled[:, angles] = missed**2

    @property
    def readings(self) -> np.ndarray:
        return self.variances[: self._outputs]

    @property
    def process(self) -> np.ndarray:
        return self.variances[self._outputs : -1]

    @property
    def turbulence(self) -> float:
        """m/s, root mean square."""
        return float(np.sqrt(self.variances[-1]))

    def assume_a_rough_model(self) -> None:
        """No turbulence, and no sensor better than a usual one."""
        usual = self._least[: self._outputs] / _LEAST_NOISE**2
        self.variances = np.concatenate(
            [np.maximum(self.readings, usual), self.process, self._least[-1:]]
        )

    def assume_still_air(self, readings: np.ndarray) -> None:
        """Take these standard deviations for the sensors, and the least for all else."""
        self.variances = np.append(readings**2, self._least[self._outputs :])

    def process_covariance(self, gusts: np.ndarray) -> np.ndarray:
        """Of each step. `gusts` is (nodes, states, draws): what the air's draws do to it."""
        diagonal = self.process * self._record.inputs.step[:, None] + self._unsampled
        diagonal[self._last] = self._start
        diagonal[self._last, self._rows["turbulence"]] = self.variances[-1]
        covariance = (gusts * self.variances[-1]) @ gusts.mT
        np.einsum("kii->ki", covariance)[:] += diagonal
        return covariance

    def update(self, scores: Scores) -> float:
        """Scale each variance by seen over expected. Returns how far from settled they were."""
        step = self._record.inputs.step * ~self._last
        seen, expected = np.column_stack([scores.readings, step @ scores.states, scores.shaped])
        # The degrees of freedom that a noise takes up. With next to none, the log cannot size it.
        freedom = expected * self.variances
        wanted = np.log((seen * self.variances + 1e-3).clip(1e-9) / (freedom.clip(0) + 1e-3))
        # This rule alone nears a variance of zero slowly, so it speeds up while it keeps its way.
        self._pace = np.where(wanted * self._previous > 0, np.minimum(1.5 * self._pace, 3), 1)
        self._previous = wanted
        change = np.clip(wanted * np.where(wanted < 0, self._pace, np.sqrt(self._pace)), -3, 4)
        self.variances = np.maximum(self.variances * np.exp(change), self._least)
        free = (wanted > 0) | (self.variances > self._least)
        return float(np.max(free * freedom * wanted**2))
