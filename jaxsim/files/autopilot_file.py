"""PX4's ULog and ArduPilot's DataFlash files, through each project's own library."""

import array
import contextlib
import importlib
import io
import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxsim.checks import InputError
from jaxsim.logs.ardupilot import ARDUPILOT
from jaxsim.logs.messages import Autopilot, Messages, Topic
from jaxsim.logs.px4 import PX4

MOST_AUTOPILOT_BYTES = 2_000_000_000
_DAMAGED = "parts of the file are damaged, and were skipped"

MessageReader = Callable[[Path, Collection[str]], Messages]  # given the topics that are wanted


@contextlib.contextmanager
def _library(module: str, kind: str, path: Path) -> Iterator[tuple[Any, io.StringIO]]:
    """The module, and what it prints. Whatever it raises for a broken file is one message."""
    try:
        library = importlib.import_module(module)
    except ImportError:
        raise InputError(
            f"a {kind} log needs {module.partition('.')[0]}: pip install 'jaxsim-flight[logs]'"
        ) from None
    if path.stat().st_size > MOST_AUTOPILOT_BYTES:
        raise InputError(f"is larger than the limit of {MOST_AUTOPILOT_BYTES // 10**6} MB")
    printed = io.StringIO()
    try:
        with (
            contextlib.redirect_stdout(printed),
            contextlib.redirect_stderr(printed),
            warnings.catch_warnings(action="ignore", category=ResourceWarning),
        ):
            yield library, printed
    except Exception as error:  # neither library keeps to its own kinds of error
        raise InputError(
            f"cannot be read as a {kind} log ({error!s:.100}): copy it from the card again"
        ) from None


def _ulog(path: Path, wanted: Collection[str]) -> Messages:
    with _library("pyulog", "ULog", path) as (pyulog, _):
        log = pyulog.ULog(str(path), [name.lower() for name in wanted])
        topics = {
            _instance(x.name, x.multi_id): Topic(x.data["timestamp"] * 1e-6, x.data)
            for x in log.data_list
        }
    parameters = {name: x for name, x in log.initial_parameters.items() if math.isfinite(x)}
    return Messages(topics, parameters, [_DAMAGED] if log.file_corruption else [])


def _instance(name: str, number: int) -> str:
    return f"{name}[{number}]" if number else name


def _dataflash_topic(numbers: array.array, fields: list[str]) -> Topic:
    table = dict(zip(fields, np.array(numbers).reshape(-1, len(fields)).T, strict=True))
    if "TimeUS" in table:
        return Topic(table["TimeUS"] * 1e-6, table)
    # Before 2015 times are in ms, and those of the GPS are under another name.
    milliseconds = table.get("T" if "Week" in table else "TimeMS", 0 * table[fields[0]])
    return Topic(milliseconds * 1e-3, table)


def _dataflash(path: Path, wanted: Collection[str], parser: str = "DFReader_binary") -> Messages:
    numbers: dict[str, array.array] = defaultdict(lambda: array.array("d"))
    fields: dict[str, list[str]] = {}
    parameters: dict[str, float] = {}
    kinds = {"PARM", *(name.upper() for name in wanted)}
    with (
        _library("pymavlink.DFReader", "DataFlash", path) as (library, printed),
        getattr(library, parser)(str(path), zero_time_base=True) as reader,
    ):
        while (message := reader.recv_match(type=kinds)) is not None:
            form = message.fmt
            if form.name == "PARM":
                if math.isfinite(message.Value):
                    parameters.setdefault(message.Name, message.Value)
                continue
            number = getattr(message, form.instance_field or "I", 0)
            name = _instance(form.name, number if isinstance(number, int) else 0)
            if name not in fields:
                typed = zip(form.columns, form.msg_types, strict=False)
                fields[name] = [field for field, kind in typed if kind in (int, float)]
            numbers[name].extend([getattr(message, field) for field in fields[name]])
    topics = {name: _dataflash_topic(x, fields[name]) for name, x in numbers.items() if x}
    return Messages(topics, parameters, [_DAMAGED] if printed.getvalue() else [])


def _dataflash_text(path: Path, wanted: Collection[str]) -> Messages:
    return _dataflash(path, wanted, "DFReader_text")


def autopilot_of(path: Path) -> tuple[Autopilot, MessageReader] | None:
    """By the file's first bytes, whatever it is called. None for any other file."""
    try:
        with path.open("rb") if path.is_file() else io.BytesIO() as file:  # a pipe is read once
            start = file.read(16)
    except (OSError, ValueError):
        return None  # reading it as a table says why
    if start.startswith(b"ULog\x01\x12\x35"):
        return PX4, _ulog
    if start.startswith(b"\xa3\x95"):
        return ARDUPILOT, _dataflash
    if start.replace(b" ", b"").startswith(b"FMT,128,"):
        return ARDUPILOT, _dataflash_text
    if start and path.suffix.lower() in (".ulg", ".bin"):
        raise InputError("does not start as a ULog or a DataFlash log: copy it from the card again")
    return None
