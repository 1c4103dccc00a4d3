"""Scoring a model on a log: flying it from the log's inputs alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsim.airframe.instruments import WRAPPING
from jaxsim.estimate.estimator import Estimator, LostTrack
from jaxsim.estimate.noise import Levels
from jaxsim.logs.series import wrapped

_LEAD_IN = 1.0  # s of readings from which a piece's first state is found

Columns = dict[str, np.ndarray]


class Prediction(NamedTuple):
    """By channel. The lead-in of each log is NaN in `predicted`, and is not scored."""

    r_squared: dict[str, float]
    rms_error: dict[str, float]
    measured: Columns  # with `time_s`, and corrected for the sensors' flaws
    predicted: Columns
    horizon_s: float


class Flown(NamedTuple):
    measured: Columns
    predicted: Columns
    scored: np.ndarray


@np.errstate(all="ignore")  # a poor model may diverge, and its score then says so
def flown(estimator: Estimator, values: np.ndarray, noise: Levels, horizon: float) -> Flown:
    """Each window starts from the state that the readings before it give, and sees no other."""
    record = estimator.record
    since = np.concatenate([piece.step * np.arange(piece.size) for piece in record.pieces])
    window = np.floor((since - _LEAD_IN) / horizon + 1e-9)
    restart = record.first | (np.diff(window, prepend=window[0]) != 0)
    outputs = np.full((len(since), len(estimator.used)), np.nan)
    try:
        guess = estimator.followed(estimator.followed(estimator.start(noise, values)))
    except LostTrack:
        pass
    else:
        nodes = estimator.nodes(guess)
        model = estimator.unknowns.model
        true = model.fly(estimator.unknowns.numbers(values), nodes, restart)[:, estimator.used]
        changes = np.diff(true, axis=0, append=true[-1:])
        changes = np.where(np.isin(estimator.names, WRAPPING), wrapped(changes), changes)
        changes = np.where(np.roll(restart, -1)[:, None], np.roll(changes, 1, 0), changes)
        read = estimator.read(values, true, changes / nodes.inputs.step[:, None])
        outputs[window >= 0] = read[window >= 0]

    def by_channel(table: np.ndarray) -> Columns:
        return {"time_s": record.time} | dict(zip(estimator.names, table.T, strict=True))

    return Flown(by_channel(record.measured[:, estimator.used]), by_channel(outputs), window >= 0)


@np.errstate(all="ignore")
def scored(parts: Sequence[Flown], horizon: float) -> Prediction:
    names = dict.fromkeys(name for part in parts for name in part.measured)

    def joined(tables: Sequence[Columns]) -> Columns:
        return {x: np.concatenate([t.get(x, np.nan * t["time_s"]) for t in tables]) for x in names}

    measured = joined([part.measured for part in parts])
    predicted = joined([part.predicted for part in parts])
    counts = np.concatenate([part.scored for part in parts])
    r_squared = {}
    rms_error = {}
    for name in list(names)[1:]:
        kept = np.isfinite(measured[name]) & counts
        if kept.sum() < 2:
            continue
        truth = measured[name][kept]
        error = predicted[name][kept] - truth
        if name in WRAPPING:
            truth = np.unwrap(truth)
            error = wrapped(error)
        rms_error[name] = float(np.sqrt(np.mean(error**2)))
        r_squared[name] = float(1 - np.mean(error**2) / truth.var()) if truth.var() else np.nan
    return Prediction(r_squared, rms_error, measured, predicted, horizon)
