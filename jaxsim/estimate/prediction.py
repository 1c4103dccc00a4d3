"""Scoring a model on a log: flying it from the log's inputs alone."""

from typing import NamedTuple

import numpy as np

from jaxsim.airframe.instruments import WRAPPING
from jaxsim.estimate.estimator import Estimator
from jaxsim.estimate.record import Record, wrapped

_LEAD_IN = 1.0  # s of readings from which a stretch's first state is found
_PASSES = 4


class Prediction(NamedTuple):
    """By channel. The lead-in of each log is NaN in `predicted`, and is not scored."""

    r_squared: dict[str, float]
    rms_error: dict[str, float]
    measured: dict[str, np.ndarray]  # with `time_s`
    predicted: dict[str, np.ndarray]
    horizon_s: float


def _windows(record: Record, horizon: float) -> np.ndarray:
    """Each node's window in its stretch, from 0; negative in the lead-in."""
    since = np.concatenate([record.time[p] - record.time[p][0] for p in record.pieces])
    return np.floor((since - _LEAD_IN) / horizon + 1e-9)


def predict(fitted: Estimator, values: np.ndarray, record: Record, horizon: float) -> Prediction:
    """Each window starts from the state that the readings before it give, and sees no other."""
    window = _windows(record, horizon)
    restart = record.first | (np.diff(window, prepend=window[0]) != 0)
    tracker = Estimator(fitted.model.subject(fitted.model.numbers), record, fitted.parameters)
    tracker.values, tracker.noise.variances = values, fitted.noise.variances
    for _ in range(_PASSES):
        tracker.follow()
    outputs = tracker.model.fly(tracker.numbers(values), tracker.nodes(-np.inf), restart)
    outputs = np.where(window[:, None] < 0, np.nan, outputs + tracker.biases)

    measured, predicted = tracker.by_channel(record.measured), tracker.by_channel(outputs)
    r_squared, rms_error = {}, {}
    for name in list(measured)[1:]:
        scored = np.isfinite(measured[name]) & (window >= 0)
        if scored.sum() < 2:
            continue
        truth = measured[name][scored]
        error = predicted[name][scored] - truth
        if name in WRAPPING:
            truth, error = np.unwrap(truth), wrapped(error)
        rms_error[name] = float(np.sqrt(np.mean(error**2)))
        r_squared[name] = float(1 - np.mean(error**2) / truth.var()) if truth.var() else np.nan
    return Prediction(r_squared, rms_error, measured, predicted, horizon)
