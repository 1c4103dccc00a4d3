"""An open-loop recovery from a known damage, by gradient: the F-16 loses its left wing tip."""

import sys

import jax
import jax.numpy as jnp
import optax

import jaxsim as js

STEPS, DT, KNOTS = 300, 0.02, 25
SURFACES = ("stab_left", "stab_right", "aileron_left", "aileron_right", "rudder")

js.configure()
f16 = js.load_aircraft("f16")
point = js.trim(f16, airspeed=150.0, altitude=3000.0)
damage = js.make_damage(f16, loss={"left_tip": 1.0})


def flown(knots):
    """Each control is a broken line through its knots, added to the intact trim."""
    place = jnp.linspace(0, KNOTS - 1, STEPS)
    throttle, *angles = jax.vmap(jnp.interp, (None, None, 0))(place, jnp.arange(KNOTS), knots)
    controls = point.controls + js.Controls(throttle, dict(zip(SURFACES, angles, strict=True)))
    return js.rollout(f16, point.state, controls, damage=damage, steps=STEPS, dt=DT)


def cost(knots):
    flight = flown(knots)
    errors = (
        (flight["altitude_m"] - 3000) / 20,
        (flight["airspeed_m_s"] - 150) / 5,
        flight["yaw_rad"] / 0.05,
        jnp.unwrap(flight["roll_rad"]) / 0.2,  # or rolling right round would look level
    )
    return jnp.log(sum(jnp.mean(error**2) for error in errors) + jnp.sum(jnp.diff(knots) ** 2))


updates = int(sys.argv[1]) if sys.argv[1:] else 1000
optimiser = optax.adam(optax.cosine_decay_schedule(3e-3, updates))


def improve(carry, _):
    knots, state = carry
    change, state = optimiser.update(jax.grad(cost)(knots), state)
    return (optax.apply_updates(knots, change), state), None


hands_off = jnp.zeros((1 + len(SURFACES), KNOTS))
(best, _), _ = jax.lax.scan(improve, (hands_off, optimiser.init(hands_off)), length=updates)
for name, knots in {"hands off": hands_off, "optimised": best}.items():
    flight = flown(knots)
    bank, height = jnp.abs(flight["roll_rad"]).max(), jnp.abs(flight["altitude_m"] - 3000).max()
    print(f"{name}: at most {jnp.degrees(bank):.1f}° of bank and {height:.1f} m of altitude")
