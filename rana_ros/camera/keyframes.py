"""Choosing which frames to keep."""

import math

from rana_ros.core.geometry import Pose2, between, length
from rana_ros.core.settings import IngestSettings

JUMP_M = 1.5
"""Odometry that moves this far between two frames was reset, or the frames between were lost."""


def is_keyframe(last_kept: Pose2, odom: Pose2, settings: IngestSettings) -> bool:
    motion = between(last_kept, odom)
    return bool(length(motion) >= settings.keyframe_m or abs(motion[2]) >= math.radians(settings.keyframe_deg))


def is_jump(previous: Pose2, odom: Pose2) -> bool:
    return bool(length(between(previous, odom)) > JUMP_M)
