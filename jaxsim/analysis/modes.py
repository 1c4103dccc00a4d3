"""The roots of a linear model, named by their shapes."""

import math
from typing import NamedTuple

import numpy as np

from jaxsim.analysis.linear import RIGID_BODY, LinearModel, indices
from jaxsim.arguments import checked
from jaxsim.summary import Summarised, Summary, Table

# Each mode owns as many roots as states, and is known by the part that these take in it.
_MODE_STATES = {
    "short_period": ("alpha_rad", "q_rad_s"),
    "phugoid": ("airspeed_m_s", "pitch_rad"),
    "dutch_roll": ("beta_rad", "r_rad_s"),
    "roll": ("p_rad_s",),
    "spiral": ("roll_rad",),
}


class Mode(NamedTuple):
    name: str
    real: float  # 1/s
    imag: float  # rad/s; a pair is listed once, with its positive part
    frequency_rad_s: float  # undamped
    damping: float  # ratio; negative when it grows
    time_to_half_s: float | None
    time_to_double_s: float | None


class Modes(Summarised, list[Mode]):
    def summary(self) -> Summary:
        root = ("real, 1/s", "imag, rad/s", "frequency, rad/s", "damping")
        return [Table("Modes", ("", *root, "halves, s", "doubles, s"), list(self))]


def airframe_matrix(model: LinearModel) -> tuple[list[str], np.ndarray]:
    """A over the rigid body and whatever it drives, such as a scheduled flap, at one altitude.

    The other actuators and the engines only feed it, so they keep their own roots.
    """
    matrix = np.asarray(model.A, float)
    rigid = [name for name in model.states if name in RIGID_BODY]
    driven = matrix[..., indices(model.states, rigid)].reshape(-1, len(model.states), len(rigid))
    kept = [
        name
        for name, is_driven in zip(model.states, np.ravel(driven.any((0, 2))), strict=True)
        if name in rigid or (is_driven and name not in model.slow)
    ]
    chosen = indices(model.states, kept)
    return kept, matrix[..., chosen[:, None], chosen]


def _mode(name: str, root: complex) -> Mode:
    size = abs(root)
    time = math.log(2) / abs(root.real) if root.real else None
    half, double = (time, None) if root.real < 0 else (None, time)
    return Mode(name, root.real, root.imag, size, -root.real / size if size else 0.0, half, double)


@checked()
def modes(model: LinearModel) -> Modes:
    """The modes at constant altitude, throttle and commands.

    Each root goes to the mode whose states take the greatest part in it (participation factors,
    which do not depend on units), so the names hold when damage couples the axes. A mode that has
    split into two real roots is listed twice, and two that have merged share a name: `roll_spiral`.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    states, matrix = airframe_matrix(model)
    roots, shapes = np.linalg.eig(matrix)
    part = np.abs(shapes * np.linalg.pinv(shapes).T)
    part /= part.sum(0)

    owner_of = {state: name for name, own in _MODE_STATES.items() for state in own}
    owners = [
        owner_of.get(state, state.removesuffix("_rad").removesuffix("_lagged_alpha"))
        for state in states
    ]
    scores = np.equal.outer(owners, owners) @ part
    _, slots = linear_sum_assignment(scores.T, maximize=True)

    order = list(dict.fromkeys([*_MODE_STATES, *owners]))
    found = []
    for index in np.flatnonzero(roots.imag >= 0):
        pair = (index, index + 1) if roots[index].imag else (index,)
        names = sorted({owners[slots[each]] for each in pair}, key=order.index)
        found.append((order.index(names[0]), _mode("_".join(names), complex(roots[index]))))
    return Modes(mode for _, mode in sorted(found, key=lambda item: (item[0], item[1].real)))
