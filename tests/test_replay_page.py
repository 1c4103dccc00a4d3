"""The replay's page in Chromium, with a mouse, a keyboard and fingers."""

import itertools
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from pytest import approx
from scipy.spatial.transform import Rotation

import jaxsim as js
from tests.helpers import loss_event
from tests.test_replay import LABEL, SCENARIO

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")

LANDSCAPE = {"width": 660, "height": 330}
PORTRAIT = {"width": 360, "height": 640}


@pytest.fixture(scope="module")
def show(tmp_path_factory):
    """Opens a replay. No page may raise an error, or ask for anything but its own file."""
    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--use-angle=swiftshader", "--enable-unsafe-swiftshader"],
        )

        def opened(replay):
            path = tmp_path_factory.mktemp("page") / "r.html"
            replay.save(path)
            page = browser.new_page(viewport=LANDSCAPE, offline=True, has_touch=True)
            page.set_default_timeout(120_000)
            page.on("console", lambda said: said.type == "error" and errors.append(said.text))
            page.on("pageerror", errors.append)
            page.on("request", lambda asked: asked.url == path.as_uri() or errors.append(asked.url))
            page.goto(path.as_uri())
            return page

        yield opened
    assert not errors


@pytest.fixture(scope="module")
def aerobatics(show, tourer):
    """A loop from 2 to 14 s, a right turn of 90° from 16 to 22 s, and the ground at 26 s."""
    time = np.arange(521) / 20
    pitch = np.interp(time, [2, 14], [0, 2 * np.pi])
    yaw = np.interp(time, [16, 22], [0, np.pi / 2])
    attitude = Rotation.from_euler("ZY", np.column_stack([yaw, pitch + 1e-3]))
    north, east, _ = np.cumsum(attitude.apply([2.5, 0.05, 0]), 0).T
    table = {
        "time_s": time,
        "north_m": north,
        "east_m": east,
        "altitude_m": np.interp(time, [22, 26], [300, 1]) + 95 * (1 - np.cos(pitch)),
        "alpha_rad": np.where(time > 24, 0.8, 0),
        "status": time == 26,
        **dict(zip(("roll_rad", "pitch_rad", "yaw_rad"), attitude.as_euler("xyz").T, strict=True)),
    }
    surfaces = [f"{name}_rad" for name in tourer.surface_names]
    table |= dict.fromkeys(["p_rad_s", "q_rad_s", "ax_m_s2", "thrust_N", *surfaces], 0 * time)
    events = [loss_event(n + 1, "fin", 0.1 * (n + 1)) for n in range(9)]
    page = show(js.replay(table | {"airspeed_m_s": 50 + 0 * time}, tourer, events=events))
    # WebGL is slow without a GPU, and the first test has seen it work.
    page.evaluate("() => { Plotly.react = () => {}; Plotly.purge('scene'); }")
    return page


def settle(page, script=""):
    frames = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
    page.evaluate(f"async () => {{ {script}; await {frames}; }}")


def swipe(page, *fingers):
    """Each finger goes from one point to another, through Chromium's own handling of gestures."""
    session = page.context.new_cdp_session(page)
    for step, points in enumerate(np.linspace(*np.swapaxes(fingers, 0, 1), 6).tolist()):
        touches = [{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(points)]
        kind = "touchMove" if step else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
    page.wait_for_timeout(150)  # at rest, so that the page does not coast
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    settle(page)


def test_it_draws_the_damage_keeps_time_and_leaves_text_as_text(show):
    scenario = js.load_scenario(SCENARIO)
    flight = scenario.fly()
    page = show(js.replay(flight, scenario=scenario, title=LABEL))

    def slide_to(time):
        page.locator("#slider").fill(str(time))
        page.locator("#clock").get_by_text(f"{time:.2f} s").wait_for()
        outline, solid = page.evaluate("document.getElementById('scene').data.slice(-2)")
        points = np.column_stack([solid[axis] for axis in "xyz"])
        return points, len(outline["x"]), page.locator("#cursor").bounding_box()["x"]

    whole, unmarked, left = slide_to(1.09)
    torn, marked, right = slide_to(1.11)
    assert len(torn) < len(whole) and unmarked == 0 < marked and left < right
    # Only the rudder moves against the rest of the aircraft.
    apart = [np.linalg.norm(x - x[0], axis=1) for x in (torn, slide_to(3)[0])]
    assert 0 < (np.abs(apart[0] - apart[1]) > 1e-4).mean() < 0.1
    assert page.text_content("#readout").startswith(f"{flight['altitude_m'][12]:.0f} m")
    assert page.evaluate("!!document.getElementById('scene')._fullLayout.scene._scene.glplot")

    # It keeps the wall clock's time, though it has four samples a second.
    page.select_option("#speed", "0.25")
    slide_to(0)
    page.click("#play")
    clocks = []
    for _ in range(2):
        page.wait_for_timeout(400)
        clocks.append(page.evaluate("[player.now, player.last / 1000]"))
    flown, waited = np.diff(clocks, axis=0)[0]
    assert clocks[1][0] > 0 and flown == approx(waited / 4, abs=1e-6)

    assert page.text_content("h1").startswith(LABEL)
    assert LABEL in page.locator("#marks button").first.text_content()
    assert page.locator("img").count() == 0
    page.close()


def test_the_keys_work_whatever_was_clicked_last(aerobatics):
    page = aerobatics
    for control in ("#events button >> nth=0", "#camera", "#speed", "#slider"):
        page.focus(control)
        settle(page, "seek(5)")
        page.keyboard.press("ArrowRight")
        assert page.evaluate("player.now") == approx(5.1), control
        for playing in (True, False):
            page.keyboard.press("Space")
            assert page.evaluate("[player.playing, player.now > 5]") == [playing, True], control
    assert (page.input_value("#camera"), page.input_value("#speed")) == ("ahead", "1")
    page.click("#play")
    page.keyboard.press("Space")
    assert not page.evaluate("player.playing")
    page.locator("#events button").nth(1).press("Enter")
    assert page.evaluate("player.now") == 2


def test_zoom_follows_the_distance_scrolled(aerobatics):
    aerobatics.mouse.move(330, 200)
    for stroke in ([100], [100 / 30] * 30):  # a wheel's notch, and a trackpad
        settle(aerobatics, "player.zoom = 1")
        for distance in stroke:
            aerobatics.mouse.wheel(0, distance)
        settle(aerobatics)
        assert aerobatics.evaluate("player.zoom") == approx(1.15, abs=0.02)


def test_the_camera_holds_still_through_a_loop_and_follows_a_turn(aerobatics):
    aerobatics.select_option("#camera", "side")
    east, north, _ = np.transpose(aerobatics.evaluate("time.map((when) => lensAt(when).toEye)"))
    bearing = np.degrees(np.unwrap(np.arctan2(east, north)))
    assert np.ptp(bearing[:290]) < 8
    assert bearing[-1] - bearing[0] == approx(90, abs=3)
    aerobatics.select_option("#camera", "ahead")


def test_a_shadow_lies_under_an_aircraft_near_the_ground(aerobatics):
    def dark_share(time):
        settle(aerobatics, f"seek({time})")
        return aerobatics.evaluate("""() => {
            const { width, height } = element("world");
            const { data } = element("world").getContext("2d").getImageData(0, 0, width, height);
            return data.filter((green, n) => n % 4 === 1 && green < 140).length / (width * height);
        }""")

    assert dark_share(26) > 0.01 > 5 * dark_share(21)


@pytest.mark.parametrize("screen", [PORTRAIT, LANDSCAPE], ids=["portrait", "landscape"])
def test_on_a_phone_the_outcome_stays_in_sight_and_nothing_overprints(aerobatics, screen):
    page = aerobatics
    page.set_viewport_size(screen)
    settle(page, "seek(26)")
    outcome = page.locator("#outcome button").all_text_contents()
    assert "valid range" in outcome[1] and outcome[2] == "26.00 s · hit the ground, having stalled"

    def spans(selector):
        boxes = [each.bounding_box() for each in page.locator(selector).all()]
        return [(box["y"], box["y"] + box["height"]) for box in boxes]

    words = spans("h1, #readout, #events, #outcome button, #notes")
    assert all(above[1] <= below[0] for above, below in itertools.pairwise(words))
    assert words[-1][1] <= spans("#view")[0][1]
    assert spans("#events button")[-1][1] <= spans("#events")[0][1] + 1
    assert all(above[1] + 35 < below[0] for above, below in itertools.pairwise(spans(".key")))


def test_fingers_zoom_scroll_and_move_the_time(aerobatics):
    page = aerobatics
    page.set_viewport_size(PORTRAIT)
    settle(page, "player.zoom = 1; seek(5)")
    swipe(page, [(150, 300), (120, 300)], [(210, 300), (240, 300)])
    assert page.evaluate("player.zoom") == approx(0.5, abs=0.02)
    swipe(page, [(300, 620), (303, 500)])
    assert page.evaluate("[scrollY > 50, player.now]") == [True, 5]
    swipe(page, [(100, 600), (198, 603)])  # to the middle of the time axis
    assert page.evaluate("player.now") == approx(13, abs=0.5)
    page.touchscreen.tap(122, 600)
    assert page.evaluate("player.now") == approx(6.5, abs=0.5)
    settle(page, "scrollTo(0, 0)")
    page.set_viewport_size(LANDSCAPE)
