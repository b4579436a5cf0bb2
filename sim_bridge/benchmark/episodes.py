"""The protocol's episodes."""

from dataclasses import dataclass

import numpy as np

from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Pose2
from sim_bridge.simulators.floor import Floor

_TRIES = 1000


@dataclass(frozen=True)
class Episode:
    start: Pose2
    goal: Pose2
    geodesic_m: float


def episode_rng(scene_seed: int, seed: int, number: int) -> np.random.Generator:
    return np.random.default_rng([trial_seed(scene_seed, seed), 1, number])


def trial_seed(scene_seed: int, seed: int) -> int:
    return seed + 1_000_003 * scene_seed


def random_episode(
    floor: Floor, rng: np.random.Generator, nearest_m: float = 1.5, farthest_m: float = 10.0, start: Pose2 | None = None
) -> Episode:
    """Uniform over the pairs of poses whose geodesic distance is in range."""
    for _ in range(_TRIES):
        origin, goal = start or floor.random_pose(rng), floor.random_pose(rng)
        if nearest_m <= (geodesic_m := floor.geodesics(goal).cost(origin)) <= farthest_m:
            return Episode(origin, goal, geodesic_m)
    raise RanaError(f"the scene has no two points {nearest_m} to {farthest_m} m apart: it must be in metres, with Y up")
