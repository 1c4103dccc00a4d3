"""How the lift is spread along each half wing. It is for pictures, so it works in NumPy."""

from typing import Any, NamedTuple

import jax
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.outline import plates_of
from jaxsim.model.aerodynamics.lattice import solve
from jaxsim.model.aerodynamics.lifting import LiftingSurfaces


class Loading(NamedTuple):
    kind: str
    points: np.ndarray  # (n, 3) m, body axes
    load: np.ndarray  # the local lift coefficient times the chord, over the reference chord


def _on_lattice(aircraft: Any, loss: np.ndarray, alpha: float, lift: float) -> list[Loading]:
    aerodynamics = aircraft.aerodynamics
    sections = aircraft.sections
    reference = aircraft.reference
    if getattr(aerodynamics, "lattice", None) is not None:
        lattice = aerodynamics.lattice
        solution = aerodynamics.solution(sections, reference, loss, np)
        motion = [np.cos(alpha), np.sin(alpha)]
    elif getattr(aerodynamics, "wings", None) is not None:
        wings = aerodynamics.wings
        lattice = wings.lattice
        solution = solve(lattice, wings.profiles, sections, reference, loss, np)
        motion = [1.0, wings.tan_alpha_at(lift)]
    else:
        return []
    load = 2 * np.array(motion) @ solution.circulation[[0, 2]] / reference.chord
    points = solution.panels.force_point
    points = np.stack(points, 1)[: len(load)]
    halves = [wing for wing in lattice.ordered for _ in wing.sides]
    rows = np.split(np.arange(len(load)), np.cumsum([wing.lattice_strips for wing in halves])[:-1])
    return [
        Loading(wing.kind, points[own], load[own])
        for wing, own in zip(halves, rows, strict=True)
        if wing.kind != "vtail" and solution.area[own].any()
    ]


def _by_hand(aircraft: Any, loss: np.ndarray, alpha: float, lift: float) -> list[Loading]:
    """Each section's load, even along its span."""
    sections = aircraft.sections
    aerodynamics = aircraft.aerodynamics
    slopes = sections.lift_slope * sections.area * sections.of_kind("wing", "stab")
    if isinstance(aerodynamics, LiftingSurfaces):
        airfoils = aerodynamics.airfoils
        lattice = aerodynamics.lattice
        count = len(airfoils.stall) if lattice is None else lattice.first
        angles = alpha * (1 - airfoils.downwash) - airfoils.zero_lift
        lifts = slopes[:count] * angles[:count]
    else:
        count = len(slopes) if aerodynamics.wings is None else aerodynamics.wings.lattice.first
        lifts = lift * aircraft.reference.area * slopes / (slopes.sum() or 1)
    found = []
    for plate in plates_of(aircraft):
        n = plate.section
        if n < count and slopes[n] and loss[n] < 1:
            load = lifts[n] / sections.area[n] * sections.chord[n] / aircraft.reference.chord
            found.append(Loading(plate.kind, plate.part(0, 1 - loss[n])[:, 0], np.full(2, load)))
    return found


def span_loading(aircraft: Aircraft, loss: np.ndarray, alpha: float, lift: float) -> list[Loading]:
    """Below the stall, with the surfaces at 0. `lift` is the intact aircraft's CL at `alpha`."""
    aircraft = jax.device_get(aircraft)
    return _on_lattice(aircraft, loss, alpha, lift) + _by_hand(aircraft, loss, alpha, lift)
