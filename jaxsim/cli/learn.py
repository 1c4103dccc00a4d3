"""`jaxsim train` and `jaxsim evaluate`."""

import time
from pathlib import Path
from typing import Annotated, Any

import jax
import typer

from jaxsim.checks import InputError
from jaxsim.cli.options import AsJson, DiagnosisFile, Plot
from jaxsim.cli.printing import print_json, print_table
from jaxsim.cli.progress import progress_bar
from jaxsim.files.aircraft_file import files_of, load_aircraft
from jaxsim.files.diagnosis_file import load_diagnosis
from jaxsim.files.writing import staged


def _of_task(help_text: str, **more: Any) -> Any:
    return typer.Option(help=help_text, rich_help_panel="Task", **more)


def _of_recipe(help_text: str) -> Any:
    return typer.Option(help=help_text, rich_help_panel="Recipe (see docs/learning.md)")


Flown = Annotated[str, _of_task("A bundled name, or a file.")]
Airspeeds = Annotated[tuple[float, float] | None, _of_task("The least and the most, in m/s.")]
Altitudes = Annotated[tuple[float, float] | None, _of_task("The least and the most, in m.")]
Duration = Annotated[float | None, _of_task("Of an episode, in s.")]


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


@jax.enable_x64(False)
def train(
    out: Annotated[Path, typer.Option(help="Write the policy here (.json).")],
    aircraft: Flown = "f16",
    airspeed: Airspeeds = None,
    altitude: Altitudes = None,
    duration: Duration = None,
    diagnosis: DiagnosisFile = None,
    base: Annotated[str, _of_task("What it corrects: autopilot or hands_off.")] = "autopilot",
    damage_observable: Annotated[bool, _of_task("Show the policy the damage.")] = False,
    seed: Annotated[int, _of_recipe("Of the first weights and of the cases.")] = 0,
    updates: Annotated[int | None, _of_recipe("Gradient steps.")] = None,
    fleet: Annotated[int | None, _of_recipe("Aircraft in each update.")] = None,
    window: Annotated[int | None, _of_recipe("Actions in each update.")] = None,
    width: Annotated[int | None, _of_recipe("Of the network's layers.")] = None,
    learning_rate: Annotated[float | None, _of_recipe("At its peak.")] = None,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Train a recovery policy. After an interruption, the same command resumes."""
    from jaxsim import learn  # slow to import
    from jaxsim.files import policy_file
    from jaxsim.learning.training import Recipe

    started = time.perf_counter()
    checkpoint = out.with_name(f"{out.name}.checkpoint")
    sizes = _given(updates=updates, fleet=fleet, window=window, width=width)
    recipe = Recipe.parse(sizes | _given(seed=seed, learning_rate=learning_rate))
    model = load_aircraft(aircraft)
    policy_file.require_policy_name(out)
    damages = diagnosis and load_diagnosis(model, diagnosis).damages
    with staged([out, plot], [*files_of(aircraft), *filter(None, [diagnosis])]) as (
        draft,
        plot_draft,
    ):
        with progress_bar("Training") as show:
            ranges = _given(airspeed=airspeed, altitude=altitude, duration=duration)
            ranges |= _given(events=damages and learn.strike_from(damages))
            task = learn.make_task(model, base=base, damage_observable=damage_observable, **ranges)
            run = learn.train(
                task,
                checkpoint=checkpoint,
                report=lambda run: show(
                    len(run.costs) / run.updates, f"cost {run.costs[-50:].mean():.3f}"
                ),
                **dict(recipe),
            )
        assert draft is not None
        policy_file.write_policy(draft, run.policy)
        if plot_draft:
            run.plot().savefig(plot_draft)
    checkpoint.unlink(missing_ok=True)

    title, header, curve = run.curve()
    seconds = time.perf_counter() - started
    written = [str(path) for path in (out, plot) if path is not None]
    if as_json:
        rows = [dict(zip(header, row, strict=True)) for row in curve]
        print_json({"recipe": dict(recipe), "seconds": seconds, "curve": rows, "written": written})
        return
    most = max(max(cost for *_, cost in curve), 1e-9)
    bars = [(*row, ("█" * round(30 * row[2] / most)).ljust(30, "·")) for row in curve]
    print_table(f"{title} ({seconds:.0f} s)", (*header, ""), bars)
    print("Wrote", ", ".join(written))


@jax.enable_x64(False)
def evaluate(
    pilots: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PILOT]...",
            help="hands_off, autopilot, recovery or policy files. One alone meets the autopilot.",
        ),
    ] = None,
    aircraft: Flown = "f16",
    airspeed: Airspeeds = None,
    altitude: Altitudes = None,
    duration: Duration = None,
    cases: Annotated[int, typer.Option(help="How many.")] = 512,
    seed: Annotated[int, typer.Option(help="Of the cases.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Compare pilots on the same cases, none of which training has met."""
    from jaxsim import learn  # slow to import
    from jaxsim.files.policy_file import load_pilot

    names = pilots or ["recovery"]
    model = load_aircraft(aircraft)
    if len(set(names)) < len(names):
        raise InputError("a pilot is named twice: keep one")
    names = ["autopilot", *names] if len(names) == 1 else names
    loaded = {name: load_pilot(model, name) for name in names}
    cockpits = [pilot.cockpit for pilot in loaded.values() if not isinstance(pilot, str)]
    trained = {
        name: getattr(cockpit, field)
        for cockpit in cockpits[:1]
        for name, field in (("airspeed", "airspeeds"), ("altitude", "altitudes"), ("interval",) * 2)
    }
    options = trained | _given(airspeed=airspeed, altitude=altitude, duration=duration)
    with progress_bar("Flying") as show:
        task = learn.make_task(model, **options)
        results = {}
        for name, pilot in loaded.items():
            results[name] = learn.evaluate(task, pilot, cases=cases, seed=seed).figures()
            show(len(results) / len(loaded))
    if as_json:
        print_json({"cases": cases, "seed": seed, "pilots": results})
        return
    rows = [
        (key.replace("_", " "), *(f"{result[key]:.4f}" for result in results.values()))
        for key in results[names[0]]
    ]
    print_table(f"{model.name}: {cases} cases", ("", *results), rows)
