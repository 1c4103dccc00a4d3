"""Random flights, in search of a non-finite value or gradient that no status flags.

    python experiments/soak.py [--flights 10000] [--steps 500] [--seed 0]

Each family is one compiled program, in which every flight has an aircraft of its own. The laws of
laws.py are checked on as many cases. The exit status is 1 if anything is found.
"""

import argparse
import collections
import functools
import sys
import warnings

import jax
import numpy as np

import jaxsim as js

DT = 0.02
AT_ONCE = 250
PLAIN_CHANNELS = ("altitude_m", "alpha_rad", "roll_rad", "p_rad_s")

# Derivatives, two engines off the centre line, and wheels that grip.
TWIN = {
    "format": 1,
    "mass": 1800,
    "inertia": {"xx": 4500, "yy": 4000, "zz": 8000, "xz": 200},
    "reference": {"area": 18, "span": 11, "chord": 1.7},
    "coefficients": {
        "CL": {"one": 0.3, "alpha": 4.8, "q": 4, "elevator": 0.4},
        "CD": {"one": 0.03, "alpha*alpha": 1.2},
        "Cm": {"one": 0.03, "alpha": -0.8, "q": -14, "elevator": -1.1},
        "CY": {"beta": -0.6, "rudder": 0.2},
        "Cl": {"beta": -0.1, "p": -0.45, "r": 0.1, "aileron": -0.15},
        "Cn": {"beta": 0.09, "p": -0.04, "r": -0.13, "rudder": -0.08},
    },
    "wings": {
        "wing": {"span": 11, "area": 18, "strips": 2, "mass": 160},
        "tail": {"kind": "stab", "span": 4, "area": 4, "position": [-4.6, 0, 0], "mass": 16},
        "fin": {"kind": "vtail", "span": 1.6, "area": 2, "position": [-4.7, 0, -0.3], "mass": 9},
    },
    "surfaces": {
        name: {"travel_deg": 25, "mixer": {axis: -1}}
        for name, axis in {"aileron": "roll", "elevator": "pitch", "rudder": "yaw"}.items()
    },
    "engines": {
        name: {"thrust": 2500, "position": [1, y, 0]}
        for name, y in {"left": -2, "right": 2}.items()
    },
    "wheels": {
        name: {"position": [x, y, 1], "radius": 0.3}
        for name, (x, y) in {"nose": (2, 0), "left": (-0.4, -1.5), "right": (-0.4, 1.5)}.items()
    },
}
# name: the aircraft, its damage model, and the greatest airspeed at the start in m/s
FAMILIES = {
    "tables": ("f16", "default", 350.0),
    "derivatives on wheels, published damage": (TWIN, "published", 120.0),
    "a lattice": ("vtail_twin", "default", 40.0),
    "derivatives with a lattice's damage": ("tourer", "default", 120.0),
    "lifting surfaces on wheels": ("trainer", "default", 100.0),
}


def _varied(aircraft):
    """The numbers that get a random factor each."""
    sections, aerodynamics = aircraft.sections, aircraft.aerodynamics
    found = [aircraft.reference, sections.area, sections.aero_centre, sections.lift_slope]
    found += [(s.low, s.high, s.rate_limit, s.lag) for s in aircraft.surfaces]
    found += [(e.position, e.rotor_momentum) for e in aircraft.engines]
    found += [aircraft.wheels, sections.cd0]
    if hasattr(aerodynamics, "gains"):
        return jax.tree.leaves([found, aerodynamics.gains])
    return jax.tree.leaves([found, aerodynamics.airfoils[2:]])  # not their unit vectors


def _masses(aircraft):
    """They share one factor, so that the body stays possible."""
    return [aircraft.mass, aircraft.inertia, aircraft.sections.mass, aircraft.sections.inertia]


def _with_ends(rng, low, high, shape):
    """Uniform, but exactly at an end or at 0 three times in ten: there the singularities are."""
    special = rng.choice([low, high, 0.0], shape)
    return np.where(rng.random(shape) < 0.3, special, rng.uniform(low, high, shape))


def _starts(aircraft, rng, count, fastest):
    """Half of them in any attitude and flow. The rest nearly level, on the wheels if it has any."""
    wild = rng.random(count) < 0.5

    def angle(limit):
        return _with_ends(rng, -limit, limit, count) * np.where(wild, 1, 0.03)

    low = rng.uniform(1.2, 3, count) if aircraft.wheels else rng.uniform(0, 300, count)
    return js.make_state(
        aircraft,
        airspeed=_with_ends(rng, 0, fastest, count),
        altitude=np.where(wild, _with_ends(rng, 0, 20_000, count), low),
        **{name: angle(np.pi) for name in ("alpha", "roll", "yaw")},
        **{name: angle(np.pi / 2) for name in ("beta", "pitch")},
        rates=[angle(5.0) for _ in range(3)],
        throttle=_with_ends(rng, 0, 1, count),
    )


@jax.jit
@functools.partial(jax.vmap, in_axes=(None, 0, None))
def _strikes(aircraft, key, latest):
    return js.random_events(aircraft, key, latest=latest, control_failure=0.6, most_jam=1.0)


def _events(aircraft, rng, count, duration):
    """A strike and a dropped store, each at its own time."""
    keys = jax.random.split(jax.random.key(rng.integers(2**31)), count)
    store = {
        "type": "structural_change",
        "time": _with_ends(rng, 0, duration, count),
        "mass_delta_kg": float(aircraft.mass) * rng.uniform(-0.1, 0.1, count),
        "cg_shift_m": rng.normal(0, 0.05, (count, 3)),
    }
    dropped = js.make_events(aircraft, [store])
    strikes = _strikes(aircraft, keys, duration)
    return jax.tree.map(lambda *parts: np.concatenate(parts, 1), strikes, dropped)


def draw(aircraft, rng, count, steps, fastest):
    """All that differs between `count` flights: what is differentiated, and the rest."""

    def factor(shape):
        return np.exp(rng.uniform(np.log(0.5), np.log(2), (count, *shape)))

    def stick(low):
        held = _with_ends(rng, low, 1, (count, steps))
        return np.take_along_axis(held, np.arange(steps) // rng.integers(1, 100, (count, 1)), 1)

    sections = zip(aircraft.sections.names, aircraft.sections.kinds, strict=True)
    loss = {
        name: _with_ends(rng, 0, 1, count) * (rng.random(count) < 0.3)
        for name, kind in sections
        if kind != "fuselage"
    }
    inputs = {
        "state": _starts(aircraft, rng, count, fastest),
        "stick": {"throttle": stick(0)} | {axis: stick(-1) for axis in ("roll", "pitch", "yaw")},
        "damage": js.make_damage(aircraft, loss),
        "events": _events(aircraft, rng, count, steps * DT),
        "weight": factor(()),
    }
    setting = {
        "factors": [factor(leaf.shape) for leaf in _varied(aircraft)],
        "wind": _with_ends(rng, -15, 15, (count, 3)) * [1, 1, 0],
        "turbulence": _with_ends(rng, 0, 5, count),
        "seed": rng.integers(2**31, size=count),
    }
    return jax.device_get((inputs, setting))


def fly(aircraft, inputs, setting, plain):
    """A number that depends on every channel at every saved time, and the flight."""
    factors = dict(zip(map(id, _varied(aircraft)), setting["factors"], strict=True))
    factors |= dict.fromkeys(map(id, _masses(aircraft)), inputs["weight"])
    aircraft = jax.tree.map(lambda x: x * factors[id(x)] if id(x) in factors else x, aircraft)
    air = js.make_environment(
        wind=setting["wind"], turbulence=setting["turbulence"], key=jax.random.key(setting["seed"])
    )
    flight = js.rollout(
        aircraft,
        inputs["state"],
        js.make_controls(aircraft, **inputs["stick"]),
        damage=inputs["damage"],
        events=inputs["events"],
        environment=js.make_environment(runway=False) if plain else air,
        steps=len(inputs["stick"]["roll"]),
        dt=DT,
        save_every=10,
        integrator="euler" if plain else "rk4",
    )
    return sum(flight[name].mean() for name in (PLAIN_CHANNELS if plain else flight)), flight


def _program(plain):
    gradient = jax.grad(functools.partial(fly, plain=plain), 1, has_aux=True)
    options = {"xla_backend_optimization_level": 0} if plain else None
    return jax.jit(jax.vmap(gradient, (None, 0, 0)), compiler_options=options)


def _finite(tree):
    """For each flight, whether all its numbers are."""
    rows = [np.isfinite(leaf).reshape(len(leaf), -1) for leaf in jax.tree.leaves(tree)]
    return np.concatenate(rows, 1).all(1)


def soak(family, flights, steps, seed=0, plain=False):
    """Counts of how the flights ended, and of those with something non-finite.

    A `plain` soak is quick to compile: Euler, calm air, no wheels, four channels' gradient.
    """
    source, damage_model, fastest = FAMILIES[family]
    aircraft = js.load_aircraft(source, damage_model=damage_model)
    rng, counts = np.random.default_rng(seed), collections.Counter()
    fly_and_differentiate = _program(plain)
    for done in range(0, flights, AT_ONCE):
        drawn = draw(aircraft, rng, min(AT_ONCE, flights - done), steps, fastest)
        gradient, flight = jax.device_get(fly_and_differentiate(aircraft, *drawn))
        counts.update(js.Status(code).name.lower() for code in flight.status)
        counts["bad values"] += int((~_finite(flight)).sum())
        bad, flagged = ~_finite(gradient), flight.status == js.Status.NOT_FINITE
        counts["bad gradients, flagged"] += int((bad & flagged).sum())
        counts["bad gradients, not flagged"] += int((bad & ~flagged).sum())
    return counts


def main():
    import laws  # beside this script

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in {"flights": 10_000, "steps": 500, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "alpha is beyond")  # tail first, on purpose
    faults = 0
    batches = np.array_split(np.arange(-(-options.flights // AT_ONCE)), len(FAMILIES))
    for family, own in zip(FAMILIES, batches, strict=True):
        counts = soak(family, len(own) * AT_ONCE, options.steps, options.seed)
        print(f"{family}: {dict(sorted(counts.items()))}", flush=True)
        faults += counts["bad values"] + counts["bad gradients, not flagged"]
    faults += laws.report(laws.every_aircraft(), options.flights, options.seed)
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
