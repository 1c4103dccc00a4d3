"""What lost parts of `wings` do to coefficients: the damaged lattice less the intact one."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxsim.airframe.aircraft import Aircraft, Reference, Sections
from jaxsim.airframe.wings import Array
from jaxsim.backend.groups import in_groups
from jaxsim.math.scalars import Scalar, clip, ratio
from jaxsim.model.aerodynamics.damage_models import LostLoads
from jaxsim.model.aerodynamics.lattice import Lattice, Profiles, Solution, solve

X, Y, Z, ROLL, PITCH, YAW = range(6)
U, V, W, P, Q, R = range(6)
_DAMPINGS = {"roll": (ROLL, P), "pitch": (PITCH, Q), "yaw": (YAW, R)}


class Figures(NamedTuple):
    """A lattice's coefficients at one angle of attack."""

    values: Array  # (6,)
    slopes: Array  # (6, 6) per u, v, w over the airspeed, and per p·b/2V, q·c/2V, r·b/2V
    induced_drag: Scalar  # per rad² of angle of attack


def figures_of(solution: Solution, reference: Reference, tan_alpha: Scalar, xp: Any) -> Figures:
    area, span, chord = reference
    arms = xp.asarray([1, 1, 1, span, chord, span])
    form = solution.form * (2 / (area * arms))[:, None, None]
    motion = np.eye(6)[U] + tan_alpha * np.eye(6)[W]
    slopes = ((form + form.swapaxes(1, 2)) * motion).sum(-1)
    drag = -(form[X, W, W] + form[Z, U, W] + form[Z, W, U]) - solution.drag_area.sum() / area
    per_rate = np.repeat([1, 2], 3) / arms
    return Figures((slopes * motion).sum(-1) / 2, slopes * per_rate, drag)


class LatticeDamage(eqx.Module):
    lattice: Lattice
    profiles: Profiles
    tan_alpha: Scalar  # at which the lattice has the lift of a typical flight
    intact: Figures
    shares: dict[str, Scalar]  # of the lift and each damping: the part that is not hand-listed

    def tan_alpha_at(self, lift: Scalar) -> Scalar:
        """Where the intact lattice has its share of this lift coefficient."""
        missing = -lift * self.shares["lift"] - self.intact.values[Z]
        return self.tan_alpha + missing / (self.intact.slopes[Z, W] - 1e-9)

    def figures(self, sections: Sections, reference: Reference, loss: jax.Array) -> Figures:
        solution = solve(self.lattice, self.profiles, sections, reference, loss)
        return figures_of(solution, reference, self.tan_alpha, jnp)

    def losses(self, aircraft: Aircraft, loss: jax.Array) -> LostLoads:
        intact = self.intact
        given = (self, aircraft.sections, aircraft.reference, loss)
        found = in_groups(LatticeDamage.figures, *given, numbers=self.lattice.matrix_size)
        whole = ~loss[self.lattice.own].any()

        def difference(now: jax.Array, before: jax.Array) -> jax.Array:
            """Exactly 0 for whole wings, whatever the rounding, but with its gradient."""
            return now - jnp.where(whole, jax.lax.stop_gradient(now), before)

        values, slopes, induced_drag = map(difference, found, intact)
        # The lattice is read at the angle where it has the airframe's lift, so it stalls with it.
        lift_slope = intact.slopes[Z, W] - 1e-9
        per_lift = slopes[:, W] / lift_slope
        at_no_lift = values - per_lift * intact.values[Z]
        induced_drag -= per_lift[Z] * intact.induced_drag
        per_lift *= self.shares["lift"]
        return LostLoads(
            lift=-per_lift[Z],
            lift_arm=-per_lift[ROLL],
            induced_drag=clip(induced_drag * (self.shares["lift"] / lift_slope) ** 2, 0.0, np.inf),
            damping={
                family: self.shares[family] * clip(-ratio(slopes[at], intact.slopes[at]), -1.0, 1.0)
                for family, at in _DAMPINGS.items()
            },
            added={
                "CY": {"one": at_no_lift[Y], "airframe_CZ": per_lift[Y], "beta": slopes[Y, V]},
                "CZ": {"one": at_no_lift[Z], "beta": slopes[Z, V], "p": slopes[Z, P]},
                "Cl": {"one": at_no_lift[ROLL], "beta": slopes[ROLL, V], "q": slopes[ROLL, Q]},
                "Cm": {
                    "one": at_no_lift[PITCH],
                    "airframe_CZ": per_lift[PITCH],
                    "beta": slopes[PITCH, V],
                },
                "Cn": {"beta": slopes[YAW, V]},
            },
        )
