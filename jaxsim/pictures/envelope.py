"""The survivable envelope as two maps, and the approach speed of a diagnosed aircraft."""

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.figure import Figure

from jaxsim.analysis.approach import Approach
from jaxsim.analysis.envelope import Envelope
from jaxsim.pictures.canvas import Picture

# A pilot holds a slow divergence, such as most aircraft's spiral, without noticing it.
_DOUBLING_TIMES = (20.0, 8.0, 4.0)  # s
_STABILITY = {
    "stable": "#4393c3",
    "doubles in over 20 s": "#b8d8ea",
    "8 to 20 s": "#f7f0c0",
    "4 to 8 s": "#f4a582",
    "under 4 s": "#b2182b",
}
_NO_TRIM = "0.75"


def stability_class(growth: np.ndarray) -> np.ndarray:
    """From a root's real part in 1/s: 0 if it is stable, up to 4 if it doubles within 4 s."""
    edges = [0.0, *(np.log(2) / time for time in _DOUBLING_TIMES)]
    return np.where(np.isnan(growth), np.nan, np.digitize(growth, edges, right=True))


def envelope_figure(envelope: Envelope, size_label: str, title: str) -> Figure:
    figure = Picture(figsize=(12, 4.8), layout="constrained")
    figure.suptitle(title, parse_math=False)
    panels = (
        (envelope.margin, colormaps["viridis"], colors.Normalize(0, 1)),
        (
            stability_class(envelope.least_stable_root.real),
            colors.ListedColormap(list(_STABILITY.values())),
            colors.Normalize(-0.5, len(_STABILITY) - 0.5),
        ),
    )
    bars = []
    for axes, (values, shades, scale) in zip(figure.subplots(1, 2), panels, strict=True):
        shades = shades.with_extremes(bad=_NO_TRIM)
        mesh = axes.pcolormesh(envelope.airspeeds, envelope.sizes, values, cmap=shades, norm=scale)
        axes.plot(envelope.lowest_airspeed, envelope.sizes, "k.-", label="lowest speed that trims")
        axes.set(xlabel="airspeed, m/s (grey: no trim)", ylabel=size_label)
        axes.legend(loc="lower right")
        bars.append(figure.colorbar(mesh))
    bars[0].set_label("control margin: share of travel left")
    bars[1].set_label("the least stable mode")
    bars[1].set_ticks(range(len(_STABILITY)), labels=list(_STABILITY))
    return figure


def approach_figure(
    found: Approach, control_margin: float, stall_margin: float, title: str
) -> Figure:
    figure = Picture(figsize=(9, 8), layout="constrained")
    figure.suptitle(title, parse_math=False)
    chance, control, stall = figure.subplots(3, sharex=True)
    kept = "keeps both margins" + " in a glide" * found.gliding
    chance.plot(found.airspeeds, found.trim_probability, ".-", label="trims")
    chance.plot(found.airspeeds, found.margin_probability, ".-", label=kept)
    chance.set(ylabel="probability", ylim=(-0.05, 1.05))
    for axes, grid, least in (
        (control, found.control_margin, control_margin),
        (stall, found.stall_margin, stall_margin),
    ):
        axes.plot(found.airspeeds, grid.T, color="C0", alpha=0.3, linewidth=1)
        axes.axhline(least, color="C3", linestyle="--")
    control.set(ylabel="share of travel left,\nfor each draw of the damage", ylim=(0, 1))
    stall.set(
        ylabel="speed over stalling speed", xlabel="airspeed, m/s", ylim=(1, 2 * stall_margin)
    )
    for axes in (chance, control, stall):
        axes.grid(alpha=0.3)
        if np.isfinite(found.speed):
            axes.axvline(found.speed, color="k", linestyle=":", label="approach speed")
    chance.legend()
    return figure
