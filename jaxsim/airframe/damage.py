"""The damage state."""

from typing import Any

import equinox as eqx
import jax
import numpy as np

from jaxsim.airframe.aircraft import Aircraft, PartNames
from jaxsim.checks import InputError
from jaxsim.summary import Summarised, Summary, Table

# Each field, the parts that it runs over, its meaning, and its value when intact.
_QUANTITIES = (
    ("section_loss", "sections", "share lost", 0),
    ("efficiency", "surfaces", "share of the command left", 1),
    ("jam_position", "surfaces", "jammed at, rad", 0),
    ("held", "surfaces", "jammed where it stands", 0),
    ("thrust_factor", "engines", "share of the thrust left", 1),
    ("hard_failure", "engines", "hard failure", 0),
    ("mass_delta", None, "mass added, kg", 0),
    ("cg_shift", None, "CG shift, m", 0),
    ("inertia_delta", None, "inertia added, kg·m²", 0),
)


class Damage(Summarised, eqx.Module):
    """Float arrays of fixed shape, in the order of the aircraft's sections, surfaces and engines.

    A surface's actuator receives `efficiency × command + jam_position + held × its own angle`.
    """

    names: PartNames = eqx.field(static=True)
    section_loss: jax.Array  # (sections,) fraction lost, 0 to 1
    efficiency: jax.Array  # (surfaces,) 0 to 1; 0 when jammed or lost
    jam_position: jax.Array  # (surfaces,) rad
    held: jax.Array  # (surfaces,) 1 when jammed wherever it stands, else 0
    thrust_factor: jax.Array  # (engines,) 0 to 1
    hard_failure: jax.Array  # (engines,) 1 when the engine gives nothing, else 0
    mass_delta: jax.Array  # () kg
    cg_shift: jax.Array  # (3,) m, body axes
    inertia_delta: jax.Array  # (6,) kg·m²: Ixx, Iyy, Izz, Ixy, Ixz, Iyz, with Ixy = +∫xy dm

    def summary(self) -> Summary:
        rows: list[tuple[str, str, Any]] = []
        for field, kind, quantity, intact in _QUANTITIES:
            values = np.asarray(getattr(self, field))
            if kind is not None:
                parts = zip(getattr(self.names, kind), values.T, strict=True)
                rows += [(name, quantity, x) for name, x in parts if (x != intact).any()]
            elif values.any():
                rows.append(
                    ("structure", quantity, values if field == "mass_delta" else [*values.T])
                )
        count = np.size(self.mass_delta)
        title = f"Damage of {count} aircraft" if np.ndim(self.mass_delta) else "Damage"
        return [Table(title, ("part", "quantity", "value"), rows) if rows else f"{title}: none"]


def intact_fields(aircraft: Aircraft) -> dict[str, Any]:
    surfaces, engines = len(aircraft.surfaces), len(aircraft.engines)
    return {
        "section_loss": np.zeros(len(aircraft.sections.names)),
        "efficiency": np.ones(surfaces),
        "jam_position": np.zeros(surfaces),
        "held": np.zeros(surfaces),
        "thrust_factor": np.ones(engines),
        "hard_failure": np.zeros(engines),
        "mass_delta": np.zeros(()),
        "cg_shift": np.zeros(3),
        "inertia_delta": np.zeros(6),
    }


def damage_or_intact(aircraft: Aircraft, damage: Damage | None) -> Damage:
    if damage is None:
        return Damage(aircraft.part_names, **intact_fields(aircraft))
    if damage.names != aircraft.part_names:
        raise InputError(
            f"this damage, trim or schedule of events was made for another aircraft than "
            f"{aircraft.name!r}: make it again with this one"
        )
    return damage
