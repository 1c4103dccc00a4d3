"""The vanes' delay in turbulence, where kinematics hardly show it and the aircraft shows it well.

A gust reaches a vane and the accelerometer at once, whatever the derivatives are.
"""

import dataclasses

import numpy as np

from jaxsim.airframe.fitted import Estimate
from jaxsim.estimate.estimator import Estimator, Guess
from jaxsim.logs.kinematics.check import LogCheck
from jaxsim.logs.kinematics.flaws import SENSORS

DELAY = "delay.vanes"

_GUSTY = 0.1  # m/s
_WELL_KNOWN = 0.005  # s, as a standard deviation
_REACH = 0.2  # s
_DECISIVE = 25.0  # χ²


def better_vane_delay(estimator: Estimator, guess: Guess, found: Estimate | None) -> float | None:
    """s, if the gusts say clearly that it is not the one that the check `found`."""
    turbulence = np.sqrt(estimator.noise.parted(guess.noise.variances)[2])
    columns = [index for index, name in enumerate(estimator.names) if name in SENSORS["vanes"]]
    if found is None or found.std < _WELL_KNOWN or turbulence < _GUSTY or not columns:
        return None
    record = estimator.record
    linear = estimator.linearise(guess, parameters=False)
    read = record.measured[:, estimator.used[columns]]
    # Whole readings, since shifting by less would smooth their noise and so seem better.
    interval = float(np.median(np.diff(record.time[np.isfinite(read[:, 0])])))
    count = round(_REACH / interval) + 1
    changes = np.repeat(linear.misfit[..., None], 2 * count + 1, -1)
    pieces = record.first.cumsum()
    for column, values in zip(columns, read.T, strict=True):
        for piece in np.unique(pieces):
            nodes = np.flatnonzero(np.isfinite(values) & (pieces == piece))
            later = (np.arange(len(nodes))[:, None] + np.arange(-count, count + 1)).clip(
                0, len(nodes) - 1
            )
            changes[nodes, guess.flight.shape[1] + column] += (
                values[nodes, None] - values[nodes[later]]
            )
    misfit = (linear.filter.innovations(changes) ** 2).sum((0, 1))
    best = misfit[1:-1].argmin() + 1
    before, least, after = misfit[best - 1 : best + 2]
    if min(before, after) < least:
        return None
    between = 0.5 * (before - after) / (before - 2 * least + after)
    gain = misfit[count] - least + 0.25 * (before - after) * between
    shift = (best - count + between) * interval
    return found.value + shift if gain > _DECISIVE and abs(shift) > _WELL_KNOWN else None


def as_estimated(check: LogCheck) -> LogCheck:
    """A check that was given that delay, with its uncertainty put back."""
    covariance = check.covariance.copy()
    index = list(check.calibration).index(DELAY)
    covariance[index, index] = _WELL_KNOWN**2
    calibration = check.calibration | {DELAY: check.calibration[DELAY]._replace(std=_WELL_KNOWN)}
    return dataclasses.replace(check, calibration=calibration, covariance=covariance)
