"""A first flight to linearise about, from the one that the sensors' check reconstructed."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import scipy

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import damage_or_intact
from jaxsim.airframe.instruments import EULER, GROUND_VELOCITY, RATES
from jaxsim.estimate.model import component_rows, runs, state_rows
from jaxsim.estimate.record import Piece, Record, output_names
from jaxsim.logs.kinematics.flaws import WINDS
from jaxsim.math.rotations import Quaternion
from jaxsim.math.trees import row
from jaxsim.math.vectors import Vec3
from jaxsim.model.assembly import as_controls, input_variables, state_variables
from jaxsim.model.condition import condition_of
from jaxsim.model.dynamics import Dynamics
from jaxsim.model.environment import Environment
from jaxsim.model.motion import Motion

DOWN = np.array([1.0, 1.0, -1.0])  # from north, east, up to north, east, down, and back

_USUAL_THROTTLE = 0.3
_WIND_SMOOTHING = 20.0  # s: what is faster is turbulence
_TILE = 2048  # nodes a call, so that one program serves every log


@jax.jit
def _settled_tile(aircraft: Aircraft, *nodes: Any) -> dict[str, jax.Array]:
    intact = condition_of(aircraft, damage_or_intact(aircraft, None))
    dynamics = Dynamics(aircraft, intact, Environment())

    def one(altitude: Any, velocity: Any, rates: Any, inputs: Any) -> dict[str, Any]:
        level = Quaternion(1.0, 0.0, 0.0, 0.0)
        body = Motion(Vec3(0.0, 0.0, -altitude), Vec3.of(velocity), level, Vec3.of(rates), {})
        return dynamics.settled(body, as_controls(aircraft, inputs)).components

    return jax.vmap(one)(*nodes)


def _settled(aircraft: Aircraft, piece: Piece, *body: np.ndarray) -> Any:
    """The components' states, were the flight steady at each node."""
    logged = piece.inputs(np.zeros(len(piece.curves))).values.T
    inputs = {
        each.name: values if curves else np.full_like(values, _USUAL_THROTTLE)
        for each, values, curves in zip(
            input_variables(aircraft), logged, piece.curves, strict=True
        )
        if curves or each.needed
    }
    found = [
        jax.device_get(_settled_tile(aircraft, *row((*body, inputs), index)))
        for _, index in runs(piece.size, _TILE)
    ]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: piece.size], *found)


def has_gps(aircraft: Aircraft, measured: np.ndarray) -> bool:
    return bool(np.isfinite(measured[:, output_names(aircraft).index("north_m_s")]).any())


def _piece(aircraft: Aircraft, piece: Piece, known: Mapping[str, float], gps: bool) -> np.ndarray:
    def stacked(names: Any) -> np.ndarray:
        return np.column_stack([piece.path[name] for name in names])

    attitude = scipy.spatial.transform.Rotation.from_euler("ZYX", stacked(EULER[::-1]))
    quaternion = np.roll(attitude.as_quat(), 1, 1)
    flips = np.where((quaternion[1:] * quaternion[:-1]).sum(1) < 0, -1, 1)
    width = round(_WIND_SMOOTHING / piece.step)
    wind = scipy.ndimage.uniform_filter1d(stacked(WINDS), width, 0, mode="reflect")
    air = stacked(GROUND_VELOCITY) - wind
    wind[:, :2] *= gps  # without one, nothing tells a level wind from none
    for axis, name in enumerate(WINDS):
        wind[:, axis] = known.get(name, wind[:, axis])

    rows = state_rows(aircraft)
    state = np.zeros((piece.size, rows["turbulence"].stop))
    state[:, 0] = piece.path["altitude_m"]
    state[:, rows["velocity"]] = attitude.inv().apply((air + wind) * DOWN)
    state[:, rows["attitude"]] = quaternion * np.append(1, flips.cumprod())[:, None]
    state[:, rows["rates"]] = stacked(RATES)
    state[:, rows["wind"]] = wind * DOWN
    settled = _settled(
        aircraft, piece, state[:, 0], attitude.inv().apply(air * DOWN), stacked(RATES)
    )
    for name, index in component_rows(aircraft).items():
        state[:, index] = piece.path.get(name, settled[name])
    return state


def first_guess(aircraft: Aircraft, record: Record, known: Mapping[str, float]) -> np.ndarray:
    """`known` may give the wind."""
    gps = has_gps(aircraft, record.measured)
    return np.concatenate([_piece(aircraft, piece, known, gps) for piece in record.pieces])


def start_std(aircraft: Aircraft, record: Record) -> np.ndarray:
    """How far a piece's first state may lie from the guess."""
    rows = state_rows(aircraft)
    has = dict(zip(output_names(aircraft), np.isfinite(record.measured).any(0), strict=True))
    stds = {
        "altitude": 20.0 if has["altitude_m"] else 1000.0,
        "velocity": (5.0 if has["airspeed_m_s"] or has["north_m_s"] else 50.0, 5.0, 5.0),
        "attitude": 0.05,
        "rates": 0.1,
        "components": [float(each.std) for each in state_variables(aircraft)],
        "wind": (5.0, 5.0, 1.5),
    }
    found = np.zeros(rows["turbulence"].stop)
    for name, std in stds.items():
        found[rows[name]] = std
    return found
