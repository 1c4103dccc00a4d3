"""`jaxsim import`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from jaxsim.checks import InputError, printable
from jaxsim.cli.options import AsJson
from jaxsim.cli.printing import print_json, print_summary
from jaxsim.files.aircraft_file import load_aircraft
from jaxsim.files.avl.aircraft import import_avl
from jaxsim.files.imported import Imported, write_imported
from jaxsim.files.reading import as_path
from jaxsim.files.writing import draft_of

# By how the source's name ends: a reader of that name and of --mass.
_READERS: dict[str, Callable[[str, Path | None], Imported]] = {
    ".avl": lambda source, mass: import_avl(as_path("the source", source), mass),
}


def import_aircraft(
    source: Annotated[str, typer.Argument(help="An .avl file.")],
    out: Annotated[
        Path | None, typer.Option(help="The aircraft file to write (the source's name, .yaml).")
    ] = None,
    mass: Annotated[Path | None, typer.Option(help="A .mass file (the one beside it).")] = None,
    as_json: AsJson = False,
) -> None:
    """Write an aircraft file from another program's, and say what is left out."""
    reader = _READERS.get(Path(source).suffix.lower())
    if reader is None:
        raise InputError(f"{source}: cannot be imported: give a file of type {', '.join(_READERS)}")
    if out is None:
        out = Path(f"{Path(source).stem}.yaml")
        if out.exists():
            raise InputError(f"{out}: exists already: give --out, to replace it or write elsewhere")
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{out}: an imported aircraft is YAML: give a name that ends in .yaml")
    imported = reader(source, mass)
    with draft_of(out, imported.inputs) as draft:
        write_imported(draft, imported)
        aircraft = load_aircraft(draft)
    if as_json:
        parts = aircraft.part_names._asdict()
        print_json({"out": str(out), "mass_kg": aircraft.mass, **parts, "notes": imported.notes})
        return
    print_summary([*aircraft.summary(), *map(printable, imported.notes), f"Wrote {out}."])
