"""A differentiable flight simulator for aircraft that get damaged in flight."""

from jaxsim.airframe.describe import make_damage, make_events
from jaxsim.airframe.mass import mass_properties
from jaxsim.files.aircraft_file import load_aircraft
from jaxsim.flight.rollout import rollout, rollout_batch, step
from jaxsim.flight.state import make_state
from jaxsim.physics.controls import make_controls
from jaxsim.runtime import configure
