"""What a rollout returns."""

from collections.abc import Iterator, Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxsim.airframe.damage import Damage
from jaxsim.checks import InputError, require_known
from jaxsim.math.scalars import Scalar
from jaxsim.math.trees import row
from jaxsim.model.sensors import SensorFaults
from jaxsim.model.state import State, Status
from jaxsim.summary import Summarised, Summary, Table, cell, for_people

ENDINGS = {
    Status.FLYING: "still flying",
    Status.HIT_GROUND: "hit the ground",
    Status.NOT_FINITE: "went non-finite",
}
HEADLINE = (
    "altitude_m",
    "airspeed_m_s",
    "alpha_rad",
    "beta_rad",
    "roll_rad",
    "pitch_rad",
    "yaw_rad",
)
_FEW_EVENTS = 8


class Flight(Summarised, eqx.Module):
    """Channels by name, over time or over (batch, time), and all that is needed to fly on."""

    names: tuple[str, ...] = eqx.field(static=True)
    samples: tuple[jax.Array, ...]
    state: State  # at the end
    damage: Damage  # at the end
    memory: Any  # the pilot's, at the end
    event_times: jax.Array  # s, in the order fired; −1 for an event that did not fire
    sensor_faults: SensorFaults | None = None  # for `measure`

    @staticmethod
    def fired(times: jax.Array, end: Scalar, samples: int) -> jax.Array:
        """The `event_times` of a timeline. Past a few, they take no more room than one channel."""
        kept = jax.lax.stop_gradient(times[: max(samples, _FEW_EVENTS)])
        return jnp.where(kept <= end, kept, -1)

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

    @property
    def stalled(self) -> jax.Array:
        """Whether each aircraft's angle of attack passed the stall at any step in the air."""
        return self.state.stall_time >= 0

    @property
    def departed(self) -> jax.Array:
        """Whether each aircraft banked past 90° at any step."""
        return self.state.departure_time >= 0

    def ending(self) -> str:
        """How the flight, or the batch, ended, in words."""
        state = jax.device_get(self.state)
        status = state.status.round()
        left = state.out_of_range > 0.5
        onsets = {"stalled": state.stall_time, "banked past 90°": state.departure_time}
        if status.ndim:
            counts = (f"{(status == code).sum()} {words}" for code, words in ENDINGS.items())
            stalled, departed = ((time >= 0).sum() for time in onsets.values())
            return (
                f"{', '.join(counts)}; {departed} departed (banked past 90°), {stalled} stalled, "
                f"{left.sum()} left the model's valid range"
            )
        in_order = sorted(onsets, key=lambda words: onsets[words])
        troubles = [f"{words} at {onsets[words]:.2f} s" for words in in_order if onsets[words] >= 0]
        troubles += ["left the model's valid range"] * int(left)
        ending = f"{ENDINGS[Status(int(status))]} at {float(state.time):.2f} s"
        return f"{ending}, having {' and '.join(troubles)}" if troubles else ending

    @property
    def is_batch(self) -> bool:
        return np.ndim(self.state.time) > 0

    def member(self, index: int) -> "Flight":
        """One flight of a batch."""
        if not self.is_batch:
            raise InputError("this is one flight, not a batch: use it as it is")
        return row(jax.device_get(self), index)

    def flown(self) -> tuple[np.ndarray, np.ndarray]:
        """Which samples count, and their times: a finished flight stands still in the rest.

        Without the channel `time_s`, the times are the samples' numbers.
        """
        shape = self.samples[0].shape
        index = np.arange(shape[-1])
        end = np.asarray(self.state.time)[..., None]
        last: Any = index[-1]
        if "status" in self.names:
            flying = (np.asarray(self["status"]) == Status.FLYING).sum(-1, keepdims=True)
            last = np.minimum(flying, last)
        if "time_s" not in self.names:
            return np.broadcast_to(index <= last, shape), np.broadcast_to(index, shape)
        time = np.asarray(self["time_s"])
        counts = ((index < last) & (time < end)) | (index == last)
        return counts, np.where(index == last, end, time)

    def columns(self) -> dict[str, np.ndarray]:
        """The channels up to the flight's end. A batch is laid end to end, numbered by `flight`."""
        counts, time = self.flown()
        columns = {name: time if name == "time_s" else np.asarray(self[name]) for name in self}
        if self.is_batch:
            number = np.arange(counts[..., 0].size).reshape(*counts.shape[:-1], 1)
            columns = {"flight": np.broadcast_to(number, counts.shape)} | columns
        return {name: column[counts] for name, column in columns.items()}

    def to_dataframe(self) -> Any:
        """`columns()` as a pandas DataFrame."""
        import pandas as pd  # slow to import

        return pd.DataFrame(self.columns())

    def plot(
        self,
        *channels: str,
        label: str = "this flight",
        beside: Mapping[str, "Flight"] | None = None,
        title: str | None = None,
        figure: Any = None,
    ) -> Any:
        """A matplotlib figure of these channels, or of the usual ones, with the events marked.

        `beside` overlays other flights, by label. A batch shows its median, bands and extremes.
        Give `figure=plt.figure()` to draw into a window of pyplot's.
        """
        from jaxsim.pictures.flights import flight_figure  # slow to import

        if not isinstance(beside or {}, Mapping) or label in (beside or {}):
            raise InputError('give each flight a label of its own: beside={"intact": other}')
        flights = {label: self, **(beside or {})}
        title = title or ("" if beside else self.ending())
        return flight_figure(flights, channels, title, figure)

    def summary(self) -> Summary:
        rows = []
        for name in [name for name in HEADLINE if name in self.names] or self.names:
            (quantity, unit, factor) = for_people(name)
            x = np.asarray(self[name])
            numbers = (x[..., 0], x[..., -1], x.min(), x.max())
            rows.append((quantity, *(factor * each for each in numbers), unit))
        times = np.asarray(self.event_times)
        times = times[times >= 0]
        when = (
            cell(times if self.is_batch or times.size > _FEW_EVENTS else [*np.unique(times)])
            if times.size
            else ""
        )
        title = f"{np.size(self.state.time)} flights" if self.is_batch else "Flight"
        return [
            Table(title, ("", "start", "end", "least", "most", "unit"), rows),
            f"Ending: {self.ending()}",
            f"{len(self.names)} channels of {self.samples[0].shape[-1]} samples; "
            + (f"events at {when} s" if when else "no events"),
        ]
