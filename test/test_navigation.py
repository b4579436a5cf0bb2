"""Whole missions with the real networks, in a validation house."""

from itertools import pairwise

import numpy as np
import pytest
from conftest import HOUSE

from rana_ros.camera.calibration import Lens, goal_photo
from rana_ros.camera.images import Photo
from rana_ros.core.camera import Camera
from rana_ros.core.geometry import ORIGIN, Pose2, length, travel
from rana_ros.core.settings import CameraSettings, ContextSettings, RobotSettings
from rana_ros.core.values import Action, Frame, Outcome, Place
from rana_ros.language.interface import Found, Thing
from rana_ros.navigation import guide, photo_goal
from rana_ros.navigation.consensus import Cluster, find
from rana_ros.navigation.navigator import Navigator
from rana_ros.navigation.photo_goal import PhotoGoal
from rana_ros.navigation.thing_goal import ThingGoal
from rana_ros.perception.features import Picture
from sim_bridge.benchmark.episodes import random_episode
from sim_bridge.simulators.buildings import load_scene
from sim_bridge.simulators.scene import Surface
from sim_bridge.simulators.simulator import Simulator


def open_episode(simulator, seed, nearest_m=5.0):
    """An episode whose photo shows more than a wall."""
    rng = np.random.default_rng(seed)
    while True:
        episode = random_episode(simulator.world, rng, nearest_m)
        if simulator.floor.advance(episode.goal.pose, 1.5) == 1.5:
            return episode


def boxed(simulator, low, high):
    """The house with a grey box standing in it."""
    scene = load_scene(HOUSE)
    ring = np.array([low, (high[0], low[1]), high, (low[0], high[1]), low])
    for a, b in pairwise(ring):
        corners = np.array([(*a, 0), (*b, 0), (*b, 1.9), (*a, 1.9)])
        scene.surfaces.append(Surface(corners[[[0, 1, 2], [0, 2, 3]]], np.full(3, 0.6)))
    return Simulator(scene, simulator.robot)


def test_the_layout_of_a_tour_is_true(toured):
    layout, truth = toured[0].atlas.layout, toured[1]
    true = np.array([truth.spots[view.id].pose for view in layout.views])
    assert not layout.components.any()
    assert np.median(np.abs(length(true - true[0]) - length(layout.poses - layout.poses[0]))) < 0.2


@pytest.mark.parametrize(("seed", "follower"), [(0, False), (1, False), (2, False), (1, True)])
def test_it_arrives_by_a_short_way(simulator, mission, brain, seed, follower):
    episode = open_episode(simulator, seed)
    outcome, _ = mission(simulator, episode.start, simulator.photo(episode.goal), brain=None if follower else brain)
    assert outcome is Outcome.ARRIVED
    assert simulator.distance_to(episode.goal) < 1
    assert simulator.travelled_m < 1.4 * episode.distance_m(simulator.world, episode.start)


@pytest.mark.parametrize("kind", ["linked", "static", "dynamic"])
def test_each_kind_of_context_ends_near_the_goal_and_is_recorded(simulator, toured, mission, robot_settings, kind):
    episode = open_episode(simulator, 0)
    settings = robot_settings.model_copy(update={"context": ContextSettings(kind=kind)})
    _, navigator = mission(simulator, episode.start, simulator.photo(episode.goal), settings=settings, brain=None)
    apart_m = [length(np.subtract(toured[1].spots[waypoint.view], episode.goal)) for waypoint in navigator.context]
    assert min(apart_m) < 2.5
    assert all((waypoint.distance_m is not None) == (kind == "linked") for waypoint in navigator.context)


def test_a_photo_of_another_house_is_never_arrived_at(simulator, mission, monkeypatch):
    monkeypatch.setattr(photo_goal, "MOST_TRIED", 3)
    elsewhere = Simulator(load_scene("house:9001"), simulator.robot)
    outcome, _ = mission(simulator, open_episode(simulator, 0).start, elsewhere.photo(open_episode(elsewhere, 0).goal))
    assert outcome is Outcome.GOAL_NOT_FOUND


def test_a_robot_in_another_house_says_that_it_is_lost(simulator, mission, monkeypatch):
    monkeypatch.setattr(guide, "SEARCHES", 2)
    elsewhere = Simulator(load_scene("house:9003"), simulator.robot)
    outcome, _ = mission(elsewhere, open_episode(elsewhere, 0).start, simulator.photo(open_episode(simulator, 0).goal))
    assert outcome is Outcome.LOST


@pytest.mark.parametrize("odometry_jumps", [False, True])
def test_a_robot_that_is_carried_off_finds_itself_again(simulator, mission, odometry_jumps):
    episode, carried = open_episode(simulator, 1), []

    def carry(navigator):
        if simulator.travelled_m > 1.5 and not carried:
            carried.append(random_episode(simulator.world, np.random.default_rng(1), 5, start=simulator.spot).goal)
            simulator.spot = carried[0]
            simulator.odometry.add(5.0 * odometry_jumps, 0)

    outcome, _ = mission(simulator, episode.start, simulator.photo(episode.goal), carry)
    assert carried
    assert outcome is Outcome.ARRIVED
    assert simulator.distance_to(episode.goal) < 1


def test_it_goes_round_a_box_that_was_not_there(simulator, mission):
    episode = open_episode(simulator, 2)
    path = simulator.floor.drivable_paths(episode.goal).path(episode.start)
    roomy = (travel(path) > 1.5) & (length(path - episode.goal[:2]) > 2) & (simulator.floor.room_m(path) > 0.3)
    world = boxed(simulator, path[roomy][0] - 0.25, path[roomy][0] + 0.25)
    outcome, _ = mission(world, episode.start, simulator.photo(episode.goal))
    assert outcome is Outcome.ARRIVED
    assert world.collisions <= 1


def test_a_goal_behind_a_closed_door_is_blocked(simulator, mission):
    in_the_corridor, in_the_living_room = Pose2(3, 3.75, 0), Pose2(5, 1.5, np.pi)
    world = boxed(simulator, (6.1, 2.92), (7.25, 3.02))
    outcome, _ = mission(world, in_the_corridor, simulator.photo(in_the_living_room))
    assert outcome is Outcome.BLOCKED
    assert world.collisions <= 3


def test_a_robot_that_shuffles_beside_its_goal_looks_round_and_gives_it_up(toured, robot_settings):
    retriever = toured[0]
    here = Place(retriever.library.ids[0])
    thing = Thing(here.moved(Pose2(1.5, 0, 0)), 0.3, 0.9, [here.moved(Pose2(0.6, 0, 0))], [here.view])
    goal = ThingGoal(Found(things=[thing]), None, lambda _: [], retriever, robot_settings.robot)
    (component,), (pose,) = find(retriever, [here])
    fixes = {int(component): Cluster(here, int(component), pose, 10.0, np.zeros(0, int))}
    guiding, states = guide.Guide(goal, retriever, robot_settings.robot, 8), []
    stored = retriever.library.features(0)
    guiding.driver.obstacles.see(stored.camera, stored.scan, ORIGIN)
    for action in [Action.FORWARD, *[Action.LEFT] * 18] * 10:
        if guiding.plan(ORIGIN, fixes, False, guide.Pace()) is None:
            break
        guiding.made(action, ORIGIN)
        states.append(guiding.state)
    assert (states[:40], states[-1], goal.places_tried) == (["driving"] * 40, "confirming", 1)


def test_without_shortcuts_it_keeps_to_the_tour(simulator, toured, mission, robot_settings):
    settings = robot_settings.model_copy(update={"robot": RobotSettings(radius_m=0.1)})
    driven, strayed_m = np.array([spot.pose for spot in toured[1].spots.values()]), []
    start, goal = (Pose2.of(driven[row]) for row in (10, len(driven) // 2))

    def measure(navigator):
        strayed_m.append(length(driven - simulator.pose).min())

    outcome, _ = mission(simulator, start, simulator.photo(goal), measure, settings)
    assert outcome is Outcome.ARRIVED
    assert max(strayed_m) < settings.robot.leeway_m + 0.2

    cells = simulator.floor.free_points[simulator.floor.room_m(simulator.floor.free_points) > 0.3]
    far = cells[length(cells[:, None] - driven[:, :2]).min(1).argmax()]
    assert length(driven[:, :2] - far).min() > 3 * settings.robot.leeway_m
    outcome, _ = mission(simulator, Pose2.at(far, 0), simulator.photo(goal), settings=settings)
    assert (outcome, simulator.travelled_m) == (Outcome.BLOCKED, 0)


@pytest.mark.parametrize("rotation_deg", [90, 180])
def test_a_camera_that_is_turned_and_off_centre_arrives(simulator, toured, vision, brain, robot_settings, rotation_deg):
    camera = Camera.from_hfov(224, 300, 70, 1.25, 0.0, 0.08, -0.05)
    published = camera.turned() if rotation_deg == 90 else camera
    lens = Lens(
        CameraSettings(
            height_m=1.25, forward_m=0.08, left_m=-0.05, rotation_deg=rotation_deg, hfov_deg=published.hfov_deg
        )
    )

    def take(pose):
        return Photo(np.rot90(simulator.world.colour(camera, pose), rotation_deg // 90).copy(), "a frame")

    episode = open_episode(simulator, 0)
    simulator.place(episode.start, np.random.default_rng(0))
    photo, photo_camera = goal_photo(take(episode.goal), None, lens, camera)
    picture = Picture(photo, vision.encode(photo, photo_camera))
    navigator = Navigator(PhotoGoal(picture, vision, toured[0]), vision, toured[0], robot_settings, brain)
    while isinstance(
        step := navigator.step(Frame(*lens.rectify(take(simulator.spot)), simulator.odometry.pose)), Action
    ):
        simulator.act(step)
    assert step.outcome is Outcome.ARRIVED
    assert length(np.subtract(simulator.spot, episode.goal)) < 0.6
