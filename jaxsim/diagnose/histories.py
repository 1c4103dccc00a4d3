"""What a diagnosis says of the log itself: its time histories and its instruments."""

from collections.abc import Sequence

import numpy as np

from jaxsim.airframe.instruments import EULER, RATES
from jaxsim.diagnose.evidence import leftover
from jaxsim.diagnose.physics import AIR_DATA
from jaxsim.diagnose.search import State
from jaxsim.diagnose.terms import AXES
from jaxsim.estimate.estimator import Instruments
from jaxsim.logs.kinematics.check import WINDS, LogCheck

Histories = dict[str, np.ndarray]

_PATH = ("altitude_m", *AIR_DATA, *EULER, *RATES)


def histories(state: State, checks: Sequence[LogCheck]) -> tuple[Histories, Histories]:
    """Measured and fitted, at the windows' times."""
    problem = state.likelihood.problem
    windows = problem.windows
    time = windows.time[windows.judged]
    left = (leftover(problem, state.best) / problem.terms.units[:, None])[:, windows.judged]
    measured = dict(zip(windows.channels, windows.measured[:, windows.judged], strict=True))
    fitted = {name: x - error for (name, x), error in zip(measured.items(), left, strict=True)}
    stretches = [each for check in checks for each in check.stretches]
    clock = np.concatenate([each["time_s"] for each in stretches])
    for name in _PATH:
        fitted[name] = np.interp(time, clock, np.concatenate([each[name] for each in stretches]))
        read = [check.readings.series[name] for check in checks if name in check.readings]
        if read:
            times, values = map(np.concatenate, zip(*read, strict=True))
            measured[name] = np.interp(time, times, np.unwrap(values) if name in EULER else values)
        else:
            del fitted[name]
    for name, error in zip(RATES, left[3:AXES], strict=True):
        if name in fitted:  # as predicted from the window before
            fitted[name] = fitted[name] - error * windows.spacing
    return {"time_s": time, **measured}, {"time_s": time, **fitted}


def _command_delay(state: State) -> float:
    """Each channel has its own estimate. Those that show it best count most."""
    healthy = state.likelihood.problem.healthy
    places = [place for name, place in healthy.flaws.items() if name.startswith("delay.")]
    weights = (state.likelihood.noise.whitened(healthy.regressors[..., places]) ** 2).sum(1)
    return float((weights * state.best.errors[:, places]).sum() / (weights.sum() + 1e-300))


def instruments(state: State, check: LogCheck) -> Instruments:
    problem = state.likelihood.problem
    errors = state.best.errors[:, : problem.healthy.regressors.shape[-1]]
    offsets = np.matvec(problem.healthy.regressors, errors).mean(1)[AXES:].tolist()
    calibration = {name: float(each.value) for name, each in check.calibration.items()}
    bias = {name[5:]: x for name, x in calibration.items() if name.startswith("bias.")}
    winds = np.hstack([[x[name] - x[name].mean() for name in WINDS] for x in check.stretches])
    return Instruments(
        noise=dict(check.noise),
        bias=bias | dict(zip(problem.windows.channels[AXES:], offsets, strict=True)),
        accelerometer_position_m=tuple(calibration.get(f"accelerometer.{x}", 0.0) for x in "xyz"),
        command_delay_s=_command_delay(state),
        turbulence_m_s=float(winds.std()),
    )
