"""What a pilot commands, and the mixer from stick and pedals to surfaces."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.arguments import Plausible, checked, surface_angles
from jaxsim.checks import InputError, require_known
from jaxsim.math.scalars import Scalar, total

STICK_AXES = ("roll", "pitch", "yaw")
# A little beyond full scale is a pilot saturating, and is clipped in flight.
_STICK = Plausible(1, 10, "give a share of full travel, as in 0.6 for 60 %")


class Controls(NamedTuple):
    """A surface that is left out follows its schedule if it has one, and is at 0 otherwise."""

    throttle: Scalar  # 0 to 1
    surfaces: dict[str, Scalar]  # rad

    def __add__(self, other: "Controls") -> "Controls":  # type: ignore[override]
        both = (self.surfaces, other.surfaces)
        names = self.surfaces | other.surfaces
        surfaces = {name: total([side[name] for side in both if name in side]) for name in names}
        return Controls(self.throttle + other.throttle, surfaces)


def require_controls(aircraft: Aircraft, controls: Any, source: str = "controls") -> None:
    if not isinstance(controls, Controls):
        raise InputError(
            f"{source} must be Controls (from make_controls or a trim), "
            f"not a {type(controls).__name__}"
        )
    for name in controls.surfaces:
        require_known("surface", name, aircraft.surface_names)


@checked(
    one_shape=False, throttle=_STICK, roll=_STICK, pitch=_STICK, yaw=_STICK, surfaces=surface_angles
)
def make_controls(
    aircraft: Aircraft,
    *,
    throttle: Scalar = 0.0,
    roll: Scalar = 0.0,
    pitch: Scalar = 0.0,
    yaw: Scalar = 0.0,
    surfaces: Mapping[str, Scalar] | None = None,
) -> Controls:
    """Controls from a pilot's inputs, plus angles in rad for single surfaces.

    Roll, pitch and yaw run from −1 to 1: right wing down, nose up, nose right. Any number may be
    an array over time. Controls add: `trimmed.controls + make_controls(f16, pitch=0.1)`.
    """
    stick = {"roll": roll, "pitch": pitch, "yaw": yaw}
    mixed = {
        surface.name: total([gain * stick[axis] for axis, gain in surface.mixer.items()])
        for surface in aircraft.surfaces
        if surface.mixer
    }
    controls = Controls(throttle, mixed)
    for name, angle in (surfaces or {}).items():
        require_known("surface", name, aircraft.surface_names)
        controls += Controls(0.0, {name: angle})
    return controls
