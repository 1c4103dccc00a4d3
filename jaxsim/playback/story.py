"""What a replay shows: an aircraft, its channels, and what happened to it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.airframe.events import Events, damage_history
from jaxsim.airframe.mass import mass_properties
from jaxsim.checks import InputError
from jaxsim.files.scenario import Scenario
from jaxsim.math.trees import row
from jaxsim.summary import cell

POSITION = ("north_m", "east_m", "altitude_m")
ATTITUDE = ("roll_rad", "pitch_rad", "yaw_rad")
NEEDED = ("time_s", *POSITION, *ATTITUDE)
_ROUNDING = 1e-6  # of a time or a mass that float32 has held

Columns = dict[str, np.ndarray]
Mark = tuple[float, str]  # a time in s, and what happened
Written = Mapping[str, Any]  # an event as the user wrote it

_WITHOUT_COMMAND = {"lost": "lost", "free_floating": "floating free", "jam": "stuck at 0°"}


class History(NamedTuple):
    """The damage over time."""

    times: np.ndarray  # (events,) s, rising
    texts: list[str]  # what each event did
    losses: np.ndarray  # (events + 1, sections) before them all, and after each
    masses: np.ndarray | None = None  # (events + 1,) kg, if they are known
    damages: Damage | None = None  # (events + 1,) likewise

    def segment_at(self, time: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.times, time * (1 + _ROUNDING), side="right")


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


def _surface_words(damage: Damage, index: int, mode: str) -> str:
    if damage.held[index]:
        return "jammed where it stands"
    if not damage.efficiency[index] and damage.jam_position[index]:
        return f"stuck at {cell(np.degrees(damage.jam_position[index]), digits=3)}°"
    if not damage.efficiency[index]:  # several modes leave this same damage
        return _WITHOUT_COMMAND.get(mode, "no effect left")
    return f"{100 * damage.efficiency[index]:.3g} % of the command left"


def _words(before: Damage, after: Damage, written: Written) -> str:
    """What an event changed."""
    changed = jax.tree.map(np.not_equal, before, after)
    names = after.names
    failed = np.flatnonzero(changed.efficiency | changed.jam_position | changed.held)
    thrust = 100 * after.thrust_factor * (1 - after.hard_failure)
    engines = np.flatnonzero(changed.thrust_factor | changed.hard_failure)
    lost = np.flatnonzero(changed.section_loss)
    mode = str(written.get("mode")).lower()
    said = [
        *(lost_words(names.sections[n], after.section_loss[n]) for n in lost),
        *(f"{names.surfaces[n]}: {_surface_words(after, n, mode)}" for n in failed.tolist()),
        *(f"{names.engines[n]}: {thrust[n]:.3g} % of the thrust left" for n in engines),
    ]
    if changed.mass_delta:
        said.append(f"mass: {after.mass_delta - before.mass_delta:+.4g} kg")
    elif changed.cg_shift.any() or changed.inertia_delta.any():
        said.append("the balance changes")
    text = "; ".join(said) or "nothing changes"
    return f"{written['label']} ({text})" if written.get("label") else text


@jax.jit
def _after_each(aircraft: Aircraft, damage: Damage, events: Events, fires: Any) -> Any:
    order, damages = damage_history(damage, events, fires)
    return order, damages, mass_properties(aircraft, damages).mass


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
    fires = ((times > start) | (start == 0)) & (times <= end)
    order, damages, masses = jax.device_get(_after_each(aircraft, damage, events, fires))
    count = fires.sum()
    order = order[:count]
    texts = [
        _words(row(damages, n), row(damages, n + 1), written[index] if written else {})
        for n, index in enumerate(order)
    ]
    damages = jax.tree.map(lambda field: field[: count + 1], damages)
    history = History(times[order], texts, damages.section_loss, masses[: count + 1], damages)
    return history, row(damages, count)


def loss_columns(scenario: Scenario, time: np.ndarray) -> Columns:
    """`<section>_loss` at these times, so that a CSV can be replayed on its own."""
    history, _ = history_of(scenario.aircraft, time, None, scenario.events)
    losses = history.losses[history.segment_at(time)].T
    return {
        f"{name}_loss": x for name, x in zip(scenario.aircraft.sections.names, losses, strict=True)
    }
