"""A diagnosis in words and tables, for the command and for notebooks."""

from typing import TYPE_CHECKING

from jaxsim.estimate.wording import listed, rounded
from jaxsim.summary import Summary, Table

if TYPE_CHECKING:
    from jaxsim.diagnose.diagnosis import Diagnosis

# Each kind of fault: its field of the diagnosis, the ending of its name, and what its size is.
KINDS = (
    ("section_loss", "", "share lost"),
    ("efficiency", ".efficiency", "share of the command left"),
    ("jam_position_rad", ".jam", "jammed at, rad"),
    ("thrust_factor", ".thrust", "share of the thrust left"),
)


def headline(found: "Diagnosis") -> str:
    if found.verdict == "unexplained":
        return "no damage that was looked for explains this log"
    if found.onset_s is None:
        return found.verdict
    if found.onset_s.low <= found.measured["time_s"][0]:
        return f"damaged by {rounded(found.onset_s)[2]} s, perhaps before the log starts"
    return "damaged at {} s ({} to {})".format(*rounded(found.onset_s))


def diagnosis_summary(found: "Diagnosis", name: str = "Diagnosis") -> Summary:
    parts: list[Table | str] = [f"{name}: {headline(found)}"]
    parts += [f"  - {doubt}" for doubt in found.doubts]
    rows = [
        (part + end, meaning, *rounded(size), f"{found.probability[part + end]:.2f}")
        for field, end, meaning in KINDS
        for part, size in getattr(found, field).items()
        if found.probability[part + end] >= 0.05
    ]
    title = "The nearest fit, not to be trusted" if found.doubts else "Faults, with 95 % intervals"
    parts.append(Table(title, ("fault", "size", "estimate", "low", "high", "probability"), rows))
    for group in found.ambiguous:
        parts += listed("This log cannot tell apart", group)
    for faults, probability in found.explanations if found.ambiguous else ():
        named = ", ".join(f"{fault} {size:.2f}" for fault, size in faults.items())
        parts.append(f"  {probability:4.0%}  {named or 'no damage'}")
    others = {section: x.high for section, x in found.section_loss.items() if not x.estimate}
    if others and not found.doubts:
        worst = max(others, key=others.__getitem__)
        parts.append(
            f"No {'other ' * bool(rows)}section has lost more than {others[worst]:.3f} ({worst})."
        )
    parts.append(
        f"Allowed for: turbulence of {found.instruments.turbulence_m_s:.1f} m/s, and errors of "
        f"{100 * found.model_error:g} % in the aircraft's numbers."
    )
    return [*parts, *listed("Never commanded in this log, so not fully checked", found.unchecked)]
