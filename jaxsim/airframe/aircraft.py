"""An aircraft as a pytree: numbers are leaves, and only names and structure are static.

Body axes are x forward, y right, z down, from the intact centre of gravity (CG).
"""

import abc
import dataclasses
import math
import operator
from typing import Annotated, Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from jaxsim.airframe.fitted import Fitted, Provenance
from jaxsim.airframe.variables import Variable, positive
from jaxsim.checks import InputError, require_known
from jaxsim.math.scalars import Scalar, ratio
from jaxsim.math.tables import Tables
from jaxsim.math.vectors import Vec3
from jaxsim.summary import Summarised, Summary, Table

SECTION_KINDS = ("wing", "stab", "vtail", "control", "fuselage")
DAMAGE_MODELS = ("default", "published")
_LAG = Variable(unit="s", least_share=1 / 3)  # a fit's steps are sized for the lag as given


class Mount(eqx.Module):
    """Some sections or an engine, which go as their carrier's loss runs from `start` to `end`."""

    sections: tuple[int, ...] = eqx.field(static=True)
    engine: str = eqx.field(static=True)
    carrier: int = eqx.field(static=True)
    start: Scalar
    end: Scalar


class Sections(eqx.Module):
    """The parts that can be lost, one row each.

    The fuselage's mass, position and inertia are stored as zero: it takes whatever the other
    sections leave of the whole aircraft.
    """

    names: tuple[str, ...] = eqx.field(static=True)
    kinds: tuple[str, ...] = eqx.field(static=True)
    mass: Annotated[jax.Array, positive("kg")]  # (n,)
    position: jax.Array  # (n, 3) m, body axes: the section's own CG
    inertia: jax.Array  # (n, 3, 3) kg·m², body axes, about the section's own CG
    area: Annotated[jax.Array, positive("m²")]  # (n,)
    chord: Annotated[jax.Array, positive("m")]  # (n,)
    aero_centre: jax.Array  # (n, 3) m, body axes
    lift_slope: Annotated[jax.Array, positive("1/rad")]  # (n,) on the section's own area
    cd0: Annotated[jax.Array, Variable(low=0.0)]  # (n,) its share of CD, on the reference area
    side_slope: jax.Array  # (n,) its share of −CYβ, per rad, on the reference area
    pitch_damping_share: jax.Array  # (n,) fraction of the whole aircraft's
    yaw_damping_share: jax.Array  # (n,) fraction of the whole aircraft's
    corners: jax.Array  # (n, root or tip, leading or trailing edge, 3) m, body axes
    mounts: tuple[Mount, ...] = ()  # a carrier's comes before those of what it carries

    def of_kind(self, *kinds: str) -> np.ndarray:
        return np.isin(self.kinds, kinds)


class Reference(NamedTuple):
    """The sizes that turn coefficients into loads."""

    area: Annotated[Scalar, positive("m²")]
    span: Annotated[Scalar, positive("m")]
    chord: Annotated[Scalar, positive("m")]


class Schedule(NamedTuple):
    """A surface's command while the pilot gives none: a lead filter on α, and a bias."""

    per_alpha: Scalar  # rad per rad
    per_pressure_ratio: Scalar  # rad per unit of dynamic over static pressure
    offset: Scalar  # rad
    lead: Scalar  # s
    lag: Annotated[Scalar, _LAG]


class Surface(eqx.Module):
    """A control surface and its actuator."""

    name: str = eqx.field(static=True)
    sections: tuple[str, ...] = eqx.field(static=True)  # losing any of these costs it power
    low: Scalar  # rad
    high: Scalar  # rad
    rate_limit: Annotated[Scalar, positive("rad/s")]
    lag: Annotated[Scalar, _LAG]
    mixer: dict[str, Scalar]  # rad per unit of the pilot's roll, pitch or yaw
    schedule: Schedule | None


class Afterburner(NamedTuple):
    """Power is a fraction of full power throughout."""

    threshold: Scalar  # it burns from this power up
    light_target: Scalar  # the power aimed at while it is asked for but not yet lit
    cut_target: Scalar  # the power aimed at while it is lit but no longer asked for
    spool_rate: Scalar  # 1/s, while lit


class Propeller(NamedTuple):
    diameter: Annotated[Scalar, positive("m")]
    torque_arm: Scalar  # m: shaft torque over static thrust; positive if it turns about the thrust
    dead_drag: Annotated[Scalar, Variable(low=0.0)]  # coefficient on the disc, with the engine dead


class Engine(eqx.Module):
    name: str = eqx.field(static=True)
    position: Vec3  # m, body axes
    direction: Vec3  # unit vector of thrust, body axes
    rotor_momentum: Scalar  # kg·m²/s along `direction`
    thrust: Tables  # "thrust" in N, over power and optionally altitude and Mach number
    gearing: tuple[tuple[Scalar, ...], tuple[Scalar, ...]]  # throttles, and the power of each
    spool: tuple[tuple[Scalar, ...], tuple[Scalar, ...]]  # power gaps, and the rate (1/s) at each
    afterburner: Afterburner | None
    propeller: Propeller | None = None  # with one, `thrust` is the static thrust at sea level
    mixer: dict[str, Scalar] = eqx.field(default_factory=dict)  # throttle per unit of stick
    thrust_scale: Annotated[Scalar, positive("")] = 1.0  # on `thrust`


class Wheel(NamedTuple):
    position: Vec3  # m, body axes: the centre, unloaded
    radius: Scalar  # m
    stiffness: Scalar  # N/m
    damping: Scalar  # s/m: the force grows by this fraction per m/s of compression
    rolling_friction: Scalar  # force along the heading over normal force
    side_friction: Scalar  # force across the heading over normal force
    sink_limit: Scalar  # m/s: touching down faster is a crash


class Flow(NamedTuple):
    """The air as the body origin meets it."""

    velocity: Vec3  # m/s, body axes, relative to the air
    rates: Vec3  # rad/s, body axes, relative to the air
    airspeed: Scalar  # m/s
    alpha: Scalar  # rad
    beta: Scalar  # rad
    mach: Scalar
    altitude: Scalar  # m
    density: Scalar  # kg/m³
    pressure: Scalar  # Pa, static
    alpha_rate: Scalar = 0.0  # rad/s, of the angle of attack


class Loads(NamedTuple):
    force: Vec3  # N, body axes
    moment: Vec3  # N·m, body axes, about the body origin

    @staticmethod
    def at(point: Vec3, force: Vec3) -> "Loads":
        return Loads(force, point.cross(force))

    def __add__(self, other: "Loads") -> "Loads":  # type: ignore[override]
        return Loads(self.force + other.force, self.moment + other.moment)


class Coefficients(NamedTuple):
    """Body axes, about the body origin, on the intact reference sizes."""

    CX: Scalar
    CY: Scalar
    CZ: Scalar
    Cl: Scalar
    Cm: Scalar
    Cn: Scalar

    @staticmethod
    def of(loads: Loads, reference: Reference, flow: Flow) -> "Coefficients":
        units = _unit_loads(reference, flow)
        values = (*loads.force, *loads.moment)
        return Coefficients(
            *(ratio(value, unit) for value, unit in zip(values, units, strict=True))
        )

    def loads(self, reference: Reference, flow: Flow) -> Loads:
        values = [
            value * unit for value, unit in zip(self, _unit_loads(reference, flow), strict=True)
        ]
        return Loads(Vec3(*values[:3]), Vec3(*values[3:]))


def _unit_loads(reference: Reference, flow: Flow) -> tuple[Scalar, ...]:
    force = 0.5 * flow.density * flow.airspeed * flow.airspeed * reference.area
    lateral = force * reference.span
    return force, force, force, lateral, force * reference.chord, lateral


class Aerodynamics(eqx.Module):
    """What a flight needs from a kind of aerodynamics, split by how often it is worked out."""

    @property
    def uses_alpha_rate(self) -> bool:
        """Whether `loads` depends on `flow.alpha_rate`, which it may do only linearly."""
        return False

    @property
    def bodies(self) -> list[Any]:
        """The slender bodies that it knows, to draw."""
        return []

    def stall_angles(self, aircraft: "Aircraft") -> tuple[Scalar, Scalar]:
        """The body's angles of attack, rad, outside which the intact aircraft counts as stalled."""
        return aircraft.valid_range.get("alpha", (-math.pi, math.pi))

    @abc.abstractmethod
    def damaged(self, aircraft: "Aircraft", section_loss: jax.Array) -> Any:
        """Once an event: the few numbers that carry this damage into `loads`."""

    def rate_damping(self, aircraft: "Aircraft", section_loss: jax.Array) -> jax.Array | None:
        """Once an event: each axis's moment against its own rate, over density × airspeed.

        A kind gives it if its loads saturate, since a step that is too long then makes the
        flight chatter where it would otherwise diverge.
        """
        return None

    def fetch(
        self, aircraft: "Aircraft", damaged: Any, flow: Flow, deflections: dict[str, Scalar]
    ) -> Any:
        """Once a step: whatever `loads` must look up."""
        return None

    @abc.abstractmethod
    def loads(
        self,
        aircraft: "Aircraft",
        damaged: Any,
        fetched: Any,
        flow: Flow,
        deflections: dict[str, Scalar],
    ) -> Loads:
        """Once a stage."""

    def channels(
        self, aircraft: "Aircraft", damaged: Any, flow: Flow, deflections: dict[str, Scalar]
    ) -> dict[str, Scalar]:
        """Once a saved sample: outputs particular to this kind."""
        return {}


class PartNames(NamedTuple):
    sections: tuple[str, ...]
    surfaces: tuple[str, ...]
    engines: tuple[str, ...]


class Aircraft(Summarised, eqx.Module):
    name: str = eqx.field(static=True)
    damage_model: str = eqx.field(static=True)
    groups: tuple[tuple[str, tuple[str, ...]], ...] = eqx.field(static=True)  # names for several
    mass: Annotated[Scalar, positive("kg")]  # intact
    inertia: Annotated[jax.Array, positive("kg·m²")]  # (3, 3) body axes, about the intact CG
    angular_damping: Scalar | None  # 1/s, beyond what the aerodynamics give
    reference: Reference
    valid_range: dict[str, tuple[Scalar, Scalar]]  # by field of `Flow`, in its unit
    sections: Sections
    surfaces: tuple[Surface, ...]
    engines: tuple[Engine, ...]
    wheels: tuple[Wheel, ...]
    aerodynamics: Aerodynamics
    components: dict[str, Any] = eqx.field(default_factory=dict)  # further physics, by name
    ranks: tuple[int, ...] = eqx.field(static=True, default=())  # of its leaves, without a batch
    provenance: Provenance = eqx.field(static=True, default=Provenance())

    @property
    def fitted(self) -> Fitted | None:
        """What `fit` learned, if its numbers come from one."""
        return self.provenance.fitted

    def ranked(self) -> "Aircraft":
        """With its leaves' ranks noted, so that a batch axis can be told from their own."""
        return dataclasses.replace(self, ranks=tuple(map(np.ndim, jax.tree.leaves(self))))

    def batch_axes(self) -> "Aircraft":
        """For each leaf, how many axes it has beyond one aircraft's."""
        leaves, structure = jax.tree.flatten(self)
        ranks = [np.ndim(leaf) for leaf in leaves]
        own = self.ranks if len(self.ranks) == len(ranks) else ranks
        return jax.tree.unflatten(
            structure, [max(a - b, 0) for a, b in zip(ranks, own, strict=True)]
        )

    def require_one(self) -> None:
        ranks = [getattr(leaf, "ndim", 0) for leaf in jax.tree.leaves(self)]
        if len(ranks) == len(self.ranks) and any(map(operator.gt, ranks, self.ranks)):
            raise InputError(
                "aircraft has a batch axis, which only rollout_batch and trim take: give the one "
                "aircraft that the batch was made from, or use jax.vmap"
            )

    @property
    def surface_names(self) -> tuple[str, ...]:
        return tuple(surface.name for surface in self.surfaces)

    @property
    def part_names(self) -> PartNames:
        engines = tuple(engine.name for engine in self.engines)
        return PartNames(self.sections.names, self.surface_names, engines)

    def members(self, what: str, name: str) -> tuple[str, ...]:
        """The sections, surfaces or engines that `name` stands for: itself, or its group."""
        names = dict(zip(("section", "surface", "engine"), self.part_names, strict=True))
        groups = {key: group for key, group in self.groups if set(group) <= set(names[what])}
        known = groups | {single: (single,) for single in names[what]}
        require_known(what, name, known)
        return known[name]

    def summary(self) -> Summary:
        parts, inertia = jax.device_get((self.sections, self.inertia))
        whole = [
            ("mass", self.mass, "kg"),
            ("Ixx, Iyy, Izz", [inertia[..., axis, axis] for axis in range(3)], "kg·m²"),
            ("reference area", self.reference.area, "m²"),
            ("span, chord", [self.reference.span, self.reference.chord], "m"),
            ("engines", self.part_names.engines or "none", ""),
            ("damage model", self.damage_model, ""),
        ]
        sections = [
            (name, kind, np.asarray(self.mass) - parts.mass.sum(-1), None, None)
            if kind == "fuselage"
            else (name, kind, parts.mass[..., n], parts.area[..., n], [*parts.position.T[:, n]])
            for n, (name, kind) in enumerate(zip(parts.names, parts.kinds, strict=True))
        ]
        surfaces = [
            (s.name, *map(np.degrees, (s.low, s.high, s.rate_limit)), s.lag, [*s.mixer])
            for s in self.surfaces
        ]
        limits = ("", "from, °", "to, °", "rate, °/s", "lag, s", "serves")
        return [
            Table(f"Aircraft {self.name}", ("", "value", "unit"), whole),
            Table("Sections", ("", "kind", "mass, kg", "area, m²", "position, m"), sections),
            Table("Surfaces", limits, surfaces),
        ]
