"""A Kalman filter for departures from a reference flight, in NumPy.

    departure[k + 1] = transition[k] · departure[k] + push[k] + process noise
    reading[k]       = observation[k] · departure[k] + measurement noise

It is linear, so the misfit of a flight and its derivatives in every parameter are columns that
pass through the same gains.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

_CHUNK = 64  # nodes


def chunks(count: int) -> Iterator[slice]:
    """Runs of nodes so short that the work on one stays in the CPU's cache."""
    return (slice(start, min(start + _CHUNK, count)) for start in range(0, count, _CHUNK))


class Scores(NamedTuple):
    """What the smoother says of each noise: its variance is right when two sums agree.

    The first axis has the sum that was seen, then the one that was expected.
    """

    readings: np.ndarray  # (2, outputs)
    states: np.ndarray  # (2, nodes, states): of each step's process noise
    shaped: np.ndarray  # (2,)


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
        self._whiten = np.empty((count, outputs, outputs))
        self._seen = np.empty((count, outputs, states))
        self._gain = np.empty((count, states, outputs))
        self._closed = np.empty((count, states, states))
        self.log_determinant = 0.0
        covariance = process_covariance[-1]
        factorise = scipy.linalg.lapack.dpotrf
        invert = scipy.linalg.lapack.dtrtri
        for span in chunks(count):
            onward = transition[span].astype(float)
            there = present[span]
            sight = observation[span].astype(float) * there[..., None]
            noise = np.where(there, reading_variance, 1.0)[..., None] * np.eye(outputs)
            whiten = self._whiten[span]
            gain = np.empty_like(sight)
            steps = zip(onward, sight, process_covariance[span], noise, whiten, gain, strict=True)
            for a, c, q, r, whiten_here, gain_here in steps:
                seen = c.dot(covariance)
                r += seen.dot(c.T)
                whiten_here[:] = invert(factorise(r.T, 1, 1, 1)[0], 1, 0, 1)[0]
                whiten_here.dot(seen, gain_here)
                covariance = a.dot(covariance - gain_here.T.dot(gain_here)).dot(a.T)
                covariance += q
            covariance = 0.5 * (covariance + covariance.T)
            self.log_determinant -= 2 * np.log(np.einsum("kii->ki", whiten)).sum()
            self._seen[span] = whiten @ sight
            self._gain[span] = onward @ gain.mT
            self._closed[span] = onward - self._gain[span] @ self._seen[span]
            whiten *= there[:, None, :]

    def innovations(self, changes: np.ndarray, departures: np.ndarray | None = None) -> np.ndarray:
        """The whitened innovations, in the precision of `changes`, whose last axis is the columns.

        Its rows are each node's push, then what the readings fall short by. The predicted
        departures are written to `departures`, if given.
        """
        count, outputs, states = self._seen.shape
        white = np.empty((count, outputs, changes.shape[-1]), changes.dtype)
        carried = np.zeros_like(changes[0, :states])
        for span in chunks(count):
            whiten, seen, gain, closed = (
                each[span].astype(changes.dtype, copy=False)
                for each in (self._whiten, self._seen, self._gain, self._closed)
            )
            short = whiten @ changes[span, states:]
            departure = np.empty((len(short) + 1, *carried.shape), changes.dtype)
            departure[0] = carried
            np.subtract(changes[span, :states], gain @ short, out=departure[1:])
            for loop, before, after in zip(closed, departure, departure[1:], strict=False):
                after += loop.dot(before)
            carried = departure[-1]
            short += seen @ departure[:-1]
            np.negative(short, out=white[span])
            if departures is not None:
                departures[span] = departure[:-1]
        return white

    def scores(self, white: np.ndarray, shaping: np.ndarray) -> Scores:
        """The disturbance smoother of Koopman (Biometrika 80, 1993), for one column.

        `shaping` is (nodes, states, draws): what one more noise, of several draws, does to a step.
        """
        count, outputs, states = self._seen.shape
        readings = np.zeros((2, outputs))
        each_state = np.empty((2, count, states))
        shaped = np.zeros(2)
        next_pull = np.zeros(states)
        next_spread = np.zeros((states, states))
        for span in reversed(list(chunks(count))):
            whiten = self._whiten[span]
            seen = self._seen[span]
            closed = self._closed[span]
            pull = np.vstack([np.einsum("kos,ko->ks", seen, white[span]), next_pull])
            spread = np.concatenate([seen.mT @ seen, next_spread[None]])
            later = next_pull
            later_spread = next_spread
            for loop, own, own_spread in zip(
                closed[::-1], pull[-2::-1], spread[-2::-1], strict=True
            ):
                own += later.dot(loop)
                own_spread += loop.T.dot(later_spread).dot(loop)
                later = own
                later_spread = own_spread
            next_pull = pull[0]
            next_spread = spread[0]
            pull = pull[1:]
            spread = spread[1:]
            gain = self._gain[span] @ whiten
            shape = shaping[span]
            on_reading = white[span, None] @ whiten - pull[:, None] @ gain
            readings[0] += np.einsum("kij,kij->j", on_reading, on_reading)
            readings[1] += np.einsum("koj,koj->j", whiten, whiten)
            readings[1] += np.einsum("ksj,ksj->j", gain, spread @ gain)
            each_state[:, span] = pull**2, np.einsum("kii->ki", spread)
            shaped += ((pull[:, None] @ shape) ** 2).sum(), (shape * (spread @ shape)).sum()
        return Scores(readings, each_state, shaped)
