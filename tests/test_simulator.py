"""A loop in plain Python flies what `rollout` flies."""

import jax
import numpy as np
import pytest
from pytest import approx

import jaxsim as js
from tests.helpers import failure_event, loss_event


def test_it_flies_as_a_pilot_at_the_same_rate_does_and_starts_again(trainer):
    state = js.make_state(trainer, airspeed=45.0, altitude=500.0, throttle=0.4)
    written = [loss_event(0.105, "left_wing", 0.2), failure_event(0.2, "fin", "jam")]
    sensors = {"gyro": {"bias": 0.01}}
    options = {
        "events": js.make_events(trainer, written),
        "environment": js.make_environment(turbulence="light", key=jax.random.key(0)),
        "sensors": sensors,
        "key": jax.random.key(1),
    }

    def pilot(seen, memory):
        stick = -2.0 * seen["roll_rad"] - 0.5 * seen["p_rad_s"]
        return js.make_controls(trainer, throttle=0.4, roll=stick, yaw=0.1), memory

    flight = js.rollout(trainer, state, pilot, steps=50, control_rate=50, **options)
    simulator = js.Simulator(trainer, state, steps=2, **options)
    for as_given in (lambda controls: controls, simulator.vector):
        seen = simulator.reset(state, events=options["events"])
        for _ in range(25):
            seen = simulator.step(as_given(pilot(seen, None)[0]))
        ours, theirs = ((x.state, x.damage) for x in (simulator, flight))
        for a, b in zip(*map(jax.tree.leaves, (ours, theirs)), strict=True):
            np.testing.assert_allclose(a, b, atol=1e-9)
    assert seen["time_s"] == approx(0.5) and type(seen["mass_kg"]) is float
    assert seen["p_rad_s"] == approx(float(flight["p_rad_s"][-1]) + 0.01, abs=0.006)

    for wrong in ([0.5], "full", np.zeros((1, 5))):
        with pytest.raises(js.InputError, match="one number for each of throttle, left_wing_cmd"):
            simulator.step(wrong)
    assert simulator.step(np.full(5, np.nan))["status"] == js.Status.NOT_FINITE
    assert simulator.channels["time_s"] == approx(0.5)
