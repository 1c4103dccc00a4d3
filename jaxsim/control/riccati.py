"""Linear-quadratic gains in JAX, so that a design can sit inside `jit`, `vmap` and `grad`."""

import jax
import jax.numpy as jnp
from jax import lax

_ITERATIONS = 16


def regulator_gain(a: jax.Array, b: jax.Array, q: jax.Array) -> jax.Array:
    """K of u = −K·x that minimises ∫ xᵀQx + uᵀu, by Roberts's matrix sign iteration."""
    count = len(a)

    def iterate(sign: jax.Array, _: None) -> tuple[jax.Array, None]:
        scale = lax.stop_gradient(jnp.exp(-jnp.linalg.slogdet(sign)[1] / (2 * count)))
        return 0.5 * (scale * sign + jnp.linalg.inv(sign) / scale), None

    with jax.default_matmul_precision("highest"):
        hamiltonian = jnp.block([[a, -b @ b.T], [-q, -a.T]])
        shifted = lax.scan(iterate, hamiltonian, length=_ITERATIONS)[0] + jnp.eye(2 * count)
        basis, triangle = jnp.linalg.qr(shifted[:, count:])
        return -b.T @ jnp.linalg.solve(triangle, basis.T @ shifted[:, :count])
