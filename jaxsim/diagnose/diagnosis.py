"""`identify`: what broke, how badly, when, and how sure that is."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage
from jaxsim.arguments import checked
from jaxsim.checks import InputError
from jaxsim.diagnose.faults import STRUCTURE
from jaxsim.diagnose.search import MODEL_ERRORS, Pass, Search
from jaxsim.diagnose.wording import diagnosis_summary
from jaxsim.estimate.estimator import Instruments, Interval, Progress, make_subject
from jaxsim.estimate.noise import roughness
from jaxsim.estimate.record import make_record, output_names
from jaxsim.estimate.selection import (
    Fault,
    Faults,
    Posterior,
    Selection,
    interval_of,
    posterior,
)
from jaxsim.logs.log import Log, make_logs
from jaxsim.summary import Summarised, Summary

_WORTH_NAMING = 0.05  # probability of a fault
_CLEAR_STEP = 60.0  # χ²
_MOST_MISFIT = 2.0  # a sensor's fitted noise over what its readings alone show
_MOST_FAULTS = 5


class Explanation(NamedTuple):
    faults: dict[str, float]  # each with its size
    probability: float


@dataclass(frozen=True, repr=False)
class Diagnosis(Summarised):
    """Faults are named `<section>`, `<surface>.efficiency`, `<surface>.jam`, `<engine>.thrust`."""

    verdict: str  # healthy, damaged or unexplained
    doubts: list[str]  # why it is unexplained
    section_loss: dict[str, Interval]
    efficiency: dict[str, Interval]  # 0 for a jammed surface
    jam_position_rad: dict[str, Interval]  # were it jammed; only where it may be
    thrust_factor: dict[str, Interval]
    onset_s: Interval | None
    probability: dict[str, float]  # of each fault
    ambiguous: list[list[str]]  # groups of faults that this log cannot tell apart
    explanations: list[Explanation]  # the likeliest first
    unchecked: list[str]  # surfaces and engines with no command that would show a weakness
    model_error: float  # the share by which the aircraft's numbers were allowed to be off
    instruments: Instruments
    damage: Damage  # the likeliest explanation, ready to fly
    measured: dict[str, np.ndarray]  # by channel, with `time_s`; NaN where there is no reading
    fitted: dict[str, np.ndarray]  # each sample as predicted from those before it

    def summary(self) -> Summary:
        return diagnosis_summary(self)


def _sizes(search: Search, found: Posterior, best: Selection) -> dict[str, Interval]:
    """By fault, on the parameter's own scale."""
    samples, weights, sizes = np.vstack(found.samples), np.concatenate(found.weights), {}
    for index, fault in enumerate(search.suspects.faults):
        column, bounds = fault.parameter, (fault.low, fault.high)
        if fault.name.endswith(".jam"):
            if found.chance(index) < _WORTH_NAMING:
                continue
            holds = [
                np.full(len(w), index in s) for s, w in zip(found.sets, found.weights, strict=True)
            ]
            given = weights * np.concatenate(holds)
            size = interval_of(
                float(np.average(samples[:, column], 0, given)), samples[:, column], given, *bounds
            )
        else:
            size = interval_of(found.best[column], samples[:, column], weights, *bounds)
            added = found.sets[0] | {index}
            if index not in found.sets[0] and best.possible(added):
                # Not seen is not zero: give the most that could have gone unseen.
                drawn, odds = best.draw(added)
                hidden = interval_of(0, drawn[:, column], odds, *bounds)
                size = size._replace(
                    low=min(size.low, hidden.low), high=max(size.high, hidden.high)
                )
        healthy = search.suspects.parameters[column].start
        sizes[fault.name] = Interval(*(healthy + value for value in size))
    return sizes


def _ambiguous(found: Posterior, faults: Sequence[Fault]) -> list[list[str]]:
    """Faults that stand in for each other: in being there, or in their sizes."""
    named = [index for index in range(len(faults)) if found.chance(index) >= _WORTH_NAMING]
    if len(named) < 2:
        return []

    def correlation(values: np.ndarray, weights: np.ndarray, least: float) -> np.ndarray:
        covariance = np.cov(values.T, aweights=weights, ddof=0)
        spread = np.sqrt(np.diag(covariance))
        spread = np.where(spread > least, spread, np.inf)
        return covariance / spread / spread[:, None]

    there = np.array([[index in each for index in named] for each in found.sets], float)
    sizes = np.vstack(found.samples)[:, [faults[index].parameter for index in named]]
    sizes /= [faults[index].high - faults[index].low for index in named]
    linked = correlation(there, found.probabilities, 0.15) < -0.25
    linked |= np.abs(correlation(sizes, np.concatenate(found.weights), 0.015)) > 0.7
    count, group = scipy.sparse.csgraph.connected_components(linked)
    groups = [[faults[i].name for i in np.array(named)[group == each]] for each in range(count)]
    return [names for names in groups if len(names) > 1]


def _doubts(search: Search, last: Pass, chosen: Faults) -> list[str]:
    estimator, doubts = search.estimator, []
    if last.leftover > _CLEAR_STEP:
        time = estimator.record.time[last.leftover_node]
        doubts.append(f"something changes near {time:.1f} s that no damage looked for accounts for")
    misfit = np.sqrt(estimator.noise.readings) / roughness(estimator.aircraft, estimator.record)
    names = np.array(output_names(estimator.aircraft))[misfit > _MOST_MISFIT]
    if len(names):
        doubts.append(f"the model cannot follow {', '.join(names)}: check units and signs")
    if max(search.model_errors) == MODEL_ERRORS[-1]:
        doubts.append("the aircraft file's numbers would have to be off by about 30 % or more")
    if any(search.suspects.faults[index].name.startswith(STRUCTURE) for index in chosen):
        doubts.append("a change of mass or balance, such as ice or a dropped store, fits better")
    if len(chosen) > _MOST_FAULTS:
        doubts.append(f"it would take {len(chosen)} faults at once")
    return doubts


def _joined(logs: list[Log]) -> list[Log]:
    logs = sorted(logs, key=lambda log: log["time_s"][0])
    for before, after in itertools.pairwise(logs):
        if after["time_s"][0] <= before["time_s"][-1]:
            raise InputError(
                f"{before.name} and {after.name} overlap in time: the onset is one time, so give "
                "parts of one flight on one clock"
            )
    return logs


@checked()
def identify(aircraft: Aircraft, log: Any, *, progress: Progress | None = None) -> Diagnosis:
    """Find the damage in a log, or in a list of logs of one flight.

    A log is a DataFrame, a dict of arrays, or what `load_log` returns. All the damage is taken
    to start at one time.
    """
    progress = progress or (lambda _: None)
    record = make_record(aircraft, _joined(make_logs(aircraft, log)))
    search, last, selections = Search(make_subject(aircraft), record).run(progress)
    found, faults, estimator = posterior(selections), search.suspects.faults, search.estimator
    best = selections[found.sets[0]] if found.sets[0] else search.from_midway()
    sizes, doubts = _sizes(search, found, best), _doubts(search, last, found.sets[0])
    progress(1.0)

    def ending(end: str) -> dict[str, Interval]:
        return {name.removesuffix(end): x for name, x in sizes.items() if name.endswith(end)}

    def explanation(rank: int) -> Explanation:
        mean = np.average(found.samples[rank], 0, found.weights[rank])
        mean = mean + estimator.start[: len(mean)]
        members = (faults[index] for index in sorted(found.sets[rank]))
        named = {fault.name: float(mean[fault.parameter]) for fault in members}
        return Explanation(named, float(found.probabilities[rank]))

    values = estimator.start.copy()
    values[: len(found.best)] += found.best
    checked = {*ending(".efficiency"), *ending(".thrust")}
    controls = (*aircraft.surface_names, *(engine.name for engine in aircraft.engines))
    return Diagnosis(
        verdict="unexplained" if doubts else "damaged" if found.sets[0] else "healthy",
        doubts=doubts,
        section_loss={name: size for name, size in sizes.items() if "." not in name},
        efficiency=ending(".efficiency"),
        jam_position_rad=ending(".jam"),
        thrust_factor=ending(".thrust"),
        onset_s=last.onset if found.sets[0] else None,
        probability={fault.name: found.chance(index) for index, fault in enumerate(faults)},
        ambiguous=_ambiguous(found, faults),
        explanations=[
            explanation(rank)
            for rank in range(min(len(found.sets), 5))
            if not rank or found.probabilities[rank] >= 0.01
        ],
        unchecked=[name for name in controls if name not in checked],
        model_error=max(search.model_errors),
        instruments=estimator.instruments(),
        damage=estimator.model.subject(estimator.numbers(values)).damage,
        measured=estimator.by_channel(record.measured),
        fitted=estimator.by_channel(estimator.outputs),
    )
