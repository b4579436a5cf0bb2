"""A simulated robot behind the real nodes."""

import shutil
import time
from contextlib import contextmanager

from conftest import HOUSE, until
from geometry_msgs.msg import Twist, TwistStamped

from rana_ros.nodes.client import Client
from sim_bridge.client import SimClient
from sim_bridge.processes import Nodes
from sim_bridge.simulators.robots import ROBOTS

EPISODE = 0


class Robot:
    def __init__(self, nodes, client, store, settings, stamped):
        self.nodes, self.client, self.store, self.settings = nodes, client, store, settings
        self.bridge = SimClient(client)
        self.commands = self.bridge.watch_commands(TwistStamped if stamped else Twist)

    def set_off(self, view=None):
        """Start a mission from the same place as ever, and return once the robot moves."""
        photo, self.distance_m = self.bridge.photo(EPISODE)
        self.bridge.truth()
        self.commands.clear()
        task = self.client.start(view=view) if view else self.client.start(photo)
        until(lambda: task.done() or (self.commands and self.commands[-1][1] > 0.1))
        assert not task.done(), task.result()
        return task

    def quiet(self):
        """The last command, once the topic has been quiet for a while."""
        until(lambda: time.monotonic() - self.commands[-1][0] > 0.7)
        return self.commands[-1]

    def restart(self, name):
        self.nodes.processes[name].kill()
        self.nodes.processes[name].wait()
        self.nodes.start(name, self.settings)
        self.nodes.wait_until_up(self.client)
        time.sleep(1)  # The rest of its services are found a moment later.


@contextmanager
def running(
    folder, toured, namespace, bridge=None, nodes=("ingest", "retrieval", "policy"), module=None, wait=True, **more
):
    """`module` stands in for the policy node's. A setting of None is left unset."""
    store, bridge = folder / "store", {"scene": HOUSE, "speed": 2.0, **(bridge or {})}
    if toured:
        shutil.copytree(toured[0].library.store.folder, store)
    settings = {"use_sim_time": True, "store": str(store), "objects.index": False, **ROBOTS["paper"].settings(), **more}
    settings = {name: value for name, value in settings.items() if value is not None}
    with Nodes(folder / "logs", namespace) as started, Client(namespace, timeout_s=30) as client:
        started.start("habitat_bridge", bridge)
        for name in nodes:
            started.start(name, settings, module if name == "policy" else None)
        robot = Robot(started, client, store, settings, bridge.get("stamped"))
        if wait:
            started.wait_until_up(client)
        yield robot
