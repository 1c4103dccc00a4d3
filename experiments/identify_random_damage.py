"""How well `identify` does on random damage to the F-16.

    python experiments/identify_random_damage.py calm results.jsonl

Each case is a 30 s flight on the autopilot with a multisine and typical sensors. Every fifth is
healthy. The others lose 0.05 to 1 of one section at a random time, three in ten a second
section too, with `random_events`' chances of a control failure and of thrust loss. Results are
appended to the file case by case, so a run that is stopped carries on where it was.
"""

import argparse
import json
import time
from pathlib import Path

import equinox as eqx
import jax
import numpy as np

import jaxsim as js

CONDITIONS = {
    "calm": "still air, the model exact",
    "turbulence": "light turbulence",
    "terms": "each aerodynamic term of the true aircraft 5 % too high or too low",
    "tables": "its tables off by 5 % (root mean square), varying with each of their variables",
    "commands": "still air, the log without measured surface angles",
}
STEPS = 3000
DT = 0.01


def random_case(aircraft, seed):
    """The events, as a scenario would list them."""
    rng = np.random.default_rng(seed)
    if seed % 5 == 0:
        return []
    events = [
        {"type": "section_loss", "section": str(name), "loss_fraction": rng.uniform(0.05, 1)}
        for name in rng.choice(aircraft.sections.names[:-1], 1 + (rng.random() < 0.3), False)
    ]
    if rng.random() < 0.3:
        surface = aircraft.surfaces[rng.integers(5)]
        jam = {"mode": "jam", "jam_position_rad": 0.3 * rng.uniform(surface.low, surface.high)}
        weak = {"mode": "efficiency_loss", "efficiency": rng.random()}
        failure = jam if rng.random() < 0.5 else weak
        events.append({"type": "control_failure", "surface": surface.name, **failure})
    if rng.random() < 0.15:
        events.append({"type": "engine_failure", "thrust_factor": rng.random()})
    onset = rng.uniform(5, 20)
    return [event | {"time": onset} for event in events]


def true_aircraft(aircraft, condition, rng):
    aerodynamics = aircraft.aerodynamics
    if condition == "terms":
        gains = {k: g * (1 + 0.05 * rng.choice([-1, 1])) for k, g in aerodynamics.gains.items()}
        return eqx.tree_at(lambda a: a.aerodynamics.gains, aircraft, gains)
    if condition == "tables":
        knots = dict(aerodynamics.tables.grid)
        tables = []
        for block in aerodynamics.tables.blocks:
            axes = np.meshgrid(*(knots[name] for name in block.variables), indexing="ij")
            shape = (len(axes), len(block.names))
            # A wave over each table, about 30° long in each of its variables.
            phase = np.stack(axes, -1) @ rng.normal(0, 12, shape) + rng.uniform(0, 7, shape[1])
            tables.append(block.values * (1 + 0.05 * np.sqrt(2) * np.sin(phase)))
        return eqx.tree_at(
            lambda a: [block.values for block in a.aerodynamics.tables.blocks], aircraft, tables
        )
    return aircraft


def flown_log(aircraft, condition, seed, steps=STEPS):
    """The case's log, until the flight ends, and its true damage."""
    truth = true_aircraft(aircraft, condition, np.random.default_rng([seed, 1]))
    events = random_case(aircraft, seed)
    nothing = {"time": 1e6, "type": "engine_failure", "thrust_factor": 1.0}
    point = js.trim(truth, airspeed=150.0, altitude=3000.0)
    air = {"turbulence": "light", "key": jax.random.key(seed)} if condition == "turbulence" else {}
    flight = js.rollout(
        truth,
        point.state,
        js.make_autopilot(truth, point),
        steps=steps,
        dt=DT,
        events=js.make_events(truth, events + [nothing] * (4 - len(events))),  # one shape for all
        environment=js.make_environment(**air),
        excitation=js.make_inputs(truth, [{"type": "multisine"}], steps=steps, dt=DT),
    )
    log = js.measure(truth, flight, jax.random.key(~seed))
    flying = np.asarray(log["time_s"]) <= float(flight.state.time) + 1e-4
    hidden = [f"{name}_rad" for name in aircraft.surface_names] * (condition == "commands")
    return {k: np.asarray(x)[flying] for k, x in log.items() if k not in hidden}, events


def run_case(aircraft, condition, seed):
    log, events = flown_log(aircraft, condition, seed)
    start = time.perf_counter()
    found = js.identify(aircraft, log)
    kept = ("verdict", "doubts", "section_loss", "efficiency", "jam_position_rad", "thrust_factor")
    kept += ("onset_s", "ambiguous", "explanations", "model_error")
    case = {"condition": condition, "seed": seed, "events": events}
    return case | {k: getattr(found, k) for k in kept} | {"seconds": time.perf_counter() - start}


def summary(cases):
    damaged = [case for case in cases if case["events"]]
    sections = []
    others = []
    intact = []
    named = []
    onsets = []
    for case in damaged:
        lost = {e["section"]: e["loss_fraction"] for e in case["events"] if "section" in e}
        found = case["section_loss"]
        sections += [(truth, *found[name]) for name, truth in lost.items()]
        intact += [found[name][1] == 0 for name in found if name not in lost]
        worst = max(found, key=lambda name: found[name][0])
        group = next((names for names in case["ambiguous"] if worst in names), [worst])
        truth = max(lost, key=lost.get)
        named.append((worst == truth and found[worst][0] > 0, truth in group))
        onsets.append((case["events"][0]["time"], *(case["onset_s"] or [np.inf] * 3)))
        for event in case["events"]:
            for key in set(event) & {"efficiency", "jam_position_rad", "thrust_factor"}:
                size = case[key].get(event.get("surface", "engine"), [np.inf] * 3)
                others.append((event[key], *size))

    def error(rows):
        return np.median([abs(estimate - truth) for truth, estimate, _, _ in rows])

    def covered(rows):
        return f"{sum(low <= truth <= high for truth, _, low, high in rows)} of {len(rows)}"

    def count(flags):
        return f"{sum(flags)} of {len(flags)}"

    return {
        "median error of damaged sections": f"{error(sections):.4f}",
        "worst section named": count([first for first, _ in named]),
        "named, or in its ambiguous group": count([either for _, either in named]),
        "damaged sections covered": covered(sections),
        "median width of their intervals": f"{np.median([x[3] - x[2] for x in sections]):.4f}",
        "intact sections covered": count(intact),
        "control and thrust faults covered": covered(others),
        "false alarms": count([c["verdict"] != "healthy" for c in cases if not c["events"]]),
        "damage called healthy": count([c["verdict"] == "healthy" for c in damaged]),
        "damage called unexplained": count([c["verdict"] == "unexplained" for c in damaged]),
        "median onset error, s": f"{error(onsets):.4f}",
        "onsets covered": covered(onsets),
        "median time, s": f"{np.median([case['seconds'] for case in cases]):.1f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("condition", choices=CONDITIONS)
    parser.add_argument("results", type=Path)
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=2000)
    options = parser.parse_args()
    js.configure()
    aircraft = js.load_aircraft("f16")
    options.results.touch()
    earlier = map(json.loads, options.results.read_text().splitlines())
    cases = {case["seed"]: case for case in earlier if case["condition"] == options.condition}
    seeds = range(options.first_seed, options.first_seed + options.cases)
    for seed in seeds:
        if seed not in cases:
            cases[seed] = run_case(aircraft, options.condition, seed)
            with options.results.open("a") as file:
                print(json.dumps(cases[seed]), file=file)
    print(f"{options.cases} cases: {CONDITIONS[options.condition]}")
    for name, figure in summary([cases[seed] for seed in seeds]).items():
        print(f"  {name:36}{figure}")


if __name__ == "__main__":
    main()
