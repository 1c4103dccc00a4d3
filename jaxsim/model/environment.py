"""The world around a flight. Whatever is left out costs nothing."""

from collections.abc import Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from jaxsim.arguments import Within, checked, random_key
from jaxsim.checks import (
    InputError,
    NonNegative,
    Schema,
    Triple,
    require_count,
    require_known,
    require_within,
)
from jaxsim.math.scalars import Scalar
from jaxsim.math.vectors import Vec3
from jaxsim.model.atmosphere import GRAVITY
from jaxsim.model.wind import FOOT, KNOT, SEVERITIES, Gusts, Turbulence

MOST_GUSTS = 100


class Environment(eqx.Module):
    wind: Vec3 | None = None  # m/s: the air mass's velocity north, east, down
    gusts: Gusts | None = None
    turbulence: Turbulence | None = None
    density: Scalar | None = None  # kg/m³, in place of the standard atmosphere's
    gravity: Scalar = GRAVITY  # m/s²
    runway: bool = eqx.field(static=True, default=True)  # whether the ground bears wheels

    def still(self) -> "Environment":
        """Only what bears on steady flight through the air."""
        return Environment(density=self.density, gravity=self.gravity, runway=False)


class Gust(Schema):
    time: NonNegative  # s
    peak: Triple  # m/s, north, east, down
    rise: NonNegative  # s
    hold: NonNegative = 0.0  # s


class _Steady(Schema):
    wind: Triple


def _gusts(descriptions: Sequence[Mapping[str, Any]]) -> Gusts:
    if isinstance(descriptions, Mapping):
        raise InputError("gusts: give a list of them, even if there is one")
    require_count("gusts", len(descriptions), MOST_GUSTS)
    rows = []
    for number, description in enumerate(descriptions):
        gust = Gust.parse(description, f"gusts[{number}]")
        require_within(f"gusts[{number}].rise", gust.rise, 1e-3, 1e5)
        rows.append(Gusts(gust.time, gust.rise, gust.hold, Vec3(*gust.peak)))
    return jax.tree.map(lambda *column: jnp.stack(jnp.broadcast_arrays(*column), -1), *rows)


def _turbulence(strength: Any, key: jax.Array | None) -> Turbulence:
    if key is None:
        raise InputError("turbulence needs a random key: pass key=jax.random.key(seed)")
    with jax.ensure_compile_time_eval():
        words = jax.random.key_data(key)
        seed = (words[..., 0], words[..., 1])
    severity, intensity = strength, None
    if not isinstance(strength, str):
        remedy = f"give m/s (root mean square), or one of {', '.join(SEVERITIES)}"
        if strength is True or isinstance(strength, list | tuple | Mapping):
            raise InputError(f"turbulence cannot be {strength!r:.60}: {remedy}")
        require_within("turbulence", strength, 0, 50, remedy)
        severity, intensity = "light", strength
    require_known("turbulence", severity.lower(), SEVERITIES)
    wind_knots, feet_per_second = SEVERITIES[severity.lower()]
    high = tuple(FOOT * value for value in feet_per_second)
    return Turbulence(seed, 0.1 * wind_knots * KNOT, high, intensity)


@checked(key=random_key, density=Within(0, 100, "use kg/m³"), gravity=Within(0, 100, "use m/s²"))
def make_environment(
    *,
    wind: Sequence[Scalar] | jax.Array | None = None,
    gusts: Sequence[Mapping[str, Any]] = (),
    turbulence: str | Scalar | None = None,
    key: jax.Array | None = None,
    density: Scalar | None = None,
    gravity: Scalar = GRAVITY,
    runway: bool = True,
) -> Environment:
    """The air and the ground.

    `wind` is the air's steady velocity north, east, down in m/s. Each gust has a `time`, a `peak`
    velocity, a `rise` time and optionally a `hold`. `turbulence` is "light", "moderate", "severe"
    or an intensity in m/s, drawn from `key`. With `runway=False` wheels are left out, and any
    touch of the ground ends the flight.
    """
    return Environment(
        wind=None if wind is None else Vec3(*_Steady.parse({"wind": wind}).wind),
        gusts=_gusts(gusts) if gusts else None,
        turbulence=None if turbulence is None else _turbulence(turbulence, key),
        density=density,
        gravity=gravity,
        runway=runway,
    )
