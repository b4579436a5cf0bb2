"""The `scan` topic, where a robot has one. It serves only to stop short of obstacles."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sensor_msgs.msg import LaserScan

from rana_ros.core.geometry import Array, Pose2, length, transform
from rana_ros.core.settings import Settings
from rana_ros.nodes.base import best_effort
from rana_ros.nodes.graph import why_silent

TOPIC = "scan"
_REACH_M = 2.0


class Lidar:
    def __init__(self, node: Any, settings: Settings, now_s: Callable[[], float]) -> None:
        self._node, self._settings, self._now_s = node, settings, now_s
        self._scan: Any = None
        self._points: Array = np.zeros((0, 2))
        self._heard_s = -math.inf
        self.present = False
        node.create_subscription(LaserScan, TOPIC, self._take, best_effort(1))

    def connect(self, driving: bool) -> None:
        """A lidar that was there at any time in a mission is needed to its end."""
        self.present = bool(self._node.get_publishers_info_by_topic(TOPIC)) or (driving and self.present)

    def silent(self, longer_than_s: float = 0.0) -> bool:
        return self.present and abs(self._now_s() - self._heard_s) > max(longer_than_s, self._settings.lidar.timeout_s)

    def why_silent(self) -> str:
        return why_silent(self._node, TOPIC, LaserScan)

    def points(self, odom: Pose2) -> Array:
        """(P, 2) in odometry's frame. Those within the body are its own posts."""
        scan, self._scan, mount = self._scan, None, self._settings.lidar
        if scan is not None:
            ranges = np.asarray(scan.ranges, float)
            angles = scan.angle_min + scan.angle_increment * np.arange(len(ranges))
            valid = (ranges > 0) & (ranges >= scan.range_min) & (ranges < min(scan.range_max, _REACH_M))
            points = ranges[valid, None] * np.column_stack([np.cos(angles[valid]), np.sin(angles[valid])])
            points = transform((mount.forward_m, mount.left_m, math.radians(mount.yaw_deg)), points)
            self._points = transform(odom, points[length(points) > self._settings.robot.radius_m - 0.02])
        return self._points if self.present else self._points[:0]

    def _take(self, message: Any) -> None:
        self._scan, self._heard_s, self.present = message, self._now_s(), True
