"""`jaxsim trim` and `jaxsim modes`, which take the same options."""

import math
from collections.abc import Callable
from typing import Annotated

import typer

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import compounded
from jaxsim.analysis.linear import linearize
from jaxsim.analysis.modes import modes
from jaxsim.analysis.trim import RESIDUAL_AXES, NoTrimError, Trim, trim
from jaxsim.checks import require_within
from jaxsim.cli import options
from jaxsim.cli.printing import print_json, print_table
from jaxsim.files.aircraft_file import load_aircraft
from jaxsim.files.diagnosis_file import load_diagnosis
from jaxsim.model.channels import leading_channels, observe


def about_a_trim(report: Callable[[Aircraft, Trim, bool], None]) -> Callable[..., None]:
    """A command that finds the trim that its options ask for, and hands it to `report`."""

    def command(
        name: options.AircraftName,
        airspeed: Annotated[float, typer.Option(help="In m/s.")],
        altitude: options.Altitude,
        climb_deg: Annotated[float | None, typer.Option(help="Climb at this angle.")] = None,
        throttle: options.Throttle = None,
        turn_deg_s: Annotated[float, typer.Option(help="Turn at this rate, to the right.")] = 0.0,
        load_factor: Annotated[float, typer.Option(help="Pull up at this many g.")] = 1.0,
        lateral: options.Lateral = "auto",
        hold: Annotated[
            list[str] | None, typer.Option(metavar="SURFACE=RAD", help="Fix a command.")
        ] = None,
        diagnosis: options.DiagnosisFile = None,
        loss: options.Loss = None,
        jam: options.Jam = None,
        efficiency: options.Efficiency = None,
        thrust: options.Thrust = None,
        damage_model: options.DamageModel = "default",
        as_json: options.AsJson = False,
    ) -> None:
        require_within("--climb-deg and --turn-deg-s", [climb_deg or 0, turn_deg_s], -90, 90)
        aircraft = load_aircraft(name, damage_model=damage_model)
        damage = options.damage_from(aircraft, loss, jam, efficiency, thrust)
        if diagnosis is not None:
            damage = compounded(load_diagnosis(aircraft, diagnosis).damage, damage)
        point = trim(
            aircraft,
            airspeed,
            altitude,
            damage,
            climb_angle=None if climb_deg is None else math.radians(climb_deg),
            throttle=throttle,
            turn_rate=math.radians(turn_deg_s),
            load_factor=load_factor,
            lateral=lateral,
            surfaces=options.assignments("hold", hold),
        )
        report(aircraft, point, as_json)

    command.__doc__ = report.__doc__
    return command


def _title(aircraft: Aircraft, point: Trim, subject: str) -> str:
    outside = ", outside the model's valid range" if point.state.out_of_range else ""
    return f"{aircraft.name}: {subject}{outside}"


def report_trim(aircraft: Aircraft, point: Trim, as_json: bool) -> None:
    """Find steady flight, or say why there is none (exit status 1)."""
    seen = observe(aircraft, point.state, point.controls, damage=point.damage)
    throttles = (f"{name}_throttle" for name in point.controls.engines)
    names = (*leading_channels(aircraft), *throttles, "thrust_N", "climb_m_s", "mach")
    channels = {name: seen[name] for name in names} | {"margin": point.margin}
    if as_json:
        residual = dict(zip(RESIDUAL_AXES, point.residual, strict=True))
        verdict = {"converged": point.converged, "out_of_range": bool(point.state.out_of_range)}
        print_json(verdict | channels | {"residual": residual, "binding": point.binding()})
    elif point.converged:
        rows = [
            (name, value, math.degrees(value) if "_rad" in name else None)
            for name, value in channels.items()
            if name not in ("time_s", "north_m", "east_m")
        ]
        print_table(_title(aircraft, point, "trimmed"), ("", "value", "in degrees"), rows)
    if not point.converged:
        raise NoTrimError(point.explanation())


def report_modes(aircraft: Aircraft, point: Trim, as_json: bool) -> None:
    """Name the modes about a trim, with their frequency, damping and time to double."""
    found = modes(linearize(aircraft, point))
    if as_json:
        print_json([mode._asdict() for mode in found])
        return
    header = (
        "",
        "real, 1/s",
        "imag, rad/s",
        "frequency, rad/s",
        "damping",
        "halves, s",
        "doubles, s",
    )
    rounded = [[x if x is None else float(f"{x:.4g}") for x in mode[1:]] for mode in found]
    rows = [(mode.name, *numbers) for mode, numbers in zip(found, rounded, strict=True)]
    print_table(_title(aircraft, point, "modes"), header, rows)
