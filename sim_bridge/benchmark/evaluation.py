"""Running one episode. The navigator is given frames, a photo and a store, and nothing else."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from rana_ros.camera.images import decode_photo, to_jpeg
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array
from rana_ros.core.settings import ContextSettings, Settings
from rana_ros.core.values import Place
from rana_ros.language.finder import Finder
from rana_ros.language.models import WordModels
from rana_ros.language.ranking import GOAL_VIEWS, best_views, prompt
from rana_ros.navigation.agent import AgentPolicy, Brain
from rana_ros.navigation.goal import Goal
from rana_ros.navigation.goals import GoalMaker
from rana_ros.navigation.journal import End
from rana_ros.navigation.navigator import Navigator
from rana_ros.navigation.object_agent import ObjectPolicy
from rana_ros.perception.features import Picture
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.context import Contexts
from rana_ros.retrieval.library import Library, Progress
from rana_ros.retrieval.retriever import Retriever
from sim_bridge.benchmark.conditions import Conditions
from sim_bridge.benchmark.episodes import Episode, episode_rng, random_episode, trial_seed
from sim_bridge.benchmark.failures import Truth, find_cause, plain_cause
from sim_bridge.benchmark.metrics import Record, difficulty_of
from sim_bridge.benchmark.oracles import Rendered, pose_graph
from sim_bridge.benchmark.paper import PaperRun, Retrieved, Source, paper_context
from sim_bridge.benchmark.paper_goals import Aim, most_in_sight, nearest_view
from sim_bridge.benchmark.pictures import Film
from sim_bridge.benchmark.stores import scene_store
from sim_bridge.benchmark.things import ThingEpisodes, true_things
from sim_bridge.simulators.buildings import is_generated, load_scene, scene_seed
from sim_bridge.simulators.changes import changed, exposed
from sim_bridge.simulators.embedded import EmbeddedWorld
from sim_bridge.simulators.renderer import Renderer
from sim_bridge.simulators.robots import ROBOTS
from sim_bridge.simulators.simulator import Simulator, open_world
from sim_bridge.simulators.world import Spot, World

Watch = Callable[[Navigator, Spot], None]
Stage = Callable[[str], Progress]


def quietly(name: str) -> Progress:
    return lambda done, total: None


class Trial:
    """One scene with its store. Episode `n` depends on the scene, the conditions, the seed and `n` alone.

    The store is recorded, encoded and linked when each is first needed.
    """

    def __init__(self, name: str, seed: int, conditions: Conditions, vision: Vision, stage: Stage = quietly) -> None:
        self.name, self._conditions, self._vision, self._stage = name, conditions, vision, stage
        self._seeds, self._seed = (scene_seed(name), seed), trial_seed(scene_seed(name), seed)
        self._scene = changed(load_scene(name), np.random.default_rng([self._seed, 2])) if conditions.changed else name
        self.simulator = Simulator(self._scene, ROBOTS[conditions.robot], conditions.sim)
        self._finder: Finder | None = None

    @cached_property
    def _stored(self) -> tuple[Library, Truth]:
        conditions, recorder = self._conditions, self.simulator
        if conditions.store_robot or conditions.changed:
            recorder = Simulator(self.name, ROBOTS[conditions.store_robot or conditions.robot], conditions.sim)
        store, spots = scene_store(recorder, conditions, self._seed, self._stage("recording"))
        library = Library(store, self._vision)
        library.index_new(self._stage("encoding"))
        return library, Truth(spots)

    @property
    def library(self) -> Library:
        return self._stored[0]

    @property
    def truth(self) -> Truth:
        return self._stored[1]

    @cached_property
    def retriever(self) -> Retriever:
        self.library.link_new(self._stage("linking"))
        return Retriever(self.library)

    @cached_property
    def contexts(self) -> Contexts:
        if self._conditions.oracle != "pose_graph":
            return Contexts(self.library)
        points = np.array([self.truth.spots[view.id].point for view in self.library.views])
        return Contexts(self.library, lambda *_: pose_graph(points))

    @cached_property
    def _drawn_in(self) -> World:
        """A generated building has the same episodes in both simulators."""
        robot = self.simulator.robot
        if self._conditions.sim != "embedded" and is_generated(self.name):
            return open_world(self._scene, "embedded", robot.radius_m, robot.height_m)
        return self.simulator.world

    @cached_property
    def _thing_episodes(self) -> ThingEpisodes:
        scene, robot = load_scene(self._scene) if isinstance(self._scene, str) else self._scene, self.simulator.robot
        world = EmbeddedWorld(Renderer(scene), robot.radius_m, robot.height_m)
        return ThingEpisodes(world, robot.camera, true_things(self.name, scene), self.name)

    def run(
        self,
        number: int,
        settings: Settings,
        brain: Brain | None,
        episode: Episode | None = None,
        watch: Watch = lambda *_: None,
        film: Film | None = None,
    ) -> Record:
        """`watch` is called after each of our navigator's steps, with the true goal."""
        simulator, rng = self.simulator, episode_rng(*self._seeds, number)
        episode = self._settled(episode or self.draw(rng, number))
        image = self._photo(episode, number)
        if self._conditions.protocol == "paper":
            agent: Navigator | PaperRun = self._paper_run(episode, image, settings, brain, number)
        else:
            agent = Navigator(self._goal(episode, image, settings), self._vision, self.retriever, settings, brain)
        simulator.place(episode.start, rng)
        path, seconds, goals = list[Spot](), 0.0, list[Place]()
        while True:
            path.append(simulator.spot)
            frame, started = simulator.frame(), time.perf_counter()
            decision = agent.step(frame)
            seconds += time.perf_counter() - started
            if isinstance(agent, Navigator):
                watch(agent, episode.goal)
                goals += [agent.journal.goal] if agent.journal.goal else []
            if film:
                context = [agent.stored(waypoint.view).image for waypoint in agent.context]
                film.add(frame.image, image, context, simulator.floor, episode, path)
            if isinstance(decision, End):
                break
            simulator.act(decision, own_turns=isinstance(agent, PaperRun))
        geodesic_m = episode.distance_m(simulator.world, episode.start)
        record = Record(
            scene=self.name,
            number=number,
            outcome=decision.outcome,
            geodesic_m=geodesic_m,
            final_m=episode.distance_m(simulator.world, simulator.spot),
            travelled_m=simulator.travelled_m,
            collisions=simulator.collisions,
            overruled=0,
            refused=0,
            step_ms=1000 * seconds / len(path),
            goal=episode.goal.pose,
            believed_goal=None,
            path=[spot.pose for spot in path],
            heights_m=[spot.z for spot in path],
            success_m=self._conditions.reach_m,
            episode_id=episode.id,
            category=episode.category,
            at_thing=episode.is_at_thing(simulator.world, simulator.camera, simulator.spot),
            difficulty=episode.difficulty or difficulty_of(geodesic_m),
        )
        self.last = episode, image
        return self._explained(record, agent, goals) if isinstance(agent, Navigator) else _plainly(record)

    def _explained(self, record: Record, navigator: Navigator, goals: list[Place]) -> Record:
        return replace(
            record,
            overruled=navigator.journal.overruled,
            refused=navigator.journal.refused,
            believed_goal=self.truth.of(goals[-1] if goals else None),
            cause=find_cause(record, navigator.localiser.here, goals, self.retriever.atlas.layout, self.truth),
        )

    def _settled(self, episode: Episode) -> Episode:
        """On this simulator's ground. A photo from another camera stays where it was taken."""
        world = self.simulator.world
        start = world.settle(episode.start)
        goal = episode.goal if episode.camera or episode.category else world.settle(episode.goal)
        if start is None or goal is None:
            advice = ": Gibson, HM3D and scenes with several floors need --sim habitat" * (
                self._conditions.sim != "habitat"
            )
            raise RanaError(f"episode {episode.id} does not start and end on the ground of {self.name}{advice}")
        return replace(episode, start=start, goal=goal)

    def draw(self, rng: np.random.Generator, number: int) -> Episode:
        conditions = self._conditions
        if conditions.task in (None, "image"):
            return random_episode(self._drawn_in, rng, *conditions.distance)
        if conditions.absent:
            return self._thing_episodes.absent(rng, number)
        return self._thing_episodes.draw(rng, conditions.task == "instance", conditions.distance)

    def _photo(self, episode: Episode, number: int) -> Array:
        image = self.simulator.world.colour(episode.camera or self.simulator.robot.camera, episode.goal)
        if self._conditions.exposed:
            image = exposed(image, np.random.default_rng([self._seed, 3, number]))
        if self._conditions.protocol == "ours":  # As a file would bring it.
            image = decode_photo(to_jpeg(image), "the goal").image
        return image

    def finder(self, settings: Settings) -> Finder:
        if self._finder is None:
            self._models = WordModels(settings.models)
            retriever = self.retriever if self._conditions.protocol == "ours" else Retriever(self.library)
            self._finder = Finder(retriever, self._models, settings.objects)
        return self._finder

    def _goal(self, episode: Episode, image: Array, settings: Settings) -> Goal:
        finder, camera = self.finder(settings), self.simulator.robot.camera
        maker = GoalMaker(self._vision, self._models, self.retriever, finder, settings.robot)
        if self._conditions.task == "instance":
            return maker.of_instance(image, camera)
        if self._conditions.task != "object":
            return maker.of_photo(image, camera)
        finder.prepare(episode.words, self._stage("looking for objects"))
        goal = maker.of_words(episode.words, camera)
        assert goal
        return goal

    def _clip_views(self, words: str, settings: Settings, count: int) -> list[str]:
        index = self.finder(settings).embeddings
        while index.add(16):
            self._stage("embedding")(len(index.made), len(self.library.views))
        rows = best_views(index.present(), words, settings.objects, self._models.clip, count=count)
        return [self.library.views[row].id for row in rows]

    def object_policy(
        self, words: str, settings: Settings, brain: Brain, rng: np.random.Generator
    ) -> tuple[ObjectPolicy, list[str]]:
        """Section 6's agent, and its static context."""
        views, text = self._clip_views(words, settings, brain.shape.size), prompt(words, settings.objects)
        return ObjectPolicy(brain, self.library.picture, rng, self._models.clip, text), views

    def _paper_run(
        self, episode: Episode, image: Array, settings: Settings, brain: Brain | None, number: int
    ) -> PaperRun:
        context, task, rng = (
            paper_context(settings, brain),
            self._conditions.task,
            np.random.default_rng([self._seed, 4, number]),
        )
        assert brain
        if brain.shape.task == "object":
            if task != "object":
                raise RanaError("this agent takes object goals: give --task object")
            policy, views = self.object_policy(episode.words, settings, brain, rng)
            aim, source = Aim(None, tuple(views[: context.size])), self._source(episode, context, np.zeros(0))
            return PaperRun(policy, lambda _: aim, source, self._vision, brain, settings)
        photo = Picture(image, self._vision.encode(image, self.simulator.robot.camera.resized(*image.shape[1::-1])))
        photo, aiming = nearest_view(self.library, photo) if task == "instance" else photo, None
        if task == "object":
            views = self._clip_views(episode.words, settings, GOAL_VIEWS)
            photo, aiming = self.library.picture(views[0]), most_in_sight(self.library, views)
        source = self._source(episode, context, photo.features.descriptor)
        stored = source.picture if source else lambda view: photo
        return PaperRun(
            AgentPolicy(brain, stored, rng), aiming or (lambda _: Aim(photo)), source, self._vision, brain, settings
        )

    def _source(self, episode: Episode, context: ContextSettings, goal: Array) -> Source | None:
        if (oracle := self._conditions.oracle) in ("panorama", "path"):
            return Rendered(self.simulator, self._vision, episode.goal, context.size, along_path=oracle == "path")
        return None if context.kind == "none" else Retrieved(self.library, self.contexts, context, goal)


def _plainly(record: Record) -> Record:
    return replace(record, cause=plain_cause(record))
