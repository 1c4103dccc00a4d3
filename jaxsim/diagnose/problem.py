"""The regression that `identify` solves: the residual, the model's errors and the signatures."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.diagnose.model_error import ModelError, model_error_of
from jaxsim.diagnose.physics import AIR_DATA, Simulated
from jaxsim.diagnose.signatures import Signature, at_size, make_signatures
from jaxsim.diagnose.suspects import Jam, Suspect, suspects
from jaxsim.diagnose.terms import Terms
from jaxsim.diagnose.windows import Windows


class Problem(NamedTuple):
    windows: Windows
    terms: Terms
    residual: np.ndarray  # (channels, windows), in the terms' units
    healthy: ModelError
    suspects: tuple[Suspect, ...]
    signatures: tuple[Signature, ...]

    def with_gusts(self, leftover: np.ndarray) -> "Problem":
        return self._replace(healthy=self.healthy.with_gusts(leftover))

    def exact_at(self, faults: Sequence[tuple[int, float]]) -> "Problem":
        """With these suspects' signatures made exact at these sizes, each on top of those before.

        A cubic is only near the truth, and faults do not quite add: a lost tip lightens the
        wing that a second fault then rolls.
        """
        signatures = list(self.signatures)
        present: list[tuple[Suspect, float]] = []
        before = self.terms.intact
        for index, size in faults:
            suspect = self.suspects[index]
            present.append((suspect, size))
            after = self.terms.predicted(present)
            once = sum(other == index for other, _ in faults) == 1
            if once and abs(size) > suspect.least and not isinstance(suspect, Jam):
                cubic = signatures[index].residual.copy()
                exact = (after - before)[:, : self.terms.count]
                cubic[1] += (exact - at_size(cubic, size)) / size
                signatures[index] = signatures[index]._replace(residual=cubic)
            before = after
        return self._replace(signatures=tuple(signatures))


def make_problem(
    aircraft: Aircraft, model: Simulated, windows: Windows, logged: Collection[str]
) -> Problem:
    """`logged` names the channels that were read, not reconstructed."""
    terms = Terms(aircraft, model, windows)
    vanes = np.array([name in logged for name in AIR_DATA[1:]])
    found = tuple(suspects(aircraft, windows.samples, logged))
    return Problem(
        windows=windows,
        terms=terms,
        residual=terms.units[:, None] * (windows.measured - windows.predicted),
        healthy=model_error_of(aircraft, terms, windows, vanes),
        suspects=found,
        signatures=make_signatures(terms, found),
    )
