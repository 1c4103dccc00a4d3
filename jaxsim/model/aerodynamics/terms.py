"""Aerodynamics as sums of terms: a gain, times tables, times variables."""

from collections import defaultdict
from collections.abc import Mapping
from functools import reduce
from operator import mul
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from jaxsim.airframe.aircraft import Aerodynamics, Aircraft, Coefficients, Flow, Loads
from jaxsim.airframe.wings import Body
from jaxsim.backend.fusion import once
from jaxsim.math.scalars import Scalar, clip, root, total
from jaxsim.math.tables import Cell, Tables
from jaxsim.math.vectors import Vec3
from jaxsim.model.aerodynamics.damage_models import (
    Corrections,
    default_corrections,
    published_corrections,
    section_losses,
)
from jaxsim.model.aerodynamics.lattice_damage import LatticeDamage
from jaxsim.model.aerodynamics.limits import LEAST_DRAG_SHARE, AngleRange, only_taking_energy

STABILITY_COEFFICIENTS = ("CL", "CD")
FLOW_VARIABLES = ("alpha", "beta", "mach", "altitude")
RATE_VARIABLES = ("p", "q", "r", "alpha_dot")  # p·b/2V, q·c/2V, r·b/2V, α̇·c/2V
_NO_DRAG = 1e-4  # a drag coefficient that no real aircraft comes down to


class Term(NamedTuple):
    name: str  # of its gain
    coefficient: str
    factors: tuple[str, ...]  # tables and variables
    rate: str  # the rate variable that it depends on, or ""

    @property
    def damping_family(self) -> str:
        # Rolling due to yaw rate comes from the wing, as roll damping does.
        if self.rate == "p" or (self.rate, self.coefficient) == ("r", "Cl"):
            return "roll"
        return {"q": "pitch", "alpha_dot": "pitch", "r": "yaw"}.get(self.rate, "")


class Seat(eqx.Module):
    """Where a control surface sits, if its own `sections` do not say."""

    surface: str = eqx.field(static=True)
    flap: bool = eqx.field(static=True)
    shares: Any  # (sections,) they add up to 1


class _Directions(NamedTuple):
    """Cosine and sine of the angles of attack at which lift and drag are resolved."""

    lift: tuple[Scalar, Scalar]
    drag: tuple[Scalar, Scalar]


class TermAerodynamics(Aerodynamics):
    terms: tuple[Term, ...] = eqx.field(static=True)
    # The force without controls or rates, which is what the sections share.
    airframe_terms: tuple[Term, ...] = eqx.field(static=True)
    # Each variable as a weighted sum of surface angles and "one".
    variables: tuple[tuple[str, tuple[tuple[str, float], ...]], ...] = eqx.field(static=True)
    held: AngleRange | None = eqx.field(static=True)  # the published model holds only its tables
    gains: dict[str, Scalar]
    tables: Tables
    moment_point: Vec3  # m, body axes: the terms' moments are about this point
    stall: tuple[Scalar, Scalar]  # rad: the angles of attack of least and greatest lift
    zero_lift_drag: Scalar  # the least drag coefficient of the intact airframe
    seats: tuple[Seat, ...]
    wings: LatticeDamage | None

    @property
    def uses_alpha_rate(self) -> bool:
        return any("alpha_dot" in term.factors for term in self.terms)

    @property
    def bodies(self) -> list[Body]:
        return [] if self.wings is None else list(self.wings.lattice.bodies.values())

    def stall_angles(self, aircraft: Aircraft) -> tuple[Scalar, Scalar]:
        return self.stall

    def damaged(self, aircraft: Aircraft, section_loss: jax.Array) -> Corrections:
        if aircraft.damage_model == "published":
            return published_corrections(aircraft, section_loss)
        if self.wings is None:
            lost = section_losses(aircraft, section_loss)
        else:
            lost = self.wings.losses(aircraft, section_loss)
            if by_hand := self.wings.lattice.first:
                listed = jnp.arange(len(section_loss)) < by_hand
                lost += section_losses(aircraft, listed * section_loss)
        return default_corrections(aircraft, section_loss, lost, self.zero_lift_drag)

    def fetch(
        self, aircraft: Aircraft, damaged: Corrections, flow: Flow, deflections: dict[str, Scalar]
    ) -> Cell:
        return self.tables.fetch(self._point(flow, deflections))

    def loads(
        self,
        aircraft: Aircraft,
        damaged: Corrections,
        fetched: Cell,
        flow: Flow,
        deflections: dict[str, Scalar],
    ) -> Loads:
        area, span, chord = aircraft.reference
        point = self._point(flow, deflections)
        p, q, r = flow.rates
        half_time = 0.5 / flow.airspeed
        rates = {"p": p * span * half_time, "q": q * chord * half_time, "r": r * span * half_time}
        rates["alpha_dot"] = flow.alpha_rate * chord * half_time
        values = point | rates | self.tables.evaluate(fetched, point)
        directions = self._directions(flow)

        sums = self._sums(self.terms, values)
        parts = defaultdict(list)
        for (coefficient, _, family), value in sums.items():
            parts[coefficient].append(value * damaged.damping[family] if family else value)
        body = once(_in_body_axes({name: total(part) for name, part in parts.items()}, directions))
        transfer = self.moment_point.cross(Vec3(body["CX"], body["CY"], body["CZ"]))
        body["Cl"] += transfer.x * (1 / span)
        body["Cm"] += transfer.y * (1 / chord)
        body["Cn"] += transfer.z * (1 / span)

        airframe = {key[0]: value for key, value in self._sums(self.airframe_terms, values).items()}
        airframe = once(_in_body_axes(airframe, directions))
        sources = values | {
            "airframe_CX": airframe["CX"],
            "airframe_CZ": airframe["CZ"],
            "airframe_CZ²": airframe["CZ"] * airframe["CZ"],
            "Cl_p": sums.get(("Cl", "p", "roll"), 0.0),
            "Cm_q": sums.get(("Cm", "q", "pitch"), 0.0),
        }
        loads = damaged.applied(Coefficients(**body), sources).loads(aircraft.reference, flow)
        if self.held is None:
            return loads

        # Within its range, a file that has no drag (or has thrust among its terms) is believed.
        least = LEAST_DRAG_SHARE * self.zero_lift_drag
        u, _, w = flow.velocity
        has_drag = airframe["CX"] * u + airframe["CZ"] * w < -(least + _NO_DRAG) * flow.airspeed
        outside = (point["alpha"] != flow.alpha) | (point["beta"] != flow.beta)
        least *= 0.5 * flow.density * flow.airspeed * flow.airspeed * area
        return only_taking_energy(once(loads), flow, least, has_drag | outside)

    def _point(self, flow: Flow, deflections: dict[str, Scalar]) -> dict[str, Scalar]:
        point = {name: getattr(flow, name) for name in FLOW_VARIABLES} | deflections | {"one": 1.0}
        if self.held is not None:
            point["alpha"] = self.held.held_alpha(flow.alpha)
            point["beta"] = clip(flow.beta, *self.held.beta)
        return point | {
            name: total([weight * point[source] for source, weight in weights])
            for name, weights in self.variables
        }

    def _directions(self, flow: Flow) -> _Directions:
        """Past the range the lift turns with the body, as a stalled wing's force does."""
        u, _, w = flow.velocity
        scale = jnp.reciprocal(root(u * u + w * w))
        actual = (u * scale, w * scale)
        return _Directions(
            actual if self.held is None else self.held.held_direction(*actual), actual
        )

    def _sums(
        self, terms: tuple[Term, ...], values: Mapping[str, Scalar]
    ) -> dict[tuple[str, str, str], Scalar]:
        """The terms added up by coefficient, rate and damping family."""
        products = defaultdict(list)
        for term in terms:
            product = reduce(mul, (values[name] for name in term.factors), self.gains[term.name])
            products[term.coefficient, term.rate, term.damping_family].append(product)
        return {key: total(group) for key, group in products.items()}


def _in_body_axes(coefficients: Mapping[str, Scalar], directions: _Directions) -> dict[str, Scalar]:
    body = {name: coefficients.get(name, 0.0) for name in Coefficients._fields}
    if "CL" in coefficients:
        cosine, sine = directions.lift
        body["CX"] += coefficients["CL"] * sine
        body["CZ"] -= coefficients["CL"] * cosine
    if "CD" in coefficients:
        cosine, sine = directions.drag
        body["CX"] -= coefficients["CD"] * cosine
        body["CZ"] -= coefficients["CD"] * sine
    return body
