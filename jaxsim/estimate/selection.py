"""Which few faults explain a log: a spike-and-slab posterior on a quadratic χ².

Each fault is absent, or present with any size in its range. A set of faults is weighed by its
evidence, which counts only sizes within the bounds.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy

from jaxsim.estimate.estimator import Interval
from jaxsim.estimate.regression import Quadratic

Faults = frozenset[int]
_Normal = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # mean, covariance and bounds

_LOG_ODDS = math.log(0.05)  # of each fault, before the log is seen
# Any damage at all pays this too: its onset was chosen to fit, and an alarm must be sure.
_LOG_ODDS_OF_ANY = math.log(0.02)
_NEGLIGIBLE = 8.0  # in log probability, below the best set
_MOST_EXPANDED = 12
_WELL_INSIDE = 4.0  # standard deviations from its bounds, at which they cut nothing off a normal


class Fault(NamedTuple):
    """One thing that can break. Its size is a parameter's departure from the healthy value."""

    name: str
    parameter: int
    low: float
    high: float
    also: tuple[int, float] | None = None  # another parameter's departure, which it fixes
    moves_unseen: bool = False  # whether it moves a surface that no sensor watches
    least: float = 0.0  # how far below `high` it must be to count, though it may lie nearer


class Posterior(NamedTuple):
    sets: list[Faults]  # the likeliest first
    probabilities: np.ndarray
    samples: list[np.ndarray]  # per set, (draws, parameters): departures from healthy
    weights: list[np.ndarray]  # per set, (draws,), adding up to its probability

    @property
    def best(self) -> np.ndarray:
        """The mean departures, were the likeliest set the true one."""
        return np.average(self.samples[0], 0, self.weights[0])

    def chance(self, fault: int) -> float:
        return float(self.probabilities[[fault in each for each in self.sets]].sum())


@cache
def _uniform(draws: int, size: int) -> np.ndarray:
    return scipy.stats.qmc.Sobol(size, seed=0).random(draws).clip(1e-9, 1 - 1e-9)


def _margins(
    mean: np.ndarray, covariance: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """How far inside its bounds each mean lies, in standard deviations."""
    return np.minimum(mean - low, high - mean) / np.sqrt(covariance.diagonal())


def draw_within(
    mean: np.ndarray, covariance: np.ndarray, low: np.ndarray, high: np.ndarray, draws: int
) -> tuple[np.ndarray, np.ndarray]:
    """Weighted draws of a normal inside a box, one axis after another (the GHK sampler).

    The weights are logarithms; their exponentials' mean is the box's probability.
    """
    # The tightest bound first keeps the weights even.
    order = np.argsort(_margins(mean, covariance, low, high))
    root = np.linalg.cholesky(covariance[np.ix_(order, order)])
    normal, log_weights = np.zeros((draws, len(mean))), np.zeros(draws)
    for axis, (index, uniform) in enumerate(zip(order, _uniform(draws, len(mean)).T, strict=True)):
        centre = mean[index] + normal @ root[axis]
        a, b = (low[index] - centre) / root[axis, axis], (high[index] - centre) / root[axis, axis]
        flip = a > -b  # so that the box lies in the lower tail, where the logarithms are exact
        a, b = (
            scipy.special.log_ndtr(np.where(flip, -b, a)),
            scipy.special.log_ndtr(np.where(flip, -a, b)),
        )
        share = -np.expm1(np.minimum(a - b, -1e-300))
        drawn = scipy.special.ndtri_exp(b + np.log1p(-uniform * share))
        normal[:, axis] = np.where(flip, -drawn, drawn)
        log_weights += b + np.log(share)
    return (mean + (normal @ root.T)[:, np.argsort(order)]).clip(low, high), log_weights


def interval_of(
    estimate: float, samples: np.ndarray, weights: np.ndarray, low: float, high: float
) -> Interval:
    """The central 95 % of weighted samples, which lie from `low` to `high`."""
    ends = np.quantile(samples, [0.025, 0.975], weights=weights, method="inverted_cdf")
    # A loss of exactly 1 is common, and no quantile would ever reach it.
    near = 0.1 * (ends[1] - ends[0])
    ends = np.where(np.abs(ends - (low, high)) <= near, (low, high), ends)
    return Interval(float(estimate), float(min(ends[0], estimate)), float(max(ends[1], estimate)))


class Selection:
    """`misfit` is χ² over the damage parameters' departures from healthy."""

    def __init__(
        self, misfit: Quadratic, faults: Sequence[Fault], barred: Faults = frozenset()
    ) -> None:
        self._misfit, self._faults, self._barred = misfit, faults, barred
        self.scores: dict[Faults, float] = {frozenset(): -0.5 * misfit.constant}
        self._best = self.scores[frozenset()]

    def _normal(
        self, chosen: Faults, any_size: bool = False
    ) -> tuple[list[int], np.ndarray, float, _Normal]:
        """The free parameters, the fixed departures, the score without bounds, and the normal."""
        faults = [self._faults[index] for index in sorted(chosen)]
        free = [fault.parameter for fault in faults]
        low = np.array([fault.low for fault in faults])
        high = np.array([fault.high - fault.least * (not any_size) for fault in faults])
        origin = np.zeros(len(self._misfit.slope))
        for fault in faults:
            if fault.also:
                origin[fault.also[0]] = fault.also[1]
        middle, width = (low + high) / 2, high - low
        origin[free] = middle
        curvature = self._misfit.curvature.take(free, 0).take(free, 1)
        # A normal this wide is flat within the bounds, and keeps unseen faults finite.
        curvature.flat[:: len(free) + 1] += width**-2
        pull = self._misfit.slope + self._misfit.curvature.dot(origin)
        # LAPACK is called directly, since a search comes here thousands of times.
        root = scipy.linalg.lapack.dtrtri(scipy.linalg.lapack.dpotrf(curvature, 1)[0], 1)[0]
        covariance, slope = root.T.dot(root), pull.take(free)
        step = -covariance.dot(slope)
        least = self._misfit.constant + origin.dot(self._misfit.slope + pull) + slope.dot(step)
        score = np.log(root.diagonal() / width).sum() - 0.5 * least
        score += len(free) * (0.5 * math.log(2 * math.pi) + _LOG_ODDS)
        normal = (middle + step, covariance, low, high)
        return free, origin, score + _LOG_ODDS_OF_ANY, normal

    def draw(self, chosen: Faults, draws: int = 1024) -> tuple[np.ndarray, np.ndarray]:
        """Departures given this set, with weights that add up to 1."""
        if not chosen:
            return np.zeros((1, len(self._misfit.slope))), np.ones(1)
        free, origin, _, normal = self._normal(chosen, any_size=True)
        samples = np.tile(origin, (draws, 1))
        samples[:, free], log_weights = draw_within(*normal, draws=draws)
        return samples, scipy.special.softmax(log_weights)

    def score(self, chosen: Faults) -> float:
        """The set's log probability, but for a constant; −∞ if it is negligible."""
        if chosen not in self.scores:
            self.scores[chosen] = self.exact_score(chosen, self._best - _NEGLIGIBLE)
            self._best = max(self._best, self.scores[chosen])
        return self.scores[chosen]

    def exact_score(self, chosen: Faults, unless_below: float = -math.inf) -> float:
        if not chosen:
            return self.scores[chosen]
        _, _, ceiling, normal = self._normal(chosen)
        if ceiling < unless_below:
            return -math.inf
        margin = _margins(*normal).min()
        if margin > _WELL_INSIDE:
            return ceiling
        if ceiling + scipy.special.log_ndtr(margin) < unless_below:
            return -math.inf
        log_weights = draw_within(*normal, draws=64)[1]
        top = log_weights.max()
        return ceiling + top + math.log(np.exp(log_weights - top).mean())

    def raised(self, by: float) -> "Selection":
        """The same, with every set's log probability raised."""
        misfit = self._misfit._replace(constant=self._misfit.constant - 2 * by)
        other = Selection(misfit, self._faults, self._barred)
        other.scores = {chosen: score + by for chosen, score in self.scores.items()}
        other._best = self._best + by
        return other

    def possible(self, chosen: Faults) -> bool:
        faults = [self._faults[index] for index in chosen]
        fixed = {fault.also[0] for fault in faults if fault.also}
        return self._barred.isdisjoint(chosen) and not any(
            fault.parameter in fixed for fault in faults
        )

    def _neighbours(self, chosen: Faults) -> Iterator[Faults]:
        fewer = [chosen - {index} for index in sorted(chosen)]
        yield from fewer
        for base in (*fewer, chosen):
            yield from (base | {index} for index in range(len(self._faults)))

    def simpler(self, chosen: Faults, count: int) -> list[Faults]:
        """The best sets in which a new fault, another in each, replaces two or three of these."""
        dropped = [each for size in (2, 3) for each in itertools.combinations(sorted(chosen), size)]
        scored = []
        for new in (index for index in range(len(self._faults)) if index not in chosen):
            sets = filter(self.possible, (chosen.difference(each) | {new} for each in dropped))
            if best := max(sets, key=lambda each: self._normal(each)[2], default=None):
                scored.append((self.exact_score(best), best))
        return [each for _, each in sorted(scored, key=lambda pair: -pair[0])[:count]]

    def search(self, starts: Iterable[Faults]) -> Faults:
        """Climb from each start by adding, dropping and swapping faults. Returns the best set."""
        expanded: set[Faults] = set()
        waiting = list(dict.fromkeys(filter(self.possible, starts)))
        for start in waiting:
            self.score(start)
        while waiting and len(expanded) < _MOST_EXPANDED + len(self._faults):
            expanded.add(chosen := waiting.pop())
            before = self._best
            for neighbour in filter(self.possible, self._neighbours(chosen)):
                self.score(neighbour)
            if not waiting and (len(expanded) < _MOST_EXPANDED or self._best > before):
                likely = [s for s, x in self.scores.items() if x > self._best - _NEGLIGIBLE / 2]
                waiting = sorted(set(likely) - expanded, key=self.scores.__getitem__)[-1:]
        return max(self.scores, key=self.scores.__getitem__)


def posterior(known_by: Mapping[Faults, Selection]) -> Posterior:
    """Over the given sets, each scored and drawn by the selection that comes with it."""
    selections = list(known_by.items())
    scores = np.array([selection.score(chosen) for chosen, selection in selections])
    kept = [i for i in np.argsort(-scores) if scores[i] > scores.max() - _NEGLIGIBLE]
    probabilities = scipy.special.softmax(scores[kept])
    drawn = [selections[i][1].draw(selections[i][0]) for i in kept]
    return Posterior(
        [selections[i][0] for i in kept],
        probabilities,
        [samples for samples, _ in drawn],
        [weights * share for (_, weights), share in zip(drawn, probabilities, strict=True)],
    )
