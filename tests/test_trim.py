import equinox as eqx
import jax
import numpy as np
import pytest
from pytest import approx

import jaxsim as js
from experiments import trim_search
from tests.helpers import columns, slope

RATES = ("p_rad_s", "q_rad_s", "r_rad_s")
JAMMED = {"rudder": {"mode": "jam", "jam_position_rad": 0.1}}


def held(aircraft, point, steps=400):
    return js.rollout(aircraft, point.state, point.controls, damage=point.damage, steps=steps)


@pytest.mark.parametrize("float64", [True, False])
def test_trims_match_an_independent_model(reference, float64):
    expected = {
        key: np.array([row[key] for row in reference["trims"]]) for key in reference["trims"][0]
    }
    with jax.enable_x64(float64):
        f16 = js.load_aircraft("f16")
        points = js.trim(f16, expected["airspeed"], expected["altitude_m"])
        seen = jax.device_get(
            jax.vmap(js.observe, (None, 0, 0))(f16, points.state, points.controls)
        )
    assert np.all(points.converged)
    for ours, theirs in (
        ("alpha_rad", "alpha_deg"),
        ("stab_left_rad", "stab_deg"),
        ("lef_rad", "lef_deg"),
    ):
        assert np.degrees(seen[ours]) == approx(expected[theirs], abs=0.03)
    assert seen["thrust_N"] == approx(expected["thrust_N"], rel=0.005)
    assert seen["throttle"] == approx(expected["throttle"], rel=0.005)


@pytest.mark.parametrize(
    "damage",
    [
        {},
        {"loss": {"left_tip": 1}},
        {"loss": {"stab_left": 0.6, "vtail": 0.3}, "engine": {"thrust_factor": 0.5}},
        {"failures": JAMMED},
        {"failures": {"stab_left": {"mode": "jam", "jam_position_rad": 0.03}, "lef": "lost"}},
        {"loss": {"left_tip": 1, "left_mid": 0.7}, "failures": {"aileron": "lost"}},
    ],
)
def test_a_held_trim_stays_put(f16, damage):
    point = js.trim(f16, 150.0, 3000.0, js.make_damage(f16, **damage))
    assert point.converged
    flight = held(f16, point)
    still = [name for name in flight if name not in ("time_s", "north_m", "east_m")]
    assert np.ptp(columns(flight, *still), axis=0).max() < 1e-6


def test_no_level_trim_at_30_m_s_and_it_says_why(f16):
    point = js.trim(f16, 30.0, 3000.0)
    assert not point.converged
    assert np.abs(point.residual).max() > 0.1
    assert "throttle is at its upper limit" in point.binding()
    assert "z_m_s2" in point.explanation()
    assert all(s.low <= point.state.components[f"{s.name}_rad"] <= s.high for s in f16.surfaces)
    with pytest.raises(js.InputError, match="no trim exists"):
        js.linearize(f16, point)


def test_a_dead_engine_has_a_glide_but_no_level_flight(f16):
    damage = js.make_damage(f16, engine={"hard_failure": True})
    assert js.trim(f16, 150.0, 3000.0, damage).binding() == ["throttle has no effect"]
    glide = js.trim(f16, 150.0, 3000.0, damage, throttle=0.0)
    seen = js.observe(f16, glide.state, damage=damage)
    alpha = seen["alpha_rad"]
    drag = -seen["ax_m_s2"] * np.cos(alpha) - seen["az_m_s2"] * np.sin(alpha)
    assert glide.converged
    assert seen["climb_m_s"] == approx(-150 * drag / 9.80665)


def test_climb_turn_and_pull_up(f16):
    climb = js.observe(f16, js.trim(f16, 150.0, 3000.0, climb_angle=0.1).state)
    assert climb["climb_m_s"] == approx(150 * np.sin(0.1))

    turn = held(f16, js.trim(f16, 150.0, 3000.0, turn_rate=0.1))
    assert turn["yaw_rad"][-1] == approx(0.4)
    assert np.ptp(columns(turn, "altitude_m", "roll_rad", "beta_rad"), axis=0).max() < 1e-6
    assert np.linalg.norm(columns(turn, "ax_m_s2", "ay_m_s2", "az_m_s2")[0]) == approx(
        np.hypot(9.80665, 15)
    )
    assert abs(turn["ay_m_s2"][0]) < 0.1

    pull = js.observe(f16, js.trim(f16, 150.0, 3000.0, load_factor=2.0).state)
    lift = pull["ax_m_s2"] * np.sin(pull["alpha_rad"]) - pull["az_m_s2"] * np.cos(pull["alpha_rad"])
    assert (lift, pull["q_rad_s"], pull["q_dot_rad_s2"]) == approx(
        (2 * 9.80665, 9.80665 / 150, 0), abs=1e-8
    )


def test_zero_sideslip_or_wings_level(tourer):
    damage = js.make_damage(tourer, {"left_wing_2": 0.4})
    straight, flat = (
        js.trim(tourer, 55.0, 1000.0, damage, lateral=x) for x in ("zero_sideslip", "wings_level")
    )
    seen = [js.observe(tourer, point.state) for point in (straight, flat)]
    assert straight.converged & flat.converged
    assert (seen[0]["beta_rad"], seen[1]["roll_rad"]) == approx((0, 0), abs=1e-12)
    assert min(abs(seen[0]["roll_rad"]), abs(seen[1]["beta_rad"])) > 1e-4
    assert not js.trim(
        tourer, 55.0, 1000.0, js.make_damage(tourer, failures=JAMMED), lateral="zero_sideslip"
    ).converged


def test_the_gradient_matches_finite_differences(f16):
    @jax.jit
    def answer(x):
        aircraft = eqx.tree_at(lambda a: a.mass, f16, x[0])
        failures = {"rudder": {"mode": "efficiency_loss", "efficiency": x[3]}}
        point = js.trim(
            aircraft, x[1], 3100.0, js.make_damage(aircraft, {"left_tip": x[2]}, failures=failures)
        )
        return jax.numpy.array(
            [point.controls.throttle, point.state.velocity.z, *point.controls.surfaces.values()]
        )

    at = np.array([9000, 140, 0.5, 0.8])
    differenced = np.stack(
        [slope(lambda t, d=d: answer(at + t * d), step=1e-5) for d in np.diag(at)], -1
    )
    np.testing.assert_allclose(
        jax.jit(jax.jacrev(answer))(at) * at, differenced, rtol=1e-4, atol=1e-7
    )


def test_it_runs_under_vmap(tourer):
    def throttle(size):
        return js.trim(
            tourer,
            55.0,
            1000.0,
            js.make_damage(tourer, {"left_wing_2": size}),
            lateral="zero_sideslip",
        ).controls.throttle

    assert jax.vmap(throttle)(np.array([0.1, 0.4])) == approx(
        np.array([throttle(0.1), throttle(0.4)])
    )


@pytest.mark.optimised
def test_a_search_from_many_starts_finds_no_trim_that_was_denied(tourer):
    checked = trim_search.check(tourer, airspeeds=np.linspace(25, 75, 4), damages=12, starts=10)
    assert 5 < checked["denied"] < 43
    assert checked["denied wrongly"] == checked["granted wrongly"] == 0
    assert checked["granted and found again"] > 0.8 * (48 - checked["denied"])


def test_trims_far_from_the_usual_start_are_found(f16):
    # Each exists, as the search from many starts shows, but the pilot's controls do not lead there.
    for airspeed, size in ((50.0, 0.6), (45.0, 0.4)):
        point = js.trim(
            f16, airspeed, 1000.0, js.make_damage(f16, {"left_tip": size, "left_mid": size})
        )
        assert point.converged


def test_the_envelope_narrows_with_damage(tourer):
    def damage_of(size):
        return js.make_damage(tourer, {"left_wing_2": size})

    found = js.envelope(
        tourer, damage_of, airspeeds=np.arange(25, 80, 5), sizes=[0, 0.5, 1], altitude=1000.0
    )
    assert (np.diff(found.lowest_airspeed) > 0).all()
    assert (np.diff(found.margin[:, 5]) < 0).all()
    assert np.isnan(found.margin[~found.trimmed]).all()
    # Intact, the stall's edge: the lift at the end of the valid range carries the weight.
    lift = 0.3 + 4.5 * np.radians(15) + 0.36 * (0.02 - 0.7 * np.radians(15)) / 0.95
    assert found.lowest_airspeed[0] == approx(
        np.sqrt(2 * 1200 * 9.80665 / (1.1117 * 17 * lift)), rel=0.025
    )
    point = js.trim(tourer, 50.0, 1000.0, damage_of(0.5))
    assert found.least_stable_root[1, 5].real == approx(
        max(m.real for m in js.modes(js.linearize(tourer, point)))
    )
