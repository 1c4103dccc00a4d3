"""Flight logs from files, with their mappings."""

import itertools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.arguments import checked
from jaxsim.checks import located, printable
from jaxsim.files.csv_file import CsvFile
from jaxsim.files.reading import as_path, read_data
from jaxsim.logs.columns import Entry, find_sources, has_time, parse_mapping, plain_name
from jaxsim.logs.log import Log, assemble, make_log


def _with_units(
    names: Sequence[str], units: Sequence[str], entries: Mapping[str, Entry | None]
) -> list[str]:
    """Each name followed by its unit, unless it ends in it already or a mapping names it."""
    mapped = {plain_name(entry.column) for entry in entries.values() if entry and entry.column}

    def joined(name: str, unit: str) -> str:
        own, ending = plain_name(name), plain_name(unit)
        complete = not ending or own.endswith(f"_{ending}") or own in mapped
        return name if complete else f"{name} {unit}"

    return list(map(joined, names, itertools.chain(units, itertools.repeat(""))))


def _read(aircraft: Aircraft, path: Path, entries: Mapping[str, Entry | None]) -> Log:
    remedy = "name one time_s, or give `time` in a mapping"
    file = CsvFile(path, lambda names: has_time(names, entries), remedy)
    header = [printable(name).strip() for name in _with_units(file.names, file.units, entries)]
    sources = find_sources(aircraft, header, entries)
    columns = file.columns(source.column for source in sources.values())
    return assemble(aircraft, header, sources, columns, str(path))


@checked()
def load_log(aircraft: Aircraft, source: Any, mapping: Any = None) -> Log:
    """A flight log from a CSV file, a DataFrame or a dict of arrays, in SI units.

    Columns are known by their names, which end in their units. A `mapping`, or the path of one,
    gives channels another `column`, `unit`, `sign` or `offset`.
    """
    if isinstance(mapping, str | os.PathLike):
        where = as_path("mapping", mapping)
        with located(where):
            mapping = read_data(where)
            parse_mapping(aircraft, mapping)
    if not isinstance(source, str | os.PathLike):
        return make_log(aircraft, source, mapping)
    with located("mapping"):
        entries = parse_mapping(aircraft, mapping or {})
    with located(source):
        return _read(aircraft, as_path("log", source), entries)
