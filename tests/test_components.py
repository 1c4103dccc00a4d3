"""Users' own physics, in every interface."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from pytest import approx

import jaxsim as js
from jaxsim import learn
from tests.helpers import body, slope

G = 9.80665


class Chute(js.Component):
    drag: float
    lag: float = 0.5

    states = (js.Variable("chute_open", low=0.0, high=1.0),)
    inputs = (js.Variable("chute_cmd", low=0.0, high=1.0),)

    def rates(self, now):
        return {"chute_open": (now["chute_cmd"] - now["chute_open"]) / self.lag}

    def coefficients(self, now):
        return {"CD": self.drag * now["chute_open"]}


class Residual(js.Component):
    network: eqx.nn.MLP

    def coefficients(self, now):
        return {"Cm": 0.02 * self.network(jnp.array([10 * now["alpha_rad"], now["q_rad_s"]]))}


@pytest.fixture(scope="module")
def extended(tourer):
    network = eqx.nn.MLP(2, "scalar", 3, 1, jnp.tanh, key=jax.random.key(0))
    return js.with_components(tourer, chute=Chute(0.02), residual=Residual(network))


@pytest.fixture(scope="module")
def cruise(extended):
    return js.trim(extended, 50.0, 1000.0, inputs={"chute_cmd": 0.5})


def test_a_chute_opens_with_its_lag_and_brings_the_terminal_speed():
    stone = js.with_components(body(2.0, {"xx": 1, "yy": 1, "zz": 1}), chute=Chute(0.8))

    def fall(aircraft):
        return js.rollout(
            aircraft,
            js.make_state(stone, airspeed=0.0, altitude=1000.0),
            js.make_controls(stone, inputs={"chute_cmd": 1.0}),
            environment=js.make_environment(density=1.0),
            steps=1000,
        )

    flight = fall(stone)
    np.testing.assert_allclose(flight["chute_open"], 1 - np.exp(-2 * flight["time_s"]), atol=1e-7)
    terminal = np.sqrt(2 * 2.0 * G / 0.8)
    assert flight["airspeed_m_s"][-1] == approx(terminal)
    gradient = jax.grad(lambda aircraft: fall(aircraft)["airspeed_m_s"][-1])(stone)
    assert gradient.components["chute"].drag == approx(-terminal / (2 * 0.8), rel=1e-5)


def test_trim_settles_its_state_and_pays_its_drag(extended, cruise):
    closed = js.trim(extended, 50.0, 1000.0, inputs={"chute_cmd": 0.0})
    assert cruise.converged and cruise.state.components["chute_open"] == approx(0.5)
    thrust = [js.observe(extended, point.state)["thrust_N"] for point in (cruise, closed)]
    drag = 0.5 * js.atmosphere(1000.0).density * 50**2 * extended.reference.area * 0.01
    assert thrust[0] - thrust[1] == approx(float(drag), rel=0.01)


def test_linear_models_and_coefficients_have_it(tourer, extended, cruise):
    model = js.linearize(extended, cruise)
    state, command = model.states.index("chute_open"), model.inputs.index("chute_cmd")
    assert (model.A[state, state], model.B[state, command]) == approx((-2, 2))
    pressure = 0.5 * js.atmosphere(1000.0).density * 50**2
    assert model.A[0, state] == approx(-pressure * tourer.reference.area * 0.02 / tourer.mass)

    alpha = np.array([0.0, 0.1])
    plain, more = (js.coefficients(x, airspeed=50.0, alpha=alpha) for x in (tourer, extended))
    network = extended.components["residual"].network
    added = [0.02 * network(jnp.array([10 * a, 0])) for a in alpha]
    np.testing.assert_allclose(more.Cm - plain.Cm, added)


def test_a_batch_varies_its_parameters_and_the_autopilot_flies_it(extended, cruise):
    drags = np.array([0.02, 0.04, 0.0])
    fleet = eqx.tree_at(lambda aircraft: aircraft.components["chute"].drag, extended, drags)
    pilot = js.make_autopilot(extended, cruise)
    flights = js.rollout_batch(fleet, cruise.state, pilot, steps=4000, save_every=4000)
    assert np.asarray(flights["airspeed_m_s"])[:, -1] == approx(50, abs=0.05)
    same, more, less = np.asarray(flights["thrust_N"])[:, -1]
    assert more - same == approx(same - less, rel=0.02) and more > same + 100


def test_a_policy_sees_its_states_moves_its_inputs_and_is_saved(extended, tmp_path):
    task = learn.make_task(extended, airspeed=50, altitude=1000, duration=0.5, base="hands_off")
    assert "chute_open" in task.observation_names
    assert task.cockpit.action_names[-1] == "chute_cmd"
    policy = learn.train(task, updates=2, fleet=2, window=4, width=4).policy
    assert np.abs(policy.network.decoder.weight).max() > 0
    learn.save_policy(tmp_path / "p.json", policy)
    loaded = learn.load_policy(tmp_path / "p.json")
    assert loaded.cockpit == policy.cockpit
    with pytest.raises(js.InputError, match="differs in its components"):
        loaded.require_fit(js.with_components(extended, chute=None))


def test_fit_finds_its_parameter(tourer):
    truth = js.with_components(tourer, chute=Chute(0.03))
    point = js.trim(truth, 50.0, 1000.0)
    pulse = {"type": "pulse", "control": "chute_cmd", "amplitude": 1, "time": 2, "width": 4}
    inputs = js.make_inputs(truth, [pulse, {"type": "multisine"}], steps=1000)
    flight = js.rollout(truth, point.state, point.controls, excitation=inputs, steps=1000)
    log = js.measure(truth, flight, jax.random.key(0))
    fitted = js.fit(js.with_components(tourer, chute=Chute(0.01)), log, free=["chute.drag"])
    assert fitted.aircraft.components["chute"].drag == approx(0.03, rel=0.03)


def test_a_term_in_the_rate_of_the_angle_of_attack_acts_as_added_mass():
    # Falling flat at speed u: m·ẇ = m·g + q̄·S·CZ_α̇·(c/2V)·ẇ/u, while w is 0.
    def sinking(gain):
        plate = body(2.0, {"xx": 1, "yy": 1, "zz": 1}, coefficients={"CZ": {"alpha_dot": -1.0}})
        plate = eqx.tree_at(lambda x: x.aerodynamics.gains["CZ.alpha_dot"], plate, gain)
        start = js.make_state(plate, airspeed=30.0, altitude=100.0)
        return js.observe(plate, start, environment=js.make_environment(density=1.0))["az_m_s2"] + G

    assert sinking(-4.0) == approx(G * 2 / (2 + 4 / 4), rel=1e-5)
    assert jax.grad(sinking)(-4.0) == approx(slope(sinking, -4.0))


def component(**members):
    return type("Own", (js.Component,), members)()


class Labelled(js.Component):
    label: str


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (lambda now: 0.0, "subclass of js.Component"),
        (Labelled("a"), "label is not a number.*static"),
        (Chute(float("nan")), "drag must be finite"),
        (component(states=js.Variable("x")), "states must be a list"),
        (component(states=(js.Variable("x", low=1.0),)), "initial x must be"),
        (component(states=(js.Variable("x"),)), "one for each state"),
        (component(outputs=lambda self, now: {"mach": 1.0}), "'mach' is taken"),
        (component(outputs=lambda self, now: {"=A1": 1.0}), "starts with a letter"),
        (component(outputs=lambda self, now: {"x": jnp.ones(1)}), "single numbers"),
        (component(coefficients=lambda self, now: {"cd": 1.0}), "did you mean 'CD'"),
        (component(coefficients=lambda self, now: {"CD": now["alpha"]}), "mean 'alpha_rad'"),
        (component(loads=lambda self, now: (1.0, 0.0, 0.0)), "a force and a moment"),
    ],
)
def test_a_faulty_component_is_refused_by_name(tourer, given, message):
    with pytest.raises(js.InputError, match=message):
        js.with_components(tourer, own=given)
