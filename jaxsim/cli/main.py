"""The commands, and their exit statuses: 2 for bad input, 1 for a trim that does not exist."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from typing import NoReturn

import jax
import typer

from jaxsim.analysis.trim import NoTrimError
from jaxsim.backend.runtime import configure
from jaxsim.checks import InputError
from jaxsim.cli import (
    catalogue,
    convert,
    envelope,
    fit,
    fly,
    identify,
    inspect,
    learn,
    log,
    replay,
    steady,
)
from jaxsim.files.stopping import stop_promptly

app = typer.Typer(
    help="A differentiable flight simulator for aircraft that get damaged in flight.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("fly")(fly.fly)
app.command("replay")(replay.write_replay)
app.command("import")(convert.import_aircraft)
app.command("inspect")(inspect.inspect)
app.command("trim")(steady.about_a_trim(steady.report_trim))
app.command("modes")(steady.about_a_trim(steady.report_modes))
app.command("envelope")(envelope.sweep)
app.command("log")(log.describe)
app.command("identify")(identify.identify)
app.command("fit")(fit.fit)
app.command("train")(learn.train)
app.command("evaluate")(learn.evaluate)
app.command("list")(catalogue.list_bundled)


def _refuse(error: Exception) -> NoReturn:
    print(f"jaxsim: {error}", file=sys.stderr)
    sys.exit(1 if isinstance(error, NoTrimError) else 2)


def run(arguments: Sequence[str] | None = None) -> None:
    """Run one command, in float64, and exit with its status."""
    try:
        with jax.enable_x64():
            app(arguments, prog_name="jaxsim")
    except (InputError, OSError) as error:
        _refuse(error)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has no α
        sys.stdout.reconfigure(errors="replace")
    gc.set_threshold(100_000)  # tracing makes many objects, and little garbage
    atexit.register(gc.freeze)  # or Python would go through them all once more as it leaves
    stop_promptly()
    try:
        configure()
    except InputError as error:
        _refuse(error)
    run()
