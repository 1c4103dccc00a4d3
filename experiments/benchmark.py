"""Speed beside the peers, in float32 with RK4, each aircraft with its own event.

    pip install jsbsim && pip install --no-deps jax-f16 tensoraerospace
    python experiments/benchmark.py [PART ...]

The parts are million, peers, features, trims, environments, simulator, calls, and on a GPU large.
Run it while nothing else runs. It prints the tables of docs/speed.md, and `peers` draws speed.png
in the present folder.
"""

import json
import os
import platform
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import accuracy
import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import peers
from matplotlib.figure import Figure

import jaxsim as js
import jaxsim.envs
from jaxsim import learn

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


def draw(results, step_rates):
    figure = Figure(figsize=(12, 4.2), layout="constrained")
    speed, error = figure.subplots(1, 2)
    sizes = {name: count for name, (count, _, gradient) in peers.JOBS.items() if not gradient}
    for name, result in results.items():
        speed.loglog(list(sizes.values()), [result[job][0] for job in sizes], "o-", label=name)
    speed.set(xlabel="aircraft", ylabel="RK4 steps per second", title="Speed")

    errors = accuracy.errors()
    table(("Error, m, at dt", *map(str, accuracy.STEPS)), ((k, *row) for k, row in errors.items()))
    for name, row in errors.items():
        cost = 1e6 / np.array(accuracy.STEPS) / step_rates.get(name, step_rates["one evaluation"])
        error.loglog(cost, row, "o-", label=name)
        if name == "rk4":
            default = accuracy.STEPS.index(peers.DT)
            error.plot(cost[default], row[default], "ko", fillstyle="none", ms=12, label="default")
    error.set(
        xlabel="µs per second flown, in a batch",
        ylabel=f"error of position after {accuracy.DURATION:g} s, m",
        title=f"Error against cost, at dt of {max(accuracy.STEPS)} to {min(accuracy.STEPS)} s",
    )
    for axes in (speed, error):
        axes.grid(alpha=0.3)
    speed.legend()
    error.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    error.set_xticks([1, 3, 10, 30, 100], ["1", "3", "10", "30", "100"])
    error.tick_params(which="minor", labelbottom=False)
    figure.savefig("speed.png", dpi=90)


def against_peers():
    alone = subprocess.run(
        [sys.executable, peers.__file__], env=PLAIN_ENVIRONMENT, capture_output=True, check=True
    )
    stock, f16 = json.loads(alone.stdout), js.load_aircraft("f16")

    ours = {name: flights(f16, 150.0, *job) for name, job in peers.JOBS.items()}

    def rows():
        for name, (rate, compiling) in ours.items():
            (theirs, their_compiling), tuned = stock[name], peers.jax_f16(*peers.JOBS[name])[0]
            yield name, rate, theirs, rate / theirs, rate / tuned, compiling, their_compiling

    header = ("Steps/s", "jaxsim", "jax-f16", "ratio", "ratio if it has our flags")
    table((*header, "compile, s", "jax-f16's, s"), rows())
    batch = "batch of 10,000"
    euler = flights(f16, 150.0, *peers.JOBS[batch], integrator="euler")[0]
    draw({"jaxsim": ours, "jax-f16": stock}, {"rk4": ours[batch][0], "one evaluation": euler})
    others = (("JSBSim", peers.jsbsim_steps()), ("TensorAeroSpace", peers.tensoraerospace_steps()))
    table(("One aircraft", "steps/s"), others)


def large():
    """The batches that a GPU is for."""
    f16 = js.load_aircraft("f16")
    jobs = {f"batch of {count:,}": (count, 500, False) for count in (4096, 65_536, 1_048_576)}
    jobs["gradient of a batch of 65,536"] = (65_536, 100, True)

    def rows():
        for name, job in jobs.items():
            rate, compiling = flights(f16, 150.0, *job)
            theirs, their_compiling = peers.jax_f16(*job)
            yield name, rate, theirs, rate / theirs, compiling, their_compiling

    table(("Steps/s", "jaxsim", "jax-f16", "ratio", "compile, s", "jax-f16's, s"), rows())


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
    }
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


def environments(count=1024, actions=100):
    f16 = js.load_aircraft("f16")
    task = learn.make_task(f16)

    def rate(env):
        still = np.zeros(env.action_space.shape, np.float32)

        def episode():
            env.reset(seed=0)
            return len([env.step(still) for _ in range(actions)])

        return actions / peers.best_seconds(episode)

    single = rate(gymnasium.make("jaxsim/Recover-v0", task=task)) * task.cockpit.interval
    theirs = peers.jsbsim_environment(len(task.observation_names), task.substeps)
    theirs *= task.cockpit.interval
    table(("Seconds flown per second", "jaxsim", "JSBSim"), [("one environment", single, theirs)])

    vector = rate(gymnasium.make_vec("jaxsim/Recover-v0", count, task=task)) * count * task.substeps
    air = js.make_environment(turbulence="light", key=jax.random.split(jax.random.key(0), count))
    batches = {
        "with the task's turbulence and autopilot": {"environment": air, "piloted": True},
        "hands off in still air": {},
    }
    rates = {name: flights(f16, 150.0, count, 500, **more)[0] for name, more in batches.items()}
    header = ("Physics steps/s", "`rollout_batch`", "vector environment", "share")
    table(header, ((name, batch, vector, vector / batch) for name, batch in rates.items()))


def _process(*arguments):
    return subprocess.check_output([sys.executable, *arguments], env=PLAIN_ENVIRONMENT)


def calls():
    """Each interface as it is called from plain Python or a shell."""
    f16 = js.load_aircraft("f16")
    point, events = js.trim(f16, 150.0, 3000.0), strike(f16, 10.0, 1.0)
    folder, numbers = tempfile.TemporaryDirectory(), np.random.default_rng(0)

    def fly(**more):
        airspeed, duration, when = numbers.uniform((130, 15, 1), (220, 25, 10))
        event = {"time": when, "type": "section_loss", "section": "left_tip", "loss_fraction": 0.5}
        start = {"airspeed": airspeed, "altitude": 3000}
        content = {"aircraft": "f16", "start": start, "duration": duration, "events": [event]}
        path = Path(folder.name) / "scenario.json"
        path.write_text(json.dumps(content | more))
        _process("-m", "jaxsim", "fly", str(path), "--out", str(path.with_suffix(".csv")))

    start = (f16, point.state, point.controls)
    jobs = {
        "`make_events`": lambda: strike(f16, 3.0, 0.5),
        "`trim`": lambda: js.trim(f16, 140.0, 3000.0),
        "`make_autopilot`": lambda: js.make_autopilot(f16, point),
        "`step`": lambda: js.step(*start),
        "`rollout` of 2,000 steps": lambda: js.rollout(*start, events=events, steps=2000),
        "starting JAX and making one array": lambda: _process(
            "-c", "import jax; jax.numpy.zeros(1)"
        ),
        "`jaxsim fly` again, with other numbers": fly,
        "the same with the autopilot": lambda: fly(pilot="autopilot"),
    }
    table(("Call", "ms"), ((name, 1000 * peers.best_seconds(job, 4)) for name, job in jobs.items()))


def simulator(calls=2000):
    """At 50 Hz, with every channel read back."""
    f16 = js.load_aircraft("f16")
    point = js.trim(f16, 150.0, 3000.0)
    flying = js.Simulator(f16, point.state, steps=2)
    trimmed = flying.vector(point.controls)
    empty = jax.jit(lambda x: x)
    zero = jnp.zeros(1)

    def microseconds(call):
        return 1e6 * peers.best_seconds(lambda: sum(call() is None for _ in range(calls))) / calls

    rows = [
        ("`Simulator.step`", microseconds(lambda: flying.step(trimmed))),
        ("an empty jitted call", microseconds(lambda: empty(zero))),
        ("JSBSim", 1e6 / peers.jsbsim_environment(len(flying.channels), 2)),
    ]
    table(("Two steps from Python", "µs"), rows)


def million(count=1_000_000):
    """It runs first, so that the process's peak memory is its own."""
    f16, steps = js.load_aircraft("f16"), 50 if jax.default_backend() == "cpu" else 1000
    point = js.trim(f16, 150.0, 3000.0)
    events = strike(f16, np.linspace(0, steps * peers.DT, count), np.linspace(0, 1, count))

    def fly(integrator):
        options = {"steps": steps, "save_every": steps, "integrator": integrator}
        options |= {"channels": ["time_s"]}
        return js.rollout_batch(f16, point.state, point.controls, events=events, **options).state

    def rows():
        for name in ("rk4", "euler"):
            rate = count * steps / peers.best_seconds(lambda name=name: fly(name), 2)
            yield name, rate, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9

    table(("A million aircraft", "steps/s", "peak memory on the host, GB"), rows())


if __name__ == "__main__":
    js.configure(cache=False)
    device = jax.devices()[0].device_kind
    print(f"JAX {jax.__version__}, {jax.device_count()} × {device}, {platform.platform()}")
    parts = {"million": million, "peers": against_peers} | {
        part.__name__: part for part in (features, trims, environments, simulator, calls)
    }
    if jax.default_backend() != "cpu":
        parts["large"] = large
    for part in sys.argv[1:] or parts:
        parts[part]()
