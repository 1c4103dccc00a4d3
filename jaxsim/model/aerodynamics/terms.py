"""Aerodynamics as sums of terms: a gain, times tables, times variables."""

from collections import defaultdict
from collections.abc import Mapping
from functools import reduce
from operator import mul
from typing import NamedTuple

import equinox as eqx
import jax

from jaxsim.airframe.aircraft import Aerodynamics, Aircraft, Coefficients, Flow, Loads
from jaxsim.backend.fusion import once
from jaxsim.math.scalars import Scalar, root, total
from jaxsim.math.tables import Cell, Tables
from jaxsim.math.vectors import Vec3
from jaxsim.model.aerodynamics.damage_models import CORRECTIONS, Corrections

STABILITY_COEFFICIENTS = ("CL", "CD")
FLOW_VARIABLES = ("alpha", "beta", "mach", "altitude")
RATE_VARIABLES = ("p", "q", "r", "alpha_dot")  # p·b/2V, q·c/2V, r·b/2V, α̇·c/2V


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


class TermAerodynamics(Aerodynamics):
    terms: tuple[Term, ...] = eqx.field(static=True)
    # The lift without controls or rates, which is what the sections share.
    airframe_terms: tuple[Term, ...] = eqx.field(static=True)
    # Each variable as a weighted sum of surface angles and "one".
    variables: tuple[tuple[str, tuple[tuple[str, float], ...]], ...] = eqx.field(static=True)
    gains: dict[str, Scalar]
    tables: Tables
    moment_point: Vec3  # m, body axes: the terms' moments are about this point
    stall: tuple[Scalar, Scalar]  # rad: the angles of attack of least and greatest lift

    @property
    def uses_alpha_rate(self) -> bool:
        return any("alpha_dot" in term.factors for term in self.terms)

    def stall_angles(self, aircraft: Aircraft) -> tuple[Scalar, Scalar]:
        return self.stall

    def damaged(self, aircraft: Aircraft, section_loss: jax.Array) -> Corrections:
        return CORRECTIONS[aircraft.damage_model](aircraft, section_loss)

    def fetch(self, flow: Flow, deflections: dict[str, Scalar]) -> Cell:
        return self.tables.fetch(self._point(flow, deflections))

    def loads(
        self,
        aircraft: Aircraft,
        damaged: Corrections,
        fetched: Cell,
        flow: Flow,
        deflections: dict[str, Scalar],
    ) -> Loads:
        _, span, chord = aircraft.reference
        point = self._point(flow, deflections)
        (p, q, r), half_time = flow.rates, 0.5 / flow.airspeed
        rates = {"p": p * span * half_time, "q": q * chord * half_time, "r": r * span * half_time}
        rates["alpha_dot"] = flow.alpha_rate * chord * half_time
        values = point | rates | self.tables.evaluate(fetched, point)

        sums = self._sums(self.terms, values)
        parts = defaultdict(list)
        for (coefficient, _, family), value in sums.items():
            parts[coefficient].append(value * damaged.damping[family] if family else value)
        body = _in_body_axes({name: total(part) for name, part in parts.items()}, flow)
        body = once(body)
        force = Vec3(body["CX"], body["CY"], body["CZ"])
        transfer = self.moment_point.cross(force)
        body["Cl"] += transfer.x * (1 / span)
        body["Cm"] += transfer.y * (1 / chord)
        body["Cn"] += transfer.z * (1 / span)

        airframe = {key[0]: value for key, value in self._sums(self.airframe_terms, values).items()}
        sources = point | {
            "airframe_CZ": once(_in_body_axes(airframe, flow)["CZ"]),
            "Cl_p": sums.get(("Cl", "p", "roll"), 0.0),
            "Cm_q": sums.get(("Cm", "q", "pitch"), 0.0),
        }
        return damaged.applied(Coefficients(**body), sources).loads(aircraft.reference, flow)

    def _point(self, flow: Flow, deflections: dict[str, Scalar]) -> dict[str, Scalar]:
        point = {name: getattr(flow, name) for name in FLOW_VARIABLES} | deflections | {"one": 1.0}
        return point | {
            name: total([weight * point[source] for source, weight in weights])
            for name, weights in self.variables
        }

    def _sums(
        self, terms: tuple[Term, ...], values: Mapping[str, Scalar]
    ) -> dict[tuple[str, str, str], Scalar]:
        """The terms added up by coefficient, rate and damping family."""
        products = defaultdict(list)
        for term in terms:
            product = reduce(mul, (values[name] for name in term.factors), self.gains[term.name])
            products[term.coefficient, term.rate, term.damping_family].append(product)
        return {key: total(group) for key, group in products.items()}


def _in_body_axes(coefficients: Mapping[str, Scalar], flow: Flow) -> dict[str, Scalar]:
    body = {name: coefficients.get(name, 0.0) for name in Coefficients._fields}
    if any(name in coefficients for name in STABILITY_COEFFICIENTS):
        lift, drag = (coefficients.get(name, 0.0) for name in STABILITY_COEFFICIENTS)
        u, _, w = flow.velocity
        scale = 1 / root(u * u + w * w)
        body["CX"] += (lift * w - drag * u) * scale
        body["CZ"] -= (lift * u + drag * w) * scale
    return body
