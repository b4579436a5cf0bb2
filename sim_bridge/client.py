"""Talking to the bridge node: what a person beside a real robot would do with a joystick, a phone and a tape."""

import queue
import time
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import Twist
from rana_interfaces.msg import SimTruth
from rana_interfaces.srv import SimEvent, SimPhoto
from std_srvs.srv import Trigger

from rana_ros.core.errors import RanaError
from rana_ros.nodes.client import Client


class SimClient:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._truths: queue.Queue[Any] = queue.Queue(1)
        client.node.create_subscription(SimTruth, "sim/truth", self._on_truth, 1)
        for kind, name in (Trigger, "sim/tour"), (SimEvent, "sim/event"), (SimPhoto, "sim/photo"):
            client.connect(kind, name)

    def _on_truth(self, message: Any) -> None:
        if self._truths.empty():
            self._truths.put(message)

    def truth(self) -> Any:
        """A `SimTruth` from after this call; those that were already on their way are dropped."""
        try:
            return [self._truths.get(timeout=30) for _ in range(3)][-1]
        except queue.Empty:
            raise RanaError("nothing is published on sim/truth: is sim.launch.py running?") from None

    def watch_commands(self, kind: Any = Twist) -> list[tuple[float, float, float]]:
        """A list that grows by the real time, forward speed and turning speed of each message on `cmd_vel`."""
        commands = []

        def take(message: Any) -> None:
            twist = getattr(message, "twist", message)
            commands.append((time.monotonic(), twist.linear.x, twist.angular.z))

        self._client.node.create_subscription(kind, "cmd_vel", take, 100)
        return commands

    def tour(self, progress: Callable[[float, float], None]) -> None:
        """Record a drive through the whole scene."""
        self._client.record(True)
        self._client.call(Trigger, "sim/tour")
        while (done := self.truth().tour_done) < 1:
            progress(done, 1)
        self._client.record(False)

    def event(self, name: str, value: float = 1.0) -> None:
        self._client.call(SimEvent, "sim/event", name=name, value=float(value))

    def photo(self, episode: int = -1) -> tuple[bytes, float]:
        """A JPEG from a random pose, and the true distance to it. An episode's number also moves the robot."""
        answer = self._client.call(SimPhoto, "sim/photo", episode=episode)
        return bytes(answer.photo.data), answer.distance_m
