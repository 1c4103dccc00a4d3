"""`jaxsim list` and `jaxsim inspect`."""

import math
from typing import Annotated

import jax
import numpy as np
import typer

from jaxsim.airframe.mass import fuselage_of, mass_properties
from jaxsim.airframe.planform import planform, strip_deltas
from jaxsim.checks import require_within
from jaxsim.cli.options import AircraftName, AsJson, Loss, damage_from
from jaxsim.cli.printing import print_json, print_table
from jaxsim.files.aircraft_file import load_aircraft
from jaxsim.files.reading import GEOMETRY, bundled_names, read_data
from jaxsim.files.scenario import PRESETS


def list_bundled(as_json: AsJson = False) -> None:
    """List the bundled aircraft and the preset scenarios."""
    folders = {"aircraft": (GEOMETRY, "source"), "presets": (PRESETS, "description")}
    found = {
        what: {name: read_data(folder / f"{name}.yaml")[key] for name in bundled_names(folder)}
        for what, (folder, key) in folders.items()
    }
    if as_json:
        print_json(found)
        return
    for what, entries in found.items():
        print(what.capitalize())
        for name, description in entries.items():
            print(f"  {name:<23}{description.partition('. ')[0].rstrip('.')}")


def inspect(
    name: AircraftName,
    loss: Loss = None,
    alpha_deg: Annotated[float, typer.Option(help="The attack for the deltas.")] = 5.0,
    beta_deg: Annotated[float, typer.Option(help="The sideslip for the deltas.")] = 0.0,
    as_json: AsJson = False,
) -> None:
    """Show an aircraft's sections, mass properties, planform and published deltas."""
    require_within("--alpha-deg and --beta-deg", [alpha_deg, beta_deg], -90, 90)
    aircraft = load_aircraft(name)
    damage = damage_from(aircraft, loss, None, None, None)
    parts, fuselage = jax.device_get(aircraft.sections), fuselage_of(jax.device_get(aircraft))
    sections = {
        section: {
            "kind": kind,
            "mass_kg": fuselage.mass if kind == "fuselage" else parts.mass[index],
            "position_m": fuselage.cg if kind == "fuselage" else parts.position[index],
            "area_m2": parts.area[index],
            "loss": np.asarray(damage.section_loss)[index],
        }
        for index, (section, kind) in enumerate(zip(parts.names, parts.kinds, strict=True))
    }
    labels = ("mass_kg", "cg_m", "inertia_kg_m2", "area_m2", "span_m", "mac_m")
    intact, damaged = (
        dict(
            zip(labels, (*mass_properties(aircraft, each), *planform(aircraft, each)), strict=True)
        )
        for each in (damage_from(aircraft, None, None, None, None), damage)
    )
    deltas = strip_deltas(
        aircraft, damage, math.radians(alpha_deg), math.radians(beta_deg)
    )._asdict()
    controls = {"surfaces": aircraft.surface_names, "engines": [e.name for e in aircraft.engines]}
    if as_json:
        print_json(
            {
                "aircraft": aircraft.name,
                "sections": sections,
                **controls,
                **damaged,
                "deltas": deltas,
            }
        )
        return

    rows = [(section, *entry.values()) for section, entry in sections.items()]
    print_table(
        f"{aircraft.name}: sections",
        ("", "kind", "mass, kg", "position, m", "area, m²", "loss"),
        rows,
    )
    rows = []
    for label in labels:
        if label == "inertia_kg_m2":
            rows += [
                (f"{label}, row {axis}", *pair)
                for axis, *pair in zip("xyz", intact[label], damaged[label], strict=True)
            ]
        else:
            rows.append((label, intact[label], damaged[label]))
    print_table("Mass properties and planform", ("", "intact", "damaged"), rows)
    print_table(
        f"Published deltas at α = {alpha_deg:g}°, β = {beta_deg:g}°",
        list(deltas),
        [list(deltas.values())],
    )
    for what, names in controls.items():
        print(f"{what.capitalize()}: {', '.join(names) or 'none'}")
