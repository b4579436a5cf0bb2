"""Arrival in a validation office, two of whose rooms are copies of each other."""

from types import SimpleNamespace

import numpy as np
import pytest

from rana_ros.core.geometry import Pose2, between, compose
from rana_ros.core.values import Frame, Place
from rana_ros.navigation.photo_goal import ARRIVED_M, CONCLUSIVE_SCORE, STRONG_SCORE, PhotoGoal
from rana_ros.perception.features import Picture
from rana_ros.retrieval.library import Library
from rana_ros.retrieval.retriever import Retriever
from rana_ros.store.recording import Trail
from rana_ros.store.store import Store
from sim_bridge.simulators.buildings import load_scene
from sim_bridge.simulators.changes import exposed
from sim_bridge.simulators.robots import ROBOTS
from sim_bridge.simulators.simulator import Simulator

GOAL, TWIN = Pose2(15.64, 8.55, 3.06), Pose2(23.75, 8.68, 3.06)


@pytest.fixture(scope="module")
def office():
    return Simulator(load_scene("office:9002"), ROBOTS["turtlebot"])


class Visit:
    """A store of the given rooms, and a goal that is the `photo`, or else the last stored view."""

    def __init__(self, office, vision, folder, rooms, photo=None):
        self._office, self._vision, trail = office, vision, Trail("test")
        poses = [Pose2.of(compose(room, (0.5, -0.6, yaw))) for room in rooms for yaw in np.arange(-1, 1.1, 0.5)]
        poses += (
            [Pose2.of(compose(rooms[-1], (x, 0, 0))) for x in (-0.3, 0)] if len(rooms) == 1 or photo is None else []
        )
        views = [trail.view(Frame(office.photo(pose), office.robot.camera, pose), 0.0) for pose in poses]
        store = Store(folder, create=True)
        store.add_views(views)
        library = Library(store, vision)
        library.index_new()
        library.linked = len(views)  # By odometry alone.
        self._first, self._retriever, view = (views[0][0].id, poses[0]), Retriever(library), views[-1][0].id
        picture = self._retriever.picture(view) if photo is None else self._picture(photo)
        self.goal = PhotoGoal(picture, vision, self._retriever, view if photo is None else None)

    def _picture(self, image):
        return Picture(image, self._vision.encode(image, self._office.robot.camera))

    def look_round(self, room, watching_the_light=False):
        for yaw in (-0.15, 0, 0.15):
            pose = Pose2.of(compose(room, (-0.1, 0, yaw)))
            here = Place(self._first[0], Pose2.of(between(self._first[1], pose)))
            view = self._picture(self._office.photo(pose))
            surest = max(self._retriever.locate(view.features, 4, None), key=lambda one: one.confidence)
            self.goal.look(view, pose, SimpleNamespace(here=here, continuity=1.0, surest=watching_the_light and surest))
        return here


@pytest.mark.parametrize("exposure", [1.0, 0.9])
def test_a_strong_match_in_a_copied_room_waits_for_its_rival(office, vision, tmp_path, exposure):
    visit = Visit(office, vision, tmp_path, (TWIN, GOAL), (office.photo(GOAL) * exposure).astype(np.uint8))
    twin = visit.look_round(TWIN)
    assert visit.goal._match(ARRIVED_M).score > STRONG_SCORE
    assert not visit.goal.arrived()
    visit.goal.leave(twin)
    visit.look_round(GOAL)
    assert visit.goal.arrived()
    assert (visit.goal._match(ARRIVED_M).score > CONCLUSIVE_SCORE + 3) == (exposure == 1), (
        "only the same light adds to the score"
    )


def test_steady_light_gives_away_a_copy_whose_original_was_never_stored(office, vision, tmp_path):
    visit = Visit(office, vision, tmp_path, (TWIN,), office.photo(GOAL))
    visit.look_round(TWIN, watching_the_light=True)
    assert visit.goal._match(ARRIVED_M).score > STRONG_SCORE
    assert not visit.goal.arrived()


@pytest.mark.parametrize("seed", range(3))
def test_another_exposure_is_not_taken_for_other_light(office, vision, tmp_path, seed):
    visit = Visit(office, vision, tmp_path, (GOAL,), exposed(office.photo(GOAL), np.random.default_rng(seed)))
    visit.look_round(GOAL, watching_the_light=True)
    assert visit.goal.arrived()


def test_a_stored_view_is_not_looked_for_in_a_copy(office, vision, tmp_path):
    visit = Visit(office, vision, tmp_path, (TWIN, GOAL))
    visit.look_round(TWIN)
    assert (len(visit.goal.hypotheses()), visit.goal._match(ARRIVED_M).score) == (1, 0)
    visit.look_round(GOAL)
    assert visit.goal.arrived()
