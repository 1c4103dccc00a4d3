"""Results for people, or as JSON."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from rich.console import Console

from jaxsim.summary import Summary, Table, terminal_table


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


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = terminal_table(Table(title, header, plain(list(rows))), digits=6)
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)


def print_summary(summary: Summary) -> None:
    for part in summary:
        if isinstance(part, str):
            print(part)
        elif part.rows:
            print_table(*part)
