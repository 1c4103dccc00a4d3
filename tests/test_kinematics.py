"""The check of the sensors, on a flight given by formulas that owe nothing to our simulator."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import jaxsim as js
from jaxsim.logs.kinematics.check import check_log, check_logs
from jaxsim.logs.kinematics.flaws import SENSORS, TYPICAL_NOISE

TIME = np.arange(1200) * 0.02
WIND = np.array([4.0, -3.0, 0.0])
ATTITUDE = SENSORS["attitude"]


def wave(time, *parts):
    return sum(size * np.sin(rate * time + rate) for size, rate in parts)


def motion(time):
    """The air data, the attitude, and the velocity over the ground."""
    speed = 50 + wave(time, (3, 0.3))
    alpha = 0.06 + wave(time, (0.03, 2.3), (0.02, 0.9))
    beta = wave(time, (0.04, 1.7), (0.02, 3.1))
    roll = wave(time, (0.5, 0.4), (0.1, 2.6))
    pitch = alpha + wave(time, (0.06, 0.6))
    yaw = 2.5 - 0.25 * np.cos(0.4 * time + 0.4) + 0.1 * time - beta
    attitude = Rotation.from_euler("ZYX", np.column_stack([yaw, pitch, roll]))
    air = speed * [np.cos(alpha) * np.cos(beta), np.sin(beta), np.sin(alpha) * np.cos(beta)]
    return (speed, alpha, beta), attitude, attitude.apply(air.T) + WIND


def truth(time):
    air, attitude, velocity = motion(time)
    before, after = motion(time - 1e-4), motion(time + 1e-4)
    rates = (before[1].inv() * after[1]).as_rotvec() / 2e-4
    force = attitude.inv().apply((after[2] - before[2]) / 2e-4 - [0, 0, 9.80665])
    groups = {
        ("airspeed_m_s", "alpha_rad", "beta_rad"): air,
        ATTITUDE: attitude.as_euler("ZYX").T[::-1],
        SENSORS["gyro"]: rates.T,
        SENSORS["accelerometer"]: force.T,
        SENSORS["gps_velocity"]: (velocity * [1, 1, -1]).T,
        ("altitude_m",): [900 - 0.02 * (velocity[:, 2].cumsum() - 0.5 * velocity[:, 2])],
    }
    return {k: x for names, values in groups.items() for k, x in zip(names, values, strict=True)}


TRUE = truth(TIME)


def readings(seed=0, **late):
    rng = np.random.default_rng(seed)
    found = dict(TRUE)
    for sensor, delay in late.items():
        found |= {name: x for name, x in truth(TIME - delay).items() if name in SENSORS[sensor]}
    noisy = {name: x + rng.normal(0, TYPICAL_NOISE[name], len(x)) for name, x in found.items()}
    return {"time_s": TIME} | noisy


def checked(columns):
    return check_log(js.load_log(None, columns))


def error(check, name):
    stretch = check.stretches[0]
    return np.sqrt(np.mean((stretch[name] - np.interp(stretch["time_s"], TIME, TRUE[name])) ** 2))


def test_sound_sensors_have_no_flaws_and_give_the_wind():
    check = checked(readings())
    assert check.flaws == [] and check.supplied == ()
    assert check.stretches[0]["wind_north_m_s"].mean() == pytest.approx(4, abs=0.2)
    assert check.stretches[0]["wind_east_m_s"].mean() == pytest.approx(-3, abs=0.2)
    assert check.noise["airspeed_m_s"] == pytest.approx(0.3, rel=0.1)


def test_many_flaws_at_once_are_each_named_and_undone():
    log = readings(vanes=0.1, gps_velocity=0.2)
    log["alpha_rad"] *= 0.75
    log["p_rad_s"] += 0.02
    log["q_rad_s"][[100, 700]] += 1
    log |= {name: log[name][np.arange(len(TIME)) // 20 * 20] for name in ATTITUDE}
    check = checked(log)
    assert {(x.kind, x.channel or x.sensor): x.size for x in check.flaws} == {
        ("delay", "vanes"): pytest.approx(0.1, abs=0.01),
        ("delay", "gps_velocity"): pytest.approx(0.2, abs=0.02),
        ("scale", "alpha_rad"): pytest.approx(0.75, abs=0.01),
        ("bias", "p_rad_s"): pytest.approx(0.02, abs=0.001),
        ("wild", "q_rad_s"): 2,
        **{("held", name): pytest.approx(2.5) for name in ATTITUDE},
    }
    assert error(check, "alpha_rad") < 0.004
    time, alpha = check.readings.series["alpha_rad"]
    assert np.std(alpha - truth(time)["alpha_rad"]) < 0.003


def test_a_late_gyro_is_blamed_and_not_all_the_rest():
    (flaw,) = checked(readings(gyro=0.04)).flaws
    assert (flaw.kind, flaw.sensor, flaw.size) == ("delay", "gyro", pytest.approx(0.04, abs=0.008))


@pytest.mark.parametrize(
    ("channel", "kind", "size"),
    [("r_rad_s", "step", 0.02), ("alpha_rad", "step", 0.04), ("q_rad_s", "drift", 0.003)],
)
def test_a_bias_that_changes_is_timed(channel, kind, size):
    log = readings()
    log[channel] += size * (TIME >= 11) * (TIME - 11 if kind == "drift" else 1)
    (flaw,) = checked(log).flaws
    assert (flaw.kind, flaw.channel, flaw.size) == (kind, channel, pytest.approx(size, rel=0.1))
    assert flaw.start_s == pytest.approx(11, abs=0.3)


def test_a_stuck_pitot_is_replaced_but_a_jammed_surface_is_kept():
    log = readings() | {"rudder_rad": np.minimum(0.01 * TIME, 0.1)}
    log["airspeed_m_s"][500:] = log["airspeed_m_s"][500]
    check = checked(log)
    assert [(x.kind, x.sensor, x.start_s) for x in check.flaws] == [("stuck", "airspeed", 10)]
    assert error(check, "airspeed_m_s") < 0.3
    assert len(check.readings.series["rudder_rad"].time) == len(TIME)


def test_flow_angles_and_airspeed_without_vanes_or_pitot():
    missing = ("airspeed_m_s", *SENSORS["vanes"])
    check = checked({name: x for name, x in readings().items() if name not in missing})
    assert set(check.supplied) == set(missing)
    assert error(check, "airspeed_m_s") < 1
    assert error(check, "alpha_rad") < 0.015 and error(check, "beta_rad") < 0.015


def test_steady_flight_in_gusts_shows_no_flaw_and_keeps_its_speed():
    rng = np.random.default_rng(3)
    gusts = 0.06 * rng.normal(size=(3, len(TIME))).cumsum(1)
    steady = dict.fromkeys(TYPICAL_NOISE, 0 * TIME) | {"az_m_s2": -9.80665, "north_m_s": 50}
    steady |= {"airspeed_m_s": 50 + gusts[0], "alpha_rad": gusts[1] / 50, "beta_rad": gusts[2] / 50}
    log = {k: x + rng.normal(0, TYPICAL_NOISE[k], len(TIME)) for k, x in steady.items()}
    for missing in ("", "airspeed_m_s"):
        check = checked({k: x for k, x in log.items() if k != missing} | {"time_s": TIME})
        assert check.flaws == []
        assert check.stretches[0]["airspeed_m_s"].mean() == pytest.approx(50, abs=2.5)


def test_logs_share_their_scales_but_not_their_gyro_biases():
    first, second = readings(1), readings(2)
    second["p_rad_s"] += 0.02
    checks = check_logs([js.load_log(None, x) for x in (first, second)], fixed={"delay.vanes": 0})
    biases, scales = (
        [x.calibration[k].value for x in checks] for k in ("bias.p_rad_s", "scale.beta_rad")
    )
    np.testing.assert_allclose(biases, [0, 0.02], atol=5e-4)
    assert scales[0] == pytest.approx(scales[1], abs=1e-3)
    assert checks[0].calibration["delay.vanes"] == (0, 0)


def test_indicated_airspeed_on_a_hot_day():
    # At 900 m the standard air has 90,971 Pa. This far below Mach 1, IAS is nearly EAS.
    log = readings() | {"temperature_K": 310 + 0 * TIME}
    density = 90_971 / (287.05 * 310)
    log["indicated_airspeed_m_s"] = log.pop("airspeed_m_s") * np.sqrt(density / 1.225)
    check = checked(log)
    assert check.stretches[0]["density_kg_m3"][0] == pytest.approx(density, rel=1e-3)
    assert error(check, "airspeed_m_s") < 0.2 and not check.flaws


def test_the_command_tells_the_ground_run_from_the_flight(cli):
    flight = pd.DataFrame(readings(vanes=0.1))
    flight["time_s"] += 30
    flight["altitude_m"] += 2 * TIME - TRUE["altitude_m"] + 900
    flight = flight.drop(columns=list(SENSORS["gps_velocity"]))
    time = np.arange(1500) * 0.02
    run = {"time_s": time, "altitude_m": 900, "airspeed_m_s": 2.5 * (time - 10).clip(0)}
    pd.concat([pd.DataFrame(run), flight]).assign(volts=12).to_csv("a.csv", index=False)
    facts = json.loads(cli("log", "a.csv", "--out", "b.csv", "--plot", "a.png", "--json").out)
    (airborne,) = facts["airborne"]
    assert 30 <= airborne["start_s"] < 32.5 and airborne["end_s"] == pytest.approx(53.98)
    assert facts["channels"]["p_rad_s"]["rate_hz"] == pytest.approx(50)
    assert facts["unused_columns"] == ["volts"]
    read, written = (js.load_log(None, name) for name in ("a.csv", "b.csv"))
    for name in read:
        np.testing.assert_allclose(written[name], read[name], rtol=1e-9)
    parked = cli("log", "a.csv", "--end", 11)
    assert parked.status == 0 and "Airborne: never" in parked.out
