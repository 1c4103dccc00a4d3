"""`fit`: any numbers of an aircraft or its damage, from logs, with a score on other data."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import scipy

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.airframe.describe import require_flyable
from jaxsim.airframe.mass import inertia_fault
from jaxsim.arguments import checked
from jaxsim.checks import InputError, require_within
from jaxsim.estimate.estimator import (
    Estimator,
    Instruments,
    Interval,
    Progress,
    instrument_parameters,
    make_subject,
)
from jaxsim.estimate.parameters import choose, with_priors
from jaxsim.estimate.prediction import Prediction, predict
from jaxsim.estimate.record import make_record
from jaxsim.estimate.regression import Quadratic, Regression, colour_of
from jaxsim.estimate.selection import draw_within, interval_of
from jaxsim.estimate.wording import fit_summary
from jaxsim.logs.log import Log, make_logs
from jaxsim.summary import Summarised, Summary

_LEAST_REACH, _FIRST_REACH, _MOST_REACH = 0.01, 0.3, 3.0  # of a parameter's size, in one step
_SLACK = 0.005  # χ² a reading, by which linearising anew may change the likelihood
_MOST_PASSES = 60
_USUAL_PASSES = 10
_HELD_OUT = 0.25  # of each log, when no other data is given to score on
_INSEPARABLE = 0.95  # correlation


@dataclass(frozen=True, repr=False)
class Fit(Summarised):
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

    def summary(self) -> Summary:
        return fit_summary(self)


def _step(estimator: Estimator, whole: Quadratic, reach: np.ndarray) -> np.ndarray:
    """Levenberg and Marquardt's: damped until no parameter moves beyond its reach."""
    low, high, damping = estimator.low - estimator.values, estimator.high - estimator.values, 1.0
    step = whole.best_step(low, high)
    while (np.abs(step) > reach).any():
        step = whole.with_prior(0 * reach, reach / np.sqrt(damping)).best_step(low, high)
        damping *= 4
    return step


def _descend(estimator: Estimator, optimizer: Any, steps: int, sizes: np.ndarray) -> None:
    """First-order steps on χ² per reading, with each parameter in units of its own size."""
    memory = optimizer.init(np.zeros(len(sizes)))
    for _ in range(steps):
        regression = estimator.linearise()
        whole, count = estimator.with_prior(regression.quadratic), regression.residual.size
        place = (estimator.values - estimator.start) / sizes
        update, memory = optimizer.update(2 * whole.slope * sizes / count, memory, place)
        wanted = estimator.values + np.asarray(update) * sizes
        estimator.take(
            wanted.clip(estimator.low, estimator.high) - estimator.values, noise_passes=0
        )


def _settle(
    estimator: Estimator, sizes: np.ndarray, noise_passes: int, progress: Progress
) -> tuple[Estimator, Regression, bool]:
    """Gauss-Newton passes. Returns where they end, the linearisation there, and if they settled.

    The steps take the filter's gains for fixed. Where the model is wrong that can lead uphill, so
    each is checked against the likelihood itself.
    """
    slack = _SLACK * np.isfinite(estimator.record.measured).sum()
    reach, unsettled, least, best = _FIRST_REACH, np.inf, np.inf, None
    for done in range(_MOST_PASSES):
        progress(min(done, _USUAL_PASSES - 1) / _USUAL_PASSES)
        regression = estimator.linearise()
        whole = estimator.with_prior(regression.quadratic)
        worse = best is not None and whole.constant > least + slack
        if best is not None and worse:
            estimator, regression, reach = best[0].fork(), best[1], reach / 4
            whole = estimator.with_prior(regression.quadratic)
        elif whole.constant < least:
            least, best = whole.constant, (estimator.fork(), regression)
            reach = min(1.5 * reach, _MOST_REACH)
        step = _step(estimator, whole, reach * sizes)
        gain = whole.constant - whole.at(step)
        enough = 0.1 * len(step) ** 0.5 if noise_passes else len(step)
        if reach < _LEAST_REACH or (gain < enough and unsettled < 10):
            return estimator, regression, True
        unsettled = estimator.take(step, noise_passes=0 if worse else noise_passes)
    assert best is not None
    return *best, False


def _covariance(estimator: Estimator, regression: Regression) -> np.ndarray:
    """Cramér and Rao's, widened for coloured residuals after Morelli and Klein (AIAA 95-3499)."""
    plain = np.linalg.inv(estimator.with_prior(regression.quadratic).curvature)
    return plain + plain @ regression.excess(colour_of(regression.residual)) @ plain


def _intervals(
    estimator: Estimator, regression: Regression, covariance: np.ndarray
) -> list[Interval]:
    whole, count = estimator.with_prior(regression.quadratic), len(covariance)
    # A parameter on a bound pulls past it, and the others with it.
    pull = whole.slope * (
        (estimator.values <= estimator.low) | (estimator.values >= estimator.high)
    )
    values, low, high = (x[:count] for x in (estimator.values, estimator.low, estimator.high))
    unbounded = values - np.linalg.solve(whole.curvature, pull)[:count]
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


@checked()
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
    # Noise that is free from the start takes a poor model's errors for gusts, and stays there.
    estimator.noise.assume_a_rough_model()
    estimator.follow()
    if optimizer is not None:
        _descend(estimator, optimizer, optimizer_steps, np.minimum(sizes, estimator.spread))
    estimator = _settle(estimator, sizes, 0, lambda share: progress(share / 2))[0]
    estimator, regression, converged = _settle(
        estimator, sizes, 2, lambda share: progress((1 + share) / 2)
    )

    fitted = estimator.model.subject(estimator.numbers(estimator.values))
    if fault := inertia_fault(fitted.aircraft.inertia):
        raise InputError(f"the fit ends at an impossible inertia ({fault}): bound it, or free less")
    require_flyable(fitted.aircraft, damage_or_intact(aircraft, fitted.damage))
    covariance = _covariance(estimator, regression)[:count, :count]
    spread, names = np.sqrt(np.diag(covariance)), [each.name for each in chosen]
    _, group = scipy.sparse.csgraph.connected_components(
        np.abs(covariance / spread / spread[:, None]) > _INSEPARABLE
    )
    groups = [
        [n for n, own in zip(names, group, strict=True) if own == g] for g in np.unique(group)
    ]
    as_given = np.array([*(each.given for each in chosen), *estimator.values[count:]])
    predictions = [
        None if other is None else predict(estimator, values, other, horizon)
        for values in (estimator.values, as_given)
    ]
    progress(1.0)
    return Fit(
        aircraft=jax.device_put(fitted.aircraft),
        damage=jax.device_put(fitted.damage),
        parameters=dict(zip(names, _intervals(estimator, regression, covariance), strict=True)),
        start={each.name: each.given for each in chosen},
        covariance=covariance,
        ambiguous=[members for members in groups if len(members) > 1],
        undetermined=[p.name for p, x in zip(chosen, spread, strict=True) if x > 0.7 * p.spread],
        converged=converged,
        instruments=estimator.instruments(),
        prediction=predictions[0],
        prediction_before=predictions[1],
    )
