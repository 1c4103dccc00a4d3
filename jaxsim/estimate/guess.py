"""A first flight to linearise about, straight from the readings."""

import numpy as np
import scipy

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.estimate.model import state_rows
from jaxsim.estimate.record import EULER, Record, filled, output_names
from jaxsim.flight.channels import WRAPPING
from jaxsim.model.atmosphere import GRAVITY

_USUAL_ALTITUDE = 2000.0  # m, with its density in kg/m³ near 1
_USUAL_LIFT_COEFFICIENT = 0.35


def _readings(aircraft: Aircraft, record: Record, piece: slice) -> dict[str, np.ndarray]:
    time, found = record.time[piece], {}
    for name, values in zip(output_names(aircraft), record.measured[piece].T, strict=True):
        known = np.isfinite(values)
        if known.any():
            values = np.unwrap(values[known]) if name in WRAPPING else values[known]
            found[name] = filled(time, time[known], values)
    return found


def _attitude(seen: dict[str, np.ndarray], rates: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Quaternions without jumps of sign. Angles that are missing follow from the rates."""
    angles = np.column_stack([seen.get(name, 0 * step) for name in EULER])
    missing = np.array([name not in seen for name in EULER])
    for k in range(len(step) - 1 if missing.any() else 0):
        (roll, pitch, _), (p, q, r) = angles[k], rates[k]
        turn = (q * np.sin(roll) + r * np.cos(roll)) / max(np.cos(pitch), 0.1)
        change = np.array([p + turn * np.sin(pitch), q * np.cos(roll) - r * np.sin(roll), turn])
        angles[k + 1, missing] = (angles[k] + step[k] * change)[missing]
    quaternion = np.roll(
        scipy.spatial.transform.Rotation.from_euler("ZYX", angles[:, ::-1]).as_quat(), 1, 1
    )
    flips = np.where((quaternion[1:] * quaternion[:-1]).sum(1) < 0, -1, 1)
    return quaternion * np.append(1, flips.cumprod())[:, None]


def _piece(aircraft: Aircraft, record: Record, piece: slice) -> np.ndarray:
    seen, rows = _readings(aircraft, record, piece), state_rows(aircraft)
    step, inputs = record.drive.step[piece], record.drive.inputs[piece]
    state = np.zeros((len(step), rows["eddies"].stop))
    loading = float(aircraft.mass) * GRAVITY / float(aircraft.reference.area)
    speed = seen.get("airspeed_m_s", 0 * step + np.sqrt(2 * loading / _USUAL_LIFT_COEFFICIENT))
    alpha, beta = seen.get("alpha_rad", 0 * step + 0.05), seen.get("beta_rad", 0 * step)
    direction = (np.cos(alpha) * np.cos(beta), np.sin(beta), np.sin(alpha) * np.cos(beta))
    rates = np.column_stack([seen.get(f"{axis}_rad_s", 0 * step) for axis in "pqr"])

    state[:, 0] = seen.get("altitude_m", _USUAL_ALTITUDE)
    state[:, rows["velocity"]] = np.maximum(speed, 1)[:, None] * np.column_stack(direction)
    state[:, rows["attitude"]] = _attitude(seen, rates, step)
    state[:, rows["rates"]] = rates
    for index, name in enumerate(aircraft.surface_names):
        state[:, rows["surfaces"].start + index] = seen.get(f"{name}_rad", inputs[:, index])
    throttle = np.where(record.drive.commanded[piece, -1], inputs[:, -1], 0.3)
    for index, engine in enumerate(aircraft.engines):
        state[:, rows["power"].start + index] = np.interp(throttle, *np.array(engine.gearing))
    state[:, rows["lagged_alpha"]] = alpha[:, None]
    return state


def first_guess(aircraft: Aircraft, record: Record) -> np.ndarray:
    return np.concatenate([_piece(aircraft, record, piece) for piece in record.pieces])


def start_spread(aircraft: Aircraft, record: Record) -> np.ndarray:
    """How far a stretch's first state may lie from the guess, as standard deviations."""
    rows, has = state_rows(aircraft), np.isfinite(record.measured).any(0)
    spreads = {
        "altitude": 20.0 if has[0] else _USUAL_ALTITUDE,
        "velocity": (5.0 if has[1] else 50.0, 5.0, 5.0),
        "attitude": 0.05,
        "rates": 0.1,
        "surfaces": 0.05,
        "power": 0.2,
        "lagged_alpha": 0.05,
    }
    spread = np.zeros(rows["eddies"].stop)
    for name, size in spreads.items():
        spread[rows[name]] = size
    return spread
