"""The last stage before the wheels. It knows nothing of goals or networks."""

import math

import numpy as np

from rana_ros.core.geometry import Array, Pose2, invert, length, transform, travel
from rana_ros.core.settings import RobotSettings
from rana_ros.navigation.motion import Command

STANDOFF_M = 0.2
"""The robot stops this far short of something that lies on its path."""
_LONGEST_TICK_S = 0.1


def first_contact(path: Array, odom: Pose2, points: Array, radius_m: float, least: int) -> tuple[float, Array]:
    """How far along `path` (N, 2) the body meets `least` of the `points` (P, 2) in front of it, and which they are."""
    points = points[transform(invert(odom), points)[:, 0] > 0.5 * radius_m]
    along_m = travel(path)
    stops_m = np.arange(0, along_m[-1], 0.02)
    centres = np.column_stack([np.interp(stops_m, along_m, path[:, axis]) for axis in (0, 1)])
    touched = length(points - centres[:, None]) < radius_m
    (blocked,) = np.nonzero(touched.sum(1) >= least)
    if not len(blocked):
        return math.inf, points[:0]
    return float(stops_m[blocked[0]]), points[length(points - centres[blocked[0]]) < radius_m + 0.3]


class Safety:
    def __init__(self, robot: RobotSettings) -> None:
        self._robot, self._last_s = robot, -math.inf
        self.last = Command()

    def limit(self, wanted: Command, room_m: float, now_s: float) -> Command:
        """Within the robot's speeds and accelerations, never backward, and slow enough to stop within `room_m`."""
        if not math.isfinite(sum(wanted) + now_s) or math.isnan(room_m):
            return self.halt()
        robot, last = self._robot, self.last
        tick_s, self._last_s = min(max(now_s - self._last_s, 0), _LONGEST_TICK_S), now_s
        faster, sharper = robot.accel_mps2 * tick_s, robot.turn_accel_rps2 * tick_s
        forward = np.clip(wanted.forward_mps, last.forward_mps - faster, last.forward_mps + faster)
        turn = np.clip(wanted.turn_rps, last.turn_rps - sharper, last.turn_rps + sharper)
        most_mps = min(robot.speed_mps, math.sqrt(robot.accel_mps2 * max(room_m - STANDOFF_M, 0)))
        self.last = Command(float(np.clip(forward, 0, most_mps)), float(np.clip(turn, -robot.turn_rps, robot.turn_rps)))
        return self.last

    def halt(self) -> Command:
        """At once, whatever the limit on acceleration."""
        self.last = Command()
        return self.last
