"""The results of `identify` and `fit`, for people or as JSON."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from jaxsim.cli.printing import print_table
from jaxsim.identification.diagnosis import Diagnosis
from jaxsim.identification.estimator import Interval
from jaxsim.identification.fitting import Fit
from jaxsim.identification.log import Log

# Each kind of fault: its field of the diagnosis, the ending of its name, and what its size is.
_KINDS = (
    ("section_loss", "", "share lost"),
    ("efficiency", ".efficiency", "share of the command left"),
    ("jam_position_rad", ".jam", "jammed at, rad"),
    ("thrust_factor", ".thrust", "share of the thrust left"),
)


def _as_json(intervals: Mapping[str, Interval]) -> dict[str, Any]:
    return {name: interval._asdict() for name, interval in intervals.items()}


def _unused(logs: Sequence[Log]) -> list[str]:
    return list(dict.fromkeys(name for log in logs for name in log.unused))


def _rounded(interval: Interval) -> list[str]:
    """To about a tenth of the interval's width."""
    digits = max(0, 1 - math.floor(math.log10(max(interval.high - interval.low, 1e-9))))
    return [f"{value + 0.0:.{digits}f}" for value in interval]


def _say(label: str, names: Sequence[str]) -> None:
    if names:
        print(f"{label}: {', '.join(names)}")


def headline(found: Diagnosis) -> str:
    if found.verdict == "unexplained":
        return "no damage that was looked for explains this log"
    if found.onset_s is None:
        return found.verdict
    if found.onset_s.low <= found.measured["time_s"][0]:
        return f"damaged by {_rounded(found.onset_s)[2]} s, perhaps before the log starts"
    return "damaged at {} s ({} to {})".format(*_rounded(found.onset_s))


def diagnosis_json(found: Diagnosis, logs: Sequence[Log]) -> dict[str, Any]:
    plain = ("probability", "ambiguous", "unchecked", "model_error")
    return {
        "verdict": found.verdict,
        "doubts": found.doubts,
        "onset_s": found.onset_s and found.onset_s._asdict(),
        **{field: _as_json(getattr(found, field)) for field, _, _ in _KINDS},
        "explanations": [each._asdict() for each in found.explanations],
        **{field: getattr(found, field) for field in plain},
        **found.instruments._asdict(),
        "unused_columns": _unused(logs),
    }


def print_diagnosis(found: Diagnosis, logs: Sequence[Log]) -> None:
    print(f"{logs[0].name}: {headline(found)}")
    for doubt in found.doubts:
        print(f"  - {doubt}")
    rows = [
        (name + end, meaning, *_rounded(size), f"{found.probability[name + end]:.2f}")
        for field, end, meaning in _KINDS
        for name, size in getattr(found, field).items()
        if found.probability[name + end] >= 0.05
    ]
    if rows:
        title = (
            "The nearest fit, not to be trusted" if found.doubts else "Faults, with 95 % intervals"
        )
        print_table(title, ("fault", "size", "estimate", "low", "high", "probability"), rows)
    for group in found.ambiguous:
        _say("This log cannot tell apart", group)
    if found.ambiguous:
        for faults, probability in found.explanations:
            named = ", ".join(f"{name} {size:.2f}" for name, size in faults.items())
            print(f"  {probability:4.0%}  {named or 'no damage'}")
    others = {name: x.high for name, x in found.section_loss.items() if not x.estimate}
    if others and not found.doubts:
        worst = max(others, key=others.__getitem__)
        print(
            f"No {'other ' * bool(rows)}section has lost more than {others[worst]:.3f} ({worst})."
        )
    print(
        f"Allowed for: turbulence of {found.instruments.turbulence_m_s:.1f} m/s, and errors of "
        f"{100 * found.model_error:g} % in the aircraft's numbers."
    )
    _say("Never commanded in this log, so not fully checked", found.unchecked)
    _say("Columns not used", _unused(logs))


def _scores(result: Fit) -> dict[str, dict[str, float]]:
    after, before = result.prediction, result.prediction_before
    if after is None or before is None:
        return {}
    return {
        name: {
            "r_squared": score,
            "r_squared_before": before.r_squared[name],
            "rms_error": after.rms_error[name],
            "rms_error_before": before.rms_error[name],
        }
        for name, score in after.r_squared.items()
    }


def fit_json(result: Fit, logs: Sequence[Log]) -> dict[str, Any]:
    found = _as_json(result.parameters)
    return {
        "converged": result.converged,
        "parameters": {name: found[name] | {"start": x} for name, x in result.start.items()},
        "ambiguous": result.ambiguous,
        "undetermined": result.undetermined,
        "score": _scores(result),
        **result.instruments._asdict(),
        "unused_columns": _unused(logs),
    }


def print_fit(result: Fit, logs: Sequence[Log], written: Sequence[str]) -> None:
    rows = [(name, result.start[name], *_rounded(x)) for name, x in result.parameters.items()]
    print_table("Parameters, with 95 % intervals", ("", "was", "estimate", "low", "high"), rows)
    scores = [
        (name, *(f"{x:.3g}" for x in each.values())) for name, each in _scores(result).items()
    ]
    header = ("", "R²", "was", "RMS error", "was")
    print_table("Predicting data that was not fitted, from its inputs", header, scores)
    if not result.converged:
        print("The fit did not settle: free fewer parameters, or give them priors.")
    for group in result.ambiguous:
        _say("These logs cannot tell apart", group)
    _say("These logs say little about", result.undetermined)
    _say("Columns not used", _unused(logs))
    _say("Wrote", written)
