"""How a state, an input or a parameter is declared: its name, unit and bounds."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, get_origin

import jax

from jaxsim.math.scalars import Scalar


class Variable(NamedTuple):
    """A state or an input of a component, or (in `Annotated`, without a name) a parameter."""

    name: str = ""  # as a channel's, so it ends in its unit: `chute_angle_rad`
    unit: str = ""  # needed only where the name does not say it
    low: Scalar = -math.inf
    high: Scalar = math.inf
    initial: Scalar = 0.0  # a state before it settles; an input that nobody moves
    # A state that steady flight does not settle, as fuel: trims, modes and designs hold it.
    slow: bool = False
    # For the estimator: how far a state may start from its settled value, as a standard
    # deviation, and its random walk per √s, as the level to start from and the least.
    std: Scalar = 0.1
    process_noise: tuple[float, float] = (0.0, 0.0)
    follower: str = ""  # of an input: the state that follows it
    needed: bool = False  # of an input: a log that lacks it says nothing of its follower
    automatic: bool = False  # of an input: it moves by itself unless it is commanded
    # Of a parameter: the least share of its given value that a fit may try.
    least_share: float | None = None

    def bounds(self, given: float) -> tuple[float, float]:
        """Of a parameter that has this value."""
        return (self.low if self.least_share is None else self.least_share * given), self.high


def positive(unit: str) -> Variable:
    return Variable(unit=unit, least_share=0.1)


FRACTION = Variable(low=0.0, high=1.0)


def declaration(tree: Any, path: Sequence[Any]) -> Variable:
    """What the fields on the way to a leaf declare of it. The innermost counts."""
    found = Variable()
    for key in path:
        if isinstance(key, jax.tree_util.GetAttrKey):
            for owner in type(tree).__mro__:
                hint = getattr(owner, "__annotations__", {}).get(key.name)
                if get_origin(hint) is Annotated:
                    notes = hint.__metadata__  # type: ignore[union-attr]
                    found = next((x for x in notes if isinstance(x, Variable)), found)
                    break
            tree = getattr(tree, key.name)
        elif isinstance(key, jax.tree_util.FlattenedIndexKey):
            break
        else:
            tree = tree[key.key if isinstance(key, jax.tree_util.DictKey) else key.idx]
    return found
