"""Fit JSBSim's Cessna 172 to a log with flawed sensors, and compare with the clean log's fit.

    python experiments/flawed_c172.py FOLDER [--log healthy_a.csv]

FOLDER holds flights of JSBSim's c172p and the first guess `c172.yaml`. The flaws are added here.
The flights have no GPS, so the windy one gets the clean log's reconstructed velocity, plus wind and
noise. The hot one is the same flight at the lower altitude that has its density on such a day.
"""

import argparse
from pathlib import Path

import numpy as np

import jaxsim as js
from jaxsim.logs.kinematics.check import check_log

MAIN = ("CL.alpha", "Cm.alpha", "Cm.q", "Cm.elevator", "CY.beta", "Cl.beta", "Cl.p", "Cl.aileron")
MAIN += ("Cn.beta", "Cn.r", "Cn.rudder")
VANES = ("alpha_rad", "beta_rad")
ATTITUDE = ("roll_rad", "pitch_rad", "yaw_rad")
WIND = {"north_m_s": 3.0, "east_m_s": -4.0, "climb_m_s": 0.0}
HOT = 25.0  # K


def windy(log, rng):
    stretch = check_log(js.load_log(None, log)).stretches[0]
    time = log["time_s"]
    for name, wind in WIND.items():
        air = stretch[name] - stretch[f"wind_{name.replace('climb', 'up')}"].mean()
        speed = np.interp(time, stretch["time_s"], air) + wind + rng.normal(0, 0.1, len(time))
        log[name] = np.where(np.arange(len(time)) % 10, np.nan, speed)  # at 5 Hz


def hot(log, rng):
    heights = np.arange(-500.0, 3000.0)
    air = js.atmosphere(heights)
    temperatures = np.asarray(air.pressure / air.density) / 287.05287 + HOT
    densities = np.asarray(air.pressure) / (287.05287 * temperatures)
    flown = np.interp(log["altitude_m"].mean(), heights, air.density)
    height = np.interp(-flown, -densities, heights)
    log["altitude_m"] = log["altitude_m"] + height - log["altitude_m"].mean()
    log["temperature_K"] = np.interp(log["altitude_m"], heights, temperatures)


def late(log, rng):
    log |= {name: np.append(np.full(5, log[name][0]), log[name][:-5]) for name in VANES}


def scaled(log, rng):
    log["alpha_rad"] = 0.75 * log["alpha_rad"]


def held(log, rng):
    log |= {name: log[name][np.arange(len(log[name])) // 20 * 20] for name in ATTITUDE}


def spikes(log, rng):
    """One reading in 200 of every sensor, by 5 to 20 times its standard deviation."""
    for name, values in log.items():
        if name not in ("time_s", "throttle") and "_cmd" not in name:
            size = rng.choice([-1, 1], len(values)) * rng.uniform(5, 20, len(values))
            log[name] = values + (rng.random(len(values)) < 0.005) * size * np.nanstd(values)


FLAWS = {
    "5 m/s of wind": windy,
    "a day 25 K hot": hot,
    "vanes 0.1 s late": late,
    "α scaled by 0.75": scaled,
    "attitude at 2.5 Hz": held,
    "spikes": spikes,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--log", default="healthy_a.csv")
    parser.add_argument("--quick", action="store_true", help="only all the flaws together")
    options = parser.parse_args()
    js.configure()
    aircraft = js.load_aircraft(options.folder / "c172.yaml")
    readings = js.load_log(aircraft, options.folder / options.log)
    clean = js.fit(aircraft, readings, test=[]).parameters
    print("clean:", ", ".join(f"{name} {clean[name].estimate:.4g}" for name in MAIN))
    cases = {} if options.quick else {name: [flaw] for name, flaw in FLAWS.items()}
    cases["all together"] = list(FLAWS.values())
    for vanes in (True, False):
        print("\nWith vanes" if vanes else "\nWithout vanes")
        for name, flaws in (cases if vanes else {"no flaw": []} | cases).items():
            if not vanes and flaws in ([late], [scaled]):
                continue
            log = dict(readings)
            for flaw in flaws:
                flaw(log, np.random.default_rng(0))
            log = {key: x for key, x in log.items() if vanes or key not in VANES}
            result = js.fit(aircraft, log, test=[])
            found = result.parameters
            errors = {x: abs(found[x].estimate / clean[x].estimate - 1) for x in MAIN}
            worst = max(errors, key=errors.get)
            missed = [x for x in MAIN if not found[x].low <= clean[x].estimate <= found[x].high]
            print(
                f"  {name:20}worst {100 * errors[worst]:4.1f} % ({worst}); clean value inside for",
                f"{len(MAIN) - len(missed)} of {len(MAIN)}",
                *missed,
                "" if result.converged else "(did not settle)",
                flush=True,
            )


if __name__ == "__main__":
    main()
