"""The linear problem of one Gauss-Newton step, and its allowance for coloured residuals."""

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

    def with_prior(self, offset: np.ndarray, precision: np.ndarray) -> "Quadratic":
        """`offset` is where the parameters stand, from the prior's centre."""
        pull = precision @ offset
        return Quadratic(
            self.curvature + precision, self.slope + pull, self.constant + offset @ pull
        )

    def at(self, step: np.ndarray) -> float:
        return float(self.constant + step @ (2 * self.slope + self.curvature @ step))

    def about(self, step: np.ndarray) -> "Quadratic":
        """For a further step, after this one."""
        return Quadratic(self.curvature, self.slope + self.curvature @ step, self.at(step))

    def best_step(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The least χ² within bounds on the step. Equal bounds fix it."""
        step = np.where(low < high, 0, low)
        bounded = np.isfinite(low) | np.isfinite(high)
        free = np.array(sorted(np.flatnonzero(low < high), key=bounded.__getitem__), int)
        if not len(free):
            return step
        scale = 1 / np.sqrt(np.diag(self.curvature)[free])
        scaled = self.curvature[np.ix_(free, free)] * scale * scale[:, None]
        root = scipy.linalg.cholesky(scaled + 1e-10 * np.eye(len(scale)))
        slope = (self.slope + self.curvature @ step)[free] * scale
        target = -scipy.linalg.solve_triangular(root, slope, trans="T")
        least = low[free] / scale
        most = high[free] / scale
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
        self.residual = residual
        self.jacobian = jacobian
        self.log_determinant = log_determinant

    @cached_property
    def quadratic(self) -> Quadratic:
        products = np.zeros((self.jacobian.shape[-1] + 1,) * 2)
        for span in chunks(len(self.residual)):
            both = np.concatenate([self.jacobian[span], self.residual[span, :, None]], -1)
            both = both.reshape(-1, len(products)).astype(float)
            products += both.T @ both
        constant = products[-1, -1] + self.log_determinant
        return Quadratic(products[:-1, :-1], products[-1, :-1], constant)

    def excess(self, colour: Colour) -> np.ndarray:
        """How much more the slope varies than it would with white residuals."""
        products = np.zeros((self.jacobian.shape[-1],) * 2)
        for output, power in enumerate(colour):
            if power is not None:
                spectrum = scipy.fft.dct(self.jacobian[:, output], axis=0, norm="ortho")[power > 1]
                spectrum = spectrum * np.sqrt(power[power > 1] - 1)[:, None]
                products += spectrum.T @ spectrum
        return products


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
