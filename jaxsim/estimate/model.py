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
from jaxsim.math.trees import add_scaled, interpolated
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
# Which of the turbulence's states belong to the gust along x, y and z, and to that in roll.
GUST_AXES = np.arange(4)[:, None] == jax.tree.leaves(
    TurbulenceState(u=0, v=(1, 1), w=(2, 2), p=3, q=2, r=1)
)
_TILE = 256  # nodes a call, on each device
_BLOCK = 32  # directions a call, at most
# Of unit strength, so that its state carries the strength and the filter can estimate it.
_TURBULENCE = Turbulence((), 0.0, (0.0,) * 9, 1.0)


def state_rows(aircraft: Aircraft) -> dict[str, slice]:
    """Where each part of the state lies in its vector. North and east affect nothing.

    The velocity is that over the ground, in body axes, so that a change of wind leaves it alone.
    """
    sizes = {
        "altitude": 1,
        "velocity": 3,
        "attitude": 4,
        "rates": 3,
        "components": len(state_variables(aircraft)),
        "wind": 3,
        "trims": len(input_variables(aircraft)),  # added to the logged inputs
        "turbulence": len(jax.tree.leaves(CALM)),
    }
    ends = itertools.accumulate(sizes.values())
    return {name: slice(end - sizes[name], end) for name, end in zip(sizes, ends, strict=True)}


def component_rows(aircraft: Aircraft) -> dict[str, int]:
    """The row of each state that a component declares."""
    first = state_rows(aircraft)["components"].start
    return {each.name: first + index for index, each in enumerate(state_variables(aircraft))}


class Subject(NamedTuple):
    """Everything that a parameter can stand for, but for the calibration of the outputs.

    An input is `input_gain × logged(time − input_delay) + input_offset`, as `input_variables`
    orders them.
    """

    aircraft: Aircraft
    damage: Damage
    input_gain: Any
    input_offset: Any
    input_delay: Any  # s
    accelerometer: Vec3  # m, body axes: where it sits


def make_subject(aircraft: Aircraft, damage: Damage | None = None) -> Subject:
    zeros = np.zeros(len(input_variables(aircraft)))
    damage = damage_or_intact(aircraft, damage)
    subject = Subject(aircraft, damage, zeros + 1, zeros, zeros, Vec3(0.0, 0.0, 0.0))
    return jax.tree.map(lambda leaf: np.array(leaf, float), subject)


class Node(NamedTuple):
    state: Any
    inputs: Inputs


class _Start(NamedTuple):
    motion: Motion  # relative to the wind
    wind: Vec3
    filters: TurbulenceState


def _input(subject: Subject, node: Node, index: int, time: Scalar) -> Scalar:
    """The node's are already as late as the subject says, so only the delay's derivative acts."""
    inputs = node.inputs
    trim = node.state[state_rows(subject.aircraft)["trims"]][index]
    later = subject.input_delay[index] - lax.stop_gradient(subject.input_delay[index])
    logged = inputs.values[index] + inputs.slopes[index] * (time - later)
    logged -= later * inputs.bends[index] * (time - 0.5 * inputs.step)
    return subject.input_gain[index] * logged + subject.input_offset[index] + trim


def _start(subject: Subject, node: Node) -> _Start:
    """The node's state, with the readings that stand in for commands."""
    aircraft = subject.aircraft
    part = {name: node.state[rows] for name, rows in state_rows(aircraft).items()}
    states = {name: node.state[index] for name, index in component_rows(aircraft).items()}
    for index, each in enumerate(input_variables(aircraft)):
        if each.follower:
            reading = _input(subject, node, index, 0.0)
            states[each.follower] = jnp.where(
                node.inputs.imposed[index], reading, states[each.follower]
            )
    zero = jnp.zeros_like(node.state[0])
    motion = Motion(
        position=Vec3(zero, zero, -node.state[0]),
        velocity=Vec3(*part["velocity"]),
        attitude=Quaternion(*part["attitude"]).normalised(),
        rates=Vec3(*part["rates"]),
        components=states,
    )
    wind = Vec3(*part["wind"])
    motion = motion._replace(velocity=motion.velocity - motion.in_body_axes(wind))
    return _Start(motion, wind, jax.tree.unflatten(jax.tree.structure(CALM), part["turbulence"]))


def _dynamics(subject: Subject, condition: Condition, inputs: Inputs, start: _Start) -> Dynamics:
    air = Environment(
        wind=start.wind,
        turbulence=_TURBULENCE,
        temperature_offset=inputs.temperature_offset,
        runway=False,
    )
    return Dynamics(subject.aircraft, condition, air).starting_at(start.motion, 0.0, start.filters)


def _fetch(subject: Subject, condition: Condition, node: Node) -> Fetched:
    start = _start(subject, node)
    return _dynamics(subject, condition, node.inputs, start).instant(start.motion, 0.0).fetched


def _slope(
    subject: Subject, dynamics: Dynamics, node: Node, fetched: Fetched, start: Motion
) -> Motion:
    """The state's mean rate over the node's step."""
    inputs = node.inputs
    declared = list(enumerate(input_variables(dynamics.aircraft)))

    def commands(now: Instant) -> dict[str, Scalar]:
        found = dynamics.commands(now, Controls(0.0, {}))
        for i, each in declared:
            logged = clip(_input(subject, node, i, now.time), each.low, each.high)
            found[each.name] = jnp.where(inputs.commanded[i], logged, found[each.name])
        return found

    # Without a needed input in the log, its follower stays as it is: the filter finds its level.
    imposed = {
        each.follower: (
            ~inputs.commanded[i] if each.needed else inputs.imposed[i],
            inputs.slopes[i] * subject.input_gain[i],
        )
        for i, each in declared
        if each.follower
    }
    rk4 = INTEGRATORS["rk4"]
    return slope_over(dynamics, rk4, (start, 0.0), inputs.step, fetched, commands, imposed)


def _step(
    subject: Subject, condition: Condition, node: Node, fetched: Fetched, draws: Any
) -> list[Scalar]:
    """The state's change over the step, then the outputs at its start."""
    aircraft = subject.aircraft
    step = node.inputs.step
    start = _start(subject, node)
    motion, wind, filters = start
    seen = state_channels(_dynamics(subject, condition, node.inputs, start), motion, 0.0, fetched)
    seen |= at_accelerometer(seen, subject.accelerometer)

    distance = motion.velocity.norm() * step
    altitude = -motion.position.z
    onward = advance_filters(
        _TURBULENCE, filters, draws, altitude, distance, aircraft.reference.span
    )
    midway = start._replace(filters=interpolated(node.inputs.gust_share, filters, onward))
    during = _dynamics(subject, condition, node.inputs, midway)
    slope = _slope(subject, during, node, fetched, motion)

    turned = motion._replace(
        attitude=add_scaled(motion.attitude, step, slope.attitude).normalised()
    )
    carried = turned.in_body_axes(wind) - motion.in_body_axes(wind)
    rows = state_rows(aircraft)
    attitude = zip(motion.attitude, node.state[rows["attitude"]], slope.attitude, strict=True)
    gusts = zip(jax.tree.leaves(onward), jax.tree.leaves(filters), strict=True)
    return [
        -step * slope.position.z,
        *(slope.velocity * step + carried),
        *((unit - given) + step * rate for unit, given, rate in attitude),
        *(slope.rates * step),
        *(
            (motion.components[name] - node.state[index]) + step * slope.components[name]
            for name, index in component_rows(aircraft).items()
        ),
        *[jnp.zeros_like(step)] * (rows["trims"].stop - rows["wind"].start),
        *(new - old for new, old in gusts),
        *(seen[name] for name in output_names(aircraft)),
    ]


class _Layout(NamedTuple):
    """How a subject's leaves are parted: those that may vary lie in one vector."""

    structure: Any
    shapes: tuple[tuple[int, ...] | None, ...]  # None for a leaf that is fixed
    tables_vary: bool

    def subject(self, numbers: Any, fixed: list[Any]) -> Subject:
        leaves = []
        rest = iter(fixed)
        at = 0
        for shape in self.shapes:
            size = 0 if shape is None else int(np.prod(shape))
            leaves.append(next(rest) if shape is None else numbers[at : at + size].reshape(shape))
            at += size
        return self.structure.unflatten(leaves)


def _table(nodes: Node) -> np.ndarray:
    """A row a node, so that a tile goes to its device in one piece."""
    return np.column_stack([nodes.state, *nodes.inputs]).astype(np.float32)


def _as_node(aircraft: Aircraft, columns: jax.Array) -> Node:
    """From the table's columns, along the first axis."""
    count = len(input_variables(aircraft))
    rest = iter(columns)
    state = list(itertools.islice(rest, state_rows(aircraft)["turbulence"].stop))
    inputs: list[Any] = list(itertools.islice(rest, 3))
    *given, commanded, imposed = (list(itertools.islice(rest, count)) for _ in range(5))
    inputs += [*given, *([x > 0 for x in flags] for flags in (commanded, imposed))]
    return Node(state, Inputs(*inputs))


def _linearised_tile(
    layout: _Layout, tile: jax.Array, numbers: jax.Array, fixed: Any, directions: Any, count: Any
) -> tuple[jax.Array, jax.Array]:
    """Only the first `count` directions are taken."""
    here = layout.subject(numbers, fixed)
    nodes = _as_node(here.aircraft, tile)
    states = len(nodes.state)

    def fetch_all(subject: Subject, condition: Condition) -> Fetched:
        return jax.vmap(lambda node: _fetch(subject, condition, node))(nodes)

    fetched = fetch_all(here, condition_of(here.aircraft, here.damage))

    def step_all(numbers: jax.Array, state: list[Scalar], draws: list[Scalar]) -> list[Scalar]:
        subject = layout.subject(numbers, fixed)
        condition = condition_of(subject.aircraft, subject.damage)
        cells = fetch_all(subject, condition) if layout.tables_vary else fetched
        return jax.vmap(lambda node, cell: _step(subject, condition, node, cell, draws))(
            nodes._replace(state=state), cells
        )

    def along(index: jax.Array, found: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        d_state, d_draws, d_numbers = jnp.split(directions[index], [states, states + GUST_DRAWS])
        point = (numbers, nodes.state, list(jnp.zeros_like(d_draws)))
        change = (d_numbers, [jnp.full(_TILE, each) for each in d_state], list(d_draws))
        value, slope = jax.jvp(step_all, point, change)
        slopes = lax.dynamic_update_index_in_dim(found[1], jnp.stack(slope), index, 0)
        return jnp.stack(value), slopes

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
        self._tables = [leaves[i] for i in sorted(fixed)]
        self._fixed = jax.device_put([x.astype(np.float32) for x in self._tables])
        varying = [leaf.ravel()[: 0 if i in fixed else None] for i, leaf in enumerate(leaves)]
        self.numbers = np.concatenate(varying)
        self.offsets = np.cumsum([0, *map(len, varying)])  # of each leaf in `numbers`

    def subject(self, numbers: np.ndarray) -> Subject:
        return self._layout.subject(numbers, self._tables)

    def linearise(
        self, numbers: np.ndarray, nodes: Node, directions: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """A run of nodes at a time: each one's change of state and outputs, and their derivatives.

        A direction is a row over the state, the gust's random draws, and then the numbers. The
        derivatives have a column for each.
        """
        table = _table(nodes)
        padded = np.pad(directions, ((0, -len(directions) % _BLOCK), (0, 0)))
        blocks = padded.reshape(-1, _BLOCK, padded.shape[1]).astype(np.float32)
        counts = (len(directions) - _BLOCK * np.arange(len(blocks))).clip(0, _BLOCK)
        shared = (numbers.astype(np.float32), self._fixed)
        for span, index in runs(len(table), jax.device_count() * _TILE):
            tiles = np.ascontiguousarray(table[index].T)
            with jax.enable_x64(False):
                results = [
                    _linearised(self._layout, tiles, *shared, block, count)
                    for block, count in zip(blocks, counts.astype(np.int32), strict=True)
                ]
            size = span.stop - span.start
            slopes = np.concatenate([on_host(block)[:size] for _, block in results], -1)
            yield span, on_host(results[0][0])[:size], slopes[..., : len(directions)]

    def fly(self, numbers: np.ndarray, nodes: Node, restart: np.ndarray) -> np.ndarray:
        """The outputs from the inputs alone. A node's state is used only where `restart` is set.

        The flights between restarts go side by side, through the program that is compiled already.
        """
        states = nodes.state.shape[1]
        nowhere = np.zeros((1, states + GUST_DRAWS + len(numbers)))
        going = np.flatnonzero(restart)
        state = nodes.state[going]
        outputs = np.empty((len(restart), len(output_names(self.subject(numbers).aircraft))))
        ends = np.append(restart[1:], True)
        while len(going):
            here = Node(state, Inputs(*(each[going] for each in nodes.inputs)))
            found = np.concatenate([x for _, x, _ in self.linearise(numbers, here, nowhere)])
            outputs[going] = found[:, states:]
            state = (state + found[:, :states])[~ends[going]]
            going = going[~ends[going]] + 1
        return outputs
