"""Tacview's ACMI 2.2 text format."""

import numpy as np

from jaxsim.checks import printable
from jaxsim.playback.story import ATTITUDE, POSITION, Story

_METRES_A_DEGREE = (111_319.49, 110_574.28)  # of longitude and latitude on the equator, in WGS 84
_OBJECT = "1"
_MOST_FRAMES = 100_000
_RATE = 50
_TELEMETRY = {
    "airspeed_m_s": ("TAS", 1),
    "alpha_rad": ("AOA", 180 / np.pi),
    "beta_rad": ("AOS", 180 / np.pi),
}


def _text(words: str) -> str:
    """One line that stays one field. The format can escape a comma, but no `|` or backslash."""
    return (
        " ".join(printable(words).split()).replace("\\", "/").replace("|", "¦").replace(",", "\\,")
    )


def acmi_text(story: Story) -> str:
    """The flat Earth's origin is put at 0° N, 0° E, which is open sea."""
    columns = story.thinned(_MOST_FRAMES, _RATE)
    north, east, altitude = (columns[name] for name in POSITION)
    roll, pitch, yaw = (np.degrees(columns[name]) for name in ATTITUDE)
    yaw = yaw.round(3) % 360  # rounded first, so that north is never 360
    place = (east / _METRES_A_DEGREE[0], north / _METRES_A_DEGREE[1], altitude)
    telemetry = {key: x * columns[name] for name, (key, x) in _TELEMETRY.items() if name in columns}
    pattern = f"{_OBJECT},T={{:.9f}}|{{:.9f}}" + "|{:.3f}" * 7
    pattern += "".join(f",{key}={{:.3f}}" for key in telemetry)
    rows = zip(*place, roll, pitch, yaw, east, north, yaw, *telemetry.values(), strict=True)
    start = min(columns["time_s"][0], 0)  # the format has no time before its reference
    entries = [(t, pattern.format(*row)) for t, row in zip(columns["time_s"], rows, strict=True)]
    identity = f",Type=Air+FixedWing,Name={_text(story.aircraft.name)},Color=Blue"
    entries[0] = (entries[0][0], entries[0][1] + identity)
    entries += [(time, f"0,Event=Bookmark|{_OBJECT}|{_text(text)}") for time, text in story.marks()]

    lines = [
        "FileType=text/acmi/tacview",
        "FileVersion=2.2",
        "0,ReferenceTime=2000-01-01T12:00:00Z",
        "0,ReferenceLongitude=0",
        "0,ReferenceLatitude=0",
        "0,DataSource=jaxsim",
        f"0,Title={_text(story.title)}",
        *([f"0,Comments={_text(' '.join(story.notes))}"] if story.notes else []),
    ]
    frame = None
    for time, line in sorted(((round(t - start, 6), x) for t, x in entries), key=lambda e: e[0]):
        lines += (
            [line] if time == frame else [f"#{np.format_float_positional(time, trim='-')}", line]
        )
        frame = time
    return "\n".join(lines) + "\n"
