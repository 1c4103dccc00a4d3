"""Each trick that steers XLA changes no value, so only its program shows that it still works."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxsim.backend.branching import if_anyone
from jaxsim.backend.fusion import as_one_kernel, once, one_kernel, short_scan

pytestmark = [
    pytest.mark.optimised,
    pytest.mark.skipif(jax.default_backend() != "cpu", reason="these steer the CPU's compiler"),
]
ONE_KERNEL = 'xla_cpu_small_call="true"'


def compiled(function, *arguments):
    return jax.jit(function).lower(*arguments).compile().as_text()


def test_once_keeps_xla_from_copying_arithmetic_into_each_user():
    def copies(mark):
        def outputs(x):
            shared = mark(x * x * 1.2345 + x)
            return [shared * (x + n) for n in range(5)]

        return compiled(outputs, np.ones(256)).count("constant(1.2345)")

    assert copies(once) == 1
    assert copies(lambda x: x) == 5, "XLA no longer copies: `once` can go"


def test_a_loop_too_large_for_xlas_default_becomes_one_kernel():
    def loop(x):
        return jax.lax.fori_loop(0, 100, lambda _, x: [once(a * a + 1) for a in x], x)

    assert ONE_KERNEL in compiled(one_kernel(loop), [np.ones(16)] * 100)


def test_a_single_call_becomes_one_kernel():
    def call(x):
        return as_one_kernel(lambda y: once(once(y * y) + 1), x, x[0])

    assert ONE_KERNEL in compiled(call, np.ones(256))
    np.testing.assert_array_equal(jax.jit(call)(np.full(2, 3.0)), [10, 10])


def test_a_batch_takes_one_branch_and_not_both():
    batched = jax.vmap(lambda x: if_anyone(x > 0, lambda: jnp.sin(x), x))
    assert " conditional(" in compiled(batched, np.ones(8))
    np.testing.assert_array_equal(batched(-np.ones(8)), -np.ones(8))


@pytest.mark.parametrize(("backend", "loops"), [("cpu", 1), ("gpu", 0)])
def test_a_short_scan_is_a_loop_only_on_a_cpu(monkeypatch, backend, loops):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    horner = jax.jit(lambda x: short_scan(lambda y, c: (y * x + c, None), x, np.arange(3.0)))
    assert horner.lower(2.0).as_text().count("stablehlo.while") == loops
    assert horner(2.0) == 20
