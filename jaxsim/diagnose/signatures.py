"""What each fault would leave in the residual, as a cubic in its size."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsim.diagnose.suspects import Jam, Runaway, Suspect, ThrustLoss
from jaxsim.diagnose.terms import AXES, CONTROL_TERMS, USUAL_ANGLE, Terms

POWERS = np.arange(4)
_PIECE = 0.5  # of the section under it: the most that a surface takes with it


class Spread(NamedTuple):
    """How far a fault's effect on each term may be from its signature: standard deviations."""

    axis: float  # as a share of its whole effect on that axis, alike for all the terms there
    own: float  # as a share of that term's part in the signature
    side: float  # as a share of the whole signature, so that it touches every term a little


class Signature(NamedTuple):
    """The first three arrays start with the factors of the size's powers, 0 to 3."""

    residual: np.ndarray  # (4, channels, windows)
    terms: np.ndarray  # (4, channels, terms): the change of each term's coefficient
    shares: np.ndarray  # (4, channels, terms): the same, as a share of a control's coefficient
    beside: np.ndarray  # (channels, terms): what it may change too, though the model says not


def at_size(polynomial: np.ndarray, size: float) -> np.ndarray:
    return np.tensordot(size**POWERS, polynomial, 1)


def slope_factors(size: float) -> np.ndarray:
    """They turn a polynomial into its slope at this size."""
    return POWERS * size ** np.maximum(POWERS - 1, 0)


def effect_variance(
    terms: Terms, suspect: Suspect, signature: Signature, size: float, spread: Spread
) -> np.ndarray:
    """(channels, terms): of the difference between a fault's effect and its signature."""
    change = at_size(signature.terms, size)
    variance = (spread.own * size * signature.beside) ** 2
    if suspect.airframe:
        variance += (spread.side * terms.whole(change) / terms.usual) ** 2
    if not suspect.scales:  # or its effect on its own terms would be its very size
        variance += (spread.own * change) ** 2
    else:  # where a surface stands, it acts with its real power, which the model only nears
        variance[:, 0] += (spread.own * change[:, 0]) ** 2 * isinstance(suspect, Jam | Runaway)
    variance[AXES:] = 0
    return variance


def _sizes(terms: Terms, suspect: Suspect) -> np.ndarray:
    """Those through which the curve is laid: three where it must also reach beyond them."""
    if isinstance(suspect, Jam):  # tables bend, and most jams are near the angles flown
        return terms.samples[f"{suspect.part}_rad"][terms.count] + USUAL_ANGLE * np.r_[-2, 0, 2]
    return np.array([-0.3, 0, 0.3] if suspect.low else [0, 0.25, 0.65, 1]) * suspect.high


def _shares(terms: Terms, changes: np.ndarray) -> np.ndarray:
    """A control loses the same share of its power on all six axes."""
    own = terms.coefficients[:, CONTROL_TERMS]
    overlap = changes[..., CONTROL_TERMS] * own
    shares = np.zeros_like(changes)
    power = (own[:AXES] ** 2).sum(0) + 1e-12
    shares[:, :AXES, CONTROL_TERMS] = (overlap[:, :AXES].sum(1) / power)[:, None]
    shares[:, AXES:, CONTROL_TERMS] = overlap[:, AXES:]
    shares[..., terms.engines[1:]] = shares[..., terms.engines[:1]]
    return shares


def _signature(terms: Terms, suspect: Suspect) -> Signature:
    sizes = _sizes(terms, suspect)
    predicted = [
        terms.predicted([(suspect, size)]) if size or isinstance(suspect, Jam) else terms.intact
        for size in sizes
    ]
    factors = np.zeros((len(POWERS), len(sizes)))
    factors[: len(sizes)] = np.linalg.inv(np.vander(sizes, increasing=True))
    polynomial = np.tensordot(factors, predicted - terms.intact, 1)
    changes = terms.coefficients_of(polynomial)
    residual = polynomial[..., : terms.count]
    return Signature(residual, changes, _shares(terms, changes), np.zeros_like(changes[0]))


def make_signatures(terms: Terms, suspects: Sequence[Suspect]) -> tuple[Signature, ...]:
    alone = {suspect.name: _signature(terms, suspect) for suspect in suspects}

    def beside(suspect: Suspect) -> np.ndarray:
        found = np.zeros_like(terms.coefficients)
        if isinstance(suspect, ThrustLoss):  # the tail's surfaces lose the slipstream
            found[4:AXES, terms.surfaces] = terms.coefficients[4:AXES, terms.surfaces]
        for name in suspect.carriers:
            found += at_size(alone[name].terms, _PIECE) / len(suspect.carriers)
        return found

    return tuple(alone[each.name]._replace(beside=beside(each)) for each in suspects)
