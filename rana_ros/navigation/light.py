"""What the light says of a match between the robot's frame and the photo."""

from enum import Enum, auto

from rana_ros.core.geometry import Pose2
from rana_ros.perception.features import Picture
from rana_ros.perception.shading import compare_shading
from rana_ros.retrieval.interface import Retrieval, Sighting

ALIKE, UNLIKE = 0.018, 0.012
"""Of the whole shading, and of its pattern. Copied rooms differ by 3% and 1.5% or more; one room, by under 1%."""
_PROOFS, _MOST_TRIES = 2, 30


class Lit(Enum):
    ALIKE = auto()
    UNLIKE = auto()
    UNKNOWN = auto()


class Light:
    """Photos age and cameras differ, so other light usually says nothing.

    It speaks against a place only if the photo is from this camera, in a building whose light has not changed since the
    store was recorded, and if no exposure explains it.
    """

    def __init__(self, retrieval: Retrieval) -> None:
        self._retrieval, self._tries, self._proofs = retrieval, 0, 0

    def watch(self, view: Picture, sighting: Sighting | None) -> None:
        """Compare the robot's first few frames with the stored views that they match."""
        if sighting and self._proofs < _PROOFS and self._tries < _MOST_TRIES:
            stored, self._tries = self._retrieval.picture(sighting.place.view), self._tries + 1
            self._proofs += compare_shading(stored, view, sighting.place.offset).whole < ALIKE

    def judge(self, view: Picture, photo: Picture, pose: Pose2) -> Lit:
        shading = compare_shading(view, photo, pose)
        if shading.whole < ALIKE:
            return Lit.ALIKE
        same_lens = abs(view.features.camera.hfov_deg - photo.features.camera.hfov_deg) < 0.1
        return Lit.UNLIKE if same_lens and self._proofs >= _PROOFS and shading.pattern > UNLIKE else Lit.UNKNOWN
