"""The other simulators in the benchmark. Run alone, it times jax-f16 under JAX's default flags."""

import contextlib
import json
import time

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, PartitionSpec

DT = 0.01
# name: aircraft, steps, whether differentiated
JOBS = {
    "one aircraft": (1, 2000, False),
    "batch of 7": (7, 2000, False),
    "batch of 1,001": (1001, 500, False),
    "batch of 10,000": (10_000, 200, False),
    "batch of 100,000": (100_000, 50, False),
    "gradient of one flight": (1, 1000, True),
    "gradient of a batch of 256": (256, 500, True),
}


def best_seconds(call, repeats=5):
    def timed():
        start = time.perf_counter()
        jax.block_until_ready(call())
        return time.perf_counter() - start

    return min(timed() for _ in range(repeats))


def measured(function, arguments, work):
    """Work per second once compiled, and the seconds that tracing and compiling took."""
    start = time.perf_counter()
    compiled = jax.jit(function).lower(*arguments).compile()
    compiling = time.perf_counter() - start
    return work / best_seconds(lambda: compiled(*arguments)), compiling


def jax_f16(count, steps, differentiated):
    jnp.fix = jnp.trunc  # removed from JAX since jax-f16 was released
    from jax_f16.f16 import F16

    model, controls = F16(), jnp.asarray(F16.trim_control(), float)

    def rk4(state, _):
        first = model.xdot(state, controls)
        second = model.xdot(state + DT / 2 * first, controls)
        third = model.xdot(state + DT / 2 * second, controls)
        fourth = model.xdot(state + DT * third, controls)
        return state + DT / 6 * (first + 2 * second + 2 * third + fourth), None

    def flight(state):
        return jax.lax.scan(rk4, state, length=steps)[0].sum()

    job, start = (
        jax.grad(flight) if differentiated else flight,
        jnp.asarray(F16.trim_state(), float),
    )
    if count > 1:
        count += -count % jax.device_count()
        mesh, split = Mesh(np.array(jax.devices()), "batch"), PartitionSpec("batch")
        job = jax.shard_map(
            jax.vmap(job), mesh=mesh, in_specs=split, out_specs=split, check_vma=False
        )
        start = jnp.tile(start, (count, 1))
    return measured(job, (start,), count * steps)


def _jsbsim_f16():
    import jsbsim

    jsbsim.FGJSBBase().debug_lvl = 0
    model = jsbsim.FGFDMExec(None)
    model.load_model("f16")
    model.set_dt(DT)
    return model


def _jsbsim_trim(model, airspeed):
    model["ic/h-sl-ft"], model["ic/vt-fps"], model["ic/gamma-deg"] = (
        3000 / 0.3048,
        airspeed / 0.3048,
        0,
    )
    model["propulsion/set-running"] = -1
    model.run_ic()
    model.do_trim(1)


def jsbsim_steps(steps=5000):
    model = _jsbsim_f16()
    _jsbsim_trim(model, 150)
    return steps / best_seconds(lambda: all(model.run() for _ in range(steps)), 3)


def jsbsim_environment(observations, substeps, actions=200):
    """Actions per second, each setting four controls and reading as many numbers as ours."""
    model = _jsbsim_f16()
    _jsbsim_trim(model, 150)
    catalogue = (line.split()[0] for line in model.get_property_catalog())
    names = [name for name in catalogue if name.startswith(("velocities/", "attitude/"))]
    controls = [f"fcs/{name}-cmd-norm" for name in ("aileron", "elevator", "rudder", "throttle")]
    action, observed = {name: model[name] for name in controls}, names[:observations]

    def step():
        for name, value in action.items():
            model[name] = value
        for _ in range(substeps):
            model.run()
        return np.array([model[name] for name in observed])

    return actions / best_seconds(lambda: len([step() for _ in range(actions)]))


def jsbsim_trims(count=100):
    """Trims of its intact F-16 per second, and the share that succeeded."""
    import jsbsim

    model, succeeded, start = _jsbsim_f16(), 0, time.perf_counter()
    for airspeed in np.linspace(130, 220, count):
        with contextlib.suppress(jsbsim.TrimFailureError):
            _jsbsim_trim(model, airspeed)
            succeeded += 1
    return count / (time.perf_counter() - start), succeeded / count


def tensoraerospace_steps(steps=100):
    from tensoraerospace.aerospacemodel.f16.nonlinear.angular.model import AngularF16

    model = AngularF16(np.eye(14)[0] * 0.07, dt=DT, integrator="rk4", track_altitude=True)
    return steps / best_seconds(lambda: [model.run_step(np.zeros(3)) for _ in range(steps)], 2)


if __name__ == "__main__":
    import os

    jax.config.update("jax_num_cpu_devices", os.cpu_count())
    print(json.dumps({name: jax_f16(*job) for name, job in JOBS.items()}))
