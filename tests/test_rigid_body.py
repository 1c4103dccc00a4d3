"""Conservation laws, the integrators' order, and NASA's check cases."""

import numpy as np
import pytest
from pytest import approx
from scipy.spatial.transform import Rotation

import jaxsim as js
from experiments import nasa_check_cases
from tests.helpers import body, columns, loss_event

RATES = ("p_rad_s", "q_rad_s", "r_rad_s")


@pytest.fixture(scope="module")
def tumbler():
    weight = {"kind": "wing", "mass": 20, "position": [0.7, -2, 0.4]}
    return body(300, {"xx": 500, "yy": 700, "zz": 1000, "xz": 80}, sections={"weight": weight})


def tumble(tumbler, strike_time, dt=0.01, seconds=8.0, integrator="rk4"):
    start = js.make_state(tumbler, airspeed=20, altitude=9000, rates=(1.5, -0.7, 0.9))
    events = js.make_events(tumbler, [loss_event(strike_time, "weight", 1)])
    steps = round(seconds / dt)
    return js.rollout(
        tumbler,
        start,
        js.make_controls(tumbler),
        events=events,
        steps=steps,
        dt=dt,
        integrator=integrator,
    )


def test_an_asymmetric_tumble_keeps_its_momentum_and_energy(tumbler):
    flight = tumble(tumbler, strike_time=0.0)
    _, cg, inertia = map(np.array, js.mass_properties(tumbler, flight.damage))
    assert np.abs(inertia).min() > 1
    rates = columns(flight, *RATES)
    to_world = Rotation.from_euler("ZYX", columns(flight, "yaw_rad", "pitch_rad", "roll_rad"))
    assert np.ptp(to_world.apply(rates @ inertia), axis=0).max() < 1e-7 * 1000
    assert np.ptp((rates * (rates @ inertia)).sum(1)) < 1e-7 * 1000

    origin = columns(flight, "north_m_s", "east_m_s", "climb_m_s") * [1, 1, -1]
    of_cg = origin + to_world.apply(np.cross(rates, cg))
    assert np.ptp(of_cg - np.outer(flight["time_s"], [0, 0, 9.80665]), axis=0).max() < 1e-5


def test_velocity_and_rates_are_continuous_when_mass_drops(tumbler):
    names = (*RATES, "north_m_s", "east_m_s", "climb_m_s")
    struck, whole = (columns(tumble(tumbler, time), *names) for time in (4 - 1e-7, 99.0))
    np.testing.assert_allclose(struck[400], whole[400], atol=1e-6)
    assert np.abs(struck[-1] - whole[-1]).max() > 0.1


@pytest.mark.parametrize(("integrator", "order"), [("rk4", 4), ("euler", 1)])
def test_the_order_holds_through_an_event_between_steps(tumbler, integrator, order):
    ends = [
        columns(tumble(tumbler, 0.3337, dt, 1.0, integrator), *RATES, "east_m")[-1]
        for dt in (0.02, 0.01, 0.005)
    ]
    coarse, fine = np.linalg.norm(np.diff(ends, axis=0), axis=1)
    assert np.log2(coarse / fine) == approx(order, abs=0.15)


def test_rk4_is_of_fourth_order_on_the_f16_within_a_table_cell(f16, level):
    start = js.trim(f16, airspeed=160.0, altitude=3500.0).state
    start = start._replace(
        velocity=start.velocity._replace(y=2.0), rates=start.rates._replace(x=0.02)
    )
    names = ("alpha_rad", "beta_rad", *RATES)
    ends = [
        columns(
            js.rollout(
                f16, start, level.controls, steps=n, dt=0.2 / n, save_every=n, channels=names
            ),
            *names,
        )[-1]
        for n in (10, 20, 40)
    ]
    coarse, fine = np.linalg.norm(np.diff(ends, axis=0), axis=1)
    assert np.log2(coarse / fine) == approx(4, abs=0.3)


def test_ixz_is_the_positive_integral_of_xz():
    # With mass ahead and below, a steady roll flings the nose further down.
    aircraft = body(300, {"xx": 500, "yy": 700, "zz": 1000, "xz": 80})
    assert aircraft.inertia[0, 2] == -80
    seen = js.observe(aircraft, js.make_state(aircraft, airspeed=0, altitude=100, rates=(2, 0, 0)))
    assert seen["q_dot_rad_s2"] == approx(-80 * 4 / 700)


def test_level_flight_feels_gravity_and_free_fall_nothing(f16, level, tumbler):
    seen = js.observe(f16, level.state)
    assert seen["az_m_s2"] == approx(-9.80665 * np.cos(seen["pitch_rad"]))
    falling = js.observe(tumbler, js.make_state(tumbler, airspeed=30, altitude=100, alpha=1.0))
    assert [falling[f"a{axis}_m_s2"] for axis in "xyz"] == [0, 0, 0]


def test_the_rotor_turns_pitch_rate_into_yaw(f16, level):
    pitching = level.state._replace(rates=level.state.rates._replace(y=0.3))
    seen = js.observe(f16, pitching)
    moment = np.array(f16.inertia) @ [seen[f"{axis}_dot_rad_s2"] for axis in "pqr"]
    assert moment[2] == approx(216.9 * 0.3, rel=1e-6)


# Simulator 04 of the NASA Engineering and Safety Center's check cases (nasa/simupy-flight).
# Rows: time in s, altitude in m, roll, pitch, yaw in rad, p, q, r in rad/s.
NASA = {
    1: [
        [5, 9022.098, -0.00036, 0.00000, 0.00000, 0.0000000000, 0.0000000000, 0.0000000000],
        [15, 8046.825, -0.00109, 0.00000, 0.00000, 0.0000000000, 0.0000000000, 0.0000000000],
        [30, 4754.546, -0.00219, 0.00000, 0.00000, 0.0000000000, 0.0000000000, 0.0000000000],
    ],
    2: [
        [5, 9022.098, 0.76584, 0.03882, -3.10296, -0.2956497894, 0.1681090555, 0.5830556520],
        [15, 8046.825, 0.59407, -0.15941, 2.98504, 0.3217907928, 0.0416589201, 0.5988347816],
        [30, 4754.546, -0.98003, -0.06667, -0.07486, 0.2202324653, -0.3036432161, 0.5431392879],
    ],
    3: [
        [5, 9022.098, 0.79417, 0.04539, 2.59476, -0.0721690283, 0.0556796434, 0.3791722958],
        [15, 8046.825, -0.04420, -0.67973, -2.01578, -0.0000032828, -0.0000007925, 0.0274073012],
        [30, 4754.546, -0.08891, -0.67699, -1.94402, -0.0000000000, -0.0000000000, 0.0000003065],
    ],
}


@pytest.mark.parametrize("case", [1, 2, 3])
def test_nasa_check_case(case):
    errors = nasa_check_cases.errors(case, np.array(NASA[case]))
    assert errors["height, m"] < 0.3
    assert errors["attitude, °"] < 0.13
    assert errors["body rates, °/s"] < (0.005 if case == 3 else 1e-6)
