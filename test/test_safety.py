"""Faults, over real DDS and in real time. `pytest -s` prints how soon each stop came."""

import os
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import until
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from robots import EPISODE, running
from sensor_msgs.msg import Joy
from std_msgs.msg import Bool

from rana_ros.core.errors import RanaError
from rana_ros.core.values import Outcome
from rana_ros.nodes.base import LATCHED
from rana_ros.nodes.hazards import CREATE3

STOP_S = 0.5
BUSY_MACHINE_S = 0.25
PHYSICAL = {"use_sim_time": False, "robot.speed_mps": 0.3}
"""The bridge's stamps start from zero, so the robot's clock is decades behind the nodes'."""


@pytest.fixture(scope="module")
def robot(toured, tmp_path_factory):
    bridge = {"speed": 1.0, "lidar": True, "stamped": True, "reliable": True}
    with running(tmp_path_factory.mktemp("robot"), toured, "safe", bridge, **PHYSICAL) as started:
        yield started


def assert_stops(robot, name, fault):
    fault()
    began_s = time.monotonic()
    stopped_s, *command = robot.quiet()
    print(f"\n{name}: zero after {stopped_s - began_s:.2f} s")
    assert command == [0, 0]
    assert stopped_s - began_s < STOP_S + BUSY_MACHINE_S


def change_state(robot, node, transition):
    assert robot.client.call(ChangeState, f"{node}/change_state", transition=Transition(id=transition)).success


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (
            "camera_off",
            "camera/image_raw as sensor_msgs/msg/Image, from habitat_bridge (sensor_msgs/msg/Image, RELIABLE",
        ),
        ("camera_frozen", "repeats one picture"),
        ("camera_garbled", "bytes, which is not"),
        ("odom_off", "nothing new on /safe/odom"),
        ("lidar_off", "nothing new on /safe/scan"),
        ("link_off", "nothing new on /safe/"),
    ],
)
def test_a_failed_sensor_stops_the_robot_and_is_named(robot, fault, cause):
    task = robot.set_off()
    try:
        assert_stops(robot, fault, lambda: robot.bridge.event(fault))
        count, before = len(robot.commands), robot.bridge.truth()
        result, after = task.result(), robot.bridge.truth()
    finally:
        robot.bridge.event(fault, 0)
    assert result.outcome is Outcome.SENSOR_STALE
    assert cause in result.reason
    assert (len(robot.commands), after.x, after.y) == (count, before.x, before.y)


def test_a_new_goal_replaces_the_old_and_stop_cancels(robot):
    first, second = robot.set_off(), robot.set_off()
    assert (first.result().outcome, first.result().reason) == (Outcome.CANCELLED, "a new goal replaced this one")
    assert_stops(robot, "cancel", robot.client.stop)
    assert second.result().outcome is Outcome.CANCELLED
    assert not robot.client.stop()


@pytest.mark.parametrize(
    ("topic", "cause"), [("bumper", "bumper"), ("cliff", "drop"), ("e_stop", "emergency"), ("docked", "undock")]
)
def test_a_hazard_ends_the_mission_for_good_and_refuses_the_next(robot, topic, cause):
    flag = robot.client.node.create_publisher(Bool, topic, 10)
    task = robot.set_off()
    assert_stops(robot, topic, lambda: flag.publish(Bool(data=True)))
    count, refused = len(robot.commands), robot.client.go(robot.bridge.photo()[0])
    flag.publish(Bool(data=False))
    time.sleep(0.5)
    for result in (task.result(), refused):
        assert result.outcome is Outcome.BLOCKED
        assert cause in result.reason
    assert len(robot.commands) == count


def test_an_e_stop_that_was_latched_earlier_counts(toured, tmp_path):
    with running(tmp_path, toured, "latched", nodes=[], **PHYSICAL) as robot:
        flag = robot.client.node.create_publisher(Bool, "e_stop", LATCHED)
        flag.publish(Bool(data=True))
        for name in ("retrieval", "policy"):
            robot.nodes.start(name, robot.settings)
        robot.nodes.wait_until_up(robot.client)
        assert "emergency" in robot.client.go(robot.bridge.photo()[0]).reason
        assert not robot.commands


def test_the_joystick_takes_over_but_not_by_lying_idle(robot):
    joy = robot.client.node.create_publisher(Joy, "joy", 10)
    task = robot.set_off()
    for _ in range(3):
        joy.publish(Joy(axes=[0.05, 0.0, 1.0, 0.0, 0.0, 1.0], buttons=[0] * 8))
        assert not task.done(0.1)
    assert_stops(robot, "joystick", lambda: joy.publish(Joy(axes=[0.0, 0.8, 1.0, 0.0, 0.0, 1.0], buttons=[0] * 8)))
    assert (task.result().outcome, task.result().reason) == (Outcome.CANCELLED, "the joystick was used")


def test_a_node_that_is_not_active_neither_drives_nor_records(robot):
    task = robot.set_off()
    assert_stops(robot, "deactivate", lambda: change_state(robot, "policy", Transition.TRANSITION_DEACTIVATE))
    assert task.result().outcome is Outcome.CANCELLED
    assert "not active" in robot.client.go(robot.bridge.photo()[0]).reason
    change_state(robot, "policy", Transition.TRANSITION_ACTIVATE)
    change_state(robot, "ingest", Transition.TRANSITION_DEACTIVATE)
    with pytest.raises(RanaError, match="not active"):
        robot.client.record(True)
    robot.set_off().cancel()


def test_it_drives_without_stopping_and_within_its_limits(robot):
    task = robot.set_off()
    until(lambda: robot.bridge.truth().goal_m < robot.distance_m - 1.5)
    _, forward, turn = np.array(robot.commands).T
    task.cancel()
    assert forward.min() >= 0
    assert 0.29 < forward.max() <= robot.settings["robot.speed_mps"]
    assert np.abs(turn).max() <= robot.settings["robot.turn_rps"]
    assert ((forward == 0) & (turn == 0))[np.argmax(forward > 0) :].sum() <= 1, "a busy machine may cause one stop"


def test_a_dead_retrieval_node_stops_the_robot_and_a_new_one_is_picked_up(robot):
    task = robot.set_off()
    assert_stops(robot, "retrieval killed", robot.nodes.processes["retrieval"].kill)
    robot.restart("retrieval")
    assert task.result().outcome is Outcome.LOST
    assert "retrieval/" in task.result().reason
    robot.set_off().cancel()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_robot_before_the_node_ends(robot, number):
    task, policy = robot.set_off(), robot.nodes.processes["policy"]
    assert_stops(robot, number.name, lambda: policy.send_signal(number))
    assert task.result().outcome is Outcome.CANCELLED
    assert policy.wait(30) == 0
    robot.restart("policy")


def test_hung_inference_stops_the_robot_and_the_node_can_still_end(toured, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    with running(tmp_path, toured, "hung", {"speed": 1.0}, module="hanging_policy", **PHYSICAL) as robot:
        task, policy = robot.set_off(), robot.nodes.processes["policy"]
        assert_stops(robot, "inference hung", lambda: policy.send_signal(signal.SIGUSR1))
        assert "inference has hung" in task.result().reason
        policy.terminate()
        assert policy.wait(10) == 0


@pytest.mark.parametrize(
    ("bridge", "settings", "cause"),
    [
        ({}, {"robot.radius_m": None, "camera.height_m": None}, "set robot.radius_m and camera.height_m"),
        ({}, {"robot.stamped_cmd_vel": True}, "is taken as Twist: see robot.stamped_cmd_vel"),
        ({"compressed": True}, {}, "set camera.compressed"),
        ({"compressed": True, "camera_delay_s": 1.5}, {"camera.compressed": True}, "1.5 s behind odometry"),
    ],
)
def test_a_robot_that_is_not_ready_says_why_and_stays(tmp_path, bridge, settings, cause):
    with running(tmp_path, None, "unready", bridge, nodes=["policy"], **settings) as robot:
        assert cause in robot.client.go(robot.bridge.photo()[0]).reason
        assert not robot.commands


def test_paused_time_pauses_the_mission(toured, tmp_path):
    with running(tmp_path, toured, "paused", {"compressed": True}, **{"camera.compressed": True}) as robot:
        robot.bridge.photo(EPISODE)
        start, spots = robot.bridge.truth(), toured[1].spots
        # To a stored view, since a photo may send the robot round its look-alikes for minutes.
        view = min(spots, key=lambda view: abs(np.hypot(spots[view].x - start.x, spots[view].y - start.y) - 3))
        task = robot.set_off(view)
        change_state(robot, "habitat_bridge", Transition.TRANSITION_DEACTIVATE)
        assert not task.done(4)
        change_state(robot, "habitat_bridge", Transition.TRANSITION_ACTIVATE)
        robot.bridge.event("odom_reset")
        assert task.result().outcome is Outcome.ARRIVED
        end = robot.bridge.truth()
        assert np.hypot(spots[view].x - end.x, spots[view].y - end.y) < 1


def test_a_person_in_the_way_is_not_touched_and_another_robot_stays_put(robot, toured, tmp_path):
    bridge = {"camera_delay_s": 0.2, "camera_drop": 0.1, "slip": 0.05, "speed": 1.0}
    with running(tmp_path, toured, "other", bridge) as other:
        robot.commands.clear()
        task = other.set_off()
        other.bridge.event("person_stands", 6)
        assert task.result().outcome is Outcome.ARRIVED
        truth = other.bridge.truth()
    assert (truth.goal_m < 1, truth.person_contacts) == (True, 0)
    assert not robot.commands


def test_a_create_3_stops_for_all_but_nearness_and_its_backup_limit():
    def hazard(*kinds):
        return CREATE3["hazard_detection"][1](SimpleNamespace(detections=[SimpleNamespace(type=one) for one in kinds]))

    assert [bool(hazard(5, kind)) for kind in range(6)] == [False, True, True, True, True, False]
    assert "docked" in CREATE3["dock_status"][1](SimpleNamespace(is_docked=True))
    assert "emergency" in CREATE3["wheel_status"][1](SimpleNamespace(wheels_enabled=False))
