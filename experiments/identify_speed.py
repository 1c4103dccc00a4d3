"""How fast the estimator is: the whole command, a longer log, and against SciPy.

    python experiments/identify_speed.py command
    python experiments/identify_speed.py scipy [--terms]

SciPy's `least_squares` minimises the estimator's own residuals, the filter's whitened innovations
and the priors, from the same start and within the same bounds. So that it has one fixed function
to work on, it is handed the filter, the noise levels and the reference flight that belong to the
answer, which `fit` has to find as well. Compiling is left out of every time.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import optimize

import jaxsim as js
from jaxsim.estimate.estimator import Estimator, instrument_parameters, make_subject
from jaxsim.estimate.parameters import choose, with_priors
from jaxsim.estimate.record import make_record
from jaxsim.logs.log import make_log

LOSS = {"left_tip": 0.6, "vtail": 0.3}
DIFFERENCE = 1e-2  # of a parameter's size: the model runs in float32
SETTLED = 0.5  # χ²: the least gain worth a step, and how near to that answer SciPy must come


class Reached(Exception):
    """SciPy has found as good a fit."""


def scenario(duration, onset):
    events = [
        {"time": onset, "type": "section_loss", "section": name, "loss_fraction": share}
        for name, share in LOSS.items()
    ]
    flown = {"aircraft": "f16", "start": {"airspeed": 150, "altitude": 3000}, "pilot": "autopilot"}
    return flown | {"duration": duration, "excitation": "multisine", "events": events}


def time_commands():
    def run(*arguments):
        start, command = time.perf_counter(), [sys.executable, "-m", "jaxsim", *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            printed, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
        assert status == 0
        return printed, time.perf_counter() - start, usage.ru_maxrss / 1e6  # GB, on Linux

    with tempfile.TemporaryDirectory() as folder:
        flight, log = Path(folder, "flight.json"), Path(folder, "log.csv")
        for duration in (30, 30, 300):  # the first fills the cache of compiled code
            flight.write_text(json.dumps(scenario(duration, 0.4 * duration)))
            run("fly", flight, "--log", log)
            printed, seconds, memory = run("identify", log, "--aircraft", "f16", "--json")
            found = json.loads(printed)
            sizes = {k: round(x, 4) for k, x in found["explanations"][0]["faults"].items()}
            print(
                f"{duration} s of log: {seconds:.1f} s, {memory:.1f} GB; {found['verdict']}", sizes
            )


def gauss_newton_step(estimator, regression):
    whole = estimator.with_prior(regression.quadratic)
    step = whole.best_step(estimator.low - estimator.values, estimator.high - estimator.values)
    return step, whole.constant - whole.at(step)


def fixed_problem(aircraft, log, free, answer):
    """An estimator whose filter is that of the answer, and its linearisation there."""
    subject, record = make_subject(aircraft), make_record(aircraft, [make_log(aircraft, log)])
    parameters = with_priors(choose(subject, free)) + instrument_parameters(subject, record)
    estimator = Estimator(subject, record, parameters)
    estimator.values[: len(answer)] = answer
    for _ in range(6):
        estimator.take(gauss_newton_step(estimator, estimator.linearise())[0], noise_passes=2)
    return estimator, estimator.linearise()


def by_gauss_newton(estimator, regression):
    estimator.values, gain = estimator.start, np.inf
    while gain > SETTLED:
        regression = estimator.refresh(regression, np.ones(len(estimator.values), bool))
        step, gain = gauss_newton_step(estimator, regression)
        estimator.values = estimator.values + step
    return estimator.values


def residuals(estimator, values):
    estimator.values = values
    return np.append(estimator.residual(), (values - estimator.start) / estimator.spread)


def by_scipy(estimator, enough):
    """It is stopped at the first χ² below `enough`, so it pays for no test of convergence."""
    start, size = estimator.start, np.minimum(estimator.spread, estimator.high - estimator.low)

    # SciPy's difference steps are relative, so each parameter starts at 1, in units of its size.
    def function(x):
        found = residuals(estimator, start + size * (x - 1))
        if found @ found < enough:
            raise Reached
        return found

    bounds = [1 + (bound - start) / size for bound in (estimator.low, estimator.high)]
    options = {"diff_step": DIFFERENCE, "x_scale": "jac"}
    with contextlib.suppress(Reached):
        optimize.least_squares(function, np.ones(len(start)), bounds=bounds, **options)
    return estimator.values


def compare(with_terms):
    js.configure()
    flown = js.load_scenario(scenario(30, 0))
    aircraft, log = flown.aircraft, {k: np.asarray(x) for k, x in flown.log(flown.fly()).items()}
    sections, gains = aircraft.sections.names[:-1], aircraft.aerodynamics.gains
    truth = np.array([LOSS.get(name, 0) for name in sections])
    free = {f"damage.section_loss.{name}": {} for name in sections}
    free |= {name: {"spread": 0.05 * abs(float(gains[name]))} for name in gains if with_terms}

    def by_fit(log):
        found = js.fit(aircraft, log, free, test=[]).parameters
        return np.array([each.estimate for each in found.values()])

    def timed(name, solve):
        start, busy = time.perf_counter(), time.process_time()
        found = solve()
        seconds, busy = time.perf_counter() - start, time.process_time() - busy
        error = np.abs(found[: len(truth)] - truth).max()
        print(f"{name:16}{seconds:6.2f} s ({busy:.2f} s of CPU), worst error {error:.4f}", end="")
        return found

    def misfit(values):
        print(f", χ² {(found := (residuals(estimator, values) ** 2).sum()):.1f}")
        return found

    by_fit({name: x[:100] for name, x in log.items()})
    answer = timed("the whole fit", lambda: by_fit(log))
    estimator, regression = fixed_problem(aircraft, log, free, answer)
    print(f"; {len(estimator.values)} unknowns")
    least = misfit(timed("Gauss-Newton", lambda: by_gauss_newton(estimator, regression)))
    misfit(timed("SciPy", lambda: by_scipy(estimator, least + SETTLED)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=("command", "scipy"))
    parser.add_argument("--terms", action="store_true", help="free the aerodynamic terms too")
    arguments = parser.parse_args()
    time_commands() if arguments.what == "command" else compare(arguments.terms)
