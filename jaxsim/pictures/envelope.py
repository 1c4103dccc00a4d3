"""The survivable envelope, as two maps."""

from matplotlib import colormaps, colors
from matplotlib.figure import Figure

from jaxsim.analysis.envelope import Envelope
from jaxsim.pictures.canvas import Picture


def envelope_figure(envelope: Envelope, size_label: str, title: str) -> Figure:
    figure = Picture(figsize=(12, 4.8), layout="constrained")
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
