import json
import resource
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from pytest import approx

import jaxsim as js
from tests.helpers import bundled

SCENARIO = "aircraft: tourer\nstart: {airspeed: 55, altitude: 1000}\nduration: 2\n"
FIRST_COLUMNS = (
    "time_s,north_m,east_m,altitude_m,airspeed_m_s,alpha_rad,beta_rad,roll_rad,pitch_rad,yaw_rad,"
    "p_rad_s,q_rad_s,r_rad_s,ax_m_s2,ay_m_s2,az_m_s2,throttle,stab_left_cmd_rad,stab_left_rad,"
)


def read(path):
    return np.genfromtxt(path, delimiter=",", names=True)


def scenario(text, name="s.yaml"):
    Path(name).write_text(text)
    return name


def test_the_main_job_writes_a_csv_a_log_and_a_plot(cli):
    result = cli(
        "fly", "wing-strike-left-tip", "--out", "f.csv", "--log", "l.csv", "--plot", "f.png"
    )
    assert result.status == 0
    assert "still flying at 20.00 s" in result.out
    assert Path("f.csv").read_text().startswith(FIRST_COLUMNS)
    assert Path("f.png").read_bytes().startswith(b"\x89PNG")
    assert sorted(path.name for path in Path().iterdir()) == ["f.csv", "f.png", "l.csv"]
    flight, log = read("f.csv"), read("l.csv")
    assert flight["time_s"] == approx(np.arange(2001) / 100)
    assert flight["roll_rad"][1100] < -0.5
    assert np.std(log["p_rad_s"] - flight["p_rad_s"][::2]) == approx(0.002, rel=0.1)


def test_a_crash_ends_the_file_at_the_ground(cli):
    name = scenario(
        "aircraft: tourer\nstart: {airspeed: 20, altitude: 5, trim: false}\nduration: 2\n"
    )
    result = json.loads(cli("fly", name, "--out", "f.csv", "--log", "l.csv", "--json").out)
    flight = read("f.csv")
    assert result["status"] == "hit_ground"
    assert (flight["altitude_m"][-1], flight["status"][-1], flight["status"][-2]) == approx(
        (0, 1, 0)
    )
    assert read("l.csv")["time_s"][-1] <= flight["time_s"][-1] == approx(result["final"]["time_s"])


def test_a_scenario_with_everything_in_it(cli):
    text = """
    pilot: Autopilot
    targets: [{time: 1, heading_deg: 30}]
    excitation: multisine
    wind: {turbulence: light, steady: [0, 5, 0], gusts: [{time: 1, peak: [0, 0, -3], rise: 0.5}]}
    sensors: {noise: none, rate: 10}
    seed: 3
    events: profile.json
    """
    Path("my flights").mkdir()
    event = {"trigger_time": 1, "event_type": "engine_failure", "payload": {"hard_failure": True}}
    Path("my flights/profile.json").write_text(json.dumps({"events": [event]}))
    name = scenario(SCENARIO + text.replace("\n    ", "\n"), "my flights/s.yaml")
    assert cli("fly", name, "--log", "l.csv", "--out", "f.csv").status == 0
    flight = read("f.csv")
    assert len(read("l.csv")) == 21
    assert (flight["thrust_N"][-1], flight["east_m_s"][0]) == approx((0, 5))
    assert flight["roll_rad"][-1] > 0.1
    assert "inputs" in cli("fly", name, "--out", "my flights/profile.json").err


def test_a_scenario_can_start_on_the_ground():
    inputs = [
        {"type": "step", "control": "throttle", "amplitude": 1},
        {"type": "step", "control": "pitch", "amplitude": 0.4, "time": 9},
    ]
    take_off = {
        "aircraft": "trainer",
        "start": {"on_ground": True},
        "duration": 20,
        "excitation": inputs,
    }
    flight = js.load_scenario(take_off).fly()
    assert flight["altitude_m"][500] < 1.35
    assert flight["altitude_m"][-1] > 20


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + SCENARIO.replace("\n", "\r\n").encode() + b"dt: 1e-2",
        ("description: Крыло 翼\n" + SCENARIO).encode("utf-16"),
        (SCENARIO + "description: 2024-03-12").encode(),
        (
            SCENARIO + "events: [{time: 1, type: Engine_Failure, hard_failure: yes, label: 1}]"
        ).encode(),
        (SCENARIO + "events: [{time: 1, type: engine_failure, hard_failure: yes}]")
        .upper()
        .encode(),
        b"---\n# a comment\n\n" + SCENARIO.replace("tourer", "Tourer").encode(),
    ],
)
def test_ordinary_variations_of_a_file(tmp_path, content):
    (tmp_path / "a b.yaml").write_bytes(content)
    assert js.load_scenario(tmp_path / "a b.yaml").steps == 200


BOMB = "a0: &a0 [0, 0, 0, 0, 0, 0, 0, 0, 0]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)
)
MERGES = "a0: &a0 {k: 0}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(12)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SCENARIO + "durration: 3", "did you mean 'duration'"),
        (SCENARIO + "duration: 3", "line 4"),
        (SCENARIO + "Duration: 3", "'duration' is given twice"),
        (SCENARIO.replace("duration: 2", "duration: 1e12"), "duration must be between"),
        (SCENARIO.replace("duration: 2", "duration: .nan"), "duration: input should be a finite"),
        (SCENARIO + "dt: 0.5", "too long for the elevator actuator"),
        (
            SCENARIO + "events: [{time: 1, type: section_loss, section: fim, loss_fraction: 1}]",
            "'fin'",
        ),
        (
            SCENARIO + "excitation: [{type: doublet, control: pitch}]",
            "needs a control and an amplitude",
        ),
        (SCENARIO + "wind: {turbulence: lite}", "did you mean 'light'"),
        (SCENARIO + "sensors: {rate: 1000}", "sensors.rate"),
        (SCENARIO.replace("tourer", "planes/mine.yaml"), "mine.yaml: cannot be read"),
        (SCENARIO[:30], "line 2"),
        ("", "is empty"),
        ("# nothing", "expected keys"),
        (SCENARIO + "wind:", "wind: has no value"),
        (SCENARIO + "wind: {turbulence: {light: 1}}", "turbulence cannot be"),
        (SCENARIO + '"\\e[2J\\n": 1', "unknown key"),
        (MERGES, "more than the limit"),
        ("a: !!python/object/apply:print [1]", "line 1"),
        ("a: " + "[" * 500, "depth"),
        (BOMB, "more than the limit"),
        ("#" * 1_000_001, "larger than the limit"),
    ],
    ids=range(22),
)
def test_a_bad_scenario_gets_one_line_and_overwrites_nothing(cli, text, message):
    Path("f.csv").write_text("precious")
    result = cli("fly", scenario(text), "--out", "f.csv")
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert "s.yaml" in result.err
    assert message in result.err
    assert Path("f.csv").read_text() == "precious"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fly wing-strike-left-tp", "did you mean 'wing-strike-left-tip'"),
        ("fly s.yaml --out s.yaml", "inputs"),
        ("fly s.yaml --out f.csv --log f.csv", "two outputs"),
        ("fly s.yaml --out f.csv --plot nowhere/f.png", "cannot be written"),
        ("fly s.yaml --out f.csv --plot f.xyz", "picture type"),
        ("inspect f16 --loss left_tip=1.5", "between 0 and 1"),
        ("inspect f16 --loss left_tip", "left_tip=0.5"),
        ("trim f-16 --airspeed 150 --altitude 3000", "did you mean 'f16'"),
        ("trim f16 --airspeed nan --altitude 3000", "airspeed must be"),
        ("envelope f16 --altitude 3000", "damage to sweep"),
    ],
)
def test_bad_arguments_write_nothing(cli, arguments, message):
    scenario(SCENARIO)
    result = cli(*arguments.split())
    assert result.status == 2
    assert message in result.err
    assert [path.read_text() for path in Path().iterdir()] == [SCENARIO]


def test_ctrl_c_half_way_leaves_the_old_outputs(cli, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(Figure, "savefig", interrupted)
    Path("f.csv").write_text("precious")
    assert cli("fly", "wing-strike-left-tip", "--out", "f.csv", "--plot", "f.png").status == 130
    assert [path.read_text() for path in Path().iterdir()] == ["precious"]


def test_a_full_disk_names_the_output_and_leaves_the_old_one(cli):
    Path("f.csv").write_text("precious")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        result = cli("fly", "wing-strike-left-tip", "--out", "f.csv")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.status == 2
    assert "f.csv: cannot be written (File too large)" in result.err
    assert [path.read_text() for path in Path().iterdir()] == ["precious"]


def test_an_output_keeps_the_old_files_permissions(cli):
    Path("f.csv").touch(0o600)
    assert cli("fly", "wing-strike-left-tip", "--out", "f.csv").status == 0
    assert Path("f.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("out", ["mine.json", "tables.json", "soft.csv", "hard.csv"])
@pytest.mark.parametrize("command", ["fly s.yaml", "envelope mine.json --altitude 9 --loss fin"])
def test_no_output_replaces_a_file_that_an_input_names(cli, command, out):
    Path("mine.json").write_text(json.dumps(bundled("tourer") | {"table_file": "tables.json"}))
    Path("tables.json").write_text("{}")
    Path("soft.csv").symlink_to("mine.json")
    Path("hard.csv").hardlink_to("tables.json")
    scenario(SCENARIO.replace("tourer", "mine.json"))
    result = cli(*command.split(), "--out", out)
    assert (result.status, Path("tables.json").read_text()) == (2, "{}")
    assert "one of this command's inputs" in result.err


def test_an_aircrafts_name_stays_text(cli):
    Path("mine.json").write_text(json.dumps(bundled("tourer") | {"name": "[red]A[/b]\x1b[2J"}))
    assert "[red]A[/b] [2J: sections" in cli("inspect", "mine.json").out


def test_list_and_inspect(cli):
    listed = json.loads(cli("list", "--json").out)
    assert list(listed["aircraft"]) == ["f16", "flying_wing", "tourer", "trainer", "vtail_twin"]
    assert len(listed["presets"]) == 9
    found = json.loads(cli("inspect", "f16", "--loss", "left_tip=1", "--json").out)
    assert (found["mass_kg"], found["deltas"]["roll"]) == approx((9195.44, 0.0194), abs=1e-4)
    assert sum(section["mass_kg"] for section in found["sections"].values()) == approx(9295.44)
    assert "9195.44" in cli("inspect", "f16", "--loss", "left_tip=1").out
    assert "icing" in cli("list").out


def test_trim_and_modes(cli):
    point = ("f16", "--airspeed", 152.4, "--altitude", 4572)
    found = json.loads(cli("trim", *point, "--json").out)
    assert found["converged"] is True
    # The published trim at 15,000 ft and 500 ft/s.
    assert np.degrees([found["alpha_rad"], found["stab_left_rad"]]) == approx(
        [4.531, -2.244], abs=0.03
    )
    assert found["thrust_N"] == approx(2109 * 4.44822, rel=0.005)
    assert "trimmed" in cli("trim", *point, "--jam", "rudder=0.05").out
    assert json.loads(cli("modes", *point, "--json").out)[0]["name"] == "short_period"
    assert "dutch_roll" in cli("modes", *point, "--loss", "left_tip=0.5").out


def test_a_trim_that_does_not_exist_exits_with_1(cli):
    point = ("f16", "--airspeed", 30, "--altitude", 3000)
    result = cli("trim", *point, "--json")
    assert (result.status, json.loads(result.out)["converged"]) == (1, False)
    assert "throttle is at its upper limit" in result.err
    assert cli("modes", *point).status == 1


def test_envelope(cli):
    sweep = (
        "envelope",
        "tourer",
        "--altitude",
        1000,
        "--loss",
        "left_wing_2",
        "--sizes",
        "0:1:3",
        "--airspeeds",
        "25:75:11",
    )
    assert "fraction lost" in cli(*sweep, "--out", "e.csv", "--plot", "e.png").out
    found, grid = json.loads(cli(*sweep, "--json").out), read("e.csv")
    assert Path("e.png").stat().st_size > 10_000
    assert grid["trimmed"].tolist() == np.ravel(found["trimmed"]).tolist()
    assert found["margin"][0][0] is None
    assert 25 < found["lowest_airspeed_m_s"][0] < found["lowest_airspeed_m_s"][2]
