"""What a fit estimates beside the aircraft: its sensors, its servos and the air."""

import fnmatch
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.fitted import Estimate
from jaxsim.checks import InputError, require_known
from jaxsim.estimate.model import Subject
from jaxsim.estimate.noise import TRIM_DRIFT, TRIM_SHIFT, TURBULENCE
from jaxsim.estimate.parameters import Parameter
from jaxsim.estimate.record import Piece, output_names
from jaxsim.estimate.regression import Quadratic
from jaxsim.logs.kinematics.calibration import nominal, unknowns_of
from jaxsim.logs.kinematics.flaws import SENSOR_OF, SENSORS, WINDS

SERVO_KINDS = ("servo_gain.", "rigging.")

# Standard deviations of the priors.
_DELAY = 0.05  # s
_SERVO_GAIN = 0.15
_RIGGING = 0.03  # rad
_ANGLE_BIAS = 0.01  # rad
_LONGEST_DELAY = 0.5  # s
_OWN_SHARE = 0.02  # of a servo's effect: with less that no free parameter shares, it stays fixed


class Fixed(NamedTuple):
    """What the user knows, by name."""

    sensors: dict[str, float]  # for the check
    servos: dict[str, float]
    air_and_noise: dict[str, float]
    parameters: dict[str, float | None]  # None for one that stays as it is

    @property
    def wind(self) -> dict[str, float]:
        return {name: x for name, x in self.air_and_noise.items() if name in WINDS}


def parse_fixed(aircraft: Aircraft, fix: Any, parameters: Collection[str]) -> Fixed:
    """`fix` holds names or patterns, each with a value or None for that of a perfect instrument."""
    if not isinstance(fix, Mapping):
        fix = dict.fromkeys([fix] if isinstance(fix, str) else fix or ())
    surfaces = aircraft.surface_names
    servos = [kind + name for kind in SERVO_KINDS for name in surfaces]
    servos += ["command_delay", "delay.surfaces", *(f"bias.{name}_rad" for name in surfaces)]
    noises = [f"noise.{name}" for name in output_names(aircraft)]
    sensors = [each.name for each in unknowns_of(SENSOR_OF, 1.0)]
    groups = (sensors, servos, [*WINDS, TURBULENCE, TRIM_SHIFT, TRIM_DRIFT, *noises], parameters)
    found = Fixed({}, {}, {}, {})
    owners: dict[str, Any] = {}
    for own, names in zip(found[::-1], groups[::-1], strict=True):
        owners |= dict.fromkeys(names, own)
    for pattern, value in fix.items():
        names = [pattern] if pattern in owners else fnmatch.filter(owners, str(pattern))
        if not names:
            require_known("number to fix", pattern, owners)
        if value is not None and not (
            np.isrealobj(value) and np.isscalar(value + 0) and abs(value) < 1e15
        ):
            raise InputError(f"{pattern} must be fixed at a finite number, not {value!r}")
        for name in names:
            if owners[name] is found.parameters:
                found.parameters[name] = value
            elif (name in noises or name.startswith("scale.")) and not (
                nominal(name) if value is None else value
            ):
                raise InputError(f"{name} cannot be fixed at 0: give its value")
            else:
                owners[name][name] = nominal(name) if value is None else float(value)
    return found


def _leaf(subject: Subject, array: Any) -> int:
    return next(i for i, leaf in enumerate(jax.tree.leaves(subject)) if leaf is array)


def sensor_parameters(
    subject: Subject,
    channels: Collection[str],
    calibration: Mapping[str, Estimate],
    covariance: Any,
) -> tuple[list[Parameter], np.ndarray]:
    """What the check leaves open of its calibration, and the correlation of those priors.

    All but the biases stay as the check found them, since an error of the aerodynamics could pull
    them anywhere; their uncertainty widens the intervals. Delays are counted from the gyro's.
    """
    outputs = output_names(subject.aircraft)
    names = list(calibration)
    relative = np.eye(len(names))
    if "delay.gyro" in names:
        free_delays = [x.startswith("delay.") and calibration[x].std > 0 for x in names]
        relative[free_delays, names.index("delay.gyro")] -= 1
    covariance = relative @ covariance @ relative.T
    found = []
    for name, variance in zip(names, np.diag(covariance), strict=True):
        kind, _, part = name.partition(".")
        value = calibration[name].value
        known = Parameter(name, value, spread=np.sqrt(max(variance, 0)), given=value)
        entries = tuple(outputs.index(x) for x in SENSORS.get(part, (part,)) if x in channels)
        if kind == "accelerometer":
            leaf = _leaf(subject, getattr(subject.accelerometer, part))
            found.append(known._replace(leaf=leaf, entries=(0,), considered=True))
        elif entries and known.spread:
            scale = calibration.get(f"scale.{part}", Estimate(1.0, 0.0)).value
            gain = -1.0 if kind == "delay" else 1 / scale
            found.append(
                known._replace(
                    entries=entries, effect=kind, gain=gain, offset=value, considered=kind != "bias"
                )
            )
    kept = [names.index(each.name) for each in found if each.spread]
    std = np.sqrt(np.diag(covariance)[kept])
    correlation = covariance[np.ix_(kept, kept)] / std / std[:, None]
    return found, 0.9999 * correlation + 0.0001 * np.eye(len(kept))


def servo_parameters(
    subject: Subject, pieces: Sequence[Piece], fixed: Mapping[str, float]
) -> list[Parameter]:
    """From the logged commands and angles to the true ones. Those that are fixed have no spread."""
    aircraft = subject.aircraft
    commanded = np.any([piece.commanded.any(0) for piece in pieces], 0)
    imposed = np.any([piece.imposed.any(0) for piece in pieces], 0) & ~commanded
    measured = np.any([np.isfinite(piece.measured).any(0) for piece in pieces], 0)
    earlier = {} if aircraft.fitted is None else aircraft.fitted.calibration
    found = []

    def add(name: str, spread: float, entries: Any, array: Any = None, **more: Any) -> None:
        start = fixed.get(name, earlier[name].value if name in earlier else nominal(name))
        leaf = None if array is None else _leaf(subject, array)
        spread *= name not in fixed
        if len(entries):
            where: Any = {"leaf": leaf, "entries": tuple(map(int, entries))}
            found.append(Parameter(name, start, spread=spread, given=start, **where, **more))

    late = {"low": -_LONGEST_DELAY, "high": _LONGEST_DELAY}
    add("command_delay", _DELAY, np.flatnonzero(commanded), subject.input_delay, **late)
    angles = []
    for index, surface in enumerate(aircraft.surface_names):
        output = output_names(aircraft).index(f"{surface}_rad")
        if commanded[index]:
            add(f"servo_gain.{surface}", _SERVO_GAIN, [index], subject.input_gain)
            add(f"rigging.{surface}", _RIGGING, [index], subject.input_offset)
        if imposed[index]:
            add(f"bias.{surface}_rad", _ANGLE_BIAS, [index], subject.input_offset, gain=-1.0)
        elif measured[output]:
            add(f"bias.{surface}_rad", _ANGLE_BIAS, [output], effect="bias")
            angles.append(output)
    if imposed.any():
        add(
            "delay.surfaces",
            _DELAY,
            np.flatnonzero(imposed),
            subject.input_delay,
            gain=-1.0,
            **late,
        )
    else:
        add("delay.surfaces", 0.2 * _DELAY, angles, effect="delay", gain=-1.0, **late)
    return found


def redundant(parameters: Sequence[Parameter], count: int, misfit: Quadratic) -> set[str]:
    """The servos' gains and offsets that the first `count` parameters could stand in for.

    With only its command in the log, a weak servo is the same as a small control derivative. The
    derivative is what was asked for, so it takes the whole effect.
    """
    spread = np.array([each.spread for each in parameters])
    curvature = misfit.curvature * spread * spread[:, None]
    across = curvature[:count]
    shared = (across * np.linalg.solve(curvature[:count, :count] + np.eye(count), across)).sum(0)
    own = np.diag(curvature)
    # Damage that was asked for must not hide in the rigging either.
    damage = any(each.name.startswith("damage.") for each in parameters[:count])
    return {
        each.name
        for each, whole, part in zip(parameters[count:], own[count:], shared[count:], strict=True)
        if each.name.startswith(SERVO_KINDS)
        and (damage or whole - part < max(_OWN_SHARE * whole, 1))
    }
