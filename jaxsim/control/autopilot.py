"""An autopilot for any aircraft, designed on the intact one and never told of damage.

Outer loops turn the altitude and heading errors into a climb angle and a bank angle, limited in
size and rate. A linear-quadratic regulator with integral action holds those, the airspeed and
zero sideslip, through the pilot's own four controls.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.analysis.linear import RIGID_BODY, LinearModel, indices, linearize
from jaxsim.analysis.trim import Trim
from jaxsim.arguments import checked
from jaxsim.backend.fusion import once
from jaxsim.backend.tiles import extra_axes
from jaxsim.checks import InputError, require_within
from jaxsim.control.riccati import regulator_gain
from jaxsim.math.scalars import Scalar, clip, sin_cos, total, wrap_angle
from jaxsim.model.assembly import as_inputs
from jaxsim.model.atmosphere import GRAVITY
from jaxsim.model.channels import Channels, observe
from jaxsim.model.controls import STICK_AXES, Controls, Mixer

# The loops are in this order throughout, each with its control: bank and roll, climb angle and
# pitch, sideslip and yaw, airspeed and throttle.
_TRACKED = np.array(
    [
        [0, 0, 0, 0, 0, 0, 1, 0],
        [0, -1, 0, 0, 0, 0, 0, 1],
        [0, 0, 1, 0, 0, 0, 0, 0],
        [1, 0, 0, 0, 0, 0, 0, 0],
    ]
)
# Bryson's rule: these sizes cost the same. Airspeed is a fraction of the trim's.
_TRACKED_SIZES = np.array([0.1, 0.02, 0.03, 0.03])
_INTEGRAL_TIMES = np.array([1.0, 2.0, 2.0, 8.0])  # s
_RATE_SIZES = np.array([0.4, 0.1, 0.15])  # rad/s
_CONTROL_SIZE = 0.4
_MOST_CROSSOVER = 0.3  # over the lag of the loop's actuator, which the design leaves out
_LEAK = 1e6  # 1/s

_TRIMMED = ("airspeed_m_s", "density_kg_m3", "alpha_rad", "beta_rad", "roll_rad")

_ALTITUDE_GAIN = 0.2  # 1/s
_HEADING_GAIN = 0.2  # 1/s
_HEADING_INTEGRAL_GAIN = 0.008  # 1/s²
_BANK_RATE = math.radians(20)  # rad/s
_PULL = 0.4 * GRAVITY  # m/s², the most that a change of climb angle may ask for
_SPEED_ERROR_LIMIT = 0.05  # fraction of the airspeed
_SPEED_FLOOR = 0.85  # fraction of the target: below it, altitude is given up for speed


class Steps(eqx.Module):
    """A target that takes each value from its time on."""

    times: Any  # (n,) s, rising from 0
    values: Any  # (n,)

    def __call__(self, time: Scalar) -> Scalar:
        return self.values[(self.times <= time).sum() - 1]


class Memory(NamedTuple):
    integrals: tuple[Scalar, ...]  # of each loop's error
    bank_trim: Scalar  # rad: the bank that straight flight needs
    bank: Scalar  # rad, commanded
    climb_angle: Scalar  # rad, commanded


class Autopilot(eqx.Module):
    """A pilot. Each target is a number, or a function of the time in s."""

    altitude: Scalar | Callable[[Scalar], Scalar]  # m
    airspeed: Scalar | Callable[[Scalar], Scalar]  # m/s
    heading: Scalar | Callable[[Scalar], Scalar]  # rad
    bank_limit: Scalar  # rad
    climb_limit: Scalar  # rad
    gain: jax.Array  # (4, 12): each control, from the rigid body's states and the integrals
    mixer: Mixer
    trimmed: Channels
    controls: Controls

    def batch_axes(self) -> "Autopilot":
        """For each leaf, how many axes it has beyond one autopilot's."""
        targets = {
            name: extra_axes(x, 1) if isinstance(x, Steps) else jax.tree.map(lambda _: 0, x)
            for name in ("altitude", "airspeed", "heading")
            if callable(x := getattr(self, name))
        }
        return dataclasses.replace(extra_axes(self), gain=extra_axes(self.gain, 2), **targets)

    def initial_memory(self, seen: Channels) -> Memory:
        bank = clip(seen["roll_rad"], -self.bank_limit, self.bank_limit)
        climb_angle = clip(_climb_angle(seen), -self.climb_limit, self.climb_limit)
        return Memory((0.0,) * 4, self.trimmed["roll_rad"], bank, climb_angle)

    def __call__(self, seen: Channels, memory: Memory) -> tuple[Controls, Memory]:
        targets = (self.altitude, self.airspeed, self.heading)
        altitude, airspeed, heading = (t(seen["time_s"]) if callable(t) else t for t in targets)
        memory = once(self._guided(seen, memory, altitude, airspeed, heading))
        states, errors = once(self._errors(seen, memory, airspeed))

        # Scheduled on the dynamic pressure, the surfaces' loops keep their designed bandwidth.
        schedule = clip(_pressure(self.trimmed) / (_pressure(seen) + 1), 0.2, 3.0)
        feedback = (*states, *memory.integrals)
        wanted = [
            once(-scale * total([k * x for k, x in zip(gains, feedback, strict=True)]))
            for scale, gains in zip((schedule, schedule, schedule, 1.0), self.gain, strict=True)
        ]
        idle = self.controls.throttle
        given = [
            *(clip(stick, -1.0, 1.0) for stick in wanted[:3]),
            clip(wanted[3], -idle, 1 - idle),
        ]

        # An integral stops while it would push its control further past its limit.
        integrals = []
        for loop, (integral, error) in enumerate(zip(memory.integrals, errors, strict=True)):
            push = -self.gain[loop, len(states) + loop] * error
            winding = push * (wanted[loop] - given[loop]) > 0
            integrals.append(integral + jnp.where(winding, 0, error) * seen["dt_s"])

        moved = self.mixer.controls(given[3], dict(zip(STICK_AXES, given, strict=False)))
        return self.controls + moved, memory._replace(integrals=tuple(integrals))

    def _guided(
        self, seen: Channels, memory: Memory, altitude: Scalar, airspeed: Scalar, heading: Scalar
    ) -> Memory:
        """The outer loops."""
        dt = seen["dt_s"]
        speed = _speed(seen)
        turn = wrap_angle(heading - seen["yaw_rad"]) * speed / GRAVITY
        asked = memory.bank_trim + _HEADING_GAIN * turn
        bank = clip(asked, -self.bank_limit, self.bank_limit)
        bank_trim = memory.bank_trim + jnp.where(
            bank == asked, _HEADING_INTEGRAL_GAIN * turn * dt, 0
        )

        climb = _ALTITUDE_GAIN * (altitude - seen["altitude_m"]) / speed
        floor = _SPEED_FLOOR * jnp.minimum(airspeed, self.trimmed["airspeed_m_s"])
        climb = jnp.minimum(climb, 2 * (speed / floor - 1))
        climb = clip(climb, -self.climb_limit, self.climb_limit)
        return memory._replace(
            bank_trim=bank_trim,
            bank=_toward(memory.bank, bank, _BANK_RATE * dt),
            climb_angle=_toward(memory.climb_angle, climb, _PULL / speed * dt),
        )

    def _errors(self, seen: Channels, memory: Memory, airspeed: Scalar) -> tuple[Any, Any]:
        """The states' departures from the commanded steady turn, and each loop's error."""
        speed = _speed(seen)
        bank = memory.bank
        fast = clip(speed / airspeed - 1, -_SPEED_ERROR_LIMIT, _SPEED_ERROR_LIMIT)
        steep = _climb_angle(seen) - memory.climb_angle
        alpha = seen["alpha_rad"] - self.trimmed["alpha_rad"]
        sine, cosine = sin_cos(bank - memory.bank_trim)
        yaw_rate = GRAVITY * sine / speed
        rates = (
            seen["p_rad_s"],
            seen["q_rad_s"] - yaw_rate * sine / cosine,
            seen["r_rad_s"] - yaw_rate,
        )
        beta = seen["beta_rad"] - self.trimmed["beta_rad"]
        banked = wrap_angle(seen["roll_rad"] - bank)
        return (fast, alpha, beta, *rates, banked, alpha + steep), (banked, steep, beta, fast)


def _speed(seen: Channels) -> Scalar:
    return jnp.maximum(seen["airspeed_m_s"], 1.0)


def _climb_angle(seen: Channels) -> Scalar:
    return seen["climb_m_s"] / _speed(seen)


def _pressure(seen: Channels) -> Scalar:
    return 0.5 * seen["density_kg_m3"] * seen["airspeed_m_s"] ** 2


def _toward(value: Scalar, target: Scalar, most: Scalar) -> Scalar:
    return value + clip(target - value, -most, most)


def _plant(aircraft: Aircraft, model: LinearModel, airspeed: Scalar) -> tuple[jax.Array, jax.Array]:
    """A and B of the rigid body, with actuators, engines and schedules settled at once."""

    def mixed(controls: jax.Array) -> jax.Array:
        stick = dict(zip(STICK_AXES, controls, strict=False))
        inputs = as_inputs(aircraft, Mixer.of(aircraft).controls(controls[3], stick))
        return jnp.array([inputs.get(name, 0.0) for name in model.inputs])

    rigid = indices(model.states, RIGID_BODY)
    fast = indices(model.states, [s for s in model.states if s not in RIGID_BODY + model.slow])
    both = jnp.hstack([model.A[:, rigid], model.B @ jax.jacfwd(mixed)(jnp.zeros(4))])
    # A state that nothing brings back has no settled value: the leak holds it.
    lags = model.A[np.ix_(fast, fast)]
    lags -= jnp.diag(_LEAK * ~lags.any(1))
    settled = both[rigid] - model.A[np.ix_(rigid, fast)] @ jnp.linalg.solve(lags, both[fast])
    scale = jnp.ones(len(rigid)).at[0].set(airspeed)
    settled /= scale[:, None]
    return settled[:, : len(rigid)] * scale, settled[:, len(rigid) :]


@jax.jit
def _gain(aircraft: Aircraft, model: LinearModel, airspeed: Scalar) -> jax.Array:
    spools = [(engine.mixer, 1 / engine.spool[1][0]) for engine in aircraft.engines]
    movers = [(surface.mixer, surface.lag) for surface in aircraft.surfaces] + spools
    lags = [[lag for mixer, lag in movers if axis in mixer] for axis in STICK_AXES]
    lags.append([lag for _, lag in spools])
    slowest = jnp.array([jnp.max(jnp.array(each or [1.0])) for each in lags])
    # A loop without its control has no integral; without an engine, pitch holds the airspeed.
    held = np.array([bool(lags[0]), bool(lags[3]), bool(lags[2]), True])

    with jax.default_matmul_precision("highest"):
        a, b = _plant(aircraft, model, airspeed)
        tracked = _TRACKED * held[:, None] / _TRACKED_SIZES[:, None]
        integrands = tracked / _INTEGRAL_TIMES[:, None]
        a = jnp.block([[a, jnp.zeros((8, 4))], [jnp.array(integrands), -jnp.diag(1e-3 + ~held)]])
        b = jnp.vstack([b, np.zeros((4, 4))])
        costs = np.vstack([tracked, np.eye(8)[3:6] / _RATE_SIZES[:, None]])
        q = jax.scipy.linalg.block_diag(costs.T @ costs, np.diag(held * 1.0))

        def soften(sizes: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
            gain = sizes[:, None] * regulator_gain(a, b * sizes, q)
            crossover = jnp.diag(gain @ b)
            return sizes / jnp.maximum(crossover * slowest / _MOST_CROSSOVER, 1), gain

        gain = lax.scan(soften, jnp.full(4, _CONTROL_SIZE, float), length=6)[1][-1]
    return gain * np.append(np.ones(8), held / (_TRACKED_SIZES * _INTEGRAL_TIMES))


@checked()
def make_autopilot(
    aircraft: Aircraft,
    point: Trim,
    *,
    altitude: Any = None,
    airspeed: Any = None,
    heading: Any = None,
    bank_limit: Scalar = 0.6,
    climb_limit: Scalar = 0.2,
) -> Autopilot:
    """An autopilot designed about a straight trim of the intact aircraft.

    It holds the trim's altitude (m), airspeed (m/s) and heading (rad), unless given others: each
    a number or a function of time. The limits on bank and climb angle are in rad.
    """
    if not any("pitch" in surface.mixer for surface in aircraft.surfaces):
        raise InputError(f"{aircraft.name!r} has no pitch control: give a surface a pitch mixer")
    require_within("bank_limit", bank_limit, 0.01, 1.4, "use radians")
    require_within("climb_limit", climb_limit, 0.01, 1.0, "use radians")
    ranges = {"altitude": (altitude, 0, 20_000), "airspeed": (airspeed, 1, 2000)}
    for name, (target, low, high) in (ranges | {"heading": (heading, -7, 7)}).items():
        if target is not None and not callable(target):
            require_within(name, target, low, high, "use m, m/s and radians")
    seen = observe(aircraft, point.state, damage=point.damage, environment=point.environment)
    altitude, airspeed, heading = [
        seen[name] if target is None else target if callable(target) else target * 1.0
        for name, target in (
            ("altitude_m", altitude),
            ("airspeed_m_s", airspeed),
            ("yaw_rad", heading),
        )
    ]
    gain = _gain(aircraft, linearize(aircraft, point), seen["airspeed_m_s"])
    mixer = Mixer.of(aircraft)
    trimmed = {name: seen[name] for name in _TRIMMED}
    return Autopilot(
        altitude, airspeed, heading, bank_limit, climb_limit, gain, mixer, trimmed, point.controls
    )
