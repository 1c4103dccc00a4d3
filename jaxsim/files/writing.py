"""Outputs that appear whole or not at all, and never in an input's place."""

import contextlib
import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxsim.checks import InputError
from jaxsim.files.reading import as_path
from jaxsim.files.stopping import draft_folder


def _require_free(path: Path, taken: Mapping[Path, str]) -> None:
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: is not a plain file: give a file's name")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{path}: is read-only: write to another file")
    for other, role in taken.items():
        if path.resolve() == other.resolve() or (
            path.exists() and other.exists() and path.samefile(other)
        ):
            raise InputError(f"{path}: is {role}: write to another file")


def _finish(draft: Path, path: Path) -> None:
    with draft.open("r+b") as file:
        os.fsync(file.fileno())  # some disks say only now that they are full
    if path.exists():
        shutil.copymode(path, draft)


@contextlib.contextmanager
def staged(
    outputs: Sequence[Path | None], inputs: Collection[Path] = ()
) -> Iterator[list[Path | None]]:
    """A draft for each output that is not None. They take their places once all are written.

    Enter it before the work, so that a path that cannot be written is refused at once.
    """
    taken = {as_path("an input", path): "one of this command's inputs" for path in inputs}
    with contextlib.ExitStack() as cleanup:
        drafts: list[Path | None] = []
        for path in outputs:
            if path is None:
                drafts.append(None)
                continue
            _require_free(path, taken)
            taken[path] = "named for two outputs"
            try:
                folder = cleanup.enter_context(draft_folder(path.resolve().parent))
            except OSError as error:
                raise InputError(
                    f"{path}: cannot be written ({error.strerror}): check its folder"
                ) from None
            drafts.append(folder / path.name)
        targets = dict(zip(filter(None, drafts), filter(None, outputs), strict=True))
        try:
            yield drafts
            for draft, path in targets.items():
                _finish(draft, path)
        except OSError as error:
            if not targets:
                raise
            raise InputError(
                f"{', '.join(map(str, targets.values()))}: cannot be written "
                f"({error.strerror or error}): make room, or write to another folder"
            ) from None
        for draft, path in targets.items():
            draft.replace(path.resolve())


@contextlib.contextmanager
def draft_of(output: Path, inputs: Collection[Path] = ()) -> Iterator[Path]:
    """`staged`, for one output."""
    with staged([output], inputs) as drafts:
        yield from filter(None, drafts)


def write_csv(path: Path, columns: Mapping[str, Any]) -> None:
    """Numbers under a header on line 1. Names are checked on loading, so none needs quoting."""
    table = np.column_stack([np.asarray(column, float) for column in columns.values()]) + 0.0
    np.savetxt(
        path,
        table,
        fmt="%.10g",
        delimiter=",",
        header=",".join(columns),
        comments="",
        encoding="utf-8",
    )
