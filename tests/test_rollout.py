"""Ways to command a flight, batches, endings and precision."""

import subprocess
import sys

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from pytest import approx

import jaxsim as js
from tests.helpers import columns, failure_event, is_finite, loss_event


class Recorder(eqx.Module):
    """Counts its calls, and ramps the elevator with the count."""

    per_step: float

    def initial_memory(self, observation):
        return 0

    def __call__(self, observation, count):
        return js.Controls(0.3, {"elevator": self.per_step * count}), count + 1


@pytest.fixture(scope="module")
def cruise(tourer):
    return js.trim(tourer, airspeed=55.0, altitude=1000.0)


def test_a_pilot_is_asked_once_a_step_and_equals_the_same_time_series(tourer, cruise):
    events = js.make_events(
        tourer, [loss_event(0.333, "left_wing_3", 0.5), loss_event(0.5, "fin", 0.5)]
    )
    series = js.Controls(0.3, {"elevator": 1e-4 * np.arange(101)})
    piloted, scripted = (
        js.rollout(tourer, cruise.state, c, events=events, steps=100)
        for c in (Recorder(1e-4), series)
    )
    assert piloted.memory == 100
    np.testing.assert_allclose(piloted["elevator_cmd_rad"], series.surfaces["elevator"])
    np.testing.assert_allclose(columns(piloted, *piloted), columns(scripted, *piloted), atol=1e-10)


@pytest.mark.parametrize("save_every", [7, 1000])
def test_saving_less_often_picks_the_same_samples_and_keeps_the_last(tourer, cruise, save_every):
    events = js.make_events(
        tourer, [loss_event(t, "left_wing_3", t) for t in (0.07, 0.071, 0.13, 0.5, 0.7, 0.9, 1)]
    )
    every, some = (
        js.rollout(tourer, cruise.state, cruise.controls, events=events, steps=100, save_every=n)
        for n in (1, save_every)
    )
    np.testing.assert_allclose(
        columns(some, *some), columns(every, *some)[[*range(0, 100, save_every), 100]], atol=1e-10
    )


def test_a_resumed_flight_equals_the_unbroken_one(tourer, cruise):
    added = {"type": "structural_change", "mass_delta_kg": 10}
    events = [
        added | {"time": 0},
        added | {"time": 1},
        failure_event(0.5, "elevator", "jam"),
        loss_event(1.234, "fin", 0.5),
    ]
    common = {
        "events": js.make_events(tourer, events),
        "environment": js.make_environment(
            turbulence="moderate", key=jax.random.key(3), wind=(4, 2, 0)
        ),
    }

    def flight(state, damage, memory, until):
        given = {"damage": damage, "memory": memory, "until": until}
        return js.rollout(tourer, state, Recorder(1e-4), steps=200, **given, **common)

    start = (cruise.state, cruise.damage, np.int64(0))
    whole, first = flight(*start, until=200), flight(*start, until=100)
    rest = flight(first.state, first.damage, first.memory, until=100)
    np.testing.assert_allclose(columns(rest, *rest)[:101], columns(whole, *rest)[100:], atol=1e-9)
    assert rest.damage.mass_delta == 20


@pytest.mark.parametrize("size", [1, 7, 1001])
def test_a_batch_equals_its_members_flown_alone(tourer, size):
    spread = np.linspace(0.1, 0.9, size)

    def arguments(x):
        start = js.make_state(tourer, airspeed=50 + 10 * x, altitude=1000)
        damage, events = (
            js.make_damage(tourer, {"fin": x}),
            js.make_events(tourer, [loss_event(x, "left_wing_2", x)]),
        )
        ramp = np.multiply.outer(x, np.linspace(0, 0.1, 100))
        return (tourer, start, js.make_controls(tourer, throttle=x, pitch=ramp)), {
            "damage": damage,
            "events": events,
        }

    positional, named = arguments(spread)
    flights = js.rollout_batch(*positional, **named, steps=100, save_every=10)
    assert flights["p_rad_s"].shape == (size, 11)
    for index in {0, size // 2, size - 1}:
        positional, named = arguments(spread[index])
        alone = js.rollout(*positional, **named, steps=100, save_every=10)
        np.testing.assert_allclose(
            columns(flights, *alone)[index], columns(alone, *alone), atol=1e-9
        )


@pytest.mark.optimised
def test_random_full_scale_commands_give_finite_flights_with_a_reason_for_each_ending():
    with jax.enable_x64(False):
        f16, random = js.load_aircraft("f16"), np.random.default_rng(0)
        roll, pitch, yaw, throttle = np.repeat(random.uniform(-1, 1, (4, 1000, 40)), 50, -1)
        controls = js.make_controls(f16, roll=roll, pitch=pitch, yaw=yaw, throttle=np.abs(throttle))
        controls = jax.tree.map(np.array, controls)
        controls.surfaces["rudder"][0, 500] = np.nan
        start = js.make_state(
            f16, airspeed=random.uniform(50, 300, 1000), altitude=random.uniform(100, 3000, 1000)
        )
        events = jax.vmap(lambda key: js.random_events(f16, key))(
            jax.random.split(jax.random.key(0), 1000)
        )
        flights = js.rollout_batch(f16, start, controls, events=events, steps=2000, save_every=20)
        controls = jax.tree.map(np.nan_to_num, controls)
        clean = js.rollout_batch(f16, start, controls, events=events, steps=2000, save_every=20)
    assert is_finite(flights)
    status, altitude = np.asarray(flights.status), np.asarray(flights["altitude_m"])
    assert np.flatnonzero(status == js.Status.NOT_FINITE).tolist() == [0]
    assert np.asarray(flights.state.time)[0] == approx(5)
    np.testing.assert_array_equal(columns(flights, *flights)[1:], columns(clean, *clean)[1:])

    crashed = status == js.Status.HIT_GROUND
    assert 100 < crashed.sum() < 900
    assert np.abs(altitude[crashed, -1]).max() < 1e-3 < altitude[~crashed].min()
    stopped = np.asarray(flights["status"])[:, 1:-1] > 0
    assert not np.diff(flights["north_m"])[:, 1:][stopped].any()
    assert np.asarray(flights.out_of_range)[
        np.abs(flights["beta_rad"]).max(1) > np.radians(30.01)
    ].all()
    assert f"{crashed.sum()} hit the ground" in flights.ending()


@pytest.mark.parametrize("outside", [{"alpha": -0.4}, {"beta": 0.6}, {"airspeed": 400}, {}])
def test_leaving_the_tables_is_flagged_and_stays_flagged(f16, outside):
    start = js.make_state(f16, **{"airspeed": 150, "altitude": 5000, "alpha": 0.1} | outside)
    flight = js.rollout(f16, start, js.make_controls(f16), steps=300, channels=["out_of_range"])
    assert (np.asarray(flight["out_of_range"]) == bool(outside)).all()
    assert ("valid range" in flight.ending()) == bool(outside)


def test_traced_damage_that_leaves_no_body_ends_the_flight(tourer, cruise):
    @jax.jit
    def flight(change):
        events = js.make_events(
            tourer, [{"time": 0.05, "type": "structural_change", "mass_delta_kg": change}]
        )
        return js.rollout(tourer, cruise.state, cruise.controls, events=events, steps=10)

    for change in (-1200.0, np.nan):
        assert flight(change).status == js.Status.NOT_FINITE
        assert is_finite(flight(change))


def test_a_traced_step_that_is_too_long_ends_the_flight(tourer, cruise):
    status = jax.jit(
        lambda dt: js.rollout(tourer, cruise.state, cruise.controls, steps=10, dt=dt).status
    )
    assert (status(0.13), status(0.14)) == (js.Status.FLYING, js.Status.NOT_FINITE)


@pytest.mark.optimised
def test_float32_stays_near_float64_for_a_minute():
    flights = []
    for float64 in (True, False):
        with jax.enable_x64(float64):
            f16 = js.load_aircraft("f16")
            point = js.trim(f16, airspeed=150.0, altitude=6000.0)
            events = js.make_events(f16, [loss_event(10, "left_tip", 0.05)])
            flights.append(js.rollout(f16, point.state, point.controls, events=events, steps=6000))
    assert flights[1]["altitude_m"].dtype == np.float32
    limits = {
        "time_s": 1e-5,
        "altitude_m": 0.2,
        "north_m": 0.5,
        "airspeed_m_s": 0.02,
        "alpha_rad": 1e-4,
        "p_rad_s": 1e-4,
    }
    for name, limit in limits.items():
        np.testing.assert_allclose(
            flights[1][name], flights[0][name], atol=limit, rtol=0, err_msg=name
        )


def test_holding_a_table_cell_for_a_step_costs_little(f16):
    start = js.make_state(f16, airspeed=150, altitude=5000)
    controls, names = (
        js.make_controls(f16, pitch=0.4, roll=0.5, yaw=0.3),
        ("alpha_rad", "beta_rad", "p_rad_s"),
    )
    options = {"steps": 25_000, "channels": names}
    usual = columns(js.rollout(f16, start, controls, until=500, **options), *names)[:501]
    fine = js.rollout(f16, start, controls, until=25_000, dt=0.01 / 50, **options)
    fine = columns(fine, *names)[::50]
    assert np.ptp(fine[:, 0]) > 0.3
    assert (np.abs(usual - fine).max(0) < [1e-4, 1e-4, 1e-3]).all()


def test_a_flight_stands_still_from_until_on_as_if_it_were_that_short(tourer, cruise):
    events = js.make_events(tourer, [loss_event(0.055, "fin", 0.5)])
    options = {"events": events, "save_every": 4, "channels": ["time_s", "r_rad_s"]}
    start = (tourer, cruise.state, cruise.controls + js.make_controls(tourer, yaw=0.1))
    short = js.rollout(*start, steps=7, **options)
    both = js.rollout_batch(*start, steps=12, until=np.array([5, 7]), **options)
    np.testing.assert_allclose(both["time_s"], [[0, 0.04, 0.05, 0.05], [0, 0.04, 0.07, 0.07]])
    np.testing.assert_allclose(both["r_rad_s"][1, :3], short["r_rad_s"], atol=1e-14)
    np.testing.assert_array_equal(both.damage.section_loss.sum(-1), [0, 0.5])


def test_a_scenario_of_another_duration_does_not_recompile(caplog):
    scenario = {"aircraft": "tourer", "start": {"airspeed": 55, "altitude": 1000}}
    js.load_scenario(scenario | {"duration": 3}).fly()
    with jax.log_compiles():
        flight = js.load_scenario(scenario | {"duration": 47.5}).fly()
    assert "Compiling" not in caplog.text
    assert (len(flight["time_s"]), float(flight.state.time)) == (4751, approx(47.5))


def test_new_numbers_never_recompile(tourer, cruise, caplog):
    def flight(x, section):
        heavier = eqx.tree_at(lambda a: a.mass, tourer, tourer.mass + x)
        damage, events = (
            js.make_damage(tourer, {section: x}),
            js.make_events(tourer, [loss_event(x, section, x)]),
        )
        point = js.trim(heavier, 55.0 + x, 1000, damage)
        return js.rollout(
            heavier,
            point.state,
            Recorder(x / 1000),
            damage=damage,
            events=events,
            steps=10,
            dt=x / 10,
        )

    flight(0.1, "fin")
    with jax.log_compiles():
        flight(0.2, "left_wing_1")
    assert "Compiling" not in caplog.text


def test_the_program_does_not_grow_with_the_steps(tourer, cruise):
    def program(steps):
        flight = jax.jit(
            lambda state: js.rollout(tourer, state, cruise.controls, steps=steps).state
        )
        return flight.lower(cruise.state).as_text()

    assert program(100_000).count("\n") == approx(program(100).count("\n"), rel=0.02)


def test_importing_changes_no_setting_and_loads_no_heavy_library():
    script = """
import os, sys, jax
before = dict(jax.config.values), dict(os.environ)
import jaxsim
assert before == (dict(jax.config.values), dict(os.environ))
assert not {"matplotlib", "pandas", "scipy.optimize"} & set(sys.modules)
jaxsim.configure(cores=3, cache=False)
assert jax.device_count("cpu") == 3
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_configuring_too_late_says_so():
    jnp.zeros(1)
    with pytest.warns(UserWarning, match="before making any array"):
        js.configure(cores=5)
