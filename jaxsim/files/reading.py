"""YAML and JSON files as plain data, within stated limits. Nothing in a file is ever run."""

import json
import os
from pathlib import Path
from typing import Any

import ruamel.yaml

from jaxsim.checks import InputError, require_known

MOST_YAML_BYTES = 1_000_000
MOST_JSON_BYTES = 50_000_000
MOST_YAML_VALUES = 1_000_000  # with aliases written out
DEEPEST_NESTING = 32

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the folder inside the package, and a checkout beside it.
GEOMETRY = (
    _PACKAGE / "geometry" if (_PACKAGE / "geometry").is_dir() else _PACKAGE.parent / "geometry"
)


def bundled_names(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.yaml"))


def find_file(
    what: str, name: str | os.PathLike[str], bundled: Path, beside: Path = Path()
) -> Path:
    """A bundled file by its name, or the user's own by its path."""
    path, names = beside / Path(name).expanduser(), bundled_names(bundled)
    if isinstance(name, str) and name.lower() in names:
        return bundled / f"{name.lower()}.yaml"
    if not path.exists() and not path.suffix and len(Path(name).parts) < 2:
        require_known(what, str(name), names)
    return path


def read_data(path: Path) -> Any:
    """The file's content. Call it inside `located(path)`."""
    is_json = path.suffix.lower() == ".json"
    limit = MOST_JSON_BYTES if is_json else MOST_YAML_BYTES
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}): check the path") from None
    if len(content) > limit:
        raise InputError(f"is larger than the limit of {limit // 1_000_000} MB")
    try:
        return json.loads(content, object_pairs_hook=_unique) if is_json else _parse_yaml(content)
    except ruamel.yaml.error.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = " ".join(f"{error.context or ''} {error.problem or ''}".split())
        raise InputError(f"line {mark.line + 1}: {problem[:200]}") from None
    except (ruamel.yaml.YAMLError, json.JSONDecodeError, UnicodeError, TypeError) as error:
        reason = " ".join(str(error).split())
        raise InputError(
            f"is not valid {'JSON' if is_json else 'YAML'} in UTF-8: {reason}"
        ) from None
    except RecursionError:
        raise InputError(f"is nested deeper than the limit of {DEEPEST_NESTING}") from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise InputError(f"the key {key!r} is given twice: keep one")
        mapping[key] = value
    return mapping


def _parse_yaml(content: bytes) -> Any:
    # YAML 1.2, in which 1e-3 is a number and a repeated key is an error.
    parser = ruamel.yaml.YAML(typ="safe", pure=True)
    parser.max_depth = DEEPEST_NESTING
    data = parser.load(content)
    level, count = [data], 0
    for _ in range(DEEPEST_NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        count += sum(map(len, containers))
        if count > MOST_YAML_VALUES:
            raise InputError(f"holds more than the limit of {MOST_YAML_VALUES} values")
        level = [
            x for item in containers for x in (item.values() if isinstance(item, dict) else item)
        ]
    if level:
        raise RecursionError
    return data
