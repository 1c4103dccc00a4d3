"""Steady flight as equations: the unknowns, their bounds, and the accelerations left over."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim.airframe.aircraft import Aircraft, Surface
from jaxsim.backend.fusion import once
from jaxsim.math.roots import Attempts
from jaxsim.math.rotations import Quaternion
from jaxsim.math.scalars import Scalar, atan2, root, sin_cos, total
from jaxsim.math.vectors import Vec3
from jaxsim.model.assembly import powerplants
from jaxsim.model.atmosphere import GRAVITY
from jaxsim.model.controls import STICK_AXES, Controls
from jaxsim.model.dynamics import Dynamics
from jaxsim.model.motion import Motion, body_velocity
from jaxsim.model.state import body_motion

LATERAL_CHOICES = ("auto", "zero_sideslip", "wings_level")
FLIGHT_UNKNOWNS = ("alpha", "beta", "roll", "climb_angle")
_FLIGHT_SCALES = (0.2, 0.2, 0.5, 0.5)
_STARTING_ALPHAS = (0.05, 0.3, 0.65)  # rad: cruise, slow flight, beyond the stall
_SCATTERED_STARTS = 32
_STEEPEST = math.radians(85)


class Request(NamedTuple):
    """The steady flight asked for."""

    airspeed: Scalar  # m/s
    altitude: Scalar  # m
    heading: Scalar  # rad, of the nose
    climb_angle: Scalar  # rad, through the air; ignored if a throttle is given
    throttle: Scalar | None
    turn_rate: Scalar  # rad/s, of the heading
    load_factor: Scalar  # beyond 1, it bends the path upward
    surfaces: dict[str, Scalar]  # rad: commands that the trim must leave alone
    inputs: dict[str, Scalar]  # likewise, of added components


class Balance(NamedTuple):
    dynamics: Dynamics
    request: Request

    @property
    def aircraft(self) -> Aircraft:
        return self.dynamics.aircraft

    @property
    def moving(self) -> list[Surface]:
        """The surfaces that the trim may move: those that the pilot can."""
        return [
            s for s in self.aircraft.surfaces if s.mixer and s.name not in self.request.surfaces
        ]

    @property
    def throttles(self) -> list[str]:
        return [plant.throttle for plant in powerplants(self.aircraft)] or ["throttle"]

    @property
    def names(self) -> tuple[str, ...]:
        return (*FLIGHT_UNKNOWNS, *self.throttles, *(surface.name for surface in self.moving))

    @property
    def scales(self) -> jax.Array:
        travels = (0.5 * (surface.high - surface.low) for surface in self.moving)
        return jnp.array([*_FLIGHT_SCALES, *[1.0] * len(self.throttles), *travels])

    def bounds(self) -> tuple[jax.Array, jax.Array]:
        """Of the scaled unknowns."""
        valid = self.aircraft.valid_range
        pairs = [
            valid.get("alpha", (-math.pi / 6, math.pi / 3)),
            valid.get("beta", (-math.pi / 6, math.pi / 6)),
            (-_STEEPEST, _STEEPEST),
            (-_STEEPEST, _STEEPEST),
            *[(0.0, 1.0)] * len(self.throttles),
            *((surface.low, surface.high) for surface in self.moving),
        ]
        low, high = jnp.array(pairs).T / self.scales
        return low, high

    def attempts(self, lateral: str) -> Attempts:
        """From each start: the pilot's controls, sideslip too, each surface alone, each engine too.

        If all of that fails, scattered starts with everything free.
        """
        request = self.request
        unit = jnp.eye(len(self.names))
        along = dict(zip(self.names, unit, strict=True))
        engines = [along[name] for name in self.throttles]
        free = total(engines) if request.throttle is None else along["climb_angle"]
        basic = [along["alpha"], free, along["beta" if lateral == "wings_level" else "roll"]]
        mixed = [(surface.mixer, along[surface.name]) for surface in self.moving]
        mixed += [(x.engine.mixer, along[x.throttle]) for x in powerplants(self.aircraft)]
        sticks = [
            sum((mixer[axis] * own for mixer, own in mixed if axis in mixer), 0 * unit[0])
            / self.scales
            for axis in STICK_AXES
        ]
        sideslip = [along["beta"]] if lateral == "auto" else []
        stages = [basic + sticks, *([basic + sideslip + sticks] if sideslip else [])]
        stages.append(basic + sideslip + [along[surface.name] for surface in self.moving])
        if len(engines) > 1:  # their mean stays, since it may be given
            stages.append(stages[-1] + [own - total(engines) / len(engines) for own in engines])
        width = max(map(len, stages))
        directions = jnp.array([stage + [0 * unit[0]] * (width - len(stage)) for stage in stages])
        directions = directions.transpose(0, 2, 1)

        bank = jnp.arctan(request.airspeed * request.turn_rate / GRAVITY) * (
            lateral != "wings_level"
        )
        throttle = 0.4 if request.throttle is None else request.throttle
        rest = [
            0.0,
            bank,
            request.climb_angle,
            *[throttle] * len(engines),
            *[0.0] * len(self.moving),
        ]
        starts = jnp.array([[alpha, *rest] for alpha in _STARTING_ALPHAS]) / self.scales
        ordered = Attempts(
            start=jnp.repeat(starts, len(stages), 0),
            continues=jnp.asarray(np.tile(np.arange(len(stages)) > 0, len(starts))),
            directions=jnp.tile(directions, (len(starts), 1, 1)),
        )
        scattered = self._scattered(starts[0], directions[-1])
        return jax.tree.map(lambda *parts: jnp.concatenate(parts), ordered, scattered)

    def _scattered(self, start: jax.Array, directions: jax.Array) -> Attempts:
        """Starts all over the bounds, mild sideslips and banks first: the same ones every time."""
        low, high = self.bounds()
        count = _SCATTERED_STARTS
        points = low + (high - low) * np.random.default_rng(0).uniform(size=(count, len(start)))
        reach = np.ones((count, len(start)))
        reach[:, :3] = np.linspace([0.6, 0.3, 0.2], [1, 1, 0.8], count)
        free = directions.any(-1)
        if self.request.throttle is not None:
            free &= ~np.isin(self.names, self.throttles)
        return Attempts(
            start=jnp.where(free, points * reach, start),
            continues=jnp.zeros(count, bool),
            directions=jnp.broadcast_to(directions, (count, *directions.shape)),
        )

    def _controls(self, values: dict[str, Scalar]) -> Controls:
        request = self.request
        throttle = request.throttle
        if throttle is None:
            throttle = total([values[name] for name in self.throttles]) / len(self.throttles)
        plants = (plant for plant in powerplants(self.aircraft) if not plant.alone)
        engines = {plant.engine.name: values[plant.throttle] - throttle for plant in plants}
        moved = {surface.name: values[surface.name] for surface in self.moving}
        return Controls(throttle, moved | request.surfaces, engines, request.inputs)

    def flight(self, scaled: jax.Array) -> tuple[Motion, Controls]:
        """The motion and controls that the unknowns stand for, every lag settled."""
        request = self.request
        dynamics = self.dynamics
        values = dict(zip(self.names, scaled * self.scales, strict=True))
        alpha, beta, roll, climb_angle = (values[name] for name in FLIGHT_UNKNOWNS)
        if request.throttle is None:
            climb_angle = request.climb_angle
        controls = self._controls(values)

        # The pitch at which the velocity climbs at that angle: a·sin θ − b·cos θ = sin γ.
        a, sideways, below = body_velocity(1.0, alpha, beta)
        sin_roll, cos_roll = sin_cos(roll)
        rise, _ = sin_cos(climb_angle)
        b = sideways * sin_roll + below * cos_roll
        pitch = once(atan2(b, a) + atan2(rise, root(jnp.maximum(a * a + b * b - rise * rise, 0))))
        down = Quaternion.from_euler(roll, pitch, 0.0).body_to_world().z
        pull = (request.load_factor - 1) * dynamics.environment.gravity / request.airspeed
        rates = down * request.turn_rate + Vec3(0.0, cos_roll, -sin_roll) * pull

        position = Vec3(0.0, 0.0, -request.altitude)
        air_data = (request.airspeed, alpha, beta)
        body = body_motion(position, air_data, (roll, pitch, request.heading), rates)
        return once(dynamics.settled(body, controls)), controls

    @property
    def weights(self) -> jax.Array:
        """They turn each acceleration into g: an angular one at its radius of gyration."""
        radii = jnp.sqrt(jnp.diag(self.aircraft.inertia) / self.aircraft.mass)
        return jnp.concatenate([jnp.ones(3), radii]) / GRAVITY

    def residual(self, scaled: jax.Array) -> jax.Array:
        motion, controls = self.flight(scaled)
        change = self.dynamics.steady_derivative(motion, controls)
        return jnp.array([*change.velocity, *change.rates]) * self.weights
