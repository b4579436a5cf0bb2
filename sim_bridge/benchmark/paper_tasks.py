"""What the paper's agent is given in each of its tasks (its sections 5 and 6)."""

from typing import TYPE_CHECKING

import numpy as np

from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array
from rana_ros.core.settings import ContextSettings, Settings
from rana_ros.language.ranking import GOAL_VIEWS, best_views, prompt
from rana_ros.navigation.agent import AgentPolicy, Brain
from rana_ros.navigation.object_agent import ObjectPolicy
from rana_ros.navigation.views_goal import covisibilities
from rana_ros.perception.features import Picture
from rana_ros.retrieval.library import Library
from sim_bridge.benchmark.episodes import Episode
from sim_bridge.benchmark.oracles import Rendered
from sim_bridge.benchmark.paper import Aim, Aiming, PaperRun, Retrieved, Source, paper_context

if TYPE_CHECKING:
    from sim_bridge.benchmark.evaluation import Trial


def start_run(
    trial: "Trial", episode: Episode, image: Array, settings: Settings, brain: Brain | None, rng: np.random.Generator
) -> PaperRun:
    context, task, vision = paper_context(settings, brain), trial.conditions.task, trial.vision
    assert brain
    if brain.shape.task == "object":
        if task != "object":
            raise RanaError("this agent takes object goals: give --task object")
        policy, views = object_policy(trial, episode.words, settings, brain, rng)
        aim, source = Aim(None, tuple(views[: context.size])), _source(trial, episode, context, np.zeros(0))
        return PaperRun(policy, lambda _: aim, source, vision, brain, settings)
    camera = trial.simulator.robot.camera.resized(*image.shape[1::-1])
    photo, aiming = Picture(image, vision.encode(image, camera)), None
    if task == "instance":
        library = trial.library
        photo = library.picture(library.views[library.descriptors.search(photo.features.descriptor, 1)[1][0]].id)
    elif task == "object":
        views = _clip_views(trial, episode.words, settings, GOAL_VIEWS)
        photo, aiming = trial.library.picture(views[0]), _most_in_sight(trial.library, views)
    source = _source(trial, episode, context, photo.features.descriptor)
    agent = AgentPolicy(brain, source.picture if source else lambda view: photo, rng)
    return PaperRun(agent, aiming or (lambda _: Aim(photo)), source, vision, brain, settings)


def object_policy(
    trial: "Trial", words: str, settings: Settings, brain: Brain, rng: np.random.Generator
) -> tuple[ObjectPolicy, list[str]]:
    """Section 6's agent, and its static context."""
    views, clip = _clip_views(trial, words, settings, brain.shape.size), trial.finder(settings).models.clip
    return ObjectPolicy(brain, trial.library.picture, rng, clip, prompt(words, settings.objects)), views


def _clip_views(trial: "Trial", words: str, settings: Settings, count: int) -> list[str]:
    finder, views = trial.finder(settings), trial.library.views
    while finder.embeddings.add(16):
        trial.stage("embedding")(len(finder.embeddings.made), len(views))
    rows = best_views(finder.embeddings.present(), words, settings.objects, finder.models.clip, count=count)
    return [views[row].id for row in rows]


def _most_in_sight(library: Library, views: list[str]) -> Aiming:
    pictures = [library.picture(view) for view in views]

    def aim(frame: Picture) -> Aim:
        best = int(np.argmax(covisibilities(library.vision, frame, pictures)))
        return Aim(pictures[best], (*views[:best], *views[best + 1 :]))

    return aim


def _source(trial: "Trial", episode: Episode, context: ContextSettings, goal: Array) -> Source | None:
    if (oracle := trial.conditions.oracle) in ("panorama", "path"):
        return Rendered(trial.simulator, trial.vision, episode.goal, context.size, along_path=oracle == "path")
    return None if context.kind == "none" else Retrieved(trial.library, trial.contexts, context, goal)
