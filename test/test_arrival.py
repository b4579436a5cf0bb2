"""Arrival in a validation office, two of whose rooms are copies of each other."""

import numpy as np
import pytest

from rana_ros.core.geometry import Pose2, between, compose
from rana_ros.core.values import Frame, Place
from rana_ros.navigation.goal import CONCLUSIVE_SCORE, STRONG_SCORE, PhotoGoal
from rana_ros.perception.features import Picture
from rana_ros.retrieval.library import Library
from rana_ros.retrieval.retriever import Retriever
from rana_ros.store.recording import Trail
from rana_ros.store.store import Store
from sim_bridge.simulators.buildings import load_scene
from sim_bridge.simulators.embedded import Simulator
from sim_bridge.simulators.robots import ROBOTS

GOAL, TWIN = Pose2(15.64, 8.55, 3.06), Pose2(23.75, 8.68, 3.06)


@pytest.mark.parametrize("exposure", [1.0, 0.9])
def test_a_strong_match_in_a_copied_room_waits_for_its_rival(vision, tmp_path, exposure):
    office, trail = Simulator(load_scene("office:9002"), ROBOTS["turtlebot"]), Trail("test")
    camera = office.robot.camera
    poses = [Pose2.of(compose(room, (0.5, -0.6, yaw))) for room in (TWIN, GOAL) for yaw in np.arange(-1, 1.1, 0.5)]
    views = [trail.view(Frame(office.photo(pose), camera, pose), 0.0) for pose in poses]
    store = Store(tmp_path, create=True)
    store.add_views(views)
    library = Library(store, vision)
    library.index_new()

    def picture(image):
        return Picture(image, vision.encode(image, camera))

    goal = PhotoGoal(picture((office.photo(GOAL) * exposure).astype(np.uint8)), vision, Retriever(library))

    def look_round(room):
        for yaw in (-0.15, 0, 0.15):
            pose = Pose2.of(compose(room, (-0.1, 0, yaw)))
            here = Place(views[0][0].id, Pose2.of(between(poses[0], pose)))
            goal.look(picture(office.photo(pose)), pose, here, continuity=1.0)
        return here

    twin = look_round(TWIN)
    assert goal.score() > STRONG_SCORE
    assert not goal.arrived()
    goal.leave(twin)
    look_round(GOAL)
    assert goal.arrived()
    assert (goal.score() > CONCLUSIVE_SCORE + 3) == (exposure == 1), "only the same light adds to the score"
