"""Explicit Runge-Kutta methods in which each stage needs only the one before it."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim.backend.fusion import once, short_scan
from jaxsim.math.scalars import Scalar
from jaxsim.math.trees import add_scaled
from jaxsim.model.motion import Motion


class Integrator(NamedTuple):
    nodes: tuple[float, ...]  # where in the step each stage looks
    weights: tuple[float, ...]
    stability_limit: float  # the longest step, in time constants, over which a lag still decays


INTEGRATORS = {
    "euler": Integrator((0.0,), (1.0,), 2.0),
    "rk4": Integrator((0.0, 0.5, 0.5, 1.0), (1 / 6, 1 / 3, 1 / 3, 1 / 6), 2.785),
}


def mean_slope(
    integrator: Integrator,
    derivative: Callable[[Motion, Scalar], Motion],
    motion: Motion,
    time: Scalar,
    duration: Scalar,
) -> Motion:
    if len(integrator.nodes) == 1:
        return derivative(motion, time)

    def stage(
        carry: tuple[Motion, Motion], row: tuple[Scalar, Scalar]
    ) -> tuple[tuple[Motion, Motion], None]:
        previous, mean = carry
        ahead, weight = once((row[0] * duration, row[1]))
        slope = once(derivative(once(add_scaled(motion, ahead, previous)), time + ahead))
        return (slope, add_scaled(mean, weight, slope)), None

    zero = jax.tree.map(jnp.zeros_like, motion)
    rows = (np.array(integrator.nodes), np.array(integrator.weights))
    # A gradient redoes each stage: that is cheaper than storing its hundreds of intermediates.
    return short_scan(jax.checkpoint(stage, prevent_cse=False), (zero, zero), rows)[1]
