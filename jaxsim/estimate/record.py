"""Checked logs, laid on the nodes at which the model is stepped."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.instruments import EULER, GROUND_VELOCITY, RATES, SPECIFIC_FORCE, WRAPPING
from jaxsim.checks import InputError
from jaxsim.logs.kinematics.air import temperature_offset
from jaxsim.logs.kinematics.flaws import AIR_DATA
from jaxsim.logs.series import Log, Series, wrapped
from jaxsim.model.assembly import decay_rates, input_variables, powerplants

MOTION = ("altitude_m", *AIR_DATA, *EULER, *RATES, *SPECIFIC_FORCE, *GROUND_VELOCITY)

_MOST_SUBSTEPS = 20
_LONGEST_SILENCE = 2.0  # s: after it a throttle is unknown


class Inputs(NamedTuple):
    """What takes the model from each node to the next, in the order of `input_variables`."""

    step: np.ndarray  # (nodes,) s
    temperature_offset: np.ndarray  # (nodes,) K above the standard day's
    gust_share: np.ndarray  # (nodes,) how far into the step its gust is taken
    values: np.ndarray  # (nodes, inputs) each in its unit; 0 where not given
    slopes: np.ndarray  # (nodes, inputs) per s
    bends: np.ndarray  # (nodes, inputs) per s²: how a slope changes if the input comes earlier
    commanded: np.ndarray  # (nodes, inputs) whether the value is a command
    imposed: np.ndarray  # (nodes, inputs) whether it is its follower's reading instead


class Piece(NamedTuple):
    """An unbroken part of a log. Arrays are over its nodes."""

    step: float  # s
    path: Mapping[str, np.ndarray]  # the reconstructed flight, with `time_s`
    measured: np.ndarray  # (nodes, outputs), NaN where there is no reading
    commanded: np.ndarray
    imposed: np.ndarray
    curves: Sequence[Any]  # each input and its integral over time, or None

    @property
    def size(self) -> int:
        return len(self.measured)

    def cut(self, nodes: slice) -> "Piece":
        return self._replace(
            path={name: x[nodes] for name, x in self.path.items()},
            measured=self.measured[nodes],
            commanded=self.commanded[nodes],
            imposed=self.imposed[nodes],
        )

    def inputs(self, delays: np.ndarray) -> Inputs:
        """Each is the straight line that has its mean and its change over the step."""
        time = self.path["time_s"]
        edges = np.append(time, time[-1] + self.step)
        values = np.zeros(self.commanded.shape)
        slopes = np.zeros_like(values)
        bends = np.zeros_like(values)
        for index, (curves, delay) in enumerate(zip(self.curves, delays, strict=True)):
            if curves is not None:
                change, area = (np.diff(curve(edges - delay)) for curve in curves)
                slopes[:, index] = change / self.step
                bends[:, index] = np.diff(curves[0](edges - delay, 1)) / self.step
                values[:, index] = area / np.diff(edges) - 0.5 * change
        # A simulated flight holds its gusts through each step as it does its commands.
        late = delays[self.commanded[0]].max(initial=0) / self.step
        return Inputs(
            np.full(len(time), self.step),
            temperature_offset(self.path["altitude_m"], self.path["density_kg_m3"]),
            np.full(len(time), 0.5 - min(late, 0.5)),
            values,
            slopes,
            bends,
            self.commanded,
            self.imposed,
        )


class Record:
    """Pieces, end to end."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.pieces = list(pieces)
        self.time = np.concatenate([x.path["time_s"] for x in pieces])  # s, on each log's clock
        self.measured = np.concatenate([x.measured for x in pieces])
        self.first = np.concatenate([np.arange(x.size) == 0 for x in pieces])
        self.last = np.roll(self.first, -1)

    def inputs(self, delays: np.ndarray | None = None) -> Inputs:
        delays = np.zeros(len(self.pieces[0].curves)) if delays is None else delays
        parts = (piece.inputs(delays) for piece in self.pieces)
        return Inputs(*map(np.concatenate, zip(*parts, strict=True)))


def output_names(aircraft: Aircraft) -> tuple[str, ...]:
    return (*MOTION, *(f"{name}_rad" for name in aircraft.surface_names))


def require_inputs(aircraft: Aircraft, log: Collection[str]) -> None:
    for surface in aircraft.surfaces:
        name = surface.name
        if surface.mixer and f"{name}_rad" not in log and f"{name}_cmd_rad" not in log:
            raise InputError(
                f"has neither the angle nor the command of {name}: add a column {name}_rad or "
                f"{name}_cmd_rad, or name it in a mapping"
            )


def _curves(series: Series, time: np.ndarray) -> tuple[Any, Any]:
    """Smooth, without overshoot at a step, and level beyond the readings."""
    first, last = np.searchsorted(series.time, [time[0] - 2, time[-1] + 2])
    times, values = series.where(slice(max(first - 1, 0), last + 1))
    ends = (min(times[0], time[0]) - 2, max(times[-1], time[-1]) + 2)
    times = np.concatenate([ends[:1], times, ends[1:]])
    curve = scipy.interpolate.Akima1DInterpolator(times, np.pad(values, 1, "edge"), method="makima")
    return curve, curve.antiderivative()


def _on_nodes(name: str, series: Series, stretch: Mapping[str, np.ndarray], parts: int) -> Any:
    """Each reading goes to the nearest node, moved along the reconstructed flight to its time."""
    clock = stretch["time_s"]
    step = (clock[-1] - clock[0]) / (len(clock) - 1)
    count = (len(clock) - 1) * parts + 1
    series = series.between(clock[0] - 0.499 * step / parts, clock[-1] + 0.499 * step / parts)
    time, values = series.unwrapped() if name in WRAPPING else series
    # Readings faster than the clock share its nodes, and not those in between.
    coarse = parts if series.interval < 0.9 * step else 1
    index = np.round((time - clock[0]) * parts / (step * coarse)).astype(int) * coarse
    trend = np.interp(time, clock, np.gradient(stretch[name], step))
    values = values - trend * (time - clock[0] - index * step / parts)
    with np.errstate(invalid="ignore"):
        means = np.bincount(index, values, count) / np.bincount(index, minlength=count)
    return wrapped(means) if name in WRAPPING else means


def _piece(aircraft: Aircraft, log: Log, stretch: Mapping[str, np.ndarray]) -> Piece:
    clock = stretch["time_s"]
    step = (clock[-1] - clock[0]) / (len(clock) - 1)
    fastest = max((float(rate) for _, rate in decay_rates(aircraft)), default=1.0)
    parts = min(math.ceil(step * fastest / 1.1), _MOST_SUBSTEPS)
    time = np.linspace(clock[0], clock[-1], (len(clock) - 1) * parts + 1)

    declared = input_variables(aircraft)
    shared = {plant.throttle: "throttle" for plant in powerplants(aircraft)}
    commanded = np.zeros((len(time), len(declared)), bool)
    imposed = np.zeros_like(commanded)
    given = []
    for index, each in enumerate(declared):
        names = (each.name, shared.get(each.name, ""), each.follower)
        given.append(name := next((name for name in names if name in log), None))
        if name is None:
            continue
        (imposed if name == each.follower else commanded)[:, index] = True
        if each.needed and len((series := log.series[name]).time) > 1:
            reach = max(_LONGEST_SILENCE, 2 * series.interval)
            since, until = np.searchsorted(series.time, [time - reach, time + reach])
            commanded[:, index] &= until > since

    measured = np.full((len(time), len(output_names(aircraft))), np.nan)
    for column, name in enumerate(output_names(aircraft)):
        if name in log and name not in given:
            measured[:, column] = _on_nodes(name, log.series[name], stretch, parts)
    path = {name: np.interp(time, clock, values) for name, values in stretch.items()}
    curves = [name and _curves(log.series[name], time) for name in given]
    return Piece(step / parts, path, measured, commanded, imposed, curves)


def pieces_of(
    aircraft: Aircraft, readings: Log, stretches: Sequence[Mapping[str, np.ndarray]]
) -> list[Piece]:
    """From those two fields of a log's check."""
    return [_piece(aircraft, readings, stretch) for stretch in stretches]


def _cut(piece: Piece, most: int) -> list[Piece]:
    edges = np.linspace(0, piece.size, math.ceil(piece.size / most) + 1).round().astype(int)
    return [piece.cut(slice(*ends)) for ends in itertools.pairwise(edges)]


def records_of(pieces: Sequence[Piece], most: int) -> list[Record]:
    """In order, with at most `most` nodes in each."""
    groups: list[list[Piece]] = []
    for part in (part for piece in pieces for part in _cut(piece, most)):
        if not groups or part.size + sum(each.size for each in groups[-1]) > most:
            groups.append([])
        groups[-1].append(part)
    return [Record(group) for group in groups]


def liveliest_first(pieces: Sequence[Piece], most: int) -> list[Record]:
    """The same, but the first record has the parts in which the aircraft moves most."""
    if sum(piece.size for piece in pieces) <= most:
        return [Record(pieces)]
    parts = [part for piece in pieces for part in _cut(piece, most // 4)]
    motion = np.array([[part.path[name].std() for name in RATES] for part in parts])
    # Each axis in turn takes its best, so that none is left without a manoeuvre.
    ranks = np.argsort(-motion, 0).ravel()
    return records_of([parts[index] for index in dict.fromkeys(ranks.tolist())], most)
