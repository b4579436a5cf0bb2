"""Talking to a running robot from a plain program."""

import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from types import TracebackType
from typing import Any

import rclpy
from action_msgs.srv import CancelGoal
from rana_interfaces import srv
from rana_interfaces.action import Navigate
from rclpy.action import ActionClient
from rclpy.exceptions import InvalidNamespaceException
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import SetBool
from typing_extensions import Self

from rana_ros.core.errors import RanaError
from rana_ros.core.values import Outcome
from rana_ros.nodes.base import call, wait
from rana_ros.nodes.convert import photo_message


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    reason: str
    steps: int
    travelled_m: float


class Client:
    """Use it in a `with` block. It has a ROS context and a spinning thread of its own."""

    def __init__(self, namespace: str = "", timeout_s: float = 10.0) -> None:
        self._timeout_s, self._context = timeout_s, rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        try:
            self.node = rclpy.create_node(f"rana_{uuid.uuid4().hex[:8]}", namespace=namespace, context=self._context)
        except InvalidNamespaceException:
            raise RanaError(f"{namespace!r} is not a ROS namespace") from None
        self._navigate = ActionClient(self.node, Navigate, "navigate")
        self._clients: dict[str, Any] = {}
        self._closing, self._spinner = threading.Event(), threading.Thread(target=self._spin, daemon=True)
        self._spinner.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._closing.set()
        self._spinner.join()
        self._navigate.destroy()
        self.node.destroy_node()
        self._context.shutdown()

    def _spin(self) -> None:
        executor = SingleThreadedExecutor(context=self._context)
        executor.add_node(self.node)
        while not self._closing.is_set():
            executor.spin_once(timeout_sec=0.1)
        executor.shutdown()

    def call(self, kind: Any, name: str, **request: Any) -> Any:
        if name not in self._clients:
            self._clients[name] = self.node.create_client(kind, name)
        return call(self._clients[name], kind.Request(**request), self._timeout_s)

    def record(self, on: bool) -> None:
        self.call(SetBool, "record", data=on)

    def status(self) -> tuple[int, int]:
        """The store's views, and how many of them are in the layout."""
        answer = self.call(srv.Status, "retrieval/status")
        return answer.views, answer.laid_out

    def stop(self) -> bool:
        """Cancel the mission, whoever sent it. False if there was none."""
        return bool(self.call(CancelGoal, "navigate/_action/cancel_goal").goals_canceling)

    def go(
        self, photo: bytes, hfov_deg: float | None = None, on_progress: Callable[[Any], None] = lambda _: None
    ) -> Result:
        """Drive to a photo and wait for the result. Ctrl-C cancels the mission."""
        name = self.node.resolve_topic_name("navigate")
        if not self._navigate.wait_for_server(self._timeout_s):
            raise RanaError(f"no robot serves {name}: is its launch file running, in this namespace and ROS_DOMAIN_ID?")
        goal, done = Navigate.Goal(photo=photo_message(photo), hfov_deg=float(hfov_deg or 0)), threading.Event()
        sent = self._navigate.send_goal_async(goal, lambda message: on_progress(message.feedback))
        try:
            future = wait(sent, self._timeout_s, name).get_result_async()
            future.add_done_callback(lambda _: done.set())
            while not done.wait(0.5):
                if not self._navigate.wait_for_server(self._timeout_s):
                    raise RanaError(f"{name} went away during the mission")
        except KeyboardInterrupt:
            handle = wait(sent, self._timeout_s, name)
            handle.cancel_goal_async()
            future = handle.get_result_async()
        result = wait(future, self._timeout_s, name).result
        outcome = next(one for one in Outcome if getattr(Navigate.Result, one.name) == result.outcome)
        return Result(outcome, result.reason, result.steps, result.travelled_m)
