"""Least squares over a chain of states, in which each equation joins two neighbours.

The normal equations are banded, so time and memory grow as the chain does.
"""

import numpy as np
import scipy

_DAMPING = 1e-13  # of the diagonal: it holds still whatever no equation sees, such as the heading


class Chain:
    """Each column of `targets` is fitted by `slopes` times the states.

    `slopes` is (links, equations, the states of both ends); `targets` (links, equations, columns).
    """

    def __init__(self, slopes: np.ndarray, targets: np.ndarray) -> None:
        links, _, width = slopes.shape
        size = width // 2
        products = slopes.mT @ slopes
        blocks = np.zeros((links + 1, 3 * size, size))
        blocks[:-1, :width] = products[..., :size]
        blocks[1:, :size] += products[:, size:, size:]
        column = np.arange(size)[:, None]
        bands = blocks[:, column + np.arange(width), column].reshape(-1, width).T
        bands[0] += _DAMPING * bands[0] + 1e-9
        self._root = scipy.linalg.cholesky_banded(bands, True, lower=True, check_finite=False)

        pulls = slopes.mT @ targets
        summed = np.zeros((links + 1, size, targets.shape[-1]))
        summed[:-1] = pulls[:, :size]
        summed[1:] += pulls[:, size:]
        self._explained = self._solved(summed.reshape(-1, targets.shape[-1]), "N")
        self.columns = targets.shape[-1]
        self._slopes = slopes
        self._targets = targets

    def _solved(self, right: np.ndarray, transposed: str) -> np.ndarray:
        return scipy.linalg.lapack.dtbtrs(self._root, right, "L", transposed)[0]

    def products(self, count: int) -> np.ndarray:
        """Of what the states leave of the first `count` columns, with that of every column."""
        flat = self._targets.reshape(-1, self._targets.shape[-1])
        return flat[:, :count].T @ flat - self._explained[:, :count].T @ self._explained

    def fitted(self, mix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The states that best fit `targets @ mix`, and what they leave of it."""
        links, equations, columns = self._targets.shape
        states = self._solved(self._explained @ mix, "T").reshape(links + 1, -1, mix.shape[1])
        wanted = (self._targets.reshape(-1, columns) @ mix).reshape(links, equations, -1)
        return states, wanted - self._slopes @ np.concatenate([states[:-1], states[1:]], 1)
