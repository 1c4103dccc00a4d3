"""Several devices, and a GPU. experiments/distributed.py tries several processes."""

import re

import jax
import numpy as np
import pytest

import jaxsim as js
from tests.helpers import loss_event


def test_a_jit_can_close_over_the_keys_of_a_batch(tourer):
    keys = jax.random.split(jax.random.key(0), 1024)
    state = js.make_state(tourer, airspeed=55.0, altitude=1000.0)

    @jax.jit
    def roll_rates(throttle):
        air = js.make_environment(turbulence="light", key=keys)
        controls = js.make_controls(tourer, throttle=throttle)
        flights = js.rollout_batch(
            tourer,
            state,
            controls,
            environment=air,
            steps=1,
            integrator="euler",
            channels=["p_rad_s"],
        )
        return flights["p_rad_s"][:, -1]

    first, again = roll_rates(np.ones(1024)), roll_rates(np.ones(1024))
    assert len(np.unique(first)) == 1024
    np.testing.assert_array_equal(first, again)


@pytest.mark.parametrize("name", ["f16", "trainer"])
def test_a_gpu_gets_the_whole_batch_in_float32_with_nothing_meant_for_a_cpu(name, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(jax, "device_count", lambda: 1)
    with jax.enable_x64(False):
        aircraft = js.load_aircraft(name)

        def flights(loss):
            return js.rollout_batch(
                aircraft,
                js.make_state(aircraft, airspeed=100.0, altitude=1000.0),
                js.make_controls(aircraft),
                events=js.make_events(aircraft, [loss_event(1, aircraft.sections.names[0], loss)]),
                environment=js.make_environment(turbulence="light", key=jax.random.key(0)),
                steps=1000,
                save_every=1000,
            )

        traced = jax.jit(flights).trace(jax.ShapeDtypeStruct((1_000_000,), np.float32))
        program = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert "tensor<1000000xf32>" in program
    assert not re.search(r"f64|dot_general|callback|xla_cpu|optimization_barrier|<256x", program)
    # Nothing is kept for each aircraft at each step.
    assert not re.search(r"1000000x(1x)*100\dx", program)
