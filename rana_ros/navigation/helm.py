"""Steering at the rate of control: it follows the motion, waits at obstacles, and notices when the robot is stuck."""

import math
from dataclasses import dataclass

from rana_ros.core.geometry import Array, Pose2, within
from rana_ros.core.settings import Settings
from rana_ros.navigation.motion import Command, Motion
from rana_ros.navigation.safety import STANDOFF_M, first_contact

STALLED_S = 1.5
_LIDAR_MARGIN_M = 0.02
_HEADWAY = (0.01, 0.02)


@dataclass(frozen=True)
class Setback:
    """A motion that was given up at `odom`: for the `points` that stayed in its way, or with none, for a stall."""

    odom: Pose2
    points: Array | None = None
    turning: bool = False


class Helm:
    def __init__(self, settings: Settings) -> None:
        self._robot, self._wait_s = settings.robot, settings.mission.wait_s
        self.motion = Motion(settings.robot)
        self.setback: Setback | None = None
        self.waiting = False
        self._mark: tuple[Pose2, float] | None = None

    def pause(self) -> None:
        """The robot is being held still, which must not be taken for an obstacle."""
        self._mark = None

    def clear(self) -> None:
        self.motion, self._mark, self.waiting = Motion(self._robot), None, False

    def steer(self, odom: Pose2, now_s: float, seen: Array, scanned: Array) -> tuple[Command, float]:
        """The command, and the room that there is for it. The camera's points are `seen`, and the lidar's `scanned`."""
        self.motion = self.motion.left(odom)
        if not self.motion.legs:
            self.clear()
            return Command(), math.inf
        path, radius_m, driving = self.motion.path(odom), self._robot.radius_m, self.motion.legs[0].drive
        room_m, points = min(
            first_contact(path, odom, seen, radius_m, least=2),
            first_contact(path, odom, scanned, radius_m + _LIDAR_MARGIN_M, least=1),
            key=lambda contact: contact[0],
        )
        waited, self.waiting = self.waiting, driving and room_m < STANDOFF_M + 0.03
        if self._mark is None or (waited and not self.waiting) or not within(self._mark[0], odom, _HEADWAY):
            self._mark = odom, now_s
        elif now_s - self._mark[1] > (self._wait_s if self.waiting else STALLED_S):
            self.setback = Setback(odom, points if self.waiting else None, turning=not driving)
            self.clear()
        return (Command(), 0.0) if self.waiting else (self.motion.command(odom), room_m)
