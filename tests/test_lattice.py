"""Wings against AVL and classical theory, and what a file's own figures do to them."""

import copy
import json
from pathlib import Path

import equinox as eqx
import jax
import numpy as np
import pytest
from pytest import approx
from scipy.optimize import fsolve

import jaxsim as js
from experiments import laws
from experiments.layouts import LAYOUTS, tip_cut, with_strips
from jaxsim.airframe.attachment import with_carried
from jaxsim.airframe.outline import tip_to_tip
from jaxsim.backend.groups import in_groups
from tests.helpers import bundled, is_finite, slope

ALPHA = np.radians(4)
# From `python experiments/avl.py --all`.
AVL_WHOLE = {
    "conventional": {
        "CL_alpha": 5.36, "Cm_alpha": -1.47, "Cn_beta": 0.111, "Cl_p": -0.553, "Cm_q": -21.2,
        "Cn_r": -0.105, "Cm_elevator": -1.81, "Cl_aileron": -0.377, "Cn_rudder": 0.0881,
        "Cl_beta": -0.0621, "Cl_r": 0.132, "Cn_p": -0.0502,
    },
    "swept flying wing": {
        "CL_alpha": 4.49, "Cm_alpha": -0.535, "Cn_beta": 0.0376, "Cl_p": -0.502, "Cm_q": -2.19,
        "Cn_r": -0.0178, "Cm_elevator": -0.76, "Cl_beta": -0.0729, "Cl_r": 0.0549,
    },
}  # fmt: skip
AVL_CHANGES = [
    ("conventional", tip_cut(0.1), (-0.0294, -0.0111, -0.28, 0.081)),
    ("conventional", tip_cut(0.6), (-0.19, -0.0474, -1.81, 0.259)),
    ("conventional", {"left_tail": 1}, (-0.0152, -0.000687, -0.283, None)),
    ("swept flying wing", tip_cut(0.3), (-0.0209, -0.00687, -0.859, 0.185)),
]
CHANGES = ("CL", "Cl", "CL_alpha", "Cl_p")


def figures(content, loss=None, alpha=ALPHA):
    aircraft = js.load_aircraft(content)
    return jax.device_get(js.derivatives(aircraft, js.make_damage(aircraft, loss), alpha=alpha))


def conventional(**changes):
    """Its numbers may change, and it still shares one compiled program."""
    content = copy.deepcopy(LAYOUTS["conventional"])
    for name, keys in changes.items():
        content["wings"][name] |= keys
    return content


WING_ALONE = {"left_tail": 1, "right_tail": 1, "fin": 1}
FLAT = {"taper": 1, "dihedral_deg": 0, "zero_lift_deg": 0, "position": [0, 0, 0]}


@pytest.mark.parametrize("layout", AVL_WHOLE)
def test_derivatives_are_avls(layout):
    found = figures(LAYOUTS[layout])
    assert {name: found[name] for name in AVL_WHOLE[layout]} == approx(AVL_WHOLE[layout], rel=0.07)


@pytest.mark.parametrize(("layout", "loss", "changes"), AVL_CHANGES)
def test_a_loss_changes_what_it_changes_in_avl(layout, loss, changes):
    whole = figures(LAYOUTS[layout])
    damaged = figures(LAYOUTS[layout], loss)
    for name, change in zip(CHANGES, changes, strict=True):
        assert change is None or damaged[name] - whole[name] == approx(change, rel=0.05), name


def test_a_slender_wing_tends_to_thin_airfoil_theory():
    wing = FLAT | {"span": 400, "area": 400, "cm0": -0.08, "zero_lift_deg": -2}
    wing["controls"] = {"aileron": {"side": "opposite", "chord": 0.25}}
    content = conventional(wing=wing) | {"reference": {"area": 400, "span": 400, "chord": 1}}
    found = figures(content, WING_ALONE, alpha=0.0)
    assert (found["CL"], found["Cm"]) == approx((2 * np.pi * np.radians(2), -0.08), rel=0.02)
    assert found["Cl_aileron"] == approx(-0.609 * 2 * np.pi / 4, rel=0.05)


def test_induced_drag_is_near_an_ellipses_and_never_below_it():
    found = figures(conventional(wing=FLAT | {"taper": 0.4}), WING_ALONE)
    assert 0.96 < found["CL"] ** 2 / (np.pi * 9.8 * found["CD"]) < 1.005


def test_a_given_lift_slope_and_induced_drag_count_once():
    content = conventional(wing=FLAT | {"lift_slope": 4, "induced_drag": 0.07})
    assert figures(content, WING_ALONE, 0.0)["CL_alpha"] == approx(4, rel=0.002)
    found = figures(content, WING_ALONE)
    assert found["CD"] == approx(0.07 * found["CL"] ** 2, rel=0.03)


def test_a_given_downwash_counts_once():
    def tails_stiffness(downwash):
        content = conventional(wing=FLAT, tail={"downwash": downwash})
        return (
            figures(content, alpha=0.0)["Cm_alpha"] - figures(content, WING_ALONE, 0.0)["Cm_alpha"]
        )

    assert tails_stiffness(0.5) == approx(0.5 * tails_stiffness(0), rel=0.02)


def test_wings_that_lie_in_one_another_each_lift_as_if_alone():
    content = conventional(wing=FLAT, tail={"position": [0, 0, 0]})
    wing = figures(content, WING_ALONE)["CL"]
    tail = figures(content, {"left_wing": 1, "right_wing": 1})["CL"]
    assert figures(content)["CL"] == approx(wing + tail, rel=1e-3)


def test_a_gain_stands_for_the_hinge_that_gives_it():
    by_gain = figures(conventional(tail={"controls": {"elevator": 0.6607}}))
    assert by_gain["Cm_elevator"] == approx(figures(conventional())["Cm_elevator"], rel=0.002)


def test_panels_in_a_line_are_one_wing():
    plain = conventional(wing={"twist_deg": -3, "sweep_deg": 10, "strips": 2})
    wing = plain["wings"]["wing"]
    root = 2 * 0.8 / 2.8 / 1.7
    panels = [
        {"length": 0.7, "tip_chord": root * x, "twist_deg": t} for x, t in ((0.85, -1.5), (0.7, -3))
    ]
    shape = ("span", "area", "taper", "twist_deg")
    jointed = {key: x for key, x in wing.items() if key not in shape}
    jointed |= {"root_chord": root, "panels": panels}
    loss = tip_cut(0.7, 2)
    one = figures(conventional(wing={"twist_deg": -3, "sweep_deg": 10}), tip_cut(0.7))
    other = figures(plain | {"wings": plain["wings"] | {"wing": jointed}}, loss)
    for name in ("CL", "Cl", "Cm_alpha", "Cl_p", "Cl_aileron"):
        assert other[name] == approx(one[name], rel=0.01), name


def test_a_plank_trims_where_avl_does():
    plank = js.load_aircraft(LAYOUTS["plank"])
    needed = 1.5 * 9.80665 / (0.5 * 1.225 * 15**2 * 0.375)
    tunnel = laws.Tunnel(plank)

    def imbalance(x):
        found = tunnel(np.zeros(4), x[0], angles=np.array([x[1], 0, 0]))
        return laws.lift(found, x[0]) - needed, found[4]

    assert np.degrees(fsolve(imbalance, [0.05, -0.01])) == approx([5.0, -1.8], abs=0.2)


@pytest.fixture(scope="module")
def twin():
    return js.load_aircraft("vtail_twin")


def test_flaps_raise_the_greatest_lift_and_the_wing_then_stalls(twin):
    alpha = np.radians(np.arange(0, 40, 0.25))
    intact = np.zeros(len(twin.sections.names))
    up, down = (
        laws.lift(laws.Tunnel(twin)(intact, alpha, angles=np.array([0, 0, 0, 0, flap])), alpha)
        for flap in (0, np.radians(30))
    )
    assert 1.2 < up.max() < 1.6
    assert 0.2 < down.max() - up.max() < 0.6
    assert 11 < np.degrees(alpha[up.argmax()]) < 16
    assert up[-1] < 0.7 * up.max()


def test_a_fuselage_has_munks_moment():
    content = bundled("vtail_twin")
    nothing = dict.fromkeys(("left_wing", "right_wing", "left_tail", "right_tail"), 1)
    aircraft = js.load_aircraft(content)
    lost = np.asarray(js.make_damage(aircraft, nothing).section_loss)
    volume = np.pi / 4 * 0.16**2 * 1.5 * 27 / 48
    pitch = laws.Tunnel(aircraft)(lost, 0.01)[4] / 0.01
    assert pitch == approx(2 * volume / (0.62 * float(aircraft.reference.chord)), rel=0.04)


def test_parts_go_with_what_carries_them(twin):
    def carried(content, loss):
        aircraft = js.load_aircraft(content)
        lost = with_carried(aircraft.sections, js.make_damage(aircraft, loss).section_loss)
        return {name for name, x in zip(aircraft.sections.names, lost, strict=True) if x == 1}

    assert carried("flying_wing", {"left_wing_4": 0.3}) == {"left_winglet"}
    assert carried(LAYOUTS["T-tail"], {"fin": 1}) == {"fin", "left_tail", "right_tail"}
    assert carried(LAYOUTS["conventional"], {"left_tail": 1}) == {"left_tail"}
    boom = conventional(tail={"attached_to": "fin"}, fin={"attached_to": "left_wing"})
    assert carried(boom, {"left_wing": 1}) == {"left_wing", "fin", "left_tail", "right_tail"}
    wing = js.load_aircraft("flying_wing")
    assert js.mass_properties(wing, js.make_damage(wing, {"left_wing": 1})).mass == approx(2.37)
    state = js.make_state(twin, airspeed=20, altitude=100, throttle=1)
    seen = js.observe(twin, state, damage=js.make_damage(twin, {"left_wing": 1}))
    assert seen["left_motor_thrust_N"] == 0 < seen["right_motor_thrust_N"]


def test_gradients_in_the_loss_and_the_geometry_match_finite_differences():
    aircraft = js.load_aircraft(with_strips(LAYOUTS["conventional"], 2))

    @jax.jit
    def rolling(x):
        wing = aircraft.aerodynamics.lattice.wings["wing"]
        moved = eqx.tree_at(
            lambda w: (w.length, w.sweep, w.chord),
            wing,
            (wing.length + x[2], wing.sweep + x[3], wing.chord + x[4]),
        )
        changed = eqx.tree_at(lambda a: a.aerodynamics.lattice.wings["wing"], aircraft, moved)
        damage = js.make_damage(aircraft, {"left_wing_2": x[0], "right_wing_1": x[1]})
        point = {"airspeed": 20.0, "alpha": 0.08, "beta": 0.05, "surfaces": {"aileron": 0.1}}
        return js.coefficients(changed, damage, **point).Cl

    gradient = jax.jit(jax.grad(rolling))
    for start in ([0.0, 0.0], [0.37, 0.2], [1.0, 0.6]):
        x = np.array([*start, 0, 0, 0])
        inward = np.diag(np.where(x == 1, -1e-7, 1e-7))
        expected = [(rolling(x + step) - rolling(x)) / step.sum() for step in inward]
        assert gradient(x) == approx(np.array(expected), rel=5e-3, abs=1e-4)
    assert is_finite(gradient(np.array([1.0, 1, 0, 0, 0])))


def test_coefficients_take_their_damage_from_the_lattice():
    whole = figures(conventional())
    terms = {
        "CL": {"one": whole["CL"] - ALPHA * whole["CL_alpha"], "alpha": whole["CL_alpha"]},
        "Cm": {"one": whole["Cm"] - ALPHA * whole["Cm_alpha"], "alpha": whole["Cm_alpha"]},
        "Cl": {"p": whole["Cl_p"]},
    }
    terms = {name: {key: float(x) for key, x in own.items()} for name, own in terms.items()}
    content = conventional() | {"coefficients": terms, "surfaces": {}}
    before = figures(content)
    assert before["CL"] == approx(whole["CL"], abs=1e-12)
    after = figures(content, tip_cut(0.1))
    assert [after[x] - before[x] for x in CHANGES] == approx(AVL_CHANGES[0][2], rel=0.06)
    assert figures(content, {"fin": 1})["Cn_beta"] == approx(-0.116, rel=0.07)


def test_the_span_runs_from_tip_to_tip(twin, f16):
    loss = np.asarray(js.make_damage(twin, {"left_wing_4": 0.5}).section_loss)
    assert (tip_to_tip(twin, 0 * loss), tip_to_tip(twin, loss)) == approx((2.4, 2.25))
    assert tip_to_tip(f16, np.zeros(13)) == approx(9.144, abs=0.005)


@pytest.mark.parametrize("count", [3, 8, 21])
@pytest.mark.parametrize("spread", [0.0, 1.0])
def test_working_in_groups_changes_no_value_or_gradient(count, spread):
    def work(x, scale):
        return {"sine": scale * jax.numpy.sin(x)}

    def grouped(x):
        return jax.vmap(lambda each: in_groups(work, each, 2.0, numbers=2500))(x)["sine"]

    x = 1 + spread * np.arange(count)
    assert grouped(x) == approx(2 * np.sin(x))
    assert jax.grad(lambda x: grouped(x).sum())(x) == approx(slope(grouped, x))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"wing": {"root_chord": 0.3}},
            "remove area: give span and area, or root_chord and panels",
        ),
        ({"fin": {"sides": "both"}}, "give their root_offset"),
        ({"fin": {"attached_to": "tial"}}, "did you mean 'tail'"),
        ({"fin": {"attached_to": "fin"}}, "it would carry itself"),
        ({"wing": {"lattice_strips": 400}}, "the limit is 640"),
        ({"tail": {"controls": {"elevator": {"chord": 30}}}}, "write 60 % as 0.6"),
    ],
)
def test_bad_geometry_is_refused_by_name(changes, message):
    with pytest.raises(js.InputError, match=message):
        js.load_aircraft(conventional(**changes))


def test_inspect_prints_derivatives_and_draws(cli):
    shown = cli("inspect", "vtail_twin", "--loss", "left_wing_4=1", "--plot", "views.png", "--json")
    found = json.loads(shown.out)
    assert found["span_m"] == approx(2.1)
    assert found["derivatives"]["Cl"] < -0.01
    assert found["static_margin"] == approx(
        (found["cg_m"][0] - found["neutral_point_m"]) / 0.262, 0.01
    )
    assert found["attached_to"] == {"left_motor": "left_wing_2", "right_motor": "right_wing_2"}
    assert Path("views.png").stat().st_size > 20_000
