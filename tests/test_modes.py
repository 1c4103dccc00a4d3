import control
import numpy as np
import pytest
from pytest import approx

import jaxsim as js
from tests.helpers import bundled

FIVE = ["short_period", "phugoid", "dutch_roll", "roll", "spiral"]


def roots(model):
    return {mode.name: complex(mode.real, mode.imag) for mode in js.modes(model)}


def test_the_roots_match_an_independent_model(reference):
    # It holds the thrust and the flap, and has no rotor.
    f16 = js.load_aircraft(bundled("f16") | {"engines": {"engine": {"thrust": 50_000}}})
    for case in reference["modes"]:
        model = js.linearize(f16, js.trim(f16, case["airspeed"], case["altitude_m"]))
        found = roots(model.holding(["lef_rad", "lef_lagged_alpha_rad"]))
        (_, short, _, phugoid), (roll, _, dutch, spiral) = case["longitudinal"], case["lateral"]
        for name, expected in zip(FIVE, (short, phugoid, dutch, roll, spiral), strict=True):
            assert (found[name].real, found[name].imag) == approx(expected, rel=0.02)


def test_the_flap_schedule_stiffens_the_short_period(f16):
    found = js.modes(js.linearize(f16, js.trim(f16, 152.4, 4572.0)))
    assert [mode.name for mode in found] == [*FIVE, "lef", "lef"]
    short = found[0]
    assert complex(short.real, short.imag) == approx(-0.76 + 1.28j, rel=0.02)
    assert short.frequency_rad_s * short.damping * short.time_to_half_s == approx(np.log(2))


def test_modes_keep_their_names_when_damage_couples_them(f16, level):
    damaged = js.trim(f16, 150.0, 3000.0, js.make_damage(f16, {"left_tip": 1, "left_mid": 0.3}))
    model = js.linearize(f16, damaged)
    assert abs(model.A[model.states.index("p_rad_s"), model.states.index("alpha_rad")]) > 10
    before, after = roots(js.linearize(f16, level)), roots(model)
    assert list(after) == list(before)
    for name in ("short_period", "dutch_roll"):
        assert after[name] == approx(before[name], rel=0.4)


def test_an_unstable_mode_has_a_time_to_double(tourer):
    point = js.trim(tourer, 55.0, 1000.0, js.make_damage(tourer, {"fin": 1}))
    worst = max(js.modes(js.linearize(tourer, point)), key=lambda mode: mode.real)
    assert worst.time_to_double_s == approx(np.log(2) / worst.real)
    assert worst.damping < 0
    assert worst.time_to_half_s is None


@pytest.mark.parametrize(
    ("surface", "outputs"),
    [
        ("stab_left", ["alpha_rad", "q_rad_s", "altitude_m", "az_m_s2", "lef_rad"]),
        ("rudder", ["beta_rad", "p_rad_s", "ay_m_s2"]),
    ],
)
def test_a_small_doublet_matches_the_linear_model_in_python_control(f16, level, surface, outputs):
    model = js.linearize(f16, level)
    assert (model.units["q_rad_s"], model.units["throttle"], model.units["az_m_s2"]) == (
        "rad/s",
        "1",
        "m/s²",
    )
    entry = {"type": "doublet", "control": surface, "time": 0.5, "amplitude": np.radians(0.1)}
    doublet = js.make_inputs(f16, [entry], steps=600)
    series = {name: np.zeros(601) for name in ("stab_left", "rudder")} | doublet.surfaces
    flight = js.rollout(
        f16, level.state, level.controls, excitation=js.Controls(0.0, series), steps=600
    )
    for name in outputs:
        system = control.c2d(model.to_control()[name, f"{surface}_cmd_rad"], 0.01)
        linear = control.forced_response(system, U=series[surface]).outputs
        assert np.abs(flight[name] - flight[name][0] - linear).max() < 0.03 * np.abs(linear).max()
