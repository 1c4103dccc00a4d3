"""The wing that is left, and the strip-theory deltas published with TensorAeroSpace."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxsim.airframe.aircraft import Aircraft, Sections
from jaxsim.airframe.attachment import with_carried
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.arguments import FLOW_ANGLE, batch_shape, checked
from jaxsim.math.scalars import Scalar, ratio

RAGGED_EDGE_DRAG = 0.05  # times f·(1 − f), on the section's own area


class Planform(NamedTuple):
    area: jax.Array  # m²
    span: jax.Array  # m, between the outermost wing sections' centres
    mac: jax.Array  # m, mean aerodynamic chord


class StripDeltas(NamedTuple):
    """Changes of coefficient on the intact planform, with the published signs."""

    lift: jax.Array
    drag: jax.Array
    side: jax.Array
    roll: jax.Array
    pitch: jax.Array
    yaw: jax.Array


def remaining_planform(sections: Sections, loss: jax.Array) -> Planform:
    wing = sections.of_kind("wing")
    y = sections.aero_centre[:, 1]
    areas = wing * (1 - loss) * sections.area
    reach = jnp.where(wing & (loss < 1), y, 0)
    span = reach.max(-1, initial=0) - reach.min(-1, initial=0)
    return Planform(areas.sum(-1), span, ratio((areas * sections.chord).sum(-1), areas.sum(-1)))


def intact_planform(sections: Sections) -> Planform:
    return remaining_planform(sections, jnp.zeros_like(sections.area))


def drag_changes(sections: Sections, loss: jax.Array) -> jax.Array:
    """Per section, the change of drag coefficient: less skin, but a ragged edge on a wing."""
    area_share = ratio(sections.of_kind("wing") * sections.area, intact_planform(sections).area)
    return RAGGED_EDGE_DRAG * loss * (1 - loss) * area_share - sections.cd0 * loss


def published_deltas(
    sections: Sections, loss: jax.Array, alpha: Scalar, beta: Scalar
) -> StripDeltas:
    intact = intact_planform(sections)
    x = ratio(sections.aero_centre[:, 0], intact.mac)
    y = ratio(sections.aero_centre[:, 1], intact.span)
    lost_slope = ratio(sections.lift_slope * sections.area, intact.area) * loss
    lost_wing_slope = sections.of_kind("wing") * lost_slope
    drag = drag_changes(sections, loss)
    return StripDeltas(
        lift=-alpha * lost_wing_slope.sum(-1),
        drag=drag.sum(-1),
        side=-beta * (sections.side_slope * loss).sum(-1),
        roll=-alpha * (lost_wing_slope * y).sum(-1),
        pitch=-alpha * (sections.of_kind("wing", "stab") * lost_slope * x).sum(-1),
        yaw=(drag * y).sum(-1),
    )


@checked()
@jax.jit
def planform(aircraft: Aircraft, damage: Damage | None = None) -> Planform:
    """Area, span and mean chord of the wing sections that are left."""
    loss = with_carried(aircraft.sections, damage_or_intact(aircraft, damage).section_loss)
    return remaining_planform(aircraft.sections, loss)


@checked(alpha=FLOW_ANGLE, beta=FLOW_ANGLE)
@jax.jit
def strip_deltas(
    aircraft: Aircraft, damage: Damage | None, alpha: Scalar, beta: Scalar = 0.0
) -> StripDeltas:
    """The six published closed forms, exactly as published. Angles are in rad."""
    loss = damage_or_intact(aircraft, damage).section_loss
    batch_shape([loss[..., 0], alpha, beta], "damage, alpha and beta")
    return published_deltas(aircraft.sections, loss, alpha, beta)
