"""How often the 95 % intervals of `fit` hold the truth, over random flaws of the log.

    python experiments/fit_coverage.py [--cases 100] [--first-seed 1000]

Each case flies one of three kinds of aircraft for 20 s, with each aerodynamic term moved by
about 15 %. The readings and their flaws are made here, and not by the simulator's sensor model.
"""

import argparse
import collections
import time

import equinox as eqx
import jax
import numpy as np

import jaxsim as js
from jaxsim.estimate.derivatives import with_usual_terms
from jaxsim.model.corrections import corrections_of, with_corrections

STEPS = 2000
DT = 0.01
# Tables, derivatives and geometry: each one's airspeed and altitude.
AIRCRAFT = {"f16": (150.0, 3000.0), "tourer": (55.0, 1000.0), "trainer": (40.0, 1000.0)}
SENSORS = {
    "gyro": (("p_rad_s", "q_rad_s", "r_rad_s"), 0.002, 0.003),  # channels, noise and bias
    "accelerometer": (("ax_m_s2", "ay_m_s2", "az_m_s2"), 0.05, 0.1),
    "attitude": (("roll_rad", "pitch_rad", "yaw_rad"), 0.002, 0.003),
    "vanes": (("alpha_rad", "beta_rad"), 0.002, 0.01),
    "airspeed": (("airspeed_m_s",), 0.3, 0.5),
    "altitude": (("altitude_m",), 1.0, 0.0),
    "gps": (("north_m_s", "east_m_s", "climb_m_s"), 0.1, 0.0),
    "thermometer": (("temperature_K",), 0.2, 0.0),
}
FLAWS = ("wind", "sinking air", "turbulence", "hot day", "late vanes", "late gyro", "late GPS")
FLAWS += ("scaled vane", "scaled pitot", "held attitude", "spikes", "gyro step", "stuck pitot")
FLAWS += ("no vanes", "no GPS", "no surface angles", "accelerometer off the CG")
CHANCE = 0.3  # of each flaw


def true_aircraft(aircraft, rng):
    """With the numbers that `fit` frees by default changed, and a function that reads them."""
    if corrections_of(extended := with_usual_terms(aircraft)):
        # Shares of each derivative's usual size; those that steady flight rests on move less.
        sizes = {"CL": 0.1, "CD": 0.01, "Cm": 0.05, "CY": 0.03, "Cl": 0.01, "Cn": 0.005}
        gains = {
            name: rng.normal() * sizes[name[:2]] * (0.05 if name.endswith(".one") else 1)
            for name in corrections_of(extended)
        }
        return with_corrections(aircraft, jax.tree.map(np.asarray, gains)), corrections_of
    gains = {k: x * (1 + 0.15 * rng.normal()) for k, x in aircraft.aerodynamics.gains.items()}
    truth = eqx.tree_at(lambda x: x.aerodynamics.gains, aircraft, gains)
    return truth, lambda each: each.aerodynamics.gains


def flown(truth, airspeed, altitude, flaws, rng, steps=STEPS):
    def size(flaw, low, high):
        return rng.uniform(low, high) * (flaw in flaws)

    direction = rng.uniform(0, 2 * np.pi)
    level = size("wind", 2, 8) * np.array([np.cos(direction), np.sin(direction)])
    air = js.make_environment(
        wind=(*level, size("sinking air", -1.5, 1.5)),
        turbulence=size("turbulence", 0.3, 1.0),
        temperature_offset=size("hot day", 10, 30),
        key=jax.random.key(rng.integers(2**31)),
    )
    point = js.trim(truth, airspeed=airspeed, altitude=altitude, environment=air)
    inputs = js.make_inputs(truth, [{"type": "multisine"}], steps=steps, dt=DT)
    pilot = js.make_autopilot(truth, point)
    flight = js.rollout(
        truth, point.state, pilot, steps=steps, dt=DT, environment=air, excitation=inputs
    )
    return {name: np.asarray(x, float) for name, x in flight.columns().items()}


def readings(aircraft, truth, flaws, rng):
    """At 50 Hz."""

    def size(flaw, low, high):
        return rng.uniform(low, high) * (flaw in flaws)

    def stacked(*names):
        return np.column_stack([truth[name] for name in names])

    arm = size("accelerometer off the CG", 0.02, 0.1) * float(aircraft.reference.span)
    arm = arm * rng.normal(size=3) * [1, 0.2, 0.2]
    rates = stacked(*SENSORS["gyro"][0])
    spin_up = stacked("p_dot_rad_s2", "q_dot_rad_s2", "r_dot_rad_s2")
    felt = stacked(*SENSORS["accelerometer"][0]) + np.cross(spin_up, arm)
    felt += np.cross(rates, np.cross(rates, arm))
    truth = truth | dict(zip(SENSORS["accelerometer"][0], felt.T, strict=True))

    clock = truth["time_s"][::2]
    order = np.arange(len(clock))
    delays = {"vanes": size("late vanes", 0.03, 0.15), "gyro": size("late gyro", 0.02, 0.05)}
    delays["gps"] = size("late GPS", 0.1, 0.3)
    scales = {"alpha_rad": 1 - size("scaled vane", -0.2, 0.3)}
    scales["airspeed_m_s"] = 1 + size("scaled pitot", -0.08, 0.08)
    sensors = SENSORS | {"surfaces": ([f"{x}_rad" for x in aircraft.surface_names], 0.001, 0.003)}
    lacking = {"vanes": "no vanes", "gps": "no GPS", "surfaces": "no surface angles"}
    log = {}
    for sensor, (channels, noise, bias) in sensors.items():
        for name in () if lacking.get(sensor) in flaws else channels:
            late = np.interp(
                clock - delays.get(sensor, 0),
                truth["time_s"],
                np.unwrap(truth[name]) if name == "yaw_rad" else truth[name],
            )
            log[name] = (
                scales.get(name, 1) * late + rng.normal(0, bias) + rng.normal(0, noise, len(clock))
            )
            if sensor == "attitude" and "held attitude" in flaws:
                log[name] = log[name][order // 20 * 20]
            if "spikes" in flaws and sensor != "thermometer":
                wild = rng.choice([-1, 1], len(clock)) * rng.uniform(10, 50, len(clock)) * noise
                log[name] += wild * (rng.random(len(clock)) < 0.002)
            if sensor == "gps":
                log[name][order % 10 > 0] = np.nan
    log[rng.choice(SENSORS["gyro"][0])] += size("gyro step", 0.015, 0.04) * (
        clock > rng.uniform(4, 16)
    )
    if "stuck pitot" in flaws:
        log["airspeed_m_s"] = log["airspeed_m_s"][np.minimum(order, rng.integers(300, 800))]
    commands = [name for name in truth if name.endswith(("_cmd_rad", "throttle"))]
    return {"time_s": clock} | log | {name: truth[name][::2] for name in commands}


def run_case(name, aircraft, seed):
    """The flaws, and for each term its error in standard deviations and whether it was covered."""
    rng = np.random.default_rng(seed)
    flaws = [flaw for flaw in FLAWS if rng.random() < CHANCE]
    truth, gains_of = true_aircraft(aircraft, rng)
    log = readings(aircraft, flown(truth, *AIRCRAFT[name], flaws, rng), flaws, rng)
    result = js.fit(aircraft, log, test=[])
    found = {}
    for term, gain in gains_of(truth).items():
        estimate, low, high = result.parameters[term]
        error = float(gains_of(result.aircraft)[term] - gain)
        # One that the log says little about is covered by its prior, which proves nothing.
        if term not in result.undetermined:
            found[term] = (error / (high - low) * 3.92, low <= estimate - error <= high)
    return flaws, found, result.converged


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--aircraft", nargs="*", default=list(AIRCRAFT))
    options = parser.parse_args()
    js.configure(cores=1)
    fleet = {name: js.load_aircraft(name) for name in options.aircraft}
    covered = collections.defaultdict(list)
    for seed in range(options.first_seed, options.first_seed + options.cases):
        name = options.aircraft[seed % len(fleet)]
        start = time.process_time()
        flaws, found, converged = run_case(name, fleet[name], seed)
        inside = [flag for _, flag in found.values()]
        for group in ("all", name, *flaws):
            covered[group] += inside
        missed = [f"{term} {z:+.1f}σ" for term, (z, flag) in found.items() if not flag]
        print(
            f"{seed} {name}, {time.process_time() - start:.0f} s: {sum(inside)} of {len(inside)}",
            end="",
        )
        print("" if converged else " (did not settle)", flaws, *missed, flush=True)
    for group in ("all", *fleet, *FLAWS):
        if flags := covered[group]:
            print(f"{group:26}{100 * np.mean(flags):5.1f} % of {len(flags)}")


if __name__ == "__main__":
    main()
