"""The camera and odometry topics, as frames."""

import math
import zlib
from bisect import bisect
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from nav_msgs.msg import Odometry
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from rana_ros.camera.calibration import Lens
from rana_ros.camera.keyframes import is_leap, odom_at
from rana_ros.camera.messages import message_calibration, message_photo, planar_pose, seconds
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Pose2, within
from rana_ros.core.settings import CameraSettings
from rana_ros.core.values import Frame
from rana_ros.nodes.base import best_effort
from rana_ros.nodes.graph import why_silent

LATE_S = 0.6
"""By the robot's own stamps, so that its clock need not agree with ours."""
_ODOMS = 1000
_UNMOVED = (0.02, 0.02)


@dataclass(frozen=True)
class Shot:
    """An image's message, and the odometry at its stamp. Odometry compares only within an `epoch`."""

    image: Any
    odom: Pose2
    epoch: int


class Sensors:
    def __init__(
        self, node: Any, settings: CameraSettings, now_s: Callable[[], float], on_shot: Callable[[Shot], None]
    ) -> None:
        self._node, self._settings, self._now_s, self._on_shot = node, settings, now_s, on_shot
        self._odoms: deque[tuple[float, Pose2]] = deque(maxlen=_ODOMS)
        self._info: Any = None
        self._heard_s = {"camera": -math.inf, "odom": -math.inf}
        self._rejected = {"camera": (-math.inf, ""), "odom": (-math.inf, "")}
        self._content: tuple[int, Pose2, float] | None = None
        self.newest: Shot | None = None
        self.epoch = 0
        camera = (
            (CompressedImage, "camera/image_raw/compressed") if settings.compressed else (Image, "camera/image_raw")
        )
        self._topics = {"odom": (Odometry, "odom"), "camera": camera}
        node.create_subscription(*self._topics["odom"], self._take_odom, best_effort(5))
        node.create_subscription(CameraInfo, "camera/camera_info", self._take_info, best_effort(1))
        self._image_topic = node.create_subscription(
            *self._topics["camera"], self._take_image, best_effort(1)
        ).topic_name

    @property
    def odom(self) -> Pose2:
        return self._odoms[-1][1]

    def silent(self, longer_than_s: float) -> list[str]:
        """Those of `odom` and `camera` that have given nothing usable for this long. Simulated time can start again."""
        return [name for name in self._topics if abs(self._now_s() - self._heard_s[name]) > longer_than_s]

    def why_silent(self, name: str) -> str:
        (kind, topic), (rejected_s, fault) = self._topics[name], self._rejected[name]
        if self._now_s() - rejected_s < 2:
            return f"{self._node.resolve_topic_name(topic)} {fault}"
        return why_silent(self._node, topic, kind, *[Image, CompressedImage] * (name == "camera"))

    def recent(self, within_s: float) -> Shot:
        """The newest shot, or an error that says why there is none."""
        if (silent := self.silent(within_s)) or self.newest is None:
            raise RanaError(self.why_silent(silent[0]))
        return self.newest

    def lens(self) -> Lens:
        calibration = self._info and message_calibration(self._info, self._image_topic)
        if calibration is None and self._settings.hfov_deg is None:
            topic = self._node.resolve_topic_name("camera/camera_info")
            raise RanaError(f"{topic} gives no calibration: calibrate the camera, or set camera.hfov_deg")
        return Lens(self._settings, calibration)

    def frame(self, shot: Shot) -> Frame:
        return Frame(*self.lens().rectify(message_photo(shot.image)), shot.odom)

    def _take_info(self, message: Any) -> None:
        self._info = message

    def _take_odom(self, message: Any) -> None:
        stamp_s, pose = seconds(message.header.stamp), planar_pose(message.pose.pose)
        if not np.isfinite(pose).all():
            self._rejected["odom"] = self._now_s(), "holds values that are not numbers"
            return
        if self._odoms:
            last_s, last = self._odoms[-1]
            if stamp_s == last_s:
                self._rejected["odom"] = self._now_s(), "keeps the same stamp"
                return
            if stamp_s < last_s or is_leap(last, pose, stamp_s - last_s):
                self._odoms.clear()
                self.epoch, self._content = self.epoch + 1, None
        self._odoms.append((stamp_s, pose))
        self._heard_s["odom"] = self._now_s()

    def _take_image(self, message: Any) -> None:
        stamp_s = seconds(message.header.stamp)
        odom = self._odom_at(stamp_s)
        if not self._odoms:
            fault = "has frames, but no odometry to go with them"
        elif self.newest and stamp_s == seconds(self.newest.image.header.stamp):
            fault = "keeps the same stamp"
        elif odom is None or self._odoms[-1][0] - stamp_s > LATE_S:
            fault = f"is stamped {self._odoms[-1][0] - stamp_s:.1f} s behind odometry: late, or on another clock"
        elif self._is_frozen(message, odom):
            fault = "repeats one picture while the robot moves"
        else:
            self.newest, self._heard_s["camera"] = Shot(message, odom, self.epoch), self._now_s()
            self._on_shot(self.newest)
            return
        self._rejected["camera"] = self._now_s(), fault

    def _odom_at(self, stamp_s: float) -> Pose2 | None:
        """None, too, for a frame from before the last jump."""
        if not self._odoms or stamp_s < self._odoms[0][0]:
            return None
        after = bisect(self._odoms, stamp_s, key=lambda odom: odom[0])
        around = [self._odoms[row] for row in (after - 1, after) if row < len(self._odoms)]
        stamps, poses = map(np.array, zip(*around, strict=True))
        return odom_at(stamps, poses, stamp_s)

    def _is_frozen(self, message: Any, odom: Pose2) -> bool:
        """If so, the camera has been silent since it first sent this picture."""
        checksum = zlib.crc32(message.data)
        if self._content is None or self._content[0] != checksum:
            self._content = checksum, odom, self._now_s()
        if frozen := not within(self._content[1], odom, _UNMOVED):
            self._heard_s["camera"] = self._content[2]
        return frozen
