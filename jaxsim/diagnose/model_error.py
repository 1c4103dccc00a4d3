"""What `identify` lets be wrong in the model, so as not to take it for damage."""

import dataclasses
import fnmatch

import jax
import numpy as np

from jaxsim.estimate.model import EffectErrors, Subject
from jaxsim.estimate.parameters import Parameter, catalogue
from jaxsim.model.aerodynamics.terms import TermAerodynamics

_MASS = ("mass", "inertia.xx", "inertia.yy", "inertia.zz")
_AIRFOILS = ("sections.*.lift_slope", "sections.*.cd0", "sections.*.zero_lift")
_STEADY = ("mach", "altitude")  # a tilt in these would pass for another level


def _tilted(aerodynamics: TermAerodynamics) -> tuple[TermAerodynamics, dict[str, float]]:
    """With a term of gain 0 for each slope of the plain tables, and the size of each.

    At its size, a table's error changes by the table's own value from one knot to the next.
    """
    tables, grid = aerodynamics.tables, dict(aerodynamics.tables.grid)
    axes = {name: block.variables for block in tables.blocks for name in block.names}
    terms, sizes = [], {}
    for term in aerodynamics.terms:
        gain = abs(float(aerodynamics.gains[term.name]))
        if not gain or not set(term.factors) <= set(axes):
            continue
        for axis in sorted({axis for table in term.factors for axis in axes[table]} - {*_STEADY}):
            name = f"{term.name}, tilted in {axis}"
            terms.append(term._replace(name=name, factors=(*term.factors, axis)))
            sizes[name] = gain / float(np.median(np.diff(grid[axis])))
    gains = aerodynamics.gains | dict.fromkeys(sizes, 0.0)
    return dataclasses.replace(
        aerodynamics, terms=(*aerodynamics.terms, *terms), gains=gains
    ), sizes


def with_errors(subject: Subject) -> tuple[Subject, list[list[Parameter]]]:
    """A subject that can be wrong, and groups of its numbers, each with its size as spread.

    The first are the levels in the aircraft file. The second are errors of form, which no level
    can take out, and which make the model wrong in a new way once damage has changed the flight:
    the tables' slopes, and what lost sections do.
    """
    aircraft, corrections = subject.aircraft, None
    aerodynamics, tilts = aircraft.aerodynamics, dict[str, float]()
    if isinstance(aerodynamics, TermAerodynamics):
        patterns: tuple[str, ...] = ()
        names = list(aerodynamics.gains)
        shapes = jax.eval_shape(aerodynamics.damaged, aircraft, subject.damage.section_loss)
        corrections = jax.tree.map(lambda _: 0.0, shapes)
        aerodynamics, tilts = _tilted(aerodynamics)
    else:
        patterns, names = _AIRFOILS, []
    subject = subject._replace(
        aircraft=dataclasses.replace(aircraft, aerodynamics=aerodynamics),
        effect_errors=EffectErrors(corrections, 0.0, 0.0),
    )
    known = catalogue(subject)
    names += [name for pattern in patterns for name in fnmatch.filter(known, pattern)]
    levels = {name: abs(known[name].start) for name in (*_MASS, *names) if known[name].start}
    effects = dict.fromkeys(fnmatch.filter(known, "effect_errors.*"), 1.0)
    # The effects are too few for a log to size their error alone.
    groups = (levels, tilts | effects) if tilts else (levels | effects,)
    return subject, [[known[n]._replace(spread=size) for n, size in g.items()] for g in groups]
