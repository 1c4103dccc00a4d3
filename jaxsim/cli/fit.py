"""`jaxsim fit`."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.checks import InputError, located, require_known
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
from jaxsim.cli.options import AsJson, Plot
from jaxsim.cli.printing import print_json, print_summary
from jaxsim.cli.progress import progress_bar
from jaxsim.estimate import fitting
from jaxsim.estimate.estimator import make_subject
from jaxsim.estimate.fitting import Fit
from jaxsim.estimate.parameters import choose
from jaxsim.estimate.wording import listed, scores
from jaxsim.files.aircraft_file import load_aircraft
from jaxsim.files.fitted_file import with_values, write_aircraft
from jaxsim.files.reading import GEOMETRY, find_file, read_data
from jaxsim.files.writing import staged
from jaxsim.logs.log import Log

_OPTIMIZERS = ("gauss-newton", "adam", "adabelief", "rmsprop")
_LEARNING_RATE = 0.03  # of a parameter's size


def fit_json(result: Fit, logs: Sequence[Log]) -> dict[str, Any]:
    found = {name: x._asdict() for name, x in result.parameters.items()}
    return {
        "converged": result.converged,
        "parameters": {name: found[name] | {"start": x} for name, x in result.start.items()},
        "ambiguous": result.ambiguous,
        "undetermined": result.undetermined,
        "score": scores(result),
        **result.instruments._asdict(),
        "unused_columns": unused_columns(logs),
    }


def print_fit(result: Fit, logs: Sequence[Log], written: Sequence[str]) -> None:
    unused = listed("Columns not used", unused_columns(logs))
    print_summary([*result.summary(), *unused, *listed("Wrote", written)])


def _freed(model: Aircraft, free: list[str], parameters: Path | None) -> dict[str, Any]:
    freed = dict.fromkeys(name.strip() for text in free for name in text.split(","))
    if parameters is not None:
        with located(parameters):
            given = read_data(parameters)
            if not isinstance(given, dict):
                raise InputError("expected names as keys, as in `Cl.p: {low: -1, high: 0}`")
            choose(make_subject(model), given)
        freed |= given
    if not freed:
        raise InputError("nothing is free: name parameters with --free, as in --free 'Cl.*'")
    return freed


def _optimizer(name: str) -> Any:
    require_known("optimizer", name, _OPTIMIZERS)
    if name == _OPTIMIZERS[0]:
        return None
    import optax  # slow to import

    return getattr(optax, name)(_LEARNING_RATE)


def fit(
    logs: Logs,
    aircraft: Flown,
    free: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A parameter, or a pattern such as 'Cl.*'. Repeat it."),
    ] = None,
    parameters: Annotated[
        Path | None, typer.Option(help="A file of parameters with their bounds and priors.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Write the fitted aircraft (.yaml).")] = None,
    test: Annotated[
        list[Path] | None,
        typer.Option(help="A log to score on. Without one, each log's last quarter is kept back."),
    ] = None,
    horizon: Annotated[float, typer.Option(help="How far ahead to predict, in s.")] = 5.0,
    optimizer: Annotated[
        str, typer.Option(help=f"{', '.join(_OPTIMIZERS)}. Gauss-Newton always finishes.")
    ] = _OPTIMIZERS[0],
    mapping: MappingFile = None,
    start: Start = -math.inf,
    end: End = math.inf,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Fit an aircraft's numbers to logs, and score it on data that was not fitted."""
    model = load_aircraft(aircraft)
    freed, source = _freed(model, free or [], parameters), find_file("aircraft", aircraft, GEOMETRY)
    chosen, area = choose(make_subject(model), freed), float(model.reference.area)
    if out is not None:
        with located(out):
            require_known("file type", out.suffix.lower(), (".yaml", ".yml"))
        with_values(source, {each.name: each.start for each in chosen}, area)
    loaded = load_logs(model, logs, mapping, start, end)
    others = load_logs(model, test, mapping) if test else None
    inputs = inputs_of(aircraft, mapping, parameters, *logs, *(test or []))
    with staged([out, plot], inputs) as (out_draft, plot_draft):
        with progress_bar("Fitting") as progress:
            options = {"horizon": horizon, "optimizer": _optimizer(optimizer), "progress": progress}
            result = fitting.fit(model, loaded, freed, test=others, **options)
        if out and out_draft:
            values = {name: found.estimate for name, found in result.parameters.items()}
            note = f"Fitted to {', '.join(path.name for path in logs)}: {', '.join(values)}."
            write_aircraft(out_draft, with_values(source, values, area), source, out, note)
        if plot_draft:
            from jaxsim.pictures.fit import fit_figure  # slow to import

            title = f"{model.name} on data that was not fitted, {horizon:g} s ahead at most"
            fit_figure(result, title).savefig(plot_draft)
    written = [str(path) for path in (out, plot) if path is not None]
    if as_json:
        print_json(fit_json(result, loaded) | {"written": written})
    else:
        print_fit(result, loaded, written)
