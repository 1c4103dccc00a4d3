import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from pytest import approx

import jaxsim as js
from jaxsim.flight import loop
from tests.helpers import is_finite, loss_event, slope


def score(flight):
    return (
        (flight["roll_rad"] ** 2).mean()
        + flight["altitude_m"][..., -1].sum() / 100
        + flight["az_m_s2"][..., -1].sum()
    )


@pytest.fixture(scope="module")
def f16_flight(f16):
    """A loss and its gradient in everything: the aircraft, the start, the controls, an event."""

    @jax.jit
    @jax.value_and_grad
    def flown(given):
        aircraft = given["aircraft"]
        start = js.make_state(aircraft, altitude=3100.0, **given["start"])
        events = js.make_events(aircraft, [loss_event(given["time"], "left_mid", given["size"])])
        damage = js.make_damage(aircraft, {"stab_right": given["damage"]})
        controls = js.make_controls(aircraft, **given["controls"])
        return score(js.rollout(aircraft, start, controls, damage=damage, events=events, steps=150))

    return flown, {
        "aircraft": f16,
        "start": {"airspeed": 150.0, "alpha": 0.06, "beta": 0.01, "pitch": 0.05},
        "controls": {"throttle": 0.3, "pitch": np.linspace(0.05, 0.1, 150), "roll": 0.02},
        "time": 0.503,
        "size": 0.4,
        "damage": 0.2,
    }


PARTS = {
    "event time": lambda g: g["time"],
    "event size": lambda g: g["size"],
    "damage": lambda g: g["damage"],
    "start": lambda g: g["start"],
    "controls": lambda g: g["controls"],
    "mass": lambda g: g["aircraft"].mass,
    "inertia": lambda g: g["aircraft"].inertia,
    "sections": lambda g: g["aircraft"].sections,
    "gains": lambda g: g["aircraft"].aerodynamics.gains,
    "tables": lambda g: g["aircraft"].aerodynamics.tables,
    "actuators": lambda g: g["aircraft"].surfaces,
    "engine": lambda g: g["aircraft"].engines,
}


@pytest.mark.parametrize("name", PARTS)
def test_gradients_match_finite_differences(f16_flight, name):
    (flown, given), part, random = f16_flight, PARTS[name], np.random.default_rng(0)
    direction = jax.tree.map(
        lambda x: np.asarray(x) * random.uniform(0.5, 1.5, np.shape(x)), part(given)
    )

    def moved(amount):
        changed = jax.tree.map(
            lambda x, d: (
                type(x)(x + amount * d) if isinstance(x, float) else np.asarray(x) + amount * d
            ),
            part(given),
            direction,
        )
        return flown(eqx.tree_at(part, given, changed))[0]

    products = jax.tree.map(np.vdot, jax.device_get(part(flown(given)[1])), direction)
    assert sum(jax.tree.leaves(products)) == approx(slope(moved, step=1e-7), rel=1e-4)
    assert sum(jax.tree.leaves(products)) != 0


def test_the_gradient_in_time_is_right_on_the_edge_of_a_step(f16_flight):
    flown, given = f16_flight
    differenced = slope(lambda time: flown(given | {"time": time})[0], at=0.5, step=1e-5)
    assert flown(given | {"time": 0.5})[1]["time"] == approx(differenced, rel=1e-4)


@pytest.mark.parametrize(
    "start",
    [
        {"airspeed": 0.0},
        {"pitch": np.pi / 2},
        {"alpha": np.pi / 2, "beta": np.pi / 6},
        {"alpha": 0.0, "beta": 0.0},
        {"beta": np.pi / 2},
    ],
)
@pytest.mark.parametrize("size", [0.0, 1.0])
def test_gradients_are_finite_at_singular_points(f16_flight, start, size):
    flown, given = f16_flight
    assert is_finite(flown(given | {"start": given["start"] | start, "size": size, "damage": size}))


@pytest.fixture(scope="module")
def trainer_batch():
    """In float32: gradients in each aircraft's own numbers and in a mass that they share."""
    with jax.enable_x64(False):
        trainer = js.load_aircraft("trainer")

    @jax.jit
    @jax.grad
    def gradient(given):
        aircraft = eqx.tree_at(lambda a: a.mass, trainer, given["mass"])
        start = js.make_state(
            aircraft, airspeed=given["airspeed"], altitude=given["altitude"], pitch=-0.3
        )
        events = js.make_events(aircraft, [loss_event(given["time"], "left_wing", 0.2)])
        controls = js.make_controls(aircraft, pitch=given["stick"])
        flights = js.rollout_batch(
            aircraft, start, controls, events=events, steps=100, save_every=50
        )
        return (flights["roll_rad"][:, -1] * given["weight"]).sum()

    def of(**changes):
        given = {
            "mass": 500.0,
            "airspeed": [44] * 4,
            "altitude": [300] * 4,
            "time": [0.3] * 4,
            "stick": [0] * 4,
            "weight": [1, 0, 0, 0],
        }
        with jax.enable_x64(False):
            return jax.device_get(
                gradient({k: np.array(v, np.float32) for k, v in (given | changes).items()})
            )

    return of


def test_finished_aircraft_leave_the_others_gradients_alone(trainer_batch):
    alone = trainer_batch()
    troubled = trainer_batch(
        altitude=[300, 5, 300, 300], stick=[0, 0, np.nan, 0], airspeed=[44, 44, 44, 4900]
    )
    assert is_finite(troubled)
    assert troubled["mass"] == alone["mass"] != 0
    assert troubled["time"][0] == alone["time"][0] != 0
    assert is_finite(
        trainer_batch(altitude=[0, 5, 300, 300], airspeed=[44, 44, 0, np.inf], weight=[1] * 4)
    )


def test_event_time_gradients_under_vmap_in_both_modes(tourer):
    start, controls = js.make_state(tourer, airspeed=55, altitude=1000), js.make_controls(tourer)

    def bank(time):
        events = js.make_events(
            tourer, [loss_event(time, "left_wing_3", 0.5), loss_event(0.35, "fin", 0.5)]
        )
        return js.rollout(tourer, start, controls, events=events, steps=100, save_every=100)[
            "roll_rad"
        ][-1]

    times = np.array([0.1, 0.2345, 0.7])
    forward = jax.jit(lambda t: jax.jvp(jax.vmap(bank), (t,), (jnp.ones(3),)))
    differenced = slope(lambda shift: forward(times + shift)[0], step=1e-5)
    np.testing.assert_allclose(forward(times)[1], differenced, rtol=1e-4)
    np.testing.assert_allclose(jax.jit(jax.vmap(jax.grad(bank)))(times), differenced, rtol=1e-4)


def test_grad_takes_a_whole_state_damage_and_schedule(tourer):
    @jax.jit
    @jax.grad
    def after_a_step(given):
        state, damage, events = given
        return js.step(
            tourer, state, js.make_controls(tourer), damage=damage, events=events
        ).state.position.x

    start = js.make_state(tourer, airspeed=55, altitude=1000)
    found = after_a_step(
        (start, js.make_damage(tourer), js.make_events(tourer, [loss_event(0.005, "fin", 1)]))
    )
    assert (found[0].position.x, found[0].velocity.x) == approx((1, 0.01), rel=1e-3)
    assert is_finite(found)


@pytest.mark.optimised
def test_the_gradient_of_60_000_steps_needs_far_less_than_a_gigabyte(f16, level):
    def climb(size):
        events = js.make_events(
            f16, [loss_event(1, "left_tip", size), loss_event(1, "right_tip", size)]
        )
        return js.rollout(f16, level.state, level.controls, events=events, steps=60_000)[
            "altitude_m"
        ].mean()

    program = jax.jit(jax.grad(climb)).lower(0.1).compile()
    assert program.memory_analysis().temp_size_in_bytes < 0.2e9
    assert np.isfinite(program(0.1))


def test_nested_checkpoints_save_memory_and_change_nothing(tourer, monkeypatch):
    start = js.make_state(tourer, airspeed=55, altitude=3000)

    def compiled(steps):
        def end(stick):
            flight = js.rollout(
                tourer, start, js.make_controls(tourer, pitch=stick), steps=steps, save_every=1000
            )
            return flight["altitude_m"][1:5].sum()

        return jax.jit(jax.value_and_grad(end)).lower(0.02).compile()

    flat = compiled(10_000)
    monkeypatch.setattr(loop, "_MOST_STATES_KEPT", 100)
    nested = compiled(10_001)
    np.testing.assert_allclose(nested(0.02), flat(0.02), rtol=1e-9)
    assert (
        nested.memory_analysis().temp_size_in_bytes < flat.memory_analysis().temp_size_in_bytes / 4
    )
