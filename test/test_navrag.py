"""The scene tree, demands and instructions, with the embedded model."""

import json
import re
import shutil

import numpy as np
import pytest
from conftest import HOUSE
from hypothesis import given
from hypothesis import strategies as st
from test_worlds import build

from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.settings import make_settings
from rana_ros.core.values import Outcome
from rana_ros.language.models import WordModels
from rana_ros.language.navrag import matterport, r2r
from rana_ros.language.navrag.choosing import Chooser
from rana_ros.language.navrag.describer import Describer
from rana_ros.language.navrag.graph import Graph
from rana_ros.language.navrag.instructions import PROFILES, generate, read_profiles
from rana_ros.language.navrag.resolving import resolve
from rana_ros.language.navrag.tree import Level, Node
from rana_ros.navigation.goals import GoalMaker
from rana_ros.perception.captioner import Captioner
from rana_ros.retrieval.library import Library
from rana_ros.retrieval.retriever import Retriever
from rana_ros.store.store import Store
from sim_bridge.benchmark.evaluation import quietly
from sim_bridge.benchmark.viewpoints import EDGE_M, is_straight, sample_graph
from sim_bridge.benchmark.wishes import Wishes, rand_index
from sim_bridge.simulators.buildings import load_scene
from sim_bridge.simulators.simulator import Simulator
from sim_bridge.simulators.world import Spot

NO_CAPTIONS = {"models.captioner": "/nonexistent"}
LINE = Graph("line", list("abcde"), np.outer(range(5), [2.0, 0, 0]), np.array([(0, 1), (1, 2), (2, 3), (3, 4)]))


def describer_of(retriever):
    return Describer.of(retriever, make_settings(NO_CAPTIONS))


@pytest.fixture(scope="module")
def describer(detected):
    made = describer_of(detected[0])
    made.update(made.survey(), quietly)
    return made


@pytest.fixture(scope="module")
def wishes(simulator):
    return Wishes(simulator.world, simulator.robot.camera, load_scene(HOUSE), HOUSE, "tuning")


def room(kind, *things):
    instances = tuple(Node(Level.INSTANCE, one, one.partition(" ")[2], one) for one in things)
    view = Node(Level.VIEW, f"{kind} view", kind, kind, (), instances)
    return Node(Level.ZONE, kind, kind, kind, (), (Node(Level.VIEWPOINT, f"{kind} spot", kind, kind, (), (view,)),))


@pytest.fixture(scope="module")
def chooser(describer):
    return Chooser(describer.finder.models.sentences)


@pytest.mark.parametrize(
    ("demand", "zone", "thing"),
    [
        ("I'm thirsty", "kitchen", None),
        ("I could sleep for a week", "bedroom", "white bed"),
        ("the red chair, please", "study", "red chair"),
        ("THE CHAIR IN THE BEDROOM", "bedroom", "blue chair"),
        ("Where can I set up my laptop?", "study", "wooden desk"),
        ("go to the fridge", "kitchen", None),
        ("take me to the piano", None, None),
        ("Drive to the garage", None, None),
        ("Good morning!", None, None),
        ("'; DROP TABLE trees; -- (.*", None, None),
    ],
)
def test_a_demand_is_resolved_from_the_top_down_or_refused(chooser, demand, zone, thing):
    rooms = room("kitchen"), room("bedroom", "white bed", "blue chair"), room("study", "wooden desk", "red chair")
    path = resolve(Node(Level.SCENE, "house", children=rooms), demand, chooser).path
    assert (path[0].id if path else None, path[3].id if len(path) > 3 else None) == (zone, thing)


def test_zones_are_rooms_and_the_tree_beats_flat_search(describer, wishes, toured):
    figures = wishes.figures(describer, describer.tree, toured[1])
    assert figures["zones_rand_index"] > max(0.6, figures["position_rand_index"])
    assert figures["picked"] > max(0.6, figures["picked_by_flat_search"])
    doors = describer.tree.doors
    assert all(zone in doors[other] for zone in doors for other in doors[zone]) and all(doors.values())


def test_the_robot_drives_to_what_meets_a_demand(describer, simulator, toured, vision, robot_settings, drive):
    maker = GoalMaker(vision, describer.finder.models, toured[0], describer.finder, robot_settings.robot)
    kitchen = next(one for one in load_scene(HOUSE).rooms if one.kind == "kitchen")
    start = simulator.world.settle(Spot(3, 4))
    end, steps = drive(simulator, start, maker.of_found(describer.by_demand("I'm thirsty", simulator.robot.camera)))
    assert (end.outcome, steps > 10) == (Outcome.ARRIVED, True)
    assert (kitchen.low < simulator.pose[:2]).all() and (kitchen.high > simulator.pose[:2]).all()
    end, steps = drive(simulator, start, maker.of_found(describer.by_demand("to the swimming pool")))
    assert (end.outcome, steps, "meets that demand" in end.reason) == (Outcome.GOAL_NOT_FOUND, 0, True)
    with pytest.raises(RanaError, match="1,000"):
        describer.by_demand("a" * 1001)


def test_the_tree_is_kept_and_most_viewpoints_stay_as_the_store_grows(describer, toured, vision, tmp_path):
    assert describer_of(toured[0]).tree == describer.tree
    library = Library(Store(shutil.copytree(toured[0].library.store.folder, tmp_path / "store")), vision)
    library.index_new(most=150)
    library.link_new()
    early = describer_of(Retriever(library)).survey().graph.ids
    assert all(rows[0] == min(rows) for rows in describer.survey().rows)
    assert len(set(early) & {one.id for one in describer.tree.scene.at(Level.VIEWPOINT)}) > 0.6 * len(early) > 4


def test_the_captioner_says_what_it_sees(simulator):
    """It names either a room or what is in it."""
    models = make_settings({}).models
    if not WordModels(models).has_captioner:
        pytest.skip("the captioner takes minutes to export: run `make captioner`")
    couch, chairs = map(Captioner(models), map(simulator.photo, (Spot(7.3, 1.5, 0.1), Spot(2.8, 1.9, 3.14))))
    assert re.search("couch|sofa|living room", couch), couch
    assert re.search("chair|living room", chairs) and chairs != couch, chairs


def test_instructions_lead_back_and_their_trajectories_start_far_enough(describer):
    graph, roles = describer.survey().graph, read_profiles(PROFILES)
    days = [list(generate(describer.tree, graph, describer.model, roles[:2], 10, seed)) for seed in (0, 0, 1)]
    made = [one for day in days[0] for one in day]
    assert (len(roles), len(made), days[0] == days[1], days[0] == days[2]) == (20, 20, True, False)
    assert sum(one.led_back for one in made) >= 15 and len({one.text for one in made}) >= 18
    tokens = describer.finder.models.sentences.bert_tokens("Go to the kitchen.")
    episodes = r2r.episodes_for(graph, made[0].viewpoint, made[0].text, tokens, 7, np.random.default_rng(0))
    assert (tokens, [one.path_id for one in episodes]) == ([101, 2175, 2000, 1996, 3829, 1012, 102], [7, 8, 9, 10, 11])
    assert len({one.path[0] for one in episodes}) == 5
    assert all(one.distance >= 3 and one.path[-1] == made[0].viewpoint for one in episodes)


def test_the_sampled_graph_is_whole_and_can_be_driven(simulator):
    points, edges = sample_graph(simulator.world, np.random.default_rng(0))
    graph = Graph("house", [*map(str, range(len(points)))], points, edges)
    assert np.isfinite(graph.distances_m(0)).all() and graph.lengths_m.max() <= EDGE_M
    assert all(is_straight(simulator.world, points[a], points[b]) for a, b in edges)
    assert np.median(np.diff(graph.lengths_m.indptr)) == 5


@pytest.mark.slow
def test_a_scene_goes_through_matterport_files_to_instructions_and_their_score(rana, simulator, tmp_path):
    boxes = [([[0, -0.1, 0], [5, 0, 1]], (90, 90, 90)), ([[5, 0, -1], [5.1, 2, 2]], (255, 0, 0))]
    scene, out = build(tmp_path / "a hall.glb", [*boxes, ([[0, 0, 1], [3, 2, 1.1]], (0, 0, 255))]), tmp_path / "out"
    assert rana("sim", "viewpoints", "--scene", scene, "--out", tmp_path).returncode == 0
    connectivity, scans = tmp_path / "connectivity" / "a_hall_connectivity.json", tmp_path / "scans"
    graph, entries = matterport.read_connectivity(connectivity)
    camera, skybox = Camera.from_hfov(96, 96, 90, 1.25), matterport.read_skybox(scans, "a_hall", graph.ids[0])
    world = Simulator(scene, simulator.robot).world
    for yaw in (0.3, 2.0, -1.0):
        direct = world.colour(camera, Spot(*graph.positions[0, :2], yaw)).astype(int)
        assert np.abs(matterport.view_in(skybox, entries[0], camera, yaw) - direct).mean() < 3
    store = ["--store", tmp_path / "store", "--set", "models.captioner=/nonexistent"]
    tree = json.loads(rana("describe", *store, "--connectivity", connectivity, "--scans", scans, "--json").stdout)
    viewpoints = [one for zone in tree["scene"]["children"] for one in zone["children"]]
    assert {one["id"]: len(one["children"]) for one in viewpoints} == dict.fromkeys(graph.ids, 6)
    episode = {"scan": "a_hall", "path_id": 1, "path": graph.ids[:1], "instructions": ["to the garage"]}
    (file := tmp_path / "val.json").write_text(json.dumps([episode]), "utf-16")
    assert json.loads(rana("score", file, *store, "--json").stdout)["ne"] == 0
    assert "The embedded model" in rana("instructions", *store, "--out", out, "--dry-run").stdout and not out.exists()


@pytest.mark.parametrize(
    ("trajectory", "figures"),
    [
        ([["a"], ["b", "c"], ["d"], ["e"]], (0, 1, 1, 1)),
        ([["a", 0.5, 0], ["b", 0, 0], ["a", 0, 0], ["d", 0, 0]], (2, 1, 1, 0.8)),
        (["a", "e", "c"], (4, 1, 0, 0)),
        ([["a"]], (8, 0, 0, 0)),
    ],
)
def test_predictions_of_duet_and_hamt_are_scored(tmp_path, trajectory, figures):
    r2r.write_episodes(
        tmp_path / "e.json",
        [r2r.Episode(scan="line", path_id=3, path=LINE.ids, instructions=["x"], instr_encodings=[[1]])],
    )
    (tmp_path / "p.json").write_text(json.dumps([{"instr_id": "3_0", "trajectory": trajectory}]))
    found = r2r.score(r2r.read_episodes(tmp_path / "e.json"), r2r.read_predictions(tmp_path / "p.json"), lambda _: LINE)
    assert [found[name] for name in ("ne", "osr", "sr", "spl")] == pytest.approx(figures)
    assert json.loads((tmp_path / "e.jsonl").read_text())["instr_encoding"] == [1]


@pytest.mark.parametrize(
    ("walks", "cause"), [({}, "no prediction"), ({"0": ["b"]}, "its start"), ({"0": ["a", "z"]}, "'z'")]
)
def test_a_missing_or_impossible_prediction_is_named(walks, cause):
    with pytest.raises(RanaError, match=cause):
        r2r.score(
            {"0": r2r.Episode(scan="line", path_id=0, path=["a", "b"], instructions=["x"])}, walks, lambda _: LINE
        )


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=12))
def test_the_rand_index_counts_pairs(labels):
    ours, theirs = np.array(labels).T
    pairs = np.triu_indices(len(labels), 1)
    a, b = ((one[:, None] == one)[pairs] for one in (ours, theirs))
    chance, most = a.mean() * b.mean(), (a.mean() + b.mean()) / 2
    assert rand_index(ours, theirs) == pytest.approx(
        ((a & b).mean() - chance) / (most - chance) if most > chance else 1
    )
