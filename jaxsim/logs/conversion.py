"""From a file's columns to channels in our units and axes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.instruments import EULER, GROUND_VELOCITY
from jaxsim.checks import InputError
from jaxsim.logs.columns import Source
from jaxsim.logs.names import UNIT_ZEROS, UNITS
from jaxsim.logs.series import Series, runs, wrapped

# No aircraft that can be modelled here goes past these, so a value beyond is a wrong unit.
_PLAUSIBLE = (
    {"altitude_m": (-1000, 25_000), "temperature_K": (150, 400), "density_kg_m3": (0.02, 2)}
    | {"static_pressure_Pa": (1000, 120_000)}
    | dict.fromkeys(("airspeed_m_s", "indicated_airspeed_m_s"), (-5, 2000))
    | dict.fromkeys((*GROUND_VELOCITY, "down_m_s"), (-2000, 2000))
    | dict.fromkeys(("alpha_rad", "roll_rad"), (-6.5, 6.5))
    | dict.fromkeys(("beta_rad", "pitch_rad"), (-1.7, 1.7))
    | dict.fromkeys(("p_rad_s", "q_rad_s", "r_rad_s"), (-40, 40))
    | dict.fromkeys(("ax_m_s2", "ay_m_s2", "az_m_s2"), (-500, 500))
)
_MOST_IMPOSSIBLE = 0.01  # of a channel's readings: more are a wrong unit, not wild readings
_LONGEST_BURST = 3  # readings
_UNIT_SIZES = {unit: size for units in UNITS.values() for unit, size in units.items()}
_FLIPPED_IN_ENU = ("q_rad_s", "r_rad_s", "ay_m_s2", "az_m_s2", "pitch_rad")


def in_si(source: Source, values: np.ndarray) -> np.ndarray:
    entry = source.entry
    size = entry.sign * entry.scale * _UNIT_SIZES[source.unit or ""]
    return (values - entry.offset) * size + UNIT_ZEROS.get(source.unit or "", 0.0)


def mixed(source: Source, columns: Mapping[int, Series]) -> Series:
    """The channel, on the clock of its first column."""
    parts = [columns[index] for index in source.weights]
    parts = [part.with_values(source.entry.calibrated(part.values)) for part in parts]
    if not all(len(part.time) for part in parts):
        return parts[0].where(slice(0))
    time = parts[0].time
    total = sum(x * part.at(time) for x, part in zip(source.weights.values(), parts, strict=True))
    return Series(time, in_si(source, np.asarray(total)))


def plausible_range(aircraft: Aircraft | None, channel: str) -> tuple[float, float]:
    for surface in () if aircraft is None else aircraft.surfaces:
        if channel in (f"{surface.name}_rad", f"{surface.name}_cmd_rad"):
            return 2 * float(surface.low) - 0.2, 2 * float(surface.high) + 0.2
    if channel.endswith(("throttle", "airborne")):
        return -0.05, 1.05
    return _PLAUSIBLE.get(channel, (-1e15, 1e15))


def without_impossible(
    aircraft: Aircraft | None, channel: str, series: Series, column: Any, raw: Series
) -> tuple[Series, list[str]]:
    """A few lone impossible values are left out, with a note. More are refused."""
    low, high = plausible_range(aircraft, channel)
    bad = (series.values < low) | (series.values > high)
    if not bad.any():
        return series, []
    when = series.time[bad][0]
    value = raw.values[np.searchsorted(raw.time, when)]
    if bad.mean() > _MOST_IMPOSSIBLE or np.diff(runs(bad)).max() > _LONGEST_BURST:
        raise InputError(
            f"column {column!r} holds {value:g}, which no flight gives as {channel}: correct its "
            "unit, or empty the cell if it is no reading"
        )
    note = f"{channel}: left out {bad.sum()} impossible readings, such as {value:g} at {when:g} s"
    return series.where(~bad), [note]


def euler_angles(quaternion: Sequence[Series]) -> dict[str, Series]:
    """From w, x, y and z, at the times that all four were read."""
    time = quaternion[0].time
    for part in quaternion[1:]:
        time = time[np.isin(time, part.time, assume_unique=True)]
    if not len(time):
        return {}
    parts = np.array([part.at(time) for part in quaternion])
    size = np.linalg.norm(parts, axis=0)
    whole = np.abs(size - 1) < 0.05  # an estimator that has not started writes zeros
    if whole.sum() < 0.5 * (size > 0).sum():
        raise InputError(
            f"the quaternion's length is {np.median(size):.3g}, not 1: name its four columns in a "
            "mapping, as in `quaternion: {w: q0, x: q1, y: q2, z: q3}`"
        )
    w, x, y, z = parts[:, whole] / size[whole]
    angles = (
        np.arctan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y)),
        np.arcsin((2 * (w * y - x * z)).clip(-1, 1)),
        np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)),
    )
    return {name: Series(time[whole], x) for name, x in zip(EULER, angles, strict=True)}


def in_our_axes(channels: Mapping[str, Series], frame: str) -> dict[str, Series]:
    """`enu` is the frame of ROS: east, north, up in the world and forward, left, up in the body."""
    found = dict(channels)
    if (down := found.pop("down_m_s", None)) is not None:
        found.setdefault("climb_m_s", down.with_values(-down.values))
    if frame == "enu":
        found |= {x: found[x].with_values(-found[x].values) for x in _FLIPPED_IN_ENU if x in found}
        if yaw := found.get("yaw_rad"):
            found["yaw_rad"] = yaw.with_values(wrapped(np.pi / 2 - yaw.values))
    return found
