"""Files that the release at commit d22c29d saved or read, and what it made of them."""

import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import jaxsim as js
from jaxsim import learn

FOLDER = Path(__file__).parent / "data" / "released"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.fixture(scope="module")
def twin():
    return js.load_aircraft(FOLDER / "twin.yaml")


def assert_ends_as(channels, expected):
    assert {name: float(channels[name][-1]) for name in expected} == approx(expected, 1e-5, 1e-8)


def test_an_aircraft_and_a_fitted_one_open_whole():
    drone, expected = js.load_aircraft(FOLDER / "drone.yaml"), EXPECTED["drone"]
    assert [*drone.sections.names] == expected["sections"]
    assert [*drone.surface_names] == expected["surfaces"]
    np.testing.assert_allclose(drone.sections.mass, expected["masses"], atol=1e-8)
    np.testing.assert_allclose(drone.sections.area, expected["areas"], atol=1e-8)
    fitted = js.load_aircraft(FOLDER / "fitted.yaml")
    numbers = {"mass": float(fitted.mass), "Cl.p": float(fitted.aerodynamics.gains["Cl.p"])}
    assert numbers == approx(EXPECTED["fitted"])


def test_a_scenario_flies_the_same():
    assert_ends_as(js.load_scenario(FOLDER / "scenario.yaml").fly(), EXPECTED["scenario"])


def test_a_log_reads_the_same_through_its_mapping(twin):
    log = js.load_log(twin, FOLDER / "log.csv", FOLDER / "mapping.yaml")
    assert "beta_rad" not in log
    assert_ends_as(log, EXPECTED["log"])


def test_a_policy_for_a_twin_with_one_throttle_flies_the_same(twin):
    point = js.trim(twin, 50.0, 1000.0)
    pilot = learn.load_policy(FOLDER / "policy.json").pilot(twin, point)
    assert_ends_as(js.rollout(twin, point.state, pilot, steps=100), EXPECTED["policy"])
