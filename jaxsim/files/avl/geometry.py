"""An .avl file's surfaces and bodies, in its own units and axes: x aft, y right, z up."""

import dataclasses
import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxsim.checks import require_count
from jaxsim.files.avl.lines import Lines
from jaxsim.files.avl.shapes import (
    Camber,
    Outline,
    camber_of,
    naca_camber,
    outline_in,
    read_outline,
)

MOST_PARTS = 100
MOST_SECTIONS = 1000
MOST_CONTROLS = 20  # on one section
_NOT_FLOWN = {"NOWA": "NOWAKE", "NOAL": "NOALBE", "NOLO": "NOLOAD"}


class Control(NamedTuple):
    gain: float
    hinge: float  # share of the chord; negative for a surface ahead of it
    axis: np.ndarray  # 0 for along the hinge line
    mirrored: float  # factor on the duplicate's angle


@dataclasses.dataclass
class Section:
    leading_edge: np.ndarray
    chord: float
    incidence: float  # rad
    camber: Camber = dataclasses.field(default_factory=Camber)
    slope_factor: float = 1.0
    cd0: float | None = None
    controls: dict[str, Control] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass
class Part:
    """A SURFACE, or a BODY."""

    name: str
    is_body: bool
    sections: list[Section] = dataclasses.field(default_factory=list)
    outline: Outline | None = None
    mirror_y: float | None = None
    scale: np.ndarray = dataclasses.field(default_factory=lambda: np.ones(3))
    shift: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(3))
    incidence: float = 0.0  # rad
    cd0: float = 0.0
    component: float | None = None
    left_out_for: str = ""


@dataclasses.dataclass
class Geometry:
    title: str
    symmetric: bool  # only one side is listed
    reference: list[float]  # area, chord, span
    moment_point: np.ndarray
    drag: float
    parts: list[Part] = dataclasses.field(default_factory=list)
    files: dict[Path, Outline] = dataclasses.field(default_factory=dict)
    notes: list[str] = dataclasses.field(default_factory=list)


def _header(lines: Lines) -> Geometry:
    title = lines.text("its title")
    (mach,) = lines.numbers("Mach")
    y_symmetry, z_symmetry, _ = lines.numbers("iYsym iZsym Zsym")
    reference = lines.numbers("Sref Cref Bref")
    if min(reference) <= 0:
        raise lines.fault("Sref, Cref and Bref must be above 0")
    point = np.array(lines.numbers("Xref Yref Zref"))
    (drag,) = lines.numbers("CDp") if lines.numbers_follow() else (0.0,)
    geometry = Geometry(title, y_symmetry != 0, reference, point, drag)
    if mach:
        geometry.notes.append(f"Mach {mach:g} is left out: the lattice is incompressible.")
    if z_symmetry:
        geometry.notes.append("The ground plane (iZsym) is left out.")
    return geometry


def _named_outline(lines: Lines, folder: Path, geometry: Geometry) -> Outline:
    text = lines.text("a file's name")
    name = (re.findall('^"(.+?)"', text) or [text.split("|")[0].strip()])[0].replace("\\", "/")
    try:
        found = [path for path in (folder / name, folder / Path(name).name) if path.is_file()]
    except OSError:
        found = []
    if not found:
        raise lines.fault(f"there is no file {name!r:.100}: put it beside the .avl file")
    path = found[0].resolve()
    if path not in geometry.files:
        geometry.files[path] = outline_in(path)
    return geometry.files[path]


def _chord_range(lines: Lines, keyword_line: str) -> tuple[float, float]:
    given = lines.numbers_in("".join(keyword_line.split(None, 1)[1:]), "X1 X2", 0)
    start, end = given[:2] if len(given) > 1 else (0.0, 1.0)
    if not 0 <= start < end - 1e-3 < 1:
        raise lines.fault("X1 and X2 must be shares of the chord, with X1 below X2")
    return start, end


def _control(lines: Lines, section: Section) -> None:
    what = "a name, gain, Xhinge and XYZhvec"
    name, *rest = lines.text(what).split(None, 1)
    gain, hinge, *more = lines.numbers_in("".join(rest), what, 5)
    if abs(hinge) > 1:
        raise lines.fault("Xhinge is a share of the chord: keep it between -1 and 1")
    if name in section.controls:
        raise lines.fault(f"the control {name!r:.60} is given twice for one section: keep one")
    section.controls[name] = Control(gain, hinge, np.array(more[:3]), [*more, 1.0][3])
    require_count("controls on one section", len(section.controls), MOST_CONTROLS)


def _of_section(lines: Lines, line: str, section: Section, folder: Path, whole: Geometry) -> None:
    keyword = line[:4].upper()
    if keyword == "CONT":
        _control(lines, section)
    elif keyword == "CLAF":
        (section.slope_factor,) = lines.numbers("CLaf")
        if not 0 < section.slope_factor < 2:
            raise lines.fault("CLaf must be above 0 and below 2")
    elif keyword == "NACA":
        part = _chord_range(lines, line)
        (digits,) = lines.numbers("digits")
        if not 0 <= digits <= 9999 or digits % 1:
            raise lines.fault("expected the four digits of a NACA airfoil")
        section.camber = naca_camber(int(digits), part)
    else:
        part = _chord_range(lines, line)
        outline = read_outline(lines) if keyword == "AIRF" else _named_outline(lines, folder, whole)
        section.camber = camber_of(outline, part)


def _of_part(lines: Lines, line: str, part: Part, folder: Path, whole: Geometry) -> None:
    keyword = line[:4].upper()
    if keyword == "YDUP":
        (part.mirror_y,) = lines.numbers("Ydupl")
    elif keyword == "SCAL":
        part.scale = np.array(lines.numbers("Xscale Yscale Zscale"))
        if part.scale[0] <= 0:
            raise lines.fault("Xscale must be above 0")
    elif keyword == "TRAN":
        part.shift = np.array(lines.numbers("dX dY dZ"))
    elif keyword in ("ANGL", "AINC"):
        part.incidence = math.radians(lines.numbers("dAinc")[0])
    elif keyword in ("COMP", "INDE"):
        (part.component,) = lines.numbers("Lcomp")
    elif keyword in _NOT_FLOWN:
        part.left_out_for = _NOT_FLOWN[keyword]
    elif keyword == "BFIL" and part.is_body:
        part.outline = _named_outline(lines, folder, whole)
    elif keyword == "SECT" and not part.is_body:
        *point, chord, incidence = lines.numbers("Xle Yle Zle Chord Ainc")
        if chord < 0:
            raise lines.fault("a chord cannot be negative")
        part.sections.append(Section(np.array(point), chord, math.radians(incidence)))
        require_count("sections", sum(len(each.sections) for each in whole.parts), MOST_SECTIONS)
    elif keyword == "CDCL":
        least = lines.numbers("CL1 CD1 CL2 CD2 CL3 CD3")[3]
        (part.sections[-1] if part.sections else part).cd0 = least
        whole.notes.append("Of each drag polar (CDCL), all but the least drag is left out.")
    elif keyword == "DESI":
        lines.text("a design variable")
        whole.notes.append("Design variables (DESIGN) are left out.")
    elif keyword == "CORE":
        lines.text("a core's size")
        whole.notes.append("Vortex core sizes (CORE) are left out.")
    elif keyword in ("CONT", "CLAF", "NACA", "AIRF", "AFIL"):
        if not part.sections:
            raise lines.fault(f"{line!r:.40} must follow a SECTION")
        _of_section(lines, line, part.sections[-1], folder, whole)
    else:
        raise lines.fault(f"expected a keyword, not {line!r:.60}: start a comment with #")


def read_geometry(path: Path) -> Geometry:
    lines = Lines(path)
    geometry = _header(lines)
    while lines and (line := lines.text("a keyword")).upper() != "EOF":
        if line[:4].upper() in ("SURF", "BODY"):
            is_body = line[:4].upper() == "BODY"
            geometry.parts.append(Part(lines.text("a name").split("|")[0].strip(), is_body))
            lines.numbers("Nbody Bspace" if is_body else "Nchord Cspace")
            require_count("surfaces and bodies", len(geometry.parts), MOST_PARTS)
        elif geometry.parts:
            _of_part(lines, line, geometry.parts[-1], path.parent, geometry)
        else:
            raise lines.fault(f"expected SURFACE or BODY, not {line!r:.60}")
    return geometry
