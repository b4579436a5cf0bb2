"""Bumpers, cliff sensors, e-stops, the dock and the joystick."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.qos import DurabilityPolicy
from sensor_msgs.msg import Joy
from std_msgs.msg import Bool

from rana_ros.core.errors import RanaError
from rana_ros.core.values import Outcome
from rana_ros.navigation.journal import End
from rana_ros.nodes.base import LATCHED, best_effort

FLAGS = {
    "bumper": "the bumper is pressed",
    "cliff": "a cliff sensor sees a drop",
    "e_stop": "the emergency stop is on",
    "docked": "the robot is docked: undock it first",
}
_CREATE3_HAZARDS = {1: FLAGS["bumper"], 2: FLAGS["cliff"], 3: "the wheels are stalled", 4: "a wheel has dropped"}
"""Of the other two, the backup limit cannot be met without reversing, and mere nearness is no fault."""
CREATE3: dict[str, tuple[str, Callable[[Any], str | None]]] = {
    "hazard_detection": (
        "HazardDetectionVector",
        lambda message: next(filter(None, (_CREATE3_HAZARDS.get(one.type) for one in message.detections)), None),
    ),
    "dock_status": ("DockStatus", lambda message: FLAGS["docked"] if message.is_docked else None),
    "wheel_status": ("WheelStatus", lambda message: None if message.wheels_enabled else FLAGS["e_stop"]),
}
_PUSHED = 0.3


class Hazards:
    """`on_alarm` is called at once, so that even one message ends a mission."""

    def __init__(self, node: Any, base: str, on_alarm: Callable[[End], None]) -> None:
        self._node, self._on_alarm, self._create3 = node, on_alarm, base == "create3"
        self._raised: dict[str, str | None] = {}
        self._latched: set[str] = set()
        self._axes: list[float] = []
        self._rest: list[float] = []
        for topic in FLAGS:
            self._listen(topic, best_effort(10))
        node.create_subscription(Joy, "joy", self._take_joy, best_effort(10))
        for topic, (kind, read) in CREATE3.items() if self._create3 else ():
            node.create_subscription(_create3_type(kind), topic, partial(self._take, topic, read), best_effort(10))

    @property
    def raised(self) -> str | None:
        """What forbids driving, until its topic says otherwise."""
        return next(filter(None, self._raised.values()), None)

    def missing(self) -> str | None:
        """A Create 3 is not driven deaf to its own sensors."""
        for topic in CREATE3 if self._create3 else ():
            unheard = topic not in self._raised and topic != "hazard_detection"
            if unheard or not self._node.get_publishers_info_by_topic(topic):
                return f"nothing comes on {self._node.resolve_topic_name(topic)}: enable it in the Create 3 republisher"
        return None

    def published(self) -> list[str]:
        topics = [*FLAGS, "joy", *(CREATE3 if self._create3 else ())]
        return [topic for topic in topics if self._node.get_publishers_info_by_topic(topic)]

    def connect(self) -> None:
        """A flag that was latched before this node started reaches only a subscriber that asks for it."""
        for topic in set(FLAGS) - self._latched:
            publishers = self._node.get_publishers_info_by_topic(topic)
            if any(one.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for one in publishers):
                self._listen(topic, LATCHED)
                self._latched.add(topic)

    def set_off(self) -> None:
        """Triggers rest at either end of their axes, so an axis counts once it leaves where it is now."""
        self._rest = self._axes

    def _listen(self, topic: str, qos: Any) -> None:
        take = partial(self._take, topic, lambda message: FLAGS[topic] if message.data else None)
        self._node.create_subscription(Bool, topic, take, qos)

    def _take(self, topic: str, read: Callable[[Any], str | None], message: Any) -> None:
        self._raised[topic] = reason = read(message)
        if reason:
            self._on_alarm(End(Outcome.BLOCKED, reason))

    def _take_joy(self, message: Any) -> None:
        self._axes = list(message.axes)
        self._rest = self._rest or self._axes
        rest = [0.0, 0.0, *self._rest[2:]]
        if any(message.buttons) or any(abs(a - b) > _PUSHED for a, b in zip(self._axes, rest, strict=False)):
            self._on_alarm(End(Outcome.CANCELLED, "the joystick was used"))


def _create3_type(name: str) -> Any:
    try:
        from irobot_create_msgs import msg
    except ImportError:
        raise RanaError("robot.base is create3, which needs the ROS package irobot_create_msgs") from None
    return getattr(msg, name)
