"""`identify` against the damage that was flown."""

import json

import equinox as eqx
import jax
import matplotlib.image
import numpy as np
import pandas as pd
import pytest

import jaxsim as js
from jaxsim.diagnose.search import Search
from jaxsim.estimate.estimator import make_subject
from jaxsim.estimate.record import make_record
from jaxsim.logs.log import make_log

pytestmark = pytest.mark.optimised

STEPS, ONSET = 1500, 6.013
NOTHING = {"time": 99.0, "type": "engine_failure", "thrust_factor": 1.0}


def loss(section, share):
    return {"type": "section_loss", "section": section, "loss_fraction": share}


def failure(surface, mode, **details):
    return {"type": "control_failure", "surface": surface, "mode": mode, **details}


def covers(interval, truth):
    return interval.low <= truth <= interval.high


@pytest.fixture(scope="module")
def flown(f16, level):
    """Logs of 15 s on the autopilot, all from one compiled program."""
    pilot = js.make_autopilot(f16, level)
    multisine = js.make_inputs(f16, [{"type": "multisine"}], steps=STEPS)

    def call(*events, aircraft=f16, gusts=0.0, sensors=None):
        timed = [{"time": ONSET} | event for event in events]
        flight = js.rollout(
            aircraft,
            level.state,
            pilot,
            steps=STEPS,
            events=js.make_events(f16, timed + [NOTHING] * (3 - len(events))),
            environment=js.make_environment(turbulence=gusts, key=jax.random.key(1)),
            excitation=multisine,
        )
        log = js.measure(f16, flight, jax.random.key(2), sensors)
        return {name: np.asarray(values) for name, values in log.items()}

    return call


def test_the_command_finds_a_section_a_jam_and_lost_thrust(flown, cli, tmp_path):
    engine = {"type": "engine_failure", "thrust_factor": 0.4}
    log = flown(loss("left_tip", 1.0), failure("rudder", "jam", jam_position_rad=0.03), engine)
    pd.DataFrame(log).to_csv("log.csv", index=False, sep=";", decimal=",")
    ran = cli("identify", "log.csv", "--aircraft", "f16", "--json", "--plot", "report.png")
    found = json.loads(ran.out)
    assert (ran.status, found["verdict"], found["ambiguous"]) == (0, "damaged", [])
    assert set(found["explanations"][0]["faults"]) == {"left_tip", "rudder.jam", "engine.thrust"}
    for size, truth, tolerance in (
        (found["section_loss"]["left_tip"], 1.0, 0.02),
        (found["section_loss"]["right_tip"], 0.0, 0.02),
        (found["jam_position_rad"]["rudder"], 0.03, 0.002),
        (found["thrust_factor"]["engine"], 0.4, 0.03),
        (found["onset_s"], ONSET, 0.01),
    ):
        assert truth - tolerance < size["low"] <= truth <= size["high"] < truth + tolerance
    assert matplotlib.image.imread(tmp_path / "report.png").shape[:2] == (800, 1500)


def test_biased_sensors_and_slow_actuators_are_no_damage(f16, flown):
    slow = eqx.tree_at(lambda a: [s.lag for s in a.surfaces], f16, replace_fn=lambda x: 1.4 * x)
    sensors = {
        "gyro": {"bias": [0.006, -0.004, 0.0], "noise": 0.005},
        "accelerometer": {"position": [1.0, 0.0, -0.3]},
    }
    found = js.identify(f16, flown(aircraft=slow, sensors=sensors))
    assert (found.verdict, found.onset_s) == ("healthy", None)
    assert all(size.estimate == 0 < size.high < 0.1 for size in found.section_loss.values())
    assert found.instruments.bias["p_rad_s"] == pytest.approx(0.006, abs=6e-4)
    assert found.instruments.bias["q_rad_s"] == pytest.approx(-0.004, abs=6e-4)
    assert found.instruments.noise["r_rad_s"] == pytest.approx(0.005, rel=0.1)
    assert found.instruments.noise["az_m_s2"] == pytest.approx(0.05, rel=0.1)
    assert found.instruments.accelerometer_position_m == pytest.approx((1, 0, -0.3), abs=0.1)


def test_the_first_pass_does_not_fit_the_noise_of_the_readings(f16, flown):
    """Derivatives at noisy readings bias a step. Rough sensors show it as a long log would."""
    log = flown(sensors={"vanes": {"noise": 0.02}, "surfaces": {"noise": 0.01}})
    search = Search(make_subject(f16), make_record(f16, [make_log(f16, log)]))

    def stop(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        search.run(stop)
    estimator = search.estimator
    assert not search.chosen
    assert np.abs((estimator.values - estimator.start) / estimator.spread).max() < 2


def test_the_interval_of_a_slight_weakness_is_not_cut_short(f16, flown):
    events = loss("left_tip", 0.6), failure("rudder", "efficiency_loss", efficiency=0.955)
    size = js.identify(f16, flown(*events)).efficiency["rudder"]
    assert covers(size, 0.955) and size.high < 0.97


def test_turbulence_and_a_wrong_model_widen_the_intervals(f16, flown):
    gains = f16.aerodynamics.gains
    signs = np.random.default_rng(0).choice([-1, 1], len(gains))
    wrong = {name: gains[name] * (1 + 0.05 * sign) for name, sign in zip(gains, signs, strict=True)}
    other = eqx.tree_at(lambda a: a.aerodynamics.gains, f16, wrong)
    calm, rough, off = (
        js.identify(f16, flown(loss("right_mid", 0.4), **options))
        for options in ({}, {"gusts": 2.0}, {"aircraft": other})
    )
    sizes = [each.section_loss["right_mid"] for each in (calm, rough, off)]
    assert all(covers(size, 0.4) and abs(size.estimate - 0.4) < 0.02 for size in sizes)
    widths = [size.high - size.low for size in sizes]
    assert 1.5 * widths[0] < min(widths[1:])
    assert rough.instruments.turbulence_m_s == pytest.approx(2.0, rel=0.2)
    assert calm.model_error < 0.02 < off.model_error


def test_commands_alone_with_missing_channels_and_dropped_samples(f16, flown):
    log = flown(loss("vtail", 0.5), failure("stab_left", "efficiency_loss", efficiency=0.6))
    kept = np.random.default_rng(0).random(len(log["time_s"])) > 0.2
    kept[500:530] = False
    hidden = {"beta_rad", "yaw_rad", *(f"{name}_rad" for name in f16.surface_names)}
    found = js.identify(f16, {name: x[kept] for name, x in log.items() if name not in hidden})
    assert found.verdict == "damaged"
    assert found.section_loss["vtail"].estimate == pytest.approx(0.5, abs=0.02)
    assert found.efficiency["stab_left"].estimate == pytest.approx(0.6, abs=0.02)
    assert np.asarray(found.damage.efficiency) == pytest.approx([0.6, *[1] * 6], abs=0.02)


def test_what_a_log_cannot_tell_apart_is_said(f16, flown):
    """Without its angle, an aileron that is partly gone acts as one that moves less."""
    log = flown(loss("aileron_left", 0.5), gusts=3.0)
    found = js.identify(f16, {name: x for name, x in log.items() if name != "aileron_left_rad"})
    assert {"aileron_left", "aileron_left.efficiency"} <= set(found.ambiguous[0])
    size = found.section_loss["aileron_left"]
    assert size.low == 0 and size.high > 0.5


@pytest.mark.parametrize(
    ("events", "doubt"),
    [
        ([{"type": "structural_change", "mass_delta_kg": -400.0}], "change of mass"),
        ([loss("left_tip", 0.5), loss("vtail", 0.5) | {"time": 11.0}], "changes near 11"),
    ],
)
def test_a_log_that_no_damage_explains(f16, flown, events, doubt):
    found = js.identify(f16, flown(*events))
    assert found.verdict == "unexplained"
    assert doubt in " ".join(found.doubts)


def test_people_get_a_table_in_float32(flown, cli):
    pd.DataFrame(flown(loss("stab_right", 0.25))).to_csv("log.csv", index=False)
    with jax.enable_x64(False):
        lines = cli("identify", "log.csv", "--aircraft", "f16").out.splitlines()
    assert lines[0].startswith("log.csv: damaged at ")
    row = next(line for line in lines if "share lost" in line).split()
    assert (row[0], float(row[3])) == ("stab_right", pytest.approx(0.25, abs=0.01))
