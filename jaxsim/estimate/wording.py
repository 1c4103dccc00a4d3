"""A fit in words and tables, for the command and for notebooks."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from jaxsim.checks import printable
from jaxsim.estimate.estimator import Interval
from jaxsim.logs.kinematics.calibration import nominal
from jaxsim.logs.kinematics.wording import unit_of, wind_table
from jaxsim.summary import Summary, Table, split_unit

if TYPE_CHECKING:
    from jaxsim.estimate.fitting import Fit


def rounded(interval: Interval) -> list[str]:
    """To about a tenth of the interval's width."""
    digits = max(0, 1 - math.floor(math.log10(max(interval.high - interval.low, 1e-9))))
    return [f"{round(value, digits) + 0.0:.{digits}f}" for value in interval]


def listed(label: str, names: Sequence[str]) -> list[str]:
    return [f"{label}: {', '.join(names)}"] if names else []


def scores(result: "Fit") -> dict[str, dict[str, float]]:
    after = result.prediction
    before = result.prediction_before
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


def scored_on(result: "Fit") -> str:
    return "data that was also fitted" if result.test_was_fitted else "data that was not fitted"


def _nuisance_tables(result: "Fit") -> Summary:
    rows = [
        (
            name,
            *(rounded(x) if x.low < x.high else (f"{x.estimate:.4g}", "fixed", "")),
            unit_of(name),
        )
        for name, x in result.nuisances.items()
        if x.low < x.high or x.estimate != nominal(name)
    ]
    levels = [(name, f"{x:.3g}", split_unit(name)[1]) for name, x in result.noise_levels.items()]
    return [
        Table("Sensors and servos", ("", "estimate", "low", "high", "unit"), rows),
        Table("Noise, as standard deviations", ("", "estimate", "unit"), levels),
        wind_table(result.wind),
    ]


def fit_summary(result: "Fit") -> Summary:
    rows = [
        (name, result.start[name], *rounded(x), result.units[name])
        for name, x in result.parameters.items()
    ]
    scored = [(name, *(f"{x:.3g}" for x in each.values())) for name, each in scores(result).items()]
    unsettled = "The fit did not settle: free fewer parameters, or give them priors."
    sentences = [
        *([] if result.converged else [unsettled]),
        *(f"{name} {reason}." for name, reason in result.implausible.items()),
        *listed("On a bound", result.on_bound),
        *(line for x in result.ambiguous for line in listed("These logs cannot tell apart", x)),
        *listed("These logs say little about", result.undetermined),
        *(f"Allowed for in {log}: {x.text}" for log, flaws in result.flaws.items() for x in flaws),
        *(f"Note: {note}." for note in result.notes),
    ]
    return [
        *_nuisance_tables(result),
        Table(
            "Parameters, with 95 % intervals", ("", "was", "estimate", "low", "high", "unit"), rows
        ),
        Table(
            f"Predicting {scored_on(result)}, from its inputs",
            ("", "R²", "was", "RMS error", "was"),
            scored,
        ),
        *map(printable, sentences),
    ]
