"""The faults' sizes: a normal distribution, cut off at their bounds."""

from typing import NamedTuple

import numpy as np
import scipy

from jaxsim.estimate.intervals import draw_within


class Sizes(NamedTuple):
    mean: np.ndarray
    covariance: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def draws(self, count: int = 128) -> tuple[np.ndarray, np.ndarray]:
        """Sizes within the bounds, and their log weights."""
        return draw_within(*self, count)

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
