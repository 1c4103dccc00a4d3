"""The model as a sum of terms, in which its errors and a fault's effect can be written.

A term is the dynamic pressure times 1, a flow angle, a rate or a surface's angle; or it is an
engine's thrust. Angular accelerations are multiplied by the radius of gyration. All six channels
are then in m/s², and a force has a like size in each, wherever on the aircraft it acts.
"""

from collections.abc import Sequence

import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.instruments import RATES
from jaxsim.diagnose.physics import Sample, Simulated
from jaxsim.diagnose.suspects import Suspect, ThrustLoss
from jaxsim.diagnose.windows import ACCELERATIONS, Windows, commanded, outputs
from jaxsim.model.assembly import powerplants

AXES = len(ACCELERATIONS)
USUAL_ANGLE = 0.05  # rad: what a flow angle or a surface moves by in a manoeuvre

_FLOW = ("alpha_rad", "beta_rad", *RATES)
_USUAL_FLOW = USUAL_ANGLE * np.array(
    [1, 1, 0.5, 0.2, 0.2]
)  # an aircraft rolls faster than it turns
FLOW_ANGLE_TERMS = np.array([1, 2])
CONTROL_TERMS = slice(1 + len(_FLOW), None)  # the surfaces', then the engines'
DAMPING = (np.arange(3, 6), np.arange(3, 6))  # the channel and the term of each axis's own rate


class Terms:
    """Every array here runs over the windows, and then over a few probes.

    The probes are the median sample, and that sample with each term's variable moved in turn.
    The coefficients of anything that the model predicts are read off them.
    """

    def __init__(self, aircraft: Aircraft, model: Simulated, windows: Windows) -> None:
        self._aircraft = aircraft
        self._model = model
        self._channels = windows.channels
        self._angles = [f"{name}_rad" for name in aircraft.surface_names]
        self.count = len(windows.time)
        self.samples = self._with_probes(windows.samples)
        self.units = np.ones(len(windows.channels))  # what each channel is multiplied by
        self.units[3:AXES] = np.sqrt(np.diag(aircraft.inertia) / float(aircraft.mass))
        self.surfaces = CONTROL_TERMS.start + np.arange(len(self._angles))
        # (3, engines): the thrust, how it bends with the throttle, and how it falls with speed.
        engines = len(aircraft.engines)
        first = CONTROL_TERMS.start + len(self._angles)
        self.engines = first + np.arange(3 * engines).reshape(3, engines)

        speed = self.samples["airspeed_m_s"]
        pressure = 0.5 * self.samples["density_kg_m3"] * speed**2
        # m/s² for a unit of force coefficient, and rad of flow at the tip for a unit of rate.
        self.loading = pressure * float(aircraft.reference.area) / float(aircraft.mass)
        self.helix = float(aircraft.reference.span) / (2 * np.maximum(speed, 1))
        self.intact = self.predicted([])
        self.values = self._values()  # (channels, windows and probes, terms)
        probed = self.values[:, self.count :].copy()
        probed[..., self.engines[1:]] = 0  # the model's own thrust defines these as 0
        self._inverse = np.linalg.pinv(probed)
        self.coefficients = self.coefficients_of(self.intact)  # (channels, terms)
        # Each term's usual size, over the constant term's.
        least = np.r_[1, _USUAL_FLOW, [USUAL_ANGLE] * len(self._angles), [1e-3] * 3 * engines]
        self.usual = np.maximum(np.sqrt(((self.values[0].T / self.loading) ** 2).mean(1)), least)
        self.usual[self.engines] = self.usual[self.engines[0]]

    def predicted(self, faults: Sequence[tuple[Suspect, float]]) -> np.ndarray:
        """(channels, windows and probes), with these faults at these sizes throughout."""
        damage = self._model.intact
        samples = self.samples
        for suspect, size in faults:
            damage, samples = suspect.acting(damage, samples, size)
        found = outputs(self._model.accelerations(damage, samples), samples, self._channels)
        return self.units[:, None] * np.nan_to_num(found)

    def coefficients_of(self, predicted: np.ndarray) -> np.ndarray:
        return np.matvec(self._inverse, predicted[..., self.count :])

    def whole(self, coefficients: np.ndarray) -> float:
        """The size of all of them together, as a force coefficient in a usual manoeuvre."""
        return float(np.linalg.norm(coefficients[:AXES] * self.usual))

    def _with_probes(self, samples: Sample) -> Sample:
        powers = [plant.power for plant in powerplants(self._aircraft)]
        varied = (*_FLOW, *self._angles, *powers)
        probes = {name: np.full(len(varied) + 1, np.median(x)) for name, x in samples.items()}
        rate = 2 * probes["airspeed_m_s"][0] / float(self._aircraft.reference.span)
        for index, name in enumerate(varied, 1):
            step = USUAL_ANGLE / 2 * (rate if name in RATES else 1)
            for key in {name, commanded(name)} & set(probes):
                probes[key][index] += -step if probes[key][0] > 0.5 else step  # power ends at 1
        return {name: np.append(x, probes[name]) for name, x in samples.items()}

    def _values(self) -> np.ndarray:
        """A measured angle's channel has two terms: 1, and its commanded angle."""
        samples = self.samples
        variables = [
            samples[name] * (self.helix if name in RATES else 1) for name in (*_FLOW, *self._angles)
        ]
        thrusts = [
            np.asarray(engine.direction) @ (self.intact - self.predicted([(dead, 1.0)]))[:3]
            for index, engine in enumerate(self._aircraft.engines)
            for dead in [ThrustLoss(engine.name, engine.name, index)]
        ]
        speed = samples["airspeed_m_s"] / samples["airspeed_m_s"][self.count] - 1
        columns = [
            self.loading,
            *(self.loading * x for x in variables),
            *thrusts,
            *(x * (x - x[self.count]) / max(np.abs(x).mean(), 1e-6) for x in thrusts),
            *(x * speed for x in thrusts),
        ]
        found = np.zeros((len(self._channels), len(speed), len(columns)))
        found[:AXES] = np.column_stack(columns)
        for row, name in enumerate(self._channels[AXES:], AXES):
            found[row, :, 0] = 1
            found[row, :, self.surfaces[self._angles.index(name)]] = samples[commanded(name)]
        return found
