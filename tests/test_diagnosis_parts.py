"""The diagnosis's statistics against dense algebra, and its physics against the simulator."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import fft, stats

import jaxsim as js
from jaxsim.airframe.instruments import RATES, SPECIFIC_FORCE
from jaxsim.diagnose.evidence import Likelihood
from jaxsim.diagnose.hypotheses import Hypothesis, log_prior
from jaxsim.diagnose.noise import first_noise
from jaxsim.diagnose.physics import MOTION, Simulated, residual, signature
from jaxsim.diagnose.problem import make_problem
from jaxsim.diagnose.signatures import at_size, effect_variance
from jaxsim.diagnose.windows import ACCELERATIONS, Timing, denoised, make_windows


def test_the_signature_is_the_residual_that_the_simulator_leaves(trainer):
    state = js.make_state(trainer, airspeed=40.0, altitude=500.0, alpha=0.05, rates=(0.2, 0.1, 0))

    @jax.jit
    def both(share):
        damage = js.make_damage(trainer, {"left_wing": share})
        seen = js.observe(trainer, state, damage=damage)
        measured = jnp.array([seen[name] for name in ACCELERATIONS])
        return residual(trainer, seen, measured), signature(trainer, damage, seen)

    left, expected = jax.device_get(both(0.3))
    assert left == pytest.approx(expected, abs=1e-9)
    assert left[2] > 1 and left[3] < -1  # less lift, and a roll to the left
    assert both(0.0)[0] == pytest.approx(np.zeros(6), abs=1e-9)


def test_the_evidence_is_the_dense_normal_density(trainer):
    random = np.random.default_rng(0)
    time = np.arange(151) * 0.02
    names = (*MOTION, *SPECIFIC_FORCE, *(f"{name}_rad" for name in trainer.surface_names))
    waves = {name: 0.02 * np.sin(random.uniform(2, 8) * time) for name in (*names, *RATES)}
    stretch = waves | {"time_s": time, "airspeed_m_s": 40 + time, "density_kg_m3": 1.2 + 0 * time}
    model = Simulated(trainer)
    problem = make_problem(trainer, model, make_windows(model, [], 0.02, [stretch], []), names)
    index = [each.name for each in problem.suspects].index("tailplane.lost")
    suspect = problem.suspects[index]
    own = problem.signatures[index]
    own = own._replace(shares=0 * own.shares)  # so that the model is linear, and Laplace exact
    fault = Hypothesis(index, Timing(1.5), 0.5)
    share = problem.windows.share(fault.timing)
    noisy = share * at_size(own.residual, 0.5) + random.normal(0, 0.02, problem.residual.shape)
    problem = problem._replace(residual=noisy, signatures=(own,) * len(problem.suspects))
    noise = first_noise(problem)._replace(process_share=np.zeros(3))
    likelihood = Likelihood(problem, noise, 0.2)
    found = likelihood.weigh((fault,))
    for _ in range(3):  # until the spread is that of the size found
        found = likelihood.weigh(found.faults)

    count = len(share)
    cosines = fft.dct(np.eye(count), axis=0, norm="ortho")

    def log_density(size):
        total = 0.0
        spread = effect_variance(problem.terms, suspect, own, found.faults[0].size, fault.spread)
        for channel, regressors in enumerate(problem.healthy.regressors):
            terms = regressors[:, : spread.shape[1]] * share[:, None]
            healthy = regressors * problem.healthy.std(0.2)[channel]
            rough = cosines / noise.weights[channel]
            covariance = rough.T * noise.spectrum[channel] @ rough
            covariance += healthy @ healthy.T + terms * spread[channel] @ terms.T
            mean = share * at_size(own.residual, size)[channel]
            total += stats.multivariate_normal(mean, covariance).logpdf(noisy[channel])
        return total + noisy.size / 2 * np.log(2 * np.pi)

    sizes = np.linspace(0.005, 0.995, 100)
    exact = np.logaddexp.reduce([log_density(size) for size in sizes]) + np.log(0.01)
    assert found.log_evidence - log_prior(problem, found.faults) == pytest.approx(exact, abs=0.05)


def test_denoising_keeps_the_signal_and_drops_the_noise():
    noise = np.random.default_rng(0).normal(0, 0.1, 1000)
    signal = 1 + np.sin(0.1 * np.arange(1000))
    assert (denoised(signal + noise) - signal).std() < 0.04
    assert denoised(noise).std() < 0.02
