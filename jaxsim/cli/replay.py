"""`jaxsim replay`."""

from pathlib import Path
from typing import Annotated

import typer

from jaxsim.cli.options import AsJson
from jaxsim.cli.printing import print_json
from jaxsim.playback.sources import replay, require_replay_type


def write_replay(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SCENARIO_OR_CSV", help="A preset, a scenario file, or a CSV of `jaxsim fly`."
        ),
    ],
    out: Annotated[
        Path, typer.Option(help="A page for any browser (.html), or a Tacview file (.acmi).")
    ] = Path("replay.html"),
    aircraft: Annotated[
        str | None, typer.Option(help="The aircraft that flew the CSV, unless it is a bundled one.")
    ] = None,
    scenario: Annotated[
        str | None, typer.Option(help="The scenario that flew the CSV, to mark all its events.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a flight as a 3-D replay."""
    require_replay_type(out)
    made = replay(source, aircraft, scenario=scenario)
    made.save(out)
    if not as_json:
        print(f"{made!r}\nWrote {out}")
        return
    story = made.story
    time = made.story.columns["time_s"]
    print_json(
        {
            "aircraft": story.aircraft.name,
            "start_s": time[0],
            "end_s": time[-1],
            "events": [{"time_s": when, "text": text} for when, text in story.marks()],
            "notes": story.notes,
            "written": [str(out)],
        }
    )
