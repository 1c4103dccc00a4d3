"""A likeness of NASA's Generic Transport Model, against NASA's damage data.

    python experiments/gtm_damage.py

The likeness is calibrated on the intact aircraft alone. NASA's figures are at 4° of attack, per
radian, about 25 % chord, from nasa/GTM_DesignSim (Cunningham, Cox, Murri and Riddick, AIAA
2011-6451).
"""

import jax
import numpy as np
from scipy.optimize import least_squares

import jaxsim as js

AREA, SPAN, CHORD = 0.548295, 2.08751, 0.278983
SCALE = 0.055  # of a twin-jet airliner, whose proportions are roughly the Boeing 757-200's
ALPHA = np.radians(4)
# A model that oscillates in a tunnel also feels the lag of the downwash, which adds this share to
# its pitch damping. It is lifting-line theory's dε/dα, at the wing's slope of about 4.5.
DOWNWASH = 2 * 4.5 / (np.pi * SPAN**2 / AREA)

INTACT = {
    "CX": -0.0097, "CZ": -0.377, "Cm": 0.046, "CZ_alpha": -4.985, "Cm_alpha": -1.597,
    "Cm_q": -41.63, "Cl_beta": -0.141, "Cn_beta": 0.217, "Cn_r": -0.370,
    "CY_beta": -1.011, "Cl_p": -0.364,
}  # fmt: skip
DAMAGED = {
    "left tip": (
        {"left_wing": 0.25},  # a quarter of the semi-span
        {"CZ": 0.0404, "Cl": -0.0111, "Cm": 0.0210, "Cn": -0.0004, "CZ_alpha": 0.546,
         "Cm_alpha": 0.323, "Cl_beta": 0.0117, "Cl_p": 0.0974},
    ),
    "fin": (
        {"fin": 1},
        {"CY_beta": 0.614, "Cl_beta": 0.0600, "Cn_beta": -0.305, "CY_r": -0.612, "Cl_r": -0.0519,
         "Cn_r": 0.324},
    ),
    "left stabiliser": (
        {"left_tail": 1},
        {"CZ": -0.0041, "Cl": -0.0009, "Cm": -0.0795, "CZ_alpha": 0.368, "Cm_alpha": 1.093,
         "Cm_q": 24.3},
    ),
}  # fmt: skip

FIRST_GUESS = {
    "wing_slope": 4.5, "wing_zero_lift": -2.0, "wing_x": 0.0, "dihedral": 5.0, "cd0": 0.03,
    "tail_slope": 3.5, "tail_zero_lift": 2.0, "fin_slope": 3.0, "body_width": 1.0, "body_end": 0.7,
}  # fmt: skip


def likeness(free):
    taper = 0.24
    sweep = 25
    # At a `wing_x` of 0, the quarter chord of the mean chord lies on the moment reference.
    root_x = SPAN / 6 * (1 + 2 * taper) / (1 + taper) * np.tan(np.radians(sweep)) + free["wing_x"]
    wing = {"span": SPAN, "area": AREA, "taper": taper, "sweep_deg": sweep, "cd0": 0.008}
    wing |= {"twist_deg": -3, "cm0": -0.1}  # typical of a transport
    wing |= {"position": [root_x, 0, 1 * SCALE], "dihedral_deg": free["dihedral"]}
    wing |= {"lift_slope": free["wing_slope"], "zero_lift_deg": free["wing_zero_lift"]}

    tail = {"kind": "stab", "span": 15.2 * SCALE, "area": 50 * SCALE**2, "taper": 0.33}
    tail |= {"sweep_deg": 28, "position": [-18.2 * SCALE, 0, -1 * SCALE], "cd0": 0.008}
    tail |= {"lift_slope": free["tail_slope"], "zero_lift_deg": free["tail_zero_lift"]}

    # Like the wing and the tailplane, the fin runs on into the body.
    fin = {"kind": "vtail", "span": 8.3 * SCALE, "area": 41 * SCALE**2, "taper": 0.32}
    fin |= {"sweep_deg": 40, "position": [-15.6 * SCALE, 0, -1 * SCALE]}
    fin |= {"lift_slope": free["fin_slope"], "cd0": 0.008}

    # The body stands for the nacelles too. The flow leaves it before it closes, at `body_end`.
    diameter = 3.76 * SCALE * free["body_width"]
    shape = {1.2333: 0, 0.9: 1, -0.6: 1, -1.3: free["body_end"]}
    body = {"stations": [[x, 0, 0, share * diameter] for x, share in shape.items()]}
    return js.load_aircraft(
        {
            "format": 1,
            "mass": 26.195,
            "inertia": {"xx": 1.655, "yy": 6.311, "zz": 7.575, "xz": 0.371},
            "reference": {"area": AREA, "span": SPAN, "chord": CHORD},
            "sections": {"fuselage": {"kind": "fuselage", "drag_share": free["cd0"]}},
            "bodies": {"fuselage": body},
            "wings": {"wing": wing, "tail": tail, "fin": fin},
        }
    )


@jax.jit
def derivatives(aircraft, damage):
    def at(x):
        rates = [2 * 40 * x[rate] / size for rate, size in (("p", SPAN), ("q", CHORD), ("r", SPAN))]
        point = {"airspeed": 40.0, "alpha": x["alpha"], "beta": x["beta"], "rates": rates}
        return js.coefficients(aircraft, damage, **point)._asdict()

    point = {"alpha": ALPHA, "beta": 0.0, "p": 0.0, "q": 0.0, "r": 0.0}
    slopes = jax.jacfwd(at)(point)
    found = at(point) | {f"{c}_{x}": slopes[c][x] for c in slopes for x in point}
    return found | {"Cm_q": found["Cm_q"] * (1 + DOWNWASH)}


def calibrated():
    def build(values):
        return likeness(dict(zip(FIRST_GUESS, map(float, values), strict=True)))

    def misfit(values):
        aircraft = build(values)
        found = derivatives(aircraft, js.make_damage(aircraft))
        return [float(found[name]) / value - 1 for name, value in INTACT.items()]

    signed = ("wing_zero_lift", "tail_zero_lift", "wing_x")
    low = [-np.inf if name in signed else 0 for name in FIRST_GUESS]
    # Left to flare at its end, the body would do the fin's job.
    bounds = (low, [1 if name == "body_end" else np.inf for name in FIRST_GUESS])
    guess = list(FIRST_GUESS.values())
    found = least_squares(misfit, guess, bounds=bounds, x_scale="jac", ftol=1e-4).x
    return build(found)


def comparison():
    """The intact likeness's figures, and {(case, quantity): (our change, NASA's)}."""
    aircraft = calibrated()
    intact, changes = derivatives(aircraft, js.make_damage(aircraft)), {}
    for case, (loss, nasa) in DAMAGED.items():
        damaged = derivatives(aircraft, js.make_damage(aircraft, loss))
        changes |= {
            (case, name): (float(damaged[name] - intact[name]), x) for name, x in nasa.items()
        }
    return intact, changes


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    whole, found = comparison()
    for quantity, published in INTACT.items():
        print(f"intact {quantity}: {whole[quantity]:.3g} (NASA {published:.3g})")
    print("\n| Lost | Change of | jaxsim | NASA | Ratio |\n|---|---|---|---|---|")
    for (lost, quantity), (ours, theirs) in found.items():
        print(f"| {lost} | {quantity} | {ours:+.3g} | {theirs:+.3g} | {ours / theirs:.2f} |")
