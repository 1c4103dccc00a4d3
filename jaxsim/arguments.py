"""What the public functions check of their arguments, before JAX can answer in its own terms."""

import functools
import inspect
import itertools
import math
import traceback
import types
import typing
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import jax
import numpy as np

from jaxsim.checks import NO_PERCENT, InputError, as_numbers, is_traced, require_within

Function = TypeVar("Function", bound=Callable[..., Any])
# Checks a named value, and returns those of its numbers that may have batch axes.
Rule = Callable[[str, Any], list[Any]]

# By the name of an argument's annotated class.
_SOURCES = {
    "Aircraft": "come from load_aircraft",
    "Controls": "be Controls, from make_controls or a trim",
    "Damage": "come from make_damage",
    "Environment": "come from make_environment",
    "Events": "come from make_events",
    "Flight": "come from rollout",
    "LinearModel": "come from linearize",
    "Mapping": "be a dict, by name",
    "Policy": "come from load_policy, or be a training's .policy",
    "State": "be a State, such as a trim's .state",
    "Task": "come from make_task",
    "Trim": "come from trim",
}


def batch_shape(numbers: Iterable[Any], names: str = "the numbers of one batch") -> tuple[int, ...]:
    shapes = {np.shape(number) for number in numbers}
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        sizes = " and ".join(str(shape) for shape in sorted(shapes) if shape)
        raise InputError(f"{names} must have one shape, not {sizes}") from None


def number(name: str, value: Any) -> list[Any]:
    """A number or an array. JAX would take a list's entries for separate arguments."""
    if value is None or isinstance(value, list | tuple | str | Mapping):
        raise InputError(f"{name} must be a number or an array (np.array), not {value!r:.60}")
    return [value]


@dataclass(frozen=True)
class Within:
    low: float
    high: float
    remedy: str

    def __call__(self, name: str, value: Any) -> list[Any]:
        numbers = number(name, value)
        require_within(name, value, self.low, self.high, self.remedy)
        return numbers


def _warn(message: str) -> None:
    """At the caller's own line."""
    stack = traceback.walk_stack(inspect.currentframe())
    modules = (frame.f_globals.get("__name__", "") for frame, _ in stack)
    ours = list(itertools.takewhile(lambda module: module.startswith("jaxsim."), modules))
    warnings.warn(message, stacklevel=len(ours) + 1)


@dataclass(frozen=True)
class Plausible:
    """For a number that may be flown beyond its usual size, or be NaN and end its flight."""

    usual: float  # beyond it, a warning
    most: float  # beyond it, a refusal
    remedy: str

    def __call__(self, name: str, value: Any) -> list[Any]:
        numbers = number(name, value)
        if not is_traced(value):
            sizes = np.abs(as_numbers(name, value))
            size = sizes.max(initial=0, where=np.isfinite(sizes))
            if size > self.most:
                raise InputError(f"{name} reaches a size of {size:g}: {self.remedy}")
            if size > self.usual * (1 + 1e-6):
                # Without the value, so that a loop shows it once.
                _warn(f"{name} is beyond ±{self.usual:.3g}: {self.remedy}")
        return numbers


def angle(half_turns: float) -> Within:
    return Within(-half_turns * math.pi - 1e-6, half_turns * math.pi + 1e-6, "use radians")


AIRSPEED = Within(0, 2000, "use m/s")
ALTITUDE = Within(0, 20_000, "use metres, within the atmosphere modelled")
FRACTION = Within(0, 1, NO_PERCENT)
FLOW_ANGLE = Plausible(math.pi / 2, 2 * math.pi, "use radians")
_DEFLECTION = Plausible(math.pi / 2, math.pi, "use radians")
_RATE = Plausible(10, 200, "use rad/s")


def body_rates(name: str, value: Any) -> list[Any]:
    if not isinstance(value, list | tuple) and not np.ndim(value):
        value = [value]
    if len(value) != 3:
        raise InputError(f"{name} must be (p, q, r), each a number or an array over the batch")
    return [rate for each in value for rate in _RATE(name, each)]


def surface_angles(name: str, value: Mapping[str, Any]) -> list[Any]:
    return [x for surface, each in value.items() for x in _DEFLECTION(f"{name}[{surface}]", each)]


def random_key(name: str, value: Any) -> list[Any]:
    dtype = getattr(value, "dtype", None)
    if dtype is None or not (
        dtype == np.uint32 or jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key)
    ):
        raise InputError(f"{name} must come from jax.random.key(seed), not be {value!r:.60}")
    return []


def _classes(annotation: Any) -> tuple[type, ...]:
    """What an annotation allows; nothing, if some of it is not a class of `_SOURCES`."""
    is_union = typing.get_origin(annotation) in (types.UnionType, typing.Union)
    members = typing.get_args(annotation) if is_union else [annotation]
    classes = tuple(typing.get_origin(each) or each for each in members)
    known = (getattr(each, "__name__", "") in (*_SOURCES, "NoneType") for each in classes)
    return classes if all(known) else ()


def checked(*, one_shape: bool = True, **rules: Rule) -> Callable[[Function], Function]:
    """Hold arguments to their annotated classes, and those that are named here to their rules.

    It goes outside `jax.jit`, where numbers still have values. With `one_shape`, the named
    arguments must make one batch.
    """

    def decorate(function: Function) -> Function:
        parameters = inspect.signature(function).parameters
        classes = {name: _classes(each.annotation) for name, each in parameters.items()}
        in_order = [name for name, each in parameters.items() if each.kind < each.VAR_POSITIONAL]
        call = f"{function.__name__}({', '.join(in_order)}, ...)"

        @functools.wraps(function, updated=())
        def wrapper(*positional: Any, **named: Any) -> Any:
            numbers = {}
            for name, value in (*zip(in_order, positional, strict=False), *named.items()):
                if classes.get(name) and not isinstance(value, classes[name]):
                    raise InputError(
                        f"{name} must {_SOURCES[classes[name][0].__name__]}, and is of type "
                        f"{type(value).__name__}: the call is {call}"
                    )
                if classes.get(name) and hasattr(value, "require_one"):
                    value.require_one()
                if name in rules and value is not parameters[name].default:
                    numbers[name] = rules[name](name, value)
            arrays = [name for name, own in numbers.items() if any(map(np.ndim, own))]
            if one_shape and arrays:
                batch_shape(itertools.chain(*numbers.values()), " and ".join(arrays))
            return function(*positional, **named)

        return cast(Function, wrapper)

    return decorate
