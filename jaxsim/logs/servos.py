"""From an autopilot's outputs to the commands of an aircraft's surfaces and engines."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsim.airframe.aircraft import Aircraft, Surface
from jaxsim.logs.series import Series

_AXES = ("roll", "pitch", "yaw")


class Output(NamedTuple):
    """A servo from −1 to 1, or a motor from 0 to 1."""

    name: str  # with `left` or `right` in it, if it has a side
    series: Series
    effect: tuple[float, float, float] = (0, 0, 0)  # of more: roll right, nose up, nose right


def _side(name: str) -> str:
    return next((side for side in ("left", "right") if side in name.lower()), "")


def _mean(parts: Sequence[tuple[float, Series]]) -> Series:
    time = parts[0][1].time
    return Series(time, np.mean([weight * series.at(time) for weight, series in parts], 0))


def _share_of_travel(surface: Surface, servos: Sequence[Output]) -> Series | None:
    """From the servos that do the surface's job, or else from what all of them ask of each axis."""
    mixer = np.array([float(surface.mixer.get(axis, 0.0)) for axis in _AXES])
    alike = [
        (sign, servo)
        for servo in servos
        for sign in (1, -1)
        if (np.sign(servo.effect) == sign * np.sign(mixer)).all()
    ]
    own = [each for each in alike if _side(each[1].name) == _side(surface.name)]
    if alike:
        return _mean([(sign, servo.series) for sign, servo in own or alike])
    demands = np.linalg.pinv(np.sign([servo.effect for servo in servos]).astype(float))
    weights = mixer / np.abs(mixer).max() @ demands
    if np.abs(weights).max() < 1e-9:
        return None
    return _mean([(len(servos) * x, each.series) for x, each in zip(weights, servos, strict=True)])


def _throttles(aircraft: Aircraft | None, motors: Sequence[Output]) -> dict[str, Series]:
    found = {"throttle": _mean([(1.0, motor.series) for motor in motors])}
    for engine in aircraft.engines if aircraft is not None and len(aircraft.engines) > 1 else ():
        across = float(engine.position.y)
        side = "left" if across < 0 else "right" if across > 0 else ""
        own = [(1.0, motor.series) for motor in motors if _side(motor.name) == side]
        found[f"{engine.name}_throttle"] = _mean(own) if own else found["throttle"]
    return found


def commands_of(
    aircraft: Aircraft | None, outputs: Sequence[Output]
) -> tuple[dict[str, Series], list[str]]:
    """The channels, and a note on what was assumed. With no aircraft, servos stay as they are."""
    outputs = [output for output in outputs if len(output.series.time)]
    servos = [output for output in outputs if any(output.effect)]
    motors = [output for output in outputs if not any(output.effect)]
    found = _throttles(aircraft, motors) if motors else {}
    if aircraft is None or not servos:
        return found | {f"servo_{servo.name}": servo.series for servo in servos}, []
    for surface in aircraft.surfaces:
        moves = any(float(gain) for gain in surface.mixer.values())
        if moves and (share := _share_of_travel(surface, servos)) is not None:
            angles = np.interp(share.values, (-1, 0, 1), (surface.low, 0, surface.high))
            found[f"{surface.name}_cmd_rad"] = share.with_values(angles)
    names = ", ".join(dict.fromkeys(servo.name for servo in servos))
    return found, [f"the full range of the outputs ({names}) is taken as each surface's travel"]
