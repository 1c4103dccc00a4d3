"""Train the F-16's recovery policy from three seeds, and fly each beside the autopilot.

python experiments/recovery.py FOLDER    # policies already in FOLDER are not trained again
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

import jaxsim as js
from jaxsim import learn

SEEDS = (0, 1, 2)


def trained(folder, seed):
    path = folder / f"seed{seed}.json"
    if not path.exists():
        command = ["-m", "jaxsim", "train", "--seed", str(seed), "--out", str(path)]
        subprocess.run([sys.executable, *command], check=True)
    return learn.load_policy(path)


def figures(scores):
    calm, undamaged = ~scores.turbulent, ~scores.damaged
    return scores.figures() | {
        "median_error_calm_undamaged": np.median(scores.tracking_error[calm & undamaged]),
        "ninth_decile_error_calm": np.quantile(scores.tracking_error[calm], 0.9, method="higher"),
    }


if __name__ == "__main__":
    js.configure()
    pilots = {f"seed {seed}": trained(Path(sys.argv[1]), seed) for seed in SEEDS}
    task = learn.make_task(js.load_aircraft("f16"))
    scores = {
        name: learn.evaluate(task, pilot)
        for name, pilot in ({"autopilot": "autopilot"} | pilots).items()
    }
    cases = scores["autopilot"]
    print(
        f"{cases.turbulent.sum()} turbulent, {cases.damaged.sum()} damaged and "
        f"{cases.trim_exists.sum()} with a trim, of {len(cases.cost)} cases"
    )
    columns = {name: figures(each) for name, each in scores.items()}
    print("| | " + " | ".join(columns) + " |\n" + "|---" * (len(columns) + 1) + "|")
    for key in columns["autopilot"]:
        print(f"| {key} | " + " | ".join(f"{each[key]:.4f}" for each in columns.values()) + " |")
