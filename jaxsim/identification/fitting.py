"""`fit`: any numbers of an aircraft or its damage, from logs, with a score on other data."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from scipy.sparse import csgraph

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.airframe.describe import require_flyable
from jaxsim.airframe.mass import inertia_fault
from jaxsim.checks import InputError, require_within
from jaxsim.identification.estimator import (
    Estimator,
    Instruments,
    Interval,
    Progress,
    instrument_parameters,
    make_subject,
)
from jaxsim.identification.log import Log, make_logs
from jaxsim.identification.parameters import choose, with_priors
from jaxsim.identification.prediction import Prediction, predict
from jaxsim.identification.record import make_record
from jaxsim.identification.regression import Quadratic, colour_of
from jaxsim.identification.selection import draw_within, interval_of

_MOST_PASSES = 40
_USUAL_PASSES = 10
_HELD_OUT = 0.25  # of each log, when no other data is given to score on
_INSEPARABLE = 0.95  # correlation


@dataclass(frozen=True)
class Fit:
    aircraft: Aircraft
    damage: Damage
    parameters: dict[str, Interval]
    start: dict[str, float]
    covariance: np.ndarray  # in the order of `parameters`, without the bounds
    ambiguous: list[list[str]]  # groups that the logs cannot tell apart
    undetermined: list[str]  # those that the logs say less about than their priors do
    converged: bool
    instruments: Instruments
    prediction: Prediction | None  # of the data that was not fitted
    prediction_before: Prediction | None  # the same, by the aircraft as it was given


def _posterior(estimator: Estimator, misfit: Quadratic) -> tuple[Quadratic, np.ndarray]:
    """With the priors, and the step to its least."""
    values = estimator.values
    whole = misfit.with_prior(values - estimator.start, estimator.spread)
    return whole, whole.best_step(estimator.low - values, estimator.high - values)


def _descend(estimator: Estimator, optimizer: Any, steps: int, sizes: np.ndarray) -> None:
    """First-order steps on χ² per reading, with each parameter in units of its own size."""
    memory = optimizer.init(np.zeros(len(sizes)))
    for _ in range(steps):
        regression = estimator.linearise()
        whole, count = _posterior(estimator, regression.quadratic)[0], regression.residual.size
        place = (estimator.values - estimator.start) / sizes
        update, memory = optimizer.update(2 * whole.slope * sizes / count, memory, place)
        wanted = estimator.values + np.asarray(update) * sizes
        estimator.take(wanted.clip(estimator.low, estimator.high) - estimator.values)


def settle(estimator: Estimator, sizes: np.ndarray, progress: Progress) -> tuple[Quadratic, bool]:
    """Gauss-Newton passes. Returns χ² about the values reached, and whether they settled."""
    pace, previous = 1.0, np.zeros(len(sizes))
    for done in range(_MOST_PASSES):
        regression = estimator.linearise()
        colour = colour_of(regression.after(_posterior(estimator, regression.quadratic)[1]))
        whole, step = _posterior(estimator, regression.discounted(colour))
        gain = whole.constant - whole.at(step)
        # Shorter steps while they swing to and fro, and none beyond a parameter's own size.
        pace = pace / 2 if step @ whole.curvature @ previous < 0 else min(1.5 * pace, 1)
        previous = step * pace / max(1, np.abs(step / sizes).max())
        unsettled = estimator.take(previous, noise_passes=2)
        progress(min(done + 1, _USUAL_PASSES - 1) / _USUAL_PASSES)
        if settled := gain < 0.1 * len(step) ** 0.5 and unsettled < 10:
            break
    return whole._replace(slope=whole.slope + whole.curvature @ previous), bool(settled)


def _intervals(estimator: Estimator, whole: Quadratic, covariance: np.ndarray) -> list[Interval]:
    count = len(covariance)
    values, low, high = (x[:count] for x in (estimator.values, estimator.low, estimator.high))
    unbounded = values - np.linalg.solve(whole.curvature, whole.slope)[:count]
    samples, log_weights = draw_within(unbounded, covariance, low, high, 4096)
    weights = np.exp(log_weights - log_weights.max())
    rows = zip(values, samples.T, low, high, strict=True)
    return [interval_of(value, drawn, weights, *bounds) for value, drawn, *bounds in rows]


def _split(logs: list[Log]) -> tuple[list[Log], list[Log]]:
    cuts = [np.quantile(log["time_s"], 1 - _HELD_OUT) for log in logs]
    fitted = [log.between(end=cut) for log, cut in zip(logs, cuts, strict=True)]
    return fitted, [
        log.between(np.nextafter(cut, np.inf)) for log, cut in zip(logs, cuts, strict=True)
    ]


def fit(
    aircraft: Aircraft,
    logs: Any,
    free: Any,
    *,
    test: Any = None,
    horizon: float = 5.0,
    damage: Damage | None = None,
    optimizer: Any = None,
    optimizer_steps: int = 30,
    progress: Progress | None = None,
) -> Fit:
    """Fit the parameters that `free` names to a log, or to a list of them.

    `free` is a list of names or patterns (`"Cl.*"`, `"mass"`, `"damage.section_loss.left_tip"`),
    or a mapping from them to any of `start`, `low`, `high` and a prior's `spread`. The result
    predicts the `test` logs from their inputs, `horizon` s at a time. Without them the last
    quarter of each log is kept back for that; `test=[]` fits everything and scores nothing. An
    optax `optimizer` takes its steps before Gauss-Newton finishes.
    """
    progress = progress or (lambda _: None)
    require_within("horizon", horizon, 0.1, 1e6, "use seconds")
    require_within("optimizer_steps", optimizer_steps, 0, 10_000)
    logs = make_logs(aircraft, logs)
    if test is None:
        logs, test = _split(logs)
    unscored = isinstance(test, list | tuple) and not test
    other = None if unscored else make_record(aircraft, make_logs(aircraft, test))
    record, subject = make_record(aircraft, logs), make_subject(aircraft, damage)
    chosen = with_priors(choose(subject, free))
    count, taken = len(chosen), {(each.leaf, each.entries) for each in chosen}
    others = [p for p in instrument_parameters(subject, record) if (p.leaf, p.entries) not in taken]
    estimator = Estimator(subject, record, chosen + others)
    sizes = np.array([*(each.size for each in chosen), *(10 * each.spread for each in others)])
    if optimizer is not None:
        _descend(estimator, optimizer, optimizer_steps, np.minimum(sizes, estimator.spread))
    whole, converged = settle(estimator, sizes, progress)

    fitted = estimator.model.subject(estimator.numbers(estimator.values))
    if fault := inertia_fault(fitted.aircraft.inertia):
        raise InputError(f"the fit ends at an impossible inertia ({fault}): bound it, or free less")
    require_flyable(fitted.aircraft, damage_or_intact(aircraft, fitted.damage))
    covariance = np.linalg.inv(whole.curvature)[:count, :count]
    spread, names = np.sqrt(np.diag(covariance)), [each.name for each in chosen]
    _, group = csgraph.connected_components(np.abs(covariance / spread / spread[:, None]) > _INSEPARABLE)
    groups = [[n for n, own in zip(names, group, strict=True) if own == g] for g in np.unique(group)]
    as_given = np.array([*(each.given for each in chosen), *estimator.values[count:]])
    predictions = [
        None if other is None else predict(estimator, values, other, horizon)
        for values in (estimator.values, as_given)
    ]
    progress(1.0)
    return Fit(
        *jax.device_put((fitted.aircraft, fitted.damage)),
        parameters=dict(zip(names, _intervals(estimator, whole, covariance), strict=True)),
        start={each.name: each.given for each in chosen},
        covariance=covariance,
        ambiguous=[members for members in groups if len(members) > 1],
        undetermined=[p.name for p, x in zip(chosen, spread, strict=True) if x > 0.7 * p.spread],
        converged=converged,
        instruments=estimator.instruments(),
        prediction=predictions[0],
        prediction_before=predictions[1],
    )
