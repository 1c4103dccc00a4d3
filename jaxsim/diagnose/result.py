"""What `identify` returns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxsim.airframe.damage import Damage
from jaxsim.diagnose.wording import diagnosis_summary
from jaxsim.estimate.estimator import Instruments, Interval
from jaxsim.summary import Summarised, Summary


class Fault(NamedTuple):
    """A component that failed, with the fault in it that the log favours."""

    name: str
    component: str  # a wing half, tail half, fin, surface, engine or sensor; `ice`; `structure`
    probability: float  # that this component has failed, in whatever way
    size: Interval  # given that it is this fault
    onset_s: Interval
    ramp_s: float  # how long it grew; 0 if it came at once
    meaning: str  # of the size
    sensor: bool  # whether it is in an instrument, and leaves the aircraft itself whole


class Explanation(NamedTuple):
    faults: dict[str, float]  # each with its size
    probability: float


class Evidence(NamedTuple):
    """The channel that shows a fault best."""

    label: str  # the quantity and its unit
    time: np.ndarray  # s
    without: np.ndarray  # what is left unexplained without the fault
    with_it: np.ndarray


@dataclass(frozen=True, repr=False)
class Diagnosis(Summarised):
    """Faults are named `<section>`, `<surface>.efficiency`, `<surface>.jam`, `<engine>.thrust`…"""

    verdict: str  # healthy, damaged or unexplained
    faults: list[Fault]  # the likeliest first
    doubts: list[str]  # why it is unexplained
    notes: list[str]  # what was left out of the log, or corrected in it
    section_loss: dict[str, Interval]
    efficiency: dict[str, Interval]  # 0 for a jammed surface
    jam_position_rad: dict[str, Interval]  # were it jammed; only where it may be
    thrust_factor: dict[str, Interval]
    missed_change: dict[str, float]  # by section, the largest loss at mid-log that could hide
    onset_s: Interval | None  # the first
    probability: dict[str, float]  # of each fault
    ambiguous: list[list[str]]  # groups of faults that this log cannot tell apart
    explanations: list[Explanation]  # the likeliest first; failed sensors are left out
    draws: list[dict[str, float]]  # equally likely sets of faults, over all the uncertainty
    unchecked: list[str]  # surfaces and engines with no command that would show a weakness
    has_reference: bool
    model_error: float  # the share by which the aircraft's numbers were allowed to be off
    instruments: Instruments
    damage: Damage  # the likeliest explanation, ready to fly
    damages: Damage  # the draws, as a batch
    measured: dict[str, np.ndarray]  # by channel, with `time_s`; NaN where there is no reading
    fitted: dict[str, np.ndarray]  # the same, as the likeliest explanation has them
    evidence: list[Evidence]  # for each of `faults`

    def summary(self) -> Summary:
        return diagnosis_summary(self)
