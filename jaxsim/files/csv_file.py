"""Tables of numbers as CSV, the way recorders and spreadsheets save them.

This finds the header and the lines that are rows, and keeps their numbers for messages. pandas
parses the cells.
"""

import collections
import csv
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxsim.checks import InputError, printable
from jaxsim.files.reading import read_bytes
from jaxsim.logs.log import as_times

MOST_CSV_BYTES = 1_000_000_000
_MOST_TITLE_LINES = 100
_ROWS_AT_ONCE = 50_000
_SEPARATORS = ",;\t|"
_SPACES = " "  # as a separator: any run of them
_NO_READING = frozenset(("", "nan", "na", "n/a", "#n/a", "null", "none", "-"))
_STARTS_AS_NUMBER = re.compile(r"[-+−]?[.,]?\d(?!/)")  # 1/s is a unit
_MAY_BE_THOUSANDS = r"[-+]?[1-9]\d{0,2}(?:,\d{3})+|[^,]*"
# #DIV/0!, #NAME?, #N/A and their translations, or a number too wide for its cell.
_SPREADSHEET_ERROR = re.compile(r"#([^\s!?]+[!?]|N/?[ADV]|#+)")

Row = tuple[int, str]  # its line number and its text


class CsvFile:
    """Its `names`, the `units` in a row under them if there is one, and its `columns`.

    The header is the widest early line for which `has_time` holds. Use it inside `located(path)`.
    After `columns`, `notes` says what was left out, and must be shown to the user.
    """

    def __init__(self, path: Path, has_time: Callable[[list[str]], bool], remedy: str) -> None:
        lines = _lines(path)
        early = list(itertools.islice(lines, _MOST_TITLE_LINES))
        start, self._separator, self._header = _header(early, has_time, remedy)
        self.names = [printable(name).strip() for name in self._header]
        self.notes: list[str] = []
        self._wanted: Collection[int] = range(len(self.names))
        rows = self._rows(itertools.chain(early[start + 1 :], lines), early[start], start + 2)
        first = list(itertools.islice(rows, 1))
        has_units = first and _holds_units(self._cells(first[0][1]))
        self.units = self._cells(first.pop()[1]) if has_units else []
        self._body = itertools.chain(first, rows)

    def columns(self, wanted: Iterable[int], clocks: Collection[int] = ()) -> dict[int, np.ndarray]:
        """By index, with NaN for a missing reading. The rows can be read once.

        Any of `clocks` may hold ISO 8601 times, and then comes as datetime64 or timedelta64.
        """
        self._wanted = wanted = list(wanted)
        parts: dict[int, list[np.ndarray]] = {index: [] for index in wanted}
        marks = _DecimalMarks()
        dated = None
        while rows := list(itertools.islice(self._body, _ROWS_AT_ONCE)):
            if dated is None:
                early = [self._cells(text) for _, text in rows[:_MOST_TITLE_LINES]]
                dated = {index for index in clocks if any(":" in row[index] for row in early)}
            for index, column in self._parsed(rows, dated, marks).items():
                parts[index].append(column)
        marks.require_one_meaning()
        return {index: np.concatenate(parts.pop(index) or [np.empty(0)]) for index in list(parts)}

    def _cells(self, text: str) -> list[str]:
        return _split(text, self._separator)

    def _rows(self, lines: Iterator[str], heading: str, first: int) -> Iterator[Row]:
        """Without the lines that are empty, comments, or the header again."""
        width = max(index for index, name in enumerate(self.names) if name) + 1
        separator = self._separator
        previous: collections.deque[str] = collections.deque(maxlen=_MOST_TITLE_LINES)
        numbered = enumerate(lines, first)
        for number, text in numbered:
            if text.lstrip('" ').startswith("#") and not self._starts_with_error(text):
                continue
            if '"' in text:
                text = _with_quoted_lines(number, text, numbered, separator)
            if not text.strip(f'{separator}" \t\n\0') or text.strip() == heading.strip():
                continue
            cut = not text.endswith("\n")
            if cut and self._is_cut(text, previous):
                self.notes.append(f"left out line {number}, the last, which may be cut short")
                return
            plain = '"' not in text and separator != _SPACES
            if not plain or text.count(separator) != len(self._header) - 1:
                cells = self._cells(text)
                if len(cells) < width or "".join(cells[len(self._header) :]).strip():
                    raise InputError(
                        f"line {number} has {len(cells)} cells under {len(self._header)} names: "
                        "complete or remove it (with decimal commas, separate the columns with "
                        "semicolons)"
                    )
            previous.append(text)
            yield number, text

    def _starts_with_error(self, text: str) -> bool:
        first, *others = self._cells(text)
        has_numbers = any(map(_STARTS_AS_NUMBER.match, others))
        is_row = has_numbers and len(others) >= len(list(filter(None, self.names))) - 1
        return is_row and _SPREADSHEET_ERROR.fullmatch(first.strip()) is not None

    def _is_cut(self, text: str, previous: Sequence[str]) -> bool:
        """A line with no end is whole if its last cell is written in full, as some above are."""
        rows = [self._cells(each) for each in (*previous, text.rstrip("\0"))]
        if len(rows[-1]) != len(rows[0]):
            return len(rows[-1]) < len(rows[0])
        *above, own = (re.sub(r"\d", "0", row[-1].strip().lstrip("-+")) for row in rows)
        whole = own in above and not any(x != own and x.startswith(own) for x in above)
        return "\0" in text or (not whole and len(rows[-1]) - 1 in self._wanted)

    def _parsed(
        self, rows: Sequence[Row], dated: Collection[int], marks: "_DecimalMarks"
    ) -> dict[int, np.ndarray]:
        import pandas as pd  # slow to import

        text = "".join(text for _, text in rows)
        if "\0" in text:  # pandas would end the cell there
            number = next(number for number, text in rows if "\0" in text)
            raise InputError(f"line {number} holds zero bytes, as a damaged file does: remove it")

        def table(kind: Any, **options: Any) -> Any:
            return pd.read_csv(
                io.StringIO(text),
                sep=r"\s+" if self._separator == _SPACES else self._separator,
                header=None,
                usecols=sorted(set(self._wanted)),
                dtype={index: str if index in dated else kind for index in self._wanted},
                skipinitialspace=True,
                **options,
            )

        numbers = [index for index in self._wanted if index not in dated]
        try:
            cells = table(float)
            found = {index: cells[index].to_numpy(float) for index in numbers}
            marks.point |= "." in text
        except ValueError:  # some cell is not a number as pandas writes them
            cells = table(str, na_filter=False)
            found = {i: self._numbers(i, cells[i].str.strip(), rows, marks) for i in numbers}
        for index in dated:
            texts = cells[index].fillna("").str.strip()
            found[index] = as_times(texts)
            remedy = "write times as in 2024-03-12T14:05:30.25Z or 14:05:30.25, or as seconds"
            self._require_read(index, texts, np.isnat(found[index]), rows, remedy)
        return found

    def _numbers(
        self, index: int, cells: Any, rows: Sequence[Row], marks: "_DecimalMarks"
    ) -> np.ndarray:
        import pandas as pd

        marks.note(cells, rows)
        spelled = cells.str.replace(",", ".").str.replace("−", "-")
        numbers = pd.to_numeric(spelled, errors="coerce").to_numpy(float)
        marks.require_one_mark()
        remedy = "write a plain number, or leave the cell empty (units belong in the column's name)"
        self._require_read(index, cells, np.isnan(numbers), rows, remedy)
        return numbers

    def _require_read(
        self, index: int, cells: Any, unread: np.ndarray, rows: Sequence[Row], remedy: str
    ) -> None:
        bad = cells[unread][~cells[unread].str.lower().isin(_NO_READING)]
        if len(bad):
            raise InputError(
                f"line {rows[bad.index[0]][0]}: column {self.names[index]!r} holds "
                f"{bad.iloc[0][:40]!r}: {remedy}"
            )


class _DecimalMarks:
    """A comma is a decimal mark only where no number has a point, and it cannot mark thousands."""

    def __init__(self) -> None:
        self.point = False
        self._comma: Row | None = None  # the first cell that has one
        self._may_be_thousands = True

    def note(self, cells: Any, rows: Sequence[Row]) -> None:
        self.point |= bool(cells.str.contains(".", regex=False).any())
        with_comma = cells[cells.str.contains(",", regex=False)]
        if len(with_comma):
            self._comma = self._comma or (rows[with_comma.index[0]][0], with_comma.iloc[0])
            self._may_be_thousands &= bool(with_comma.str.fullmatch(_MAY_BE_THOUSANDS).all())

    def require_one_mark(self) -> None:
        if self.point:
            self.require_one_meaning()

    def require_one_meaning(self) -> None:
        if self._comma and (self.point or self._may_be_thousands):
            raise InputError(
                f"line {self._comma[0]}: the comma in {self._comma[1][:40]!r} may mark decimals or "
                "thousands: save the numbers with one decimal mark and no thousands separator"
            )


def _lines(path: Path) -> Iterator[str]:
    content = read_bytes(path, MOST_CSV_BYTES, "cut out the part that matters")
    try:
        yield from io.TextIOWrapper(io.BytesIO(content), "utf-8-sig")
    except UnicodeError:
        raise InputError("is not text in UTF-8: save it as CSV UTF-8") from None


def _split(text: str, separator: str) -> list[str]:
    if separator == _SPACES:
        text = text.strip().replace("\t", " ")
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise InputError(f"is not valid CSV ({error}): check its quotes") from None


def _with_quoted_lines(number: int, text: str, rest: Iterator[Row], separator: str) -> str:
    """A row that may go on over further lines, inside a quoted cell."""
    taken = [text]

    def lines() -> Iterator[str]:
        yield text
        for _, line in rest:
            taken.append(line)
            yield line
        raise csv.Error

    try:
        next(csv.reader(lines(), delimiter=separator, skipinitialspace=True))
    except csv.Error:
        raise InputError(
            f"line {number} opens a quote that is never closed: close or remove it"
        ) from None
    return "".join(taken)


def _header(
    lines: Sequence[str], has_time: Callable[[list[str]], bool], remedy: str
) -> tuple[int, str, list[str]]:
    """Its index, separator and names. Spaces separate only where nothing else does."""
    for separators in (_SEPARATORS, _SPACES):
        splits = [
            (index, separator, _split(line.lstrip("#%"), separator))
            for index, line in enumerate(lines)
            for separator in separators
        ]
        if timed := [split for split in splits if len(split[2]) > 1 and has_time(split[2])]:
            return max(timed, key=lambda split: sum(map(bool, split[2])))
        if any(_is_data(cells) for _, _, cells in splits):
            break
    raise InputError(
        "has no header with a time column: separate the columns with commas, semicolons, tabs or "
        f"spaces, and {remedy}"
    )


def _is_data(cells: Sequence[str]) -> bool:
    return len(cells) > 2 and all(re.fullmatch(r"[-+\d.eE]*", cell.strip()) for cell in cells)


def _holds_units(row: Sequence[str]) -> bool:
    cells = [cell.strip().lower() for cell in row]
    return not _NO_READING.issuperset(cells) and not any(map(_STARTS_AS_NUMBER.match, cells))
