"""The geometry of what a file lists under `wings` and `bodies`, as numbers to differentiate."""

from typing import Any, NamedTuple

import equinox as eqx

from jaxsim.math.scalars import Scalar

Array = Any  # NumPy's while a file is loaded, and JAX's from then on


class Hinge(eqx.Module):
    """Where a control surface sits on a wing."""

    surface: str = eqx.field(static=True)
    signs: tuple[int, ...] = eqx.field(static=True)  # of its effect on each of the wing's sides
    span: Array  # (2,) from and to, as shares of a half
    chord: Scalar  # the share of the chord behind the hinge; 1 if the whole section turns
    gain: Scalar  # its angle in the plane of the chord, per rad of the surface


class Wing(eqx.Module):
    """Straight panels, end to end from the root of a right half. A left half mirrors it."""

    kind: str = eqx.field(static=True)
    sides: tuple[int, ...] = eqx.field(static=True)  # −1 for a left half, 1 for a right or only one
    sections: tuple[int, ...] = eqx.field(static=True)  # how many each panel is cut into
    lattice_strips: int = eqx.field(static=True)  # on each half
    position: Array  # (3,) m, body axes: the root's quarter chord, on the mirror plane
    root_offset: Scalar  # m, from the mirror plane out to the root
    length: Array  # (panels,) m, along the surface, seen from ahead
    sweep: Array  # (panels,) rad, of the quarter chord
    dihedral: Array  # (panels,) rad, up from the horizontal
    chord: Array  # (panels + 1,) m, at the root and at each panel's tip
    twist: Array  # (panels + 1,) rad, of the zero-lift line, nose up from the root's
    cm0: Array  # (panels + 1,) the airfoil's pitching moment about its quarter chord
    airfoil_slope: Scalar  # per rad, of its airfoil in two dimensions
    hinges: tuple[Hinge, ...]


class Body(NamedTuple):
    """A slender body of revolution, from nose to tail."""

    centres: Array  # (stations, 3) m, body axes
    diameters: Array  # (stations,) m


def flap_lift(chord: Array, xp: Any) -> Array:
    """Thin-airfoil theory: the incidence that a hinged share of the chord adds, per rad."""
    sine = xp.sqrt(chord * (1 - chord) + 1e-18)
    return (xp.arctan2(2 * sine, 1 - 2 * chord) + 2 * sine) / xp.pi


def flap_moment(chord: Array, xp: Any) -> Array:
    """Likewise, its pitching moment coefficient about the quarter chord."""
    return -2 * (1 - chord) * xp.sqrt(chord * (1 - chord) + 1e-18)
