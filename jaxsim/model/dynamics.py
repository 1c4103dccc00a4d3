"""The equations of motion of one aircraft, about a body origin that need not be its CG."""

from typing import Any, NamedTuple

import jax.numpy as jnp

from jaxsim.airframe.aircraft import Aircraft, Flow, Loads
from jaxsim.backend.fusion import once
from jaxsim.math.rotations import Quaternion
from jaxsim.math.scalars import Scalar, atan2, root, total
from jaxsim.math.tables import Cell
from jaxsim.math.vectors import Vec3
from jaxsim.model import actuators, engines
from jaxsim.model.atmosphere import atmosphere
from jaxsim.model.condition import Condition, effective_deflections
from jaxsim.model.controls import Controls
from jaxsim.model.environment import Environment
from jaxsim.model.ground import wheel_loads, when_near, within_reach
from jaxsim.model.wind import Eddies, gust_velocity, turbulent_motion


class Motion(NamedTuple):
    """The part of the state that is integrated; see `State` for units and frames."""

    position: Vec3
    velocity: Vec3
    attitude: Quaternion
    rates: Vec3
    surfaces: dict[str, Scalar]
    power: tuple[Scalar, ...]
    lagged_alpha: dict[str, Scalar]


class Fetched(NamedTuple):
    aerodynamics: Any
    thrust: tuple[Cell, ...]


class Response(NamedTuple):
    """How the body answers its loads."""

    specific_force: Vec3  # m/s², body axes, at the body origin
    angular_acceleration: Vec3  # rad/s², body axes
    thrust: tuple[Scalar, ...]  # N, per engine


def flow_of(velocity: Vec3, rates: Vec3, altitude: Scalar, density: Scalar | None = None) -> Flow:
    """The flow for a velocity and rates relative to the air."""
    air, (u, v, w) = atmosphere(altitude), velocity
    airspeed = velocity.norm()
    return Flow(
        velocity=velocity,
        rates=rates,
        airspeed=airspeed,
        alpha=once(atan2(w, u)),
        beta=once(atan2(v, root(u * u + w * w))),
        mach=airspeed / air.speed_of_sound,
        altitude=altitude,
        density=air.density if density is None else density,
        pressure=air.pressure,
    )


class Dynamics(NamedTuple):
    """An aircraft with its damage and surroundings, as they stand for one step."""

    aircraft: Aircraft
    condition: Condition
    environment: Environment
    eddies: Eddies | None = None
    stirring: tuple[Vec3, Vec3] | None = None  # the eddies' velocity and rotation, once worked out

    def stirred_at(self, altitude: Scalar) -> "Dynamics":
        """With the turbulence's scales fixed at an altitude: in one step they hardly change."""
        turbulence, span = self.environment.turbulence, self.aircraft.reference.span
        if turbulence is None or self.eddies is None or self.stirring is not None:
            return self
        stirring = turbulent_motion(turbulence, self.eddies, altitude, span)
        return self._replace(stirring=once(stirring))

    @property
    def on_wheels(self) -> bool:
        return bool(self.aircraft.wheels) and self.environment.runway

    def flow(self, motion: Motion, time: Scalar) -> Flow:
        world, altitude = self.environment, -motion.position.z
        velocity, rates = motion.velocity, motion.rates
        if world.gusts is not None:
            to_body = motion.attitude.body_to_world().transposed()
            velocity -= to_body @ gust_velocity(world.gusts, time)
        if stirring := self.stirred_at(altitude).stirring:
            velocity, rates = velocity - stirring[0], rates - stirring[1]
        return flow_of(velocity, rates, altitude, world.density)

    def ground_velocity(self, motion: Motion) -> Vec3:
        """m/s, body axes."""
        if self.environment.wind is None:
            return motion.velocity
        to_body = motion.attitude.body_to_world().transposed()
        return motion.velocity + to_body @ self.environment.wind

    def fetch(self, motion: Motion, flow: Flow) -> Fetched:
        deflections = effective_deflections(self.condition, motion.surfaces)
        running = zip(self.aircraft.engines, motion.power, strict=True)
        return Fetched(
            self.aircraft.aerodynamics.fetch(flow, deflections),
            tuple(engines.fetch_thrust(engine, power, flow) for engine, power in running),
        )

    def _ground_loads(self, motion: Motion) -> Loads:
        altitude = -motion.position.z

        def on_wheels() -> Loads:
            to_world, velocity = motion.attitude.body_to_world(), self.ground_velocity(motion)
            return wheel_loads(self.aircraft.wheels, altitude, to_world, velocity, motion.rates)

        zero = Vec3(*[jnp.zeros_like(altitude)] * 3)
        return when_near(within_reach(self.aircraft, altitude), on_wheels, Loads(zero, zero))

    def response(self, motion: Motion, flow: Flow, fetched: Fetched) -> Response:
        aircraft, condition, rates = self.aircraft, self.condition, motion.rates
        deflections = effective_deflections(condition, motion.surfaces)
        loads = aircraft.aerodynamics.loads(
            aircraft, condition.aerodynamics, fetched.aerodynamics, flow, deflections
        )
        thrust = tuple(
            factor * engines.healthy_thrust(engine, cell, power, flow)
            for engine, factor, cell, power in zip(
                aircraft.engines,
                condition.thrust_factors,
                fetched.thrust,
                motion.power,
                strict=True,
            )
        )
        for engine, force in zip(aircraft.engines, thrust, strict=True):
            loads += Loads.at(engine.position, engine.direction * force)
        if self.on_wheels:
            loads += self._ground_loads(motion)

        loads = once(loads)
        rotors = [engine.direction * engine.rotor_momentum for engine in aircraft.engines]
        momentum = total([condition.inertia @ rates, *rotors])
        moment_about_cg = loads.moment - condition.cg.cross(loads.force)
        spin_up = once(condition.inverse_inertia @ once(moment_about_cg - rates.cross(momentum)))
        if aircraft.angular_damping is not None:
            spin_up -= rates * aircraft.angular_damping
        at_cg = loads.force * condition.inverse_mass
        return Response(at_cg - lever_acceleration(condition.cg, rates, spin_up), spin_up, thrust)

    def commands(self, motion: Motion, flow: Flow, controls: Controls) -> dict[str, Scalar]:
        return {
            surface.name: actuators.command(surface, controls, flow, motion.lagged_alpha)
            for surface in self.aircraft.surfaces
        }

    def derivative(
        self, motion: Motion, time: Scalar, controls: Controls, fetched: Fetched | None = None
    ) -> Motion:
        aircraft, world, flow = self.aircraft, self.environment, self.flow(motion, time)
        response = self.response(motion, flow, fetched or self.fetch(motion, flow))
        to_world = motion.attitude.body_to_world()
        travel = to_world @ motion.velocity
        acceleration = response.specific_force + to_world.z * world.gravity

        surface_rates, lag_rates = {}, {}
        commands = self.commands(motion, flow, controls)
        for surface in aircraft.surfaces:
            name, angle = surface.name, motion.surfaces[surface.name]
            target = actuators.failed_command(self.condition.failures[name], commands[name], angle)
            surface_rates[name] = actuators.surface_rate(surface, target, angle)
            if surface.schedule is not None:
                lag_rates[name] = (flow.alpha - motion.lagged_alpha[name]) / surface.schedule.lag
        return Motion(
            position=travel if world.wind is None else travel + world.wind,
            velocity=acceleration - motion.rates.cross(motion.velocity),
            attitude=motion.attitude.rate(motion.rates),
            rates=response.angular_acceleration,
            surfaces=surface_rates,
            power=tuple(
                engines.power_rate(
                    engine, engines.commanded_power(engine, controls.throttle), power
                )
                for engine, power in zip(aircraft.engines, motion.power, strict=True)
            ),
            lagged_alpha=lag_rates,
        )


def lever_acceleration(arm: Vec3, rates: Vec3, angular_acceleration: Vec3) -> Vec3:
    """How much more a point of a rigid body accelerates than the point that `arm` starts from."""
    return angular_acceleration.cross(arm) + rates.cross(rates.cross(arm))
