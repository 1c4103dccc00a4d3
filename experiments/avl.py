"""The lattice against AVL (Drela and Youngren, through the `optvl` package), whole and damaged.

    pip install optvl
    python experiments/avl.py [--all] [--strips 1]

It prints each layout's worst figures, or with `--all` every one. The exit status is 1 if one is
outside its tolerance.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np

import jaxsim as js

sys.path.insert(0, str(Path(__file__).parents[1]))
from experiments.layouts import LAYOUTS, as_avl, tip_cut, with_strips

ALPHA_DEG = 4.0
# By derivative: the share by which it may differ, and the difference that is always allowed.
WHOLE = {
    "CL_alpha": (0.1, 0), "Cm_alpha": (0.1, 0), "CY_beta": (0.1, 0), "Cn_beta": (0.1, 0.002),
    "Cl_p": (0.1, 0), "Cm_q": (0.1, 0), "Cn_r": (0.1, 0.002),
    "Cm_elevator": (0.1, 0), "Cl_aileron": (0.1, 0), "Cn_rudder": (0.1, 0),
    "Cl_beta": (0.2, 0.002), "Cl_r": (0.2, 0), "Cn_p": (0.2, 0.002),
}  # fmt: skip
CHANGES = {"CL": (0.1, 0.001), "Cl": (0.1, 0.0002), "CL_alpha": (0.1, 0.01), "Cl_p": (0.1, 0.002)}
TAIL_CHANGES = {"Cm_alpha": (0.1, 0), "Cm_q": (0.1, 0)}
FIN_CHANGES = {"CY_beta": (0.1, 0), "Cn_beta": (0.1, 0), "Cn_r": (0.1, 0)}
CUTS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6)


def avl_solver(text):
    from optvl import OVLSolver

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "layout.avl"
        path.write_text(text)
        return OVLSolver(geo_file=str(path))


def avl_figures(solver, alpha_deg=ALPHA_DEG):
    """Under the names of `js.derivatives`."""
    solver.set_variable("alpha", alpha_deg)
    solver.execute_run()
    totals = solver.get_total_forces()
    found = {name: totals[name] for name in ("CL", "CD", "Cm")} | {"Cl": totals["Cl'"]}
    per_degree = {k: np.degrees(x) for k, x in solver.get_control_stab_derivs().items()}
    for key, value in (per_degree | solver.get_stab_derivs()).items():
        if "/" in key and key.split("/")[0] not in ("dCl", "dCn"):  # those are in body axes
            found[key.replace("'", "")[1:].replace("/d", "_")] = float(value)
    return found


def our_figures(aircraft, loss=None):
    found = js.derivatives(aircraft, js.make_damage(aircraft, loss), alpha=np.radians(ALPHA_DEG))
    return {name: float(value) for name, value in found.items()}


def damages(layout, strips):
    """By name: our losses, what AVL keeps of each half, and the changes that are compared."""
    wings = layout["wings"]
    found = {
        f"{cut:.0%} cut": (tip_cut(cut, strips), {"left_wing": 1 - cut, "left_winglet": 0}, CHANGES)
        for cut in CUTS
    }
    if "tail" in wings:
        found["tail half"] = ({"left_tail": 1}, {"left_tail": 0}, CHANGES | TAIL_CHANGES)
    if "fin" in wings:
        carried = ("left_tail", "right_tail") * (layout is LAYOUTS["T-tail"])
        found["fin"] = ({"fin": 1}, dict.fromkeys(("fin", *carried), 0), CHANGES | FIN_CHANGES)
    return found


def comparison(layout, strips):
    """Rows of: the case, the quantity, ours, AVL's, and the error as a share of its tolerance."""
    aircraft = js.load_aircraft(with_strips(layout, strips))
    ours = our_figures(aircraft)
    theirs = avl_figures(avl_solver(as_avl(layout)))
    rows = [("whole", x, ours[x], theirs[x], WHOLE[x]) for x in WHOLE if x in ours]
    for case, (loss, kept, names) in damages(layout, strips).items():
        our_cut = our_figures(aircraft, loss)
        their_cut = avl_figures(avl_solver(as_avl(layout, kept)))
        rows += [
            (case, f"Δ{x}", our_cut[x] - ours[x], their_cut[x] - theirs[x], names[x]) for x in names
        ]
    return [
        (case, name, one, other, abs(one - other) / max(share * abs(other), least))
        for case, name, one, other, (share, least) in rows
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--strips", type=int, default=1)
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    print("| Layout | Case | Of | jaxsim | AVL | Ratio | Share of tolerance |\n" + "|---" * 7 + "|")
    used = []
    for title, layout in LAYOUTS.items():
        rows = comparison(layout, options.strips)
        used += [row[-1] for row in rows]
        whole = [row for row in rows if row[0] == "whole"]
        worst = [max(part, key=lambda row: row[-1]) for part in (whole, rows[len(whole) :])]
        for row in rows:
            if options.all or row in worst or row[-1] > 1:
                case, name, ours, theirs, share = row
                numbers = f"{ours:.4g} | {theirs:.4g} | {ours / (theirs or 1):.3f} | {share:.2f}"
                print(f"| {title} | {case} | {name} | {numbers} |", flush=True)
    print(f"\n{sum(share <= 1 for share in used)} of {len(used)} figures are within tolerance.")
    sys.exit(max(used) > 1)
