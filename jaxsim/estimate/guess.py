"""A first flight to linearise about, straight from the readings."""

from typing import Any

import jax
import numpy as np
import scipy

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import damage_or_intact
from jaxsim.airframe.instruments import EULER, WRAPPING
from jaxsim.estimate.model import component_rows, runs, state_rows
from jaxsim.estimate.record import Record, filled, output_names
from jaxsim.math.rotations import Quaternion
from jaxsim.math.trees import row
from jaxsim.math.vectors import Vec3
from jaxsim.model.assembly import as_controls, input_variables, state_variables
from jaxsim.model.atmosphere import GRAVITY
from jaxsim.model.condition import condition_of
from jaxsim.model.dynamics import Dynamics
from jaxsim.model.environment import Environment
from jaxsim.model.motion import Motion

_USUAL_ALTITUDE = 2000.0  # m, with its density in kg/m³ near 1
_USUAL_LIFT_COEFFICIENT = 0.35
_USUAL_THROTTLE = 0.3
_TILE = 2048  # nodes a call, so that one program serves every log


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


def _settled(aircraft: Aircraft, record: Record, piece: slice, state: np.ndarray) -> Any:
    """The components' states, were the flight steady at each node."""
    given = (record.inputs.commanded | record.inputs.imposed)[piece][0]
    inputs = {
        each.name: values if known else np.full_like(values, _USUAL_THROTTLE)
        for each, values, known in zip(
            input_variables(aircraft), record.inputs.values[piece].T, given, strict=True
        )
        if known or each.needed
    }
    rows = state_rows(aircraft)
    nodes = (state[:, 0], state[:, rows["velocity"]], state[:, rows["rates"]], inputs)
    found = [
        jax.device_get(_settled_tile(aircraft, *row(nodes, index)))
        for _, index in runs(len(state), _TILE)
    ]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(state)], *found)


@jax.jit
def _settled_tile(aircraft: Aircraft, *nodes: Any) -> dict[str, jax.Array]:
    intact = condition_of(aircraft, damage_or_intact(aircraft, None))
    dynamics = Dynamics(aircraft, intact, Environment())

    def one(altitude: Any, velocity: Any, rates: Any, inputs: Any) -> dict[str, Any]:
        level = Quaternion(1.0, 0.0, 0.0, 0.0)
        body = Motion(Vec3(0.0, 0.0, -altitude), Vec3.of(velocity), level, Vec3.of(rates), {})
        return dynamics.settled(body, as_controls(aircraft, inputs)).components

    return jax.vmap(one)(*nodes)


def _piece(aircraft: Aircraft, record: Record, piece: slice) -> np.ndarray:
    seen, rows = _readings(aircraft, record, piece), state_rows(aircraft)
    step = record.inputs.step[piece]
    state = np.zeros((len(step), rows["turbulence"].stop))
    loading = float(aircraft.mass) * GRAVITY / float(aircraft.reference.area)
    speed = seen.get("airspeed_m_s", 0 * step + np.sqrt(2 * loading / _USUAL_LIFT_COEFFICIENT))
    alpha, beta = seen.get("alpha_rad", 0 * step + 0.05), seen.get("beta_rad", 0 * step)
    direction = (np.cos(alpha) * np.cos(beta), np.sin(beta), np.sin(alpha) * np.cos(beta))
    rates = np.column_stack([seen.get(f"{axis}_rad_s", 0 * step) for axis in "pqr"])

    state[:, 0] = seen.get("altitude_m", _USUAL_ALTITUDE)
    state[:, rows["velocity"]] = np.maximum(speed, 1)[:, None] * np.column_stack(direction)
    state[:, rows["attitude"]] = _attitude(seen, rates, step)
    state[:, rows["rates"]] = rates
    settled = _settled(aircraft, record, piece, state)
    for name, index in component_rows(aircraft).items():
        state[:, index] = seen.get(name, settled[name])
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
        "components": [float(each.std) for each in state_variables(aircraft)],
    }
    spread = np.zeros(rows["turbulence"].stop)
    for name, size in spreads.items():
        spread[rows[name]] = size
    return spread
