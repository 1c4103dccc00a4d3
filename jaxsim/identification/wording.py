"""The results of `identify` and `fit` in words and tables, for the commands and for notebooks."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from jaxsim.identification.estimator import Interval
from jaxsim.summary import Summary, Table

if TYPE_CHECKING:
    from jaxsim.identification.diagnosis import Diagnosis
    from jaxsim.identification.fitting import Fit

# Each kind of fault: its field of the diagnosis, the ending of its name, and what its size is.
KINDS = (
    ("section_loss", "", "share lost"),
    ("efficiency", ".efficiency", "share of the command left"),
    ("jam_position_rad", ".jam", "jammed at, rad"),
    ("thrust_factor", ".thrust", "share of the thrust left"),
)
# By the first or last word of a parameter's name. Terms and shares have no unit.
_UNITS = {
    "mass": "kg",
    "inertia": "kg·m²",
    "lag": "s",
    "rate_limit": "rad/s",
    "lift_slope": "1/rad",
    "zero_lift": "rad",
    "stall": "rad",
}


def _rounded(interval: Interval) -> list[str]:
    """To about a tenth of the interval's width."""
    digits = max(0, 1 - math.floor(math.log10(max(interval.high - interval.low, 1e-9))))
    return [f"{value + 0.0:.{digits}f}" for value in interval]


def listed(label: str, names: Sequence[str]) -> list[str]:
    return [f"{label}: {', '.join(names)}"] if names else []


def headline(found: "Diagnosis") -> str:
    if found.verdict == "unexplained":
        return "no damage that was looked for explains this log"
    if found.onset_s is None:
        return found.verdict
    if found.onset_s.low <= found.measured["time_s"][0]:
        return f"damaged by {_rounded(found.onset_s)[2]} s, perhaps before the log starts"
    return "damaged at {} s ({} to {})".format(*_rounded(found.onset_s))


def diagnosis_summary(found: "Diagnosis", name: str = "Diagnosis") -> Summary:
    parts: list[Table | str] = [f"{name}: {headline(found)}"]
    parts += [f"  - {doubt}" for doubt in found.doubts]
    rows = [
        (part + end, meaning, *_rounded(size), f"{found.probability[part + end]:.2f}")
        for field, end, meaning in KINDS
        for part, size in getattr(found, field).items()
        if found.probability[part + end] >= 0.05
    ]
    title = "The nearest fit, not to be trusted" if found.doubts else "Faults, with 95 % intervals"
    parts.append(Table(title, ("fault", "size", "estimate", "low", "high", "probability"), rows))
    for group in found.ambiguous:
        parts += listed("This log cannot tell apart", group)
    for faults, probability in found.explanations if found.ambiguous else ():
        named = ", ".join(f"{fault} {size:.2f}" for fault, size in faults.items())
        parts.append(f"  {probability:4.0%}  {named or 'no damage'}")
    others = {section: x.high for section, x in found.section_loss.items() if not x.estimate}
    if others and not found.doubts:
        worst = max(others, key=others.__getitem__)
        parts.append(
            f"No {'other ' * bool(rows)}section has lost more than {others[worst]:.3f} ({worst})."
        )
    parts.append(
        f"Allowed for: turbulence of {found.instruments.turbulence_m_s:.1f} m/s, and errors of "
        f"{100 * found.model_error:g} % in the aircraft's numbers."
    )
    return [*parts, *listed("Never commanded in this log, so not fully checked", found.unchecked)]


def scores(result: "Fit") -> dict[str, dict[str, float]]:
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


def _unit(parameter: str) -> str:
    words = parameter.split(".")
    return _UNITS.get(words[0]) or _UNITS.get(words[-1], "")


def fit_summary(result: "Fit") -> Summary:
    found = result.parameters.items()
    rows = [(name, result.start[name], *_rounded(x), _unit(name)) for name, x in found]
    scored = [(name, *(f"{x:.3g}" for x in each.values())) for name, each in scores(result).items()]
    header = ("", "R²", "was", "RMS error", "was")
    unsettled = "The fit did not settle: free fewer parameters, or give them priors."
    return [
        Table(
            "Parameters, with 95 % intervals", ("", "was", "estimate", "low", "high", "unit"), rows
        ),
        Table("Predicting data that was not fitted, from its inputs", header, scored),
        *([] if result.converged else [unsettled]),
        *(line for x in result.ambiguous for line in listed("These logs cannot tell apart", x)),
        *listed("These logs say little about", result.undetermined),
    ]
