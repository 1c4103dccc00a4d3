"""A diagnosis as JSON, and the damage in such a file."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import pydantic

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage
from jaxsim.checks import InputError, Schema, located, one_of
from jaxsim.diagnose.result import Diagnosis
from jaxsim.diagnose.suspects import damage_of, damages_of
from jaxsim.files.aircraft_format import Real
from jaxsim.files.reading import as_path, read_data

MOST_DRAWS = 1000
_INTERVALS = ("section_loss", "efficiency", "jam_position_rad", "thrust_factor")
_PLAIN = ("missed_change", "probability", "ambiguous", "unchecked", "model_error", "draws")


def diagnosis_json(found: Diagnosis) -> dict[str, Any]:
    faults = [
        fault._asdict() | {"size": fault.size._asdict(), "onset_s": fault.onset_s._asdict()}
        for fault in found.faults
    ]
    return {
        "verdict": found.verdict,
        "faults": faults,
        "doubts": found.doubts,
        "notes": found.notes,
        "onset_s": found.onset_s and found.onset_s._asdict(),
        **{
            field: {name: size._asdict() for name, size in getattr(found, field).items()}
            for field in _INTERVALS
        },
        "explanations": [each._asdict() for each in found.explanations],
        **found.instruments._asdict(),
        **{field: getattr(found, field) for field in _PLAIN},
    }


class _Explanation(Schema):
    faults: dict[str, Real]
    probability: Real = 1.0


class _Verdict(Schema):
    """The part of the file that says what to fly."""

    verdict: Annotated[str, one_of("verdict", "healthy", "damaged", "unexplained")]
    doubts: list[str] = pydantic.Field(default=[])
    explanations: list[_Explanation] = pydantic.Field(min_length=1)
    draws: list[dict[str, Real]] = pydantic.Field(default=[], max_length=MOST_DRAWS)


class Diagnosed(NamedTuple):
    damage: Damage  # the likeliest explanation
    damages: Damage  # a batch of equally likely ones


def load_diagnosis(aircraft: Aircraft, source: str | os.PathLike[str]) -> Diagnosed:
    """The damage in what `jaxsim identify --json` printed."""
    path = as_path("damage", source)
    with located(path):
        content = read_data(path)
        if not isinstance(content, Mapping) or "explanations" not in content:
            raise InputError("is no diagnosis: write one with `jaxsim identify ... --json > FILE`")
        file = _Verdict.parse(
            {key: content[key] for key in _Verdict.model_fields if key in content}
        )
        if file.verdict == "unexplained":
            raise InputError(
                f"its verdict is unexplained ({'; '.join(file.doubts)[:300]}), so it holds no "
                "damage to rely on: state the damage yourself"
            )
        likeliest = file.explanations[0].faults
        with located(f"as damage to {aircraft.name!r}"):
            return Diagnosed(
                damage_of(aircraft, likeliest), damages_of(aircraft, file.draws or [likeliest])
            )
