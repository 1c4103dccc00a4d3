"""95 % intervals of parameters that have bounds."""

import functools

import numpy as np
import scipy

from jaxsim.estimate.estimator import Interval, Unknowns
from jaxsim.estimate.solver import Solution

_DRAWS = 4096
_WELL_INSIDE = 4.0  # standard deviations from its bounds, at which they cut nothing off a normal
Z_95 = 1.96


@functools.cache
def _uniforms(draws: int, size: int) -> np.ndarray:
    return scipy.stats.qmc.Sobol(size, seed=0).random(draws).clip(1e-9, 1 - 1e-9)


def draw_within(
    mean: np.ndarray, covariance: np.ndarray, low: np.ndarray, high: np.ndarray, draws: int
) -> tuple[np.ndarray, np.ndarray]:
    """Weighted draws of a normal inside a box, one axis after another (the GHK sampler).

    The weights are logarithms; their exponentials' mean is the box's probability.
    """
    # The tightest bound first keeps the weights even.
    order = np.argsort(np.minimum(mean - low, high - mean) / np.sqrt(covariance.diagonal()))
    root = np.linalg.cholesky(covariance[np.ix_(order, order)])
    uniforms = _uniforms(draws, len(mean))
    normal = np.zeros((draws, len(mean)))
    log_weights = np.zeros(draws)
    for axis, (index, uniform) in enumerate(zip(order, uniforms.T, strict=True)):
        centre = mean[index] + normal @ root[axis]
        below = (low[index] - centre) / root[axis, axis]
        above = (high[index] - centre) / root[axis, axis]
        flip = below > -above  # so that the box lies in the lower tail, where logarithms are exact
        start = scipy.special.log_ndtr(np.where(flip, -above, below))
        end = scipy.special.log_ndtr(np.where(flip, -below, above))
        share = -np.expm1(np.minimum(start - end, -1e-300))
        drawn = scipy.special.ndtri_exp(end + np.log1p(-uniform * share))
        normal[:, axis] = np.where(flip, -drawn, drawn)
        log_weights += end + np.log(share)
    return (mean + (normal @ root.T)[:, np.argsort(order)]).clip(low, high), log_weights


def _central(
    estimate: float, samples: np.ndarray, weights: np.ndarray, low: float, high: float
) -> Interval:
    ends = np.quantile(samples, [0.025, 0.975], weights=weights, method="inverted_cdf")
    # A loss of exactly 1 is common, and no quantile would ever reach it.
    near = 0.1 * (ends[1] - ends[0])
    ends = np.where(np.abs(ends - (low, high)) <= near, (low, high), ends)
    return Interval(float(estimate), float(min(ends[0], estimate)), float(max(ends[1], estimate)))


def intervals_of(unknowns: Unknowns, solution: Solution, covariance: np.ndarray) -> list[Interval]:
    values = solution.guess.values
    low = np.array([each.low for each in unknowns.parameters])
    high = np.array([each.high for each in unknowns.parameters])
    std = np.sqrt(np.diag(covariance))
    if (np.minimum(values - low, high - values) > _WELL_INSIDE * std).all():
        return [
            Interval(*map(float, x))
            for x in zip(values, values - Z_95 * std, values + Z_95 * std, strict=True)
        ]
    # A parameter on a bound pulls past it, and the others with it.
    whole = unknowns.with_prior(solution.misfit, values)
    pull = whole.slope * ((values <= low) | (values >= high))
    moving = ~unknowns.considered
    unbounded = values.copy()
    unbounded[moving] -= np.linalg.solve(whole.curvature[np.ix_(moving, moving)], pull[moving])
    samples, log_weights = draw_within(unbounded, covariance, low, high, _DRAWS)
    weights = np.exp(log_weights - log_weights.max())
    rows = zip(values, samples.T, low, high, strict=True)
    return [_central(value, drawn, weights, *bounds) for value, drawn, *bounds in rows]
