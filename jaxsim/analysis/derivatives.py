"""Stability and control derivatives, the neutral point and the static margin."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage
from jaxsim.airframe.mass import mass_properties
from jaxsim.analysis.coefficients import coefficients
from jaxsim.arguments import AIRSPEED, ALTITUDE, FLOW_ANGLE, checked, surface_angles
from jaxsim.math.scalars import Scalar, ratio

COEFFICIENTS = ("CL", "CD", "CY", "Cl", "Cm", "Cn")
MOTIONS = ("alpha", "beta", "p", "q", "r")


@checked(
    airspeed=AIRSPEED,
    alpha=FLOW_ANGLE,
    beta=FLOW_ANGLE,
    surfaces=surface_angles,
    altitude=ALTITUDE,
)
@jax.jit
def derivatives(
    aircraft: Aircraft,
    damage: Damage | None = None,
    *,
    alpha: Scalar,
    beta: Scalar = 0.0,
    surfaces: Mapping[str, Scalar] | None = None,
    airspeed: Scalar = 50.0,
    altitude: Scalar = 0.0,
) -> dict[str, jax.Array]:
    """`CL`, `CL_alpha`, `Cl_p`, `Cm_elevator` and so on, in stability axes about the body origin.

    They are per rad, and per p·b/2V, q·c/2V and r·b/2V. `neutral_point` is its x in m, and
    `static_margin` is how far it lies behind the present CG, in reference chords.
    """
    _, span, chord = aircraft.reference
    angles = dict.fromkeys(aircraft.surface_names, 0.0) | dict(surfaces or {})
    names = (*MOTIONS, *angles)

    def at(values: jax.Array) -> tuple[jax.Array, jax.Array]:
        point = dict(zip(names, values, strict=True))
        cosine = jnp.cos(point["alpha"])
        sine = jnp.sin(point["alpha"])
        p, r = (2 * airspeed / span * point[rate] for rate in "pr")
        body = coefficients(
            aircraft,
            damage,
            airspeed=airspeed,
            alpha=point["alpha"],
            beta=point["beta"],
            rates=(p * cosine - r * sine, 2 * airspeed / chord * point["q"], p * sine + r * cosine),
            surfaces={name: point[name] for name in angles},
            altitude=altitude,
        )
        lift = body.CX * sine - body.CZ * cosine
        drag = -body.CX * cosine - body.CZ * sine
        roll = body.Cl * cosine + body.Cn * sine
        yaw = body.Cn * cosine - body.Cl * sine
        found = jnp.array([lift, drag, body.CY, roll, body.Cm, yaw])
        return found, found

    start = jnp.array([alpha, beta, 0, 0, 0, *angles.values()], float)
    slopes, values = jax.jacfwd(at, has_aux=True)(start)
    found = dict(zip(COEFFICIENTS, values, strict=True))
    for coefficient, row in zip(COEFFICIENTS, slopes, strict=True):
        found |= {f"{coefficient}_{name}": slope for name, slope in zip(names, row, strict=True)}
    neutral_point = chord * ratio(found["Cm_alpha"], found["CL_alpha"])
    margin = (mass_properties(aircraft, damage).cg[0] - neutral_point) / chord
    return found | {"neutral_point": neutral_point, "static_margin": margin}
