"""An aircraft's components, and the states and inputs that they declare between them."""

from collections.abc import Mapping

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.variables import Variable
from jaxsim.math.scalars import Scalar
from jaxsim.model.actuators import Actuator, ScheduleFilter
from jaxsim.model.airflow import Airflow
from jaxsim.model.component import Component
from jaxsim.model.controls import Controls
from jaxsim.model.engines import Powerplant


def powerplants(aircraft: Aircraft) -> list[Powerplant]:
    alone = len(aircraft.engines) == 1
    return [Powerplant(engine, index, alone) for index, engine in enumerate(aircraft.engines)]


def added_components(aircraft: Aircraft) -> list[Component]:
    return [aircraft.components[name] for name in sorted(aircraft.components)]


def components_of(aircraft: Aircraft) -> list[Component]:
    """All but the gear, which has no states and acts only where there is a runway."""
    return [
        Airflow(),
        *map(Actuator, aircraft.surfaces),
        *powerplants(aircraft),
        *(ScheduleFilter(s.name, s.schedule) for s in aircraft.surfaces if s.schedule is not None),
        *added_components(aircraft),
    ]


def state_variables(aircraft: Aircraft) -> list[Variable]:
    """The states beyond the rigid body's, in the order of every vector that holds them."""
    return [each for component in components_of(aircraft) for each in component.states]


def input_variables(aircraft: Aircraft) -> list[Variable]:
    """Each surface's command, each engine's throttle, then the added components' inputs."""
    return [each for component in components_of(aircraft) for each in component.inputs]


def decay_rates(aircraft: Aircraft) -> list[tuple[str, Scalar]]:
    """Each first-order lag that limits the step: what it is, and its rate in 1/s."""
    return [each for component in components_of(aircraft) for each in component.decay_rates()]


def _places(aircraft: Aircraft) -> dict[str, tuple[str, str]]:
    """By input: the field of `Controls` that holds it, and its key there."""
    places = {Actuator(s).command: ("surfaces", s.name) for s in aircraft.surfaces}
    places |= {p.throttle: ("engines", p.engine.name) for p in powerplants(aircraft) if not p.alone}
    added = (each.name for part in added_components(aircraft) for each in part.inputs)
    return places | {name: ("inputs", name) for name in added}


def as_inputs(aircraft: Aircraft, controls: Controls) -> dict[str, Scalar]:
    """Controls by the names of their inputs, `throttle` first.

    An engine's own entry is what it adds to `throttle`. An input that moves by itself is left out
    unless it is commanded.
    """
    found = {"throttle": controls.throttle}
    if len(aircraft.engines) == 1:
        found["throttle"] = controls.throttle_of(aircraft.engines[0].name)
    declared = {each.name: each for each in input_variables(aircraft)}
    for name, (field, key) in _places(aircraft).items():
        given = getattr(controls, field)
        if key in given or not declared[name].automatic:
            found[name] = given.get(key, declared[name].initial)
    return found


def as_controls(aircraft: Aircraft, inputs: Mapping[str, Scalar]) -> Controls:
    """The reverse of `as_inputs`."""
    controls = Controls(inputs.get("throttle", 0.0), {}, {}, {})
    for name, (field, key) in _places(aircraft).items():
        if name in inputs:
            getattr(controls, field)[key] = inputs[name]
    return controls
