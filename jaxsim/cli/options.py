"""Options that several commands share, and what they stand for."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.damage import Damage
from jaxsim.airframe.describe import make_damage
from jaxsim.checks import InputError

AircraftName = Annotated[str, typer.Argument(metavar="AIRCRAFT", help="A bundled name, or a file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]
DamageModel = Annotated[str, typer.Option(help="default or published.")]
Altitude = Annotated[float, typer.Option(help="In m.")]
Lateral = Annotated[str, typer.Option(help="auto, zero_sideslip or wings_level.")]
Throttle = Annotated[
    float | None, typer.Option(help="Hold the throttle and find the climb: 0 glides.")
]


def _picture(path: Path | None) -> Path | None:
    if path is not None:
        from jaxsim.pictures.canvas import require_picture  # slow to import

        require_picture(path)
    return path


Plot = Annotated[
    Path | None, typer.Option(help="Write a picture (.png, .svg, .pdf).", callback=_picture)
]


DiagnosisFile = Annotated[
    Path | None,
    typer.Option(
        "--damage", metavar="DIAGNOSIS", help="The damage in what `jaxsim identify --json` printed."
    ),
]


def _repeated(metavar: str, help_text: str) -> Any:
    return typer.Option(
        metavar=metavar, help=help_text, rich_help_panel="Damage (each may be repeated)"
    )


Loss = Annotated[list[str] | None, _repeated("SECTION=FRACTION", "Lose part of a section.")]
Jam = Annotated[list[str] | None, _repeated("SURFACE=RAD", "Jam a surface at an angle.")]
Efficiency = Annotated[
    list[str] | None, _repeated("SURFACE=FRACTION", "Weaken a control: 0 loses it.")
]
Thrust = Annotated[
    list[str] | None, _repeated("ENGINE=FRACTION", "Leave an engine this much thrust.")
]


def assignments(option: str, given: list[str] | None, swept: Any = None) -> dict[str, Any]:
    """NAME=NUMBER pairs. If there is a `swept` value, a bare NAME takes it."""
    found: dict[str, Any] = {}
    for text in given or []:
        name, equals, number = (part.strip() for part in text.partition("="))
        if name in found:
            raise InputError(f"--{option}: {name} is given twice: keep one")
        try:
            found[name] = float(number) if equals or swept is None else swept
        except ValueError:
            raise InputError(
                f"--{option} {text}: write a name and a number, as in {name}=0.5"
            ) from None
    return found


def damage_from(
    aircraft: Aircraft,
    loss: Loss,
    jam: Jam,
    efficiency: Efficiency,
    thrust: Thrust,
    swept: Any = None,
) -> Damage:
    jams = assignments("jam", jam, swept)
    weakened = assignments("efficiency", efficiency, swept)
    if both := set(jams) & set(weakened):
        raise InputError(f"{min(both)} is given to both --jam and --efficiency: keep one")
    return make_damage(
        aircraft,
        assignments("loss", loss, swept),
        failures={name: {"mode": "jam", "jam_position_rad": x} for name, x in jams.items()}
        | {name: {"mode": "efficiency_loss", "efficiency": x} for name, x in weakened.items()},
        engine=[
            {"engine": name, "thrust_factor": x}
            for name, x in assignments("thrust", thrust, swept).items()
        ],
    )
