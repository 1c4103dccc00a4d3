"""An aircraft's three-view and its span loading, whole or damaged."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.outline import plates_of
from jaxsim.analysis.loading import Loading
from jaxsim.pictures.canvas import Picture

# Each view's title, the body axes along its width and height, and which of them run backwards.
_VIEWS = (
    ("from above", 1, 0, False, False),
    ("from the left", 0, 2, True, True),
    ("from behind", 1, 2, False, True),
)
_COLOURS = {"wing": "C0", "stab": "C1", "vtail": "C2"}


def _polygon(corners: np.ndarray, across: int, up: int) -> np.ndarray:
    return corners.reshape(4, 3)[[0, 1, 3, 2]][:, [across, up]].T


def _view(axes: Any, aircraft: Aircraft, loss: np.ndarray, across: int, up: int) -> None:
    for centres, diameters in aircraft.aerodynamics.bodies:
        if 0 in (across, up):
            edge = np.outer(diameters / 2, np.eye(3)[across + up])
            outline = np.concatenate([centres + edge, (centres - edge)[::-1]])
        else:
            turn = np.linspace(0, 2 * np.pi, 40)
            ring = np.stack([0 * turn, np.cos(turn), np.sin(turn)], 1)
            outline = centres[diameters.argmax()] + diameters.max() / 2 * ring
        axes.fill(outline[:, across], outline[:, up], facecolor="0.85", edgecolor="0.5")
    for plate in plates_of(aircraft):
        kept = 1 - loss[plate.section]
        colour = _COLOURS.get(plate.kind, "0.4")
        if kept > 0:
            shape = _polygon(plate.part(0, kept), across, up)
            axes.fill(*shape, facecolor=(colour, 0.35), edgecolor=colour)
        if kept < 1:
            axes.fill(*_polygon(plate.part(kept, 1), across, up), fill=False, ls=":", color="C3")
    for engine in aircraft.engines:
        axes.plot(engine.position[across], engine.position[up], "s", color="0.3", ms=5)


def _span_loading(axes: Any, whole: list[Loading], damaged: list[Loading]) -> None:
    for halves, style in ((whole, {"ls": ":", "alpha": 0.7}), (damaged, {"marker": "."})):
        labelled = set()
        for half in halves:
            label = half.kind if halves is damaged and half.kind not in labelled else None
            labelled.add(half.kind)
            colour = _COLOURS[half.kind]
            axes.plot(half.points[:, 1], half.load, color=colour, label=label, **style)
    axes.axhline(0, color="0.6", lw=0.8)
    axes.set(xlabel="y, m", ylabel="cl × chord / reference chord")
    axes.set_title("span loading (dotted: intact)")
    if damaged:
        axes.legend()


def airframe_figure(
    aircraft: Aircraft,
    loss: np.ndarray,
    points: dict[str, np.ndarray],
    loadings: tuple[list[Loading], list[Loading]],
    title: str,
) -> Figure:
    """`points` are marked by name, and `loadings` are the intact one and the damaged one."""
    figure = Picture(figsize=(12, 7.5), layout="constrained")
    figure.suptitle(title, parse_math=False)
    (above, side), (loading, behind) = figure.subplots(2, 2)
    for axes, view in zip((above, side, behind), _VIEWS, strict=True):
        name, across, up, leftward, downward = view
        _view(axes, aircraft, loss, across, up)
        for (label, point), marker in zip(points.items(), "+x", strict=False):
            axes.plot(point[across], point[up], marker, color="k", ms=9, label=label)
        axes.set(title=name, xlabel=f"{'xyz'[across]}, m", ylabel=f"{'xyz'[up]}, m")
        axes.set_aspect("equal", "datalim")
        axes.xaxis.set_inverted(leftward)
        axes.yaxis.set_inverted(downward)
    above.legend(loc="lower right")
    _span_loading(loading, *loadings)
    return figure
