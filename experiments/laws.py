"""Laws that need no reference, over random damage, flows, rates and control angles.

    python experiments/laws.py [--cases 20000] [--seed 0] [AIRCRAFT ...]

It takes the bundled aircraft and those in docs/own-aircraft.md, unless others are named. Each
must be its own mirror image. The exit status is 1 if a law is broken.
"""

import argparse
import re
import sys
import warnings
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import ruamel.yaml

import jaxsim as js

ROOT = Path(__file__).parents[1]
MIRROR = np.array([1, -1, 1, -1, 1, -1])
ROUNDING = 1e-9
CHUNK = 256


def every_aircraft():
    """By name, what `load_aircraft` takes."""
    found = {path.stem: path.stem for path in sorted((ROOT / "geometry").glob("*.yaml"))}
    manual = (ROOT / "docs" / "own-aircraft.md").read_text("utf-8")
    for name, text in re.findall(r"```yaml\n# (\S+)\.yaml\n(format:.*?)```", manual, re.DOTALL):
        found[name] = ruamel.yaml.YAML(typ="safe").load(text)
    return found


@jax.jit
def _tunnel(aircraft, damage, cases):
    def one(case):
        loss, alpha, beta, rates, angles = case
        own = jax.tree.map(lambda leaf: loss if leaf is damage.section_loss else leaf, damage)
        surfaces = dict(zip(aircraft.surface_names, angles, strict=True))
        point = {"airspeed": 50.0, "alpha": alpha, "beta": beta, "surfaces": surfaces}
        return jnp.array(js.coefficients(aircraft, own, rates=tuple(rates), **point))

    return jax.vmap(one)(cases)


class Tunnel:
    """One compiled program for an aircraft's six coefficients. Rates are p·b/2V and so on."""

    def __init__(self, aircraft):
        self.aircraft = aircraft
        self.intact = js.make_damage(aircraft)
        _, span, chord = map(float, aircraft.reference)
        self.per_rate = 2 * 50.0 / np.array([span, chord, span])

    def __call__(self, loss, alpha, beta=0.0, rates=0.0, angles=0.0):
        shape = np.broadcast_shapes(np.shape(loss)[:-1], np.shape(alpha))
        tails = (np.shape(loss)[-1:], (), (), (3,), (len(self.aircraft.surfaces),))
        given = zip((loss, alpha, beta, rates * self.per_rate, angles), tails, strict=True)
        cases = [np.broadcast_to(x, shape + tail).reshape(-1, *tail) * 1.0 for x, tail in given]
        count = len(cases[0])
        chunks = np.arange(-(-count // CHUNK) * CHUNK).reshape(-1, CHUNK) % count
        found = [_tunnel(self.aircraft, self.intact, [x[rows] for x in cases]) for rows in chunks]
        return np.concatenate(found)[:count].reshape(*shape, 6)


def drag(found, alpha, beta=0.0):
    along = np.cos(alpha) * found[..., 0] + np.sin(alpha) * found[..., 2]
    return -(np.cos(beta) * along + np.sin(beta) * found[..., 1])


def lift(found, alpha):
    return np.sin(alpha) * found[..., 0] - np.cos(alpha) * found[..., 2]


def _random_loss(aircraft, rng, count, kinds=("wing", "stab", "vtail", "control")):
    shape = (count, len(aircraft.sections.names))
    size = np.where(rng.random(shape) < 0.4, 1.0, rng.random(shape))
    return size * (rng.random(shape) < rng.random((count, 1))) * aircraft.sections.of_kind(*kinds)


def _random_angles(aircraft, rng, count):
    low, high = np.array([(surface.low, surface.high) for surface in aircraft.surfaces]).T
    return rng.uniform(low, high, (count, len(low)))


def _other_side(name):
    return re.sub("left|right", lambda side: "left" if side[0] == "right" else "right", name)


def _all_round(tunnel, rng, count):
    aircraft = tunnel.aircraft
    loss = _random_loss(aircraft, rng, count)
    size = rng.choice([0.1, 1], count)
    alpha = rng.uniform(-np.pi, np.pi, count) * size
    beta = rng.uniform(-np.pi / 2, np.pi / 2, count) * size
    rates = rng.normal(size=(count, 3)) * rng.choice([0.01, 0.1, 1], (count, 1))
    angles = _random_angles(aircraft, rng, count)
    still = tunnel(loss, alpha, beta, angles=angles)
    turning = tunnel(loss, alpha, beta, rates, angles)
    power = 2 * (turning[:, 3:] * rates).sum(-1) - drag(turning, alpha, beta)
    near = tunnel(np.abs(loss - 1e-9), alpha + 1e-9, beta, angles=angles)
    ends = [tunnel(loss, end, beta, rates, angles) for end in (np.pi - 1e-9, 1e-9 - np.pi)]
    anything_left = ((1 - loss) * np.asarray(aircraft.sections.cd0)).any(-1)
    return {
        "drag is positive": (drag(still, alpha, beta) > 0) | ~anything_left,
        "energy never rises": power <= ROUNDING,
        "forces are bounded": np.abs(still[:, :3]).max(-1) < 4,
        "nothing jumps": np.abs(near - still).max(-1) < 1e-5,
        "nothing jumps tail first": np.abs(ends[0] - ends[1]).max(-1) < 1e-5,
    }


def _best_glide(tunnel, rng, count):
    alpha = np.radians(np.arange(-2, 14, 0.5))
    loss = _random_loss(tunnel.aircraft, rng, count // 8, ["wing"])
    loss[0] = 0
    found = tunnel(loss[:, None], alpha)
    best = (lift(found, alpha) / drag(found, alpha)).max(-1)
    wingless = (loss == tunnel.aircraft.sections.of_kind("wing")).all(-1)  # a tail is no glider
    return {"wing loss never improves the best glide": (best <= best[0] + ROUNDING) | wingless}


def _gone(tunnel, rng, count):
    """With every wing, tail and fin gone, only a surface on the fuselage can do anything."""
    aircraft = tunnel.aircraft
    loss = 1.0 * aircraft.sections.of_kind("wing", "stab", "vtail")
    alpha = rng.uniform(-0.3, 0.3, count // 8)
    angles = _random_angles(aircraft, rng, len(alpha))
    angles *= ["brake" not in name for name in aircraft.surface_names]
    moved = tunnel(loss, alpha, angles=angles) - tunnel(loss, alpha)
    return {"a part that is gone does nothing": np.abs(moved).max(-1) < ROUNDING}


def _mirrored(tunnel, rng, count):
    aircraft = tunnel.aircraft
    names = aircraft.sections.names
    loss = _random_loss(aircraft, rng, count)
    alpha = rng.uniform(-np.pi, np.pi, count) * rng.choice([0.1, 1], count)
    rates = rng.normal(0, 0.03, (count, 3))
    one = tunnel(loss, alpha, rates=rates)
    twins = [names.index(_other_side(name)) for name in names]
    other = tunnel(loss[:, twins], alpha, rates=rates * MIRROR[3:])
    error = np.abs(other - one * MIRROR).max(-1)
    return {"mirrored damage mirrors the loads": error < 1e-7}


def _below_the_stall(tunnel, rng, count):
    aircraft = tunnel.aircraft
    loss = _random_loss(aircraft, rng, count // 4)
    loss[0] = 0
    alpha = rng.uniform(0, 0.08, len(loss))
    level = tunnel(loss, alpha)
    rates = 1e-4 * np.eye(3)
    damping = [(tunnel(loss, alpha, rates=rates[n]) - level)[:, 3 + n] / 1e-4 for n in range(3)]
    wing_loss = _random_loss(aircraft, rng, len(loss), ["wing"])
    lifts = [lift(tunnel(each, alpha + 0.05), alpha + 0.05) for each in (wing_loss, 0 * loss)]
    return {
        # A bare fuselage can drive a rate a little, as slender-body theory has it.
        "rates are damped": np.all([each < -0.05 * each[0] for each in damping], 0),
        "wing loss never adds lift": lifts[0] <= lifts[1] + ROUNDING,
    }


def broken_laws(aircraft, cases, seed=0):
    """By law, the number of cases that break it. It needs float64."""
    tunnel = Tunnel(aircraft)
    rng = np.random.default_rng(seed)
    groups = (_all_round, _best_glide, _gone, _mirrored, _below_the_stall)
    return {
        law: int((~holds).sum())
        for group in groups
        for law, holds in group(tunnel, rng, cases).items()
    }


def report(sources, cases, seed):
    """Prints what is broken, and returns how many cases break a law."""
    faults = 0
    with jax.enable_x64():
        for name, source in sources.items():
            broken = broken_laws(js.load_aircraft(source), cases, seed)
            found = {law: count for law, count in broken.items() if count}
            print(f"{name}: {found or f'all {len(broken)} laws hold'}", flush=True)
            faults += sum(found.values())
    return faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("aircraft", nargs="*")
    parser.add_argument("--cases", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "alpha is beyond")
    known = every_aircraft()
    chosen = {name: known.get(name, name) for name in options.aircraft} or known
    sys.exit(1 if report(chosen, options.cases, options.seed) else 0)
