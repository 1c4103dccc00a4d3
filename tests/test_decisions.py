"""From a diagnosis to a trim, a flight, an approach speed and a training task."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxsim as js
from jaxsim import learn
from jaxsim.pictures.envelope import stability_class

FAULTS = {"left_wing": 0.1, "fin.jam": 0.01, "engine.thrust": 0.8}
POINT = ("trainer", "--airspeed", 40, "--altitude", 100, "--json")


def write(faults=FAULTS, **more):
    content = {"verdict": "damaged", "explanations": [{"faults": faults, "probability": 1}]}
    Path("diagnosis.json").write_text(json.dumps(content | more))
    return "--damage", "diagnosis.json"


def test_a_trim_takes_the_damage_and_any_more(cli):
    stated = ("--jam", "fin=0.01", "--thrust", "engine=0.8")
    diagnosed = json.loads(cli("trim", *POINT, *write(), "--loss", "left_wing=0.05").out)
    typed = json.loads(cli("trim", *POINT, *stated, "--loss", "left_wing=0.145").out)
    assert diagnosed["converged"] and diagnosed["fin_rad"] == pytest.approx(0.01)
    for name in ("throttle", "left_wing_rad", "beta_rad"):
        assert diagnosed[name] == pytest.approx(typed[name], abs=1e-6)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"verdict": "unexplained", "doubts": ["ay grows"]}, "unexplained (ay grows)"),
        ({"faults": {"left_tip": 0.5}}, "unknown fault 'left_tip'"),
        ({"faults": {"left_wing": 50}}, "left_wing"),
        ({"explanations": []}, "explanations"),
    ],
)
def test_a_diagnosis_that_cannot_be_flown_is_refused(cli, content, message):
    ran = cli("modes", *POINT, *write(**content))
    assert ran.status == 2 and message in ran.err and "diagnosis.json" in ran.err


def test_a_scenario_starts_trimmed_with_the_damage(cli):
    write()
    start = {"airspeed": 40, "altitude": 100}
    scenario = js.load_scenario(
        {"aircraft": "trainer", "start": start, "duration": 1, "damage": "diagnosis.json"}
    )
    flight = scenario.fly()
    assert flight["mass_kg"][0] == pytest.approx(496)
    assert np.ptp(flight["roll_rad"]) < 1e-3 < abs(flight["left_wing_rad"][0])


def test_the_approach_speed_keeps_its_margins_over_the_uncertainty(trainer, cli):
    speeds = ("envelope", "trainer", "--altitude", 0, "--airspeeds", "15:45:7")

    def found(draws, *options):
        return json.loads(cli(*speeds, *write(draws=draws), "--json", *options).out)

    # The wings stall at CL = 5 × 15°, and the tail adds a little.
    stall = np.sqrt(2 * 500 * 9.81 / (1.225 * 16 * 5 * np.radians(15)))
    intact = found([{}] * 4, "--control-margin", 0)
    assert intact["approach_speed_m_s"] == pytest.approx(1.3 * stall, rel=0.07)
    unsure = [{}, {}, {"left_wing": 0.2}, {"left_wing": 0.5}]
    damaged = found(unsure, "--out", "speeds.csv", "--plot", "speeds.png")
    assert damaged["approach_speed_m_s"] > intact["approach_speed_m_s"] + 2
    assert found(unsure, "--confidence", 0.5)["approach_speed_m_s"] < damaged["approach_speed_m_s"]
    assert damaged["trim_probability"][0] == 0 and damaged["trim_probability"][-1] == 1
    assert damaged["trim_probability"][2] == 0.75
    worst = js.make_damage(trainer, {"left_wing": np.full(28, 0.5)})
    point = js.trim(trainer, np.full(28, damaged["approach_speed_m_s"]), 0.0, worst)
    assert point.converged[0] and point.margin[0] >= 0.25
    assert Path("speeds.png").stat().st_size > 10_000
    assert "Approach at" in cli(*speeds, *write(draws=unsure)).out


def test_a_mild_spiral_is_not_painted_as_a_divergence():
    doubling = np.array([-5.0, 60.0, 12.0, 5.0, 1.0])
    assert stability_class(np.log(2) / doubling).tolist() == [0, 1, 2, 3, 4]


def test_training_strikes_with_the_diagnosed_damage(trainer, cli):
    write(draws=[{"left_wing": 0.1}, {"fin.jam": 0.02, "ice": 0.5}])
    strike = learn.strike_from(js.load_diagnosis(trainer, "diagnosis.json").damages)
    events = jax.vmap(lambda key: strike(trainer, key))(jax.random.split(jax.random.key(0), 16))
    intact = js.make_damage(trainer)
    left = jax.vmap(lambda each: js.apply_events(intact, each))(events)
    assert np.unique(left.section_loss[:, 0]) == pytest.approx([0, 0.1])
    assert ((left.section_loss[:, 0] > 0) == (left.efficiency[:, 3] == 1)).all()
    assert events.time.min() >= 2 and events.time.max() <= 15
