"""Running a node as a process. This module imports without ROS, so that it can say what is missing."""

import importlib
import importlib.util
import signal
import sys
import threading

from rana_ros.core.errors import RanaError


def require_ros() -> None:
    if not importlib.util.find_spec("rclpy"):
        raise RanaError("ROS 2 is not available: source its setup file, or run `make setup`")
    # Inside a checkout, the folder of definitions would pass for the built package.
    built = importlib.util.find_spec("rana_interfaces")
    if not built or not built.origin:
        raise RanaError(
            "rana_interfaces is not built: run `make setup`, or give colcon `--base-paths . rana_interfaces`"
        )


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

        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node, executor = importlib.import_module(module).Node(), SingleThreadedExecutor()
        executor.add_node(node)
        try:
            while not stop.is_set():
                executor.spin_once(timeout_sec=0.1)
        finally:
            node.close()
            for _ in range(10):  # Lets a last result reach its client.
                executor.spin_once(timeout_sec=0.02)
            node.destroy_node()
            rclpy.shutdown()
    except RanaError as error:
        sys.exit(f"{module.rpartition('.')[2]}: {error}")


if __name__ == "__main__":
    start(sys.argv[1])
