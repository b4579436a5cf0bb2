"""The plain waypoint follower: the baseline for any learned policy."""

import numpy as np

from rana_ros.core.geometry import Array, bearing, length, transform, travel, wrap
from rana_ros.core.values import STEP_M, TURN_RAD, Action

LOOK_AHEAD_M = 0.4
_HEADINGS = TURN_RAD * np.arange(-17, 19)


def turn_towards(angle_rad: float) -> Action:
    return Action.LEFT if angle_rad > 0 else Action.RIGHT


def in_the_way(points: Array, radius_m: float) -> Array:
    """Which of the points (..., 2), in the robot's frame, a step forward would run into."""
    beyond_m = np.maximum(points[..., 0] - STEP_M, 0)
    return np.asarray((np.hypot(beyond_m, points[..., 1]) < radius_m) & (points[..., 0] > 0.5 * radius_m))


def follow(route: Array, blockages: Array, radius_m: float) -> Action:
    """Face a point a little way along the route, or as near it as blockages allow, and step forward.

    `route` (N, 2) and `blockages` (B, 2) are in the robot's frame.
    """
    ahead = route[length(route).argmin() :]
    target = ahead[min(int((travel(ahead) < LOOK_AHEAD_M).sum()), len(ahead) - 1)]
    turned = transform(np.outer(-_HEADINGS, [0, 0, 1])[:, None], blockages)
    # Going straight on is slightly preferred, so that the robot does not dither between two headings.
    misfit = np.abs(wrap(_HEADINGS - bearing(target))) + 0.8 * TURN_RAD * (_HEADINGS != 0) + 0.01 * np.abs(_HEADINGS)
    heading = _HEADINGS[(misfit + 10 * in_the_way(turned, radius_m).any(1)).argmin()]
    return turn_towards(heading) if heading else Action.FORWARD
