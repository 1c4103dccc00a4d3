"""Channels against time, for one flight, several, or a batch."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from jaxsim.airframe.instruments import RATES, WRAPPING
from jaxsim.checks import InputError, located, require_known
from jaxsim.flight.result import Flight
from jaxsim.pictures.canvas import Picture
from jaxsim.pictures.panels import panels_of
from jaxsim.summary import for_people, split_unit

_USUAL = (
    "altitude_m",
    "airspeed_m_s",
    "roll_rad",
    "pitch_rad",
    "alpha_rad",
    "beta_rad",
    *RATES[:2],
)
_MOST_MARKS = 8


def _panels(flights: Mapping[str, Flight], channels: Sequence[str]) -> dict[str, list[str]]:
    """By axis label. Channels share a panel only where colour does not tell flights apart."""
    for label, flight in flights.items():
        with located(label) if len(flights) > 1 else contextlib.nullcontext():
            if not isinstance(flight, Flight):
                raise InputError(f"only flights can be drawn, not a {type(flight).__name__}")
            for name in channels:
                require_known("channel", name, flight.names)
    first, *others = flights.values()
    shared = [name for name in first if all(name in other.names for other in others)]
    usual = [name for name in _USUAL if name in shared]
    if len(usual) == len(_USUAL) and not (channels or others or first.is_batch):
        return panels_of(shared)
    rest = [name for name in shared if name not in ("time_s", "status")]
    chosen = channels or (rest if len(rest) <= len(_USUAL) else usual or rest[: len(_USUAL)])
    if not chosen:
        raise InputError("there is no channel to draw: save more of them, in every flight")
    return {", ".join(filter(None, for_people(name)[:2])): [name] for name in chosen}


def _line(axes: Any, flight: Flight, name: str, **style: Any) -> None:
    counts, time = flight.flown()
    values = np.asarray(flight[name])[counts]
    # A gap, not a vertical line, where an angle wraps.
    wraps = (name in WRAPPING) & (np.abs(np.diff(values, prepend=values[0])) > 1.7 * np.pi)
    values = np.where(wraps, np.nan, for_people(name)[2] * values)
    axes.plot(time[counts], values, linewidth=1.2, **style)


def _bands(axes: Any, flights: Flight, name: str, **style: Any) -> None:
    """Of the aircraft that still fly at each sample."""
    counts, time = flights.flown()
    if "time_s" in flights.names:
        counts = counts & np.isclose(time, flights["time_s"])
        time = np.asarray(flights["time_s"])
    values = np.unwrap(flights[name]) if name in WRAPPING else np.asarray(flights[name])
    values = np.where(counts, for_people(name)[2] * values, np.nan).reshape(-1, time.shape[-1])
    some = np.isfinite(values).any(0)
    time = np.median(time.reshape(values.shape), 0)[some]
    levels = np.nanpercentile(values[:, some], [0, 5, 25, 50, 75, 95, 100], 0)
    least, low, lower, middle, upper, high, most = levels
    for band in ((low, high), (lower, upper)):
        axes.fill_between(time, *band, color=style["color"], alpha=0.2, linewidth=0)
    axes.plot(time, middle, linewidth=1.2, **style)
    for extreme in (least, most):
        axes.plot(time, extreme, color=style["color"], linewidth=0.7, linestyle="--")


def _mark_events(axes: Any, flight: Flight, colour: str) -> None:
    times = np.asarray(flight.event_times)
    times = np.unique(times[times >= 0])
    if flight.is_batch and len(times) > _MOST_MARKS:
        axes.axvspan(times[0], times[-1], 0, 0.03, color=colour, alpha=0.6, linewidth=0)
    elif len(times):
        where = axes.get_xaxis_transform()
        axes.vlines(times, 0, 1, colour, ":", linewidth=1, transform=where)


def flight_figure(
    flights: Mapping[str, Flight], channels: Sequence[str], title: str, figure: Any = None
) -> Figure:
    panels = _panels(flights, channels)
    several = len(flights) > 1
    timed = {"time_s" in flight.names for flight in flights.values()}
    if len(timed) > 1:
        raise InputError("to share a clock, every flight must save the channel time_s")
    across = min(len(panels), 2)
    down = -(-len(panels) // across)
    figure = figure or Picture(figsize=(2 + 5 * across, 1.2 + 1.95 * down))
    figure.set_layout_engine("constrained")
    figure.suptitle(title, parse_math=False)
    grid: list[Any] = []
    for number, (label, names) in enumerate(panels.items()):
        axes = figure.add_subplot(down, across, number + 1, sharex=grid[0] if grid else None)
        grid.append(axes)
        for order, flight in enumerate(flights.values()):
            for index, name in enumerate(names):
                draw = _bands if flight.is_batch else _line
                draw(axes, flight, name, color=f"C{order + index}", label=for_people(name)[0])
            if True in timed:
                _mark_events(axes, flight, f"C{order}" if several else "0.4")
        axes.set(ylabel=label, xmargin=0)
        low, high = axes.get_ylim()
        least = 1.0 if split_unit(names[0])[1] else 0.01
        if high - low < least:  # so that rounding is not drawn as motion
            axes.set_ylim((low + high - least) / 2, (low + high + least) / 2)
        axes.ticklabel_format(useOffset=False)
        axes.grid(alpha=0.3)
        if len(names) > 1:
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small", frameon=False)
    for axes in grid[-across:]:
        axes.set_xlabel("time, s" if True in timed else "sample")
    _key(figure, flights, True in timed)
    return figure


def _key(figure: Figure, flights: Mapping[str, Flight], timed: bool) -> None:
    key: dict[str, Any] = {}
    if len(flights) > 1:
        key |= {label: Line2D([], [], color=f"C{n}") for n, label in enumerate(flights)}
    if any(flight.is_batch for flight in flights.values()):
        key["median, 50 % and 90 % of those flying"] = Patch(color="0.4", alpha=0.3)
        key["least and most"] = Line2D([], [], color="0.4", linewidth=0.7, linestyle="--")
    if timed and any((np.asarray(each.event_times) >= 0).any() for each in flights.values()):
        spans = any(axes.patches for axes in figure.axes)
        key["events"] = Line2D([], [], color="0.4", ls="-" if spans else ":", lw=4 if spans else 1)
    if key:
        legend = figure.legend(
            key.values(), key, loc="outside lower center", ncols=4, frameon=False
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
