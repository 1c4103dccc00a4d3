"""`jaxsim import` of AVL's files."""

import json
import random
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import jaxsim as js
from experiments.fuzz_avl import mutated
from experiments.layouts import LAYOUTS, as_avl
from jaxsim.files.avl.aircraft import import_avl
from jaxsim.files.avl.shapes import camber_of, naca_camber, outline_in

SAMPLES = Path(__file__).parent / "data" / "avl"
GEOMETRY = (SAMPLES / "glider.avl").read_text()
MASSES = (SAMPLES / "glider.mass").read_text()
# AVL's own, at 4°, about the CG.
AVL = {
    "CL": 0.819, "CL_alpha": 5.15, "Cm_alpha": -1.19, "Cl_beta": -0.109, "Cn_beta": 0.0433,
    "Cl_p": -0.523, "Cm_q": -14.9, "Cn_r": -0.0538, "CL_flap": 1.6, "Cl_aileron": 0.329,
    "Cm_elevator": -1.65, "Cn_rudder": 0.0769,
}  # fmt: skip
BODY = "BODY\npod\n10 1\nSCALE\n20 20 20\nBFILE\nsection.dat\n"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)


def imported(folder, geometry=GEOMETRY, masses=MASSES):
    (folder / "glider.avl").write_text(geometry, newline="")
    (folder / "glider.mass").write_text(masses, newline="")
    return import_avl(folder / "glider.avl", None)


def test_the_imported_aircraft_is_avls(cli, folder):
    result = cli("import", "glider.avl", "--out", "glider.yaml", "--json")
    assert "add `engines`" in json.loads(result.out)["notes"][-1]
    aircraft = js.load_aircraft("glider.yaml")
    found = js.derivatives(aircraft, alpha=np.radians(4))
    assert {name: found[name] for name in AVL} == approx(AVL, rel=0.09)
    assert found["Cm"] == approx(-0.0741, abs=0.02)
    assert aircraft.mass == approx(1.52)
    assert np.diag(aircraft.inertia) == approx([0.18768, 0.15780, 0.33625], rel=1e-3)
    assert aircraft.inertia[0, 2] == approx(-0.017847, rel=1e-3)
    assert 0.15 < aircraft.sections.mass.sum() <= 0.5
    for axis, moment in {"roll": "Cl", "pitch": "Cm", "yaw": "Cn"}.items():
        angles = js.make_controls(aircraft, **{axis: 1.0}).surfaces
        assert angles.get("flap", 0) == 0
        assert sum(found[f"{moment}_{name}"] * angle for name, angle in angles.items()) > 0


def test_camber_is_thin_airfoil_theorys():
    expected = (np.radians(-4.15), -0.106)  # NACA 4412, as in the textbooks
    assert naca_camber(4412, (0, 1)) == approx(expected, rel=0.01)
    assert camber_of(outline_in(SAMPLES / "section.dat"), (0, 1)) == approx(expected, rel=0.03)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text.replace("\n", "\n\n# a remark\n"),
        lambda text: re.sub(r"(?<=\d) (?=[\d-])", ", ", text),
        lambda text: text.replace(" ", "\t").replace("Main\tWing", "Main Wing"),
        lambda text: text.replace("SECTION", "sect").replace("0.75", "7.5D-1"),
        lambda text: text.replace("section.dat", '"C:\\airfoils\\section.dat"'),
    ],
)
def test_other_ways_to_save_it_give_the_same_aircraft(folder, change):
    assert imported(folder, change(GEOMETRY)).content == imported(folder).content


def test_units_may_be_named_and_one_side_may_stand_for_both(folder):
    named = MASSES.replace("0.0254 m", "1 inch").replace("0.001 kg", "1 g")
    half = GEOMETRY.replace("YDUPLICATE\n0.0\n", "").replace("0 0 0.0  ", "1 0 0.0  ")
    assert imported(folder, half, named).content == imported(folder).content


def test_halves_listed_apart_become_one_wing_with_its_winglets(tmp_path):
    (tmp_path / "wing.avl").write_text(as_avl(LAYOUTS["swept flying wing"]))
    found = import_avl(tmp_path / "wing.avl", None)
    wing, winglet = found.content["wings"].values()
    assert (wing["sides"], winglet["sides"], winglet["kind"]) == ("both", "both", "vtail")
    assert wing["controls"]["aileron"][0]["side"] == "opposite"
    assert len(js.load_aircraft(found.content).sections.mounts) == 2
    assert "There is no .mass file" in found.notes[0]


def test_it_names_what_it_leaves_out(folder):
    text = GEOMETRY.replace("0.0                 | Mach", "0.3").replace("SCALE", "NOWAKE\nSCALE")
    found = imported(folder, text.replace("NACA", "DESIGN\ntwist 1\nNACA") + BODY)
    for word in ("Mach 0.3", "V tail is left out", "DESIGN", "bodies do", "g and rho"):
        assert word in " ".join(found.notes)
    stations = np.array(found.content["bodies"]["pod"]["stations"])
    assert (np.ptp(stations[:, 0]), stations[:, 3].max()) == approx((0.508, 0.061), rel=0.02)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.5 24 2 10 0", "0,5 24 2 10 0", "line 24: write decimals with a point"),
        ("0.5 24 2 10 0", "0.5 24 2", "line 24: expected Xle Yle Zle Chord Ainc"),
        ("section.dat", "gone.dat", "line 20: there is no file 'gone.dat'"),
        ("section.dat", "glider.mass", "glider.mass: line"),
        ("SCALE", "STRETCH", "expected a keyword, not 'STRETCH'"),
        ("SCALE\n2 2 2", "SCALE\n2 0 0", "'V tail' has no area"),
        (GEOMETRY[GEOMETRY.index("Main Wing") :], "", "cut short"),
        ("0.0254 m", "1 cubit", "one of m, cm, mm, ft, in"),
    ],
    ids=lambda text: text[:12],
)
def test_a_bad_file_is_refused_by_its_line_and_nothing_is_written(cli, folder, old, new, message):
    (folder / "glider.avl").write_text(GEOMETRY.replace(old, new))
    (folder / "glider.mass").write_text(MASSES.replace(old, new))
    result = cli("import", "glider.avl")
    assert (result.status, Path("glider.yaml").exists()) == (2, False)
    assert message in result.err


def test_an_edited_aircraft_file_is_replaced_only_when_named(cli, folder):
    Path("glider.yaml").write_text("mine")
    assert "exists already" in cli("import", "glider.avl").err
    assert Path("glider.yaml").read_text() == "mine"


def test_a_mangled_file_gives_an_aircraft_or_a_refusal(folder):
    rng = random.Random(0)
    loaded = 0
    for _ in range(120):
        texts = [GEOMETRY + BODY, MASSES]
        which = rng.random() < 0.25
        texts[which] = mutated(texts[which], rng)
        try:
            loaded += "wings" in imported(folder, *texts).content
        except js.InputError:
            continue
    assert 20 < loaded < 100
