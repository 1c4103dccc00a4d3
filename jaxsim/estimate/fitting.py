"""`fit`: any numbers of an aircraft or its damage, from logs, with a score on other data."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import scipy

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.airframe.describe import require_flyable
from jaxsim.airframe.fitted import Estimate, Fitted, Provenance
from jaxsim.airframe.mass import inertia_fault
from jaxsim.arguments import checked
from jaxsim.checks import InputError, located, require_within
from jaxsim.estimate import holding_out
from jaxsim.estimate.derivatives import nonsense
from jaxsim.estimate.estimator import Estimator, Instruments, Interval, Progress, Unknowns
from jaxsim.estimate.guess import DOWN, has_gps
from jaxsim.estimate.intervals import Z_95, intervals_of
from jaxsim.estimate.model import state_rows
from jaxsim.estimate.nuisances import redundant
from jaxsim.estimate.parameters import EFFECTS
from jaxsim.estimate.prediction import Prediction, flown, scored
from jaxsim.estimate.problem import Problem, Request, make_problem, make_request
from jaxsim.estimate.record import liveliest_first, pieces_of, records_of, require_inputs
from jaxsim.estimate.solver import (
    Solution,
    covariance_of,
    descended,
    full_step,
    settled,
    with_further_records,
)
from jaxsim.estimate.vane_timing import DELAY, as_estimated, better_vane_delay
from jaxsim.estimate.wording import fit_summary
from jaxsim.logs.kinematics.calibration import flaws_in, lasts_one_flight
from jaxsim.logs.kinematics.check import LogCheck, check_logs
from jaxsim.logs.kinematics.flaws import WINDS, Flaw
from jaxsim.logs.log import Log
from jaxsim.summary import Summarised, Summary

_MOST_NODES = 6000  # that are linearised at once, which bounds the memory
_MOST_COLUMNS = 2_000_000  # those nodes times the parameters, likewise
_MOST_SCORED = 5  # records
_FAR_ACCELEROMETER = 0.2  # of the span, as a standard deviation
_INSEPARABLE = 0.95  # correlation


@dataclass(frozen=True, repr=False)
class Fit(Summarised):
    aircraft: Aircraft  # with all of this in its `fitted`
    damage: Damage
    parameters: dict[str, Interval]
    start: dict[str, float]
    units: dict[str, str]
    covariance: np.ndarray  # in the order of `parameters`, without the bounds
    ambiguous: list[list[str]]  # groups that the logs cannot tell apart
    undetermined: list[str]  # those that the logs say less about than their priors do
    on_bound: list[str]
    implausible: dict[str, str]  # those without physical sense, and why
    converged: bool
    nuisances: dict[str, Interval]  # of the sensors and the servos; a fixed one has no width
    noise_levels: dict[str, float]  # standard deviations, of the readings, the gusts and the trim
    wind: dict[str, dict[str, float]]  # m/s, each part's `mean` and `std`
    instruments: Instruments
    flaws: dict[str, list[Flaw]]  # by log
    notes: list[str]
    prediction: Prediction | None  # of the test logs, or of what was kept back
    prediction_before: Prediction | None  # the same, by the aircraft as it was given
    test_was_fitted: bool  # whether the test logs hold readings that were fitted too

    def summary(self) -> Summary:
        return fit_summary(self)


def _with_accelerometer_moved(problem: Problem, solution: Solution) -> Problem | None:
    """If the flight shows clearly that it is not where the check took it to be.

    At speed the vanes hardly show its place, but the aircraft's turning does.
    """
    places = [x.name for x in problem.open if x.name.startswith("accelerometer.")]
    spread = _FAR_ACCELEROMETER * float(problem.subject.aircraft.reference.span)
    trial = problem.releasing(places, spread).unknowns()
    step, std = full_step(trial, solution)
    apart = np.abs(solution.guess.values + step - trial.start)
    moved = [
        each.name
        for each, distance, own in zip(problem.free, apart, std, strict=True)
        if each.name in places and distance > 3 * np.hypot(each.spread, own)
    ]
    return problem.releasing(moved, spread) if moved else None


def _solved(
    problem: Problem, optimizer: Any, optimizer_steps: int, progress: Progress
) -> tuple[Problem, Estimator, Solution]:
    """Without the nuisances that turn out redundant. The estimator is the first record's."""
    known = problem.known
    records = liveliest_first(problem.pieces, min(_MOST_NODES, _MOST_COLUMNS // len(problem.free)))
    estimator = Estimator(problem.unknowns(), records[0], known)
    # Noise that is free from the start takes a poor model's errors for gusts, and stays there.
    guess = estimator.start(estimator.noise.for_a_rough_model())
    misfit = estimator.regression(estimator.linearise(guess)).quadratic
    problem = problem.holding(redundant(problem.free, len(problem.chosen), misfit))
    unknowns = problem.unknowns()
    estimator = Estimator(unknowns, records[0], known)
    guess = guess._replace(values=unknowns.start)

    sizes = problem.sizes
    if optimizer is not None:
        guess = descended(
            estimator, guess, optimizer, optimizer_steps, np.minimum(sizes, unknowns.spread)
        )
    share = 0.45 if len(records) == 1 else 0.15
    guess = settled(estimator, guess, sizes, 0, lambda x: progress(share * x)).guess
    solution = settled(estimator, guess, sizes, 2, lambda x: progress(share * (1 + x)))
    if (released := _with_accelerometer_moved(problem, solution)) is not None:
        problem = released
        sizes = problem.sizes
        estimator = Estimator(unknowns := problem.unknowns(), records[0], known)
        solution = settled(estimator, solution.guess, sizes, 2, lambda _: None)
    if len(records) > 1:
        makers = [functools.partial(Estimator, unknowns, record, known) for record in records]
        solution = with_further_records(
            solution, makers, unknowns, sizes, lambda x: progress(0.3 + 0.6 * x)
        )
    return problem, estimator, solution


def _predictions(
    problem: Problem,
    unknowns: Unknowns,
    solution: Solution,
    tests: Sequence[LogCheck],
    horizon: float,
) -> Sequence[Prediction | None]:
    """By the fitted aircraft, and by that as it was given."""
    aircraft = unknowns.subject.aircraft
    values = solution.guess.values
    as_given = np.array([*(each.given for each in problem.chosen), *values[len(problem.chosen) :]])
    pieces = [x for check in tests for x in pieces_of(aircraft, check.readings, check.stretches)]
    parts: list[list] = [[], []]
    for record in records_of(pieces, 2 * _MOST_NODES)[:_MOST_SCORED]:
        estimator = Estimator(unknowns, record, problem.known)
        for own, each in zip(parts, (values, as_given), strict=True):
            own.append(flown(estimator, each, solution.guess.noise, horizon))
    return [scored(own, horizon) if own else None for own in parts]


def _checked(request: Request, logs: Sequence[Log], known: Mapping[str, float]) -> list[LogCheck]:
    for log in logs:
        with located(log.name):
            require_inputs(request.aircraft, log)
    return check_logs(
        logs, request.aircraft, {**known, **request.fixed.wind}, commands_as_logged=True
    )


def _checked_tests(
    request: Request, data: holding_out.Division, checks: Sequence[LogCheck]
) -> tuple[list[LogCheck], list[str]]:
    """They are read as the fitted logs were, so that they cannot tune their own sensors."""

    def as_in(check: LogCheck, same_flight: bool) -> dict[str, float]:
        found = check.calibration.items()
        known = {name: x.value for name, x in found if same_flight or not lasts_one_flight(name)}
        return known | request.fixed.sensors

    tests = [_checked(request, [log], as_in(checks[0], False))[0] for log in data.tests]
    notes = [f"{x.readings.name}: {note}" for x in (*checks, *tests) for note in x.notes]
    for check, rest in zip(checks, data.kept_back, strict=False):
        try:
            tests += _checked(request, [rest], as_in(check, True))
        except InputError as reason:
            notes.append(f"the last quarter is not scored: {reason}")
    return tests, notes


def _inseparable(names: Sequence[str], covariance: np.ndarray) -> list[list[str]]:
    std = np.sqrt(np.diag(covariance))
    linked = np.abs(covariance / std / std[:, None]) > _INSEPARABLE
    _, labels = scipy.sparse.csgraph.connected_components(linked)
    groups = (
        [x for x, own in zip(names, labels, strict=True) if own == label]
        for label in np.unique(labels)
    )
    return [group for group in groups if len(group) > 1]


def _air_and_noise(
    estimator: Estimator, solution: Solution, calibration: Mapping[str, Estimate]
) -> Any:
    aircraft = estimator.unknowns.subject.aircraft
    readings, _, turbulence = estimator.noise.parted(solution.guess.noise.variances)
    values = {name: each.value for name, each in calibration.items()}
    instruments = Instruments(
        dict(zip(estimator.names, np.sqrt(readings[estimator.used]).tolist(), strict=True)),
        {name.removeprefix("bias."): x for name, x in values.items() if name.startswith("bias.")},
        tuple(values.get(f"accelerometer.{axis}", 0.0) for axis in "xyz"),
        values.get("command_delay", 0.0),
        float(np.sqrt(turbulence)),
    )
    winds = list(
        zip(WINDS, (solution.guess.flight[:, state_rows(aircraft)["wind"]] * DOWN).T, strict=True)
    )
    seen = winds if has_gps(aircraft, estimator.record.measured) else winds[2:]
    return instruments, {name: {"mean": float(x.mean()), "std": float(x.std())} for name, x in seen}


def _result(problem: Problem, estimator: Estimator, solution: Solution, **more: Any) -> Fit:
    unknowns = estimator.unknowns
    values = solution.guess.values
    subject = unknowns.model.subject(unknowns.numbers(values))
    if fault := inertia_fault(subject.aircraft.inertia):
        raise InputError(f"the fit ends at an impossible inertia ({fault}): bound it, or free less")
    require_flyable(subject.aircraft, damage_or_intact(subject.aircraft, subject.damage))

    whole = covariance_of(unknowns, solution)
    names = [each.name for each in problem.free]
    intervals = dict(zip(names, intervals_of(unknowns, solution, whole), strict=True))
    estimates = dict(
        zip(names, map(Estimate, values.tolist(), np.sqrt(np.diag(whole)).tolist()), strict=True)
    )
    count = len(problem.chosen)
    covariance = whole[:count, :count]
    calibration = problem.checks[0].calibration | {
        x.name: Estimate(x.start, 0.0) for x in problem.held
    }
    calibration |= {name: estimates[name] for name in names[count:]}
    nuisances = {
        name: intervals.get(name, Interval(value, value - Z_95 * std, value + Z_95 * std))
        for name, (value, std) in calibration.items()
    }
    instruments, wind = _air_and_noise(estimator, solution, calibration)
    learnt = Fitted(
        {x: estimates[x] for x in names[:count]}, covariance, calibration, instruments.noise
    )
    aircraft = dataclasses.replace(subject.aircraft, provenance=Provenance(learnt))
    start = {each.name: each.given for each in problem.chosen}
    flaws = {check.readings.name: list(check.flaws) for check in problem.checks}
    first = problem.checks[0]
    flaws[first.readings.name] = flaws_in(calibration) + [
        x for x in first.flaws if x.kind not in EFFECTS
    ]
    return Fit(
        aircraft=jax.device_put(aircraft),
        damage=jax.device_put(subject.damage),
        parameters={name: intervals[name] for name in start},
        start=start,
        units={each.name: each.unit for each in problem.chosen},
        covariance=covariance,
        ambiguous=_inseparable(list(start), covariance),
        undetermined=[x.name for x in problem.chosen if estimates[x.name].std > 0.7 * x.spread],
        on_bound=[
            x.name
            for x, value in zip(problem.free, values, strict=True)
            if not x.low < value < x.high
        ],
        implausible=nonsense(aircraft, start, intervals),
        converged=solution.converged,
        nuisances=nuisances,
        noise_levels=estimator.noise.named(solution.guess.noise),
        wind=wind,
        instruments=instruments,
        flaws=flaws,
        **more,
    )


@checked()
def fit(
    aircraft: Aircraft,
    logs: Any,
    free: Any = None,
    *,
    fix: Any = None,
    test: Any = None,
    horizon: float = 5.0,
    damage: Damage | None = None,
    optimizer: Any = None,
    optimizer_steps: int = 30,
    progress: Progress | None = None,
) -> Fit:
    """Fit an aircraft to the airborne part of a log, or of a list of them, and check its sensors.

    `free` is a list of names or patterns (`"Cl.*"`, `"mass"`, `"damage.section_loss.left_tip"`),
    or a mapping from them to any of `start`, `low`, `high` and a prior's `spread`. Without it the
    derivatives, the thrust and the actuators' lags are free. `fix` maps what is known to its value,
    as in `{"delay.vanes": 0.1, "scale.*": 1}`. The result predicts the `test` logs from their
    inputs, `horizon` s at a time. Without them the last quarter of each log is kept back for that;
    `test=[]` fits everything and scores nothing. An optax `optimizer` takes its steps before
    Gauss-Newton finishes.
    """
    progress = progress or (lambda _: None)
    require_within("horizon", horizon, 0.1, 1e6, "use seconds")
    require_within("optimizer_steps", optimizer_steps, 0, 10_000)
    request = make_request(aircraft, damage, free, fix)
    data = holding_out.divided(aircraft, logs, test)

    def solved(checks: Sequence[LogCheck]) -> tuple[Problem, Estimator, Solution]:
        return _solved(make_problem(request, checks), optimizer, optimizer_steps, progress)

    checks = _checked(request, data.fitted, request.fixed.sensors)
    for log in data.tests:
        with located(log.name):
            require_inputs(aircraft, log)
    problem, estimator, solution = solved(checks)
    delay = better_vane_delay(estimator, solution.guess, checks[0].calibration.get(DELAY))
    if delay is not None:
        checks = _checked(request, data.fitted, request.fixed.sensors | {DELAY: delay})
        problem, estimator, solution = solved(checks := list(map(as_estimated, checks)))

    tests, notes = _checked_tests(request, data, checks)
    after, before = _predictions(problem, estimator.unknowns, solution, tests, horizon)
    progress(1.0)
    return _result(
        problem,
        estimator,
        solution,
        notes=list(dict.fromkeys([*data.notes, *notes])),
        prediction=after,
        prediction_before=before,
        test_was_fitted=data.overlap,
    )
