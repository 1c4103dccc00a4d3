"""Whether the damage that a replay is told of is the damage that was flown."""

import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage
from jaxsim.checks import InputError
from jaxsim.flight.result import Flight
from jaxsim.playback.story import Columns, History

_SETTLED = 1e-3  # rad
_SHOWN = ("section_loss", "efficiency", "thrust_factor", "hard_failure")


def require_same_story(
    aircraft: Aircraft, history: History, left: Damage, columns: Columns, flight: Flight | None
) -> None:
    """Refuse damage and events that are not the flight's: they would draw a wrong aircraft."""
    time = columns["time_s"]
    assert history.masses is not None

    def agrees(column: np.ndarray, rows: np.ndarray) -> bool:
        # A sample at the very time of an event may be rounded to either side of it.
        sides = (history.at(time * (1 + nudge), rows) for nudge in (-3e-6, 0))
        slack = 1e-6 if history.start is None else 1e-3 * np.ptp(rows) + 1e-6
        return bool(np.any([np.isclose(column, side, 1e-5, slack) for side in sides], 0).all())

    recorded = {
        f"{x}_loss": loss for x, loss in zip(left.names.sections, history.losses.T, strict=True)
    }
    if not aircraft.components:  # they may change the mass too
        recorded["mass_kg"] = history.masses
    same = all(agrees(columns[name], x) for name, x in recorded.items() if name in columns)
    if flight is not None:
        fired = np.asarray(flight.event_times)
        expected = np.append(history.times, np.full(len(fired), -1))[: len(fired)]
        same &= np.allclose(fired, expected, 1e-5, 1e-6) and flight.damage.names == left.names
        fields = ((getattr(flight.damage, name), getattr(left, name)) for name in _SHOWN)
        same = same and all(np.allclose(flown, told, 1e-3, 1e-4) for flown, told in fields)
        # A surface that jammed where it stood ends with that angle as its position.
        same = same and bool(
            (
                (left.held > 0)
                | np.isclose(flight.damage.jam_position, left.jam_position, 1e-3, 1e-5)
            ).all()
        )
    if not same:
        raise InputError(
            "it was flown with other damage or events, or by another aircraft: give the scenario, "
            "or the aircraft, `damage` and `events`, that it was flown with"
        )


def _shows_control_failures(history: History, damages: Damage, columns: Columns) -> bool:
    """Whether each failed surface comes to rest where it should, away from its command."""
    segments = history.segment_at(columns["time_s"])
    for index, name in enumerate(damages.names.surfaces):
        efficiency = damages.efficiency[:, index]
        if (efficiency == 1).all():
            continue
        if not {f"{name}_rad", f"{name}_cmd_rad"} <= columns.keys():
            return False
        angle = columns[f"{name}_rad"]
        command = columns[f"{name}_cmd_rad"]
        position = damages.jam_position[:, index]
        expected = efficiency[segments] * command + position[segments]
        shown = (np.abs(angle - expected) < _SETTLED) & (np.abs(angle - command) > 2 * _SETTLED)
        failures = np.column_stack([efficiency, position])
        if not _rows(failures[efficiency < 1]) <= _rows(failures[np.unique(segments[shown])]):
            return False
    return True


def _rows(table: np.ndarray) -> set[tuple[float, ...]]:
    return set(map(tuple, table.tolist()))


def unchecked_notes(history: History, columns: Columns) -> list[str]:
    """A note on the damage shown that these columns can neither confirm nor refute."""
    damages = history.damages
    assert damages is not None
    unchecked = {
        "section losses": any(f"{name}_loss" not in columns for name in damages.names.sections),
        "control failures": not _shows_control_failures(history, damages, columns),
        "engine failures": (damages.thrust_factor < 1).any() or damages.hard_failure.any(),
        "changes of mass": damages.mass_delta.any() and "mass_kg" not in columns,
        "ice": damages.ice is not None,
        "sensor failures": damages.sensor_offset is not None,
        "changes of balance": damages.cg_shift.any() or damages.inertia_delta.any(),
    }
    if not (kinds := ", ".join(kind for kind, missing in unchecked.items() if missing)):
        return []
    return [f"The damage shown is as given, and unchecked: these columns do not confirm {kinds}."]
