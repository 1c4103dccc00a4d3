"""A vortex lattice over all the wings, solved once for the shape that is left.

Circulation is linear in the motion x = (u, v, w, p, q, r, u·δ₁, u·δ₂, …), and a vortex's force is
its circulation times the local velocity. So the loads of attached flow are a quadratic form in x.
"""

import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxsim.airframe.aircraft import Reference, Sections
from jaxsim.airframe.planform import RAGGED_EDGE_DRAG
from jaxsim.airframe.wings import Array, Body, Wing, flap_lift, flap_moment
from jaxsim.backend.fusion import once
from jaxsim.backend.linear import solve_linear
from jaxsim.math.vectors import Vec3
from jaxsim.model.aerodynamics.mesh import Mesh, mesh_of
from jaxsim.model.aerodynamics.vortices import (
    AIRFOIL,
    INCIDENCE_PER_MOMENT,
    Panels,
    induced,
    leg_softening,
    on_panels,
    panels_of,
)

MOTIONS = 6
_FLAP_DRAG = 1.7  # times (share of the chord)^1.38 × δ²: McCormick's fit for a plain flap


class Lattice(eqx.Module):
    """The wings' sections are the aircraft's from `first` on. Arrays have one entry for each."""

    names: tuple[str, ...] = eqx.field(static=True)  # of the wings, in their sections' order
    surfaces: tuple[str, ...] = eqx.field(static=True)  # in the order of x
    first: int = eqx.field(static=True)
    wings: dict[str, Wing]
    bodies: dict[str, Body]
    unit_slope: Array  # m²/rad: the `lift_slope` × `area` at which it lifts as a thin airfoil
    interference: Array  # factor on what wings of kind `wing` induce at it
    # Wings that lie in one another would make the system singular, so they do not feel each other.
    overlaps: tuple[tuple[int, int], ...] = eqx.field(static=True, default=())

    @property
    def ordered(self) -> list[Wing]:
        return [self.wings[name] for name in self.names]

    @property
    def matrix_size(self) -> int:
        return sum(2 * len(wing.sides) * wing.lattice_strips for wing in self.ordered) ** 2

    @property
    def own(self) -> slice:
        return slice(self.first, self.first + self.unit_slope.shape[-1])


class Profiles(NamedTuple):
    """The lattice's sections, beyond their geometry."""

    zero_lift: Array  # rad
    induced_drag: Array  # times CL², beyond what the vortices give
    downwash: Array  # the share of the body's angle of attack taken, beyond the vortices'


class Solution(NamedTuple):
    mesh: Mesh
    panels: Panels
    form: Array  # (6, x, x): force and moment per unit of density, about the body origin
    circulation: Array  # (x, strips) m²/s
    area: Array  # (strips,) m², of what is there
    drag_area: Array  # (strips,) m², at zero lift
    lift: Array  # (x, strips): u × the lift coefficient of what is there


class _Force(NamedTuple):
    """Forces per unit of density: each a factor times a vector, both linear in x."""

    factor: Array  # (x, forces)
    vector: Vec3  # (x, forces) each
    point: Vec3  # m, body axes


def _motion_at(points: Vec3, size: int) -> Vec3:
    """(x, points): each point's velocity."""
    unit = np.eye(size)[..., None]
    return Vec3(*unit[:3]) - points.cross(Vec3(*unit[3:MOTIONS]))


def _hinge_effects(lattice: Lattice, mesh: Mesh, xp: Any) -> Array:
    """(3, x, strips): the incidence, the moment and the root of the drag that each surface adds."""
    hinges = [hinge for wing in lattice.ordered for hinge in wing.hinges]
    if not hinges:
        return np.zeros((3, MOTIONS, len(mesh.wing)))
    chord = xp.stack([hinge.chord for hinge in hinges])
    gain = xp.stack([hinge.gain for hinge in hinges])
    # A surface that turns whole has no kink to make drag.
    drag = math.sqrt(_FLAP_DRAG) * chord**0.69 * (1 - chord**2)
    effects = gain * xp.stack([flap_lift(chord, xp), flap_moment(chord, xp), drag])
    rows = [MOTIONS + lattice.surfaces.index(hinge.surface) for hinge in hinges]
    moves = np.eye(MOTIONS + len(lattice.surfaces))[:, rows]
    return (effects[:, None] * moves) @ mesh.cover.T


def _normal_flow(
    mesh: Mesh, panels: Panels, zero_lift: Array, downwash: Array, hinged: Array, xp: Any
) -> Array:
    """(x, panels): the speed at which each control point would move down through still air."""
    size = hinged.shape[1]
    per_moment = np.repeat(INCIDENCE_PER_MOMENT, len(mesh.wing))
    tilt = on_panels(mesh.twist - zero_lift, xp) + per_moment * on_panels(mesh.cm0, xp)
    # The normal leans about the swept vortex, not about the span.
    sweep = -panels.span.x / (panels.width * panels.width)
    normal = panels.down + Vec3(1.0, sweep * panels.span.y, sweep * panels.span.z) * tilt
    flow = once(normal).dot(_motion_at(panels.control_point, size))
    flow = flow - on_panels(downwash, xp) * panels.down.z * np.eye(size)[2, :, None]
    return flow + on_panels(hinged[0], xp) + per_moment * on_panels(hinged[1], xp)


def influence(mesh: Mesh, panels: Panels, softening: Array, others: Array, xp: Any) -> Array:
    """(vortices, control points): the downwash per unit of circulation, other wings' scaled.

    A strip that is partly gone lifts as an airfoil with a smaller slope.
    """
    wash = induced(panels.control_point, panels, softening, xp).dot(panels.down)
    wash = wash * xp.where(panels.wing[:, None] == panels.wing, 1, others)
    slope = once(on_panels(mesh.slope, xp))
    airfoil = np.kron(AIRFOIL.T, np.eye(len(mesh.wing)))
    return once(slope * wash + (1 - slope) / panels.chord * airfoil)


def _body_force(body: Body, kept: Array, size: int) -> _Force:
    """Slender-body theory: each slice pushes on the crossflow as fast as its area grows."""
    growth = kept * math.pi / 4 * (body.diameters[1:] ** 2 - body.diameters[:-1] ** 2)
    points = Vec3.of((body.centres[1:] + body.centres[:-1]) / 2)
    velocity = _motion_at(points, size)
    return _Force(-growth * velocity.x, velocity._replace(x=0 * velocity.x), points)


def _quadratic_form(forces: list[_Force], xp: Any) -> Array:
    factor, vector, point = once(jax.tree.map(lambda *parts: xp.concatenate(parts, -1), *forces))
    loads = xp.concatenate([*vector, *point.cross(vector)])
    return (loads @ factor.T).reshape(6, len(factor), len(factor))


@jax.default_matmul_precision("highest")  # a GPU would round to three digits
def solve(
    lattice: Lattice,
    profiles: Profiles,
    sections: Sections,
    reference: Reference,
    section_loss: Array,
    xp: Any = jnp,
) -> Solution:
    own = lattice.own
    loss = section_loss[own]
    mesh = mesh_of(lattice.ordered, loss, xp)
    panels = panels_of(mesh, xp)
    count = len(mesh.wing)
    size = MOTIONS + len(lattice.surfaces)
    by_section = [
        *profiles,
        lattice.interference,
        sections.lift_slope[own] * sections.area[own] / lattice.unit_slope,
        sections.cd0[own] * reference.area / sections.area[own] + RAGGED_EDGE_DRAG * loss,
    ]
    zero_lift, extra_drag, downwash, interference, slope, cd0 = xp.stack(by_section) @ mesh.mix.T

    main = np.array([wing.kind == "wing" for wing in lattice.ordered])[panels.wing]
    slope, interference = once([on_panels(each, xp) for each in (slope, interference)])
    others = slope * xp.where(main[:, None], interference, 1)
    felt = np.ones((len(lattice.names),) * 2)
    for pair in lattice.overlaps:
        felt[pair] = 0
    felt = felt[np.ix_(panels.wing, panels.wing)] if lattice.overlaps else np.ones(())
    others = others * felt
    hinged = _hinge_effects(lattice, mesh, xp)
    softening = leg_softening(mesh, panels, xp)
    flow = _normal_flow(mesh, panels, zero_lift, downwash, hinged, xp)
    flow = flow * (slope * on_panels(mesh.slope, xp))
    solver: Any = solve_linear if xp is jnp else np.linalg.solve
    vortices = solver(influence(mesh, panels, softening, others, xp).T, flow.T).T
    circulation = vortices[:, :count] + vortices[:, count:]

    air = Vec3(
        *(vortices @ part for part in induced(panels.force_point, panels, softening, xp) * felt)
    )
    local = _motion_at(panels.force_point, size) - air
    chord = (mesh.chords[0] + mesh.chords[1]) / 2
    area = once(mesh.solid * panels.width[:count] * chord)
    lift = circulation * (2 / (chord * (mesh.solid + 1e-6)))
    points = once(Vec3.of((mesh.edges[0] + mesh.edges[1]) / 2))
    velocity = _motion_at(points, size)
    nothing = np.zeros((size, count))
    forces = [
        _Force(vortices, panels.span.cross(local), panels.force_point),
        _Force(-0.5 * area * cd0 * velocity.x, velocity, points),
        _Force(-0.5 * area * extra_drag * lift, Vec3(lift, nothing, nothing), points),
    ]
    if lattice.surfaces:
        forces.append(_Force(-0.5 * area * hinged[2], Vec3(hinged[2], nothing, nothing), points))
    kept = 1 - section_loss[sections.kinds.index("fuselage")]
    forces += [_body_force(body, kept, size) for body in lattice.bodies.values()]
    return Solution(mesh, panels, _quadratic_form(forces, xp), circulation, area, area * cd0, lift)
