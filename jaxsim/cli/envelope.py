"""`jaxsim envelope`."""

import math
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, compounded
from jaxsim.analysis.envelope import MOST_POINTS, Envelope, envelope
from jaxsim.checks import InputError
from jaxsim.cli import approach, options
from jaxsim.cli.printing import print_json, print_table
from jaxsim.files.aircraft_file import files_of, load_aircraft
from jaxsim.files.diagnosis_file import load_diagnosis
from jaxsim.files.writing import staged, write_csv
from jaxsim.model.atmosphere import GRAVITY, atmosphere
from jaxsim.model.state import require_flight_point

_SPAN = "FROM:TO:COUNT"
_SIZE_LABELS = {
    "loss": "fraction lost",
    "jam": "jam angle, rad",
    "efficiency": "efficiency left",
    "thrust": "thrust left",
}


def _spaced(option: str, text: str) -> np.ndarray:
    try:
        first, last, count = text.split(":")
        if (
            not 2 <= int(count) <= MOST_POINTS
            or not -math.inf < float(first) < float(last) < math.inf
        ):
            raise ValueError
        return np.linspace(float(first), float(last), int(count))
    except ValueError:
        raise InputError(
            f"--{option} {text}: write {_SPAN}, rising, with 2 to {MOST_POINTS} points"
        ) from None


def _usual_airspeeds(aircraft: Aircraft, altitude: float) -> np.ndarray:
    """Where level flight needs a lift coefficient of 3.5 down to 0.1, in round steps."""
    loading = float(aircraft.mass) * GRAVITY / float(aircraft.reference.area)
    slow, fast = (
        math.sqrt(2 * loading / (float(atmosphere(altitude).density) * lift)) for lift in (3.5, 0.1)
    )
    step = float(f"{(fast - slow) / 40:.1g}")
    return step * np.arange(int(slow / step), int(fast / step) + 1)


def _usual_sizes(aircraft: Aircraft, jams: list[str]) -> np.ndarray:
    """Fractions, or the travel that all the jammed surfaces have."""
    if not jams:
        return np.linspace(0, 1, 11)
    jammed = {member for each in jams for member in aircraft.members("surface", each)}
    low, high = np.array([(s.low, s.high) for s in aircraft.surfaces if s.name in jammed]).T
    return np.linspace(low.max(), high.min(), 21)


def _summary(found: Envelope) -> list[tuple[float | None, ...]]:
    rows: list[tuple[float | None, ...]] = []
    for index, size in enumerate(found.sizes):
        if not found.trimmed[index].any():
            rows.append((size, None, None, None, None, None))
            continue
        best = np.nanargmax(found.margin[index])
        fastest = found.airspeeds[found.trimmed[index]][-1]
        margin = found.margin[index, best]
        root = found.least_stable_root[index, best].real
        lowest = found.lowest_airspeed[index]
        rows.append(
            (
                size,
                round(lowest, 1),
                fastest,
                round(margin, 2),
                found.airspeeds[best],
                round(root, 4),
            )
        )
    return rows


def sweep(
    name: options.AircraftName,
    altitude: options.Altitude,
    diagnosis: options.DiagnosisFile = None,
    loss: options.Loss = None,
    jam: options.Jam = None,
    efficiency: options.Efficiency = None,
    thrust: options.Thrust = None,
    airspeeds: Annotated[str | None, typer.Option(metavar=_SPAN, help="In m/s.")] = None,
    sizes: Annotated[
        str | None, typer.Option(metavar=_SPAN, help="0:1:11, or a jam's travel.")
    ] = None,
    throttle: options.Throttle = None,
    lateral: options.Lateral = "auto",
    control_margin: approach.ControlMargin = 0.25,
    stall_margin: approach.StallMargin = 1.3,
    confidence: approach.Confidence = 0.95,
    damage_model: options.DamageModel = "default",
    out: Annotated[Path | None, typer.Option(help="Write every grid point as CSV.")] = None,
    plot: options.Plot = None,
    as_json: options.AsJson = False,
) -> None:
    """Map trim, control margin and stability over airspeed and the size of a damage.

    Name the damage to sweep without a number (--loss left_tip); one with a number stays fixed.
    With --damage and nothing to sweep, it gives the chance of a trim at each speed, and the
    lowest safe approach speed.
    """
    given = {"loss": loss, "jam": jam, "efficiency": efficiency, "thrust": thrust}
    swept = {
        kind: [t.strip() for t in texts or [] if "=" not in t] for kind, texts in given.items()
    }
    kinds = [kind for kind in swept if swept[kind]]
    if len(kinds) > 1 or not (kinds or diagnosis):
        raise InputError(
            "name one kind of damage to sweep, without a number (--loss left_tip), or give a "
            "diagnosis with --damage"
        )
    require_flight_point(0, altitude)
    aircraft = load_aircraft(name, damage_model=damage_model)
    diagnosed = diagnosis and load_diagnosis(aircraft, diagnosis)
    inputs = [*files_of(name), *filter(None, [diagnosis])]
    speeds = _spaced("airspeeds", airspeeds) if airspeeds else _usual_airspeeds(aircraft, altitude)
    flight: dict[str, Any] = {
        "airspeeds": speeds,
        "altitude": altitude,
        "throttle": throttle,
        "lateral": lateral,
    }

    def damage_of(size: Any) -> Damage:
        named = options.damage_from(aircraft, loss, jam, efficiency, thrust, size)
        if not diagnosed:
            return named
        return compounded(diagnosed.damage if kinds else diagnosed.damages, named)

    if not kinds:
        margins = {
            "control_margin": control_margin,
            "stall_margin": stall_margin,
            "confidence": confidence,
        }
        approach.report(aircraft, damage_of(None), margins, flight, [out, plot], inputs, as_json)
        return
    with staged([out, plot], inputs) as (out_draft, plot_draft):
        swept_sizes = _spaced("sizes", sizes) if sizes else _usual_sizes(aircraft, swept["jam"])
        found = envelope(aircraft, damage_of, sizes=swept_sizes, **flight)
        root = found.least_stable_root
        grids = {"trimmed": found.trimmed, "margin": found.margin, "throttle": found.throttle}
        grids |= {"alpha_rad": found.alpha, "beta_rad": found.beta}
        grids |= {"root_real": root.real, "root_imag": np.where(found.trimmed, root.imag, np.nan)}
        label = f"{', '.join(swept[kinds[0]])}: {_SIZE_LABELS[kinds[0]]}"
        title = f"{aircraft.name} at {altitude:g} m"
        if out_draft:
            speed, size = np.meshgrid(found.airspeeds, found.sizes)
            columns = {"size": size, "airspeed_m_s": speed, **grids}
            write_csv(out_draft, {key: grid.ravel() for key, grid in columns.items()})
        if plot_draft:
            from jaxsim.pictures.envelope import envelope_figure  # slow to import

            envelope_figure(found, label, title).savefig(plot_draft)

    if as_json:
        axes = {"sizes": found.sizes, "airspeeds_m_s": found.airspeeds}
        print_json(axes | {"lowest_airspeed_m_s": found.lowest_airspeed} | grids)
        return
    header = (
        label,
        "trims from, m/s",
        "to, m/s",
        "best margin",
        "at, m/s",
        "least stable root there, 1/s",
    )
    print_table(title, header, _summary(found))
