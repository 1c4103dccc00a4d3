"""Policy files: JSON, so that loading one runs nothing."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

import equinox as eqx
import jax
import numpy as np
from pydantic import Field

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.arguments import checked
from jaxsim.checks import InputError, Schema, located, one_of, require_known
from jaxsim.files.aircraft_format import Positive, Real, Size, readable_format
from jaxsim.files.reading import GEOMETRY, as_path, read_data
from jaxsim.files.writing import draft_of
from jaxsim.learning.cockpit import Cockpit
from jaxsim.learning.policy import Likeness, Network, Policy
from jaxsim.learning.recover import BASES
from jaxsim.learning.starts import Base

FORMAT = 1
RECOVERY = GEOMETRY / "policies" / "recovery.json"
_OWN_BASE = "own"
_LAYERS = ("encoder", "recurrent", "decoder")

Weight = Annotated[Real, Field(ge=-1e6, le=1e6)]


class AircraftEntry(Schema):
    name: str
    sections: tuple[str, ...]
    mass: Positive
    span: Positive


class LayerEntry(Schema):
    weight: list[list[Weight]]
    bias: Annotated[list[Weight], Field(min_length=1)]


class PolicyFile(Schema):
    format: Annotated[int, readable_format(FORMAT)]
    origin: str = ""
    aircraft: AircraftEntry
    base: Annotated[str, one_of("base", *BASES, _OWN_BASE)]
    surfaces: dict[str, Positive]
    airspeeds: tuple[Size, Size]
    altitudes: tuple[Size, Size]
    interval: Positive
    damage_observable: bool
    engines: tuple[str, ...] = ()
    inputs: dict[str, Positive] = Field(default={})
    states: dict[str, Positive] = Field(default={})
    observations: tuple[str, ...]
    encoder: LayerEntry
    recurrent: LayerEntry
    decoder: LayerEntry


def policy_path(source: str | os.PathLike[str], beside: Path = Path()) -> Path:
    shipped = isinstance(source, str) and source.lower() == RECOVERY.stem
    return RECOVERY if shipped else beside / as_path("a policy", source)


def _network(file: PolicyFile, cockpit: Cockpit) -> Network:
    sizes = (len(file.observations), len(cockpit.action_names), len(file.encoder.bias))
    network = eqx.filter_eval_shape(Network, *sizes, jax.random.key(0))
    arrays = []
    for name in _LAYERS:
        rows, columns = getattr(network, name).weight.shape
        given = getattr(file, name)
        if [len(row) for row in given.weight] != [columns] * rows or len(given.bias) != rows:
            raise InputError(
                f"{name}: needs {rows} rows of {columns} weights, and {rows} biases: "
                "the file is damaged, so save or train the policy again"
            )
        arrays += [np.array(given.weight, np.float32), np.array(given.bias, np.float32)]
    return jax.tree.unflatten(jax.tree.structure(network), jax.device_put(arrays))


def load_policy(source: str | os.PathLike[str], *, base: Base | None = None) -> Policy:
    """The policy that ships, "recovery", or one from a file.

    A file holds no code, so a policy that corrects a pilot of your own needs that `base` again.
    """
    path = policy_path(source)
    with located(path):
        file = PolicyFile.parse(read_data(path))
        if (file.base == _OWN_BASE) != (base is not None):
            raise InputError(
                f"base: this policy corrects the {file.base}: leave base out"
                if base
                else "base: this policy corrects a pilot of its trainer's own: "
                "load it in Python, with base= that pilot's function"
            )
        cockpit = Cockpit(
            tuple(file.surfaces.items()),
            file.airspeeds,
            file.altitudes,
            file.interval,
            file.damage_observable,
            file.engines,
            tuple(file.inputs.items()),
            tuple(file.states.items()),
        )
        likeness = Likeness(**file.aircraft.model_dump())
        corrected = base or BASES[file.base]
        network = _network(file, cockpit)
        return Policy(network, cockpit, file.observations, corrected, likeness, file.origin)


def load_pilot(aircraft: Aircraft, name: str, beside: Path = Path()) -> str | Policy:
    """A pilot as scenarios and commands name it: a base's name, or a policy that fits."""
    if name.lower() in BASES:
        return name.lower()
    path = policy_path(name, beside)
    if not path.suffix and not path.exists():
        require_known("pilot", name, (*BASES, RECOVERY.stem))
    policy = load_policy(path)
    with located(name):
        policy.require_fit(aircraft)
    return policy


def require_policy_name(path: Path) -> None:
    if path.suffix.lower() != ".json":
        raise InputError(f"{path}: a policy is saved as JSON: end its name in .json")


def _numbers(array: Any) -> Any:
    """With the fewest digits that give the same float32."""
    return np.asarray(array, np.float32).astype(str).astype(float).tolist()


def write_policy(path: Path, policy: Policy) -> None:
    cockpit = policy.cockpit
    layers = {name: getattr(policy.network, name) for name in _LAYERS}
    parts = {
        "engines": cockpit.engines,
        "inputs": dict(cockpit.inputs),
        "states": dict(cockpit.states),
    }
    content = {
        "format": FORMAT,
        "origin": policy.origin,
        "aircraft": policy.aircraft._asdict(),
        "base": next((name for name, base in BASES.items() if base is policy.base), _OWN_BASE),
        "surfaces": dict(cockpit.surfaces),
        "airspeeds": cockpit.airspeeds,
        "altitudes": cockpit.altitudes,
        "interval": cockpit.interval,
        "damage_observable": cockpit.damage_observable,
        **{key: value for key, value in parts.items() if value},
        "observations": policy.observations,
    } | {
        name: {"weight": _numbers(layer.weight), "bias": _numbers(layer.bias)}
        for name, layer in layers.items()
    }
    lines = (f"{json.dumps(key)}: {json.dumps(x, allow_nan=False)}" for key, x in content.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


@checked()
def save_policy(path: str | os.PathLike[str], policy: Policy) -> None:
    require_policy_name(Path(path))
    with draft_of(Path(path)) as draft:
        write_policy(draft, policy)
