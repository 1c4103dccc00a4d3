"""What `fit` learned of an aircraft and its instruments, kept with the aircraft."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Estimate(NamedTuple):
    value: float
    std: float  # 0 if it was fixed


class Fitted(NamedTuple):
    parameters: Mapping[str, Estimate]  # by the names that `fit` gives them
    covariance: np.ndarray  # of the parameters, in their order
    calibration: Mapping[str, Estimate]  # of the sensors and the servos
    noise: Mapping[str, float]  # by channel, the standard deviation of a reading


@dataclass(frozen=True, eq=False)
class Provenance:
    """It changes no flight, so any two are equal: a fitted aircraft compiles nothing anew."""

    fitted: Fitted | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Provenance)

    def __hash__(self) -> int:
        return 0
