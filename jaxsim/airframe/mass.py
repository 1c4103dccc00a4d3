"""Mass, centre of gravity and inertia of what is left."""

import dataclasses
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.attachment import with_carried
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.arguments import checked


class MassProperties(NamedTuple):
    mass: jax.Array  # kg
    cg: jax.Array  # (3,) m, body axes
    inertia: jax.Array  # (3, 3) kg·m², body axes, about `cg`


def inertia_matrix(entries: Any) -> Any:
    """The tensor of Ixx, Iyy, Izz, Ixy, Ixz, Iyz. It holds the products' negatives."""
    return entries[..., np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])] * (2 * np.eye(3) - 1)


def _second_moment(a: jax.Array, b: jax.Array) -> jax.Array:
    """(a·b)·1 − a·bᵀ, without a matrix product, which a GPU would round."""
    return (a * b).sum(-1)[..., None, None] * np.eye(3) - a[..., :, None] * b[..., None, :]


@checked()
@jax.jit
def mass_properties(aircraft: Aircraft, damage: Damage | None = None) -> MassProperties:
    """The damaged aircraft's mass, CG and full inertia tensor about that CG."""
    return _remaining(aircraft, damage_or_intact(aircraft, damage))


def _remaining(aircraft: Aircraft, damage: Damage) -> MassProperties:
    sections = aircraft.sections
    # The fuselage is the whole less the other sections, so scale the whole by what is left of
    # the fuselage, then correct each section by how its own loss differs.
    loss = with_carried(sections, damage.section_loss)
    fuselage_loss = loss[..., sections.kinds.index("fuselage")]
    excess = fuselage_loss[..., None] - loss
    kept = 1 - fuselage_loss

    section_moment = sections.mass[:, None] * sections.position
    section_inertia = sections.inertia + _second_moment(section_moment, sections.position)
    mass = kept * aircraft.mass + (excess * sections.mass).sum(-1)
    moment = (excess[..., None] * section_moment).sum(-2)
    about_origin = kept[..., None, None] * aircraft.inertia
    about_origin = about_origin + (excess[..., None, None] * section_inertia).sum(-3)

    cg = moment / (mass + (mass == 0))[..., None] + damage.cg_shift
    shift = _second_moment(mass[..., None] * cg - moment, cg) - _second_moment(cg, moment)
    inertia = about_origin + shift + inertia_matrix(damage.inertia_delta)
    return MassProperties(mass + damage.mass_delta, cg, inertia)


def fuselage_of(aircraft: Aircraft) -> MassProperties:
    """What the other sections leave of the whole. With NumPy leaves it compiles nothing."""
    only_fuselage = 1.0 - aircraft.sections.of_kind("fuselage")
    damage = eqx.tree_at(lambda d: d.section_loss, damage_or_intact(aircraft, None), only_fuselage)
    unmounted = dataclasses.replace(aircraft.sections, mounts=())
    return _remaining(dataclasses.replace(aircraft, sections=unmounted), damage)


def inertia_fault(inertia: Any, slack: float = 5e-3) -> str | None:
    """Why no body can have this tensor (or one of this batch), or None if one can.

    `slack` is how far rounded data may break the triangle inequality.
    """
    principal = np.linalg.eigvalsh(np.asarray(inertia, dtype=float)).reshape(-1, 3)
    least, middle, greatest = principal.T
    for bad, reason in (
        (least <= 1e-7 * np.abs(greatest), "must all be positive"),
        (
            greatest > (least + middle) * (1 + slack),
            "must each be at most the sum of the other two",
        ),
    ):
        if bad.any():
            moments = ", ".join(f"{moment:.6g}" for moment in principal[bad][0])
            return f"its principal moments ({moments} kg·m²) {reason}"
    return None
