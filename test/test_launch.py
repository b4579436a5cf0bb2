"""The launch files under the real `ros2 launch`, where a ROS 2 install provides it."""

import shutil
import signal
import subprocess

import pytest
from conftest import HOUSE

from rana_ros.core.values import Outcome
from rana_ros.nodes.client import Client
from sim_bridge.client import SimClient

pytest.importorskip("launch_ros", reason="the ROS 2 wheels have no launch_ros")


def test_sim_launch_runs_a_mission(toured, tmp_path):
    store = shutil.copytree(toured[0].library.store.folder, tmp_path / "store")
    command = [
        "ros2",
        "launch",
        "rana_ros",
        "sim.launch.py",
        f"store:={store}",
        f"scene:={HOUSE}",
        "speed:=3",
        "namespace:=one",
    ]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as launched:
        try:
            with Client("one", timeout_s=60) as client:
                bridge = SimClient(client)
                assert client.go(bridge.photo()[0]).outcome is Outcome.ARRIVED
                assert bridge.truth().goal_m < 1
        finally:
            launched.send_signal(signal.SIGINT)
