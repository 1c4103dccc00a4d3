"""The simulator as the estimator sees it: one step from every node at once, and its derivatives.

Time is the batch axis, spread over all devices, and the derivatives are taken one direction after
another, so one compiled program serves every log length and every choice of parameters. It runs in
float32 and returns changes of state, which the estimator adds up in float64.
"""

import itertools
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, PartitionSpec

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.backend.tiles import on_host
from jaxsim.estimate.record import Inputs, output_names
from jaxsim.math.rotations import Quaternion
from jaxsim.math.scalars import Scalar, clip
from jaxsim.math.tables import table_leaves
from jaxsim.math.trees import interpolated, row
from jaxsim.math.vectors import Vec3
from jaxsim.model.assembly import input_variables, state_variables
from jaxsim.model.channels import state_channels
from jaxsim.model.component import Instant
from jaxsim.model.condition import Condition, condition_of
from jaxsim.model.controls import Controls
from jaxsim.model.dynamics import Dynamics, Fetched
from jaxsim.model.environment import Environment
from jaxsim.model.integrators import INTEGRATORS
from jaxsim.model.motion import Motion
from jaxsim.model.sensors import at_accelerometer
from jaxsim.model.step import slope_over
from jaxsim.model.turbulence import CALM, Turbulence, TurbulenceState, advance_filters

GUST_DRAWS = 6
_TILE = 256  # nodes a call, on each device
_BLOCK = 32  # directions a call, at most
# Of unit strength, so that its state carries the strength and the filter can estimate it.
_TURBULENCE = Turbulence((), 0.0, (0.0,) * 9, 1.0)


def state_rows(aircraft: Aircraft) -> dict[str, slice]:
    """Where each part of the state lies in its vector. North and east affect nothing."""
    sizes = {
        "altitude": 1,
        "velocity": 3,
        "attitude": 4,
        "rates": 3,
        "components": len(state_variables(aircraft)),
        "turbulence": len(jax.tree.leaves(CALM)),
    }
    ends = itertools.accumulate(sizes.values())
    return {name: slice(end - sizes[name], end) for name, end in zip(sizes, ends, strict=True)}


def component_rows(aircraft: Aircraft) -> dict[str, int]:
    """The row of each state that a component declares."""
    first = state_rows(aircraft)["components"].start
    return {each.name: first + index for index, each in enumerate(state_variables(aircraft))}


def _unpacked(aircraft: Aircraft, values: list[Scalar]) -> tuple[Motion, TurbulenceState]:
    part = {name: values[rows] for name, rows in state_rows(aircraft).items()}
    zero = jnp.zeros_like(values[0])
    motion = Motion(
        position=Vec3(zero, zero, -values[0]),
        velocity=Vec3(*part["velocity"]),
        attitude=Quaternion(*part["attitude"]),
        rates=Vec3(*part["rates"]),
        components={name: values[index] for name, index in component_rows(aircraft).items()},
    )
    return motion, jax.tree.unflatten(jax.tree.structure(CALM), part["turbulence"])


def _packed(aircraft: Aircraft, motion: Motion, filters: TurbulenceState) -> list[Scalar]:
    body = (-motion.position.z, *motion.velocity, *motion.attitude, *motion.rates)
    components = (motion.components[name] for name in component_rows(aircraft))
    return [*body, *components, *jax.tree.leaves(filters)]


class EffectErrors(NamedTuple):
    """The shares by which lost sections do more than the damage model says."""

    aerodynamics: Any  # a number for each of the model's corrections, or None
    mass: Scalar  # and balance, and inertia
    control_power: Scalar


class Subject(NamedTuple):
    """Everything that a parameter can stand for, but for the biases of outputs."""

    aircraft: Aircraft
    damage: Damage
    input_bias: Any  # (surfaces,) rad, of the measured angles that stand in for commands
    command_delay: Scalar  # s, from the log's commands to the actuators
    accelerometer: Vec3  # m, body axes: where it sits
    effect_errors: EffectErrors | None = None


class Node(NamedTuple):
    state: list[Scalar]
    inputs: Inputs  # each input a list of scalars
    damaged: Scalar  # 1 if the damage is there at the node, else 0
    share: Scalar  # how much of the following step has the damage


def _conditions(subject: Subject) -> tuple[Condition, Condition]:
    intact = jax.tree.map(jnp.asarray, damage_or_intact(subject.aircraft, None))
    both = jax.tree.map(lambda a, b: jnp.stack([a, b]), intact, subject.damage)
    conditions = lax.map(lambda damage: condition_of(subject.aircraft, damage), both)
    before, after = row(conditions, 0), row(conditions, 1)
    if (errors := subject.effect_errors) is None:
        return before, after

    def off_by(error: Scalar, old: Any, new: Any) -> Any:
        return jax.tree.map(lambda a, b: b + error * (b - a), old, new)

    shares = dict.fromkeys(("inverse_mass", "cg", "inertia", "inverse_inertia"), errors.mass)
    shares["control_power"] = errors.control_power
    if errors.aerodynamics is not None:
        shares["aerodynamics"] = errors.aerodynamics
    changed = {
        name: jax.tree.map(off_by, share, getattr(before, name), getattr(after, name))
        for name, share in shares.items()
    }
    return before, after._replace(**changed)


def _start(subject: Subject, node: Node) -> tuple[Motion, TurbulenceState]:
    """The node's state, with the readings that stand in for commands."""
    motion, filters = _unpacked(subject.aircraft, node.state)
    states = dict(motion.components)
    biases = [*subject.input_bias, *[0.0] * len(node.inputs.values)]
    for i, each in enumerate(input_variables(subject.aircraft)):
        if each.follower:
            reading = node.inputs.values[i] - biases[i]
            states[each.follower] = jnp.where(
                node.inputs.imposed[i], reading, states[each.follower]
            )
    return motion._replace(components=states, attitude=motion.attitude.normalised()), filters


def _dynamics(
    subject: Subject, condition: Condition, node: Node, motion: Motion, filters: TurbulenceState
) -> Dynamics:
    warmth = node.inputs.temperature_offset
    air = Environment(turbulence=_TURBULENCE, temperature_offset=warmth, runway=False)
    return Dynamics(subject.aircraft, condition, air).starting_at(motion, 0.0, filters)


def _fetch(subject: Subject, conditions: tuple[Condition, Condition], node: Node) -> Fetched:
    motion, filters = _start(subject, node)
    dynamics = _dynamics(subject, interpolated(node.damaged, *conditions), node, motion, filters)
    return dynamics.instant(motion, 0.0).fetched


def _slope(
    dynamics: Dynamics, node: Node, fetched: Fetched, start: Motion, delay: Scalar
) -> Motion:
    """The state's mean rate over the node's step, with the log's commands `delay` s late."""
    inputs = node.inputs
    declared = list(enumerate(input_variables(dynamics.aircraft)))

    def commands(now: Instant) -> dict[str, Scalar]:
        found = dynamics.commands(now, Controls(0.0, {}))
        for i, each in declared:
            logged = clip(
                inputs.values[i] + inputs.slopes[i] * (now.time - delay), each.low, each.high
            )
            found[each.name] = jnp.where(inputs.commanded[i], logged, found[each.name])
        return found

    # Without a needed input in the log, its follower stays as it is: the filter finds its level.
    imposed = {
        each.follower: (
            ~inputs.commanded[i] if each.needed else inputs.imposed[i],
            inputs.slopes[i],
        )
        for i, each in declared
        if each.follower
    }
    rk4 = INTEGRATORS["rk4"]
    return slope_over(dynamics, rk4, (start, 0.0), inputs.step, fetched, commands, imposed)


def _step(
    subject: Subject,
    conditions: tuple[Condition, Condition],
    node: Node,
    fetched: Fetched,
    draws: Any,
) -> list[Scalar]:
    """The state's change over the step, then the outputs at its start."""
    aircraft = subject.aircraft
    step = node.inputs.step
    motion, filters = _start(subject, node)
    now = _dynamics(subject, interpolated(node.damaged, *conditions), node, motion, filters)
    seen = state_channels(now, motion, 0.0, fetched)
    seen |= at_accelerometer(seen, subject.accelerometer)

    distance = motion.velocity.norm() * step
    altitude = -motion.position.z
    onward = advance_filters(
        _TURBULENCE, filters, draws, altitude, distance, aircraft.reference.span
    )
    # A simulated flight holds its gusts through each step as it does its commands: both are late.
    middle = 0.5 - clip(lax.stop_gradient(subject.command_delay) / step, 0.0, 0.5)
    midway = interpolated(middle, filters, onward)
    during = _dynamics(subject, interpolated(node.share, *conditions), node, motion, midway)
    slope = _slope(during, node, fetched, motion, subject.command_delay)
    starts = _packed(aircraft, motion, onward)
    slopes = _packed(aircraft, slope, CALM)
    changes = [
        (start - old) + step * rate
        for start, old, rate in zip(starts, node.state, slopes, strict=True)
    ]
    return [*changes, *(seen[name] for name in output_names(aircraft))]


class _Layout(NamedTuple):
    """How a subject's leaves are parted: those that may vary lie in one vector."""

    structure: Any
    shapes: tuple[tuple[int, ...] | None, ...]  # None for a leaf that is fixed
    tables_vary: bool

    def subject(self, numbers: jax.Array, fixed: list[jax.Array]) -> Subject:
        leaves, rest, at = [], iter(fixed), 0
        for shape in self.shapes:
            size = 0 if shape is None else int(np.prod(shape))
            leaves.append(next(rest) if shape is None else numbers[at : at + size].reshape(shape))
            at += size
        return self.structure.unflatten(leaves)


def _table(nodes: Node) -> np.ndarray:
    """A row a node, so that a tile goes to its device in one piece."""
    columns: list[Any] = [nodes.state, *nodes.inputs, nodes.damaged, nodes.share]
    return np.column_stack(columns).astype(np.float32)


def _as_node(aircraft: Aircraft, columns: jax.Array) -> Node:
    """From the table's columns, along the first axis."""
    count = len(input_variables(aircraft))
    rest = iter(columns)
    state = list(itertools.islice(rest, state_rows(aircraft)["turbulence"].stop))
    inputs: list[Any] = [next(rest), next(rest)]
    given, slopes, *flags = (list(itertools.islice(rest, count)) for _ in range(4))
    inputs += [given, slopes, *([x > 0 for x in each] for each in flags)]
    return Node(state, Inputs(*inputs), *rest)


def _linearised_tile(
    layout: _Layout, tile: jax.Array, numbers: jax.Array, fixed: Any, directions: Any, count: Any
) -> tuple[jax.Array, jax.Array]:
    """Only the first `count` directions are taken."""
    here = layout.subject(numbers, fixed)
    nodes = _as_node(here.aircraft, tile)
    states = len(nodes.state)

    def fetch_all(subject: Subject, conditions: Any) -> Fetched:
        return jax.vmap(lambda node: _fetch(subject, conditions, node))(nodes)

    fetched = fetch_all(here, _conditions(here))

    def step_all(numbers: jax.Array, state: list[Scalar], draws: list[Scalar]) -> list[Scalar]:
        subject = layout.subject(numbers, fixed)
        conditions = _conditions(subject)
        cells = fetch_all(subject, conditions) if layout.tables_vary else fetched
        return jax.vmap(lambda node, cell: _step(subject, conditions, node, cell, draws))(
            nodes._replace(state=state), cells
        )

    def along(index: jax.Array, found: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        d_state, d_draws, d_numbers = jnp.split(directions[index], [states, states + GUST_DRAWS])
        point = (numbers, nodes.state, list(jnp.zeros_like(d_draws)))
        change = (d_numbers, [jnp.full(_TILE, each) for each in d_state], list(d_draws))
        value, slope = jax.jvp(step_all, point, change)
        return jnp.stack(value), lax.dynamic_update_index_in_dim(
            found[1], jnp.stack(slope), index, 0
        )

    empty = jnp.zeros((_BLOCK, states + len(output_names(here.aircraft)), _TILE))
    values, slopes = lax.fori_loop(0, count, along, (empty[0], empty))
    return values.T, slopes.T


@jax.jit(static_argnames="layout")
def _linearised(layout: _Layout, tiles: jax.Array, *shared: Any) -> tuple[jax.Array, jax.Array]:
    """The tiles lie side by side, and each device takes one."""
    mesh = Mesh(np.array(jax.devices()[: tiles.shape[1] // _TILE]), "nodes")
    return jax.shard_map(
        lambda tile, shared: _linearised_tile(layout, tile, *shared),
        mesh=mesh,
        in_specs=(PartitionSpec(None, "nodes"), PartitionSpec()),
        out_specs=PartitionSpec("nodes"),
        check_vma=False,
    )(tiles, shared)


@jax.jit(static_argnames="layout")
def _flown(
    layout: _Layout, numbers: jax.Array, fixed: Any, table: Any, restart: Any, state: Any
) -> tuple[jax.Array, jax.Array]:
    subject = layout.subject(numbers, fixed)
    conditions = _conditions(subject)

    def advance(state: jax.Array, inputs: Any) -> tuple[jax.Array, jax.Array]:
        columns, afresh = inputs
        state = jnp.where(afresh, columns[: len(state)], state)
        node = _as_node(subject.aircraft, columns)._replace(state=list(state))
        fetched = _fetch(subject, conditions, node)
        result = jnp.stack(_step(subject, conditions, node, fetched, (0.0,) * GUST_DRAWS))
        return state + result[: len(state)], result[len(state) :]

    return lax.scan(advance, state, (table, restart))


def runs(count: int, size: int) -> Iterator[tuple[slice, np.ndarray]]:
    """The nodes, `size` at a time, and their indices, with the last node repeated to fill up."""
    for start in range(0, count, size):
        index = np.minimum(np.arange(start, start + size), count - 1)
        yield slice(start, min(start + size, count)), index


class Model:
    """A subject whose numbers are one vector. Tables are left out of it unless `freed`."""

    def __init__(self, subject: Subject, freed: Collection[int] = ()) -> None:
        leaves, structure = jax.tree.flatten(subject)
        leaves = [np.asarray(leaf, float) for leaf in leaves]
        tables = table_leaves(subject)
        fixed = tables - set(freed)
        shapes = tuple(None if i in fixed else leaf.shape for i, leaf in enumerate(leaves))
        self._layout = _Layout(structure, shapes, fixed != tables)
        self._fixed = [jnp.asarray(leaves[i], jnp.float32) for i in sorted(fixed)]
        self._leaves = leaves
        varying = [leaf.ravel()[: 0 if i in fixed else None] for i, leaf in enumerate(leaves)]
        self.numbers = np.concatenate(varying)
        self.offsets = np.cumsum([0, *map(len, varying)])  # of each leaf in `numbers`

    def subject(self, numbers: np.ndarray) -> Subject:
        shapes = self._layout.shapes
        fixed = [leaf for leaf, shape in zip(self._leaves, shapes, strict=True) if shape is None]
        return self._layout.subject(numbers, fixed)  # type: ignore[arg-type]

    def linearise(
        self, numbers: np.ndarray, nodes: Node, directions: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """A run of nodes at a time: each one's change of state and outputs, and their derivatives.

        A direction is a row over the state, the gust's random draws, and then the numbers. The
        derivatives have a column for each, and a last one of zeros.
        """
        table, devices = _table(nodes), jax.device_count()
        padded = np.pad(directions, ((0, _BLOCK - len(directions) % _BLOCK), (0, 0)))
        blocks = padded.reshape(-1, _BLOCK, padded.shape[1]).astype(np.float32)
        counts = (len(directions) - _BLOCK * np.arange(len(blocks))).clip(0, _BLOCK)
        shared = (numbers.astype(np.float32), self._fixed)
        for span, index in runs(len(table), devices * _TILE):
            tiles = np.ascontiguousarray(table[index].T)
            with jax.enable_x64(False):
                results = [
                    _linearised(self._layout, tiles, *shared, block, count)
                    for block, count in zip(blocks, counts.astype(np.int32), strict=True)
                ]
            size = span.stop - span.start
            slopes = np.concatenate([on_host(block)[:size] for _, block in results], -1)
            yield span, on_host(results[0][0])[:size], slopes

    def fly(self, numbers: np.ndarray, nodes: Node, restart: np.ndarray) -> np.ndarray:
        """The outputs from the inputs alone. A node's state is used only where `restart` is set."""
        table, outputs = _table(nodes), []
        with jax.enable_x64(False):
            state = jnp.asarray(nodes.state[0])
            for _, index in runs(len(table), _TILE):
                inputs = (table[index], restart[index], state)
                state, flown = _flown(self._layout, numbers, self._fixed, *inputs)
                outputs.append(np.asarray(flown, float))
        return np.concatenate(outputs)[: len(restart)]
