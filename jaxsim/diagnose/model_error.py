"""What may be wrong with the healthy aircraft and its log, so as not to take it for damage."""

from typing import NamedTuple

import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.instruments import RATES
from jaxsim.diagnose.physics import AIR_DATA
from jaxsim.diagnose.terms import AXES, FLOW_ANGLE_TERMS, USUAL_ANGLE, Terms
from jaxsim.diagnose.windows import ELAPSED, Windows, commanded
from jaxsim.math.vectors import Vec3
from jaxsim.model.atmosphere import GRAVITY
from jaxsim.model.motion import lever_acceleration

# Standard deviations, before the log is seen. Each is what a careful user's aircraft may have.
_MISSING_TERM = 0.1  # of the whole model, at a model error of 1
_LIFT_RANGE = 0.3  # of the lift coefficient, over which a model holds
_RIGGING = 0.02  # rad, of a surface or a vane
_UNMEASURED_FLOW = 0.05  # rad, where there is no vane
_SERVO_GAIN = 0.15
_THRUST = np.array([[0.3], [0.5], [1.0]])  # as shares: its level, its bend, its fall with speed
_TIMING = 0.05  # s, of the commands
_ACCELEROMETER_BIAS = 0.3  # m/s²
_ACCELEROMETER_PLACE = 0.25  # of the span
# From the reference flight to this one.
_OTHER_DAY = 0.15  # of the terms' errors
_OTHER_LOADING = 0.07  # of the forces over the mass: fuel, payload, the airspeed's scale
_OTHER_THRUST = 0.1  # the battery, the weather
_OTHER_BIAS = 0.1  # m/s², after each flight's own check


class ModelError(NamedTuple):
    """Regressors whose factors hold throughout a log. The terms come first.

    With a reference flight they also come last, for the judged flight alone.
    """

    regressors: np.ndarray  # (channels, windows, regressors)
    # (channels, regressors) prior variances: per unit of model error squared, and besides.
    scaled_variance: np.ndarray
    fixed_variance: np.ndarray
    flaws: dict[str, int]  # the places of those that stand for flaws of the log

    def std(self, model_error: float) -> np.ndarray:
        return np.sqrt(model_error**2 * self.scaled_variance + self.fixed_variance)

    def with_gusts(self, leftover: np.ndarray) -> "ModelError":
        """With what is left of az as a regressor for ax and pitch, and of ay for roll and yaw.

        A gust that no vane saw, or an error in a reconstructed flow angle, shows in all three
        channels of its plane. The accelerometer then serves as the vane.
        """
        regressors = self.regressors.copy()
        regressors[[0, 4, 3, 5], :, self.flaws["gust"]] = leftover[[2, 2, 1, 1]]
        return self._replace(regressors=regressors)


def _term_variances(terms: Terms, vanes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    own = terms.coefficients
    scaled = own**2 + (_MISSING_TERM * terms.whole(own) / terms.usual) ** 2
    scaled[AXES:] = 0
    fixed = np.zeros_like(own)
    flow_offsets = np.where(vanes, _RIGGING, _UNMEASURED_FLOW)
    fixed[:, 0] = ((_RIGGING * own[:, terms.surfaces]) ** 2).sum(1)
    fixed[:, 0] += ((flow_offsets * own[:, FLOW_ANGLE_TERMS]) ** 2).sum(1)
    fixed[:, terms.surfaces] = (_SERVO_GAIN * own[:, terms.surfaces]) ** 2
    fixed[:, terms.engines] = (_THRUST * own[:, terms.engines[:1]]) ** 2
    return scaled, fixed


def _curvature(terms: Terms, windows: Windows) -> list[np.ndarray]:
    """What may bend in a way that the model does not, each at a model error of 1."""
    loading = terms.loading[: terms.count] * (np.arange(len(terms.units)) < AXES)[:, None]
    alpha, beta = (windows.samples[name] for name in AIR_DATA[1:])
    lateral = np.arange(len(terms.units))[:, None] % 2  # ay, roll and yaw
    # A slope may be as wrong as it is large within four usual excursions.
    slopes = np.hypot(terms.coefficients[:, FLOW_ANGLE_TERMS], _MISSING_TERM) / (4 * USUAL_ANGLE)
    # An aircraft that slows down nears its stall, where its controls fade.
    lift = GRAVITY / terms.loading[: terms.count]
    slower = (lift - np.median(lift)) / _LIFT_RANGE
    surfaces = terms.values[:, : terms.count, terms.surfaces]
    controls = np.matvec(surfaces, terms.coefficients[:, terms.surfaces]) * (loading > 0)
    return [
        loading * _MISSING_TERM * _LIFT_RANGE * slower,
        controls * slower,
        loading * slopes[:, :1] * (alpha - np.median(alpha)) ** 2,
        loading * slopes[:, 1:] * beta * np.abs(beta) * lateral / 4,  # a fin stalls late
        loading * _MISSING_TERM * beta * beta / USUAL_ANGLE * (1 - lateral),
    ]


def _flaws(
    aircraft: Aircraft, terms: Terms, windows: Windows
) -> dict[str, tuple[np.ndarray, float]]:
    """What may be wrong with the log, each with its factor's standard deviation."""
    samples = windows.samples
    loading = terms.loading[: terms.count]
    rows = np.arange(len(terms.units))[:, None]
    found = {
        "bias": ((rows < 3) * np.ones_like(loading), _ACCELEROMETER_BIAS),
        "gust": (np.zeros_like(windows.measured), 1.0),  # see `with_gusts`
    }
    rates = Vec3(*(samples[name] for name in RATES))
    for axis, arm in zip("xyz", np.eye(3), strict=True):
        felt = lever_acceleration(Vec3(*arm), rates, Vec3(*windows.measured[3:AXES]))
        std = _ACCELEROMETER_PLACE * float(aircraft.reference.span)
        found[f"accelerometer.{axis}"] = (np.pad(np.array(felt), ((0, len(rows) - 3), (0, 0))), std)

    # Late commands. Any other delay is a mix of the terms, and must have no regressor of its own:
    # the slope of a rate or of a flow angle holds the very acceleration that is to be explained.
    bending = np.zeros_like(windows.measured)
    for term, name in zip(terms.surfaces, aircraft.surface_names, strict=True):
        angle = f"{name}_rad"
        late = -terms.coefficients[:, term, None] * loading * windows.slopes[angle] * (rows < AXES)
        if angle in windows.channels:
            row = windows.channels.index(angle)
            late[row] = -windows.slopes[commanded(angle)]
            bending[row] = np.gradient(late[row], windows.spacing)
        found[f"delay.{angle}"] = (late, _TIMING)
    found["second lag"] = (bending, _TIMING**2)

    # A log does not say how far an engine had spooled up when it began.
    for term, engine in zip(terms.engines[0], aircraft.engines, strict=True):
        fading = np.exp(-samples[ELAPSED] * max(map(float, engine.spool[1])))
        std = float(terms.usual[term] * np.median(loading))
        found[f"spool.{engine.name}"] = (terms.coefficients[:, term, None] * fading, std)
    return found


def model_error_of(
    aircraft: Aircraft, terms: Terms, windows: Windows, vanes: np.ndarray
) -> ModelError:
    """`vanes` says whether the angle of attack, and the sideslip, were measured."""
    curvature = _curvature(terms, windows)
    flaws = _flaws(aircraft, terms, windows)
    others = np.stack([*curvature, *(column for column, _ in flaws.values())], -1)
    regressors = np.concatenate([terms.values[:, : terms.count], others], -1)
    places = {name: n for n, name in enumerate(flaws, len(terms.usual) + len(curvature))}
    scaled, fixed = _term_variances(terms, vanes)
    each_channel = np.ones((len(scaled), 1))
    scaled = np.hstack([scaled, each_channel * ([1] * len(curvature) + [0] * len(flaws))])
    stds = np.array([0] * len(curvature) + [std for _, std in flaws.values()])
    fixed = np.hstack([fixed, each_channel * stds**2])
    found = ModelError(regressors, scaled, fixed, places)
    return found if windows.judged.all() else _with_another_day(found, terms, windows, vanes)


def _with_another_day(
    error: ModelError, terms: Terms, windows: Windows, vanes: np.ndarray
) -> ModelError:
    """With regressors for what differs harmlessly between the reference and the judged flight."""
    count = len(terms.usual)
    own = terms.coefficients
    fixed = _OTHER_DAY**2 * error.fixed_variance[:, :count]
    fixed[:, 0] += ((_UNMEASURED_FLOW * ~vanes * own[:, FLOW_ANGLE_TERMS]) ** 2).sum(1)
    fixed[:, terms.engines[0]] += (_OTHER_THRUST * own[:, terms.engines[0]]) ** 2
    loads = terms.intact[:, : terms.count] * (np.arange(len(own)) < 3)[:, None]
    others = [_OTHER_LOADING * loads, _OTHER_BIAS * error.regressors[..., error.flaws["bias"]]]
    regressors = np.dstack([*others, error.regressors[..., :count]]) * windows.judged[:, None]
    scaled = _OTHER_DAY**2 * error.scaled_variance[:, :count]
    ones = np.ones((len(own), len(others)))
    return ModelError(
        np.dstack([error.regressors, regressors]),
        np.hstack([error.scaled_variance, 0 * ones, scaled]),
        np.hstack([error.fixed_variance, ones, fixed]),
        error.flaws,
    )
