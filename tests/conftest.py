"""Tests run in float64 on two CPU devices, unless they say otherwise."""

import gc
import json
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import jax
import pytest

import jaxsim as js
from jaxsim.cli.main import run

gc.set_threshold(100_000)  # tracing makes many objects, and little garbage
js.configure(cores=2, cache=False)
jax.config.update("jax_enable_x64", True)
hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=30, database=None
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def compile_quickly(request):
    """Most tests spend their time compiling, a third of it in LLVM's optimiser."""
    optimised = request.node.get_closest_marker("optimised")
    jax.config.update("jax_disable_most_optimizations", optimised is None)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture(autouse=True)
def forget_old_programs():
    """Each compiled kernel takes memory maps, and XLA crashes once Linux's 65,530 are used up."""
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 35_000:
        jax.clear_caches()
        gc.collect()


@pytest.fixture(scope="session")
def f16():
    return js.load_aircraft("f16")


@pytest.fixture(scope="session")
def trainer():
    return js.load_aircraft("trainer")


@pytest.fixture(scope="session")
def tourer():
    return js.load_aircraft("tourer")


@pytest.fixture(scope="session")
def level(f16):
    return js.trim(f16, airspeed=150.0, altitude=3000.0)


@pytest.fixture(scope="session")
def reference():
    return json.loads((Path(__file__).parent / "data" / "f16_reference.json").read_text())


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder, and returns its status, out and err."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            run([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=captured.out, err=captured.err)

    return call
