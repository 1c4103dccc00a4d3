"""A diagnosis in words and tables, for the command and for notebooks."""

from typing import TYPE_CHECKING

from jaxsim.estimate.wording import listed, rounded
from jaxsim.summary import Summary, Table

if TYPE_CHECKING:
    from jaxsim.diagnose.result import Diagnosis, Fault


def when(found: "Diagnosis", fault: "Fault") -> str:
    if fault.onset_s.low <= found.measured["time_s"][0]:
        return f"by {rounded(fault.onset_s)[2]} s, perhaps before the log starts"
    growing = f", growing for {fault.ramp_s:.1f} s" * bool(fault.ramp_s)
    return "at {} s ({} to {})".format(*rounded(fault.onset_s)) + growing


def headline(found: "Diagnosis") -> str:
    if found.verdict == "unexplained":
        return "no damage that was looked for explains this log"
    likely = [fault for fault in found.faults if fault.probability > 0.5]
    if found.verdict == "healthy":
        failed = " and the ".join(fault.component for fault in likely)
        return "healthy" + f", but the {failed} failed" * bool(failed)
    own = [fault for fault in likely if not fault.sensor]
    rivals = [fault for fault in found.faults if not fault.sensor]
    parts = (", " if own else " or ").join(dict.fromkeys(x.component for x in own or rivals))
    return f"damaged {when(found, min(own or rivals, key=lambda x: x.onset_s))}: {parts}"


def _unseen(found: "Diagnosis") -> list[str]:
    whole = {name: size.high for name, size in found.section_loss.items() if not size.estimate}
    if not whole or found.doubts:
        return []
    other = "other " * (len(whole) < len(found.section_loss))
    worst = max(whole, key=whole.__getitem__)
    if found.has_reference:
        return [
            f"No {other}section has lost more than {whole[worst]:.2f} ({worst}) "
            "since the reference flight."
        ]
    since = max(whole, key=found.missed_change.__getitem__)
    return [
        f"No {other}section lost more than {found.missed_change[since]:.2f} ({since}) in mid-log.",
        f"A loss of up to {whole[worst]:.2f} ({worst}) could have been there from the start: "
        "to rule that out, give a healthy flight as the reference.",
    ]


def diagnosis_summary(found: "Diagnosis", name: str = "Diagnosis") -> Summary:
    parts: list[Table | str] = [f"{name}: {headline(found)}"]
    parts += [f"  - {doubt}" for doubt in found.doubts]
    rows = [
        (x.component, f"{x.probability:.2f}", x.name, x.meaning, *rounded(x.size), when(found, x))
        for x in found.faults
    ]
    title = "The nearest fit, not to be trusted" if found.doubts else "Faults, with 95 % intervals"
    header = ("component", "probability", "fault", "size", "estimate", "low", "high", "onset")
    parts.append(Table(title, header, rows))
    for group in found.ambiguous:
        parts += listed("This log cannot tell apart", group)
    unlisted = found.explanations[0].faults.keys() - {fault.name for fault in found.faults}
    for faults, probability in found.explanations if found.ambiguous or unlisted else ():
        named = ", ".join(f"{fault} {size:.3g}" for fault, size in faults.items())
        parts.append(f"  {probability:4.0%}  {named or 'no damage'}")
    return [
        *parts,
        *_unseen(found),
        f"Allowed for: errors of {100 * found.model_error:g} % in the aircraft's numbers.",
        *listed("Never commanded in this log, so not fully checked", found.unchecked),
        *(f"Note: {note}." for note in found.notes),
    ]
