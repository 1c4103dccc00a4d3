"""A Kalman filter for departures from a reference flight, in NumPy and float64.

    departure[k + 1] = transition[k] · departure[k] + push[k] + process noise
    reading[k]       = observation[k] · departure[k] + measurement noise

It is linear, so the misfit of a flight and its derivatives in every parameter are columns that
pass through the same gains.
"""

from typing import NamedTuple

import numpy as np
import scipy


class Scores(NamedTuple):
    """What the smoother says of the noise: a variance is right when its two sums agree."""

    reading_seen: np.ndarray  # (outputs,)
    reading_expected: np.ndarray  # (outputs,)
    pull: np.ndarray  # (nodes, states): on each step's process noise
    pull_covariance: np.ndarray  # (nodes, states, states)


class Filter:
    def __init__(
        self,
        transition: np.ndarray,
        observation: np.ndarray,
        process_covariance: np.ndarray,
        reading_variance: np.ndarray,
        present: np.ndarray,
    ) -> None:
        """All are over the nodes. The last node leads round to the first, with no transition."""
        count, outputs, states = observation.shape
        observation = observation * present[..., None]
        noise = np.where(present, reading_variance, 1.0)[..., None] * np.eye(outputs)
        whiten, gain = np.empty((count, outputs, outputs)), np.empty((count, outputs, states))
        covariance, dot = process_covariance[-1], np.dot
        steps = zip(transition, observation, process_covariance, noise, whiten, gain, strict=True)
        for a, c, q, r, whiten_here, gain_here in steps:
            seen = dot(c, covariance)
            root = scipy.linalg.lapack.dpotrf(dot(seen, c.T) + r, lower=True)[0]
            whiten_here[:] = scipy.linalg.lapack.dtrtri(root, lower=True)[0]
            dot(whiten_here, seen, gain_here)
            covariance = dot(dot(a, covariance - dot(gain_here.T, gain_here)), a.T) + q
            covariance = 0.5 * (covariance + covariance.T)
        self.log_determinant = -2 * np.log(np.einsum("kii->ki", whiten)).sum()
        self._whiten = whiten * present[:, None, :]
        self._seen = whiten @ observation
        self._gain = transition @ gain.mT
        self._closed = transition - self._gain @ self._seen

    def innovations(self, push: np.ndarray, reading: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The whitened innovations and the predicted departures; the last axis is the columns."""
        white = self._whiten @ reading
        departure = self._gain @ white
        departure += push
        departure = np.roll(departure, 1, 0)
        for closed, before, after in zip(self._closed, departure, departure[1:], strict=False):
            after += np.dot(closed, before)
        white -= self._seen @ departure
        return white, departure

    def scores(self, white: np.ndarray) -> Scores:
        """The disturbance smoother of Koopman (Biometrika 80, 1993), for one column."""
        seen, dot = self._seen, np.dot
        pull = np.roll(np.einsum("kos,ko->ks", seen, white), -1, 0)
        spread = np.roll(seen.mT @ seen, -1, 0)
        pull[-1], spread[-1] = 0, 0
        for k in range(len(white) - 1, 0, -1):
            closed = self._closed[k]
            pull[k - 1] += dot(pull[k], closed)
            spread[k - 1] += dot(dot(closed.T, spread[k]), closed)
        gain = self._gain @ self._whiten
        on_reading = np.einsum("ko,koj->kj", white, self._whiten)
        on_reading -= np.einsum("ks,ksj->kj", pull, gain)
        expected = np.einsum("koj,koj->j", self._whiten, self._whiten)
        expected += np.einsum("ksj,ksj->j", gain, spread @ gain)
        return Scores((on_reading**2).sum(0), expected, pull, spread)
