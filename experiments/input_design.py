"""Design a multisine for the F-16's section losses, and see the intervals narrow.

    python experiments/input_design.py [--plot inputs.png]

Both inputs keep each surface within 5 % of its travel and the load within 0.5 g. Each is flown
for 30 s with 0.2 of every section lost, and `fit` then frees all twelve at once.
"""

import argparse
from pathlib import Path

import jax
import numpy as np
from matplotlib.figure import Figure

import jaxsim as js

STEPS, LOSS, GRAVITY = 3000, 0.2, 9.80665


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    js.configure()
    f16 = js.load_aircraft("f16")
    point = js.trim(f16, airspeed=150.0, altitude=3000.0)
    pilot, sections = js.make_autopilot(f16, point), f16.sections.names[:-1]
    design = js.design_inputs(f16, point, pilot, load=0.5)
    inputs = {
        "usual": js.make_inputs(f16, [{"type": "multisine"}], steps=STEPS),
        "designed": design.excitation(STEPS),
    }
    damage = js.make_damage(f16, dict.fromkeys(sections, LOSS))
    free = [f"damage.section_loss.{name}" for name in sections]
    figure, widths = Figure(figsize=(12, 8), layout="constrained"), {}
    grid = figure.subplots(len(design.harmonics) + 1, sharex=True)
    for label, excitation in inputs.items():
        intact, damaged = (
            js.rollout(f16, point.state, pilot, steps=STEPS, excitation=excitation, damage=each)
            for each in (js.make_damage(f16), damage)
        )
        load = np.asarray(intact["az_m_s2"] - intact["az_m_s2"][0]) / GRAVITY
        found = js.fit(f16, js.measure(f16, damaged, jax.random.key(0)), free, test=[]).parameters
        widths[label] = np.array([each.high - each.low for each in found.values()])
        covered = sum(each.low <= LOSS <= each.high for each in found.values())
        peak = np.degrees(max(np.abs(x).max() for x in excitation.surfaces.values()))
        print(f"{label}: peaks {np.abs(load).max():.2f} g and {peak:.2f}°; {covered} of 12 covered")
        curves = {f"{name}, °": np.degrees(x) for name, x in excitation.surfaces.items()}
        for axes, (name, curve) in zip(grid, (curves | {"load, g": load}).items(), strict=True):
            axes.plot(intact["time_s"], curve, label=label, linewidth=1)
            axes.set_ylabel(name)

    print(f"{'width of the 95 % interval':28}{'usual':>8}{'designed':>10}{'predicted ratio':>17}")
    for name, key, usual, designed in zip(sections, free, *widths.values(), strict=True):
        predicted = design.spread[key] / design.spread_before[key]
        print(f"{name:28}{usual:8.4f}{designed:10.4f}{predicted:17.2f}")
    ratio = np.exp(np.log(widths["designed"] / widths["usual"]).mean())
    print(f"The designed input's intervals are {ratio:.2f} times as wide (geometric mean).")
    if options.plot:
        figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
        grid[-1].set_xlabel("time, s")
        figure.savefig(options.plot)


if __name__ == "__main__":
    main()
