"""A differentiable flight simulator for aircraft that get damaged in flight."""

from jaxsim.airframe.describe import make_damage, make_events
from jaxsim.airframe.events import apply_events
from jaxsim.airframe.mass import mass_properties
from jaxsim.airframe.planform import planform, strip_deltas
from jaxsim.airframe.random_aircraft import random_aircraft
from jaxsim.airframe.random_damage import random_damage, random_events
from jaxsim.airframe.variables import Variable
from jaxsim.analysis.approach import approach
from jaxsim.analysis.coefficients import coefficients
from jaxsim.analysis.derivatives import derivatives
from jaxsim.analysis.envelope import envelope
from jaxsim.analysis.linear import linearize
from jaxsim.analysis.modes import modes
from jaxsim.analysis.parking import park
from jaxsim.analysis.trim import trim
from jaxsim.backend.runtime import configure
from jaxsim.checks import InputError
from jaxsim.control.autopilot import make_autopilot
from jaxsim.control.inputs import make_inputs
from jaxsim.diagnose.diagnosis import identify
from jaxsim.estimate.design import design_inputs
from jaxsim.estimate.fitting import fit
from jaxsim.files.aircraft_file import load_aircraft
from jaxsim.files.diagnosis_file import load_diagnosis
from jaxsim.files.log_file import load_log
from jaxsim.files.profiles import load_events
from jaxsim.files.scenario import load_scenario
from jaxsim.flight.recorder import measure
from jaxsim.flight.rollout import rollout, rollout_batch, step
from jaxsim.flight.simulator import Simulator
from jaxsim.model.atmosphere import atmosphere
from jaxsim.model.channels import observe
from jaxsim.model.component import Component
from jaxsim.model.controls import Controls, make_controls
from jaxsim.model.environment import make_environment
from jaxsim.model.extension import with_components
from jaxsim.model.state import Status, make_state
from jaxsim.playback.sources import replay

__all__ = [
    "Component",
    "Controls",
    "InputError",
    "Simulator",
    "Status",
    "Variable",
    "apply_events",
    "approach",
    "atmosphere",
    "coefficients",
    "configure",
    "derivatives",
    "design_inputs",
    "envelope",
    "fit",
    "identify",
    "linearize",
    "load_aircraft",
    "load_diagnosis",
    "load_events",
    "load_log",
    "load_scenario",
    "make_autopilot",
    "make_controls",
    "make_damage",
    "make_environment",
    "make_events",
    "make_inputs",
    "make_state",
    "mass_properties",
    "measure",
    "modes",
    "observe",
    "park",
    "planform",
    "random_aircraft",
    "random_damage",
    "random_events",
    "replay",
    "rollout",
    "rollout_batch",
    "step",
    "strip_deltas",
    "trim",
    "with_components",
]
