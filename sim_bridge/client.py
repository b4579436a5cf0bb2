"""Talking to the bridge node: what a person beside a real robot would do with a joystick, a phone and a tape."""

import queue
from collections.abc import Callable
from typing import Any

from rana_interfaces.msg import SimTruth
from rana_interfaces.srv import SimPhoto
from std_srvs.srv import Trigger

from rana_ros.core.errors import RanaError
from rana_ros.nodes.client import Client


class SimClient:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._truths: queue.Queue[Any] = queue.Queue(1)
        client.node.create_subscription(SimTruth, "sim/truth", self._on_truth, 1)

    def _on_truth(self, message: Any) -> None:
        if self._truths.empty():
            self._truths.put(message)

    def truth(self) -> Any:
        """A `SimTruth` from after this call; those that were already on their way are dropped."""
        try:
            return [self._truths.get(timeout=30) for _ in range(3)][-1]
        except queue.Empty:
            raise RanaError("nothing is published on sim/truth: is sim.launch.py running?") from None

    def tour(self, progress: Callable[[float, float], None]) -> None:
        """Record a drive through the whole scene."""
        self._client.record(True)
        self._client.call(Trigger, "sim/tour")
        while (done := self.truth().tour_done) < 1:
            progress(done, 1)
        self._client.record(False)

    def photo(self) -> tuple[bytes, float]:
        """A JPEG from a random pose, and the true distance to it."""
        answer = self._client.call(SimPhoto, "sim/photo")
        return bytes(answer.photo.data), answer.distance_m
