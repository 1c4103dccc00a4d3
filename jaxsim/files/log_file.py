"""Flight logs from files, with their mappings."""

import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.arguments import checked
from jaxsim.checks import located, printable
from jaxsim.files.autopilot_file import autopilot_of
from jaxsim.files.csv_file import CsvFile
from jaxsim.files.reading import as_path, read_data
from jaxsim.logs.columns import has_time
from jaxsim.logs.log import Log, make_log, table_log
from jaxsim.logs.mapping import LogMapping, parse_mapping
from jaxsim.logs.messages import autopilot_log
from jaxsim.logs.names import plain_name


def _with_units(names: Sequence[str], units: Sequence[str], mapping: LogMapping) -> list[str]:
    """Each name followed by its unit, unless it ends in it already or a mapping names it."""
    mapped = set(map(plain_name, mapping.columns()))

    def joined(name: str, unit: str) -> str:
        own = plain_name(name)
        ending = plain_name(unit)
        complete = not ending or own.endswith(f"_{ending}") or own in mapped
        return name if complete else f"{name} {unit}"

    return list(map(joined, names, itertools.chain(units, itertools.repeat(""))))


def _read_table(aircraft: Aircraft | None, path: Path, mapping: LogMapping) -> Log:
    remedy = "name one time_s, or give `time` in a mapping"
    file = CsvFile(path, lambda names: has_time(names, mapping), remedy)
    header = [printable(name).strip() for name in _with_units(file.names, file.units, mapping)]
    log = table_log(aircraft, header, mapping, file.columns, str(path))
    return replace(log, notes=(*file.notes, *log.notes))


def _read(aircraft: Aircraft | None, path: Path, mapping: LogMapping) -> Log:
    if (found := autopilot_of(path)) is None:
        return _read_table(aircraft, path, mapping)
    autopilot, read_messages = found
    topics = {*autopilot.topics, *(re.split(r"[.\[]", name)[0] for name in mapping.columns())}
    log = autopilot_log(aircraft, autopilot, read_messages(path, topics), mapping)
    return replace(log, name=str(path))


@checked()
def load_log(aircraft: Aircraft | None, source: Any, mapping: Any = None) -> Log:
    """A flight log in SI units, from a CSV, ULog or DataFlash file, a DataFrame or a dict.

    Columns are known by their names, which end in their units. A `mapping`, or the path of one,
    makes channels from other columns. With None for the aircraft, surfaces are known by name only.
    """
    if isinstance(mapping, str | os.PathLike):
        where = as_path("mapping", mapping)
        with located(where):
            mapping = read_data(where)
            parse_mapping(aircraft, mapping)
    if not isinstance(source, str | os.PathLike):
        return make_log(aircraft, source, mapping)
    with located("mapping"):
        parsed = parse_mapping(aircraft, mapping or {})
    with located(source):
        return _read(aircraft, as_path("log", source), parsed)


def write_log(path: Path, log: Log) -> None:
    """As CSV under our channel names, with an empty cell where a channel was not read."""
    import pandas as pd  # slow to import

    table = pd.DataFrame({name: log[name] + 0.0 for name in log})
    table["time_s"] = np.char.mod("%.17g" if _has_close_times(log) else "%.6f", log["time_s"])
    table.to_csv(path, index=False, float_format="%.10g", lineterminator="\n")


def _has_close_times(log: Log) -> bool:
    return bool((np.diff(log["time_s"]) < 0.9e-6).any())
