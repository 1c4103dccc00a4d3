"""Which channels share an axis, in pictures and in a replay."""

from collections.abc import Collection

from jaxsim.airframe.instruments import RATES, SPECIFIC_FORCE

_AIRFRAME = {
    "altitude, m": ("altitude_m",),
    "airspeed, m/s": ("airspeed_m_s",),
    "attitude, °": ("roll_rad", "pitch_rad", "yaw_rad"),
    "flow angles, °": ("alpha_rad", "beta_rad"),
    "body rates, °/s": RATES,
    "specific force, m/s²": SPECIFIC_FORCE,
}


def _surfaces(channels: Collection[str]) -> list[str]:
    """The control surfaces whose angles are among these channels."""
    taken = {name for names in _AIRFRAME.values() for name in names}
    angles = [name for name in channels if name.endswith("_rad") and name not in taken]
    others = ("_cmd_rad", "_lagged_alpha_rad")
    return [name.removesuffix("_rad") for name in angles if not name.endswith(others)]


def panels_of(channels: Collection[str]) -> dict[str, list[str]]:
    """By axis label, without the panels that would be empty."""
    surfaces = [f"{name}_rad" for name in _surfaces(channels)]
    wanted = {**_AIRFRAME, "surfaces, °": surfaces, "thrust, N": ["thrust_N"]}
    found = {label: [name for name in names if name in channels] for label, names in wanted.items()}
    return {label: names for label, names in found.items() if names}
