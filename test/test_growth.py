"""A store that grows and forgets while it is in use."""

import shutil
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from conftest import HOUSE, until

from rana_ros.camera.images import to_jpeg
from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Pose2, between, length
from rana_ros.core.values import Place, View
from rana_ros.retrieval.atlas import Atlas
from rana_ros.retrieval.coverage import find_cover
from rana_ros.retrieval.ground import EVERYWHERE, Ground
from rana_ros.retrieval.keeper import Keeper
from rana_ros.retrieval.library import Library
from rana_ros.retrieval.sieve import OVERLAP, Cover, Expectation, Sieve
from rana_ros.store.store import Store
from sim_bridge.benchmark.episodes import random_episode
from sim_bridge.benchmark.evaluation import quietly
from sim_bridge.fleet.laps import drive_laps, record_laps
from sim_bridge.simulators.buildings import load_scene
from sim_bridge.simulators.person import Person
from sim_bridge.simulators.simulator import Simulator

COVERS = {"c": Cover(Place("old")), "n": Cover(), "x": Cover(changed=True), "b": Cover(blank=True), "?": None}


def sift(story):
    sieve, camera = Sieve(), Camera.from_hfov(4, 3, 70, 0.3)
    views = [View(str(n), "r", "t", n, 0.0, camera, Pose2(n / 4)) for n in range(len(story))]
    return [
        n for view in views for n in sieve.offer(view, COVERS[story[view.position]], view.position)
    ] + sieve.finish()


@pytest.mark.parametrize(
    "story", ["n" * 30, "nn", "?" * 5, "b" * 20 + "n" * 5, "nnnnnccccnnnnn", "cnnnnn" + "b" * 30 + "nnn"]
)
def test_a_new_stretch_is_kept_unbroken(story):
    assert sift(story) == [*range(len(story))]


def test_a_covered_stretch_is_left_out_but_for_an_overlap():
    assert sift("c" * 10 + "nbcncb" + "c" * 10) == []
    assert 12 in sift("c" * 10 + "xcxx" + "c" * 10)
    kept = sift("c" * 40 + "n" * 6 + "c" * 40)
    assert kept == [*range(kept[0], kept[-1] + 1)]
    assert 40 - 2 * OVERLAP < kept[0] <= 40 - OVERLAP and 44 + OVERLAP <= kept[-1] < 46 + OVERLAP


def test_a_route_is_stored_once_and_again_when_it_has_changed(simulator, vision, tmp_path):
    rng = np.random.default_rng(3)
    episode = random_episode(simulator.world, rng, 3, 4)
    stops = [episode.goal, episode.start]
    (lap,) = drive_laps(simulator, stops, 1, rng)
    assert record_laps(tmp_path, [lap], vision, quietly) == [len(lap)]
    assert record_laps(tmp_path, [lap], vision, quietly) == [len(lap)] == [Store(tmp_path).count()]
    assert record_laps(tmp_path, drive_laps(simulator, stops, 1, rng), vision, quietly) == [0]
    scene = load_scene(HOUSE)
    for number in (part for thing in scene.things for part in thing.surfaces):
        scene.surfaces[number] = replace(scene.surfaces[number], colour=np.array([1.0, 0.1, 0.1]))
    (kept,) = record_laps(tmp_path, drive_laps(Simulator(scene, simulator.robot), stops, 1, rng), vision, quietly)
    assert kept > len(lap) / 3


def test_a_view_covers_only_where_odometry_expects_it_and_nothing_new_stands(toured, simulator):
    library, layout = toured[0].library, toured[0].atlas.layout
    stored = next(
        view for row, view in enumerate(library.views[30:], 30) if np.exp(library.scans[row][:, 0]).min() > 1.5
    )
    view, jpeg = replace(stored, id="new", trail="new"), library.store.image(stored.id)

    def covered(jpeg, away_m):
        return find_cover(library, layout, view, jpeg, [Expectation(Place(stored.id, Pose2(away_m)), 1.2)]).place

    assert covered(jpeg, 0.5) and not covered(jpeg, 4)
    simulator.place(spot := toured[1].spots[stored.id], np.random.default_rng(0))
    simulator.person = Person(np.array(spot[:2]) + 1.4 * np.array([np.cos(spot.yaw), np.sin(spot.yaw)]), np.zeros(2), 1)
    assert not covered(to_jpeg(simulator.frame().image), 0.5)


def test_a_layout_is_extended_without_moving_what_it_had(toured):
    library = Library(toured[0].library.store, toured[0].library.vision)
    library.index_new()
    library.linked = half = len(library.views) // 2
    first = atlas = Atlas(library)
    first.ground(0)
    for count in [*range(half, len(library.views), 25), len(library.views)]:
        library.linked = count
        atlas = Atlas(library, atlas).warmed(atlas)
    layout, true = atlas.layout, np.array([toured[1].spots[view.id].pose for view in library.views])
    assert (layout.poses[:half] == first.layout.poses).all()
    assert layout.extended == len(true) - half and not layout.components.any()
    assert np.median(length(between(layout.poses[0], layout.poses) - between(true[0], true))) < 0.3
    assert len(layout.links) > 0.8 * len(toured[0].atlas.layout.links)
    whole = Ground.of(layout, 0, library.scans, EVERYWHERE)
    np.testing.assert_allclose(atlas.ground(0).seen.hits.sum(), whole.seen.hits.sum())
    assert np.abs(atlas.ground(0).seen.passes - whole.seen.passes).sum() < 0.001 * whole.seen.passes.sum()


def test_forgotten_views_leave_a_running_index_and_their_ground_is_no_longer_driven(toured, vision, tmp_path):
    store = Store(shutil.copytree(toured[0].library.store.folder, tmp_path / "store"))
    views, troubles = list(store.views().values()), []
    with closing(Keeper(store, vision, None, troubles.append)) as keeper:
        until(lambda: len(keeper.retriever.atlas.layout.views) == len(views))
        features, gone = keeper.retriever.picture(views[45].id).features, [view.id for view in views[40:50]]
        store.forget(gone)
        until(lambda: len(keeper.retriever.atlas.layout.views) == len(views) - 10)
        assert not {one.place.view for one in keeper.retriever.locate(features, 20, None)} & set(gone)
        assert len(keeper.retriever.atlas.layout.odometry) == len(views) - 12
    assert not troubles
