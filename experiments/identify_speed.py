"""How long `jaxsim identify` takes, and how much memory, on a short log and a long one.

python experiments/identify_speed.py
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LOSS = {"left_tip": 0.6, "vtail": 0.3}


def scenario(duration, onset):
    events = [
        {"time": onset, "type": "section_loss", "section": name, "loss_fraction": share}
        for name, share in LOSS.items()
    ]
    flown = {"aircraft": "f16", "start": {"airspeed": 150, "altitude": 3000}, "pilot": "autopilot"}
    return flown | {"duration": duration, "excitation": "multisine", "events": events}


def time_commands():
    def run(*arguments):
        start = time.perf_counter()
        command = [sys.executable, "-m", "jaxsim", *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            printed = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return printed, time.perf_counter() - start, usage.ru_maxrss / 1e6  # GB, on Linux

    with tempfile.TemporaryDirectory() as folder:
        flight = Path(folder, "flight.json")
        log = Path(folder, "log.csv")
        for duration in (30, 30, 300):  # the first fills the cache of compiled code
            flight.write_text(json.dumps(scenario(duration, 0.4 * duration)))
            run("fly", flight, "--log", log)
            printed, seconds, memory = run("identify", log, "--aircraft", "f16", "--json")
            found = json.loads(printed)
            sizes = {k: round(x, 4) for k, x in found["explanations"][0]["faults"].items()}
            print(
                f"{duration} s of log: {seconds:.1f} s, {memory:.1f} GB; {found['verdict']}", sizes
            )


if __name__ == "__main__":
    time_commands()
