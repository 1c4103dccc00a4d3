"""What a policy sees and what it moves, as two vectors of numbers near 1 in size."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage, damage_or_intact
from jaxsim.airframe.variables import Variable
from jaxsim.backend.fusion import once
from jaxsim.math.scalars import Scalar, clip, wrap_angle
from jaxsim.model.assembly import added_components
from jaxsim.model.atmosphere import GRAVITY
from jaxsim.model.channels import Channels
from jaxsim.model.controls import Controls

MOST_OBSERVED = 10.0
# Each of these errors counts as 1 in the tracking error.
ERROR_UNITS = {"altitude_error_m": 20.0, "airspeed_error_m_s": 5.0, "heading_error_rad": 0.05}
_MOTION_UNITS = {
    "climb_m_s": 2.0,
    "alpha_rad": 0.05,
    "beta_rad": 0.02,
    "roll_rad": 0.1,
    "pitch_rad": 0.05,
    "p_rad_s": 0.2,
    "q_rad_s": 0.05,
    "r_rad_s": 0.05,
    "ax_m_s2": 1.0,
    "ay_m_s2": 1.0,
    "az_m_s2": 3.0,
}
_COMMAND_UNIT = 0.25  # of a control's reach


class Target(NamedTuple):
    altitude: Scalar  # m
    airspeed: Scalar  # m/s
    heading: Scalar  # rad

    @staticmethod
    def of(seen: Channels) -> "Target":
        return Target(seen["altitude_m"], seen["airspeed_m_s"], seen["yaw_rad"])

    def errors(self, seen: Channels) -> Channels:
        altitude, airspeed, heading = (a - b for a, b in zip(Target.of(seen), self, strict=True))
        return dict(zip(ERROR_UNITS, (altitude, airspeed, wrap_angle(heading)), strict=True))


class Cockpit(eqx.Module):
    """The layout of observations and actions. A task and its policies share one."""

    # Each surface that is commanded, and its larger travel in rad.
    surfaces: tuple[tuple[str, float], ...] = eqx.field(static=True)
    airspeeds: tuple[float, float] = eqx.field(static=True)  # m/s: the targets' range
    altitudes: tuple[float, float] = eqx.field(static=True)  # m
    interval: float = eqx.field(static=True)  # s between actions
    damage_observable: bool = eqx.field(static=True)
    engines: tuple[str, ...] = eqx.field(static=True, default=())  # those with their own action
    # Of added components: each input and its reach, and each state and its unit.
    inputs: tuple[tuple[str, float], ...] = eqx.field(static=True, default=())
    states: tuple[tuple[str, float], ...] = eqx.field(static=True, default=())

    @property
    def _moved(self) -> list[tuple[str, str, float]]:
        """For each action but the throttle: its field of `Controls`, its key there, its reach."""
        engines = [(name, 1.0) for name in self.engines]
        kinds = {"surfaces": self.surfaces, "engines": engines, "inputs": self.inputs}
        return [(field, name, reach) for field, own in kinds.items() for name, reach in own]

    @property
    def action_names(self) -> tuple[str, ...]:
        return ("throttle", *(name for _, name, _ in self._moved))

    def shares(self, controls: Controls) -> tuple[Scalar, ...]:
        """Controls in the actions' order and units."""
        moved = (getattr(controls, field).get(name, 0.0) / x for field, name, x in self._moved)
        return (controls.throttle, *moved)

    def controls(self, proposed: Controls, action: Any) -> Controls:
        """The base pilot's controls with an action added."""
        throttle, *shares = (clip(share, -1.0, 1.0) for share in action)
        added = Controls(throttle, {}, {}, {})
        for (field, name, reach), share in zip(self._moved, shares, strict=True):
            getattr(added, field)[name] = reach * share
        return proposed + added

    def readings(
        self,
        seen: Channels,
        target: Target,
        proposed: Controls,
        given: Controls,
        damage: Damage | None,
    ) -> dict[str, Scalar]:
        """The observation's entries by name, each in its unit."""
        seen = seen | target.errors(seen) | {"az_m_s2": seen["az_m_s2"] + GRAVITY}
        found = {name: seen[name] / unit for name, unit in (ERROR_UNITS | _MOTION_UNITS).items()}
        found["target_airspeed"] = _place_in(self.airspeeds, target.airspeed)
        found["target_altitude"] = _place_in(self.altitudes, target.altitude)
        for name, reach in self.surfaces:
            found[f"{name}_angle"] = seen[f"{name}_rad"] / (reach * _COMMAND_UNIT)
        for kind, controls in {"proposed": proposed, "given": given}.items():
            for name, share in zip(self.action_names, self.shares(controls), strict=True):
                found[f"{name}_{kind}"] = share / _COMMAND_UNIT
        found |= {name: seen[name] / unit for name, unit in self.states}
        return found | (_damage_readings(damage) if damage and self.damage_observable else {})

    def observation_names(self, aircraft: Aircraft) -> tuple[str, ...]:
        anything: Channels = defaultdict(float)
        nothing = Controls(0.0, {})
        intact = damage_or_intact(aircraft, None)
        return tuple(self.readings(anything, Target(0, 0, 0), nothing, nothing, intact))

    def observation(self, *arguments: Any) -> jax.Array:
        """`readings` as a vector. asinh keeps small ones as they are, and tames an upset's."""
        vector = once(jnp.stack(list(self.readings(*arguments).values())))
        # Written out, because XLA does not vectorise its own.
        size = jnp.log(jnp.abs(vector) + jnp.sqrt(1 + vector * vector))
        return clip(jnp.where(vector < 0, -size, size), -MOST_OBSERVED, MOST_OBSERVED)


def commanded_surfaces(aircraft: Aircraft) -> tuple[tuple[str, float], ...]:
    """Every surface but those that follow a schedule."""
    return tuple(
        (surface.name, round(max(-float(surface.low), float(surface.high)), 6))
        for surface in aircraft.surfaces
        if surface.schedule is None
    )


def declared_parts(aircraft: Aircraft) -> dict[str, Any]:
    """A cockpit's `engines`, `inputs` and `states`."""

    def reach(variable: Variable) -> tuple[str, float]:
        size = max(abs(float(variable.low)), abs(float(variable.high)))
        return variable.name, round(size if 0 < size < math.inf else 1.0, 6)

    added = added_components(aircraft)
    return {
        "engines": aircraft.part_names.engines if len(aircraft.engines) > 1 else (),
        "inputs": tuple(reach(each) for part in added for each in part.inputs),
        "states": tuple(reach(each) for part in added for each in part.states),
    }


def _place_in(bounds: tuple[float, float], value: Scalar) -> Scalar:
    low, high = bounds
    return (2 * value - low - high) / max(high - low, 0.1 * high)


def _damage_readings(damage: Damage) -> dict[str, Scalar]:
    """Zero throughout when intact."""
    fields = {
        "section_loss": damage.section_loss,
        "efficiency_loss": 1 - damage.efficiency,
        "jam_position": damage.jam_position,
        "held": damage.held,
        "thrust_loss": 1 - damage.thrust_factor * (1 - damage.hard_failure),
    }
    return {f"{name}_{i}": x for name, field in fields.items() for i, x in enumerate(field)}
