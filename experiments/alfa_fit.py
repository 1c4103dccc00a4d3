"""Fit a model aircraft to real flights on autopilot, and predict others 2 s ahead.

    python experiments/alfa_fit.py FOLDER [--plot alfa.png] [--flights odd]

FOLDER holds flights of the ALFA data set (Keipour, Mousaei and Scherer, doi 10.1184/R1/12707963),
`labels.csv` and the first guess `t28.yaml`. The five healthy flights are fitted. Others are
predicted, up to 2 s before their faults. The baseline is equation-error least squares.
"""

import argparse
from pathlib import Path

import pandas as pd
from equation_error import equation_error_scores

import jaxsim as js
from jaxsim.pictures.fit import fit_figure

RATES = ("p_rad_s", "q_rad_s", "r_rad_s")
HORIZON = 2.0  # s


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--flights", choices=("even", "odd"), default="even")
    options = parser.parse_args()
    js.configure()
    aircraft = js.load_aircraft(options.folder / "t28.yaml")
    labels = pd.read_csv(options.folder / "labels.csv")
    logs = {name: js.load_log(aircraft, options.folder / name) for name in labels.log}
    healthy = [logs[name] for name in labels.log[labels.fault == "healthy"]]
    faulty = labels[labels.fault != "healthy"][int(options.flights == "odd") :: 2]
    tests = [logs[row.log].between(end=row.onset_s - 2) for row in faulty.itertuples()]

    result = js.fit(aircraft, healthy, test=tests, horizon=HORIZON)
    print(result)
    baseline = equation_error_scores(aircraft, healthy, tests, HORIZON)
    print(f"\n{len(tests)} flights: R² of fit, of least squares, and the ratio of 1 − R²")
    for name in RATES:
        ours = result.prediction.r_squared[name]
        print(
            f"  {name:10}{ours:7.3f}{baseline[name]:8.3f}{(1 - ours) / (1 - baseline[name]):7.2f}"
        )
    if options.plot:
        fit_figure(result, "ALFA flights that were not fitted").savefig(options.plot)


if __name__ == "__main__":
    main()
