"""The pictures of `identify` and `fit`."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import cm, colormaps, colors
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.diagnose.diagnosis import Diagnosis
from jaxsim.estimate.fitting import Fit

Columns = Mapping[str, np.ndarray]

_LABELS = {
    "p_rad_s": "roll rate, °/s",
    "q_rad_s": "pitch rate, °/s",
    "r_rad_s": "yaw rate, °/s",
    "ay_m_s2": "ay, m/s²",
    "az_m_s2": "az, m/s²",
    "alpha_rad": "attack, °",
    "beta_rad": "sideslip, °",
    "airspeed_m_s": "airspeed, m/s",
    "roll_rad": "roll, °",
    "pitch_rad": "pitch, °",
    "yaw_rad": "yaw, °",
}
_MOST_PANELS = 8
_SHADES = colormaps["YlOrRd"]


def _histories(figure: Any, measured: Columns, models: Mapping[str, Columns]) -> dict[str, Any]:
    """A panel a channel. Logs that overlap or lie far apart in time are drawn end to end."""
    names = [name for name in _LABELS if name in measured][:_MOST_PANELS]
    time, gaps = measured["time_s"], np.diff(measured["time_s"])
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
    panels = _histories(left, diagnosis.measured, {"fitted, a step ahead": diagnosis.fitted})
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


def fit_figure(result: Fit, title: str) -> Figure:
    after, before = result.prediction, result.prediction_before
    assert after is not None and before is not None
    figure = Figure(figsize=(12, 9), layout="constrained")
    figure.suptitle(title, parse_math=False)
    models = {"fitted aircraft": after.predicted, "aircraft as given": before.predicted}
    panels = _histories(figure, after.measured, models)
    for name, axes in panels.items():
        scores = (each.r_squared.get(name, np.nan) for each in (after, before))
        axes.set_title("R² {:.3f}, from {:.3f}".format(*scores), size="medium", loc="right")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
