"""`jaxsim list`."""

from jaxsim.cli.options import AsJson
from jaxsim.cli.printing import print_json
from jaxsim.files.reading import GEOMETRY, bundled_names, read_data
from jaxsim.files.scenario import PRESETS


def list_bundled(as_json: AsJson = False) -> None:
    """List the bundled aircraft and the preset scenarios."""
    folders = {"aircraft": (GEOMETRY, "source"), "presets": (PRESETS, "description")}
    found = {
        what: {name: read_data(folder / f"{name}.yaml")[key] for name in bundled_names(folder)}
        for what, (folder, key) in folders.items()
    }
    if as_json:
        print_json(found)
        return
    for what, entries in found.items():
        print(what.capitalize())
        for name, description in entries.items():
            print(f"  {name:<23}{description.partition('. ')[0].rstrip('.')}")
