"""`jaxsim envelope --damage`: the speeds at which a diagnosed aircraft can still be flown."""

import math
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage
from jaxsim.analysis.approach import Approach, approach
from jaxsim.cli.printing import print_json, print_table
from jaxsim.files.writing import staged, write_csv


def _option(help_text: str) -> Any:
    return typer.Option(help=help_text, rich_help_panel="Approach speed, with --damage")


ControlMargin = Annotated[float, _option("The share of its travel that each surface must keep.")]
StallMargin = Annotated[float, _option("The least speed, over the stalling speed.")]
Confidence = Annotated[float, _option("The chance with which both must hold.")]


def _advice(found: Approach, margins: dict[str, float]) -> str:
    kept = (
        f"{100 * margins['control_margin']:g} % of each surface's travel and "
        f"{margins['stall_margin']:g} times the stalling speed, "
        f"with a chance of {100 * margins['confidence']:g} %"
    )
    glide = "It cannot be counted on to fly level, so the margins are a glide's. " * found.gliding
    if math.isnan(found.speed):
        best = found.margin_probability.argmax()
        nearest = (
            f" The best is {100 * found.margin_probability[best]:.0f} %, "
            f"from {found.airspeeds[best]:g} m/s."
        )
        return f"{glide}None of these speeds keeps {kept}." + nearest * bool(
            found.margin_probability.any()
        )
    return (
        f"{glide}Approach at {math.ceil(10 * found.speed) / 10:g} m/s or more: that keeps {kept}."
    )


def report(
    aircraft: Aircraft,
    damages: Damage,
    margins: dict[str, Any],
    flight: dict[str, Any],
    outputs: list[Path | None],
    inputs: list[Path],
    as_json: bool,
) -> None:
    """`flight` holds the airspeeds, the altitude and the options of the trim."""
    title = f"{aircraft.name} as diagnosed, at {flight['altitude']:g} m"
    with staged(outputs, inputs) as (out_draft, plot_draft):
        found = approach(aircraft, damages, **(flight | margins))
        columns = {
            "trim_probability": found.trim_probability,
            "margin_probability": found.margin_probability,
            "least_control_margin": np.fmin.reduce(found.control_margin),
            "least_stall_margin": np.fmin.reduce(found.stall_margin),
        }
        if out_draft:
            write_csv(out_draft, {"airspeed_m_s": found.airspeeds, **columns})
        if plot_draft:
            from jaxsim.pictures.envelope import approach_figure  # slow to import

            limits = (margins["control_margin"], margins["stall_margin"])
            approach_figure(found, *limits, title).savefig(plot_draft)
    if as_json:
        speed = {"approach_speed_m_s": found.speed, "gliding": found.gliding, **margins}
        print_json({**speed, "airspeeds_m_s": found.airspeeds, **columns})
        return
    header = (
        "airspeed, m/s",
        "chance of a trim",
        "of both margins",
        "least travel left",
        "least speed over stall",
    )
    table = np.column_stack([found.airspeeds, *columns.values()]).round(2)
    print_table(title, header, table[(found.trim_probability > 0) | (found.margin_probability > 0)])
    print(_advice(found, margins))
