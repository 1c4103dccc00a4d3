"""Batches of different aircraft and of different pilots."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.checks import InputError, is_traced, require_count
from jaxsim.flight.pilots import OneOf
from jaxsim.model.controls import Controls

MOST_KINDS_OF_PILOT = 16


def _form(tree: Any) -> Any:
    """What the members of one batch must share."""
    leaves, structure = jax.tree.flatten(tree)
    return structure, [np.shape(x) if eqx.is_array_like(x) else x for x in leaves]


def _stacked(members: Sequence[Any]) -> tuple[Any, Any]:
    """As one tree, and which of its leaves have the batch axis: only those that vary."""

    def stack(*leaves: Any) -> Any:
        if is_traced(leaves):
            return jnp.stack(leaves)
        first = leaves[0]
        if not eqx.is_array_like(first) or all(x is first for x in leaves):
            return first
        values = np.stack(leaves)
        return first if (values == values[0]).all() else values

    stacked = jax.tree.map(stack, *members)
    return stacked, jax.tree.map(lambda a, b: np.ndim(a) - np.ndim(b), stacked, members[0])


def aircraft_batch(aircraft: Any) -> Aircraft:
    """One aircraft as it is, or a list of them as one whose numbers have a batch axis."""
    members = aircraft if isinstance(aircraft, list | tuple) else [aircraft]
    if not members or not all(isinstance(each, Aircraft) for each in members):
        raise InputError(
            f"aircraft must come from load_aircraft, and is of type {type(aircraft).__name__}"
        )
    first = members[0]
    if len(members) == 1:
        return first
    renamed = [dataclasses.replace(each, name=first.name) for each in members]
    form = _form(first)
    for index, each in enumerate(renamed):
        if _form(each) != form:
            raise InputError(
                f"aircraft[{index}] ({members[index].name}) has other parts, terms or table knots "
                f"than {first.name}: those of one batch may differ only in their numbers"
            )
    stacked, axes = _stacked(renamed)
    if any(jax.tree.leaves(axes)):
        return stacked
    return dataclasses.replace(stacked, mass=jnp.broadcast_to(stacked.mass, len(members)))


def pilot_batch(controls: Any, pilot_axes: Any) -> tuple[Any, Any]:
    """The controls or the pilot, and for each of a pilot's leaves how many batch axes it has."""
    if isinstance(controls, list | tuple) and not isinstance(controls, Controls):
        return _listed(controls)
    if not callable(controls):
        return controls, None
    if pilot_axes is None and hasattr(controls, "batch_axes"):
        return controls, controls.batch_axes()

    def axes_of(axis: Any, part: Any) -> Any:
        if axis not in (0, None):
            raise InputError(f"pilot_axes holds 0 for a batch axis and None for none, not {axis!r}")
        return jax.tree.map(lambda leaf: int(axis == 0 and np.ndim(leaf) > 0), part)

    return controls, jax.tree.map(axes_of, pilot_axes, controls, is_leaf=lambda axis: axis is None)


def _listed(pilots: Sequence[Any]) -> tuple[OneOf, OneOf]:
    if not pilots or not all(map(callable, pilots)):
        raise InputError("a list for controls holds pilots; for other controls, give them arrays")
    forms: list[Any] = []
    for form in map(_form, pilots):
        forms += [] if form in forms else [form]
        require_count(
            "kinds of pilot", len(forms), MOST_KINDS_OF_PILOT, "make them Equinox modules"
        )
    kinds = [forms.index(_form(pilot)) for pilot in pilots]
    stacks = []
    for kind in range(len(forms)):
        # A member that flies another kind carries a stand-in.
        stand_in = pilots[kinds.index(kind)]
        members = zip(pilots, kinds, strict=True)
        stacks.append(_stacked([pilot if own == kind else stand_in for pilot, own in members]))
    trees, axes = zip(*stacks, strict=True)
    return OneOf(trees, np.array(kinds)), OneOf(axes, 1)
