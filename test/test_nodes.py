"""The nodes as separate processes on real DDS."""

import queue
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from conftest import HOUSE
from geometry_msgs.msg import Twist
from rana_interfaces import srv

from rana_ros.camera.images import to_jpeg
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import length
from rana_ros.core.settings import ContextSettings
from rana_ros.core.values import Outcome
from rana_ros.nodes.client import Client
from rana_ros.nodes.convert import photo_message
from rana_ros.nodes.remote import RemoteRetrieval
from rana_ros.store.store import Store
from sim_bridge.client import SimClient
from sim_bridge.processes import Nodes
from sim_bridge.simulators.robots import ROBOTS


class Robot:
    def __init__(self, nodes, client, store):
        self.nodes, self.client, self.store, self.bridge = nodes, client, store, SimClient(client)
        self.commands, self._pool = queue.Queue(), ThreadPoolExecutor(2)
        client.node.create_subscription(Twist, "cmd_vel", lambda m: self.commands.put((m.linear.x, m.angular.z)), 100)

    def set_off(self):
        """Start a mission, and return once the robot moves."""
        while not self.commands.empty():
            self.commands.get()
        result = self._pool.submit(self.client.go, self.bridge.photo()[0])
        while not any(self.commands.get(timeout=60)):
            pass
        return result

    def last_command(self):
        """Waits for the topic to go quiet."""
        last = None
        try:
            while True:
                last = self.commands.get(timeout=1)
        except queue.Empty:
            return last


@contextmanager
def running(folder, store, namespace, **more):
    with Nodes(folder / "logs", namespace) as nodes, Client(namespace, timeout_s=30) as client:
        nodes.start("habitat_bridge", {"scene": HOUSE, "speed": 3.0})
        for name in ("ingest", "retrieval", "policy"):
            nodes.start(name, {"use_sim_time": True, "store": str(store), **ROBOTS["paper"].settings(), **more})
        nodes.wait_until_up(client)
        yield Robot(nodes, client, store)


@pytest.fixture
def store(toured, tmp_path):
    return shutil.copytree(toured[0].library.store.folder, tmp_path / "store")


@pytest.fixture
def robot(store, tmp_path):
    with running(tmp_path, store, "one") as started:
        yield started


def test_the_demo_tours_arrives_and_reports(rana, tmp_path):
    result = rana("demo", "--scene", HOUSE, "--goals", 1, "--out", tmp_path)
    assert result.returncode == 0, result.stderr
    outcome = result.stdout.splitlines()[-2]
    assert outcome.startswith("Goal 1: arrived")
    assert float(outcome.split()[-2]) < 1
    page = (tmp_path / "report.html").read_text("utf-8")
    assert 'class="outcome arrived"' in page
    assert "linked context at the start" in page


def test_rana_go_drives_to_a_photo_in_its_own_namespace(rana, robot, tmp_path):
    views = Store(robot.store).count()
    assert rana("sim", "photo", tmp_path / "goal.jpg", "--namespace", "one").returncode == 0
    result = rana("go", "--photo", tmp_path / "goal.jpg", "--namespace", "one")
    assert (result.returncode, result.stdout.split()[0]) == (0, "arrived")
    assert robot.bridge.truth().goal_m < 1
    assert robot.last_command() == (0, 0)
    assert [mission.outcome for mission in Store(robot.store).missions()] == [Outcome.ARRIVED]
    assert Store(robot.store).count() == views, "nothing is recorded until recording is turned on"
    assert "no robot serves /two/navigate" in rana("go", "--photo", tmp_path / "goal.jpg", "--namespace", "two").stderr


def test_a_new_goal_replaces_the_old_and_stop_cancels(robot):
    first, second = robot.set_off(), robot.set_off()
    assert (first.result(30).outcome, first.result().reason) == (Outcome.CANCELLED, "a new goal replaced this one")
    assert robot.client.stop()
    assert second.result(30).outcome is Outcome.CANCELLED
    assert robot.last_command() == (0, 0)
    assert not robot.client.stop()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_robot_before_the_node_ends(robot, number):
    mission, policy = robot.set_off(), robot.nodes.processes["policy"]
    policy.send_signal(number)
    assert mission.result(30).outcome is Outcome.CANCELLED
    assert policy.wait(30) == 0
    assert robot.last_command() == (0, 0)


def test_a_dead_retrieval_node_ends_the_mission(robot):
    mission = robot.set_off()
    robot.nodes.processes["retrieval"].kill()
    assert mission.result(60).outcome is Outcome.LOST
    assert "retrieval/" in mission.result().reason
    assert robot.last_command() == (0, 0)


def test_silent_sensors_end_the_mission(store, tmp_path):
    with running(
        tmp_path, store, "one", use_sim_time=False, **{"robot.speed_mps": 0.2, "robot.turn_rps": 0.5}
    ) as robot:
        mission = robot.set_off()
        robot.nodes.processes["habitat_bridge"].kill()
        assert mission.result(30).outcome is Outcome.SENSOR_STALE
        assert robot.last_command() == (0, 0)


def test_a_bad_photo_and_an_empty_store_are_named_without_moving(tmp_path):
    with running(tmp_path, tmp_path / "store", "one") as robot:
        before = robot.bridge.truth()
        assert "cannot read the goal photo" in robot.client.go(b"not a picture").reason
        result = robot.client.go(robot.bridge.photo()[0])
        assert result.outcome is Outcome.GOAL_NOT_FOUND
        assert "is empty" in result.reason
        after = robot.bridge.truth()
        assert (after.x, after.y, after.yaw) == (before.x, before.y, before.yaw)


def test_an_official_checkpoint_is_exported_and_drives_from_the_policy_node(rana, debit_file, store, tmp_path):
    result = rana("export", debit_file, "--out", tmp_path / "agent", "--context", "dynamic")
    assert "non-commercial" in result.stdout
    with running(tmp_path, store, "one", **{"models.agent": str(tmp_path / "agent"), "mission.max_steps": 20}) as robot:
        before = robot.bridge.truth()
        result = robot.client.go(robot.bridge.photo()[0])
        after = robot.bridge.truth()
    assert (result.outcome, result.steps) == (Outcome.TIMED_OUT, 20)
    assert np.hypot(after.x - before.x, after.y - before.y) > 0.2
    (mission,) = Store(store).missions()
    assert (mission.context_kind, len(mission.context)) == ("dynamic", 8)


def test_retrieval_over_ros_answers_as_it_does_in_process(robot, toured, simulator, vision):
    local, remote = toured[0], RemoteRetrieval(robot.client.node, vision.checksum)
    while remote.starting():
        time.sleep(0.2)
    view = local.library.views[40]
    photo = simulator.photo(toured[1].poses[view.id])
    features = vision.encode(photo, view.camera)
    ours, theirs = (one.locate(features, 4, None)[0] for one in (local, remote))
    assert ours.place.view == theirs.place.view
    assert length(np.subtract(ours.place.offset, theirs.place.offset)) < 0.05
    for kind in ("static", "dynamic"):
        question = ContextSettings(kind=kind), local.library.features(200).descriptor, features.descriptor, []
        assert remote.context(*question) == local.context(*question)
    assert (
        robot.client.call(srv.Search, "retrieval/search", photo=photo_message(to_jpeg(photo))).matches[0].view
        == view.id
    )
    np.testing.assert_array_equal(remote.picture(view.id).image, local.picture(view.id).image)
    np.testing.assert_array_equal(remote.picture(view.id).features.patches, local.picture(view.id).features.patches)
    with pytest.raises(RanaError, match="no view 'absent'"):
        remote.picture("absent")
    with pytest.raises(RanaError, match="different models"):
        RemoteRetrieval(robot.client.node, "other").locate(features, 4, None)
    with pytest.raises(RanaError, match="reshape"):
        robot.client.call(srv.Context, "retrieval/context", settings="{}")


def test_an_unknown_parameter_stops_a_node_with_one_line(tmp_path):
    with Nodes(tmp_path) as nodes:
        nodes.start("policy", {"store": str(tmp_path / "store"), "robot.radius": 0.2})
        assert nodes.processes["policy"].wait(60) == 1
    assert (
        tmp_path / "policy.log"
    ).read_text() == "policy: unknown setting 'robot.radius': did you mean robot.radius_m?\n"
    assert not (tmp_path / "store").exists()
