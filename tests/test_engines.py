"""Several engines and propellers, against momentum theory and the balance of moments."""

import equinox as eqx
import jax
import numpy as np
import pytest
from pytest import approx

import jaxsim as js
from tests.helpers import body, bundled, slope

DISC = np.pi / 4 * 1.8**2  # m²
AIR = js.make_environment(density=1.225)


def twin(**more):
    sides = {"left": -2.0, "right": 2.0}
    engines = {name: {"thrust": 1800, "position": [0, y, 0]} for name, y in sides.items()}
    engines = {name: entry | more.get(name, {}) for name, entry in engines.items()}
    return js.load_aircraft(bundled("tourer") | {"engines": engines})


def on_a_stand(**propeller):
    engine = {"propeller": {"diameter": 1.8, "power": 100e3, "rpm": 2400} | propeller}
    return body(100.0, {"xx": 50, "yy": 50, "zz": 50}, engines={"motor": engine})


def running(stand, airspeed, damage=None):
    state = js.make_state(stand, airspeed=airspeed, altitude=10.0, throttle=1.0)
    return js.observe(stand, state, damage=damage, environment=AIR)


@pytest.mark.parametrize("airspeed", [0.0, 20.0, 60.0, 150.0])
def test_a_propeller_turns_its_power_into_momentum(airspeed):
    thrust = running(on_a_stand(), airspeed)["thrust_N"]
    through = airspeed / 2 + np.sqrt(airspeed**2 / 4 + thrust / (2 * 1.225 * DISC))
    assert thrust * through == approx(0.7 * 100e3, rel=1e-4)


def test_its_torque_rolls_against_it_and_a_dead_one_drags():
    torque = 100e3 / (2400 * np.pi / 30)
    assert 50 * running(on_a_stand(), 0.0)["p_dot_rad_s2"] == approx(-torque, rel=1e-4)
    assert 50 * running(on_a_stand(turns="anticlockwise"), 0.0)["p_dot_rad_s2"] == approx(
        torque, rel=1e-4
    )
    stand = on_a_stand()
    dead = running(stand, 50.0, js.make_damage(stand, engine={"hard_failure": True}))
    assert dead["thrust_N"] == approx(-0.5 * 1.225 * 50**2 * 0.08 * DISC)
    assert dead["p_dot_rad_s2"] == 0


def test_a_propellers_gradients_match_differences_even_at_idle():
    stand = on_a_stand()

    def thrust(numbers):
        diameter, airspeed, throttle = numbers
        changed = eqx.tree_at(lambda x: x.engines[0].propeller.diameter, stand, diameter)
        state = js.make_state(stand, airspeed=airspeed, altitude=10.0, throttle=throttle)
        return js.observe(changed, state)["thrust_N"]

    point = np.array([1.8, 30.0, 0.6])
    differences = [slope(lambda h, unit=unit: thrust(point + h * unit)) for unit in np.eye(3)]
    np.testing.assert_allclose(jax.grad(thrust)(point), differences, rtol=1e-6)
    assert np.isfinite(jax.grad(thrust)(np.array([1.8, 0.0, 0.0]))).all()


def test_an_engines_name_moves_its_own_throttle():
    aircraft = twin()
    point = js.trim(aircraft, 50.0, 1000.0)
    assert point.controls.throttle_of("left") == approx(point.controls.throttle)
    model = js.linearize(aircraft, point)
    assert model.inputs[-2:] == ("left_throttle", "right_throttle")
    yaw = model.A[model.states.index("r_rad_s"), model.states.index("left_power")]
    assert yaw == approx(2 * 1800 * np.linalg.inv(aircraft.inertia)[2, 2])

    push = js.make_inputs(
        aircraft, [{"type": "step", "control": "left", "amplitude": 0.2}], steps=100
    )
    flight = js.rollout(aircraft, point.state, point.controls, excitation=push, steps=100)
    gained = flight["left_thrust_N"][-1] - flight["right_thrust_N"][-1]
    assert gained == approx(0.2 * 1800 * (1 - np.exp(-2))) and flight["r_rad_s"][-1] > 0
    log = js.measure(aircraft, flight, jax.random.key(0))
    assert log["left_throttle"][5] - log["right_throttle"][5] == approx(0.2)


def test_trim_and_the_autopilot_steer_by_thrust():
    aircraft = twin(left={"mixer": {"yaw": 0.5}}, right={"mixer": {"yaw": -0.5}})
    jammed = js.make_damage(
        aircraft, failures={"rudder": {"mode": "jam", "jam_position_rad": 0.04}}
    )
    point = js.trim(aircraft, 50.0, 1000.0, jammed, lateral="zero_sideslip")
    assert point.converged and abs(point.controls.engines["left"]) > 0.05
    assert point.controls.engines["left"] == approx(-point.controls.engines["right"])

    cruise = js.trim(aircraft, 50.0, 1000.0, js.make_damage(aircraft), lateral="zero_sideslip")
    pilot = js.make_autopilot(aircraft, cruise)
    flight = js.rollout(aircraft, cruise.state, pilot, damage=jammed, steps=9000, save_every=9000)
    assert flight["beta_rad"][-1] == approx(0, abs=1e-3)
    assert flight["left_throttle"][-1] == approx(
        float(point.controls.throttle_of("left")), abs=0.01
    )


def test_trim_uses_differential_thrust_as_a_last_resort_and_says_when_all_are_at_full():
    aircraft = twin()
    jammed = js.make_damage(
        aircraft, failures={"rudder": {"mode": "jam", "jam_position_rad": 0.04}}
    )
    points = js.trim(aircraft, np.array([50.0, 140.0]), 1000.0, jammed, lateral="zero_sideslip")
    assert points.converged.tolist() == [True, False]
    assert abs(points.controls.engines["left"][0]) > 0.05
    assert js.trim(aircraft, 140.0, 1000.0).binding() == ["throttle is at its upper limit"]


@pytest.mark.parametrize(
    ("engine", "message"),
    [
        ({}, "give its thrust, or a propeller with its power"),
        ({"thrust": 9, "propeller": {"diameter": 1, "power": 9}}, "not both"),
        ({"thrust": 9, "propeller": {"diameter": 1, "efficiency": 70}}, "write 60 % as 0.6"),
        ({"thrust": 9, "propeller": {"diameter": 1, "turns": "cw"}}, "Choose from: clockwise"),
        ({"thrust": {"axes": ["mach"], "knots": [[0, 1]], "values": [1, 2]}}, "under `tables`"),
        ({"thrust": {0: 0, 1: {"axes": ["mach"]}}}, "under `tables`"),
    ],
)
def test_bad_engines_are_refused(engine, message):
    with pytest.raises(js.InputError, match=message):
        js.load_aircraft(bundled("tourer") | {"engines": {"engine": engine}})
