"""`identify` against the damage that was flown."""

import json
import math

import equinox as eqx
import jax
import matplotlib.image
import numpy as np
import pandas as pd
import pytest

import jaxsim as js
from jaxsim.diagnose import search
from jaxsim.diagnose.suspects import component_of

STEPS = 1500
ONSET = 6.013


def loss(section, share, **more):
    return {"type": "section_loss", "section": section, "loss_fraction": share, **more}


def failure(surface, mode, **details):
    return {"type": "control_failure", "surface": surface, "mode": mode, **details}


def covers(interval, truth):
    return interval.low <= truth <= interval.high


def named(found):
    return {fault.component: fault for fault in found.faults if fault.probability > 0.5}


@pytest.fixture(scope="module")
def flown(f16, level):
    """Logs of 15 s on the autopilot, all from one compiled program."""
    pilot = js.make_autopilot(f16, level)
    multisine = js.make_inputs(f16, [{"type": "multisine"}], steps=STEPS)
    never = {"time": 99.0}
    kinds = [{"type": "icing"} | never, failure("lef", "runaway") | never]

    def call(*events, aircraft=f16, gusts=0.0, sensors=None, seed=2, together=False):
        moved = dict(multisine.surfaces)
        if together:
            moved["aileron_right"] = -moved["aileron_left"]
        padded = [*events, *[loss("left_root", 0.0) | never] * (3 - len(events))]
        flight = js.rollout(
            aircraft,
            level.state,
            pilot,
            steps=STEPS,
            events=js.make_events(f16, [{"time": ONSET, "ramp": 0.0} | x for x in padded] + kinds),
            environment=js.make_environment(turbulence=gusts, key=jax.random.key(1)),
            excitation=multisine._replace(surfaces=moved),
        )
        log = js.measure(f16, flight, jax.random.key(seed), sensors)
        return {name: np.array(values) for name, values in log.items()}

    return call


@pytest.fixture(scope="module")
def misdescribed(f16):
    """The real aircraft, when each of the file's aerodynamic terms is 15 % off."""
    gains = f16.aerodynamics.gains
    signs = np.random.default_rng(0).choice([-1, 1], len(gains))
    wrong = {name: gains[name] * (1 + 0.15 * sign) for name, sign in zip(gains, signs, strict=True)}
    return eqx.tree_at(lambda a: a.aerodynamics.gains, f16, wrong)


def test_the_command_finds_a_section_a_jam_and_lost_thrust(f16, flown, cli, tmp_path):
    engine = {"type": "engine_failure", "thrust_factor": 0.4}
    log = flown(loss("left_tip", 1.0), failure("rudder", "jam", jam_position_rad=0.03), engine)
    pd.DataFrame(log).to_csv("log.csv", index=False, sep=";", decimal=",")
    ran = cli("identify", "log.csv", "--aircraft", "f16", "--json", "--plot", "report.png")
    found = json.loads(ran.out)
    assert (ran.status, found["verdict"], found["ambiguous"]) == (0, "damaged", [])
    assert {x["component"] for x in found["faults"]} == {"left_wing", "rudder", "engine"}
    assert set(found["explanations"][0]["faults"]) == {"left_tip", "rudder.jam", "engine.thrust"}
    for size, truth, tolerance in (
        (found["section_loss"]["left_tip"], 1.0, 0.02),
        (found["section_loss"]["right_tip"], 0.0, 0.02),
        (found["jam_position_rad"]["rudder"], 0.03, 0.002),
        (found["thrust_factor"]["engine"], 0.4, 0.06),
        (found["onset_s"], ONSET, 0.03),
    ):
        assert size["low"] <= truth <= size["high"]
        assert size["estimate"] == pytest.approx(truth, abs=tolerance)
    assert matplotlib.image.imread(tmp_path / "report.png").shape[:2] == (800, 1500)
    (tmp_path / "diagnosis.json").write_text(ran.out)
    damage, damages = js.load_diagnosis(f16, "diagnosis.json")
    assert damage.section_loss[f16.sections.names.index("left_tip")] > 0.98
    assert damage.jam_position[f16.surface_names.index("rudder")] == pytest.approx(0.03, abs=0.002)
    assert 0 < damages.thrust_factor.std() < 0.1


def test_what_was_always_wrong_is_no_damage(f16, flown, misdescribed):
    sensors = {
        "gyro": {"bias": [0.006, -0.004, 0.0], "noise": 0.005},
        "accelerometer": {"position": [1.0, 0.0, -0.3]},
        "vanes": {"delay": 0.1, "scale": [0.74, 1.0]},
    }
    slow = [surface.lag * 1.4 for surface in f16.surfaces]
    real = eqx.tree_at(lambda a: [s.lag for s in a.surfaces], misdescribed, slow)
    log = flown(aircraft=real, sensors=sensors)
    log["aileron_left_rad"] += math.radians(1)
    log["aileron_left_cmd_rad"] += math.radians(1)
    log["rudder_rad"] *= 0.9
    found = js.identify(f16, log)
    assert (found.verdict, found.onset_s, named(found)) == ("healthy", None, {})
    assert found.instruments.bias["p_rad_s"] == pytest.approx(0.006, abs=1e-3)
    assert found.instruments.noise["r_rad_s"] == pytest.approx(0.005, rel=0.15)
    assert "vanes" in " ".join(found.notes)


def test_a_wrong_model_in_turbulence_still_names_the_component(f16, flown, misdescribed):
    found = js.identify(f16, flown(loss("right_mid", 0.4), aircraft=misdescribed, gusts=2.0))
    assert list(named(found)) == ["right_wing"], str(found)
    assert covers(found.section_loss["right_mid"], 0.4) and covers(found.onset_s, ONSET)
    assert found.instruments.turbulence_m_s == pytest.approx(2.0, rel=0.6)


def test_damage_from_the_start_is_within_the_bounds_and_shows_against_a_reference(f16, flown):
    log = flown(loss("left_tip", 0.5, time=0.0), loss("right_tip", 0.5, time=0.0))
    alone = js.identify(f16, log)
    assert covers(alone.section_loss["left_tip"], 0.5)
    assert alone.missed_change["left_tip"] < 0.3
    assert "could have been there from the start" in str(alone)
    against = js.identify(f16, log, reference=flown(seed=3))
    assert set(named(against)) == {"left_wing", "right_wing"}
    assert against.section_loss["right_tip"].estimate == pytest.approx(0.5, abs=0.1)
    assert "perhaps before the log starts" in str(against)


def test_each_fault_has_its_own_onset_and_may_grow(f16, flown, monkeypatch):
    log = flown(loss("left_tip", 0.5, time=3.0, ramp=4.0), loss("vtail", 0.5, time=10.0))
    found = js.identify(f16, log)
    wing = named(found)["left_wing"]
    fin = named(found)["vtail"]
    assert (wing.name, wing.ramp_s) == ("left_tip", pytest.approx(4.0, abs=0.5))
    assert wing.onset_s.estimate == pytest.approx(3.0, abs=0.3) == found.onset_s.estimate
    assert (fin.onset_s.estimate, fin.ramp_s) == (pytest.approx(10.0, abs=0.1), 0)
    assert [wing.size.estimate, fin.size.estimate] == pytest.approx([0.5, 0.5], abs=0.05)
    for evidence in found.evidence:
        assert evidence.with_it.std() < evidence.without.std() / 1.5

    monkeypatch.setattr(search, "MOST_PASSES", 1)
    cut_short = js.identify(f16, log)
    assert cut_short.verdict == "unexplained" and "passes ran out" in cut_short.doubts[0]


@pytest.mark.parametrize(
    ("event", "name", "size"),
    [
        ({"type": "icing", "severity": 0.8, "ramp": 7.0}, "ice", 0.8),
        ({"type": "structural_change", "mass_delta_kg": -600.0}, "structure.mass", -600),
        (failure("rudder", "efficiency_loss", efficiency=0.9), "rudder.efficiency", 0.9),
    ],
)
def test_other_kinds_of_fault(f16, flown, event, name, size):
    found = js.identify(f16, flown(event))
    assert (found.verdict, found.faults[0].name) == ("damaged", name)
    assert covers(found.faults[0].size, size)


def test_a_runaway_ends_where_the_surface_did(f16, flown):
    found = js.identify(f16, flown(failure("aileron_left", "runaway", rate_rad_s=0.06)))
    assert list(named(found)) == ["aileron_left"]
    assert found.damage.efficiency[2] < 0.05
    assert found.damage.jam_position[2] == pytest.approx(math.radians(21.5), abs=0.03)


@pytest.mark.parametrize(
    ("channel", "step", "sensor"),
    [
        ("p_rad_s", 0.03, "gyro"),
        ("airspeed_m_s", None, "pitot"),
        ("rudder_rad", None, "rudder_sensor"),
        ("beta_rad", np.nan, "vanes"),
    ],
)
def test_a_failed_sensor_is_named_and_is_no_damage(f16, flown, channel, step, sensor):
    log = flown()
    after = log["time_s"] > ONSET
    log[channel][after] = log[channel][after][0] if step is None else log[channel][after] + step
    found = js.identify(f16, log)
    assert (found.verdict, list(named(found))) == ("healthy", [sensor])
    assert found.faults[0].sensor and found.explanations[0].faults == {}
    assert found.faults[0].onset_s.estimate == pytest.approx(ONSET, abs=0.3)


def test_commands_alone_with_missing_channels_and_dropped_samples(f16, flown):
    log = flown(loss("vtail", 0.5), failure("stab_left", "efficiency_loss", efficiency=0.6))
    kept = np.random.default_rng(0).random(len(log["time_s"])) > 0.2
    kept[500:530] = False
    hidden = {"beta_rad", "yaw_rad", *(f"{name}_rad" for name in f16.surface_names)}
    found = js.identify(f16, {name: x[kept] for name, x in log.items() if name not in hidden})
    assert set(named(found)) == {"vtail", "stab_left"}
    assert covers(found.section_loss["vtail"], 0.5)


def test_what_a_log_cannot_tell_apart_is_said(f16, flown):
    """Ailerons that are moved together, and not measured, are alike to the aircraft."""
    weak = failure("aileron_left", "efficiency_loss", efficiency=0.2)
    log = flown(weak, together=True)
    hidden = ("aileron_left_rad", "aileron_right_rad")
    found = js.identify(f16, {name: x for name, x in log.items() if name not in hidden})
    assert found.verdict == "damaged"
    assert {"aileron_left.efficiency", "aileron_right.efficiency"} <= set(found.ambiguous[0])
    assert 0.2 < found.faults[1].probability <= found.faults[0].probability < 0.8


def test_a_log_that_nothing_fits_gets_the_reason(f16, flown):
    log = flown()
    log["ay_m_s2"] += (log["time_s"] > ONSET) * np.random.default_rng(0).normal(0, 2, 751)
    found = js.identify(f16, log)
    assert found.verdict == "unexplained"
    assert "residual of ay grows" in found.doubts[0]


def test_a_flight_that_crashed_ends_at_the_crash(f16, level):
    start = js.make_state(f16, airspeed=150.0, altitude=120.0, pitch=-0.25, alpha=0.06)
    flight = js.rollout(f16, start, level.controls, steps=600)
    assert flight.status == js.Status.HIT_GROUND
    found = js.identify(f16, flight)
    assert found.verdict == "healthy"
    assert 2 < found.measured["time_s"][-1] <= flight.state.time


def test_a_log_too_short_to_judge_is_refused(f16, flown):
    with pytest.raises(js.InputError, match="s of flight, and identify needs"):
        js.identify(f16, {name: x[:30] for name, x in flown().items()})


def test_people_get_a_table_in_float32(flown, cli):
    pd.DataFrame(flown(loss("stab_right", 0.25))).to_csv("log.csv", index=False)
    with jax.enable_x64(False):
        lines = cli("identify", "log.csv", "--aircraft", "f16").out.splitlines()
    assert lines[0].startswith("log.csv: damaged at ")
    row = next(line for line in lines if "share lost" in line).split()
    assert (row[2], float(row[5])) == ("stab_right", pytest.approx(0.25, abs=0.03))


def test_components_are_named_by_their_groups(f16, tourer, trainer):
    def components(aircraft, *sections):
        return [component_of(aircraft, aircraft.sections.names.index(x)) for x in sections]

    assert components(tourer, "left_wing_2", "right_tail", "fin") == [
        "left_wing",
        "right_tail",
        "fin",
    ]
    assert components(f16, "right_mid", "rudder") == ["right_wing", "rudder"]
    assert components(trainer, "left_wing", "tailplane") == ["left_wing", "tailplane"]
