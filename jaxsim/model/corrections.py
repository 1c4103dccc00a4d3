"""Derivatives that are added to the aerodynamics, so that `fit` can correct those of geometry."""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping
from functools import reduce
from operator import mul

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.math.scalars import Scalar, clip, total
from jaxsim.model.airflow import deflections
from jaxsim.model.component import Component, Instant

NAME = "corrections"  # among an aircraft's components
COEFFICIENTS = ("CL", "CD", "Cm", "CY", "Cl", "Cn")
VARIABLES = ("one", "alpha", "beta", "p", "q", "r")  # and the surfaces
_REACH = 0.35  # rad, or a rate's share of the speed: beyond it a correction grows no more


class Corrections(Component):
    gains: dict[str, Scalar]  # per radian, by coefficient and variables: `Cl.p`, `CD.alpha*alpha`

    def coefficients(self, now: Instant) -> dict[str, Scalar]:
        flow = now.flow
        _, span, chord = now.aircraft.reference
        half_time = 0.5 / flow.airspeed
        lengths = (span, chord, span)
        rates = (
            rate * length * half_time for rate, length in zip(flow.rates, lengths, strict=True)
        )
        motion = zip(VARIABLES[1:], (flow.alpha, flow.beta, *rates), strict=True)
        values = {name: clip(x, -_REACH, _REACH) for name, x in motion}
        values |= deflections(now) | {"one": 1.0}
        terms = defaultdict(list)
        for name, gain in self.gains.items():
            coefficient, _, factors = name.partition(".")
            terms[coefficient].append(reduce(mul, (values[x] for x in factors.split("*")), gain))
        return {coefficient: total(parts) for coefficient, parts in terms.items()}


def corrections_of(aircraft: Aircraft) -> dict[str, Scalar]:
    component = aircraft.components.get(NAME)
    return component.gains if isinstance(component, Corrections) else {}


def with_corrections(aircraft: Aircraft, gains: Mapping[str, Scalar]) -> Aircraft:
    if not gains:
        return aircraft
    components = aircraft.components | {NAME: Corrections(dict(gains))}
    return dataclasses.replace(aircraft, components=components).ranked()
