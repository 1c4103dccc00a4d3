"""Another program's aircraft as the content of an aircraft file, and writing that file."""

from pathlib import Path
from typing import Any, NamedTuple

import ruamel.yaml

from jaxsim.checks import printable


class Imported(NamedTuple):
    content: dict[str, Any]  # it loads
    notes: list[str]  # sentences: what is left out, guessed or still to be given
    inputs: list[Path]  # every file that was read


def rounded(data: Any) -> Any:
    """Python's own types, with seven digits and none of the dust that conversions leave."""
    if isinstance(data, dict):
        return {key: rounded(value) for key, value in data.items()}
    if isinstance(data, list):
        return [rounded(value) for value in data]
    return float(f"{round(data, 12):.7g}") + 0.0 if isinstance(data, float) else data


def write_imported(draft: Path, imported: Imported) -> None:
    writer = ruamel.yaml.YAML(typ="safe", pure=True)
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.width = 140
    with draft.open("w", encoding="utf-8") as file:
        for note in imported.notes:
            file.write(f"# {''.join(filter(str.isprintable, printable(note)))}\n")
        writer.dump({key: value for key, value in imported.content.items() if value}, file)
