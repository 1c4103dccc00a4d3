"""The results of `identify` and `fit`, for people or as JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

from jaxsim.cli.printing import print_summary
from jaxsim.diagnose.diagnosis import Diagnosis
from jaxsim.diagnose.wording import KINDS, diagnosis_summary
from jaxsim.estimate.estimator import Interval
from jaxsim.estimate.fitting import Fit
from jaxsim.estimate.wording import listed, scores
from jaxsim.logs.log import Log


def _as_json(intervals: Mapping[str, Interval]) -> dict[str, Any]:
    return {name: interval._asdict() for name, interval in intervals.items()}


def _unused(logs: Sequence[Log]) -> list[str]:
    return list(dict.fromkeys(name for log in logs for name in log.unused))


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
        "unused_columns": _unused(logs),
    }


def print_diagnosis(found: Diagnosis, logs: Sequence[Log]) -> None:
    unused = listed("Columns not used", _unused(logs))
    print_summary([*diagnosis_summary(found, logs[0].name), *unused])


def fit_json(result: Fit, logs: Sequence[Log]) -> dict[str, Any]:
    found = _as_json(result.parameters)
    return {
        "converged": result.converged,
        "parameters": {name: found[name] | {"start": x} for name, x in result.start.items()},
        "ambiguous": result.ambiguous,
        "undetermined": result.undetermined,
        "score": scores(result),
        **result.instruments._asdict(),
        "unused_columns": _unused(logs),
    }


def print_fit(result: Fit, logs: Sequence[Log], written: Sequence[str]) -> None:
    unused = listed("Columns not used", _unused(logs))
    print_summary([*result.summary(), *unused, *listed("Wrote", written)])
