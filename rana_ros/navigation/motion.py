"""Carrying out one action, closed-loop on odometry."""

import math

from rana_ros.core.geometry import Pose2, between, length
from rana_ros.core.settings import RobotSettings
from rana_ros.core.values import STEP_M, Action

_GAIN_HZ = 8.0
_DONE_M, _DONE_RAD = 0.02, 0.02
_SLOWEST_MPS, _SLOWEST_RPS = 0.08, 0.25
_PATIENCE_S = 1.0
"""Time allowed beyond twice what the move should take. A robot that is slower has met something."""


class Motion:
    def __init__(self, action: Action, odom: Pose2, now_s: float, robot: RobotSettings) -> None:
        self._wanted, self._start, self._robot = action.value, odom, robot
        expected_s = self._wanted.x / robot.speed_mps + abs(self._wanted.yaw) / robot.turn_rps
        self._deadline_s = now_s + 2 * expected_s + _PATIENCE_S

    def wait(self, duration_s: float) -> None:
        """The robot was held still, which must not be taken for an obstacle."""
        self._deadline_s += duration_s

    def command(self, odom: Pose2, now_s: float) -> tuple[float, float] | None:
        """Forward and turning speed, within the robot's limits and never backward; None once the move is over."""
        made, robot = Pose2.of(between(self._start, odom)), self._robot
        if now_s > self._deadline_s or length(made) > 2 * STEP_M:  # The second is a jump in odometry.
            return None
        if self._wanted.x:
            left_m = self._wanted.x - made.x
            straighten = max(-robot.turn_rps, min(robot.turn_rps, -2 * made.yaw))
            return (
                (min(robot.speed_mps, max(_SLOWEST_MPS, _GAIN_HZ * left_m)), straighten) if left_m > _DONE_M else None
            )
        side = math.copysign(1, self._wanted.yaw)
        left_rad = side * (self._wanted.yaw - made.yaw)
        return (
            (0.0, side * min(robot.turn_rps, max(_SLOWEST_RPS, _GAIN_HZ * left_rad))) if left_rad > _DONE_RAD else None
        )
