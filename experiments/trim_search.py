"""Checks every "no trim" on a grid with a slow search that shares no code with the trim.

    python experiments/trim_search.py

SciPy's bounded least squares moves α, β, bank, throttle and each surface on its own,
from many random starts, and judges each point by the accelerations that `observe` reports.
"""

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import least_squares

import jaxsim as js

ALTITUDE, GRAVITY = 1000.0, 9.80665
SOLVED = 1e-6  # m/s² and rad/s²


def _moving(aircraft):
    return [surface for surface in aircraft.surfaces if surface.mixer]


def _unbalanced(aircraft, state, damage):
    seen = js.observe(aircraft, state, damage=damage)
    roll, pitch = seen["roll_rad"], seen["pitch_rad"]
    down = jnp.array(
        [-jnp.sin(pitch), jnp.sin(roll) * jnp.cos(pitch), jnp.cos(roll) * jnp.cos(pitch)]
    )
    felt = jnp.array([seen[f"a{axis}_m_s2"] for axis in "xyz"])
    return jnp.append(
        felt + GRAVITY * down, jnp.array([seen[f"{axis}_dot_rad_s2"] for axis in "pqr"])
    )


def _accelerations(unknowns, aircraft, airspeed, damage):
    alpha, beta, roll, throttle, *angles = unknowns
    pitch = jnp.arctan(
        jnp.tan(beta) * jnp.sin(roll) / jnp.cos(alpha) + jnp.tan(alpha) * jnp.cos(roll)
    )
    attitude = {"alpha": alpha, "beta": beta, "roll": roll, "pitch": pitch}
    state = js.make_state(
        aircraft, airspeed=airspeed, altitude=ALTITUDE, throttle=throttle, **attitude
    )
    controls = js.Controls(
        throttle, {s.name: x for s, x in zip(_moving(aircraft), angles, strict=True)}
    )
    seen = js.observe(aircraft, state, controls)
    commands = jnp.array([seen[f"{name}_cmd_rad"] for name in aircraft.surface_names])
    settled = damage.efficiency * commands + damage.jam_position
    surfaces = dict(zip(aircraft.surface_names, settled, strict=True))
    return _unbalanced(
        aircraft,
        state._replace(components=state.components | {f"{k}_rad": x for k, x in surfaces.items()}),
        damage,
    )


accelerations, jacobian = jax.jit(_accelerations), jax.jit(jax.jacfwd(_accelerations))


def slow_search(aircraft, airspeed, damage, starts, random):
    valid, steep = aircraft.valid_range, np.radians(85)
    limits = [
        valid.get("alpha", (-np.pi / 6, np.pi / 3)),
        valid.get("beta", (-np.pi / 6, np.pi / 6)),
    ]
    limits += [(-steep, steep), (0, 1), *((s.low, s.high) for s in _moving(aircraft))]
    low, high = np.array(limits).T
    arguments = {"args": (aircraft, airspeed, damage), "bounds": (low, high), "max_nfev": 60}
    for index in range(starts):
        start = random.uniform(low, high)
        start[:3] *= (index + 1) / starts  # from near straight and level out to anywhere
        found = least_squares(
            accelerations, start, jacobian, x_scale=high - low, gtol=1e-14, **arguments
        )
        if np.abs(found.fun).max() < SOLVED:
            return True
    return False


def check(aircraft, airspeeds, damages, starts, seed=0):
    random = np.random.default_rng(seed)
    heavy = {"section_loss": 0.9, "control_failure": 0.7, "most_jam": 0.6}
    counts = dict.fromkeys(
        ("denied", "denied wrongly", "granted wrongly", "granted and found again"), 0
    )
    for key in jax.random.split(jax.random.key(seed), damages):
        damage = js.random_damage(aircraft, key, **heavy)
        for airspeed in map(float, airspeeds):
            point = js.trim(aircraft, airspeed, ALTITUDE, damage)
            exists = slow_search(aircraft, airspeed, damage, starts, random)
            if point.converged:
                counts["granted and found again"] += exists
                counts["granted wrongly"] += bool(
                    np.abs(_unbalanced(aircraft, point.state, damage)).max() > 1e-3
                )
            else:
                counts["denied"] += 1
                counts["denied wrongly"] += exists
    return counts


if __name__ == "__main__":
    js.configure()
    jax.config.update("jax_enable_x64", True)
    for name, slowest, fastest in (("f16", 40, 260), ("trainer", 18, 70), ("tourer", 25, 80)):
        speeds = np.geomspace(slowest, fastest, 10)
        print(
            name,
            "of 400:",
            check(js.load_aircraft(name), speeds, damages=40, starts=20),
            flush=True,
        )
