"""YAML and JSON files as plain data, within stated limits. Nothing in a file is ever run."""

import copy
import functools
import json
import os
from itertools import chain
from pathlib import Path
from typing import Any

import ruamel.yaml
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.nodes import CollectionNode, MappingNode

from jaxsim.checks import InputError, require_known

MOST_YAML_BYTES = 1_000_000
MOST_JSON_BYTES = 50_000_000
MOST_YAML_VALUES = 1_000_000  # with aliases written out
DEEPEST_NESTING = 32

_REMEDY = "check the brackets, quotes and spaces there, and that the file is not cut short"
_REMEDIES = {"duplicate key": "keep one", r"'\t'": "indent with spaces", "depth": "nest less"}

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the folder inside the package, and a checkout beside it.
GEOMETRY = (
    _PACKAGE / "geometry" if (_PACKAGE / "geometry").is_dir() else _PACKAGE.parent / "geometry"
)


def bundled_names(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.yaml"))


def as_path(what: str, name: Any) -> Path:
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"{what} must be a name or a path, not of type {type(name).__name__}")
    return Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib's raises on `~draft.yaml`)


def find_file(
    what: str, name: str | os.PathLike[str], bundled: Path, beside: Path = Path()
) -> Path:
    """A bundled file by its name, or the user's own by its path."""
    path = beside / as_path(what, name)
    names = bundled_names(bundled)
    if isinstance(name, str) and name.lower() in names:
        return bundled / f"{name.lower()}.yaml"
    if not os.path.lexists(path) and not path.suffix and len(Path(name).parts) < 2:
        require_known(what, str(name), names)
    return path


def read_bytes(path: Path, limit: int, remedy: str) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"cannot be read ({reason}): check the path") from None
    if len(content) > limit:
        raise InputError(f"is larger than the limit of {limit // 1_000_000} MB: {remedy}")
    if not content.strip():
        raise InputError("is empty: save or export it again")
    return content


def read_data(path: Path) -> Any:
    """The file's content. Call it inside `located(path)`."""
    try:
        if path.suffix.lower() == ".json":
            content = read_bytes(path, MOST_JSON_BYTES, "use fewer or coarser tables")
            return json.loads(content, object_pairs_hook=_unique)
        content = read_bytes(path, MOST_YAML_BYTES, "move its tables to a table_file in JSON")
        return copy.deepcopy(_parse_yaml(content))
    except InputError:
        raise
    except ruamel.yaml.error.MarkedYAMLError as error:
        line = (error.problem_mark or error.context_mark).line + 1
        problem = " ".join(f"{error.context or ''} {error.problem or ''}".split())
        raise InputError(f"line {line}: {problem[:200]}: {_remedy(problem)}") from None
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        raise InputError(f"line {error.lineno}: {problem}: {_REMEDY}") from None
    except (ruamel.yaml.YAMLError, ValueError, TypeError) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"cannot be read ({reason[:200]}): save it as plain UTF-8") from None
    except RecursionError:
        raise InputError(f"is nested deeper than the limit of {DEEPEST_NESTING}") from None


def _remedy(problem: str) -> str:
    return next((remedy for sign, remedy in _REMEDIES.items() if sign in problem), _REMEDY)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise InputError(f"the key {key!r} is given twice: keep one")
        mapping[key] = value
    return mapping


class _Constructor(SafeConstructor):
    """A date is text here, as in `source: 2024-03-12`."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


# A command asks for its aircraft's file more than once, and parsing is most of loading it.
@functools.lru_cache(maxsize=8)
def _parse_yaml(content: bytes) -> Any:
    # YAML 1.2, in which 1e-3 is a number and a repeated key is an error.
    parser = ruamel.yaml.YAML(typ="safe", pure=True)
    parser.Constructor = _Constructor
    parser.max_depth = DEEPEST_NESTING
    if (root := parser.compose(content)) is None:
        return None
    # Counted before anything is built, since building writes merged aliases out.
    level = [root]
    count = 0
    for _ in range(DEEPEST_NESTING + 1):
        collections = [node for node in level if isinstance(node, CollectionNode)]
        count += sum(len(node.value) for node in collections)
        if count > MOST_YAML_VALUES:
            raise InputError(
                f"holds more than the limit of {MOST_YAML_VALUES} values: use fewer aliases"
            )
        level = [
            child
            for node in collections
            for child in (chain(*node.value) if isinstance(node, MappingNode) else node.value)
        ]
    if level:
        raise RecursionError
    return parser.constructor.construct_document(root)
