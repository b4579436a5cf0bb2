"""Running the protocol. The navigator is given frames, a photo and a store, and nothing else."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from rana_ros.camera.images import decode_photo, to_jpeg
from rana_ros.core.geometry import Pose2
from rana_ros.core.settings import Settings
from rana_ros.core.values import Action, Place
from rana_ros.navigation.agent import Brain
from rana_ros.navigation.navigator import Navigator
from rana_ros.perception.features import Picture
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.library import Library, Progress
from rana_ros.retrieval.retriever import Retriever
from sim_bridge.benchmark.episodes import episode_rng, random_episode, trial_seed
from sim_bridge.benchmark.failures import Truth, find_cause
from sim_bridge.benchmark.metrics import Record
from sim_bridge.benchmark.stores import Recording, scene_store
from sim_bridge.simulators.buildings import load_scene
from sim_bridge.simulators.changes import changed, exposed
from sim_bridge.simulators.embedded import Simulator
from sim_bridge.simulators.robots import ROBOTS

Watch = Callable[[Navigator, Pose2], None]


@dataclass(frozen=True)
class Conditions:
    """The defaults are the protocol's."""

    robot: str = "paper"
    store_robot: str | None = None
    recording: Recording = field(default_factory=Recording)
    distance_m: tuple[float, float] = (1.5, 10.0)
    changed: bool = False
    exposed: bool = False


class Trial:
    """One scene with its store. Episode `n` depends on the scene, the conditions, the seed and `n` alone."""

    def __init__(
        self, name: str, seed: int, conditions: Conditions, vision: Vision, stage: Callable[[str], Progress]
    ) -> None:
        self._name, self._conditions, self._vision = name, conditions, vision
        scene = load_scene(name)
        self._seeds, self._seed = (scene.seed, seed), trial_seed(scene.seed, seed)
        self.simulator = recorder = Simulator(scene, ROBOTS[conditions.store_robot or conditions.robot])
        stage("recording")
        store, poses = scene_store(recorder, conditions.recording, self._seed)
        if conditions.changed:
            scene = changed(scene, np.random.default_rng([self._seed, 2]))
        if conditions.store_robot or conditions.changed:
            self.simulator = Simulator(scene, ROBOTS[conditions.robot])
        library = Library(store, vision)
        library.index_new(stage("encoding"))
        library.link_new(stage("linking"))
        self.retriever, self.truth = Retriever(library), Truth(poses)

    def run(self, number: int, settings: Settings, brain: Brain | None, watch: Watch = lambda *_: None) -> Record:
        """`watch` is called after each of the navigator's steps, with the true goal."""
        simulator, rng = self.simulator, episode_rng(*self._seeds, number)
        episode = random_episode(simulator.floor, rng, *self._conditions.distance_m)
        simulator.place(episode.start, rng)
        photo = simulator.photo(episode.goal)
        if self._conditions.exposed:
            photo = exposed(photo, np.random.default_rng([self._seed, 3, number]))
        photo = decode_photo(to_jpeg(photo), "the goal").image
        picture = Picture(photo, self._vision.encode(photo, simulator.robot.camera))
        navigator = Navigator(picture, self._vision, self.retriever, settings, brain)
        path, seconds = [], 0.0
        goals: list[Place] = []
        while True:
            path.append(simulator.pose)
            frame, started = simulator.frame(), time.perf_counter()
            decision = navigator.step(frame)
            seconds += time.perf_counter() - started
            watch(navigator, episode.goal)
            if navigator.journal.goal:
                goals.append(navigator.journal.goal)
            if not isinstance(decision, Action):
                break
            simulator.act(decision)
        record = Record(
            scene=self._name,
            number=number,
            outcome=decision.outcome,
            geodesic_m=episode.geodesic_m,
            final_m=simulator.floor.geodesics(episode.goal).cost(simulator.pose),
            travelled_m=simulator.travelled_m,
            collisions=simulator.collisions,
            overruled=navigator.journal.overruled,
            refused=navigator.journal.refused,
            step_ms=1000 * seconds / len(path),
            goal=episode.goal,
            believed_goal=self.truth.of(goals[-1] if goals else None),
            path=path,
        )
        here = navigator.localiser.here
        return replace(record, cause=find_cause(record, here, goals, self.retriever.atlas.layout, self.truth))
