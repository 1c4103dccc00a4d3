"""`fit` and `design_inputs`, on a light aircraft whose true numbers are known."""

import json
from pathlib import Path

import equinox as eqx
import jax
import numpy as np
import optax
import pandas as pd
import pytest

import jaxsim as js
from jaxsim.estimate.estimator import Estimator
from jaxsim.estimate.model import make_subject
from jaxsim.estimate.parameters import choose
from jaxsim.estimate.problem import make_problem, make_request
from jaxsim.estimate.record import Record
from jaxsim.files.fitted_file import with_values
from jaxsim.logs.kinematics.check import check_log
from tests.autopilot_files import as_ardupilot, as_px4
from tests.helpers import bundled

pytestmark = pytest.mark.optimised

STEPS = 2000
TRUTH = {"Cl.p": -0.5, "Cn.beta": 0.055, "Cm.q": -10.0, "CL.alpha": 4.9, "inertia.yy": 3300.0}
TRUTH |= {"surfaces.rudder.lag": 0.08}


def numbers(aircraft):
    gains = [aircraft.aerodynamics.gains[name] for name in list(TRUTH)[:4]]
    return [*gains, aircraft.inertia, aircraft.surfaces[3].lag]


@pytest.fixture(scope="module")
def point(tourer):
    return js.trim(tourer, airspeed=55.0, altitude=1000.0)


@pytest.fixture(scope="module")
def flown(tourer, point):
    def call(aircraft, excitation, seed=0, damage=None):
        flight = js.rollout(
            aircraft,
            point.state,
            point.controls,
            steps=STEPS,
            save_every=2,
            excitation=excitation,
            damage=damage,
        )
        return {
            k: np.asarray(x) for k, x in js.measure(tourer, flight, jax.random.key(seed)).items()
        }

    return call


@pytest.fixture(scope="module")
def logs(tourer, flown):
    values = [*map(np.asarray, TRUTH.values())]
    values[4] = tourer.inertia.at[1, 1].set(values[4])
    truth = eqx.tree_at(numbers, tourer, values)
    inputs = ([{"type": "multisine", "period": period}] for period in (20, 10, 7))
    return [
        flown(truth, js.make_inputs(tourer, each, steps=STEPS), seed)
        for seed, each in enumerate(inputs)
    ]


def test_the_command_writes_the_true_aircraft_and_scores_it(logs, cli, tmp_path):
    for name, log in zip("abc", logs, strict=True):
        pd.DataFrame(log).to_csv(f"{name}.csv", index=False)
    arguments = ["a.csv", "b.csv", "--test", "c.csv", "--free", ",".join(TRUTH), "--horizon", 30]
    outputs = ["--out", "new.yaml", "--plot", "fit.png", "--json"]
    result = json.loads(cli("fit", "--aircraft", "tourer", *arguments, *outputs).out)
    assert result["converged"]
    for name, truth in TRUTH.items():
        found = result["parameters"][name]
        width = found["high"] - found["low"]
        assert abs(found["estimate"] - truth) < width < 0.1 * abs(truth), name
    score = result["score"]["r_rad_s"]
    assert score["rms_error"] < 0.003 < score["rms_error_before"]  # the gyro's noise is 0.002
    written = numbers(js.load_aircraft(tmp_path / "new.yaml"))
    written[4] = written[4][1, 1]
    estimates = [result["parameters"][name]["estimate"] for name in TRUTH]
    np.testing.assert_allclose(written, estimates, rtol=1e-6)
    assert not result["test_was_fitted"] and not result["on_bound"] and not result["implausible"]
    saved = js.load_aircraft(tmp_path / "new.yaml").fitted
    found = result["parameters"]["Cl.p"]
    assert saved.parameters["Cl.p"].std == pytest.approx(
        (found["high"] - found["low"]) / 3.92, 0.05
    )
    assert saved.covariance[0, 0] == pytest.approx(saved.parameters["Cl.p"].std ** 2, 1e-3)
    assert saved.calibration.keys() == result["nuisances"].keys()
    assert (tmp_path / "fit.png").stat().st_size > 10_000


def test_bounds_priors_and_what_the_log_cannot_show(tourer, logs):
    free = dict.fromkeys(TRUTH) | {
        "Cl.p": {"low": -0.48},
        "Cm.elevator": {"start": -0.96, "spread": 1e-5},
        "CD.one": {},
        "surfaces.elevator.rate_limit": {},  # never reached
    }
    result = js.fit(tourer, logs[0], free)
    held = result.parameters["Cl.p"]
    assert held.estimate == held.low == -0.48 < held.high < -0.47
    assert result.parameters["Cm.elevator"].estimate == pytest.approx(-0.96, abs=1e-4)
    assert "surfaces.elevator.rate_limit" in result.undetermined
    assert "Cn.beta" not in result.undetermined
    assert result.on_bound == ["Cl.p"]
    assert result.prediction.measured["time_s"][0] == pytest.approx(15.02, abs=1e-3)


def test_flawed_sensors_and_servos_do_not_fool_it(tourer, logs):
    log = {name: x for name, x in logs[0].items() if name != "indicated_airspeed_m_s"}
    order = np.arange(len(log["time_s"]))
    log |= {name: log[name][(order - 5).clip(0)] for name in ("alpha_rad", "beta_rad")}
    log |= {name: log[name][order // 20 * 20] for name in ("roll_rad", "pitch_rad", "yaw_rad")}
    log["alpha_rad"] = 0.75 * log["alpha_rad"]
    log["p_rad_s"] = log["p_rad_s"] + (order % 300 == 7)
    log["north_m_s"] = log["north_m_s"] + 5
    log["rudder_cmd_rad"] = (log["rudder_cmd_rad"] - 0.02) / 0.9
    log["throttle"] = np.where(order < 700, log["throttle"], np.nan)
    weak = eqx.tree_at(lambda x: x.engines[0].thrust_scale, tourer, np.asarray(0.7))
    result = js.fit(weak, log, [*TRUTH, "*.thrust_scale"])
    assert result.converged
    known = TRUTH | {"engines.engine.thrust_scale": 1, "delay.vanes": 0.1, "scale.alpha_rad": 0.75}
    for name, truth in (known | {"servo_gain.rudder": 0.9}).items():
        estimate, low, high = (result.parameters | result.nuisances)[name]
        assert abs(estimate - truth) < high - low < 0.3 * abs(truth), name
    assert result.wind["wind_north_m_s"]["mean"] == pytest.approx(5, abs=1)
    assert result.prediction.r_squared["r_rad_s"] > 0.95
    # The aircraft remembers its servos, so that a later check sees the true commands.
    command = check_log(js.load_log(tourer, log), result.aircraft).stretches[0]["rudder_cmd_rad"]
    assert np.std(command - logs[0]["rudder_cmd_rad"]) < 0.002


def test_what_is_fixed_stays_and_nonsense_is_named(tourer, logs, cli):
    log = {name: x for name, x in logs[0].items() if not name.endswith(("rudder_rad", "_s2"))}
    pd.DataFrame(log | {"rudder_cmd_rad": -log["rudder_cmd_rad"]}).to_csv("a.csv", index=False)
    fixed = "delay.vanes=0.002,scale.*,wind_up_m_s=0.2,noise.p_rad_s=0.004,Cl.p=-0.5"
    arguments = ["--free", "C[Yn].*", "--fix", fixed, "--test", "a.csv", "--out", "new.yaml"]
    ran = cli("fit", "a.csv", "--aircraft", "tourer", *arguments)
    rows = {line.split()[0]: line.split()[1:] for line in ran.out.splitlines() if line.strip()}
    assert rows["delay.vanes"][:2] == ["0.002", "fixed"] and "scale.alpha_rad" not in rows
    assert rows["wind_up_m_s"] == ["0.20", "0.00"] and rows["noise.p_rad_s"][0] == "0.004"
    assert "Cn.rudder has changed sign" in ran.out
    assert "Predicting data that was also fitted" in ran.out
    assert js.load_aircraft("new.yaml").aerodynamics.gains["Cl.p"] == -0.5


def test_an_autopilots_file_gives_the_fit_of_its_csv(tourer, logs, tmp_path):
    roll = logs[0]["aileron_left_cmd_rad"], logs[0]["aileron_right_cmd_rad"]
    left, right = (-x / np.radians(20) for x in roll)
    up, yaw = (-logs[0][f"{x}_cmd_rad"] / np.radians(25) for x in ("elevator", "rudder"))
    px4 = [
        (1, (-0.5, 0, 0), left),
        (2, (0.5, 0, 0), right),
        (3, (0, 1, 0), up),
        (4, (0, 0, 1), yaw),
    ]
    ardupilot = [(24, 1, -left), (25, 0, right), (19, 0, up), (21, 1, yaw)]
    (tmp_path / "a.ulg").write_bytes(as_px4(logs[0], px4))
    (tmp_path / "a.bin").write_bytes(as_ardupilot(logs[0], ardupilot))
    files = [js.load_log(tourer, tmp_path / name) for name in ("a.ulg", "a.bin")]
    table = {name: logs[0][name] for name in files[0]}
    plain, *others = (js.fit(tourer, x, list(TRUTH), test=[]).parameters for x in (table, *files))
    for name, (estimate, low, high) in plain.items():
        for other in others:
            assert abs(other[name].estimate - estimate) < 0.02 * (high - low), name


def test_a_long_log_is_fitted_in_parts_to_the_same_answer(tourer, logs, monkeypatch):
    whole = js.fit(tourer, logs[:2], list(TRUTH), test=[]).parameters
    monkeypatch.setattr("jaxsim.estimate.fitting._MOST_NODES", 1100)
    parted = js.fit(tourer, logs[:2], list(TRUTH), test=[])
    assert parted.converged
    for name, (estimate, low, high) in whole.items():
        found = parted.parameters[name]
        assert abs(found.estimate - estimate) < 0.3 * (high - low), name
        assert found.high - found.low == pytest.approx(high - low, rel=0.35), name


def test_a_fit_that_can_take_no_step_is_not_called_converged(tourer, logs, monkeypatch):
    monkeypatch.setattr("jaxsim.estimate.solver._FIRST_REACH", 1e-4)
    assert not js.fit(tourer, logs[0], list(TRUTH), test=[]).converged


def test_a_term_named_lag_is_a_term():
    content = bundled("tourer")
    content["coefficients"]["Cm"]["lag"] = {"gain": -5, "times": ["q"]}
    (term,) = choose(make_subject(js.load_aircraft(content)), "Cm.lag")
    assert (term.start, term.low, term.high, term.unit) == (-5, -np.inf, np.inf, "")


def test_a_sketch_is_corrected_to_the_aircraft_that_flew(cli):
    sketch = {key: x for key, x in bundled("trainer").items() if key != "wheels"}
    truth = js.load_aircraft(sketch | {"corrections": {"Cl": {"p": 0.2}, "Cm": {"q": -8}}})
    point = js.trim(truth, airspeed=40.0, altitude=1000.0)
    inputs = js.make_inputs(truth, [{"type": "multisine", "amplitude": 0.03}], steps=STEPS)
    flight = js.rollout(truth, point.state, point.controls, steps=STEPS, excitation=inputs)
    pd.DataFrame(js.measure(truth, flight, jax.random.key(0))).to_csv("a.csv", index=False)
    Path("sketch.json").write_text(json.dumps(sketch))
    result = json.loads(
        cli("fit", "a.csv", "--aircraft", "sketch.json", "--out", "b.yaml", "--json").out
    )
    gains = js.load_aircraft("b.yaml").components["corrections"].gains
    for name, added in {"Cl.p": 0.2, "Cm.q": -8, "Cn.beta": 0}.items():
        found = result["parameters"][name]
        assert found["estimate"] - found["start"] == pytest.approx(float(gains[name]), abs=1e-5)
        assert abs(gains[name] - added) < found["high"] - found["low"] < 0.3 * abs(found["start"])
    assert result["score"]["p_rad_s"]["r_squared"] > 0.98


def test_every_device_gives_what_one_does(tourer, logs):
    check = check_log(js.load_log(tourer, logs[0]), tourer)
    problem = make_problem(make_request(tourer, None, "Cl.p", None), [check])
    estimator = Estimator(problem.unknowns(), Record(problem.pieces))
    model = estimator.unknowns.model
    nodes = estimator.nodes(estimator.start(estimator.noise.for_still_air()))
    directions = np.eye(10, nodes.state.shape[1] + 6 + len(model.numbers))

    def slopes(nodes):
        return np.concatenate([x for *_, x in model.linearise(model.numbers, nodes, directions)])

    assert next(model.linearise(model.numbers, nodes, directions))[0].stop == 2 * 256
    # The second device's nodes, alone, go to the first.
    alone = slopes(jax.tree.map(lambda x: x[256:512], nodes))
    np.testing.assert_array_equal(alone, slopes(nodes)[256:512])


def test_optax_reaches_the_same_fit(tourer, logs):
    plain, adam = (
        js.fit(tourer, logs[0], list(TRUTH), test=[], optimizer=each, optimizer_steps=10).parameters
        for each in (None, optax.adam(0.03))
    )
    for name, found in plain.items():
        assert abs(adam[name].estimate - found.estimate) < 0.2 * (found.high - found.low)


def test_a_designed_input_narrows_the_intervals_within_its_limits(tourer, point, flown):
    free = ["Cl.r", "Cn.p", "Cn.aileron", "Cm.q"]
    design = js.design_inputs(tourer, point, free=free, amplitude=0.02, load=0.3, period=10)
    usual = js.make_inputs(tourer, [{"type": "multisine", "amplitude": 0.02}], steps=STEPS)
    designed = design.excitation(STEPS)
    before, after = (flown(tourer, each) for each in (usual, designed))
    assert max(np.abs(x).max() for x in designed.surfaces.values()) <= 0.02
    assert np.abs(after["az_m_s2"] - after["az_m_s2"][0]).max() < 0.3 * 9.81 + 0.3
    known = ["delay.*", "scale.*", "servo_gain.*", "rigging.*", "trim_drift"]
    spreads = [
        np.sqrt(np.diag(js.fit(tourer, log, free, fix=known, test=[]).covariance))
        for log in (before, after)
    ]
    assert np.exp(np.log(spreads[1] / spreads[0]).mean()) < 0.7
    ratio = spreads[1] * np.sqrt(2) / [design.spread[name] for name in free]  # two periods
    assert (ratio > 0.5).all() and (ratio < 2).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--free", "Cl.p", "--fix", "Cl.*"], "nothing is left free"),
        (["--fix", "delay.vane=0.1"], "did you mean 'delay.vanes'"),
        (["--fix", "scale.alpha_rad=0"], "cannot be fixed at 0"),
        (["--free", "Cl.pp"], "did you mean 'Cl.p'"),
        (["--free", "reference.area", "--out", "new.yaml"], "no place of its own"),
        (["--free", "Cl.p", "--out", "missing/new.yaml"], "cannot be written"),
        (["--free", "Cl.p", "--start", 50], "the log runs from 0 to 20 s"),
        (["--free", "Cl.p", "--optimizer", "newton"], "unknown optimizer"),
    ],
)
def test_a_bad_request_writes_nothing(logs, cli, tmp_path, arguments, message):
    pd.DataFrame(logs[0]).to_csv("a.csv", index=False)
    ran = cli("fit", "a.csv", "--aircraft", "tourer", *arguments)
    assert ran.status == 2
    assert message in ran.err
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


def test_a_file_with_keys_in_capitals_takes_its_fitted_numbers(tmp_path):
    content = {key.upper(): value for key, value in bundled("tourer").items()}
    content["INERTIA"] = {key.upper(): value for key, value in content["INERTIA"].items()}
    content["SURFACES"]["rudder"]["Lag"] = content["SURFACES"]["rudder"].pop("lag", 0.05)
    (tmp_path / "loud.json").write_text(json.dumps(content))
    fitted = js.load_aircraft(with_values(tmp_path / "loud.json", TRUTH, area=16.0))
    found = numbers(fitted)
    np.testing.assert_allclose([*found[:4], found[4][1, 1], found[5]], list(TRUTH.values()))
