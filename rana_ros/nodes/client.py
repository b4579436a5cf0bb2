"""Talking to a running robot from a plain program."""

import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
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

from rana_ros.camera.images import read_photo, to_jpeg
from rana_ros.core.errors import RanaError
from rana_ros.core.settings import CameraSettings
from rana_ros.core.values import Outcome
from rana_ros.nodes.base import PREVIEW_PATIENCE_S, call, wait
from rana_ros.nodes.convert import photo_message

_CANCEL = "navigate/_action/cancel_goal"
_PREVIEW_S = PREVIEW_PATIENCE_S + 20
"""Once the robot has found a thing, it may still have to load the detector."""
_SERVICES = {
    "record": SetBool,
    "retrieval/status": srv.Status,
    "places": srv.Places,
    "preview": srv.Preview,
    _CANCEL: CancelGoal,
}


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    reason: str
    steps: int
    travelled_m: float


def goal_fields(
    photo: bytes | str | Path | None = None,
    hfov_deg: float | None = None,
    place: str = "",
    view: str = "",
    object: str = "",
    instance: bool = False,
    say: str = "",
) -> dict[str, Any]:
    """A photo is a file's name or its bytes. A file is read here, and sent small."""
    hfov_deg = CameraSettings().with_hfov(hfov_deg).hfov_deg
    if isinstance(photo, str | Path):
        read = read_photo(Path(photo))
        photo, hfov_deg = to_jpeg(read.image, quality=97), hfov_deg or read.hfov_deg
    return {
        "photo": photo_message(photo or b""),
        "hfov_deg": float(hfov_deg or 0),
        "place": place,
        "view": view,
        "object": object,
        "instance": instance,
        "say": say,
    }


class Task:
    """A mission under way. `feedback` is the newest `Navigate.Feedback`, or None."""

    def __init__(self, node: Any, action: Any, goal: Any, timeout_s: float, on_progress: Callable[[Any], None]) -> None:
        self._executor, self._name = node.executor, (name := node.resolve_topic_name("navigate"))
        self._action, self._timeout_s, self._done = action, timeout_s, threading.Event()
        self.feedback: Any = None

        def take(message: Any) -> None:
            self.feedback = message.feedback
            on_progress(message.feedback)

        if not action.wait_for_server(timeout_s):
            raise RanaError(f"no robot serves {name}: is its launch file running, in this namespace and ROS_DOMAIN_ID?")
        self._handle = wait(self._send(action.send_goal_async, goal, take), timeout_s, name)
        self._result = self._send(self._handle.get_result_async)
        self._result.add_done_callback(lambda _: self._done.set())

    def _send(self, request: Callable[..., Any], *arguments: Any) -> Any:
        """From the thread that spins: rclpy notes a request only after sending it, and drops an earlier answer."""
        return wait(self._executor.create_task(request, *arguments), self._timeout_s, self._name)

    def done(self, within_s: float = 0.0) -> bool:
        if not self._done.wait(within_s) and not self._action.wait_for_server(self._timeout_s):
            raise RanaError(f"{self._name} went away during the mission")
        return self._done.is_set()

    def cancel(self) -> None:
        """Returns once the robot has taken the request."""
        if not self._done.is_set():
            wait(self._send(self._handle.cancel_goal_async), self._timeout_s, self._name)

    def result(self) -> Result:
        """Waits for the end."""
        while not self.done(0.5):
            pass
        result = self._result.result().result
        outcome = next(one for one in Outcome if getattr(Navigate.Result, one.name) == result.outcome)
        return Result(outcome, result.reason, result.steps, result.travelled_m)


class Client:
    """Use it in a `with` block, whose end cancels a mission that it started. It has a ROS context and a thread."""

    def __init__(self, namespace: str = "", timeout_s: float = 10.0) -> None:
        self._timeout_s, self._context = timeout_s, rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        try:
            self.node = rclpy.create_node(f"rana_{uuid.uuid4().hex[:8]}", namespace=namespace, context=self._context)
        except InvalidNamespaceException:
            raise RanaError(f"{namespace!r} is not a ROS namespace") from None
        self._navigate = ActionClient(self.node, Navigate, "navigate")
        self._clients: dict[str, Any] = {}
        for name, kind in _SERVICES.items():
            self.connect(kind, name)
        self._task: Task | None = None
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._closing, self._spinner = threading.Event(), threading.Thread(target=self._spin, daemon=True)
        self._spinner.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        try:
            if self._task and self._navigate.server_is_ready():
                self._task.cancel()
        finally:
            self._closing.set()
            self._spinner.join()
            self._navigate.destroy()
            self.node.destroy_node()
            self._context.shutdown()

    def _spin(self) -> None:
        while not self._closing.is_set():
            self._executor.spin_once(timeout_sec=0.1)
        self._executor.shutdown()

    def connect(self, kind: Any, name: str) -> Any:
        """Best done well before the first call: a server that has yet to find its caller drops the answer."""
        if name not in self._clients:
            self._clients[name] = self.node.create_client(kind, name)
        return self._clients[name]

    def call(self, kind: Any, name: str, /, **request: Any) -> Any:
        return call(self.connect(kind, name), kind.Request(**request), self._timeout_s)

    def record(self, on: bool) -> None:
        answer = self.call(SetBool, "record", data=on)
        if not answer.success:
            raise RanaError(answer.message)

    def status(self) -> tuple[int, int]:
        """The store's views, and how many of them are in the layout."""
        answer = self.call(srv.Status, "retrieval/status")
        return answer.views, answer.laid_out

    def places(self, add: str = "", view: str = "", remove: str = "") -> dict[str, str]:
        """Each name's view, after any change. With no `view`, the place added is where the robot stands."""
        answer = self.call(srv.Places, "places", add=add, view=view, remove=remove)
        return dict(zip(answer.names, answer.views, strict=True))

    def stop(self) -> bool:
        """Cancel the mission, whoever sent it. False if there was none."""
        return bool(self.call(CancelGoal, _CANCEL).goals_canceling)

    def preview(self, photo: bytes | str | Path | None = None, hfov_deg: float | None = None, **goal: Any) -> Any:
        """A `Preview` response."""
        request = srv.Preview.Request(**goal_fields(photo, hfov_deg, **goal))
        return call(self._clients["preview"], request, self._timeout_s, _PREVIEW_S)

    def start(
        self,
        photo: bytes | str | Path | None = None,
        hfov_deg: float | None = None,
        on_progress: Callable[[Any], None] = lambda _: None,
        **goal: Any,
    ) -> Task:
        """Set off to a `photo` (of a thing, with `instance`), an `object`, a `place`, a `view`, or what you `say`."""
        request = Navigate.Goal(**goal_fields(photo, hfov_deg, **goal))
        try:
            self._task = Task(self.node, self._navigate, request, self._timeout_s, on_progress)
        except (KeyboardInterrupt, RanaError):
            if self._navigate.server_is_ready():  # The goal may have been taken, and nobody would be watching.
                self.stop()
            raise
        return self._task

    def go(self, *arguments: Any, **goal: Any) -> Result:
        """As `start`, and wait for the result. Ctrl-C cancels the mission."""
        task = self.start(*arguments, **goal)
        try:
            return task.result()
        except KeyboardInterrupt:
            task.cancel()
            return task.result()
