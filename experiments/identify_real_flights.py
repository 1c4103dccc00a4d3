"""How `identify` does on flights that jaxsim did not simulate.

    python experiments/identify_real_flights.py FOLDER [alfa] [gtm_logs] [jsbsim_c172]

FOLDER holds these three, none of which is included:

- `alfa`: flights of a model aircraft, with real faults. Recorded and labelled by Keipour, Mousaei
  and Scherer (doi 10.1184/R1/12707963), as CSV with `labels.csv` and a first guess `t28.yaml`.
- `gtm_logs`: an independent simulator's flights on NASA's damage tables for its Generic Transport
  Model (nasa/GTM_DesignSim).
- `jsbsim_c172`: flights of JSBSim's c172p.

The method was tuned on the logs marked `tuned`, and only scored on those marked `held out`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import jaxsim as js

# The component that failed, its onset in s, and whether the log was tuned on.
GTM = {
    "healthy": (None, None, True),
    "left_wingtip_25pct_off": ("left_wing", 10.0, True),
    "rudder_off": ("rudder", 10.0, True),
    "left_elevator_off": ("elevator_left", 10.0, False),
    "left_stabilizer_off": ("left_tail", 10.0, False),
    "vertical_tail_off": ("fin", 10.0, False),
}
C172 = {
    "healthy_a": (None, None, True),
    "aileron_half": ("aileron", 20.0, True),
    "healthy_b": (None, None, False),
    "aileron_stuck": ("aileron", 20.0, False),
}
SEAM = 1.0  # s before each onset, from which the failed part's command in `alfa` is rebuilt


def judged(aircraft, log, name, truth, onset, tuned):
    found = js.identify(aircraft, log)
    faults = [fault for fault in found.faults if not fault.sensor]
    first = faults[0] if faults and found.verdict == "damaged" else None
    return {
        "log": name,
        "set": "tuned" if tuned else "held out",
        "truth": truth or "healthy",
        "verdict": found.verdict,
        "component": first and first.component,
        "fault": first and first.name,
        "probability": first and first.probability,
        "size": first and first.size.estimate,
        "second": faults[1].probability if faults[1:] else 0.0,
        "sensors": ",".join(x.component for x in found.faults if x.sensor and x.probability > 0.5),
        "onset error": first and onset and first.onset_s.estimate - onset,
        "thrust": min((size.estimate for size in found.thrust_factor.values()), default=1.0),
    }


def simulated(folder, aircraft_file, truths):
    aircraft = js.load_aircraft(folder / aircraft_file)
    rows = [
        judged(aircraft, js.load_log(aircraft, folder / f"{name}.csv"), name, *truth)
        for name, truth in truths.items()
    ]
    print(pd.DataFrame(rows).drop(columns="thrust").round(2).to_string(index=False, na_rep=""))


def alfa(folder, aircraft_file, only_tuned):
    labels = pd.read_csv(folder / "labels.csv")
    labels["tuned"] = labels.groupby("fault").cumcount() % 2 == 0
    aircraft = js.load_aircraft(aircraft_file or folder / "t28.yaml")
    if aircraft_file is None:
        healthy = labels.log[labels.tuned & (labels.fault == "healthy")]
        logs = [js.load_log(aircraft, folder / name) for name in healthy]
        aircraft = js.fit(aircraft, logs).aircraft
    rows = []
    for label in labels[labels.tuned | (not only_tuned)].itertuples():
        log = js.load_log(aircraft, folder / label.log)
        name = label.log.removesuffix(".csv")
        if label.fault != "healthy":
            truth = "motor" if label.fault == "engine" else label.fault
            rows.append(judged(aircraft, log, name, truth, label.onset_s, label.tuned))
            log = log.between(end=label.onset_s - SEAM)
            name += ", before"
        rows.append(judged(aircraft, log, name, None, None, label.tuned))
    table = pd.DataFrame(rows)
    print(table.drop(columns="thrust").round(2).to_string(index=False, na_rep=""))
    print(table.groupby("set").apply(scores).T.to_string())


def scores(table):
    faulty = table[table.truth != "healthy"]
    right = np.array([str(x.component).startswith(x.truth) for x in faulty.itertuples()])
    alarms = table.verdict[table.truth == "healthy"] != "healthy"
    timed = faulty[faulty.truth != "aileron"]["onset error"].astype(float).abs().fillna(np.inf)
    dead = faulty.thrust[faulty.truth == "motor"] < 0.25
    return pd.Series(
        {
            "right kind of part": f"{right.sum()} of {len(right)}",
            "false alarms": f"{alarms.sum()} of {len(alarms)}",
            "median onset error, engine and rudder, s": f"{timed.median():.2f}",
            "dead engines below 0.25": f"{dead.sum()} of {len(dead)}",
        }
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", default=["gtm_logs", "jsbsim_c172", "alfa"])
    parser.add_argument("--t28", type=Path, help="use this aircraft for alfa, and fit none")
    parser.add_argument("--tuned", action="store_true", help="leave out alfa's held-out flights")
    options = parser.parse_args()
    js.configure()
    if "gtm_logs" in options.sets:
        simulated(options.folder / "gtm_logs", "gtm.json", GTM)
    if "jsbsim_c172" in options.sets:
        simulated(options.folder / "jsbsim_c172", "c172.yaml", C172)
    if "alfa" in options.sets:
        alfa(options.folder / "alfa", options.t28, options.tuned)


if __name__ == "__main__":
    main()
