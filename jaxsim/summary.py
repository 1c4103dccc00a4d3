"""Results that explain themselves: one description, shown as plain text or as HTML."""

import html
import io
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from jaxsim.checks import is_traced, printable

_MOST_ROWS = 60
_UNITS = {
    "_rad_s2": "rad/s²",
    "_kg_m3": "kg/m³",
    "_m_s2": "m/s²",
    "_rad_s": "rad/s",
    "_m_s": "m/s",
    "_kg_s": "kg/s",
    "_rad": "rad",
    "_kg": "kg",
    "_m": "m",
    "_N": "N",
    "_K": "K",
    "_s": "s",
}


class Table(NamedTuple):
    """A cell is text, a number, a list (a vector) or an array (a batch, shown as its range)."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]


Summary = Sequence[Table | str]


def split_unit(channel: str) -> tuple[str, str]:
    """`p_rad_s` as `p` and `rad/s`."""
    ending = next((end for end in _UNITS if channel.endswith(end)), "")
    return channel.removesuffix(ending), _UNITS.get(ending, "")


def for_people(channel: str) -> tuple[str, str, float]:
    """A channel's quantity, its unit with degrees for radians, and the factor to that unit."""
    quantity, unit = split_unit(channel)
    return quantity, unit.replace("rad", "°"), math.degrees(1) if "rad" in unit else 1.0


def cell(value: Any, digits: int = 4) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(cell(each, digits) for each in value)
    if isinstance(value, jax.Array | np.ndarray | np.generic):
        numbers = np.asarray(value)
        ends = (cell(end.item(), digits) for end in (numbers.min(), numbers.max()))
        return " to ".join(dict.fromkeys(ends))
    if isinstance(value, float):
        whole = 10**digits - 1 <= abs(value) < 1e9
        return f"{value:.0f}" if whole else f"{round(value, digits + 1) + 0.0:.{digits}g}"
    return "" if value is None else str(value)


def terminal_table(table: Table, digits: int) -> Any:
    # Imported here, since only printing needs them.
    from rich import box
    from rich.table import Table as Grid
    from rich.text import Text

    # Text, not str: a name from a user's file is never read as markup.
    title = Text(printable(table.title))
    grid = Grid(title=title, title_justify="left", box=box.SIMPLE_HEAD, min_width=len(title))
    for index, name in enumerate(table.header):
        grid.add_column(Text(name), justify="right" if index else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*(Text(cell(value, digits)) for value in row))
    return grid


def _shortened(summary: Summary) -> Iterable[Table | str]:
    for part in summary:
        if isinstance(part, str):
            yield part
        elif part.rows:
            yield part._replace(rows=part.rows[:_MOST_ROWS])
            if len(part.rows) > _MOST_ROWS:
                yield f"... and {len(part.rows) - _MOST_ROWS} more"


def as_text(summary: Summary) -> str:
    from rich.console import Console

    def text(part: Table | str) -> str:
        if isinstance(part, str):
            return part
        page = io.StringIO()
        console = Console(file=page, width=200, force_terminal=False, force_jupyter=False)
        console.print(terminal_table(part, digits=4))
        return "\n".join(filter(None, map(str.rstrip, page.getvalue().splitlines())))

    return "\n".join(map(text, _shortened(summary)))


def as_html(summary: Summary) -> str:
    def line(tag: str, values: Sequence[Any]) -> str:
        cells = (
            f'<{tag} style="padding:2px 8px;text-align:{"right" if index else "left"}">'
            f"{html.escape(cell(value))}</{tag}>"
            for index, value in enumerate(values)
        )
        return f"<tr>{''.join(cells)}</tr>"

    def block(part: Table | str) -> str:
        if isinstance(part, str):
            return f"<p>{html.escape(part)}</p>"
        head = line("th", part.header)
        body = "".join(line("td", row) for row in part.rows)
        return (
            f'<p><b>{html.escape(part.title)}</b></p><table style="margin-left:0">'
            f"<thead>{head}</thead><tbody>{body}</tbody></table>"
        )

    # The classes keep a notebook from reading `$` in a name as mathematics.
    blocks = "".join(map(block, _shortened(summary)))
    return f'<div class="tex2jax_ignore mathjax_ignore">{blocks}</div>'


class Summarised:
    """Prints as its `summary`, in a terminal and in a notebook."""

    def summary(self) -> Summary:
        raise NotImplementedError

    def _shown(self, render: Any) -> str | None:
        """None where the numbers have no value: under tracing, or in a tree of shapes or axes."""
        leaves = jax.tree.leaves(self)
        if is_traced(leaves) or (
            isinstance(self, eqx.Module) and not any(map(eqx.is_array, leaves))
        ):
            return None
        try:
            with jax.ensure_compile_time_eval():
                return render(self.summary())
        except (AttributeError, IndexError, TypeError, ValueError):
            if not isinstance(self, eqx.Module):
                raise
            return None  # `tree.map` can put anything in a pytree, and printing must not fail

    def __repr__(self) -> str:
        return self._shown(as_text) or eqx.tree_pformat(self)

    def _repr_html_(self) -> str | None:
        return self._shown(as_html)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # IPython would print a list's or a dataclass's fields
