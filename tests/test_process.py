"""What jaxsim does to its process: XLA's flags, the compile cache, and being told to stop."""

import os
import signal
import subprocess
import sys
import time

import pytest

import jaxsim as js
from jaxsim.backend import cache, runtime

OURS = "xla_cpu_small_while_loop_byte_threshold=1000000000"
PLAIN = {name: x for name, x in os.environ.items() if not name.startswith(("JAX_", "XLA_"))}


@pytest.mark.parametrize(
    ("theirs", "kept"),
    [
        ("", f"options={OURS}"),
        ("--xla_backend_extra_options=a=1,b", f"options={OURS},a=1,b"),
        ("--xla_backend_extra_options='a=1'", f"options='{OURS},a=1'"),
        (f"--xla_backend_extra_options={OURS[:-8]}", f"options={OURS[:-8]} "),
        ("--xla_cpu_prefer_vector_width=256", "width=256"),
    ],
)
def test_our_flags_join_the_users(theirs, kept):
    flags = runtime._with_our_flags(theirs)
    assert kept in flags and flags.count("--") == 2
    assert runtime._with_our_flags(flags) == flags


def test_a_missing_file_of_flags_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("XLA_FLAGS", str(tmp_path / "flags.txt"))
    with pytest.raises(js.InputError, match=r"XLA_FLAGS names the file .*flags\.txt"):
        js.configure(cache=False)


@pytest.mark.skipif(sys.platform != "linux", reason="moves the cache with XDG_CACHE_HOME")
def test_the_users_settings_act_beside_ours_and_a_broken_entry_is_replaced(tmp_path):
    flags = f"--xla_backend_extra_options=xla_cpu_theirs=1\n--xla_dump_to={tmp_path}/dump\n"
    (tmp_path / "flags.txt").write_text(flags)
    script = """
import os, pathlib, jax, jaxsim
jaxsim.configure()
def compile_and_run():
    jax.clear_caches()
    assert jax.jit(lambda x: x + 1)(1.0) == 2
compile_and_run()  # cached only if the user's threshold of 0 s is kept
(entry,) = pathlib.Path(os.environ["XDG_CACHE_HOME"], "jaxsim").glob("*lambda*")
whole = entry.stat().st_size
for size in (whole // 2, 0):
    os.truncate(entry, size)
    compile_and_run()
    assert entry.stat().st_size > 0.9 * whole
os.utime(entry, (0, 0))
jax.config.update("jax_raise_persistent_cache_errors", True)
compile_and_run()
assert entry.stat().st_mtime > 0
assert jax.config.jax_persistent_cache_min_compile_time_secs == 0
"""
    settings = {
        "XLA_FLAGS": str(tmp_path / "flags.txt"),
        "XDG_CACHE_HOME": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    command = [sys.executable, "-W", "error::UserWarning", "-c", script]
    subprocess.run(command, env=PLAIN | settings, check=True)
    as_xla_read_them = next((tmp_path / "dump").glob("*.debug_options")).read_text()
    assert "theirs" in as_xla_read_them and "small_while_loop" in as_xla_read_them


def test_the_cache_keeps_what_was_used_last(tmp_path):
    for used, name in enumerate(["notes.txt", "old-cache", "newer-cache", "newest-cache"]):
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, (used, used))
    cache.evict(tmp_path, 250)
    assert {path.name for path in tmp_path.iterdir()} == {
        "notes.txt",
        "newer-cache",
        "newest-cache",
    }


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal")
@pytest.mark.parametrize("inside_xla", [False, True])
def test_a_stop_during_a_write_leaves_only_the_old_file(tmp_path, inside_xla):
    (tmp_path / "out.csv").write_text("old")
    script = f"""
import pathlib, time, jax
from jaxsim.files import stopping, writing
jax.config.update("jax_cpu_enable_async_dispatch", False)
wait = time.sleep
if {inside_xla}:
    stopping.stop_promptly()
    wait = jax.jit(lambda n: jax.lax.while_loop(lambda x: x > 0, abs, n))
    wait(0)
with writing.draft_of(pathlib.Path({str(tmp_path / "out.csv")!r})) as draft:
    draft.write_text("half")
    print(flush=True)
    wait(600)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() and len(list(tmp_path.iterdir())) == 2
            time.sleep(0.1)
            process.terminate()
            assert process.wait(60) in (-signal.SIGTERM, 128 + signal.SIGTERM)
        finally:
            process.kill()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
