"""The protocol's store of a scene, recorded once and kept in the user's cache."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from rana_ros.core.bundle import sha256
from rana_ros.core.geometry import Pose2
from rana_ros.core.values import View
from rana_ros.store.recording import Trail
from rana_ros.store.store import Store
from sim_bridge.benchmark.episodes import random_episode
from sim_bridge.simulators.embedded import Simulator
from sim_bridge.simulators.expert import TOUR_SPACING_M, drive
from sim_bridge.simulators.floor import Floor


@dataclass(frozen=True)
class Recording:
    """A `tour` is one trail. `bare` views have no odometry, no trail and no order."""

    views: int = 1000
    tour: bool = False
    bare: bool = False


def scene_store(simulator: Simulator, recording: Recording, seed: int) -> tuple[Store, dict[str, Pose2]]:
    """The store, and each view's true pose, which lies outside it and serves only to explain failures."""
    sample = simulator.renderer.triangles.tobytes() + simulator.photo(Pose2(2, 2, 1)).tobytes()
    key = sha256(sample + repr((simulator.robot, recording, seed)).encode())[:16]
    folder = user_cache_path("rana_ros", ensure_exists=True) / "stores" / key
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "truth.json").exists():
            _record(folder, simulator, recording, np.random.default_rng([seed, 0]))
    truth = json.loads((folder / "truth.json").read_text())
    return Store(folder / "store"), {view: Pose2(*pose) for view, pose in truth.items()}


def _record(folder: Path, simulator: Simulator, recording: Recording, rng: np.random.Generator) -> None:
    shutil.rmtree(folder / "store", ignore_errors=True)
    taken = list(islice(_drives(simulator, recording.tour, rng), recording.views))
    if recording.bare:
        shuffled = (taken[i] for i in rng.permutation(len(taken)))
        taken = [(replace(view, trail=view.id, position=0, odom=None), jpeg, pose) for view, jpeg, pose in shuffled]
    Store(folder / "store", create=True).add_views((view, jpeg) for view, jpeg, _ in taken)
    (folder / "truth.part").write_text(json.dumps({view.id: pose for view, _, pose in taken}))
    (folder / "truth.part").rename(folder / "truth.json")


def _drives(simulator: Simulator, tour: bool, rng: np.random.Generator) -> Iterator[tuple[View, bytes, Pose2]]:
    """RANa's appendix A: a frame after each action along shortest paths between random points."""
    trail, stops = None, _unvisited(simulator.floor, rng)
    while True:
        path = random_episode(simulator.floor, rng, farthest_m=np.inf)
        if trail is None or not tour:
            trail = Trail("simulated")
            simulator.place(path.start, rng)
        for action in drive(simulator, next(stops) if tour else path.goal):
            simulator.act(action)
            yield *trail.view(simulator.frame(), 0.0), simulator.pose


def _unvisited(floor: Floor, rng: np.random.Generator) -> Iterator[Pose2]:
    """Random points, none near an earlier one until the floor is covered."""
    while True:
        left = floor.free.ravel().copy()
        while left.any():
            stop = floor.pose_at(rng.choice(np.flatnonzero(left)))
            left &= floor.geodesics(stop).costs > 2 * TOUR_SPACING_M
            yield stop
