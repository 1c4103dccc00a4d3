"""PX4's and ArduPilot's files give the channels that were written into them."""

import numpy as np
import pytest

import jaxsim as js
from tests.autopilot_files import START, as_ardupilot, as_px4, ulog
from tests.helpers import body

TIME = np.arange(200) * 0.02
WAVE = np.sin(3 * TIME)
CHANNELS = {
    "time_s": TIME,
    "altitude_m": 400 + WAVE,
    "indicated_airspeed_m_s": 20 + WAVE,
    "throttle": 0.5 + 0.3 * WAVE,
    **{f"{name}_rad": size * WAVE for name, size in {"roll": 1, "pitch": -0.4, "yaw": 3}.items()},
    **{f"{name}_rad_s": size * WAVE for size, name in enumerate("pqr", 1)},
    **{f"a{name}_m_s2": size + WAVE for size, name in enumerate("xyz")},
    **{f"{name}_m_s": size - 9 * WAVE for size, name in enumerate(("north", "east", "climb"))},
}
ROLL, PITCH, YAW = (0.4 * np.sin(rate * TIME) for rate in (2, 5, 7))  # right, up and right
# The same demands, as each autopilot gives them to each kind of airframe.
FILES = {
    "PX4": as_px4(
        CHANNELS,
        [
            (1, (-0.5, 0, 0), -ROLL),
            (2, (0.5, 0, 0), ROLL),
            (3, (0, 1, 0), PITCH),
            (4, (0, 0, 1), YAW),
        ],
    ),
    "PX4 V-tail": as_px4(
        CHANNELS,
        [(15, (1, 0, 0), ROLL), (7, (0, 0.5, 0.5), PITCH + YAW), (8, (0, 0.5, -0.5), PITCH - YAW)],
    ),
    "ArduPilot": as_ardupilot(CHANNELS, [(4, 1, ROLL), (19, 0, PITCH), (21, 1, YAW)]),
    "ArduPilot elevons": as_ardupilot(
        CHANNELS, [(77, 1, PITCH - ROLL), (78, 0, PITCH + ROLL), (21, 0, YAW)]
    ),
    "ArduPilot V-tail": as_ardupilot(
        CHANNELS, [(4, 0, ROLL), (79, 0, PITCH + YAW), (80, 1, PITCH - YAW)]
    ),
}


@pytest.fixture
def read(tmp_path):
    def call(aircraft, content, mapping=None):
        (tmp_path / "flight.log").write_bytes(content)
        return js.load_log(aircraft, tmp_path / "flight.log", mapping)

    return call


@pytest.mark.parametrize("kind", FILES)
def test_sensors_and_servos_arrive_in_our_axes(read, tourer, kind):
    log = read(tourer, FILES[kind])
    expected = CHANNELS | {
        "time_s": TIME + START,
        "aileron_left_cmd_rad": np.radians(20) * ROLL,
        "aileron_right_cmd_rad": np.radians(-20) * ROLL,
        "elevator_cmd_rad": np.radians(-25) * PITCH,
        "rudder_cmd_rad": np.radians(-25) * YAW,
    }
    assert set(log) == set(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(log[name], values, rtol=1e-6, atol=1e-5, err_msg=name)


def test_elevons_reach_a_flying_wings_own_surfaces(read):
    surfaces = {
        "left": {"travel_deg": 30, "mixer": {"roll": 1, "pitch": -1}},
        "right": {"travel_deg": 30, "mixer": {"roll": -1, "pitch": -1}},
    }
    wing = body(1, {"xx": 1, "yy": 1, "zz": 2}, surfaces=surfaces)
    for kind in ("ArduPilot elevons", "PX4"):
        log = read(wing, FILES[kind])
        np.testing.assert_allclose(log["left_cmd_rad"], np.radians(30) * (ROLL - PITCH), atol=1e-6)
        np.testing.assert_allclose(
            log["right_cmd_rad"], np.radians(30) * -(ROLL + PITCH), atol=1e-6
        )


def test_an_old_px4_log_gives_what_it_asked_of_each_axis(read, tourer):
    asked = {"control": np.column_stack([ROLL, PITCH, YAW, CHANNELS["throttle"]])}
    log = read(tourer, ulog({"actuator_controls_0": (TIME, asked)}, {}))
    np.testing.assert_allclose(log["elevator_cmd_rad"], np.radians(-25) * PITCH, atol=1e-6)
    np.testing.assert_allclose(log["throttle"], CHANNELS["throttle"], atol=1e-6)


def test_a_mapping_takes_a_messages_field(read, tourer):
    entry = {"column": "RCOU.C2", "pwm": {1000: 12, 1450: 0, 2000: -12}, "unit": "deg"}
    log = read(tourer, FILES["ArduPilot"], {"elevator_cmd": entry, "yaw": None})
    np.testing.assert_allclose(log["elevator_cmd_rad"], np.radians(-12) * PITCH, atol=1e-6)
    assert "yaw_rad" not in log


@pytest.mark.parametrize("kind", ["PX4", "ArduPilot"])
def test_a_log_is_read_up_to_its_cut(read, tourer, kind):
    content = FILES[kind]
    for size in (len(content) // 2 + 3, len(content) - 5):
        rates = read(tourer, content[:size]).series["q_rad_s"].values
        assert len(rates) > 0.9 * len(TIME) * size / len(content)
        np.testing.assert_allclose(rates, CHANNELS["q_rad_s"][: len(rates)], atol=1e-6)
    with pytest.raises(js.InputError, match=r"flight\.log: (holds no readings|cannot be read)"):
        read(tourer, content[:100])
