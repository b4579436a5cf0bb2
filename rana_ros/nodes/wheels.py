"""The `cmd_vel` topic. Nothing reaches it but through the safety stage."""

from typing import Any

from geometry_msgs.msg import Twist, TwistStamped

from rana_ros.core.settings import RobotSettings
from rana_ros.navigation.motion import Command
from rana_ros.navigation.safety import Safety
from rana_ros.nodes.graph import type_name

TOPIC = "cmd_vel"


class Wheels:
    def __init__(self, node: Any, robot: RobotSettings) -> None:
        self._node, self._stamped, self._safety = node, robot.stamped_cmd_vel, Safety(robot)
        self._publisher: Any = None

    @property
    def heard(self) -> bool:
        return bool(self._publisher and self._publisher.get_subscription_count())

    def connect(self) -> None:
        """Take the type from the subscribers, unless the settings name it."""
        kinds = self._taken() if self._stamped is None else [TwistStamped if self._stamped else Twist]
        if len(kinds) == 1 and not (self._publisher and self._publisher.msg_type is kinds[0]):
            if self._publisher:
                self._node.destroy_publisher(self._publisher)
            self._publisher = self._node.create_publisher(kinds[0], TOPIC, 1)

    def describe(self) -> str:
        topic, taken = self._node.resolve_topic_name(TOPIC), " and ".join(kind.__name__ for kind in self._taken())
        if self.heard:
            return f"{self._publisher.msg_type.__name__} on {topic}"
        return f"{topic} is taken as {taken}: see robot.stamped_cmd_vel" if taken else f"nothing listens to {topic}"

    def drive(self, wanted: Command, room_m: float, now_s: float) -> None:
        self._send(self._safety.last, self._safety.limit(wanted, room_m, now_s))

    def halt(self) -> None:
        self._send(self._safety.last, self._safety.halt())

    def _taken(self) -> list[Any]:
        types = {one.topic_type for one in self._node.get_subscriptions_info_by_topic(TOPIC)}
        return [kind for kind in (Twist, TwistStamped) if type_name(kind) in types]

    def _send(self, last: Command, command: Command) -> None:
        """After one zero the topic is left quiet, so that a multiplexer lets others drive."""
        if not any((*last, *command)):
            return
        message = self._publisher.msg_type()
        twist = getattr(message, "twist", message)
        twist.linear.x, twist.angular.z = command
        if twist is not message:
            message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)
