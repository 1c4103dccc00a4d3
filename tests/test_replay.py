"""`jaxsim replay`: what it reads, what it says, and the Tacview file."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyacmi
import pytest
from pytest import approx

import jaxsim as js
from jaxsim.playback.hinges import pieces_of
from jaxsim.playback.page import MOST_FRAMES, page_data
from jaxsim.playback.shape import outline_of
from tests.helpers import body, failure_event, loss_event

LABEL = '</script><img src=x onerror="window.broken=1">, a|b $x\n#9\n-1\\'
# Four samples a second, and events that fall between them.
SCENARIO = {
    "aircraft": "tourer",
    "start": {"airspeed": 55, "altitude": 1000, "heading_deg": 60, "trim": False},
    "duration": 4,
    "save_every": 25,
    "events": [
        failure_event(2.1, "rudder", "jam", jam_position_rad=0.2),
        loss_event(1.1, "left_wing_3", 1.0) | {"label": LABEL},
    ],
}


@pytest.fixture(scope="module")
def scenario():
    return js.load_scenario(SCENARIO)


@pytest.fixture(scope="module")
def flight(scenario):
    return scenario.fly()


@pytest.fixture
def flown(cli):
    Path("s.json").write_text(json.dumps(SCENARIO))
    assert cli("fly", "s.json", "--out", "f.csv", "--log", "l.csv").status == 0


def data_of(path):
    return json.loads(
        re.search(r'type="application/json">(.*?)</script>', Path(path).read_text())[1]
    )


def straight(time):
    names = ("east_m", "altitude_m", "roll_rad", "pitch_rad", "yaw_rad")
    return {"time_s": time, "north_m": 50 * time} | dict.fromkeys(names, 0 * time)


def test_a_csv_tells_what_it_can_and_says_what_it_cannot(flown, cli, tourer):
    def replayed(*arguments):
        said = json.loads(cli("replay", *arguments, "--out", "r.html", "--json").out)
        assert (said["aircraft"], said["end_s"]) == ("tourer", 4)
        times = [event["time_s"] for event in said["events"]]
        return times, data_of("r.html")["losses"][-1], " ".join(said["notes"])

    lost = {str(tourer.sections.names.index("left_wing_3")): 1}
    assert replayed("s.json") == replayed("f.csv", "--scenario", "s.json") == ([1.1, 2.1], lost, "")
    times, losses, notes = replayed("f.csv")
    assert (times, losses) == ([1.25], lost)
    assert "bundled tourer" in notes and "Failures of controls" in notes
    times, losses, notes = replayed("l.csv")
    assert (times, losses) == ([], {})
    assert "drawn whole" in notes
    assert "unchecked" in replayed("l.csv", "--scenario", "s.json")[2]
    other = [failure_event(2.1, "rudder", "jam", jam_position_rad=-0.2), SCENARIO["events"][1]]
    Path("other.json").write_text(json.dumps(SCENARIO | {"events": other}))
    assert "not confirm control failures" in replayed("f.csv", "--scenario", "other.json")[2]
    pd.read_csv("f.csv").to_csv("é f.csv", sep=";", decimal=",", encoding="utf-8-sig", index=False)
    assert replayed("é f.csv") == replayed("f.csv")
    Path("loud.csv").write_text("Flight 12, as flown\n\n" + Path("f.csv").read_text().upper())
    assert replayed("loud.csv") == replayed("f.csv")


def test_bad_input_is_refused_and_nothing_is_written(flown, cli):
    table = pd.read_csv("f.csv")
    table.assign(mass_kg=900).to_csv("light.csv", index=False)
    table.drop(columns="yaw_rad").to_csv("short.csv", index=False)
    table.assign(yaw_rad=table.yaw_rad.mask(table.index == 16)).to_csv("gap.csv", index=False)
    table[::-1].to_csv("back.csv", index=False)
    Path("cut.csv").write_text(Path("f.csv").read_text().rsplit(",", 5)[0] + "\n")
    Path("empty.csv").touch()
    Path("whole.json").write_text(json.dumps(SCENARIO | {"events": []}))
    Path("f.html").symlink_to("f.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for arguments, message in {
        "light.csv": "no bundled aircraft",
        "short.csv": "short.csv: has no yaw_rad",
        "back.csv": "does not rise at row 2",
        "gap.csv": "impossible number in row 17",
        "cut.csv": "line 18 has",
        "empty.csv": "is empty",
        "missing.csv": "cannot be read",
        "f.csv --aircraft trainer": "give the aircraft that flew it",
        "f.csv --scenario whole.json": "other damage or events",
        "s.json --aircraft f16": "names its own aircraft",
        "f.csv --out r.png": "replay type",
        "f.csv --out f.html": "inputs",
    }.items():
        result = cli("replay", *arguments.split())
        assert result.status == 2 and message in result.err, arguments
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


def test_a_flight_needs_its_own_events(flight, scenario, tourer):
    replay = js.replay(flight, tourer, events=scenario.events)
    assert replay.story.marks() == [
        (1.1, "left_wing_3: 100 % lost"),
        (2.1, "rudder: stuck at 11.5°"),
    ]
    assert html.unescape(re.search(r'srcdoc="([^"]*)"', replay._repr_html_())[1]) == replay.html()
    late = [SCENARIO["events"][0] | {"time": 3}, SCENARIO["events"][1]]
    earlier = js.make_damage(tourer, {"left_wing_3": 0.5})
    lost = [failure_event(2.1, "rudder", "lost"), SCENARIO["events"][1]]
    for wrong in (
        {},
        {"events": late},
        {"events": lost},
        {"events": scenario.events, "damage": earlier},
    ):
        with pytest.raises(js.InputError, match="other damage or events"):
            js.replay(flight, tourer, **wrong)


@pytest.mark.parametrize(
    ("mode", "numbers", "words"),
    [
        ("lost", {}, "lost"),
        ("Free_Floating", {}, "floating free"),
        ("jam", {"jam_position_rad": 0}, "stuck at 0°"),
    ],
)
def test_a_surface_without_a_command_is_labelled_by_its_mode(tourer, mode, numbers, words):
    events = [failure_event(1, "rudder", mode, **numbers), loss_event(9, "fin", 1)]
    for given, text in ((events, words), (js.make_events(tourer, events), "no effect left")):
        replay = js.replay(straight(np.arange(3.0)), tourer, events=given)
        assert replay.story.marks() == [(1, f"rudder: {text}")]


def test_a_surface_that_jammed_where_it_stood_is_replayed():
    events = [failure_event(2.1, "elevator", "jam"), SCENARIO["events"][1]]
    start = SCENARIO["start"] | {"trim": True}
    replay = js.replay(SCENARIO | {"events": events, "start": start})
    assert (2.1, "elevator: jammed where it stands") in replay.story.marks()


def test_a_stall_and_leaving_the_range_are_said_with_their_times(tourer):
    time = np.arange(6.0)
    table = straight(time) | {
        "altitude_m": 100 - 20 * time,
        "beta_rad": np.where(time == 1, 1.0, 0),
        "alpha_rad": np.where(time == 3, 0.8, 0),
        "status": time == 5,
    }
    assert js.replay(table, tourer).story.marks() == [
        (1, "left the model's valid range (sideslip)"),
        (3, "stalled"),
        (5, "hit the ground, having stalled"),
    ]
    # The flight's own flag saw every step, so it counts before the samples.
    assert js.replay(table | {"out_of_range": time >= 2}, tourer).story.marks()[0][0] == 2


def test_a_long_flight_is_thinned_but_keeps_its_event_and_its_end(tourer):
    time = np.arange(1_000_001) / 100
    data = page_data(js.replay(straight(time) | {"fin_loss": time > 777.77}, tourer).story)
    assert len(data["time"]) < MOST_FRAMES + 5
    assert {0, 777.77, 777.78, 10_000} <= set(data["time"])
    assert "Thinned" in data["notes"][-1]


def test_pyacmi_reads_the_flight_back(flight, scenario, tmp_path, capsys):
    js.replay(flight, scenario=scenario, title=LABEL).save(tmp_path / "r.acmi")
    read = pyacmi.Acmi()
    read.load_acmi(str(tmp_path / "r.acmi"))
    (aircraft,) = read.alive_objects()
    assert (read.file_version, aircraft.name) == (2.2, "tourer")
    assert read.timeframes == sorted([*np.arange(17) / 4, 1.1, 2.1])
    assert read.title.endswith(r"\, a¦b $x #9 -1/")
    for row in flight.to_dataframe().itertuples():
        time = row.time_s + 1e-9
        angles = np.degrees([row.roll_rad, row.pitch_rad, row.yaw_rad % (2 * np.pi), row.alpha_rad])
        found = [aircraft.roll(time), aircraft.pitch(time), aircraft.yaw(time), aircraft.aoa(time)]
        assert found == approx(angles, abs=1e-3)
        place = [aircraft.u(time), aircraft.v(time), aircraft.altitude(time)]
        assert place == approx([row.east_m, row.north_m, row.altitude_m], abs=1e-3)
        # A minute of arc is about a nautical mile.
        arcs = np.array([aircraft.longitude(time), aircraft.latitude(time)]) * 60 * 1852
        assert arcs == approx(place[:2], rel=0.01, abs=1e-3)
    # pyacmi keeps no events, but names each one that it meets.
    assert capsys.readouterr().out == "Unknown global property: Event\n" * 2
    assert "#2.1\n0,Event=Bookmark|1|rudder: stuck at 11.5°\n" in (tmp_path / "r.acmi").read_text()


@pytest.mark.parametrize("name", ["f16", "tourer", "trainer"])
def test_surfaces_are_drawn_moving_the_way_that_the_stick_asks(name):
    aircraft = js.load_aircraft(name)
    outline = outline_of(aircraft)
    pieces = pieces_of(aircraft, outline.plates)
    assert np.ptp([piece.corners[..., 1] for piece in pieces]) == approx(
        float(aircraft.reference.span), 0.01
    )
    drawn = {piece.sections[0][0] for piece in pieces}
    assert drawn == set(np.flatnonzero(~aircraft.sections.of_kind("fuselage")))
    for index, axis in enumerate(("roll", "pitch", "yaw")):
        angles = js.make_controls(aircraft, **{axis: 1.0}).surfaces
        moments = [
            np.cross(piece.corners.mean((0, 1)), -piece.normal)[index] * gain * angles[surface]
            for piece in pieces
            for surface, gain in piece.turns.items()
            if angles[surface]
        ]
        assert moments and min(moments) > 0, axis


def test_an_aircraft_without_sections_gets_a_wing_of_its_reference_size():
    plates = outline_of(body(100, {"xx": 50, "yy": 60, "zz": 100}, area=4, span=6)).plates
    assert np.ptp([plate.corners[..., 1] for plate in plates]) == approx(6)
