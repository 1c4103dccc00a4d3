"""Fit a derivative model to a real flight of TU Delft's Cessna Citation II, and predict.

    python experiments/citation.py FOLDER [--plot citation.png]

FOLDER holds `citation_2019-03-12.csv` and `aircraft.csv`, from TU Delft's course AE3212-II. They
carry no licence, so they are not part of this project. The log has no heading, sideslip or thrust.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from equation_error import equation_error_scores
from matplotlib.figure import Figure

import jaxsim as js

MAPPING = {
    "time": {"column": "t", "unit": "s"},
    "altitude": {"column": "pressure_alt", "unit": "m"},
    "airspeed": {"column": "tas", "unit": "m/s"},
    "temperature": "sat_K",
    "alpha": {"column": "alpha_vane", "unit": "rad"},
    # The course's derivatives take these two the other way.
    **{name: {"unit": "rad", "sign": -1} for name in ("aileron", "rudder")},
    **{name: {"unit": "rad"} for name in ("roll", "pitch", "elevator")},
    **{name: {"unit": "rad/s"} for name in ("p", "q", "r")},
    **{name: {"unit": "m/s2"} for name in ("ax", "ay", "az")},
}
MASS = 6230.0  # kg, midway through these manoeuvres
SECONDS = {
    "roll step": (3058, 3085),
    "pitch step": (3108, 3135),
    "phugoid": (3174, 3330),
    "first Dutch roll": (3360, 3390),
    "second Dutch roll": (3413, 3440),
}
# Each: what is fitted, what is then predicted, and the channels that are scored.
# The pitch trials leave these out, and so fly symmetrically.
LATERAL = dict.fromkeys(("aileron", "rudder", "p", "r", "roll", "ay"))
PITCH = dict.fromkeys(["CL.*", "Cm.*", "CD.alpha*alpha"])  # CD.one cannot be told from the thrust
PITCH["engines.engines.position.z"] = {"spread": 1.0}  # m: they sit above the centre of gravity
TRIALS = (
    (("roll step", "first Dutch roll"), "second Dutch roll", ("p_rad_s", "r_rad_s", "ay_m_s2")),
    (("pitch step",), "phugoid", ("q_rad_s", "pitch_rad", "airspeed_m_s")),
    (("phugoid",), "pitch step", ("q_rad_s", "pitch_rad", "az_m_s2")),
)


def citation(folder):
    """The course's lateral derivatives, and round ones in pitch, for which it gives none."""
    with (folder / "aircraft.csv").open(encoding="utf-8") as file:
        given = {row["quantity"]: float(row["value"]) for row in csv.DictReader(file)}
    across = MASS * given["b"] ** 2
    along = MASS * given["cbar"] ** 2
    inertia = {axes: given[f"I{axes}/(m b^2)"] * across for axes in ("xx", "zz", "xz")}
    factors = {"beta": "beta", "p": "p", "r": "r", "aileron": "da", "rudder": "dr"}
    lateral = {
        name: {"one": 0} | {factor: given[f"{name}_{end}"] for factor, end in factors.items()}
        for name in ("CY", "Cl", "Cn")
    }
    return js.load_aircraft(
        {
            "format": 1,
            "name": "citation",
            "mass": MASS,
            # 1 % more than the course gives, whose three moments no body can have together.
            "inertia": inertia | {"yy": 1.01 * given["Iyy/(m cbar^2)"] * along},
            "reference": {"area": given["S"], "span": given["b"], "chord": given["cbar"]},
            "surfaces": {name: {"travel_deg": 30} for name in ("aileron", "elevator", "rudder")},
            "engines": {"engines": {"thrust": 15000}},
            "coefficients": lateral
            | {
                "CL": {"one": 0.1, "alpha": 4.5, "q": 5, "elevator": 0.5},
                "CD": {"one": 0.03, "alpha*alpha": 1},
                "Cm": {"one": 0.05, "alpha": -0.5, "q": -15, "elevator": -1},
            },
        }
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    js.configure()
    aircraft = citation(options.folder)
    figure = Figure(figsize=(14, 9), layout="constrained")
    for (fitted, predicted, channels), row in zip(TRIALS, figure.subplots(3, 3), strict=True):
        lateral = "roll" in predicted
        mapping = MAPPING if lateral else MAPPING | LATERAL
        log = js.load_log(aircraft, options.folder / "citation_2019-03-12.csv", mapping)
        logs = [log.between(*SECONDS[name]) for name in fitted]
        free = dict.fromkeys(["CY.*", "Cl.*", "Cn.*"]) | PITCH if lateral else PITCH
        test = log.between(*SECONDS[predicted])
        result = js.fit(aircraft, logs, free, test=test, horizon=1000)
        after = result.prediction
        regressed = ("CY", "Cl", "Cn", "CL", "Cm") if lateral else ("CL", "Cm")
        baseline = equation_error_scores(aircraft, logs, test, 1000, regressed)
        print(f"\nFitted to {', '.join(fitted)}; the {predicted} from its inputs alone:")
        for name, axes in zip(channels, row, strict=True):
            print(f"  {name:14}R² {after.r_squared[name]:6.3f}, least squares {baseline[name]:.3f}")
            axes.plot(after.measured["time_s"], after.measured[name], ".", color="0.6", ms=3)
            axes.plot(after.measured["time_s"], after.predicted[name])
            axes.set(title=f"{predicted}: {name}", xlabel="time, s")
        shown = ("Cl", "Cn") if lateral else ("CL", "Cm", "engines")
        for name, found in result.parameters.items():
            if name.startswith(shown):
                print(f"  {name:14}{result.start[name]:8.3f} to", np.round(found, 3))
        print(*(f"  {flaw.text}" for flaws in result.flaws.values() for flaw in flaws), sep="\n")
        print("  settled" if result.converged else "  did not settle")
    if options.plot:
        figure.savefig(options.plot)


if __name__ == "__main__":
    main()
