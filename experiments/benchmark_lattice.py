"""The lattice's speed: beside AVL, beside strips that do not feel each other, and up to its limit.

    pip install optvl
    python experiments/benchmark_lattice.py [derivatives] [flights] [growth]

Everything runs on one core in float32, as AVL does in float64, and is timed by CPU time.
"""

import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import jaxsim as js

sys.path.insert(0, str(Path(__file__).parents[1]))
from experiments.avl import avl_figures, avl_solver
from experiments.layouts import LAYOUTS, as_avl, with_strips

CONVENTIONAL = LAYOUTS["conventional"]
HEAVY = {"mass": 12, "inertia": {"xx": 3, "yy": 2.6, "zz": 5.2}}


def seconds(call, repeats=3):
    def once():
        start = time.process_time()
        jax.block_until_ready(call())
        return time.process_time() - start

    return min(once() for _ in range(repeats))


def compiled(function, *arguments):
    """Seconds a call, seconds to compile, and MB of working memory."""
    start = time.process_time()
    program = jax.jit(function).lower(*arguments).compile()
    compiling = time.process_time() - start
    memory = program.memory_analysis().temp_size_in_bytes / 1e6
    return seconds(lambda: program(*arguments)), compiling, memory


def row(*cells):
    print("| " + " | ".join(f"{x:.3g}" if isinstance(x, float) else str(x) for x in cells) + " |")


def header(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def _many_derivatives(content, count):
    aircraft = js.load_aircraft(content)
    losses = np.random.default_rng(0).uniform(0, 0.6, (count, 4))

    def one(loss):
        names = ("left_wing", "right_wing", "left_tail", "fin")
        damage = js.make_damage(aircraft, dict(zip(names, loss, strict=True)))
        return js.derivatives(aircraft, damage, alpha=0.07)

    return compiled(lambda losses: jax.lax.map(one, losses, batch_size=250), losses)


def derivatives(count=10_000):
    """AVL's time is that of its solution alone, without reading each shape."""
    ours = count / _many_derivatives(CONVENTIONAL, count)[0]
    header("Damaged aircraft", "vortices", "Cm_elevator", "aircraft/s", "jaxsim's ratio")
    found = js.derivatives(js.load_aircraft(CONVENTIONAL), alpha=np.radians(4))
    row("jaxsim", 48, float(found["Cm_elevator"]), ours, 1.0)
    for mesh in ((2, 8), (4, 12), (8, 16), (16, 24)):
        solvers = [avl_solver(as_avl(CONVENTIONAL, {"left_wing": x}, mesh)) for x in (0.7, 0.8, 1)]
        times = [seconds(lambda each=each: avl_figures(each), 1) for each in solvers]
        power = avl_figures(solvers[-1])["Cm_elevator"]
        row("AVL", solvers[-1].get_mesh_size(), power, 1 / min(times), ours * min(times))


def as_strips(content):
    """The same sections listed by hand, so that each flies alone."""
    aircraft = jax.device_get(js.load_aircraft(content))
    parts = aircraft.sections
    airfoils = aircraft.aerodynamics.airfoils
    sections = {
        name: {
            "kind": parts.kinds[n],
            "position": parts.aero_centre[n].tolist(),
            "area": parts.area[n].item(),
            "lift_slope": parts.lift_slope[n].item(),
            "span_axis": [0, airfoils.down.z[n].item(), -airfoils.down.y[n].item()],
            "zero_lift_deg": np.degrees(airfoils.zero_lift[n]).item(),
            "controls": {key: x[n].item() for key, x in airfoils.incidence_per_angle.items()},
        }
        for n, name in enumerate(parts.names[:-1])
    }
    return content | {"wings": {}, "sections": sections}


def _flights(content, elevator, count=1024, steps=1000):
    aircraft = js.load_aircraft(content | HEAVY)
    start = js.make_state(aircraft, airspeed=22, altitude=1000, alpha=0.04, pitch=0.04)
    controls = js.make_controls(aircraft, surfaces={"elevator": elevator})

    def fly(when, size):
        strike = {"type": "section_loss", "section": aircraft.sections.names[1]}
        events = js.make_events(aircraft, [strike | {"time": when, "loss_fraction": size}])
        flown = js.rollout_batch(
            aircraft, start, controls, events=events, steps=steps, save_every=steps
        )
        return flown.state.velocity

    taken, compiling, _ = compiled(fly, jnp.linspace(1, 4, count), jnp.linspace(0.01, 0.1, count))
    return 1e9 * taken / (count * steps), compiling


def flights():
    header("Sections", "flow", "lattice, ns a step", "strips", "ratio", "compile, s", "strips'")
    cases = [(1, "attached"), (4, "attached"), (4, "stalled"), (18, "attached"), (48, "attached")]
    for strips, flow in cases:
        content = with_strips(CONVENTIONAL, strips)
        elevator = -0.34 if flow == "stalled" else -0.03
        ours, theirs = (_flights(each, elevator) for each in (content, as_strips(content)))
        row(2 * strips + 3, flow, ours[0], theirs[0], ours[0] / theirs[0], ours[1], theirs[1])


def growth():
    header("Lattice strips", "ms an aircraft", "compile, s", "working memory, MB")
    for strips, count in ((6, 500), (34, 250), (154, 16), (314, 16)):
        content = with_strips(CONVENTIONAL, 1)
        content["wings"]["wing"]["lattice_strips"] = strips
        taken, compiling, memory = _many_derivatives(content, count)
        row(2 * strips + 12, 1000 * taken / count, compiling, memory)


if __name__ == "__main__":
    js.configure(cores=1, cache=False)
    jobs = {job.__name__: job for job in (derivatives, flights, growth)}
    for name in sys.argv[1:] or jobs:
        jobs[name]()
