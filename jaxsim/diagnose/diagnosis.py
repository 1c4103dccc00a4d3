"""`identify`: what broke, how badly, when, and how sure that is."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.instruments import EULER, RATES
from jaxsim.arguments import checked
from jaxsim.checks import InputError, located
from jaxsim.diagnose.doubts import doubts_and_notes
from jaxsim.diagnose.faults import (
    SENSOR_FAILURES,
    WORTH_NAMING,
    failed_sensors,
    found_faults,
)
from jaxsim.diagnose.histories import histories, instruments
from jaxsim.diagnose.onsets import Screen, make_screen
from jaxsim.diagnose.physics import Simulated
from jaxsim.diagnose.posterior import (
    Posterior,
    ambiguous,
    interval_of,
    largest_missed,
    posterior,
    totals,
)
from jaxsim.diagnose.problem import Problem, make_problem
from jaxsim.diagnose.result import Diagnosis, Explanation
from jaxsim.diagnose.search import State, search
from jaxsim.diagnose.suspects import (
    Jam,
    Runaway,
    SectionLoss,
    SurfaceLoss,
    ThrustLoss,
    Weakness,
    damage_of,
    damages_of,
)
from jaxsim.diagnose.windows import FROM_THE_START, Timing, make_windows
from jaxsim.estimate.estimator import Interval, Progress
from jaxsim.estimate.record import require_inputs
from jaxsim.logs.kinematics.check import LogCheck, check_logs
from jaxsim.logs.log import Log, make_logs

_DRAWS = 40  # kept in a diagnosis: enough for a chance of 95 %
_MOST_EXPLANATIONS = 5


def _in_order(logs: list[Log]) -> list[Log]:
    logs = sorted(logs, key=lambda log: log.span)
    for before, after in itertools.pairwise(logs):
        if after.span[0] <= before.span[1]:
            raise InputError(
                f"{before.name} and {after.name} overlap in time: give parts of one flight on one "
                "clock, and an earlier flight as the reference"
            )
    return logs


def _logs(aircraft: Aircraft, data: Any) -> list[Log]:
    logs = make_logs(aircraft, data)
    for log in logs:
        with located(log.name):
            require_inputs(aircraft, log.series)
    return logs


def _gyro_interval(checks: Sequence[LogCheck]) -> float:
    """s, in the slowest log. Without gyros, the attitude stands in."""
    series = (check.readings.series for check in checks)
    return max(min(x[name].interval for name in (*RATES, *EULER) if name in x) for x in series)


def _problem(
    aircraft: Aircraft, name: str, judged: Sequence[LogCheck], reference: Sequence[LogCheck]
) -> Problem:
    """On the channels that all the logs have."""
    checks = [*judged, *reference]
    logged = set.intersection(*(set(check.readings) for check in checks))
    shared = set.intersection(*(set(check.stretches[0]) for check in checks))
    stretches = [
        [{key: each[key] for key in shared} for check in kind for each in check.stretches]
        for kind in (judged, reference)
    ]
    angles = [f"{x}_rad" for x in aircraft.surface_names if {f"{x}_rad", f"{x}_cmd_rad"} <= logged]
    model = Simulated(aircraft)
    with located(name):
        require_inputs(aircraft, logged)
        windows = make_windows(model, angles, _gyro_interval(checks), *stretches)
        return make_problem(aircraft, model, windows, logged)


def _sizes(found: Posterior, missed: np.ndarray, kinds: tuple[type, ...]) -> dict[str, Interval]:
    """By part. Faults of several kinds in one part each take their share of what is left."""
    suspects = found.problem.suspects
    best = totals(found.problem, list(found.explanations[0].faults))
    sizes = {}
    for part in dict.fromkeys(x.part for x in suspects if isinstance(x, kinds[0])):
        own = [
            n
            for n, x in enumerate(suspects)
            if isinstance(x, kinds) and x.airframe and x.part == part
        ]
        jams = np.array([isinstance(suspects[n], Jam) for n in own])
        rows = np.vstack([[best.get(n, np.nan) for n in own], found.draws[:, own]])
        lost = 1 - np.prod(1 - np.where(jams, np.isfinite(rows), np.nan_to_num(rows)), axis=1)
        size = interval_of(lost[0], lost[1:])
        if not best.keys() & own:  # not seen is not zero
            size = size._replace(high=max(size.high, float(missed[own].max())))
        sizes[part] = size
    return sizes


def _left(sizes: dict[str, Interval]) -> dict[str, Interval]:
    return {name: Interval(1 - x.estimate, 1 - x.high, 1 - x.low) for name, x in sizes.items()}


def _jams(found: Posterior, chances: np.ndarray) -> dict[str, Interval]:
    """Where each surface that may have stopped obeying ends up."""
    own = [
        (n, x)
        for n, x in enumerate(found.problem.suspects)
        if isinstance(x, Jam | Runaway) and x.airframe
    ]
    angles = {}
    for part in dict.fromkeys(x.part for n, x in own if chances[n] >= WORTH_NAMING):
        places = [n for n, x in own if x.part == part]
        draws = np.nansum(found.draws[found.matters[:, places].any(1)][:, places], axis=1)
        angles[part] = interval_of(float(np.median(draws)), draws)
    return angles


def _named(problem: Problem, sizes: dict[int, float]) -> dict[str, float]:
    """The faults of the aircraft itself, with their sizes as reported."""
    own = ((problem.suspects[index], size) for index, size in sorted(sizes.items()))
    return {x.name: float(x.reported(size)) for x, size in own if x.airframe}


def _explanations(found: Posterior) -> list[Explanation]:
    """Those that differ only in what is too small to matter count as one."""
    merged: dict[frozenset[str], Explanation] = {}
    for each, probability in zip(found.explanations, found.probabilities, strict=True):
        faults = _named(found.problem, totals(found.problem, found.faults(each)))
        earlier = merged.get(frozenset(faults), Explanation(faults, 0.0))
        merged[frozenset(faults)] = earlier._replace(
            probability=earlier.probability + float(probability)
        )
    ranked = sorted(merged.values(), key=lambda each: -each.probability)
    return [each for each in ranked[:_MOST_EXPLANATIONS] if each.probability >= 0.01]


def _draws(found: Posterior) -> list[dict[str, float]]:
    rows = ((np.arange(_DRAWS) + 0.5) * len(found.draws) / _DRAWS).astype(int)
    sizes = (
        {int(n): found.draws[row, n] for n in np.flatnonzero(found.matters[row])} for row in rows
    )
    return [_named(found.problem, each) for each in sizes]


def _diagnosis(
    aircraft: Aircraft, logs: list[Log], checks: list[LogCheck], state: State, screen: Screen
) -> Diagnosis:
    found = posterior(state)
    problem = found.problem
    suspects = problem.suspects
    sensors = [
        x for log, check in zip(logs, checks, strict=True) for x in failed_sensors(log, check)
    ]
    findings = sorted(found_faults(state, found) + sensors, key=lambda x: -x[0].probability)
    faults = [fault for fault, _ in findings]
    doubts, notes = doubts_and_notes(state, found, bool(sensors))
    explanations = _explanations(found)
    damaged = bool(explanations[0].faults)

    chances = found.matters.mean(0)
    since_middle = largest_missed(state, screen, Timing(float(np.mean(problem.windows.span))))
    missed = np.maximum(since_middle, largest_missed(state, screen, FROM_THE_START))
    efficiency = _left(_sizes(found, missed, (Weakness, SurfaceLoss, Jam)))
    thrust = _left(_sizes(found, missed, (ThrustLoss,)))
    # Two rivals may make the damage likely, though neither is.
    likely = [x for x in faults if x.probability > 0.5] or (faults if damaged else [])
    draws = _draws(found)
    measured, fitted = histories(state, checks)
    groups = ambiguous(found, np.flatnonzero(chances >= WORTH_NAMING).tolist())
    flaws = [x.text for check in checks for x in check.flaws if x.kind not in SENSOR_FAILURES]
    parts = (*aircraft.surface_names, *aircraft.part_names.engines)
    return Diagnosis(
        verdict="unexplained" if doubts else "damaged" if damaged else "healthy",
        faults=faults,
        doubts=doubts,
        notes=list(dict.fromkeys([*(x for check in checks for x in check.notes), *flaws, *notes])),
        section_loss=_sizes(found, missed, (SectionLoss,)),
        efficiency=efficiency,
        jam_position_rad=_jams(found, chances),
        thrust_factor=thrust,
        missed_change={
            x.part: float(size)
            for x, size in zip(suspects, since_middle, strict=True)
            if isinstance(x, SectionLoss)
        },
        onset_s=min((fault.onset_s for fault in likely), default=None),
        probability={x.name: float(chance) for x, chance in zip(suspects, chances, strict=True)}
        | {fault.name: fault.probability for fault, _ in sensors},
        ambiguous=[[suspects[index].name for index in group] for group in groups],
        explanations=explanations,
        draws=draws,
        unchecked=[name for name in parts if name not in efficiency | thrust],
        has_reference=not problem.windows.judged.all(),
        model_error=state.likelihood.model_error,
        instruments=instruments(state, checks[0]),
        damage=damage_of(aircraft, explanations[0].faults),
        damages=damages_of(aircraft, draws),
        measured=measured,
        fitted=fitted,
        evidence=[evidence for _, evidence in findings],
    )


@checked()
def identify(
    aircraft: Aircraft, log: Any, *, reference: Any = None, progress: Progress | None = None
) -> Diagnosis:
    """Find what changed in a log, or in a list of logs of one flight.

    A log is a DataFrame, a dict of arrays, a `Flight`, or what `load_log` returns. `reference` is
    a healthy flight of the same aircraft, or a list of them. With one, damage shows even if it was
    there when the log began.
    """
    aircraft.require_one()
    progress = progress or (lambda _: None)
    logs = _in_order(_logs(aircraft, log))
    checks = check_logs(logs, aircraft)
    # Checked apart, since a sensor's bias differs from one flight to the next.
    healthy = [] if reference is None else check_logs(_logs(aircraft, reference), aircraft)
    progress(0.3)
    problem = _problem(aircraft, logs[0].name, checks, healthy)
    screen = make_screen(problem)
    progress(0.6)
    state = search(problem, screen)
    progress(0.9)
    diagnosis = _diagnosis(aircraft, logs, checks, state, screen)
    progress(1.0)
    return diagnosis
