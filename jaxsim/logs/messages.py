"""An autopilot's log as its library reads it: tables of messages, and the parameters."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.checks import InputError
from jaxsim.logs.columns import find_quaternion, find_sources
from jaxsim.logs.conversion import plausible_range
from jaxsim.logs.log import channels_of
from jaxsim.logs.mapping import LogMapping
from jaxsim.logs.names import channel_of, quantities_of
from jaxsim.logs.series import Log, Series
from jaxsim.logs.servos import Output, commands_of

_STRAY_TIME = 10.0  # s from its neighbours: the message is corrupt


class Topic(NamedTuple):
    """The messages of one kind, from one instance of its sensor."""

    time: np.ndarray  # s since the autopilot started
    fields: Mapping[str, np.ndarray]


class Messages(NamedTuple):
    topics: Mapping[str, Topic]  # a second instance has its number after its name: `IMU[1]`
    parameters: Mapping[str, float]  # as the log starts
    notes: Sequence[str] = ()

    def series(self, *columns: str, valid: str = "", least: float = 1) -> Series:
        """The first `topic.field` that the log has; empty if it has none.

        Readings count only while the field `valid`, if the topic has it, is at `least`.
        """
        for name, _, field in (column.partition(".") for column in columns):
            if name in self.topics and field in self.topics[name].fields:
                time, fields = self.topics[name]
                with np.errstate(invalid="ignore"):  # a corrupt number may be a signalling NaN
                    values = np.asarray(fields[field], float)
                kept = np.isfinite(values) & (time > 0)
                kept &= np.abs(time - scipy.ndimage.median_filter(time, 5)) < _STRAY_TIME
                if valid in fields:
                    kept &= fields[valid] >= least
                times, first = np.unique(time[kept], return_index=True)
                return Series(times, values[kept][first])
        return Series(np.empty(0), np.empty(0))


class Autopilot(NamedTuple):
    """How to read one autopilot's messages."""

    topics: tuple[str, ...]  # those that the two below look at
    sensors: Callable[[Messages], dict[str, Series]]
    outputs: Callable[[Messages], list[Output]]


def _mapped(
    aircraft: Aircraft | None, messages: Messages, mapping: LogMapping
) -> tuple[dict[str, Series], list[str]]:
    header = [f"{name}.{field}" for name, x in messages.topics.items() for field in x.fields]
    units = quantities_of(aircraft, mapping.entries)
    wanted = {name: units[name] for name, x in mapping.entries.items() if x and name != "time"}
    if bare := [name for name in wanted if not getattr(mapping.entries[name], "weights", None)]:
        raise InputError(
            f"the mapping's {bare[0]} needs a column: name a message and its field, as in RCOU.C1 "
            "or actuator_outputs.output[0]"
        )
    quaternion = find_quaternion(header, mapping) if mapping.quaternion else []
    sources = find_sources(wanted, header, mapping)
    return channels_of(
        aircraft, header, mapping, sources, quaternion, lambda i, _: messages.series(header[i])
    )


def autopilot_log(
    aircraft: Aircraft | None, autopilot: Autopilot, messages: Messages, mapping: LogMapping
) -> Log:
    """A mapping's channels take the place of those that the autopilot's own names give."""
    commands, notes = commands_of(aircraft, autopilot.outputs(messages))
    units = quantities_of(aircraft, mapping.entries)
    named = {channel_of(name, units[name]) for name in mapping.entries}
    channels = {}
    for name, series in (autopilot.sensors(messages) | commands).items():
        low, high = plausible_range(aircraft, name)
        if name not in named:
            channels[name] = series.where((series.values >= low) & (series.values <= high))
    if not any(name.endswith("_cmd_rad") for name in channels):
        notes = []
    mapped, more = _mapped(aircraft, messages, mapping)
    log = Log({}).with_series(channels | mapped)
    if not log.series:
        raise InputError("holds no readings of the flight: is it cut off before its first ones?")
    return replace(log, notes=(*messages.notes, *notes, *more))
