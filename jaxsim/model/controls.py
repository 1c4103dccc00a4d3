"""What a pilot commands, and the mixer from stick and pedals to surfaces and engines."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.arguments import Plausible, checked, number, surface_angles
from jaxsim.checks import InputError, require_known
from jaxsim.math.scalars import Scalar, total

STICK_AXES = ("roll", "pitch", "yaw")
# A little beyond full scale is a pilot saturating, and is clipped in flight.
_STICK = Plausible(1, 10, "give a share of full travel, as in 0.6 for 60 %")


def _sum(*sides: Mapping[str, Scalar]) -> dict[str, Scalar]:
    names = dict.fromkeys(name for side in sides for name in side)
    return {name: total([side[name] for side in sides if name in side]) for name in names}


class Controls(NamedTuple):
    """A surface that is left out follows its schedule if it has one, and is at 0 otherwise."""

    throttle: Scalar  # 0 to 1, of every engine
    surfaces: dict[str, Scalar]  # rad
    engines: dict[str, Scalar] = {}  # noqa: RUF012  # what one engine adds to `throttle`
    inputs: dict[str, Scalar] = {}  # noqa: RUF012  # those that added components declare

    def __add__(self, other: "Controls") -> "Controls":  # type: ignore[override]
        return Controls(self.throttle + other.throttle, *map(_sum, self[1:], other[1:]))

    def throttle_of(self, engine: str) -> Scalar:
        return self.throttle + self.engines[engine] if engine in self.engines else self.throttle


class Mixer(NamedTuple):
    """By part, then by axis: what it gets for a unit of the pilot's roll, pitch or yaw."""

    surfaces: dict[str, dict[str, Scalar]]  # rad
    engines: dict[str, dict[str, Scalar]]  # share of the throttle

    @staticmethod
    def of(aircraft: Aircraft) -> "Mixer":
        kinds: Any = (aircraft.surfaces, aircraft.engines)
        return Mixer(*({part.name: part.mixer for part in kind if part.mixer} for kind in kinds))

    def controls(self, throttle: Scalar, stick: Mapping[str, Scalar]) -> Controls:
        def mixed(parts: dict[str, dict[str, Scalar]]) -> dict[str, Scalar]:
            return {
                name: total([gain * stick[axis] for axis, gain in gains.items()])
                for name, gains in parts.items()
            }

        return Controls(throttle, mixed(self.surfaces), mixed(self.engines))


def added_inputs(aircraft: Aircraft) -> list[str]:
    return [each.name for part in aircraft.components.values() for each in part.inputs]


def require_controls(aircraft: Aircraft, controls: Any, source: str = "controls") -> None:
    if not isinstance(controls, Controls):
        raise InputError(
            f"{source} must be Controls (from make_controls or a trim), "
            f"not a {type(controls).__name__}"
        )
    for name in controls.surfaces:
        require_known("surface", name, aircraft.surface_names)
    for name in controls.engines:
        require_known("engine", name, aircraft.part_names.engines)
    for name in controls.inputs:
        require_known("input", name, added_inputs(aircraft))


def _throttles(name: str, value: Mapping[str, Any]) -> list[Any]:
    return [x for engine, each in value.items() for x in _STICK(f"{name}[{engine}]", each)]


def named_numbers(name: str, value: Mapping[str, Any]) -> list[Any]:
    return [x for key, each in value.items() for x in number(f"{name}[{key}]", each)]


@checked(
    one_shape=False,
    throttle=_STICK,
    roll=_STICK,
    pitch=_STICK,
    yaw=_STICK,
    surfaces=surface_angles,
    engines=_throttles,
    inputs=named_numbers,
)
def make_controls(
    aircraft: Aircraft,
    *,
    throttle: Scalar = 0.0,
    roll: Scalar = 0.0,
    pitch: Scalar = 0.0,
    yaw: Scalar = 0.0,
    surfaces: Mapping[str, Scalar] | None = None,
    engines: Mapping[str, Scalar] | None = None,
    inputs: Mapping[str, Scalar] | None = None,
) -> Controls:
    """Controls from a pilot's inputs, plus angles in rad for single surfaces.

    Roll, pitch and yaw run from −1 to 1: right wing down, nose up, nose right. `engines` adds to
    single engines' throttles, and `inputs` moves those of added components. Any number may be an
    array over time. Controls add: `trimmed.controls + make_controls(f16, pitch=0.1)`.
    """
    single = Controls(0.0, dict(surfaces or {}), dict(engines or {}), dict(inputs or {}))
    require_controls(aircraft, single)
    mixed = Mixer.of(aircraft).controls(throttle, {"roll": roll, "pitch": pitch, "yaw": yaw})
    return (mixed + single)._replace(throttle=throttle)
