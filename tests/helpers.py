import functools

import jax
import numpy as np

import jaxsim as js
from jaxsim import learn
from jaxsim.files.reading import GEOMETRY, read_data


def loss_event(time, section, fraction):
    return {"time": time, "type": "section_loss", "section": section, "loss_fraction": fraction}


def failure_event(time, surface, mode, **numbers):
    return {"time": time, "type": "control_failure", "surface": surface, "mode": mode, **numbers}


def _jam(aircraft, key):
    angle = jax.random.uniform(key, minval=0.01, maxval=0.02)
    return js.make_events(aircraft, [failure_event(0.195, "rudder", "jam", jam_position_rad=angle)])


@functools.cache  # so that its environments are compiled once
def short_task():
    return learn.make_task(
        js.load_aircraft("tourer"),
        airspeed=(50, 60),
        altitude=1000,
        duration=0.5,
        base="hands_off",
        events=_jam,
        damage_observable=True,
    )


def bundled(name):
    """A bundled aircraft file's content, to change before loading."""
    content = read_data(GEOMETRY / f"{name}.yaml")
    if "table_file" in content:
        content["table_file"] = str(GEOMETRY / content["table_file"])
    return content


def body(mass, inertia, area=1.0, span=1.0, chord=1.0, coefficients=None, **more):
    """A rigid body with no aerodynamics but those given."""
    reference = {"area": area, "span": span, "chord": chord}
    content = {"format": 1, "mass": mass, "inertia": inertia, "reference": reference}
    return js.load_aircraft(content | {"coefficients": coefficients or {}} | more)


def slope(function, at=0.0, step=1e-6):
    return (np.array(function(at + step)) - np.array(function(at - step))) / (2 * step)


def is_finite(tree):
    return all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree))


def member(tree, index):
    return jax.tree.map(lambda leaf: np.asarray(leaf)[index], tree)


def columns(flight, *names):
    return np.stack([flight[name] for name in names], -1)
