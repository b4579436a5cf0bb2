"""The camera and odometry topics, as frames."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from rana_ros.camera.calibration import Lens
from rana_ros.camera.keyframes import odom_at
from rana_ros.camera.messages import message_calibration, message_photo, planar_pose, seconds
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Pose2
from rana_ros.core.values import Frame
from rana_ros.nodes.base import StoreNode


class Sensors:
    """`on_image` gets the newest image's message, and the odometry at its stamp."""

    def __init__(self, node: StoreNode, now_s: Callable[[], float], on_image: Callable[[Any, Pose2], None]) -> None:
        self._node, self._now_s, self._on_image = node, now_s, on_image
        self._odoms: deque[tuple[float, Pose2]] = deque(maxlen=200)
        self._info: Any = None
        self._heard_s = {"camera": -math.inf, "odom": -math.inf}
        self._image_stamp_s = -math.inf
        compressed = node.settings.camera.compressed
        # A best-effort subscriber hears both kinds of publisher.
        newest, recent = (QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT) for depth in (1, 5))
        node.create_subscription(Odometry, "odom", self._take_odom, recent)
        node.create_subscription(CameraInfo, "camera/camera_info", self._take_info, newest)
        kind, topic = (CompressedImage, "camera/image_raw/compressed") if compressed else (Image, "camera/image_raw")
        self._topics = {
            "camera": node.create_subscription(kind, topic, self._take_image, newest).topic_name,
            "odom": node.resolve_topic_name("odom"),
        }

    @property
    def odom(self) -> tuple[float, Pose2]:
        """The newest odometry, with its stamp."""
        return self._odoms[-1]

    def silence(self, longer_than_s: float) -> str | None:
        """Says which sensor has given nothing usable for this long, if any."""
        for name in ("odom", "camera"):
            if self._now_s() - self._heard_s[name] > longer_than_s:
                return f"nothing new on {self._topics[name]}" + " with odometry of the same time" * (name == "camera")
        return None

    def lens(self) -> Lens:
        settings = self._node.settings.camera
        calibration = self._info and message_calibration(self._info, self._topics["camera"])
        if calibration is None and settings.hfov_deg is None:
            raise RanaError("camera/camera_info gives no calibration: calibrate the camera, or set camera.hfov_deg")
        return Lens(settings, calibration)

    def frame(self, image: Any, odom: Pose2) -> Frame:
        return Frame(*self.lens().rectify(message_photo(image)), odom)

    def _take_info(self, message: Any) -> None:
        self._info = message

    def _take_odom(self, message: Any) -> None:
        stamp_s, pose = seconds(message.header.stamp), planar_pose(message.pose.pose)
        if np.isfinite(pose).all():
            if self._odoms and stamp_s < self._odoms[-1][0]:
                self._odoms.clear()
            self._odoms.append((stamp_s, pose))
            self._heard_s["odom"] = self._now_s()

    def _take_image(self, message: Any) -> None:
        stamp_s = seconds(message.header.stamp)
        if not self._odoms or stamp_s == self._image_stamp_s:
            return
        stamps, poses = map(np.array, zip(*self._odoms, strict=True))
        if odom := odom_at(stamps, poses, stamp_s):
            self._image_stamp_s, self._heard_s["camera"] = stamp_s, self._now_s()
            self._on_image(message, odom)
