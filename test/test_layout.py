"""Layouts from made-up drives, whose truth is known."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Pose2, between, compose, length, travel
from rana_ros.core.shapes import BEAMS
from rana_ros.core.values import View
from rana_ros.retrieval import atlas, gallery, library
from rana_ros.retrieval.atlas import Atlas
from rana_ros.retrieval.interface import Surroundings
from rana_ros.retrieval.layout import build_layout
from rana_ros.retrieval.library import Library
from rana_ros.retrieval.routing import plan_route
from rana_ros.store import derived
from rana_ros.store.store import Store

CAMERA = Camera.from_hfov(224, 224, 90, 1)


def straight(x, y, steps, yaw=0.0):
    return compose((x, y, yaw), np.arange(steps)[:, None] * [0.25, 0, 0])


def lay_out(trails, pairs, rng, wrong=(), scale=1.0, bare=False):
    """`pairs` are linked truly; `wrong` pairs are linked as if they were at one pose."""
    views = []
    for number, trail in enumerate(trails):
        odom = Pose2()
        for position, motion in enumerate(between(np.vstack([trail[:1], trail[:-1]]), trail)):
            odom = Pose2.of(compose(odom, motion + rng.normal(0, [0.01, 0, 0.005])))
            views.append(View(str(len(views)), "r", str(number), position, 0, CAMERA, None if bare else odom))
    true = np.vstack(trails)
    motions = [between(true[a], true[b]) * [scale, scale, 1] + rng.normal(0, [0.03, 0.03, 0.01]) for a, b in pairs]
    motions += [np.zeros(3)] * len(wrong)
    links = [(a, b, *motion, 0.04, 0.01, 0.98) for (a, b), motion in zip([*pairs, *wrong], motions, strict=True)]
    layout = build_layout(views, np.array(links), np.ones((len(views), 1)).__getitem__)
    return layout, length(between(layout.poses[0], layout.poses) - between(true[0], true))


def test_an_empty_store_has_an_empty_layout():
    assert len(build_layout([], np.zeros(0), None).poses) == 0


@given(st.integers(0, 2**31))
@settings(max_examples=15)
def test_trails_join_by_the_majority_of_their_links(seed):
    rng = np.random.default_rng(seed)
    wrong = [(rng.integers(10), 40 + rng.integers(20, 40)) for _ in range(6)]
    _, errors = lay_out([straight(0, 0, 40), straight(0, 1, 40)], [(i, 40 + i) for i in range(40)], rng, wrong)
    assert errors.max() < 0.6


def test_one_link_does_not_join_two_trails():
    layout, _ = lay_out([straight(0, 0, 30), straight(0, 9, 20)], [], np.random.default_rng(0), [(5, 35)])
    assert layout.components.tolist() == [0] * 30 + [1] * 20


def test_a_row_of_look_alikes_does_not_fold_a_corridor():
    layout, errors = lay_out([straight(0, 0, 80)], [], np.random.default_rng(0), [(i, i + 16) for i in range(64)])
    assert len(layout.links) == 0
    assert errors.max() < 1


def test_a_long_tour_closes_its_loop():
    lap = np.vstack(
        [
            straight(0, 0, 40),
            straight(10, 0, 40, np.pi / 2),
            straight(10, 10, 40, np.pi),
            straight(0, 10, 40, -np.pi / 2),
        ]
    )
    tour, closing = np.vstack([lap, lap[:20]]), [(i, 160 + i) for i in range(20)]
    drifted, closed = (
        [lay_out([tour], links, np.random.default_rng(seed))[1][160] for seed in range(8)] for links in ([], closing)
    )
    assert max(drifted) > 0.8
    assert max(closed) < 0.15


def test_scale_comes_from_odometry():
    layout, errors = lay_out([straight(0, 0, 40)], [(i, i + 5) for i in range(35)], np.random.default_rng(0), scale=0.7)
    assert layout.scale(CAMERA) == pytest.approx(1 / 0.7, rel=0.04)
    assert errors.max() < 0.4


def test_bare_images_are_laid_out_by_links_alone():
    pairs = [(i, j) for i in range(30) for j in range(i + 1, min(30, i + 4))]
    layout, errors = lay_out([straight(0, 0, 30)], pairs, np.random.default_rng(0), [(2, 25)], bare=True)
    assert not layout.components.any()
    assert errors.max() < 0.4


def test_a_kept_layout_opens_as_it_was_solved_and_is_extended(toured, vision, tmp_path, monkeypatch):
    monkeypatch.setattr(atlas, "KEPT_FROM", 100)
    library = Library(Store(shutil.copytree(toured[0].library.store.folder, tmp_path / "store")), vision)
    library.index_new(most=200)
    library.link_new()
    solved, kept = Atlas(library).layout, Atlas(library).layout
    np.testing.assert_array_equal(kept.poses, solved.poses)
    assert (kept.components == solved.components).all() and len(kept.links) > 0.95 * len(solved.links)
    library.index_new()
    library.link_new()
    grown = Atlas(library).layout
    assert (grown.extended, grown.components.max()) == (len(library.views) - 200, 0)
    assert Atlas(library, afresh=True).layout.extended == Atlas(library).layout.extended == 0
    library.store.forget([library.views[5].id])
    assert library.views[5].id not in [row[0] for row in library.derived.poses()]


@pytest.mark.parametrize(("goal", "length_m", "whole"), [(40, 10, False), (-1, 110, True)])
def test_a_route_in_a_large_site_is_planned_on_as_little_ground_as_holds_it(monkeypatch, goal, length_m, whole):
    """The drive is a long U, so the way between its two ends leaves any box round them."""
    monkeypatch.setattr(atlas, "_SMALL_M2", 100)
    true = np.vstack([straight(0, 0, 200), straight(50, 0, 40, np.pi / 2), straight(50, 10, 200, np.pi)])
    views = [View(str(row), "r", "t", row, 0, CAMERA, Pose2.of(pose)) for row, pose in enumerate(true)]
    scans, gists = np.tile([np.log(5), 0.01], (len(views), BEAMS, 1)), SimpleNamespace(vectors=None)
    made = Atlas(
        SimpleNamespace(views=views, linked=len(views), scans=scans, links=lambda *_: np.zeros(0), gists=gists)
    )
    around, used = Surroundings(CAMERA, 0.1, np.zeros((1, 3)), scans[:1], np.zeros((0, 2)), 0.3), []
    grounds = (used.append(one) or one for one in made.grounds(0, true[[0, goal]]))
    route = plan_route(made.layout, grounds, true[0], true[goal], around, 8)
    assert travel(route.points)[-1] == pytest.approx(length_m, abs=1.5)
    assert (len(used[-1].rows) == len(views)) == whole


def test_summaries_and_links_that_are_kept_together_read_the_same_and_are_forgotten(
    toured, vision, tmp_path, monkeypatch
):
    for module in (derived, gallery, library):
        monkeypatch.setattr(module, "PAGE", 64)
    store = Store(shutil.copytree(toured[0].library.store.folder, tmp_path / "store"))
    scattered, paged = Library(store, vision), Library(store, vision)
    scattered.index_new()
    page = scattered.derived.page("summaries", scattered.ids[:64])
    paged.index_new()
    rows = np.arange(len(paged.ids))
    np.testing.assert_array_equal(paged.gists.vectors(rows), scattered.gists.vectors(rows))
    np.testing.assert_array_equal(scattered.links(0, 200), paged.links(0, 200))
    assert paged.derived.page("links from 64", paged.ids[64:128])
    store.forget(paged.ids[:1])
    paged.derived.add_page("summaries", paged.ids[:64], page)
    assert not any(page[:200] in path.read_bytes() for path in store.folder.glob("derived/*.db"))
