"""Flight logs as CSV, the way recorders and spreadsheets save them."""

import csv
import itertools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.checks import InputError, located
from jaxsim.files.reading import read_data
from jaxsim.identification.columns import Entry, find_sources, has_time, parse_mapping
from jaxsim.identification.log import Log, assemble, make_log

MOST_LOG_BYTES = 100_000_000
_MOST_TITLE_LINES = 100
_SEPARATORS = ",;\t|"
_NO_READING = frozenset(("", "nan", "na", "n/a", "#n/a", "null", "none", "-"))
_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+|[^,]*")


def _lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > MOST_LOG_BYTES:
            raise InputError(
                f"is larger than the limit of {MOST_LOG_BYTES // 1_000_000} MB: cut out the part "
                "that matters"
            )
        return path.read_text("utf-8-sig").split("\n")
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}): check the path") from None
    except UnicodeError:
        raise InputError("is not text in UTF-8: save it as CSV UTF-8") from None


def _header(
    lines: Sequence[str], entries: Mapping[str, Entry | None]
) -> tuple[int, str, list[str]]:
    """The index, separator and names of the widest early line that has a time column."""
    splits = [
        (index, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
        for index, line in enumerate(lines[:_MOST_TITLE_LINES])
        for separator in _SEPARATORS
    ]
    if timed := [split for split in splits if len(split[2]) > 1 and has_time(split[2], entries)]:
        return max(timed, key=lambda split: sum(map(bool, split[2])))
    raise InputError(
        "has no header with a time column: separate the columns with commas, semicolons or tabs, "
        "and name one time_s, or give `time` in a mapping"
    )


def _rows(
    lines: Sequence[str], start: int, separator: str, header: list[str]
) -> dict[int, list[str]]:
    """By line number, without those that are empty, comments, or the header again."""
    rows, width = {}, max(index for index, name in enumerate(header) if name.strip()) + 1
    reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
    for row in reader:
        if not "".join(row).strip() or row[0].startswith("#") or row == header:
            continue
        line = start + 1 + reader.line_num
        if len(row) < width or "".join(row[len(header) :]).strip():
            raise InputError(
                f"line {line} has {len(row)} cells under {len(header)} names: complete or remove "
                "it (with decimal commas, separate the columns with semicolons)"
            )
        rows[line] = row
    return rows


def _uses_decimal_commas(cells: Mapping[str, list[str]], lines: Sequence[int]) -> bool:
    def first_with(mark: str) -> tuple[int, str] | None:
        found = itertools.chain(*(zip(lines, column, strict=True) for column in cells.values()))
        return next(((line, cell) for line, cell in found if mark in cell), None)

    comma, point = first_with(","), first_with(".")
    if comma and (point or all(map(_MAY_BE_THOUSANDS.fullmatch, itertools.chain(*cells.values())))):
        raise InputError(
            f"line {comma[0]}: the comma in {comma[1]!r} may mark decimals or thousands: save the "
            "numbers with one decimal mark and no thousands separator"
        )
    return comma is not None


def _numbers(name: str, cells: list[str], lines: Sequence[int], commas: bool) -> np.ndarray:
    numbers = np.full(len(cells), np.nan)
    for index, cell in enumerate(cells):
        if cell.lower() not in _NO_READING:
            try:
                numbers[index] = float(
                    (cell.replace(",", ".") if commas else cell).replace("−", "-")
                )
            except ValueError:
                raise InputError(
                    f"line {lines[index]}: column {name!r} holds {cell[:40]!r}: write a plain "
                    "number, or leave the cell empty (units belong in the column's name)"
                ) from None
    return numbers


def _read(aircraft: Aircraft, path: Path, entries: Mapping[str, Entry | None]) -> Log:
    lines = _lines(path)
    try:
        start, separator, header = _header(lines, entries)
        sources = find_sources(aircraft, [name.strip() for name in header], entries)
        rows = _rows(lines, start, separator, header)
    except csv.Error as error:
        raise InputError(f"is not valid CSV ({error}): check its quotes") from None
    header, numbers = [name.strip() for name in header], list(rows)
    used = {header[source.column]: source.column for source in sources.values()}
    cells = {name: [row[index].strip() for row in rows.values()] for name, index in used.items()}
    commas = _uses_decimal_commas(cells, numbers)
    columns = {used[name]: _numbers(name, cells[name], numbers, commas) for name in used}
    return assemble(aircraft, header, sources, columns, str(path))


def load_log(aircraft: Aircraft, source: Any, mapping: Any = None) -> Log:
    """A flight log from a CSV file, a DataFrame or a dict of arrays, in SI units.

    Columns are known by their names, which end in their units. A `mapping`, or the path of one,
    gives channels another `column`, `unit`, `sign` or `offset`.
    """
    if isinstance(mapping, str | os.PathLike):
        where = Path(mapping).expanduser()
        with located(where):
            mapping = read_data(where)
            parse_mapping(aircraft, mapping)
    if not isinstance(source, str | os.PathLike):
        return make_log(aircraft, source, mapping)
    with located("mapping"):
        entries = parse_mapping(aircraft, mapping or {})
    with located(source):
        return _read(aircraft, Path(source).expanduser(), entries)
