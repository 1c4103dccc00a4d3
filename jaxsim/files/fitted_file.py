"""An aircraft file with fitted numbers in place of its own."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import ruamel.yaml

from jaxsim.airframe.fitted import Estimate, Fitted
from jaxsim.checks import InputError, in_lower_case, located
from jaxsim.files.aircraft_format import AircraftFile
from jaxsim.files.reading import read_data
from jaxsim.model.corrections import COEFFICIENTS

_DEGREES = 180 / math.pi
# By a field of the loaded aircraft: its key in the file, and the file's units in one of its own.
_SURFACE_KEYS = {"lag": ("lag", 1.0), "rate_limit": ("rate_deg_s", _DEGREES)}
_SECTION_KEYS = {
    "zero_lift": ("zero_lift_deg", _DEGREES),
    "stall": ("stall_deg", _DEGREES),
    **{key: (key, 1.0) for key in ("mass", "lift_slope", "induced_drag", "side_slope")},
}


def _set_term(data: Any, coefficient: str, label: str, value: float) -> None:
    terms = data["coefficients"][coefficient]
    if isinstance(terms[label], dict):
        term = terms[label] = in_lower_case(terms[label])
        term["gain"] = value * (math.radians(term["per_deg"]) if term.get("per_deg") else 1)
    else:
        terms[label] = value


def _set_section(data: Any, section: str, field: str, value: float, area: float) -> None:
    entry = data["sections"][section]
    if field == "cd0":  # loaded as a share of the whole aircraft's drag
        own = entry.get("area") and "cd0" in entry
        entry["cd0" if own else "drag_share"] = value * area / entry["area"] if own else value
        entry.pop("drag_share" if own else "cd0", None)
    else:
        key, scale = _SECTION_KEYS[field]
        entry[key] = value * scale


def _set(data: Any, name: str, value: float, area: float) -> None:
    kind, _, rest = name.partition(".")
    part, _, field = rest.partition(".")
    section = data.get("sections", {}).get(part, {"kind": "fuselage"})
    if name in ("mass", "angular_damping"):
        data[name] = value
    elif kind == "inertia":
        data["inertia"][rest] = value
    elif kind in (data.get("coefficients") or {}):
        _set_term(data, kind, rest, value)
    elif kind in COEFFICIENTS and data.get("coefficients") is None:
        data.setdefault("corrections", {}).setdefault(kind, {})[rest] = value
    elif kind == "engines" and field == "thrust_scale":
        data["engines"][part][field] = value
    elif kind == "surfaces" and field in _SURFACE_KEYS:
        key, scale = _SURFACE_KEYS[field]
        data["surfaces"][part][key] = value * scale
    elif (
        kind == "sections"
        and section["kind"].lower() != "fuselage"
        and field in (*_SECTION_KEYS, "cd0")
    ):
        _set_section(data, part, field, value, area)
    else:
        raise InputError(
            f"{name} has no place of its own in the aircraft file: leave out --out, or free only "
            "coefficients, mass, inertia, thrust_scale, a surface's lag or rate_limit, and the "
            f"{', '.join(_SECTION_KEYS)} or cd0 of an entry under `sections`"
        )


def with_values(path: Path, values: Mapping[str, float], area: float) -> dict[str, Any]:
    """The content of a valid aircraft file, with the named parameters set.

    `area` is the aircraft's reference area in m². A derivative of an aircraft from geometry is
    given as its correction.
    """
    data = in_lower_case(read_data(path))
    data["inertia"] = in_lower_case(data["inertia"])
    # Each entry gets a copy of its own, since it may be an alias of another.
    for key, copy in (
        ("sections", in_lower_case),
        ("surfaces", in_lower_case),
        ("engines", in_lower_case),
        ("coefficients", dict),
        ("corrections", dict),
    ):
        if data.get(key):
            data[key] = {name: copy(entry) for name, entry in data[key].items()}
    with located(path):
        for name, value in values.items():
            _set(data, name, float(f"{value:.7g}"), area)
        AircraftFile.parse(data)
    return data


def fitted_entry(fitted: Fitted) -> dict[str, Any]:
    """The file's `fitted`."""

    def pairs(estimates: Mapping[str, Estimate]) -> dict[str, list[float]]:
        return {
            name: [float(f"{x:.7g}"), float(f"{std:.4g}")] for name, (x, std) in estimates.items()
        }

    std = np.sqrt(np.diag(fitted.covariance))
    correlation = (fitted.covariance / std / std[:, None]).round(5).clip(-1, 1) + 0.0
    return {
        "parameters": pairs(fitted.parameters),
        "calibration": pairs(fitted.calibration),
        "noise": {name: float(f"{x:.4g}") for name, x in fitted.noise.items()},
        "correlation": [row[: index + 1].tolist() for index, row in enumerate(correlation)],
    }


def write_aircraft(
    draft: Path, data: dict[str, Any], source: Path, target: Path, note: str
) -> None:
    """Write `draft` as the file that will stand at `target`; `source` is the one it came from."""
    data = data | {"source": f"{data.get('source', '')} {note}".strip()}
    if data.get("table_file"):
        tables = (source.parent / data["table_file"]).resolve()
        data["table_file"] = os.path.relpath(tables, target.resolve().parent)
    writer = ruamel.yaml.YAML(typ="safe", pure=True)
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.width = 100
    writer.dump(data, draft)
