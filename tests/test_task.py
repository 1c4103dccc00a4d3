"""The recovery task, its Gymnasium environments, and the policy that ships."""

import json

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

import jaxsim as js
import jaxsim.envs
from jaxsim import learn
from tests.helpers import failure_event, loss_event, short_task

STILL = np.zeros(5, np.float32)


@pytest.fixture(scope="module")
def task():
    return short_task()


@pytest.fixture(scope="module")
def env(task):
    return gymnasium.make("jaxsim/Recover-v0", task=task)


def test_gymnasiums_checker_passes(env):
    check_env(env.unwrapped, skip_render_check=True)


def test_an_episode_is_the_flight_that_rollout_flies(tourer, task, env):
    env.reset(seed=3)
    first = env.unwrapped.episode
    action = np.array([0.1, 0.05, -0.05, 0.02, 0.2], np.float32)
    infos = [env.step(action)[-1] for _ in range(10)]
    assert first.case.turbulent

    angle = first.case.damages.jam_position[1].sum()
    flight = js.rollout(
        tourer,
        first.state._replace(time=1e-30),  # not 0, so that it too starts in still air
        task.cockpit.controls(first.proposed, action.astype(float)),
        events=js.make_events(
            tourer, [failure_event(0.195, "rudder", "jam", jam_position_rad=angle)]
        ),
        environment=task.environment(first.case),
        steps=50,
    )
    np.testing.assert_allclose(
        jax.tree.leaves(env.unwrapped.episode.state), jax.tree.leaves(flight.state), atol=1e-9
    )
    altitude, airspeed, heading = first.case.target
    errors = [
        (flight["altitude_m"][-1] - altitude) / 20,
        (flight["airspeed_m_s"][-1] - airspeed) / 5,
        (flight["yaw_rad"][-1] - heading) / 0.05,
    ]
    assert infos[-1]["tracking_error"] == pytest.approx(np.linalg.norm(errors), rel=1e-5)


def test_observations_carry_the_typical_noise_and_the_damage_only_once_it_struck(task, env):
    names, misses, efficiencies = task.observation_names, [], []
    for seed in range(40):
        env.reset(seed=seed)
        seen = np.sinh([env.step(STILL)[0] for _ in range(10)])
        misses.append(0.05 * seen[-1, names.index("q_rad_s")] - env.unwrapped.episode.state.rates.y)
        efficiencies.append(seen[:, names.index("efficiency_loss_3")])
    assert np.std(misses) == pytest.approx(0.002, rel=0.3)
    np.testing.assert_allclose(efficiencies, np.tile([0] * 3 + [1] * 7, (40, 1)), atol=1e-6)


def test_a_vector_resets_on_the_step_after_an_ending_with_new_damage(task):
    envs = gymnasium.make_vec("jaxsim/Recover-v0", 3, task=task)
    assert envs.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP
    actions, jam_column = np.tile(STILL, (3, 1)), task.observation_names.index("jam_position_3")

    def fly(steps, poisoned):
        envs.reset(seed=0)
        return [
            envs.step(np.where((step == poisoned) & (np.arange(3) == 1)[:, None], np.nan, actions))
            for step in range(steps)
        ]

    clean = fly(10, poisoned=-1)
    seen, rewards, terminated, truncated, _ = map(np.array, zip(*fly(21, 2), strict=True))
    assert np.isfinite(seen).all()
    assert np.argwhere(terminated).tolist() == [[2, 1]]
    assert np.argwhere(truncated).tolist() == [[9, 0], [9, 2], [13, 1], [20, 0], [20, 2]]
    np.testing.assert_array_equal(seen[9, ::2], clean[9][0][::2])
    # The ending's own observation shows the jam; the next is a new episode's, with no reward.
    assert seen[9, 0, jam_column] > 0 == seen[10, 0, jam_column] == rewards[10, 0] == rewards[2, 1]
    assert 0 < seen[20, 0, jam_column] != seen[9, 0, jam_column]
    with pytest.raises(js.InputError, match=r"shape \(3, 5\)"):
        envs.step(STILL)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"airspeed": (60, 50)}, "least and the most"),
        ({"interval": 0.025}, "whole number of steps"),
        ({"base": "autopilt"}, "did you mean 'autopilot'"),
        ({"airspeed": (5, 60), "altitude": 1000}, "cannot fly level at 5 m/s"),
    ],
)
def test_a_task_that_cannot_be_flown_is_refused(tourer, options, message):
    with pytest.raises(js.InputError, match=message):
        learn.make_task(tourer, **options)


def test_the_shipped_policy_beats_the_autopilot(cli):
    pilots = json.loads(cli("evaluate", "--cases", 32, "--json").out)["pilots"]
    policy, autopilot = pilots["recovery"], pilots["autopilot"]
    assert policy["survived_where_trim_exists"] >= autopilot["survived_where_trim_exists"] > 0.9
    for air in ("calm", "turbulent"):
        assert policy[f"median_error_{air}"] < 0.7 * autopilot[f"median_error_{air}"]


def test_the_shipped_policy_flies_a_scenario_for_longer_than_it_trained():
    start = {"airspeed": 150, "altitude": 3000, "heading_deg": 180}
    scenario = {"aircraft": "f16", "start": start, "duration": 120, "pilot": "recovery"}
    flight = js.load_scenario(scenario | {"events": [loss_event(5, "left_tip", 1.0)]}).fly()
    assert flight.status == js.Status.FLYING
    assert np.abs(flight["altitude_m"] - 3000).max() < 2
    assert np.abs(flight["airspeed_m_s"] - 150).max() < 0.5
    with pytest.raises(js.InputError, match="between 130 and 220, not 300: the policy was trained"):
        js.load_scenario(scenario | {"start": start | {"airspeed": 300}})
