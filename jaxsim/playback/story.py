"""What a replay shows: an aircraft, its channels, and what happened to it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import FIELDS, Damage, damage_or_intact, part_labels
from jaxsim.airframe.events import Events, damage_history
from jaxsim.airframe.mass import mass_properties
from jaxsim.checks import InputError
from jaxsim.files.scenario import Scenario
from jaxsim.flight.timeline import make_timeline
from jaxsim.math.trees import row
from jaxsim.summary import cell, split_unit

POSITION = ("north_m", "east_m", "altitude_m")
ATTITUDE = ("roll_rad", "pitch_rad", "yaw_rad")
NEEDED = ("time_s", *POSITION, *ATTITUDE)
_ROUNDING = 1e-6  # of a time or a mass that float32 has held

Columns = dict[str, np.ndarray]
Mark = tuple[float, str]  # a time in s, and what happened
Written = Mapping[str, Any]  # an event as the user wrote it

_WITHOUT_COMMAND = {"lost": "lost", "free_floating": "floating free", "jam": "stuck at 0°"}


class History(NamedTuple):
    """The damage over time. It changes at knots: events, and points along their ramps."""

    times: np.ndarray  # (events,) s, rising
    texts: list[str]  # what each event did
    knots: np.ndarray  # (knots,) s, rising
    losses: np.ndarray  # (knots + 1, sections) before them all, and after each
    masses: np.ndarray | None = None  # (knots + 1,) kg, if they are known
    damages: Damage | None = None  # (knots + 1,) likewise
    start: float | None = None  # s, if anything ramps: the rows are then linear between knots

    def segment_at(self, time: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.knots, time * (1 + _ROUNDING), side="right")

    def at(self, time: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """One number for each knot, at these times."""
        if self.start is None:
            return rows[self.segment_at(time)]
        return np.interp(time * (1 + _ROUNDING), [self.start, *self.knots], rows)


class Story(NamedTuple):
    title: str
    aircraft: Aircraft
    columns: Columns  # up to the flight's end
    history: History
    outcome: list[Mark]  # a stall, leaving the model's range, and an early ending, in order
    notes: list[str]  # what the source does not say, and what was assumed instead

    def events(self) -> list[Mark]:
        return list(zip(self.history.times.tolist(), self.history.texts, strict=True))

    def marks(self) -> list[Mark]:
        """The events and the outcome, in the order of time."""
        return sorted(self.events() + self.outcome, key=lambda mark: mark[0])

    def thinned(self, most: int, rate: float) -> Columns:
        """About `most` samples and `rate` a second at most, with those around each event."""
        time = self.columns["time_s"]
        interval = max(1 / rate, np.ptp(time) / most)
        _, even = np.unique(np.floor((time - time[0]) / interval + 1e-3), return_index=True)
        at = np.searchsorted(time, self.history.times)
        kept = np.unique(np.clip([*even, *at, *(at - 1), len(time) - 1], 0, len(time) - 1))
        return {name: column[kept] for name, column in self.columns.items()}


def lost_words(section: str, share: Any) -> str:
    return f"{section}: {100 * float(share):.3g} % lost"


def _degrees(angle: Any) -> str:
    return f"{cell(np.degrees(angle), digits=3)}°"


def _changed(changed: Damage, parts: str) -> list[int]:
    """The surfaces or the sensed channels that any field changed for."""
    fields = [x for name, x in changed.fields.items() if FIELDS[name].over == parts]
    return np.flatnonzero(np.any(fields, 0)).tolist()


def _sensor_words(damage: Damage, changed: list[int]) -> list[str]:
    channels = part_labels(damage.names, "sensor_offset")
    kinds = {
        "drops out": damage.sensor_dropped,
        "sticks": None
        if damage.sensor_held is None
        else damage.sensor_held + (damage.sensor_gain_loss == 1),
        "drifts": damage.sensor_drift,
        "jumps": damage.sensor_offset,
        "changes its scale": damage.sensor_gain_loss,
    }
    said: dict[str, list[str]] = {}
    for index in changed:
        words = next((words for words, field in kinds.items() if field[index]), "works again")
        said.setdefault(words, []).append(split_unit(channels[index])[0])
    return [f"the reading of {', '.join(names)} {words}" for words, names in said.items()]


def _surface_words(damage: Damage, index: int, mode: str) -> str:
    if damage.runaway_rate is not None and damage.runaway_rate[index]:
        return f"runs away to {_degrees(damage.jam_position[index])}"
    if damage.oscillation is not None and damage.oscillation[index]:
        size = _degrees(abs(damage.oscillation[index]))
        return f"oscillates by {size} at {damage.oscillation_frequency[index]:.3g} Hz"
    if damage.held[index]:
        return "jammed where it stands"
    if not damage.efficiency[index] and damage.jam_position[index]:
        return f"stuck at {_degrees(damage.jam_position[index])}"
    if not damage.efficiency[index]:  # several modes leave this same damage
        return _WITHOUT_COMMAND.get(mode, "no effect left")
    return f"{100 * damage.efficiency[index]:.3g} % of the command left"


def _words(before: Damage, after: Damage, written: Written, ramp: float) -> str:
    """What an event changed."""
    changed = jax.tree.map(np.not_equal, before, after)
    names = after.names
    failed = _changed(changed, "surfaces")
    thrust = 100 * after.thrust_factor * (1 - after.hard_failure)
    engines = np.flatnonzero(changed.thrust_factor | changed.hard_failure)
    lost = np.flatnonzero(changed.section_loss)
    mode = str(written.get("mode")).lower()
    said = [
        *(lost_words(names.sections[n], after.section_loss[n]) for n in lost),
        *(f"{names.surfaces[n]}: {_surface_words(after, n, mode)}" for n in failed),
        *(f"{names.engines[n]}: {thrust[n]:.3g} % of the thrust left" for n in engines),
        *_sensor_words(after, _changed(changed, "sensors")),
    ]
    if changed.ice is not None and changed.ice.any():
        said.append("ice forms" if after.ice.sum() > before.ice.sum() else "ice is shed")
    if changed.mass_delta:
        said.append(f"mass: {after.mass_delta - before.mass_delta:+.4g} kg")
    elif changed.cg_shift.any() or changed.inertia_delta.any():
        said.append("the balance changes")
    text = "; ".join(said) or "nothing changes"
    text += f", over {ramp:.3g} s" if ramp else ""
    return f"{written['label']} ({text})" if written.get("label") else text


@jax.jit
def _course(aircraft: Aircraft, damage: Damage, events: Events, start: Any, end: Any) -> Any:
    """The timeline, its masses and its last damage; then the damage once each event is complete."""
    timeline = make_timeline(damage, events, start, 1.0, end - start)
    fires = ((events.time > start) | (start == 0)) & (events.time <= end)
    masses = mass_properties(aircraft, timeline.damages).mass
    return timeline, masses, timeline.damage_at(end), fires, damage_history(damage, events, fires)


def history_of(
    aircraft: Aircraft,
    time: np.ndarray,
    damage: Damage | None,
    events: Events,
    written: Sequence[Written] = (),
) -> tuple[History, Damage]:
    """What the events do to a flight with this clock, and the damage that they leave."""
    damage = damage_or_intact(aircraft, damage)
    times = np.asarray(events.time, float)
    damage_or_intact(aircraft, events.values)
    if np.ndim(damage.mass_delta) or times.ndim > 1:
        raise InputError("the damage or events are a batch's: give those of the one flight")
    start, end = time[[0, -1]] * (1 + _ROUNDING)
    found = jax.device_get(_course(aircraft, damage, events, start, end))
    timeline, masses, left, fires, (order, completed) = found
    order = order[: fires.sum()]
    ramps = np.zeros_like(times) if events.ramp is None else np.asarray(events.ramp)
    texts = [
        _words(row(completed, n), row(completed, n + 1), written[i] if written else {}, ramps[i])
        for n, i in enumerate(order)
    ]
    gradual = timeline.starts is not None
    knots = timeline.times if gradual else times[order]
    damages, masses = row((timeline.damages, masses), slice(len(knots) + 1))
    rows = (damages.section_loss, masses, damages, start if gradual else None)
    return History(times[order], texts, knots, *rows), left


def loss_columns(scenario: Scenario, time: np.ndarray) -> Columns:
    """`<section>_loss` at these times, so that a CSV can be replayed on its own."""
    history, _ = history_of(scenario.aircraft, time, scenario.damage, scenario.events)
    sections = zip(scenario.aircraft.sections.names, history.losses.T, strict=True)
    return {f"{name}_loss": history.at(time, losses) for name, losses in sections}
