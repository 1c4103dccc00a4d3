"""Speed beside the peers, in float32 with RK4, each aircraft with its own event.

    pip install jsbsim gymnasium && pip install --no-deps jax-f16 tensoraerospace
    python experiments/benchmark.py [peers] [features] [trims] [calls]

Run it while nothing else runs. It prints the tables of docs/speed.md.
"""

import json
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import peers

import jaxsim as js

PLAIN_ENVIRONMENT = dict(os.environ)


def table(header, rows):
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print(
            "| " + " | ".join(f"{x:.3g}" if isinstance(x, float) else x for x in row) + " |",
            flush=True,
        )


def strike(aircraft, when, size):
    event = {"type": "section_loss", "section": aircraft.sections.names[2]}
    return js.make_events(aircraft, [event | {"time": when, "loss_fraction": size}])


def flights(aircraft, airspeed, count, steps, differentiated=False, piloted=False, **options):
    """Steps per second and seconds to compile, inside the caller's own `jit`."""
    point = js.trim(aircraft, airspeed, 3000.0)
    controls = js.make_autopilot(aircraft, point) if piloted else point.controls
    fly, options = js.rollout if count == 1 else js.rollout_batch, {"save_every": steps} | options

    def job(when, size):
        flight = fly(
            aircraft,
            point.state,
            controls,
            events=strike(aircraft, when, size),
            steps=steps,
            **options,
        )
        if options["save_every"] < steps:
            return flight
        return sum(leaf.sum() for leaf in jax.tree.leaves(flight.state.motion))

    when, size = (jnp.linspace(*span, count).squeeze() for span in ((1.0, 4.0), (0.3, 0.05)))
    return peers.measured(
        jax.grad(job, (0, 1)) if differentiated else job, (when, size), count * steps
    )


def against_peers():
    alone = subprocess.run(
        [sys.executable, peers.__file__], env=PLAIN_ENVIRONMENT, capture_output=True, check=True
    )
    stock, f16 = json.loads(alone.stdout), js.load_aircraft("f16")

    def rows():
        for name, job in peers.JOBS.items():
            (ours, compiling), (tuned, their_compiling) = (
                flights(f16, 150.0, *job),
                peers.jax_f16(*job),
            )
            theirs = stock[name][0]
            yield name, ours, theirs, ours / theirs, tuned, ours / tuned, compiling, their_compiling

    header = ("Steps/s", "jaxsim", "jax-f16", "ratio", "jax-f16, our flags", "ratio")
    table((*header, "compile, s", "jax-f16's, s"), rows())
    others = (("JSBSim", peers.jsbsim_steps()), ("TensorAeroSpace", peers.tensoraerospace_steps()))
    table(("One aircraft", "steps/s"), others)


def with_strips(count):
    wing = {"span": 10, "area": 16, "strips": (count - 2) // 2, "zero_lift_deg": -3, "cd0": 0.02}
    behind = {"cd0": 0.02, "position": [-5.5, 0, 0], "lift_slope": 4}
    tail = behind | {"kind": "stab", "area": 3, "controls": {"tail": 1}}
    return js.load_aircraft(
        {
            "format": 1,
            "mass": 500,
            "inertia": {"xx": 1500, "yy": 2000, "zz": 2500},
            "wings": {"wing": wing},
            "sections": {"tail": tail, "fin": behind | {"kind": "vtail", "area": 1.5}},
            "surfaces": {"tail": {"travel_deg": 10, "mixer": {"pitch": -1}}},
            "engines": {"engine": {"thrust": 2000}},
        }
    )


def features():
    f16, trainer, world = js.load_aircraft("f16"), js.load_aircraft("trainer"), js.make_environment
    cases = {
        "F-16": (f16, 150.0, {}),
        "F-16, Euler": (f16, 150.0, {"integrator": "euler"}),
        "F-16, every channel at every tenth step": (f16, 150.0, {"save_every": 10}),
        "F-16, autopilot": (f16, 150.0, {"piloted": True}),
        "F-16, steady wind": (f16, 150.0, {"environment": world(wind=(5, 5, 0))}),
        "F-16, turbulence": (
            f16,
            150.0,
            {"environment": world(turbulence="light", key=jax.random.key(0))},
        ),
        "tourer": (js.load_aircraft("tourer"), 55.0, {}),
        "trainer": (trainer, 50.0, {}),
        "trainer, `runway=False`": (trainer, 50.0, {"environment": world(runway=False)}),
    } | {f"{count} strips": (with_strips(count), 50.0, {}) for count in (4, 12, 40, 100)}
    rows = (
        (
            name,
            *(
                flights(aircraft, speed, count, steps, **options)[0]
                for count, steps in ((1, 2000), (4096, 500))
            ),
        )
        for name, (aircraft, speed, options) in cases.items()
    )
    table(("Steps/s", "one aircraft", "batch of 4,096"), rows)


def trims(count=10_000):
    f16 = js.load_aircraft("f16")
    damage = jax.vmap(lambda key: js.random_damage(f16, key))(
        jax.random.split(jax.random.key(0), count)
    )
    airspeed = jnp.linspace(130, 220, count)
    found = float(js.trim(f16, airspeed, 3000.0, damage).converged.mean())
    ours = count / peers.best_seconds(lambda: js.trim(f16, airspeed, 3000.0, damage), 3)
    theirs, succeeded = peers.jsbsim_trims()
    rows = [
        ("jaxsim, random damage", ours, found, ours / theirs),
        ("JSBSim, intact", theirs, succeeded, 1.0),
    ]
    table(("Level trim", "trims/s", "share trimmed", "ratio"), rows)


def calls():
    """Each interface as it is called from plain Python or a shell."""
    f16 = js.load_aircraft("f16")
    point, events = js.trim(f16, 150.0, 3000.0), strike(f16, 10.0, 1.0)
    command = [sys.executable, "-m", "jaxsim", "fly", "wing-strike-left-tip"]
    jobs = {
        "`trim`": lambda: js.trim(f16, 140.0, 3000.0),
        "`step`": lambda: js.step(f16, point.state, point.controls),
        "`rollout` of 2,000 steps": lambda: js.rollout(
            f16, point.state, point.controls, events=events, steps=2000
        ),
        "`jaxsim fly`, compiled before": lambda: subprocess.check_output(
            command, env=PLAIN_ENVIRONMENT
        ),
    }
    table(("Call", "ms"), ((name, 1000 * peers.best_seconds(job, 4)) for name, job in jobs.items()))


if __name__ == "__main__":
    js.configure(cache=False)
    print(f"JAX {jax.__version__} on {jax.devices()}")
    parts = {"peers": against_peers, "features": features, "trims": trims, "calls": calls}
    for part in sys.argv[1:] or parts:
        parts[part]()
