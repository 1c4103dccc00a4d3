"""Process-wide JAX settings. Nothing here runs on import."""

import os
import re
import warnings
from pathlib import Path

import jax
from jax._src import xla_bridge

from jaxsim.backend.cache import use_cache
from jaxsim.checks import InputError

# XLA aborts on a flag that it does not know, so each is tested on every supported JAX.
_VECTOR_WIDTH = "--xla_cpu_prefer_vector_width"
_EXTRA_OPTIONS = "--xla_backend_extra_options"
# The extra option that compiles a whole flight into one function, with no dispatch inside.
_SMALL_LOOP = "xla_cpu_small_while_loop_byte_threshold"


def configure(*, cores: int | None = None, cache: bool = True) -> None:
    """Use every CPU core, tune XLA for flight loops, and cache compiled code on disk.

    Call it before JAX makes its first array. XLA flags, a device count and cache settings that
    you have set yourself are kept.
    """
    settings = jax.config.values
    if cores is None and settings["jax_num_cpu_devices"] > 0:
        cores = settings["jax_num_cpu_devices"]
    flags = _users_flags()
    if cores is not None or "xla_force_host_platform_device_count" not in flags:
        try:
            jax.config.update("jax_num_cpu_devices", cores or _usable_cores())
        except RuntimeError:
            warnings.warn(
                "JAX has already started, so flights will be slower than they could be: call "
                "jaxsim.configure() before making any array (in a notebook, restart the kernel)",
                stacklevel=2,
            )
    # Handing a call to another thread takes longer than a short flight does.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    os.environ["XLA_FLAGS"] = _with_our_flags(flags)
    if cache:
        use_cache()


def has_started() -> bool:
    """Whether JAX has set up its devices. Every public way to ask would do so."""
    return bool(getattr(xla_bridge, "_backends", None))


def _users_flags() -> str:
    """XLA takes a value that does not start with a dash as the name of a file of flags."""
    value = os.environ.get("XLA_FLAGS", "").strip()
    if not value or value.startswith("-"):
        return value
    try:
        return Path(value).read_text("utf-8", errors="replace").strip()
    except OSError as error:
        raise InputError(
            f"XLA_FLAGS names the file {value!r}, which cannot be read ({error.strerror}): "
            "give a file of flags, or flags that start with --"
        ) from None


def _with_our_flags(flags: str) -> str:
    if _VECTOR_WIDTH not in flags:
        flags += f" {_VECTOR_WIDTH}=512"
    if _SMALL_LOOP not in flags:
        option = f"{_SMALL_LOOP}=1000000000"
        flags, lists = re.subn(rf"""{_EXTRA_OPTIONS}=['"]?(?=[\w-])""", rf"\g<0>{option},", flags)
        if not lists:
            flags += f" {_EXTRA_OPTIONS}={option}"
    return flags.strip()


def _usable_cores() -> int:
    """Within the process's affinity and its container's quota."""
    from loky import cpu_count  # slow to import

    return cpu_count()
