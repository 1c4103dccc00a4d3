"""`jaxsim log`."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

from jaxsim.checks import InputError, located, printable, require_known
from jaxsim.cli.log_options import End, MappingFile, Start, inputs_of
from jaxsim.cli.options import AsJson, Plot
from jaxsim.cli.printing import print_json, print_summary
from jaxsim.files.aircraft_file import load_aircraft
from jaxsim.files.log_file import load_log, write_log
from jaxsim.files.writing import staged
from jaxsim.logs.kinematics.airborne import airborne_spans, spans_text
from jaxsim.logs.kinematics.check import LogCheck, check_log
from jaxsim.logs.kinematics.wording import calibration_table, channel_facts, wind_facts, wind_table
from jaxsim.logs.series import Log, Span
from jaxsim.summary import Summary, Table


def _facts(log: Log, airborne: list[Span], check: LogCheck | None, notes: list[str]) -> dict:
    flaws = [] if check is None else check.flaws
    calibration = {} if check is None else check.calibration
    return {
        "start_s": log.span[0],
        "end_s": log.span[1],
        "channels": channel_facts(log, check),
        "unused_columns": log.unused,
        "airborne": [{"start_s": start, "end_s": end} for start, end in airborne],
        "flaws": [flaw._asdict() | {"text": flaw.text} for flaw in flaws],
        "calibration": {name: each._asdict() for name, each in calibration.items()},
        "wind": {} if check is None else wind_facts([check]),
        "supplied": () if check is None else check.supplied,
        "notes": notes,
    }


def _summary(log: Log, airborne: list[Span], check: LogCheck | None, facts: Any) -> Summary:
    rows = [
        (name, f"{rate:.3g}", count, *("" if x is None else f"{x:.4g}" for x in numbers))
        for name, (rate, count, *numbers) in ((k, x.values()) for k, x in facts["channels"].items())
    ]
    title = f"{log.name}: {facts['start_s']:.1f} to {facts['end_s']:.1f} s"
    found: list[Table | str] = [
        Table(title, ("", "Hz", "readings", "least", "most", "noise"), rows)
    ]
    if check is not None:
        found += [calibration_table(check.calibration), wind_table(facts["wind"])]
    found.append(f"Airborne: {spans_text(airborne) or 'never'}.")
    if check is not None:
        found.append("Flaws:" if check.flaws else "No flaw was found in the sensors.")
        found += [f"  {flaw.text}" for flaw in check.flaws]
        if check.supplied:
            found.append(f"No sensor reads, so reconstructed: {', '.join(check.supplied)}")
    if log.unused:
        found.append(f"Columns not used: {', '.join(log.unused)}")
    return [*found, *(f"Note: {printable(note)}." for note in facts["notes"])]


def describe(
    file: Annotated[Path, typer.Argument(help="A flight log: CSV, ULog or DataFlash.")],
    aircraft: Annotated[
        str | None,
        typer.Option(help="The aircraft that flew it, so that servos reach its surfaces."),
    ] = None,
    mapping: MappingFile = None,
    out: Annotated[
        Path | None, typer.Option(help="Write the whole log, as read, in our channel names (.csv).")
    ] = None,
    start: Start = -math.inf,
    end: End = math.inf,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Say what a log holds, when it was airborne, and what is wrong with its sensors."""
    if out is not None:
        with located(out):
            require_known("file type", out.suffix.lower(), (".csv",))
    model = None if aircraft is None else load_aircraft(aircraft)
    with staged([out, plot], inputs_of(aircraft, mapping, file)) as (out_draft, plot_draft):
        log = load_log(model, file, mapping).between(start, end)
        try:
            check = check_log(log, model)
        except InputError as reason:  # what the log holds is worth knowing all the same
            check = None
            notes = [*log.notes, f"the sensors were not checked: {reason}"]
        else:
            notes = [*log.notes]
        airborne = airborne_spans(log, model) if check is None else check.airborne
        if out_draft:
            write_log(out_draft, log)
        if plot_draft:
            from jaxsim.pictures.log import log_figure  # slow to import

            log_figure(log, airborne, check).savefig(plot_draft)
    written = [str(path) for path in (out, plot) if path is not None]
    facts = _facts(log, airborne, check, notes)
    if as_json:
        print_json(facts | {"written": written})
    else:
        print_summary([*_summary(log, airborne, check, facts), *(f"Wrote {x}" for x in written)])
