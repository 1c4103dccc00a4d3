"""Whether the best explanation fits the log at all, and if not, why."""

import numpy as np

from jaxsim.diagnose.evidence import MODEL_ERRORS, leftover
from jaxsim.diagnose.posterior import Posterior, strength
from jaxsim.diagnose.search import MOST_PASSES, State
from jaxsim.diagnose.terms import AXES
from jaxsim.summary import split_unit

# Standard deviations after over those before. Turbulence that sets in seldom does more.
_MOST_GROWTH = 8.0
_MOST_STRAY = 0.04  # rad: several times what a slow log or a loaded servo leaves
_SHORTEST_CHANGE = 20  # windows


def _misfit(state: State, found: Posterior) -> list[str]:
    """The strongest fault, if it takes more of its spread than of its signature to fit."""
    best = state.best
    problem = found.problem
    places = [n for n, fault in enumerate(best.faults) if fault in found.faults(best)]
    if not places:
        return []
    place = max(places, key=lambda n: strength(state, best, n).sum())
    fault = best.faults[place]
    if state.likelihood.resembles(best, place):
        return []
    when = max(fault.timing.onset, problem.windows.span[0])
    name = problem.suspects[fault.suspect].name
    return [
        f"the response changes near {when:.1f} s, unlike any fault looked for; {name} is nearest"
    ]


def growth(state: State) -> list[str]:
    """The channel whose leftover grows most and stays so, if that is by much."""
    problem = state.likelihood.problem
    windows = problem.windows
    left = leftover(problem, state.best)
    # An acceleration that only drifts is the model's error, in a regime that is new to it.
    left[:AXES] = np.diff(left[:AXES], prepend=0)
    power = left**2
    places = np.arange(_SHORTEST_CHANGE, len(windows.time) - _SHORTEST_CHANGE)
    places = places[windows.judged[places]]
    places = places[:: max(len(places) // 100, 1)]
    if not len(places):
        return []
    floor = state.likelihood.noise.spectrum.min(1) / 4
    before = np.array([np.median(power[:, :n], 1) for n in places]) + floor
    after = np.array([np.median(power[:, n:], 1) for n in places])
    channel = (after / before).max(0).argmax()
    ratio = np.sqrt((after / before)[:, channel].max())
    if ratio < _MOST_GROWTH:
        return []
    loud = np.log(power[channel] + floor[channel])
    place = np.cumsum(loud - loud.mean()).argmin()
    name = split_unit(windows.channels[channel])[0]
    return [
        f"the residual of {name} grows {ratio:.0f}-fold near {windows.time[place]:.1f} s, and no "
        "fault looked for accounts for that"
    ]


def _disobedience(state: State) -> list[str]:
    problem = state.likelihood.problem
    left = leftover(problem, state.best)[AXES:, problem.windows.judged]
    names = (split_unit(name)[0] for name in problem.windows.channels[AXES:])
    return [
        f"the angle of {name} strays {np.degrees(error):.1f}° from its command, as a root mean "
        "square, in a way that no fault looked for accounts for"
        for name, error in zip(names, left.std(1), strict=True)
        if error > _MOST_STRAY
    ]


def doubts_and_notes(
    state: State, found: Posterior, failed_sensor: bool
) -> tuple[list[str], list[str]]:
    """A doubt leaves the log unexplained. A note stands beside the verdict."""
    doubts = _misfit(state, found)
    notes = []
    if not state.finished:
        doubts.append(f"the search was still adding faults when its {MOST_PASSES} passes ran out")
    if found.faults(state.best) or failed_sensor:
        notes += growth(state) or _disobedience(state)
    else:
        doubts += growth(state) or _disobedience(state)
    if state.likelihood.model_error == MODEL_ERRORS[-1]:
        notes.append(
            "the aircraft file is far from this log, so faults may be misnamed: check the log's "
            "signs and units, or fit the aircraft to a healthy flight"
        )
    return doubts, notes
