"""Events, failures and the engine. Most flights here share one compiled program."""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from pytest import approx

import jaxsim as js
from jaxsim.files.profiles import read_profile
from jaxsim.files.reading import bundled_names
from jaxsim.files.scenario import PRESETS
from tests.helpers import columns, failure_event, loss_event, member

PROFILE = Path(__file__).parent / "data" / "tensoraerospace_profile.json"


@pytest.fixture(scope="module")
def fly(f16, level):
    def flown(*events, state=level.state, damage=None, dt=0.01, **inputs):
        schedule = js.make_events(
            f16, [*events, *[loss_event(1e6, "left_tip", 1)] * (3 - len(events))]
        )
        controls = jax.tree.map(np.float64, level.controls + js.make_controls(f16, **inputs))
        return js.rollout(f16, state, controls, damage=damage, events=schedule, steps=400, dt=dt)

    return flown


@pytest.mark.parametrize("float64", [True, False])
@pytest.mark.optimised
def test_the_flight_is_the_undamaged_one_bit_for_bit_until_the_event(float64):
    with jax.enable_x64(float64):
        f16 = js.load_aircraft("f16")
        start = js.make_state(f16, airspeed=150, altitude=3000, alpha=0.1, beta=0.03)
        controls = js.make_controls(f16, throttle=0.5, roll=0.2)
        events = js.make_events(
            f16, [loss_event(1.0, "left_tip", 1), failure_event(1.5, "stab", "jam")]
        )
        whole, struck = (
            js.rollout(f16, start, controls, events=each, steps=200) for each in (None, events)
        )
    for name in whole:
        np.testing.assert_array_equal(struck[name][:100], whole[name][:100], name)
    same = np.asarray(struck["p_rad_s"]) == np.asarray(whole["p_rad_s"])
    assert same[100]
    assert not same[101]


def test_events_fire_in_time_order_and_ties_as_written(fly):
    flight = fly(
        loss_event(2.0, "left_tip", 0.2),
        loss_event(2.0, "left_tip", 0.3),
        loss_event(1.0, "left_tip", 0.9),
    )
    assert np.asarray(flight["mass_kg"])[[99, 100, 199, 200]] == approx(
        9295.44 - np.array([0, 90, 90, 30])
    )


def test_time_zero_fires_before_the_first_step_and_the_last_instant_fires_too(f16, fly):
    given = fly(damage=js.make_damage(f16, {"left_mid": 0.4}))
    fired = fly(
        loss_event(0, "left_mid", 0.4), loss_event(4.0, "vtail", 1), loss_event(4.001, "rudder", 1)
    )
    np.testing.assert_allclose(columns(fired, *fired)[:-1], columns(given, *given)[:-1], atol=1e-10)
    assert np.flatnonzero(fired.damage.section_loss).tolist() == [1, 8]


def test_an_event_counts_for_the_part_of_its_step_that_follows_it(fly):
    early, late = (fly(loss_event(time, "left_tip", 1))["p_rad_s"][101] for time in (1.0, 1.0075))
    assert late / early == approx(0.25, rel=0.02)


def test_several_events_within_one_step_each_count_from_their_own_time(fly):
    events = [loss_event(t, "left_tip", size) for t, size in ((1.002, 1), (1.004, 0), (1.008, 1))]
    assert fly(*events)["p_rad_s"][101] / fly(loss_event(1, "left_tip", 1))["p_rad_s"][
        101
    ] == approx(0.4, rel=0.02)


@pytest.mark.parametrize(
    ("mode", "numbers", "angle"),
    [
        ("healthy", {}, -30),
        ("efficiency_loss", {"efficiency": 0.4}, -12),
        ("jam", {"jam_position_rad": np.radians(3)}, 3),
        ("lost", {}, 0),
        ("free_floating", {}, 0),
    ],
)
@pytest.mark.filterwarnings("ignore:yaw is beyond")
def test_a_failure_acts_after_the_travel_limit_and_replaces_an_earlier_one(
    fly, mode, numbers, angle
):
    earlier = failure_event(0.1, "rudder", "efficiency_loss", efficiency=0.1)
    flight = fly(earlier, failure_event(0.2, "rudder", mode, **numbers), yaw=2.0)
    assert np.degrees(flight["rudder_cmd_rad"][-1]) == approx(-30)
    assert np.degrees(flight["rudder_rad"][-1]) == approx(angle, abs=1e-6)


def test_a_jam_without_a_position_holds_the_surface_where_it_stands(fly):
    flight = fly(failure_event(0.105, "aileron", "jam"), roll=1.0)
    assert np.degrees(flight["aileron_left_rad"][11:]) == approx(80 * 0.105)
    assert np.degrees(flight.damage.jam_position[2:4]) == approx([8.4, -8.4])


def test_actuators_lag_and_the_stick_has_its_signs(fly):
    flight = fly(roll=0.05, pitch=0.05, yaw=0.05)
    expected = -0.05 * np.radians(30) * (1 - np.exp(-flight["time_s"] / 0.0495))
    np.testing.assert_allclose(flight["rudder_rad"], expected, atol=1e-6)
    assert (columns(flight, "p_rad_s", "q_rad_s", "r_rad_s")[30] > 0).all()


def test_the_flap_follows_its_schedule_unless_commanded(f16, level, fly):
    flight = fly()
    air = js.atmosphere(3000.0)
    scheduled = (
        1.38 * np.degrees(flight["alpha_rad"][0])
        - 9.05 * 0.5 * air.density * 150**2 / air.pressure
        + 1.45
    )
    assert np.degrees(flight["lef_rad"][-1]) == approx(scheduled)
    assert (
        js.observe(f16, level.state, js.make_controls(f16, surfaces={"lef": 0.3}))["lef_cmd_rad"]
        == 0.3
    )


def test_the_engine_spools_as_its_data_say(level, fly):
    def power_after(start, **controls):
        states = level.state.components | {"engine_power": jnp.asarray(start)}
        return fly(state=level.state._replace(components=states), **controls)["engine_power"][-1]

    first = level.state.components["engine_power"]
    assert power_after(first, throttle=0.1) == approx(first + 0.06494 * (1 - np.exp(-4)))
    assert power_after(0.6, throttle=1.0, dt=0.001) == approx(1 - 0.4 * np.exp(-2))
    assert power_after(0.0, throttle=1.0, dt=0.001) == approx(0.6 * (1 - np.exp(-0.04)))


def test_an_engine_failure_sets_only_what_it_names(fly):
    failure = {"type": "engine_failure"}
    events = (
        {"time": 1, "thrust_factor": 0.3},
        {"time": 2, "hard_failure": True},
        {"time": 3, "hard_failure": False},
    )
    thrust = np.asarray(fly(*(failure | event for event in events))["thrust_N"])
    assert thrust[[150, 250, 350]] / thrust[0] == approx([0.3, 0, 0.3], abs=0.01)


def test_structural_changes_add_up(f16, fly):
    change = {"type": "structural_change", "mass_delta_kg": -100, "inertia_delta": [0, 0, 0, 25]}
    left = js.mass_properties(f16, fly(change | {"time": 1}, change | {"time": 2}).damage)
    assert (left.mass, left.inertia[0, 1]) == approx((9095.44, -50))


def test_steps_with_scheduled_or_injected_events_equal_a_rollout(f16, level, fly):
    event = loss_event(1.0, "left_tip", 0.7)
    events, expected = js.make_events(f16, [event]), fly(event).state
    step = jax.jit(
        lambda state, damage, events: js.step(
            f16, state, level.controls, damage=damage, events=events
        )
    )
    never = js.make_events(f16, [event | {"time": 99}])
    scheduled = injected = (level.state, js.make_damage(f16))
    for count in range(400):
        if count == 100:
            injected = (injected[0], js.apply_events(injected[1], events))
        scheduled, injected = step(*scheduled, events), step(*injected, never)
    for state, _ in (scheduled, injected):
        np.testing.assert_allclose(jax.tree.leaves(state), jax.tree.leaves(expected), atol=1e-8)


def test_a_tensoraerospace_profile_loads_as_it_is(f16):
    events = js.load_events(f16, PROFILE)
    damage = js.apply_events(js.make_damage(f16), events)
    expected = js.make_damage(
        f16,
        {"right_mid": 0.2},
        failures={
            "rudder": {"mode": "jam", "jam_position_rad": -0.05},
            "stab_right": {"mode": "efficiency_loss", "efficiency": 0.5},
        },
        engine={"thrust_factor": 0.3},
        structure={
            "mass_delta_kg": -200,
            "cg_shift_m": [0, 0.02, 0],
            "inertia_delta": [-500, -500, 0],
        },
    )
    assert events.time.tolist() == [2, 3, 3.5, 4, 5]
    jax.tree.map(np.testing.assert_array_equal, damage, expected)


def saved_profile(folder, kind, *payloads):
    events = [{"trigger_time": 0, "event_type": kind, "payload": each} for each in payloads]
    (folder / "p.json").write_text(json.dumps({"events": events}))
    return folder / "p.json"


@pytest.mark.parametrize(
    ("surface", "there"),
    # The change of p, q and r in rad/s after 0.4 s, flown in TensorAeroSpace 0.3.18 (`split_stab`).
    [
        ("stab_left", (-1.016, -0.081, -0.018)),
        ("stab_right", (1.02, -0.081, 0.017)),
        ("aileron_left", (-0.474, 0.002, -0.022)),
        ("aileron_right", (-0.474, 0.002, -0.022)),
        ("rudder", (-0.065, -0.001, 0.053)),
    ],
)
def test_a_profiles_jam_turns_the_aircraft_as_it_does_there(f16, fly, tmp_path, surface, there):
    jam = {"surface": surface, "mode": "jam", "jam_position_rad": 0.1}
    flight = fly(*read_profile(saved_profile(tmp_path, "control_failure", jam)))
    here = np.array([flight[name][40] for name in ("p_rad_s", "q_rad_s", "r_rad_s")])
    clear = np.abs(there) > 0.1 * np.abs(there).max()
    assert (np.sign(here) == np.sign(there))[clear].all()


def test_a_profiles_ailerons_share_one_command(f16, tmp_path):
    def left_by(*failures):
        payloads = [{"surface": f"aileron_{side}", **keys} for side, keys in failures]
        events = js.load_events(f16, saved_profile(tmp_path, "control_failure", *payloads))
        damage = js.apply_events(js.make_damage(f16), events)
        return damage.efficiency[2:4].tolist() + damage.jam_position[2:4].tolist()

    half = {"mode": "efficiency_loss", "efficiency": 0.5}
    jam = {"mode": "jam", "jam_position_rad": 0.2}
    assert left_by(("left", half), ("right", half)) == [0.25, 0.25, 0, 0]
    assert left_by(("left", jam), ("right", half)) == [0, 0, -0.1, 0.1]
    assert left_by(("left", jam), ("right", {"mode": "healthy"})) == [0, 0, -0.2, 0.2]
    assert left_by(("left", jam), ("left", {"mode": "healthy"})) == [1, 1, 0, 0]


def test_a_profiles_inertia_is_roll_yaw_pitch_and_their_product_with_y_up(f16, tmp_path):
    path = saved_profile(tmp_path, "structural_change", {"inertia_delta": [1000, 2000, 3000, 400]})
    damage = js.apply_events(js.make_damage(f16), js.load_events(f16, path))
    assert damage.inertia_delta.tolist() == [1000, 3000, 2000, 0, -400, 0]


def test_a_profile_keeps_its_own_defaults(f16, tmp_path):
    payload = {"surface": "rudder", "mode": "jam", "efficiency": 1.0}
    event = {"trigger_time": 1, "event_type": "control_failure", "payload": payload, "duration": 2}
    (tmp_path / "p.json").write_text(json.dumps({"events": [event]}))
    with pytest.warns(UserWarning, match="duration"):
        events = js.load_events(f16, tmp_path / "p.json")
    assert not events.values.held.any()


def test_the_nine_presets_do_what_their_names_say():
    flights = {}
    for name in bundled_names(PRESETS):
        scenario = js.load_scenario(name)
        flights[name] = {key: np.asarray(value) for key, value in dict(scenario.fly()).items()}
        assert set(scenario.events.time.tolist()) == {10 if "wing" in name else 5}
    assert len(flights) == 9
    tip, half = flights["wing-strike-left-tip"], flights["wing-strike-left-half"]
    assert np.degrees(tip["alpha_rad"][0]) == approx(5, abs=0.1)
    assert half["roll_rad"][1100] < tip["roll_rad"][1100] < -0.5
    assert flights["elevator-jam-neutral"]["q_rad_s"][600] < -0.02
    assert flights["elevator-jam-pitch-up"]["q_rad_s"][600] > 0.2
    assert flights["engine-flameout"]["thrust_N"][501] == 0
    assert flights["birdstrike-compound"]["roll_rad"][600] > 0.05
    assert (
        flights["store-drop"]["mass_kg"][-1]
        < flights["rudder-lost"]["mass_kg"][-1]
        < flights["icing"]["mass_kg"][-1]
    )


@pytest.mark.parametrize("name", ["f16", "trainer", "tourer"])
def test_random_damage_is_drawn_inside_jit_with_the_stated_chances(name):
    aircraft, keys = js.load_aircraft(name), jax.random.split(jax.random.key(0), 4000)

    @jax.jit
    @jax.vmap
    def draw(key):
        return js.random_events(aircraft, key, earliest=2, latest=3).time, js.random_damage(
            aircraft, key
        )

    time, damage = member(draw(keys), slice(None))
    assert 2 <= time.min() < 2.01 < 2.99 < time.max() <= 3
    struck = (damage.section_loss > 0, damage.efficiency < 1, damage.thrust_factor < 1)
    assert [each.sum(1).mean() for each in struck] == approx([0.7, 0.3, 0.15], abs=0.025)
    assert (struck[0].any(0) == ~aircraft.sections.of_kind("fuselage")).all()
