"""The usual derivatives of any aircraft: which to fit, how far each may be off, and its sign."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.analysis.coefficients import coefficients
from jaxsim.estimate.record import Piece
from jaxsim.model.corrections import corrections_of, with_corrections

_USUAL_TERMS = {
    "CL": ("one", "alpha", "q"),
    "CD": ("one", "alpha", "alpha*alpha"),
    "Cm": ("one", "alpha", "q"),
    "CY": ("one", "beta", "p", "r"),
    "Cl": ("one", "beta", "p", "r"),
    "Cn": ("one", "beta", "p", "r"),
}
_MOVED_BY = {"pitch": ("CL", "Cm"), "roll": ("Cl", "Cn"), "yaw": ("CY", "Cl", "Cn")}
# A derivative's usual size is its coefficient's times its variable's.
_COEFFICIENT_SIZES = {"CL": 0.3, "CZ": 0.3, "CD": 0.1, "CX": 0.1, "Cm": 0.3, "CY": 0.15}
_COEFFICIENT_SIZES |= {"Cl": 0.05, "Cn": 0.04}
_VARIABLE_SIZES = {
    "one": 0.3,
    "alpha": 2,
    "alpha*alpha": 10,
    "q": 15,
    "alpha_dot": 15,
    "p": 2,
    "r": 2,
}
_TABLE_ERROR = 0.2  # of a term that multiplies a table
_SIGNS = {"CL.alpha": 1, "CZ.alpha": -1, "CD.one": 1, "CD.alpha*alpha": 1, "CY.beta": -1}
_SIGNS |= {"Cm.q": -1, "Cl.p": -1, "Cn.r": -1}
_MOST_LIFT_SLOPE = 2.5 * math.pi  # thin-airfoil theory's, and a quarter for the tail and the body
_NUDGE = 0.02  # rad


def has_terms(aircraft: Aircraft) -> bool:
    return hasattr(aircraft.aerodynamics, "gains")


def term_names(aircraft: Aircraft) -> list[str]:
    terms = getattr(aircraft.aerodynamics, "terms", ())
    return [term.name for term in terms] or list(corrections_of(aircraft))


def with_usual_terms(aircraft: Aircraft) -> Aircraft:
    """An aircraft whose aerodynamics come from geometry gets a correction to each derivative."""
    if has_terms(aircraft):
        return aircraft
    names = [f"{name}.{each}" for name, variables in _USUAL_TERMS.items() for each in variables]
    for surface in aircraft.surfaces:
        axes = [axis for axis, gain in surface.mixer.items() if float(gain)]
        names += [f"{name}.{surface.name}" for axis in axes for name in _MOVED_BY[axis]]
    return with_corrections(aircraft, dict.fromkeys(names, 0.0) | corrections_of(aircraft))


def geometric_derivatives(aircraft: Aircraft, pieces: Sequence[Piece]) -> dict[str, float]:
    """What each correction is added to: the geometry's own value, about the logs' usual flight."""
    if has_terms(aircraft) or not (gains := corrections_of(aircraft)):
        return {}
    speed, alpha, altitude = (
        float(np.median(np.concatenate([piece.path[name] for piece in pieces])))
        for name in ("airspeed_m_s", "alpha_rad", "altitude_m")
    )
    variables = ["alpha", "beta", "p", "q", "r", *aircraft.surface_names]
    nudges = _NUDGE * np.vstack(
        [np.zeros(len(variables)), *np.kron(np.eye(len(variables)), [[1], [-1]])]
    )
    lengths = np.array(aircraft.reference, float)[[1, 2, 1]]
    alphas = alpha + nudges[:, 0]
    body = coefficients(
        with_corrections(aircraft, {name: 0 * gain for name, gain in gains.items()}),
        airspeed=speed,
        alpha=alphas,
        beta=nudges[:, 1],
        rates=tuple((nudges[:, 2:5] * 2 * speed / lengths).T),
        surfaces=dict(zip(aircraft.surface_names, nudges[:, 5:].T, strict=True)),
        altitude=altitude,
    )
    values = {name: np.asarray(x, float) for name, x in body._asdict().items()}
    values["CL"] = values["CX"] * np.sin(alphas) - values["CZ"] * np.cos(alphas)
    values["CD"] = -values["CX"] * np.cos(alphas) - values["CZ"] * np.sin(alphas)
    found: dict[str, float] = {}
    for name, each in values.items():
        slopes = (each[1::2] - each[2::2]) / (2 * _NUDGE)
        found |= {f"{name}.{x}": slope for x, slope in zip(variables, slopes, strict=True)}
        powers = ("one", "alpha", "alpha*alpha")[: 2 + (f"{name}.alpha*alpha" in gains)]
        polynomial = np.polynomial.polynomial.polyfit(alphas[:3], each[:3], len(powers) - 1)
        found |= {f"{name}.{x}": value for x, value in zip(powers, polynomial, strict=True)}
    return {name: float(found.get(name, 0.0)) for name in gains}


def _is_derivative(aircraft: Aircraft, name: str) -> bool:
    """Whether its gain is a derivative, and not a factor on a table."""
    terms = getattr(aircraft.aerodynamics, "terms", ())
    factors = next(("*".join(term.factors) for term in terms if term.name == name), None)
    return factors in (None, name.partition(".")[2].replace(" ", ""))


def usual_spread(aircraft: Aircraft, name: str, value: float) -> float:
    """How far a first guess of a term may be off, as a standard deviation."""
    coefficient, _, variable = name.partition(".")
    if not _is_derivative(aircraft, name):
        return _TABLE_ERROR * (abs(value) or 1)
    return max(abs(value), _COEFFICIENT_SIZES[coefficient] * _VARIABLE_SIZES.get(variable, 1))


def nonsense(aircraft: Aircraft, start: Mapping[str, float], found: Mapping) -> dict[str, str]:
    """The parameters that no aircraft has such a value of, and why. `found` holds intervals."""
    reasons = {}
    for name in term_names(aircraft):
        if name not in found:
            continue
        value, low, high = found[name]
        sign = _SIGNS.get(name, 0) * _is_derivative(aircraft, name)
        was_clear = abs(start[name]) >= usual_spread(aircraft, name, start[name])
        if sign * value < 0:
            reasons[name] = f"should be {'positive' if sign > 0 else 'negative'}"
        elif sign and name.endswith(".alpha") and abs(value) > _MOST_LIFT_SLOPE:
            reasons[name] = "is more than a wing gives: check the mass and the area"
        elif was_clear and max(low * start[name], high * start[name]) < 0:
            reasons[name] = "has changed sign: check the signs of the log's columns"
    span = float(aircraft.reference.span)
    for name, (value, low, high) in found.items():
        if name.startswith("servo_gain.") and value < 0:
            reasons[name] = "is negative: the command has the other sign"
        if name.startswith("accelerometer.") and max(low, -high) > 0.25 * span:
            reasons[name] = "is far from the centre of gravity: if the vanes are, fix vanes.x"
    return reasons
