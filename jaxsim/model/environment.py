"""The world around a flight. Whatever is left out costs nothing."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from pydantic import Field

from jaxsim.arguments import Within, checked, random_key
from jaxsim.backend.tiles import extra_axes
from jaxsim.checks import (
    InputError,
    NonNegative,
    Schema,
    Triple,
    is_traced,
    require_count,
    require_known,
    require_within,
)
from jaxsim.math.scalars import Scalar, total
from jaxsim.math.trees import as_pytree
from jaxsim.math.vectors import Vec3
from jaxsim.model.atmosphere import GRAVITY
from jaxsim.model.turbulence import FOOT, KNOT, SEVERITIES, Turbulence
from jaxsim.model.wind import Gusts, WindFunction, WindProfile

MOST_GUSTS = 100
MOST_WIND_LEVELS = 10_000


class Environment(eqx.Module):
    wind: Vec3 | None = None  # m/s: the air mass's steady velocity north, east, down
    wind_profile: WindProfile | None = None
    wind_function: WindFunction | None = None
    gusts: Gusts | None = None
    turbulence: Turbulence | None = None
    density: Scalar | None = None  # kg/m³, in place of the atmosphere's
    temperature_offset: Scalar | None = None  # K above the standard day's
    gravity: Scalar = GRAVITY  # m/s²
    runway: bool = eqx.field(static=True, default=True)  # whether the ground bears wheels

    @property
    def wind_varies(self) -> bool:
        return self.wind_profile is not None or self.wind_function is not None

    def mean_wind(self, position: Vec3, time: Scalar) -> Vec3 | None:
        """m/s, north, east, down: all of the wind but its gusts and turbulence."""
        fields = (self.wind_profile, self.wind_function)
        winds = [field.at(position, time) for field in fields if field is not None]
        winds += [] if self.wind is None else [self.wind]
        return total(winds) if winds else None

    def still(self) -> "Environment":
        """Only what bears on steady flight through the air."""
        air = {"density": self.density, "temperature_offset": self.temperature_offset}
        return Environment(**air, gravity=self.gravity, runway=False)

    def batch_axes(self) -> "Environment":
        """For each leaf, how many axes it has beyond those of one aircraft's surroundings."""
        return dataclasses.replace(
            extra_axes(self),
            wind_profile=extra_axes(self.wind_profile, 1),
            wind_function=jax.tree.map(lambda _: 0, self.wind_function),
            gusts=extra_axes(self.gusts, 1),
        )


class Gust(Schema):
    time: NonNegative  # s
    peak: Triple  # m/s, north, east, down
    rise: NonNegative  # s
    hold: NonNegative = 0.0  # s


class _Steady(Schema):
    wind: Triple


class _Profile(Schema):
    wind_profile: Annotated[
        dict[Annotated[float, Field(ge=0, le=50_000)], Triple],
        Field(min_length=2, max_length=MOST_WIND_LEVELS),
    ]


def _profile(levels: Mapping[float, Any]) -> WindProfile:
    given = _Profile.parse({"wind_profile": levels}).wind_profile
    altitudes = sorted(given)
    xp: Any = jnp if is_traced(list(given.values())) else np
    columns = zip(*(given[altitude] for altitude in altitudes), strict=True)
    winds = (xp.stack(xp.broadcast_arrays(*column), -1) for column in columns)
    return WindProfile(np.array(altitudes), Vec3(*winds))


def key_words(key: jax.Array) -> tuple[Scalar, Scalar]:
    with jax.ensure_compile_time_eval():
        words: Any = key if key.dtype == np.uint32 else jax.random.key_data(key)
    words = words if is_traced(words) else np.asarray(words)
    return words[..., 0], words[..., 1]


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
    severity = strength
    intensity = None
    if not isinstance(strength, str):
        remedy = f"give m/s (root mean square), or one of {', '.join(SEVERITIES)}"
        if strength is True or isinstance(strength, list | tuple | Mapping):
            raise InputError(f"turbulence cannot be {strength!r:.60}: {remedy}")
        require_within("turbulence", strength, 0, 50, remedy)
        severity = "light"
        intensity = strength
    require_known("turbulence", severity.lower(), SEVERITIES)
    wind_knots, feet_per_second = SEVERITIES[severity.lower()]
    high = tuple(FOOT * value for value in feet_per_second)
    return Turbulence(key_words(key), 0.1 * wind_knots * KNOT, high, intensity)


@checked(
    key=random_key,
    density=Within(0, 100, "use kg/m³"),
    temperature_offset=Within(-100, 100, "give the difference from the standard day, in K"),
    gravity=Within(0, 100, "use m/s²"),
)
def make_environment(
    *,
    wind: Sequence[Scalar] | jax.Array | Callable[..., Any] | None = None,
    wind_profile: Mapping[float, Any] | None = None,
    gusts: Sequence[Mapping[str, Any]] = (),
    turbulence: str | Scalar | None = None,
    key: jax.Array | None = None,
    density: Scalar | None = None,
    temperature_offset: Scalar | None = None,
    gravity: Scalar = GRAVITY,
    runway: bool = True,
) -> Environment:
    """The air and the ground.

    `wind` is the air's velocity north, east, down in m/s: steady, or a function of (north, east,
    altitude, time). `wind_profile` adds one that is given at some altitudes. Each gust has a
    `time`, a `peak` velocity, a `rise` time and optionally a `hold`. `turbulence` is "light",
    "moderate", "severe" or an intensity in m/s, drawn from `key`. `temperature_offset` makes the
    day warmer than the standard one, in K. With `runway=False` wheels are left out, and any touch
    of the ground ends the flight.
    """
    if density is not None and temperature_offset is not None:
        raise InputError("give density or temperature_offset, not both: each sets the other")
    steady = wind is not None and not callable(wind)
    return Environment(
        wind=Vec3(*_Steady.parse({"wind": wind}).wind) if steady else None,
        wind_profile=None if wind_profile is None else _profile(wind_profile),
        wind_function=WindFunction(as_pytree(wind)) if callable(wind) else None,
        gusts=_gusts(gusts) if gusts else None,
        turbulence=None if turbulence is None else _turbulence(turbulence, key),
        density=density,
        temperature_offset=temperature_offset,
        gravity=gravity,
        runway=runway,
    )
