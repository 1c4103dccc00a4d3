"""The damage state."""

import dataclasses
from collections.abc import Collection
from typing import Annotated, Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from jaxsim.airframe.aircraft import Aircraft, PartNames
from jaxsim.airframe.instruments import sensed_channels
from jaxsim.airframe.variables import FRACTION, Variable
from jaxsim.checks import InputError
from jaxsim.summary import Summarised, Summary, Table


class Field(NamedTuple):
    over: str | tuple[int, ...]  # the parts that it runs over, or its shape
    meaning: str
    intact: float = 0.0
    optional: bool = False  # None until a fault needs it, so that it costs other flights nothing
    ramps: bool = True  # a frequency or a starting time is set at once, even by a ramp


FIELDS = {
    "section_loss": Field("sections", "share lost"),
    "efficiency": Field("surfaces", "share of the command left", intact=1),
    "jam_position": Field("surfaces", "jammed at, rad"),
    "held": Field("surfaces", "jammed where it stands"),
    "thrust_factor": Field("engines", "share of the thrust left", intact=1),
    "hard_failure": Field("engines", "hard failure"),
    "mass_delta": Field((), "mass added, kg"),
    "cg_shift": Field((3,), "CG shift, m"),
    "inertia_delta": Field((6,), "inertia added, kg·m²"),
    "runaway_rate": Field("surfaces", "runs away at, rad/s", optional=True, ramps=False),
    "oscillation": Field("surfaces", "oscillates by, rad", optional=True),
    "oscillation_frequency": Field("surfaces", "oscillates at, Hz", optional=True, ramps=False),
    "oscillation_start": Field("surfaces", "oscillates since, s", optional=True, ramps=False),
    "ice": Field((3,), "ice: lift lost, drag added, stall angle lost", optional=True),
    "sensor_gain_loss": Field("sensors", "share of the reading lost", optional=True),
    "sensor_offset": Field("sensors", "reads off by", optional=True),
    "sensor_drift": Field("sensors", "drifts by, per s", optional=True),
    "sensor_drift_start": Field("sensors", "drifts since, s", optional=True, ramps=False),
    "sensor_held": Field("sensors", "stuck at its last reading", optional=True),
    "sensor_dropped": Field("sensors", "dropped out", optional=True),
}


class Damage(Summarised, eqx.Module):
    """Float arrays of fixed shape, in the order of the aircraft's parts and sensed channels.

    A surface's actuator receives `efficiency × command + jam_position + held × its own angle`,
    plus any oscillation. A runaway is a jam that is reached no faster than `runaway_rate`.
    """

    names: PartNames = eqx.field(static=True)
    section_loss: Annotated[jax.Array, FRACTION]  # (sections,) fraction lost
    efficiency: Annotated[jax.Array, FRACTION]  # (surfaces,) 0 when jammed or lost
    jam_position: Annotated[jax.Array, Variable(unit="rad")]  # (surfaces,)
    held: Annotated[jax.Array, FRACTION]  # (surfaces,) 1 when jammed wherever it stands, else 0
    thrust_factor: Annotated[jax.Array, FRACTION]  # (engines,)
    hard_failure: Annotated[jax.Array, FRACTION]  # (engines,) 1 when it gives nothing, else 0
    mass_delta: Annotated[jax.Array, Variable(unit="kg")]  # ()
    cg_shift: Annotated[jax.Array, Variable(unit="m")]  # (3,) body axes
    # (6,) Ixx, Iyy, Izz, Ixy, Ixz, Iyz, with Ixy = +∫xy dm
    inertia_delta: Annotated[jax.Array, Variable(unit="kg·m²")]
    runaway_rate: Any = None  # (surfaces,) rad/s; 0 if it does not run away
    oscillation: Any = None  # (surfaces,) rad, the amplitude
    oscillation_frequency: Any = None  # (surfaces,) Hz
    oscillation_start: Any = None  # (surfaces,) s
    # (3,) the share of lift lost, the drag coefficient added, the share of the stall angle lost
    ice: Annotated[Any, FRACTION] = None
    sensor_gain_loss: Any = None  # (channels,) 1 when it no longer depends on the truth
    sensor_offset: Any = None  # (channels,) in each one's unit
    sensor_drift: Any = None  # (channels,) in each one's unit per s
    sensor_drift_start: Any = None  # (channels,) s
    sensor_held: Any = None  # (channels,) 1 when stuck at its last reading, else 0
    sensor_dropped: Any = None  # (channels,) 1 when it gives no reading, else 0

    @property
    def fields(self) -> dict[str, Any]:
        """Those that it has, by name."""
        return {name: x for name in FIELDS if (x := getattr(self, name)) is not None}

    def with_fields(self, names: Collection[str]) -> "Damage":
        """With zeros for each of these optional fields that it lacks."""
        batch = np.shape(self.mass_delta)
        missing = [name for name in names if getattr(self, name) is None]
        zeros: Any = {name: np.zeros(batch + field_shape(self.names, name)) for name in missing}
        return dataclasses.replace(self, **zeros) if zeros else self

    def batch_axes(self, own: int = 0) -> "Damage":
        """For each field, how many axes it has beyond one aircraft's and `own` more."""
        extra = {
            name: np.ndim(field) - own - len(field_shape(self.names, name))
            for name, field in self.fields.items()
        }
        return dataclasses.replace(self, **extra)  # type: ignore[arg-type]

    def summary(self) -> Summary:
        rows: list[tuple[str, str, Any]] = []
        for name, array in self.fields.items():
            field = FIELDS[name]
            values = np.asarray(array)
            if isinstance(field.over, str):
                parts = zip(part_labels(self.names, name), values.T, strict=True)
                rows += [(part, field.meaning, x) for part, x in parts if (x != field.intact).any()]
            elif values.any():
                rows.append(("structure", field.meaning, [*values.T] if field.over else values))
        count = np.size(self.mass_delta)
        title = f"Damage of {count} aircraft" if np.ndim(self.mass_delta) else "Damage"
        return [Table(title, ("part", "quantity", "value"), rows) if rows else f"{title}: none"]


def part_labels(names: PartNames, field: str) -> tuple[str, ...]:
    """The parts that a field runs over; none if it belongs to the whole aircraft."""
    over = FIELDS[field].over
    if not isinstance(over, str):
        return ()
    return sensed_channels(names.surfaces) if over == "sensors" else getattr(names, over)


def field_shape(names: PartNames, field: str) -> tuple[int, ...]:
    over = FIELDS[field].over
    return (len(part_labels(names, field)),) if isinstance(over, str) else over


def intact_fields(aircraft: Aircraft, optional: Collection[str] = ()) -> dict[str, Any]:
    names = aircraft.part_names
    return {
        name: np.full(field_shape(names, name), field.intact, float)
        for name, field in FIELDS.items()
        if name in optional or not field.optional
    }


def compounded(first: Damage, then: Damage) -> Damage:
    """`then` takes its share of the sections, surfaces and thrust that `first` has left.

    Either may be a batch.
    """
    found = dataclasses.replace(
        first,
        section_loss=1 - (1 - first.section_loss) * (1 - then.section_loss),
        efficiency=first.efficiency * then.efficiency,
        jam_position=first.jam_position * then.efficiency + then.jam_position,
        thrust_factor=first.thrust_factor * then.thrust_factor,
    )
    batch = np.shape(found.section_loss)[:-1]
    fields: dict[str, Any] = {
        name: np.broadcast_to(x, batch + field_shape(first.names, name))
        for name, x in found.fields.items()
    }
    return Damage(first.names, **fields)


def damage_or_intact(aircraft: Aircraft, damage: Damage | None) -> Damage:
    if damage is None:
        return Damage(aircraft.part_names, **intact_fields(aircraft))
    if damage.names != aircraft.part_names:
        raise InputError(
            f"this damage, trim or schedule of events was made for another aircraft than "
            f"{aircraft.name!r}: make it again with this one"
        )
    return damage
