"""Going to a thing: by its name, by a photo of it, and by OpenCLIP."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import HOUSE, ROOT
from PIL import Image
from test_worlds import build

from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Pose2
from rana_ros.core.settings import ModelSettings, ObjectSettings, make_model, make_settings
from rana_ros.core.values import Action, Outcome, Tilt
from rana_ros.language.finder import Finder
from rana_ros.language.indexes import ViewIndex
from rana_ros.language.models import WordModels
from rana_ros.language.objects import bears_a_second_look
from rana_ros.language.ranking import shares
from rana_ros.navigation.agent import Brain
from rana_ros.navigation.goals import GoalMaker
from rana_ros.navigation.views_goal import ViewsGoal
from rana_ros.perception.text import Clip
from rana_ros.retrieval.library import Library
from rana_ros.store.store import Store
from sim_bridge.benchmark.conditions import Conditions
from sim_bridge.benchmark.evaluation import Trial
from sim_bridge.benchmark.things import ThingEpisodes, true_things
from sim_bridge.simulators.buildings import load_scene
from sim_bridge.simulators.simulator import Simulator
from sim_bridge.simulators.world import Spot
from sim_bridge.training.agent_recipe import AgentRecipe
from sim_bridge.training.stages import train_stage

CATEGORY = "tv"
OBJECT_AGENT = {"agent.task": "object", "agent.context": "static", "agent.fusion": "gumbel", "agent.clip_width": 32}
OBJECT_AGENT |= {"worlds.robots": "locobot", "worlds.views": 20}


@pytest.fixture(scope="module")
def clip_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clip")
    subprocess.run([sys.executable, ROOT / "test" / "made_up_clip.py", folder], check=True)
    return folder


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return WordModels(ModelSettings(clip=tmp_path_factory.mktemp("no_clip")))


@pytest.fixture(scope="module")
def maker(detected, vision, models, robot_settings):
    finder = Finder(detected[0], models, ObjectSettings())
    finder.prepare(CATEGORY, lambda *_: None)
    return GoalMaker(vision, models, detected[0], finder, robot_settings.robot)


@pytest.fixture(scope="module")
def things():
    return true_things(HOUSE, load_scene(HOUSE))


def named(maker, words, simulator):
    return maker.of_found(maker.finding.by_words(words, simulator.robot.camera))


def episode_for(simulator, things, instance):
    chosen = [thing for thing in things if thing.category == CATEGORY]
    # The third is in a wall unit, and its photo is known to be taken for another black screen in the same room.
    episodes = ThingEpisodes(simulator.world, simulator.robot.camera, chosen[:2] if instance else chosen, HOUSE)
    return episodes.draw(np.random.default_rng(0), instance, (2, 5))


@pytest.mark.parametrize(
    ("words", "label"),
    [
        ("Sofa", "couch"),
        ("the TV!", "tv"),
        ("tv_monitor", "tv"),
        ("plants", "potted plant"),
        ("a comfy couch", "couch"),
        ("fridge", "refrigerator"),
        ("toilet paper", None),
        ("bookshelves", "bookcase"),
        ("kitchen", None),
        ("stapler", None),
        ("'; DROP TABLE made; --", None),
    ],
)
def test_words_are_matched_to_the_detectors_labels_by_meaning(models, words, label):
    assert models.vocabulary.label(words) == label


def test_a_second_look_tells_a_plant_from_the_trees_in_a_window(simulator, models):
    image = Simulator(load_scene("house:9008"), simulator.robot).photo(Spot(9.0, 6.2, 1.76))
    plants = [one for one in models.detector(image).detections if one.label == "potted plant"]
    for in_the_window in True, False:
        best = max((one for one in plants if (one.box[0] > 0.5) == in_the_window), key=lambda one: one.score)
        assert bears_a_second_look([(image, np.array(best.box))], "potted plant", models.namer) != in_the_window


def test_the_robot_stops_beside_the_nearest_thing_and_sees_it(simulator, things, maker, drive):
    episode = episode_for(simulator, things, instance=False)
    end, _ = drive(simulator, episode.start, named(maker, CATEGORY, simulator))
    assert end.outcome is Outcome.ARRIVED
    assert episode.is_at_thing(simulator.world, simulator.robot.camera, simulator.spot)
    assert simulator.travelled_m < episode.distance_m(simulator.world, episode.start) + 3


@pytest.mark.slow
def test_a_thing_that_has_been_taken_away_is_no_arrival(simulator, things, maker, drive):
    scene = load_scene(HOUSE)
    for part in (part for thing in scene.things if thing.category == CATEGORY for part in thing.surfaces):
        scene.surfaces[part] = scene.surfaces[part].moved(Pose2(), -10)
    start = episode_for(simulator, things, instance=False).start
    goal = named(maker, CATEGORY, simulator)
    goal._options = [option for option in goal._options if option.thing is goal._options[0].thing]
    assert drive(Simulator(scene, simulator.robot), start, goal)[0].outcome is Outcome.GOAL_NOT_FOUND


@pytest.mark.parametrize(
    ("words", "reason"), [("giraffe", "no giraffe has been seen"), ("stapler", "outside the detector's")]
)
def test_what_was_never_seen_is_not_found_without_moving(simulator, maker, drive, words, reason):
    end, steps = drive(simulator, simulator.spot, named(maker, words, simulator))
    assert (end.outcome, steps, reason in end.reason) == (Outcome.GOAL_NOT_FOUND, 0, True)


def test_a_phone_photo_leads_to_its_thing_and_one_from_elsewhere_to_none(simulator, things, maker, drive):
    episode, camera = episode_for(simulator, things, instance=True), simulator.robot.camera
    end, _ = drive(
        simulator, episode.start, maker.of_instance(simulator.world.colour(episode.camera, episode.goal), camera)
    )
    assert (end.outcome, episode.is_at_thing(simulator.world, camera, simulator.spot)) == (Outcome.ARRIVED, True)
    other = Simulator("house:9001", simulator.robot)
    far = episode_for(other, true_things("house:9001", load_scene("house:9001")), instance=True)
    assert not maker.of_instance(other.world.colour(far.camera, far.goal), camera).hypotheses()


def test_success_needs_the_thing_near_and_in_sight(simulator, things):
    episode, camera = episode_for(simulator, things, instance=True), simulator.robot.camera
    (thing,), world = episode.things, simulator.world
    point = episode.view_points[thing.distances_m(episode.view_points).argmax()]
    yaw = np.arctan2(*(thing.points.mean(0) - point)[1::-1])
    assert [thing.is_reached(world, camera, Spot.at(point, yaw + turn)) for turn in (0, np.pi)] == [True, False]
    assert thing.share_seen(world, camera, episode.goal) > 0
    assert thing.is_reached(world, camera, episode.goal) == (thing.distances_m(episode.goal.point) < 1)


def test_an_index_resumes_and_loses_what_is_forgotten(toured, vision, tmp_path):
    library, calls = Library(Store(shutil.copytree(toured[0].library.store.folder, tmp_path / "s")), vision), []
    library.index_new()

    def index():
        return ViewIndex(library, "test", lambda image: calls.append(1) or image[:9].tobytes(), bytes, sparse=False)

    index().add(5)
    again = index()
    again.add(2)
    assert (len(calls), len(again.made), again.backlog) == (7, 7, len(library.views) - 7)
    library.store.forget([library.views[3].id])
    assert again.made[3][:300] not in (library.store.folder / "derived" / "test.db").read_bytes()


def test_the_export_gives_open_clips_own_outputs(clip_folder):
    clip, theirs = Clip(ModelSettings(clip=clip_folder / "bundle")), np.load(clip_folder / "outputs.npz")
    np.testing.assert_allclose([clip.text(text) for text in theirs["texts"].tolist()], theirs["read"], atol=1e-5)
    np.testing.assert_allclose(clip.image(theirs["image"]), theirs["seen"][0], atol=1e-5)
    assert clip.scale == pytest.approx(theirs["scale"])


def test_the_softmax_is_over_the_categories_and_the_words():
    asked, settings = [], ObjectSettings(prompt="{} {x}", categories="chair, bed")

    def text(prompt):
        asked.append(prompt)
        return np.eye(3)[["chair {x}", "bed {x}", "{0} {x}"].index(prompt)]

    assert shares(np.eye(3), "Bed", settings, text, np.log(4)) == pytest.approx([0.2, 0.8, 0.5])
    assert shares(np.eye(3), "{0}", settings, text, np.log(4)) == pytest.approx([1 / 6, 1 / 6, 4 / 6])
    assert len(asked) == 5


def test_other_words_go_to_open_clip(toured, clip_folder):
    models = WordModels(ModelSettings(clip=clip_folder / "bundle"))
    eager, strict = (Finder(toured[0], models, ObjectSettings(least_share=share)) for share in (0, 0.99))
    assert eager.by_words("stapler", None).indexing
    for finder in (eager, strict):
        finder.prepare("stapler", lambda *_: None)
    found = eager.by_words("stapler", None)
    assert (found.label, found.indexing, len(found.views), found.scores) == ("", False, 9, sorted(found.scores)[::-1])
    assert "sees no stapler" in strict.by_words("stapler", None).reason


def test_of_open_clips_views_the_one_in_sight_becomes_the_goal(toured, simulator, vision, drive):
    views = [
        view.id
        for row, view in enumerate(toured[0].library.views)
        if np.exp(toured[0].library.scans[row][:, 0]).min() > 2
    ]
    goal, near = ViewsGoal([views[0], views[-1]], vision, toured[0]), toured[1].spots[views[-1]]
    assert drive(simulator, near, goal)[0].outcome is Outcome.ARRIVED
    assert (goal.view, goal.context, simulator.distance_to(near) < 1) == (views[-1], [views[0]], True)


def test_query_finds_things_among_loose_photos(rana, simulator, things, photos, tmp_path):
    episode = episode_for(simulator, things, instance=True)
    Image.fromarray(simulator.world.colour(episode.camera, episode.goal)).save(photos / "it.png")
    rana("ingest", "--store", tmp_path / "store", photos)
    result = rana("query", "--store", tmp_path / "store", "--json", "--text", "Television", "--text", "zebra")
    seen, zebra = map(json.loads, result.stdout.splitlines())
    assert (seen["query"], zebra["matches"], "no zebra" in result.stderr) == ("Television", [], True)
    assert any(match["source"].endswith("it.png") for match in seen["matches"])


def test_the_object_agent_trains_exports_and_tilts(clip_folder, vision, tmp_path):
    values = OBJECT_AGENT | {"worlds.scenes": HOUSE, "worlds.max_steps": 6}
    recipe = make_model(AgentRecipe, values | {"ppo.rounds": 1, "ppo.steps": 12, "ppo.epochs": 1})
    settings = make_settings({"models.clip": clip_folder / "bundle", "models.agent": tmp_path, "mission.max_steps": 1})
    train_stage("ppo", recipe, None, settings, tmp_path, lambda *_: None)
    trial = Trial(HOUSE, 0, Conditions(protocol="paper", task="object", robot="locobot", views=20), vision)
    brain, poses = Brain(settings.models, vision), []
    assert brain.shape.inputs()["goal"] == (64,)
    for motion in (Tilt.DOWN, Action.LEFT):
        core, bias = brain.core, 1000 * np.eye(6)[1 + brain.shape.motions.index(motion)]
        brain.core = lambda core=core, bias=bias, **inputs: (core(**inputs)[0] + bias, *core(**inputs)[1:])
        path, brain.core = trial.run(0, settings, brain).path, core
        poses.append((trial.simulator.frame().camera.mount_pitch_deg, round(np.sin(path[1].yaw - path[0].yaw), 3)))
    assert poses == [(30, 0), (0, 0.5)]
    with pytest.raises(RanaError, match="tilts"):
        Trial(HOUSE, 0, Conditions(views=20), vision).run(0, settings, brain)


@pytest.mark.slow
def test_the_object_agent_learns_to_find_the_one_thing_in_a_room(clip_folder, vision, tmp_path):
    boxes = {"chair": [[-2, 0, -2], [-1.2, 1.4, -1.2]]}
    floor = [[-2, -0.1, -2], [2, 0, 2]], (90, 90, 90)
    scene = build(tmp_path / "room.glb", [floor, (boxes["chair"], (255, 0, 0))])
    listed = [{"name": name, "min": low, "max": high} for name, (low, high) in boxes.items()]
    (tmp_path / "room.objects.json").write_text(json.dumps(listed))
    conditions = Conditions(protocol="paper", task="object", robot="locobot", views=20)
    values = OBJECT_AGENT | {"agent.size": 2, "worlds.scenes": scene, "worlds.max_steps": 40, "imitation.steps": 400}
    trial, successes = Trial(scene, 0, conditions, vision), []
    for rounds in (0, 8):
        out = tmp_path / str(rounds)
        settings = make_settings({"models.clip": clip_folder / "bundle", "models.agent": out, "mission.max_steps": 40})
        recipe = make_model(AgentRecipe, values | {"imitation.rounds": rounds, "imitation.updates": 100})
        train_stage("imitation", recipe, None, settings, out, lambda *_: None)
        brain = Brain(settings.models, vision)
        successes.append(sum(trial.run(number, settings, brain).success for number in range(30)))
    print(f"Of 30 episodes, {successes[0]} succeed before training and {successes[1]} after")
    assert successes[1] > successes[0] + 10
