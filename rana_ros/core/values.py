"""Small values that every layer shares."""

import math
from dataclasses import dataclass
from enum import Enum

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import ORIGIN, Array, Pose2, compose

STEP_M = 0.25
TURN_RAD = math.radians(10)


class Action(Enum):
    """The paper's moves, each with the motion that it asks for. Stopping is an `Outcome`."""

    FORWARD = Pose2(x=STEP_M)
    LEFT = Pose2(yaw=TURN_RAD)
    RIGHT = Pose2(yaw=-TURN_RAD)


class Tilt(Enum):
    """Habitat's two more actions for ObjectNav, each with its change of the camera's pitch in degrees."""

    UP = -30.0
    DOWN = 30.0


Motion = Action | Tilt


class Outcome(str, Enum):
    ARRIVED = "arrived"
    GOAL_NOT_FOUND = "goal not found"
    LOST = "lost"
    BLOCKED = "blocked"
    SENSOR_STALE = "sensor stale"
    CANCELLED = "cancelled"
    TIMED_OUT = "timed out"


@dataclass(frozen=True)
class Frame:
    """A rectified RGB image, and the odometry at the time that it was taken."""

    image: Array
    camera: Camera
    odom: Pose2


@dataclass(frozen=True)
class View:
    """A stored image's facts. A view whose lens was only guessed can be searched for, but is never driven by."""

    id: str
    robot: str
    trail: str
    position: int
    time_s: float
    camera: Camera
    odom: Pose2 | None = None
    source: str | None = None
    lens_known: bool = True


@dataclass(frozen=True)
class Place:
    """A pose as seen from a stored view. Unlike layout coordinates, it stays true when the layout is rebuilt."""

    view: str
    offset: Pose2 = ORIGIN

    def moved(self, motion: Array | Pose2) -> "Place":
        return Place(self.view, Pose2.of(compose(self.offset, motion)))


@dataclass(frozen=True)
class Waypoint:
    """A view of the context. Only `linked` context knows where it lies from the robot."""

    view: str
    bearing_rad: float | None = None
    distance_m: float | None = None


@dataclass(frozen=True)
class Mission:
    """What is kept of a mission, beside its photo. `context` and `route` are those first found."""

    id: str
    robot: str
    time_s: float
    outcome: Outcome
    reason: str
    steps: int
    travelled_m: float
    goal: Place | None
    context_kind: str
    context: list[Waypoint]
    route: list[Place]
    track: list[Place]
    photo_view: str | None = None
    """The stored view whose picture was the photo, if any."""

    @property
    def goal_views(self) -> list[str]:
        return [view for view in (self.photo_view, self.goal and self.goal.view) if view]
