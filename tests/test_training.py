"""Training, checkpoints and policy files."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxsim import learn
from jaxsim.files.policy_file import RECOVERY

TASK = ("--aircraft", "tourer", "--airspeed", 50, 60, "--altitude", 1000, 1000, "--duration", 6)
SMALL = ("--base", "hands_off", "--updates", 200, "--fleet", 15, "--window", 20, "--width", 8)


def test_training_learns_and_resumes_to_the_same_policy(cli, monkeypatch):
    monkeypatch.setattr(learn, "_ACTIONS_BETWEEN_REPORTS", 15_000)
    unbroken = cli("train", *TASK, *SMALL, "--out", "whole.json", "--plot", "curve.png", "--json")
    costs = [row["cost"] for row in json.loads(unbroken.out)["curve"]]
    assert costs[-1] < 0.8 * max(costs)

    write, saved = learn.write_checkpoint, []

    def interrupting(path, mark, progress):
        write(path, mark, progress)
        saved.append(int(progress.updates))
        if len(saved) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(learn, "write_checkpoint", interrupting)
    command = ("train", *TASK, *SMALL, "--out", "parts.json")
    assert cli(*command).status == 130
    assert not Path("parts.json").exists()

    checkpoint = Path("parts.json.checkpoint")
    content = checkpoint.read_bytes()
    assert "other settings" in cli(*command, "--seed", 1).err
    checkpoint.write_bytes(content[:-100])
    assert "not a whole checkpoint" in cli(*command).err
    checkpoint.write_bytes(content)

    assert "Learning curve" in cli(*command).out
    assert saved == [50, 100, 150, 200]
    assert Path("parts.json").read_bytes() == Path("whole.json").read_bytes()
    assert sorted(path.name for path in Path().iterdir()) == [
        "curve.png",
        "parts.json",
        "whole.json",
    ]


def test_a_policy_is_saved_exactly_and_read_as_windows_saves_it(tmp_path):
    policy, path = learn.load_policy("recovery"), tmp_path / "моя policy.JSON"
    learn.save_policy(path, policy)
    assert path.read_bytes() == RECOVERY.read_bytes()
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    again = learn.load_policy(path)
    assert jax.tree.structure(again) == jax.tree.structure(policy)
    jax.tree.map(np.testing.assert_array_equal, again, policy)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2', "upgrade jaxsim"),
        ('"interval"', '"intervall"', "did you mean 'interval'"),
        ('"base": "autopilot"', '"base": "autopilot", "base": "own"', "given twice"),
        ('"base": "autopilot"', '"base": "own"', "load it in Python"),
        ('"bias": [', '"bias": [NaN, ', "encoder.bias[0]"),
        ('"bias": [', '"bias": [0.5, ', "encoder: needs"),
        ('"climb_m_s", "alpha_rad"', '"alpha_rad", "climb_m_s"', "observations"),
        ("]}\n}", "", "cut short"),
    ],
)
def test_a_faulty_policy_file_is_refused_by_name(cli, old, new, message):
    Path("faulty.json").write_text(RECOVERY.read_text().replace(old, new, 1))
    result = cli("evaluate", "faulty.json")
    assert result.status == 2
    assert "faulty.json" in result.err
    assert message in result.err


def test_a_policy_refuses_an_aircraft_that_it_does_not_fit(cli):
    result = cli("evaluate", "recovery", "--aircraft", "trainer")
    assert result.status == 2
    assert "trained on 'f16', and 'trainer' differs in its surfaces" in result.err
