"""The `policy` node: serves the `navigate` action, and drives through `cmd_vel`."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import rclpy.task
from rana_interfaces.action import Navigate
from rclpy.action import ActionServer, CancelResponse

from rana_ros.camera.images import to_jpeg
from rana_ros.core.errors import RanaError
from rana_ros.core.values import Outcome
from rana_ros.language.models import WordModels
from rana_ros.navigation.journal import End
from rana_ros.navigation.navigator import load_brain
from rana_ros.nodes.base import Check, StoreNode
from rana_ros.nodes.displays import Displays
from rana_ros.nodes.goals import Goals
from rana_ros.nodes.mission import Mission, Parts
from rana_ros.nodes.preview import Preview
from rana_ros.nodes.remote import RemoteRetrieval
from rana_ros.nodes.rig import Rig
from rana_ros.perception.vision import Vision

CONTROL_S = 0.05
_PAUSED_S = 30.0


class Node(StoreNode):
    def __init__(self) -> None:
        super().__init__("policy")
        vision, self._store = Vision(self.settings.models), self.open_store()
        brain, retrieval = load_brain(self.settings, vision), RemoteRetrieval(self, vision.checksum)
        self.get_logger().info(f"the networks run on {vision.provider}")
        # The wall clock of a robot may jump.
        self._ticks = self.get_clock() if self.get_parameter("use_sim_time").value else self.steady
        self._mission: Mission | None = None
        self._rig = Rig(self, self.settings, self._now_s, lambda _: self._exchange(), self._finish)
        goals = Goals(self.settings, vision, WordModels(self.settings.models), retrieval, self._store)
        displays = Displays(self, retrieval)
        self._parts = Parts(self._rig, goals, brain, displays, self._now_s, self._submit)
        self._preview = Preview(self, self._rig.sensors, goals, displays)
        self._worker, self._answered = ThreadPoolExecutor(1), self.create_guard_condition(self._exchange)
        self._dropped, self._last_tick_s = 0, time.monotonic()
        self._server = ActionServer(
            self,
            Navigate,
            "navigate",
            execute_callback=lambda handle: None,
            handle_accepted_callback=self._on_goal,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            result_timeout=60,
        )
        self.create_timer(CONTROL_S, self._control, clock=self._ticks)
        # Simulated time may never start, or stop, and a goal must still get an answer.
        self.create_timer(0.2, self._watch, clock=self.steady)

    def rest(self) -> None:
        self._finish(End(Outcome.CANCELLED, "the policy node was deactivated"))

    def close(self) -> None:
        self._finish(End(Outcome.CANCELLED, "the policy node was shut down"))
        self.active = False
        for worker in (self._worker, self._preview.worker):
            worker.shutdown(wait=False)

    def checks(self) -> Iterator[Check]:
        yield from self._rig.checks(decode=self._mission is None)
        goals, dropped = self._parts.goals, self._dropped + (self._mission.dropped if self._mission else 0)
        yield Check("retrieval", goals.retrieval.found(), "found" if goals.retrieval.found() else "not running")
        yield Check("networks", True, f"on {goals.vision.provider}; {dropped} bad frames dropped")

    def _now_s(self) -> float:
        return float(self._ticks.now().nanoseconds * 1e-9)

    def _submit(self, work: Callable[..., Any], *arguments: Any) -> "Future[Any]":
        future = self._worker.submit(work, *arguments)
        future.add_done_callback(lambda _: self.active and self._answered.trigger())
        return future

    def _on_goal(self, handle: Any) -> None:
        self._finish(End(Outcome.CANCELLED, "a new goal replaced this one"))
        self._rig.connect(driving=False)
        self._rig.hazards.set_off()
        result = rclpy.task.Future()
        self._mission, self._handle, self._result = Mission(handle, self._parts), handle, result

        async def conclude(handle: Any) -> Any:
            answer = await result
            if handle.is_cancel_requested:
                handle.canceled()
            elif answer.outcome == Navigate.Result.ARRIVED:
                handle.succeed()
            else:
                handle.abort()
            return answer

        handle.execute(conclude)
        self._finish(self._rig.refusal() if self.active else End(Outcome.BLOCKED, "the policy node is not active"))

    def _watch(self) -> None:
        self._rig.connect(driving=self._mission is not None)
        if self._mission and self._handle.is_cancel_requested:
            self._finish(End(Outcome.CANCELLED))
        elif time.monotonic() - self._last_tick_s > _PAUSED_S:
            self._finish(End(Outcome.SENSOR_STALE, "simulated time is not running"))

    def _control(self) -> None:
        self._last_tick_s = time.monotonic()
        if self._mission:
            self._finish(End(Outcome.CANCELLED) if self._handle.is_cancel_requested else self._mission.control())

    def _exchange(self) -> None:
        if self._mission:
            self._finish(self._mission.exchange())

    def _finish(self, end: End | None) -> None:
        """The only way out of a mission."""
        mission = self._mission
        if mission is None or end is None:
            return
        self._rig.wheels.halt()
        self._mission, self._dropped = None, self._dropped + mission.dropped
        result = Navigate.Result(outcome=getattr(Navigate.Result, end.outcome.name), reason=end.reason)
        if mission.pilot:
            navigator = mission.pilot.navigator
            record = navigator.journal.mission(end)
            result.steps, result.travelled_m = record.steps, record.travelled_m
            try:
                self._store.add_mission(record, to_jpeg((navigator.goal.photo or navigator.picture).image))
            except RanaError as error:
                self.get_logger().error(f"the mission was not recorded: {error}")
        self.get_logger().info(f"{end.outcome.value} {end.reason}")
        self._result.set_result(result)
