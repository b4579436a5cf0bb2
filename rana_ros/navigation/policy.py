"""What a policy is told at each step, and what it answers."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from rana_ros.core.geometry import Array, Pose2, bearing, invert, length, transform, travel
from rana_ros.core.values import Action
from rana_ros.navigation.obstacles import Obstacles
from rana_ros.perception.features import Picture

_NEAREST_M, _FARTHEST_M = 0.3, 3.5


@dataclass(frozen=True)
class Course:
    """Where the navigator wants the robot: along `points` (N, 2), or with none, turned on the spot by `turn_rad`.

    `views` are stored views beside the way, at the points where they stand. `confidence` is that of the robot's place.
    """

    points: Array | None = None
    turn_rad: float = 0.0
    views: dict[str, Array] = field(default_factory=dict)
    confidence: float = 1.0

    def seen_from(self, pose: Pose2) -> "Course":
        inverse = invert(pose)
        points = None if self.points is None else transform(inverse, self.points)
        views = dict(zip(self.views, transform(inverse, np.reshape([*self.views.values()], (-1, 2))), strict=True))
        return Course(points, self.turn_rad, views, self.confidence)

    def waypoints(self, size: int) -> tuple[Array, list[str]]:
        """Bearing, distance and confidence (size, 3), closer together near the robot; and the view nearest each."""
        if self.points is None:
            return np.tile([self.turn_rad, 0, self.confidence], (size, 1)), []
        ahead = self.points[length(self.points).argmin() :]
        stops_m = np.append(np.geomspace(_NEAREST_M, _FARTHEST_M, size - 1), np.inf)
        stops = np.column_stack([np.interp(stops_m, travel(ahead), ahead[:, axis]) for axis in (0, 1)])
        names, views = list(self.views), np.reshape([*self.views.values()], (-1, 2))
        nearest = [names[row] for row in length(views - stops[:, None]).argmin(1)] if names else []
        return np.column_stack([bearing(stops), length(stops), np.full(size, self.confidence)]), nearest


@dataclass(frozen=True)
class Situation:
    """`picture` has the newest image, and the features of a frame since which the robot has `moved`.

    With `linked` context there is a `course`, in the robot's frame. With any other kind there is only `context`.
    `matched` says that the last few frames have matched the `photo`. With no photo, the course alone counts.
    """

    picture: Picture
    moved: Pose2
    odom: Pose2
    obstacles: Obstacles
    course: Course | None
    context: list[str]
    matched: bool
    photo: Picture | None


@dataclass(frozen=True)
class Choice:
    """`motion` is made unless the policy proposes to `stop` and the navigator agrees."""

    motion: Action
    stop: bool


class Policy(Protocol):
    def choose(self, situation: Situation) -> Choice:
        """May be asked again within a step, once the navigator knows more."""

    def made(self, motion: Action) -> None:
        """The step is over."""
