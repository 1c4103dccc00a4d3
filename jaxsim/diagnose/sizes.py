"""The faults' sizes: a normal distribution, cut off at their bounds."""

import functools
from typing import NamedTuple

import numpy as np
import scipy


class Sizes(NamedTuple):
    mean: np.ndarray
    covariance: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def draws(self, count: int = 128) -> tuple[np.ndarray, np.ndarray]:
        """Sizes within the bounds, drawn one after another (the GHK method), and log weights."""
        std = np.sqrt(np.diag(self.covariance))
        # The tightest bounds first keeps the weights even.
        order = np.argsort((self.high - self.low - 2 * np.abs(self.mean - self._middle)) / std)
        factor = np.linalg.cholesky(self.covariance[np.ix_(order, order)])
        normal = np.zeros((count, len(order)))
        weights = np.zeros(count)
        for axis, (index, uniform) in enumerate(
            zip(order, _stratified(count, len(order)), strict=True)
        ):
            centre = self.mean[index] + normal @ factor[axis]
            ends = (np.array([[self.low[index]], [self.high[index]]]) - centre) / factor[axis, axis]
            sign = np.where(ends.sum(0) > 0, -1, 1)  # the lower tail keeps its digits
            below, upto = scipy.special.log_ndtr(np.sort(sign * ends, axis=0))
            share = -np.expm1(np.minimum(below - upto, -1e-300))
            normal[:, axis] = sign * scipy.special.ndtri_exp(upto + np.log1p(-uniform * share))
            weights += upto + np.log(share)
        sizes = self.mean + (normal @ factor.T)[:, np.argsort(order)]
        return np.clip(sizes, self.low, self.high), weights

    @property
    def _middle(self) -> np.ndarray:
        return (self.low + self.high) / 2

    def log_mass(self) -> float:
        """Of the probability within the bounds."""
        weights = self.draws()[1]
        return float(np.logaddexp.reduce(weights) - np.log(len(weights)))

    def likeliest(self) -> np.ndarray:
        clipped = np.clip(self.mean, self.low, self.high)
        if len(clipped) < 2 or (clipped == self.mean).all():
            return clipped
        root = np.linalg.inv(np.linalg.cholesky(self.covariance))
        return scipy.optimize.lsq_linear(root, root @ self.mean, (self.low, self.high), "bvls").x


@functools.cache
def _stratified(count: int, dimensions: int) -> np.ndarray:
    random = np.random.default_rng(0)
    orders = [random.permutation(count) for _ in range(dimensions)]
    return (np.reshape(orders, (dimensions, count)) + 0.5) / count
