"""`check_log`: when a log was in the air, what is wrong with its sensors, and the flight itself."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.fitted import Estimate
from jaxsim.airframe.instruments import EULER, RATES, SPECIFIC_FORCE, WRAPPING
from jaxsim.checks import InputError, located, require_known
from jaxsim.logs.kinematics.air import altitude_at, density_ratio, standard_air, with_true_airspeed
from jaxsim.logs.kinematics.airborne import airborne_spans, ground_notes, unbroken, weight_speed
from jaxsim.logs.kinematics.calibration import (
    Evidence,
    Unknown,
    flaws_in,
    lasts_one_flight,
    posterior,
    unknowns_of,
)
from jaxsim.logs.kinematics.changes import with_changes_found, without_changes
from jaxsim.logs.kinematics.equations import FLOW_UNKNOWNS, Readings, calibration_of, position_of
from jaxsim.logs.kinematics.flaws import SENSOR_OF, SENSORS, TYPICAL_NOISE, WINDS, Flaw, sensor_of
from jaxsim.logs.kinematics.path import Path, first_path, outputs_of
from jaxsim.logs.kinematics.reconstruction import Solution, adjusted, reconstructed
from jaxsim.logs.kinematics.screening import roughness, screened
from jaxsim.logs.series import Log, Series, Span, wrapped
from jaxsim.model.atmosphere import GRAVITY

__all__ = ["Estimate", "Flaw", "LogCheck", "check_log", "check_logs"]

_STEPS = (0.02, 0.05)  # s, the range of the path's clock
_LONGEST_GAP = 0.25  # s: the inputs in a longer one are unknown
_STEP_MARGIN = 0.35  # s
_FEWEST_NODES = 8
_BLOCK = 4000  # nodes solved at once, which bounds the memory
_OVERLAP = 200  # nodes
_USUAL_LIFT_COEFFICIENT = 0.35
_USUAL_SPEED = 30.0  # m/s, with no aircraft and no sensor to go by
_SPAN_TIME = 0.15  # s, in which an aircraft flies about its span
_AIR_CHANNELS = ("airborne", "temperature_K", "static_pressure_Pa", "density_kg_m3")

Stretch = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class LogCheck:
    airborne: list[Span]
    # The airborne part, without wild, repeated and stuck readings, and with the calibration undone.
    readings: Log
    # The unbroken stretches on a uniform clock: the path, the wind, the density and the inputs.
    stretches: list[Stretch]
    supplied: tuple[str, ...]  # the channels of the stretches that no sensor read
    calibration: dict[str, Estimate]
    covariance: np.ndarray  # of the calibration, in its order
    noise: dict[str, float]  # by channel, the standard deviation of a reading
    flaws: list[Flaw]
    notes: list[str]


class _Block(NamedTuple):
    stretch: int
    own: slice  # its nodes without those that overlap its neighbours'
    solution: Solution


@dataclass
class _Flight:
    """One log on its way through the check."""

    log: Log  # airborne and screened
    airborne: list[Span]
    clocks: list[np.ndarray]  # of the stretches
    density_ratio: Series | None
    flaws: list[Flaw]
    notes: list[str]
    changes: list[Flaw] = field(default_factory=list)
    blocks: list[_Block] = field(default_factory=list)

    @property
    def datum(self) -> float:
        return float(altitude_at(self.log, self.clocks[0][:1])[0])

    def readings(self, time: np.ndarray, speed: float) -> Readings:
        part = self.log.during([(time[0] - 1, time[-1] + 1)])
        return Readings(without_changes(part, self.changes), speed, self.datum)

    def reconstruct(
        self, values: dict[str, float], unknowns: Sequence[Unknown], earlier: Evidence, speed: float
    ) -> Evidence:
        """Fill in its blocks and changes. Returns what it shows of the unknowns."""
        shown = Evidence.none(len(unknowns))
        noise: dict[str, float] = {}
        for index, clock in enumerate(self.clocks):
            for nodes, own in _blocks(len(clock)):
                known = earlier.plus(shown)
                readings = self.readings(clock[nodes], speed)
                start = Solution(first_path(readings.log, clock[nodes], speed), values, noise, {})
                solution, changes = self._solved(start, readings, unknowns, known)
                self.changes += changes
                self.blocks.append(_Block(index, own, solution))
                values = solution.values
                noise = solution.noise
                assert solution.evidence is not None
                shown = shown.plus(solution.evidence)
        return shown

    def _solved(
        self, start: Solution, readings: Readings, unknowns: Sequence[Unknown], known: Evidence
    ) -> tuple[Solution, list[Flaw]]:
        try:
            with np.errstate(all="raise", under="ignore"):
                solution = reconstructed(start, readings, unknowns, known)
                return with_changes_found(solution, readings, unknowns, known)
        except (FloatingPointError, np.linalg.LinAlgError):
            first, last = start.path.time[[0, -1]]
            self.notes.append(
                f"no flight agrees with the sensors from {first:.1f} to {last:.1f} s, so they are "
                "taken as they read: check their units and signs"
            )
            return start._replace(noise={}, evidence=Evidence.none(len(unknowns))), []

    def paths(self, values: dict[str, float], speed: float) -> list[Path]:
        """Each block's, for the calibration as it ended."""
        solutions = (block.solution for block in self.blocks)
        return [
            adjusted(x, self.readings(x.path.time, speed), values) if x.noise else x.path
            for x in solutions
        ]


def _clocks(log: Log, airborne: Sequence[Span]) -> list[np.ndarray]:
    """A uniform one for each unbroken stretch, in step with the gyro if that is regular."""
    sensors = [log.series[name] for name in (*RATES, *EULER) if name in log]
    if not sensors:
        raise InputError("has neither body rates nor attitude: add p_rad_s, q_rad_s and r_rad_s")
    fastest = min(sensors, key=lambda series: round(series.interval, 3))
    if fastest.interval > _LONGEST_GAP * 1.001:
        raise InputError(
            f"its samples are {fastest.interval:g} s apart, and the limit is {_LONGEST_GAP} s: "
            "check the unit of time, or record faster"
        )
    gaps = np.diff(fastest.time)
    step = gaps[gaps <= 1.5 * fastest.interval].mean()
    step *= max(round(_STEPS[0] / step), 1) / math.ceil(step / _STEPS[1] - 0.01)
    clocks = []
    for span in airborne:
        time = np.unique(np.concatenate([series.between(*span).time for series in sensors]))
        for start, end in (
            unbroken(time, max(_LONGEST_GAP, 2.5 * fastest.interval)) if len(time) else ()
        ):
            clocks.append(start + step * np.arange(int((end - start) / step + 0.01) + 1))
    return [clock for clock in clocks if len(clock) >= _FEWEST_NODES]


def _prepared(log: Log, aircraft: Aircraft | None) -> _Flight:
    airborne = airborne_spans(log, aircraft)
    clocks = _clocks(log, airborne)
    if not airborne:
        raise InputError(
            "is all on the ground, by its speed and height: give a log of a flight, or check the "
            "airspeed's unit and the aircraft's mass"
        )
    if not clocks:
        raise InputError(f"has no {_FEWEST_NODES} samples in a row while in the air")
    notes = [*log.notes, *ground_notes(log, airborne)]
    flown = log.during(airborne)
    # A command that was last written before the flight still holds in it.
    sparse = {k: x for k, x in log.series.items() if sensor_of(k) == "commands" and k not in flown}
    flown, flaws = screened(flown.with_series(flown.series | sparse))
    ratio = density_ratio(flown)
    return _Flight(with_true_airspeed(flown, ratio), airborne, clocks, ratio, flaws, notes)


def _usual_speed(log: Log, aircraft: Aircraft | None) -> float:
    if "airspeed_m_s" in log:
        return max(float(np.median(log.series["airspeed_m_s"].values)), 1.0)
    if (north := log.series.get("north_m_s")) and (east := log.series.get("east_m_s")):
        return max(float(np.median(np.hypot(north.values, east.at(north.time)))), 1.0)
    return _USUAL_SPEED if aircraft is None else weight_speed(aircraft, _USUAL_LIFT_COEFFICIENT)


def _blocks(count: int) -> list[tuple[slice, slice]]:
    """Of a stretch's nodes: each block with its overlaps, and its own part within that."""
    edges = np.linspace(0, count, math.ceil(count / _BLOCK) + 1).round().astype(int)
    found = []
    for start, stop in itertools.pairwise(edges):
        first = max(start - _OVERLAP, 0)
        found.append((slice(first, stop + _OVERLAP), slice(start - first, stop - first)))
    return found


def _corrected(flight: _Flight, values: Mapping[str, float]) -> Log:
    series = {}
    for name, (time, read) in without_changes(
        flight.log, flight.changes, _STEP_MARGIN
    ).series.items():
        if name in SENSOR_OF:
            delay, scale, bias = calibration_of(values, name)
            datum = flight.datum * (name == "altitude_m")
            read = datum + (read - datum - bias) / scale
            series[name] = Series(time - delay, wrapped(read) if name in WRAPPING else read)
        elif name not in _AIR_CHANNELS:
            series[name] = Series(time, read)
    return flight.log.with_series(series)


def _with_true_inputs(log: Log, servos: Mapping[str, float]) -> Log:
    series = dict(log.series)
    for name, (time, values) in log.series.items():
        surface = name.removesuffix("_rad").removesuffix("_cmd")
        if sensor_of(name) == "commands":
            gain = servos.get(f"servo_gain.{surface}", 1.0)
            values = gain * values + servos.get(f"rigging.{surface}", 0.0)
            series[name] = Series(time + servos.get("command_delay", 0.0), values)
        elif sensor_of(name) == "surfaces":
            values = values - servos.get(f"bias.{name}", 0.0)
            series[name] = Series(time - servos.get("delay.surfaces", 0.0), values)
    return log.with_series(series)


def _at_centre(readings: Log, paths: Sequence[Path], values: Mapping[str, float]) -> Log:
    """Without what the vanes read of the aircraft's turning."""
    arm = position_of(values, "accelerometer")
    if not (vanes := position_of(values, "vanes")).any():
        return readings
    pairs = [[outputs_of(path, arm, place) for place in (vanes, 0 * vanes)] for path in paths]
    time, order = np.unique(np.concatenate([path.time for path in paths]), return_index=True)
    series = dict(readings.series)
    for name in series.keys() & SENSORS["vanes"]:
        extra = np.concatenate([there[name].values - here[name].values for there, here in pairs])
        own = series[name]
        late = own.time + values.get("delay.gyro", 0.0)
        series[name] = own.with_values(own.values - np.interp(late, time, extra[order]))
    return readings.with_series(series)


def _path_columns(path: Path, values: Mapping[str, float]) -> Stretch:
    outputs = outputs_of(path, position_of(values, "accelerometer"), np.zeros(3))
    found = {"time_s": path.time - values.get("delay.gyro", 0.0)}
    found |= {name: output.values for name, output in outputs.items()}
    found |= dict(zip(WINDS, (path.wind * [1, 1, -1]).T, strict=True))
    rates = np.pad(path.mean_rates, ((1, 1), (0, 0)), "edge")
    found |= dict(zip(RATES, 0.5 * (rates[1:] + rates[:-1]).T, strict=True))
    felt = np.gradient(path.velocity, path.step, axis=0) - [0, 0, GRAVITY]
    return found | dict(zip(SPECIFIC_FORCE, path.attitude.inv().apply(felt).T, strict=True))


def _stretch(parts: Sequence[Stretch], readings: Log, ratio: Series | None) -> Stretch:
    found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    found |= {name: np.unwrap(found[name]) for name in WRAPPING}
    time = found["time_s"]
    for name, whole in readings.series.items():
        series = whole.between(time[0] - 1, time[-1] + 1).thinned(time[1] - time[0])
        if name in (*RATES, *SPECIFIC_FORCE) and len(series.time) > 1:
            gaps = np.diff(series.time, prepend=series.time[0], append=series.time[-1])
            near = np.abs(time - time.clip(series.time[0], series.time[-1])) < _LONGEST_GAP
            near &= gaps[np.searchsorted(series.time, time)] < 2.5 * _LONGEST_GAP
            found[name] = np.where(near, series.at(time), found[name])
        elif name not in found:
            found[name] = (series if len(series.time) else whole).at(time)
    found["density_kg_m3"] = standard_air(found["altitude_m"])[0] * (ratio.at(time) if ratio else 1)
    return found


def _finished(
    flight: _Flight, calibration: dict[str, Estimate], covariance: np.ndarray, paths: Sequence[Path]
) -> LogCheck:
    values = {name: each.value for name, each in calibration.items()}
    readings = _at_centre(_corrected(flight, values), paths, values)
    parts: list[list[Stretch]] = [[] for _ in flight.clocks]
    for block, path in zip(flight.blocks, paths, strict=True):
        parts[block.stretch].append(
            {k: x[block.own] for k, x in _path_columns(path, values).items()}
        )
    stretches = [_stretch(each, readings, flight.density_ratio) for each in parts]
    if flight.density_ratio is not None:
        columns = (
            np.concatenate([x[name] for x in stretches]) for name in ("time_s", "density_kg_m3")
        )
        readings = readings.with_series(readings.series | {"density_kg_m3": Series(*columns)})
    noise = {}
    for name, series in readings.series.items():
        levels = [x.solution.noise[name] for x in flight.blocks if name in x.solution.noise]
        if levels and name not in (*RATES, *SPECIFIC_FORCE):
            noise[name] = float(np.median(levels) / abs(calibration_of(values, name)[1]))
        elif name in SENSOR_OF or (name.endswith("_rad") and not name.endswith("_cmd_rad")):
            noise[name] = max(roughness(name, series), 0.1 * TYPICAL_NOISE.get(name, 0.001))
    return LogCheck(
        airborne=flight.airborne,
        readings=replace(readings, notes=()),
        stretches=stretches,
        supplied=tuple(name for name in SENSOR_OF if name not in readings),
        calibration=calibration,
        covariance=covariance,
        noise=noise,
        flaws=[*flaws_in(calibration), *flight.changes, *flight.flaws],
        notes=flight.notes,
    )


def check_logs(
    logs: Sequence[Log],
    aircraft: Aircraft | None = None,
    fixed: Mapping[str, float] | None = None,
    commands_as_logged: bool = False,
) -> list[LogCheck]:
    """Logs of the same instruments, which share one calibration.

    `fixed` is what is known of it, and of the wind. What `fit` saved with the aircraft is expected
    again, and turns the logged commands into the true ones unless `commands_as_logged`.
    """
    fitted = None if aircraft is None else aircraft.fitted
    saved = {} if fitted is None else {name: x.value for name, x in fitted.calibration.items()}
    flights = []
    for log in logs:
        with located(log.name):
            flights.append(_prepared(log, aircraft))
    speed = _usual_speed(flights[0].log, aircraft)
    span = _SPAN_TIME * speed if aircraft is None else float(aircraft.reference.span)
    listed = unknowns_of({name for flight in flights for name in flight.log}, span)
    listed = [
        x if lasts_one_flight(x.name) else x._replace(expected=saved.get(x.name, x.expected))
        for x in listed
    ]
    fixed = fixed or {}
    for name in fixed:
        require_known(
            "sensor number", name, [*WINDS, *(x.name for x in unknowns_of(SENSOR_OF, span))]
        )
    values = {each.name: each.expected for each in (*listed, *FLOW_UNKNOWNS)} | dict(fixed)
    unknowns = [x for x in (*listed, *FLOW_UNKNOWNS) if x.sound and x.name not in fixed]

    afresh = np.diag([(100 * x.flawed) ** 2 * lasts_one_flight(x.name) for x in unknowns])
    shared = Evidence.none(len(unknowns))
    shown = []
    for flight in flights:
        shown.append(flight.reconstruct(values, unknowns, shared, speed))
        shared = shared.plus(shown[-1].widened(afresh))
        values = flight.blocks[-1].solution.values
    # Each flight gets what all of them showed, but for its own biases.
    checks = []
    names = [each.name for each in listed]
    chosen = np.array([[name == each.name for each in unknowns] for name in names], float)
    for flight, evidence in zip(flights, shown, strict=True):
        others = shared.plus(evidence.widened(afresh), -1)
        found, covariance = posterior(unknowns, evidence.plus(others))
        own = values | {each.name: float(x) for each, x in zip(unknowns, found, strict=True)}
        covariance = chosen @ covariance @ chosen.T
        stds = np.sqrt(np.diag(covariance)).tolist()
        calibration = {name: Estimate(own[name], x) for name, x in zip(names, stds, strict=True)}
        if not commands_as_logged:
            flight.log = _with_true_inputs(flight.log, saved)
        checks.append(_finished(flight, calibration, covariance, flight.paths(own, speed)))
    return checks


def check_log(
    log: Log, aircraft: Aircraft | None = None, fixed: Mapping[str, float] | None = None
) -> LogCheck:
    return check_logs([log], aircraft, fixed)[0]
