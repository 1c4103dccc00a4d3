import equinox as eqx
import jax
import numpy as np
import pytest
from pytest import approx
from scipy.optimize import brentq

import jaxsim as js
from experiments import gtm_damage, weathervane
from tests.helpers import bundled, slope

SEA_LEVEL = js.make_environment(density=1.225)
WEIGHT = 500 * 9.80665


def loads(aircraft, airspeed, alpha, damage=None, **point):
    found = np.array(
        js.coefficients(aircraft, damage, airspeed=float(airspeed), alpha=float(alpha), **point)
    )
    area, span, chord = map(float, aircraft.reference)
    return found * 0.5 * 1.225 * airspeed**2 * area * [1, 1, 1, span, chord, span]


def only(aircraft, section):
    others = set(aircraft.sections.names) - {section, "fuselage"}
    return js.make_damage(aircraft, dict.fromkeys(others, 1))


def test_level_with_neutral_controls(trainer):
    speed = brentq(
        lambda v: js.trim(trainer, v, 100, environment=SEA_LEVEL).controls.surfaces["tailplane"],
        40,
        50,
    )
    assert speed == approx(43.8, abs=0.05)
    assert -loads(trainer, 45, 0)[2] / WEIGHT == approx(1.057, abs=1e-3)


def test_level_at_35_m_s(trainer):
    alpha = brentq(
        lambda a: -loads(trainer, 35, a, js.make_damage(trainer, {"tailplane": 1}))[2] - WEIGHT,
        0,
        0.1,
    )
    assert np.degrees(alpha) == approx(1.7, abs=0.05)
    seen = js.observe(trainer, js.trim(trainer, 35, 100, environment=SEA_LEVEL).state)
    assert np.degrees(seen["alpha_rad"]) == approx(1.7, abs=0.05)
    assert 5 * (seen["alpha_rad"] + np.radians(3)) == approx(0.41, abs=0.005)


def test_the_tailplane_alone(trainer):
    alpha, tail = np.radians(10), only(trainer, "tailplane")
    x, _, z, _, moment, _ = loads(trainer, 44, alpha, tail)
    assert x * np.sin(alpha) - z * np.cos(alpha) == approx(2794, abs=1)
    assert moment == approx(-15.3e3, rel=0.01)
    _, _, z, _, moment, _ = loads(trainer, 44, 0, tail, rates=(0.0, 0.2, 0.0))
    assert (z, moment) == approx((-402, -2210), rel=0.005)


@pytest.mark.parametrize(("airspeed", "frequency"), [(30, 4.53), (44, 6.65), (70, 10.58)])
def test_the_weathervane_rig(trainer, airspeed, frequency):
    found, damping = weathervane.frequency_and_damping(trainer, airspeed)
    assert found == approx(frequency, rel=0.002)
    assert damping == approx(0.43, abs=0.01)


def test_the_rig_released_and_without_each_points_own_velocity(trainer):
    _, pitch = weathervane.release(trainer, 44, seconds=1.5)
    assert (pitch.min(), pitch[pitch.argmin() :].max()) == approx((-2.2, 0.5), abs=0.05)
    assert weathervane.frequency_and_damping(trainer, 44, own_velocity=False)[1] == approx(
        0.015, abs=5e-4
    )


def test_hands_off_it_rises_a_little_and_settles_into_its_glide(trainer):
    start = js.make_state(trainer, airspeed=45, altitude=300)
    first = js.rollout(trainer, start, js.make_controls(trainer), environment=SEA_LEVEL, steps=4000)
    assert first["altitude_m"].max() - 300 == approx(0.14, abs=0.01)
    high = js.make_state(trainer, airspeed=45, altitude=3000)
    glide = js.rollout(
        trainer, high, js.make_controls(trainer), environment=SEA_LEVEL, steps=4000, dt=0.05
    )
    angle = np.degrees(np.arcsin(glide["climb_m_s"] / glide["airspeed_m_s"]))
    assert angle.min() < -12
    assert angle[-500:] == approx(-8.7, rel=0.01)


def test_the_roots_in_that_glide(trainer):
    def glide(speed):
        return js.trim(trainer, speed, 300, throttle=0.0, environment=SEA_LEVEL)

    point = glide(brentq(lambda v: glide(v).controls.surfaces["tailplane"], 40, 50))
    found = {
        mode.name: complex(mode.real, mode.imag) for mode in js.modes(js.linearize(trainer, point))
    }
    expected = {
        "short_period": -5.33 + 6.26j,
        "phugoid": -0.041 + 0.252j,
        "roll": -9.16,
        "spiral": -0.049,
    }
    assert {name: found[name] for name in expected} == approx(expected, rel=0.02)


def test_the_force_is_smooth_all_round_and_never_drives(trainer):
    tail, angles = only(trainer, "tailplane"), np.linspace(-np.pi, np.pi, 3601)
    found = jax.vmap(lambda a: js.coefficients(trainer, tail, airspeed=30.0, alpha=a))(angles)
    x, z = np.array(found.CX) * 16 / 3, np.array(found.CZ) * 16 / 3
    lift, drag = x * np.sin(angles) - z * np.cos(angles), -x * np.cos(angles) - z * np.sin(angles)
    assert lift[1800 + 150] == approx(4.5 * np.radians(15))
    assert lift[1800 + 250] < 0.5 * lift.max()
    assert (lift[[0, 900, 2700]], drag[2700]) == (approx(0, abs=1e-9), approx(1.22))
    assert np.abs(np.diff(lift)).max() < 0.03
    assert drag.min() > 0


def test_no_force_in_still_air_or_along_the_span(trainer):
    tail = only(trainer, "tailplane")
    assert not loads(trainer, 0.49, 0.1).any()
    assert loads(trainer, 40, 0.0, tail, beta=np.pi / 2) == approx(0, abs=1e-9)
    near, clear = (loads(trainer, 40, 0.1, tail, beta=np.radians(beta))[2] for beta in (87, 70))
    assert 0 < near / clear < 0.1


def test_stall_depth_is_a_channel_of_each_surface(trainer):
    seen = js.observe(
        trainer, js.make_state(trainer, airspeed=20, altitude=100, alpha=0.15, rates=(2.2, 0, 0))
    )
    assert (seen["left_wing_stall_depth"], seen["right_wing_stall_depth"], seen["stall_depth"]) == (
        0,
        1,
        1,
    )


def test_a_damaged_surface_keeps_its_share_and_gains_a_ragged_edge(trainer):
    whole = loads(trainer, 40, 0, only(trainer, "left_wing"))
    rest = js.make_damage(trainer, {"left_wing": 0.4, "right_wing": 1, "tailplane": 1, "fin": 1})
    ragged = 0.05 * 0.4 * 0.6 * 8 * 0.5 * 1.225 * 40**2
    assert loads(trainer, 40, 0, rest)[:3] == approx(0.6 * whole[:3] - [ragged, 0, 0])


def test_controls_add_incidence_with_their_stated_signs(trainer):
    def effect(name):
        return slope(lambda angle: loads(trainer, 40, 0, surfaces={name: angle}))

    assert effect("tailplane")[4] == approx(-0.5 * 1.225 * 1600 * 3 * 4.5 * 5.5)
    assert effect("fin")[5] > 0
    assert effect("left_wing")[3] > 0


def test_downwash_takes_from_the_tails_stiffness_but_not_from_its_damping(trainer):
    washed = eqx.tree_at(
        lambda a: a.aerodynamics.airfoils.downwash, trainer, np.array([0, 0, 0.4, 0])
    )
    plain, behind = (weathervane.frequency_and_damping(each, 44) for each in (trainer, washed))
    assert (behind[0] / plain[0]) ** 2 == approx(0.6, rel=0.01)
    assert np.prod(behind) == approx(np.prod(plain))


def with_wing(**wing):
    content = {"format": 1, "mass": 500, "inertia": {"xx": 1500, "yy": 2000, "zz": 3000}}
    return js.load_aircraft(
        content | {"wings": {"wing": {"span": 10, "area": 15, "mass": 60} | wing}}
    )


def test_a_wing_is_cut_into_strips_that_add_up_to_it():
    aircraft = with_wing(taper=0.5, sweep_deg=20, dihedral_deg=5, strips=20, lift_slope=5)
    parts = jax.device_get(aircraft.sections)
    assert (parts.area.sum(), parts.mass.sum(), aircraft.reference.span) == approx((15, 60, 10))
    assert aircraft.reference.chord == approx(2 / 3 * 2 * 1.75 / 1.5, rel=1e-3)
    assert parts.area @ parts.lift_slope == approx(75)
    x, y, z = parts.position[parts.names.index("right_wing_20")]
    assert (np.degrees(np.arctan2(-x, np.hypot(y, z))), np.degrees(np.arctan2(-z, y))) == approx(
        (20, 5)
    )
    assert js.make_damage(aircraft, {"left_wing": 0.5}).section_loss.sum() == 10
    assert js.coefficients(aircraft, airspeed=30.0, alpha=0.0, beta=0.1).Cl < 0


def test_engines_push_at_their_own_points_and_fail_apart():
    engines = {
        side: {"thrust": 1000, "position": [0.5, y, 0.2]}
        for side, y in (("left", -2), ("right", 2))
    }
    twin = js.load_aircraft(bundled("trainer") | {"engines": engines})
    state = js.make_state(twin, airspeed=0, altitude=100, throttle=1)
    both, one = (
        js.observe(twin, state, damage=js.make_damage(twin, engine=e))
        for e in (None, {"engine": "left", "hard_failure": True})
    )
    assert (both["thrust_N"], both["q_dot_rad_s2"], both["r_dot_rad_s2"]) == approx(
        (2000, 400 / 2000, 0)
    )
    assert (one["thrust_N"], one["r_dot_rad_s2"]) == approx((1000, -2000 / 2500))


def test_a_gradient_reaches_a_surfaces_area(trainer):
    def lift(area):
        return js.coefficients(
            eqx.tree_at(lambda a: a.sections.area, trainer, area), airspeed=40.0, alpha=0.0
        ).CZ

    assert jax.grad(lift)(trainer.sections.area)[0] == approx(
        -5 * np.radians(3) * np.cos(np.radians(4)) / 16, rel=1e-5
    )


def test_the_transport_likeness_against_nasas_damage_data():
    _, changes = gtm_damage.comparison()
    for quantity in ("CZ", "Cl", "CZ_alpha", "Cl_p"):
        ours, theirs = changes["left tip", quantity]
        assert ours == approx(theirs, rel=0.25)
    # NASA's stabiliser pushes down, yet losing its left half rolls the aircraft slightly left.
    wrong = {key for key, (ours, theirs) in changes.items() if ours * theirs <= 0}
    assert wrong <= {("left stabiliser", "Cl")}
