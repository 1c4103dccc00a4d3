import equinox as eqx
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import jaxsim as js
from tests.helpers import loss_event, slope

CX, CY, CZ, CL, CM, CN = range(6)
ALPHA = np.radians(5)
LOSSES = st.lists(st.floats(0, 1), min_size=12, max_size=12)


def at(aircraft, damage, alpha=ALPHA, beta=0.0, p=0.0, q=0.0, r=0.0, **surfaces):
    angles = dict.fromkeys(aircraft.surface_names, 0.0) | surfaces
    point = {"airspeed": 150.0, "alpha": float(alpha), "beta": beta, "rates": (p, q, r)}
    return np.array(js.coefficients(aircraft, damage, **point, surfaces=angles))


def derivative(aircraft, damage, *names, **point):
    return slope(
        lambda x: at(aircraft, damage, **point | {n: point.get(n, 0.0) + x for n in names}),
        step=1e-3,
    )


@pytest.fixture(scope="module")
def intact(f16):
    return js.make_damage(f16)


def test_the_tables_match_an_independent_model(f16, intact, reference):
    for case in reference["cases"]:
        angle = {
            key[:-4]: float(np.radians(value))
            for key, value in case.items()
            if key.endswith("_deg")
        }
        stab, aileron = angle.pop("stab"), angle.pop("aileron")
        angle |= {
            "stab_left": stab,
            "stab_right": stab,
            "aileron_left": -aileron,
            "aileron_right": aileron,
        }
        rates = {name: case[name] * 150 / case["airspeed"] for name in "pqr"}
        assert at(f16, intact, **angle, **rates) == approx(case["coefficients"], abs=1e-6)


def test_left_tip_lost(f16, intact):
    damage = js.make_damage(f16, {"left_tip": 1})
    change = at(f16, damage) - at(f16, intact)
    assert change[CZ] == approx(0.0388, rel=0.15)
    assert change[CL] * 27.87 * 9.144 == approx(-0.0194 * 27.9 * 8.6, rel=0.2)
    assert 0.65 < derivative(f16, damage, "p")[CL] / derivative(f16, intact, "p")[CL] < 0.80


@pytest.mark.parametrize("degrees", [0, 5, 20, 45, 80])
def test_a_section_takes_its_share_of_the_lift_there_is(f16, intact, degrees):
    whole = at(f16, intact, np.radians(degrees), lef=0.2)[CZ]
    left = at(f16, js.make_damage(f16, {"left_tip": 1}), np.radians(degrees), lef=0.2)[CZ]
    assert left / whole == approx(1 - 3.4 * 3.65 / 126.54)


def test_fin_lost(f16, intact):
    damage = js.make_damage(f16, {"vtail": 1})
    before, after = (derivative(f16, each, "beta") for each in (intact, damage))
    assert after[CY] - before[CY] == approx(0.40)
    assert after[CN] < 0.3 * before[CN]
    assert 0 < derivative(f16, damage, "r")[CN] / derivative(f16, intact, "r")[CN] < 0.4
    assert not derivative(f16, damage, "rudder").any()


def test_one_stabilator_half_lost(f16, intact):
    both = (intact, js.make_damage(f16, {"stab_left": 1}))
    power = [derivative(f16, each, "stab_left", "stab_right") for each in both]
    assert power[1][CM] == approx(power[0][CM] / 2)
    assert power[0][CL] == approx(0, abs=1e-9)
    assert power[1][CL] == approx(power[1][CZ] * 1.6 / 9.144, rel=1e-3)
    stiffness = [derivative(f16, each, "alpha", alpha=ALPHA)[CM] for each in both]
    assert stiffness[0] < min(stiffness[1], 0)
    damping = [derivative(f16, each, "q")[CM] for each in both]
    assert damping[1] == approx(0.6 * damping[0])


def test_a_control_goes_with_itself_and_with_what_carries_it(f16, intact):
    damage = js.make_damage(f16, {"aileron_left": 0.5, "left_mid": 0.4})
    power = derivative(f16, intact, "aileron_left")
    assert derivative(f16, damage, "aileron_left") == approx(0.3 * power, abs=1e-9)


@given(LOSSES, st.floats(-0.1, 0.7))
def test_mirrored_damage_gives_mirrored_loads(f16, intact, losses, alpha):
    names = f16.sections.names[:12]
    mirrored = [
        n.replace("left", "right") if "left" in n else n.replace("right", "left") for n in names
    ]
    one, other = (
        at(f16, js.make_damage(f16, dict(zip(each, losses, strict=True))), alpha)
        for each in (names, mirrored)
    )
    assert other == approx(one * [1, -1, 1, -1, 1, -1], abs=1e-9)


@given(LOSSES, st.floats(0, 0.35))
def test_no_damping_or_control_power_changes_sign(f16, intact, losses, alpha):
    damage = js.make_damage(f16, dict(zip(f16.sections.names, losses, strict=False)))
    pairs = {"p": CL, "q": CM, "r": CN, "aileron_left": CL, "stab_right": CM, "rudder": CN}
    for name, axis in pairs.items():
        before, after = (
            derivative(f16, each, name, alpha=alpha)[axis] for each in (intact, damage)
        )
        assert after / before > -1e-9


def test_nothing_jumps_as_a_section_goes(f16):
    nearly, wholly = (js.make_damage(f16, {"left_tip": size}) for size in (1 - 1e-9, 1))
    assert at(f16, nearly, p=0.5, beta=0.1) == approx(at(f16, wholly, p=0.5, beta=0.1), abs=1e-8)


def test_a_shifted_cg_makes_a_moment(f16, level):
    shifted = js.make_damage(f16, structure={"cg_shift_m": [0, 0.0468, 0]})
    seen = js.observe(f16, level.state, damage=shifted)
    spin_up = np.array([seen[f"{axis}_dot_rad_s2"] for axis in "pqr"])
    moment = js.mass_properties(f16, shifted).inertia @ spin_up
    assert moment[0] == approx(0.0468 * 9295.44 * 9.80665, rel=0.01)


@pytest.mark.parametrize("name", ["f16", "trainer", "tourer"])
def test_the_published_model_adds_its_deltas_on_a_shrunken_reference(name):
    aircraft = js.load_aircraft(name, damage_model="published")
    kinds = dict(zip(aircraft.sections.names, aircraft.sections.kinds, strict=True))
    outer = [section for section, kind in kinds.items() if kind == "wing" and "left" in section][-1]
    fin = next(section for section, kind in kinds.items() if kind == "vtail")
    intact, damage = js.make_damage(aircraft), js.make_damage(aircraft, {outer: 1, fin: 0.5})
    delta = js.strip_deltas(aircraft, damage, ALPHA, 0.05)
    area, span, chord = np.divide(js.planform(aircraft, damage), js.planform(aircraft))
    added = np.array([-delta.drag, delta.side, -delta.lift, delta.roll, delta.pitch, delta.yaw])
    surfaces = dict.fromkeys(aircraft.surface_names, 0.02)
    expected = (at(aircraft, intact, beta=0.05, p=0.3 * span, **surfaces) + added) * area
    assert at(aircraft, damage, beta=0.05, p=0.3, **surfaces) == approx(
        expected * [1, 1, 1, span, chord, span]
    )


def test_the_default_rolls_toward_the_lost_tip_and_the_published_model_away():
    banks = []
    for model in ("default", "published"):
        f16 = js.load_aircraft("f16", damage_model=model)
        start = js.make_state(f16, airspeed=135, altitude=3000, alpha=ALPHA, pitch=ALPHA)
        events = js.make_events(f16, [loss_event(0, "left_tip", 1)])
        flight = js.rollout(
            f16, start, js.make_controls(f16), events=events, steps=100, channels="roll_rad"
        )
        banks.append(np.degrees(flight["roll_rad"][-1]))
    assert banks[0] < -30
    assert banks[1] > 30


def test_a_named_derivative_is_a_leaf(tourer):
    def rolling(gain):
        changed = eqx.tree_at(lambda a: a.aerodynamics.gains["Cl.beta"], tourer, gain)
        return js.coefficients(changed, airspeed=50.0, alpha=0.0, beta=0.1).Cl

    assert jax.value_and_grad(rolling)(-0.2) == approx((-0.02, 0.1))


def test_lift_and_drag_are_in_stability_axes(tourer):
    found = js.coefficients(tourer, airspeed=50.0, alpha=0.2)
    lift, drag = 0.3 + 4.5 * 0.2, 0.032 + 0.15 * 0.2 + 1.2 * 0.04
    assert approx(
        (lift * np.sin(0.2) - drag * np.cos(0.2), -lift * np.cos(0.2) - drag * np.sin(0.2))
    ) == (found.CX, found.CZ)


def test_stall_angles_come_from_the_tables_the_valid_range_or_the_wing(f16, tourer, trainer):
    found = [np.degrees(each.aerodynamics.stall_angles(each)) for each in (f16, tourer, trainer)]
    assert np.array(found) == approx(np.array([[-20, 35], [-10, 15], [-18, 12]]), abs=1)
