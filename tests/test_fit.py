"""`fit` and `design_inputs`, on a light aircraft whose true numbers are known."""

import json

import equinox as eqx
import jax
import numpy as np
import optax
import pandas as pd
import pytest

import jaxsim as js
from jaxsim.estimate.estimator import Estimator, instrument_parameters, make_subject
from jaxsim.estimate.record import make_record
from jaxsim.files.fitted_file import with_values
from jaxsim.logs.log import make_log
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
    assert (tmp_path / "fit.png").stat().st_size > 10_000


def test_bounds_priors_and_what_the_log_cannot_show(tourer, logs):
    free = dict.fromkeys(TRUTH) | {
        "Cl.p": {"low": -0.48},
        "Cm.elevator": {"start": -0.96, "spread": 1e-5},
        "CD.one": {},
        "sections.fin.cd0": {},  # counts only once the fin is damaged
    }
    result = js.fit(tourer, logs[0], free)
    held = result.parameters["Cl.p"]
    assert held.estimate == held.low == -0.48 < held.high < -0.47
    assert result.parameters["Cm.elevator"].estimate == pytest.approx(-0.96, abs=1e-4)
    assert "sections.fin.cd0" in result.undetermined
    assert "Cn.beta" not in result.undetermined
    assert result.prediction.measured["time_s"][0] == pytest.approx(15.02)


def test_every_device_gives_what_one_does(tourer, logs):
    subject, record = make_subject(tourer), make_record(tourer, [make_log(tourer, logs[0])])
    estimator = Estimator(subject, record, instrument_parameters(subject, record))
    model, nodes = estimator.model, estimator.nodes(0.0)
    directions = np.eye(10, estimator.flight.shape[1] + 6 + len(model.numbers))

    def linearised(nodes):
        _, values, slopes = zip(*model.linearise(model.numbers, nodes, directions), strict=True)
        return np.concatenate(values), np.concatenate(slopes)

    values, slopes = linearised(nodes)
    assert next(model.linearise(model.numbers, nodes, directions))[0].stop == 2 * 256
    # The second device's nodes, alone, go to the first; and `fly` runs on one device only.
    alone = linearised(jax.tree.map(lambda x: x[256:512], nodes))[1]
    np.testing.assert_array_equal(alone, slopes[256:512])
    flown = model.fly(model.numbers, nodes, np.ones(len(values), bool))
    np.testing.assert_allclose(values[:, -flown.shape[1] :], flown, rtol=1e-5, atol=1e-5)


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
    spreads = [
        np.sqrt(np.diag(js.fit(tourer, log, free, test=[]).covariance)) for log in (before, after)
    ]
    assert np.exp(np.log(spreads[1] / spreads[0]).mean()) < 0.7
    ratio = spreads[1] * np.sqrt(2) / [design.spread[name] for name in free]  # two periods
    assert (ratio > 0.5).all() and (ratio < 2).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "nothing is free"),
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
