"""One aircraft over one interval in which its damage and commands are constant."""

from functools import reduce

import jax
import jax.numpy as jnp

from jaxsim.airframe.aircraft import Aircraft, Flow
from jaxsim.backend.fusion import once
from jaxsim.flight.integrators import Integrator, mean_slope
from jaxsim.flight.state import State, Status
from jaxsim.math.scalars import Scalar, clip, ratio, total
from jaxsim.math.trees import add_scaled, finite_part, select
from jaxsim.model.controls import Controls
from jaxsim.model.dynamics import Dynamics, Motion
from jaxsim.model.ground import clearance, sinking_too_fast, when_near, within_reach
from jaxsim.model.wind import advance_eddies, white_noise

# Past these a flight has diverged. Stopping it here, before float32 overflows, is what keeps
# NaN out of the gradients that it shares with the rest of a batch.
_SPEED_LIMIT = 5000.0  # m/s
_RATE_LIMIT = 200.0  # rad/s
_STILL_AIR = 1.0  # m/s: below it, flow angles mean nothing


def is_sane(motion: Motion) -> Scalar:
    bounded = motion.velocity.dot(motion.velocity) < _SPEED_LIMIT**2
    bounded &= motion.rates.dot(motion.rates) < _RATE_LIMIT**2
    return bounded & jnp.isfinite(total(jax.tree.leaves(motion)))


def outside_range(aircraft: Aircraft, flow: Flow) -> Scalar:
    outside = (
        (getattr(flow, name) < low) | (getattr(flow, name) > high)
        for name, (low, high) in aircraft.valid_range.items()
    )
    return reduce(jnp.logical_or, outside) & (flow.airspeed > _STILL_AIR)


def _fraction_above_ground(dynamics: Dynamics, before: Motion, after: Motion) -> Scalar:
    """How much of the interval is flown before a crash: 1 if there is none."""
    aircraft, altitudes = dynamics.aircraft, [-before.position.z, -after.position.z]

    def clearances() -> list[Scalar]:
        velocity = dynamics.ground_velocity(before)
        downs = once([motion.attitude.body_to_world().z for motion in (before, after)])
        too_fast = [sinking_too_fast(w, downs[0], velocity, before.rates) for w in aircraft.wheels]
        return [clearance(aircraft, *pose, too_fast) for pose in zip(altitudes, downs, strict=True)]

    start, end = altitudes
    if dynamics.on_wheels:
        start, end = when_near(within_reach(aircraft, end), clearances, altitudes)
    return jnp.where(end < 0, clip(ratio(start, jnp.maximum(start - end, 0)), 0.0, 1 - 1e-6), 1)


def advance(
    dynamics: Dynamics,
    integrator: Integrator,
    state: State,
    controls: Controls,
    duration: Scalar,
    end_time: Scalar,
    wanted: Scalar,
) -> State:
    """The state at `end_time`, `duration` later; unchanged if not `wanted` or no longer flying."""
    start, dynamics = state.motion, dynamics.stirred_at(-state.position.z)
    controls, finite_controls = finite_part(controls)
    flow = dynamics.flow(start, state.time)
    fetched = dynamics.fetch(start, flow)

    def derivative(motion: Motion, time: Scalar) -> Motion:
        return dynamics.derivative(motion, time, controls, fetched)

    slope = mean_slope(integrator, derivative, start, state.time, duration)
    reached = add_scaled(start, duration, slope)
    sound = finite_controls & dynamics.condition.possible & is_sane(reached)
    if (damping := dynamics.condition.fastest_damping) is not None:
        sound &= duration * damping * flow.density * flow.airspeed < integrator.stability_limit
    sound = once(sound)
    flown = once(_fraction_above_ground(dynamics, start, reached))
    end = add_scaled(start, flown * duration, slope)
    end = end._replace(attitude=end.attitude.normalised())

    active = wanted & state.flying
    outcome = jnp.where(flown < 1, Status.HIT_GROUND.value, Status.FLYING.value)
    outcome = jnp.where(sound, outcome, Status.NOT_FINITE.value)
    moved = state._replace(time=end_time - (1 - flown) * duration, **end._asdict())
    return select(active & sound, moved, state)._replace(
        status=jnp.where(active, outcome, state.status),
        out_of_range=jnp.where(
            active & outside_range(dynamics.aircraft, flow), 1, state.out_of_range
        ),
    )


def stirred(dynamics: Dynamics, state: State, step: Scalar, distance: Scalar) -> State:
    """The state with its turbulence `distance` metres further on, at a step of the clock."""
    turbulence, span = dynamics.environment.turbulence, dynamics.aircraft.reference.span
    if turbulence is None:
        return state
    noise = white_noise(turbulence, step)
    eddies = advance_eddies(turbulence, state.eddies, noise, -state.position.z, distance, span)
    return state._replace(eddies=eddies)
