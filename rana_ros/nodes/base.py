"""What the nodes share: parameters that are validated settings, and calls from a thread that does not spin."""

import threading
from typing import Any

import rclpy.node

from rana_ros.core.errors import RanaError
from rana_ros.core.settings import make_settings
from rana_ros.store.store import Store


class BaseNode(rclpy.node.Node):
    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        given = self.get_parameters_by_prefix("").items()
        self.values = {
            key: p.value for key, p in given if key not in ("use_sim_time", "start_type_description_service")
        }

    def close(self) -> None:
        """Called once before the process ends, while publishing still works."""


class StoreNode(BaseNode):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.settings = make_settings(self.values)

    def open_store(self) -> Store:
        if self.settings.store is None:
            raise RanaError("set the parameter `store` to the store's folder")
        return Store(self.settings.store, create=True)


def wait(future: Any, timeout_s: float, what: str) -> Any:
    """The result of a future that another thread's executor completes."""
    done = threading.Event()
    future.add_done_callback(lambda _: done.set())
    if not done.wait(timeout_s):
        raise RanaError(f"{what} did not answer within {timeout_s:.0f} s")
    return future.result()


def call(client: Any, request: Any, timeout_s: float = 20.0) -> Any:
    """A service's answer. Its `error`, if it has one, is raised."""
    if not client.wait_for_service(timeout_s):
        raise RanaError(f"nothing serves {client.srv_name}: is the robot's launch file running?")
    response = wait(client.call_async(request), timeout_s, client.srv_name)
    if getattr(response, "error", ""):
        raise RanaError(response.error)
    return response
