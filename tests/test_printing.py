"""Results as tables, pictures and DataFrames."""

import dataclasses
import re

import jax
import numpy as np
import pytest
from pytest import approx

import jaxsim as js
from jaxsim.analysis.linear import RIGID_BODY, LinearModel
from tests.helpers import body, is_finite, loss_event


@pytest.fixture(scope="module")
def fly():
    stone = body(100, {"xx": 50, "yy": 60, "zz": 100})

    def call(altitude, time):
        start = js.make_state(stone, airspeed=20.0, altitude=altitude, rates=(0.0, 0.1, 0.0))
        events = js.make_events(stone, [loss_event(time, "fuselage", 0.5)])
        return js.rollout(stone, start, js.make_controls(stone), events=events, steps=200)

    return call


def stacked(*trees):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def words(result):
    """The text, after checking that the HTML says the same."""
    text = " ".join(repr(result).replace("─", "").split())
    markup = re.sub("<[^>]*>", " ", result._repr_html_()).replace("&#x27;", "'")
    assert " ".join(markup.split()) == text
    return text


def test_results_print_as_tables_with_units(f16, level, fly):
    assert "mass 9295 kg" in words(f16) and "left_tip wing 100 3.65 -0.1, -4.3, 0.02" in words(f16)
    assert words(js.make_damage(f16)) == "Damage: none"
    jam = {"rudder": {"mode": "jam", "jam_position_rad": 0.05}}
    damage = words(js.make_damage(f16, {"left_tip": 0.6}, failures=jam))
    assert "left_tip share lost 0.6" in damage and "rudder jammed at, rad 0.05" in damage
    attack = np.degrees(np.arctan2(level.state.velocity.z, level.state.velocity.x))
    assert f"airspeed 150 m/s altitude 3000 m alpha {attack:.4g} °" in words(level)
    assert "no trim exists" in words(js.trim(f16, airspeed=30.0, altitude=3000.0))
    assert re.search("still flying at 2.00 s.* events at 0.5 s", words(fly(100.0, 0.5)))
    decays, column = -np.diag(np.arange(1.0, 9)), np.zeros((8, 1))
    model = LinearModel(RIGID_BODY, ("throttle",), RIGID_BODY, decays, column, np.eye(8), column)
    assert "p_rad_s 0 0 0 -4 0" in words(model) and "roll -4 0 4 1 0.1733" in words(js.modes(model))


def test_a_batch_prints_its_ranges(f16, level, fly):
    damage = js.make_damage(f16, {"left_tip": np.linspace(0.2, 0.8, 13)})
    assert re.match("Damage of 13 aircraft .* left_tip share lost 0.2 to 0.8$", words(damage))
    slow = js.trim(f16, airspeed=30.0, altitude=3000.0)
    assert re.match("1 of 2 trims exist .* airspeed 150 m/s", words(stacked(level, slow)))
    assert "altitude 5 to 100" in words(stacked(fly(5.0, 0.5), fly(100.0, 0.5)))


def test_printing_is_safe_under_tracing_and_on_odd_trees(f16, level, fly):
    results = (f16, level, level.damage, fly(100.0, 0.5))

    def printed(traced):
        assert "mass" in repr(f16) and "airspeed" in repr(level)  # constants keep their tables
        for each in traced:
            assert repr(each).startswith(f"{type(each).__name__}(") and each._repr_html_() is None

    jax.eval_shape(printed, results)
    for change in (np.ndim, lambda _: None, lambda _: np.zeros(0)):
        assert all(repr(each) for each in jax.tree.map(change, results))


def test_a_name_stays_text(f16):
    named = dataclasses.replace(f16, name="<script>[red]$x$")
    assert "<script>[red]$x$" in repr(named)
    assert "&lt;script&gt;" in named._repr_html_() and "<script>" not in named._repr_html_()


def test_a_dataframe_stops_where_each_flight_does(fly):
    crashed, flying = fly(5.0, 1.9), fly(100.0, 1.9)
    assert (crashed.event_times, flying.event_times) == (approx([-1]), approx([1.9]))
    assert is_finite(crashed)
    table = crashed.to_dataframe()
    assert list(table) == list(crashed)
    assert table["time_s"].iloc[-1] == crashed.state.time < 1.9
    assert (np.diff(table["time_s"]) > 0).all() and table["status"].sum() == 1
    batch = stacked(crashed, flying)
    assert batch.to_dataframe().groupby("flight").size().tolist() == [len(table), 201]
    assert batch.member(0).to_dataframe().equals(table)


def test_a_plot_overlays_flights_and_draws_a_batch_as_bands(fly):
    flights = [fly(altitude, 0.5) for altitude in (100.0, 200.0, 400.0)]
    figure = flights[0].plot("altitude_m", "pitch_rad", beside={"$all": stacked(*flights)})
    altitude, pitch = figure.axes
    assert pitch.lines[0].get_ydata() == approx(np.degrees(flights[0]["pitch_rad"]))
    assert altitude.lines[1].get_ydata() == approx(np.asarray(flights[1]["altitude_m"]))
    assert [line.get_ydata()[0] for line in altitude.lines[2:]] == approx([100, 400])
    marks, outer, inner, _ = altitude.collections
    assert marks.get_segments()[0][0, 0] == approx(0.5)
    tops = [band.get_paths()[0].vertices[:, 1].max() for band in (outer, inner)]
    assert tops == approx([380, 300])
    assert figure._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(js.InputError, match="did you mean 'roll_rad'"):
        flights[0].plot("roll")


def test_event_times_add_little_to_a_large_batch(tourer):
    events = js.make_events(tourer, [loss_event(0.01 * n, "fin", 0.5) for n in range(20)])

    def batch(altitude):
        start = js.make_state(tourer, airspeed=50.0, altitude=altitude)
        controls = js.make_controls(tourer)
        return js.rollout_batch(tourer, start, controls, events=events, steps=50, save_every=50)

    shapes = jax.eval_shape(batch, jax.ShapeDtypeStruct((1_000_000,), float))
    assert shapes.event_times.size < 0.06 * sum(leaf.size for leaf in jax.tree.leaves(shapes))
