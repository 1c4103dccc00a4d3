"""Attaching a user's own components to an aircraft."""

import dataclasses
from collections import Counter
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import damage_or_intact
from jaxsim.airframe.variables import Variable, declaration
from jaxsim.arguments import checked
from jaxsim.checks import InputError, is_traced, located, require_count, require_within
from jaxsim.math.trees import as_pytree
from jaxsim.math.vectors import Vec3
from jaxsim.model.assembly import components_of, input_variables, state_variables
from jaxsim.model.channels import general_channels
from jaxsim.model.component import Component, coefficient_loads, own_loads
from jaxsim.model.condition import condition_of
from jaxsim.model.controls import STICK_AXES, Controls
from jaxsim.model.dynamics import Dynamics
from jaxsim.model.environment import Environment
from jaxsim.model.state import body_motion

MOST_STATES = 200


def _with_plain_numbers(component: Component) -> Component:
    """Every parameter a float within its declared bounds, and every function part of the tree."""
    component = as_pytree(component)

    def plain(path: Any, leaf: Any) -> Any:
        name = jax.tree_util.keystr(path, simple=True, separator=".")
        if is_traced(leaf):
            return leaf
        if isinstance(leaf, str | bool) or np.asarray(leaf).dtype.kind not in "fiu":
            raise InputError(
                f"{name} is not a number: declare that field with equinox.field(static=True)"
            )
        declared = declaration(component, path)
        require_within(name, leaf, declared.low, declared.high)
        return jax.device_put(np.asarray(leaf, float))

    return jax.tree.map_with_path(plain, component)


def _require_variables(component: Component) -> None:
    for kind in ("states", "inputs"):
        declared = getattr(component, kind)
        is_list = isinstance(declared, list | tuple) and not isinstance(declared, Variable)
        if not is_list or not all(isinstance(each, Variable) for each in declared):
            raise InputError(f'{kind} must be a list, such as [js.Variable("angle_rad")]')
        for each in declared:
            if not is_traced(each.low, each.high):
                require_within(f"the initial {each.name}", each.initial, each.low, each.high)


def _trial(aircraft: Aircraft) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """What each added component's methods return, by its name, and every component's outputs."""
    intact = condition_of(aircraft, damage_or_intact(aircraft, None))
    dynamics = Dynamics(aircraft, intact, Environment())
    zero = jnp.zeros(())
    rest = Vec3(zero, zero, zero)
    states = {each.name: zero + each.initial for each in state_variables(aircraft)}
    motion = body_motion(rest, rest, rest, rest)._replace(components=states)
    now = dynamics.instant(motion, zero)
    driven = dataclasses.replace(now, inputs=dynamics.commands(now, Controls(0.0, {})))
    returned = {}
    for name, component in aircraft.components.items():
        with located(name):
            returned[name] = {
                "rates": _by_name("rates", component.rates(driven)),
                "coefficients": coefficient_loads(component, now),
                "loads": own_loads(component, now),
                "outputs": dict(component.outputs(now)),
            }
    return returned, [dict(component.outputs(now)) for component in components_of(aircraft)]


def _by_name(method: str, returned: Any) -> dict[str, Any]:
    if not isinstance(returned, Mapping):
        raise InputError(f"{method} must return a dict, by name")
    return dict(returned)


def _require_answers(component: Component, returned: Mapping[str, Any]) -> None:
    for method, numbers in returned.items():
        if any(leaf.shape for leaf in jax.tree.leaves(numbers)):
            raise InputError(f"{method} must return single numbers, not arrays: index them")
    states = sorted(each.name for each in component.states)
    if sorted(returned["rates"]) != states:
        raise InputError(
            f"rates must give one for each state ({', '.join(states) or 'there is none'}), "
            f"and gives {', '.join(returned['rates']) or 'none'}"
        )


def _require_own_names(aircraft: Aircraft, outputs: list[dict[str, Any]]) -> None:
    declared = (*state_variables(aircraft), *input_variables(aircraft))
    names = Counter([*(each.name for each in declared), *(x for each in outputs for x in each)])
    # With one engine, its own channels are the aircraft's.
    general = {*general_channels(aircraft), "throttle"} - (
        {"throttle", "thrust_N"} if len(aircraft.engines) == 1 else set()
    )
    names.update([*general, "state", "damage"])
    parts = aircraft.components.values()
    controls = {*STICK_AXES, *aircraft.surface_names, *aircraft.part_names.engines}
    names.update(each.name for part in parts for each in part.inputs if each.name in controls)
    for name, count in names.items():
        if count > 1:
            raise InputError(
                f"the name {name!r} is taken: give each state, input and output its own"
            )
        if not (name[:1].isalpha() and name.replace("-", "_").isidentifier()):
            raise InputError(
                f"{name!r}: a name starts with a letter and has only letters, digits, _"
            )


@checked()
def with_components(aircraft: Aircraft, **components: Component | None) -> Aircraft:
    """The aircraft with further physics. Each is `aircraft.components[name]` from then on.

    A name that it has already is replaced, or with None removed.
    """
    attached = dict(aircraft.components)
    for name, component in components.items():
        with located(name):
            if component is None:
                attached.pop(name, None)
                continue
            if not isinstance(component, Component):
                raise InputError("must be an instance of a subclass of js.Component")
            attached[name] = _with_plain_numbers(component)
            _require_variables(attached[name])
    extended = dataclasses.replace(aircraft, components=attached).ranked()
    require_count("states of components", len(state_variables(extended)), MOST_STATES)
    returned, outputs = jax.eval_shape(_trial, extended)
    _require_own_names(extended, outputs)
    for name, component in attached.items():
        with located(name):
            _require_answers(component, returned[name])
    return extended
