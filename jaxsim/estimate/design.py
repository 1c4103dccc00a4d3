"""`design_inputs`: the multisine that tells most about chosen parameters, within limits.

For small inputs, the flight and its sensitivities are linear in each harmonic of each surface.
One probing flight a surface measures both, which makes the Fisher information and the peaks
cheap functions of the harmonics' amplitudes and phases, with exact gradients.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.fitted import Estimate
from jaxsim.airframe.instruments import WRAPPING
from jaxsim.analysis.trim import Trim
from jaxsim.arguments import checked
from jaxsim.checks import InputError, require_known, require_within
from jaxsim.control.inputs import MULTISINE_SHARE, harmonic_orders, schroeder_phases
from jaxsim.estimate.estimator import Estimator
from jaxsim.estimate.model import make_subject
from jaxsim.estimate.nuisances import SERVO_KINDS
from jaxsim.estimate.parameters import choose, with_priors
from jaxsim.estimate.problem import make_problem, make_request
from jaxsim.estimate.record import Record
from jaxsim.flight.pilots import Pilot
from jaxsim.flight.rollout import rollout
from jaxsim.logs.kinematics.calibration import unknowns_of
from jaxsim.logs.kinematics.check import LogCheck
from jaxsim.logs.kinematics.flaws import WINDS
from jaxsim.logs.log import make_log
from jaxsim.model.atmosphere import GRAVITY
from jaxsim.model.controls import Controls

MOST_HARMONICS = 200
_DT = 0.01  # s
_SAVE_EVERY = 2  # so the log is at 50 Hz
_PROBE = 0.3  # of the amplitude limit, so that the probing flights stay linear
_SHARPNESS = (8, 32, 128)  # norms that come ever nearer to the peak
_MOST_CHECKS = 6
_LOADS = ("ay_m_s2", "az_m_s2")


@dataclass(frozen=True)
class Design:
    frequencies_hz: np.ndarray  # (harmonics,)
    harmonics: dict[str, np.ndarray]  # per surface, complex: rad, and the phase of a cosine
    spread: dict[str, float]  # each parameter's predicted standard deviation after one period
    spread_before: dict[str, float]  # with the usual multisine, scaled to the same limits
    peak_load: float  # g, away from the trim's, as flown

    def excitation(self, steps: int, dt: float = 0.01) -> Controls:
        """As a time series, for a rollout's `excitation`."""
        return _series(self.harmonics, self.frequencies_hz, steps, dt)


def _series(
    harmonics: Mapping[str, Any], frequencies: np.ndarray, steps: int, dt: float
) -> Controls:
    time = np.arange(steps + 1) * dt
    waves = np.exp(2j * np.pi * time[:, None] * frequencies)
    fade_in = 0.5 - 0.5 * np.cos(np.pi * np.minimum(time, 1))  # over 1 s, so as not to jump
    return Controls(0.0, {name: fade_in * (waves @ x).real for name, x in harmonics.items()})


class _Response(NamedTuple):
    """Per unit of each harmonic of each surface."""

    steady: np.ndarray  # (parameters, parameters): the information with no input, and the priors
    information: np.ndarray  # (surfaces, harmonics, outputs, parameters), complex
    limited: np.ndarray  # (surfaces, harmonics, signals), complex: each over its limit
    waves: np.ndarray  # (samples, harmonics), complex, over one period

    def variances(self, design: Any) -> jax.Array:
        each = jnp.einsum("sh,shop->hop", design, self.information).reshape(-1, len(self.steady))
        return jnp.diag(jnp.linalg.inv(self.steady + (each.conj().T @ each).real))

    def signals(self, design: Any) -> jax.Array:
        return (self.waves @ jnp.einsum("sh,shl->hl", design, self.limited)).real


def _schroeder(count: int) -> np.ndarray:
    return np.exp(1j * schroeder_phases(count))


def _sensitivities(aircraft: Aircraft, flight: Any, free: Any) -> np.ndarray:
    """Whitened for typical, calibrated sensors and no GPS, per prior spread of each parameter."""
    log = make_log(aircraft, flight, dict.fromkeys(("north", "east", "climb")))
    truth = {name: np.asarray(x, float) for name, x in flight.columns().items()}
    truth |= {name: np.unwrap(truth[name]) for name in WRAPPING}
    truth |= dict.fromkeys(WINDS, 0 * truth["time_s"])
    every = unknowns_of(log, float(aircraft.reference.span))
    sound = [each for each in every if each.name.startswith(("bias.", "accelerometer."))]
    calibration = {each.name: Estimate(each.expected, each.sound) for each in sound}
    covariance = np.diag([each.sound**2 for each in sound])
    check = LogCheck([log.span], log, [truth], (), calibration, covariance, {}, [], [])
    problem = make_problem(make_request(aircraft, None, free, None), [check])
    unknowns = problem.holding(
        [x.name for x in problem.servos if x.name.startswith(SERVO_KINDS)]
    ).unknowns()
    estimator = Estimator(unknowns, Record(problem.pieces))
    guess = estimator.start(estimator.noise.for_still_air())
    jacobian = estimator.regression(estimator.linearise(guess)).jacobian
    return jacobian[:: round(_DT * _SAVE_EVERY / problem.pieces[0].step)] * unknowns.spread


def _probe(
    aircraft: Aircraft,
    fly: Callable[[Mapping[str, np.ndarray]], Any],
    free: Any,
    orders: np.ndarray,
    limits: Mapping[str, float],
    load: float,
) -> _Response:
    """Each flight lasts two periods, and the second, which is steady, is measured."""
    phases = _schroeder(len(orders))
    rows = []
    rates = {surface.name: float(surface.rate_limit) for surface in aircraft.surfaces}
    for name, limit in limits.items():
        size = _PROBE * limit / math.sqrt(len(orders))
        flight = fly({each: size * phases * (each == name) for each in limits})
        samples = len(flight["time_s"]) // 2
        time = np.asarray(flight["time_s"])
        jacobian = _sensitivities(aircraft, flight, free)[-samples - 1 : -1]
        signals = [np.asarray(flight[channel]) / (load * GRAVITY) for channel in _LOADS]
        signals += [np.gradient(flight[f"{each}_rad"], time) / rates[each] for each in limits]
        scale = 2 / (samples * size * phases)
        felt = np.fft.rfft(np.column_stack(signals)[-samples - 1 : -1], axis=0)[orders]
        own = np.tile([(each == name) / limit for each in limits], (len(orders), 1))
        seen = np.fft.rfft(jacobian, axis=0)[orders] * scale[:, None, None] * math.sqrt(samples / 2)
        rows.append((seen, np.hstack([felt * scale[:, None], own])))
    mean = jacobian.mean(0)
    steady = samples * mean.T @ mean + np.eye(mean.shape[1])
    cycles = np.arange(16 * orders[-1]) / (16 * orders[-1])
    waves = np.exp(2j * np.pi * cycles[:, None] * orders)
    information, limited = map(np.array, zip(*rows, strict=True))
    return _Response(steady, information, limited, waves)


def _improved(response: _Response, start: np.ndarray, count: int) -> np.ndarray:
    """The design with the least mean log variance, always scaled to touch its limits."""

    @jax.jit
    @jax.value_and_grad
    def cost(parts: jax.Array, sharpness: float) -> jax.Array:
        design = (parts[::2] + 1j * parts[1::2]).reshape(start.shape)
        signals = jnp.abs(response.signals(design)) + 1e-12
        peak = jnp.exp(jax.nn.logsumexp(sharpness * jnp.log(signals)) / sharpness)
        scale = len(signals) ** (1 / sharpness) / peak
        return jnp.log(response.variances(design * scale)[:count]).mean()

    parts = start.ravel().view(float) / np.abs(start).max()
    for sharpness in _SHARPNESS:
        options = {"jac": True, "method": "L-BFGS-B", "options": {"maxiter": 200}}
        parts = scipy.optimize.minimize(cost, parts, (float(sharpness),), **options).x
    return parts.view(complex).reshape(start.shape)


def _peak_load(flight: Any) -> float:
    loads = np.array([flight[channel] for channel in _LOADS])
    return float(np.abs(loads - loads[:, :1]).max()) / GRAVITY


@checked()
def design_inputs(
    aircraft: Aircraft,
    point: Trim,
    pilot: Pilot | None = None,
    *,
    free: Any = None,
    surfaces: Sequence[str] | None = None,
    amplitude: float | None = None,
    load: float = 0.5,
    from_hz: float = 0.1,
    to_hz: float = 2.0,
    period: float = 20.0,
) -> Design:
    """A multisine for a flight from `point`, added to the `pilot` or to the trim's controls.

    It narrows the intervals of `free` (as for `fit`; the sections' losses if not given). No
    surface's input passes `amplitude` in rad (5 % of its travel if not given), and the load factor
    stays within `load` g of the trim's, upward and sideways.
    """
    require_within("period", period, 2, 100, "use seconds")
    require_within("to_hz", to_hz, 0.01, 10)
    require_within("from_hz", from_hz, 0.01, to_hz)
    require_within("load", load, 1e-3, 10, "use g")
    travel = {s.name: float(s.high - s.low) / 2 for s in aircraft.surfaces}
    names = list(surfaces or [s.name for s in aircraft.surfaces if s.mixer])
    require_within("the number of surfaces", len(names), 1, MOST_HARMONICS)
    for name in names:
        require_known("surface", name, travel)
        require_within("amplitude", 1e-4 if amplitude is None else amplitude, 1e-4, travel[name])
    limits = {name: amplitude or MULTISINE_SHARE * travel[name] for name in names}
    samples = round(period / (_DT * _SAVE_EVERY))
    period = samples * _DT * _SAVE_EVERY
    steps = 2 * samples * _SAVE_EVERY
    orders = harmonic_orders((from_hz, to_hz), period, len(names), MOST_HARMONICS)
    sections = zip(aircraft.sections.names, aircraft.sections.kinds, strict=True)
    losses = [f"damage.section_loss.{name}" for name, kind in sections if kind != "fuselage"]
    request = make_request(aircraft, None, losses if free is None else free, None)
    chosen = with_priors(choose(make_subject(request.aircraft), request.free))
    # The same priors for every probing flight, whatever the geometry gives in each.
    priors = {each.name: {"spread": each.spread} for each in chosen}

    def fly(harmonics: Mapping[str, np.ndarray]) -> Any:
        added = _series(harmonics, orders / period, steps, _DT)
        options: Any = {"steps": steps, "dt": _DT, "save_every": _SAVE_EVERY, "excitation": added}
        flight = rollout(aircraft, point.state, pilot or point.controls, **options)
        if flight.status or flight.out_of_range:
            raise InputError(
                f"a trial flight of {aircraft.name!r} ended badly ({flight.ending()}): give it a "
                "pilot, or lower the amplitude"
            )
        return flight

    response = _probe(aircraft, fly, priors, orders, limits, load)
    usual = np.zeros((len(names), len(orders)), complex)
    for index, name in enumerate(names):
        own = usual[index, index :: len(names)]
        own[:] = _schroeder(len(own))
        own *= limits[name] / np.abs((response.waves @ usual[index]).real).max()
    with jax.enable_x64():
        best = _improved(response, usual, len(chosen))
        usual, best = (x / float(jnp.abs(response.signals(x)).max()) for x in (usual, best))

    for _ in range(_MOST_CHECKS):  # the limits must hold in the full flight, not only in its model
        harmonics = dict(zip(names, best, strict=True))
        peak = _peak_load(fly(harmonics))
        inputs = _series(harmonics, orders / period, steps, _DT).surfaces
        excess = max(peak / load, *(np.abs(inputs[name]).max() / limits[name] for name in names))
        if excess <= 1:
            break
        best = best * (0.995 / excess)
    else:
        raise InputError(f"the load moves by {peak:.2g} g almost without input: allow more load")
    with jax.enable_x64():
        before, after = (np.sqrt(np.asarray(response.variances(x))) for x in (usual, best))

    def by_name(shares: np.ndarray) -> dict[str, float]:
        return {p.name: float(p.spread * x) for p, x in zip(chosen, shares, strict=False)}

    return Design(orders / period, harmonics, by_name(after), by_name(before), peak)
