"""The plain waypoint follower: the baseline for any learned policy."""

from rana_ros.core.geometry import Array, bearing, length, travel
from rana_ros.core.values import TURN_RAD, Action

LOOK_AHEAD_M = 0.4


def turn_towards(angle_rad: float) -> Action:
    return Action.LEFT if angle_rad > 0 else Action.RIGHT


def follow(route: Array) -> Action:
    """`route` (N, 2) is in the robot's frame. Face a point a little way along it, and step forward."""
    ahead = route[length(route).argmin() :]
    target = ahead[min(int((travel(ahead) < LOOK_AHEAD_M).sum()), len(ahead) - 1)]
    angle = float(bearing(target))
    return Action.FORWARD if abs(angle) < 0.9 * TURN_RAD else turn_towards(angle)
