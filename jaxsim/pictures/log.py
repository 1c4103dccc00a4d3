"""The picture of `jaxsim log`: the readings, the flight that they agree on, and the flaws."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jaxsim.airframe.instruments import WRAPPING
from jaxsim.logs.kinematics.check import LogCheck
from jaxsim.logs.kinematics.flaws import AIR_DATA, SENSOR_OF, SENSORS, WINDS, sensor_of
from jaxsim.logs.kinematics.wording import wind_facts
from jaxsim.logs.series import Log, Series, Span, wrapped
from jaxsim.summary import for_people

_MOST_POINTS = 4000  # of one curve
_PANELS = (
    ("altitude_m",),
    ("airspeed_m_s", "indicated_airspeed_m_s"),
    *(SENSORS[name] for name in ("vanes", "attitude", "gyro", "accelerometer", "gps_velocity")),
)
_RECONSTRUCTED = {*SENSOR_OF, *WINDS} - {*SENSORS["gyro"], *SENSORS["accelerometer"]}


def _outline(series: Series) -> Series:
    """With the extremes of each group of readings, so that a wild one still shows."""
    size = 2 * len(series.time) // _MOST_POINTS
    if size < 3:
        return series
    groups = series.values[: len(series.time) // size * size].reshape(-1, size)
    kept = size * np.arange(len(groups)) + [groups.argmin(1), groups.argmax(1)]
    return series.where(np.unique(kept))


def _draw(axes: Any, names: Sequence[str], log: Log, check: LogCheck | None) -> None:
    for order, name in enumerate(names):
        quantity, unit, factor = for_people(name)
        style: dict[str, Any] = {"color": f"C{order % 10}", "label": f"{quantity} {unit}".strip()}
        if name in log:
            time, values = _outline(log.series[name])
            axes.plot(time, factor * values, ".", markersize=2, alpha=0.6, **style)
            del style["label"]
        for stretch in check.stretches if check else ():
            if name in stretch and name in _RECONSTRUCTED:
                time, values = _outline(Series(stretch["time_s"], stretch[name]))
                if name in WRAPPING:
                    values = wrapped(values)
                    values[np.abs(np.diff(values, append=values[-1])) > np.pi] = np.nan
                axes.plot(time, factor * values, linewidth=0.8, **style)
                style.pop("label", None)
    flaws = [
        flaw
        for flaw in (check.flaws if check else ())
        if flaw.channel in names or (not flaw.channel and flaw.sensor == sensor_of(names[0]))
    ]
    for flaw in flaws:
        if flaw.start_s is not None:
            axes.axvspan(flaw.start_s, flaw.end_s or flaw.start_s, color="C3", alpha=0.25)
    text = "\n".join(flaw.text for flaw in flaws[:4])
    axes.set_title(text, loc="left", color="C3", size="small", parse_math=False)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small", markerscale=4)
    axes.grid(alpha=0.3)


def log_figure(log: Log, airborne: Sequence[Span], check: LogCheck | None) -> Figure:
    shown = {*log, *(AIR_DATA if check else ())}
    inputs = [name for name in log.series if name.endswith("_cmd_rad") or name.startswith("servo_")]
    angles = [name for name in log.series if sensor_of(name) == "surfaces"]
    throttles = [name for name in log.series if name.endswith("throttle")]
    panels = [[x for x in names if x in shown] for names in (*_PANELS, inputs, angles, throttles)]
    panels = list(filter(None, [*panels, list(wind_facts([check])) if check else []]))
    panels = panels or [list(log.series)]
    rows = -(-len(panels) // 2)
    figure = Figure(figsize=(16, 1 + 2.1 * rows), layout="constrained")
    title = f"{log.name}. Dots: as read. Lines: reconstructed. Grey: not airborne."
    figure.suptitle(title, parse_math=False)
    grid = figure.subplots(rows, 2, sharex=True, squeeze=False)
    edges = np.array([log.span[0], *np.ravel(airborne), log.span[1]]).reshape(-1, 2)
    for axes, names in zip(grid.flat, panels, strict=False):
        _draw(axes, names, log, check)
        for start, end in edges[edges[:, 1] > edges[:, 0]]:
            axes.axvspan(start, end, color="0.9", zorder=0)
        axes.margins(x=0)
    for axes in grid.flat[len(panels) :]:
        axes.set_axis_off()
    for axes in grid[-1]:
        axes.set_xlabel("time, s")
    return figure
