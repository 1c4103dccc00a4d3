"""The search for the faults that explain a log best.

Each pass adds the most promising fault, times it, and then tries to drop or exchange every
fault. It is kept only if the evidence rises once each side has the noise that suits it: a fault
must explain the log better than rougher air would.
"""

from collections.abc import Iterable
from typing import NamedTuple

from jaxsim.diagnose.evidence import MODEL_ERRORS, Likelihood, Solution
from jaxsim.diagnose.hypotheses import (
    Hypothesis,
    allowed,
    as_modelled,
    log_prior,
    replaced,
    toggled,
)
from jaxsim.diagnose.noise import first_noise
from jaxsim.diagnose.onsets import Lead, OnsetFit, Screen, leads_anywhere, leads_at, mirrored
from jaxsim.diagnose.problem import Problem
from jaxsim.diagnose.suspects import Runaway
from jaxsim.diagnose.windows import FROM_THE_START, Timing

MOST_PASSES = 8
_LEADS = 6  # weighed in full at each choice: the ranking before that ignores the spread
_TIE = 0.5  # in log evidence: twins, such as two ailerons, must not swap for ever
_LEAST_GAIN = 3.0  # a lead with less cannot pay for its prior


class State(NamedTuple):
    likelihood: Likelihood  # with the noise that suits `best`
    best: Solution
    rivals: tuple[Solution, ...] = ()  # their evidence is on the same footing as `best`'s
    finished: bool = False


def _likeliest(solutions: Iterable[Solution]) -> Solution:
    return max(solutions, key=lambda each: each.log_evidence)


def _is_plausible(likelihood: Likelihood, solution: Solution) -> bool:
    return all(likelihood.resembles(solution, index) for index in range(len(solution.faults)))


def _chosen(likelihood: Likelihood, solutions: Iterable[Solution]) -> Solution:
    """The likeliest in which no fault is a mere vehicle for its spread, if there is such a one."""
    ranked = sorted(solutions, key=lambda each: -each.log_evidence)
    # A change that fits no fault is still a change, so the healthy aircraft is no fallback.
    tried = (x for x in ranked if x is ranked[0] or x.faults)
    return next((x for x in tried if _is_plausible(likelihood, x)), ranked[0])


def _with_each(likelihood: Likelihood, base: Solution, leads: list[Lead]) -> list[Solution]:
    """`base` with each of the best leads added."""
    problem = likelihood.problem
    leads = [x for x in leads if x.gain > _LEAST_GAIN and allowed(problem, base.faults, x.fault)]
    leads.sort(key=lambda x: -x.gain - log_prior(problem, (*base.faults, x.fault)))
    place = len(base.faults)
    return [likelihood.weigh((*base.faults, x.fault), base, [place]) for x in leads[:_LEADS]]


def _pairs(
    likelihood: Likelihood, base: Solution, screen: Screen, timing: Timing
) -> list[Solution]:
    """`base` with equal losses on both sides, which hide each other's rolling moment."""
    problem = likelihood.problem
    paired, mirrors = mirrored(problem, screen)
    twin_of = dict(zip(paired.suspect, mirrors, strict=True))
    found = []
    for gain, fault in leads_at(likelihood, likelihood.remainder(base), paired, timing)[:2]:
        twin = fault._replace(suspect=int(twin_of[fault.suspect]))
        if gain > 2 * _LEAST_GAIN and all(allowed(problem, base.faults, x) for x in (fault, twin)):
            faults = (*base.faults, fault, twin)
            found.append(likelihood.weigh(faults, base, [len(faults) - 2, len(faults) - 1]))
    return found


def _runaways(likelihood: Likelihood, base: Solution, leads: list[Lead]) -> list[Solution]:
    """`base` with a surface that stops obeying and moves on, which neither half alone may show."""
    problem = likelihood.problem
    suspects = problem.suspects
    stops = [x.fault for x in leads[:_LEADS] if suspects[x.fault.suspect].actuator]
    found = []
    for stop in [x for x in stops if allowed(problem, base.faults, x)][:1]:
        part = suspects[stop.suspect].part
        index = [each.name for each in suspects].index(part + Runaway.ending)
        left = problem.windows.span[1] - stop.timing.onset
        for ramp in (left, left / 3):
            faults = (*base.faults, stop, Hypothesis(index, stop.timing._replace(ramp=ramp), 0.0))
            found.append(likelihood.weigh(faults, base, [len(faults) - 2]))
    return found


def _additions(state: State, screen: Screen) -> list[Solution]:
    likelihood, best = state[:2]
    left = likelihood.remainder(best)
    leads = leads_anywhere(likelihood, left, screen)
    shared = {fault.timing for fault in best.faults} | {FROM_THE_START}
    alongside = [
        lead for timing in sorted(shared) for lead in leads_at(likelihood, left, screen, timing)
    ]
    return [
        *_with_each(likelihood, best, leads),
        *_with_each(likelihood, best, alongside),
        *_pairs(likelihood, best, screen, FROM_THE_START),
        *_runaways(likelihood, best, leads),
    ]


def _retimed(likelihood: Likelihood, best: Solution, timing: Timing) -> Solution:
    """With the likeliest timing for the faults that have this one."""
    fit = OnsetFit(likelihood, best, timing)
    step = fit.step(timing)
    timings = {step, fit.ramp(step), *(fault.timing for fault in best.faults), FROM_THE_START}
    found = [best]
    for other in sorted(timings - {timing}):
        faults = tuple(x._replace(timing=other) if x.timing == timing else x for x in best.faults)
        if all(allowed(likelihood.problem, faults[:n], x) for n, x in enumerate(faults)):
            found.append(likelihood.weigh(faults, best))
    return _likeliest(found)


def _exchanges(
    likelihood: Likelihood, best: Solution, screen: Screen, index: int
) -> list[Solution]:
    """With one fault left out, and with each of its rivals in its place."""
    timing = best.faults[index].timing
    base = likelihood.weigh(replaced(best.faults, index), best)
    leads = leads_at(likelihood, likelihood.remainder(base), screen, timing)
    found = [base, *_with_each(likelihood, base, leads)]
    if any(fault.timing == timing for fault in base.faults):  # one fault may do for all of them
        base = likelihood.weigh(tuple(x for x in best.faults if x.timing != timing), best)
        leads = leads_at(likelihood, likelihood.remainder(base), screen, timing)
        found += _with_each(likelihood, base, leads[:2])
    return found + _pairs(likelihood, base, screen, timing)


def _with_own_noise(likelihood: Likelihood, solution: Solution) -> State:
    likelihood, solution = likelihood.refitted(solution)
    place = MODEL_ERRORS.index(likelihood.model_error)
    everyone = range(len(solution.faults))
    states = [State(likelihood, likelihood.weigh(solution.faults, solution, everyone))]
    for model_error in MODEL_ERRORS[max(place - 1, 0) : place + 2]:
        if model_error != likelihood.model_error:
            other = likelihood.with_model_error(model_error)
            states.append(State(other, other.weigh(solution.faults, solution)))
    return max(states, key=lambda state: state.best.log_evidence)


def _polished(likelihood: Likelihood, best: Solution, screen: Screen) -> State:
    """Timings, noise and exchanges in turn, until the faults stay the same."""
    best = _retimed(likelihood, best, best.faults[-1].timing)
    for _ in range(MOST_PASSES):
        likelihood, best = _with_own_noise(likelihood, best)[:2]
        before = best.log_evidence
        for timing in sorted({fault.timing for fault in best.faults}):
            best = _retimed(likelihood, best, timing)
        rivals = [
            x for n in range(len(best.faults)) for x in _exchanges(likelihood, best, screen, n)
        ]
        better = _chosen(likelihood, [best, *(x for x in rivals if x.suspects != best.suspects)])
        if abs(better.log_evidence - best.log_evidence) < _TIE:
            better = best
        if better is best and best.log_evidence < before + _LEAST_GAIN:
            break
        best = better
    rivals = [x for x in rivals if x.log_evidence < best.log_evidence + _TIE]
    for index in range(len(best.faults)):
        rivals += [
            likelihood.weigh(x, best) for x in toggled(likelihood.problem, best.faults, index)
        ]
    return State(likelihood, best, tuple(rivals))


def start(problem: Problem) -> State:
    likelihood = Likelihood(problem, first_noise(problem), MODEL_ERRORS[1])
    return _with_own_noise(*_with_own_noise(likelihood, likelihood.weigh(()))[:2])


def advance(state: State, screen: Screen) -> State:
    """One pass.

    The fitted noise and the spread of the faults so far may have hidden a fault. So it is also
    sought as if the air were steady and those faults exact.
    """
    problem = state.likelihood.problem
    steady = Likelihood(
        problem.with_gusts(0 * problem.residual),
        state.likelihood.noise.steady(),
        state.likelihood.model_error,
    )
    additions = _additions(state, screen)
    hopeful = State(
        steady, steady.weigh(as_modelled(steady.problem, state.best.faults), state.best)
    )
    tries = [
        _polished(before.likelihood, _chosen(before.likelihood, found), screen)
        for before, found in ((state, additions), (hopeful, _additions(hopeful, screen)))
        if found and _likeliest(found).log_evidence > before.best.log_evidence
    ]
    # The same faults, with only their noise fitted once more, are no progress.
    worthwhile = state.best.log_evidence + _LEAST_GAIN
    tries = [
        x
        for x in tries
        if _members(x.best) != _members(state.best) or x.best.log_evidence > worthwhile
    ]
    gains = [x for x in tries if x.best.log_evidence > state.best.log_evidence]
    grown = max(gains, key=lambda x: (_is_plausible(*x[:2]), x.best.log_evidence), default=state)
    # Each of these has its own noise, under which it looks better than under another's.
    others = [each.best for each in (state, *tries) if each is not grown]
    others = [each for each in others if each.log_evidence < grown.best.log_evidence + _TIE]
    if grown is not state:
        return grown._replace(rivals=(*grown.rivals, *others))
    weaker = [x for x in additions if x.log_evidence <= state.best.log_evidence]
    return state._replace(rivals=(*state.rivals, *others, *weaker), finished=True)


def _members(solution: Solution) -> list[int]:
    return sorted(fault.suspect for fault in solution.faults)


def search(problem: Problem, screen: Screen) -> State:
    """`finished` is false if faults were still being added when the passes ran out."""
    state = start(problem)
    for _ in range(MOST_PASSES):
        state = advance(state, screen)
        if state.finished:
            break
    return state
