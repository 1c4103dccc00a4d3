"""What the commands that read flight logs share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.files.aircraft_file import files_of
from jaxsim.files.log_file import load_log
from jaxsim.logs.log import Log

Logs = Annotated[
    list[Path], typer.Argument(metavar="LOG...", help="Flight logs: CSV, ULog or DataFlash.")
]
Flown = Annotated[str, typer.Option("--aircraft", help="A bundled name, or a file.")]
MappingFile = Annotated[
    Path | None, typer.Option(help="A file of the columns' names, units, signs and offsets.")
]
Start = Annotated[
    float, typer.Option(help="Use the logs from this time, in s.", show_default=False)
]
End = Annotated[float, typer.Option(help="Use the logs up to this time, in s.", show_default=False)]


def inputs_of(aircraft: str | None, *others: Path | None) -> list[Path]:
    return [*(files_of(aircraft) if aircraft else ()), *filter(None, others)]


def load_logs(
    model: Aircraft | None, paths: list[Path], mapping: Path | None, *span: float
) -> list[Log]:
    return [load_log(model, path, mapping).between(*span) for path in paths]


def unused_columns(logs: Sequence[Log]) -> list[str]:
    return list(dict.fromkeys(name for log in logs for name in log.unused))
