"""What lost sections do to coefficient aerodynamics, as a few numbers per damage state."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxsim.airframe.aircraft import Aircraft, Coefficients
from jaxsim.airframe.planform import (
    drag_changes,
    intact_planform,
    published_deltas,
    remaining_planform,
)
from jaxsim.math.scalars import Scalar, ratio, total
from jaxsim.math.vectors import Vec3

DAMPING_FAMILIES = ("roll", "pitch", "yaw")
_MOST_SPAN_PENALTY = 4.0  # a stub's induced drag, over what its share of the lift had before

Added = dict[str, dict[str, Scalar]]  # by coefficient, then by the quantity that it multiplies


class Corrections(NamedTuple):
    """Sparse, so that a step pays only for the entries that its damage model fills."""

    damping: dict[str, Scalar]  # factor on the rate terms of the roll, pitch and yaw families
    added: Added
    scale: dict[str, Scalar]  # factor on a whole coefficient, applied last

    def applied(self, intact: Coefficients, sources: Mapping[str, Scalar]) -> Coefficients:
        values = intact._asdict()
        for name, weights in self.added.items():
            values[name] += total([weight * sources[key] for key, weight in weights.items()])
        for name, factor in self.scale.items():
            values[name] *= factor
        return Coefficients(**values)


class LostLoads(NamedTuple):
    """What some lost sections take with them. Those of two sets of sections add."""

    lift: Scalar  # share of the airframe's force
    lift_arm: Scalar  # that share times the y at which it acted, in spans
    induced_drag: Scalar  # times CZ²: what the shorter span costs
    damping: dict[str, Scalar]  # share, by family
    added: Added  # all else

    def __add__(self, other: "LostLoads") -> "LostLoads":  # type: ignore[override]
        lift, lift_arm, induced_drag, damping = jax.tree.map(jnp.add, self[:-1], other[:-1])
        return LostLoads(lift, lift_arm, induced_drag, damping, summed(self.added, other.added))


def section_losses(aircraft: Aircraft, loss: jax.Array) -> LostLoads:
    """Take each section's share of the load there is away, at the point where it acts."""
    sections = aircraft.sections
    area, span, chord = aircraft.reference
    x, y, z = Vec3.of(sections.aero_centre)
    slope = sections.of_kind("wing", "stab") * sections.lift_slope * sections.area
    lift = loss * ratio(slope, slope.sum())
    roll_damping_per_arm = loss * ratio(slope * y, (slope * y * y).sum())
    pitch_damping = loss * sections.pitch_damping_share
    side = loss * sections.side_slope

    # Induced drag goes with (lift / span)². A gap shortens the span by its share of the lift.
    wing = sections.of_kind("wing")
    widths = wing * ratio(sections.area, sections.chord)
    kept = 1 - (wing * lift).sum()
    kept_span = jnp.minimum(1 - ratio((loss * widths).sum(), widths.sum()), kept)
    penalty = kept / jnp.maximum(kept_span**2, kept / _MOST_SPAN_PENALTY + 1e-9)
    return LostLoads(
        lift=lift.sum(),
        lift_arm=(lift * y).sum() / span,
        induced_drag=kept * (penalty - 1) * area / (math.pi * span**2),
        damping={
            "roll": (roll_damping_per_arm * y).sum(),
            "pitch": pitch_damping.sum(),
            "yaw": (loss * sections.yaw_damping_share).sum(),
        },
        added={
            "CY": {"beta": side.sum()},
            "CZ": {"Cl_p": -roll_damping_per_arm.sum() * span},
            "Cl": {
                "beta": -(side * z).sum() / span,
                "Cm_q": (pitch_damping * ratio(y, x)).sum() * chord / span,
            },
            "Cm": {"airframe_CZ": (lift * x).sum() / chord},
            "Cn": {"beta": (side * x).sum() / span},
        },
    )


def summed(first: Added, second: Added) -> Added:
    result = {name: dict(weights) for name, weights in first.items()}
    for name, weights in second.items():
        own = result.setdefault(name, {})
        own |= {key: own[key] + weight if key in own else weight for key, weight in weights.items()}
    return result


def default_corrections(
    aircraft: Aircraft, loss: jax.Array, lost: LostLoads, zero_lift_drag: Scalar
) -> Corrections:
    """The lost share of the airframe's force goes whole, but for its drag at zero lift.

    That goes by each section's own `cd0`, and a ragged edge adds some.
    """
    sections = aircraft.sections
    _, span, chord = aircraft.reference
    _, y, z = Vec3.of(sections.aero_centre)
    drag = drag_changes(sections, loss)
    # The sections' shares may add up to more drag than the coefficients have.
    skin_left = 1 - ratio((loss * sections.cd0).sum(), sections.cd0.sum())
    most_saved = zero_lift_drag * (1 - skin_left / 2)
    saved = -drag.sum()
    drag *= jnp.where(saved > most_saved, ratio(most_saved, saved), 1)
    new_tips_arm = lost.lift_arm / (lost.lift + 1e-6)
    whole_force = {
        "CX": {
            "one": -drag.sum() - lost.lift * zero_lift_drag,
            "airframe_CX": -lost.lift,
            "airframe_CZ²": -lost.induced_drag,
        },
        "CZ": {"airframe_CZ": -lost.lift},
        "Cl": {"airframe_CZ": -lost.lift_arm},
        "Cm": {"one": -(drag * z).sum() / chord},
        "Cn": {
            "one": (drag * y).sum() / span + lost.lift_arm * zero_lift_drag,
            "airframe_CX": lost.lift_arm,
            "airframe_CZ²": lost.induced_drag * new_tips_arm / 2,
        },
    }
    damping = {family: 1 - share for family, share in lost.damping.items()}
    return Corrections(damping, summed(whole_force, lost.added), scale={})


def published_corrections(aircraft: Aircraft, loss: jax.Array) -> Corrections:
    """Add the published deltas, and shrink the reference sizes with the planform."""
    sections = aircraft.sections
    per_radian = published_deltas(sections, loss, alpha=1.0, beta=1.0)
    area, span, chord = map(ratio, remaining_planform(sections, loss), intact_planform(sections))
    return Corrections(
        damping={"roll": span, "pitch": chord, "yaw": span},
        added={
            "CX": {"one": -per_radian.drag},
            "CY": {"beta": per_radian.side},
            "CZ": {"alpha": -per_radian.lift},
            "Cl": {"alpha": per_radian.roll},
            "Cm": {"alpha": per_radian.pitch},
            "Cn": {"one": per_radian.yaw},
        },
        scale=dict.fromkeys(("CX", "CY", "CZ"), area)
        | {"Cl": area * span, "Cm": area * chord, "Cn": area * span},
    )
