"""When an aircraft was in the air.

It is on the ground where it is level and too slow to fly, and before and after that for as long
as it stays at that height. An autopilot that says it has landed is believed.
"""

from collections.abc import Sequence

import numpy as np
import scipy

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.logs.kinematics.flaws import sensor_of
from jaxsim.logs.series import Log, Series, Span, runs
from jaxsim.model.atmosphere import GRAVITY

_STEP = 0.1  # s
_MOST_LIFT_COEFFICIENT = 2.5
_DENSITY = 1.225  # kg/m³
_SLOW = (5.0, 25.0)  # m/s, the range of "too slow to fly" with no aircraft to go by
_LEVEL = 1.0  # m/s
_CLEAR = 3.0  # m above the ground
_SHORTEST = 2.0  # s, of a flight
_LONGEST_GAP = 10.0  # s without a reading, after which the log starts afresh


def weight_speed(aircraft: Aircraft, lift_coefficient: float) -> float:
    """m/s, at which this lift coefficient carries the aircraft at sea level."""
    loading = float(aircraft.mass) * GRAVITY / float(aircraft.reference.area)
    return float(np.sqrt(2 * loading / (_DENSITY * lift_coefficient)))


def _smoothed(series: Series, time: np.ndarray) -> np.ndarray:
    return scipy.ndimage.median_filter(series.thinned(_STEP).at(time), 7, mode="nearest")


def _speed(log: Log, time: np.ndarray) -> np.ndarray | None:
    """The greatest that any sensor gives, since a pitot may fail and a head wind slows the GPS."""
    series = log.series
    pitots = [series[x] for x in ("airspeed_m_s", "indicated_airspeed_m_s") if x in series]
    speeds = [_smoothed(x, time) for x in pitots if np.ptp(x.values)]
    if "north_m_s" in series and "east_m_s" in series:
        speeds.append(np.hypot(*(_smoothed(series[x], time) for x in ("north_m_s", "east_m_s"))))
    return np.max(speeds, 0) if speeds else None


def _height(log: Log, time: np.ndarray) -> np.ndarray | None:
    if "altitude_m" in log:
        return scipy.ndimage.uniform_filter1d(_smoothed(log.series["altitude_m"], time), 10)
    if "climb_m_s" in log:
        return _smoothed(log.series["climb_m_s"], time).cumsum() * _STEP
    return None


def _pitot_fails(log: Log, time: np.ndarray, speed: np.ndarray, at: int) -> bool:
    """Whether the speed falls to here by more than the accelerometer allows."""
    before = max(at - round(1 / _STEP), 0)
    after = min(at + 3, len(time) - 1)
    if "ax_m_s2" not in log:
        return False
    forward = log.series["ax_m_s2"].between(time[before], time[after]).values
    return bool(speed[before] - speed[after] > 5 + 1.3 * np.abs(forward).max(initial=0))


def _on_ground(log: Log, aircraft: Aircraft | None, time: np.ndarray) -> np.ndarray:
    ground = np.zeros(len(time), bool)
    if flag := log.series.get("airborne"):
        ground = flag.values[(np.searchsorted(flag.time, time, "right") - 1).clip(0)] < 0.5
    if (speed := _speed(log, time)) is None:
        return ground
    if aircraft is None:
        slow = speed < np.clip(0.4 * np.quantile(speed, 0.95), *_SLOW)
    else:
        slow = speed < weight_speed(aircraft, _MOST_LIFT_COEFFICIENT)
    if (height := _height(log, time)) is None:
        return ground | slow
    climb = scipy.ndimage.uniform_filter1d(np.gradient(height, _STEP), 20)
    for start, stop in runs(slow):
        standing = np.abs(climb[start:stop]) < _LEVEL
        # The top of a loop or of a stall is slow and level too, but briefly.
        brief = standing.sum() * _STEP < _SHORTEST and start > 0 and stop < len(time)
        if brief or not standing.any() or _pitot_fails(log, time, speed, start):
            continue
        landing, leaving = height[start:stop][standing][[0, -1]]
        before = np.flatnonzero(np.abs(height[:start] - landing) > _CLEAR)
        after = np.flatnonzero(np.abs(height[stop:] - leaving) > _CLEAR)
        ground[before.max(initial=-1) + 1 : stop + after.min(initial=len(time))] = True
    return ground


def unbroken(time: np.ndarray, longest_gap: float) -> list[Span]:
    """The spans within which these times follow each other closely enough."""
    gaps = np.flatnonzero(np.diff(time) > longest_gap)
    firsts = time[np.append(0, gaps + 1)].tolist()
    return list(zip(firsts, time[np.append(gaps, -1)].tolist(), strict=True))


def _recorded(log: Log) -> list[Span]:
    """When the sensors were read."""
    sensors = log.with_series({k: x for k, x in log.series.items() if sensor_of(k) != "commands"})
    return unbroken((sensors if sensors.series else log)["time_s"], _LONGEST_GAP)


def airborne_spans(log: Log, aircraft: Aircraft | None) -> list[Span]:
    spans = []
    for first, last in _recorded(log):
        time = np.linspace(first, last, max(round((last - first) / _STEP), 1) + 1)
        ground = _on_ground(log.during([(first, last)]), aircraft, time)
        found = [(float(time[start]), float(time[stop - 1])) for start, stop in runs(~ground)]
        spans += [x for x in found if x[1] - x[0] >= (_SHORTEST if ground.any() else 1e-9)]
    return spans


def spans_text(spans: Sequence[Span]) -> str:
    listed = ", ".join(f"{start:.1f} to {end:.1f} s" for start, end in spans[:6])
    return listed + f" and {len(spans) - 6} more" * (len(spans) > 6)


def ground_notes(log: Log, airborne: Sequence[Span]) -> list[str]:
    ground = np.diff(_recorded(log)).sum() - np.diff(airborne).sum()
    if ground < 2 * _STEP:
        return []
    return [
        f"used the flight from {spans_text(airborne)}, and left out {ground:.1f} s on the ground"
    ]
