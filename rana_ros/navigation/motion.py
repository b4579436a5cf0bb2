"""Carrying out a queue of actions as one smooth motion, closed-loop on odometry."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rana_ros.core.geometry import Array, Pose2, between, compose, wrap
from rana_ros.core.settings import RobotSettings
from rana_ros.core.values import Action

BEND_RAD = math.radians(25)
"""A smaller turn is taken while driving."""
_DONE_M, _DONE_RAD = 0.02, 0.035
_AIM_M, _MOST_ERROR_RAD = 0.35, 0.6
_GAIN_HZ = 5.0


class Command(NamedTuple):
    forward_mps: float = 0.0
    turn_rps: float = 0.0


@dataclass(frozen=True)
class _Leg:
    """A straight drive, or a turn on the spot."""

    end: Pose2
    drive: bool

    def left(self, pose: Pose2) -> float:
        """Metres of a drive, or radians of a turn."""
        return max(-float(between(self.end, pose)[0]), 0.0) if self.drive else float(wrap(self.end.yaw - pose.yaw))


@dataclass(frozen=True)
class Motion:
    """What is left to do, in odometry's frame."""

    robot: RobotSettings
    legs: tuple[_Leg, ...] = ()

    def end(self, odom: Pose2) -> Pose2:
        return self.legs[-1].end if self.legs else odom

    def path(self, odom: Pose2) -> Array:
        return np.array([odom, *(leg.end for leg in self.legs if leg.drive)])[:, :2]

    def then(self, action: Action, start: Pose2) -> "Motion":
        leg = _Leg(Pose2.of(compose(start, action.value)), action is Action.FORWARD)
        kept = self.legs[:-1] if self.legs and self.legs[-1].drive == leg.drive else self.legs
        return replace(self, legs=(*kept, leg))

    def left(self, odom: Pose2) -> "Motion":
        """Without the legs that are over."""
        legs = self.legs
        while legs and abs(legs[0].left(odom)) < (_DONE_M if legs[0].drive else BEND_RAD if legs[1:] else _DONE_RAD):
            legs = legs[1:]
        return replace(self, legs=legs)

    def ahead_s(self, odom: Pose2) -> float:
        """How long the robot can go on at full speed. A bend takes no time."""
        total_s = 0.0
        for leg in self.legs:
            left, odom = abs(leg.left(odom)), leg.end
            if leg.drive:
                total_s += left / self.robot.speed_mps
            elif left > BEND_RAD or len(self.legs) == 1:
                total_s += left / self.robot.turn_rps
        return total_s

    def command(self, odom: Pose2) -> Command:
        """It brakes at half of what the robot may, which leaves room for delays. It never reverses."""
        if not self.legs:
            return Command()
        if not self.legs[0].drive:
            return Command(0.0, self._turning(self.legs[0].left(odom)))
        _, beside_m, yaw = between(self.legs[0].end, odom)
        error_rad = float(wrap(-yaw - math.atan(beside_m / _AIM_M)))
        speed_mps = min(self.robot.speed_mps, math.sqrt(self.robot.accel_mps2 * self._run_m(odom)))
        return Command(speed_mps * max(0.0, 1 - (error_rad / _MOST_ERROR_RAD) ** 2), self._turning(error_rad))

    def _turning(self, error_rad: float) -> float:
        left = abs(error_rad)
        return math.copysign(
            min(self.robot.turn_rps, math.sqrt(self.robot.turn_accel_rps2 * left), _GAIN_HZ * left), error_rad
        )

    def _run_m(self, odom: Pose2) -> float:
        """To where the robot must next stand still."""
        run_m = 0.0
        for leg in self.legs:
            left, odom = leg.left(odom), leg.end
            if not leg.drive and abs(left) > BEND_RAD:
                break
            run_m += left * leg.drive
        return run_m
