"""Noise levels of the sensors and of the flight, by maximum likelihood."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.instruments import instruments
from jaxsim.estimate.guess import has_gps, start_std
from jaxsim.estimate.kalman import Scores
from jaxsim.estimate.model import component_rows, state_rows
from jaxsim.estimate.record import Inputs, Record, output_names
from jaxsim.logs.kinematics.flaws import WINDS
from jaxsim.logs.kinematics.screening import roughness
from jaxsim.logs.series import Series
from jaxsim.model.actuators import Actuator
from jaxsim.model.assembly import state_variables

TURBULENCE = "turbulence_m_s"
# What holds an aircraft level differs between flights and drifts within one, with its balance, its
# linkages and its battery. Both are standard deviations, in rad or as a share of the throttle.
TRIM_SHIFT = "trim_shift"
TRIM_DRIFT = "trim_drift"  # in 1 s

_LEAST_NOISE = 0.1  # of the usual: below it, the model's own rounding would pass for a signal
_LEAST_ROUGHNESS = 0.7  # of a channel's: a filter that trusts it more chases every reading
# Random walks of the state, in its unit per √s: the level to start from, and the least.
_PROCESS_NOISE = {
    "altitude": (0.3, 0.02),
    "velocity": (0.1, 0.003),
    "attitude": (3e-4, 2e-5),
    "rates": (0.02, 3e-4),
    "wind": (0.03, 0.002),
    "trims": (0.001, 1e-5),
}
_TRIM_SHIFT = (0.01, 1e-5)
_MOST_TRIM_DRIFT = 0.005  # what is faster is turbulence, which an autopilot answers
_MOST_TRIM_SHIFT = 0.05
_TRIM_MEMORY = 10.0  # s of drift, by which a piece's first trim is in doubt
_TURBULENCE = (0.5, 0.005)  # m/s, likewise


def usual_noise(aircraft: Aircraft) -> np.ndarray:
    kinds = instruments(aircraft.surface_names).values()
    typical = {name: kind.typical_noise for kind in kinds for name in kind.channels}
    return np.array([typical[name] for name in output_names(aircraft)])


class Levels(NamedTuple):
    """Variances of the readings, each state's random walk, the trim's shift and the turbulence."""

    variances: np.ndarray
    pace: np.ndarray | float = 1.0  # of each one's next change
    previous: np.ndarray | float = 0.0  # its last change that was asked for, as a logarithm
    unsettled: float = np.inf  # the χ² that the worst of them was from its best


class NoiseModel:
    """What is noisy in a record. `known` may fix the wind, or anything that `named` gives."""

    def __init__(self, aircraft: Aircraft, record: Record, known: Mapping[str, float]) -> None:
        self._rows = state_rows(aircraft)
        self._last = record.last
        self._usual = usual_noise(aircraft)
        self._start = start_std(aircraft, record) ** 2
        rows = component_rows(aircraft)
        self._angles = [rows[Actuator(surface).angle] for surface in aircraft.surfaces]
        self._lags = np.array([float(surface.lag) for surface in aircraft.surfaces])

        process = np.zeros((len(self._start), 2))
        for name, levels in _PROCESS_NOISE.items():
            process[self._rows[name]] = levels
        for each in state_variables(aircraft):
            process[rows[each.name]] = each.process_noise
        for row, name in enumerate(WINDS, self._rows["wind"].start):
            if name in known or (name != WINDS[2] and not has_gps(aircraft, record.measured)):
                process[row] = self._start[row] = 0
        given = np.any([(x.commanded | x.imposed).any(0) for x in record.pieces], 0)
        given[len(aircraft.surfaces) + len(aircraft.engines) :] = False
        self._trims = self._rows["trims"].start + np.flatnonzero(given)
        process[self._rows["trims"]] *= given[:, None]
        columns = zip(output_names(aircraft), record.measured.T, strict=True)
        rough = [roughness(name, Series(record.time, x).with_values(x)) for name, x in columns]
        least = np.maximum(_LEAST_NOISE * self._usual, _LEAST_ROUGHNESS * np.array(rough))
        readings = np.column_stack([rough, least])
        self._first, self._least = np.vstack([readings, process, _TRIM_SHIFT, _TURBULENCE]).T ** 2
        self._most = np.where(self._first + self._least > 0, np.inf, 0)
        self._most[len(rough) + self._trims] = _MOST_TRIM_DRIFT**2
        self._most[-2] = _MOST_TRIM_SHIFT**2
        self._places: dict[str, Any] = {
            f"noise.{name}": index for index, name in enumerate(output_names(aircraft))
        }
        self._places |= {TURBULENCE: -1, TRIM_SHIFT: -2, TRIM_DRIFT: len(rough) + self._trims}
        self._read = np.isfinite(record.measured).any(0)
        for name, index in self._places.items():
            if name in known:
                self._least[index] = self._most[index] = max(known[name], 1e-6) ** 2

    def named(self, levels: Levels) -> dict[str, float]:
        """Standard deviations. Of the trims' drifts, the largest."""
        shown = itertools.compress(self._places.items(), [*self._read, True, True, True])
        return {name: float(np.max(levels.variances[x], initial=0) ** 0.5) for name, x in shown}

    def levels(self, variances: np.ndarray) -> Levels:
        return Levels(variances.clip(self._least, self._most))

    def for_a_rough_model(self) -> Levels:
        """No turbulence, and no sensor better than a usual one."""
        readings, process, _ = self.parted(self._first)
        return self.levels(
            np.concatenate([np.maximum(readings, self._usual**2), process, [self._first[-2], 0]])
        )

    def for_still_air(self) -> Levels:
        """Usual sensors, and the least for all else."""
        return self.levels(np.pad(self._usual**2, (0, len(self._start) + 2)))

    def parted(self, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Of the readings, the random walks and the turbulence."""
        return variances[: len(self._usual)], variances[len(self._usual) : -2], variances[-1]

    def process_covariance(self, levels: Levels, inputs: Inputs, gusts: np.ndarray) -> np.ndarray:
        """Of each step. `gusts` is (nodes, states, draws): what the air's draws do to it."""
        _, process, turbulence = self.parted(levels.variances)
        step = inputs.step[:, None]
        diagonal = process * step
        # A command that bends between two samples is not known there.
        bend = np.abs(np.diff(inputs.slopes, axis=0, prepend=0, append=0))
        unknown = np.minimum(bend[1:], bend[:-1]) * step * inputs.commanded
        diagonal[:, self._angles] += (0.3 * unknown[:, : len(self._lags)] * step / self._lags) ** 2
        diagonal[self._last] = self._start
        shift = levels.variances[-2] + _TRIM_MEMORY * process[self._trims]
        diagonal[np.ix_(self._last, self._trims)] = shift
        diagonal[self._last, self._rows["turbulence"]] = turbulence
        covariance = (gusts * turbulence) @ gusts.mT
        np.einsum("kii->ki", covariance)[:] += diagonal
        return covariance

    def refitted(self, levels: Levels, inputs: Inputs, scores: Scores) -> Levels:
        """Each variance scaled by seen over expected."""
        step = inputs.step * ~self._last
        shifts = scores.states[:, self._last][..., self._trims].sum((1, 2))
        seen, expected = np.column_stack(
            [scores.readings, step @ scores.states, shifts, scores.shaped]
        )
        # The degrees of freedom that a noise takes up. With next to none, the log cannot size it.
        freedom = expected * levels.variances
        wanted = np.log((seen * levels.variances + 1e-3).clip(1e-9) / (freedom.clip(0) + 1e-3))
        # This rule alone nears a variance of zero slowly, so it speeds up while it keeps its way.
        pace = np.where(wanted * levels.previous > 0, np.minimum(1.5 * levels.pace, 3), 1)
        change = np.clip(wanted * np.where(wanted < 0, pace, np.sqrt(pace)), -3, 4)
        variances = (levels.variances * np.exp(change)).clip(self._least, self._most)
        free = np.where(wanted > 0, variances < self._most, variances > self._least)
        return Levels(variances, pace, wanted, float(np.max(free * freedom * wanted**2)))
