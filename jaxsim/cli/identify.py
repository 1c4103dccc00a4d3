"""`jaxsim identify`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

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
from jaxsim.cli.options import AsJson, DamageModel, Plot
from jaxsim.cli.printing import print_json, print_summary
from jaxsim.cli.progress import progress_bar
from jaxsim.diagnose import diagnosis
from jaxsim.diagnose.diagnosis import Diagnosis
from jaxsim.diagnose.wording import KINDS, diagnosis_summary, headline
from jaxsim.estimate.estimator import Interval
from jaxsim.estimate.wording import listed
from jaxsim.files.aircraft_file import load_aircraft
from jaxsim.files.writing import staged
from jaxsim.logs.log import Log


def _as_json(intervals: Mapping[str, Interval]) -> dict[str, Any]:
    return {name: interval._asdict() for name, interval in intervals.items()}


def diagnosis_json(found: Diagnosis, logs: Sequence[Log]) -> dict[str, Any]:
    plain = ("probability", "ambiguous", "unchecked", "model_error")
    return {
        "verdict": found.verdict,
        "doubts": found.doubts,
        "onset_s": found.onset_s and found.onset_s._asdict(),
        **{field: _as_json(getattr(found, field)) for field, _, _ in KINDS},
        "explanations": [each._asdict() for each in found.explanations],
        **{field: getattr(found, field) for field in plain},
        **found.instruments._asdict(),
        "unused_columns": unused_columns(logs),
    }


def print_diagnosis(found: Diagnosis, logs: Sequence[Log]) -> None:
    unused = listed("Columns not used", unused_columns(logs))
    print_summary([*diagnosis_summary(found, logs[0].name), *unused])


def identify(
    logs: Logs,
    aircraft: Flown,
    mapping: MappingFile = None,
    start: Start = -math.inf,
    end: End = math.inf,
    damage_model: DamageModel = "default",
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Find what broke, how badly, when, and how sure that is."""
    model = load_aircraft(aircraft, damage_model=damage_model)
    loaded = load_logs(model, logs, mapping, start, end)
    with staged([plot], inputs_of(aircraft, mapping, *logs)) as (draft,):
        with progress_bar("Identifying") as progress:
            found = diagnosis.identify(model, loaded, progress=progress)
        if draft:
            from jaxsim.pictures.findings import diagnosis_figure  # slow to import

            title = f"{logs[0].name}: {headline(found)}"
            diagnosis_figure(model, found, title).savefig(draft)
    if as_json:
        print_json(diagnosis_json(found, loaded))
    else:
        print_diagnosis(found, loaded)
