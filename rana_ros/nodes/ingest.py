"""The `ingest` node: writes keyframes and their odometry to the store, and names places."""

import time
from collections.abc import Iterator
from typing import Any

from rana_interfaces import srv
from std_srvs.srv import SetBool

from rana_ros.camera.keyframes import ByOdometry
from rana_ros.camera.messages import seconds
from rana_ros.core.errors import RanaError
from rana_ros.nodes.base import Check, StoreNode
from rana_ros.nodes.recorder import Recorder
from rana_ros.nodes.sensors import Sensors, Shot

_FRESH_S = 2.0


class Node(StoreNode):
    def __init__(self) -> None:
        super().__init__("ingest")
        self._store, self._recording = self.open_store(), self.settings.ingest.record
        if self._recording:
            self._require_mounting()
        self._recorder, self._keyframes = Recorder(self, self._store, self._fail), ByOdometry(self.settings.ingest)
        self._epoch, self._dropped, self._trouble = 0, 0, ""
        self._sensors = Sensors(self, self.settings.camera, time.monotonic, self._on_shot)
        self.create_service(SetBool, "record", self._on_record)
        self.serve(srv.Places, "places", self._places)

    def rest(self) -> None:
        self._recording = False
        self._recorder.end_trail()

    close = rest

    def checks(self) -> Iterator[Check]:
        kept = f"{self._recorder.kept} of {self._recorder.offered} keyframes kept"
        state = f"{'on' if self._recording else 'off'}; {kept}; {self._dropped} bad frames dropped"
        yield Check("recording", not self._trouble, self._trouble or state)

    def _fail(self, reason: str) -> None:
        self._recording, self._trouble = False, f"recording has stopped: {reason}"
        self.get_logger().error(self._trouble)

    def _require_mounting(self) -> None:
        """A view keeps for good the height that it was stored with."""
        if unset := self.settings.unset("camera.height_m"):
            raise RanaError(unset)

    def _on_record(self, request: Any, response: Any) -> Any:
        try:
            if request.data:
                self.require_active()
                self._require_mounting()
                self._recorder.require_room()
        except RanaError as error:
            return SetBool.Response(success=False, message=str(error))
        if request.data != self._recording:
            self._recording, self._keyframes.kept, self._trouble = request.data, None, ""
            self._recorder.end_trail()
            if self._trouble:
                return SetBool.Response(success=False, message=self._trouble)
        return SetBool.Response(success=True, message=f"recording is {'on' if request.data else 'off'}")

    def _on_shot(self, shot: Shot) -> None:
        if shot.epoch != self._epoch:
            self._epoch, self._keyframes.kept = shot.epoch, None
        if not (self.active and self._recording and self._keyframes.wants(shot.odom)):
            return
        try:
            frame = self._sensors.frame(shot)
        except RanaError as error:
            self._dropped += 1
            self.get_logger().error(f"a frame was not recorded: {error}", throttle_duration_sec=5)
            return
        self._go_on_trail(shot)
        self._recorder.offer(frame, seconds(shot.image.header.stamp))

    def _go_on_trail(self, shot: Shot) -> None:
        if self._keyframes.kept is None or not self._recording:
            self._recorder.end_trail()
        self._keyframes.kept = shot.odom

    def _places(self, request: Any) -> dict[str, Any]:
        if request.remove:
            self._store.remove_place(request.remove)
        if request.add:
            self._store.require_free(request.add)
            self._store.add_place(request.add, request.view or self._keep_present_frame())
        places = self._store.places()
        return {"names": list(places), "views": list(places.values())}

    def _keep_present_frame(self) -> str:
        self._require_mounting()
        shot = self._sensors.recent(_FRESH_S)
        frame = self._sensors.frame(shot)
        self._go_on_trail(shot)
        return self._recorder.keep(frame, seconds(shot.image.header.stamp))
