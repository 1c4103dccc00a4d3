"""What `identify` looks for: each kind of fault is a type, with one size."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import numpy as np

from jaxsim.airframe.aircraft import Aircraft, Surface
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.airframe.event_types import Icing
from jaxsim.checks import InputError, require_known, require_within
from jaxsim.diagnose.physics import Sample
from jaxsim.diagnose.windows import commanded

MOST_SUSPECTS = 400
_LEAST_COMMAND = 1e-3  # rad: a surface that is never asked for more cannot show a weakness


def _added(damage: Damage, field: str, index: Any, change: Any) -> Damage:
    values: Any = np.array(getattr(damage, field), float)
    values[index] += change
    return dataclasses.replace(damage, **{field: values})


def _scaled(damage: Damage, field: str, index: int, factor: float) -> Damage:
    return _added(damage, field, index, (factor - 1) * getattr(damage, field)[index])


@dataclass(frozen=True)
class Suspect:
    """Sizes are 0 for a healthy part, but for a jam, whose size is its angle."""

    part: str
    component: str
    index: int = 0  # of the part in the damage's arrays
    low: float = 0.0
    high: float = 1.0
    least: float = 0.0  # the smallest size that matters
    carriers: tuple[str, ...] = ()  # sections of which it may take a piece with it

    ending: ClassVar[str] = ""  # of its name
    meaning: ClassVar[str]  # of its size, as reported
    modelled: ClassVar[bool] = False  # whether its effect rests on a theory of damage
    scales: ClassVar[bool] = (
        False  # whether it takes a share of a control's power, whatever that is
    )
    actuator: ClassVar[bool] = False  # whether the surface stops following its command
    airframe: ClassVar[bool] = True  # false for a sensor
    often_total: ClassVar[bool] = False  # whether it is as often complete as partial
    gradual: ClassVar[bool] = False  # whether it grows as a rule, and seldom comes at once
    may_predate: ClassVar[bool] = True  # whether it can be told from how the aircraft always was

    @property
    def name(self) -> str:
        return self.part + self.ending

    def reported(self, size: Any) -> Any:
        """The size as users read it, or the reverse."""
        return size

    def damaged(self, damage: Damage, size: float) -> Damage:
        """The damage state with this fault added, as it is flown."""
        return damage

    def acting(self, damage: Damage, samples: Sample, size: float) -> tuple[Damage, Sample]:
        """What the model must be fed to predict a log with this fault."""
        return self.damaged(damage, size), samples


@dataclass(frozen=True)
class SectionLoss(Suspect):
    place: tuple[float, ...] = ()  # m, body axes, to the millimetre

    meaning = "share lost"
    modelled = True

    def damaged(self, damage: Damage, size: float) -> Damage:
        return _added(damage, "section_loss", self.index, size)


class _SurfaceFault(Suspect):
    scales = True

    def moved(self, angle: Any, size: float) -> Any:
        return (1 - size) * angle

    def damaged(self, damage: Damage, size: float) -> Damage:
        return _scaled(damage, "efficiency", self.index, 1 - size)

    def acting(self, damage: Damage, samples: Sample, size: float) -> tuple[Damage, Sample]:
        # A measured angle already has the fault in it, and shows it against its command.
        angle = f"{self.part}_rad"
        key = commanded(angle) if commanded(angle) in samples else angle
        return damage, {**samples, key: self.moved(samples[key], size)}


class Weakness(_SurfaceFault):
    ending = ".efficiency"
    actuator = True
    meaning = "share of the command left"
    often_total = True

    def reported(self, size: Any) -> Any:
        return 1 - size


class Jam(_SurfaceFault):
    ending = ".jam"
    actuator = True
    meaning = "jammed at, rad"

    def moved(self, angle: Any, size: float) -> Any:
        return 0 * angle + size

    def damaged(self, damage: Damage, size: float) -> Damage:
        return _added(super().damaged(damage, 1.0), "jam_position", self.index, size)


class Runaway(_SurfaceFault):
    """A surface moves away from where its command, or its jam, would have it."""

    ending = ".runaway"
    meaning = "ran on by, rad"
    may_predate = False

    def moved(self, angle: Any, size: float) -> Any:
        return angle + size

    def damaged(self, damage: Damage, size: float) -> Damage:
        return _added(damage, "jam_position", self.index, size)


class StuckAngle(Jam):
    """The sensor of a surface's angle sticks, while the surface still follows its command."""

    ending = "_rad.stuck"
    meaning = "stuck at, rad"
    actuator = False
    airframe = False

    def damaged(self, damage: Damage, size: float) -> Damage:
        return damage

    def acting(self, damage: Damage, samples: Sample, size: float) -> tuple[Damage, Sample]:
        angle = f"{self.part}_rad"
        real = {angle: samples[commanded(angle)]}
        return damage, {**super().acting(damage, samples, size)[1], **real}


class SurfaceLoss(_SurfaceFault):
    """Its measured angle still follows the command, but it has come off or come loose."""

    ending = ".lost"
    meaning = "share of its effect lost"
    often_total = True

    def acting(self, damage: Damage, samples: Sample, size: float) -> tuple[Damage, Sample]:
        angle = f"{self.part}_rad"
        return damage, {**samples, angle: self.moved(samples[angle], size)}


class ThrustLoss(Suspect):
    ending = ".thrust"
    meaning = "share of the thrust left"
    scales = True
    often_total = True

    def reported(self, size: Any) -> Any:
        return 1 - size

    def damaged(self, damage: Damage, size: float) -> Damage:
        return _scaled(damage, "thrust_factor", self.index, 1 - size)


class Ice(Suspect):
    meaning = "severity"
    gradual = True
    modelled = True

    def damaged(self, damage: Damage, size: float) -> Damage:
        heavy = Icing()
        effects = np.array([heavy.lift_loss, heavy.drag_increase, heavy.stall_loss])
        return _added(damage.with_fields(["ice"]), "ice", ..., size * effects)


class MassChange(Suspect):
    meaning = "mass added, kg"
    may_predate = False

    def damaged(self, damage: Damage, size: float) -> Damage:
        return _added(damage, "mass_delta", ..., size)


class BalanceChange(Suspect):
    meaning = "CG shift, m"
    may_predate = False

    def damaged(self, damage: Damage, size: float) -> Damage:
        return _added(damage, "cg_shift", self.index, size)


class ReadingOffset(Suspect):
    """A reading that the model is fed goes wrong."""

    ending = ".offset"
    meaning = "reads off by"
    airframe = False
    may_predate = False

    def acting(self, damage: Damage, samples: Sample, size: float) -> tuple[Damage, Sample]:
        changed = {self.part: samples[self.part] - size}
        if (key := commanded(self.part)) in samples:
            changed[key] = samples[key] + size
        return damage, {**samples, **changed}


def _runaway(surface: Surface, index: int) -> Runaway:
    travel = float(surface.high - surface.low)
    return Runaway(surface.name, surface.name, index, -travel, travel, least=0.01)


def flyable(aircraft: Aircraft) -> dict[str, Suspect]:
    """By name, every fault of this aircraft that the simulator can fly, whatever a log holds."""
    found = _airframe_suspects(aircraft)
    for index, surface in enumerate(aircraft.surfaces):
        part = (surface.name, surface.name, index)
        found += [
            Jam(*part, float(surface.low), float(surface.high)),
            Weakness(*part),
            SurfaceLoss(*part),
            _runaway(surface, index),
        ]
    return {each.name: each for each in found}


def damage_of(aircraft: Aircraft, sizes: Mapping[str, float]) -> Damage:
    """From faults' names and their sizes as reported."""
    known = flyable(aircraft)
    damage = damage_or_intact(aircraft, None)
    for name, size in sizes.items():
        require_known("fault", name, known)
        fault = known[name]
        margin = 1e-6 * abs(fault.low)  # a bound in float32 may have been rounded
        require_within(name, size, fault.low - margin, fault.high + margin)
        damage = fault.damaged(damage, fault.reported(size))
    return damage


def damages_of(aircraft: Aircraft, draws: Sequence[Mapping[str, float]]) -> Damage:
    """The same for a batch."""
    each = [damage_of(aircraft, sizes) for sizes in draws]
    fields = {name for damage in each for name in damage.fields}
    return jax.tree.map(lambda *x: np.stack(x), *(damage.with_fields(fields) for damage in each))


def component_of(aircraft: Aircraft, section: int) -> str:
    """A strip's wing half, by its group's name. A section in no group is named by its place."""
    sections = aircraft.sections
    name = sections.names[section]
    kind = sections.kinds[section]
    side = np.sign(np.round(np.asarray(sections.aero_centre)[:, 1], 6))
    alike = sections.of_kind(kind) & (side == side[section])
    halves = [
        (len(members), group)
        for group, members in aircraft.groups
        if name in members and set(members) <= set(np.array(sections.names)[alike])
    ]
    if halves:
        return min(halves)[1]
    if kind == "control":
        carried = (s.name for s in aircraft.surfaces if name in s.sections)
        return next(carried, name)
    place = {-1: "left_", 0: "", 1: "right_"}[int(side[section])]
    return name if alike.sum() == 1 else place + {"stab": "tail", "vtail": "fin"}.get(kind, kind)


def _surface_suspects(
    aircraft: Aircraft, samples: Sample, logged: Collection[str]
) -> list[Suspect]:
    found: list[Suspect] = []
    controls = np.array(aircraft.sections.names)[aircraft.sections.of_kind("control")]
    for index, surface in enumerate(aircraft.surfaces):
        name = surface.name
        angle = f"{name}_rad"
        measured = angle in logged
        travel = (float(surface.low), float(surface.high))
        used = np.abs(samples.get(commanded(angle), samples[angle])).max() > _LEAST_COMMAND
        # Where it is a section of its own, the loss of that section says the same.
        carriers = () if {name, *controls} & set(surface.sections) else surface.sections
        is_section = carriers != surface.sections
        if f"{name}_cmd_rad" in logged:
            found += [Jam(name, name, index, *travel), _runaway(surface, index)]
            if used:
                pieces = () if measured else carriers
                found.append(
                    Weakness(name, name, index, least=0.05 if measured else 0.1, carriers=pieces)
                )
        if measured and used and not is_section:
            found.append(SurfaceLoss(name, name, index, least=0.1, carriers=carriers))
        if commanded(angle) in samples:
            found += [StuckAngle(name, f"{name}_sensor", index, *travel)] * bool(used)
            found.append(ReadingOffset(angle, f"{name}_sensor", 0, -0.5, 0.5, least=0.01))
    return found


def _airframe_suspects(aircraft: Aircraft) -> list[Suspect]:
    """Each `least` is about what a healthy aircraft shows as its speed, fuel or battery changes."""
    sections = aircraft.sections
    places = list(map(tuple, np.round(np.asarray(sections.aero_centre, float), 3)))
    mass = float(aircraft.mass)
    reach = 0.2 * float(aircraft.reference.chord)
    return [
        *(
            SectionLoss(name, component_of(aircraft, index), index, least=0.03, place=places[index])
            for index, name in enumerate(sections.names)
            if sections.kinds[index] != "fuselage"
        ),
        *(ThrustLoss(x.name, x.name, index, least=0.1) for index, x in enumerate(aircraft.engines)),
        Ice("ice", "ice", least=0.1),
        MassChange("structure.mass", "structure", 0, -0.3 * mass, 0.3 * mass, 0.01 * mass),
        BalanceChange("structure.cg_x", "structure", 0, -reach, reach, reach / 40),
        BalanceChange("structure.cg_y", "structure", 1, -reach, reach, reach / 40),
    ]


def suspects(aircraft: Aircraft, samples: Sample, logged: Collection[str]) -> list[Suspect]:
    """Those that a log can show. `logged` names the channels that were read, not reconstructed."""
    found = [
        each
        for each in _airframe_suspects(aircraft)
        if not isinstance(each, ThrustLoss) or {"throttle", f"{each.part}_throttle"} & {*logged}
    ]
    speed = float(np.median(samples["airspeed_m_s"]))
    found += [
        *_surface_suspects(aircraft, samples, logged),
        ReadingOffset("airspeed_m_s", "pitot", 0, -speed / 2, speed / 2, least=0.15 * speed),
        ReadingOffset("alpha_rad", "vanes", 0, -0.2, 0.2, least=0.01),
        ReadingOffset("beta_rad", "vanes", 0, -0.2, 0.2, least=0.01),
    ]
    if len(found) > MOST_SUSPECTS:
        raise InputError(
            f"{aircraft.name!r} has {len(found)} things that can break, and identify takes "
            f"{MOST_SUSPECTS}: give it fewer strips"
        )
    if "alpha_rad" not in logged:  # an updraught then looks like a lighter aircraft
        found = [
            dataclasses.replace(x, least=x.high / 2) if isinstance(x, MassChange) else x
            for x in found
        ]
    return [each for each in found if not isinstance(each, ReadingOffset) or each.part in logged]
