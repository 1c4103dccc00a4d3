"""Each type of event: the keys that a user writes, and what they do to the damage state."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pydantic

from jaxsim.airframe.aircraft import Aircraft, Surface
from jaxsim.airframe.instruments import sensed_channels, sensor_groups
from jaxsim.checks import (
    Angle,
    Fraction,
    InputError,
    NonNegative,
    Number,
    Numbers,
    Schema,
    Triple,
    is_traced,
    one_of,
    require_known,
    require_within,
)

# By mode: the keys that it needs, and those that it may have.
_SURFACE_KEYS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "healthy": ((), ()),
    "efficiency_loss": (("efficiency",), ()),
    "jam": ((), ("jam_position_rad",)),
    "lost": ((), ()),
    "free_floating": ((), ()),
    "runaway": ((), ("rate_rad_s", "jam_position_rad")),
    "oscillation": (("amplitude_rad", "frequency_hz"), ("efficiency",)),
}
_SENSOR_KEYS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "healthy": ((), ()),
    "stuck": ((), ("value",)),
    "drift": (("rate",), ()),
    "jump": (("offset",), ()),
    "scale": (("scale",), ()),
    "dropout": ((), ()),
}
_TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
# Heavy ice, in round figures of our own: lift lost, drag coefficient added, stall angle lost.
_HEAVY_ICE = (0.1, 0.03, 0.3)


class Change(NamedTuple):
    """What an event does to one field of the damage."""

    field: str
    entries: np.ndarray  # mask over the field
    value: Any
    replaces: bool = True


def _mask(aircraft: Aircraft, what: str, name: str, names: Sequence[str]) -> np.ndarray:
    return np.isin(names, aircraft.members(what, name))


def _require_keys(event: Any, keys: Mapping[str, tuple[tuple[str, ...], ...]]) -> None:
    needed, allowed = keys[event.mode]
    for key in dict.fromkeys(key for each in keys.values() for key in sum(each, ())):
        given = getattr(event, key) is not None
        if key in needed and not given:
            raise InputError(f"give `{key}` with mode {event.mode}")
        if given and key not in needed + allowed:
            modes = " or ".join(mode for mode, each in keys.items() if key in sum(each, ()))
            raise InputError(f"give `{key}` only with mode {modes}")


def _or(value: Any, default: Any) -> Any:
    return default if value is None else value


class SectionLoss(Schema):
    section: str
    loss_fraction: Fraction

    def changes(self, aircraft: Aircraft, time: Any) -> list[Change]:
        entries = _mask(aircraft, "section", self.section, aircraft.sections.names)
        return [Change("section_loss", entries, self.loss_fraction)]


class ControlFailure(Schema):
    surface: str
    mode: Annotated[str, one_of("mode", *_SURFACE_KEYS)]
    efficiency: Fraction | None = None
    jam_position_rad: Angle | None = None
    rate_rad_s: Number | None = None
    amplitude_rad: Angle | None = None
    frequency_hz: NonNegative | None = None

    def changes(self, aircraft: Aircraft, time: Any) -> list[Change]:
        entries = _mask(aircraft, "surface", self.surface, aircraft.surface_names)
        _require_keys(self, _SURFACE_KEYS)
        position = self.jam_position_rad
        works = float(self.mode in ("healthy", "oscillation"))
        changes = [
            Change("efficiency", entries, _or(self.efficiency, works)),
            Change("jam_position", entries, _or(position, 0.0)),
            Change("held", entries, float(self.mode == "jam" and position is None)),
        ]
        for index in np.flatnonzero(entries):
            surface = aircraft.surfaces[index]
            if position is not None and not is_traced(surface):
                travel = (float(surface.low) - 1e-4, float(surface.high) + 1e-4)
                what = f"jam_position_rad of {surface.name}"
                require_within(what, position, *travel, "use radians, within its travel")
            if self.mode == "runaway":
                changes += self._runaway(surface, np.arange(len(entries)) == index)
        if self.mode == "oscillation":
            require_within("frequency_hz", self.frequency_hz, 1e-3, 50)
            changes += [
                Change("oscillation", entries, self.amplitude_rad),
                Change("oscillation_frequency", entries, self.frequency_hz),
                Change("oscillation_start", entries, time),
            ]
        return changes

    def _runaway(self, surface: Surface, entry: np.ndarray) -> list[Change]:
        rate = _or(self.rate_rad_s, surface.rate_limit)
        xp: Any = jnp if is_traced(rate, surface) else np
        speed = xp.abs(xp.asarray(rate))
        require_within("the size of rate_rad_s", speed, 1e-6, 100, "use rad/s; a jam has no rate")
        stop = xp.where(xp.asarray(rate) < 0, surface.low, surface.high)
        return [
            Change("jam_position", entry, _or(self.jam_position_rad, stop)),
            Change("runaway_rate", entry, speed),
        ]


def _flag(value: Any) -> Any:
    if isinstance(value, str):
        require_known("truth value", value.lower(), _TRUTH)
        return _TRUTH[value.lower()]
    return value * 1.0 if isinstance(value, bool | np.bool_ | jax.Array | np.ndarray) else value


class EngineFailure(Schema):
    engine: str | None = None  # all of them, if none is named
    thrust_factor: Fraction | None = None
    hard_failure: Annotated[Fraction, pydantic.BeforeValidator(_flag)] | None = None

    def changes(self, aircraft: Aircraft, time: Any) -> list[Change]:
        names = [engine.name for engine in aircraft.engines]
        if not names:
            raise InputError(f"{aircraft.name!r} has no engine to fail")
        entries = np.ones(len(names), bool)
        if self.engine is not None:
            entries = _mask(aircraft, "engine", self.engine, names)
        given = {"thrust_factor": self.thrust_factor, "hard_failure": self.hard_failure}
        changes = [Change(key, entries, value) for key, value in given.items() if value is not None]
        if not changes:
            raise InputError("give thrust_factor, hard_failure or both")
        return changes


class StructuralChange(Schema):
    mass_delta_kg: Number = 0.0
    cg_shift_m: Triple = ()
    inertia_delta: Annotated[Numbers, pydantic.Field(min_length=3, max_length=6)] = ()

    def changes(self, aircraft: Aircraft, time: Any) -> list[Change]:
        vectors = (("cg_shift", 3, self.cg_shift_m), ("inertia_delta", 6, self.inertia_delta))
        return [Change("mass_delta", np.array(True), self.mass_delta_kg, replaces=False)] + [
            Change(field, np.arange(size) == index, value, replaces=False)
            for field, size, values in vectors
            for index, value in enumerate(values)
        ]


class Icing(Schema):
    severity: Fraction = 1.0  # it multiplies the three below
    lift_loss: Fraction = _HEAVY_ICE[0]
    drag_increase: Fraction = _HEAVY_ICE[1]
    stall_loss: Fraction = _HEAVY_ICE[2]

    def changes(self, aircraft: Aircraft, time: Any) -> list[Change]:
        sizes = (self.lift_loss, self.drag_increase, self.stall_loss)
        return [
            Change("ice", np.arange(3) == index, self.severity * size)
            for index, size in enumerate(sizes)
        ]


class SensorFailure(Schema):
    """Numbers are in the unit of the sensor's channels."""

    sensor: str
    mode: Annotated[str, one_of("mode", *_SENSOR_KEYS)]
    value: Number | None = None
    rate: Number | None = None  # per s
    offset: Number | None = None
    scale: Number | None = None

    def changes(self, aircraft: Aircraft, time: Any) -> list[Change]:
        groups = sensor_groups(aircraft.surface_names)
        require_known("sensor", self.sensor, groups)
        _require_keys(self, _SENSOR_KEYS)
        entries = np.isin(sensed_channels(aircraft.surface_names), groups[self.sensor])
        fields = {
            "sensor_gain_loss": 1 - _or(self.scale, float(self.value is None)),
            "sensor_offset": _or(self.value, _or(self.offset, 0.0)),
            "sensor_drift": _or(self.rate, 0.0),
            "sensor_drift_start": time if self.mode == "drift" else 0.0,
            "sensor_held": float(self.mode == "stuck" and self.value is None),
            "sensor_dropped": float(self.mode == "dropout"),
        }
        return [Change(field, entries, value) for field, value in fields.items()]


EVENT_TYPES: dict[str, Any] = {
    "section_loss": SectionLoss,
    "control_failure": ControlFailure,
    "engine_failure": EngineFailure,
    "structural_change": StructuralChange,
    "icing": Icing,
    "sensor_failure": SensorFailure,
}
