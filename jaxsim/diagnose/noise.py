"""The residual's noise: a spectrum for each channel, and a weight for each window.

Real residuals wander, and come in bursts. The spectrum lets slow wander count for little, and the
weights do the same for a gust or a stall. The cosine transform makes such noise nearly
independent, so that a weighted sum of squares is its likelihood.
"""

from typing import NamedTuple

import numpy as np
import scipy

from jaxsim.diagnose.problem import Problem
from jaxsim.diagnose.terms import AXES
from jaxsim.diagnose.windows import Windows

# No model of an aircraft is better than this, even on a log without noise.
_LEAST_ACCELERATION = 0.01  # m/s²
_LEAST_ANGLE = 2e-4  # rad
_MOST_ANGLE = 0.02  # rad: a healthy surface wanders no further from its command
_FIRST_BAND = 6  # cosines. Each band above is twice as wide as the one below it.
_BURST = 5  # windows either side, over which the noise's own level is taken
_QUIET = 30  # the percentile of that level which counts as quiet
_ROUGH = 2.5  # times the quiet variance: plain chance seldom goes past it


class Cosines(NamedTuple):
    """The cosine transform along axis 1, of each stretch apart, in the order of frequency.

    Wander does not carry over a gap, or from one flight to the next.
    """

    starts: np.ndarray  # of the stretches after the first
    order: np.ndarray

    @staticmethod
    def of(windows: Windows) -> "Cosines":
        starts = np.flatnonzero(np.abs(np.diff(windows.time) / windows.spacing - 1) > 1e-3) + 1
        starts = np.union1d(starts, np.flatnonzero(np.diff(windows.judged)) + 1)
        counts = np.diff([0, *starts, len(windows.time)])
        frequencies = np.concatenate([np.arange(count) / count for count in counts])
        return Cosines(starts, np.argsort(frequencies, kind="stable"))

    def forward(self, values: np.ndarray) -> np.ndarray:
        parts = [scipy.fft.dct(x, axis=1, norm="ortho") for x in np.split(values, self.starts, 1)]
        return np.concatenate(parts, 1)[:, self.order] if len(parts) > 1 else parts[0]

    def back(self, cosines: np.ndarray) -> np.ndarray:
        parts = np.split(cosines[:, np.argsort(self.order)], self.starts, 1)
        return np.concatenate([scipy.fft.idct(x, axis=1, norm="ortho") for x in parts], 1)


class Noise(NamedTuple):
    cosines: Cosines
    weights: np.ndarray  # (channels, windows), 1 or less
    spectrum: np.ndarray  # (channels, windows): the variance of each cosine
    # By axis: 0 if the noise is the sensors', 1 if it is the air's.
    process_share: np.ndarray = np.ones(3)

    def whitened(self, values: np.ndarray) -> np.ndarray:
        """(channels, windows, columns) in, and out: the noise then has a variance of 1."""
        cosines = self.cosines.forward(values * self.weights[..., None])
        return cosines / np.sqrt(self.spectrum)[..., None]

    def in_time(self, whitened: np.ndarray) -> np.ndarray:
        """The transpose of `whitened`, for (channels, windows)."""
        return self.weights * self.cosines.back(whitened / np.sqrt(self.spectrum))

    def steady(self) -> "Noise":
        """Without bursts or wander. Either may be a fault that has not been found yet."""
        slow = self.spectrum.shape[1] // 4
        spectrum = self.spectrum.copy()
        spectrum[:, :slow] = np.minimum(spectrum[:, :slow], spectrum[:, [slow]])
        return self._replace(weights=np.ones_like(self.weights), spectrum=spectrum)

    @property
    def log_determinant(self) -> float:
        return float(np.log(self.spectrum).sum() - 2 * np.log(self.weights).sum())


def _spectrum(cosines: np.ndarray, leverage: np.ndarray) -> np.ndarray:
    """The mean power in each band, allowing for what the regression took out of it."""
    channels, count = cosines.shape
    doublings = max(int(np.log2(count / _FIRST_BAND)), 1)
    edges = np.append(0, _FIRST_BAND * 2 ** np.arange(doublings))
    # The filter in a sensor or a logger shapes the top of the spectrum, which needs narrow bands.
    edges = np.union1d(edges[edges <= count // 4], np.arange(1, 4) * count // 4)
    edges = edges[np.append(True, np.diff(edges) >= min(_FIRST_BAND, count // 2))]
    power = np.add.reduceat(cosines**2, edges, axis=1)
    freedom = np.add.reduceat(1 - leverage, edges, axis=1)
    levels = power / np.maximum(freedom, 0.5)
    # The slowest band has too few cosines to show that it is quiet.
    levels[:, 0] = levels[:, :2].max(1)
    levels[AXES:] = np.minimum(levels[AXES:], _MOST_ANGLE**2 * count / _FIRST_BAND)
    centres = np.log((edges + np.append(edges[1:], count)) / 2)
    least = np.where(np.arange(channels) < AXES, _LEAST_ACCELERATION, _LEAST_ANGLE)[:, None]
    places = np.log(np.arange(count) + 0.5)
    return np.exp([np.interp(places, centres, row) for row in np.log(levels + least**2)])


def _weights(white: np.ndarray) -> np.ndarray:
    """From the variance around each window, over that of the quiet part of the log."""
    triangle = np.bartlett(2 * _BURST + 3)
    local = scipy.ndimage.convolve1d(white**2, triangle / triangle.sum(), axis=1)
    quiet = np.maximum(np.percentile(local, _QUIET, axis=1, keepdims=True), 0.25)
    return np.maximum(local / quiet / _ROUGH, 1) ** -0.5


def fitted_noise(before: Noise, residual: np.ndarray, leverage: np.ndarray) -> Noise:
    """One round of fitting the spectrum and the weights, each with the other held."""
    cosines = before.cosines
    spectrum = _spectrum(cosines.forward(before.weights * residual), leverage)
    weights = _weights(cosines.back(cosines.forward(residual) / np.sqrt(spectrum)))
    return Noise(cosines, weights, _spectrum(cosines.forward(weights * residual), leverage))


def first_noise(problem: Problem) -> Noise:
    residual = problem.residual - np.median(problem.residual, axis=1, keepdims=True)
    ones = np.ones_like(residual)
    return fitted_noise(Noise(Cosines.of(problem.windows), ones, ones), residual, 0 * ones)
