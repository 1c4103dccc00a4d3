"""Aerodynamics from lifting surfaces: a lattice over the wings, and strips listed by hand.

Such a strip makes a force at its own point, and feels no other.
"""

from operator import mul
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxsim.airframe.aircraft import (
    Aerodynamics,
    Aircraft,
    Coefficients,
    Flow,
    Loads,
    Reference,
    Sections,
)
from jaxsim.airframe.planform import RAGGED_EDGE_DRAG
from jaxsim.airframe.variables import Variable
from jaxsim.airframe.wings import Array, Body
from jaxsim.backend.fusion import once
from jaxsim.backend.groups import in_groups
from jaxsim.math.scalars import Scalar, atan2, root, sin_cos, smoothstep, total, wrap_angle
from jaxsim.math.trees import row
from jaxsim.math.vectors import Vec3
from jaxsim.model.aerodynamics.damage_models import (
    DAMPING_FAMILIES,
    Corrections,
    published_corrections,
)
from jaxsim.model.aerodynamics.lattice import Lattice, Profiles, Solution, solve
from jaxsim.model.aerodynamics.lattice_flight import (
    PLATE_NORMAL_FORCE,
    STALL_WIDTH,
    Solved,
    SolvedWings,
    Stalling,
    for_flight,
)

_LEAST_SPEED = 0.5  # m/s across the span: no force below it, and all of it from twice it
# The force fades out once the flow is this near the span (the sine of 17°). There the angle of
# attack swings round with the least change of velocity, faster than any step could follow.
_LEAST_CROSSFLOW = 0.3


class Airfoils(NamedTuple):
    """What a lifting section has beyond its row of `Sections`; one entry each."""

    forward: Vec3  # unit vector along the chord, square to the span, body axes
    down: Vec3  # unit vector, body axes: forward × span
    zero_lift: Scalar  # rad
    stall: Scalar  # rad, from the zero-lift angle
    induced_drag: Annotated[Scalar, Variable(low=0.0)]  # times CL²
    downwash: Scalar  # the share of the body's angle of attack that the wing ahead takes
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
    solved: Solved | None


def _angle_of_attack(
    airfoil: Airfoils, velocity: Vec3, flow: Flow, deflections: dict[str, Scalar]
) -> Scalar:
    """From the zero-lift angle, in −π to π."""
    added = total([gain * deflections[name] for name, gain in airfoil.incidence_per_angle.items()])
    geometric = atan2(airfoil.down.dot(velocity), airfoil.forward.dot(velocity))
    # sin α·cos α: α while it is small, and nothing when the flow is broadside.
    tilt = flow.velocity.x * flow.velocity.z * (1 / (flow.airspeed * flow.airspeed))
    return wrap_angle(geometric + (added - airfoil.zero_lift - airfoil.downwash * tilt))


def _stall_depth(airfoil: Airfoils, alpha: Scalar) -> Scalar:
    return smoothstep((jnp.abs(alpha) - airfoil.stall) * (1 / STALL_WIDTH))


def _strip_loads(strip: _Strip, loss: Scalar, flow: Flow, deflections: dict[str, Scalar]) -> Loads:
    """Per unit of half the density."""
    airfoil = strip.airfoil
    velocity = flow.velocity + flow.rates.cross(strip.position)
    alpha = once(_angle_of_attack(airfoil, velocity, flow, deflections))
    depth = _stall_depth(airfoil, alpha)
    sine, cosine = sin_cos(alpha)
    plate = depth * PLATE_NORMAL_FORCE * sine
    lift = (1 - depth) * strip.lift_slope * alpha + plate * cosine
    drag = airfoil.induced_drag * lift * lift + plate * sine + RAGGED_EDGE_DRAG * loss

    ahead = airfoil.forward.dot(velocity)
    below = airfoil.down.dot(velocity)
    speed = velocity.norm()
    crossflow = root(ahead * ahead + below * below)
    fade = jnp.minimum(crossflow * (1 / _LEAST_SPEED) - 1, crossflow / (_LEAST_CROSSFLOW * speed))
    size = (1 - loss) * speed * smoothstep(fade)
    span_cross_velocity = airfoil.forward * below - airfoil.down * ahead
    force = span_cross_velocity * (size * strip.area * lift * speed / crossflow)
    force -= velocity * once(size * (strip.area * drag + strip.drag_area))
    return Loads.at(strip.position, once(force))


class LiftingSurfaces(Aerodynamics):
    """The aircraft's sections start with the lifting ones, in the order of `airfoils`."""

    airfoils: Airfoils
    lattice: Lattice | None = None  # its sections come after those listed by hand
    stall_slope: Array = None  # by its sections: the CL at the stall, per tan(stall)

    @property
    def bodies(self) -> list[Body]:
        return [] if self.lattice is None else list(self.lattice.bodies.values())

    @property
    def _by_hand(self) -> slice:
        return slice(len(self.airfoils.stall) if self.lattice is None else self.lattice.first)

    def solution(
        self, sections: Sections, reference: Reference, loss: Array, xp: Any = jnp
    ) -> Solution:
        assert self.lattice is not None
        own = row(self.airfoils._replace(incidence_per_angle={}), self.lattice.own)
        profiles = Profiles(own.zero_lift, own.induced_drag, own.downwash)
        return solve(self.lattice, profiles, sections, reference, loss, xp)

    def stall_angles(self, aircraft: Aircraft) -> tuple[Scalar, Scalar]:
        wings = aircraft.sections.of_kind("wing")[: len(self.airfoils.stall)]
        if not wings.any():
            return super().stall_angles(aircraft)
        stall = self.airfoils.stall[wings]
        zero_lift = self.airfoils.zero_lift[wings]
        return (zero_lift - stall).max(), (zero_lift + stall).min()

    def damaged(self, aircraft: Aircraft, section_loss: jax.Array) -> _Damaged:
        count = len(self.airfoils.stall)
        published = None
        if aircraft.damage_model == "published":
            published = published_corrections(aircraft, section_loss)
            section_loss = jnp.zeros_like(section_loss)
        other_drag = ((1 - section_loss) * aircraft.sections.cd0)[count:].sum()
        solved = None
        if self.lattice is not None:
            given = (self, aircraft.sections, aircraft.reference, section_loss)
            solved = in_groups(_solved, *given, numbers=self.lattice.matrix_size)
        other_drag *= aircraft.reference.area
        return _Damaged(section_loss[:count], other_drag, published, solved)

    def rate_damping(self, aircraft: Aircraft, section_loss: jax.Array) -> jax.Array:
        strips = self._strips(aircraft)
        slope = 0.5 * (1 - section_loss[: len(strips.area)]) * strips.area * strips.lift_slope
        arms = strips.position.cross(self.airfoils.down)
        return jnp.array([(slope * arm * arm).sum() for arm in arms])

    def fetch(
        self, aircraft: Aircraft, damaged: _Damaged, flow: Flow, deflections: dict[str, Scalar]
    ) -> Scalar | None:
        if self.lattice is None:
            return None
        return self._wings(aircraft, damaged).near_stall(flow, deflections)

    def loads(
        self,
        aircraft: Aircraft,
        damaged: _Damaged,
        fetched: Scalar | None,
        flow: Flow,
        deflections: dict[str, Scalar],
    ) -> Loads:
        published = damaged.published
        reference = aircraft.reference
        if published is not None:
            shrunk = map(mul, flow.rates, (published.damping[axis] for axis in DAMPING_FAMILIES))
            flow = flow._replace(rates=Vec3(*shrunk))

        def add_strip(loads: Loads, each: tuple[_Strip, Scalar]) -> tuple[Loads, None]:
            return loads + _strip_loads(*each, flow, deflections), None

        # A loop keeps the batch as the vectorised axis, and the compile time flat in the strips.
        body_drag = flow.velocity * (-damaged.other_drag_area * flow.airspeed)
        loads = Loads(body_drag, jax.tree.map(jnp.zeros_like, body_drag))
        if self._by_hand.stop:
            strips = row((self._strips(aircraft), damaged.loss), self._by_hand)
            loads, _ = lax.scan(add_strip, loads, strips)
        if self.lattice is not None:
            force, moment = self._wings(aircraft, damaged).loads(flow, deflections, fetched)
            loads += Loads(force * 2, moment * 2)
        loads = Loads(loads.force * (0.5 * flow.density), loads.moment * (0.5 * flow.density))
        if published is None:
            return loads
        sources = {"one": 1.0, "alpha": flow.alpha, "beta": flow.beta}
        corrected = published.applied(Coefficients.of(loads, reference, flow), sources)
        return corrected.loads(reference, flow)

    def channels(
        self, aircraft: Aircraft, damaged: _Damaged, flow: Flow, deflections: dict[str, Scalar]
    ) -> dict[str, Scalar]:
        velocity = flow.velocity + flow.rates.cross(self._strips(aircraft).position)
        depths = _stall_depth(
            self.airfoils, _angle_of_attack(self.airfoils, velocity, flow, deflections)
        )
        if self.lattice is not None:
            own = self._wings(aircraft, damaged).stall_depths(flow, deflections)
            depths = jnp.concatenate([depths[self._by_hand], own])
        depths = jnp.where((velocity.norm() > _LEAST_SPEED) & (damaged.loss < 1), depths, 0)
        each = zip(aircraft.sections.names, depths, strict=False)
        return {"stall_depth": depths.max()} | {f"{name}_stall_depth": d for name, d in each}

    def _wings(self, aircraft: Aircraft, damaged: _Damaged) -> SolvedWings:
        assert self.lattice is not None and damaged.solved is not None
        own = self.lattice.own
        strips = row(self._strips(aircraft), own)
        sections = Stalling(
            corners=aircraft.sections.corners[own],
            position=strips.position,
            down=strips.airfoil.down,
            area=strips.area,
            chord=aircraft.sections.chord[own],
            drag_area=strips.drag_area,
            stall=strips.airfoil.stall,
            slope=self.stall_slope,
            incidence=[strips.airfoil.incidence_per_angle[x] for x in self.lattice.surfaces],
        )
        span = aircraft.reference.span
        return SolvedWings(self.lattice, damaged.solved, sections, damaged.loss[own], span)

    def _strips(self, aircraft: Aircraft) -> _Strip:
        parts = aircraft.sections
        drag_area = parts.cd0 * aircraft.reference.area
        columns = (Vec3.of(parts.aero_centre), parts.area, parts.lift_slope, drag_area)
        return _Strip(self.airfoils, *row(columns, slice(len(self.airfoils.stall))))


def _solved(
    surfaces: LiftingSurfaces, sections: Sections, reference: Reference, loss: jax.Array
) -> Solved:
    return for_flight(surfaces.solution(sections, reference, loss))
