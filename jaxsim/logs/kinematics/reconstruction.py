"""Flight-path reconstruction: the path, the wind and the calibration that best fit the readings.

Gauss-Newton passes minimise the sum of each equation's squared misfit over its noise variance, with
the path eliminated. The noise levels are fitted along the way, each by what is left of its
equations over what should be. That, like the bias below, is found by passing made-up noise through
the same solution.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxsim.logs.kinematics.calibration import Evidence, Unknown, posterior
from jaxsim.logs.kinematics.chain import Chain
from jaxsim.logs.kinematics.equations import Equation, Readings, equations_of
from jaxsim.logs.kinematics.flaws import TYPICAL_NOISE
from jaxsim.logs.kinematics.path import STATES, WIND, Path
from jaxsim.logs.kinematics.screening import roughness

_MOST_PASSES = 16
_PROBES = 6
_PART = 3.0  # s: errors further apart than this are taken as independent
_WIND_NOISE = (0.1, 0.005)  # m/s per √s: the level to start from, and the least
_LEAST_NOISE = 0.5  # of a typical sensor's: readings that are smoother were filtered, and err too
_OUTLYING = 4.0  # standard deviations: beyond them a reading counts for less


class Solution(NamedTuple):
    path: Path
    values: dict[str, float]  # of the calibration
    noise: dict[str, float]  # standard deviations, by the name that the equations give
    trust: dict[str, np.ndarray]  # by channel, a factor on each step's weight
    evidence: Evidence | None = None  # from these readings alone


def noise_range(readings: Readings, step: float) -> dict[str, tuple[float, float]]:
    """Each noise's level to start from, and its least."""
    found = {"wind": _WIND_NOISE}
    for name, series in readings.series.items():
        least = _LEAST_NOISE * TYPICAL_NOISE[name]
        level = roughness(name, series)
        if name in readings.integrals:  # a mean over the step
            level *= np.sqrt(series.interval / step)
            least = max(least * np.sqrt(min(series.interval / step, 1)), 0.5 * level)
        found[name] = (max(level, TYPICAL_NOISE[name]), least)
    return found


def weights_of(equations: Sequence[Equation], solution: Solution) -> np.ndarray:
    """(steps, equations): what makes each misfit's variance 1."""
    return np.column_stack(
        [
            each.weight * solution.trust.get(each.noise, 1.0) / solution.noise.get(each.noise, 1.0)
            for each in equations
        ]
    )


def chain_of(
    equations: Sequence[Equation], weights: np.ndarray, names: Sequence[str], further: np.ndarray
) -> Chain:
    """Its columns are those of the named unknowns, the misfit, and `further` weighted ones."""
    count = len(names)
    slopes = np.empty((*weights.shape, 2 * STATES))
    targets = np.zeros((*weights.shape, count + 1 + further.shape[-1]))
    for row, (equation, weight) in enumerate(zip(equations, weights.T, strict=True)):
        np.multiply(equation.slopes, weight[:, None], out=slopes[:, row])
        targets[:, row, count] = weight * equation.misfit
        for index, name in enumerate(names):
            if name in equation.columns:
                targets[:, row, index] = weight * equation.columns[name]
    targets[..., count + 1 :] = further
    return Chain(slopes, targets)


def made_up_noise(weights: np.ndarray, count: int) -> np.ndarray:
    """±1 for each equation that holds. The same at every pass, so that the passes can settle."""
    steps, rows = weights.shape
    signs = np.random.default_rng(0).integers(0, 2, (rows, steps, count), np.int8)
    return (2.0 * signs.transpose(1, 0, 2) - 1) * (weights > 0)[..., None]


def _scale_bias(
    equations: Sequence[Equation],
    weights: np.ndarray,
    unread: Mapping[str, float],
    noise: np.ndarray,
    left: np.ndarray,
) -> dict[str, float]:
    """How much noise alone pulls on each channel's log scale.

    A larger scale makes the gusts that a vane reads smaller, and so cheaper. A smaller one does the
    same for motion between a gyro's samples, which is the `unread` share of its noise.
    """
    winds = [row for row, each in enumerate(equations) if each.noise == "wind"]
    gusts = -np.cumsum(noise[:, winds] / weights[:, winds, None], 0)
    gusts = np.pad(gusts, ((1, 0), (0, 0), (0, 0)))
    found = {}
    for row, each in enumerate(equations):
        if f"scale.{each.noise}" in each.columns:
            ends = each.slopes.reshape(-1, 2, 1, STATES)[..., WIND]
            truth = (ends[:, 0] @ gusts[:-1] + ends[:, 1] @ gusts[1:])[:, 0]
            read = truth * weights[:, row, None] + (1 - unread.get(each.noise, 0)) * noise[:, row]
            found[f"scale.{each.noise}"] = float(
                (left[:, row] * (read - left[:, row])).sum(0).mean()
            )
    return found


def _doubt(
    chain: Chain,
    left: np.ndarray,
    information: np.ndarray,
    unknowns: Sequence[Unknown],
    step: float,
) -> np.ndarray:
    """The covariance by which the unknowns vary along the log beyond what the noise explains.

    Real errors come in bursts and last a while, and would otherwise pass for certainty.
    """
    count = len(unknowns)
    columns = chain.fitted(np.eye(chain.columns, count))[1]
    pulls = np.einsum("kru,kr->ku", columns, left)
    pulls = np.add.reduceat(pulls, np.arange(0, len(pulls), round(_PART / step)))
    covariance = np.linalg.inv(information + np.diag([each.flawed**-2 for each in unknowns]))
    seen = len(pulls) * (pulls @ covariance).var(0)
    expected = np.einsum("ij,ji->i", covariance @ information, covariance)
    excess = (seen - expected * (1 + 2 * np.sqrt(2 / len(pulls)))).clip(0)
    along = covariance / np.diag(covariance)  # how the others follow when one moves
    return (along * excess) @ along.T


class _NoiseFit:
    """Scales each variance by seen over expected, faster while it keeps its way."""

    def __init__(self, least: Mapping[str, float]) -> None:
        self._least = least
        self._pace = dict.fromkeys(least, 1.0)
        self._previous = dict.fromkeys(least, 0.0)
        self.shortfall: dict[str, float] = {}  # the true level over that in use, where at its least
        self.unsettled = np.inf

    def __call__(self, noise: Mapping[str, float], groups: np.ndarray, left: np.ndarray) -> dict:
        """`left` is what remains of the misfit, and then of made-up noise of variance 1."""
        sums = np.einsum("krc,krc->rc", left, left)
        found = dict(noise)
        self.unsettled = 0.0
        for name, least in self._least.items():
            seen = sums[groups == name, 0].sum()
            expected = sums[groups == name, 1:].mean(1).sum()
            wanted = np.log((seen + 0.5) / (expected + 0.5))
            keeps_way = wanted * self._previous[name] > 0
            self._pace[name] = min(1.5 * self._pace[name], 3.0) if keeps_way else 1.0
            self._previous[name] = wanted
            change = np.clip(wanted * self._pace[name], -3, 3)
            found[name] = max(noise[name] * np.exp(0.5 * change), least)
            self.shortfall[name] = min(1.0, noise[name] * np.exp(0.5 * wanted) / found[name])
            if found[name] > least:
                self.unsettled = max(self.unsettled, expected * wanted**2)
        return found


def reconstructed(
    start: Solution, readings: Readings, unknowns: Sequence[Unknown], earlier: Evidence
) -> Solution:
    """`earlier` is what other readings have shown of the unknowns."""
    ranges = noise_range(readings, start.path.step)
    solution = start._replace(noise={k: x[0] for k, x in ranges.items()} | start.noise)
    if start.evidence is None:  # a path straight from the readings jumps about with their noise
        for _ in range(2):
            solution = solution._replace(path=adjusted(solution, readings, solution.values))
    fit_noise = _NoiseFit({name: least for name, (_, least) in ranges.items()})
    names = [each.name for each in unknowns]
    count = len(names)
    doubt = None
    for done in range(_MOST_PASSES):
        path, values, noise, trust, _ = solution
        equations = equations_of(path, readings, values)
        groups = np.array([each.noise for each in equations])
        weights = weights_of(equations, solution)
        probes = made_up_noise(weights, 2 * _PROBES)
        probes[..., _PROBES:] *= np.array([fit_noise.shortfall.get(x, 1.0) for x in groups])[
            :, None
        ]
        chain = chain_of(equations, weights, names, probes)
        products = chain.products(count + 1)
        probed = chain.fitted(np.eye(count + 1 + 2 * _PROBES)[:, count + 1 :])[1]
        unread = {x: max(1 - (2 * ranges[x][1] / noise[x]) ** 2, 0) for x in readings.integrals}
        bias = _scale_bias(equations, weights, unread, probes[..., _PROBES:], probed[..., _PROBES:])

        now = np.array([values[name] for name in names])
        information = products[:count, :count]
        pull = products[:count, count] - [bias[x] / values[x] if x in bias else 0 for x in names]
        evidence = Evidence(information, pull + information @ now).widened(doubt)
        step = posterior(unknowns, evidence.plus(earlier))[0] - now
        states, left = chain.fitted(np.concatenate([-step, [1], np.zeros(2 * _PROBES)])[:, None])
        misfits = np.column_stack([each.misfit for each in equations]) * weights
        moved = ((misfits - left[..., 0]) ** 2).sum()

        if done or start.noise:  # until then the misfit is that of the first guess
            noise = fit_noise(noise, groups, np.concatenate([left, probed[..., :_PROBES]], -1))
            for row, name in enumerate(groups):
                if name in TYPICAL_NOISE:
                    distance = np.abs(left[:, row, 0]) / trust.get(name, 1.0)
                    distance *= solution.noise[name] / noise[name]
                    trust = trust | {name: _OUTLYING / distance.clip(_OUTLYING)}
        values = values | dict(zip(names, (now + step).tolist(), strict=True))
        solution = Solution(path.moved(states[..., 0]), values, noise, trust, evidence)
        if fit_noise.unsettled < 4 and moved < 10 + 0.01 * len(weights) and doubt is not None:
            break
        if done % 4 == 1:
            doubt = _doubt(chain, left[..., 0], information, unknowns, path.step)
    return solution


def adjusted(solution: Solution, readings: Readings, values: dict[str, float]) -> Path:
    """The path for a calibration that differs a little."""
    equations = equations_of(solution.path, readings, values)
    weights = weights_of(equations, solution)
    chain = chain_of(equations, weights, [], np.zeros((*weights.shape, 0)))
    return solution.path.moved(chain.fitted(np.ones((1, 1)))[0][..., 0])
