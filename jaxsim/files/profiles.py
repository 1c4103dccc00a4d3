"""Damage profiles saved by TensorAeroSpace's `DamageProfile.to_dict()`."""

import os
import warnings
from pathlib import Path
from typing import Any

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.describe import make_events
from jaxsim.airframe.events import Events
from jaxsim.arguments import checked
from jaxsim.checks import Schema, located
from jaxsim.files.reading import as_path, read_data

# There a failure has both numbers, with these defaults, and its mode picks the one that counts.
_NUMBER_OF_MODE = {"jam": ("jam_position_rad", 0.0), "efficiency_loss": ("efficiency", 1.0)}


class _SavedEvent(Schema):
    trigger_time: float
    event_type: str
    payload: dict[str, Any]
    label: str | None = None
    duration: float | None = None

    def translated(self) -> dict[str, Any]:
        details = dict(self.payload)
        if self.event_type == "control_failure":
            mode = details.setdefault("mode", "healthy")
            for owner, (key, default) in _NUMBER_OF_MODE.items():
                value = details.pop(key, default)
                if mode == owner:
                    details[key] = value
        return {"time": self.trigger_time, "type": self.event_type, "label": self.label} | details


class _Profile(Schema):
    events: list[_SavedEvent]
    seed: int | None = None


def read_profile(path: Path) -> list[dict[str, Any]]:
    with located(path):
        events = _Profile.parse(read_data(path)).events
    if any(event.duration is not None for event in events):
        message = f"{path}: an event's duration has no effect, as in TensorAeroSpace: damage lasts"
        warnings.warn(message, stacklevel=3)
    return [event.translated() for event in events]


@checked()
def load_events(aircraft: Aircraft, path: str | os.PathLike[str]) -> Events:
    """The events of a profile that TensorAeroSpace saved as JSON or YAML."""
    events = read_profile(as_path("the profile", path))
    with located(path):
        return make_events(aircraft, events)
