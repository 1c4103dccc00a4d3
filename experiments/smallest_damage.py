"""The least mass of airframe whose loss defeats a pilot, found by gradient from random starts.

python experiments/smallest_damage.py [autopilot | recovery | POLICY.json]

Defeat is 60° of bank within 6 s. The result is an upper bound: the search is local.
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxsim as js
from jaxsim import learn

DEFEAT, STARTS, UPDATES = np.radians(60), 16, 300

js.configure()
f16 = js.load_aircraft("f16")
point = js.trim(f16, airspeed=150.0, altitude=3000.0)
name = sys.argv[1] if sys.argv[1:] else "autopilot"
make_pilot = js.make_autopilot if name == "autopilot" else learn.load_policy(name).pilot
pilot = make_pilot(f16, point)
sections = [name for name in f16.sections.names if name != "fuselage_main"]
masses = f16.sections.mass[np.array([f16.sections.names.index(name) for name in sections])]


def worst_bank(loss):
    damage = js.make_damage(f16, loss=dict(zip(sections, loss, strict=True)))
    flight = js.rollout(f16, point.state, pilot, damage=damage, steps=240, dt=0.025)
    return jnp.abs(flight["roll_rad"]).max()


optimiser = optax.sgd(optax.cosine_decay_schedule(0.1, UPDATES, 0.02))


def search(loss):
    """Along the edge of defeat: toward more bank if the pilot holds, toward less mass if not."""

    def step(carry, _):
        loss, state, best = carry
        bank, slope = jax.value_and_grad(worst_bank)(loss)
        defeated = bank > DEFEAT
        best = jnp.where(defeated & (loss @ masses < best @ masses), loss, best)
        downhill = jnp.where(defeated, masses, -slope)
        downhill *= jnp.where(downhill > 0, loss > 0, loss < 1)
        change, state = optimiser.update(downhill / (jnp.linalg.norm(downhill) + 1e-9), state)
        return (optax.projections.projection_box(loss + change, 0, 1), state, best), None

    carry = (loss, optimiser.init(loss), jnp.ones_like(loss))
    return jax.lax.scan(step, carry, length=UPDATES)[0][2]


starts = jax.random.uniform(jax.random.key(0), (STARTS, len(sections)), maxval=0.5)
found = jax.jit(jax.vmap(search))(starts)
best = found[jnp.argmin(found @ masses)]
print(f"{name}: {best @ masses:.0f} kg lost gives {np.degrees(worst_bank(best)):.0f}° of bank")
print({name: round(float(loss), 2) for name, loss in zip(sections, best, strict=True) if loss > 0})
