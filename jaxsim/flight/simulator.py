"""One aircraft for a loop in plain Python, where each array passed costs as much as a step."""

import dataclasses
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage
from jaxsim.airframe.events import Events
from jaxsim.arguments import checked, random_key
from jaxsim.backend.fusion import as_one_kernel
from jaxsim.backend.packing import Packing
from jaxsim.checks import InputError, require_known
from jaxsim.flight.course import Course
from jaxsim.flight.loop import Inputs, set_out
from jaxsim.flight.rollout import (
    MOST_STEPS,
    gathered,
    require_one_aircraft,
    require_stable_step,
    require_steps,
    sensors_in_loop,
)
from jaxsim.math.scalars import Scalar
from jaxsim.math.trees import in_working_precision
from jaxsim.model.assembly import as_controls, as_inputs
from jaxsim.model.channels import Channels
from jaxsim.model.controls import Controls, require_controls
from jaxsim.model.environment import Environment
from jaxsim.model.integrators import INTEGRATORS
from jaxsim.model.sensors import SensorMemory
from jaxsim.model.state import State


class _Carried(NamedTuple):
    state: State
    steps: Scalar  # flown since the start
    sensors: SensorMemory | None


@dataclasses.dataclass
class _Program:
    """A step for one form of events. Its vector holds the channels, the rest, then the inputs."""

    names: tuple[str, ...]
    segments: Packing
    carried: Packing
    steps: dict[tuple[str, ...], Callable[..., jax.Array]]  # by the names of the inputs


class Simulator:
    """Each call of `step` flies `steps` steps of `dt`, and returns the channels as floats.

    The other options are those of `rollout`. With `sensors`, the channels are their readings.
    """

    @checked(key=random_key)
    def __init__(
        self,
        aircraft: Aircraft,
        state: State,
        *,
        dt: float = 0.01,
        steps: int = 1,
        damage: Damage | None = None,
        events: Events | None = None,
        environment: Environment | None = None,
        sensors: Mapping[str, Any] | None = None,
        key: jax.Array | None = None,
        integrator: str = "rk4",
        channels: Sequence[str] | None = None,
    ) -> None:
        require_stable_step(aircraft, dt, integrator)
        require_steps("steps", steps)
        self.aircraft = aircraft
        self.inputs = tuple(as_inputs(aircraft, Controls(0.0, {})))
        self._dt = float(dt)
        self._steps = int(steps)
        self._environment = environment
        self._sensors = sensors_in_loop(aircraft, sensors, self._dt * steps, key)
        self._integrator = integrator
        self._chosen = (channels,) if isinstance(channels, str) else channels
        self._programs: dict[Any, _Program] = {}
        self._start = jax.jit(self._started)
        self.reset(state, damage=damage, events=events)

    @checked()
    def reset(
        self, state: State, *, damage: Damage | None = None, events: Events | None = None
    ) -> dict[str, float]:
        """Start again, from a state at any time."""
        world: Any = {"damage": damage, "events": events, "environment": self._environment}
        inputs = gathered(self.aircraft, state, Controls(0.0, {}), self._dt, **world)
        require_one_aircraft(inputs)
        self._course, carried, channels = jax.device_get(self._start(inputs))
        segments = self._course.segments
        form = (jax.tree.structure(segments), *map(np.shape, jax.tree.leaves(segments)))
        fresh = _Program(tuple(channels), Packing(segments), Packing(carried), {})
        self._program = self._programs.setdefault(form, fresh)
        self._segments = jax.device_put(self._program.segments.pack(segments, np))
        (rest,) = self._program.carried.pack(carried, np)
        self._vector = np.concatenate([[*channels.values()], rest])
        self._calls_left = MOST_STEPS // self._steps
        return self.channels

    @property
    def channels(self) -> dict[str, float]:
        return dict(zip(self._program.names, self._vector.tolist(), strict=False))

    @property
    def state(self) -> State:
        return self._ended()[0]

    @property
    def damage(self) -> Damage:
        return self._ended()[1]

    def vector(self, controls: Controls) -> np.ndarray:
        """Controls in the order of `inputs`."""
        named = self._named(controls)
        if scheduled := named.keys() - set(self.inputs):
            raise InputError(f"{min(scheduled)} has a schedule, and no entry: give step Controls")
        return np.array([*named.values()], float)

    def step(self, controls: Controls | Sequence[float] | np.ndarray) -> dict[str, float]:
        """Hold these controls, or this vector of `inputs`, for one call."""
        names = self.inputs
        values: Any = controls
        if isinstance(controls, Controls):
            named = self._named(controls)
            names = tuple(named)
            values = [*named.values()]
        try:
            vector = np.concatenate((self._vector, values), dtype=self._vector.dtype)
        except (TypeError, ValueError):
            vector = self._vector[:0]
        if len(vector) != len(self._vector) + len(names):
            raise InputError(f"step takes Controls, or one number for each of {', '.join(names)}")
        if not self._calls_left:
            raise InputError(f"a flight has at most {MOST_STEPS} steps: reset it, to a time of 0")
        compiled = self._program.steps.get(names) or self._compiled(names)
        self._vector = np.asarray(compiled(vector, self._segments))
        self._calls_left -= 1
        return self.channels

    def _named(self, controls: Controls) -> dict[str, Scalar]:
        require_controls(self.aircraft, controls)
        return as_inputs(self.aircraft, controls)

    def _ended(self) -> tuple[State, Damage]:
        carried = self._program.carried.unpack((self._vector[len(self._program.names) :],))
        return _ended_at(self._course, carried.state)

    def _started(self, inputs: Inputs) -> tuple[Course, _Carried, Channels]:
        inputs = in_working_precision(inputs)
        course, state = set_out(self._dt, self._integrator, inputs, MOST_STEPS)
        # Nothing is commanded before the first call.
        channels = course.channels(state, Controls(0.0, {}))
        memory = None
        if self._sensors is not None:
            can_fail = course.timeline.sensor_faults() is not None
            memory = self._sensors.initial_memory(channels, can_fail)
        memory, channels = self._shown(course, memory, channels)
        carried = jax.tree.map(lambda x: jnp.asarray(x, float), _Carried(state, 0.0, memory))
        return course, carried, channels

    def _shown(self, course: Course, memory: Any, truth: Channels) -> tuple[Any, Channels]:
        if self._sensors is not None:
            faults = course.timeline.sensor_faults()
            memory, readings = self._sensors.step(memory, truth, self._dt * self._steps, faults)
            truth = truth | readings
        for name in self._chosen or ():
            require_known("channel", name, truth)
        return memory, OrderedDict((x, jnp.asarray(truth[x], float)) for x in self._chosen or truth)

    def _compiled(self, names: tuple[str, ...]) -> Callable[..., jax.Array]:
        program = self._program
        fixed = self._course._replace(dt=self._dt)
        size = len(self._vector)

        def step(vector: jax.Array, segments: Any) -> jax.Array:
            def flown(last: jax.Array) -> jax.Array:
                course = jax.tree.map(jnp.asarray, fixed)
                course = course._replace(segments=program.segments.unpack(segments))
                state, steps, memory = program.carried.unpack((last[len(program.names) :],))
                controls = as_controls(self.aircraft, dict(zip(names, vector[size:], strict=True)))
                integrator = INTEGRATORS[self._integrator]
                first = steps.astype(jnp.int32)
                state = course.steps(integrator, state, controls, first, self._steps)
                memory, channels = self._shown(course, memory, course.channels(state, controls))
                (rest,) = program.carried.pack(_Carried(state, steps + self._steps, memory))
                return jnp.concatenate([jnp.stack([*channels.values()]), rest])

            return as_one_kernel(flown, vector[:size], vector[0])

        program.steps[names] = jax.jit(step)
        return program.steps[names]


_ended_at = jax.jit(Course.ended_at)
