"""A fit in words and tables, for the command and for notebooks."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from jaxsim.estimate.estimator import Interval
from jaxsim.summary import Summary, Table

if TYPE_CHECKING:
    from jaxsim.estimate.fitting import Fit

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


def rounded(interval: Interval) -> list[str]:
    """To about a tenth of the interval's width."""
    digits = max(0, 1 - math.floor(math.log10(max(interval.high - interval.low, 1e-9))))
    return [f"{value + 0.0:.{digits}f}" for value in interval]


def listed(label: str, names: Sequence[str]) -> list[str]:
    return [f"{label}: {', '.join(names)}"] if names else []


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
    rows = [(name, result.start[name], *rounded(x), _unit(name)) for name, x in found]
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
