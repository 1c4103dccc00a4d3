"""The one estimator behind `identify`, `fit` and `design_inputs`.

It minimises the simulator's output error, with a Kalman filter holding the simulated flight to
the log, which keeps an unstable aircraft from diverging and allows for turbulence. Each pass
linearises about the flight that the pass before predicted, at every node at once.
"""

import copy
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np
import scipy

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.airframe.instruments import SPECIFIC_FORCE, WRAPPING
from jaxsim.checks import InputError
from jaxsim.estimate.guess import first_guess
from jaxsim.estimate.kalman import Filter
from jaxsim.estimate.model import GUST_DRAWS, Model, Node, Subject, state_rows
from jaxsim.estimate.noise import Noise, usual_bias
from jaxsim.estimate.parameters import Parameter, catalogue
from jaxsim.estimate.record import Record, output_names, wrapped
from jaxsim.estimate.regression import Quadratic, Regression
from jaxsim.math.vectors import Vec3

Progress = Callable[[float], None]  # told the share of the work that is done

_DELAY_SPREAD = 0.02  # s
_ARM_SPREAD = 0.1  # of the span
_LAG_SPREAD = 0.2  # of an actuator's lag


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


def make_subject(aircraft: Aircraft, damage: Damage | None = None) -> Subject:
    biases, origin = np.zeros(len(aircraft.surfaces)), Vec3(0.0, 0.0, 0.0)
    subject = Subject(aircraft, damage_or_intact(aircraft, damage), biases, 0.0, origin)
    return jax.tree.map(lambda leaf: np.asarray(leaf, float), subject)


def instrument_parameters(subject: Subject, record: Record) -> list[Parameter]:
    """The sensors' biases, the accelerometer's place, and the commands' delay."""
    aircraft, known, inputs = subject.aircraft, catalogue(subject), record.inputs
    spreads, has = usual_bias(aircraft), np.isfinite(record.measured).any(0)
    found = [
        Parameter(f"bias.{name}", 0.0, spread=spreads[index], entries=(index,))
        for index, name in enumerate(output_names(aircraft))
        if has[index] and spreads[index]
    ]
    found += [
        known[f"input_bias.{name}"]._replace(name=f"bias.{name}_rad", spread=spreads[-1])
        for name, imposed in zip(aircraft.surface_names, np.max(inputs.imposed, 0), strict=False)
        if imposed
    ]
    if has[np.isin(output_names(aircraft), SPECIFIC_FORCE)].any():
        spread = _ARM_SPREAD * float(aircraft.reference.span)
        found += [known[f"accelerometer.{axis}"]._replace(spread=spread) for axis in "xyz"]
    if inputs.commanded[:, : len(aircraft.surfaces)].any():
        found.append(known["command_delay"]._replace(spread=_DELAY_SPREAD, low=-0.1, high=0.1))
    return found


def lag_parameters(subject: Subject, record: Record) -> list[Parameter]:
    """The actuators' lags, so that one slower than its file says is not taken for damage."""
    known, moves = catalogue(subject), (record.inputs.commanded * record.inputs.slopes).any(0)
    names = zip(subject.aircraft.surface_names, moves, strict=False)
    lags = [known[f"surfaces.{name}.lag"] for name, moving in names if moving]
    return [lag._replace(spread=_LAG_SPREAD * lag.start) for lag in lags]


class Estimator:
    """The parameters' values, the noise levels and the flight, as they stand."""

    def __init__(self, subject: Subject, record: Record, parameters: Sequence[Parameter]) -> None:
        self.aircraft, self.record, self.parameters = subject.aircraft, record, list(parameters)
        self.model = Model(subject, [p.leaf for p in parameters if p.leaf is not None])
        self.start, self.low, self.high, self.spread = np.array([p[1:5] for p in parameters]).T
        self.values = self.start.copy()
        self.onset = -math.inf  # s: the damage is there from this time on
        self.rate_limits = True  # a saturated actuator hides its derivatives
        self.noise = Noise(self.aircraft, record)
        self.flight = first_guess(self.aircraft, record)  # (nodes, states), before each reading
        self._guess, self._rows = self.flight.copy(), state_rows(self.aircraft)
        self._present = np.isfinite(record.measured)
        self._wraps = np.isin(output_names(self.aircraft), WRAPPING)
        self._last = record.last

        self._to_numbers = np.zeros((len(parameters), len(self.model.numbers)))
        self._to_biases = np.zeros((len(parameters), len(self._wraps)))
        for index, parameter in enumerate(parameters):
            entries = np.array(parameter.entries)
            if parameter.leaf is None:
                self._to_biases[index, entries] = 1
            else:
                self._to_numbers[index, self.model.offsets[parameter.leaf] + entries] = (
                    parameter.sign
                )
        limits = [p for name, p in catalogue(subject).items() if name.endswith(".rate_limit")]
        self._limits = [self.model.offsets[p.leaf] for p in limits]

    def numbers(self, values: np.ndarray) -> np.ndarray:
        numbers = np.where(self._to_numbers.any(0), values @ self._to_numbers, self.model.numbers)
        numbers[self._limits] *= 1 if self.rate_limits else 100
        return numbers

    @property
    def biases(self) -> np.ndarray:
        return self.values @ self._to_biases

    def with_prior(self, misfit: Quadratic) -> Quadratic:
        return misfit.with_prior(self.values - self.start, self.spread)

    def exposure(self, onset: float) -> tuple[np.ndarray, np.ndarray]:
        """Whether each node has the damage, and what share of its step has."""
        time, step = self.record.time, self.record.inputs.step
        return (time >= onset) * 1.0, ((time - onset) / step + 1).clip(0, 1)

    def nodes(self, onset: float) -> Node:
        return Node(self.flight, self.record.inputs, *self.exposure(onset))  # type: ignore[arg-type]

    def _derivatives(
        self, onset: float, wanted: np.ndarray, inner: int = 0, spare: int = 0
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each node's step and outputs, and their derivatives.

        These are in the `wanted` parameters, with `spare` columns of zeros after them, and in the
        first `inner` of the states and the gust's draws.
        """
        (count, states), moving = self.flight.shape, self._to_numbers[wanted].any(1)
        directions = scipy.linalg.block_diag(
            np.eye(inner, states + GUST_DRAWS), self._to_numbers[wanted][moving]
        )
        source = np.append(np.where(moving, inner + moving.cumsum() - 1, -1), [-1] * spare)
        values = np.empty((count, states + len(self._wraps)))
        effects, own = (np.empty((*values.shape, x), np.float32) for x in (len(source), inner))
        tiles = self.model.linearise(self.numbers(self.values), self.nodes(onset), directions)
        for span, found, slopes in tiles:
            if not np.isfinite(found.sum() + slopes.sum()):
                raise self._lost()
            slopes[self._last[span], :states] = 0
            values[span], own[span] = found, slopes[..., :inner]
            np.take(slopes, source.astype(int), -1, effects[span], "wrap")
        columns, outputs = np.nonzero(self._to_biases[wanted])
        effects[:, states + outputs, columns] = 1
        return values, effects, own

    def evaluate(self, onset: float) -> np.ndarray:
        """Each node's change of state, then its outputs, were the damage to start at `onset`."""
        return self._derivatives(onset, np.arange(0), inner=1)[0]

    def _compare(self, values: np.ndarray) -> None:
        states = self.flight.shape[1]
        self.outputs = values[:, states:] + self.biases
        reached = self.flight + values[:, :states]
        reached[self._last] = np.roll(self._guess, -1, 0)[self._last]
        misfit = np.nan_to_num(self.record.measured - self.outputs)
        misfit[:, self._wraps] = wrapped(misfit[:, self._wraps])
        # As changes of the model, like the columns: a misfit is an output that falls short.
        self._misfit = np.hstack([reached - np.roll(self.flight, -1, 0), -misfit])

    def linearise(
        self, spare: int = 0, fill: Callable[[np.ndarray], None] | None = None
    ) -> Regression:
        """The innovations at the present values, and their derivatives in every parameter.

        `spare` further columns follow, whose effects `fill` writes.
        """
        count = len(self.values)
        self._linearise(np.arange(count), spare)
        if fill is not None:
            fill(self.effects[..., count:])
        return self._regression(self.respond(self.effects))

    def follow(self) -> None:
        """Make the flight what the filter predicts from the readings before each node.

        The first guess is the readings themselves. Derivatives taken there share their noise with
        the residual, and a step would shrink every force so as to fit it.
        """
        self._linearise(np.arange(0), 0)
        self._move_flight(self._misfit[..., None], noise_passes=0)

    def _linearise(self, wanted: np.ndarray, spare: int) -> None:
        states = self.flight.shape[1]
        self.release()
        values, self.effects, inner = self._derivatives(
            self.onset, wanted, states + GUST_DRAWS, spare
        )
        self._compare(values)
        self._transition, self._observation = inner[:, :states, :states], inner[:, states:, :states]
        np.einsum("kii->ki", self._transition)[~self._last] += 1
        self._gusts = inner[:, :states, states:].astype(float)
        self._filter = self._new_filter()

    def release(self) -> None:
        """Let go of the linearisation, which is most of the memory, until the next."""
        for name in ("effects", "_transition", "_observation", "_gusts", "_filter"):
            vars(self).pop(name, None)

    def refresh(self, regression: Regression, columns: np.ndarray) -> Regression:
        """As `linearise`, with the flight, the filter and all but the given columns kept.

        The χ² of two sets of values can then be compared to well within 1.
        """
        values, effects, _ = self._derivatives(self.onset, columns)
        self._compare(values)
        jacobian = regression.jacobian.copy()
        jacobian[..., columns] = self.respond(effects)
        return self._regression(jacobian)

    def residual(self) -> np.ndarray:
        """As `refresh`, without any derivative."""
        self._compare(self.evaluate(self.onset))
        return self.respond(self._misfit[..., None])[..., 0]

    def _regression(self, jacobian: np.ndarray) -> Regression:
        residual = self.respond(self._misfit[..., None])[..., 0]
        return Regression(residual, jacobian, self._filter.log_determinant)

    @np.errstate(all="ignore")  # `respond` says so if it diverges
    def _new_filter(self) -> Filter:
        covariance = self.noise.process_covariance(self._gusts)
        return Filter(
            self._transition, self._observation, covariance, self.noise.readings, self._present
        )

    @np.errstate(all="ignore")
    def respond(self, effects: np.ndarray, departures: np.ndarray | None = None) -> np.ndarray:
        """The innovations that changes of each node's step and outputs cause, by column."""
        white = self._filter.innovations(effects, departures)
        if not np.isfinite(white.sum()):
            raise self._lost()
        return white

    def take(self, step: np.ndarray, noise_passes: int = 1) -> float:
        """Move the values and the flight, and refit the noise. Returns how unsettled that was.

        The step has an entry for each column of the last linearisation, the spare ones too.
        """
        self.values = (self.values + step[: len(self.values)]).clip(self.low, self.high)
        misfit = self._misfit + self.effects @ step.astype(np.float32)
        return self._move_flight(misfit[..., None], noise_passes)

    def _move_flight(self, misfit: np.ndarray, noise_passes: int) -> float:
        departure, unsettled = np.empty((*self.flight.shape, 1)), 0.0
        white = self.respond(misfit, departure)
        for done in range(noise_passes):
            if done:
                del self._filter
                self._filter = self._new_filter()
                white = self.respond(misfit, departure)
            unsettled = self.noise.update(self._filter.scores(white[..., 0], self._gusts))
        self.flight = self.flight + departure[..., 0]
        attitude = self.flight[:, self._rows["attitude"]]
        attitude /= np.linalg.norm(attitude, axis=1, keepdims=True)
        return unsettled

    def fork(self) -> "Estimator":
        """A copy to try something on."""
        other = copy.copy(self)
        other.noise = copy.copy(self.noise)
        return other

    def by_channel(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        """The outputs that the log has, with their time."""
        columns = zip(output_names(self.aircraft), outputs.T, self._present.any(0), strict=True)
        return {"time_s": self.record.time} | {name: x for name, x, has in columns if has}

    def instruments(self) -> Instruments:
        values = {p.name: float(x) for p, x in zip(self.parameters, self.values, strict=True)}
        noise = self.by_channel(np.sqrt(self.noise.readings))
        return Instruments(
            {name: float(level) for name, level in noise.items() if name != "time_s"},
            {name[5:]: x for name, x in values.items() if name.startswith("bias.")},
            tuple(values.get(f"accelerometer.{axis}", 0.0) for axis in "xyz"),
            values.get("command_delay", 0.0),
            self.noise.turbulence,
        )

    def _lost(self) -> LostTrack:
        return LostTrack(
            f"{self.aircraft.name!r} cannot be made to follow this log: check the aircraft, "
            "the columns' units and signs, and that the log is all in the air"
        )
