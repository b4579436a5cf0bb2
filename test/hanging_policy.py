"""The policy node, whose inference never returns once it has been sent SIGUSR1."""

import signal
import threading

from rana_ros.nodes.policy import Node  # noqa: F401
from rana_ros.perception.runtime import Network


def hang(*_):
    Network.__call__ = lambda *_, **__: threading.Event().wait()


signal.signal(signal.SIGUSR1, hang)
