"""The service `preview`: a goal's match and route, with the robot left where it is."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import rclpy.task
from rana_interfaces import msg, srv
from rclpy.callback_groups import ReentrantCallbackGroup

from rana_ros.core.errors import RanaError
from rana_ros.navigation.guide import Pace
from rana_ros.navigation.journal import End
from rana_ros.nodes.base import PREVIEW_PATIENCE_S, StoreNode
from rana_ros.nodes.convert import place_message
from rana_ros.nodes.displays import Displays
from rana_ros.nodes.goals import Goals
from rana_ros.nodes.rig import GIVE_UP_S
from rana_ros.nodes.sensors import Sensors

_MATCHES = 3


class Preview:
    """It has a worker of its own, so that a mission under way does not notice."""

    def __init__(self, node: StoreNode, sensors: Sensors, goals: Goals, displays: Displays) -> None:
        self._node, self._sensors, self._goals, self._displays = node, sensors, goals, displays
        self.worker, self._started_s = ThreadPoolExecutor(1), time.monotonic()
        self._pending: dict[Future[Any], Any] = {}
        node.create_service(srv.Preview, "preview", self._respond, callback_group=ReentrantCallbackGroup())
        self._wake: Callable[[], None] = node.create_guard_condition(self._collect).trigger

    async def _respond(self, request: Any, response: Any) -> Any:
        work, answer = self.worker.submit(self._answer, request), rclpy.task.Future()
        self._pending[work] = answer
        work.add_done_callback(lambda _: self._wake())
        return await answer

    def _collect(self) -> None:
        for work in [work for work in self._pending if work.done()]:
            self._pending.pop(work).set_result(work.result())

    def _answer(self, request: Any) -> Any:
        try:
            return srv.Preview.Response(**self._fields(request))
        except RanaError as error:
            return srv.Preview.Response(error=str(error))

    def _fields(self, request: Any) -> dict[str, Any]:
        self._node.require_active()
        while self._sensors.silent(GIVE_UP_S) and time.monotonic() - self._started_s < GIVE_UP_S:
            time.sleep(0.1)
        frame = self._sensors.frame(self._sensors.recent(GIVE_UP_S))
        asked_s = time.monotonic()
        while (navigator := self._goals.navigator(request, self._sensors.lens(), frame.camera, None)) is None:
            if time.monotonic() - asked_s > PREVIEW_PATIENCE_S or not self._node.active:
                raise RanaError("the store is still being indexed, or the language model is slow: try again soon")
            time.sleep(0.2)
        navigator.move(frame.odom)
        navigator.look(frame)
        matches = navigator.goal.hypotheses()
        decision, driver = navigator.decide(frame.odom, Pace()), navigator.guide.driver
        self._displays.show(navigator)
        fields: dict[str, Any] = {
            "choice": navigator.journal.choice,
            "matches": [place_message(one.place) for one in matches[:_MATCHES]],
            "shares": [one.support / sum(other.support for other in matches) for one in matches[:_MATCHES]],
        }
        if isinstance(decision, End):
            fields["no_route"], fields["outcome"] = decision.reason, decision.outcome.value
        elif navigator.guide.target is None:
            fields["no_route"] = "this one frame does not tell where the robot is: a mission would first look round"
        elif driver.route:
            fields["waypoints"] = [msg.Waypoint(**vars(one)) for one in driver.route.waypoints]
            fields["route_m"] = driver.remaining_m
        return fields
