"""What holds where the data or the theory do not: bounded angles, and loads that take energy."""

import math
from typing import NamedTuple

import jax.numpy as jnp

from jaxsim.airframe.aircraft import Flow, Loads
from jaxsim.backend.fusion import once
from jaxsim.math.scalars import Scalar, clip

LEAST_DRAG_SHARE = 0.25  # of the zero-lift drag: what no manoeuvre or damage can take away


class AngleRange(NamedTuple):
    """The flow angles, in rad, over which coefficients mean something."""

    alpha: tuple[float, float]
    beta: tuple[float, float]

    def held_alpha(self, alpha: Scalar) -> Scalar:
        """Held at the ends of the range, and back to 0 as the flow comes round to the tail."""
        low, high = self.alpha
        if high < math.pi:
            alpha = jnp.minimum(alpha, (math.pi - alpha) * max(1, high / (math.pi - high)))
        if low > -math.pi:
            alpha = jnp.maximum(alpha, (-math.pi - alpha) * max(1, -low / (math.pi + low)))
        return clip(alpha, low, high)

    def held_direction(self, cosine: Scalar, sine: Scalar) -> tuple[Scalar, Scalar]:
        """The cosine and sine of `held_alpha`, from those of the angle of attack."""
        low, high = self.alpha
        if not -math.pi / 2 <= low <= 0 <= high <= math.pi / 2:
            return cosine, sine
        least = jnp.where(sine > 0, math.cos(high), math.cos(low))
        return jnp.maximum(jnp.abs(cosine), least), clip(sine, math.sin(low), math.sin(high))


def only_taking_energy(loads: Loads, flow: Flow, least_drag: Scalar, applies: Scalar) -> Loads:
    """With the drag added that makes the loads take at least the power of `least_drag`, in N."""
    power = loads.force.dot(flow.velocity) + loads.moment.dot(flow.rates)
    excess = power + least_drag * flow.airspeed
    drag_per_speed = jnp.where(applies & (excess > 0), excess, 0) / (flow.airspeed * flow.airspeed)
    return loads._replace(force=loads.force - flow.velocity * once(drag_per_speed))
