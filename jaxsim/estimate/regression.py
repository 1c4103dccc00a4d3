"""The linear problem of one Gauss-Newton step, and its allowance for coloured residuals."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from jaxsim.estimate.kalman import chunks

Colour = list[np.ndarray | None]

_LEAST_BAND = 12  # frequencies, so that a band's power means something


class Quadratic(NamedTuple):
    """χ² of a step s: `constant + 2 slope·s + s·curvature·s`."""

    curvature: np.ndarray
    slope: np.ndarray
    constant: float

    def with_prior(self, offset: np.ndarray, spread: np.ndarray) -> "Quadratic":
        """`offset` is where the parameters stand, from the prior's centre."""
        weight = 1 / spread**2
        return Quadratic(
            self.curvature + np.diag(weight),
            self.slope + weight * offset,
            self.constant + weight @ offset**2,
        )

    def at(self, step: np.ndarray) -> float:
        return float(self.constant + step @ (2 * self.slope + self.curvature @ step))

    def scaled(self, weight: float) -> "Quadratic":
        return Quadratic(weight * self.curvature, weight * self.slope, weight * self.constant)

    def first(self, count: int) -> "Quadratic":
        """Over the first parameters, with no step in the others."""
        return Quadratic(self.curvature[:count, :count], self.slope[:count], self.constant)

    def given(self, count: int, other: int) -> "Quadratic":
        """Over the first parameters, with a step of 1 in one of the others."""
        constant = self.constant + 2 * self.slope[other] + self.curvature[other, other]
        slope = self.slope[:count] + self.curvature[:count, other]
        return Quadratic(self.curvature[:count, :count], slope, constant)

    def least(self, free: np.ndarray) -> float:
        """The least χ², without bounds, if only the parameters in the mask move."""
        root = scipy.linalg.cho_factor(self.curvature[np.ix_(free, free)])
        return self.constant - self.slope[free] @ scipy.linalg.cho_solve(root, self.slope[free])

    def marginal(self, kept: np.ndarray) -> "Quadratic":
        """Over the parameters in the mask, with the others integrated out."""
        root = scipy.linalg.cholesky(self.curvature[np.ix_(~kept, ~kept)], lower=True)
        across = scipy.linalg.solve_triangular(
            root, self.curvature[np.ix_(~kept, kept)], lower=True
        )
        slope = scipy.linalg.solve_triangular(root, self.slope[~kept], lower=True)
        return Quadratic(
            self.curvature[np.ix_(kept, kept)] - across.T @ across,
            self.slope[kept] - across.T @ slope,
            self.constant - slope @ slope + 2 * np.log(np.diag(root)).sum(),
        )

    def best_step(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The least χ² within bounds on the step. Equal bounds fix it."""
        step, bounded = np.where(low < high, 0, low), np.isfinite(low) | np.isfinite(high)
        free = np.array(sorted(np.flatnonzero(low < high), key=bounded.__getitem__), int)
        if not len(free):
            return step
        scale = 1 / np.sqrt(np.diag(self.curvature)[free])
        scaled = self.curvature[np.ix_(free, free)] * scale * scale[:, None]
        root = scipy.linalg.cholesky(scaled + 1e-12 * np.eye(len(scale)))
        slope = (self.slope + self.curvature @ step)[free] * scale
        target = -scipy.linalg.solve_triangular(root, slope, trans="T")
        least, most = low[free] / scale, high[free] / scale
        best = scipy.linalg.solve_triangular(root, target)
        if ((best < least) | (best > most)).any():
            # The bounded ones come last, where the triangle leaves them a problem of their own.
            at = len(best) - int(bounded[free].sum())
            best[at:] = scipy.optimize.lsq_linear(
                root[at:, at:], target[at:], (least[at:], most[at:]), method="bvls"
            ).x
            rest = target[:at] - root[:at, at:] @ best[at:]
            best[:at] = scipy.linalg.solve_triangular(root[:at, :at], rest)
        step[free] = best * scale
        return step.clip(low, high)


class Regression:
    """Whitened innovations `residual + jacobian · step`, over (nodes, outputs)."""

    def __init__(self, residual: np.ndarray, jacobian: np.ndarray, log_determinant: float) -> None:
        """`log_determinant` is that of the covariances which whitened them."""
        self.residual, self.jacobian, self.log_determinant = residual, jacobian, log_determinant

    @cached_property
    def quadratic(self) -> Quadratic:
        products = np.zeros((self.jacobian.shape[-1] + 1,) * 2)
        for span in chunks(len(self.residual)):
            both = np.concatenate([self.jacobian[span], self.residual[span, :, None]], -1)
            both = both.reshape(-1, len(products))
            products += both.T @ both
        constant = products[-1, -1] + self.log_determinant
        return Quadratic(products[:-1, :-1], products[-1, :-1], constant)

    def after(self, step: np.ndarray) -> np.ndarray:
        return self.residual + self.jacobian @ step.astype(self.jacobian.dtype)

    def _in_excess(self, colour: Colour, weight: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The columns' products, the residual last, over the frequencies with excess power."""
        products = np.zeros((self.jacobian.shape[-1] + 1,) * 2)
        for output, power in enumerate(colour):
            if power is not None:
                both = np.column_stack([self.jacobian[:, output], self.residual[:, output]])
                spectrum = scipy.fft.dct(both, axis=0, norm="ortho")[power > 1]
                spectrum *= np.sqrt(weight(power[power > 1]))[:, None]
                products += spectrum.T @ spectrum
        return products

    def excess(self, colour: Colour) -> np.ndarray:
        """How much more the slope varies than it would with white residuals."""
        return self._in_excess(colour, lambda power: power - 1)[:-1, :-1]

    def discounted(self, colour: Colour) -> Quadratic:
        """With each frequency of each output weighed down by its excess power."""
        curvature, slope, constant = self.quadratic
        less = self._in_excess(colour, lambda power: 1 - 1 / power)
        return Quadratic(curvature - less[:-1, :-1], slope - less[-1, :-1], constant - less[-1, -1])


def colour_of(residual: np.ndarray) -> Colour:
    """Per output, the residual's power at each frequency if above white noise's, or None.

    Cramér-Rao bounds take the residuals for white. Where a band holds more power than that, it
    holds less information than they assume.
    """
    edges = [0]
    while (edge := max(edges[-1] + _LEAST_BAND, 2 * edges[-1])) <= len(residual) - _LEAST_BAND:
        edges.append(edge)
    widths = np.diff([*edges, len(residual)])
    spectrum = scipy.fft.dct(residual, axis=0, norm="ortho") ** 2
    power = np.add.reduceat(spectrum, edges) / widths[:, None]
    power /= np.maximum((residual != 0).mean(0), 1e-9)  # of the nodes, those with a reading
    power[power < 1 + 2 * np.sqrt(2 / widths[:, None])] = 1  # no more than chance gives
    return [np.repeat(bands, widths) if bands.max() > 1 else None for bands in power.T]
