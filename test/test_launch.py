"""The launch files under the real `ros2 launch`, where a ROS 2 install provides it."""

import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest
from conftest import HOUSE, until

from rana_ros.core.values import Outcome
from rana_ros.nodes.client import Client
from sim_bridge.client import SimClient

pytest.importorskip("launch_ros", reason="the ROS 2 wheels have no launch_ros")


@contextmanager
def launched(file, *arguments):
    command = ["ros2", "launch", "rana_ros", file, f"scene:={HOUSE}", "speed:=2", *arguments]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.send_signal(signal.SIGINT)


def arrives(client):
    bridge = SimClient(client)
    return client.go(bridge.photo()[0]).outcome is Outcome.ARRIVED and bridge.truth().goal_m < 1


@pytest.mark.parametrize("sim", ["embedded", "habitat"])
def test_sim_launch_runs_a_mission(request, toured, tmp_path, sim):
    store = shutil.copytree(toured[0].library.store.folder, tmp_path / "store")
    sim = request.getfixturevalue("habitat") if sim == "habitat" else sim
    with launched("sim.launch.py", f"store:={store}", "namespace:=one", f"sim:={sim}"), Client("one", 60) as client:
        assert arrives(client)


def test_fleet_launch_sends_one_robot_where_only_another_has_been(server, toured, tmp_path):
    library = toured[0].library
    shutil.copytree(library.store.folder, tmp_path / "robot1")
    with (
        launched("fleet.launch.py", f"fleet:={server.add_site('launch')}", f"stores:={tmp_path}"),
        Client("robot2", 60) as client,
    ):
        until(lambda: client.status()[1] == len(library.views), 180)
        assert arrives(client)
