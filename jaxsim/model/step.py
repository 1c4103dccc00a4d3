"""The step: one aircraft over one interval in which its damage is constant.

Flights, training and the estimator all move the state with `slope_over`. `advance` adds what ends
a flight.
"""

from collections.abc import Callable, Mapping
from functools import reduce

import jax
import jax.numpy as jnp

from jaxsim.airframe.aircraft import Aircraft, Flow
from jaxsim.backend.branching import if_needed
from jaxsim.backend.fusion import once
from jaxsim.math.scalars import Scalar, clip, ratio, total
from jaxsim.math.trees import add_scaled, finite_part, select
from jaxsim.model.assembly import added_components
from jaxsim.model.component import Instant
from jaxsim.model.controls import Controls
from jaxsim.model.dynamics import Dynamics, Fetched
from jaxsim.model.gear import clearance, reach, sinking_too_fast
from jaxsim.model.integrators import Integrator, mean_slope
from jaxsim.model.motion import Motion
from jaxsim.model.state import State, Status
from jaxsim.model.turbulence import advance_filters, white_noise

# Past these a flight has diverged. Stopping it here, before float32 overflows, is what keeps
# NaN out of the gradients that it shares with the rest of a batch.
_SPEED_LIMIT = 5000.0  # m/s
_RATE_LIMIT = 200.0  # rad/s
STILL_AIR = 1.0  # m/s: below it, flow angles mean nothing


def is_sane(motion: Motion) -> Scalar:
    bounded = motion.velocity.dot(motion.velocity) < _SPEED_LIMIT**2
    bounded &= motion.rates.dot(motion.rates) < _RATE_LIMIT**2
    return bounded & jnp.isfinite(total(jax.tree.leaves(motion)))


def outside_range(aircraft: Aircraft, flow: Flow) -> Scalar:
    outside = (
        (getattr(flow, name) < low) | (getattr(flow, name) > high)
        for name, (low, high) in aircraft.valid_range.items()
    )
    return reduce(jnp.logical_or, outside) & (flow.airspeed > STILL_AIR)


def slope_over(
    dynamics: Dynamics,
    integrator: Integrator,
    start: tuple[Motion, Scalar],
    duration: Scalar,
    fetched: Fetched,
    commands: Callable[[Instant], Mapping[str, Scalar]],
    imposed: Mapping[str, tuple[Scalar, Scalar]] | None = None,
) -> Motion:
    """The state's mean rate of change, from a motion and its time.

    `imposed` says of a state whether its rate is given instead, as by a log, and gives that rate.
    """

    def derivative(motion: Motion, time: Scalar) -> Motion:
        now = dynamics.instant(motion, time, fetched)
        rates = dynamics.derivative(now, commands(now))
        own = rates.components
        given = {name: jnp.where(*each, own[name]) for name, each in (imposed or {}).items()}
        return rates._replace(components=own | given)

    return mean_slope(integrator, derivative, *start, duration)


def _fraction_above_ground(dynamics: Dynamics, start: Instant, after: Motion) -> Scalar:
    """How much of the interval is flown before a crash: 1 if there is none."""
    aircraft = dynamics.aircraft
    before = start.motion
    altitudes = [-before.position.z, -after.position.z]

    def clearances() -> list[Scalar]:
        velocity = start.ground_velocity
        downs = once([motion.attitude.body_to_world().z for motion in (before, after)])
        too_fast = [sinking_too_fast(w, downs[0], velocity, before.rates) for w in aircraft.wheels]
        return [clearance(start, *pose, too_fast) for pose in zip(altitudes, downs, strict=True)]

    first, last = altitudes
    if dynamics.on_wheels:
        first, last = if_needed(last < reach(start), clearances, altitudes)
    return jnp.where(last < 0, clip(ratio(first, jnp.maximum(first - last, 0)), 0.0, 1 - 1e-6), 1)


def _tidied(dynamics: Dynamics, motion: Motion, time: Scalar, moved: Scalar) -> Motion:
    """A unit quaternion, states within their bounds, and the velocity against the wind here."""
    states = dict(motion.components)
    for component in added_components(dynamics.aircraft):
        states |= {x.name: clip(states[x.name], x.low, x.high) for x in component.states}
    attitude = select(moved, motion.attitude.normalised(), motion.attitude)
    motion = motion._replace(attitude=attitude, components=states)
    if (change := dynamics.wind_change(motion, time)) is not None:
        motion = motion._replace(velocity=motion.velocity - motion.in_body_axes(change))
    return motion


def flagged(dynamics: Dynamics, now: Instant, state: State, active: Scalar = True) -> State:
    """The state with a note of any trouble that it is in: out of range, stalled, or over."""
    flow = now.flow
    low, high = now.condition.stall
    stalled = ((flow.alpha < low) | (flow.alpha > high)) & (flow.airspeed > STILL_AIR)
    if dynamics.on_wheels:
        stalled &= flow.altitude > reach(now)
    inverted = now.motion.attitude.body_to_world().z.z < 0

    def first_time(since: Scalar, holds: Scalar) -> Scalar:
        return jnp.where(active & holds & (since < 0), jax.lax.stop_gradient(now.time), since)

    return state._replace(
        out_of_range=jnp.where(active & outside_range(now.aircraft, flow), 1, state.out_of_range),
        stall_time=first_time(state.stall_time, stalled),
        departure_time=first_time(state.departure_time, inverted),
    )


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
    controls, finite_controls = finite_part(controls)
    start = dynamics.instant(state.motion, state.time)
    slope = slope_over(
        dynamics,
        integrator,
        (state.motion, state.time),
        duration,
        start.fetched,
        lambda now: dynamics.commands(now, controls),
    )
    reached = add_scaled(state.motion, duration, slope)

    sound = finite_controls & dynamics.condition.possible & is_sane(reached)
    if (damping := dynamics.condition.fastest_damping) is not None:
        damping *= start.flow.density * start.flow.airspeed
        sound &= duration * damping < integrator.stability_limit
    sound = once(sound)
    flown = once(_fraction_above_ground(dynamics, start, reached))
    time = end_time - (1 - flown) * duration
    end = _tidied(dynamics, add_scaled(state.motion, flown * duration, slope), time, duration > 0)

    active = wanted & state.flying
    outcome = jnp.where(flown < 1, Status.HIT_GROUND.value, Status.FLYING.value)
    outcome = jnp.where(sound, outcome, Status.NOT_FINITE.value)
    moved = select(active & sound, state._replace(time=time, **end._asdict()), state)
    moved = moved._replace(status=jnp.where(active, outcome, state.status))
    return flagged(dynamics, start, moved, active)


def advance_turbulence(dynamics: Dynamics, state: State, step: Scalar, distance: Scalar) -> State:
    """The state with its turbulence `distance` metres further on, at a step of the clock."""
    turbulence = dynamics.environment.turbulence
    if turbulence is None:
        return state
    span = dynamics.aircraft.reference.span
    noise = white_noise(turbulence, step)
    altitude = -state.position.z
    filters = advance_filters(turbulence, state.turbulence, noise, altitude, distance, span)
    return state._replace(turbulence=filters)
