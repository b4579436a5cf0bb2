"""The protocol's store of a scene, recorded once and kept in the user's cache."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from rana_ros.core.bundle import sha256
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Pose2
from rana_ros.core.values import Frame
from rana_ros.retrieval.gallery import Progress
from rana_ros.store.recording import Trail
from rana_ros.store.store import Store
from sim_bridge.benchmark.conditions import Conditions
from sim_bridge.benchmark.episodes import random_episode
from sim_bridge.simulators.expert import TOUR_SPACING_M, drive
from sim_bridge.simulators.simulator import Simulator
from sim_bridge.simulators.world import Spot, World

_BATCH = 200
_MOST_IDLE_PATHS = 1000


def scene_store(
    simulator: Simulator, conditions: Conditions, seed: int, progress: Progress
) -> tuple[Store, dict[str, Spot]]:
    """The store, and each view's true pose, which lies outside it."""
    terms = simulator.robot, conditions.views, conditions.tour, conditions.bare, seed
    key = sha256(simulator.world.fingerprint() + repr(terms).encode())[:16]
    folder = user_cache_path("rana_ros", ensure_exists=True) / "stores" / key
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "truth.json").exists():
            _record(folder, simulator, conditions, np.random.default_rng([seed, 0]), progress)
    truth = json.loads((folder / "truth.json").read_text())
    return Store(folder / "store"), {view: Spot(*spot) for view, spot in truth.items()}


def _record(
    folder: Path, simulator: Simulator, conditions: Conditions, rng: np.random.Generator, progress: Progress
) -> None:
    shutil.rmtree(folder / "store", ignore_errors=True)
    store, truth = Store(folder / "store", create=True), {}
    stops = list(islice(_drives(simulator, conditions.tour, rng), conditions.views))
    if conditions.bare:
        stops = [stops[i] for i in rng.permutation(len(stops))]
    for first in range(0, len(stops), _BATCH):
        views = []
        for trail, odom, spot in stops[first : first + _BATCH]:
            view, jpeg = trail.view(Frame(simulator.photo(spot), simulator.robot.camera, odom), 0.0)
            views.append((replace(view, trail=view.id, position=0, odom=None) if conditions.bare else view, jpeg))
            truth[view.id] = spot
        store.add_views(views)
        progress(len(truth), len(stops))
    (folder / "truth.part").write_text(json.dumps(truth))
    (folder / "truth.part").rename(folder / "truth.json")


def _drives(simulator: Simulator, tour: bool, rng: np.random.Generator) -> Iterator[tuple[Trail, Pose2, Spot]]:
    """RANa's appendix A: a frame after each action along shortest paths between random points."""
    trail, stops, idle = None, _unvisited(simulator.world, rng), 0
    while (idle := idle + 1) < _MOST_IDLE_PATHS:
        path = random_episode(simulator.world, rng, farthest_m=np.inf)
        if trail is None or not tour:
            trail = Trail("simulated")
            simulator.place(path.start, rng)
        for action in drive(simulator, next(stops) if tour else path.goal):
            simulator.act(action)
            idle = 0
            yield trail, simulator.odometry.pose, simulator.spot
    raise RanaError("the robot cannot drive anywhere in this scene")


def _unvisited(world: World, rng: np.random.Generator) -> Iterator[Spot]:
    """Random points, none near an earlier one until the floor is covered."""
    points, _ = world.survey()
    while True:
        left = np.ones(len(points), bool)
        while left.any():
            stop = Spot.at(points[rng.choice(np.flatnonzero(left))])
            left &= world.geodesics(stop, points) > 2 * TOUR_SPACING_M
            yield stop
