"""The `sensors` mapping that users write, and the instruments that it describes."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.instruments import instruments
from jaxsim.checks import (
    InputError,
    NonNegative,
    Numbers,
    Schema,
    Triple,
    is_traced,
    one_of,
    require_count,
    require_within,
)
from jaxsim.math.vectors import Vec3
from jaxsim.model.environment import key_words
from jaxsim.model.sensors import Instrument, Sensors

MOST_DELAY_STEPS = 1000
_LONGEST_TRACED_DELAY = 0.5  # s
_USUAL_RATE = 50.0  # Hz

Rate = Annotated[float, Field(gt=0)]
PerChannel = Annotated[
    Numbers, BeforeValidator(lambda x: x if isinstance(x, list | tuple) or np.ndim(x) else (x,))
]


class InstrumentEntry(Schema):
    """In the unit of its channels."""

    noise: NonNegative | None = None  # standard deviation of each sample
    bias: PerChannel = (0.0,)
    scale: PerChannel = (1.0,)
    delay: NonNegative = 0.0  # s
    rate: Rate | None = None  # Hz, if slower than the others: it holds its last sample


class AccelerometerEntry(InstrumentEntry):
    position: Triple = (0.0, 0.0, 0.0)  # m, body axes


class SensorSettings(Schema):
    noise: Annotated[str, one_of("noise", "none", "typical")] = "typical"
    rate: Rate | None = None  # Hz: 50, or the flight's own rate if that is lower
    in_loop: bool | None = None  # whether the pilot flies on them
    accelerometer: AccelerometerEntry = Field(default_factory=AccelerometerEntry)
    gyro: InstrumentEntry = Field(default_factory=InstrumentEntry)
    airspeed: InstrumentEntry = Field(default_factory=InstrumentEntry)
    vanes: InstrumentEntry = Field(default_factory=InstrumentEntry)
    attitude: InstrumentEntry = Field(default_factory=InstrumentEntry)
    position: InstrumentEntry = Field(default_factory=InstrumentEntry)
    gps_velocity: InstrumentEntry = Field(default_factory=InstrumentEntry)
    thermometer: InstrumentEntry = Field(default_factory=InstrumentEntry)
    surfaces: InstrumentEntry = Field(default_factory=InstrumentEntry)

    def sample_rate(self, interval: float) -> float:
        """Hz, for a flight that is known at this interval in s."""
        rate = self.rate or min(_USUAL_RATE, 1 / interval)
        if rate * interval > 1.001:
            raise InputError(
                f"sensors.rate: {rate:g} Hz is above the {1 / interval:g} Hz at which the "
                "flight is saved: lower it, or fly and save shorter steps"
            )
        return rate

    def require_fit(self, aircraft: Aircraft, interval: float) -> None:
        self.sensors(aircraft, interval, np.zeros(2, np.uint32), bool(self.in_loop))

    def sensors(
        self, aircraft: Aircraft, interval: float, key: Any, in_loop: bool = False
    ) -> Sensors:
        """For a flight that is known at this interval in s."""
        rate = self.sample_rate(interval)
        found = []
        for name, (channels, typical_noise) in instruments(aircraft.surface_names).items():
            entry = getattr(self, name)
            own_rate = min(entry.rate or rate, rate)
            noise = (
                typical_noise * (self.noise == "typical") if entry.noise is None else entry.noise
            )
            if key is None and (is_traced(noise) or np.any(noise)):
                raise InputError("noisy sensors need a random key: pass key=jax.random.key(seed)")
            for scale in entry.scale:
                require_within(f"sensors.{name}.scale", scale, -10, 10, "1 is a true reading")
            steps = 1 / (own_rate * interval)
            instrument = Instrument(
                name,
                channels,
                own_rate,
                noise,
                _for_each(entry.bias, channels, f"sensors.{name}.bias"),
                _for_each(entry.scale, channels, f"sensors.{name}.scale"),
                entry.delay,
                history=_history(name, entry.delay, steps, interval) if in_loop else 0,
                holds=steps > 1.001,
            )
            found.append(instrument)
        seed = (np.uint32(0), np.uint32(0)) if key is None else key_words(key)
        return Sensors(tuple(found), Vec3(*self.accelerometer.position), seed)


def _for_each(numbers: tuple[Any, ...], channels: tuple[str, ...], where: str) -> tuple[Any, ...]:
    if len(numbers) not in (1, len(channels)):
        raise InputError(f"{where}: give one number, or one for each of {', '.join(channels)}")
    return tuple(numbers[index % len(numbers)] for index in range(len(channels)))


def _history(name: str, delay: Any, steps_a_sample: float, interval: float) -> int:
    """The past steps that an instrument needs: none if it reads the present at every sample."""
    longest = _LONGEST_TRACED_DELAY if is_traced(delay) else float(np.max(delay))
    if not longest and math.isclose(steps_a_sample, round(steps_a_sample), rel_tol=1e-6):
        return 0
    steps = math.ceil(longest / interval)
    require_count(f"steps in sensors.{name}.delay", steps, MOST_DELAY_STEPS, "give it in seconds")
    return steps + math.ceil(min(steps_a_sample, 1)) + 1
