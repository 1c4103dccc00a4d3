"""Error against cost, for the integrators and for two multistep methods that are not built in.

The Adams-Bashforth methods take one evaluation a step. They are made here from Euler steps, and
charged only Euler's cost. Each flight has one jump, at its start, where they have no past to use.
They either build one up from Euler's method, or are given two steps of RK4 for nothing.
"""

import jax
import jax.numpy as jnp
import numpy as np

import jaxsim as js

DURATION, CASES, CHUNK = 4.0, 32, 100
STEPS = (0.04, 0.02, 0.01, 0.005, 0.0025, 0.00125)
ORDERS = np.array([(1, 0, 0), (3 / 2, -1 / 2, 0), (23 / 12, -16 / 12, 5 / 12)])
# name: order, steps of RK4 at the start
ADAMS_BASHFORTH = {"AB2": (2, 0), "AB3": (3, 0), "AB3 started by RK4": (3, 2)}


def _cases(f16):
    """From trim, a stick input and a random loss of section, both at the start."""
    generator = np.random.default_rng(0)
    points = js.trim(f16, generator.uniform(130, 220, CASES), 3000.0)
    keys = jax.random.split(jax.random.key(0), CASES)
    damage = jax.vmap(lambda key: js.random_damage(f16, key, most_loss=0.5, most_jam=0.1))(keys)
    roll, pitch, yaw = generator.uniform(-0.1, 0.1, (3, CASES))
    controls = points.controls + js.make_controls(f16, roll=roll, pitch=pitch, yaw=yaw)
    return points.state, controls, damage


def _runge_kutta(f16, integrator):
    @jax.jit
    @jax.vmap
    def fly(state, controls, damage, dt):
        def chunk(_, state):
            options = {"steps": CHUNK, "save_every": CHUNK, "integrator": integrator}
            return js.rollout(f16, state, controls, damage=damage, dt=dt, **options).state

        return jax.lax.fori_loop(0, jnp.round(DURATION / dt / CHUNK).astype(int), chunk, state)

    return fly


def _multistep(f16):
    def fly(method, state, controls, damage, dt):
        def stepped(state, integrator):
            return js.step(f16, state, controls, damage=damage, dt=dt, integrator=integrator).state

        def step(index, carry):
            (state, earlier), (order, given) = carry, method
            changes = (jax.tree.map(jnp.subtract, stepped(state, "euler"), state), *earlier)
            mix = jnp.asarray(ORDERS)[index.clip(max=order - 1)]
            moved = jax.tree.map(lambda x, *each: x + mix @ jnp.array(each), state, *changes)
            moved = moved._replace(attitude=moved.attitude.normalised())
            moved = jax.lax.cond(index < given, lambda: stepped(state, "rk4"), lambda: moved)
            return moved, changes[:2]

        zero, count = jax.tree.map(jnp.zeros_like, state), jnp.round(DURATION / dt).astype(int)
        return jax.lax.fori_loop(0, count, step, (state, (zero, zero)))[0]

    return jax.jit(jax.vmap(fly, (None, 0, 0, 0, 0)))


def errors():
    """By method, at each of STEPS: the median error of position in m, in float64."""
    with jax.enable_x64():
        f16 = js.load_aircraft("f16")
        cases, multistep = _cases(f16), _multistep(f16)
        methods = {name: _runge_kutta(f16, name) for name in ("rk4", "euler")} | {
            name: lambda *rest, method=method: multistep(method, *rest)
            for name, method in ADAMS_BASHFORTH.items()
        }

        def position(method, dt):
            return np.array(methods[method](*cases, np.full(CASES, dt)).position)

        truth = position("rk4", min(STEPS) / 10)
        return {
            name: [np.median(np.linalg.norm(position(name, dt) - truth, axis=0)) for dt in STEPS]
            for name in methods
        }


if __name__ == "__main__":
    js.configure()
    print("dt, s:", *STEPS)
    for name, row in errors().items():
        print(name, *(f"{error:.1e}" for error in row))
