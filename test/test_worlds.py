"""The contract that both simulators keep. Habitat's half runs where RANA_HABITAT_PYTHON, or this Python, has it."""

import os
import signal

import numpy as np
import pytest
import trimesh

from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Pose2, length, transform
from rana_ros.core.values import Action
from sim_bridge.benchmark.episodes import random_episode
from sim_bridge.simulators.expert import drive, tour
from sim_bridge.simulators.robots import ROBOTS
from sim_bridge.simulators.simulator import Simulator
from sim_bridge.simulators.world import FAR_M, Spot

GREY, RED, BLUE = (90, 90, 90), (255, 0, 0), (0, 0, 255)
YARD = [
    ([[-4, 1.9, -4], [4, 2, 4]], GREY),
    ([[2, 2, -2], [2.02, 4, 2]], RED),
    ([[1, 2, -0.8], [1.2, 4, -0.6]], BLUE),
]
"""Y is up. A floor at height 2, a red wall across x = 2, and a blue post on the left of the x axis."""
MIDDLE = Spot(z=2)


def build(path, boxes):
    meshes = [trimesh.creation.box(bounds=np.array(bounds, float), face_colors=colour) for bounds, colour in boxes]
    trimesh.Scene(meshes).export(path)
    return str(path)


@pytest.fixture(scope="module", params=["embedded", "habitat"])
def sim(request):
    return request.getfixturevalue("habitat") if request.param == "habitat" else "embedded"


@pytest.fixture(scope="module")
def yard(sim, tmp_path_factory):
    return Simulator(build(tmp_path_factory.mktemp("yard") / "yard.glb", YARD), ROBOTS["paper"], sim)


def put(simulator, spot):
    simulator.place(simulator.world.settle(spot), np.random.default_rng(0))


def test_left_is_left_and_up_is_up(yard):
    put(yard, MIDDLE)
    image = yard.frame().image
    assert (image[112, 112].argmax(), image[112, 40].argmax()) == (0, 2)
    assert np.ptp(image[-1, 112]) < 40 < np.ptp(image[112, 112])
    for _ in range(4):
        yard.act(Action.LEFT)
    assert yard.frame().image[112, 125].argmax() == 2
    yard.act(Action.FORWARD)
    assert yard.pose == pytest.approx((0.25 * np.cos(0.698), 0.25 * np.sin(0.698), 0.698), abs=1e-3)


def test_depth_runs_along_the_optical_axis(yard):
    assert yard.world.depth(Camera.from_hfov(9, 9, 30, 1.25), MIDDLE) == pytest.approx(2, abs=0.01)
    assert yard.world.depth(Camera.from_hfov(1, 1, 90, 1.0, 45), MIDDLE)[0, 0] == pytest.approx(np.sqrt(2), abs=0.01)
    assert yard.world.depth(Camera.from_hfov(1, 1, 90, 1.0), Spot(0, 0, np.pi, 2))[0, 0] == FAR_M


@pytest.mark.parametrize(
    "camera",
    [
        ROBOTS["turtlebot"].camera,
        ROBOTS["turtlebot"].camera.resized(112, 112),
        Camera(160, 120, 90, 110, 60, 70, 0.8, 10, 0.2, -0.1),
    ],
)
def test_pixels_lie_where_the_intrinsics_say(yard, camera):
    spot = Spot(-1, 0.2, 0.1, 2)
    depth, image = yard.world.depth(camera, spot).ravel(), yard.world.colour(camera, spot).reshape(-1, 3)
    points = transform(spot.pose, transform(camera.mount, camera.centre + camera.rays() * depth[:, None]))
    on_post = (np.abs(points[:, :2] - [1.1, 0.7]) < 0.11).all(1) & (points[:, 2] > 0.01)
    blue = image[:, :2].max(1) < image[:, 2] / 2
    assert on_post.sum() > 300
    assert (blue & on_post).sum() > 0.9 * (blue | on_post).sum()
    assert (on_post | (np.abs(points[:, 0] - 2) < 0.01) | (np.abs(points[:, 2]) < 0.01) | (depth == FAR_M)).all()


def test_the_robot_stops_at_a_wall_and_does_not_slide(yard):
    put(yard, Spot(1, 0, -0.5, 2))
    for _ in range(8):
        yard.act(Action.FORWARD)
    assert yard.pose.x == pytest.approx(1.88, abs=0.06)
    assert yard.pose.y == pytest.approx((yard.pose.x - 1) * np.tan(-0.5), abs=1e-3)
    assert yard.collisions in (4, 5)
    assert yard.travelled_m == pytest.approx(length(np.subtract(yard.pose, (1, 0, 0))), abs=1e-3)


def test_a_wider_robot_stops_sooner(sim, tmp_path):
    simulator = Simulator(build(tmp_path / "yard.glb", YARD), ROBOTS["turtlebot"], sim)
    put(simulator, MIDDLE)
    simulator.move(3, 0)
    assert simulator.pose.x == pytest.approx(1.79, abs=0.04)


def test_the_geodesic_goes_round_the_wall(yard):
    found = yard.world.geodesics(Spot(3, -1, 0, 2), np.array([[1, -1, 2], [3, 1, 2]]))
    assert found == pytest.approx([2 * np.hypot(1, 1.1), 2], rel=0.06)
    path = yard.world.path(Spot(1, -1, 0, 2), Spot(3, -1, 0, 2), 0.15)
    assert path[[0, -1], :2] == pytest.approx(np.array([[1, -1], [3, -1]]), abs=0.05)
    assert path[:, 1].min() < -2.1


def test_the_plan_shows_the_obstacles_where_they_are(yard):
    put(yard, MIDDLE)
    assert yard.scan(np.array([0, np.arctan2(0.7, 1)]), 3) == pytest.approx([2, np.hypot(1, 0.7)], abs=0.12)
    assert yard.floor.is_free(np.array([[1.1, 0.7], [1.1, -0.7]])).tolist() == [False, True]


def test_only_points_near_the_ground_settle(yard):
    assert yard.world.settle(Spot(1.98, 0, 1, 2.1)) == pytest.approx((1.87, 0, 1, 2), abs=0.06)
    assert [yard.world.settle(spot) for spot in (Spot(9, 0, 0, 2), Spot(0, 0, 0, 5))] == [None, None]


def test_the_follower_takes_the_shortest_way(yard):
    rng = np.random.default_rng(0)
    for _ in range(5):
        episode = random_episode(yard.world, rng)
        yard.place(episode.start, rng)
        for action in drive(yard, episode.goal):
            yard.act(action)
        assert yard.distance_to(episode.goal) < 0.3
        assert yard.travelled_m < 1.15 * episode.distance_m(yard.world, episode.start)


def test_a_file_that_is_no_mesh_is_refused(sim, tmp_path):
    (tmp_path / "scene.glb").write_text("hello")
    with pytest.raises(RanaError, match=r"scene\.glb"):
        Simulator(str(tmp_path / "scene.glb"), ROBOTS["paper"], sim)


def test_a_generated_house_looks_the_same_in_habitat(habitat, simulator):
    theirs, rng = Simulator("house:9000", ROBOTS["paper"], habitat), np.random.default_rng(0)
    for _ in range(5):
        episode = random_episode(simulator.world, rng)
        assert np.abs(theirs.photo(episode.goal) - simulator.photo(episode.goal).astype(int)).mean() < 10
        distances_m = [episode.distance_m(one.world, episode.start) for one in (theirs, simulator)]
        assert distances_m[0] == pytest.approx(distances_m[1], rel=0.1)
    assert max(theirs.world.random_spot(rng).z for _ in range(100)) < 0.3  # Never on the roof.


def test_habitat_climbs_the_stairs_between_two_floors(habitat, tmp_path):
    steps = [([[4 + 0.3 * n, 0, 0], [4.3 + 0.3 * n, 0.15 * (n + 1), 1.5]], GREY) for n in range(16)]
    floors = [
        ([[-1, -0.1, 0], [4, 0, 6]], GREY),
        ([[-1, 2.3, 1.6], [10, 2.4, 6]], GREY),
        ([[8.8, 2.3, 0], [10, 2.4, 1.6]], GREY),
    ]
    posts = [([[3, 0, 3], [3.2, 2, 5]], RED), ([[3, 2.4, 3], [3.2, 5, 5]], BLUE)]
    simulator = Simulator(build(tmp_path / "two.glb", steps + floors + posts), ROBOTS["paper"], habitat)
    below, above = (simulator.world.settle(Spot(1, -4, 0, z)) for z in (0, 2.4))
    assert [simulator.photo(spot)[112, 112].argmax() for spot in (below, above)] == [0, 2]
    simulator.place(below, np.random.default_rng(0))
    assert simulator.distance_to(above) > 15
    for action in drive(simulator, above):
        simulator.act(action)
    assert simulator.spot.point == pytest.approx(above.point, abs=0.3)
    heights = [simulator.act(action) or simulator.spot.z for action, _ in tour(simulator)]
    assert min(heights) < 0.1
    assert [simulator.world.floor(z).is_free(np.array(Pose2(8, -4))) for z in (0, 2.4)] == [False, True]


def test_a_data_sets_scene_has_z_up_and_keeps_its_own_navigation_mesh(habitat, tmp_path):
    trimesh.load_scene(build(tmp_path / "y.glb", YARD)).apply_transform(
        trimesh.transformations.rotation_matrix(np.pi / 2, [1, 0, 0])
    ).export(tmp_path / "Yard.glb")
    (tmp_path / "Yard.navmesh").touch()
    with pytest.raises(RanaError, match=r"Yard\.glb"):
        Simulator(str(tmp_path / "Yard.glb"), ROBOTS["paper"], habitat)
    other_size = Simulator(str(tmp_path / "Yard.glb"), ROBOTS["turtlebot"], habitat)
    assert other_size.world.depth(Camera.from_hfov(1, 1, 90, 1.0), MIDDLE)[0, 0] == pytest.approx(2, abs=0.01)


def test_a_habitat_that_dies_is_named(habitat, tmp_path):
    simulator = Simulator(build(tmp_path / "yard.glb", YARD), ROBOTS["paper"], habitat)
    os.kill(simulator.world._call._process.pid, signal.SIGKILL)
    with pytest.raises(RanaError, match="habitat-sim ended"):
        simulator.frame()


@pytest.mark.parametrize("verb", [["eval", "--scene", "house:1"], ["train", "ppo", "--out", "unused"]])
def test_asking_for_an_absent_habitat_says_how_to_get_it(rana, verb, tmp_path):
    result = rana(*verb, "--sim", "habitat", RANA_HABITAT_PYTHON=str(tmp_path / "python"))
    assert result.returncode == 1
    assert "conda create" in result.stderr
