"""The aircraft's shape, from its sections' corners. Every picture draws this one."""

from typing import NamedTuple

import numpy as np

from jaxsim.airframe.aircraft import Aircraft

FORWARD = np.array([1.0, 0, 0])


class Plate(NamedTuple):
    """A section, or one half of a section that lies across the centre line."""

    section: int
    kind: str
    corners: np.ndarray  # (root or tip, leading or trailing edge, 3) m, body axes

    @property
    def normal(self) -> np.ndarray:
        """Where the trailing edge goes at a positive angle: down, or to the right on a fin."""
        normal = np.cross(FORWARD, self.corners[1, 0] - self.corners[0, 0])
        sign = np.sign(normal[1 if self.kind == "vtail" else 2]) or 1
        return sign * normal / np.linalg.norm(normal)

    def part(self, start: float, end: float) -> np.ndarray:
        """The corners between two shares of its span. A loss f leaves `part(0, 1 - f)`."""
        root, tip = self.corners
        return np.array([root + share * (tip - root) for share in (start, end)])


def plates_from(section: int, kind: str, corners: np.ndarray) -> list[Plate]:
    root, tip = corners[:, 0, 1:]
    if np.allclose(root, tip):
        return []
    if np.allclose(root, -tip) or (root[0] * tip[0] < 0 and np.isclose(root[0], -tip[0])):
        return [Plate(section, kind, np.array([corners.mean(0), end])) for end in corners]
    return [Plate(section, kind, corners)]


def plates_of(aircraft: Aircraft) -> list[Plate]:
    """Of every section that has an area."""
    rows = enumerate(
        zip(aircraft.sections.kinds, np.asarray(aircraft.sections.corners), strict=True)
    )
    return [plate for index, (kind, corners) in rows for plate in plates_from(index, kind, corners)]


def tip_to_tip(aircraft: Aircraft, loss: np.ndarray) -> float:
    """The span in m of the wing that is left, with each half laid flat."""
    plates = [plate for plate in plates_of(aircraft) if plate.kind == "wing"]
    if not plates:
        return 0.0
    root = min((plate.corners[0, 0] for plate in plates), key=lambda point: abs(point[1]))
    left = [each for each in plates if loss[each.section] < 1]
    tips = np.array([each.part(0, 1 - loss[each.section])[1, 0] for each in left]).reshape(-1, 3)
    reach = np.sign(tips[:, 1]) * np.hypot(tips[:, 1], tips[:, 2] - root[2])
    return float(reach.max(initial=0) - reach.min(initial=0))
