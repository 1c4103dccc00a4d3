"""Which sections a control surface sits on, when a file with coefficients does not say."""

import re

import numpy as np

from jaxsim.airframe.aircraft import Sections
from jaxsim.files.aircraft_format import AircraftFile, SurfaceEntry
from jaxsim.model.aerodynamics.terms import Seat

_OUTBOARD = 0.55  # of the outermost wing section's arm: where ailerons begin
_JOBS_BY_NAME = {
    "elevon": {"roll", "pitch"},
    "ruddervator": {"pitch", "yaw"},
    "elev|stab|canard|tailplane": {"pitch"},
    "rudder": {"yaw"},
    "(?<!t)ail|spoiler": {"roll"},
}


def jobs_by_name(name: str) -> set[str]:
    return next((jobs for word, jobs in _JOBS_BY_NAME.items() if re.search(word, name)), set())


def _weights(name: str, entry: SurfaceEntry, sections: Sections) -> np.ndarray:
    """How much of the surface each section carries, in any unit."""
    area = np.asarray(sections.area)
    y = np.asarray(sections.aero_centre)[:, 1]
    wing, stab, fin = (area * sections.of_kind(kind) for kind in ("wing", "stab", "vtail"))
    jobs = set(entry.mixer) or jobs_by_name(name)
    if "pitch" in jobs and ("roll" not in jobs or (stab.any() and "elevon" not in name)):
        return stab
    if "roll" in jobs:
        arm = np.abs(y) * (wing > 0)
        return wing * arm * (arm >= _OUTBOARD * arm.max())
    if "yaw" in jobs:
        return fin if fin.any() else stab
    return wing * (entry.flap or bool(re.search("flap|slat", name)))


def _on_its_side(name: str, weights: np.ndarray, sections: Sections) -> np.ndarray:
    y = np.asarray(sections.aero_centre)[:, 1]
    for word, side in (("left|port|(^|[_-])l($|[_-])", y < 0), ("right|(^|[_-])r($|[_-])", y > 0)):
        if re.search(word, name) and (weights * side).any():
            return weights * side
    return weights


def seats_of(file: AircraftFile, sections: Sections) -> tuple[Seat, ...]:
    """By each surface's job and name. One that fits no section sits on the fuselage."""
    kinds = dict(zip(sections.names, sections.kinds, strict=True))
    seats = []
    for name, entry in file.surfaces.items():
        if any(kinds.get(section) != "control" for section in entry.sections):
            continue
        weights = _on_its_side(name.lower(), _weights(name.lower(), entry, sections), sections)
        if not weights.any():
            weights = 1.0 * sections.of_kind("fuselage")
        seats.append(Seat(name, entry.flap, weights / weights.sum()))
    return tuple(seats)
