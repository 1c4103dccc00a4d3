"""A progress bar on the terminal, and nothing in a pipe."""

import contextlib
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import Progress


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[..., None]]:
    """Yields a function of the share done, and optionally of a note."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Compiling", total=None)
        yield lambda share, note="": bar.update(
            task, description=f"{label} {note}".strip(), total=1, completed=share
        )
