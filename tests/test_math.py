import jax
import jax.numpy as jnp
import numpy as np
import pytest
from pytest import approx
from scipy.interpolate import RegularGridInterpolator
from scipy.linalg import solve_continuous_are
from scipy.spatial.transform import Rotation

import jaxsim as js
from jaxsim.backend.fusion import once
from jaxsim.control.riccati import regulator_gain
from jaxsim.math.rotations import Quaternion
from jaxsim.math.scalars import atan2, sin_cos
from jaxsim.math.tables import Table, Tables


def test_float32_angles_are_as_good_as_float32():
    angle = np.linspace(-np.pi + 1e-6, np.pi - 1e-6, 20001).astype(np.float32)
    sine, cosine = np.sin(angle.astype(float)), np.cos(angle.astype(float))
    found = jax.jit(atan2)(jnp.float32(90 * sine), jnp.float32(90 * cosine))
    np.testing.assert_allclose(found, angle, atol=6e-7)
    np.testing.assert_allclose(jax.jit(sin_cos)(angle), [sine, cosine], atol=1e-6)


def test_tables_match_scipy_on_uneven_knots_and_hold_their_ends():
    random = np.random.default_rng(0)
    knots = {"b": np.array([-3, -1, 0, 1, 2, 2.3]), "a": np.array([0, 0.1, 5.0])}
    tables = {
        "both": Table(knots, random.normal(size=(6, 3))),
        "one": Table({"b": np.array([-2, 0.4, 1.0])}, random.normal(size=3)),
    }
    packed = Tables.pack(tables)
    points = {"a": random.uniform(-1, 6, 500), "b": random.uniform(-4, 3, 500)}
    found = jax.jit(jax.vmap(lambda point: packed.evaluate(packed.fetch(point), point)))(points)
    for name, (axes, values) in tables.items():
        held = np.stack([np.clip(points[v], k[0], k[-1]) for v, k in axes.items()], -1)
        np.testing.assert_allclose(
            found[name], RegularGridInterpolator(list(axes.values()), values)(held)
        )


def test_rotations_match_scipy():
    attitude = Quaternion.from_euler(0.4, -0.9, 2.5)
    expected = Rotation.from_euler("ZYX", [2.5, -0.9, 0.4]).as_matrix()
    np.testing.assert_allclose(np.array(attitude.body_to_world()), expected, atol=1e-12)
    assert attitude.euler() == approx((0.4, -0.9, 2.5))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_attitude_at_or_near_the_vertical_reads_back(dtype):
    random = np.random.default_rng(0)
    short = np.append(np.zeros(100), 10 ** random.uniform(-9, 0, 1900))  # of the vertical
    roll, yaw = random.uniform(-np.pi, np.pi, (2, 2000))
    given = np.column_stack([roll, (np.pi / 2 - short) * random.choice([-1, 1], 2000), yaw])
    given[0] = np.radians([0, 90, 135])

    def read_back(angles):
        return jax.numpy.array(Quaternion.from_euler(*angles).euler())

    both = jax.jit(jax.vmap(lambda angles: (read_back(angles), jax.jacrev(read_back)(angles))))
    with jax.enable_x64(dtype == np.float64):
        found, slopes = jax.device_get(both(given.astype(dtype)))
    apart = Rotation.from_euler("xyz", found).inv() * Rotation.from_euler("xyz", given)
    assert found.dtype == dtype and apart.magnitude().max() < 1e-5
    assert found[0] == approx(given[0], abs=1e-5)
    assert np.isfinite(slopes).all()
    assert np.abs(slopes[short > 0.1] - np.eye(3)).max() < 1e-3


@pytest.mark.parametrize(
    ("altitude", "density", "pressure", "sound"),
    [
        (0, 1.2250, 101325, 340.29),
        (5000, 0.73643, 54048, 320.55),
        (20000, 0.088910, 5529.3, 295.07),
    ],
)
def test_the_us_standard_atmosphere_1976(altitude, density, pressure, sound):
    assert js.atmosphere(float(altitude)) == approx((density, pressure, sound), rel=5e-5)


def test_once_changes_no_value_or_derivative():
    def curvature(mark):
        return jax.jit(jax.vmap(jax.hessian(lambda x: mark(x * x + 3) * x)))(jnp.arange(5.0))

    np.testing.assert_array_equal(curvature(once), curvature(lambda x: x))


def test_regulator_gains_match_scipy():
    random = np.random.default_rng(1)
    a, b, q = (
        random.normal(size=(6, 6)),
        random.normal(size=(6, 2)),
        np.diag([100, 1, 1, 0.1, 5, 0]),
    )
    expected = b.T @ solve_continuous_are(a, b, q, np.eye(2))
    np.testing.assert_allclose(jax.jit(regulator_gain)(a, b, q), expected, rtol=1e-7)
