"""When something changed: scans for a step in the innovations, and the onset's likelihood."""

from collections.abc import Callable

import numpy as np

from jaxsim.estimate.estimator import Estimator, Interval
from jaxsim.estimate.kalman import chunks
from jaxsim.estimate.regression import Regression

_COARSE = 64  # cuts in a scan of the whole log
_JOLT = 5  # nodes over which the innovations are compared, before and after
_EACH_WAY = 14  # onsets tried on either side of the present one
_FINEST = 0.001  # s
# χ² above the least that bounds a change point at 95 % (Siegmund, Int. Stat. Review 56, 1988).
_PLAUSIBLE = 7.35


def _after_each(regression: Regression, cuts: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """From each cut on: the columns' products with all the columns and with the residual."""
    sums = []
    for start, end in zip(cuts, [*cuts[1:], None], strict=True):
        residual = regression.residual[start:end].ravel()
        jacobian = regression.jacobian[start:end].reshape(len(residual), -1).astype(float)
        own = jacobian[:, columns].T
        sums.append(np.column_stack([own @ jacobian, own @ residual]))
    return np.cumsum(sums[::-1], 0)[::-1]


def _scan(estimator: Estimator, regression: Regression, damage: np.ndarray) -> int:
    """The node from which the parameters in the mask explain most, if they are 0 before it.

    It cuts the columns short where it should start them afresh, so it only comes near.
    """
    whole = estimator.with_prior(regression.quadratic)
    others = np.linalg.inv(whole.curvature[np.ix_(~damage, ~damage)])
    prior = (estimator.high - estimator.low)[damage] ** -2

    def best_of(cuts: np.ndarray) -> int:
        sums = _after_each(regression, cuts, damage)
        across = sums[..., :-1][..., ~damage]
        curvature = sums[..., :-1][..., damage] - across @ others @ across.mT + np.diag(prior)
        slope = sums[..., -1] - across @ others @ whole.slope[~damage]
        together = (slope * np.linalg.solve(curvature, slope[..., None])[..., 0]).sum(1)
        together -= np.linalg.slogdet(curvature / prior)[1]
        own = np.einsum("kii->ki", curvature)
        alone = (slope**2 / own - np.log(own / prior)).max(1)
        return int(cuts[np.maximum(together, alone).argmax()])

    count = len(regression.residual)
    low, high, stride = 0, count, count
    while stride > 1:
        stride = -(-(high - low) // _COARSE)
        node = best_of(np.arange(low, high, stride))
        low, high = max(node - stride, 0), min(node + stride + 1, count)
    return node


def _jolt(residual: np.ndarray) -> int:
    """The node at which the innovations grow most: a hard strike, which `_scan` can miss."""
    energy = np.append(0, np.sqrt((residual**2).sum(1)).cumsum())
    recent = energy[_JOLT:] - energy[:-_JOLT]
    return _JOLT + int((recent[_JOLT:] - recent[:-_JOLT]).argmax())


def first_estimate(estimator: Estimator, regression: Regression, damage: np.ndarray) -> Regression:
    """Set the onset of an estimator that was linearised with the damage there throughout.

    Returns the regression for that onset. The parameters in the mask must be the first.
    """
    time, states = estimator.record.time, estimator.flight.shape[1]
    columns, offset = slice(damage.sum()), estimator.values - estimator.start
    spread = np.where(damage, estimator.high - estimator.low, estimator.spread)
    nodes = [_scan(estimator, regression, damage)]
    if abs((jolt := _jolt(regression.residual)) - nodes[0]) > _JOLT:
        nodes.append(jolt)
    tried = []
    for node in nodes:
        onset = float(time[max(node - 1, 0)] + time[node]) / 2
        damaged, share = estimator.exposure(onset)
        effects, jacobian = estimator.effects[..., columns].copy(), regression.jacobian.copy()
        effects[:, :states] *= share[:, None, None]
        effects[:, states:] *= damaged[:, None, None]
        jacobian[..., columns] = estimator.respond(effects)
        fresh = Regression(regression.residual, jacobian, regression.log_determinant)
        misfit = fresh.quadratic.with_prior(offset, spread).marginal(np.zeros_like(damage)).constant
        tried.append((misfit, onset, effects, fresh))
    _, estimator.onset, estimator.effects[..., columns], fresh = min(tried, key=lambda x: x[0])
    return fresh


def rivals(estimator: Estimator) -> tuple[np.ndarray, Callable[[np.ndarray], None]]:
    """Other onsets, denser near the present one, and what writes the effects of moving to each."""
    time, onset, states = estimator.record.time, estimator.onset, estimator.flight.shape[1]
    reach = np.geomspace(_FINEST, time[-1] - time[0], _EACH_WAY)
    onsets = np.unique((onset + np.concatenate([-reach, [0], reach])).clip(time[0], time[-1]))
    change = (estimator.evaluate(-np.inf) - estimator.evaluate(np.inf)).astype(np.float32)
    change[estimator.record.last, :states] = 0
    moved = np.stack([estimator.exposure(each) for each in onsets], -1)
    damaged, share = (moved - np.array(estimator.exposure(onset))[..., None]).astype(np.float32)

    def fill(effects: np.ndarray) -> None:
        np.multiply(change[:, :states, None], share[:, None], out=effects[:, :states])
        np.multiply(change[:, states:, None], damaged[:, None], out=effects[:, states:])

    return onsets, fill


def interval(onsets: np.ndarray, misfit: np.ndarray, best: int) -> Interval:
    """From χ² at rising onsets. It reaches out to the first that are ruled out."""
    plausible = np.flatnonzero(misfit < misfit[best] + _PLAUSIBLE)
    ends = (max(plausible[0] - 1, 0), min(plausible[-1] + 1, len(onsets) - 1))
    return Interval(*(float(onsets[index]) for index in (best, *ends)))


def leftover_step(residual: np.ndarray, jacobian: np.ndarray) -> tuple[float, int]:
    """The clearest step in any one column that the residual still holds: χ² and node."""
    pull, weight = np.empty((2, len(residual), jacobian.shape[-1]))
    for span in chunks(len(residual)):
        pull[span] = (residual[span, None] @ jacobian[span])[:, 0]
        weight[span] = np.einsum("koc,koc->kc", jacobian[span], jacobian[span])
    pull, weight = pull.cumsum(0), weight.cumsum(0)
    share = weight / (weight[-1] + 1e-300)
    variance = weight * (1 - share)
    clear = (pull - share * pull[-1]) ** 2 / (variance + 1e-3 * weight[-1] + 1e-300)
    return float(clear.max()), int(clear.max(1).argmax())
