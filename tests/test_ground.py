import jax
import numpy as np
import pytest
from pytest import approx

import jaxsim as js
from tests.helpers import slope

STEPS, DT = 1500, 0.02


@pytest.fixture(scope="module")
def fly(trainer):
    def flown(start, throttle=0.0, pitch=0.0):
        controls = js.make_controls(
            trainer, throttle=throttle + np.zeros(STEPS), pitch=pitch + np.zeros(STEPS)
        )
        return js.rollout(trainer, start, controls, steps=STEPS, dt=DT)

    return flown


def test_a_step_too_long_for_the_roll_damping_ends_the_flight(trainer, fly):
    # The roll root is -9.16 /s at 45 m/s, so at this step RK4 loses it near 700 m/s.
    slower, faster = (fly(js.make_state(trainer, airspeed=v, altitude=100)) for v in (600, 800))
    assert slower.state.time > 1
    assert (faster.status, faster.state.time) == (js.Status.NOT_FINITE, 0)


def test_it_rests_on_its_wheels(trainer, fly):
    flight = fly(js.park(trainer))
    assert flight.status == js.Status.FLYING
    assert np.ptp(flight["altitude_m"]) < 1e-6
    assert flight["altitude_m"][0] == approx(1.35 - 0.35 / 4)
    assert flight["az_m_s2"][-1] == approx(-9.80665)
    assert not flight.out_of_range


def test_dropped_it_settles_to_the_same_rest(trainer, fly):
    flight = fly(js.make_state(trainer, airspeed=0, altitude=1.7, roll=0.05))
    assert flight["altitude_m"][-1] == approx(1.35 - 0.35 / 4, abs=1e-4)


def test_it_rolls_and_lifts_off(trainer, fly):
    flight = fly(js.park(trainer), throttle=1.0, pitch=0.4 * (np.arange(STEPS) > 450))
    speed, altitude = np.asarray(flight["airspeed_m_s"]), np.asarray(flight["altitude_m"])
    assert (speed[150] - speed[140]) / 0.2 == approx(2000 / 500 - 0.01 * 9.81, rel=0.05)
    assert 25 < speed[np.argmax(altitude > 1.5)] < 44
    assert flight.status == js.Status.FLYING
    assert altitude[-1] > 30


@pytest.mark.parametrize("airspeed", [33, 50])
def test_it_lands_and_rolls_on(trainer, fly, airspeed):
    approach = js.trim(trainer, airspeed, 6, climb_angle=-2.0 / airspeed)
    stick = -approach.controls.surfaces["tailplane"] / np.radians(8)
    before_touchdown = np.arange(STEPS) < 110
    flight = fly(approach.state, approach.controls.throttle * before_touchdown, stick)
    assert flight.status == js.Status.FLYING
    assert flight["altitude_m"].min() > 1.0
    assert flight["altitude_m"][-1] < 1.35
    assert flight["airspeed_m_s"][-1] < 0.7 * airspeed


@pytest.mark.parametrize(
    ("start", "lowest"),
    [
        ({"airspeed": 50, "pitch": -np.pi / 2}, 1.9),
        ({"airspeed": 50, "pitch": -0.2}, 1.3),
        ({"airspeed": 0}, 1.349),
        ({"airspeed": 0, "roll": np.pi, "altitude": 0.3}, 0),
    ],
    ids=["dive", "steep approach", "fall", "wheels up"],
)
def test_a_hard_or_wheels_up_impact_ends_the_flight_above_the_ground(trainer, fly, start, lowest):
    flight = fly(js.make_state(trainer, **{"altitude": 6} | start))
    assert flight.status == js.Status.HIT_GROUND
    assert lowest - 1e-6 <= flight["altitude_m"].min() < lowest + 0.5


def test_it_stays_parked_in_a_wind_and_takes_it_as_airspeed(trainer):
    wind = js.make_environment(wind=(-3, 0, 0))
    seen = js.observe(trainer, js.park(trainer, environment=wind), environment=wind)
    assert (seen["airspeed_m_s"], seen["north_m_s"]) == approx((3, 0), abs=1e-9)


def test_without_a_runway_any_touch_ends_the_flight(trainer):
    start, bare = (
        js.make_state(trainer, airspeed=0, altitude=1.4),
        js.make_environment(runway=False),
    )
    flight = js.rollout(
        trainer, start, js.make_controls(trainer), environment=bare, steps=100, channels="status"
    )
    assert flight.status == js.Status.HIT_GROUND
    assert flight.state.time == approx(np.sqrt(2 * 1.4 / 9.80665), rel=0.03)


def test_the_gradient_passes_through_a_touchdown(trainer):
    @jax.jit
    def rebound(height):
        start = js.make_state(trainer, airspeed=15, altitude=height, pitch=0.03)
        return js.rollout(trainer, start, js.make_controls(trainer), steps=60)["altitude_m"][-1]

    assert jax.jacfwd(rebound)(1.6) == approx(slope(rebound, 1.6), rel=1e-4)
