"""`jaxsim inspect`."""

import math
from typing import Annotated, Any

import jax
import numpy as np
import typer

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.attachment import with_carried
from jaxsim.airframe.damage import Damage
from jaxsim.airframe.describe import make_damage
from jaxsim.airframe.mass import fuselage_of, mass_properties
from jaxsim.airframe.outline import tip_to_tip
from jaxsim.airframe.planform import planform, strip_deltas
from jaxsim.analysis.derivatives import COEFFICIENTS, MOTIONS, derivatives
from jaxsim.analysis.loading import span_loading
from jaxsim.checks import require_within
from jaxsim.cli.options import AircraftName, AsJson, Loss, Plot, damage_from
from jaxsim.cli.printing import print_json, print_table
from jaxsim.files.aircraft_file import files_of, load_aircraft
from jaxsim.files.writing import staged

_NOISE = 1e-9  # a derivative below it is rounding


def _loss(aircraft: Aircraft, damage: Damage) -> np.ndarray:
    return np.asarray(with_carried(aircraft.sections, damage.section_loss))


def _sections(aircraft: Aircraft, loss: np.ndarray) -> dict[str, dict[str, Any]]:
    parts = aircraft.sections
    fuselage = fuselage_of(aircraft)
    return {
        name: {
            "kind": kind,
            "mass_kg": fuselage.mass if kind == "fuselage" else parts.mass[index],
            "position_m": fuselage.cg if kind == "fuselage" else parts.position[index],
            "area_m2": parts.area[index],
            "loss": loss[index],
        }
        for index, (name, kind) in enumerate(zip(parts.names, parts.kinds, strict=True))
    }


def _carriers(aircraft: Aircraft) -> dict[str, str]:
    names = aircraft.sections.names
    return {
        part: names[mount.carrier]
        for mount in aircraft.sections.mounts
        for part in [names[index] for index in mount.sections] or [mount.engine]
    }


def _figures(aircraft: Aircraft, damage: Damage, point: dict[str, float]) -> dict[str, Any]:
    mass, cg, inertia = mass_properties(aircraft, damage)
    area, _, mac = planform(aircraft, damage)
    found = jax.device_get(derivatives(aircraft, damage, **point))
    found = {name: float(x) * (abs(x) > _NOISE) for name, x in found.items()}
    return {
        "mass_kg": mass,
        "cg_m": cg,
        "inertia_kg_m2": inertia,
        "area_m2": area,
        "span_m": tip_to_tip(aircraft, _loss(aircraft, damage)),
        "mac_m": mac,
        "neutral_point_m": found.pop("neutral_point"),
        "static_margin": found.pop("static_margin"),
        "derivatives": found,
    }


def _print_figures(aircraft: Aircraft, columns: dict[str, dict[str, Any]], where: str) -> None:
    rows = []
    for label in list(columns["intact"])[:-1]:
        values = [column[label] for column in columns.values()]
        if label == "inertia_kg_m2":
            rows += [(f"{label}, row {x}", *row) for x, *row in zip("xyz", *values, strict=True)]
        else:
            rows.append((label, *values))
    print_table("Mass properties, planform and stability", ("", *columns), rows)
    for title, column in columns.items():
        found = column["derivatives"]
        rows = [("value", *(round(found[name], 4) for name in COEFFICIENTS))]
        for variable in (*MOTIONS, *aircraft.surface_names):
            rows.append((variable, *(round(found[f"{x}_{variable}"], 4) for x in COEFFICIENTS)))
        heading = f"Derivatives at {where}, {title}: per rad, in stability axes about the origin"
        print_table(heading, ("", *COEFFICIENTS), rows)


def _figure(aircraft: Aircraft, loss: np.ndarray, columns: dict[str, Any], alpha: float) -> Any:
    from jaxsim.pictures.airframe import airframe_figure  # slow to import

    lift = columns["intact"]["derivatives"]["CL"]
    whole, damaged = (span_loading(aircraft, each, alpha, lift) for each in (0 * loss, loss))
    last = list(columns.values())[-1]
    cg = np.asarray(last["cg_m"])
    points = {"CG": cg, "neutral point": np.array([last["neutral_point_m"], *cg[1:]])}
    title = (
        f"{aircraft.name} at α = {math.degrees(alpha):g}°: "
        f"static margin {100 * last['static_margin']:.1f} % of the chord"
    )
    return airframe_figure(aircraft, loss, points, (whole, damaged), title)


def inspect(
    name: AircraftName,
    loss: Loss = None,
    alpha_deg: Annotated[float, typer.Option(help="For the derivatives and deltas.")] = 5.0,
    beta_deg: Annotated[float, typer.Option(help="Likewise.")] = 0.0,
    airspeed: Annotated[float, typer.Option(help="In m/s, for terms in Mach number.")] = 50.0,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Show an aircraft's sections, mass, planform, stability derivatives and static margin."""
    require_within("--alpha-deg and --beta-deg", [alpha_deg, beta_deg], -90, 90)
    require_within("--airspeed", airspeed, 1, 5000)
    aircraft = jax.device_get(load_aircraft(name))
    damage = damage_from(aircraft, loss, None, None, None)
    lost = _loss(aircraft, damage)
    point = {"alpha": math.radians(alpha_deg), "beta": math.radians(beta_deg), "airspeed": airspeed}
    with staged([plot], files_of(name)) as (draft,):
        columns = {"intact": _figures(aircraft, make_damage(aircraft), point)}
        if lost.any():
            columns["damaged"] = _figures(aircraft, damage, point)
        if draft is not None:
            _figure(aircraft, lost, columns, point["alpha"]).savefig(draft)
    sections = _sections(aircraft, lost)
    deltas = strip_deltas(aircraft, damage, point["alpha"], point["beta"])._asdict()
    parts = {"surfaces": aircraft.surface_names, "engines": aircraft.part_names.engines}
    carriers = _carriers(aircraft)
    if as_json:
        whole = {"aircraft": aircraft.name, "sections": sections, **parts, "attached_to": carriers}
        print_json(whole | list(columns.values())[-1] | {"deltas": deltas})
        return

    header = ("", "kind", "mass, kg", "position, m", "area, m²", "loss")
    rows = [(section, *entry.values()) for section, entry in sections.items()]
    print_table(f"{aircraft.name}: sections", header, rows)
    where = f"α = {alpha_deg:g}°, β = {beta_deg:g}°"
    _print_figures(aircraft, columns, where)
    if lost.any():
        print_table(f"Published deltas at {where}", list(deltas), [list(deltas.values())])
    for what, names in parts.items():
        print(f"{what.capitalize()}: {', '.join(names) or 'none'}")
    for part, carrier in carriers.items():
        print(f"{part} goes with {carrier}.")
