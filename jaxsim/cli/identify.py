"""`jaxsim identify`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.cli.log_options import (
    End,
    Flown,
    Logs,
    MappingFile,
    Start,
    inputs_of,
    load_logs,
    unused_columns,
)
from jaxsim.cli.options import AsJson, DamageModel, Plot
from jaxsim.cli.printing import print_json, print_summary
from jaxsim.cli.progress import progress_bar
from jaxsim.diagnose import diagnosis
from jaxsim.diagnose.result import Diagnosis
from jaxsim.diagnose.wording import diagnosis_summary, headline
from jaxsim.estimate.wording import listed
from jaxsim.files.aircraft_file import load_aircraft
from jaxsim.files.diagnosis_file import diagnosis_json
from jaxsim.files.writing import staged

Reference = Annotated[
    list[Path] | None,
    typer.Option(metavar="HEALTHY_LOG", help="An earlier, healthy flight to judge by. Repeat it."),
]


def _draw(aircraft: Aircraft, found: Diagnosis, title: str, path: Path) -> None:
    # Slow to import.
    from jaxsim.pictures.findings import diagnosis_figure
    from jaxsim.playback.hinges import pieces_of
    from jaxsim.playback.shape import outline_of

    outline = outline_of(aircraft)
    pieces = pieces_of(aircraft, outline.plates)
    diagnosis_figure(aircraft, outline, pieces, found, title).savefig(path)


def identify(
    logs: Logs,
    aircraft: Flown,
    reference: Reference = None,
    mapping: MappingFile = None,
    start: Start = -math.inf,
    end: End = math.inf,
    damage_model: DamageModel = "default",
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Find what broke, how badly, when, and how sure that is."""
    model = load_aircraft(aircraft, damage_model=damage_model)
    loaded = load_logs(model, logs, mapping, start, end)
    healthy = load_logs(model, reference, mapping) if reference else None
    with staged([plot], inputs_of(aircraft, mapping, *logs, *(reference or []))) as (draft,):
        with progress_bar("Identifying") as progress:
            found = diagnosis.identify(model, loaded, reference=healthy, progress=progress)
        if draft:
            _draw(model, found, f"{logs[0].name}: {headline(found)}", draft)
    unused = unused_columns(loaded)
    if as_json:
        print_json(diagnosis_json(found) | {"unused_columns": unused})
    else:
        summary = diagnosis_summary(found, loaded[0].name)
        print_summary([*summary, *listed("Columns not used", unused)])
