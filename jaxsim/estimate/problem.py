"""From what a user asks of `fit` to the unknowns of its estimator."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage
from jaxsim.checks import InputError
from jaxsim.estimate.derivatives import (
    geometric_derivatives,
    term_names,
    usual_spread,
    with_usual_terms,
)
from jaxsim.estimate.estimator import Unknowns
from jaxsim.estimate.model import Subject, make_subject
from jaxsim.estimate.noise import TRIM_DRIFT, TRIM_SHIFT
from jaxsim.estimate.nuisances import Fixed, parse_fixed, sensor_parameters, servo_parameters
from jaxsim.estimate.parameters import Parameter, catalogue, choose, with_priors
from jaxsim.estimate.record import Piece, pieces_of
from jaxsim.logs.kinematics.check import LogCheck
from jaxsim.model.assembly import input_variables, powerplants

# Standard deviations, as shares of the value given.
_THRUST_ERROR = 0.4
_LAG_ERROR = 0.5
_LONGEST_STEP = 1.5  # lags: beyond it, Runge-Kutta makes a quicker actuator slower


class Request(NamedTuple):
    """Checked as far as it can be without the logs."""

    aircraft: Aircraft  # with corrections, if they are to be fitted
    damage: Damage | None
    free: Any
    fixed: Fixed


def make_request(aircraft: Aircraft, damage: Damage | None, free: Any, fix: Any) -> Request:
    extended = with_usual_terms(aircraft)
    subject = make_subject(extended, damage)
    fixed = parse_fixed(aircraft, fix, catalogue(subject))
    if free is not None:
        named = {*(each.name for each in choose(subject, free)), *fixed.parameters}
        extended = extended if named.intersection(term_names(extended)) else aircraft
    return Request(extended, damage, free, fixed)


def _usual(
    aircraft: Aircraft, known: dict[str, Parameter], pieces: Sequence[Piece]
) -> list[Parameter]:
    """The terms, the thrust of each engine with a throttle, and the lag of each moving surface."""
    found = [known[name] for name in term_names(aircraft)]
    found = [x._replace(spread=usual_spread(aircraft, x.name, x.start)) for x in found]
    inputs = [piece.inputs(np.zeros(len(piece.curves))) for piece in pieces]
    moves = np.any([(x.commanded * x.slopes).any(0) for x in inputs], 0)
    commanded = np.any([x.commanded.any(0) for x in inputs], 0)
    order = [each.name for each in input_variables(aircraft)]
    shares = {
        f"engines.{plant.engine.name}.thrust_scale": _THRUST_ERROR
        for plant in powerplants(aircraft)
        if commanded[order.index(plant.throttle)]
    }
    moving = (name for name, flag in zip(aircraft.surface_names, moves, strict=False) if flag)
    shares |= {f"surfaces.{name}.lag": _LAG_ERROR for name in moving}
    return found + [known[x]._replace(spread=share * known[x].start) for x, share in shares.items()]


class Problem(NamedTuple):
    request: Request
    checks: Sequence[LogCheck]
    pieces: list[Piece]
    subject: Subject
    chosen: list[Parameter]  # of the aircraft and its damage
    sensors: list[Parameter]
    correlation: np.ndarray  # of the priors of those sensors that are not fixed
    servos: list[Parameter]

    @property
    def open(self) -> list[Parameter]:
        """The nuisances that are estimated."""
        return [each for each in (*self.sensors, *self.servos) if each.spread]

    @property
    def held(self) -> list[Parameter]:
        return [each for each in (*self.sensors, *self.servos) if not each.spread]

    @property
    def free(self) -> list[Parameter]:
        return self.chosen + self.open

    @property
    def sizes(self) -> np.ndarray:
        """How large a change in each free parameter would be."""
        return np.array([each.size for each in self.chosen] + [10 * x.spread for x in self.open])

    @property
    def known(self) -> dict[str, float]:
        """Of the air and the noise. A trim must not take up the damage that was asked for."""
        steady = {TRIM_SHIFT: 0.0} if len(self.checks) == 1 else {}
        if any(each.name.startswith("damage.") for each in self.chosen):
            steady = {TRIM_SHIFT: 0.0, TRIM_DRIFT: 0.0}
        return steady | self.request.fixed.air_and_noise

    def holding(self, names: Collection[str]) -> "Problem":
        servos = [x._replace(spread=0.0) if x.name in names else x for x in self.servos]
        return self._replace(servos=servos)

    def releasing(self, names: Collection[str], spread: float) -> "Problem":
        """With these sensors' numbers estimated afresh, under a prior of this width."""
        released = [each.name in names for each in self.sensors if each.spread]
        correlation = self.correlation.copy()
        correlation[released] = correlation[:, released] = 0
        np.fill_diagonal(correlation, 1)
        loose = {"spread": spread, "considered": False}
        sensors = [x._replace(**loose) if x.name in names else x for x in self.sensors]  # type: ignore[arg-type]
        return self._replace(sensors=sensors, correlation=correlation)

    def unknowns(self) -> Unknowns:
        rest = len(self.open) - len(self.correlation)
        blocks = (np.eye(len(self.chosen)), self.correlation, np.eye(rest))
        held = [each for each in self.held if each.leaf is None]
        subject = _with_starts(self.subject, self.held)
        return Unknowns(subject, self.free, scipy.linalg.block_diag(*blocks), held)


def _with_starts(subject: Subject, parameters: Sequence[Parameter]) -> Subject:
    leaves, structure = jax.tree.flatten(subject)
    for each in parameters:
        if each.leaf is not None:
            leaves[each.leaf] = leaves[each.leaf].copy()
            leaves[each.leaf].flat[list(each.entries)] = each.gain * (each.start - each.offset)
    return jax.tree.unflatten(structure, leaves)


def make_problem(request: Request, checks: Sequence[LogCheck]) -> Problem:
    aircraft, damage, free, fixed = request
    pieces = [x for check in checks for x in pieces_of(aircraft, check.readings, check.stretches)]
    subject = make_subject(aircraft, damage)
    offsets = geometric_derivatives(aircraft, pieces)
    known = catalogue(subject, offsets=offsets)
    chosen = _usual(aircraft, known, pieces) if free is None else choose(subject, free, offsets)
    chosen = [each for each in with_priors(chosen) if each.name not in fixed.parameters]
    if not chosen:
        raise InputError("nothing is left free: fix less, or name parameters with --free")
    shortest = max(piece.step for piece in pieces) / _LONGEST_STEP
    lags = {f"surfaces.{name}.lag" for name in aircraft.surface_names}
    chosen = [
        x._replace(low=max(x.low, min(shortest, x.start))) if x.name in lags else x for x in chosen
    ]
    given = [known[name]._replace(start=x) for name, x in fixed.parameters.items() if x is not None]
    subject = _with_starts(subject, given)

    channels = {name for check in checks for name in check.readings}
    first = checks[0]
    sensors, correlation = sensor_parameters(subject, channels, first.calibration, first.covariance)
    servos = servo_parameters(subject, pieces, fixed.servos)
    return Problem(request, checks, pieces, subject, chosen, sensors, correlation, servos)
