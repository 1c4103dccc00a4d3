"""What a rollout returns."""

from collections.abc import Iterator
from typing import Any

import equinox as eqx
import jax
import numpy as np

from jaxsim.airframe.damage import Damage
from jaxsim.checks import require_known
from jaxsim.flight.state import State, Status

_ENDINGS = {
    Status.FLYING: "still flying",
    Status.HIT_GROUND: "hit the ground",
    Status.NOT_FINITE: "went non-finite",
}


class Flight(eqx.Module):
    """Channels by name, over time or over (batch, time), and all that is needed to fly on."""

    names: tuple[str, ...] = eqx.field(static=True)
    samples: tuple[jax.Array, ...]
    state: State  # at the end
    damage: Damage  # at the end
    memory: Any  # the pilot's, at the end

    def __getitem__(self, name: str) -> jax.Array:
        require_known("channel", name, self.names)
        return self.samples[self.names.index(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def keys(self) -> tuple[str, ...]:
        return self.names

    @property
    def status(self) -> jax.Array:
        """A `Status` for each aircraft."""
        return self.state.status.round().astype(np.int32)

    @property
    def out_of_range(self) -> jax.Array:
        """Whether each aircraft left its model's valid range at any step."""
        return self.state.out_of_range > 0.5

    def ending(self) -> str:
        """How the flight, or the batch, ended, in words."""
        status, left = np.asarray(self.status), np.asarray(self.out_of_range)
        if not status.ndim:
            ending = f"{_ENDINGS[Status(int(status))]} at {float(self.state.time):.2f} s"
            return ending + (", having left the model's valid range" if left else "")
        counts = (f"{(status == code).sum()} {words}" for code, words in _ENDINGS.items())
        return f"{', '.join(counts)}; {left.sum()} left the model's valid range"
