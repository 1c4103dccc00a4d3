"""Where in a log to try each fault, and when a fault that was found began."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsim.diagnose.evidence import Likelihood, Remainder, Solution, effect
from jaxsim.diagnose.hypotheses import Hypothesis
from jaxsim.diagnose.problem import Problem
from jaxsim.diagnose.signatures import at_size, slope_factors
from jaxsim.diagnose.suspects import Jam, SectionLoss
from jaxsim.diagnose.windows import Timing, Windows

_SHORTEST_RAMP = 3  # windows: anything quicker is a step
_ONSETS = 120
_BATCH = 2_000_000  # numbers whitened at a time


class Lead(NamedTuple):
    """A fault worth weighing, and roughly the log evidence that it would add."""

    gain: float
    fault: Hypothesis


class Screen(NamedTuple):
    """Signatures as straight lines in the size, for trying every suspect at once."""

    columns: np.ndarray  # (channels, windows, columns)
    suspect: np.ndarray  # (columns,)
    low: np.ndarray  # (columns,) bounds on a column's factor
    high: np.ndarray
    origin: np.ndarray  # (columns,) the size is origin + per_factor × factor
    per_factor: np.ndarray

    def leads(self, score: np.ndarray, information: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gain and the size of each. The last axis runs over the columns."""
        factor = np.clip(score / information, self.low, self.high)
        return factor * (score - factor * information / 2), self.origin + self.per_factor * factor


def make_screen(problem: Problem) -> Screen:
    rows: list[tuple[Any, ...]] = []
    for index, suspect in enumerate(problem.suspects):
        parts = problem.signatures[index].residual
        if isinstance(suspect, Jam):  # it stops moving, and it may stand somewhere else
            angle = float(np.median(problem.windows.samples[f"{suspect.part}_rad"]))
            rows.append((at_size(parts, angle), index, 0, 1, angle, 0))
            slope = np.tensordot(slope_factors(angle), parts, 1)
            rows.append((slope, index, suspect.low - angle, suspect.high - angle, angle, 1))
        else:
            slope = parts[1] if suspect.low else at_size(parts, suspect.high / 2) * 2 / suspect.high
            rows.append((slope, index, suspect.low, suspect.high, 0, 1))
    columns, *others = zip(*rows, strict=True)
    return Screen(np.stack(columns, -1), *map(np.array, others))


def mirrored(problem: Problem, screen: Screen) -> tuple[Screen, np.ndarray]:
    """Each section on the left lost together with its twin on the right, and those twins."""
    suspects = [problem.suspects[index] for index in screen.suspect]
    sections = {x.place: n for n, x in enumerate(suspects) if isinstance(x, SectionLoss)}
    twins = {n: sections.get((x, -y, z)) for (x, y, z), n in sections.items() if y < 0}
    left = [n for n, twin in twins.items() if twin is not None]
    right = [twin for twin in twins.values() if twin is not None]
    columns = screen.columns[..., left] + screen.columns[..., right]
    return Screen(columns, *(field[left] for field in screen[1:])), screen.suspect[right]


def _best_of_each(
    screen: Screen, gains: np.ndarray, sizes: np.ndarray, timings: Sequence[Timing]
) -> list[Lead]:
    """Likeliest first, and one for a suspect."""
    leads: dict[int, Lead] = {}
    for column in np.argsort(-gains):
        fault = Hypothesis(int(screen.suspect[column]), timings[column], float(sizes[column]))
        leads.setdefault(fault.suspect, Lead(float(gains[column]), fault))
    return list(leads.values())


def leads_at(likelihood: Likelihood, left: Remainder, screen: Screen, timing: Timing) -> list[Lead]:
    columns = likelihood.noise.whitened(
        screen.columns * likelihood.problem.windows.share(timing)[:, None]
    )
    gains, sizes = screen.leads(left.score(columns), left.information(columns))
    return _best_of_each(screen, gains, sizes, [timing] * len(gains))


def _step_scores(
    likelihood: Likelihood, left: Remainder, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The onsets, and for a step at each, every column's score and information.

    Scores are running sums. The information changes slowly with the onset, so it is worked out at
    a few, which crowd towards the ends of the log, and interpolated.
    """
    windows = likelihood.problem.windows
    time = windows.time[windows.judged]
    products = np.einsum("cn,cnp->np", likelihood.noise.in_time(left.residual), columns)[
        windows.judged
    ]
    scores = np.cumsum(products[::-1], axis=0)[::-1] - products / 2
    places = np.flatnonzero((time >= windows.onsets[0]) & (time <= windows.onsets[1]))
    near_end = np.geomspace(3, len(time) / 2, 6).round()
    knots = np.unique(np.concatenate([near_end[::2], len(time) - near_end]).astype(int))
    information = [
        left.information(
            likelihood.noise.whitened(columns * windows.share(Timing(time[n]))[:, None])
        )
        for n in knots
    ]
    between = [np.interp(places, knots, each) for each in np.transpose(information)]
    return time[places], scores[places], np.transpose(between)


def leads_anywhere(likelihood: Likelihood, left: Remainder, screen: Screen) -> list[Lead]:
    """Each suspect at the onset that suits it best."""
    onsets, scores, information = _step_scores(likelihood, left, screen.columns)
    gains, sizes = screen.leads(scores, information)
    best = (gains.argmax(0), np.arange(gains.shape[1]))
    timings = [Timing(float(onset)) for onset in onsets[best[0]]]
    return _best_of_each(screen, gains[best], sizes[best], timings)


class Profile(NamedTuple):
    """The log likelihood of timings, for faults that come together."""

    timings: list[Timing]
    gains: np.ndarray

    @property
    def best(self) -> Timing:
        return self.timings[int(self.gains.argmax())]


class OnsetFit:
    """Times some of a solution's faults by their fitted effect, with the others held."""

    def __init__(self, likelihood: Likelihood, solution: Solution, timing: Timing) -> None:
        faults = solution.faults
        members = [index for index, fault in enumerate(faults) if fault.timing == timing]
        others = tuple(fault for fault in faults if fault.timing != timing)
        self._likelihood = likelihood
        self._windows: Windows = likelihood.problem.windows
        self._left = likelihood.remainder(likelihood.weigh(others, solution))
        self._effect = np.sum([effect(likelihood.problem, solution, n) for n in members], axis=0)

    def profile(self, timings: list[Timing]) -> Profile:
        gains = []
        size = max(_BATCH // self._effect.size, 1)
        for first in range(0, len(timings), size):
            shares = np.stack([self._windows.share(x) for x in timings[first : first + size]], -1)
            columns = self._likelihood.noise.whitened(self._effect[..., None] * shares)
            score = np.maximum(self._left.score(columns), 0)
            gains.append(score**2 / self._left.information(columns) / 2)
        return Profile(timings, np.concatenate(gains))

    def step(self, near: Timing) -> Timing:
        """The running sums rank the onsets only roughly, so the best of them are tried in full."""
        columns = self._effect[..., None]
        onsets, scores, information = _step_scores(self._likelihood, self._left, columns)
        ranked = onsets[np.argsort(-(scores / np.sqrt(information))[:, 0])]
        nearest = onsets[np.argsort(np.abs(onsets - near.onset))]
        tried = np.union1d(ranked[:_ONSETS], nearest[: _ONSETS // 4])
        rough = self.profile([Timing(float(each)) for each in tried]).best.onset
        finer = np.clip(
            rough + self._windows.spacing * np.linspace(-1, 1, 21), *self._windows.onsets
        )
        return self.profile([Timing(float(each)) for each in finer]).best

    def ramps_around(self, timing: Timing, reach: float, count: int = 5) -> Profile:
        """With the start and the end each moved by up to `reach` s."""
        moves = np.linspace(-reach, reach, count)
        ends = [(timing.onset + a, timing.onset + timing.ramp + b) for a in moves for b in moves]
        return self.profile(self._ramps(ends) or [timing])

    def _ramps(self, ends: Sequence[tuple[float, float]]) -> list[Timing]:
        first = self._windows.onsets[0]
        last = self._windows.span[1]
        within = {(max(start, first), min(end, last)) for start, end in ends}
        shortest = _SHORTEST_RAMP * self._windows.spacing
        return [Timing(float(a), float(b - a)) for a, b in sorted(within) if b - a >= shortest]

    def ramp(self, step: Timing) -> Timing:
        first, last = self._windows.span
        lengths = np.geomspace((_SHORTEST_RAMP + 1) * self._windows.spacing, last - first, 7)
        ends = [
            (step.onset - x * n, step.onset + (1 - x) * n) for n in lengths for x in (0.1, 0.5, 0.9)
        ]
        best = self.profile(self._ramps(ends) or [step]).best
        for share in (0.4, 0.15, 0.05) if best.ramp else ():
            best = self.ramps_around(best, share * best.ramp).best
        return best
