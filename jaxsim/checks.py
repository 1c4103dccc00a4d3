"""Refusing bad input with one message. Traced numbers have no value yet, so they pass."""

import contextlib
import difflib
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Annotated, Any, Self

import jax
import numpy as np
import pydantic

NO_PERCENT = "write 60 % as 0.6"


def printable(text: str) -> str:
    """Text from a file on one line, without the codes that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""

    def __str__(self) -> str:
        return printable(super().__str__())


@contextlib.contextmanager
def located(where: object) -> Iterator[None]:
    """Put a file or field in front of any refusal raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def is_traced(*trees: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


def require_known(what: str, name: Any, known: Collection[str]) -> None:
    if isinstance(name, str) and name in known:
        return
    by_lower_case = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1, cutoff=0.5)
    hint = f"did you mean {by_lower_case[nearest[0]]!r}? " if nearest else ""
    choices = ", ".join(list(known)[:20]) + (", ..." if len(known) > 20 else "")
    raise InputError(f"unknown {what} {name!r:.80}: {hint}Choose from: {choices or '(none)'}")


def in_lower_case(data: Mapping[Any, Any]) -> dict[Any, Any]:
    """A mapping whose keys are ours, not names of the user's, so that any letter case will do."""
    found = {}
    for key, value in data.items():
        if (plain := key.lower() if isinstance(key, str) else key) in found:
            raise InputError(f"the key {plain!r} is given twice: keep one")
        found[plain] = value
    return found


def require_count(what: str, count: int, limit: int, remedy: str = "use fewer") -> None:
    if count > limit:
        raise InputError(f"{what}: there are {count}, and the limit is {limit}: {remedy}")


def _not_a_number(value: Any) -> str:
    return f"must be a plain number such as 0.5, without quotes, % or a unit, not {value!r:.60}"


def as_numbers(what: str, value: Any) -> np.ndarray:
    try:
        return np.asarray(value, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{what} {_not_a_number(value)}".strip()) from None


def require_within(what: str, value: Any, low: float, high: float, remedy: str = "") -> None:
    if is_traced(value):
        return
    numbers = as_numbers(what, value)
    bad = ~(np.isfinite(numbers) & (numbers >= low) & (numbers <= high))
    if bad.any():
        if math.isfinite(high):
            expected = f"between {low:g} and {high:g}"
        else:
            expected = f"finite and at least {low:g}" if math.isfinite(low) else "finite"
        message = f"{what} must be {expected}, not {numbers[bad].flat[0]:g}".strip()
        raise InputError(f"{message}: {remedy}" if remedy else message)


def _number(low: float, high: float, remedy: str = "") -> Callable[[Any], Any]:
    """A validator for a number, an array of them (a batch) or a traced value."""

    def validate(value: Any) -> Any:
        if is_traced(value):
            return value
        if not isinstance(value, jax.Array | np.ndarray | np.number | int | float) or (
            isinstance(value, bool)
        ):
            raise InputError(_not_a_number(value))
        require_within("", value, low, high, remedy)
        return np.asarray(value, dtype=float)

    return validate


def _as_tuple(value: Any) -> Any:
    if isinstance(value, jax.Array | np.ndarray) and value.ndim:
        return tuple(value[..., index] for index in range(value.shape[-1]))
    return value


def one_of(what: str, *options: str) -> pydantic.BeforeValidator:
    """A validator for a word from a fixed list, in any letter case."""

    def validate(value: Any) -> str:
        word = value.lower() if isinstance(value, str) else value
        require_known(what, word, options)
        return word

    return pydantic.BeforeValidator(validate)


Number = Annotated[Any, pydantic.PlainValidator(_number(-math.inf, math.inf))]
NonNegative = Annotated[Any, pydantic.PlainValidator(_number(0, math.inf))]
Fraction = Annotated[Any, pydantic.PlainValidator(_number(0, 1, NO_PERCENT))]
Angle = Annotated[Any, pydantic.PlainValidator(_number(-math.pi, math.pi, "use radians"))]
Numbers = Annotated[tuple[Number, ...], pydantic.BeforeValidator(_as_tuple)]
Triple = Annotated[Numbers, pydantic.Field(min_length=3, max_length=3)]


class Schema(pydantic.BaseModel):
    """A mapping written by a user. An unknown key is refused, naming the nearest known one."""

    model_config = pydantic.ConfigDict(
        allow_inf_nan=False, coerce_numbers_to_str=True, frozen=True, defer_build=True
    )

    @pydantic.model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, cls):
            return data
        if not isinstance(data, Mapping):
            raise InputError(f"expected keys with values ({', '.join(cls.model_fields)})")
        data = in_lower_case(data)
        for key in data:
            if isinstance(key, int) and data[key] is None:  # YAML splits {a: 0,55} at the comma
                raise InputError(f"{key} stands alone: write decimals with a point, not a comma")
            require_known("key", key, cls.model_fields)
        return data

    @classmethod
    def parse(cls, data: Any, where: str = "") -> Self:
        try:
            return cls.model_validate(data)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            steps = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in first["loc"])
            field = (where + "".join(steps)).lstrip(".")
            if first["input"] is None and first["loc"]:
                problem = "has no value: give it one, or remove it (is the file cut short?)"
            elif first["type"] == "value_error":
                problem = str(first["ctx"]["error"])
            elif first["type"] == "missing":
                problem = "is missing: add it"
            elif first["type"] == "float_type":
                problem = _not_a_number(first["input"])
            else:
                problem = f"{first['msg'].lower()}; got {first['input']!r:.60}"
            raise InputError(f"{field}: {problem}" if field else problem) from None
