"""How `identify` does on simulated logs with the flaws of real ones.

    python experiments/identify_flawed_logs.py tourer results.jsonl

Each case is a flight of 25 s on the autopilot, flown once healthy and once with damage. Each flaw
in `FLAWS` is present one time in four. The damage is 0.2 to 0.8 of a section, a weak or jammed
surface, or lost thrust. A lost section's force and moment on each axis are 0.6 to 1.4 times what
jaxsim's model says. Results are appended case by case, so a run that is stopped carries on.
"""

import argparse
import dataclasses
import json
import time
from pathlib import Path

import jax
import numpy as np

import jaxsim as js
from jaxsim.airframe.damage import damage_or_intact
from jaxsim.diagnose.suspects import component_of
from jaxsim.files.diagnosis_file import diagnosis_json
from jaxsim.model.airflow import Airflow
from jaxsim.model.condition import Condition, condition_of

STEPS = 2500
DT = 0.01
CHANCE = 0.25
FLAWS = {
    "rigging": "1° added to one aileron's command and angle",
    "sink": "air that sinks at 1.5 m/s",
    "rudder reading": "a rudder angle that reads 10 % low",
    "balance": "the CG 2 cm to the right, in 10 m of span",
    "no excitation": "no multisine",
    "hot day": "25 K hot, with a density column",
    "late vanes": "vanes 0.1 s late",
    "late gyro": "a gyro 40 ms late",
    "scaled vane": "α scaled by 0.74",
    "held attitude": "attitude held at 2.5 Hz",
    "slow commands": "commands logged at 3 Hz",
    "wild readings": "one wild reading in a thousand",
    "stuck pitot": "a pitot that sticks",
    "gyro step": "a step of 1 to 3 °/s in a gyro's bias",
    "ground speed": "ground speed for airspeed, in 5 m/s of wind",
}
FAILED_SENSORS = {"stuck pitot": "pitot", "gyro step": "gyro"}
RATES = ("p_rad_s", "q_rad_s", "r_rad_s")
GPS = ("north_m_s", "east_m_s", "climb_m_s")


class OtherDamage(js.Component):
    """Makes what damage does to the airflow's force and moment larger or smaller, by axis."""

    intact: Condition
    excess: jax.Array  # (6,) as a share

    def loads(self, now):
        damaged = Airflow().loads(now)
        whole = Airflow().loads(dataclasses.replace(now, condition=self.intact))
        both = zip(jax.tree.leaves(damaged), jax.tree.leaves(whole), self.excess, strict=True)
        extra = [share * (a - b) for a, b, share in both]
        return extra[:3], extra[3:]


def cruise_speed(aircraft):
    """m/s, at a lift coefficient of 0.35 and 1,000 m."""
    return float(np.sqrt(2 * 9.81 * aircraft.mass / (1.11 * 0.35 * aircraft.reference.area)))


def random_fault(aircraft, random):
    """The event, the component, and the true size with its place in a diagnosis."""
    kind = random.choice(["section", "weak", "jam", "engine"], p=[0.6, 0.15, 0.1, 0.15])
    size = random.uniform(0.2, 0.8)
    if kind == "section":
        index = random.choice(np.flatnonzero(aircraft.sections.of_kind("wing", "stab", "vtail")))
        name = aircraft.sections.names[index]
        event = {"type": "section_loss", "section": name, "loss_fraction": size}
        return event, component_of(aircraft, index), ("section_loss", name, size)
    if kind == "engine":
        name = str(random.choice(aircraft.part_names.engines))
        event = {"type": "engine_failure", "engine": name, "thrust_factor": 1 - size}
        return event, name, ("thrust_factor", name, 1 - size)
    name = str(random.choice([surface.name for surface in aircraft.surfaces if surface.mixer]))
    event = {"type": "control_failure", "surface": name}
    if kind == "weak":
        event |= {"mode": "efficiency_loss", "efficiency": 1 - size}
        return event, name, ("efficiency", name, 1 - size)
    angle = random.uniform(-0.03, 0.03)
    return (
        event | {"mode": "jam", "jam_position_rad": angle},
        name,
        ("jam_position_rad", name, angle),
    )


def flown(aircraft, flaws, event, seed):
    """The sensors' log, with the flaws that are in the aircraft or the air."""
    random = np.random.default_rng([seed, 1])
    intact = condition_of(aircraft, damage_or_intact(aircraft, None))
    truth = js.with_components(
        aircraft,
        other=OtherDamage(jax.tree.map(lambda x: 1.0 * x, intact), random.uniform(-0.4, 0.4, 6)),
    )
    shift = 0.002 * float(aircraft.reference.span) * ("balance" in flaws)
    loaded = js.make_damage(truth, structure={"cg_shift_m": [0, shift, 0]})
    heading = random.uniform(0, 2 * np.pi)
    wind = 5.0 * ("ground speed" in flaws) * np.array([np.cos(heading), np.sin(heading), 0])
    wind[2] = 1.5 * ("sink" in flaws)
    air = js.make_environment(wind=wind, temperature_offset=25.0 * ("hot day" in flaws))
    point = js.trim(truth, cruise_speed(aircraft), 1000.0, loaded, environment=air)
    multisine = js.make_inputs(truth, [{"type": "multisine"}], steps=STEPS, dt=DT)
    flight = js.rollout(
        truth,
        point.state,
        js.make_autopilot(truth, point),
        steps=STEPS,
        dt=DT,
        damage=loaded,
        events=js.make_events(truth, [event]),
        environment=air,
        excitation=jax.tree.map(lambda x: x * ("no excitation" not in flaws), multisine),
    )
    log = {k: np.array(x) for k, x in js.measure(truth, flight, jax.random.key(seed)).items()}
    if "hot day" in flaws:
        log["density_kg_m3"] = np.interp(log["time_s"], flight["time_s"], flight["density_kg_m3"])
    return {k: x for k, x in log.items() if k not in ("indicated_airspeed_m_s", "temperature_K")}


def with_flaws(aircraft, log, flaws, seed):
    """The flaws that are in the instruments."""
    random = np.random.default_rng([seed, 2])
    clock = log["time_s"]
    after = clock > random.uniform(5, 18)

    def serving(axis):
        return next(surface.name for surface in aircraft.surfaces if axis in surface.mixer)

    def late(names, delay):
        log.update({name: np.interp(clock - delay, clock, log[name]) for name in names})

    def held(names, rate):
        last = np.searchsorted(clock, np.floor(clock * rate + 1e-3) / rate - 1e-4)
        log.update({name: log[name][last] for name in names})

    if "rigging" in flaws:
        for ending in ("_rad", "_cmd_rad"):
            log[serving("roll") + ending] += np.radians(1)
    if "rudder reading" in flaws:
        log[serving("yaw") + "_rad"] *= 0.9
    if "ground speed" in flaws:
        log["airspeed_m_s"] = np.linalg.norm([log[name] for name in GPS], axis=0)
    if "late vanes" in flaws:
        late(["alpha_rad", "beta_rad"], 0.1)
    if "late gyro" in flaws:
        late(RATES, 0.04)
    if "scaled vane" in flaws:
        log["alpha_rad"] *= 0.74
    if "gyro step" in flaws:
        log[random.choice(RATES)] += (
            after * random.choice([-1, 1]) * np.radians(random.uniform(1, 3))
        )
    if "stuck pitot" in flaws and after.any():
        log["airspeed_m_s"][after] = log["airspeed_m_s"][after][0]
    if "held attitude" in flaws:
        held(["roll_rad", "pitch_rad", "yaw_rad"], 2.5)
    if "slow commands" in flaws:
        held([name for name in log if name.endswith(("_cmd_rad", "throttle"))], 3.0)
    if "wild readings" in flaws:
        for name in (
            *RATES,
            "ax_m_s2",
            "ay_m_s2",
            "az_m_s2",
            "alpha_rad",
            "beta_rad",
            "airspeed_m_s",
        ):
            wild = random.random(len(clock)) < 0.001
            log[name][wild] += 100 * np.diff(log[name]).std() * random.uniform(-1, 1, wild.sum())
    return log


def case_log(aircraft, seed, damaged):
    """The log, and the truth about it."""
    random = np.random.default_rng(seed)
    flaws = [name for name in FLAWS if random.random() < CHANCE]
    event, component, size = random_fault(aircraft, random)
    onset = random.uniform(6, 17)
    log = flown(aircraft, flaws, event | {"time": onset if damaged else 1e6}, seed)
    truth = {"aircraft": aircraft.name, "seed": seed, "flaws": flaws, "damaged": damaged}
    truth |= {"component": component, "size": size, "onset": onset}
    return with_flaws(aircraft, log, flaws, seed), truth


def judged(aircraft, log, truth):
    start = time.process_time()
    found = diagnosis_json(js.identify(aircraft, log))
    return truth | {"found": found, "seconds": time.process_time() - start}


def is_clear(case):
    """Healthy, and no sensor is blamed but one that failed."""
    failed = {FAILED_SENSORS.get(flaw) for flaw in case["flaws"]}
    blamed = {x["component"] for x in case["found"]["faults"] if x["probability"] > 0.5}
    return case["found"]["verdict"] == "healthy" and blamed <= failed


def is_named(case):
    faults = [x for x in case["found"]["faults"] if not x["sensor"]]
    return case["found"]["verdict"] == "damaged" and faults[0]["component"] == case["component"]


def is_covered(case):
    field, part, size = case["size"]
    interval = case["found"][field].get(part)
    return interval is not None and interval["low"] <= size <= interval["high"]


def summary(cases):
    healthy = [case for case in cases if not case["damaged"]]
    damaged = [case for case in cases if case["damaged"]]
    excited = [case for case in damaged if "no excitation" not in case["flaws"]]

    def count(test, among):
        return f"{sum(map(test, among))} of {len(among)}"

    return {
        "healthy, or the right sensor": count(is_clear, healthy),
        "healthy called damaged": count(lambda x: x["found"]["verdict"] == "damaged", healthy),
        "right component": count(is_named, damaged),
        "  of those with a multisine": count(is_named, excited),
        "size within its interval": count(is_covered, damaged),
        "median CPU time, s": f"{np.median([case['seconds'] for case in cases]):.1f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("aircraft")
    parser.add_argument("results", type=Path)
    parser.add_argument("--cases", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=2000)
    options = parser.parse_args()
    js.configure()
    aircraft = js.load_aircraft(options.aircraft)
    options.results.touch()
    earlier = map(json.loads, options.results.read_text().splitlines())
    cases = {(x["seed"], x["damaged"]): x for x in earlier if x["aircraft"] == aircraft.name}
    seeds = range(options.first_seed, options.first_seed + options.cases)
    keys = [(seed, damaged) for seed in seeds for damaged in (False, True)]
    for key in keys:
        if key not in cases:
            cases[key] = judged(aircraft, *case_log(aircraft, *key))
            with options.results.open("a") as file:
                print(json.dumps(cases[key]), file=file)
    print(f"{aircraft.name}: {options.cases} flights, each healthy and damaged")
    for name, figure in summary([cases[key] for key in keys]).items():
        print(f"  {name:32}{figure}")


if __name__ == "__main__":
    main()
