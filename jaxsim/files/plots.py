"""Pictures. Only the commands import this, so that `import jaxsim` loads no plotting library."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from jaxsim.analysis.envelope import Envelope
from jaxsim.checks import located, require_known


def require_picture(path: Path | None) -> None:
    if path is not None:
        with located(path):
            kinds = [f".{kind}" for kind in FigureCanvasBase.get_supported_filetypes()]
            require_known("picture type", path.suffix.lower(), [k for k in kinds if k != ".pgf"])


def flight_figure(
    columns: Mapping[str, np.ndarray],
    surfaces: Sequence[str],
    event_times: Sequence[float],
    title: str,
) -> Figure:
    panels = {
        "altitude, m": ["altitude_m"],
        "airspeed, m/s": ["airspeed_m_s"],
        "attitude, °": ["roll_rad", "pitch_rad", "yaw_rad"],
        "flow angles, °": ["alpha_rad", "beta_rad"],
        "body rates, °/s": ["p_rad_s", "q_rad_s", "r_rad_s"],
        "specific force, m/s²": ["ax_m_s2", "ay_m_s2", "az_m_s2"],
        "surfaces, °": [f"{name}_rad" for name in surfaces],
        "thrust, N": ["thrust_N"],
    }
    figure, time = Figure(figsize=(12, 9), layout="constrained"), columns["time_s"]
    figure.suptitle(title, parse_math=False)
    grid = figure.subplots(4, 2, sharex=True)
    for axes, (label, names) in zip(grid.flat, panels.items(), strict=True):
        for name in names:
            values = np.degrees(columns[name]) if "°" in label else columns[name]
            # A gap, not a vertical line, where an angle wraps.
            wraps = ("°" in label) & (np.abs(np.diff(values, prepend=values[0])) > 300)
            short = name.removesuffix("_s").removesuffix("_rad").removesuffix("_m_s2")
            axes.plot(time, np.where(wraps, np.nan, values), label=short, linewidth=1.2)
        for event_time in event_times:
            axes.axvline(event_time, color="0.4", linestyle=":", linewidth=1)
        axes.set(ylabel=label, xlim=(time[0], max(time[-1], time[0] + 1e-3)))
        low, high = axes.get_ylim()
        if high - low < 1:  # so that rounding is not drawn as motion
            axes.set_ylim((low + high - 1) / 2, (low + high + 1) / 2)
        axes.ticklabel_format(useOffset=False)
        axes.grid(alpha=0.3)
        if len(names) > 1:
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small", frameon=False)
    for axes in grid[-1]:
        axes.set_xlabel("time, s (dotted: events)" if len(event_times) else "time, s")
    return figure


def envelope_figure(envelope: Envelope, size_label: str, title: str) -> Figure:
    figure = Figure(figsize=(12, 4.8), layout="constrained")
    figure.suptitle(title, parse_math=False)
    growth = envelope.least_stable_root.real
    panels = (
        (
            envelope.margin,
            "control margin: share of travel left",
            "viridis",
            colors.Normalize(0, 1),
        ),
        (
            growth,
            "least stable root, 1/s (red grows)",
            "RdBu_r",
            colors.SymLogNorm(0.01, vmin=-1, vmax=1),
        ),
    )
    for axes, (values, label, shades, scale) in zip(figure.subplots(1, 2), panels, strict=True):
        mesh = axes.pcolormesh(
            envelope.airspeeds,
            envelope.sizes,
            values,
            cmap=colormaps[shades].with_extremes(bad="0.75"),
            norm=scale,
        )
        axes.plot(envelope.lowest_airspeed, envelope.sizes, "k.-", label="lowest speed that trims")
        axes.set(xlabel="airspeed, m/s (grey: no trim)", ylabel=size_label)
        axes.legend(loc="lower right")
        figure.colorbar(mesh, label=label)
    return figure
