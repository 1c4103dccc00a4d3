"""The picture of `identify`: the aircraft with its faults, and the evidence for each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import cm, colormaps, colors
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse, Polygon

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.diagnose.result import Diagnosis, Evidence, Fault
from jaxsim.diagnose.wording import when
from jaxsim.estimate.wording import rounded
from jaxsim.pictures.canvas import Picture
from jaxsim.summary import for_people

_SHADES = colormaps["YlOrRd"]
_EDGE_ON = 0.3  # the cosine of a piece's tilt, below which a view leaves it out
_MOST_PANELS = 6
_ACCELERATIONS = ("ax_m_s2", "ay_m_s2", "az_m_s2", "p_dot_rad_s2", "q_dot_rad_s2", "r_dot_rad_s2")
_ABOVE = np.array([[0, 1, 0], [1, 0, 0]])  # from body axes to the page's right and up
_BESIDE = np.array([[1, 0, 0], [0, 0, -1]])


def _shade(lost: float) -> Any:
    return _SHADES(0.15 + 0.85 * lost) if lost >= 0.01 else "white"


def _named_parts(found: Diagnosis) -> list[set[str]]:
    """For each fault, the sections, surfaces and engines that it may lie in."""
    return [{fault.component, fault.name} for fault in found.faults]


def _view(
    axes: Any,
    view: np.ndarray,
    aircraft: Aircraft,
    outline: Any,
    pieces: Sequence[Any],
    found: Diagnosis,
) -> None:
    """Each fault is numbered where it lies."""
    places: dict[str, np.ndarray] = {}
    doubtful = {name.split(".")[0] for group in found.ambiguous for name in group}
    middle = view @ [(outline.nose + outline.tail) / 2, 0, 0]
    sizes = np.abs(view @ [outline.nose - outline.tail, 2 * outline.radius, 2 * outline.radius])
    axes.add_patch(Ellipse(middle, *sizes, color="0.85", zorder=0))
    for piece in pieces:
        if abs(np.linalg.det([*view, piece.normal])) < _EDGE_ON:
            continue
        section = aircraft.sections.names[piece.sections[0][0]]
        lost = found.section_loss[section].estimate if section in found.section_loss else 0.0
        left = [found.efficiency[name].estimate for name in piece.turns if name in found.efficiency]
        corners = piece.corners.reshape(4, 3)[[0, 2, 3, 1]] @ view.T
        names = {section, *piece.turns}
        shade = _shade(1 - (1 - lost) * min(left, default=1.0))
        hatch = "//" * bool(names & doubtful)
        axes.add_patch(Polygon(corners, facecolor=shade, edgecolor="0.3", hatch=hatch))
        places = dict.fromkeys(names, corners.mean(0)) | places
    for engine in aircraft.engines:
        lost = (
            1 - found.thrust_factor[engine.name].estimate
            if engine.name in found.thrust_factor
            else 0
        )
        places[engine.name] = view @ np.asarray(engine.position)
        axes.plot(
            *places[engine.name], "o", markersize=16, color=_shade(lost), markeredgecolor="0.3"
        )
    for number, parts in enumerate(_named_parts(found), 1):
        for place in [places[name] for name in sorted(parts) if name in places][:1]:
            circle = {"boxstyle": "circle", "facecolor": "white"}
            line = {"arrowstyle": "-", "color": "0.2"}
            axes.annotate(
                str(number),
                place,
                (18, 24),
                textcoords="offset points",
                bbox=circle,
                arrowprops=line,
            )
    axes.set_aspect("equal", "datalim")
    axes.autoscale_view()


def _evidence(axes: Any, evidence: Evidence, fault: Fault, title: str) -> None:
    axes.plot(evidence.time, evidence.without, color="C3", linewidth=1, label="without the fault")
    axes.plot(evidence.time, evidence.with_it, color="C0", linewidth=1, label="with it")
    axes.axvspan(fault.onset_s.low, fault.onset_s.high, color="0.5", alpha=0.3)
    axes.axvline(fault.onset_s.estimate, color="0.3", linestyle=":", label="onset")
    axes.set_title(title, loc="left", size="medium", parse_math=False)
    axes.set_ylabel(evidence.label.replace(", ", ",\n"), parse_math=False)


def _residuals(panels: Sequence[Any], found: Diagnosis) -> None:
    """With no fault to show: what the healthy aircraft leaves unexplained."""
    for axes, name in zip(panels, _ACCELERATIONS, strict=True):
        quantity, unit, factor = for_people(name)
        measured = factor * found.measured[name]
        axes.plot(
            found.measured["time_s"],
            measured - measured.mean(),
            color="0.7",
            linewidth=1,
            label="measured, less its mean",
        )
        axes.plot(
            found.measured["time_s"],
            measured - factor * found.fitted[name],
            linewidth=1,
            label="residual",
        )
        axes.set_ylabel(f"{quantity}, {unit}")


def diagnosis_figure(
    aircraft: Aircraft, outline: Any, pieces: Sequence[Any], found: Diagnosis, title: str
) -> Figure:
    """`outline` and `pieces` are the shape that the replay draws."""
    count = len(found.faults) or len(_ACCELERATIONS)
    figure = Picture(figsize=(15, max(8, 8 * count / _MOST_PANELS)), layout="constrained")
    figure.suptitle("\n".join([title, *found.doubts]), parse_math=False)
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(3, 2)).flat
    panels = left.subplots(count, sharex=True, squeeze=False)[:, 0]
    if not found.faults:
        _residuals(panels, found)
    for number, (fault, evidence) in enumerate(zip(found.faults, found.evidence, strict=True), 1):
        size = "{} ({} to {})".format(*rounded(fault.size))
        caption = (
            f"{number}. {fault.component}, probability {fault.probability:.2f}, "
            f"{when(found, fault)}\n"
            f"{fault.name}: {fault.meaning} {size}"
        )
        _evidence(panels[number - 1], evidence, fault, caption)
    for axes in panels:
        axes.grid(alpha=0.3)
    panels[-1].set_xlabel("time, s")
    left.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)

    above, beside = right.subplots(2, height_ratios=(3, 1))
    _view(above, _ABOVE, aircraft, outline, pieces, found)
    _view(beside, _BESIDE, aircraft, outline, pieces, found)
    above.set(xlabel="right, m", ylabel="forward, m")
    beside.set(xlabel="forward, m", ylabel="up, m")
    shades = colors.ListedColormap([_shade(lost) for lost in np.linspace(0, 1, 101)])
    label = "share of area, effect or thrust lost (hatched: ambiguous)"
    right.colorbar(cm.ScalarMappable(cmap=shades), ax=beside, location="bottom", label=label)
    return figure
