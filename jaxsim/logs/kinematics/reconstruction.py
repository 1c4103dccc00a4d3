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
from jaxsim.logs.kinematics.flaws import AIR_DATA, SENSORS, TYPICAL_NOISE
from jaxsim.logs.kinematics.path import STATES, WIND, Path
from jaxsim.logs.kinematics.screening import roughness

_MOST_PASSES = 16
_PROBES = 6
_PART = 3.0  # s: errors further apart than this are taken as independent
_SETTLED = 4.0  # χ²
_REACH = 1.0  # of a flawed sensor's standard deviation, in one pass
_WIND_NOISE = (0.3, 0.005)  # m/s per √s: the level to start from, and the least
_SLOW_WIND = 0.05  # m/s per √s
_LEAST_NOISE = 0.5  # of a typical sensor's: readings that are smoother were filtered, and err too
_NOISE_PULLS = {"scale": 0.4, "delay": 2.0}  # for each degree of freedom; the second in 1/s
_OUTLYING = 4.0  # standard deviations: beyond them a reading counts for less


class Solution(NamedTuple):
    path: Path
    values: dict[str, float]  # of the calibration
    noise: dict[str, float]  # standard deviations, by the name that the equations give
    trust: dict[str, np.ndarray]  # by channel, a factor on each step's weight
    speed_bias: float | None = None  # how much the vanes' noise pulls the log of the airspeed down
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


def _discounted(
    equations: Sequence[Equation],
    names: Sequence[str],
    noise: np.ndarray,
    left: np.ndarray,
    information: np.ndarray,
    speed: float,
) -> np.ndarray:
    """The matrix that takes out of the evidence what a path fitted to noise would show as well.

    In steady flight the path moves only with the noise. That pulls on a scale or a delay by about
    the degrees of freedom that its channel shares with the others, and must not pass for a flaw.
    """
    redundant = (left**2).sum(0).mean(1)
    shared = np.minimum(redundant, np.abs((noise**2).sum(0).mean(1) - redundant))
    pulls = np.zeros((len(equations), len(names)))
    for row, each in enumerate(equations):
        for index, name in enumerate(names):
            if name in each.columns:
                pulls[row, index] = _NOISE_PULLS.get(name.partition(".")[0], 0) * shared[row]
    # A lower airspeed does to a flow angle what a larger scale does.
    angles = (
        _NOISE_PULLS["scale"] * shared[[each.noise in SENSORS["vanes"] for each in equations]].sum()
    )
    slower = angles * np.array(
        [{"scale.airspeed_m_s": 1, "bias.airspeed_m_s": 1 / speed}.get(x, 0) for x in names]
    )
    # The accelerometer feels a gust at once, and so seems early beside vanes that are smoothed.
    pulls[0, [name == "delay.accelerometer" for name in names]] += angles * _NOISE_PULLS["delay"]
    whole = information + np.outer(slower, slower)
    whole += np.diag((pulls**2).sum(0) + 1e-9 * np.diag(information) + 1e-9)
    return np.linalg.solve(whole, information).T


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
        self.least = dict(least)
        self._pace = dict.fromkeys(least, 1.0)
        self._previous = dict.fromkeys(least, 0.0)
        self.shortfall: dict[str, float] = {}  # the true level over that in use, where at its least
        self.unsettled = np.inf  # the χ² that the worst level was from its best
        self.growing = np.inf  # the same, of those that were too low

    def __call__(self, noise: Mapping[str, float], groups: np.ndarray, left: np.ndarray) -> dict:
        """`left` is what remains of the misfit, and then of made-up noise of variance 1."""
        sums = np.einsum("krc,krc->rc", left, left)
        found = dict(noise)
        self.unsettled = 0.0
        self.growing = 0.0
        for name, least in self.least.items():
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
            self.growing = max(self.growing, expected * max(wanted, 0) ** 2)
        return found


def _moved(
    solution: Solution,
    readings: Readings,
    unknowns: Sequence[Unknown],
    earlier: Evidence,
    doubt: np.ndarray | None,
    fit_noise: _NoiseFit,
    wants_doubt: bool,
) -> tuple[Solution, float, np.ndarray | None]:
    """One pass. Returns the next solution, the χ² by which it moved, and the doubt."""
    path, values, noise, trust, speed_bias, _ = solution
    names = [each.name for each in unknowns]
    count = len(names)
    equations = equations_of(path, readings, values, speed_bias)
    groups = np.array([each.noise for each in equations])
    weights = weights_of(equations, solution)
    probes = made_up_noise(weights, 2 * _PROBES)
    probes[..., _PROBES:] *= np.array([fit_noise.shortfall.get(x, 1.0) for x in groups])[:, None]
    chain = chain_of(equations, weights, names, probes)
    probed = chain.fitted(np.eye(chain.columns)[:, count + 1 :])[1]
    unit = (probes[..., :_PROBES], probed[..., :_PROBES])
    unread = {x: max(1 - (2 * fit_noise.least[x] / noise[x]) ** 2, 0) for x in readings.integrals}
    bias = _scale_bias(equations, weights, unread, probes[..., _PROBES:], probed[..., _PROBES:])

    now = np.array([values[name] for name in names])
    information, pull = np.split(chain.products(count)[:, : count + 1], [count], 1)
    kept = _discounted(equations, names, *unit, information, readings.usual_speed)
    pull = kept @ (pull[:, 0] - [bias[x] / values[x] if x in bias else 0 for x in names])
    trusted = 0.5 * (kept @ information + information @ kept.T)
    evidence = Evidence(trusted, pull + trusted @ now).widened(doubt)
    step = posterior(unknowns, evidence.plus(earlier))[0] - now if count else now
    step /= np.max(np.abs(step) / [_REACH * each.flawed for each in unknowns], initial=1)
    states, left = chain.fitted(np.concatenate([-step, [1], np.zeros(2 * _PROBES)])[:, None])
    misfits = np.column_stack([each.misfit for each in equations]) * weights
    if wants_doubt:
        doubt = _doubt(chain, left[..., 0], information, unknowns, path.step)

    refitted = fit_noise(noise, groups, np.concatenate([left, unit[1]], -1))
    for row, name in enumerate(groups):
        if count and name in TYPICAL_NOISE:
            distance = np.abs(left[:, row, 0]) / trust.get(name, 1.0) * noise[name] / refitted[name]
            trust = trust | {name: _OUTLYING / distance.clip(_OUTLYING)}
    after = Solution(
        path.moved(states[..., 0]),
        values | dict(zip(names, (now + step).tolist(), strict=True)),
        refitted,
        trust,
        sum(bias.get(f"scale.{name}", 0.0) for name in SENSORS["vanes"]),
        evidence,
    )
    return after, float(((misfits - left[..., 0]) ** 2).sum()), doubt


def reconstructed(
    start: Solution, readings: Readings, unknowns: Sequence[Unknown], earlier: Evidence
) -> Solution:
    """`earlier` is what other readings have shown of the unknowns."""
    ranges = noise_range(readings, start.path.step)
    solution = start._replace(noise={k: x[0] for k, x in ranges.items()} | start.noise)
    fit_noise = _NoiseFit({name: least for name, (_, least) in ranges.items()})
    if not readings.series.keys() & AIR_DATA:  # then nothing measures how much the wind changes
        solution.noise["wind"] = _SLOW_WIND
        del fit_noise.least["wind"]
    if start.evidence is None:
        # A path straight from the readings jumps about with their noise. And while the noise is
        # taken for less than it is, a wrong calibration could explain some of it away.
        solution = solution._replace(path=adjusted(solution, readings, solution.values))
        for _ in range(_MOST_PASSES // 2):
            solution = _moved(solution, readings, [], Evidence.none(0), None, fit_noise, False)[0]
            if fit_noise.growing < _SETTLED * 5:
                break
    doubt = None
    for done in range(_MOST_PASSES):
        had_doubt = doubt is not None
        solution, moved, doubt = _moved(
            solution, readings, unknowns, earlier, doubt, fit_noise, done % 4 == 1
        )
        if (
            had_doubt
            and fit_noise.unsettled < _SETTLED
            and moved < 10 + 0.01 * len(start.path.time)
        ):
            break
    return solution


def adjusted(solution: Solution, readings: Readings, values: dict[str, float]) -> Path:
    """The path for a calibration that differs a little."""
    equations = equations_of(solution.path, readings, values, solution.speed_bias)
    weights = weights_of(equations, solution)
    chain = chain_of(equations, weights, [], np.zeros((*weights.shape, 0)))
    return solution.path.moved(chain.fitted(np.ones((1, 1)))[0][..., 0])
