"""`replay`: from a scenario, a flight or its CSV to something that can be watched."""

import html
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage
from jaxsim.airframe.describe import make_events
from jaxsim.airframe.events import Events, no_events
from jaxsim.arguments import checked
from jaxsim.checks import InputError, in_lower_case, located, printable, require_known
from jaxsim.files.aircraft_file import files_of, load_aircraft
from jaxsim.files.profiles import read_profile
from jaxsim.files.reading import as_path
from jaxsim.files.scenario import Scenario, load_scenario
from jaxsim.files.writing import draft_of
from jaxsim.flight.result import Flight
from jaxsim.playback import flight_file
from jaxsim.playback.acmi import acmi_text
from jaxsim.playback.agreement import require_same_story, unchecked_notes
from jaxsim.playback.outcome import outcome_of
from jaxsim.playback.page import page_text
from jaxsim.playback.story import Story, history_of

_WRITERS = {".html": page_text, ".htm": page_text, ".acmi": acmi_text}
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


@dataclass(frozen=True, repr=False)
class Replay:
    """A notebook shows it inline; `save` writes it."""

    story: Story
    inputs: tuple[Path, ...]  # the files that it was made from, which `save` never replaces

    def html(self) -> str:
        return page_text(self.story)

    def acmi(self) -> str:
        return acmi_text(self.story)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a page (.html) or a Tacview file (.acmi)."""
        path = as_path("the replay's file", path)
        require_replay_type(path)
        with draft_of(path, self.inputs) as draft:
            text = _WRITERS[path.suffix.lower()](self.story)
            draft.write_text(text, "utf-8", errors="replace", newline="\n")

    def __repr__(self) -> str:
        time = self.story.columns["time_s"]
        story = self.story
        marks = (f"{when:.2f} s: {text}" for when, text in story.marks())
        title = f"Replay of {story.title}: {story.aircraft.name}, {time[0]:g} to {time[-1]:.6g} s"
        return "\n".join(map(printable, [title, *marks, *story.notes]))

    def _repr_html_(self) -> str:
        return (
            '<iframe title="Replay" sandbox="allow-scripts" style="width:100%;height:640px;'
            f'border:0" srcdoc="{html.escape(self.html())}"></iframe>'
        )


def require_replay_type(path: Path) -> None:
    with located(path):
        require_known("replay type", path.suffix.lower(), _WRITERS)


def _with_wording(aircraft: Aircraft, events: Any) -> tuple[Events, list[dict[str, Any]]]:
    if events is None or isinstance(events, Events):
        return events or no_events(aircraft, rows=1), []
    return make_events(aircraft, events), [in_lower_case(event) for event in events]


def _written_events(scenario: Scenario) -> Sequence[Mapping[str, Any]]:
    """A scenario's events as its file has them, labels included."""
    events = scenario.settings.events or []
    if not isinstance(events, str):
        return events
    with warnings.catch_warnings(action="ignore"):  # they were given on loading
        return read_profile(scenario.sources[0].parent / events)


def _story(
    title: str, table: Any, aircraft: Aircraft | None, damage: Any, events: Any, notes: list[str]
) -> Story:
    flight = table if isinstance(table, Flight) else None
    if flight is not None and flight.is_batch:
        raise InputError("this is a batch: choose one flight, as in flights.member(0)")
    columns = flight_file.columns_of(table if flight is None else flight.columns())
    if aircraft is None:
        if flight is not None:
            raise InputError("give its aircraft too, as in replay(flight, f16)")
        aircraft = flight_file.bundled_aircraft_of(columns)
        notes.append(f"Drawn as the bundled {aircraft.name}, which these columns match.")
    flight_file.require_columns_of(aircraft, columns)
    if flight is not None and damage is None and events is None:
        damage = flight.damage  # right if no event fired, and refused below if one did
    if damage is None and events is None:
        history, note = flight_file.history_in(aircraft, columns)
        notes.append(note)
    else:
        schedule, written = _with_wording(aircraft, events)
        history, left = history_of(aircraft, columns["time_s"], damage, schedule, written)
        require_same_story(aircraft, history, left, columns, flight)
        if flight is None:
            notes += unchecked_notes(history, columns)
    return Story(title, aircraft, columns, history, outcome_of(aircraft, columns, flight), notes)


@checked()
def replay(
    source: Any,
    aircraft: Aircraft | str | os.PathLike[str] | None = None,
    *,
    damage: Damage | None = None,
    events: Events | Sequence[Mapping[str, Any]] | None = None,
    scenario: Any = None,
    title: str | None = None,
) -> Replay:
    """A replay of a scenario (which is flown), a flight, or a flight's CSV or DataFrame.

    A flight needs the `aircraft`, `damage` and `events` that `rollout` got, or its `scenario`.
    A CSV can do without: it is matched to a bundled aircraft, and holds its own section losses.
    """
    is_path = isinstance(source, str | os.PathLike)
    is_file = is_path and Path(source).suffix.lower() in _TABLE_SUFFIXES
    is_table = isinstance(source, Flight) or (hasattr(source, "keys") and "aircraft" not in source)
    if not (is_file or is_table):
        if not (is_path or isinstance(source, Scenario | Mapping)):
            raise InputError(
                f"replay takes a scenario, a flight or a CSV first, not a {type(source).__name__}"
            )
        if scenario is not None:
            raise InputError("two scenarios are given: name one only beside a flight or its CSV")
        source, scenario = None, source
    inputs = []
    name = "flight"
    if scenario is not None:
        if any(given is not None for given in (aircraft, damage, events)):
            raise InputError("a scenario names its own aircraft and events: give no others")
        scenario = scenario if isinstance(scenario, Scenario) else load_scenario(scenario)
        aircraft = scenario.aircraft
        damage = scenario.damage
        events = _written_events(scenario)
        name = scenario.name
        inputs += scenario.sources
        source = scenario.fly() if source is None else source
    if aircraft is not None and not isinstance(aircraft, Aircraft):
        named = aircraft
        aircraft = load_aircraft(named)
        inputs += files_of(named)
    notes: list[str] = []
    with located(source if is_file else name):
        if is_file:
            inputs.append(as_path("the CSV", source))
            source, notes = flight_file.read_table(inputs[-1], aircraft)
            name = inputs[-1].stem
        return Replay(_story(title or name, source, aircraft, damage, events, notes), tuple(inputs))
