"""The estimator behind `fit` and `design_inputs`.

It minimises the simulator's output error, with a Kalman filter holding the simulated flight to
the log, which keeps an unstable aircraft from diverging and allows for turbulence. Each pass
linearises about the flight that the pass before predicted, at every node at once.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from jaxsim.airframe.instruments import WRAPPING
from jaxsim.checks import InputError
from jaxsim.estimate.guess import first_guess
from jaxsim.estimate.kalman import Filter, Scores
from jaxsim.estimate.model import GUST_AXES, GUST_DRAWS, Model, Node, Subject, state_rows
from jaxsim.estimate.noise import Levels, NoiseModel
from jaxsim.estimate.parameters import EFFECTS, Parameter
from jaxsim.estimate.record import Inputs, Record, output_names
from jaxsim.estimate.regression import Quadratic, Regression
from jaxsim.logs.series import wrapped

Progress = Callable[[float], None]  # told the share of the work that is done


class LostTrack(InputError):
    """The model cannot be made to follow the log at all."""


class Interval(NamedTuple):
    """An estimate and its 95 % interval."""

    estimate: float
    low: float
    high: float


class Instruments(NamedTuple):
    """What was learnt of the sensors and the air, by channel and in its unit."""

    noise: dict[str, float]  # standard deviation
    bias: dict[str, float]
    accelerometer_position_m: tuple[float, ...]  # body axes
    command_delay_s: float
    turbulence_m_s: float  # root mean square


class Unknowns:
    """The parameters as one vector: their bounds, their prior, and what each one moves."""

    def __init__(
        self,
        subject: Subject,
        parameters: Sequence[Parameter],
        correlation: np.ndarray,
        held: Sequence[Parameter] = (),
    ) -> None:
        """`correlation` is that of the priors. `held` are errors of the outputs that are known."""
        self.subject = subject
        self.parameters = list(parameters)
        self.model = Model(subject, [p.leaf for p in parameters if p.leaf is not None])
        self.start = np.array([p.start for p in parameters])
        self.considered = np.array([p.considered for p in parameters])
        self.low = np.where(self.considered, self.start, [p.low for p in parameters])
        self.high = np.where(self.considered, self.start, [p.high for p in parameters])
        self.spread = np.array([p.spread for p in parameters])
        self._offset = np.array([p.offset for p in parameters])
        self.precision = np.linalg.inv(correlation) / self.spread / self.spread[:, None]

        outputs = len(output_names(subject.aircraft))
        self.to_numbers = np.zeros((len(parameters), len(self.model.numbers)))
        self.to_outputs = np.zeros((len(parameters), len(EFFECTS), outputs))
        for index, each in enumerate(parameters):
            entries = np.array(each.entries)
            if each.leaf is None:
                self.to_outputs[index, EFFECTS.index(each.effect), entries] = each.gain
            else:
                self.to_numbers[index, self.model.offsets[each.leaf] + entries] = each.gain
        self._held = np.zeros((len(EFFECTS), outputs))
        for each in held:
            self._held[EFFECTS.index(each.effect), each.entries] = each.gain * (
                each.start - each.offset
            )

    def numbers(self, values: np.ndarray) -> np.ndarray:
        moved = (values - self._offset) @ self.to_numbers
        return np.where(self.to_numbers.any(0), moved, self.model.numbers)

    def sensor_errors(self, values: np.ndarray) -> np.ndarray:
        """(`EFFECTS`, outputs): what is still wrong with the readings."""
        return self._held + np.tensordot(values - self._offset, self.to_outputs, 1)

    def with_prior(self, misfit: Quadratic, values: np.ndarray) -> Quadratic:
        return misfit.with_prior(values - self.start, self.precision)


class Guess(NamedTuple):
    values: np.ndarray
    flight: np.ndarray  # (nodes, states), before each reading
    noise: Levels


class Linearised(NamedTuple):
    """The model about a guess. Rows are each node's change of state, then the outputs in use."""

    guess: Guess
    inputs: Inputs
    misfit: np.ndarray  # (nodes, rows): as a change of the model, so an output that falls short
    effects: np.ndarray  # (nodes, rows, parameters)
    transition: np.ndarray
    observation: np.ndarray
    gusts: np.ndarray  # (nodes, states, draws)
    filter: Filter


class Estimator:
    """Pure steps from one guess to the next, for one record."""

    def __init__(
        self, unknowns: Unknowns, record: Record, known: Mapping[str, float] | None = None
    ) -> None:
        """`known` is what the user has fixed of the wind and the noise."""
        aircraft = unknowns.subject.aircraft
        self.unknowns = unknowns
        self.record = record
        self.noise = NoiseModel(aircraft, record, known or {})
        self.first_flight = first_guess(aircraft, record, known or {})
        self.used = np.flatnonzero(np.isfinite(record.measured).any(0))  # of the outputs
        self.names = [output_names(aircraft)[index] for index in self.used]
        self._attitude = state_rows(aircraft)["attitude"]
        self._measured = record.measured[:, self.used]
        # A barometer's scale is about the height at which each piece starts.
        starts = np.flatnonzero(record.first)[record.first.cumsum() - 1]
        self._datum = self.first_flight[starts, :1] * np.equal(self.names, "altitude_m")

    def start(self, noise: Levels, values: np.ndarray | None = None) -> Guess:
        """With a flight that the filter predicts from the readings before each node.

        The first flight is made from the readings. Derivatives taken there share their noise with
        the residual, and a step would shrink every force so as to fit it.
        """
        values = self.unknowns.start if values is None else values
        return self.followed(Guess(values, self.first_flight, self.noise.levels(noise.variances)))

    def followed(self, guess: Guess, noise_passes: int = 0) -> Guess:
        return self.moved(self.linearise(guess, parameters=False), None, noise_passes)

    def nodes(self, guess: Guess) -> Node:
        numbers = self.unknowns.numbers(guess.values)
        return Node(
            guess.flight, self.record.inputs(self.unknowns.model.subject(numbers).input_delay)
        )

    def read(self, values: np.ndarray, outputs: np.ndarray, trend: np.ndarray) -> np.ndarray:
        """What the sensors in use make of their true outputs, which change at `trend` per s."""
        bias, scale, delay = self.unknowns.sensor_errors(values)[:, self.used]
        return outputs + bias + scale * (outputs - self._datum) + delay * trend

    def _derivatives(self, nodes: Node, values: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
        """Each node's rows, and their derivatives in the state and draws, and in `count` values."""
        size, states = nodes.state.shape
        inner = states + GUST_DRAWS
        moving = np.flatnonzero(self.unknowns.to_numbers[:count].any(1))
        directions = scipy.linalg.block_diag(np.eye(inner), self.unknowns.to_numbers[moving])
        rows = np.append(np.arange(states), states + self.used)
        found = np.empty((size, len(rows)))
        own = np.empty((size, len(rows), inner), np.float32)
        effects = np.zeros((size, len(rows), count), np.float32)
        numbers = self.unknowns.numbers(values)
        for span, tile, slopes in self.unknowns.model.linearise(numbers, nodes, directions):
            slopes = slopes[:, rows]
            self._require_finite(tile.sum() + slopes.sum())
            slopes[self.record.last[span], :states] = 0
            found[span] = tile[:, rows]
            own[span] = slopes[..., :inner]
            effects[span, :, moving] = slopes[..., inner:]
        return found, own, effects

    def linearise(self, guess: Guess, parameters: bool = True) -> Linearised:
        states = guess.flight.shape[1]
        last = self.record.last
        nodes = self.nodes(guess)
        count = len(guess.values) * parameters
        found, own, effects = self._derivatives(nodes, guess.values, count)
        change, outputs = np.split(found, [states], 1)
        transition = own[:, :states, :states]
        observation = own[:, states:, :states]
        np.einsum("kii->ki", transition)[~last] += 1

        # The model's own trend, since that of the readings holds the very noise to be explained.
        before = np.where(self.record.first[:, None], change, np.roll(change, 1, 0))
        rate = (change + before) / (2 * nodes.inputs.step[:, None])
        trend = (observation @ rate[..., None].astype(np.float32))[..., 0]
        shapes = (np.ones_like(outputs), outputs - self._datum, trend)
        to_outputs = self.unknowns.to_outputs[:count, :, self.used]
        for index, effect, output in zip(*np.nonzero(to_outputs), strict=True):
            size = to_outputs[index, effect, output]
            effects[:, states + output, index] = size * shapes[effect][:, output]

        reached = guess.flight + change
        reached[last] = np.roll(self.first_flight, -1, 0)[last]
        short = np.nan_to_num(self.read(guess.values, outputs, trend) - self._measured)
        short = np.where(np.isin(self.names, WRAPPING), wrapped(short), short)
        misfit = np.hstack([reached - np.roll(guess.flight, -1, 0), short])
        system = (transition, observation, own[:, :states, states:].astype(float))
        tuned = self._filter(guess.noise, nodes.inputs, *system)
        return Linearised(guess, nodes.inputs, misfit, effects, *system, tuned)

    @np.errstate(all="ignore")  # `_innovations` says so if it diverges
    def _filter(self, noise: Levels, inputs: Inputs, *system: np.ndarray) -> Filter:
        transition, observation, gusts = system
        covariance = self.noise.process_covariance(noise, inputs, gusts)
        readings = noise.variances[self.used]
        return Filter(transition, observation, covariance, readings, np.isfinite(self._measured))

    @np.errstate(all="ignore")
    def _innovations(
        self, tuned: Filter, changes: np.ndarray, departures: np.ndarray | None = None
    ) -> np.ndarray:
        white = tuned.innovations(changes, departures)
        self._require_finite(white.sum())
        return white

    def _gust_effects(self, linear: Linearised) -> np.ndarray:
        """What each axis's gust does to the aircraft and the sensors."""
        filters = slice(-GUST_AXES.shape[1], None)
        slopes = np.concatenate(
            [linear.transition[..., filters], linear.observation[..., filters]], 1
        )
        slopes[:, : linear.transition.shape[1]][:, filters] = 0
        return slopes @ (linear.guess.flight[:, filters, None] * GUST_AXES.T).astype(np.float32)

    def regression(self, linear: Linearised) -> Regression:
        """The whitened innovations, and their derivatives in every parameter."""
        residual = self._innovations(linear.filter, linear.misfit[..., None])[..., 0]
        jacobian = self._innovations(linear.filter, linear.effects)
        # A gust that no vane reads is known only by its force, so the filter would follow a change
        # of its size. What such a change could do is no evidence for the derivatives.
        gusts = self._innovations(linear.filter, self._gust_effects(linear)).reshape(
            -1, len(GUST_AXES)
        )
        flat = jacobian.reshape(len(gusts), -1)
        flat -= gusts @ np.linalg.solve(
            gusts.T @ gusts + np.eye(len(GUST_AXES), dtype=gusts.dtype), gusts.T @ flat
        )
        return Regression(residual, jacobian, linear.filter.log_determinant)

    def moved(self, linear: Linearised, step: np.ndarray | None, noise_passes: int) -> Guess:
        """After a step in the values: the flight that follows, and the noise refitted."""
        values, flight, noise = linear.guess
        misfit = linear.misfit[..., None]
        if step is not None:
            values = (values + step).clip(self.unknowns.low, self.unknowns.high)
            misfit = misfit + linear.effects @ step.astype(np.float32)[:, None]
        departure = np.empty((*flight.shape, 1))
        tuned = linear.filter
        white = self._innovations(tuned, misfit, departure)
        for done in range(noise_passes):
            if done:
                system = (linear.transition, linear.observation, linear.gusts)
                tuned = self._filter(noise, linear.inputs, *system)
                white = self._innovations(tuned, misfit, departure)
            scores = tuned.scores(white[..., 0], linear.gusts)
            readings = np.zeros((2, self.record.measured.shape[1]))
            readings[:, self.used] = scores.readings
            noise = self.noise.refitted(noise, linear.inputs, Scores(readings, *scores[1:]))
        flight = flight + departure[..., 0]
        flight[:, self._attitude] /= np.linalg.norm(
            flight[:, self._attitude], axis=1, keepdims=True
        )
        return Guess(values, flight, noise)

    def _require_finite(self, total: float) -> None:
        if not np.isfinite(total):
            raise LostTrack(
                f"{self.unknowns.subject.aircraft.name!r} cannot be made to follow this log: check "
                "the aircraft, and the columns' units and signs (`jaxsim log` shows them)"
            )
