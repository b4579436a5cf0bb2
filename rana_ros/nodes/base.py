"""What the nodes share: validated settings, the lifecycle, diagnostics, and calls from a thread that does not spin."""

import threading
from collections.abc import Iterable
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from rana_ros.core.errors import RanaError
from rana_ros.core.settings import make_settings
from rana_ros.store.store import Store

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
PREVIEW_PATIENCE_S = 30.0
"""How long a dry run waits for a large store to be searched."""


def best_effort(depth: int) -> Any:
    """Such a subscriber hears both kinds of publisher."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


class Check(NamedTuple):
    name: str
    ok: bool
    text: str


class BaseNode(LifecycleNode):
    """A node loads all that it needs before it first spins, so that a bad setting ends it with one line."""

    autostart = True

    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        given = self.get_parameters_by_prefix("").items()
        self.values = {
            key: p.value for key, p in given if key not in ("use_sim_time", "start_type_description_service")
        }
        self.active = False
        self.steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_timer(1.0, self._diagnose, clock=self.steady)

    def on_activate(self, state: Any) -> Any:
        self.active = True
        return super().on_activate(state)

    def on_deactivate(self, state: Any) -> Any:
        self.active = False
        self.rest()
        return super().on_deactivate(state)

    def on_shutdown(self, state: Any) -> Any:
        self.active = False
        self.rest()
        return super().on_shutdown(state)

    def require_active(self) -> None:
        if not self.active:
            raise RanaError(f"{self.get_fully_qualified_name()} is not active: see `ros2 lifecycle`")

    def serve(self, kind: Any, name: str, answer: Any) -> None:
        """`answer` gives the response's fields. What it refuses goes in the field `error`."""

        def respond(request: Any, response: Any) -> Any:
            try:
                self.require_active()
                return kind.Response(**answer(request))
            except (RanaError, ValueError) as error:
                return kind.Response(error=" ".join(str(error).split()))

        self.create_service(kind, name, respond)

    def rest(self) -> None:
        """The node is no longer active."""

    def close(self) -> None:
        """Called once before the process ends, while publishing still works."""

    def checks(self) -> Iterable[Check]:
        return ()

    def _diagnose(self) -> None:
        if not self._diagnostics.get_subscription_count():
            return
        report, node = DiagnosticArray(), self.get_fully_qualified_name()
        report.header.stamp = self.get_clock().now().to_msg()
        for name, ok, text in (
            Check("lifecycle", self.active, "active" if self.active else "inactive"),
            *self.checks(),
        ):
            level = DiagnosticStatus.OK if ok else DiagnosticStatus.ERROR
            report.status.append(DiagnosticStatus(level=level, name=f"{node}: {name}", message=text, hardware_id=node))
        self._diagnostics.publish(report)


class StoreNode(BaseNode):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.settings = make_settings(self.values)
        self.autostart = self.settings.autostart

    def open_store(self) -> Store:
        if self.settings.store is None:
            raise RanaError("set the parameter `store` to the store's folder")
        return Store(self.settings.store, create=True)


def wait(future: Any, timeout_s: float, what: str) -> Any:
    """The result of a future that another thread's executor completes."""
    done = threading.Event()
    future.add_done_callback(lambda _: done.set())
    if not done.wait(timeout_s):
        future.cancel()
        raise RanaError(f"{what} did not answer within {timeout_s:.0f} s")
    return future.result()


def call(client: Any, request: Any, timeout_s: float = 20.0, work_s: float = 0.0) -> Any:
    """A service's answer, which may take `work_s` longer than finding it. Its `error`, if it has one, is raised."""
    if not client.wait_for_service(timeout_s):
        raise RanaError(f"nothing serves {client.srv_name}: is the robot's launch file running?")
    response = wait(client.call_async(request), timeout_s + work_s, client.srv_name)
    if getattr(response, "error", ""):
        raise RanaError(response.error)
    return response
