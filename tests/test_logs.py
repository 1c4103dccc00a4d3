"""Logs as people save them give the clean file's numbers, or a message that names the cause."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import jaxsim as js
from tests.helpers import body

TIME = np.arange(30) * 0.02
CLEAN = {
    "time_s": TIME,
    "altitude_m": 3000.25 + TIME,
    "airspeed_m_s": 150.5 - TIME,
    "p_rad_s": np.sin(9 * TIME),
    "rudder_rad": 0.1 * TIME,
    "rudder_cmd_rad": 0.2 * TIME,
}


def as_text(columns=CLEAN, separator=","):
    rows = (separator.join(f"{x:.12g}" for x in row) for row in zip(*columns.values(), strict=True))
    return "\n".join([separator.join(columns), *rows]) + "\n"


def reordered(text):
    header, *rows = text.splitlines()
    return "\n".join([header, *rows[::-1], rows[3]])


def assert_clean(log):
    assert set(log) == set(CLEAN)
    for name, values in CLEAN.items():
        np.testing.assert_allclose(log[name], values, rtol=1e-9, atol=1e-12, err_msg=name)


@pytest.fixture
def read(f16, tmp_path):
    def call(text, mapping=None):
        (tmp_path / "log.csv").write_bytes(text.encode())
        if mapping:
            (tmp_path / "map.yaml").write_text(mapping)
        return js.load_log(f16, tmp_path / "log.csv", mapping and tmp_path / "map.yaml")

    return call


SAVED = {
    "clean": as_text(),
    "columns reversed, in capitals": as_text({k.upper(): CLEAN[k] for k in reversed(CLEAN)}),
    "semicolons and decimal commas": as_text(separator=";").replace(".", ","),
    "tabs": as_text(separator="\t"),
    "spaces after commas": as_text(separator=", "),
    "Excel on Windows": "\ufeff" + as_text().replace("\n", "\r\n"),
    "title and empty rows": "Flight 7, time, place\n\n" + as_text().replace("\n", "\n,,,,,\n"),
    "a row of units": as_text().replace(
        ",".join(CLEAN), "Time,Altitude,TAS,p_rad_s,rudder,rudder cmd\n[s],m,m/s,rad/s,rad,rad"
    ),
    "spaces as separators": as_text(separator="   "),
    "rows out of order and repeated": reordered(as_text()),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_same_log(read, form):
    assert_clean(read(SAVED[form]))


def test_units_come_from_the_names(read):
    named = {
        "Time [ms]": 1000 * TIME,
        "altitude_ft": CLEAN["altitude_m"] / 0.3048,
        "TAS (kt)": CLEAN["airspeed_m_s"] * 3600 / 1852,
        "Roll rate °/s": np.degrees(CLEAN["p_rad_s"]),
        "rudder_deg": np.degrees(CLEAN["rudder_rad"]),
        "rudder_cmd_deg": np.degrees(CLEAN["rudder_cmd_rad"]),
        "p_dot_rad_s2": TIME,
    }
    log = read(as_text(named))
    assert_clean(log)
    assert log.unused == ("p_dot_rad_s2",)


def test_a_mapping_gives_names_units_signs_and_offsets(read):
    columns = {k: x for k, x in CLEAN.items() if k != "rudder_rad"}
    columns |= {"DR": 2 - np.degrees(CLEAN["rudder_rad"]), "alpha": TIME}
    mapping = "rudder: {column: dr, unit: deg, sign: -1, offset: 2}\nalpha: null"
    assert_clean(read(as_text(columns), mapping))


def test_tables_and_arrays_from_python(f16):
    frame = pd.DataFrame(CLEAN | {"pilot": "a name"})
    for source in (CLEAN, frame, frame.to_records()):
        assert_clean(js.load_log(f16, source))


def test_an_empty_cell_is_a_missing_reading(read):
    log = read(as_text().replace("150.48", ""))
    assert math.isnan(log["airspeed_m_s"][1])
    assert np.isfinite(log["airspeed_m_s"]).sum() == 29


@pytest.mark.parametrize(
    ("column", "channel", "size"),
    [
        ("Roll rate (deg/sec)", "p_rad_s", math.pi / 180),
        ("az (m/s/s)", "az_m_s2", 1),
        ("airspeed (km/hr)", "airspeed_m_s", 1 / 3.6),
        ("Altitude (ft MSL)", "altitude_m", 0.3048),
        ("IAS [knots]", "indicated_airspeed_m_s", 1852 / 3600),
        ("vd_m_s", "climb_m_s", -1),
        ("rho (kg/m³)", "density_kg_m3", 1),
    ],
)
def test_units_as_people_spell_them(read, column, channel, size):
    log = read(as_text({"time_s": TIME, column: 1 + TIME}))
    np.testing.assert_allclose(log[channel], size * (1 + TIME))


def test_iso_times_and_celsius(read):
    rows = (f"2024-03-12T23:59:{59.5 + x:06.3f}Z,25" for x in TIME[:25])
    log = read("\n".join(["timestamp,OAT (°C)", *rows, "2024-03-13T01:00:00+01:00,25\n"]))
    np.testing.assert_allclose(log["time_s"], TIME[:26])
    np.testing.assert_allclose(log["temperature_K"], 298.15)


def test_a_row_cut_inside_its_last_cell_is_left_out_with_a_word(read):
    whole = as_text(CLEAN | {"rudder_cmd_rad": np.append(TIME[:-1], 1.5e-5)})
    log = read(whole.removesuffix("e-05\n"))
    assert len(log["time_s"]) == 29
    assert log.notes == ("left out line 31, the last, which may be cut short",)


def test_pwm_mixes_scales_and_own_clocks(f16):
    left = 1500 + 400 * TIME
    right = 1500 - 200 * TIME
    columns = {"time_s": TIME, "ch1": left, "ch2": right, "raw": TIME, "gps_ms": 5 + 2000 * TIME}
    pwm = {"pwm": {1100: -20, 1500: 0, 1900: 10}, "unit": "deg"}
    mapping = {
        "rudder_cmd": {"mix": {"ch1": 0.5, "ch2": -0.5}, **pwm},
        "north": {"column": "raw", "unit": "m/s", "scale": 3, "time": "gps_ms"},
    }
    log = js.load_log(f16, columns, mapping)
    np.testing.assert_allclose(log.series["rudder_cmd_rad"].values, np.radians(10 * TIME))
    np.testing.assert_allclose(log.series["north_m_s"], (0.005 + 2 * TIME, 3 * TIME))


def test_a_quaternion_in_the_frame_of_ros(f16):
    angles = np.column_stack([2 - TIME, 0.3 * TIME, TIME - 0.2])  # yaw, pitch, roll
    world = Rotation.from_matrix([[0, 1, 0], [1, 0, 0], [0, 0, -1]])
    body = Rotation.from_matrix(np.diag([1, -1, -1]))
    x, y, z, w = (world * Rotation.from_euler("ZYX", angles) * body).as_quat().T
    columns = {"time_s": TIME, "qx": x, "qy": y, "qz": z, "qw": w, "az_g": 1 + 0 * TIME}
    log = js.load_log(f16, columns, {"frame": "ENU"})
    found = [log[f"{name}_rad"] for name in ("yaw", "pitch", "roll")]
    np.testing.assert_allclose(np.transpose(found), angles, atol=1e-12)
    np.testing.assert_allclose(log["az_m_s2"], -9.80665)


def test_a_flight_that_crashed_ends_at_the_crash():
    stone = body(1, {"xx": 1, "yy": 1, "zz": 1})
    state = js.make_state(stone, airspeed=55.0, altitude=10.0, pitch=-0.3)
    flight = js.rollout(stone, state, js.make_controls(stone), steps=300)
    assert js.load_log(stone, flight).span[1] < 1


REFUSED = [
    (as_text().replace("\n0.04,", "\n#REF!,"), None, "line 4: column 'time_s' holds '#REF!'"),
    (as_text(CLEAN | {"temperature": TIME}), None, "'temperature' cannot be told"),
    (as_text(), "rudder: {column: rudder_rad, pwm: {1: 2, 3: 4}}", "give the `unit`"),
    (as_text().replace("p_rad_s", "p"), None, "the unit of column 'p' cannot be told"),
    (as_text().replace("altitude_m", "altitude_yd"), None, "'altitude_yd' cannot be told"),
    (as_text().replace("time_s", "clock"), None, "no header with a time column"),
    (as_text(CLEAN | {"p_deg_s": TIME}), None, "'p_rad_s' and 'p_deg_s' both give p"),
    (as_text(CLEAN | {"rudder_rad": 40 * TIME}), None, "'rudder_rad' holds 1.6"),
    (as_text(CLEAN | {"time_s": TIME.round(1)}), None, "two rows at time 0 s differ"),
    (as_text().replace("150.48", "=1+1"), None, "line 3: column 'airspeed_m_s' holds '=1+1'"),
    (as_text().replace("3000.27", '"3,000"'), None, "line 3: the comma in '3,000'"),
    (as_text().replace(".", ","), None, "line 2 has 8 cells under 6 names"),
    (as_text()[:-30] + "\n", None, "line 31 has 3 cells"),
    (as_text().replace("\n0.04", ',"a note\n0.04'), None, "line 3 opens a quote"),
    ("\n", None, "log.csv: is empty"),
    (",".join(CLEAN), None, "has 0 samples"),
    (as_text(), "p: {column: gyro, unit: rad/s}", "unknown column 'gyro'"),
    (as_text(), "p: {unit: knots}", "map.yaml: p.unit: unknown unit 'knots'"),
    (as_text(), "ruder: rudder_rad", "did you mean 'rudder'"),
]


@pytest.mark.parametrize(("text", "mapping", "message"), REFUSED, ids=[x[2] for x in REFUSED])
def test_what_cannot_be_read_is_refused_by_name(read, text, mapping, message):
    with pytest.raises(js.InputError) as refusal:
        read(text, mapping)
    assert message in str(refusal.value)


def test_logs_that_cannot_be_flown_are_refused_at_once(f16):
    with pytest.raises(js.InputError, match="neither the angle nor the command of stab_left"):
        js.fit(f16, CLEAN, test=[])
    names = ("p_rad_s", *(f"{name}_rad" for name in f16.surface_names))
    slow = {"time_s": np.arange(400) * 2.0} | dict.fromkeys(names, np.zeros(400))
    with pytest.raises(js.InputError, match="2 s apart"):
        js.fit(f16, slow)
    with pytest.raises(js.InputError, match="is all on the ground"):
        js.fit(
            f16, slow | {"time_s": np.arange(400) * 0.02, "airspeed_m_s": np.linspace(0, 9, 400)}
        )
