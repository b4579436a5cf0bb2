"""What the robot has lately seen of the ground, and what it has bumped into, in odometry's frame."""

from collections import deque

import numpy as np

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Array, Pose2, between, invert, length, transform
from rana_ros.core.shapes import BEAMS
from rana_ros.core.values import STEP_M, TURN_RAD
from rana_ros.retrieval.interface import Surroundings

TURNS_RAD = TURN_RAD * np.arange(-17, 19)
_SCANS, _RECENT_SCANS = 90, 6
_BLOCKAGE_LIFE = 200
"""Frames. Odometry drifts and people move on."""


def in_the_way(points: Array, radius_m: float) -> Array:
    """Which of the points (..., 2), in the robot's frame, a step forward would run into."""
    beyond_m = np.maximum(points[..., 0] - STEP_M, 0)
    return np.asarray((np.hypot(beyond_m, points[..., 1]) < radius_m) & (points[..., 0] > 0.5 * radius_m))


def blocked_headings(blockages: Array, radius_m: float) -> Array:
    """For each of TURNS_RAD, whether a step that way would run into one of the points (B, 2)."""
    return np.asarray(in_the_way(transform(np.outer(-TURNS_RAD, [0, 0, 1])[:, None], blockages), radius_m).any(1))


class Obstacles:
    def __init__(self, radius_m: float, leeway_m: float = 0.0) -> None:
        self.radius_m, self.leeway_m = radius_m, leeway_m
        self.fence = np.zeros((0, 2))
        """Keeps the robot to driven ground, as a blockage would."""
        self._scans: deque[tuple[Pose2, Array]] = deque(maxlen=_SCANS)
        self._blockages: list[tuple[int, Array]] = []
        self._step = 0

    def see(self, camera: Camera, scan: Array, odom: Pose2) -> None:
        self._step += 1
        self.glance(camera, scan, odom)
        self._scans.append(self._newest)
        self._blockages = [entry for entry in self._blockages if self._step - entry[0] < _BLOCKAGE_LIFE]

    def glance(self, camera: Camera, scan: Array, odom: Pose2) -> None:
        """A scan from too near the last to be worth remembering."""
        self._camera, self._newest = camera, (odom, scan)

    @property
    def in_sight(self) -> Array:
        """(BEAMS, 2): where the newest scan's beams end."""
        odom, scan = self._newest
        return transform(odom, self._ends(scan))

    def forget(self) -> None:
        """All but the newest scan."""
        self._scans, self._blockages = deque([self._newest], _SCANS), []

    def bumped(self, odom: Pose2) -> None:
        """Something is against the front of the body."""
        angles = np.radians([-25, 0, 25])
        self.block(transform(odom, (self.radius_m + 0.05) * np.column_stack([np.cos(angles), np.sin(angles)])))

    def refuse_step(self, odom: Pose2) -> bool:
        """Whether the camera sees something in the way of a step forward. If so it becomes a blockage."""
        ends = self.in_sight
        close = ends[in_the_way(transform(invert(odom), ends), self.radius_m)]
        if len(close) < 2:
            return False
        self.block(close)
        return True

    def in_the_way(self, odom: Pose2) -> bool:
        """Whether a step forward would run into a blockage."""
        return bool(in_the_way(self.blockages(odom), self.radius_m).any())

    def clearance(self, odom: Pose2) -> Array:
        """For each of TURNS_RAD: 2 where the body could not move at all, falling to 0 where nothing is known ahead."""
        poses, scans = map(np.array, zip(*list(self._scans)[-_RECENT_SCANS:], strict=True))
        seen = transform(between(odom, poses)[:, None], self._ends(scans)).reshape(-1, 2)
        points = np.vstack([seen, self.blockages(odom)])
        ahead, beside = transform(np.outer(-TURNS_RAD, [0, 0, 1])[:, None], points[length(points) < 2]).T
        met = (np.abs(beside) < self.radius_m + 0.03) & (ahead > 0.5 * self.radius_m)
        free_m = np.where(met, ahead - self.radius_m, np.inf).min(0, initial=np.inf)
        return np.asarray(2 * np.exp(-np.maximum(free_m, 0) / 0.4))

    def _ends(self, scans: Array) -> Array:
        bearings = self._camera.bearings(BEAMS)
        directions = np.column_stack([np.cos(bearings), np.sin(bearings)])
        return np.asarray(np.exp(scans[..., :1]) * directions + self._camera.mount[:2])

    def block(self, points: Array) -> None:
        self._blockages += [(self._step, point) for point in points]

    def blockages(self, odom: Pose2) -> Array:
        """(B, 2) in the robot's frame, with the fence."""
        return transform(invert(odom), np.vstack([self._blocked, self.fence]))

    @property
    def _blocked(self) -> Array:
        return np.reshape([point for _, point in self._blockages], (-1, 2))

    def surroundings(self, odom: Pose2) -> Surroundings:
        poses, scans = map(np.array, zip(*self._scans, strict=True))
        blocked = transform(invert(odom), self._blocked)
        return Surroundings(self._camera, self.radius_m, between(odom, poses), scans, blocked, self.leeway_m)

    def openest(self, odom: Pose2) -> Array:
        """A point in the robot's frame, at most 1.5 m along the longest beam seen from about here."""
        around = self.surroundings(odom)
        ranges = np.exp(around.scans[..., 0] - around.scans[..., 1]) * (length(around.poses) < STEP_M)[:, None]
        wide = np.lib.stride_tricks.sliding_window_view(ranges, 5, axis=1).min(2)
        scan, beam = np.unravel_index(wide.argmax(), wide.shape)
        heading = around.poses[scan, 2] + self._camera.bearings(BEAMS)[beam + 2]
        return np.asarray(np.clip(wide.max() - 0.5, 0, 1.5) * np.array([np.cos(heading), np.sin(heading)]))
