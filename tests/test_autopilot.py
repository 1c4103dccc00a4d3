import control
import equinox as eqx
import jax
import numpy as np
import pytest
from pytest import approx

import jaxsim as js
from jaxsim.analysis.linear import RIGID_BODY
from jaxsim.control.autopilot import Steps
from tests.helpers import bundled, failure_event, loss_event, slope

CRUISE = {"f16": (135.0, 3000.0), "trainer": (44.0, 500.0), "tourer": (55.0, 1000.0)}


def flown(name, event=None, **changes):
    """Two minutes with the targets changed by these amounts at 5 s."""
    aircraft = js.load_aircraft(name)
    point = js.trim(aircraft, *CRUISE[name])
    first = dict(zip(("airspeed", "altitude", "heading"), (*CRUISE[name], 0.0), strict=True))
    targets = {
        k: Steps(np.array([0.0, 5]), x + np.array([0.0, changes.get(k, 0)]))
        for k, x in first.items()
    }
    events = js.make_events(aircraft, [event or loss_event(999, aircraft.sections.names[0], 1)])
    pilot = js.make_autopilot(aircraft, point, **targets)
    flight = js.rollout(aircraft, point.state, pilot, events=events, steps=12_000, save_every=10)
    assert flight.status == js.Status.FLYING
    assert not flight.out_of_range
    return {key: np.asarray(flight[key]) for key in flight}


@pytest.mark.parametrize(
    ("name", "event"),
    [
        ("f16", loss_event(10, "left_tip", 1)),
        ("f16", loss_event(10, "stab_left", 0.6)),
        ("f16", failure_event(10, "rudder", "jam", jam_position_rad=0.1)),
        ("trainer", loss_event(10, "left_wing", 0.2)),
        ("tourer", loss_event(10, "left_wing_3", 0.5)),
    ],
)
def test_it_holds_on_through_damage_that_it_is_not_told_of(name, event):
    flight, (airspeed, altitude) = flown(name, event), CRUISE[name]
    assert np.abs(flight["altitude_m"] - altitude).max() < 10
    assert (flight["altitude_m"][-1], flight["airspeed_m_s"][-1]) == approx(
        (altitude, airspeed), abs=0.2
    )
    assert flight["yaw_rad"][-1] == approx(0, abs=0.003)


@pytest.mark.parametrize(
    ("name", "faster", "higher"), [("f16", 60, 1000), ("trainer", 6, 150), ("tourer", 8, 100)]
)
def test_it_tracks_large_changes_within_its_limits_and_without_windup(name, faster, higher):
    flight, (airspeed, altitude) = (
        flown(name, airspeed=faster, altitude=higher, heading=2.0),
        CRUISE[name],
    )
    assert flight["altitude_m"][-1] == approx(altitude + higher, abs=1)
    assert flight["airspeed_m_s"][-1] == approx(airspeed + faster, abs=0.5)
    assert flight["yaw_rad"][-1] == approx(2, abs=0.01)
    assert flight["altitude_m"].max() < altitude + 1.03 * higher
    assert flight["airspeed_m_s"].max() < airspeed + 1.3 * faster
    assert flight["yaw_rad"].max() < 2.1
    assert np.abs(flight["roll_rad"]).max() < 0.6 * 1.2
    assert np.abs(flight["beta_rad"]).max() < 0.05


@pytest.mark.parametrize("name", CRUISE)
def test_without_thrust_it_gives_up_height_rather_than_stall(name):
    flight = flown(name, {"time": 60, "type": "engine_failure", "hard_failure": True})
    assert flight["airspeed_m_s"].min() > 0.75 * CRUISE[name][0]
    assert flight["climb_m_s"][-1] < -1


@pytest.mark.parametrize("name", CRUISE)
def test_each_loop_has_classical_margins_on_the_full_model(name):
    aircraft = js.load_aircraft(name)
    point = js.trim(aircraft, *CRUISE[name])
    model = js.linearize(aircraft, point).holding(["yaw_rad", "altitude_m"])
    gain, rigid = np.array(js.make_autopilot(aircraft, point).gain), len(RIGID_BODY)
    mixers = {f"{s.name}_cmd_rad": s.mixer for s in aircraft.surfaces}
    mixer = np.array(
        [[0, 0, 0, 1]]
        + [
            [*(float(mixers[n].get(a, 0)) for a in ("roll", "pitch", "yaw")), 0]
            for n in model.inputs[1:]
        ]
    )
    seen = np.eye(rigid, len(model.states)) / [[CRUISE[name][0]], *[[1]] * (rigid - 1)]
    errors = np.array([seen[6], seen[7] - seen[1], seen[2], seen[0]])
    a = np.block([[np.array(model.A), np.zeros((len(model.A), 4))], [errors, np.zeros((4, 4))]])
    b = np.vstack([np.array(model.B) @ mixer, np.zeros((4, 4))])
    k = np.hstack([gain[:, :rigid] @ seen, gain[:, rigid:]])
    assert np.linalg.eigvals(a - b @ k).real.max() < -0.05
    for loop in range(4):
        others = np.arange(4) != loop
        opened = control.ss(a - b[:, others] @ k[others], b[:, [loop]], k[[loop]], 0)
        # Staying this far from −1 means 45° of phase, and gains from 0.57 to 4.
        assert np.abs(1 + opened(1j * np.geomspace(0.01, 100, 400))).min() > 0.76


def test_a_glider_without_a_rudder_holds_its_airspeed():
    content = bundled("tourer") | {"engines": {}}
    del content["surfaces"]["rudder"]
    for coefficient in ("CY", "Cl", "Cn"):
        del content["coefficients"][coefficient]["rudder"]
    glider = js.load_aircraft(content)
    point = js.trim(glider, 50.0, 2000.0, throttle=0.0)
    flight = js.rollout(
        glider,
        point.state,
        js.make_autopilot(glider, point, airspeed=45, heading=1),
        steps=9000,
        save_every=9000,
    )
    assert (flight["airspeed_m_s"][-1], flight["yaw_rad"][-1]) == approx((45, 1), rel=0.01)


def test_a_flight_is_differentiable_in_the_gains_and_the_damage(tourer):
    point = js.trim(tourer, *CRUISE["tourer"])
    pilot = js.make_autopilot(tourer, point)

    @jax.jit
    @jax.value_and_grad
    def upset(x):
        tuned = eqx.tree_at(lambda p: p.gain, pilot, x[0] * pilot.gain)
        events = js.make_events(tourer, [loss_event(0.5, "left_wing_2", x[1])])
        return (
            js.rollout(tourer, point.state, tuned, events=events, steps=300)["roll_rad"] ** 2
        ).sum()

    at = np.array([1.0, 0.3])
    assert upset(at)[1] == approx(
        [slope(lambda t, d=d: upset(at + t * d)[0]) for d in np.eye(2)], rel=1e-4
    )
