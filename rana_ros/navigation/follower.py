"""The plain waypoint follower: the baseline for any learned policy."""

import numpy as np

from rana_ros.core.geometry import Array, bearing, length, travel, wrap
from rana_ros.core.values import TURN_RAD, Action
from rana_ros.navigation.obstacles import TURNS_RAD, blocked_headings
from rana_ros.navigation.policy import Choice, Situation

LOOK_AHEAD_M = 0.4


def turn_towards(angle_rad: float) -> Action:
    return Action.LEFT if angle_rad > 0 else Action.RIGHT


def free_heading(route: Array, blockages: Array, radius_m: float) -> float:
    """The one of TURNS_RAD that faces a point a little way along the route, or as near it as blockages allow.

    `route` (N, 2) and `blockages` (B, 2) are in the robot's frame.
    """
    ahead = route[length(route).argmin() :]
    target = ahead[min(int((travel(ahead) < LOOK_AHEAD_M).sum()), len(ahead) - 1)]
    # Going straight on is slightly preferred, so that the robot does not dither between two headings.
    misfit = np.abs(wrap(TURNS_RAD - bearing(target))) + 0.8 * TURN_RAD * (TURNS_RAD != 0) + 0.01 * np.abs(TURNS_RAD)
    return float(TURNS_RAD[(misfit + 10 * blocked_headings(blockages, radius_m)).argmin()])


class Follower:
    def choose(self, situation: Situation) -> Choice:
        course, obstacles = situation.course, situation.obstacles
        assert course is not None
        if course.points is None:
            return Choice(turn_towards(course.turn_rad), stop=situation.matched)
        heading = free_heading(course.points, obstacles.blockages(situation.odom), obstacles.radius_m)
        return Choice(turn_towards(heading) if heading else Action.FORWARD, stop=False)

    def made(self, motion: Action) -> None:
        pass
