"""The list of faults: one entry for each component that may have failed, with its evidence."""

from collections.abc import Iterator, Sequence

import numpy as np

from jaxsim.diagnose.evidence import Solution, effect, leftover
from jaxsim.diagnose.posterior import Posterior, drawn_sizes, interval_of, onset_of, strength
from jaxsim.diagnose.result import Evidence, Fault
from jaxsim.diagnose.search import State
from jaxsim.diagnose.suspects import Suspect
from jaxsim.diagnose.windows import Timing
from jaxsim.estimate.estimator import Interval
from jaxsim.logs.kinematics.check import Flaw, LogCheck
from jaxsim.logs.kinematics.flaws import SENSOR_OF
from jaxsim.logs.log import Log
from jaxsim.summary import for_people

WORTH_NAMING = 0.05  # probability
SENSOR_FAILURES = {
    "step": "reads off by",
    "drift": "drifts by, per s",
    "stuck": "stuck at",
    "dropout": "silent for, s",
}
_SENSOR_NAMES = {"airspeed": "pitot", "gps_velocity": "gps", "position": "altimeter"}
_SILENCE = 2.0  # s
_SENSOR_ONSET = 0.25  # s either way: the check of the sensors gives no interval

Finding = tuple[Fault, Evidence]


def reported(suspect: Suspect, size: Interval) -> Interval:
    low, high = sorted(suspect.reported(end) for end in size[1:])
    return Interval(suspect.reported(size.estimate), low, high)


def _evidence(state: State, explanation: Solution, places: Sequence[int]) -> Evidence:
    problem = state.likelihood.problem
    windows = problem.windows
    channel = int(np.sum([strength(state, explanation, n) for n in places], axis=0).argmax())
    share = windows.share(explanation.faults[places[0]].timing)
    caused = share * np.sum([effect(problem, explanation, n)[channel] for n in places], axis=0)
    left = leftover(problem, explanation)[channel]
    quantity, unit, factor = for_people(windows.channels[channel])
    factor /= problem.terms.units[channel]
    return Evidence(
        f"residual of {quantity}, {unit}",
        windows.time[windows.judged],
        factor * (left + caused)[windows.judged],
        factor * left[windows.judged],
    )


def _groups(found: Posterior) -> Iterator[tuple[Solution, list[int]]]:
    """The faults of one component at one onset, in the likeliest explanation that has it."""
    seen: set[str] = set()
    for explanation in found.explanations:
        groups: dict[tuple[str, Timing], list[int]] = {}
        for fault in found.faults(explanation):
            component = found.problem.suspects[fault.suspect].component
            if component not in seen:
                place = explanation.faults.index(fault)
                groups.setdefault((component, fault.timing), []).append(place)
        seen |= {component for component, _ in groups}
        yield from ((explanation, places) for places in groups.values())


def _component_chance(found: Posterior, component: str) -> float:
    return found.chance(lambda fault: found.problem.suspects[fault.suspect].component == component)


def found_faults(state: State, found: Posterior) -> list[Finding]:
    """The likeliest first. Of those alike, the earliest: it may have led to the others."""
    problem = found.problem
    ranked = []
    for explanation, places in _groups(found):
        strengths = {n: strength(state, explanation, n).sum() for n in places}
        place = max(places, key=strengths.__getitem__)
        fault = explanation.faults[place]
        suspect = problem.suspects[fault.suspect]
        chance = round(_component_chance(found, suspect.component), 2)
        if chance < WORTH_NAMING and explanation is not state.best:
            continue
        draws = found.draws[found.matters[:, fault.suspect], fault.suspect]
        if not len(draws) or len(explanation.suspects) < len(explanation.faults):
            draws = drawn_sizes(problem, explanation)[:, place]  # of this strike, not of both
        size = interval_of(fault.size, draws)
        entry = Fault(
            name=suspect.name,
            component=suspect.component,
            probability=chance,
            size=reported(suspect, size),
            onset_s=onset_of(state, explanation, fault.timing),
            ramp_s=fault.timing.ramp,
            meaning=suspect.meaning,
            sensor=not suspect.airframe,
        )
        rank = (-chance, entry.sensor, fault.timing.onset, -sum(strengths.values()))
        ranked.append((rank, (entry, _evidence(state, explanation, places))))
    return [finding for _, finding in sorted(ranked, key=lambda each: each[0])]


def _reading_evidence(log: Log, check: LogCheck, flaw: Flaw) -> Evidence:
    """The reading less the reconstructed flight, before and after it was corrected or dropped."""
    time = np.concatenate([each["time_s"] for each in check.stretches])
    channel = flaw.channel.removeprefix("indicated_")
    quantity, unit, factor = for_people(channel)
    flown = np.concatenate([each.get(channel, np.nan * each["time_s"]) for each in check.stretches])
    without = factor * (log.series[flaw.channel].at(time) - flown)
    with_it = np.full(len(time), np.nan)
    if channel in check.readings:
        with_it = factor * (check.readings.series[channel].at(time) - flown)
    if flaw.kind in ("stuck", "dropout"):
        with_it[time >= flaw.start_s] = np.nan
    return Evidence(f"{quantity} less its reconstruction, {unit}", time, without, with_it)


def _dropouts(log: Log, check: LogCheck) -> Iterator[Flaw]:
    """Sensors that fall silent in the air, and stay so."""
    start, end = check.airborne[-1]
    for channel in sorted(SENSOR_OF.keys() & log.series.keys()):
        series = log.series[channel]
        last = float(series.time[-1])
        if last > start and end - last > max(_SILENCE, 5 * series.interval):
            yield Flaw("dropout", SENSOR_OF[channel], channel, end - last, last, end)


def failed_sensors(log: Log, check: LogCheck) -> list[Finding]:
    """Those that the kinematic check found, whose readings it has mended or dropped."""
    found: dict[str, Finding] = {}
    for flaw in (*check.flaws, *_dropouts(log, check)):
        if flaw.kind in SENSOR_FAILURES and flaw.channel in log and flaw.start_s is not None:
            component = _SENSOR_NAMES.get(flaw.sensor, flaw.sensor)
            start = flaw.start_s
            doubt = (
                0.0 if flaw.kind in ("stuck", "dropout") else abs(flaw.size) / 3
            )  # found at 6 σ or more
            entry = Fault(
                name=f"{flaw.channel}.{flaw.kind}",
                component=component,
                probability=1.0,
                size=Interval(flaw.size, flaw.size - doubt, flaw.size + doubt),
                onset_s=Interval(start, start - _SENSOR_ONSET, start + _SENSOR_ONSET),
                ramp_s=0.0,
                meaning=SENSOR_FAILURES[flaw.kind],
                sensor=True,
            )
            found.setdefault(component, (entry, _reading_evidence(log, check, flaw)))
    return list(found.values())
