"""What the navigator asks about things, in the same process or over ROS."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Array
from rana_ros.core.values import Place


@dataclass(frozen=True)
class Thing:
    """`stands` are places beside it, facing it. `views` show it, the best first. `score` is from 0 to 1."""

    centre: Place
    radius_m: float
    score: float
    stands: Sequence[Place]
    views: Sequence[str]


@dataclass(frozen=True)
class Found:
    """The `things` that the detector's `label` or a photo stands for, or else OpenCLIP's best `views` with `scores`.

    `scale` is true metres for each that the head sees through the robot's camera. `reason` says why nothing is found,
    or for a demand, which place was chosen and why.
    """

    label: str = ""
    things: Sequence[Thing] = ()
    views: Sequence[str] = ()
    scores: Sequence[float] = ()
    scale: float = 1.0
    reason: str = ""
    indexing: bool = False
    """The answer would not yet be worth acting on."""
    box: Sequence[float] = ()
    """Round the thing in a photo: left, top, right and bottom, as shares of it."""


class Finding(Protocol):
    def by_words(self, words: str, camera: Camera | None) -> Found: ...

    def by_photo(self, image: Array, camera: Camera | None) -> Found:
        """The thing in the middle of a photo from any camera."""
