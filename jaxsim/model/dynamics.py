"""The equations of motion of one aircraft, about a body origin that need not be its CG."""

import dataclasses
from collections.abc import Mapping
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxsim.airframe.aircraft import Aircraft, Flow, Loads
from jaxsim.backend.fusion import once
from jaxsim.math.scalars import Scalar, total
from jaxsim.math.trees import add_scaled
from jaxsim.math.vectors import Vec3
from jaxsim.model.assembly import components_of
from jaxsim.model.component import Instant, coefficient_loads, own_loads
from jaxsim.model.condition import Condition
from jaxsim.model.controls import Controls
from jaxsim.model.environment import Environment
from jaxsim.model.gear import Gear
from jaxsim.model.motion import Motion, flow_of, lever_acceleration
from jaxsim.model.turbulence import TurbulenceState, turbulent_motion

Fetched = Mapping[str, Any]


class Response(NamedTuple):
    """How the body answers its loads."""

    specific_force: Vec3  # m/s², body axes, at the body origin
    angular_acceleration: Vec3  # rad/s², body axes


class Dynamics(NamedTuple):
    """An aircraft with its damage and surroundings, as they stand for one step."""

    aircraft: Aircraft
    condition: Condition
    environment: Environment
    wind: Vec3 | None = None  # m/s, north, east, down: the mean wind where the step starts
    turbulence: tuple[Vec3, Vec3] | None = None  # its velocity and rotation, in body axes

    def starting_at(self, motion: Motion, time: Scalar, filters: TurbulenceState) -> "Dynamics":
        """With the air at a step's start. The turbulence is held over the step."""
        world = self.environment
        turbulence = None
        if world.turbulence is not None:
            span = self.aircraft.reference.span
            turbulence = once(turbulent_motion(world.turbulence, filters, motion, span))
        return self._replace(wind=world.mean_wind(motion.position, time), turbulence=turbulence)

    @property
    def on_wheels(self) -> bool:
        return bool(self.aircraft.wheels) and self.environment.runway

    def wind_change(self, motion: Motion, time: Scalar) -> Vec3 | None:
        """How the mean wind differs from the one at the step's start, north, east, down."""
        if not self.environment.wind_varies:
            return None
        here: Any = self.environment.mean_wind(motion.position, time)
        return here - self.wind

    def flow(self, motion: Motion, time: Scalar) -> Flow:
        world = self.environment
        velocity = motion.velocity
        rates = motion.rates
        gusts = None if world.gusts is None else world.gusts.at(time)
        if moving := [x for x in (gusts, self.wind_change(motion, time)) if x is not None]:
            velocity -= motion.in_body_axes(total(moving))
        if self.turbulence is not None:
            velocity -= self.turbulence[0]
            rates -= self.turbulence[1]
        return flow_of(velocity, rates, -motion.position.z, world.density, world.temperature_offset)

    def in_flow(self, motion: Motion, time: Scalar) -> Instant:
        """The start of an `instant`, before any component has been asked."""
        flow = self.flow(motion, time)
        return Instant(self.aircraft, self.condition, time, motion, flow, self.wind)

    def instant(self, motion: Motion, time: Scalar, fetched: Fetched | None = None) -> Instant:
        """Everything that follows from the state, up to the components' outputs."""
        components = components_of(self.aircraft)
        now = self.in_flow(motion, time)
        for component in components:
            now = dataclasses.replace(now, condition=component.adjusted(now))
        if fetched is None:
            fetched = {key: x for each in components for key, x in each.fetch(now).items()}
        now = dataclasses.replace(now, fetched=fetched)
        for component in components:
            now = dataclasses.replace(now, outputs={**now.outputs, **component.outputs(now)})
        return now

    def commands(self, now: Instant, controls: Controls) -> dict[str, Scalar]:
        """What is asked of every input, within its bounds and before any failure."""
        asked = (component.commands(now, controls) for component in components_of(self.aircraft))
        return {name: value for each in asked for name, value in each.items()}

    def _loads(self, now: Instant) -> Loads:
        components = [*components_of(self.aircraft), *([Gear()] if self.on_wheels else [])]
        parts = (of(each, now) for each in components for of in (coefficient_loads, own_loads))
        return reduce(add, (part for part in parts if part is not None))

    def _accelerated(self, now: Instant) -> Response:
        """Newton's and Euler's equations."""
        aircraft = self.aircraft
        condition = now.condition
        rates = now.motion.rates
        loads = once(self._loads(now))
        rotors = [engine.direction * engine.rotor_momentum for engine in aircraft.engines]
        momentum = total([condition.inertia @ rates, *rotors])
        moment_about_cg = loads.moment - condition.cg.cross(loads.force)
        spin_up = once(condition.inverse_inertia @ once(moment_about_cg - rates.cross(momentum)))
        if aircraft.angular_damping is not None:
            spin_up -= rates * aircraft.angular_damping
        at_cg = loads.force * condition.inverse_mass
        return Response(at_cg - lever_acceleration(condition.cg, rates, spin_up), spin_up)

    def _acceleration(self, motion: Motion, velocity: Vec3, response: Response) -> Vec3:
        """Of a velocity's components along the turning body axes."""
        weight = motion.attitude.body_to_world().z * self.environment.gravity
        return response.specific_force + weight - motion.rates.cross(velocity)

    def response(self, now: Instant) -> Response:
        if not self.aircraft.aerodynamics.uses_alpha_rate:
            return self._accelerated(now)
        u, _, w = now.flow.velocity

        def at(alpha_rate: Scalar) -> tuple[Response, Scalar]:
            flow = now.flow._replace(alpha_rate=alpha_rate)
            response = self._accelerated(dataclasses.replace(now, flow=flow))
            change = self._acceleration(now.motion, flow.velocity, response)
            return response, (u * change.z - w * change.x) / (u * u + w * w + 1e-4)

        # The loads make the rate that they depend on. Both are linear, so this solves the loop.
        zero = jnp.zeros_like(now.flow.alpha)
        (response, rate), (per_rate, feedback) = jax.jvp(at, (zero,), (zero + 1,))
        return add_scaled(response, rate / (1 - feedback), per_rate)

    def derivative(self, now: Instant, commands: Mapping[str, Scalar]) -> Motion:
        motion = now.motion
        response = self.response(now)
        travel = motion.attitude.body_to_world() @ motion.velocity
        driven = dataclasses.replace(now, inputs=commands)
        rates = (component.rates(driven) for component in components_of(self.aircraft))
        return Motion(
            position=travel if self.wind is None else travel + self.wind,
            velocity=self._acceleration(motion, motion.velocity, response),
            attitude=motion.attitude.rate(motion.rates),
            rates=response.angular_acceleration,
            components={name: jnp.asarray(x, float) for each in rates for name, x in each.items()},
        )

    def steady_derivative(self, motion: Motion, controls: Controls) -> Motion:
        now = self.instant(motion, 0.0)
        return self.derivative(now, self.commands(now, controls))

    def settled(self, body: Motion, controls: Controls) -> Motion:
        """A rigid body's motion, with each component in turn settled under these controls."""
        components = components_of(self.aircraft)
        states = {each.name: each.initial for part in components for each in part.states}
        now = self.in_flow(body._replace(components=states), 0.0)
        added = len(components) - len(self.aircraft.components)
        for index, component in enumerate(components):
            if index >= added:  # it may read the outputs of those before it
                now = self.instant(now.motion, 0.0)
            now = now.with_states(component.settled(now, controls))
        return now.motion
