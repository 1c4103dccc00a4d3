"""Damage drawn from a key, inside `jit` and `vmap`."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, damage_or_intact, intact_fields
from jaxsim.airframe.events import Events, apply_events
from jaxsim.arguments import checked, random_key
from jaxsim.checks import require_within
from jaxsim.math.scalars import Scalar
from jaxsim.math.trees import row


@checked(key=random_key)
def random_events(
    aircraft: Aircraft,
    key: jax.Array,
    *,
    earliest: Scalar = 0.0,
    latest: Scalar = 10.0,
    section_loss: Scalar = 0.7,
    control_failure: Scalar = 0.3,
    engine_failure: Scalar = 0.15,
    most_loss: Scalar = 1.0,
    most_jam: Scalar = 0.3,
) -> Events:
    """One strike at a random time, which does up to three things, each with the given chance.

    It takes up to `most_loss` of one section other than the fuselage; jams one of the pilot's
    surfaces within `most_jam` of its travel, or costs it efficiency; and cuts one engine's
    thrust. Every choice and size is uniform.
    """
    shares = {
        "section_loss": section_loss,
        "control_failure": control_failure,
        "engine_failure": engine_failure,
        "most_loss": most_loss,
        "most_jam": most_jam,
    }
    for name, share in shares.items():
        require_within(name, share, 0, 1)
    require_within("earliest", earliest, 0, np.inf)
    require_within("latest − earliest", latest - earliest, 0, np.inf)
    draws = iter(jax.random.uniform(key, (11,)))

    def one_of(candidates: np.ndarray, chance: Scalar) -> jax.Array:
        chosen = jnp.floor(next(draws) * candidates.sum()) + 1
        return (next(draws) < chance) & candidates & (np.cumsum(candidates) == chosen)

    section = one_of(~aircraft.sections.of_kind("fuselage"), section_loss)
    surface = one_of(np.array([bool(s.mixer) for s in aircraft.surfaces], bool), control_failure)
    engine = one_of(np.ones(len(aircraft.engines), bool), engine_failure)
    jams = next(draws) < 0.5
    size = next(draws)
    jam = jnp.array([most_jam * (s.low + size * (s.high - s.low)) for s in aircraft.surfaces])
    updates = {
        "section_loss": (section, most_loss * next(draws)),
        "efficiency": (surface, ~jams * size),
        "jam_position": (surface, jams * jam),
        "held": (surface, 0.0),
        "thrust_factor": (engine, next(draws)),
    }
    untouched = {
        name: (jnp.zeros(f.shape, bool), 0.0) for name, f in intact_fields(aircraft).items()
    }
    fields = (untouched | updates).items()
    names = aircraft.part_names
    event = Events(
        time=earliest + next(draws) * (latest - earliest),
        replaces=Damage(names, **{name: 1.0 * mask for name, (mask, _) in fields}),
        values=Damage(names, **{name: mask * value for name, (mask, value) in fields}),
    )
    return row(event, None)


@checked()
def random_damage(aircraft: Aircraft, key: jax.Array, **chances: Scalar) -> Damage:
    """The damage that `random_events` leaves, with the same key and options."""
    return apply_events(damage_or_intact(aircraft, None), random_events(aircraft, key, **chances))
