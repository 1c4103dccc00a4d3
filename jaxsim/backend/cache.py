"""Compiled code on disk: where it is kept, how much of it, and what happens to a broken entry."""

import contextlib
import functools
import os
from pathlib import Path
from typing import Any

import jax
import platformdirs
from jax._src import compilation_cache

MOST_BYTES = 1_000_000_000
_ENTRY = "{}-cache"  # the name that JAX gives a key's file
_THRESHOLD = "jax_persistent_cache_min_compile_time_secs"
_JAX_THRESHOLD = 1.0  # s
_OUR_THRESHOLD = 0.05  # s; a first flight compiles many small programs


def use_cache() -> None:
    """Cache in the user's cache folder, unless JAX has been given another."""
    settings = jax.config.values
    if settings["jax_compilation_cache_dir"] is None:
        folder = Path(platformdirs.user_cache_dir("jaxsim"))
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            return  # JAX would warn at every compilation
        if settings["jax_compilation_cache_max_size"] == -1:
            evict(folder, MOST_BYTES)
        jax.config.update("jax_compilation_cache_dir", str(folder))
    if settings[_THRESHOLD] == _JAX_THRESHOLD and _THRESHOLD.upper() not in os.environ:
        jax.config.update(_THRESHOLD, _OUR_THRESHOLD)
    _replace_broken_entries()


def evict(folder: Path, most_bytes: int) -> None:
    """Delete the entries that were used longest ago, until the rest fit.

    JAX's own limit locks the folder for every read, and in JAX 0.10 it fails on entries that
    were written without a limit.
    """
    entries = []
    for path in folder.glob(_ENTRY.format("*")):
        with contextlib.suppress(OSError):  # another process may be evicting too
            status = path.stat()
            entries.append((status.st_mtime, status.st_size, path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > most_bytes:
            with contextlib.suppress(OSError):
                path.unlink()


@functools.cache  # once a process
def _replace_broken_entries() -> None:
    """JAX writes an entry in place and never overwrites one, so one cut short stays for ever.

    It has no public way to mend that. If a later JAX moves this function, only the mending stops.
    """
    read = getattr(compilation_cache, "get_executable_and_time", None)
    if read is None:
        return

    def read_or_delete(key: str, *arguments: Any, **options: Any) -> Any:
        settings = jax.config.values
        entry = Path(settings["jax_compilation_cache_dir"] or "", _ENTRY.format(key))
        try:
            found = read(key, *arguments, **options)
        except Exception:
            if settings["jax_raise_persistent_cache_errors"] or not entry.is_file():
                raise
            entry.unlink(missing_ok=True)
            return None, None  # a miss, so JAX compiles it and writes it again
        with contextlib.suppress(OSError):
            os.utime(entry)  # tells `evict` that it is in use
        return found

    compilation_cache.get_executable_and_time = read_or_delete  # type: ignore[assignment]
