import numpy as np
import pytest
import trimesh

from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Pose2, length
from rana_ros.core.values import Action, Outcome
from sim_bridge.benchmark.comparison import differences, require_same
from sim_bridge.benchmark.episodes import random_episode
from sim_bridge.benchmark.metrics import Record, summarise
from sim_bridge.simulators.buildings import load_scene
from sim_bridge.simulators.changes import changed
from sim_bridge.simulators.embedded import Simulator
from sim_bridge.simulators.expert import drive
from sim_bridge.simulators.furniture import catalogue
from sim_bridge.simulators.robots import ROBOTS, Odometry


@pytest.fixture
def yard(tmp_path):
    """A Y-up file: a floor at height 2, a red wall across x = 2, and a blue post on the left of the x axis."""
    boxes = [
        ([[-4, 1.9, -4], [4, 2, 4]], (9, 9, 9)),
        ([[2, 2, -2], [2.02, 4, 2]], (255, 0, 0)),
        ([[1, 2, -0.8], [1.2, 4, -0.6]], (0, 0, 255)),
    ]
    meshes = [trimesh.creation.box(bounds=np.array(bounds, float), face_colors=colour) for bounds, colour in boxes]
    trimesh.Scene(meshes).export(tmp_path / "yard.glb")
    simulator = Simulator(load_scene(str(tmp_path / "yard.glb")), ROBOTS["paper"])
    simulator.place(Pose2(), np.random.default_rng(0))
    return simulator


def test_a_mesh_is_seen_the_right_way_round_at_its_true_distance(yard):
    image = yard.frame().image
    assert image[112, 112].argmax() == 0
    assert image[112, 40].argmax() == 2
    assert yard.renderer.depth(Camera.from_hfov(3, 3, 90, 1.25), Pose2())[1, 1] == pytest.approx(2)
    assert yard.renderer.depth(Camera.from_hfov(1, 1, 90, 1.0, 45), Pose2())[0, 0] == pytest.approx(np.sqrt(2))


def test_the_robot_stops_at_a_wall_and_does_not_slide(yard):
    yard.place(Pose2(1, 0, -0.5), np.random.default_rng(0))
    for _ in range(8):
        yard.act(Action.FORWARD)
    assert yard.pose.x == pytest.approx(1.9, abs=0.06)
    assert yard.pose.y == pytest.approx((yard.pose.x - 1) * np.tan(-0.5))
    assert yard.collisions >= 4


def test_the_geodesic_goes_round_the_wall(yard):
    assert yard.floor.geodesics(Pose2(3, -1)).cost((1, -1)) == pytest.approx(2 * np.hypot(1, 1.1), rel=0.06)


def test_a_file_that_is_no_mesh_is_refused(tmp_path):
    (tmp_path / "scene.glb").write_text("hello")
    with pytest.raises(RanaError, match=r"scene\.glb"):
        load_scene(str(tmp_path / "scene.glb"))


@pytest.mark.parametrize(("motion", "sigmas"), [((0.25, 0), (0.01, 0.005)), ((0, np.radians(10)), (0, 0.00524))])
def test_odometry_is_as_noisy_as_the_protocol_says(motion, sigmas):
    rng, ends = np.random.default_rng(0), []
    for _ in range(1500):
        odometry = Odometry(rng)
        odometry.add(*motion)
        ends.append(odometry.pose)
    np.testing.assert_allclose(np.std(ends, axis=0)[::2], sigmas, rtol=0.06)


@pytest.mark.parametrize("name", ["house:1", "house:2", "house:3", "office:1"])
def test_a_building_is_furnished_and_can_be_driven_through(name):
    scene, rng = load_scene(name), np.random.default_rng(0)
    assert len({thing.category for thing in scene.things} & set(catalogue())) > 10
    simulator = Simulator(scene, ROBOTS["turtlebot"])
    episode = random_episode(simulator.floor, rng)
    simulator.place(episode.start, rng)
    for action in drive(simulator, episode.goal):
        simulator.act(action)
    assert length(np.subtract(simulator.pose, episode.goal)) < 0.5
    assert simulator.collisions == 0
    assert simulator.travelled_m < 1.15 * episode.geodesic_m


def test_a_seed_always_gives_the_same_house():
    np.testing.assert_array_equal(load_scene("house:5").triangles(), load_scene("house:5").triangles())
    assert load_scene("house:5").things != load_scene("house:6").things


def test_a_changed_house_has_a_fifth_of_its_furniture_elsewhere():
    before = load_scene("house:2")
    after = changed(before, np.random.default_rng(0))
    standing = [(a, b) for a, b in zip(before.things, after.things, strict=True) if not a.lift_m]
    moved = [b for a, b in standing if a.pose != b.pose]
    assert len(moved) == round(len(standing) / 5)
    for thing in moved:
        assert length(after.surfaces[thing.surfaces[0]].triangles.mean((0, 1)) - thing.pose) < max(thing.size_m)


def test_the_figures_follow_the_protocol():
    def record(outcome, final_m, travelled_m):
        return Record("s", 0, outcome, 4.0, final_m, travelled_m, 1, 0, 0, 10.0, Pose2(), None, [Pose2()])

    arrivals = [record(Outcome.ARRIVED, 0.9, 8), record(Outcome.ARRIVED, 0.5, 3.6), record(Outcome.ARRIVED, 1.1, 4)]
    summary = summarise([*arrivals, record(Outcome.TIMED_OUT, 0.1, 4)])
    assert (summary["success"], summary["spl"], summary["false_arrivals"]) == (0.5, 0.375, 0.25)
    assert summary["success_interval"] == pytest.approx([0.15, 0.85], abs=0.001)


def test_two_runs_are_compared_episode_by_episode():
    records = [Record("s", 0, Outcome.ARRIVED, 4, 0, 4, n, 0, 0, 1, Pose2(n), None, [Pose2()]) for n in (1, 12, 23)]
    alike = {"success": True, "spl": 1, "steps": 0, "goal": Pose2(1), "path": [Pose2()]}
    others = [{**alike, "collisions": n} for n in (0, 10, 20)]
    gain = differences(records, others)["collisions"]
    assert [gain["mean"], *gain["interval"]] == pytest.approx([2, -0.484, 4.484], abs=1e-3)
    require_same(records[0], 0, others)
    with pytest.raises(RanaError, match="other episodes"):
        require_same(records[1], 1, others)
