"""Tables of numbers as CSV, the way recorders and spreadsheets save them."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from jaxsim.checks import InputError, printable
from jaxsim.files.reading import read_bytes

MOST_CSV_BYTES = 100_000_000
_MOST_TITLE_LINES = 100
_SEPARATORS = ",;\t|"
_NO_READING = frozenset(("", "nan", "na", "n/a", "#n/a", "null", "none", "-"))
_STARTS_AS_NUMBER = re.compile(r"[-+−]?[.,]?\d(?!/)")  # 1/s is a unit
_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+|[^,]*")


class CsvFile:
    """Its `names`, the `units` in a row under them if there is one, and its `columns`.

    The header is the widest early line for which `has_time` holds. Use it inside `located(path)`.
    """

    def __init__(self, path: Path, has_time: Callable[[list[str]], bool], remedy: str) -> None:
        lines = _lines(path)
        start, separator, header = _header(lines, has_time, remedy)
        rows = _rows(lines, start, separator, header)
        first = list(itertools.islice(rows, 1))
        self.names = [printable(name).strip() for name in header]
        self.units = first.pop()[1] if first and _holds_units(first[0][1]) else []
        self._rows = itertools.chain(first, rows)

    def columns(self, wanted: Iterable[int]) -> dict[int, np.ndarray]:
        """By index, with NaN for a missing reading. The rows can be read once."""
        lines: list[int] = []
        cells: dict[int, list[str]] = {index: [] for index in wanted}
        for line, row in self._rows:
            lines.append(line)
            for index, column in cells.items():
                column.append(row[index].strip())
        commas = _uses_decimal_commas(cells, lines)
        return {i: _numbers(self.names[i], column, lines, commas) for i, column in cells.items()}


def _lines(path: Path) -> list[str]:
    content = read_bytes(path, MOST_CSV_BYTES, "cut out the part that matters")
    try:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").readlines()
    except UnicodeError:
        raise InputError("is not text in UTF-8: save it as CSV UTF-8") from None


def _cells(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of lines read so far."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        yield from ((reader.line_num, row) for row in reader)
    except csv.Error as error:
        raise InputError(f"is not valid CSV ({error}): check its quotes") from None


def _header(
    lines: Sequence[str], has_time: Callable[[list[str]], bool], remedy: str
) -> tuple[int, str, list[str]]:
    """Its index, separator and names."""
    splits = [
        (index, separator, row)
        for index, line in enumerate(lines[:_MOST_TITLE_LINES])
        for separator in _SEPARATORS
        for _, row in _cells([line], separator)
    ]
    if timed := [split for split in splits if len(split[2]) > 1 and has_time(split[2])]:
        return max(timed, key=lambda split: sum(map(bool, split[2])))
    raise InputError(
        "has no header with a time column: separate the columns with commas, semicolons or tabs, "
        f"and {remedy}"
    )


def _rows(
    lines: Sequence[str], start: int, separator: str, header: list[str]
) -> Iterator[tuple[int, list[str]]]:
    """With their line numbers, without those that are empty, comments, or the header again."""
    width = max(index for index, name in enumerate(header) if name.strip()) + 1
    # Only a quote that is never closed can take the last, empty line into a row.
    rows, following = _cells([*lines[start + 1 :], ""], separator), start + 2
    for read, row in rows:
        line, following = following, start + 2 + read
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


def _uses_decimal_commas(cells: Mapping[int, list[str]], lines: Sequence[int]) -> bool:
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
