"""Ramps, runaways, oscillations and ice, against closed forms and finite differences."""

import jax
import numpy as np
import pytest
from pytest import approx

import jaxsim as js
from jaxsim.playback.page import page_data
from tests.helpers import body, failure_event, loss_event, slope


def oscillation(time, amplitude):
    return failure_event(time, "rudder", "oscillation", amplitude_rad=amplitude, frequency_hz=2)


def faults(size=0.4, time=0.205, ramp=1.0, rate=-0.1, amplitude=0.05, ice=0.5):
    return [
        loss_event(time, "left_wing_3", size) | {"ramp": ramp},
        failure_event(time + 0.1, "elevator", "runaway", rate_rad_s=rate, jam_position_rad=-0.08),
        oscillation(time + 0.2, amplitude),
        {"time": time + 0.3, "type": "icing", "severity": ice},
    ]


@pytest.fixture(scope="module")
def cruise(tourer):
    return js.trim(tourer, 50.0, 1000.0)


@pytest.fixture(scope="module")
def fly(tourer, cruise):
    def flown(events, state=cruise.state, damage=None, until=200):
        damage = damage or js.make_damage(tourer)
        events = js.make_events(tourer, events)
        options = {"events": events, "damage": damage, "until": until}
        return js.rollout(tourer, state, cruise.controls, steps=200, **options)

    return flown


def test_a_rocket_whose_mass_ramps_down_follows_tsiolkovsky():
    rocket = body(10.0, {"xx": 1, "yy": 1, "zz": 1}, engines={"motor": {"thrust": 100}})
    burn = {"time": 0.505, "type": "structural_change", "mass_delta_kg": -4, "ramp": 2}
    flight = js.rollout(
        rocket,
        js.make_state(rocket, airspeed=0.0, altitude=100.0, throttle=1.0),
        js.make_controls(rocket, throttle=1.0),
        events=js.make_events(rocket, [burn]),
        environment=js.make_environment(gravity=0.0),
        steps=300,
    )
    during = 100 / 2 * np.log(10 / 6)
    assert flight["north_m_s"][-1] == approx(0.505 * 10 + during + 0.495 * 100 / 6, rel=1e-3)
    mass = np.interp(flight["time_s"], [0.505, 2.505], [10, 6])
    np.testing.assert_allclose(flight["mass_kg"], mass, rtol=2e-3)


def test_a_surface_runs_away_at_its_rate_and_another_oscillates_through_its_lag(
    tourer, cruise, fly
):
    flight = fly(faults())
    time = np.asarray(flight["time_s"])
    start = cruise.controls.surfaces["elevator"]
    running = time < 0.305 + (start + 0.07) / 0.1
    assert running.sum() > 50
    expected = start - 0.1 * np.maximum(time - 0.305, 0)
    np.testing.assert_allclose(flight["elevator_rad"][running], expected[running], atol=1e-9)
    assert flight["elevator_rad"][-1] == approx(-0.08, abs=1e-4)

    lag = next(surface.lag for surface in tourer.surfaces if surface.name == "rudder")
    response = 0.05 * np.exp(4j * np.pi * (time - 0.405)) / (1 + 4j * np.pi * lag)
    np.testing.assert_allclose(flight["rudder_rad"][120:], response.imag[120:], atol=1e-5)


def test_a_flight_resumes_in_the_middle_of_a_ramp(tourer, fly):
    first = fly(faults(), until=70)
    assert first.damage.section_loss.max() == approx(0.4 * 0.495)
    resumed, whole = fly(faults(), first.state, first.damage, until=130), fly(faults())
    assert resumed.damage.section_loss.max() == approx(0.4)
    for name in ("roll_rad", "rudder_rad", "elevator_rad", "altitude_m"):
        assert resumed[name][-1] == approx(float(whole[name][-1]), rel=1e-4)
    np.testing.assert_allclose(whole.event_times, [0.205, 0.305, 0.405, 0.505])


def test_a_later_event_stops_a_ramp(tourer, fly):
    events = [*faults()[:3], loss_event(0.7, "left_wing_3", 0.1)]
    events[2] |= {"ramp": 0.5}
    assert fly(events).damage.section_loss.max() == approx(0.1)


def test_gradients_in_every_size_and_time_match_differences(fly):
    def outcome(numbers):
        flight = fly(faults(*numbers))
        return flight["p_rad_s"][-1] + flight["q_rad_s"][-1] + flight["r_rad_s"][-1]

    point = np.array([0.4, 0.205, 1.003, -0.1, 0.05, 0.5])
    differences = [slope(lambda h, unit=unit: outcome(point + h * unit)) for unit in np.eye(6)]
    assert np.abs(differences).min() > 1e-4
    np.testing.assert_allclose(jax.grad(outcome)(point), differences, rtol=1e-4)


@pytest.mark.parametrize("name", ["tourer", "trainer", "f16"])
def test_ice_costs_lift_adds_drag_and_brings_the_stall_forward(name):
    aircraft = js.load_aircraft(name)
    alpha = np.linspace(0, 0.7, 141)

    def polar(ice):
        found = js.coefficients(
            aircraft, js.make_damage(aircraft, ice=ice), airspeed=50.0, alpha=alpha
        )
        wind_axes = -(found.CX + 1j * found.CZ) * np.exp(-1j * alpha)
        return np.asarray(wind_axes.imag), np.asarray(wind_axes.real)

    (lift, drag), (iced_lift, iced_drag) = polar(0.0), polar(1.0)
    assert iced_lift[:10] == approx(0.9 * lift[:10])
    assert iced_drag[:10] == approx(drag[:10] + 0.03)
    assert iced_lift.max() < 0.85 * lift.max()
    assert alpha[iced_lift.argmax()] < 0.9 * alpha[lift.argmax()]


def test_a_replay_tells_of_them_and_shows_the_loss_grow(tourer, fly):
    flight = fly(faults())
    story = js.replay(flight, tourer, events=faults()).story
    assert story.history.texts == [
        "left_wing_3: 40 % lost, over 1 s",
        "elevator: runs away to -4.58°",
        "rudder: oscillates by 2.86° at 2 Hz",
        "ice forms",
    ]
    time = np.asarray(flight["time_s"])
    table = flight.columns() | {"left_wing_3_loss": np.interp(time, [0.205, 1.205], [0, 0.4])}
    alone = js.replay(table, tourer).story
    assert alone.history.texts == ["left_wing_3: 40 % lost, over 1.01 s"]
    for each in (story, alone):
        shown = [sum(row.values()) for row in page_data(each)["losses"]]
        assert shown == sorted(shown) and len(set(shown)) > 8 and shown[-1] == approx(0.4)


@pytest.mark.parametrize(
    ("event", "message"),
    [
        (loss_event(1, "left_wing_3", 1) | {"ramp": -1}, "ramp"),
        (failure_event(1, "rudder", "oscillation", amplitude_rad=0.1), "give `frequency_hz`"),
        (oscillation(1, 10.0), "use radians"),
        (failure_event(1, "rudder", "runaway", rate_rad_s=0), "a jam has no rate"),
        (failure_event(1, "rudder", "jam", rate_rad_s=1), "only with mode runaway"),
        ({"time": 1, "type": "icing", "severity": 60}, "write 60 % as 0.6"),
        ({"time": 1, "type": "sensor_failure", "sensor": "giro", "mode": "stuck"}, "mean 'gyro'"),
        ({"time": 1, "type": "sensor_failure", "sensor": "gyro", "mode": "drift"}, "give `rate`"),
    ],
)
def test_bad_values_are_refused(tourer, event, message):
    with pytest.raises(js.InputError, match=message):
        js.make_events(tourer, [event])
