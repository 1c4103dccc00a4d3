"""How fast the estimator is: the whole command, a longer log, and against SciPy.

    python experiments/identify_speed.py command
    python experiments/identify_speed.py scipy [--terms] [--sparse]

SciPy's `least_squares` gets the usual formulation for an unstable aircraft, windows with their own
first states, on this simulator's compiled batch rollout. It is told the noise levels and the
commands' timing, which `fit` has to find. Compiling is left out of both times.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from scipy import optimize, sparse

import jaxsim as js

LOSS = {"left_tip": 0.6, "vtail": 0.3}
WINDOW, DT = 100, 0.02  # samples, s
# Each channel's noise, and the spread of the prior on its bias.
CHANNELS = {
    "airspeed_m_s": (0.3, 1.0),
    **dict.fromkeys(("alpha_rad", "beta_rad", "roll_rad", "pitch_rad", "yaw_rad"), (0.002, 0.01)),
    **dict.fromkeys(("p_rad_s", "q_rad_s", "r_rad_s"), (0.002, 0.005)),
    **dict.fromkeys(("ax_m_s2", "ay_m_s2", "az_m_s2"), (0.05, 0.1)),
}


def scenario(duration, onset):
    events = [
        {"time": onset, "type": "section_loss", "section": name, "loss_fraction": share}
        for name, share in LOSS.items()
    ]
    flown = {"aircraft": "f16", "start": {"airspeed": 150, "altitude": 3000}, "pilot": "autopilot"}
    return flown | {"duration": duration, "excitation": "multisine", "events": events}


def time_commands():
    def seconds(*arguments):
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "jaxsim", *arguments], check=True, capture_output=True
        )
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as folder:
        flight, log = Path(folder, "flight.json"), Path(folder, "log.csv")
        for duration in (30, 300):
            flight.write_text(json.dumps(scenario(duration, 0.4 * duration)))
            seconds("fly", flight, "--log", log)
            times = [
                seconds("identify", log, "--aircraft", "f16") for _ in range(1 + (duration < 99))
            ]
            print(f"a log of {duration} s: the whole command takes {times[-1]:.1f} s")


def scipy_problem(aircraft, log, terms):
    """The residual function, the start, the bounds and the Jacobian's pattern."""
    count = (len(log["time_s"]) - 1) // WINDOW
    index = np.arange(count)[:, None] * WINDOW + np.arange(WINDOW)
    sections, (noise, bias) = aircraft.sections.names[:-1], np.array([*CHANNELS.values()]).T
    gains = aircraft.aerodynamics.gains
    spreads = np.append(bias, np.full(len(terms), 0.05))
    shared = len(sections) + len(spreads)

    def command(name):
        return 0.75 * log[name][index] + 0.25 * log[name][index + 1]

    surfaces = {name: command(f"{name}_cmd_rad") for name in aircraft.surface_names}
    controls = js.Controls(command("throttle"), surfaces)
    measured = np.stack([log[name][index] for name in CHANNELS], -1)
    first = np.column_stack([measured[:, 0, :9], log["throttle"][index[:, 0]]])

    @jax.jit
    def residual(x):
        losses, others, starts = jnp.split(x, [len(sections), shared])
        speed, alpha, beta, roll, pitch, yaw, *rates, throttle = starts.reshape(count, -1).T
        scaled = {k: gains[k] * (1 + e) for k, e in zip(terms, others[len(bias) :], strict=True)}
        model = eqx.tree_at(lambda a: a.aerodynamics.gains, aircraft, gains | scaled)
        state = js.make_state(
            model,
            airspeed=speed,
            altitude=log["altitude_m"][index[:, 0]],
            **{"alpha": alpha, "beta": beta, "roll": roll, "pitch": pitch, "yaw": yaw},
            rates=rates,
            throttle=throttle,
            surfaces={name: log[f"{name}_rad"][index[:, 0]] for name in aircraft.surface_names},
        )
        damage = js.make_damage(model, dict(zip(sections, losses, strict=True)))
        flights = js.rollout_batch(
            model, state, controls, damage=damage, steps=WINDOW, dt=DT, channels=tuple(CHANNELS)
        )
        flown = jnp.stack([flights[name][:, :-1] for name in CHANNELS], -1) + others[: len(bias)]
        return jnp.append((flown - measured) / noise, others / spreads)

    start = np.concatenate([np.full(len(sections), 0.01), 0 * spreads, first.ravel()])
    bounded = np.arange(len(start)) < len(sections)
    own = sparse.block_diag([np.ones((measured[0].size, first.shape[1]))] * count)
    pattern = sparse.bmat(
        [[np.ones((measured.size, shared)), own], [np.ones((len(spreads), shared)), None]]
    )
    bounds = (np.where(bounded, 0, -np.inf), np.where(bounded, 1, np.inf))
    return lambda x: np.asarray(residual(x)), start, bounds, pattern


def compare(with_terms, with_pattern):
    js.configure()
    jax.config.update("jax_enable_x64", True)  # finite differences need it
    flown = js.load_scenario(scenario(30, 0))
    aircraft, log = flown.aircraft, {k: np.asarray(x) for k, x in flown.log(flown.fly()).items()}
    sections, gains = aircraft.sections.names[:-1], aircraft.aerodynamics.gains
    terms, truth = list(gains) * with_terms, np.array([LOSS.get(name, 0) for name in sections])

    def report(name, start, found):
        seconds, error = time.perf_counter() - start, np.abs(found - truth)
        print(f"{name:8}{seconds:6.1f} s; error: mean {error.mean():.4f}, worst {error.max():.4f}")

    free = {f"damage.section_loss.{name}": {} for name in sections}
    free |= {name: {"spread": 0.05 * abs(float(gains[name]))} for name in terms}
    js.fit(aircraft, {name: x[:100] for name, x in log.items()}, free, test=[])
    start = time.perf_counter()
    report("fit", start, np.asarray(js.fit(aircraft, log, free, test=[]).damage.section_loss)[:-1])

    residual, first, bounds, pattern = scipy_problem(aircraft, log, terms)
    residual(first)
    # It stops once χ² falls by less than about 0.5 in a step, as `fit` does.
    options = {"ftol": 3e-5, "x_scale": "jac", "jac_sparsity": pattern if with_pattern else None}
    start = time.perf_counter()
    result = optimize.least_squares(residual, first, bounds=bounds, **options)
    report("SciPy", start, result.x[: len(sections)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=("command", "scipy"))
    parser.add_argument("--terms", action="store_true", help="free the aerodynamic terms too")
    parser.add_argument("--sparse", action="store_true", help="tell SciPy the Jacobian's pattern")
    arguments = parser.parse_args()
    time_commands() if arguments.what == "command" else compare(arguments.terms, arguments.sparse)
