"""What lost sections do to coefficient aerodynamics, as a few numbers per damage state."""

from collections.abc import Mapping
from typing import NamedTuple

import jax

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


class Corrections(NamedTuple):
    """Sparse, so that a step pays only for the entries that its damage model fills."""

    damping: dict[str, Scalar]  # factor on the rate terms of the roll, pitch and yaw families
    added: dict[str, dict[str, Scalar]]  # by coefficient, then by the quantity that it multiplies
    scale: dict[str, Scalar]  # factor on a whole coefficient, applied last

    def applied(self, intact: Coefficients, sources: Mapping[str, Scalar]) -> Coefficients:
        values = intact._asdict()
        for name, weights in self.added.items():
            values[name] += total([weight * sources[key] for key, weight in weights.items()])
        for name, factor in self.scale.items():
            values[name] *= factor
        return Coefficients(**values)


def default_corrections(aircraft: Aircraft, loss: jax.Array) -> Corrections:
    """Take each section's share of the load there is away, at the point where it acts."""
    sections, (_, span, chord) = aircraft.sections, aircraft.reference
    x, y, z = Vec3.of(sections.aero_centre)
    slope = sections.of_kind("wing", "stab") * sections.lift_slope * sections.area
    lift = loss * ratio(slope, slope.sum())
    roll_damping_per_arm = loss * ratio(slope * y, (slope * y * y).sum())
    pitch_damping = loss * sections.pitch_damping_share
    side = loss * sections.side_slope
    drag = drag_changes(sections, loss)
    return Corrections(
        damping={
            "roll": 1 - (roll_damping_per_arm * y).sum(),
            "pitch": 1 - pitch_damping.sum(),
            "yaw": 1 - (loss * sections.yaw_damping_share).sum(),
        },
        added={
            "CX": {"one": -drag.sum()},
            "CY": {"beta": side.sum()},
            "CZ": {"airframe_CZ": -lift.sum(), "Cl_p": -roll_damping_per_arm.sum() * span},
            "Cl": {
                "airframe_CZ": -(lift * y).sum() / span,
                "beta": -(side * z).sum() / span,
                "Cm_q": (pitch_damping * ratio(y, x)).sum() * chord / span,
            },
            "Cm": {"airframe_CZ": (lift * x).sum() / chord, "one": -(drag * z).sum() / chord},
            "Cn": {"one": (drag * y).sum() / span, "beta": (side * x).sum() / span},
        },
        scale={},
    )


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


CORRECTIONS = {"default": default_corrections, "published": published_corrections}
