"""Measured channels against models of them, over time."""

from collections.abc import Mapping
from typing import Any

import numpy as np

Columns = Mapping[str, np.ndarray]

_LABELS = {
    "p_rad_s": "roll rate, °/s",
    "q_rad_s": "pitch rate, °/s",
    "r_rad_s": "yaw rate, °/s",
    "ay_m_s2": "ay, m/s²",
    "az_m_s2": "az, m/s²",
    "alpha_rad": "angle of attack, °",
    "beta_rad": "sideslip, °",
    "airspeed_m_s": "airspeed, m/s",
    "roll_rad": "roll, °",
    "pitch_rad": "pitch, °",
    "yaw_rad": "yaw, °",
}
_MOST_PANELS = 8


def histories(figure: Any, measured: Columns, models: Mapping[str, Columns]) -> dict[str, Any]:
    """A panel a channel. Logs that overlap or lie far apart in time are drawn end to end."""
    names = [name for name in _LABELS if name in measured][:_MOST_PANELS]
    time = measured["time_s"]
    gaps = np.diff(measured["time_s"])
    joins = (gaps <= 0) | (gaps > 0.2 * np.ptp(time))
    time = time[0] + np.append(0, np.where(joins, 1.0, gaps).cumsum())
    grid = figure.subplots(-(-len(names) // 2), 2, sharex=True, squeeze=False)
    for axes, name in zip(grid.flat, names, strict=False):
        scale = 180 / np.pi if "°" in _LABELS[name] else 1
        axes.plot(time, scale * measured[name], ".", color="0.6", markersize=3, label="measured")
        for order, (label, columns) in enumerate(models.items()):
            if order == 1:  # a poor model must not squash the good one
                axes.set_ylim(axes.get_ylim())
            axes.plot(time, scale * columns[name], linewidth=1, label=label, zorder=5 - order)
        axes.set(ylabel=_LABELS[name], xlim=(time[0], time[-1]))
        axes.ticklabel_format(useOffset=False)
        axes.grid(alpha=0.3)
    for axes in grid[-1]:
        axes.set_xlabel("time, s" + ", logs end to end" * bool(joins.any()))
    return dict(zip(names, grid.flat, strict=False))
