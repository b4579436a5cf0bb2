"""Missions of a robot that keeps moving while it thinks, in simulated time."""

import numpy as np
import pytest

from rana_ros.core.values import Outcome
from rana_ros.navigation.helm import Helm
from rana_ros.navigation.navigator import Navigator
from rana_ros.navigation.photo_goal import PhotoGoal
from rana_ros.navigation.pilot import Moment, Pilot
from rana_ros.navigation.safety import Safety
from rana_ros.perception.features import Picture
from sim_bridge.benchmark.episodes import random_episode

TICK_S, NOTHING = 0.05, np.zeros((0, 2))


def roll(simulator, navigator, settings, thinking_s):
    pilot, helm, safety = Pilot(navigator, settings), Helm(settings), Safety(settings.robot)
    now_s, seen = 0.0, NOTHING
    while now_s < 60:
        frame = simulator.frame()
        moment = Moment(frame.odom, now_s, helm.motion, min(thinking_s, 0.5), helm.setback)
        plan = pilot.plan(frame, moment)
        if plan.end:
            return plan.end
        for _ in range(round(thinking_s / TICK_S)):
            now_s += TICK_S
            command = safety.limit(*helm.steer(simulator.odometry.pose, now_s, seen, NOTHING), now_s)
            simulator.move(command.forward_mps * TICK_S, command.turn_rps * TICK_S)
        if helm.setback is moment.setback:
            helm.setback, seen = None, navigator.guide.driver.obstacles.in_sight
            for action, start in plan.actions:
                helm.motion = helm.motion.then(action, start)
    pytest.fail("the mission never ended")


@pytest.mark.parametrize("seed", [4, 6])
def test_a_slow_thinker_arrives_without_wasting_its_steps(simulator, toured, vision, robot_settings, brain, seed):
    rng = np.random.default_rng(seed)
    episode = random_episode(simulator.world, rng)
    photo = simulator.photo(episode.goal)
    goal = PhotoGoal(Picture(photo, vision.encode(photo, simulator.camera)), vision, toured[0])
    simulator.place(episode.start, rng)
    navigator = Navigator(goal, vision, toured[0], robot_settings, brain)
    end = roll(simulator, navigator, robot_settings, thinking_s=0.7)
    assert end.outcome is Outcome.ARRIVED
    assert simulator.distance_to(episode.goal) < 1
    assert navigator.journal.steps < 60
