"""Aircraft with random errors in their numbers, for a Monte Carlo."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim.airframe.aircraft import SECTION_KINDS, Aircraft
from jaxsim.arguments import Within, checked, random_key
from jaxsim.checks import NO_PERCENT, InputError, require_within
from jaxsim.math.scalars import Scalar

_ERROR = Within(0, 0.3, f"give a standard deviation as a share of the value: {NO_PERCENT}")


def _factors(key: jax.Array, std: Scalar, count: int) -> jax.Array:
    """Near 1 and always positive: normal, cut at three standard deviations."""
    return 1 + std * jax.random.truncated_normal(key, -3, 3, (count,), jnp.float32).astype(float)


def _stretched(inertia: jax.Array, factors: jax.Array) -> jax.Array:
    """With the mass's second moment along each axis scaled, which keeps the tensor possible."""

    def trace(matrix: jax.Array) -> jax.Array:
        return jnp.trace(matrix, axis1=-2, axis2=-1)[..., None, None] * np.eye(3)

    moments = (0.5 * trace(inertia) - inertia) * jnp.sqrt(factors[:, None] * factors)
    return trace(moments) - moments


def _drawn(aircraft: Aircraft, key: jax.Array, errors: dict[str, Scalar]) -> Aircraft:
    keys = iter(jax.random.split(key, 5))
    (mass,) = _factors(next(keys), errors["mass"], 1)
    stretch = mass * _factors(next(keys), errors["inertia"], 3)
    sections = aircraft.sections
    changes = {"mass": mass * sections.mass, "inertia": _stretched(sections.inertia, stretch)}

    aerodynamics: Any = aircraft.aerodynamics
    if gains := getattr(aerodynamics, "gains", None):
        factors = _factors(next(keys), errors["aerodynamics"], len(gains))
        gains = {name: gains[name] * factors[index] for index, name in enumerate(sorted(gains))}
        aerodynamics = dataclasses.replace(aerodynamics, gains=gains)
    else:
        # One error for each kind of section, so that the aircraft stays symmetric.
        kinds = np.array([SECTION_KINDS.index(kind) for kind in sections.kinds])
        for name in ("lift_slope", "cd0"):
            factors = _factors(next(keys), errors["aerodynamics"], len(SECTION_KINDS))
            changes[name] = factors[kinds] * getattr(sections, name)

    (thrust,) = _factors(next(keys), errors["thrust"], 1)
    engines = tuple(
        dataclasses.replace(each, thrust_scale=thrust * each.thrust_scale)
        for each in aircraft.engines
    )
    return dataclasses.replace(
        aircraft,
        mass=mass * aircraft.mass,
        inertia=_stretched(aircraft.inertia, stretch),
        sections=dataclasses.replace(sections, **changes),
        aerodynamics=aerodynamics,
        engines=engines,
    )


@checked(key=random_key, mass=_ERROR, inertia=_ERROR, aerodynamics=_ERROR, thrust=_ERROR)
def random_aircraft(
    aircraft: Aircraft,
    key: jax.Array,
    count: int | None = None,
    *,
    mass: Scalar = 0.05,
    inertia: Scalar = 0.1,
    aerodynamics: Scalar = 0.1,
    thrust: Scalar = 0.0,
) -> Aircraft:
    """The aircraft with errors of these relative standard deviations; with a `count`, a batch.

    Each term of the coefficients has its own error. Among lifting surfaces, each kind of section
    has one in its lift slope and one in its drag.
    """
    errors = {"mass": mass, "inertia": inertia, "aerodynamics": aerodynamics, "thrust": thrust}
    if count is None:
        return _drawn(aircraft, key, errors)
    if not isinstance(count, int | np.integer):
        raise InputError(f"count must be a whole number that is not traced, not {count!r}")
    require_within("count", count, 1, 100_000_000)
    leaves, structure = jax.tree.flatten(aircraft)
    varied = _varied(aircraft, jax.random.split(key, count), errors)
    pairs = zip(leaves, varied, strict=True)
    return jax.tree.unflatten(structure, [old if new is None else new for old, new in pairs])


@jax.jit
def _varied(aircraft: Aircraft, keys: jax.Array, errors: dict[str, Scalar]) -> list[Any]:
    """The leaves that differ between the members, and None for those that all share."""

    def one(key: jax.Array) -> list[Any]:
        pairs = zip(*map(jax.tree.leaves, (aircraft, _drawn(aircraft, key, errors))), strict=True)
        return [None if new is old else new for old, new in pairs]

    return jax.vmap(one)(keys)
