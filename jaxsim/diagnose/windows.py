"""A log as overlapping windows, each the mean of the samples under a triangle.

Averaging takes out most of the noise that differentiating the gyros puts in, and most of the
noise in the readings that the model is fed.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from jaxsim.airframe.instruments import RATES, SPECIFIC_FORCE
from jaxsim.checks import InputError
from jaxsim.diagnose.physics import AIR_DATA, MOTION, Sample, Simulated
from jaxsim.model.channels import ANGULAR_ACCELERATION

Stretch = Mapping[str, np.ndarray]

ACCELERATIONS = (*SPECIFIC_FORCE, *ANGULAR_ACCELERATION)
ELAPSED = "elapsed_s"  # among the samples: the time since their stretch began
_LEAST_WINDOWS = 10
_SPACING = 0.1  # s: it keeps the rigid body's motion, up to about 3 Hz
_LEAST_READINGS = 2.5  # of the gyro, from one window to the next
_MOST_WINDOWS = 6000  # a longer log gets wider windows, so that time and memory stay bounded
_BAND = 15  # cosines over which a signal's power is taken
_MEDIAN_CHI_SQUARED = 0.455
_LEAST_WITNESS = 1.5  # s of flight before an onset: less says little about the healthy aircraft
_SETTLING = 30.0  # s: the slowest engine reaches its first throttle within this


class Timing(NamedTuple):
    """When a fault comes: at once, or growing evenly over `ramp`."""

    onset: float  # s; −∞ if it was there when the log began
    ramp: float = 0.0  # s


FROM_THE_START = Timing(-np.inf)


class Windows(NamedTuple):
    time: np.ndarray  # (windows,) s, on each log's own clock
    spacing: float  # s
    judged: np.ndarray  # (windows,) false in a reference flight
    channels: tuple[str, ...]  # the accelerations, then each angle that has a command beside it
    measured: np.ndarray  # (channels, windows)
    predicted: np.ndarray  # (channels, windows) for the intact aircraft
    samples: dict[str, np.ndarray]  # what the model is fed, and `commanded` angles
    slopes: dict[str, np.ndarray]  # per s, of the samples

    @property
    def span(self) -> tuple[float, float]:
        """s: the first and the last window that is judged."""
        time = self.time[self.judged]
        return float(time[0]), float(time[-1])

    @property
    def onsets(self) -> tuple[float, float]:
        """s: the earliest and the latest onset that leave some flight on either side to go by."""
        first, last = self.span
        witness = min(_LEAST_WITNESS, (last - first) / 4)
        return first + witness, last - 2 * self.spacing

    def share(self, timing: Timing) -> np.ndarray:
        """How much of a fault each window holds, from 0 to 1."""
        since = self.time - timing.onset
        if timing.ramp:
            return self.judged * np.clip(since / timing.ramp, 0, 1)
        edge = np.clip(since / self.spacing, -1, 1)
        return self.judged * (0.5 + edge - edge * np.abs(edge) / 2)


def commanded(angle: str) -> str:
    """The key of the angle that a healthy actuator would stand at."""
    return f"commanded {angle}"


def outputs(accelerations: np.ndarray, samples: Sample, channels: Sequence[str]) -> np.ndarray:
    angles = [samples[commanded(name)] for name in channels[len(ACCELERATIONS) :]]
    return np.vstack([accelerations, *angles])


def _triangles(time: np.ndarray, spacing: float) -> tuple[np.ndarray, scipy.sparse.csr_array]:
    """The windows' centres, and the matrix that averages over the intervals between samples."""
    count = int((time[-1] - time[0]) / spacing + 1e-6) - 1
    first = time[-1] - count * spacing  # the last moments matter most, as before a crash
    place = ((time[1:] + time[:-1]) / 2 - first) / spacing
    before = np.floor(place)
    rows = np.concatenate([before, before + 1]).astype(int)
    columns = np.tile(np.arange(len(place)), 2)
    weights = 1 - np.abs(place[columns] - rows)
    kept = (rows >= 0) & (rows < count)
    weights = weights[kept] / np.bincount(rows[kept], weights[kept])[rows[kept]]
    matrix = scipy.sparse.csr_array((weights, (rows[kept], columns[kept])), (count, len(place)))
    return first + spacing * np.arange(count), matrix


def denoised(values: np.ndarray) -> np.ndarray:
    """Without its white noise, as far as a Wiener filter can tell it from the signal.

    Noise that is fed to the model comes back in the residual, where it looks like a lost term.
    """
    cosines = scipy.fft.dct(values, norm="ortho")
    noise = np.median(cosines[len(values) // 2 :] ** 2) / _MEDIAN_CHI_SQUARED
    power = scipy.ndimage.uniform_filter1d(np.append(0, cosines[1:]) ** 2, _BAND)
    cosines[1:] *= np.clip(1 - 1.5 * noise / np.maximum(power[1:], 1e-300), 0, 1)
    return scipy.fft.idct(cosines, norm="ortho")


def _windows_of(
    model: Simulated, stretch: Stretch, judged: bool, spacing: float, channels: tuple[str, ...]
) -> Windows:
    angles = channels[len(ACCELERATIONS) :]
    throttles = [name for name in model.inputs if name.endswith("throttle")]
    shared = dict.fromkeys(throttles, stretch["throttle"]) if "throttle" in stretch else {}
    samples = {name: stretch[name] for name in MOTION}
    samples |= {name: denoised(stretch[name]) for name in (*AIR_DATA, *RATES)}
    followed = model.followed({**shared, **stretch, **samples}, _SETTLING)
    samples |= followed
    samples |= {
        name: x + denoised(stretch[name] - x) for name, x in followed.items() if name in stretch
    }
    samples |= {commanded(name): followed[name] for name in angles}
    samples[ELAPSED] = stretch["time_s"] - stretch["time_s"][0]
    predicted = outputs(model.accelerations(model.intact, samples), samples, channels)

    if not np.isfinite(predicted).all():
        when = stretch["time_s"][np.isfinite(predicted).all(0).argmin()]
        raise InputError(
            f"the aircraft's model gives no finite loads at {when:.1f} s: leave that moment out"
        )

    time, average = _triangles(stretch["time_s"], spacing)
    intervals = np.diff(stretch["time_s"])

    def mean(values: np.ndarray) -> np.ndarray:
        return average @ ((values[1:] + values[:-1]) / 2)

    def slope(values: np.ndarray) -> np.ndarray:
        return average @ (np.diff(values) / intervals)

    measured = [
        *(mean(stretch[name]) for name in SPECIFIC_FORCE),
        *(slope(stretch[name]) for name in RATES),
        *(mean(stretch[name]) for name in angles),
    ]
    return Windows(
        time=time,
        spacing=spacing,
        judged=np.full(len(time), judged),
        channels=channels,
        measured=np.array(measured),
        predicted=np.array([mean(row) for row in predicted]),
        samples={name: mean(values) for name, values in samples.items()},
        slopes={name: slope(values) for name, values in samples.items()},
    )


def make_windows(
    model: Simulated,
    angles: Sequence[str],
    interval: float,
    judged: Sequence[Stretch],
    reference: Sequence[Stretch],
) -> Windows:
    """The reference flight's windows come first. `interval` is the gyro's, in s."""
    channels = (*ACCELERATIONS, *angles)
    stretches = [(each, False) for each in reference] + [(each, True) for each in judged]
    lengths = [np.ptp(each["time_s"]) for each, _ in stretches]
    spacing = max(_SPACING, _LEAST_READINGS * interval, sum(lengths) / _MOST_WINDOWS)
    parts = [
        _windows_of(model, each, is_judged, spacing, channels)
        for (each, is_judged), length in zip(stretches, lengths, strict=True)
        if length > 2 * spacing
    ]
    if sum(part.judged.sum() for part in parts) < _LEAST_WINDOWS:
        raise InputError(
            f"has {sum(lengths[len(reference) :]):.1f} s of flight, and identify needs "
            f"{(_LEAST_WINDOWS + 1) * spacing:.1f} s without a gap: give more of the log"
        )

    def joined(field: str) -> np.ndarray:
        return np.concatenate([getattr(part, field) for part in parts], axis=-1)

    def joined_by_name(field: str) -> dict[str, np.ndarray]:
        tables = [getattr(part, field) for part in parts]
        return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}

    return Windows(
        joined("time"),
        spacing,
        joined("judged"),
        channels,
        joined("measured"),
        joined("predicted"),
        joined_by_name("samples"),
        joined_by_name("slopes"),
    )
