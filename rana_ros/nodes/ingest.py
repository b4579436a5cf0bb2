"""The `ingest` node: writes keyframes and their odometry to the store."""

import time
from typing import Any

from std_srvs.srv import SetBool

from rana_ros.camera.keyframes import ByOdometry
from rana_ros.camera.messages import seconds
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Pose2
from rana_ros.nodes.base import StoreNode
from rana_ros.nodes.sensors import Sensors
from rana_ros.store.recording import Trail


class Node(StoreNode):
    def __init__(self) -> None:
        super().__init__("ingest")
        self._store, self._recording = self.open_store(), self.settings.ingest.record
        self._trail = Trail(self.settings.robot.name)
        self._keyframes = ByOdometry(self.settings.ingest)
        self._sensors = Sensors(self, time.monotonic, self._on_image)
        self.create_service(SetBool, "record", self._on_record)

    def _on_record(self, request: Any, response: Any) -> Any:
        if request.data != self._recording:
            self._recording, self._keyframes.kept = request.data, None
        response.success, response.message = True, f"recording is {'on' if request.data else 'off'}"
        return response

    def _on_image(self, image: Any, odom: Pose2) -> None:
        if not (self._recording and self._keyframes.wants(odom)):
            return
        if self._keyframes.kept is None:
            self._trail = Trail(self.settings.robot.name)
        try:
            self._store.add_views([self._trail.view(self._sensors.frame(image, odom), seconds(image.header.stamp))])
            self._keyframes.kept = odom
        except RanaError as error:
            self.get_logger().error(f"a frame was not recorded: {error}", throttle_duration_sec=5)
