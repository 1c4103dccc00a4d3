"""The aircraft file, format 1. docs/aircraft-files.md explains each key."""

import math
from typing import Annotated, Any, Self

import pydantic
from pydantic import BeforeValidator, Field

from jaxsim.airframe.aircraft import SECTION_KINDS
from jaxsim.checks import NO_PERCENT, InputError, Schema, one_of, require_within

MOST_SECTIONS = 500
MOST_LATTICE_STRIPS = 640
MOST_PANELS = 64  # of a wing, or stations of a body
MOST_PARTS = 64  # surfaces, engines or wheels
MOST_TERMS = 200  # per coefficient
MOST_AXES = 5
MOST_KNOTS = 200
MOST_TABLE_VALUES = 50_000_000  # in all


def _ratio(low: float, high: float) -> pydantic.AfterValidator:
    def validate(value: float) -> float:
        require_within("", value, low, high, NO_PERCENT)
        return value

    return pydantic.AfterValidator(validate)


Real = Annotated[float, Field(strict=True, ge=-1e15, le=1e15)]  # float32 holds its square
Positive = Annotated[Real, Field(gt=0)]
Size = Annotated[Real, Field(ge=0)]
Share = Annotated[Real, _ratio(0, 1)]
Gain = Annotated[Real, _ratio(-5, 5)]
Point = tuple[Real, Real, Real]
ORIGIN = (0.0, 0.0, 0.0)


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] >= bounds[1]:
        raise InputError(f"must be [low, high] with low below high, not {list(bounds)}")
    return bounds


def _nonzero(vector: Point) -> Point:
    if not any(vector):
        raise InputError("a direction cannot be [0, 0, 0]")
    return vector


def _plain_name(name: str) -> str:
    if not (name[:1].isalpha() and name.replace("-", "_").isidentifier()):
        raise InputError("a name starts with a letter and has only letters, digits, _ and -")
    return name


def _unless(kind: Any, expand: Any) -> BeforeValidator:
    """A short form: anything that is not of `kind` is expanded into it."""
    return BeforeValidator(lambda value: value if isinstance(value, kind) else expand(value))


def _both_ways(travel: Any) -> Any:
    return (-travel, travel) if isinstance(travel, int | float) else travel


Range = Annotated[tuple[Real, Real], pydantic.AfterValidator(_ordered)]
Direction = Annotated[Point, pydantic.AfterValidator(_nonzero)]
Name = Annotated[str, pydantic.AfterValidator(_plain_name)]


class InertiaEntry(Schema):
    xx: Size
    yy: Size
    zz: Size
    xy: Real = 0
    xz: Real = 0
    yz: Real = 0


class ReferenceEntry(Schema):
    area: Positive
    span: Positive
    chord: Positive
    moment_point: Point = ORIGIN


class RangeEntry(Schema):
    alpha_deg: Range | None = None
    beta_deg: Range | None = None
    mach: Range | None = None
    altitude: Range | None = None


class _Airfoil(Schema):
    mass: Size = 0
    lift_slope: Size = 0
    cd0: Size = 0
    zero_lift_deg: Annotated[Real, Field(ge=-90, le=90)] = 0
    stall_deg: Annotated[Real, Field(gt=1, le=80)] = 15
    induced_drag: Size = 0.06
    downwash: Share = 0


class SectionEntry(_Airfoil):
    kind: Annotated[str, one_of("kind", *SECTION_KINDS)]
    position: Point = ORIGIN
    inertia: InertiaEntry | None = None
    area: Size = 0
    chord: Size | None = None
    aero_centre: Point | None = None
    drag_share: Size = 0
    side_slope: Size | None = None
    pitch_damping_share: Share | None = None
    yaw_damping_share: Share | None = None
    span_axis: Direction | None = None
    corners: tuple[tuple[Point, Point], tuple[Point, Point]] | None = None
    attached_to: str | None = None
    controls: dict[str, Gain] = Field(default={})


Length = Annotated[Real, Field(ge=1e-6, le=1e4)]
Sweep = Annotated[Real, Field(ge=-70, le=70)]
Twist = Annotated[Real, Field(ge=-45, le=45)]
CamberMoment = Annotated[Real, Field(ge=-1, le=1)]


def _require_one_form(entry: Schema, plain: tuple[str, ...], full: tuple[str, ...]) -> None:
    """The first two keys of `plain` are needed unless `full` is given, all of it and alone."""
    given = {key for key in entry.model_fields_set if getattr(entry, key) not in (None, ())}
    either = f"give {' and '.join(plain[:2])}, or {' and '.join(full)}"
    if given & set(full) and (both := given & set(plain)):
        raise InputError(f"remove {min(both)}: {either}")
    if missing := [key for key in (full if given & set(full) else plain[:2]) if key not in given]:
        raise InputError(f"{missing[0]} is missing: {either}")


class WingControlEntry(Schema):
    gain: Gain = 1
    chord: Annotated[Share, Field(gt=0)] | None = None
    span: Annotated[tuple[Share, Share], pydantic.AfterValidator(_ordered)] = (0, 1)
    side: Annotated[str, one_of("side", "left", "right", "both", "opposite")] = "both"


WingControls = Annotated[
    tuple[Annotated[WingControlEntry, _unless(dict, lambda gain: {"gain": gain})], ...],
    _unless(list | tuple, lambda one: [one]),
    Field(max_length=2 * MOST_PANELS),
]


class PanelEntry(Schema):
    length: Length
    tip_chord: Annotated[Size, Field(le=1e4)] | None = None
    sweep_deg: Annotated[Real, Field(ge=-88, le=88)] | None = None
    dihedral_deg: Annotated[Real, Field(ge=-180, le=180)] | None = None
    twist_deg: Twist | None = None
    cm0: CamberMoment | None = None


class WingEntry(_Airfoil):
    kind: Annotated[str, one_of("kind", "wing", "stab", "vtail")] = "wing"
    span: Positive | None = None
    area: Positive | None = None
    position: Point = ORIGIN
    taper: Annotated[Real, _ratio(0, 2)] = 1
    sweep_deg: Sweep = 0
    dihedral_deg: Annotated[Real, Field(ge=-80, le=80)] = 0
    twist_deg: Twist = 0
    cm0: CamberMoment = 0
    airfoil_slope: Annotated[Real, Field(ge=0.5, le=13)] = math.tau
    root_chord: Length | None = None
    panels: tuple[PanelEntry, ...] = Field(default=(), max_length=MOST_PANELS)
    sides: Annotated[str, one_of("sides", "left", "right", "both")] | None = None
    root_offset: Size = 0
    attached_to: str | None = None
    strips: Annotated[int, Field(ge=1, le=MOST_SECTIONS // 2)] = 1
    lattice_strips: Annotated[int, Field(ge=2, le=MOST_LATTICE_STRIPS)] | None = None
    controls: dict[str, WingControls] = Field(default={})

    @pydantic.model_validator(mode="after")
    def _has_a_shape(self) -> Self:
        _require_one_form(self, ("span", "area", "taper", "twist_deg"), ("root_chord", "panels"))
        if any(panel.tip_chord == 0 for panel in self.panels[:-1]):
            raise InputError("only the last panel can end in a tip_chord of 0")
        if self.kind == "vtail" and self.sides == "both" and not (self.root_offset or self.panels):
            raise InputError("two fins cannot stand in one place: give their root_offset")
        if not self.panels:
            require_within("span and area", [self.span, self.area], 1e-9, math.inf)
        return self


class BodyEntry(Schema):
    position: Point = ORIGIN
    length: Length | None = None
    diameter: Length | None = None
    stations: tuple[tuple[Real, Real, Real, Size], ...] = Field(default=(), max_length=MOST_PANELS)

    @pydantic.model_validator(mode="after")
    def _has_a_shape(self) -> Self:
        _require_one_form(self, ("length", "diameter"), ("stations",))
        if len(self.stations) == 1:
            raise InputError("give two stations or more")
        return self


class ScheduleEntry(Schema):
    per_alpha: Real = 0
    per_pressure_ratio_deg: Real = 0
    offset_deg: Real = 0
    lead: Size = 0
    lag: Positive = 0.1


Mixer = dict[Annotated[str, one_of("axis", "roll", "pitch", "yaw")], Gain]


class SurfaceEntry(Schema):
    travel_deg: Annotated[Range, BeforeValidator(_both_ways)]
    rate_deg_s: Positive = 60
    lag: Positive = 0.05
    sections: tuple[str, ...] = ()
    mixer: Mixer = Field(default={})
    flap: bool = False
    schedule: ScheduleEntry | None = None


class AfterburnerEntry(Schema):
    threshold: Share
    light_target: Share
    cut_target: Share
    spool_rate: Positive


class PropellerEntry(Schema):
    diameter: Annotated[Positive, Field(le=20)]
    power: Positive | None = None
    efficiency: Annotated[Share, Field(gt=0)] = 0.7
    rpm: Positive | None = None
    turns: Annotated[
        str, one_of("turns", "clockwise", "anticlockwise", "counterclockwise", "both")
    ] = "clockwise"
    dead_drag: Annotated[Size, Field(le=2)] = 0.08


def _thrust_levels(thrust: Any) -> Any:
    """A number is the thrust at full power."""
    levels = thrust if isinstance(thrust, dict) else {0: 0, 1: thrust}
    if "axes" in map(str.lower, map(str, levels)) or any(
        isinstance(x, dict) for x in levels.values()
    ):
        raise InputError(
            "a table cannot stand here: put it under `tables`, and give its name, as in "
            "thrust: {0: 0, 1: full_thrust}"
        )
    return levels


class EngineEntry(Schema):
    thrust: (
        Annotated[dict[Share, Real | str], BeforeValidator(_thrust_levels), Field(min_length=2)]
        | None
    ) = None
    thrust_scale: Positive = 1
    propeller: PropellerEntry | None = None
    mixer: Mixer = Field(default={})
    position: Point = ORIGIN
    direction: Direction = (1, 0, 0)
    gearing: Annotated[dict[Share, Share], Field(min_length=2, max_length=MOST_KNOTS)] = Field(
        default={0: 0, 1: 1}
    )
    spool_rate: Annotated[
        dict[Real, Positive],
        _unless(dict, lambda rate: {0: rate}),
        Field(min_length=1, max_length=MOST_KNOTS),
    ] = Field(default={0: 2})
    afterburner: AfterburnerEntry | None = None
    rotor_momentum: Real = 0
    attached_to: str | None = None


class FuelEntry(Schema):
    mass: Positive
    position: Point = ORIGIN
    per_thrust: Size = 0
    full_power_flow: Size = 0


class WheelEntry(Schema):
    position: Point
    radius: Positive
    stiffness: Positive | None = None
    damping: Size = 1.0
    rolling_friction: Size = 0.02
    side_friction: Size = 0.5
    sink_limit: Positive = 4.0


class TableEntry(Schema):
    axes: Annotated[tuple[str, ...], Field(min_length=1, max_length=MOST_AXES)]
    knots: tuple[Annotated[tuple[Real, ...], Field(min_length=2, max_length=MOST_KNOTS)], ...]
    values: list[Any]


class SliceEntry(Schema):
    table: str
    at: dict[str, Real]


class TermEntry(Schema):
    gain: Real = 1
    table: Annotated[dict[str, Real], _unless(dict, lambda name: {str(name): 1})] = Field(
        default={}
    )
    times: tuple[str, ...] = ()
    per_deg: Positive | None = None


def _with_short_terms(terms: Any) -> Any:
    """`alpha: 4.4` is a derivative, and `alpha*alpha: 0.6` a product of variables."""
    if not isinstance(terms, dict):
        return terms
    return {
        name: term
        if isinstance(term, dict)
        else {"gain": term, "times": str(name).replace(" ", "").split("*")}
        for name, term in terms.items()
    }


Terms = Annotated[
    dict[str, TermEntry], BeforeValidator(_with_short_terms), Field(max_length=MOST_TERMS)
]


def readable_format(known: int) -> BeforeValidator:
    """Each kind of file counts its formats on its own."""

    def validate(version: Any) -> Any:
        if version != known:
            raise InputError(
                f"this jaxsim reads format {known}, not {version!r}: correct it, or upgrade jaxsim"
            )
        return version

    return BeforeValidator(validate)


class FittedEntry(Schema):
    """Each estimate is a value and its standard deviation."""

    parameters: dict[str, tuple[Real, Size]] = Field(default={}, max_length=1000)
    correlation: list[list[Annotated[Real, Field(ge=-1, le=1)]]] = Field(default=[])
    calibration: dict[str, tuple[Real, Size]] = Field(default={})
    noise: dict[str, Size] = Field(default={})


class AircraftFile(Schema):
    format: Annotated[int, readable_format(1)]
    name: str | None = None
    source: str = ""
    mass: Positive
    inertia: InertiaEntry
    angular_damping: Size = 0
    reference: ReferenceEntry | None = None
    valid_range: RangeEntry = Field(default_factory=RangeEntry)
    sections: dict[Name, SectionEntry] = Field(default={}, max_length=MOST_SECTIONS)
    wings: dict[Name, WingEntry] = Field(default={}, max_length=MOST_PARTS)
    bodies: dict[Name, BodyEntry] = Field(default={}, max_length=MOST_PARTS)
    surfaces: dict[Name, SurfaceEntry] = Field(default={}, max_length=MOST_PARTS)
    groups: dict[Name, Annotated[tuple[str, ...], Field(min_length=1)]] = Field(default={})
    engines: dict[Name, EngineEntry] = Field(default={}, max_length=MOST_PARTS)
    fuel: FuelEntry | None = None
    wheels: dict[Name, WheelEntry] = Field(default={}, max_length=MOST_PARTS)
    table_file: str | None = None
    tables: dict[str, TableEntry] = Field(default={})
    slices: dict[str, SliceEntry] = Field(default={})
    variables: dict[Name, dict[str, Real]] = Field(default={})
    coefficients: dict[str, Terms] | None = None
    corrections: dict[str, Annotated[dict[str, Real], Field(max_length=MOST_TERMS)]] = Field(
        default={}
    )
    fitted: FittedEntry | None = None
