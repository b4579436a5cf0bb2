"""The `ingest` node: writes keyframes and their odometry to the store."""

import time
from typing import Any

from std_srvs.srv import SetBool

from rana_ros.camera.keyframes import is_jump, is_keyframe
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Pose2
from rana_ros.nodes.base import StoreNode
from rana_ros.nodes.convert import seconds
from rana_ros.nodes.sensors import Sensors
from rana_ros.store.recording import Trail


class Node(StoreNode):
    def __init__(self) -> None:
        super().__init__("ingest")
        self._store, self._recording = self.open_store(), self.settings.ingest.record
        self._trail = Trail(self.settings.robot.name)
        self._kept: Pose2 | None = None
        self._previous = Pose2()
        self._sensors = Sensors(self, time.monotonic, self._on_image)
        self.create_service(SetBool, "record", self._on_record)

    def _on_record(self, request: Any, response: Any) -> Any:
        if request.data != self._recording:
            self._recording, self._kept = request.data, None
        response.success, response.message = True, f"recording is {'on' if request.data else 'off'}"
        return response

    def _on_image(self, image: Any, odom: Pose2) -> None:
        previous, self._previous = self._previous, odom
        if not self._recording:
            return
        if self._kept is None or is_jump(previous, odom):
            self._trail, self._kept = Trail(self.settings.robot.name), None
        elif not is_keyframe(self._kept, odom, self.settings.ingest):
            return
        try:
            self._store.add_views([self._trail.view(self._sensors.frame(image, odom), seconds(image.header.stamp))])
            self._kept = odom
        except RanaError as error:
            self.get_logger().error(f"a frame was not recorded: {error}", throttle_duration_sec=5)
