"""Steering and the safety stage, on a base that does exactly as it is told."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Pose2, between, compose, length
from rana_ros.core.settings import RobotSettings, make_settings
from rana_ros.core.shapes import BEAMS
from rana_ros.core.values import Action
from rana_ros.navigation.helm import Helm
from rana_ros.navigation.motion import Command
from rana_ros.navigation.obstacles import Obstacles
from rana_ros.navigation.safety import STANDOFF_M, Safety

TICK_S, NOTHING = 0.05, np.zeros((0, 2))
F, L, R = Action


def drive(actions, seen=lambda now_s: NOTHING, scanned=NOTHING, grip=1.0, **values):
    settings = make_settings(values)
    helm, safety, odom, commands = Helm(settings), Safety(settings.robot), Pose2(), []
    for action in actions:
        helm.motion = helm.motion.then(action, helm.motion.end(odom))
    end = helm.motion.end(odom)
    while helm.motion.legs or any(safety.last):
        now_s = TICK_S * len(commands)
        assert now_s < 200
        commands.append(safety.limit(*helm.steer(odom, now_s, seen(now_s), scanned), now_s))
        odom = Pose2.of(compose(odom, np.multiply((commands[-1][0], 0, commands[-1][1]), grip * TICK_S)))
    return helm, odom, end, np.reshape(commands, (-1, 2))


@given(st.lists(st.sampled_from([F, F, L, R]), max_size=12), st.floats(0.1, 0.7), st.floats(0.3, 1.5))
def test_any_actions_end_where_they_should_smoothly_and_never_backward(actions, speed_mps, turn_rps):
    helm, odom, end, commands = drive(actions, **{"robot.speed_mps": speed_mps, "robot.turn_rps": turn_rps})
    error = between(end, odom)
    assert helm.setback is None
    assert length(error) < 0.08
    assert abs(error[2]) < 0.25
    assert (commands[:, 0] >= 0).all()
    assert (np.abs(commands) <= [speed_mps, turn_rps]).all()
    assert (np.abs(np.diff(commands, axis=0)) <= np.array([0.5, 2.5]) * TICK_S + 1e-9).all()


def test_there_is_no_slowing_between_steps_and_gentle_bends():
    commands = drive([F, F, L, F, R, R, F, F])[3]
    assert commands[10:-15, 0].min() > 0.12


@given(st.lists(st.tuples(st.floats(), st.floats(), st.floats())))
def test_no_wish_gives_a_command_outside_the_limits(wishes):
    safety = Safety(robot := RobotSettings())
    for tick, (forward, turn, room_m) in enumerate(wishes):
        command = safety.limit(Command(forward, turn), room_m, tick * TICK_S)
        assert 0 <= command.forward_mps <= robot.speed_mps == 0.2
        assert abs(command.turn_rps) <= robot.turn_rps
        assert not (math.isnan(forward) and any(command))


@pytest.mark.parametrize("lidar", [False, True])
def test_it_waits_short_of_an_obstacle_and_then_gives_it_to_the_navigator(lidar):
    points = np.array([(1.0, -0.05), (1.0, 0.05)])
    helm, odom, _, commands = drive([F] * 6, **({"scanned": points[:1]} if lidar else {"seen": lambda _: points}))
    assert 1.0 - 0.18 - STANDOFF_M - 0.1 < odom.x < 1.0 - 0.18 - STANDOFF_M + 0.03
    assert 2.8 < (commands[:, 0] == 0).sum() * TICK_S < 3.3
    assert len(helm.setback.points)


def test_it_drives_on_when_the_obstacle_goes():
    helm, odom, end, _ = drive([F] * 4, lambda now_s: np.array([(0.35, 0), (0.35, 0.05)]) if now_s < 2 else NOTHING)
    assert helm.setback is None
    assert length(between(end, odom)) < 0.03


@pytest.mark.parametrize(("action", "turning"), [(F, False), (L, True)])
def test_a_base_that_makes_no_headway_is_not_pushed_on(action, turning):
    helm, _, _, commands = drive([action], grip=0.0)
    assert (helm.setback.points, helm.setback.turning) == (None, turning)
    assert len(commands) * TICK_S < 2.5


def test_a_blockage_is_forgotten_in_time():
    obstacles, sight = Obstacles(0.2), (Camera.from_hfov(64, 48, 70, 0.3), np.ones((BEAMS, 2)), Pose2())
    obstacles.bumped(Pose2())
    remembered = []
    for _ in range(300):
        obstacles.see(*sight)
        remembered.append(obstacles.in_the_way(Pose2()))
    assert (remembered[50], remembered[-1]) == (True, False)
