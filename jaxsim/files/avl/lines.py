"""AVL's files as lines of numbers and words, without their comments."""

import re
from pathlib import Path

from jaxsim.checks import InputError
from jaxsim.files.reading import read_bytes

MOST_BYTES = 2_000_000
_LARGEST = 1e9
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([ed][+-]?\d+)?", re.IGNORECASE | re.ASCII)


def _leading(text: str, separators: str) -> list[float]:
    found = []
    for word in re.split(separators, text.strip(), maxsplit=16):
        if not _NUMBER.fullmatch(word):
            break
        found.append(float(word.lower().replace("d", "e")))
    return found


def leading_numbers(text: str, needed: int = 0) -> list[float]:
    """Those before the first word. As in AVL, a comma separates them."""
    found = _leading(text, r"[\s,|]+")
    as_decimals = _leading(re.sub(r"(?<=\d),(?=\d)", ".", text), r"[\s,|]+")
    if len(as_decimals) >= max(needed, 1) and as_decimals[:needed] != found[:needed]:
        raise InputError("write decimals with a point, not a comma")
    if any(abs(number) > _LARGEST for number in found):
        raise InputError(f"a number is larger than the limit of {_LARGEST:g}")
    return found


class Lines:
    """A cursor over a file."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_file():
            raise InputError("is not a plain file: check the path")
        text = read_bytes(path, MOST_BYTES, "use fewer points").decode("utf-8-sig", "replace")
        if "\0" in text:
            raise InputError("is not plain text: save it as UTF-8")
        lines = (re.split("[#!]", line)[0].strip() for line in text.splitlines())
        self._left = [(n, line) for n, line in enumerate(lines, 1) if line][::-1]
        self.number = 0  # of the line last taken

    def __bool__(self) -> bool:
        return bool(self._left)

    def fault(self, problem: str) -> InputError:
        return InputError(f"line {self.number}: {problem}")

    def text(self, what: str) -> str:
        if not self._left:
            raise InputError(f"it ends before {what}: is the file cut short?")
        self.number, line = self._left.pop()
        return line

    def numbers_follow(self, count: int = 1) -> bool:
        return bool(self._left) and len(_leading(self._left[-1][1], r"[\s,|]+")) >= count

    def numbers_in(self, text: str, what: str, needed: int) -> list[float]:
        try:
            found = leading_numbers(text, needed)
        except InputError as error:
            raise self.fault(str(error)) from None
        if len(found) < needed:
            raise self.fault(f"expected {what}, not {text!r:.60}")
        return found

    def numbers(self, what: str) -> list[float]:
        """One for each word of `what`."""
        needed = len(what.split())
        return self.numbers_in(self.text(what), what, needed)[:needed]
