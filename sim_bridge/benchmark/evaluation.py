"""Running one episode. The navigator is given frames, a photo and a store, and nothing else."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from rana_ros.camera.images import decode_photo, to_jpeg
from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array
from rana_ros.core.settings import Settings
from rana_ros.core.values import Place
from rana_ros.language.finder import Finder
from rana_ros.language.navrag.describer import Describer
from rana_ros.navigation.agent import Brain
from rana_ros.navigation.goal import Goal
from rana_ros.navigation.goals import GoalMaker
from rana_ros.navigation.journal import End
from rana_ros.navigation.navigator import Navigator
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.context import Contexts
from rana_ros.retrieval.gallery import Progress, unwatched
from rana_ros.retrieval.library import Library
from rana_ros.retrieval.retriever import Retriever
from sim_bridge.benchmark.conditions import Conditions
from sim_bridge.benchmark.episodes import Episode, episode_rng, random_episode, trial_seed
from sim_bridge.benchmark.failures import Truth, find_cause, plain_cause
from sim_bridge.benchmark.metrics import Record, difficulty_of
from sim_bridge.benchmark.oracles import pose_graph
from sim_bridge.benchmark.paper import PaperRun
from sim_bridge.benchmark.paper_tasks import start_run
from sim_bridge.benchmark.pictures import Film
from sim_bridge.benchmark.stores import scene_store
from sim_bridge.benchmark.things import ThingEpisodes, true_things
from sim_bridge.benchmark.wishes import Wishes
from sim_bridge.simulators.buildings import is_generated, load_scene, scene_seed
from sim_bridge.simulators.changes import changed, exposed
from sim_bridge.simulators.embedded import EmbeddedWorld
from sim_bridge.simulators.renderer import Renderer
from sim_bridge.simulators.robots import ROBOTS
from sim_bridge.simulators.scene import Scene
from sim_bridge.simulators.simulator import Simulator, open_world
from sim_bridge.simulators.world import Spot, World

Watch = Callable[[Navigator, Spot], None]
Stage = Callable[[str], Progress]


def quietly(name: str) -> Progress:
    return unwatched


class Trial:
    """One scene with its store. Episode `n` depends on the scene, the conditions, the seed and `n` alone.

    The store is recorded, encoded and linked when each is first needed.
    """

    def __init__(self, name: str, seed: int, conditions: Conditions, vision: Vision, stage: Stage = quietly) -> None:
        self.name, self.conditions, self.vision, self.stage = name, conditions, vision, stage
        self._seeds, self._seed = (scene_seed(name), seed), trial_seed(scene_seed(name), seed)
        self._scene = changed(load_scene(name), np.random.default_rng([self._seed, 2])) if conditions.changed else name
        self.simulator = Simulator(self._scene, ROBOTS[conditions.robot], conditions.sim)
        self._describer: Describer | None = None
        self._scene_figures: dict[str, float] = {}

    @cached_property
    def _stored(self) -> tuple[Library, Truth]:
        conditions, recorder = self.conditions, self.simulator
        if conditions.store_robot or conditions.changed:
            recorder = Simulator(self.name, ROBOTS[conditions.store_robot or conditions.robot], conditions.sim)
        store, spots = scene_store(recorder, conditions, self._seed, self.stage("recording"))
        library = Library(store, self.vision)
        library.index_new(self.stage("encoding"))
        return library, Truth(spots)

    @property
    def library(self) -> Library:
        return self._stored[0]

    @property
    def truth(self) -> Truth:
        return self._stored[1]

    @cached_property
    def retriever(self) -> Retriever:
        self.library.link_new(self.stage("linking"))
        return Retriever(self.library)

    @cached_property
    def contexts(self) -> Contexts:
        if self.conditions.oracle != "pose_graph":
            return Contexts(self.library)
        points = np.array([self.truth.spots[view.id].point for view in self.library.views])
        return Contexts(self.library, lambda *_: pose_graph(points))

    @cached_property
    def _drawn_in(self) -> World:
        """A generated building has the same episodes in both simulators."""
        robot = self.simulator.robot
        if self.conditions.sim != "embedded" and is_generated(self.name):
            return open_world(self._scene, "embedded", robot.radius_m, robot.height_m)
        return self.simulator.world

    @cached_property
    def _labelled(self) -> tuple[EmbeddedWorld, Camera, Scene]:
        scene, robot = load_scene(self._scene) if isinstance(self._scene, str) else self._scene, self.simulator.robot
        return EmbeddedWorld(Renderer(scene), robot.radius_m, robot.height_m), robot.camera, scene

    @cached_property
    def _thing_episodes(self) -> ThingEpisodes:
        world, camera, scene = self._labelled
        return ThingEpisodes(world, camera, true_things(self.name, scene), self.name)

    @cached_property
    def wishes(self) -> Wishes:
        return Wishes(*self._labelled, self.name, self.conditions.demands)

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
        episode = self.settled(episode or self.draw(rng, number))
        image = self._photo(episode, number)
        if self.conditions.protocol == "paper":
            agent: Navigator | PaperRun = start_run(
                self, episode, image, settings, brain, np.random.default_rng([self._seed, 4, number])
            )
        else:
            agent = Navigator(self._goal(episode, image, settings), self.vision, self.retriever, settings, brain)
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
            success_m=self.conditions.reach_m,
            episode_id=episode.id,
            category=None if self._scene_figures else episode.category,
            demand=episode.category if self._scene_figures else None,
            scene_figures=self._scene_figures,
            at_thing=episode.is_at_thing(simulator.world, simulator.camera, simulator.spot),
            difficulty=episode.difficulty or difficulty_of(geodesic_m),
        )
        self.last = episode, image
        return (
            self._explained(record, agent, goals)
            if isinstance(agent, Navigator)
            else replace(record, cause=plain_cause(record))
        )

    def _explained(self, record: Record, navigator: Navigator, goals: list[Place]) -> Record:
        layout, here = self.retriever.atlas.layout, navigator.localiser.here
        return replace(
            record,
            overruled=navigator.journal.overruled,
            refused=navigator.journal.refused,
            believed_goal=self.truth.of(goals[-1] if goals else None),
            cause=find_cause(record, here, goals, layout, self.truth) if navigator.guided else plain_cause(record),
        )

    def settled(self, episode: Episode) -> Episode:
        """On this simulator's ground. A photo from another camera stays where it was taken."""
        world = self.simulator.world
        start = world.settle(episode.start)
        goal = episode.goal if episode.camera or episode.category else world.settle(episode.goal)
        if start is None or goal is None:
            advice = ": Gibson, HM3D and scenes with several floors need --sim habitat" * (
                self.conditions.sim != "habitat"
            )
            raise RanaError(f"episode {episode.id} does not start and end on the ground of {self.name}{advice}")
        return replace(episode, start=start, goal=goal)

    def draw(self, rng: np.random.Generator, number: int) -> Episode:
        conditions = self.conditions
        if conditions.task in (None, "image"):
            return random_episode(self._drawn_in, rng, *conditions.distance)
        if conditions.task == "demand":
            return self.wishes.draw(rng, number, conditions.distance)
        if conditions.absent:
            return self._thing_episodes.absent(rng, number)
        return self._thing_episodes.draw(rng, conditions.task == "instance", conditions.distance)

    def _photo(self, episode: Episode, number: int) -> Array:
        image = self.simulator.world.colour(episode.camera or self.simulator.robot.camera, episode.goal)
        if self.conditions.exposed:
            image = exposed(image, np.random.default_rng([self._seed, 3, number]))
        if self.conditions.protocol == "ours":  # As a file would bring it.
            image = decode_photo(to_jpeg(image), "the goal").image
        return image

    def describer(self, settings: Settings) -> Describer:
        if self._describer is None:
            retriever = self.retriever if self.conditions.protocol == "ours" else Retriever(self.library)
            self._describer = Describer.of(retriever, settings)
        return self._describer

    def finder(self, settings: Settings) -> Finder:
        return self.describer(settings).finder

    def _goal(self, episode: Episode, image: Array, settings: Settings) -> Goal:
        describer, task, camera = self.describer(settings), self.conditions.task, self.simulator.robot.camera
        finder = describer.finder
        maker = GoalMaker(self.vision, finder.models, self.retriever, finder, settings.robot)
        if task == "instance":
            return maker.of_instance(image, camera)
        if task == "object":
            finder.prepare(episode.words, self.stage("looking for objects"))
            return maker.of_found(finder.by_words(episode.words, camera))
        if task != "demand":
            return maker.of_photo(image, camera)
        if not self._scene_figures:
            tree = describer.update(describer.survey(), self.stage)
            self._scene_figures = self.wishes.figures(describer, tree, self.truth)
        return maker.of_found(describer.by_demand(episode.words, camera))
