"""Days that are not standard, and wind that varies."""

import jax
import numpy as np
import pytest
from pytest import approx

import jaxsim as js
from jaxsim.model.turbulence import CALM, turbulent_motion
from tests.helpers import body, columns, slope


def test_a_hot_day_flies_as_its_density_does_and_the_pitot_reads_the_same(tourer):
    def seen(offset, airspeed):
        day = js.make_environment(temperature_offset=offset)
        point = js.trim(tourer, airspeed, 0.0, environment=day)
        return js.observe(tourer, point.state, environment=day)

    standard, hot = seen(0.0, 45.0), seen(25.0, 45.0 * np.sqrt(313.15 / 288.15))
    assert hot["temperature_K"] == approx(313.15)
    assert hot["density_kg_m3"] == approx(1.1272, abs=1e-4)
    assert hot["alpha_rad"] == approx(float(standard["alpha_rad"]), rel=1e-4)
    assert hot["indicated_airspeed_m_s"] == approx(45.0)
    thinning = jax.grad(lambda offset: js.atmosphere(0.0, offset).density)(25.0)
    assert thinning == approx(-hot["density_kg_m3"] / 313.15)


def test_indicated_airspeed_is_compressible(f16):
    # Mach 0.8 at a pressure altitude of 35,000 ft is 272 knots calibrated.
    altitude = 10_686.0
    airspeed = 0.8 * js.atmosphere(altitude).speed_of_sound
    state = js.make_state(f16, airspeed=airspeed, altitude=altitude)
    assert js.observe(f16, state)["indicated_airspeed_m_s"] * 3600 / 1852 == approx(272, abs=0.3)


def test_a_stone_falls_through_any_wind_untouched():
    stone = body(1.0, {"xx": 1, "yy": 2, "zz": 2.5})
    air = js.make_environment(
        wind=lambda north, east, altitude, time: (time, 0.1 * north, 0.0),
        wind_profile={0: (0, 0, 0), 100: (10, 0, 0)},
    )
    start = js.make_state(stone, airspeed=5.0, altitude=80.0, rates=(0.5, 0.3, 0.2))
    flight = js.rollout(stone, start, js.make_controls(stone), environment=air, steps=300)
    time, north, altitude = (np.asarray(flight[x]) for x in ("time_s", "north_m", "altitude_m"))
    over_ground = np.column_stack([13 + 0 * time, 0 * time, -9.80665 * time])
    velocity = columns(flight, "north_m_s", "east_m_s", "climb_m_s")
    np.testing.assert_allclose(velocity, over_ground, atol=1e-6)
    wind = np.column_stack([time + 0.1 * altitude, 0.1 * north, 0 * time])
    np.testing.assert_allclose(
        flight["airspeed_m_s"], np.linalg.norm(over_ground - wind, axis=1), atol=1e-6
    )


def test_a_descent_into_less_head_wind_costs_airspeed_differentiably(tourer):
    glide = js.trim(tourer, 45.0, 200.0, throttle=0.0)

    def airspeed(head_wind):
        air = js.make_environment(wind_profile={0: (0, 0, 0), 200: (-head_wind, 0, 0)})
        options = {"environment": air, "steps": 300, "save_every": 300}
        return js.rollout(tourer, glide.state, glide.controls, **options)["airspeed_m_s"][-1]

    gradient = jax.grad(airspeed)(10.0)
    assert gradient < -0.02 and gradient == approx(slope(airspeed, 10.0), rel=1e-5)


@pytest.mark.parametrize(("altitude", "along"), [(100.0, 1), (1000.0, 2)])
def test_low_turbulence_keeps_its_vertical_whatever_the_bank(tourer, altitude, along):
    turbulence = js.make_environment(turbulence=1.0, key=jax.random.key(0)).turbulence
    banked = js.make_state(tourer, airspeed=50.0, altitude=altitude, roll=np.pi / 2)
    velocity, _ = turbulent_motion(turbulence, CALM._replace(w=(1.0, 0.0)), banked.motion, 10.0)
    assert np.flatnonzero(np.abs(np.array(velocity)) > 1e-9).tolist() == [along]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"temperature_offset": 300}, "difference from the standard day"),
        ({"temperature_offset": 10, "density": 1}, "not both"),
        ({"wind_profile": {0: (1, 0, 0)}}, "at least 2"),
        ({"wind_profile": {0: 1, 100: 2}}, "wind_profile"),
        ({"wind": lambda *place: 3.0}, "three numbers"),
    ],
)
def test_bad_weather_is_refused(tourer, options, message):
    state = js.make_state(tourer, airspeed=50.0, altitude=100.0)
    with pytest.raises(js.InputError, match=message):
        js.observe(tourer, state, environment=js.make_environment(**options))
