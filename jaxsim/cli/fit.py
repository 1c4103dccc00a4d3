"""`jaxsim fit`."""

import math
from collections.abc import Iterable, Sequence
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
from jaxsim.cli.options import AsJson, Plot, assignments
from jaxsim.cli.printing import print_json, print_summary
from jaxsim.cli.progress import progress_bar
from jaxsim.estimate import fitting
from jaxsim.estimate.fitting import Fit
from jaxsim.estimate.model import make_subject
from jaxsim.estimate.parameters import catalogue, choose
from jaxsim.estimate.problem import make_request
from jaxsim.estimate.wording import listed, scored_on, scores
from jaxsim.files.aircraft_file import load_aircraft
from jaxsim.files.fitted_file import fitted_entry, with_values, write_aircraft
from jaxsim.files.reading import GEOMETRY, find_file, read_data
from jaxsim.files.writing import staged
from jaxsim.logs.log import Log

_OPTIMIZERS = ("gauss-newton", "adam", "adabelief", "rmsprop")
_LEARNING_RATE = 0.03  # of a parameter's size


def fit_json(result: Fit, logs: Sequence[Log]) -> dict[str, Any]:
    found = {name: x._asdict() for name, x in result.parameters.items()}
    plain = ("ambiguous", "undetermined", "on_bound", "implausible", "test_was_fitted")
    return {
        "converged": result.converged,
        "parameters": {name: found[name] | {"start": x} for name, x in result.start.items()},
        **{field: getattr(result, field) for field in plain},
        "score": scores(result),
        "nuisances": {name: x._asdict() for name, x in result.nuisances.items()},
        "noise_levels": result.noise_levels,
        "wind": result.wind,
        **result.instruments._asdict(),
        "flaws": {
            log: [x._asdict() | {"text": x.text} for x in flaws]
            for log, flaws in result.flaws.items()
        },
        "notes": result.notes,
        "unused_columns": unused_columns(logs),
    }


def _names(given: list[str] | None) -> list[str]:
    return [name.strip() for text in given or [] for name in text.split(",")]


def _freed(model: Aircraft, free: list[str] | None, parameters: Path | None) -> dict | None:
    freed = dict.fromkeys(_names(free))
    if parameters is not None:
        with located(parameters):
            given = read_data(parameters)
            if not isinstance(given, dict):
                raise InputError("expected names as keys, as in `Cl.p: {low: -1, high: 0}`")
            make_request(model, None, given, None)
        freed |= given
    return freed or None


def _fixed(fix: list[str] | None) -> dict[str, float | None]:
    """NAME=NUMBER, or a bare NAME."""
    valued = assignments("fix", [name for name in _names(fix) if "=" in name])
    return dict.fromkeys(name for name in _names(fix) if "=" not in name) | valued


def _content(source: Path, aircraft: Aircraft, names: Iterable[str]) -> dict[str, Any]:
    """Of the aircraft's file, with these of its numbers as they now stand."""
    known = catalogue(make_subject(aircraft), tables=any(".blocks." in name for name in names))
    values = {name: known[name].given for name in names}
    return with_values(source, values, float(aircraft.reference.area))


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
        typer.Option(
            metavar="NAME",
            help="A parameter, or a pattern such as 'Cl.*'. Repeat it. By default the "
            "derivatives, the thrust and the actuators' lags.",
        ),
    ] = None,
    fix: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=VALUE]",
            help="What is known, as in delay.vanes=0.1 or 'scale.*'. Repeat it.",
        ),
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
    source = find_file("aircraft", aircraft, GEOMETRY)
    request = make_request(model, None, _freed(model, free, parameters), fixed := _fixed(fix))
    given = [name for name, value in request.fixed.parameters.items() if value is not None]
    if out is not None:
        with located(out):
            require_known("file type", out.suffix.lower(), (".yaml", ".yml"))
        chosen = choose(make_subject(request.aircraft), request.free) if request.free else []
        _content(source, request.aircraft, [*given, *(each.name for each in chosen)])
    loaded = load_logs(model, logs, mapping, start, end)
    others = load_logs(model, test, mapping) if test else None
    inputs = inputs_of(aircraft, mapping, parameters, *logs, *(test or []))
    with staged([out, plot], inputs) as (out_draft, plot_draft):
        with progress_bar("Fitting") as progress:
            options = {"horizon": horizon, "optimizer": _optimizer(optimizer), "progress": progress}
            result = fitting.fit(model, loaded, request.free, fix=fixed, test=others, **options)
        if out and out_draft and result.aircraft.fitted:
            content = _content(source, result.aircraft, [*given, *result.parameters])
            content["fitted"] = fitted_entry(result.aircraft.fitted)
            note = f"Fitted to {', '.join(path.name for path in logs)}."
            write_aircraft(out_draft, content, source, out, note)
        if plot_draft:
            from jaxsim.pictures.fit import fit_figure  # slow to import

            title = f"{model.name} on {scored_on(result)}, {horizon:g} s ahead at most"
            fit_figure(result, title).savefig(plot_draft)
    written = [str(path) for path in (out, plot) if path is not None]
    if as_json:
        print_json(fit_json(result, loaded) | {"written": written})
    else:
        unused = listed("Columns not used", unused_columns(loaded))
        print_summary([*result.summary(), *unused, *listed("Wrote", written)])
