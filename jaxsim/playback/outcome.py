"""What went wrong in a flight: a stall, leaving the model's range, and an early ending."""

import jax
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.flight.result import ENDINGS, Flight
from jaxsim.model.state import Status
from jaxsim.model.step import STILL_AIR
from jaxsim.playback.story import Columns, Mark

_LEFT_RANGE = "left the model's valid range"
# The channel and the words for each limit of a valid range.
_LIMITS = {
    "alpha": ("alpha_rad", "angle of attack"),
    "beta": ("beta_rad", "sideslip"),
    "mach": ("mach", "Mach number"),
    "altitude": ("altitude_m", "altitude"),
}


def _outside(columns: Columns, channel: str, limits: tuple[float, float]) -> np.ndarray:
    if channel not in columns:
        return np.zeros(len(columns["time_s"]), bool)
    moving = columns.get("airspeed_m_s", np.inf) > STILL_AIR
    return moving & ((columns[channel] < limits[0]) | (columns[channel] > limits[1]))


def _stall(aircraft: Aircraft, columns: Columns, flight: Flight | None) -> list[Mark]:
    standing = max((wheel.position.z + wheel.radius for wheel in aircraft.wheels), default=0.0)
    stalled = _outside(columns, "alpha_rad", aircraft.aerodynamics.stall_angles(aircraft))
    stalled &= columns["altitude_m"] > standing
    return [(float(time), "stalled") for time in columns["time_s"][stalled][:1]]


def _range_left(aircraft: Aircraft, columns: Columns, flight: Flight | None) -> list[Mark]:
    time = columns["time_s"]
    passed = {
        words: _outside(columns, channel, aircraft.valid_range[name])
        for name, (channel, words) in _LIMITS.items()
        if name in aircraft.valid_range
    }
    # The flight's own record counts first: it saw every step, without noise.
    left = np.asarray(columns.get("out_of_range", np.any(list(passed.values()), 0))) > 0.5
    if not left.any():
        unsaved = flight is not None and bool(flight.out_of_range)
        return [(float(time[-1]), f"had {_LEFT_RANGE}")] if unsaved else []
    first = left.argmax()
    causes = ", ".join(words for words, outside in passed.items() if outside[first])
    return [(float(time[first]), f"{_LEFT_RANGE} ({causes})" if causes else _LEFT_RANGE)]


def outcome_of(aircraft: Aircraft, columns: Columns, flight: Flight | None) -> list[Mark]:
    aircraft = jax.device_get(aircraft)
    stall = _stall(aircraft, columns, flight)
    marks = sorted(stall + _range_left(aircraft, columns, flight), key=lambda mark: mark[0])
    status = int(columns.get("status", [0])[-1] if flight is None else flight.status)
    if status != Status.FLYING and status in ENDINGS:
        ending = ENDINGS[Status(status)] + (", having stalled" if stall else "")
        marks.append((float(columns["time_s"][-1]), ending))
    return marks
