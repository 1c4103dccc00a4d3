"""Logs laid end to end on the nodes at which the model is stepped."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.instruments import EULER, RATES, SPECIFIC_FORCE
from jaxsim.checks import InputError, located
from jaxsim.logs.log import Log
from jaxsim.model.assembly import input_variables, powerplants

MOST_NODES = 31_000  # ten minutes at 50 Hz
MOTION = ("altitude_m", "airspeed_m_s", "alpha_rad", "beta_rad", *EULER, *RATES, *SPECIFIC_FORCE)

_LONGEST_STEP = 0.05  # s
_LONGEST_GAP = 0.25  # s: the inputs in a longer one are unknown, so the state starts afresh


class Inputs(NamedTuple):
    """What takes the model from each node to the next, in the order of `input_variables`."""

    step: np.ndarray  # (nodes,) s
    temperature_offset: np.ndarray  # (nodes,) K above the standard day's
    values: np.ndarray  # (nodes, inputs) each in its unit; 0 where not given
    slopes: np.ndarray  # (nodes, inputs) per s
    commanded: np.ndarray  # (nodes, inputs) whether the value is a command
    imposed: np.ndarray  # (nodes, inputs) whether it is its follower's reading instead


class Record(NamedTuple):
    time: np.ndarray  # (nodes,) s, on each log's own clock
    first: np.ndarray  # (nodes,) whether the state starts afresh here
    measured: np.ndarray  # (nodes, outputs), NaN where there is no reading
    inputs: Inputs

    @property
    def last(self) -> np.ndarray:
        """Whether a stretch ends at each node."""
        return np.roll(self.first, -1)

    @property
    def pieces(self) -> list[slice]:
        """The unbroken stretches."""
        edges = [*np.flatnonzero(self.first), len(self.time)]
        return list(map(slice, edges[:-1], edges[1:]))


def output_names(aircraft: Aircraft) -> tuple[str, ...]:
    return (*MOTION, *(f"{name}_rad" for name in aircraft.surface_names))


def wrapped(angles: np.ndarray) -> np.ndarray:
    return (angles + np.pi) % (2 * np.pi) - np.pi


def filled(time: np.ndarray, known_time: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A channel at other times, bridging its missing readings."""
    known = np.isfinite(values)
    return np.interp(time, known_time[known], values[known])


def _require_channels(aircraft: Aircraft, log: Log) -> None:
    for surface in aircraft.surfaces:
        name = surface.name
        if surface.mixer and f"{name}_rad" not in log and f"{name}_cmd_rad" not in log:
            raise InputError(
                f"has neither the angle nor the command of {name}: add a column {name}_rad or "
                f"{name}_cmd_rad, or name it in a mapping"
            )
    if not any(name in log for name in (*RATES, *EULER)):
        raise InputError("has neither body rates nor attitude: add p_rad_s, q_rad_s and r_rad_s")


def _nodes(time: np.ndarray, longest: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes' times, which of them start afresh, and the node of each sample."""
    gaps = np.diff(time)
    if np.median(gaps) > _LONGEST_GAP * 1.001:
        raise InputError(
            f"its samples are {np.median(gaps):g} s apart, and the limit is {_LONGEST_GAP} s: "
            "check the unit of time, or record faster"
        )
    broken = gaps > max(_LONGEST_GAP, 2.5 * np.median(gaps))
    parts = np.where(broken, 1, np.ceil(gaps / longest - 1e-6).clip(1)).astype(int)
    samples = np.append(0, parts.cumsum())
    first = np.zeros(samples[-1] + 1, bool)
    first[samples[np.append(True, broken)]] = True
    return np.interp(np.arange(len(first)), samples, time), first, samples


def _record_of(aircraft: Aircraft, log: Log) -> Record:
    _require_channels(aircraft, log)
    lags = [float(s.lag) for s in aircraft.surfaces if f"{s.name}_cmd_rad" in log or s.schedule]
    time, first, samples = _nodes(log["time_s"], min([_LONGEST_STEP, *(0.6 * x for x in lags)]))

    declared = input_variables(aircraft)
    shared = {plant.throttle: "throttle" for plant in powerplants(aircraft)}
    commands = [x.name if x.name in log else shared.get(x.name, x.name) for x in declared]
    commanded = np.array([name in log for name in commands], bool)
    given = [
        next((name for name in (command, each.follower) if name in log), None)
        for command, each in zip(commands, declared, strict=True)
    ]
    imposed = np.array([name is not None for name in given], bool) & ~commanded
    inputs = np.zeros((len(time), len(declared)))
    for column, name in enumerate(given):
        if name is not None:
            inputs[:, column] = filled(time, log["time_s"], log[name])
    last = np.append(first[1:], True)
    step = np.where(last, 0.01, np.diff(time, append=0))
    slopes = np.diff(inputs, axis=0, append=0) / step[:, None] * ~last[:, None]

    measured = np.full((len(time), len(output_names(aircraft))), np.nan)
    for column, name in enumerate(output_names(aircraft)):
        if name in log and name not in given:
            measured[samples, column] = log[name]
    flags = (np.broadcast_to(each, inputs.shape) for each in (commanded, imposed))
    return Record(time, first, measured, Inputs(step, 0 * time, inputs, slopes, *flags))


def make_record(aircraft: Aircraft, logs: Sequence[Log]) -> Record:
    records = []
    for log in logs:
        with located(log.name):
            records.append(_record_of(aircraft, log))
    if (nodes := sum(len(record.time) for record in records)) > MOST_NODES:
        raise InputError(
            f"{logs[0].name}: this takes {nodes} steps, and the limit is {MOST_NODES} (ten "
            "minutes at 50 Hz): use the part that matters (--start and --end, or Log.between)"
        )
    *columns, parts = zip(*records, strict=True)
    inputs = Inputs(*map(np.concatenate, zip(*parts, strict=True)))
    time, first, measured = map(np.concatenate, columns)
    return Record(time, first, measured, inputs)
