"""The picture of `identify`."""

import itertools
from typing import Any

import numpy as np
from matplotlib import cm, colormaps, colors
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.diagnose.diagnosis import Diagnosis
from jaxsim.pictures.histories import histories

_SHADES = colormaps["YlOrRd"]


def _planform(axes: Any, aircraft: Aircraft, diagnosis: Diagnosis) -> None:
    """From above, each section a rectangle of its own area. Upright ones are laid flat behind."""
    sections, span = aircraft.sections, float(aircraft.reference.span)
    x, y, z = np.asarray(sections.aero_centre).T
    chord = np.maximum(np.asarray(sections.chord), 0.02 * span)
    width = np.maximum(np.asarray(sections.area) / chord, 0.02 * span)
    control = sections.of_kind("control")
    upright = sections.of_kind("vtail") | (control & (np.abs(y) < np.abs(z)))
    tail = (x - chord / 2)[~upright].min()
    axes.plot([0, 0], [tail, (x + chord).max()], color="0.8", linewidth=12, zorder=0)
    behind, labels = tail - 0.06 * span, itertools.count()
    for index in sorted(range(len(x)), key=lambda index: (upright[index], -x[index])):
        if (name := sections.names[index]) not in diagnosis.section_loss:
            continue
        loss, (across, along) = diagnosis.section_loss[name], (y[index], x[index])
        if upright[index]:
            across, along, behind = 0.0, behind - chord[index] / 2, behind - chord[index]
        elif control[index]:  # at the trailing edge of whatever carries it
            carriers = ~control & ~upright & (np.abs(y - across) < width / 2)
            carriers &= np.abs(x - along) < chord
            edge = (x - chord / 2)[carriers].min(initial=along + chord[index] / 2)
            along = edge - chord[index] / 2
        doubtful = any(name in group for group in diagnosis.ambiguous)
        corner = (across - width[index] / 2, along - chord[index] / 2)
        shade = _SHADES(loss.estimate) if loss.estimate else "white"
        style: Any = {"facecolor": shade, "edgecolor": "0.3", "hatch": "//" * doubtful}
        axes.add_patch(Rectangle(corner, width[index], chord[index], **style))
        if loss.estimate or doubtful:
            text = f"{name}: {loss.estimate:.3f} ({loss.low:.3f} to {loss.high:.3f})"
            place = (0.02 if across <= 0 else 0.98, 0.97 - 0.035 * next(labels))
            axes.annotate(
                text,
                (across, along),
                place,
                textcoords="axes fraction",
                ha="left" if across <= 0 else "right",
                arrowprops={"arrowstyle": "-", "color": "0.4", "linewidth": 0.7},
                parse_math=False,
            )
    axes.set(
        aspect="equal", xlabel="right, m (fin laid flat; hatched: ambiguous)", ylabel="forward, m"
    )
    axes.autoscale_view()


def diagnosis_figure(aircraft: Aircraft, diagnosis: Diagnosis, title: str) -> Figure:
    figure = Figure(figsize=(15, 8), layout="constrained")
    figure.suptitle(title, parse_math=False)
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(2, 1)).flat
    panels = histories(left, diagnosis.measured, {"fitted, a step ahead": diagnosis.fitted})
    if (onset := diagnosis.onset_s) is not None:
        for axes in panels.values():
            axes.axvspan(onset.low, onset.high, color="C3", alpha=0.15)
            axes.axvline(onset.estimate, color="C3", linestyle=":", label="onset")
    left.legend(
        *next(iter(panels.values())).get_legend_handles_labels(),
        loc="outside lower center",
        ncols=3,
    )
    axes = right.subplots()
    _planform(axes, aircraft, diagnosis)
    scale = cm.ScalarMappable(colors.Normalize(0, 1), _SHADES)
    right.colorbar(scale, ax=axes, location="bottom", label="share of the section lost")
    return figure
