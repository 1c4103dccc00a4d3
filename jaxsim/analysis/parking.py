"""The equilibrium of an aircraft that stands on its wheels."""

import jax
import jax.numpy as jnp
from jax import lax

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage
from jaxsim.airframe.mass import mass_properties
from jaxsim.arguments import AIRSPEED, angle, checked
from jaxsim.checks import InputError
from jaxsim.math.rotations import Quaternion
from jaxsim.math.scalars import Scalar
from jaxsim.math.vectors import Vec3
from jaxsim.model.environment import Environment
from jaxsim.model.state import State, make_state


@checked(speed=AIRSPEED, heading=angle(2))
@jax.jit
def park(
    aircraft: Aircraft,
    *,
    speed: Scalar = 0.0,
    heading: Scalar = 0.0,
    damage: Damage | None = None,
    environment: Environment | None = None,
) -> State:
    """On the runway with all its weight on the wheels, rolling at `speed` m/s, engines idle."""
    if len(aircraft.wheels) < 3:
        raise InputError(f"{aircraft.name!r} cannot stand on the ground: give it three wheels")
    world = environment or Environment()
    mass, cg, _ = mass_properties(aircraft, damage)

    def energy(pose: jax.Array) -> Scalar:
        altitude, roll, pitch = pose
        down = Quaternion.from_euler(roll, pitch, 0.0).body_to_world().z
        springs = (
            0.5 * wheel.stiffness * (down.dot(wheel.position) + wheel.radius - altitude) ** 2
            for wheel in aircraft.wheels
        )
        return sum(springs) + mass * world.gravity * (altitude - down.dot(Vec3.of(cg)))

    def newton_step(pose: jax.Array, _: None) -> tuple[jax.Array, None]:
        return pose - jnp.linalg.solve(jax.hessian(energy)(pose), jax.grad(energy)(pose)), None

    height = sum(wheel.position.z + wheel.radius for wheel in aircraft.wheels) / len(
        aircraft.wheels
    )
    (altitude, roll, pitch), _ = lax.scan(newton_step, jnp.array([height, 0, 0]), length=8)
    state = make_state(
        aircraft, airspeed=0.0, altitude=altitude, roll=roll, pitch=pitch, yaw=heading
    )
    travel = Vec3(jnp.cos(heading), jnp.sin(heading), 0.0) * speed
    wind = world.mean_wind(state.position, 0.0)
    return state._replace(
        velocity=state.motion.in_body_axes(travel if wind is None else travel - wind)
    )
