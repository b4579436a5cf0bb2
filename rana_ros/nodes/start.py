"""Running a node as a process. This module imports without ROS, so that it can say what is missing."""

import importlib
import importlib.util
import os
import signal
import sys
import threading
import time
from typing import Any

from rana_ros.core.errors import RanaError

_LAST_WORK_S = 3.0


def require_ros() -> None:
    if not importlib.util.find_spec("rclpy"):
        raise RanaError("ROS 2 is not available: source its setup file, or run `make setup`")
    # Inside a checkout, the folder of definitions would pass for the built package.
    built = importlib.util.find_spec("rana_interfaces")
    if not built or not built.origin:
        raise RanaError(
            "rana_interfaces is not built: run `make setup`, or give colcon `--base-paths . rana_interfaces`"
        )


def _finish_workers(executor: Any) -> None:
    """Spin on, so that a last result reaches its client and workers get their answers. One that hangs is abandoned."""
    started_s = time.monotonic()
    while (spun_s := time.monotonic() - started_s) < 0.2 or threading.active_count() > 1:
        executor.spin_once(timeout_sec=0.02)
        if spun_s > _LAST_WORK_S:
            os._exit(int(sys.exc_info()[1] is not None))


def start(module: str) -> None:
    """Spin the module's `Node` until SIGINT or SIGTERM, and close it while it can still publish."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    try:
        require_ros()
        import rclpy
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.signals import SignalHandlerOptions

        try:
            rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        except RuntimeError as error:
            raise RanaError(f"ROS cannot read its arguments or parameter file: {error}") from None
        node, executor = importlib.import_module(module).Node(), SingleThreadedExecutor()
        executor.add_node(node)
        try:
            if node.autostart:
                node.trigger_configure()
                node.trigger_activate()
            while not stop.is_set():
                executor.spin_once(timeout_sec=0.1)
        finally:
            node.close()
            _finish_workers(executor)
            node.destroy_node()
            rclpy.shutdown()
    except RanaError as error:
        sys.exit(f"{module.rpartition('.')[2]}: {error}")


if __name__ == "__main__":
    start(sys.argv[1])
