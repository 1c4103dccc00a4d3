"""Pilots on instruments, at their own rate, with the true state, and in batches."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from pytest import approx

import jaxsim as js
from jaxsim import learn
from tests.helpers import loss_event, slope

KEY = jax.random.key(3)
ECHOED = ("q_rad_s", "airspeed_m_s", "alpha_rad", "roll_rad", "climb_m_s", "gps_velocity_valid")
SENSORS = {
    "gyro": {"delay": 0.035, "scale": 0.9},
    "attitude": {"rate": 4, "bias": 0.02},
    "airspeed": {"noise": 0.5},
}


class Recorder(eqx.Module):
    """It keeps what it sees at each step."""

    controls: js.Controls

    def initial_memory(self, seen):
        return jnp.zeros((200, len(ECHOED)))

    def __call__(self, seen, memory):
        step = jnp.round(seen["time_s"] / seen["dt_s"]).astype(int)
        return self.controls, memory.at[step].set(jnp.array([seen[name] for name in ECHOED]))


def sensor_event(time, sensor, mode, **numbers):
    return {"time": time, "type": "sensor_failure", "sensor": sensor, "mode": mode, **numbers}


@pytest.fixture(scope="module")
def cruise(tourer):
    return js.trim(tourer, 50.0, 1000.0)


@pytest.fixture(scope="module")
def recorded(tourer, cruise):
    failures = [
        sensor_event(0.6, "pitot", "stuck"),
        sensor_event(0.8, "alpha_rad", "drift", rate=0.1),
        sensor_event(1.0, "gps", "dropout"),
        sensor_event(1.5, "gps", "healthy"),
        sensor_event(1.2, "gyro", "jump", offset=0.3),
    ]
    pilot = Recorder(cruise.controls + js.make_controls(tourer, pitch=0.1, roll=0.1))
    options = {"events": js.make_events(tourer, failures), "sensors": SENSORS, "key": KEY}
    flight = js.rollout(tourer, cruise.state, pilot, steps=200, **options)
    return flight, dict(zip(ECHOED, np.asarray(flight.memory.pilot).T, strict=True))


def test_a_pilot_sees_late_slow_and_failed_instruments(recorded):
    flight, seen = recorded
    time = np.asarray(flight["time_s"])[:200]
    sampled = np.floor(time * 50 + 1e-6) / 50

    def truth(name, at):
        return np.interp(at, flight["time_s"], flight[name])

    late = 0.9 * truth("q_rad_s", sampled - 0.035) + 0.3 * (sampled > 1.21)
    assert (seen["q_rad_s"] - late).std() == approx(0.002, rel=0.25)
    held = truth("roll_rad", np.floor(time * 4 + 1e-6) / 4) + 0.02
    assert np.abs(seen["roll_rad"] - held).max() < 0.007 and len(set(seen["roll_rad"])) == 8
    assert np.ptp(seen["airspeed_m_s"][60:]) < 1e-9 < seen["airspeed_m_s"][:60].std() - 0.3
    drifted = truth("alpha_rad", sampled) + 0.1 * np.maximum(sampled - 0.8, 0)
    assert np.abs(seen["alpha_rad"] - drifted).max() < 0.008
    assert np.flatnonzero(seen["gps_velocity_valid"] == 0).tolist() == [*range(102, 152)]
    assert np.ptp(seen["climb_m_s"][100:152]) < 1e-9


def test_the_log_holds_what_the_pilot_saw(tourer, recorded):
    flight, seen = recorded
    log = js.measure(tourer, flight, KEY, SENSORS)
    for name in ECHOED[:4]:
        np.testing.assert_allclose(log[name][:100], seen[name][::2], atol=1e-6, err_msg=name)
    assert np.flatnonzero(np.isnan(log["climb_m_s"])).tolist() == [*range(51, 76)]


def test_the_autopilot_follows_a_failed_sensor_differentiably_at_its_own_rate(tourer, cruise):
    pilot = js.make_autopilot(tourer, cruise)

    def fly(offset, time, delay):
        events = js.make_events(tourer, [sensor_event(time, "altitude_m", "jump", offset=offset)])
        options = {"sensors": {"gyro": {"delay": delay}}, "key": KEY, "control_rate": 20}
        return js.rollout(tourer, cruise.state, pilot, events=events, steps=3000, **options)

    point = jnp.array([20.0, 0.99, 0.013])

    @jax.jit
    def flown(numbers):
        def early_climb(numbers):
            flight = fly(*numbers)
            return flight["climb_m_s"][150], flight

        return jax.value_and_grad(early_climb, has_aux=True)(numbers)

    (_, flight), gradient = flown(point)
    assert flight["altitude_m"][-1] == approx(980, abs=1.5)
    changes = np.flatnonzero(np.diff(flight["elevator_cmd_rad"])) + 1
    assert (changes % 5 == 0).all() and len(changes) > 590
    differences = [slope(lambda h, unit=unit: flown(point + h * unit)[0][0]) for unit in np.eye(3)]
    np.testing.assert_allclose(gradient, differences, rtol=0.01)
    assert np.abs(gradient).max() > 0.1


def test_a_pilot_can_predict_from_the_true_state_and_damage(tourer, cruise):
    def predicting(seen, memory):
        options = {"damage": seen["damage"], "steps": 20, "save_every": 20}
        ahead = js.rollout(tourer, seen["state"], cruise.controls, **options)
        return cruise.controls, jnp.where(seen["time_s"] < 0.35, ahead["p_rad_s"][-1], memory)

    events = js.make_events(tourer, [loss_event(0.15, "left_wing_3", 0.5)])
    options = {"events": events, "control_rate": 10, "memory": 0}
    flight = js.rollout(tourer, cruise.state, predicting, steps=50, **options)
    assert flight.memory.pilot == approx(float(flight["p_rad_s"][-1]), rel=1e-9)
    assert flight["p_rad_s"][-1] < -0.01


def test_a_batch_flies_different_aircraft_and_pilots(tourer, cruise):
    heavy = eqx.tree_at(lambda aircraft: aircraft.mass, tourer, 1.2 * tourer.mass)
    turning = [js.make_autopilot(tourer, cruise, heading=heading) for heading in (0.3, -0.3)]
    pilots = [*turning, lambda seen, memory: (cruise.controls, memory)]
    flights = js.rollout_batch(
        [tourer, tourer, heavy], cruise.state, pilots, steps=2500, save_every=500
    )
    assert np.asarray(flights["yaw_rad"])[:, -1] == approx([0.3, -0.3, 0], abs=0.05)
    assert np.asarray(flights["mass_kg"])[:, 0] == approx(tourer.mass * np.array([1, 1, 1.2]))
    assert flights["altitude_m"][2, -1] < 990 < flights["altitude_m"][0, -1]
    with pytest.raises(js.InputError, match="may differ only in their numbers"):
        js.rollout_batch([tourer, js.load_aircraft("trainer")], cruise.state, pilots, steps=1)
    with pytest.raises(js.InputError, match="aircraft has a batch axis"):
        js.rollout(js.random_aircraft(tourer, KEY, 2), cruise.state, cruise.controls, steps=1)


def test_a_monte_carlo_has_the_errors_asked_for_and_each_member_its_own_trim(tourer, trainer):
    damping = js.random_aircraft(tourer, KEY, 400, aerodynamics=0.2).aerodynamics.gains["Cl.p"]
    assert np.std(damping / -0.42) == approx(0.2, rel=0.15)
    aircraft = trainer
    fleet = js.random_aircraft(aircraft, KEY, 400, mass=0.05, aerodynamics=0.1)
    assert np.std(fleet.mass / aircraft.mass) == approx(0.05, rel=0.15)
    least, middle, most = np.linalg.eigvalsh(fleet.inertia).T
    assert (most <= (least + middle) * 1.001).all()
    points = js.trim(fleet, 45.0, 500.0)
    assert points.converged.mean() > 0.99 and np.std(points.controls.throttle) > 0.01

    def counting(seen, memory):
        return js.Controls(0.0, {}), memory + seen["dt_s"]

    flights = js.rollout_batch(
        fleet,
        points.state,
        counting,
        excitation=points.controls,
        memory=0.0,
        steps=100,
        save_every=100,
    )
    assert np.median(np.abs(flights["climb_m_s"][:, -1])) < 1e-4
    assert np.asarray(flights.memory) == approx(1.0)


def test_a_task_takes_a_base_pilot_that_holds_a_function(tourer):
    def turning(aircraft, point):
        rate = 1.0 / point.state.velocity.x
        return js.make_autopilot(aircraft, point, heading=lambda time: rate * time)

    def jammed_pitot(aircraft, key):
        return js.make_events(aircraft, [sensor_event(1.0, "pitot", "stuck", value=45.0)])

    options = {"base": turning, "events": jammed_pitot, "turbulence": None, "duration": 15}
    task = learn.make_task(tourer, airspeed=50, altitude=1000, **options)

    def step(episode, _):
        episode, outcome = task.step(episode, jnp.zeros(5))
        return episode, outcome.channels

    episode, _ = jax.jit(task.reset)(KEY)
    _, truth = jax.lax.scan(step, episode, length=task.steps)
    assert truth["yaw_rad"][-1] == approx(0.2, abs=0.03)  # it trails its target, 0.3
    assert truth["airspeed_m_s"][-1] > 53


def test_a_log_ends_at_the_crash_and_the_ending_names_the_stall(trainer):
    start = js.make_state(trainer, airspeed=20.0, altitude=12.0, alpha=0.6, pitch=-0.3)
    flight = js.rollout(trainer, start, js.make_controls(trainer), steps=300)
    assert flight.ending().startswith("hit the ground at 0.")
    assert "having stalled at 0.00 s" in flight.ending()
    log = js.measure(trainer, flight, KEY)
    assert 0 <= flight.state.time - log["time_s"][-1] < 0.02
    assert np.isfinite(log["airspeed_m_s"]).all()


def test_a_batch_shows_the_few_that_roll_over(tourer, cruise):
    roll = np.where(np.arange(64) < 2, 1.0, 0.0)
    controls = cruise.controls + js.make_controls(tourer, roll=roll)
    flights = js.rollout_batch(tourer, cruise.state, controls, steps=400, save_every=10)
    assert flights.departed.tolist() == (roll > 0).tolist()
    assert "2 departed" in flights.ending() and "2 departed" in repr(flights)
    assert flights.plot("roll_rad").axes[0].get_ylim()[1] > 90


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sensors": {}}, "need a random key"),
        ({"sensors": {"gyro": {"delay": 40}}, "key": KEY}, "give it in seconds"),
        ({"sensors": {"vanes": {"scale": 75}}, "key": KEY}, "1 is a true reading"),
        ({"control_rate": 500}, "up to one a step"),
        ({"memory": (0.0, 0.0)}, "memory starts as"),
    ],
)
def test_bad_values_are_refused(tourer, cruise, options, message):
    with pytest.raises(js.InputError, match=message):
        js.rollout(tourer, cruise.state, lambda *_: (cruise.controls, None), steps=1, **options)
