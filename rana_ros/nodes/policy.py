"""The `policy` node: serves the `navigate` action, and drives through `cmd_vel`.

One thread spins, watches the sensors and publishes; a worker runs the navigator. So the robot is stopped in time
whatever the worker is doing.
"""

import math
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import rclpy.task
from geometry_msgs.msg import Twist, TwistStamped
from rana_interfaces.action import Navigate
from rclpy.action import ActionServer, CancelResponse
from rclpy.clock import Clock, ClockType

from rana_ros.camera.calibration import goal_photo
from rana_ros.camera.images import decode_photo, to_jpeg
from rana_ros.camera.messages import seconds
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Pose2
from rana_ros.core.values import Action, Outcome
from rana_ros.navigation.journal import End
from rana_ros.navigation.motion import Motion
from rana_ros.navigation.navigator import Navigator, load_brain
from rana_ros.nodes.base import StoreNode
from rana_ros.nodes.remote import RemoteRetrieval
from rana_ros.nodes.sensors import Sensors
from rana_ros.perception.features import Picture
from rana_ros.perception.vision import Vision

CONTROL_S = 0.05
GIVE_UP_S = 3.0
"""The robot stands still from `robot.sensor_timeout_s`, and the mission ends when a silence has lasted this long."""


@dataclass
class _Mission:
    handle: Any
    started_s: float
    """In real time, which is what it takes a node that has just started to discover the robot."""
    result: Any = field(default_factory=rclpy.task.Future)
    navigator: Navigator | None = None
    photo: bytes = b""
    thinking: "Future[Action | End | None] | None" = None
    motion: Motion | None = None
    still_since_s: float = 0.0
    """On the sensors' clock. Only a frame from after this shows where the last action ended."""

    async def conclude(self, handle: Any) -> Any:
        result = await self.result
        if handle.is_cancel_requested:
            handle.canceled()
        elif result.outcome == Navigate.Result.ARRIVED:
            handle.succeed()
        else:
            handle.abort()
        return result


class Node(StoreNode):
    def __init__(self) -> None:
        super().__init__("policy")
        self._vision, self._store = Vision(self.settings.models), self.open_store()
        self._brain = load_brain(self.settings, self._vision)
        self._retrieval, self._worker = RemoteRetrieval(self, self._vision.checksum), ThreadPoolExecutor(1)
        # The wall clock of a robot may jump.
        self._ticks = (
            self.get_clock() if self.get_parameter("use_sim_time").value else Clock(clock_type=ClockType.STEADY_TIME)
        )
        self._sensors = Sensors(self, self._now_s, self._on_image)
        self._cmd_vel = self.create_publisher(
            TwistStamped if self.settings.robot.stamped_cmd_vel else Twist, "cmd_vel", 1
        )
        self._mission: _Mission | None = None
        self._server = ActionServer(
            self,
            Navigate,
            "navigate",
            execute_callback=lambda handle: None,
            handle_accepted_callback=self._on_goal,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )
        self.create_timer(CONTROL_S, self._control, clock=self._ticks)
        # Simulated time may never start, or stop, and a goal must still get an answer.
        self._last_tick_s = time.monotonic()
        self.create_timer(0.2, self._watch, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def close(self) -> None:
        self._finish(End(Outcome.CANCELLED, "the policy node was shut down"))
        self._worker.shutdown(wait=False, cancel_futures=True)

    def _now_s(self) -> float:
        return float(self._ticks.now().nanoseconds * 1e-9)

    def _on_goal(self, handle: Any) -> None:
        self._finish(End(Outcome.CANCELLED, "a new goal replaced this one"))
        self._mission = _Mission(handle, time.monotonic())
        handle.execute(self._mission.conclude)

    def _on_image(self, image: Any, odom: Pose2) -> None:
        mission = self._mission
        if (
            mission
            and not mission.thinking
            and not mission.motion
            and seconds(image.header.stamp) >= mission.still_since_s
        ):
            mission.thinking = self._worker.submit(self._think, mission, image, odom)

    def _think(self, mission: _Mission, image: Any, odom: Pose2) -> Action | End | None:
        """Runs in the worker. None asks for another frame."""
        failure = Outcome.SENSOR_STALE
        try:
            frame = self._sensors.frame(image, odom)
            failure = Outcome.GOAL_NOT_FOUND
            if mission.navigator is None:
                if self._retrieval.starting():
                    return None
                goal = mission.handle.request
                photo = decode_photo(bytes(goal.photo.data), "the goal photo")
                picture, camera = goal_photo(photo, goal.hfov_deg or None, self._sensors.lens(), frame.camera)
                mission.photo = to_jpeg(picture)
                encoded = Picture(picture, self._vision.encode(picture, camera))
                mission.navigator = Navigator(encoded, self._vision, self._retrieval, self.settings, self._brain)
            failure = Outcome.LOST
            return mission.navigator.step(frame)
        except RanaError as error:
            return End(failure, str(error))

    def _watch(self) -> None:
        if self._mission and self._mission.handle.is_cancel_requested:
            self._finish(End(Outcome.CANCELLED))
        elif time.monotonic() - self._last_tick_s > 10 * GIVE_UP_S:
            self._finish(End(Outcome.SENSOR_STALE, "simulated time is not running"))

    def _control(self) -> None:
        mission, now_s, self._last_tick_s = self._mission, self._now_s(), time.monotonic()
        if mission is None:
            return
        settled, unheard = time.monotonic() - mission.started_s > GIVE_UP_S, not self._cmd_vel.get_subscription_count()
        if mission.handle.is_cancel_requested:
            self._finish(End(Outcome.CANCELLED))
        elif settled and (silence := self._sensors.silence(GIVE_UP_S)):
            self._finish(End(Outcome.SENSOR_STALE, silence))
        elif settled and unheard:
            kind, topic = self._cmd_vel.msg_type.__name__, self._cmd_vel.topic_name
            self._finish(End(Outcome.BLOCKED, f"nothing takes {kind} on {topic}: see robot.stamped_cmd_vel"))
        elif unheard or self._sensors.silence(self.settings.robot.sensor_timeout_s):
            if mission.motion:
                mission.motion.wait(CONTROL_S)
            self._publish(0.0, 0.0)
        else:
            self._advance(mission, now_s)

    def _advance(self, mission: _Mission, now_s: float) -> None:
        stamp_s, odom = self._sensors.odom
        if mission.thinking and mission.thinking.done():
            decision, mission.thinking = mission.thinking.result(), None
            if isinstance(decision, End):
                self._finish(decision)
                return
            progress = Navigate.Feedback(state="waiting for the index", remaining_m=math.nan)
            if decision and (navigator := mission.navigator):
                mission.motion = Motion(decision, odom, now_s, self.settings.robot)
                progress = Navigate.Feedback(
                    state=navigator.guide.state,
                    steps=navigator.journal.steps,
                    remaining_m=navigator.guide.driver.remaining_m,
                )
            mission.handle.publish_feedback(progress)
        command = mission.motion.command(odom, now_s) if mission.motion else None
        if mission.motion and command is None:
            mission.motion, mission.still_since_s = None, stamp_s + CONTROL_S / 2
        self._publish(*command or (0.0, 0.0))

    def _publish(self, forward_mps: float, turn_rps: float) -> None:
        message = self._cmd_vel.msg_type()
        twist = getattr(message, "twist", message)
        twist.linear.x, twist.angular.z = forward_mps, turn_rps
        if twist is not message:
            message.header.stamp = self.get_clock().now().to_msg()
        self._cmd_vel.publish(message)

    def _finish(self, end: End) -> None:
        """The only way out of a mission. After its zero the topic is left quiet, for whoever drives next."""
        mission, self._mission = self._mission, None
        if mission is None:
            return
        self._publish(0.0, 0.0)
        result = Navigate.Result(outcome=getattr(Navigate.Result, end.outcome.name), reason=end.reason)
        if mission.navigator:
            record = mission.navigator.journal.mission(end)
            result.steps, result.travelled_m = record.steps, record.travelled_m
            try:
                self._store.add_mission(record, mission.photo)
            except RanaError as error:
                self.get_logger().error(f"the mission was not recorded: {error}")
        self.get_logger().info(f"{end.outcome.value} {end.reason}")
        mission.result.set_result(result)
