"""What the navigator asks of retrieval, in the same process or over ROS. No call depends on an earlier one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Array
from rana_ros.core.settings import ContextSettings
from rana_ros.core.values import Place, Waypoint
from rana_ros.perception.features import Features, Picture

UNPLACED = -1
"""The component of a view that is not in the layout."""


@dataclass(frozen=True)
class Sighting:
    """Where an image was taken, by comparison with one view; `confidence` is the probability that this is right."""

    place: Place
    sigma_m: float
    sigma_rad: float
    confidence: float


@dataclass(frozen=True)
class Surroundings:
    """In the robot's frame: recent `scans` (K, BEAMS, 2) from `poses` (K, 3), and `blockages` (B, 2).

    With a `leeway_m` above zero, the robot must keep that near to a recorded drive.
    """

    camera: Camera
    radius_m: float
    poses: Array
    scans: Array
    blockages: Array
    leeway_m: float = 0.0


@dataclass(frozen=True)
class Route:
    """`points` (N, 2) lie in the frame of the start. `waypoints` are the `linked` context.

    The `fence` (F, 2) is where a wall would have to stand to keep the body within its leeway, near the start.
    """

    points: Array
    waypoints: list[Waypoint]
    fence: Array = field(default_factory=lambda: np.zeros((0, 2)))


class Retrieval(Protocol):
    def locate(self, features: Features, count: int, near: Place | None) -> list[Sighting]:
        """Compare an image with `count` likely views, of which half are round `near`."""

    def resolve(self, views: Sequence[str]) -> tuple[Array, Array]:
        """Components (N,) and poses (N, 3), comparable only within a component and within one answer."""

    def route(self, start: Place, goal: Place, surroundings: Surroundings, size: int) -> Route | None:
        """The shortest drivable way, with at most `size` waypoints."""

    def context(self, settings: ContextSettings, observation: Array, goal: Array, previous: Sequence[str]) -> list[str]:
        """The paper's `static`, `dynamic` or `random` context for two descriptors."""

    def picture(self, view: str) -> Picture:
        """A stored view, for the agent to look at."""
