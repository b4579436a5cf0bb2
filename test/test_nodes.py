"""The nodes as separate processes on real DDS."""

import os
import pathlib
import resource
import signal
import subprocess
import sys
import time
from functools import partial

import numpy as np
import psutil
import pytest
import rclpy.action.client
import yaml
from conftest import HOUSE, ROOT, until
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from rana_interfaces import srv
from robots import running
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from rana_ros.camera.images import to_jpeg
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import length
from rana_ros.core.settings import ContextSettings
from rana_ros.core.values import Outcome
from rana_ros.nodes.convert import photo_message
from rana_ros.nodes.remote import RemoteRetrieval
from rana_ros.store.store import Store
from sim_bridge.benchmark.drill import drill
from sim_bridge.benchmark.things import true_things
from sim_bridge.processes import Nodes
from sim_bridge.simulators.buildings import load_scene
from sim_bridge.simulators.robots import ROBOTS


@pytest.fixture(scope="module")
def robot(detected, tmp_path_factory):
    settings = {"objects.index": True, "models.captioner": "/nonexistent"}
    with running(tmp_path_factory.mktemp("robot"), detected, "one", **settings) as started:
        yield started


def dry_run(rana, *goal):
    result = rana("go", *goal, "--dry-run", "--namespace", "one")
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.slow
def test_the_demo_tours_with_one_robot_arrives_with_another_and_reports(rana, server, tmp_path):
    result = rana(
        "demo", "--fleet", "--object", "stapler", "--say", "", "--scene", HOUSE, "--goals", 1, "--out", tmp_path
    )
    assert result.returncode == 0, result.stderr
    outcome, _, unknown_word = result.stdout.splitlines()[-4:-1]
    assert outcome.startswith("Goal 1: arrived")
    assert float(outcome.split()[-2]) < 1
    assert "outside the detector's vocabulary" in unknown_word
    page = (tmp_path / "report.html").read_text("utf-8")
    assert 'class="outcome arrived"' in page
    assert "linked context at the start" in page


def test_rana_go_finds_an_object_by_name(rana, robot):
    robot.bridge.photo(0)
    assert robot.client.go(object="giraffe").steps == 0
    assert dry_run(rana, "--object", "the telly").startswith("match:")


def test_rana_go_says_where_a_demand_leads(rana, robot):
    robot.bridge.photo(0)
    assert robot.client.go(say="take me to the airport").outcome is Outcome.GOAL_NOT_FOUND
    choice, match, *_ = dry_run(rana, "--say", "I want to put my feet up").splitlines()
    assert choice.startswith("going to: living room") and "couch" in choice and match.startswith("match:")


@pytest.mark.slow
def test_rana_go_drives_to_what_meets_a_demand(rana, robot):
    robot.bridge.photo(0)
    result = rana("go", "--say", "I want to put my feet up", "--namespace", "one")
    assert (result.returncode, "going to: living room" in result.stderr, "couch" in result.stderr) == (0, True, True)
    (sofa,) = [one for one in true_things(HOUSE, load_scene(HOUSE)) if one.category == "sofa"]
    truth = robot.bridge.truth()
    assert sofa.distances_m(np.array([truth.x, truth.y])) < 1.2


def test_rana_go_drives_to_a_photo_in_its_own_namespace(rana, robot, tmp_path):
    views = Store(robot.store).count()
    assert rana("sim", "photo", tmp_path / "goal.jpg", "--namespace", "one").returncode == 0
    (tmp_path / "goal.jpg").write_bytes(robot.bridge.photo(0)[0])  # A random one can take minutes to reach.
    result = rana("go", "--photo", tmp_path / "goal.jpg", "--namespace", "one")
    assert (result.returncode, result.stdout.split()[0]) == (0, "arrived")
    assert robot.bridge.truth().goal_m < 1
    assert robot.quiet()[1:] == (0, 0)
    assert Store(robot.store).missions()[-1].outcome is Outcome.ARRIVED
    assert Store(robot.store).count() == views, "nothing is recorded until recording is turned on"
    assert "no robot serves /two/navigate" in rana("go", "--photo", tmp_path / "goal.jpg", "--namespace", "two").stderr


def test_an_answer_that_outruns_the_caller_is_not_lost(robot, monkeypatch):
    """rclpy makes a request's future after it has sent the request, and a busy machine can stall in between."""
    future = rclpy.action.client.Future
    monkeypatch.setattr(rclpy.action.client, "Future", lambda: time.sleep(0.5) or future())
    assert robot.client.start(b"not a picture").done(10)


def test_a_bad_photo_and_an_empty_store_are_named_without_moving(tmp_path):
    with running(tmp_path, None, "empty") as robot:
        before = robot.bridge.truth()
        assert "cannot read the goal photo" in robot.client.go(b"not a picture").reason
        result = robot.client.go(robot.bridge.photo()[0])
        assert result.outcome is Outcome.GOAL_NOT_FOUND
        assert "is empty" in result.reason
        after = robot.bridge.truth()
        assert (after.x, after.y, after.yaw) == (before.x, before.y, before.yaw)


@pytest.mark.slow
def test_an_official_checkpoint_is_exported_and_drives_from_the_policy_node(rana, debit_file, toured, tmp_path):
    result = rana("export", debit_file, "--out", tmp_path / "agent", "--context", "dynamic")
    assert "non-commercial" in result.stdout
    with running(
        tmp_path, toured, "debit", **{"models.agent": str(tmp_path / "agent"), "mission.max_steps": 20}
    ) as robot:
        before = robot.bridge.truth()
        result = robot.client.go(robot.bridge.photo()[0])
        after = robot.bridge.truth()
    assert (result.outcome, result.steps) == (Outcome.TIMED_OUT, 20)
    assert np.hypot(after.x - before.x, after.y - before.y) > 0.2
    (mission,) = Store(robot.store).missions()
    assert (mission.context_kind, len(mission.context)) == ("dynamic", 8)


def test_retrieval_over_ros_answers_as_it_does_in_process(robot, toured, simulator, vision):
    local, remote = toured[0], RemoteRetrieval(robot.client.node, vision.checksum)
    while remote.starting():
        time.sleep(0.2)
    view = local.library.views[40]
    photo = simulator.photo(toured[1].spots[view.id])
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
    by_descriptor = robot.client.call(srv.Search, "retrieval/search", descriptor=features.descriptor.tolist())
    assert by_descriptor.matches[0].view == view.id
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


def test_a_place_is_named_previewed_and_driven_back_to(rana, robot):
    def run(*arguments):
        return rana(*arguments, "--namespace", "one")

    robot.bridge.photo(1)
    there = robot.bridge.truth()
    assert run("place", "add", "Bob's desk").returncode == 0
    assert "already" in run("place", "add", "bob's  DESK").stderr
    view, name = rana("place", "list", "--store", robot.store).stdout.strip().split("  ")
    assert name == "Bob's desk"
    robot.bridge.photo(2)
    robot.commands.clear()
    preview = run("go", "--view", view[:8], "--dry-run")
    assert f"from view {view}" in preview.stdout
    assert float(preview.stdout.partition("route: ")[2].split()[0]) > 1
    assert not robot.commands
    assert run("go", "--place", "bob's desk").returncode == 0
    here = robot.bridge.truth()
    assert np.hypot(here.x - there.x, here.y - there.y) < 0.7
    assert run("place", "remove", "bob's desk").returncode == 0
    unknown = run("go", "--place", "bob's desk")
    assert (unknown.returncode, "no place is called" in unknown.stdout) == (3, True)


def test_what_rviz_is_set_to_show_is_published(robot):
    kinds, heard = {"MarkerArray": MarkerArray, "Path": Path, "Pose": PoseStamped, "Image": Image}, {}
    rviz = yaml.safe_load((ROOT / "config" / "rana.rviz").read_text())["Visualization Manager"]
    for display in rviz["Displays"][1:]:
        kind = display["Class"].rpartition("/")[2]
        robot.client.node.create_subscription(
            kinds[kind], display["Topic"]["Value"], partial(heard.__setitem__, kind), 1
        )
    task = robot.set_off()
    until(lambda: len(heard) == len(kinds))
    task.cancel()
    frame, image = rviz["Global Options"]["Fixed Frame"], heard["Image"]
    assert heard["Path"].header.frame_id == heard["MarkerArray"].markers[-1].header.frame_id == frame
    views = np.array([(point.x, point.y) for point in heard["MarkerArray"].markers[2].points])
    route = np.array([(one.pose.position.x, one.pose.position.y) for one in heard["Path"].poses])
    assert length(route[:, None] - views).min(1).max() < 2.5
    assert length(route - (heard["Pose"].pose.position.x, heard["Pose"].pose.position.y)).min() < 1
    assert len(image.data) == image.height * image.width * 3


def test_the_doctor_says_ready_or_what_to_fix(rana, robot):
    lines = rana("doctor", "--namespace", "one").stdout.splitlines()
    assert "a step takes" in lines[0]
    assert len(lines) > 12
    assert not [line for line in lines[1:] if line.startswith("FIX")]
    absent = rana("doctor", "--namespace", "two")
    assert absent.returncode == 1
    for cause in (
        "set robot.radius_m",
        "publishes /two/odom, but there is /one/odom",
        "nothing listens",
        "not running",
    ):
        assert cause in absent.stdout


def test_recording_starts_a_trail_at_a_jump_and_stops_on_a_full_disk(tmp_path):
    with running(tmp_path, None, "recorder", nodes=["ingest"]) as robot:
        store, ingest = Store(robot.store), robot.nodes.processes["ingest"]
        robot.client.record(True)
        robot.client.call(Trigger, "sim/tour")
        until(lambda: any(0.6 < length(view.odom) < 1.3 for view in store.views().values()))
        robot.bridge.event("odom_reset")
        until(lambda: len({view.trail for view in store.views().values()}) == 2)
        size = (robot.store / "store.db").stat().st_size
        resource.prlimit(ingest.pid, resource.RLIMIT_FSIZE, (size + 50_000, size + 50_000))
        until(lambda: "recording has stopped" in (tmp_path / "logs" / "ingest.log").read_text())
        assert ingest.poll() is None
        assert not list(store.problems())


def test_the_executables_run_in_the_activated_environment():
    prefix = pathlib.Path(sys.prefix)
    command = ["bash", "-c", 'source "$0/bin/activate" && "$0/lib/rana_ros/ingest"', prefix]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.stderr == "ingest: set the parameter `store` to the store's folder\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_parameter_file_saved_on_windows_is_read(tmp_path, encoding):
    text = (ROOT / "config" / "robot.yaml").read_text().replace("speed_mps: 0.2", "speed_mps: 9").replace("0.0", "0")
    (tmp_path / "robot.yaml").write_text(text, encoding, newline="\r\n")
    command = [sys.executable, ROOT / "scripts" / "ingest", "--ros-args", "--params-file", tmp_path / "robot.yaml"]
    assert "setting robot.speed_mps is 9:" in subprocess.run(command, capture_output=True, text=True, timeout=60).stderr


@pytest.mark.parametrize("number", range(int(os.environ.get("RANA_STARTS", 3))))
def test_a_start_and_a_stop_leave_no_process_and_no_error(toured, tmp_path, number):
    """In turn: while loading, when idle, and while driving."""
    before = set(psutil.Process().children(recursive=True))
    with running(tmp_path, toured, f"again{number}", wait=number % 3) as robot:
        if number % 3 == 2:
            robot.set_off()
        time.sleep(np.random.default_rng(number).uniform(0.5, 1.5))
        processes = list(robot.nodes.processes.values())
        for process in processes:
            process.send_signal((signal.SIGINT, signal.SIGTERM)[number % 2])
        assert [process.wait(30) for process in processes] == [0] * 4
    assert set(psutil.Process().children(recursive=True)) == before
    lines = [line for log in (tmp_path / "logs").glob("*.log") for line in log.read_text().splitlines()]
    assert [line for line in lines if not line.startswith("[INFO]")] == []


@pytest.mark.slow
def test_an_episode_of_the_benchmark_is_driven_through_the_nodes(toured):
    bridge = {"scene": HOUSE, "speed": 1.5, "camera_hz": 20, "camera_px": 320}
    (run,) = drill(toured[0].library.store.folder, 1, bridge, ROBOTS["paper"].settings(), people=True)
    assert (run.success, run.contacts, len(run.memory_mb)) == (True, 0, 4)
