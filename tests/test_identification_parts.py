"""The estimator's statistics against dense algebra, quadrature and theory."""

import numpy as np
import pytest
from scipy import linalg, optimize, signal, stats

from jaxsim.estimate.intervals import draw_within
from jaxsim.estimate.kalman import Filter
from jaxsim.estimate.regression import Quadratic, Regression, colour_of


def test_the_filter_gives_the_exact_likelihood_and_its_slope():
    rng, count = np.random.default_rng(0), 70  # more nodes than the filter takes at a time
    transition, observation = rng.normal(0, 0.4, (count, 3, 3)), rng.normal(size=(count, 2, 3))
    transition[-1] = 0
    present, readings = rng.random((count, 2)) > 0.2, rng.normal(size=(count, 2))
    chain = np.eye(3 * count) - np.roll(linalg.block_diag(*transition), 3, 0)
    spread = (linalg.block_diag(*observation) @ np.linalg.inv(chain))[present.ravel()]

    def exact(process, noise):
        steps = np.repeat([0.3, *[process] * (count - 1)], 3)  # the first state's is not estimated
        covariance = steps * spread @ spread.T + noise * np.eye(len(spread))
        return stats.multivariate_normal(cov=covariance).logpdf(readings[present])

    process = np.tile(0.3 * np.eye(3), (count, 1, 1))
    filter_ = Filter(transition, observation, process, np.full(2, 0.5), present)
    white = filter_.innovations(np.hstack([np.zeros((count, 3)), -readings])[..., None])[..., 0]
    twice = (white**2).sum() + filter_.log_determinant + present.sum() * np.log(2 * np.pi)
    assert -twice / 2 == pytest.approx(exact(0.3, 0.5))
    scores = filter_.scores(white, np.tile(np.eye(3), (count, 1, 1)))
    in_process = (exact(0.3 + 1e-6, 0.5) - exact(0.3 - 1e-6, 0.5)) / 2e-6
    in_noise = (exact(0.3, 0.5 + 1e-6) - exact(0.3, 0.5 - 1e-6)) / 2e-6
    assert np.subtract(*scores.readings).sum() / 2 == pytest.approx(in_noise, 1e-5)
    assert np.subtract(*scores.states).sum() / 2 == pytest.approx(in_process, 1e-5)
    assert np.subtract(*scores.shaped) / 2 == pytest.approx(in_process, 1e-5)


def test_a_bounded_step_is_the_least_within_its_bounds():
    rng = np.random.default_rng(0)
    columns, seen = rng.normal(size=(20, 6)), rng.normal(size=20)
    low = np.array([-np.inf, 0, -np.inf, -0.05, -np.inf, 0.1])
    high = np.array([np.inf, 0.05, np.inf, 0, 0, np.inf])
    step = Quadratic(columns.T @ columns, -seen @ columns, seen @ seen).best_step(low, high)
    best = optimize.lsq_linear(columns, seen, (low, high), method="bvls")
    assert best.active_mask.any()
    assert step == pytest.approx(best.x, abs=1e-9)


def test_draws_in_a_box_match_the_normal_distribution():
    mean, covariance = np.array([-0.5, 0.4]), np.array([[1.0, -0.8], [-0.8, 1.0]])
    samples, log_weights = draw_within(mean, covariance, np.zeros(2), np.ones(2), 1024)
    inside = stats.multivariate_normal(mean, covariance).cdf([1, 1], lower_limit=[0, 0])
    assert np.exp(log_weights).mean() == pytest.approx(inside, rel=2e-3)
    assert ((samples >= 0) & (samples <= 1)).all()


def test_coloured_residuals_widen_a_mean_as_theory_says():
    """The mean of a first-order autoregression varies (1 + a)/(1 − a) times as much."""
    rng, factors = np.random.default_rng(0), []
    for memory in (0.0, 0.8):
        noise = signal.lfilter(
            [np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(4000, 40)), 0
        )
        mean = Regression(noise, np.ones((*noise.shape, 1)), 0.0)
        factors.append(1 + (mean.excess(colour_of(noise)) / mean.quadratic.curvature).item())
    assert factors == pytest.approx([1, 9], rel=0.2)
