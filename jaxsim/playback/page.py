"""A replay as one HTML page that needs no network. The .js files beside this one run it."""

import html
import json
import string
from importlib.resources import files
from typing import Any

import jax
import numpy as np

from jaxsim.airframe.attachment import with_carried
from jaxsim.airframe.instruments import WRAPPING
from jaxsim.pictures.panels import panels_of
from jaxsim.playback.hinges import pieces_of
from jaxsim.playback.shape import outline_of
from jaxsim.playback.story import ATTITUDE, POSITION, Columns, Story
from jaxsim.summary import for_people

MOST_FRAMES = 12_000
_RATE = 50
_SMOOTH_RATE = 10  # Hz


def _rounded(values: Any, decimals: int) -> Any:
    return (np.round(np.asarray(values, float), decimals) + 0.0).tolist()


def _shape(story: Story) -> dict[str, Any]:
    aircraft = jax.device_get(story.aircraft)
    outline = outline_of(story.aircraft)
    return {
        **{key: getattr(outline, key) for key in ("nose", "tail", "radius")},
        "pieces": [
            piece._asdict()
            | {"corners": _rounded(piece.corners, 4), "normal": _rounded(piece.normal, 4)}
            for piece in pieces_of(aircraft, outline.plates)
        ],
        "fuselage": aircraft.sections.kinds.index("fuselage"),
        "wheels": [_rounded([*wheel.position, wheel.radius], 4) for wheel in aircraft.wheels],
    }


def _attitudes(columns: Columns) -> np.ndarray:
    """Quaternions (x, y, z, w), which unlike Euler angles can be blended through any attitude."""
    from scipy.spatial.transform import Rotation  # slow to import

    return Rotation.from_euler("xyz", np.column_stack([columns[x] for x in ATTITUDE])).as_quat()


def _curve(columns: Columns, channel: str) -> dict[str, Any]:
    quantity, _, factor = for_people(channel)
    values = _rounded(factor * columns[channel], 2)
    return {"name": quantity, "channel": channel, "values": values, "wraps": channel in WRAPPING}


def page_data(story: Story) -> dict[str, Any]:
    columns = story.thinned(MOST_FRAMES, _RATE)
    notes = story.notes
    time = columns["time_s"]
    if len(time) < len(story.columns["time_s"]) and len(time) < _SMOOTH_RATE * np.ptp(time):
        interval = np.ptp(time) / MOST_FRAMES
        notes = [*notes, f"Thinned to a sample every {interval:.2g} s: quicker motion is lost."]
    return {
        "notes": notes,
        "shape": _shape(story),
        "time": _rounded(time, 6),
        "position": _rounded(np.column_stack([columns[name] for name in POSITION]), 3),
        "attitude": _rounded(_attitudes(columns), 4),
        "panels": [
            {"label": label, "curves": [_curve(columns, name) for name in names]}
            for label, names in panels_of(columns).items()
        ],
        "marks": [
            {"time": round(when, 6), "text": text, "event": is_event}
            for is_event, marks in ((True, story.events()), (False, story.outcome))
            for when, text in marks
        ],
        # Only the sections that have lost something, before the knots and after each.
        "knots": _rounded(story.history.knots, 6),
        "losses": [
            {int(n): round(float(row[n]), 4) for n in np.flatnonzero(row)}
            for row in np.asarray(with_carried(story.aircraft.sections, story.history.losses))
        ],
    }


def page_text(story: Story) -> str:
    from plotly.offline import get_plotlyjs

    def source(name: str) -> str:
        return files(__package__).joinpath(name).read_text("utf-8")

    data = json.dumps(page_data(story), separators=(",", ":"), allow_nan=False)
    return string.Template(source("page.html")).substitute(
        title=html.escape(story.title),
        aircraft=html.escape(story.aircraft.name),
        data=data.replace("<", "\\u003c"),  # so that no label can close the script
        plotly=get_plotlyjs(),
        program="".join(map(source, ("scene.js", "player.js", "controls.js"))),
    )
