"""Flights that go wrong say so, and leave finite values and gradients."""

import jax
import pytest

from experiments import soak


@pytest.mark.filterwarnings("ignore:alpha is beyond")
def test_a_small_soak():
    with jax.enable_x64(False):
        counts = soak.soak("lifting surfaces on wheels", flights=64, steps=100, plain=True)
    assert counts["flying"] > 10 and counts["hit_ground"] > 10
    assert counts["bad values"] == counts["bad gradients, not flagged"] == 0
