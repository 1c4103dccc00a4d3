"""Six layouts as aircraft files, and the same shapes, whole or cut, as AVL's geometry files."""

import copy
import math

import numpy as np

AILERONS = {"aileron": {"side": "opposite", "span": [0.5, 1], "chord": 0.25}}
WING = {"span": 2.8, "area": 0.8, "taper": 0.7, "dihedral_deg": 4, "zero_lift_deg": -2}
WING |= {"position": [0.03, 0, -0.05], "controls": AILERONS}
TAIL = {"kind": "stab", "span": 0.8, "area": 0.15, "controls": {"elevator": {"chord": 0.3}}}
FIN = {"kind": "vtail", "span": 0.35, "area": 0.08, "controls": {"rudder": {"chord": 0.35}}}


def _aircraft(area, span, chord, **wings):
    controls = (name for wing in wings.values() for name in wing.get("controls", ()))
    return {
        "format": 1,
        "mass": 10,
        "inertia": {"xx": 1.5, "yy": 1.3, "zz": 2.6},
        "reference": {"area": area, "span": span, "chord": chord},
        "wings": wings,
        "surfaces": {name: {"travel_deg": 20} for name in controls},
    }


def _elevons(start):
    hinge = {"span": [start, 1], "chord": 0.25}
    return {"elevator": hinge, "aileron": hinge | {"side": "opposite"}}


LAYOUTS = {
    "conventional": _aircraft(
        0.8, 2.8, 0.29, wing=WING,
        tail=TAIL | {"position": [-1.1, 0, 0]},
        fin=FIN | {"position": [-1.1, 0, 0]},
    ),
    "V-tail": _aircraft(
        0.8, 2.8, 0.29, wing=WING | {"taper": 0.5, "twist_deg": -2},
        tail=TAIL | {"span": 1, "area": 0.2, "taper": 0.7, "dihedral_deg": 38,
                     "position": [-1.05, 0, -0.02],
                     "controls": {"elevator": {"chord": 0.3},
                                  "rudder": {"chord": 0.3, "side": "opposite"}}},
    ),
    "swept flying wing": _aircraft(
        0.6, 2, 0.31,
        wing={"span": 2, "area": 0.6, "taper": 0.5, "sweep_deg": 25, "twist_deg": -4,
              "position": [0.18, 0, 0], "controls": _elevons(0.4)},
        winglet={"kind": "vtail", "sides": "both", "root_offset": 1, "span": 0.2, "area": 0.032,
                 "taper": 0.6, "sweep_deg": 30, "position": [-0.2863, 0, 0]},
    ),
    "plank": _aircraft(
        0.375, 1.5, 0.25,
        wing={"span": 1.5, "area": 0.375, "position": [-0.02, 0, 0], "controls": _elevons(0)},
        fin=FIN | {"span": 0.2, "area": 0.03, "position": [-0.4, 0, 0]},
    ),
    "canard": _aircraft(
        0.8, 2.6, 0.32,
        wing=WING | {"span": 2.6, "taper": 0.6, "sweep_deg": 15, "dihedral_deg": 2,
                     "position": [-0.08, 0, 0]},
        tail=TAIL | {"span": 1, "area": 0.13, "zero_lift_deg": -3, "position": [0.95, 0, -0.1]},
        fin=FIN | {"span": 0.4, "area": 0.11, "sweep_deg": 25, "position": [-0.7, 0, 0]},
    ),
    "T-tail": _aircraft(
        0.8, 2.8, 0.29, wing=WING | {"taper": 0.4, "sweep_deg": 12, "position": [0.12, 0, 0.04]},
        tail=TAIL | {"taper": 0.875, "position": [-1.2274, 0, -0.35]},
        fin=FIN | {"sweep_deg": 20, "position": [-1.1, 0, 0]},
    ),
}  # fmt: skip


def _half(name, wing, side, kept, mesh):
    """One SURFACE, from left to right. AVL's x runs aft and its z up."""
    upright = wing.get("kind") == "vtail"
    length = wing["span"] / (1 if upright else 2)
    tilt = math.radians(90 if upright else wing.get("dihedral_deg", 0))
    taper = wing.get("taper", 1)
    root_chord = 2 * wing["area"] / wing["span"] / (1 + taper)
    controls = wing.get("controls", {})
    ends = {end for control in controls.values() for end in control.get("span", ())}
    if "twist_deg" in wing:  # between sections, AVL weights twist by the chord
        ends |= {0.2, 0.4, 0.6, 0.8}
    stations = sorted({0, kept, *(end for end in ends if end < kept - 0.02)})
    strips = mesh[1] if wing.get("kind", "wing") == "wing" else mesh[1] // 2
    # As one component AVL softens no vortex. Otherwise its downwash at the tail changes by a
    # quarter with the mesh, and comes to this value only on a very fine one.
    lines = ["SURFACE", f"{name} {side}", f"{mesh[0]} 1 {strips} 1", "COMPONENT", "1"]
    for station in stations[::side]:
        chord = root_chord * (1 + (taper - 1) * station)
        x, y, z = wing["position"]
        run = station * length
        x = run * math.tan(math.radians(wing.get("sweep_deg", 0))) - x - chord / 4
        y += side * (wing.get("root_offset", 0) + run * math.cos(tilt))
        twist = wing.get("twist_deg", 0) * station - wing.get("zero_lift_deg", 0)
        lines += ["SECTION", f"{x} {y} {run * math.sin(tilt) - z} {chord} {twist}"]
        for surface, control in controls.items():
            start, end = control.get("span", (0, 1))
            if start <= station <= end:
                gain = side if control.get("side") == "opposite" else 1
                axis = f"0 {math.cos(tilt)} {side * math.sin(tilt)}"
                lines += ["CONTROL", f"{surface} {gain} {1 - control['chord']} {axis} 1"]
    return lines


def as_avl(layout, kept=None, mesh=(16, 24)):
    """`kept` is the share of the span that is left, by half: `left_wing`, `fin` and so on."""
    reference = layout["reference"]
    lines = ["layout", "0", "0 0 0", "{area} {chord} {span}".format(**reference), "0 0 0"]
    for name, wing in layout["wings"].items():
        one = wing.get("kind") == "vtail" and wing.get("sides") != "both"
        for half, side in ({name: 1} if one else {f"left_{name}": -1, f"right_{name}": 1}).items():
            if share := (kept or {}).get(half, 1):
                lines += _half(name, wing, side, share, mesh)
    return "\n".join(lines) + "\n"


def with_strips(layout, strips):
    layout = copy.deepcopy(layout)
    layout["wings"]["wing"]["strips"] = strips
    return layout


def tip_cut(share, strips=1):
    """The section losses that take this share of the left wing's span."""
    losses = np.clip(share * strips - np.arange(strips)[::-1], 0, 1).tolist()
    return {f"left_wing_{n + 1}" if strips > 1 else "left_wing": x for n, x in enumerate(losses)}
