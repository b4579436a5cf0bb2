"""Whole missions with the real networks, in a validation house."""

from itertools import pairwise

import numpy as np
import pytest
from conftest import HOUSE
from hypothesis import given
from hypothesis import strategies as st

from rana_ros.core.geometry import Pose2, compose, length, travel
from rana_ros.core.settings import ContextSettings, RobotSettings
from rana_ros.core.values import Action, Outcome
from rana_ros.navigation.motion import Motion
from sim_bridge.benchmark.episodes import random_episode
from sim_bridge.simulators.buildings import load_scene
from sim_bridge.simulators.embedded import Simulator
from sim_bridge.simulators.scene import Surface


def open_episode(simulator, seed, nearest_m=5.0):
    """An episode whose photo shows more than a wall."""
    rng = np.random.default_rng(seed)
    while True:
        episode = random_episode(simulator.floor, rng, nearest_m)
        if simulator.floor.advance(episode.goal, 1.5) == 1.5:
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
    true = np.array([truth.poses[view.id] for view in layout.views])
    assert not layout.components.any()
    assert np.median(np.abs(length(true - true[0]) - length(layout.poses - layout.poses[0]))) < 0.2


@pytest.mark.parametrize("follower", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_it_arrives_by_a_short_way(simulator, mission, brain, seed, follower):
    episode = open_episode(simulator, seed)
    outcome, _ = mission(simulator, episode.start, simulator.photo(episode.goal), brain=None if follower else brain)
    assert outcome is Outcome.ARRIVED
    assert simulator.floor.geodesics(episode.goal).cost(simulator.pose) < 1
    assert simulator.travelled_m < 1.4 * episode.geodesic_m


@pytest.mark.parametrize("kind", ["linked", "static", "dynamic"])
def test_each_kind_of_context_ends_near_the_goal_and_is_recorded(simulator, toured, mission, robot_settings, kind):
    episode, settings = (
        open_episode(simulator, 0),
        robot_settings.model_copy(update={"context": ContextSettings(kind=kind)}),
    )
    _, navigator = mission(simulator, episode.start, simulator.photo(episode.goal), settings=settings, brain=None)
    apart_m = [length(np.subtract(toured[1].poses[waypoint.view], episode.goal)) for waypoint in navigator.context]
    assert min(apart_m) < 2.5
    assert all((waypoint.distance_m is not None) == (kind == "linked") for waypoint in navigator.context)


def test_a_photo_of_another_house_is_never_arrived_at(simulator, mission):
    elsewhere = Simulator(load_scene("house:9001"), simulator.robot)
    outcome, _ = mission(simulator, open_episode(simulator, 0).start, elsewhere.photo(open_episode(elsewhere, 0).goal))
    assert outcome is Outcome.GOAL_NOT_FOUND


def test_a_robot_in_another_house_says_that_it_is_lost(simulator, mission):
    elsewhere = Simulator(load_scene("house:9003"), simulator.robot)
    outcome, _ = mission(elsewhere, open_episode(elsewhere, 0).start, simulator.photo(open_episode(simulator, 0).goal))
    assert outcome is Outcome.LOST


@pytest.mark.parametrize("odometry_jumps", [False, True])
def test_a_robot_that_is_carried_off_finds_itself_again(simulator, mission, odometry_jumps):
    episode, carried = open_episode(simulator, 1), []

    def carry(navigator):
        if simulator.travelled_m > 1.5 and not carried:
            carried.append(random_episode(simulator.floor, np.random.default_rng(1), 5, start=simulator.pose).goal)
            simulator.pose = carried[0]
            simulator.odometry.add(5.0 * odometry_jumps, 0)

    outcome, _ = mission(simulator, episode.start, simulator.photo(episode.goal), carry)
    assert carried
    assert outcome is Outcome.ARRIVED
    assert simulator.floor.geodesics(episode.goal).cost(simulator.pose) < 1


def test_it_goes_round_a_box_that_was_not_there(simulator, mission):
    episode = open_episode(simulator, 2)
    path = simulator.floor.drivable_paths(episode.goal).path(episode.start)
    roomy = (
        (travel(path) > 1.5)
        & (length(path - episode.goal[:2]) > 2)
        & simulator.floor.lattice.read(simulator.floor.roomy, path)
    )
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


@given(st.sampled_from(Action), st.floats(0.05, 1), st.floats(0.1, 2))
def test_a_motion_keeps_to_the_limits_and_ends_where_it_should(action, speed_mps, turn_rps):
    odom, now_s = np.zeros(3), 0.0
    motion = Motion(action, Pose2(), now_s, RobotSettings(speed_mps=speed_mps, turn_rps=turn_rps))
    while command := motion.command(Pose2.of(odom), now_s):
        assert 0 <= command[0] <= speed_mps
        assert abs(command[1]) <= turn_rps
        odom, now_s = compose(odom, (command[0] * 0.05, 0, command[1] * 0.05)), now_s + 0.05
    np.testing.assert_allclose(odom, action.value, atol=0.021)


@pytest.mark.parametrize(("odom", "now_s"), [(Pose2(), 5), (Pose2(-3), 0.1)])
def test_a_motion_ends_when_it_makes_no_headway_or_odometry_jumps(odom, now_s):
    assert Motion(Action.FORWARD, Pose2(), 0, RobotSettings()).command(odom, now_s) is None
