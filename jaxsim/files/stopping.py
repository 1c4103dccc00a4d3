"""Leaving no draft behind when the process is told to stop (SIGTERM, or a closed terminal)."""

import contextlib
import os
import secrets
import shutil
import signal
import socket
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_folders: set[Path] = set()


def _remove_folders() -> None:
    for folder in list(_folders):
        shutil.rmtree(folder, ignore_errors=True)


def _stop(number: int, _: Any) -> None:
    _remove_folders()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


@contextlib.contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder that goes when the block ends, or the process is stopped.

    A program that handles or ignores these signals itself keeps its way.
    """
    folder = parent / f".jaxsim-{secrets.token_hex(6)}"
    with contextlib.ExitStack() as cleanup:
        for number in _STOPS if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) is signal.SIG_DFL:
                cleanup.callback(signal.signal, number, signal.signal(number, _stop))
        _folders.add(folder)  # before it exists, since a signal may come at any moment
        cleanup.callback(_folders.discard, folder)
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        folder.mkdir(mode=0o700)
        yield folder


def stop_promptly() -> None:
    """Act on a stop from a thread: Python runs no handler until XLA returns, which can be minutes.

    It takes over the process's signal wake-up, so only the command line calls it.
    """
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach())

    def watch() -> None:
        while (number := reader.recv(1)[0]) not in _STOPS:
            pass
        _remove_folders()
        os._exit(128 + number)

    threading.Thread(target=watch, daemon=True).start()
