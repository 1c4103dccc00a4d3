"""The baseline for `fit`: each coefficient regressed on its terms, by ordinary least squares.

The forces come from the accelerometers and the moments from the gyros' differences. It is given
what it needs of jaxsim's reconstruction (flow angles without vanes, airspeed and density, all with
the sensors' delays and scales undone), and its aircraft is flown by the same predictor.
"""

import equinox as eqx
import numpy as np

import jaxsim as js
from jaxsim.logs.kinematics.check import check_logs


def _columns(aircraft, stretch):
    """The coefficients that the flight shows, and the variables of their terms."""

    def stacked(*names):
        return np.column_stack([stretch[name] for name in names])

    area, span, chord = map(float, aircraft.reference)
    speed = stretch["airspeed_m_s"]
    alpha = stretch["alpha_rad"]
    rates = stacked("p_rad_s", "q_rad_s", "r_rad_s")
    inertia = np.asarray(aircraft.inertia)
    lengths = np.array([span, chord, span])
    unit = 0.5 * stretch["density_kg_m3"] * speed**2 * area
    moments = np.gradient(rates, stretch["time_s"], axis=0) @ inertia + np.cross(
        rates, rates @ inertia
    )
    x, y, z = float(aircraft.mass) * stacked("ax_m_s2", "ay_m_s2", "az_m_s2").T / unit
    thrust = sum(float(engine.thrust.blocks[0].values.max()) for engine in aircraft.engines)
    x = x - thrust * stretch.get("throttle", 0.3) / unit
    found = dict(zip(("Cl", "Cm", "Cn"), (moments / lengths).T / unit, strict=True))
    found |= {"CY": y, "CL": x * np.sin(alpha) - z * np.cos(alpha)}
    found |= {"CD": -x * np.cos(alpha) - z * np.sin(alpha)}
    found |= dict(zip("pqr", (rates * lengths).T / (2 * speed), strict=True))
    found |= {"one": 1 + 0 * speed, "alpha": alpha, "beta": stretch["beta_rad"]}
    for name in aircraft.surface_names:
        found[name] = stretch.get(f"{name}_rad", stretch.get(f"{name}_cmd_rad", 0 * speed))
    for name, weights in aircraft.aerodynamics.variables:
        found[name] = sum(weight * found[source] for source, weight in weights)
    return found


def equation_error_scores(
    aircraft, logs, tests, horizon, coefficients=("CL", "CD", "Cm", "CY", "Cl", "Cn")
):
    """R² on the `tests`, by channel."""
    stretches = [stretch for check in check_logs(logs, aircraft) for stretch in check.stretches]
    parts = [_columns(aircraft, stretch) for stretch in stretches]
    table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    gains = dict(aircraft.aerodynamics.gains)
    for coefficient in coefficients:
        terms = [term for term in aircraft.aerodynamics.terms if term.coefficient == coefficient]
        regressors = np.column_stack(
            [np.prod([table[x] for x in ("one", *term.factors)], 0) for term in terms]
        )
        solution = np.linalg.lstsq(regressors, table[coefficient])[0]
        gains |= {term.name: np.asarray(x) for term, x in zip(terms, solution, strict=True)}
    regressed = eqx.tree_at(lambda each: each.aerodynamics.gains, aircraft, gains)
    # With the aircraft held, `fit` finds only the noise that its predictor needs.
    held = {"mass": {"spread": 1e-6}}
    fix = ["servo_gain.*", "rigging.*", "command_delay", "delay.surfaces"]
    return js.fit(regressed, logs, held, fix=fix, test=tests, horizon=horizon).prediction.r_squared
