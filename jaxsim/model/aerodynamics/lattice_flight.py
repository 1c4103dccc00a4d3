"""Flying on a solved lattice: its quadratic form while the flow is attached, and the stall."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim.airframe.aircraft import Flow, Loads
from jaxsim.airframe.wings import Array
from jaxsim.backend.branching import if_needed
from jaxsim.backend.fusion import once
from jaxsim.math.scalars import Scalar, root, sin_cos, smoothstep, total
from jaxsim.math.vectors import Vec3
from jaxsim.model.aerodynamics.lattice import MOTIONS, Lattice, Solution
from jaxsim.model.aerodynamics.limits import LEAST_DRAG_SHARE, only_taking_energy

STALL_WIDTH = math.radians(10)  # from the stall angle to fully separated flow
PLATE_NORMAL_FORCE = 1.2  # a flat plate of low aspect ratio, broadside on
_PLATE_CENTRE = 0.17  # of the chord, behind the quarter chord
_FLAP_SHARE_OF_STALL = 0.8  # the most of a hinged surface's lift that adds to the greatest lift
_STRIP_INDUCED_DRAG = 0.05  # times CL², for a section that flies on beside stalled ones
# Cosines of the angle between the flow and the nose: attached within 53°, separated past 73°.
_ATTACHED = 0.6
_SEPARATED = 0.3
_NEAR_STALL = 0.85  # of the stall angle: further off, no step reaches it


class Stalling(NamedTuple):
    """The lattice's sections as whole strips, which is how they fly once one has stalled."""

    corners: Array  # as in `Sections`
    position: Vec3  # m, body axes: where the lift acts
    down: Vec3  # unit normal
    area: Array  # m²
    chord: Array  # m
    drag_area: Array  # m², at zero lift
    stall: Array  # rad
    slope: Array  # the lift coefficient at the stall, per tan(stall)
    incidence: list[Array]  # added per rad of each of the lattice's surfaces


class Solved(NamedTuple):
    """What a step needs of the lattice. All of it can be interpolated between two solutions.

    The arrays are flat, since a batch copies them at every step, and short rows are slow to copy.
    """

    form: jax.Array  # (pairs of x × 6,)
    lift: jax.Array  # (x × sections,): u × each one's lift coefficient
    least_drag_area: Scalar  # m²


@jax.default_matmul_precision("highest")
def for_flight(solution: Solution) -> Solved:
    mesh = solution.mesh
    size = solution.form.shape[-1]
    first, second = np.triu_indices(size)
    form = solution.form.reshape(6, -1).T
    form = form[first * size + second] + form[second * size + first] * (first != second)[:, None]
    weights = mesh.mix * solution.area[:, None] + 1e-12 * mesh.share
    sums = jnp.concatenate([solution.lift, jnp.ones((1, len(weights)))]) @ weights
    lift = sums[:-1] / sums[-1]
    return Solved(form.ravel(), lift.ravel(), LEAST_DRAG_SHARE * solution.drag_area.sum())


# In a step, sums are written out term by term: XLA's own reductions cost ten times as much.
def _weighted(weights: Sequence[Scalar], rows: Sequence[Array]) -> Array:
    return total([weight * row for weight, row in zip(weights, rows, strict=True)])


def _motion(lattice: Lattice, flow: Flow, deflections: dict[str, Scalar]) -> list[Scalar]:
    controls = [flow.velocity.x * deflections[name] for name in lattice.surfaces]
    return once([*flow.velocity, *flow.rates, *controls])


def _attached_loads(form: jax.Array, motion: list[Scalar]) -> Loads:
    rows = iter(jnp.split(form, len(form) // 6))
    inner = [_weighted(motion[n:], [next(rows) for _ in motion[n:]]) for n in range(len(motion))]
    values = once(jnp.unstack(once(_weighted(motion, inner))))
    return Loads(Vec3(*values[:3]), Vec3(*values[3:]))


def _forwardness(flow: Flow, span: Scalar) -> Scalar:
    """The cosine of the flow's angle from the nose, and less if the tips outrun the aircraft."""
    speed = root(flow.airspeed * flow.airspeed + 0.25 * span * span * flow.rates.dot(flow.rates))
    return flow.velocity.x / speed


def _tangent(angle: Array) -> Array:
    sine, cosine = sin_cos(angle)
    return sine / cosine


class SolvedWings(NamedTuple):
    lattice: Lattice
    solved: Solved
    sections: Stalling
    loss: jax.Array  # of the lattice's sections
    span: Scalar  # m

    def _stalling_lift(self, motion: list[Scalar]) -> jax.Array:
        """A flap adds lift with little more suction at the nose, which is where a wing stalls."""
        hinges = [hinge for wing in self.lattice.ordered for hinge in wing.hinges]
        counted = motion[:MOTIONS]
        for name, value in zip(self.lattice.surfaces, motion[MOTIONS:], strict=True):
            chords = [hinge.chord for hinge in hinges if hinge.surface == name]
            counted.append(value * (1 - _FLAP_SHARE_OF_STALL * (1 - total(chords) / len(chords))))
        return jnp.abs(_weighted(counted, jnp.split(self.solved.lift, len(motion))))

    def near_stall(self, flow: Flow, deflections: dict[str, Scalar]) -> Scalar:
        """Whether any section could stall within a step. If not, `loads` can leave them out."""
        limit = once(self.sections.slope * _tangent(_NEAR_STALL * self.sections.stall))
        lift = self._stalling_lift(_motion(self.lattice, flow, deflections))
        excess = once(jnp.maximum(lift - limit * flow.velocity.x, 0) * (1 - self.loss))
        ahead = _forwardness(flow, self.span) > _ATTACHED / _NEAR_STALL
        return once((total(jnp.unstack(excess)) > 0) | ~ahead)

    def stall_depths(self, flow: Flow, deflections: dict[str, Scalar]) -> jax.Array:
        stall = self.sections.stall
        start = _tangent(stall)
        end = _tangent(jnp.minimum(stall + STALL_WIDTH, math.radians(85)))
        start, per_width = once((start, 1 / (end - start)))
        lift = self._stalling_lift(_motion(self.lattice, flow, deflections))
        tangent = (
            lift * once(1 / self.sections.slope) * once(1 / jnp.maximum(flow.velocity.x, 1e-3))
        )
        attached = 1 - smoothstep((tangent - start) * per_width)
        ahead = (_forwardness(flow, self.span) - _SEPARATED) * (1 / (_ATTACHED - _SEPARATED))
        return 1 - attached * once(smoothstep(ahead))

    def loads(self, flow: Flow, deflections: dict[str, Scalar], near_stall: Scalar) -> Loads:
        """Per unit of density.

        With stall depths s and their mean m, they are (1 − m)·form + Σ (m − s)·attached + s·plate:
        the lattice alone while nothing has stalled, and flat plates alone once all has.
        """
        motion = _motion(self.lattice, flow, deflections)
        attached = _attached_loads(self.solved.form, motion)

        def stalled() -> Loads:
            depths = once(self.stall_depths(flow, deflections) * near_stall)
            areas = self.sections.area * (1 - self.loss) + 1e-12
            mean = once(total(jnp.unstack(areas * depths)) / total(jnp.unstack(areas)))
            lifts = once(_weighted(motion, jnp.split(self.solved.lift, len(motion))))

            def add(
                loads: Loads, each: tuple[Stalling, Scalar, Scalar, Scalar]
            ) -> tuple[Loads, None]:
                section, loss, lift, depth = each
                return loads + _section_loads(section, loss, lift, depth, mean, flow, motion), None

            start = jax.tree.map(lambda load: (1 - mean) * load, attached)
            return lax.scan(add, start, (self.sections, self.loss, lifts, depths))[0]

        loads = if_needed(near_stall, stalled, attached)
        least = 0.5 * self.solved.least_drag_area * flow.airspeed * flow.airspeed
        return only_taking_energy(loads, flow, least, True)


def _section_loads(
    section: Stalling,
    loss: Scalar,
    lift: Scalar,
    depth: Scalar,
    mean_depth: Scalar,
    flow: Flow,
    motion: list[Scalar],
) -> Loads:
    """Per unit of density: its shares of its attached force and of a flat plate's."""
    root_edge, tip_edge = (Vec3.of(0.75 * edge[0] + 0.25 * edge[1]) for edge in section.corners)
    position = section.position + (root_edge - section.position) * loss
    outward = tip_edge - root_edge
    span = section.down.cross(Vec3(1.0, 0.0, 0.0))
    span = span._replace(x=outward.x / (outward.y * span.y + outward.z * span.z))
    velocity = flow.velocity + flow.rates.cross(position)
    speed = once(velocity.norm())
    kept = 0.5 * (1 - loss)

    attached = kept * (mean_depth - depth) * section.area * lift
    drag = kept * mean_depth * section.drag_area * speed
    drag += attached * _STRIP_INDUCED_DRAG * lift / speed
    sinking = section.down.dot(velocity) + _weighted(motion[MOTIONS:], section.incidence)
    plate = once(-PLATE_NORMAL_FORCE * kept * depth * section.area * speed * sinking)
    force = span.cross(velocity) * attached - velocity * once(drag) + section.down * plate
    loads = Loads.at(position, once(force))
    couple = Vec3(0.0, section.down.z, -section.down.y) * (_PLATE_CENTRE * section.chord * plate)
    return loads._replace(moment=loads.moment + couple)
