"""Scenario files: an aircraft, a start, a pilot, the weather and what goes wrong."""

import contextlib
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import jax
import numpy as np
from pydantic import BeforeValidator, Field

from jaxsim.airframe.aircraft import DAMAGE_MODELS, Aircraft
from jaxsim.airframe.damage import Damage
from jaxsim.airframe.describe import make_events
from jaxsim.airframe.events import Events
from jaxsim.analysis.parking import park
from jaxsim.analysis.trim import NoTrimError, Trim, trim
from jaxsim.checks import InputError, Schema, located, one_of, require_within
from jaxsim.control.autopilot import Steps, make_autopilot
from jaxsim.control.inputs import make_inputs
from jaxsim.files.aircraft_file import files_of, load_aircraft
from jaxsim.files.aircraft_format import Positive, Real, Share, Size, readable_format
from jaxsim.files.diagnosis_file import load_diagnosis
from jaxsim.files.policy_file import load_pilot, policy_path
from jaxsim.files.profiles import read_profile
from jaxsim.files.reading import GEOMETRY, find_file, read_data
from jaxsim.flight.recorder import measure
from jaxsim.flight.result import Flight
from jaxsim.flight.rollout import MOST_STEPS, require_stable_step, rollout
from jaxsim.learning.policy import Policy
from jaxsim.model.controls import Controls, make_controls
from jaxsim.model.environment import Environment, make_environment
from jaxsim.model.integrators import INTEGRATORS
from jaxsim.model.sensor_settings import SensorSettings
from jaxsim.model.state import State, make_state, require_flight_point

PRESETS = GEOMETRY / "scenarios"
_LEAST_ROOM = 8192  # steps


class StartEntry(Schema):
    airspeed: Size | None = None
    altitude: Size | None = None
    heading_deg: Annotated[Real, Field(ge=-360, le=360)] = 0
    trim: bool = True
    on_ground: bool = False
    climb_deg: Annotated[Real, Field(ge=-85, le=85)] | None = None
    throttle: Share | None = None
    turn_deg_s: Annotated[Real, Field(ge=-90, le=90)] = 0


class TargetEntry(Schema):
    time: Size = 0
    altitude: Annotated[Size, Field(le=20_000)] | None = None
    airspeed: Annotated[Real, Field(ge=1, le=2000)] | None = None
    heading_deg: Real | None = None


class WindEntry(Schema):
    steady: tuple[Real, Real, Real] | None = None
    profile: dict[Any, Any] | None = None
    gusts: list[Any] = Field(default=[])
    turbulence: Any = None


def _as_inputs(value: Any) -> Any:
    """`multisine` is short for `[{type: multisine}]`."""
    entries = [] if value is None else value if isinstance(value, list) else [value]
    return [{"type": entry} if isinstance(entry, str) else entry for entry in entries]


class ScenarioFile(Schema):
    format: Annotated[int, readable_format(1)] = 1
    description: str = ""
    aircraft: str
    start: StartEntry
    duration: Positive
    dt: Positive = 0.01
    integrator: Annotated[str, one_of("integrator", *INTEGRATORS)] = "rk4"
    save_every: Annotated[int, Field(ge=1)] = 1
    pilot: str = "hands_off"
    targets: list[TargetEntry] = Field(default=[], max_length=1000)
    excitation: Annotated[list[Any], BeforeValidator(_as_inputs)] = Field(default=[])
    wind: WindEntry = Field(default_factory=WindEntry)
    density: Size | None = None
    temperature_offset: Real | None = None
    control_rate: Positive | None = None
    sensors: dict[str, Any] = Field(default={})
    damage_model: Annotated[str, one_of("damage_model", *DAMAGE_MODELS)] = "default"
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    damage: str | None = None  # a diagnosis's file
    events: Any = None


@dataclass(frozen=True)
class Scenario:
    """A checked scenario. Its parts are the arguments of `rollout`, for use on their own too."""

    name: str
    settings: ScenarioFile
    sources: tuple[Path, ...]  # every file that it was read from
    aircraft: Aircraft
    pilot: str | Policy
    events: Events
    environment: Environment
    excitation: Controls | None
    steps: int
    damage: Damage | None = None  # what it starts with

    def start(self) -> tuple[State, Any]:
        """The first state, and the controls or pilot."""
        start = self.settings.start
        aircraft = self.aircraft
        heading = math.radians(start.heading_deg)
        throttle = start.throttle or 0.0
        if start.on_ground:
            speed = start.airspeed or 0.0
            rest = {"damage": self.damage, "environment": self.environment}
            state = park(aircraft, speed=speed, heading=heading, **rest)
        elif not start.trim:
            state = make_state(
                aircraft,
                airspeed=start.airspeed,
                altitude=start.altitude,
                yaw=heading,
                throttle=throttle,
            )
        else:
            trimmed = self._trimmed(
                damage=self.damage,
                climb_angle=None if start.climb_deg is None else math.radians(start.climb_deg),
                throttle=start.throttle,
                turn_rate=math.radians(start.turn_deg_s),
            )
            if self.pilot == "hands_off":
                return trimmed.state, trimmed.controls
            state = trimmed.state
        if self.pilot == "hands_off":
            return state, make_controls(aircraft, throttle=throttle)
        design = self._design()
        if isinstance(self.pilot, Policy):
            return state, self.pilot.pilot(aircraft, design)
        return state, make_autopilot(aircraft, design, **_targets(self.settings))

    def _design(self) -> Trim:
        """The flight that the pilot is made for: with the starting damage, if that trims."""
        throttle = None if self.aircraft.engines else 0.0
        if self.damage is not None:
            with contextlib.suppress(NoTrimError):
                return self._trimmed(throttle=throttle, damage=self.damage)
        return self._trimmed(throttle=throttle)

    def _trimmed(self, **steady: Any) -> Trim:
        start = self.settings.start
        steady |= {"heading": math.radians(start.heading_deg), "environment": self.environment}
        point = trim(self.aircraft, start.airspeed, start.altitude, **steady)
        if not point.converged:
            raise NoTrimError(f"{self.name}: start: {point.explanation()}")
        return point

    def fly(self) -> Flight:
        # Rounded up to a power of two, so that a new duration seldom recompiles.
        room = min(max(_LEAST_ROOM, 1 << (self.steps - 1).bit_length()), MOST_STEPS)
        excitation = jax.tree.map(
            lambda x: np.pad(x, (0, room - self.steps), "edge") if np.ndim(x) else x,
            self.excitation,
        )
        in_loop = SensorSettings.parse(self.settings.sensors).in_loop
        flight = rollout(
            self.aircraft,
            *self.start(),
            steps=room,
            until=self.steps,
            dt=self.settings.dt,
            damage=self.damage,
            events=self.events,
            environment=self.environment,
            excitation=excitation,
            sensors=self.settings.sensors if in_loop else None,
            key=self._sensor_key if in_loop else None,
            control_rate=self.settings.control_rate,
            integrator=self.settings.integrator,
            save_every=self.settings.save_every,
        )
        count = math.ceil(self.steps / self.settings.save_every) + 1
        samples = tuple(np.asarray(channel)[:count] for channel in flight.samples)
        return replace(flight, samples=jax.device_put(samples))

    def log(self, flight: Flight) -> dict[str, jax.Array]:
        """What the scenario's sensors record of the flight."""
        return measure(self.aircraft, flight, self._sensor_key, self.settings.sensors)

    @property
    def _sensor_key(self) -> jax.Array:
        return jax.random.key(~self.settings.seed)


def _targets(file: ScenarioFile) -> dict[str, Steps]:
    if not file.targets:
        return {}
    entries = sorted(file.targets, key=lambda entry: entry.time)
    first = TargetEntry(
        altitude=file.start.altitude,
        airspeed=file.start.airspeed,
        heading_deg=file.start.heading_deg,
    )

    def schedule(key: str, scale: float = 1.0) -> Steps:
        given = [entry for entry in (first, *entries) if getattr(entry, key) is not None]
        values = [scale * getattr(entry, key) for entry in given]
        return Steps(np.array([entry.time for entry in given], float), np.array(values))

    heading = schedule("heading_deg", math.pi / 180)
    return {"altitude": schedule("altitude"), "airspeed": schedule("airspeed"), "heading": heading}


def _require_start(file: ScenarioFile) -> None:
    start = file.start
    unused = {"climb_deg", "turn_deg_s"} if start.on_ground or not start.trim else set()
    if given := start.model_fields_set & (unused | ({"altitude"} if start.on_ground else set())):
        raise InputError(f"{min(given)} has no meaning for this kind of start: remove it")
    if start.on_ground:
        if file.pilot.lower() != "hands_off":
            raise InputError("the pilots do not take off: script it under `excitation`")
    elif start.airspeed is None or start.altitude is None:
        raise InputError("give airspeed and altitude, or on_ground: true")
    if start.climb_deg is not None and start.throttle is not None:
        raise InputError("give climb_deg or throttle, not both: the trim finds the other")
    require_flight_point(start.airspeed or 0, start.altitude or 0)


def _pilot(file: ScenarioFile, aircraft: Aircraft, folder: Path) -> str | Policy:
    pilot = load_pilot(aircraft, file.pilot, folder)
    if isinstance(pilot, Policy):
        pilot.require_pilot_at(file.start.airspeed, file.start.altitude)
        require_within("dt", file.dt, 0, pilot.cockpit.interval, "the policy acts that often")
    return pilot


def _require_cockpit(file: ScenarioFile, aircraft: Aircraft, pilot: str | Policy) -> None:
    sensors = SensorSettings.parse(file.sensors, "sensors")
    sensors.require_fit(aircraft, file.dt * file.save_every)
    if pilot == "hands_off" and (sensors.in_loop or file.control_rate):
        key = "sensors.in_loop" if sensors.in_loop else "control_rate"
        raise InputError(f"{key}: it is for a pilot, and there is none: add pilot: autopilot")
    if file.control_rate is not None:
        if isinstance(pilot, Policy):
            raise InputError("control_rate: a policy acts at the rate that it was trained at")
        require_within("control_rate", file.control_rate, 1e-3, 1.0001 / file.dt, "use Hz")


def _build(file: ScenarioFile, path: Path) -> Scenario:
    with located("aircraft"):
        aircraft_path = find_file("aircraft", file.aircraft, GEOMETRY, path.parent)
        aircraft = load_aircraft(aircraft_path, damage_model=file.damage_model)
    with located("start"):
        _require_start(file)
    with located("pilot"):
        pilot = _pilot(file, aircraft, path.parent)
    if file.targets and pilot != "autopilot":
        raise InputError("targets: only the autopilot follows them: add pilot: autopilot")
    require_stable_step(aircraft, file.dt, file.integrator)
    require_within(
        "duration",
        file.duration,
        file.dt,
        MOST_STEPS * file.dt,
        f"a flight has 1 to {MOST_STEPS} steps",
    )
    steps = math.ceil(file.duration / file.dt - 1e-6)

    sources = [path, *files_of(aircraft_path)]
    events = [] if file.events is None else file.events
    if isinstance(pilot, Policy):
        sources.append(policy_path(file.pilot, path.parent))
    if isinstance(events, str):
        sources.append(path.parent / events)
        events = read_profile(sources[-1])
    air: dict[str, Any] = {"density": file.density, "temperature_offset": file.temperature_offset}
    make_environment(**air)  # so that a refusal of these is not put under `wind`
    damage = None
    if file.damage is not None:
        sources.append(path.parent / file.damage)
        with located("damage"):
            damage = load_diagnosis(aircraft, sources[-1]).damage
    with located("wind"):
        key = None if file.wind.turbulence is None else jax.random.key(file.seed)
        environment = make_environment(
            wind=file.wind.steady,
            wind_profile=file.wind.profile,
            gusts=file.wind.gusts,
            turbulence=file.wind.turbulence,
            key=key,
            **air,
        )
    with located("excitation"):
        excitation = (
            make_inputs(aircraft, file.excitation, steps=steps, dt=file.dt)
            if file.excitation
            else None
        )
    _require_cockpit(file, aircraft, pilot)
    return Scenario(
        path.stem,
        file,
        tuple(sources),
        aircraft,
        pilot,
        make_events(aircraft, events),
        environment,
        excitation,
        steps,
        damage,
    )


def load_scenario(source: str | os.PathLike[str] | Mapping[str, Any]) -> Scenario:
    """A preset by name, a scenario file by path, or such a file's content."""
    if isinstance(source, Mapping):
        return _build(ScenarioFile.parse(source), Path("scenario"))
    path = find_file("preset", source, PRESETS)
    with located(path):
        return _build(ScenarioFile.parse(read_data(path)), path)
