"""Scripted inputs: steps, doublets, 3-2-1-1s, chirps and orthogonal multisines."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.arguments import checked
from jaxsim.checks import (
    InputError,
    Number,
    Schema,
    located,
    one_of,
    require_known,
    require_within,
)
from jaxsim.flight.rollout import MOST_STEPS
from jaxsim.model.controls import STICK_AXES, Controls, added_inputs, make_controls

MOST_INPUTS = 1000
_MOST_HARMONICS = 2000
_PULSES = {"pulse": (1,), "doublet": (1, -1), "3211": (1, 1, 1, -1, -1, 1, -1)}
MULTISINE_SHARE = 0.05  # of each surface's travel, if no amplitude is given
_KEYS = {
    "step": {"control"},
    **{name: {"control", "width"} for name in _PULSES},
    "chirp": {"control", "duration", "from_hz", "to_hz"},
    "multisine": {"surfaces", "duration", "from_hz", "to_hz", "period"},
}

Positive = Annotated[float, Field(gt=0)]


class Input(Schema):
    type: Annotated[
        str, one_of("input type", *_KEYS), BeforeValidator(lambda x: str(x).replace("-", ""))
    ]
    time: Annotated[float, Field(ge=0)] = 0.0  # s, its start
    control: str | None = None  # roll, pitch, yaw, throttle, a surface, an engine or an input
    amplitude: Number | None = None  # a share of full stick or throttle; rad for a surface
    width: Positive = 1.0  # s, of the shortest pulse
    duration: Positive | None = None  # s; to the flight's end if not given
    from_hz: Positive = 0.1
    to_hz: Positive = 2.0
    period: Positive = 20.0  # s, after which a multisine repeats
    surfaces: tuple[str, ...] | None = None


def _shape(spec: Input, elapsed: np.ndarray) -> np.ndarray:
    if spec.type == "step":
        return np.ones_like(elapsed)
    if spec.type == "chirp":
        sweep = (spec.to_hz - spec.from_hz) / (spec.duration or elapsed[-1])
        return np.sin(2 * math.pi * elapsed * (spec.from_hz + 0.5 * sweep * elapsed))
    levels = np.array([*_PULSES[spec.type], 0.0])
    return levels[np.clip(elapsed // spec.width, 0, len(levels) - 1).astype(int)]


def harmonic_orders(
    band: tuple[float, float], period: float, surfaces: int, most: int
) -> np.ndarray:
    """The harmonics of a period in s that lie within a band in Hz."""
    low = math.ceil(band[0] * period - 1e-9)
    high = int(band[1] * period + 1e-9)
    if not surfaces <= high - low + 1 <= most:
        raise InputError(
            f"{surfaces} surfaces need from {surfaces} to {most} harmonics, and the band "
            f"holds {max(high - low + 1, 0)}: change the band or the period"
        )
    return np.arange(low, high + 1)


def schroeder_phases(count: int) -> np.ndarray:
    """In rad. They give a sum of harmonics a low peak."""
    return -math.pi * np.arange(count) * np.arange(1, count + 1) / count


def _multisines(spec: Input, count: int, elapsed: np.ndarray) -> list[np.ndarray]:
    """Signals of peak 1 that share no harmonic of the period, so that they are orthogonal."""
    orders = harmonic_orders((spec.from_hz, spec.to_hz), spec.period, count, _MOST_HARMONICS)

    def signal(harmonics: np.ndarray) -> np.ndarray:
        def at(cycles: np.ndarray) -> Any:
            waves = zip(harmonics, schroeder_phases(len(harmonics)), strict=True)
            return sum(np.cos(2 * math.pi * k * cycles + phase) for k, phase in waves)

        cycles = np.linspace(0, 1, 64 * orders[-1])
        values = at(cycles)
        start = cycles[np.abs(values).argmin()]  # so that it starts without a jump
        return at(start + elapsed / spec.period) / np.abs(values).max()

    return [signal(orders[index::count]) for index in range(count)]


def _controls(aircraft: Aircraft, spec: Input, time: np.ndarray, dt: float) -> Controls:
    if extra := spec.model_fields_set - _KEYS[spec.type] - {"type", "time", "amplitude"}:
        raise InputError(f"a {spec.type} takes no {min(extra)}: remove it")
    if "to_hz" in _KEYS[spec.type] and max(spec.from_hz, spec.to_hz) * dt > 0.5:
        raise InputError(f"a step of {dt:g} s cannot carry more than {0.5 / dt:g} Hz")
    elapsed = time - spec.time + 1e-6 * dt  # so that rounding never delays an edge by a step
    active = (elapsed >= 0) & (elapsed < (spec.duration or math.inf))
    amplitude: Any = spec.amplitude
    if amplitude is not None and spec.control not in added_inputs(aircraft):
        require_within("amplitude", amplitude, -1, 1, "give a share of full stick, or radians")

    if spec.type == "multisine":
        travel = {s.name: (s.high - s.low) / 2 for s in aircraft.surfaces}
        names = spec.surfaces or [s.name for s in aircraft.surfaces if s.mixer]
        for name in names:
            require_known("surface", name, travel)
        signals = zip(names, _multisines(spec, len(names), elapsed), strict=True)
        peaks = {n: MULTISINE_SHARE * travel[n] if amplitude is None else amplitude for n in names}
        return Controls(0.0, {name: peaks[name] * (active * wave) for name, wave in signals})

    if spec.control is None or amplitude is None:
        raise InputError(f"a {spec.type} needs a control and an amplitude")
    single = dict.fromkeys(added_inputs(aircraft), "inputs")
    single |= dict.fromkeys(aircraft.part_names.engines, "engines")
    single |= dict.fromkeys(aircraft.surface_names, "surfaces")
    pilots = (*STICK_AXES, "throttle")
    require_known("control", spec.control, (*pilots, *single))
    signal = amplitude * (active * _shape(spec, elapsed))
    if spec.control in pilots:
        return make_controls(aircraft, **{spec.control: signal})
    return Controls(0.0, {})._replace(**{single[spec.control]: {spec.control: signal}})


@checked()
def make_inputs(
    aircraft: Aircraft, inputs: Sequence[Mapping[str, Any]], *, steps: int, dt: float = 0.01
) -> Controls:
    """The sum of scripted inputs as a time series, for a rollout's `excitation`."""
    require_within("the number of inputs", len(inputs), 0, MOST_INPUTS)
    require_within("steps", steps, 1, MOST_STEPS)
    time = np.arange(steps + 1) * dt
    added = Controls(0.0, {})
    for number, entry in enumerate(inputs):
        spec = Input.parse(entry, f"inputs[{number}]")
        with located(f"inputs[{number}]"):
            added += _controls(aircraft, spec, time, dt)
    return added
