"""From the search's explanations to probabilities, sizes and onsets, with their intervals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from jaxsim.diagnose.evidence import Solution, effect
from jaxsim.diagnose.hypotheses import Hypothesis
from jaxsim.diagnose.onsets import OnsetFit, Screen, mirrored
from jaxsim.diagnose.problem import Problem
from jaxsim.diagnose.search import State
from jaxsim.diagnose.sizes import Sizes
from jaxsim.diagnose.suspects import Jam
from jaxsim.diagnose.windows import FROM_THE_START, Timing
from jaxsim.estimate.estimator import Interval

DRAWS = 1024
# No log tells a larger loss from one that acts more strongly than our theory says. This is the
# standard deviation of that factor's logarithm: 95 % of the time it lies from 0.6 to 1.6.
_STRENGTH = 0.25
_PLAY = 7e-4  # rad, in a linkage: no jam's angle is known better
_LEAST_STD = 0.004  # of any other size's range: what sampling the commands leaves unknown
_ENDS = (0.025, 0.975)
_NEGLIGIBLE = 1e-3  # an explanation's probability


class Posterior(NamedTuple):
    problem: Problem
    explanations: list[Solution]  # the likeliest first
    probabilities: np.ndarray
    draws: np.ndarray  # (draws, suspects) sizes; NaN where a suspect is absent
    matters: np.ndarray  # (draws, suspects) whether it is there, and large enough to report

    def faults(self, explanation: Solution) -> list[Hypothesis]:
        """Those that are large enough to matter."""
        return [fault for fault in explanation.faults if _matters(self.problem, fault)]

    def chance(self, test: Callable[[Hypothesis], bool]) -> float:
        """That some fault which matters passes the test."""
        holds = [any(map(test, self.faults(each))) for each in self.explanations]
        return min(float(self.probabilities @ holds), 1.0)


def _matters(problem: Problem, fault: Hypothesis) -> bool:
    return abs(fault.size) >= problem.suspects[fault.suspect].least


def totals(problem: Problem, faults: list[Hypothesis]) -> dict[int, float]:
    """By suspect: a part may be struck twice."""
    found: dict[int, float] = {}
    for fault in faults:
        suspect = problem.suspects[fault.suspect]
        total = found.get(fault.suspect, 0.0) + fault.size
        found[fault.suspect] = float(np.clip(total, suspect.low, suspect.high))
    return found


def drawn_sizes(problem: Problem, explanation: Solution, count: int = DRAWS) -> np.ndarray:
    """(count, faults)"""
    random = np.random.default_rng(0)
    sizes, weights = explanation.sizes.draws(DRAWS)
    sizes = sizes[random.choice(DRAWS, count, p=scipy.special.softmax(weights))]
    modelled = [problem.suspects[fault.suspect].modelled for fault in explanation.faults]
    strength = np.exp(_STRENGTH * random.standard_normal((count, 1)) * modelled)
    ranges = explanation.sizes.high - explanation.sizes.low
    jams = [isinstance(problem.suspects[fault.suspect], Jam) for fault in explanation.faults]
    play = np.where(jams, _PLAY, _LEAST_STD * ranges) * random.standard_normal(sizes.shape)
    return np.clip(sizes / strength + play, explanation.sizes.low, explanation.sizes.high)


def posterior(state: State) -> Posterior:
    problem = state.likelihood.problem
    distinct: dict[frozenset[tuple[int, bool]], Solution] = {}
    for each in (state.best, *sorted(state.rivals, key=lambda each: -each.log_evidence)):
        distinct.setdefault(frozenset((x.suspect, x.total) for x in each.faults), each)
    found = list(distinct.values())
    # A rival that was weighed before the last change of the noise may seem ahead by a little.
    evidence = np.minimum([each.log_evidence for each in found], state.best.log_evidence)
    probabilities = scipy.special.softmax(evidence)
    found = found[: (probabilities > _NEGLIGIBLE).sum()]
    probabilities = probabilities[: len(found)] / probabilities[: len(found)].sum()

    edges = np.round(np.append(0, probabilities.cumsum()) * DRAWS).astype(int)
    draws = np.full((DRAWS, len(problem.suspects)), np.nan)
    matters = np.zeros(draws.shape, bool)
    for explanation, start, stop in zip(found, edges, edges[1:], strict=False):
        sizes = drawn_sizes(problem, explanation, stop - start)
        for fault, own in zip(explanation.faults, sizes.T, strict=True):
            place = (slice(start, stop), fault.suspect)
            suspect = problem.suspects[fault.suspect]
            draws[place] = np.clip(np.nan_to_num(draws[place]) + own, suspect.low, suspect.high)
            matters[place] |= _matters(problem, fault)
    return Posterior(problem, found, probabilities, draws, matters)


def interval_of(estimate: float, draws: np.ndarray) -> Interval:
    low, high = np.quantile(draws, _ENDS)
    return Interval(float(estimate), float(min(low, estimate)), float(max(high, estimate)))


def largest_missed(state: State, screen: Screen, timing: Timing) -> np.ndarray:
    """For each suspect, the largest size with this timing that could have gone unseen.

    A section may have been lost together with its mirror image, which hides much of it.
    """
    likelihood = state.likelihood
    problem = likelihood.problem
    left = likelihood.remainder(state.best)
    found = np.zeros(len(problem.suspects))
    paired, mirrors = mirrored(problem, screen)
    for tried, twins in ((screen, screen.suspect), (paired, mirrors)):
        columns = likelihood.noise.whitened(tried.columns * problem.windows.share(timing)[:, None])
        information = left.information(columns) + 0.1 / (tried.high - tried.low) ** 2
        means = left.score(columns) / information
        for place, index in enumerate(tried.suspect):
            suspect = problem.suspects[index]
            if isinstance(suspect, Jam):
                continue
            own = slice(place, place + 1)
            sizes = Sizes(means[own], 1 / information[own, None], tried.low[own], tried.high[own])
            most = np.quantile(sizes.draws()[0], _ENDS[1]) * np.exp(
                2 * _STRENGTH * suspect.modelled
            )
            np.maximum.at(found, [index, twins[place]], min(most, suspect.high))
    return found


def onset_of(state: State, explanation: Solution, timing: Timing) -> Interval:
    windows = state.likelihood.problem.windows
    first, last = windows.span
    if timing == FROM_THE_START:
        return Interval(first - windows.spacing, first - windows.spacing, first)
    fit = OnsetFit(state.likelihood, explanation, timing)
    moves = np.geomspace(windows.spacing / 10, last - first, 30)
    onsets = np.unique(np.clip(timing.onset + np.r_[-moves, 0, moves], first, last))
    if timing.ramp:  # its end stays where it is
        end = timing.onset + timing.ramp
        onsets = onsets[onsets < end]
        timings = [Timing(float(x), float(end - x)) for x in onsets]
    else:
        timings = [Timing(float(x)) for x in onsets]
    weights = scipy.special.softmax(fit.profile(timings).gains + np.log(np.gradient(onsets)))
    low, middle, high = np.interp([_ENDS[0], 0.5, _ENDS[1]], weights.cumsum() - weights / 2, onsets)
    # An actuator passes its failure on with a lag, and a window blurs it.
    return Interval(float(middle), float(low - windows.spacing), float(high + windows.spacing / 2))


def strength(state: State, explanation: Solution, index: int) -> np.ndarray:
    """By channel, how far a fault stands out of the noise: the χ² of its effect."""
    problem = state.likelihood.problem
    shown = effect(problem, explanation, index) * problem.windows.share(
        explanation.faults[index].timing
    )
    return (state.likelihood.noise.whitened(shown[..., None]) ** 2).sum((1, 2))


def ambiguous(found: Posterior, named: list[int]) -> list[list[int]]:
    """Groups of these suspects that stand in for each other: in being there, or in their sizes."""
    if len(named) < 2:
        return []

    def correlation(values: np.ndarray, least: float) -> np.ndarray:
        covariance = np.cov(values.T)
        std = np.sqrt(np.diag(covariance))
        std = np.where(std > least, std, np.inf)
        return covariance / std / std[:, None]

    ranges = [found.problem.suspects[n].high - found.problem.suspects[n].low for n in named]
    linked = correlation(found.matters[:, named], 0.15) < -0.25
    linked |= correlation(np.nan_to_num(found.draws[:, named]) / ranges, 0.015) < -0.7
    count, group = scipy.sparse.csgraph.connected_components(linked)
    groups = [np.array(named)[group == each].tolist() for each in range(count)]
    return [members for members in groups if len(members) > 1]
