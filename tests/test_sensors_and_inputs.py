import jax
import numpy as np
import pytest
from pytest import approx
from scipy.spatial.transform import Rotation

import jaxsim as js
from tests.helpers import columns, loss_event

KEY, FORCE = jax.random.key(0), ("ax_m_s2", "ay_m_s2", "az_m_s2")


@pytest.fixture(scope="module")
def flight(tourer):
    start = js.make_state(tourer, airspeed=55, altitude=3000, yaw=3.0)
    events = js.make_events(tourer, [loss_event(0, "left_wing_3", 0.5)])
    inputs = js.make_inputs(tourer, [{"type": "multisine"}], steps=4000, dt=0.005)
    return js.rollout(
        tourer,
        start,
        js.make_controls(tourer, yaw=0.5),
        excitation=inputs,
        events=events,
        steps=4000,
        dt=0.005,
    )


def test_typical_sensors_run_at_50_hz_with_their_stated_noise(tourer, flight):
    log = js.measure(tourer, flight, KEY)
    assert log["time_s"] == approx(np.arange(1001) / 50)
    noise = {
        "az_m_s2": 0.05,
        "q_rad_s": 0.002,
        "airspeed_m_s": 0.3,
        "altitude_m": 1,
        "beta_rad": 0.002,
        "rudder_rad": 0.001,
        "rudder_cmd_rad": 0,
    }
    assert {name: np.std(log[name] - flight[name][::4]) for name in noise} == approx(
        noise, rel=0.08
    )
    assert not {"mass_kg", "thrust_N", "status"} & set(log)


def test_an_accelerometer_reads_its_own_point_of_the_damaged_airframe(tourer, flight):
    arm = np.array([2.0, -3.0, 0.5])
    log = js.measure(
        tourer, flight, KEY, {"noise": "none", "rate": 200, "accelerometer": {"position": arm}}
    )
    to_world = Rotation.from_euler("ZYX", columns(flight, "yaw_rad", "pitch_rad", "roll_rad"))
    path = columns(flight, "north_m", "east_m", "altitude_m") * [1, 1, -1] + to_world.apply(arm)
    expected = to_world[1:-1].inv().apply(np.diff(path, 2, axis=0) / 0.005**2 - [0, 0, 9.80665])
    np.testing.assert_allclose(columns(log, *FORCE)[1:-1], expected, atol=0.02)
    assert np.abs(columns(log, *FORCE) - columns(flight, *FORCE)).max() > 1


def test_bias_delay_and_a_slower_instrument(tourer, flight):
    sensors = {
        "noise": "none",
        "gyro": {"bias": [0.1, 0, 0], "delay": 0.1},
        "position": {"rate": 5},
        "attitude": {"delay": 0.0025},
    }
    log = js.measure(tourer, flight, KEY, sensors)
    np.testing.assert_allclose(log["p_rad_s"][5:], flight["p_rad_s"][:-20:4] + 0.1, atol=1e-9)
    np.testing.assert_allclose(
        log["east_m"][:-1], np.repeat(flight["east_m"][:-1:40], 10), atol=1e-9
    )
    assert np.ptp(flight["yaw_rad"]) > 6
    assert np.cos(log["yaw_rad"] - flight["yaw_rad"][::4]).min() > 0.9999


def test_measuring_is_differentiable(tourer, flight):
    def reading(bias, flown):
        return js.measure(tourer, flown, KEY, {"vanes": {"bias": bias}}, interval=0.005)[
            "alpha_rad"
        ].mean()

    assert jax.jit(jax.grad(reading))(0.01, flight) == approx(1)


@pytest.mark.parametrize(
    ("kind", "levels"),
    [
        ("step", [1] * 9),
        ("pulse", [1] + [0] * 8),
        ("doublet", [1, -1] + [0] * 7),
        ("3-2-1-1", [1, 1, 1, -1, -1, 1, -1, 0, 0]),
    ],
)
def test_steps_and_pulses(f16, kind, levels):
    entry = {"type": kind, "control": "rudder", "time": 0.3, "amplitude": 0.1} | (
        {} if kind == "step" else {"width": 0.3}
    )
    signal = js.make_inputs(f16, [entry], steps=299).surfaces["rudder"]
    assert signal == approx(0.1 * np.repeat([0, *levels], 30))


def test_a_chirp_sweeps_its_band_through_the_mixer(f16):
    entry = {
        "type": "chirp",
        "control": "pitch",
        "amplitude": 0.2,
        "from_hz": 0.5,
        "to_hz": 2.5,
        "duration": 10,
    }
    signal = js.make_inputs(f16, [entry], steps=1200).surfaces["stab_left"]
    crossings = np.flatnonzero(np.diff(np.sign(signal[:1000])))
    assert len(crossings) == 29
    assert np.diff(crossings)[-1] == approx(100 / 2.5 / 2, abs=1)
    assert np.abs(signal).max() == approx(0.2 * np.radians(25), rel=1e-3)
    assert not signal[1001:].any()


def test_multisines_move_every_surface_at_once_and_are_orthogonal(f16):
    surfaces = js.make_inputs(f16, [{"type": "multisine", "amplitude": 0.02}], steps=1999).surfaces
    signals = np.array(list(surfaces.values()))
    assert len(signals) == 5
    np.testing.assert_allclose(np.corrcoef(signals), np.eye(5), atol=1e-9)
    assert np.abs(signals).max(1) == approx(0.02, rel=0.01)
    assert np.abs(signals[:, 0]).max() < 1e-4
    assert (0.02 / (np.sqrt(2) * signals.std(1)) < 1.5).all()
