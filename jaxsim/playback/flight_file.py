"""A flight's CSV read back: its columns, its aircraft, and what it tells of the damage."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.checks import InputError
from jaxsim.files.aircraft_file import load_aircraft
from jaxsim.files.csv_file import CsvFile
from jaxsim.files.reading import GEOMETRY, bundled_names, read_data
from jaxsim.pictures.panels import panels_of
from jaxsim.playback.story import NEEDED, Columns, History, lost_words

_MOST_EVENTS = 1000
_RAMP_KNOTS = 16
_NOT_DRAWN = ("mass_kg", "status", "out_of_range", "mach")


def read_table(path: Path, aircraft: Aircraft | None) -> tuple[Columns, list[str]]:
    """The columns that a replay uses, in any letter case, and notes. Call it inside `located`."""
    file = CsvFile(path, lambda names: "time_s" in map(_plain, names), "name one time_s")
    parts = (*aircraft.surface_names, *aircraft.sections.names) if aircraft else ()
    own = ["thrust_N", *(part + end for part in parts for end in ("_rad", "_cmd_rad", "_loss"))]
    spelling = {_plain(name): name for name in own}
    names = [x if x in own else spelling.get(_plain(x), _plain(x)) for x in file.names]
    used = _used(names)
    if twice := [name for name in used if names.count(name) > 1]:
        raise InputError(f"the column {twice[0]!r} is given twice: keep one")
    columns = dict(zip(used, file.columns(map(names.index, used)).values(), strict=True))
    return columns, [f"{path.name}: {note}." for note in file.notes]


def _plain(name: str) -> str:
    return name.strip().lower()


def _used(names: Collection[str]) -> list[str]:
    if missing := [name for name in NEEDED if name not in names]:
        raise InputError(
            f"has no {', '.join(missing)}: a replay needs the channels {', '.join(NEEDED)}, as "
            "`jaxsim fly` writes them"
        )
    drawn = [name for panel in panels_of(names).values() for name in panel]
    others = [x for x in names if x.endswith(("_loss", "_cmd_rad")) or x in _NOT_DRAWN]
    return list(dict.fromkeys((*NEEDED, *drawn, *others)))


def columns_of(table: Any) -> Columns:
    """The checked columns that a replay uses, from anything with named columns."""
    names = {str(name).strip(): name for name in list(table.keys())}
    columns = {}
    for name in _used(names):
        try:
            column = columns[name] = np.asarray(table[names[name]], float)
        except (TypeError, ValueError) as error:
            raise InputError(f"column {name!r} must hold only numbers: {error}") from None
        if column.ndim != 1 or not len(column) or len(column) != len(columns["time_s"]):
            raise InputError(f"column {name!r} must hold one number for each time")
        low, high = (0, 1) if name.endswith("_loss") else (-1e12, 1e12)
        if (bad := ~((column >= low) & (column <= high))).any():
            raise InputError(
                f"column {name!r} has an empty or impossible number in row {bad.argmax() + 1}: "
                "complete or remove that row"
            )
    if (back := np.diff(columns["time_s"]) <= 0).any():
        raise InputError(
            f"time_s does not rise at row {back.argmax() + 2}: give one flight, in order"
        )
    return columns


def _parts(columns: Columns) -> tuple[set[str], ...]:
    """The surfaces and the sections that the columns name."""
    endings = ("_cmd_rad", "_loss")
    return tuple({x.removesuffix(end) for x in columns if x.endswith(end)} for end in endings)


def require_columns_of(aircraft: Aircraft, columns: Columns) -> None:
    known = {"surface": aircraft.surface_names, "section": aircraft.sections.names}
    for what, names in zip(known, _parts(columns), strict=True):
        if foreign := names - set(known[what]):
            raise InputError(
                f"it has a {what} {min(foreign)!r}, and {aircraft.name!r} has none: give the "
                "aircraft that flew it"
            )


def bundled_aircraft_of(columns: Columns) -> Aircraft:
    """The bundled aircraft with exactly these surfaces and sections, and this mass if whole."""
    surfaces, sections = _parts(columns)
    for name in bundled_names(GEOMETRY):
        if set(read_data(GEOMETRY / f"{name}.yaml").get("surfaces", ())) != surfaces:
            continue
        aircraft = load_aircraft(name)
        whole = "mass_kg" in columns and not any(columns[f"{x}_loss"][0] for x in sections)
        if whole and not np.isclose(columns["mass_kg"][0], aircraft.mass, rtol=1e-5):
            continue
        if sections in (set(), set(aircraft.sections.names)):
            return aircraft
    raise InputError(
        "its surfaces, sections or mass are those of no bundled aircraft: name the aircraft or "
        "the scenario that flew it (--aircraft, --scenario)"
    )


def history_in(aircraft: Aircraft, columns: Columns) -> tuple[History, str]:
    """The changes of `<section>_loss` and of the mass, and a note on what the file leaves out."""
    time = columns["time_s"]
    names = aircraft.sections.names
    losses = np.column_stack([columns.get(f"{name}_loss", 0 * time) for name in names])
    # Added components, such as fuel, change the mass without any event.
    mass = 0 * time if aircraft.components else columns.get("mass_kg", 0 * time)
    changes = np.diff(losses, axis=0).any(1) | (np.abs(np.diff(mass)) > 1e-5 * np.abs(mass[1:]))
    rows = np.flatnonzero(changes) + 1
    # Changes in rows that follow one another are one event, which ramps.
    runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if len(rows) else []
    if len(runs) > _MOST_EVENTS:
        raise InputError(
            f"the mass or the losses change {len(runs)} times, and the limit is {_MOST_EVENTS}: "
            "remove those columns"
        )

    def words(before: int, after: int) -> str:
        changed = np.flatnonzero(losses[after] != losses[before])
        lost = "; ".join(lost_words(names[n], losses[after, n]) for n in changed)
        ramp = f", over {time[after] - time[before]:.3g} s" * int(after - before > 1)
        return (lost or f"mass: {mass[after] - mass[before]:+.4g} kg") + ramp

    note = (
        "Failures of controls and engines are not in these columns."
        if _parts(columns)[1]
        else "Events are not in these columns, so the aircraft is drawn whole."
    )
    onsets = time[[run[0] for run in runs]]
    knots = [row for run in runs for row in run[:: -1 - len(run) // _RAMP_KNOTS][::-1]]
    texts = [words(run[0] - 1, run[-1]) for run in runs]
    history = History(onsets, texts, time[knots], losses[[0, *knots]])
    return history, f"{note} Its scenario would add them."
