"""Time and memory of `jaxsim fit` on logs at 200 Hz, from 36 s to an hour.

    python experiments/long_logs.py [--seconds 36 360 3600]

Each is a CSV of the tourer on its autopilot, in light turbulence with a multisine. The first is
fitted twice, so that compiling is left out. Times are CPU times.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import pandas as pd

import jaxsim as js

DT = 0.005  # s


def write_logs(folder, durations):
    tourer = js.load_aircraft("tourer")
    point = js.trim(tourer, airspeed=55.0, altitude=1000.0)
    steps = round(max(durations) / DT)
    flight = js.rollout(
        tourer,
        point.state,
        js.make_autopilot(tourer, point),
        steps=steps,
        dt=DT,
        excitation=js.make_inputs(tourer, [{"type": "multisine"}], steps=steps, dt=DT),
        environment=js.make_environment(turbulence=0.3, key=jax.random.key(0), wind=(3, 4, 0)),
    )
    table = pd.DataFrame(
        jax.device_get(js.measure(tourer, flight, jax.random.key(1), {"rate": 200}))
    )
    for duration in durations:
        part = table[: round(duration / DT)]
        part.to_csv(folder / f"{duration}.csv", index=False, float_format="%.8g")


def run(*arguments):
    """What it printed, its CPU time in s, and its peak memory in GB on Linux."""
    with subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.PIPE, text=True
    ) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return printed, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=int, nargs="+", default=[36, 360, 3600])
    parser.add_argument("--write", type=Path, help="only write the logs, into this folder")
    options = parser.parse_args()
    if options.write:
        js.configure()
        with jax.enable_x64():
            return write_logs(options.write, options.seconds)
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, or its memory would count towards each command's peak.
        run(__file__, "--write", folder, "--seconds", *map(str, options.seconds))
        for duration in (options.seconds[0], *options.seconds):
            log = Path(folder, f"{duration}.csv")
            printed, seconds, memory = run(
                "-m", "jaxsim", "fit", log, "--aircraft", "tourer", "--json"
            )
            result = json.loads(printed)
            found = ", ".join(f"{x:.4f}" for x in result["parameters"]["Cl.p"].values())
            print(
                f"{duration} s of log: {seconds:.0f} s, {memory:.1f} GB",
                end="",
            )
            print(f"; Cl.p {found}; converged {result['converged']}", flush=True)


if __name__ == "__main__":
    main()
