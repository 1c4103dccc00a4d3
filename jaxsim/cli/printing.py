"""Results for people, or as JSON."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def plain(value: Any) -> Any:
    """Python's own types, in the order given, with None for a number that is not finite."""
    if isinstance(value, jax.Array | np.ndarray | np.generic):
        value = np.asarray(value).tolist()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value + 0.0 if math.isfinite(value) else None
    return value


def print_json(result: Any) -> None:
    print(json.dumps(plain(result), indent=2))


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    if isinstance(value, float):
        return f"{round(value, 7) + 0.0:.6g}"
    return "" if value is None else str(value)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    # Text, not str: a name from a user's file is never read as markup.
    table = Table(
        title=Text(title), title_justify="left", box=box.SIMPLE_HEAD, min_width=len(title)
    )
    for index, name in enumerate(header):
        table.add_column(Text(name), justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in plain(list(row))))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)
