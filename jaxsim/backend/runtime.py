"""Process-wide JAX settings. Nothing here runs on import."""

import os
import warnings

import jax
import platformdirs

# XLA aborts on a flag that it does not know, so each is tested on every supported JAX.
_CPU_FLAGS = (
    "--xla_cpu_prefer_vector_width=512",
    # Compiles a whole flight into one function instead of dispatching each operation.
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000000",
)


def configure(*, cores: int | None = None, cache: bool = True) -> None:
    """Use every CPU core, tune XLA for flight loops, and cache compiled code on disk.

    Call it before JAX makes its first array. XLA flags, a device count or a cache folder that
    you have set yourself are kept.
    """
    settings = jax.config.values
    if cores is None and settings["jax_num_cpu_devices"] > 0:
        cores = settings["jax_num_cpu_devices"]
    flags = os.environ.get("XLA_FLAGS", "")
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
    missing = [flag for flag in _CPU_FLAGS if flag.partition("=")[0] not in flags]
    os.environ["XLA_FLAGS"] = " ".join([flags, *missing]).strip()
    if cache and settings["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("jaxsim"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
