"""Training's progress as plain arrays in a zip file, marked with the run that it belongs to."""

import dataclasses
import hashlib
import zipfile
from pathlib import Path

import jax
import numpy as np
from numpy.lib.format import read_array

from jaxsim.checks import InputError
from jaxsim.files.writing import draft_of
from jaxsim.learning.task import Task
from jaxsim.learning.training import Progress, Recipe

_HEADER_BYTES = 1000  # more than NumPy puts before an array


def run_mark(task: Task, recipe: Recipe) -> np.ndarray:
    """A digest of the settings. Functions count by name."""
    names = [getattr(f, "__qualname__", "") for f in (task.base, task.events, task.cost)]
    words = (recipe, dataclasses.astuple(task.cockpit), task.steps, task.substeps, names)
    digest = hashlib.sha256(repr(words).encode())
    air = task.air.turbulence and task.air.turbulence[1:]
    numbers = (task.aircraft, air, task.turbulent_share, task.sensors, task.lost_cost)
    for leaf in jax.tree.leaves(numbers):
        digest.update(np.asarray(leaf, np.float32).tobytes())
    return np.frombuffer(digest.digest(), np.uint8)


def write_checkpoint(path: Path, mark: np.ndarray, progress: Progress) -> None:
    with draft_of(path) as draft, draft.open("wb") as file:
        np.savez(file, mark, *jax.tree.leaves(progress))


def read_checkpoint(path: Path, mark: np.ndarray, like: Progress) -> Progress:
    leaves, structure = jax.tree.flatten(like)
    most = sum(array.nbytes + _HEADER_BYTES for array in (mark, *leaves))
    other_run = InputError(
        f"{path}: is the checkpoint of a run with other settings: "
        "repeat that run's settings to resume it, or delete the file to start anew"
    )
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > most:
                raise other_run
            arrays = [
                read_array(archive.open(name), allow_pickle=False) for name in archive.namelist()
            ]
    except InputError:
        raise
    except (zipfile.BadZipFile, ValueError, EOFError) as error:
        raise InputError(
            f"{path}: is not a whole checkpoint ({error}): delete it to start anew"
        ) from None
    kinds = [[(x.shape, x.dtype) for x in each] for each in (arrays, (mark, *leaves))]
    if kinds[0] != kinds[1] or not np.array_equal(arrays[0], mark):
        raise other_run
    return jax.tree.unflatten(structure, arrays[1:])
