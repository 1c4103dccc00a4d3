"""Aerodynamics from lifting surfaces: each makes a force at its own point, and nothing else."""

import math
from operator import mul
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxsim.airframe.aircraft import Aerodynamics, Aircraft, Coefficients, Flow, Loads
from jaxsim.airframe.planform import RAGGED_EDGE_DRAG
from jaxsim.airframe.variables import Variable
from jaxsim.backend.fusion import once
from jaxsim.math.scalars import Scalar, atan2, root, sin_cos, smoothstep, total, wrap_angle
from jaxsim.math.trees import row
from jaxsim.math.vectors import Vec3
from jaxsim.model.aerodynamics.damage_models import (
    DAMPING_FAMILIES,
    Corrections,
    published_corrections,
)

_LEAST_SPEED = 0.5  # m/s across the span: no force below it, and all of it from twice it
# The force fades out once the flow is this near the span (the sine of 17°). There the attack
# swings round with the least change of velocity, faster than any step could follow.
_LEAST_CROSSFLOW = 0.3
_STALL_WIDTH = math.radians(10)  # from the stall angle to fully separated flow
_PLATE_NORMAL_FORCE = 1.2  # a flat plate of low aspect ratio, broadside on


class Airfoils(NamedTuple):
    """What a lifting section has beyond its row of `Sections`; one entry each."""

    forward: Vec3  # unit vector along the chord, square to the span, body axes
    down: Vec3  # unit vector, body axes: forward × span
    zero_lift: Scalar  # rad
    stall: Scalar  # rad, from the zero-lift angle
    induced_drag: Annotated[Scalar, Variable(low=0.0)]  # times CL²
    downwash: Scalar  # the share of the body's attack that the wing ahead takes from it
    incidence_per_angle: dict[str, Scalar]  # by control surface


class _Strip(NamedTuple):
    airfoil: Airfoils
    position: Vec3  # m, body axes
    area: Scalar  # m²
    lift_slope: Scalar  # per rad
    drag_area: Scalar  # m², at zero lift


class _Damaged(NamedTuple):
    loss: jax.Array  # per lifting section
    other_drag_area: Scalar  # m², of the sections that make no lift
    published: Corrections | None


def _attack(
    airfoil: Airfoils, velocity: Vec3, flow: Flow, deflections: dict[str, Scalar]
) -> Scalar:
    """From the zero-lift angle, in −π to π."""
    added = total([gain * deflections[name] for name, gain in airfoil.incidence_per_angle.items()])
    geometric = atan2(airfoil.down.dot(velocity), airfoil.forward.dot(velocity))
    # sin α·cos α: the attack while it is small, and nothing when the flow is broadside.
    tilt = flow.velocity.x * flow.velocity.z * (1 / (flow.airspeed * flow.airspeed))
    return wrap_angle(geometric + (added - airfoil.zero_lift - airfoil.downwash * tilt))


def _stall_depth(airfoil: Airfoils, attack: Scalar) -> Scalar:
    return smoothstep((jnp.abs(attack) - airfoil.stall) * (1 / _STALL_WIDTH))


def _strip_loads(strip: _Strip, loss: Scalar, flow: Flow, deflections: dict[str, Scalar]) -> Loads:
    """Per unit of half the density."""
    airfoil, velocity = strip.airfoil, flow.velocity + flow.rates.cross(strip.position)
    attack = once(_attack(airfoil, velocity, flow, deflections))
    depth, (sine, cosine) = _stall_depth(airfoil, attack), sin_cos(attack)
    plate = depth * _PLATE_NORMAL_FORCE * sine
    lift = (1 - depth) * strip.lift_slope * attack + plate * cosine
    drag = airfoil.induced_drag * lift * lift + plate * sine + RAGGED_EDGE_DRAG * loss

    ahead, below = airfoil.forward.dot(velocity), airfoil.down.dot(velocity)
    speed, crossflow = velocity.norm(), root(ahead * ahead + below * below)
    fade = jnp.minimum(crossflow * (1 / _LEAST_SPEED) - 1, crossflow / (_LEAST_CROSSFLOW * speed))
    size = (1 - loss) * speed * smoothstep(fade)
    span_cross_velocity = airfoil.forward * below - airfoil.down * ahead
    force = span_cross_velocity * (size * strip.area * lift * speed / crossflow)
    force -= velocity * once(size * (strip.area * drag + strip.drag_area))
    return Loads.at(strip.position, once(force))


class LiftingSurfaces(Aerodynamics):
    """The aircraft's sections start with the lifting ones, in the order of `airfoils`."""

    airfoils: Airfoils

    def stall_angles(self, aircraft: Aircraft) -> tuple[Scalar, Scalar]:
        wings = aircraft.sections.of_kind("wing")[: len(self.airfoils.stall)]
        if not wings.any():
            return super().stall_angles(aircraft)
        stall = self.airfoils.stall[wings]
        zero_lift = self.airfoils.zero_lift[wings]
        return (zero_lift - stall).max(), (zero_lift + stall).min()

    def damaged(self, aircraft: Aircraft, section_loss: jax.Array) -> _Damaged:
        count, published = len(self.airfoils.stall), None
        if aircraft.damage_model == "published":
            published = published_corrections(aircraft, section_loss)
            section_loss = jnp.zeros_like(section_loss)
        other_drag = ((1 - section_loss) * aircraft.sections.cd0)[count:].sum()
        return _Damaged(section_loss[:count], other_drag * aircraft.reference.area, published)

    def rate_damping(self, aircraft: Aircraft, section_loss: jax.Array) -> jax.Array:
        strips = self._strips(aircraft)
        slope = 0.5 * (1 - section_loss[: len(strips.area)]) * strips.area * strips.lift_slope
        arms = strips.position.cross(self.airfoils.down)
        return jnp.array([(slope * arm * arm).sum() for arm in arms])

    def loads(
        self,
        aircraft: Aircraft,
        damaged: _Damaged,
        fetched: None,
        flow: Flow,
        deflections: dict[str, Scalar],
    ) -> Loads:
        published, reference = damaged.published, aircraft.reference
        if published is not None:
            shrunk = map(mul, flow.rates, (published.damping[axis] for axis in DAMPING_FAMILIES))
            flow = flow._replace(rates=Vec3(*shrunk))

        def add_strip(loads: Loads, each: tuple[_Strip, Scalar]) -> tuple[Loads, None]:
            return loads + _strip_loads(*each, flow, deflections), None

        # A loop keeps the batch as the vectorised axis, and the compile time flat in the strips.
        body_drag = flow.velocity * (-damaged.other_drag_area * flow.airspeed)
        body = Loads(body_drag, jax.tree.map(jnp.zeros_like, body_drag))
        (force, moment), _ = lax.scan(add_strip, body, (self._strips(aircraft), damaged.loss))
        loads = Loads(force * (0.5 * flow.density), moment * (0.5 * flow.density))
        if published is None:
            return loads
        sources = {"one": 1.0, "alpha": flow.alpha, "beta": flow.beta}
        corrected = published.applied(Coefficients.of(loads, reference, flow), sources)
        return corrected.loads(reference, flow)

    def channels(
        self, aircraft: Aircraft, damaged: _Damaged, flow: Flow, deflections: dict[str, Scalar]
    ) -> dict[str, Scalar]:
        velocity = flow.velocity + flow.rates.cross(self._strips(aircraft).position)
        depths = _stall_depth(self.airfoils, _attack(self.airfoils, velocity, flow, deflections))
        depths = jnp.where((velocity.norm() > _LEAST_SPEED) & (damaged.loss < 1), depths, 0)
        each = zip(aircraft.sections.names, depths, strict=False)
        return {"stall_depth": depths.max()} | {f"{name}_stall_depth": d for name, d in each}

    def _strips(self, aircraft: Aircraft) -> _Strip:
        own = row(aircraft.sections, slice(len(self.airfoils.stall)))
        drag_area = own.cd0 * aircraft.reference.area
        return _Strip(self.airfoils, Vec3.of(own.aero_centre), own.area, own.lift_slope, drag_area)
