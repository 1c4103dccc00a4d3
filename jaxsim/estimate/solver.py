"""Gauss-Newton passes to the estimator's best fit, and the covariance there."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsim.estimate.estimator import Estimator, Guess, Linearised, LostTrack, Progress, Unknowns
from jaxsim.estimate.regression import Quadratic, Regression, colour_of

# Of a parameter's size, in one step.
_LEAST_REACH = 0.01
_FIRST_REACH = 0.3
_MOST_REACH = 3.0
_SLACK = 0.005  # χ² a reading, by which linearising anew may change the likelihood
_MOST_PASSES = 40
_USUAL_PASSES = 10
_MOST_SWEEPS = 4
_NEAR = 0.5  # standard deviations: a step within this is the last


class Solution(NamedTuple):
    guess: Guess
    misfit: Quadratic  # about its values, without the prior
    excess: np.ndarray  # how much more the misfit's slope varies than with white residuals
    converged: bool


def _solution(guess: Guess, regression: Regression) -> Solution:
    excess = regression.excess(colour_of(regression.residual))
    return Solution(guess, regression.quadratic, excess, False)


def covariance_of(unknowns: Unknowns, solution: Solution) -> np.ndarray:
    """Cramér and Rao's, widened for coloured residuals after Morelli and Klein (AIAA 95-3499).

    To that comes what the parameters that are only considered would do, were they off.
    """
    curvature = solution.misfit.curvature + unknowns.precision
    held = unknowns.considered
    own = np.ix_(~held, ~held)
    scale = np.outer(*[np.diag(curvature)[~held] ** -0.5] * 2)
    plain = np.zeros_like(curvature)
    plain[own] = np.linalg.inv(curvature[own] * scale + 1e-10 * np.eye(len(scale))) * scale
    following = (np.eye(len(held)) - plain @ curvature)[:, held]
    prior = np.linalg.inv(unknowns.precision)[np.ix_(held, held)]
    return plain + plain @ solution.excess @ plain + following @ prior @ following.T


def _step(unknowns: Unknowns, values: np.ndarray, whole: Quadratic, reach: Any) -> np.ndarray:
    """Levenberg and Marquardt's: damped until no parameter moves beyond its reach."""
    low = unknowns.low - values
    high = unknowns.high - values
    damping = 1.0
    step = whole.best_step(low, high)
    while (np.abs(step) > reach).any():
        step = whole.with_prior(0 * values, np.diag(damping / reach**2)).best_step(low, high)
        damping *= 4
    return step


def full_step(unknowns: Unknowns, solution: Solution) -> tuple[np.ndarray, np.ndarray]:
    """The step to the best values, undamped, and their standard deviations."""
    values = solution.guess.values
    step = _step(unknowns, values, unknowns.with_prior(solution.misfit, values), np.inf)
    return step, np.sqrt(np.diag(covariance_of(unknowns, solution)))


def descended(estimator: Estimator, guess: Guess, optimizer: Any, steps: int, sizes: Any) -> Guess:
    """An optax optimiser's steps on χ² per reading, with each parameter in units of its size."""
    unknowns = estimator.unknowns
    memory = optimizer.init(np.zeros(len(sizes)))
    for _ in range(steps):
        linear = estimator.linearise(guess)
        regression = estimator.regression(linear)
        slope = unknowns.with_prior(regression.quadratic, guess.values).slope
        place = (guess.values - unknowns.start) / sizes
        update, memory = optimizer.update(
            2 * slope * sizes / regression.residual.size, memory, place
        )
        wanted = (guess.values + np.asarray(update) * sizes).clip(unknowns.low, unknowns.high)
        guess = estimator.moved(linear, wanted - guess.values, 0)
    return guess


class _Pass(NamedTuple):
    linear: Linearised
    regression: Regression
    whole: Quadratic


def _pass(estimator: Estimator, guess: Guess) -> _Pass:
    linear = estimator.linearise(guess)
    regression = estimator.regression(linear)
    return _Pass(
        linear, regression, estimator.unknowns.with_prior(regression.quadratic, guess.values)
    )


def settled(
    estimator: Estimator, guess: Guess, sizes: np.ndarray, noise_passes: int, progress: Progress
) -> Solution:
    """With no `noise_passes` the noise is kept as it is, and a rough answer will do.

    The steps take the filter's gains for fixed. Where the model is wrong that can lead uphill, so
    each is checked against the likelihood itself.
    """
    unknowns = estimator.unknowns
    slack = _SLACK * np.isfinite(estimator.record.measured).sum()
    reach = _FIRST_REACH
    best = now = _pass(estimator, guess)
    worse = False
    previous = np.zeros(len(sizes))
    for done in range(_MOST_PASSES):
        progress(min(done, _USUAL_PASSES - 1) / _USUAL_PASSES)
        guess = now.linear.guess
        step = _step(unknowns, guess.values, now.whole, reach * sizes)
        if not noise_passes and now.whole.constant - now.whole.at(step) < max(len(step), slack):
            break
        if noise_passes and guess.noise.unsettled < 10:
            solution = _solution(guess, now.regression)
            remaining, std = full_step(unknowns, solution)
            if (np.abs(remaining) < _NEAR * std).all():
                return solution._replace(converged=True)
        if reach < _LEAST_REACH:
            break
        if step @ now.whole.curvature @ previous < 0:  # it swings about the answer
            step *= 0.5
        previous = step
        guess = estimator.moved(now.linear, step, 0 if worse else noise_passes)
        try:
            now = _pass(estimator, guess)
            worse = now.whole.constant > best.whole.constant + slack
        except LostTrack:
            worse = True
        if worse:
            now = best
            reach /= 4
        elif now.whole.constant < best.whole.constant:
            best = now
            reach = min(1.5 * reach, _MOST_REACH)
    return _solution(now.linear.guess, now.regression)


def with_further_records(
    solution: Solution,
    estimators: Sequence[Callable[[], Estimator]],
    unknowns: Unknowns,
    sizes: np.ndarray,
    progress: Progress,
) -> Solution:
    """Steps on all the records, each linearised in turn so that the memory stays that of one.

    `solution` is that of the first, and near enough for the steps to need no check.
    """
    noise = solution.guess.noise
    first = solution
    for sweep in range(_MOST_SWEEPS):
        values = solution.guess.values
        parts = [first] * (sweep == 0)
        for make in estimators[len(parts) :]:
            progress(1 - 0.5 ** (sweep + len(parts) / len(estimators)))
            estimator = make()
            guess = estimator.followed(estimator.start(noise, values), noise_passes=1)
            parts.append(_solution(guess, estimator.regression(estimator.linearise(guess))))
            parts[-1] = parts[-1]._replace(guess=solution.guess)  # lets go of its flight
        misfit = Quadratic(
            *(np.sum(x, 0) for x in zip(*(part.misfit for part in parts), strict=True))
        )
        step = _step(unknowns, values, unknowns.with_prior(misfit, values), _FIRST_REACH * sizes)
        guess = solution.guess._replace(values=values + step)
        solution = Solution(guess, misfit.about(step), np.sum([x.excess for x in parts], 0), False)
        # So short a step is as good as linear, however sure a long log is of it.
        std = np.sqrt(np.diag(covariance_of(unknowns, solution)))
        if (np.abs(step) < np.maximum(2 * std, 0.03 * sizes)).all():
            return solution._replace(converged=True)
    return solution
