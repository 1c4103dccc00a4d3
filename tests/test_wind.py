import jax
import jax.numpy as jnp
import numpy as np
import pytest
from pytest import approx
from scipy.signal import welch

import jaxsim as js
from tests.helpers import body, columns

FOOT, SPEED = 0.3048, 100.0


def gusts_met(altitude, strength, dt, seconds):
    """What a body with no aerodynamics or weight meets: (flights, time, u v w)."""
    probe, keys = body(1, {"xx": 1, "yy": 1, "zz": 1}), jax.random.split(jax.random.key(0), 200)
    flights = js.rollout_batch(
        probe,
        js.make_state(probe, airspeed=SPEED, altitude=altitude),
        js.make_controls(probe),
        environment=js.make_environment(turbulence=strength, key=keys, gravity=0),
        steps=round(seconds / dt),
        dt=dt,
        channels=("airspeed_m_s", "alpha_rad", "beta_rad"),
    )
    speed, alpha, beta = (np.asarray(flights[name]) for name in flights)
    met = [np.cos(alpha) * np.cos(beta), np.sin(beta), np.sin(alpha) * np.cos(beta)]
    return [SPEED, 0, 0] - speed[..., None] * np.stack(met, -1)


@pytest.mark.parametrize("dt", [0.02, 0.1])
def test_drydens_variance_and_spectrum_at_any_step(dt):
    gusts, sigma, length = gusts_met(7500 * FOOT, "moderate", dt, 200), 10.1 * FOOT, 1750 * FOOT
    assert gusts.std((0, 1)) == approx(sigma, rel=0.03)
    assert gusts[:, 0].std() == approx(sigma, rel=0.1)
    hertz, power = welch(gusts, 1 / dt, nperseg=round(100 / dt), axis=1, detrend=False)
    x = 2 * np.pi * hertz * length / SPEED
    along, across = 2 / (1 + x**2), (1 + 3 * x**2) / (1 + x**2) ** 2
    expected = 2 * sigma**2 * length / SPEED * np.stack([along, across, across], -1)
    for band in (slice(2, 6), slice(6, 20), slice(20, 100)):
        assert (power.mean(0) / expected)[band].mean(0) == approx(1, abs=0.1)


def test_low_altitude_follows_the_wind_at_20_feet_or_a_given_intensity():
    vertical = 0.1 * 15 * 1852 / 3600
    horizontal = vertical / (0.177 + 0.000823 * 300) ** 0.4
    assert gusts_met(300 * FOOT, "light", 0.1, 200).std((0, 1)) == approx(
        [horizontal, horizontal, vertical], rel=0.03
    )
    assert gusts_met(300 * FOOT, 0.5, 0.1, 200).std((0, 1)) == approx(0.5, rel=0.03)


def test_a_key_decides_the_turbulence(tourer):
    start, controls = js.make_state(tourer, airspeed=55, altitude=1000), js.make_controls(tourer)
    first, again, other = (
        js.rollout(
            tourer,
            start,
            controls,
            environment=js.make_environment(turbulence="light", key=key),
            steps=50,
        )
        for key in (jax.random.key(1), jax.random.PRNGKey(1), jax.random.key(2))
    )
    assert jnp.array_equal(first["p_rad_s"], again["p_rad_s"])
    assert np.abs(first["p_rad_s"] - other["p_rad_s"]).max() > 1e-3


def test_gradients_pass_through_turbulence_in_float32():
    with jax.enable_x64(False):
        probe = body(1, {"xx": 1, "yy": 1, "zz": 1})

        def sideslip(intensity):
            world = js.make_environment(turbulence=intensity, key=jax.random.key(0))
            start = js.make_state(probe, airspeed=SPEED, altitude=100 + intensity)
            flight = js.rollout(probe, start, js.make_controls(probe), environment=world, steps=20)
            return flight["beta_rad"][-1]

        value, gradient = jax.jit(jax.value_and_grad(sideslip))(0.1)
    assert float(gradient) == approx(float(value) / 0.1, rel=0.01)


def test_steady_wind_changes_only_the_ground_track(tourer):
    start, controls = (
        js.make_state(tourer, airspeed=55, altitude=1000),
        js.make_controls(tourer, roll=0.3),
    )
    calm, windy = (
        js.rollout(tourer, start, controls, environment=each, steps=300)
        for each in (None, js.make_environment(wind=(5, -8, 0)))
    )
    same = [name for name in calm if not name.startswith(("north", "east"))]
    np.testing.assert_allclose(columns(windy, *same), columns(calm, *same), atol=1e-10)
    drift = columns(windy, "north_m", "east_m") - columns(calm, "north_m", "east_m")
    np.testing.assert_allclose(drift, np.outer(calm["time_s"], [5, -8]), atol=1e-9)


def test_a_discrete_gust_is_one_minus_cosine_in_world_axes():
    probe = body(1, {"xx": 1, "yy": 1, "zz": 1})
    world = js.make_environment(
        gusts=[{"time": 1, "peak": [0, -10, 0], "rise": 2, "hold": 1}], gravity=0
    )
    eastward = js.make_state(probe, airspeed=50, altitude=100, yaw=np.pi / 2)
    flight = js.rollout(
        probe, eastward, js.make_controls(probe), environment=world, steps=14, dt=0.5
    )
    rising = 5 * (1 - np.cos(np.pi * np.arange(5) / 4))
    assert np.asarray(flight["airspeed_m_s"]) - 50 == approx(
        [0, 0, *rising, 10, *rising[::-1], 0, 0], abs=1e-9
    )
