"""Scalar functions whose values and gradients stay finite at their singular points."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

# A float for one aircraft: a Python number, an array or a traced value.
Scalar: TypeAlias = Any

_TINY = 1e-12

# atan(t)/t as a polynomial in t² on [0, 1], to float32's precision.
_ATAN_SERIES: list[Any] = (
    np.polynomial.Chebyshev.interpolate(lambda s: np.arctan(np.sqrt(s)) / np.sqrt(s), 8, (0, 1))
    .convert(kind=np.polynomial.Polynomial)
    .coef.tolist()
)
_SINE_SERIES = [(-1) ** n / math.factorial(2 * n + 1) for n in range(6)]
_COSINE_SERIES = [(-1) ** n / math.factorial(2 * n) for n in range(7)]


def total(terms: Sequence[Any]) -> Any:
    """A sum in pairs, so that the additions can overlap, and without a leading zero."""
    if len(terms) < 2:
        return terms[0] if terms else 0.0
    return total(terms[: len(terms) // 2]) + total(terms[len(terms) // 2 :])


def clip(value: Scalar, low: Scalar, high: Scalar) -> Scalar:
    """Like `jnp.clip`, but a value exactly on a limit keeps its whole gradient."""
    return jnp.where(value < low, low, jnp.where(value > high, high, value))


def root(square: Scalar) -> Scalar:
    """A square root with a finite gradient at zero."""
    return jnp.sqrt(square + _TINY)


def ratio(numerator: Scalar, denominator: Scalar) -> Scalar:
    """A quotient that is 0 where the denominator is."""
    usable = denominator != 0
    return jnp.where(usable, numerator / jnp.where(usable, denominator, 1), 0)


def smoothstep(value: Scalar) -> Scalar:
    fraction = clip(value, 0.0, 1.0)
    return fraction * fraction * (3 - 2 * fraction)


def wrap_angle(angle: Scalar) -> Scalar:
    return angle - 2 * math.pi * jnp.round(angle / (2 * math.pi))


def polyline(value: Scalar, knots: Sequence[Scalar], heights: Sequence[Scalar]) -> Scalar:
    """Linear interpolation through a few points, held at the ends, without a gather."""
    held = clip(value, knots[0], knots[-1])
    result = heights[0]
    for index in range(len(knots) - 1):
        slope = (heights[index + 1] - heights[index]) / (knots[index + 1] - knots[index])
        on_segment = heights[index] + slope * (held - knots[index])
        result = jnp.where(held < knots[index], result, on_segment)
    return result


@jax.custom_jvp
def atan2(y: Scalar, x: Scalar) -> Scalar:
    """`jnp.arctan2`, which XLA does not vectorise on a CPU, as a polynomial in float32."""
    if jnp.result_type(y, x) == jnp.float64:
        return jnp.arctan2(y, x)
    rise = jnp.abs(y)
    run = jnp.abs(x)
    tangent = lax.min(rise, run) / (lax.max(rise, run) + 1e-30)
    angle = tangent * _series(_ATAN_SERIES, tangent * tangent)
    angle = jnp.where(rise > run, math.pi / 2 - angle, angle)
    angle = jnp.where(x < 0, math.pi - angle, angle)
    return jnp.where(y < 0, -angle, angle)


@atan2.defjvp
def _atan2_jvp(point: tuple[Scalar, Scalar], change: tuple[Scalar, Scalar]) -> tuple[Any, Any]:
    y, x = point
    dy, dx = change
    return atan2(y, x), (x * dy - y * dx) * (1 / (x * x + y * y + _TINY))


def sin_cos(angle: Scalar) -> tuple[Scalar, Scalar]:
    """Sine and cosine; in float32, from the half angle's series, which vectorises."""
    if jnp.result_type(angle) != jnp.float32:
        return jnp.sin(angle), jnp.cos(angle)
    half = 0.5 * wrap_angle(angle)
    sine = half * _series(_SINE_SERIES, half * half)
    cosine = _series(_COSINE_SERIES, half * half)
    return 2 * sine * cosine, 1 - 2 * sine * sine


def _series(coefficients: Sequence[float], value: Scalar) -> Scalar:
    """A polynomial by Estrin's scheme, whose chain of operations is shorter than Horner's."""
    if len(coefficients) == 1:
        return coefficients[0]
    pairs = [a + b * value for a, b in zip(coefficients[::2], coefficients[1::2], strict=False)]
    return _series([*pairs, *coefficients[2 * len(pairs) :]], value * value)
