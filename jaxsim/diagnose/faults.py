"""What `identify` looks for."""

from typing import NamedTuple

import numpy as np

from jaxsim.checks import InputError
from jaxsim.estimate.model import Subject
from jaxsim.estimate.parameters import Parameter, catalogue
from jaxsim.estimate.record import MOTION, Record
from jaxsim.estimate.selection import Fault

MOST_FAULTS = 80
_LEAST_WEAKENING = 0.05  # a healthy actuator, or a rough command sampled slowly, can cost less
_LEAST_COMMAND = 1e-3  # rad: a surface that is never asked for more cannot show a weakness
STRUCTURE = "structure."  # starts the name of a change of mass, which is no damage


class Suspects(NamedTuple):
    parameters: list[Parameter]  # of the damage, each starting at its healthy value
    faults: list[Fault]
    # Faults that multiply the same control's power, by their indices.
    twins: list[frozenset[int]]
    arms: dict[int, float]  # m, to the right, of each wing section


def suspects(subject: Subject, record: Record) -> Suspects:
    """Every section but the fuselage, and each surface and engine whose command is known."""
    aircraft, known = subject.aircraft, catalogue(subject)
    parameters: list[Parameter] = []
    faults: list[Fault] = []

    def add(
        name: str, key: str, also: tuple[int, float] | None = None, unseen: bool = False
    ) -> None:
        parameter = known[f"damage.{key}"]
        low, high = parameter.low - parameter.start, parameter.high - parameter.start
        least = _LEAST_WEAKENING * key.startswith("efficiency")
        faults.append(Fault(name, len(parameters), low, high, also, unseen, least))
        parameters.append(parameter)

    for name, kind in zip(aircraft.sections.names, aircraft.sections.kinds, strict=True):
        if kind != "fuselage":
            add(name, f"section_loss.{name}")
    commanded = np.max(record.inputs.commanded, 0)
    asked = np.abs(record.inputs.commanded * record.inputs.values).max(0) > _LEAST_COMMAND
    unseen = np.min(np.isnan(record.measured[:, len(MOTION) :]), 0)
    for index, name in enumerate(aircraft.surface_names):
        if asked[index]:
            add(f"{name}.efficiency", f"efficiency.{name}", unseen=unseen[index])
        if commanded[index]:
            also = (len(parameters) - 1, -1.0) if asked[index] else None
            add(f"{name}.jam", f"jam_position.{name}", also, unseen[index])
    for engine, known_throttle in zip(
        aircraft.engines, commanded[len(aircraft.surfaces) :], strict=False
    ):
        if known_throttle:
            add(f"{engine.name}.thrust", f"thrust_factor.{engine.name}")
    if not 0 < len(faults) <= MOST_FAULTS:
        raise InputError(
            f"{aircraft.name!r} has {len(faults)} things that can break, and identify takes 1 to "
            f"{MOST_FAULTS}: give it sections, or fewer strips"
        )
    # Without these as rivals, ice or a dropped store would pass for lost sections.
    mass, reach = 0.3 * float(aircraft.mass), 0.2 * float(aircraft.reference.chord)
    changes = {"mass": ("mass_delta", mass)} | {
        f"cg_{axis}": (f"cg_shift.{index}", reach) for index, axis in enumerate("xyz")
    }
    for name, (key, most) in changes.items():
        known[f"damage.{key}"] = known[f"damage.{key}"]._replace(low=-most, high=most)
        add(STRUCTURE + name, key)
    index_of = {fault.name: index for index, fault in enumerate(faults)}
    twins = []
    for surface, hidden in zip(aircraft.surfaces, unseen, strict=True):
        # A measured angle tells a weak actuator from a missing piece.
        names = (*surface.sections, *[f"{surface.name}.efficiency"] * int(hidden))
        twins.append(frozenset(index_of[n] for n in names if n in index_of))
    sections = aircraft.sections
    places = zip(sections.names, sections.kinds, sections.aero_centre, strict=True)
    arms = {index_of[name]: float(place[1]) for name, kind, place in places if kind == "wing"}
    return Suspects(parameters, faults, [group for group in twins if len(group) > 1], arms)
