"""Damage profiles saved by TensorAeroSpace's `DamageProfile.to_dict()`, in our axes and signs."""

import os
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

import pydantic

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.describe import make_events
from jaxsim.airframe.events import Events
from jaxsim.arguments import checked
from jaxsim.checks import Angle, Fraction, Numbers, Schema, in_lower_case, located, one_of
from jaxsim.files.reading import as_path, read_data

_AILERONS = ("aileron_left", "aileron_right")
# Our surfaces that move the aircraft as each of theirs does, and the sign of the angle. There the
# ailerons share one command, and a positive `stab_left` pitches down and rolls left.
_OUR_SURFACES = {
    "stab_left": {"stab_right": 1},
    "stab_right": {"stab_left": 1},
    "aileron_left": {"aileron_left": -1, "aileron_right": 1},
    "aileron_right": {"aileron_left": -1, "aileron_right": 1},
    "rudder": {"rudder": -1},
}


class _SavedEvent(Schema):
    trigger_time: float
    event_type: str
    payload: dict[str, Any]
    label: str | None = None
    duration: float | None = None


class _Profile(Schema):
    events: list[_SavedEvent]
    seed: int | None = None


class _Failure(Schema):
    """There a failure has both numbers, and its mode picks the one that counts."""

    surface: str
    mode: Annotated[
        str, one_of("mode", "healthy", "efficiency_loss", "jam", "lost", "free_floating")
    ] = "healthy"
    efficiency: Fraction = 1.0
    jam_position_rad: Angle = 0.0


class _Inertia(Schema):
    # kg·m²: roll, yaw, pitch, and the product ∫xy dm with y up
    inertia_delta: Annotated[Numbers, pydantic.Field(min_length=3, max_length=4)]

    def in_our_axes(self) -> list[float]:
        roll, yaw, pitch, product = map(float, (*self.inertia_delta, 0.0)[:4])
        return [roll, pitch, yaw, 0.0, -product]


def _combined(failures: Collection[_Failure], sign: int) -> dict[str, Any]:
    """What the failures of one command leave of it, each acting on the result of the last."""
    mode = "healthy"
    efficiency = 1.0
    angle = 0.0
    for failure in failures:
        if failure.mode == "efficiency_loss":
            mode = failure.mode if mode == "healthy" else mode
            efficiency *= float(failure.efficiency)
            angle *= float(failure.efficiency)
        else:
            mode = failure.mode
            angle = sign * float(failure.jam_position_rad)
    numbers = {"jam": {"jam_position_rad": angle}, "efficiency_loss": {"efficiency": efficiency}}
    return {"mode": mode, **numbers.get(mode, {})}


def _control_failures(failure: _Failure, standing: dict[str, _Failure]) -> list[dict[str, Any]]:
    """Our events' keys for one of theirs. `standing` holds the failures so far, by surface."""
    if failure.mode == "healthy":
        standing.pop(failure.surface, None)
    else:
        standing[failure.surface] = failure
    sharing = _AILERONS if failure.surface in _AILERONS else (failure.surface,)
    acting = [each for name, each in standing.items() if name in sharing]
    surfaces = _OUR_SURFACES.get(failure.surface, {failure.surface: 1})
    return [{"surface": name, **_combined(acting, sign)} for name, sign in surfaces.items()]


def _translated(saved: list[_SavedEvent]) -> list[dict[str, Any]]:
    """Each event keeps its number, for messages. Those of the second aileron follow them all."""
    events: dict[int, dict[str, Any]] = {}
    standing: dict[str, _Failure] = {}
    for number, event in sorted(enumerate(saved), key=lambda pair: pair[1].trigger_time):
        header = {"time": event.trigger_time, "type": event.event_type, "label": event.label}
        with located(f"events[{number}]"):
            payloads = [payload := in_lower_case(event.payload)]
            if event.event_type.lower() == "control_failure":
                payloads = _control_failures(_Failure.parse(payload), standing)
            elif "inertia_delta" in payload:
                theirs = _Inertia.parse({"inertia_delta": payload["inertia_delta"]})
                payload["inertia_delta"] = theirs.in_our_axes()
        for copy, keys in enumerate(payloads):
            events[number + copy * len(saved)] = header | keys
    return [events[number] for number in sorted(events)]


def read_profile(path: Path) -> list[dict[str, Any]]:
    with located(path):
        saved = _Profile.parse(read_data(path)).events
        events = _translated(saved)
    if any(event.duration is not None for event in saved):
        message = f"{path}: an event's duration has no effect, as in TensorAeroSpace: damage lasts"
        warnings.warn(message, stacklevel=3)
    return events


@checked()
def load_events(aircraft: Aircraft, path: str | os.PathLike[str]) -> Events:
    """The events of a profile that TensorAeroSpace saved as JSON or YAML."""
    events = read_profile(as_path("the profile", path))
    with located(path):
        return make_events(aircraft, events)
