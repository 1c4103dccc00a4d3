"""Which readings are fitted, and which are kept back to score on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.instruments import EULER, RATES
from jaxsim.checks import InputError, located
from jaxsim.logs.kinematics.airborne import airborne_spans, ground_notes
from jaxsim.logs.kinematics.flaws import sensor_of
from jaxsim.logs.log import make_logs
from jaxsim.logs.series import Log, Span

_HELD_OUT = 0.25  # of each log's time in the air
_SHORTEST = 2.0  # s, of what is kept back


class Division(NamedTuple):
    fitted: list[Log]
    kept_back: list[Log]  # the rest of each fitted log, if there are no tests
    tests: list[Log]
    overlap: bool  # whether the tests hold readings that are fitted too
    notes: list[str]


def _part(log: Log, spans: Sequence[Span], start: float, end: float) -> Log:
    """The sensors' readings within these times. The commands stay whole, as they may be sparse."""
    inside = [(max(a, start), min(b, end)) for a, b in spans if a < end and b > start]
    commands = {name: x for name, x in log.series.items() if sensor_of(name) == "commands"}
    return log.with_series(log.during(inside).series | commands)


def _split(aircraft: Aircraft, log: Log) -> tuple[Log, Log, list[str]]:
    """The first three quarters of its flight, the last, and a note on any time on the ground."""
    spans = airborne_spans(log, aircraft)
    if not spans:
        return log, log, []  # the check says what is wrong with it
    flown = np.cumsum([0, *(end - start for start, end in spans)])
    if _HELD_OUT * flown[-1] < _SHORTEST:
        raise InputError(
            f"has {flown[-1]:.1f} s in the air, too little to keep a quarter back: give another "
            "log to score on (--test), or in Python `test=[]`"
        )
    cut = float(np.interp((1 - _HELD_OUT) * flown[-1], np.repeat(flown, 2)[1:-1], np.ravel(spans)))
    parts = (_part(log, spans, -np.inf, cut + 1e-9), _part(log, spans, cut + 2e-9, np.inf))
    return *parts, ground_notes(log, spans)


def _shares_readings(test: Log, fitted: Log) -> bool:
    """Whether much of the one is also in the other."""
    for name in (x for x in (*RATES, *EULER) if x in test and x in fitted):
        own, other = (
            log.series[name].time + 1j * log.series[name].values for log in (test, fitted)
        )
        own = own[np.diff(own.imag, prepend=own.imag[0]) != 0]  # any two steady flights agree
        if len(own) and np.isin(own, other).sum() > 0.1 * min(len(own), len(other)):
            return True
    return False


def divided(aircraft: Aircraft, given: Any, test: Any) -> Division:
    """From the `logs` and the `test` of `fit`."""
    logs = make_logs(aircraft, given)
    if len({log.name for log in logs}) < len(logs):
        logs = [replace(log, name=f"{log.name} {n}") for n, log in enumerate(logs, 1)]
    if test is not None:
        tests = [] if isinstance(test, list | tuple) and not test else make_logs(aircraft, test)
        overlap = any(_shares_readings(each, log) for each in tests for log in logs)
        return Division(logs, [], tests, overlap, [])
    found = Division([], [], [], False, [])
    for log in logs:
        with located(log.name):
            fitted, rest, notes = _split(aircraft, log)
        found.fitted.append(fitted)
        found.kept_back.append(rest)
        found.notes.extend(f"{log.name}: {note}" for note in notes)
    return found
