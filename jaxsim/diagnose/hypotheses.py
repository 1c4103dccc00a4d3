"""A fault with its timing and size, and how likely a set of them is before the log is seen."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from jaxsim.diagnose.problem import Problem
from jaxsim.diagnose.signatures import Spread
from jaxsim.diagnose.suspects import Runaway, ThrustLoss
from jaxsim.diagnose.windows import FROM_THE_START, Timing

# NASA's damage data are within a factor of two of ours. The evidence chooses among these.
SPREADS = (
    Spread(axis=0.2, own=0.35, side=0.1),  # rough all over
    Spread(axis=0.2, own=0.35, side=0.025),  # rough in the terms that it acts on
    Spread(axis=0.25, own=0.05, side=0.005),  # right on each axis but for its strength
    Spread(axis=0.0, own=0.03, side=0.005),  # as modelled
)

_COMPONENT_ODDS = 0.01  # that a given component fails in a flight that is brought for diagnosis
_ENGINE_ODDS = 5.0  # times as likely as any other component
_ONSET = 0.5  # s: onsets that are nearer than this are one and the same guess
_EXACT_ODDS = 0.1  # that real damage acts just as our theory has it
# That a fault takes about a given time: a moment, as an engine's run-down does, or longer.
_QUICK = 1.5  # s
_QUICK_ODDS = 0.1
_RAMP_ODDS = 0.005
# An aircraft file can be wrong in more ways than a normal prior allows: only gross damage counts.
_UNWITNESSED_ODDS = 1e-7
_SLOW = 5.0  # s: ice takes longer than this to build up
_TOTAL = 0.995  # the least size that counts as a complete loss


class Hypothesis(NamedTuple):
    suspect: int
    timing: Timing
    size: float
    spread: Spread = SPREADS[0]
    total: bool = False  # the part is gone altogether

    def bounds(self, problem: Problem) -> tuple[float, float]:
        suspect = problem.suspects[self.suspect]
        return (_TOTAL if self.total else suspect.low), suspect.high


Faults = tuple[Hypothesis, ...]


def replaced(faults: Faults, index: int, *others: Hypothesis) -> Faults:
    return (*faults[:index], *others, *faults[index + 1 :])


def toggled(problem: Problem, faults: Faults, index: int) -> list[Faults]:
    """With a partial loss made complete, or the reverse, if it is of a kind that often is."""
    fault = faults[index]
    other = fault._replace(total=not fault.total, size=1.0)
    return [replaced(faults, index, other)] * problem.suspects[fault.suspect].often_total


def unwitnessed(problem: Problem, fault: Hypothesis) -> bool:
    """Whether there is no healthy flight to judge it by, but only the aircraft file."""
    return fault.timing == FROM_THE_START and bool(problem.windows.judged.all())


def spreads_of(problem: Problem, fault: Hypothesis) -> tuple[Spread, ...]:
    """A signature cannot be exact if it leaves out a piece, or be shown so without a witness."""
    suspect = problem.suspects[fault.suspect]
    if unwitnessed(problem, fault) or suspect.carriers:
        return SPREADS[:2]
    return SPREADS if suspect.modelled else (*SPREADS[:2], SPREADS[-1])


def as_modelled(problem: Problem, faults: Faults) -> Faults:
    return tuple(fault._replace(spread=spreads_of(problem, fault)[-1]) for fault in faults)


def log_prior(problem: Problem, faults: Faults) -> float:
    """Components are equally likely. Faults that share an onset pay for it once."""
    kinds = Counter(each.component for each in problem.suspects)
    total = 0.0
    for fault in faults:
        suspect = problem.suspects[fault.suspect]
        odds = _COMPONENT_ODDS / kinds[suspect.component] / len(SPREADS)
        if suspect.modelled and fault.spread == SPREADS[-1]:
            odds *= _EXACT_ODDS
        if isinstance(suspect, ThrustLoss):
            odds *= _ENGINE_ODDS
        if suspect.gradual:
            odds *= 1 / _RAMP_ODDS if fault.timing.ramp > _SLOW else _RAMP_ODDS
        total += math.log(odds / (1 + suspect.often_total) / np.ptp(fault.bounds(problem)))
        if unwitnessed(problem, fault):
            total += math.log(_UNWITNESSED_ODDS)
    for timing in {fault.timing for fault in faults} - {FROM_THE_START}:
        share = _ONSET / (problem.windows.spacing * problem.windows.judged.sum())
        total += math.log(
            share * (_RAMP_ODDS if timing.ramp > _QUICK else _QUICK_ODDS if timing.ramp else 1)
        )
    return total


def allowed(problem: Problem, faults: Faults, new: Hypothesis) -> bool:
    suspect = problem.suspects[new.suspect]
    others = [problem.suspects[fault.suspect] for fault in faults]
    alongside = [x for x, fault in zip(others, faults, strict=True) if fault.timing == new.timing]
    if suspect in alongside or (new.timing == FROM_THE_START and not suspect.may_predate):
        return False
    # A surface that goes with the section under it is no second fault.
    if any(x.name in suspect.carriers or suspect.name in x.carriers for x in alongside):
        return False
    has_failed = any(other.actuator and other.part == suspect.part for other in others)
    if isinstance(suspect, Runaway):  # or every steady moment would pass for one
        return has_failed and new.timing.ramp > 0
    return not (has_failed and suspect.actuator)
