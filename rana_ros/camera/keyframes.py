"""Choosing which frames to keep, and the odometry that goes with each."""

import math

import cv2
import numpy as np

from rana_ros.core.geometry import Array, Pose2, between, length
from rana_ros.core.settings import IngestSettings

JUMP_M = 1.5
"""Odometry that moves this far between two frames was reset, or the frames between were lost."""
PAIRING_S = 0.25
"""An image needs odometry stamped this near it."""
_SMALL_PX = (128, 96)
_PANNED_PX, _WARPED_PX = 24.0, 2.0


def is_jump(previous: Pose2, odom: Pose2) -> bool:
    return bool(length(between(previous, odom)) > JUMP_M)


def is_leap(previous: Pose2, odom: Pose2, elapsed_s: float) -> bool:
    """Whether odometry has changed faster than any robot of ours can move."""
    motion = between(previous, odom)
    return bool(length(motion) > min(0.1 + 2.5 * elapsed_s, JUMP_M) or abs(motion[2]) > 0.2 + 5 * elapsed_s)


def odom_at(stamps_s: Array, poses: Array, stamp_s: float) -> Pose2 | None:
    """From odometry (N,) and (N, 3) in order of time. Poses on either side of a jump are not mixed."""
    after = int(np.searchsorted(stamps_s, stamp_s))
    around = slice(max(after - 1, 0), after + 1)
    stamps_s, poses = stamps_s[around], poses[around].astype(float)
    apart_s = np.abs(stamps_s - stamp_s)
    if not apart_s.min(initial=np.inf) < PAIRING_S:
        return None
    if is_jump(Pose2.of(poses[0]), Pose2.of(poses[-1])):
        return Pose2.of(poses[apart_s.argmin()])
    poses[:, 2] = np.unwrap(poses[:, 2])
    return Pose2(*(float(np.interp(stamp_s, stamps_s, column)) for column in poses.T))


class ByOdometry:
    """Show it every frame's odometry, and tell it which were kept. On one spot, each heading is wanted once."""

    def __init__(self, settings: IngestSettings) -> None:
        self._settings, self._previous = settings, Pose2()
        self._on_the_spot: list[Pose2] = []
        self.kept: Pose2 | None = None
        """None when the next frame to be kept starts a trail."""

    def wants(self, odom: Pose2) -> bool:
        previous, self._previous = self._previous, odom
        if self.kept is None or is_jump(previous, odom):
            self.kept, self._on_the_spot = None, []
            return True
        settings = self._settings
        if self.kept not in self._on_the_spot:
            near = [one for one in self._on_the_spot if length(between(one, self.kept)) < settings.keyframe_m]
            self._on_the_spot = [*near, self.kept]
        motions = between(np.array(self._on_the_spot), odom)
        turned = np.abs(motions[:, 2]) >= math.radians(settings.keyframe_deg)
        return bool(length(motions[-1]) >= settings.keyframe_m or turned.all())


class BySight:
    """For a recording with no odometry: keep a frame once the picture has panned by a fifth, or changed in depth."""

    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._kept: Array | None = None
        self._looked_s = -math.inf

    def is_due(self, time_s: float) -> bool:
        """Frames closer together than this are not worth decoding."""
        return abs(time_s - self._looked_s) > 0.19

    def keeps(self, image: Array, time_s: float) -> bool:
        small = cv2.cvtColor(cv2.resize(image, _SMALL_PX, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY)
        self._looked_s, kept = time_s, True
        if self._kept is not None:
            flow = self._flow.calc(self._kept, small, np.zeros((*small.shape, 2), np.float32)).reshape(-1, 2)
            pan = np.median(flow, axis=0)
            kept = bool(length(pan) > _PANNED_PX or np.median(length(flow - pan)) > _WARPED_PX)
        if kept:
            self._kept = small
        return kept
