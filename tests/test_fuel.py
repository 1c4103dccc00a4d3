"""Fuel, against Tsiolkovsky's and Breguet's equations."""

import jax
import numpy as np
import pytest
from pytest import approx

import jaxsim as js
from tests.helpers import body, bundled


def test_a_rocket_gains_tsiolkovskys_speed_and_then_stops():
    fuel = {"mass": 4, "per_thrust": 1 / 500}
    rocket = body(10.0, {"xx": 1, "yy": 1, "zz": 1}, engines={"motor": {"thrust": 500}}, fuel=fuel)

    def speed(aircraft):
        flight = js.rollout(
            aircraft,
            js.make_state(rocket, airspeed=0.0, altitude=100.0, throttle=1.0),
            js.make_controls(rocket, throttle=1.0),
            environment=js.make_environment(gravity=0.0),
            steps=1000,
        )
        return flight["north_m_s"][-1], flight

    (gained, flight), gradient = jax.value_and_grad(speed, has_aux=True)(rocket)
    assert gained == approx(500 * np.log(10 / 6), rel=1e-4)
    assert (flight["fuel_kg"][-1], flight["thrust_N"][-1], flight["mass_kg"][-1]) == approx(
        (0, 0, 6), abs=1e-6
    )
    assert gradient.components["fuel"].per_thrust == approx(-(500**2) * np.log(10 / 6), rel=0.01)


def test_a_cruise_burns_as_breguet_says_and_moves_the_balance():
    fuel = {"mass": 200, "per_thrust": 2e-4, "position": [0.3, 0, 0]}
    aircraft = js.load_aircraft(bundled("tourer") | {"fuel": fuel})
    point = js.trim(aircraft, 45.0, 1000.0)
    pilot = js.make_autopilot(aircraft, point)
    flight = js.rollout(aircraft, point.state, pilot, steps=10_000, dt=0.02, save_every=10_000)
    drag_to_weight = np.mean(flight["thrust_N"] / flight["mass_kg"])
    assert flight["mass_kg"][-1] == approx(
        1200 * np.exp(-2e-4 * float(drag_to_weight) * 200), abs=0.1
    )
    assert flight["mass_kg"][-1] < 1170
    # With the CG further aft, the tail must push down less.
    assert flight["elevator_rad"][-1] > flight["elevator_rad"][0] + 0.003

    model = js.linearize(aircraft, point)
    assert "fuel_kg" in model.states and len(js.modes(model)) == 5


@pytest.mark.parametrize(
    ("fuel", "message"),
    [
        ({"mass": 100}, "nothing burns it"),
        ({"mass": 100, "per_thrust": 0.76}, "multiply lb"),
        ({"mass": 1300, "full_power_flow": 0.01}, "more than the aircraft"),
        ({"mass": 600, "full_power_flow": 0.01, "position": [4, 0, 0]}, "check its position"),
    ],
)
def test_bad_fuel_is_refused(fuel, message):
    with pytest.raises(js.InputError, match=message):
        js.load_aircraft(bundled("tourer") | {"fuel": fuel})
