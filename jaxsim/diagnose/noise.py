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

# No model of an aircraft is better than this, even on a log without noise.
_LEAST_ACCELERATION = 0.01  # m/s²
_LEAST_ANGLE = 2e-4  # rad
_MOST_ANGLE = 0.02  # rad: a healthy surface wanders no further from its command
_FIRST_BAND = 6  # cosines. Each band above is twice as wide as the one below it.
_BURST = 5  # windows either side, over which the noise's own level is taken
_QUIET = 30  # the percentile of that level which counts as quiet
_ROUGH = 2.5  # times the quiet variance: plain chance seldom goes past it


class Noise(NamedTuple):
    weights: np.ndarray  # (channels, windows), 1 or less
    spectrum: np.ndarray  # (channels, windows): the variance of each cosine
    process_share: np.ndarray = np.ones(
        3
    )  # by axis: 0 if the noise is the sensors', 1 if the air's

    def whitened(self, values: np.ndarray) -> np.ndarray:
        """(channels, windows, columns) in, and out: the noise then has a variance of 1."""
        cosines = scipy.fft.dct(values * self.weights[..., None], axis=1, norm="ortho")
        return cosines / np.sqrt(self.spectrum)[..., None]

    def in_time(self, whitened: np.ndarray) -> np.ndarray:
        """The transpose of `whitened`, for (channels, windows)."""
        return self.weights * scipy.fft.idct(whitened / np.sqrt(self.spectrum), norm="ortho")

    def steady(self) -> "Noise":
        """Without bursts or wander. Either may be a fault that has not been found yet."""
        slow = self.spectrum.shape[1] // 4
        spectrum = self.spectrum.copy()
        spectrum[:, :slow] = np.minimum(spectrum[:, :slow], spectrum[:, [slow]])
        return self._replace(weights=np.ones_like(self.weights), spectrum=spectrum)

    @property
    def log_determinant(self) -> float:
        return float(np.log(self.spectrum).sum() - 2 * np.log(self.weights).sum())


def _spectrum(residual: np.ndarray, leverage: np.ndarray) -> np.ndarray:
    """The mean power in each band, allowing for what the regression took out of it."""
    channels, count = residual.shape
    doublings = max(int(np.log2(count / _FIRST_BAND)), 1)
    edges = np.append(0, _FIRST_BAND * 2 ** np.arange(doublings))
    # The filter in a sensor or a logger shapes the top of the spectrum, which needs narrow bands.
    edges = np.union1d(edges[edges <= count // 4], np.arange(1, 4) * count // 4)
    edges = edges[np.append(True, np.diff(edges) >= min(_FIRST_BAND, count // 2))]
    power = np.add.reduceat(scipy.fft.dct(residual, norm="ortho") ** 2, edges, axis=1)
    freedom = np.add.reduceat(1 - leverage, edges, axis=1)
    levels = power / np.maximum(freedom, 0.5)
    # The slowest band has too few cosines to show that it is quiet.
    levels[:, 0] = levels[:, :2].max(1)
    levels[AXES:] = np.minimum(levels[AXES:], _MOST_ANGLE**2 * count / _FIRST_BAND)
    centres = np.log((edges + np.append(edges[1:], count)) / 2)
    least = np.where(np.arange(channels) < AXES, _LEAST_ACCELERATION, _LEAST_ANGLE)[:, None]
    places = np.log(np.arange(count) + 0.5)
    return np.exp([np.interp(places, centres, row) for row in np.log(levels + least**2)])


def local_variance(residual: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
    """Around each window, over that of the quiet part of the log."""
    white = scipy.fft.idct(scipy.fft.dct(residual, norm="ortho") / np.sqrt(spectrum), norm="ortho")
    triangle = np.bartlett(2 * _BURST + 3)
    local = scipy.ndimage.convolve1d(white**2, triangle / triangle.sum(), axis=1)
    return local / np.maximum(np.percentile(local, _QUIET, axis=1, keepdims=True), 0.25)


def fitted_noise(residual: np.ndarray, leverage: np.ndarray, weights: np.ndarray) -> Noise:
    """One round of fitting each of the two parts with the other held."""
    spectrum = _spectrum(weights * residual, leverage)
    weights = np.maximum(local_variance(residual, spectrum) / _ROUGH, 1) ** -0.5
    return Noise(weights, _spectrum(weights * residual, leverage))


def first_noise(problem: Problem) -> Noise:
    residual = problem.residual - np.median(problem.residual, axis=1, keepdims=True)
    return fitted_noise(residual, np.zeros_like(residual), np.ones_like(residual))
