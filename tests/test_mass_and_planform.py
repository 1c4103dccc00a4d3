import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import jaxsim as js
from jaxsim.airframe.mass import fuselage_of
from tests.helpers import is_finite


@pytest.mark.parametrize(
    ("loss", "mass", "area", "span", "mac", "cg_y", "ixx"),
    [
        ({}, 9295.44, 27.90, 8.60, 3.452, 0, 12874.8),
        ({"left_tip": 1}, 9195.44, 24.25, 7.10, 3.672, 0.0468, 10785.7),
    ],
)
def test_the_published_table(f16, loss, mass, area, span, mac, cg_y, ixx):
    damage = js.make_damage(f16, loss)
    left = js.mass_properties(f16, damage)
    assert left.mass == approx(mass, abs=5e-3)
    assert left.cg[1] == approx(cg_y, abs=5e-5)
    assert left.inertia[0, 0] == approx(ixx, abs=0.05)
    assert js.planform(f16, damage) == approx((area, span, mac), abs=5e-4)


def test_the_sections_add_up_to_the_aircraft(f16):
    assert len(f16.sections.names) == 13
    assert js.planform(f16)[::2] == approx((27.87, 3.45), rel=0.01)
    tensor = [[12874.8, 0, -1331.4], [0, 75673.6, 0], [-1331.4, 0, 85552.1]]
    np.testing.assert_allclose(js.mass_properties(f16).inertia, tensor)
    fuselage = fuselage_of(f16)
    assert fuselage.mass == approx(7824.44)
    np.testing.assert_allclose(fuselage.cg, [0.136393147625, 0, 0.018056244281], atol=1e-9)
    np.testing.assert_allclose(np.diag(fuselage.inertia), [2709.7146, 66805.1558, 68012.0612])


@pytest.mark.parametrize("float64", [True, False])
def test_losing_both_tips_keeps_the_cg_exactly_central(float64):
    with jax.enable_x64(float64):
        f16 = js.load_aircraft("f16")
        assert (
            js.mass_properties(f16, js.make_damage(f16, {"left_tip": 1, "right_tip": 1})).cg[1] == 0
        )


@given(st.lists(st.floats(0, 1), min_size=12, max_size=12), st.floats(0, 0.9))
def test_any_loss_matches_a_sum_over_the_parts_and_stays_regular(f16, others, of_fuselage):
    loss, fuselage = np.array([*others, of_fuselage]), fuselage_of(jax.device_get(f16))
    structure = {
        "mass_delta_kg": 40,
        "cg_shift_m": [0.1, -0.02, 0.03],
        "inertia_delta": [9, 8, 7, 3, 2, 1],
    }
    damage = js.make_damage(
        f16, dict(zip(f16.sections.names, loss, strict=True)), structure=structure
    )
    parts = jax.device_get(f16.sections)
    mass = np.append(parts.mass[:12], fuselage.mass) * (1 - loss)
    position = np.vstack([parts.position[:12], fuselage.cg])
    own = np.concatenate([parts.inertia[:12], [fuselage.inertia]]) * (1 - loss)[:, None, None]
    cg = mass @ position / mass.sum() + structure["cg_shift_m"]
    tensor = own.sum(0) + np.array([[9, -3, -2], [-3, 8, -1], [-2, -1, 7]])
    tensor += sum(
        m * (d @ d * np.eye(3) - np.outer(d, d)) for m, d in zip(mass, position - cg, strict=True)
    )

    left = js.mass_properties(f16, damage)
    assert left.mass == approx(mass.sum() + 40)
    np.testing.assert_allclose(left.cg, cg, atol=1e-10)
    np.testing.assert_allclose(left.inertia, tensor, atol=1e-6)
    assert np.linalg.eigvalsh(left.inertia).min() > 0


def test_no_wing_left_has_no_planform_and_finite_gradients(f16):
    wings = [
        name
        for name, kind in zip(f16.sections.names, f16.sections.kinds, strict=True)
        if kind == "wing"
    ]

    def planform(size):
        return js.planform(f16, js.make_damage(f16, dict.fromkeys(wings, size)))

    assert planform(1.0) == (0, 0, 0)
    assert is_finite(jax.jacrev(planform)(1.0))


def test_the_published_deltas(f16):
    tip = js.strip_deltas(f16, js.make_damage(f16, {"left_tip": 1}), np.radians(5), 0.0)
    assert tip == approx((-0.0388, -0.0020, 0, 0.0194, 0.00112, 0.0010), abs=5e-5)
    assert tip.pitch == approx(0.00112, abs=6e-6)
    both = js.strip_deltas(
        f16, js.make_damage(f16, {"left_tip": 0.6, "right_tip": 0.6}), np.radians(10), 0.0
    )
    assert (both.lift, both.roll) == approx((-0.093, 0), abs=5e-4)
    assert both.drag == approx(2 * (-0.002 * 0.6 + 0.05 * 0.24 * 3.65 / 27.9))
    assert js.strip_deltas(f16, js.make_damage(f16, {"vtail": 0.5}), 0.0, 0.1).side == approx(-0.02)
