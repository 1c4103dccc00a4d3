"""`jaxsim fly`."""

from pathlib import Path
from typing import Annotated

import typer

from jaxsim.cli.options import AsJson, Plot
from jaxsim.cli.printing import print_json, print_table
from jaxsim.files.scenario import load_scenario
from jaxsim.files.writing import staged, write_csv
from jaxsim.flight.result import HEADLINE
from jaxsim.model.state import Status
from jaxsim.playback.story import loss_columns


def fly(
    scenario: Annotated[str, typer.Argument(help="A preset (see `jaxsim list`), or a file.")],
    out: Annotated[Path | None, typer.Option(help="Write the true flight as CSV.")] = None,
    log: Annotated[
        Path | None, typer.Option(help="Write what its instruments record as CSV.")
    ] = None,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Fly a scenario, and say how the flight ended."""
    loaded = load_scenario(scenario)
    with staged([out, log, plot], loaded.sources) as (out_draft, log_draft, plot_draft):
        flight = loaded.fly()
        columns = flight.columns()
        if out_draft:
            write_csv(out_draft, columns | loss_columns(loaded, columns["time_s"]))
        if log_draft:
            write_csv(log_draft, loaded.log(flight))
        if plot_draft:
            flight.plot(title=f"{loaded.name}: {flight.ending()}").savefig(plot_draft)

    written = [str(path) for path in (out, log, plot) if path is not None]
    if as_json:
        ending = {
            "status": Status(int(flight.status)).name.lower(),
            "out_of_range": flight.out_of_range,
            "stalled": flight.stalled,
            "departed": flight.departed,
        }
        final = {name: column[-1] for name, column in columns.items() if name not in ending}
        print_json({"scenario": loaded.name, **ending, "final": final, "written": written})
        return
    rows = [(name, x[0], x[-1], x.min(), x.max()) for name in HEADLINE for x in [columns[name]]]
    print_table(f"{loaded.name}: {flight.ending()}", ("", "start", "end", "least", "most"), rows)
    if written:
        print("Wrote", ", ".join(written))
