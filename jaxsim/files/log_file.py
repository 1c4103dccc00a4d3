"""Flight logs as CSV, the way recorders and spreadsheets save them."""

import csv
import io
import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.arguments import checked
from jaxsim.checks import InputError, located, printable
from jaxsim.files.reading import as_path, read_bytes, read_data
from jaxsim.identification.columns import Entry, find_sources, has_time, parse_mapping, plain_name
from jaxsim.identification.log import Log, assemble, make_log

MOST_LOG_BYTES = 100_000_000
_MOST_TITLE_LINES = 100
_SEPARATORS = ",;\t|"
_NO_READING = frozenset(("", "nan", "na", "n/a", "#n/a", "null", "none", "-"))
_STARTS_AS_NUMBER = re.compile(r"[-+−]?[.,]?\d(?!/)")  # 1/s is a unit
_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+|[^,]*")


def _lines(path: Path) -> list[str]:
    content = read_bytes(path, MOST_LOG_BYTES, "cut out the part that matters")
    try:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").readlines()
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
) -> Iterator[tuple[int, list[str]]]:
    """With their line numbers, without those that are empty, comments, or the header again."""
    width = max(index for index, name in enumerate(header) if name.strip()) + 1
    # Only a quote that is never closed can take the last, empty line into a row.
    reader = csv.reader([*lines[start + 1 :], ""], delimiter=separator, skipinitialspace=True)
    following = start + 2
    for row in reader:
        line, following = following, start + 2 + reader.line_num
        if row and following > len(lines) + 1:
            raise InputError(f"line {line} opens a quote that is never closed: close or remove it")
        if not "".join(row).strip() or row[0].startswith("#") or row == header:
            continue
        if len(row) < width or "".join(row[len(header) :]).strip():
            raise InputError(
                f"line {line} has {len(row)} cells under {len(header)} names: complete or remove "
                "it (with decimal commas, separate the columns with semicolons)"
            )
        yield line, row


def _holds_units(row: Sequence[str]) -> bool:
    cells = [cell.strip().lower() for cell in row]
    return not _NO_READING.issuperset(cells) and not any(map(_STARTS_AS_NUMBER.match, cells))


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
    start, separator, names = _header(lines, entries)
    rows = _rows(lines, start, separator, names)
    first = list(itertools.islice(rows, 1))
    if first and _holds_units(first[0][1]):
        names = _with_units(names, first.pop()[1], entries)
    header = [printable(name).strip() for name in names]
    sources = find_sources(aircraft, header, entries)

    used = {header[source.column]: source.column for source in sources.values()}
    numbers: list[int] = []
    cells: dict[str, list[str]] = {name: [] for name in used}
    for line, row in itertools.chain(first, rows):
        numbers.append(line)
        for name, index in used.items():
            cells[name].append(row[index].strip())
    commas = _uses_decimal_commas(cells, numbers)
    columns = {used[name]: _numbers(name, cells[name], numbers, commas) for name in used}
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
        try:
            return _read(aircraft, as_path("log", source), entries)
        except csv.Error as error:
            raise InputError(f"is not valid CSV ({error}): check its quotes") from None
