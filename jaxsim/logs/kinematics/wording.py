"""What a log holds and what its check found, in tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxsim.airframe.fitted import Estimate
from jaxsim.logs.kinematics.check import LogCheck
from jaxsim.logs.kinematics.flaws import WINDS
from jaxsim.logs.series import Log
from jaxsim.summary import Table, split_unit


def channel_facts(log: Log, check: LogCheck | None) -> dict[str, dict[str, Any]]:
    noise = {} if check is None else check.noise
    return {
        name: {
            "rate_hz": 1 / series.interval,
            "readings": len(series.time),
            "least": float(series.values.min()),
            "most": float(series.values.max()),
            "noise": noise.get(name),
        }
        for name, series in log.series.items()
    }


def wind_facts(checks: Sequence[LogCheck]) -> dict[str, dict[str, float]]:
    """Each part's mean and standard deviation. Only a GPS shows the level ones."""
    stretches = [stretch for check in checks for stretch in check.stretches]
    seen = WINDS[2 if all("north_m_s" in check.supplied for check in checks) else 0 :]
    winds = {name: np.concatenate([stretch[name] for stretch in stretches]) for name in seen}
    return {name: {"mean": float(x.mean()), "std": float(x.std())} for name, x in winds.items()}


def wind_table(winds: Mapping[str, Mapping[str, float]]) -> Table:
    rows = [(name, *(f"{x:.2f}" for x in each.values())) for name, each in winds.items()]
    return Table("The air's motion", ("", "mean", "varies by"), rows)


def unit_of(name: str) -> str:
    """Of a number of the calibration."""
    kind, _, subject = name.partition(".")
    units = {
        "delay": "s",
        "command_delay": "s",
        "accelerometer": "m",
        "vanes": "m",
        "rigging": "rad",
    }
    return split_unit(subject)[1] if kind == "bias" else units.get(kind, "")


def calibration_table(calibration: Mapping[str, Estimate]) -> Table:
    rows = [
        (name, f"{value + 0.0:.4f}", f"{1.96 * std:.4f}" if std else "fixed", unit_of(name))
        for name, (value, std) in calibration.items()
        if std or value
    ]
    return Table(
        "The sensors: reading = scale × truth(time − delay) + bias",
        ("", "estimate", "± (95 %)", "unit"),
        rows,
    )
