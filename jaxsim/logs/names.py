"""The quantities that a log may hold, and the ways that people spell them and their units."""

import math
import re
from collections.abc import Iterable
from typing import Any

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.model.assembly import added_components
from jaxsim.model.atmosphere import GRAVITY
from jaxsim.model.turbulence import FOOT, KNOT

DEGREE = math.pi / 180
# By the SI unit that ends a channel's name: other units, and their size in it.
UNITS = {
    "s": {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0},
    "m": {"m": 1.0, "ft": FOOT, "km": 1000.0, "cm": 0.01, "mm": 0.001},
    "m_s": {"m_s": 1.0, "kt": KNOT, "km_h": 1 / 3.6, "ft_s": FOOT, "mph": 0.44704}
    | {"ft_min": FOOT / 60, "cm_s": 0.01},
    "rad": {"rad": 1.0, "deg": DEGREE},
    "rad_s": {"rad_s": 1.0, "deg_s": DEGREE},
    "m_s2": {"m_s2": 1.0, "ft_s2": FOOT, "g": GRAVITY},
    "K": {"k": 1.0, "c": 1.0, "f": 5 / 9},
    "Pa": {"pa": 1.0, "hpa": 100.0, "mbar": 100.0, "kpa": 1000.0, "inhg": 3386.389},
    "kg_m3": {"kg_m3": 1.0, "slug_ft3": 515.3788},
    "": {"": 1.0, "fraction": 1.0, "pct": 0.01},
}
UNIT_ZEROS = {"c": 273.15, "f": 459.67 * 5 / 9}  # K
# Each pattern matches whole words of a plain name.
_UNIT_SPELLINGS = {
    "per|in|msl|amsl|asl|meas|measured": "",
    "secs?|seconds?": "s",
    "msec|milliseconds": "ms",
    "usec|[µμ]s|microseconds": "us",
    "hrs?|hour": "h",
    "degs|degrees?": "deg",
    "radians?": "rad",
    "meters?|metres?": "m",
    "feet": "ft",
    "kts|kn|knots?": "kt",
    "kph|kmh": "km_h",
    "mps": "m_s",
    "fps": "ft_s",
    "fpm": "ft_min",
    "dps": "deg_s",
    "mps2": "m_s2",
    "s_s|s_2|secs?2": "s2",
    "s_1": "s",
    "m_3": "m3",
    "g_s": "g",
    "percent": "pct",
    "kelvin|deg_?k": "k",
    "celsius|deg_?c": "c",
    "fahrenheit|deg_?f": "f",
}
_UNIT_PATTERNS = [(re.compile(f"(?<![^_])({x})(?![^_])"), y) for x, y in _UNIT_SPELLINGS.items()]

# Each with the SI unit that ends its channel's name.
_QUANTITIES = (
    {"time": "s", "altitude": "m", "airspeed": "m_s", "throttle": ""}
    | dict.fromkeys(("alpha", "beta", "roll", "pitch", "yaw"), "rad")
    | dict.fromkeys(("p", "q", "r"), "rad_s")
    | dict.fromkeys(("ax", "ay", "az"), "m_s2")
    | dict.fromkeys(("north", "east", "climb", "down", "indicated_airspeed"), "m_s")
    | {"temperature": "K", "density": "kg_m3", "static_pressure": "Pa", "airborne": ""}
)
OTHER_NAMES = {
    "time": ("t", "timestamp", "datetime", "date_time", "utc"),
    "altitude": ("alt",),
    "airspeed": ("tas", "true_airspeed"),
    "alpha": ("aoa", "angle_of_attack"),
    "beta": ("sideslip",),
    "roll": ("phi",),
    "pitch": ("theta",),
    "yaw": ("psi", "heading"),
    "p": ("roll_rate",),
    "q": ("pitch_rate",),
    "r": ("yaw_rate",),
    "north": ("vn", "v_north", "vel_n", "velocity_north", "north_velocity"),
    "east": ("ve", "v_east", "vel_e", "velocity_east", "east_velocity"),
    "climb": ("climb_rate", "vertical_speed", "v_up"),
    "down": ("vd", "v_down", "vel_d", "velocity_down", "down_velocity"),
    "indicated_airspeed": ("ias", "cas", "calibrated_airspeed"),
    "temperature": ("oat", "sat", "air_temperature"),
    "density": ("rho", "air_density"),
}
_SURFACE = r"(left_|right_)?(aileron|elevator|rudder|elevon|flap|ruddervator|stab|vtail)"
_SURFACE += r"(_left|_right)?(?=_|$)"


def plain_name(text: Any) -> str:
    """`Roll rate [°/s]` as `roll_rate_deg_s`."""
    spelled = str(text).lower().replace("°", " deg").replace("%", " pct")
    spelled = spelled.replace("²", "2").replace("³", "3").replace("^", "")
    return re.sub(r"[\W_]+", "_", spelled).strip("_")


def plain_unit(text: Any) -> str:
    """`degrees per sec` as `deg_s`."""
    unit = plain_name(text)
    for pattern, spelling in _UNIT_PATTERNS:
        unit = plain_name(pattern.sub(spelling, unit))
    return unit


def channel_of(quantity: str, unit: str) -> str:
    return f"{quantity}_{unit}" if unit else quantity


def _surfaces_among(names: Iterable[Any]) -> list[str]:
    """With no aircraft to go by: whatever has a command, or is named as surfaces usually are."""
    found = []
    for name in map(plain_name, names):
        surface, commanded, unit = name.partition("_cmd")
        usual = re.match(_SURFACE, name)
        if commanded and plain_unit(unit) in ("", *UNITS["rad"]) and surface not in _QUANTITIES:
            found.append(surface)
        elif usual and plain_unit(name[usual.end() :]) in ("", *UNITS["rad"]):
            found.append(usual[0])
    return found


def _quantity_and_unit(channel: str) -> tuple[str, str]:
    unit = max((x for x in UNITS if channel.endswith(f"_{x}")), key=len, default="")
    return channel.removesuffix(f"_{unit}"), unit


def quantities_of(aircraft: Aircraft | None, names: Iterable[Any] = ()) -> dict[str, str]:
    """With their units. Without an aircraft, its surfaces are taken from the `names` in the log."""
    surfaces = _surfaces_among(names) if aircraft is None else aircraft.surface_names
    engines = aircraft.engines if aircraft is not None and len(aircraft.engines) > 1 else ()
    added = [] if aircraft is None else added_components(aircraft)
    channels = [
        x for part in added for each in part.inputs for x in (each.name, each.follower) if x
    ]
    return (
        _QUANTITIES
        | {f"{name}{end}": "rad" for name in surfaces for end in ("", "_cmd")}
        | {f"{engine.name}_throttle": "" for engine in engines}
        | dict(map(_quantity_and_unit, channels))
    )
