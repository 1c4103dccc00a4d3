"""Damage never helps, and aerodynamics only take energy."""

import numpy as np
import pytest
from pytest import approx

import jaxsim as js
from experiments import laws
from tests.helpers import bundled

AIRCRAFT = laws.every_aircraft()
OUTER_WINGS = {f"{side}_wing_{n}": 1 for side in ("left", "right") for n in (2, 3)}
pytestmark = pytest.mark.filterwarnings("ignore:alpha is beyond")


def tunnel(aircraft, loss=None, alpha_deg=2.0, beta_deg=0.0, **angles):
    lost = np.asarray(js.make_damage(aircraft, loss).section_loss)
    given = np.array([angles.get(name, 0.0) for name in aircraft.surface_names])
    return laws.Tunnel(aircraft)(lost, np.radians(alpha_deg), np.radians(beta_deg), angles=given)


@pytest.mark.parametrize("name", AIRCRAFT)
def test_the_laws_hold(name):
    broken = laws.broken_laws(js.load_aircraft(AIRCRAFT[name]), cases=512)
    assert broken == dict.fromkeys(broken, 0)


def test_the_manuals_aircraft_are_among_them():
    assert {"drone", "light", "f16"} <= set(AIRCRAFT)


def test_with_a_third_of_its_wing_and_no_thrust_it_loses_energy_all_the_way(tourer):
    start = js.make_state(tourer, airspeed=55, altitude=9000)
    controls = js.make_controls(tourer, throttle=0, surfaces={"elevator": -0.12})
    damage = js.make_damage(tourer, OUTER_WINGS)
    flight = js.rollout(tourer, start, controls, damage=damage, steps=8000, save_every=50)
    height = flight["altitude_m"] + flight["airspeed_m_s"] ** 2 / (2 * 9.80665)
    assert (np.diff(height) < 0).all()
    assert height[0] - height[-1] > 800


@pytest.mark.parametrize(
    ("name", "airspeed", "tips"),
    [("tourer", 38.0, ("left_wing_3", "right_wing_3")), ("f16", 100.0, ("left_tip", "right_tip"))],
)
def test_slow_level_flight_without_the_tips_takes_more_thrust(name, airspeed, tips):
    aircraft = js.load_aircraft(name)
    alpha = np.arange(-2, 15 if name == "tourer" else 25, 0.25)
    drags = []
    for loss in ({}, dict.fromkeys(tips, 1)):
        weight = js.mass_properties(aircraft, js.make_damage(aircraft, loss)).mass * 9.80665
        needed = weight / (0.5 * 1.225 * airspeed**2 * aircraft.reference.area)
        found = tunnel(aircraft, loss, alpha)
        lift = laws.lift(found, np.radians(alpha))
        drags.append(np.interp(needed, lift, laws.drag(found, np.radians(alpha))))
    assert drags[1] > 1.15 * drags[0]


def test_a_surface_that_names_no_section_goes_with_the_part_that_would_carry_it(tourer):
    def power(aircraft, loss, name, axis):
        return (tunnel(aircraft, loss, **{name: 0.1}) - tunnel(aircraft, loss))[axis]

    assert power(tourer, {"left_tail": 1}, "elevator", 4) == approx(-0.95 * 0.1 / 2, rel=0.02)
    assert power(tourer, {"left_tail": 1, "right_tail": 1}, "elevator", 4) == approx(0, abs=1e-12)
    content = bundled("tourer")
    for surface in content["surfaces"].values():
        surface.pop("sections", None)
    bare = js.load_aircraft(content)
    assert power(bare, {"fin": 1}, "rudder", 5) == approx(0, abs=1e-12)
    assert power(bare, {"left_wing_2": 1, "left_wing_3": 1}, "aileron_left", 3) == approx(
        0, abs=1e-12
    )
    assert power(bare, {"right_wing": 1}, "aileron_left", 3) == approx(0.14 * 0.05)


def test_a_tail_wind_makes_no_more_force_than_a_head_wind(tourer):
    behind = tunnel(tourer, alpha_deg=179.0)
    assert 0 < behind[0] < 0.06
    assert abs(behind[2]) < 0.5
    assert 1 < laws.drag(tunnel(tourer, alpha_deg=90.0), np.pi / 2) < 2


def test_past_the_tables_the_lost_fins_change_is_held_with_them(f16):
    beta = np.array([20.0, 30, 45, 80])
    change = tunnel(f16, {"vtail": 1}, 5 + 0 * beta, beta) - tunnel(f16, None, 5 + 0 * beta, beta)
    assert change[:, 1] == approx(0.4 * np.radians([20, 30, 30, 30]))
    assert change[2:, 5] == approx(change[1, 5])


def test_a_lost_section_reports_no_stall(trainer):
    state = js.make_state(trainer, airspeed=20, altitude=100, alpha=0.15, rates=(2.2, 0, 0))
    seen = js.observe(trainer, state, damage=js.make_damage(trainer, {"right_wing": 1}))
    assert seen["right_wing_stall_depth"] == seen["stall_depth"] == 0
