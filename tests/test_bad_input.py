"""Mistakes made from Python get one message that names the cause."""

import jax
import numpy as np
import pytest

import jaxsim as js
from tests.helpers import bundled, failure_event, loss_event


@pytest.mark.parametrize(
    ("event", "message"),
    [
        (loss_event(1, "left_tp", 1), "unknown section 'left_tp': did you mean 'left_tip'"),
        (loss_event(1, "left_tip", 60), "loss_fraction: must be between 0 and 1, not 60"),
        (loss_event(1, "left_tip", "60%"), "loss_fraction: must be a plain number"),
        (loss_event(1, "left_tip", np.nan), "not nan"),
        (loss_event(-1, "left_tip", 1), "time: must be finite and at least 0"),
        (loss_event(1, "left_tip", 1) | {"sektion": 1}, "did you mean 'section'"),
        ({"time": 1, "type": "section_los"}, "did you mean 'section_loss'"),
        ({"type": "section_loss", "section": "left_tip", "tme": 1}, "did you mean 'time'"),
        ({"type": "section_loss", "section": "left_tip", "loss_fraction": 1}, "time: is missing"),
        (failure_event(1, "ruder", "lost"), "did you mean 'rudder'"),
        (failure_event(1, "rudder", "jammed"), "did you mean 'jam'"),
        (failure_event(1, "rudder", "jam", jam_position_rad=2), "within its travel"),
        (failure_event(1, "rudder", "efficiency_loss"), "give `efficiency`"),
        ({"time": 1, "type": "engine_failure"}, "give thrust_factor"),
        ({"time": 1, "type": "structural_change", "mass_delta_kg": -1e4}, "leaves a mass of"),
        (
            {"time": 1, "type": "structural_change", "inertia_delta": [-2e4, 0, 0]},
            "impossible inertia",
        ),
    ],
)
def test_events(f16, event, message):
    with pytest.raises(js.InputError, match=r"events\[0\]") as refusal:
        js.make_events(f16, [event])
    assert message in str(refusal.value)


def test_losing_everything_is_refused_even_inside_jit(f16):
    with pytest.raises(js.InputError, match="leaves a mass of"):
        jax.jit(lambda: js.make_damage(f16, dict.fromkeys(f16.sections.names, 1)))()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dt": 0.2}, "too long for the stab_left actuator"),
        ({"dt": 0.1, "integrator": "euler"}, "less than 0.099"),
        ({"dt": 0}, "dt must be between"),
        ({"steps": 10**9}, "steps must be between"),
        ({"steps": 10.5}, "whole number"),
        ({"integrator": "rk45"}, "did you mean 'rk4'"),
        ({"channels": ["altitude"]}, "did you mean 'altitude_m'"),
        ({"events": [loss_event(1, "left_tip", 1)]}, "make_events"),
        ({"damage": {"left_tip": 1}}, "make_damage"),
        ({"excitation": js.Controls(np.zeros(7), {})}, "do not fit 10 steps"),
        ({"excitation": js.Controls(0, {"elevator": 0.1})}, "unknown surface 'elevator'"),
    ],
)
def test_rollouts(f16, level, options, message):
    with pytest.raises(js.InputError, match=message):
        js.rollout(f16, level.state, level.controls, **{"steps": 10} | options)


def test_batches_and_other_aircrafts_parts(f16, trainer, level):
    three = js.make_damage(f16, {"left_tip": np.zeros(3)})
    with pytest.raises(js.InputError, match="use rollout_batch"):
        js.rollout(f16, level.state, level.controls, damage=three, steps=10)
    with pytest.raises(js.InputError, match="10 in controls, 3 in damage"):
        js.rollout_batch(f16, level.state, js.Controls(np.zeros(10), {}), damage=three, steps=10)
    with pytest.raises(js.InputError, match="raise save_every"):
        js.rollout_batch(f16, level.state, js.Controls(np.zeros(10**6), {}), steps=10**4)
    with pytest.raises(js.InputError, match="another aircraft"):
        js.rollout(f16, level.state, level.controls, damage=js.make_damage(trainer), steps=10)
    with pytest.raises(js.InputError, match="another aircraft"):
        js.rollout(trainer, level.state, level.controls, steps=10)
    with pytest.raises(js.InputError, match="use radians"):
        js.make_state(f16, airspeed=150, altitude=3000, alpha=5)
    with pytest.raises(js.InputError, match="needs a random key"):
        js.make_environment(turbulence="light")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "reads format 1, not 2"),
        ({"mas": 1}, "did you mean 'mass'"),
        ({"mass": 100}, "the sections alone weigh"),
        ({"mass": float("nan")}, "mass: input should be a finite number"),
        ({"inertia": {"xx": 0, "yy": 3000, "zz": 3000}}, "inertia is impossible"),
        ({"inertia": {"xx": 1000, "yy": 3000, "zz": 9000}}, "sum of the other two"),
        ({"inertia": {"xx": 300, "yy": 3000, "zz": 3200}}, "leave the fuselage an impossible one"),
        ({"coefficients": {"CL": {"alfa": 5}}}, "did you mean 'alpha'"),
        ({"coefficients": {"CM": {"alpha": -1}}}, "did you mean 'Cm'"),
        (
            {"tables": {"t": {"axes": ["alpha"], "knots": [[0, 1]], "values": [1]}}},
            r"in shape \(2,\)",
        ),
        (
            {"tables": {"t": {"axes": ["alpha"], "knots": [[1, 0]], "values": [1, 2]}}},
            "must increase",
        ),
        ({"sections": {"=cmd()": {"kind": "wing"}}}, "a name starts with a letter"),
        ({"wings": {"wing": {"span": 9, "area": 9, "strips": 9999}}}, "strips"),
        ({"wings": {"wing": {"span": 1e-200, "area": 9}}}, "span and area must be"),
        ({"table_file": "nowhere.json"}, "nowhere.json: cannot be read"),
    ],
)
def test_aircraft_files(change, message):
    with pytest.raises(js.InputError, match=message):
        js.load_aircraft(bundled("tourer") | change)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mass": "1200 kg"}, "mass: must be a plain number"),
        ({"mass": 1e200}, "mass: input should be less than"),
        ({"engines": None}, "engines: has no value"),
        ({"wings": {"w": {"span": 9, "area": 9, "taper": 55}}}, "taper: .* write 60 % as 0.6"),
        ({"wings": {"w": {"span": 9, "area": 9, "taper": 0, 55: None}}}, "with a point"),
        ({"surfaces": {"s": {"travel_deg": 9, "mixer": {"roll": 100}}}}, "write 60 % as 0.6"),
        ({"wings": {key: {"span": 9, "area": 9, "strips": 200} for key in "ab"}}, "limit is 500"),
    ],
)
def test_numbers_in_aircraft_files(change, message):
    with pytest.raises(js.InputError, match=message):
        js.load_aircraft(bundled("tourer") | change)


def test_tables_are_counted_before_they_are_copied():
    axes, knots = ("alpha", "beta", "mach"), list(range(100))
    tables = {axis: {"axes": [axis], "knots": [knots], "values": knots} for axis in axes}
    terms = {f"term{n}": {"table": dict.fromkeys(axes, 1)} for n in range(51)}
    with pytest.raises(js.InputError, match="table values: there are 51000000"):
        js.load_aircraft(bundled("tourer") | {"tables": tables, "coefficients": {"CY": terms}})


START = {"airspeed": 150, "altitude": 3000}
THREE, FOUR = np.zeros(3), np.zeros(4)
# Each takes the F-16, its trim, and another aircraft.
CALLS = {
    "aircraft must come from load_aircraft": lambda a, t, o: js.trim("f16", **START),
    r"the call is make_damage\(aircraft, loss": lambda a, t, o: js.make_damage({"rudder": 1}, a),
    "trim's .state": lambda a, t, o: js.rollout(a, t.controls, t.state, steps=9),
    "model must come from linearize": lambda a, t, o: js.modes(t),
    "jax.random.key": lambda a, t, o: js.random_events(a, 0),
    "use metres": lambda a, t, o: js.coefficients(a, airspeed=150, alpha=0, altitude=30_000),
    "alpha reaches a size of 10": lambda a, t, o: js.strip_deltas(a, None, 10),
    "heading .* use radians": lambda a, t, o: js.park(o, heading=90),
    "rudder.* use radians": lambda a, t, o: js.make_controls(a, surfaces={"rudder": 5}),
    "0.6 for 60 %": lambda a, t, o: js.make_controls(a, throttle=80),
    "np.array": lambda a, t, o: js.trim(a, [150, 160], 3000),
    r"\(p, q, r\)": lambda a, t, o: js.make_state(a, **START, rates=np.zeros((5, 3))),
    "roll and yaw must have one shape": (
        lambda a, t, o: js.make_state(a, **START, roll=THREE, yaw=FOUR)
    ),
    "damage has a batch axis": (
        lambda a, t, o: js.observe(a, t.state, damage=js.make_damage(a, {"rudder": THREE}))
    ),
    "trim was made for another aircraft": lambda a, t, o: js.make_autopilot(o, t),
    "different aircraft": lambda a, t, o: js.apply_events(t.damage, js.make_events(o, [])),
    "unknown surface": lambda a, t, o: js.observe(a, t.state, js.make_controls(o)),
}


@pytest.mark.parametrize("message", CALLS)
def test_calls(f16, level, trainer, message):
    with pytest.raises(js.InputError, match=message):
        CALLS[message](f16, level, trainer)


def test_a_number_that_could_be_flown_gets_only_a_warning_at_the_callers_line(f16):
    with pytest.warns(UserWarning, match="pitch is beyond ±1") as caught:
        controls = js.make_controls(f16, pitch=np.array([2.0, np.nan]), throttle=THREE)
    assert caught[0].filename == __file__
    assert controls.surfaces["stab_left"][0] == pytest.approx(np.radians(-50))
