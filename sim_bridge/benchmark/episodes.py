"""An episode, and the protocol's random ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array
from sim_bridge.simulators.world import Spot, World

Task = Literal["image", "instance", "object", "demand"]
_TRIES = 1000


class Reachable(Protocol):
    def is_reached(self, world: World, camera: Camera, spot: Spot) -> bool: ...


@dataclass(frozen=True, eq=False)
class Episode:
    """The photo is taken at `goal`, with `camera` or else the robot's own.

    Distance is measured to the nearest of the `view_points` (N, 3), or with none, to the goal.
    """

    start: Spot
    goal: Spot
    camera: Camera | None = None
    view_points: Array | None = None
    category: str | None = None
    id: str | None = None
    difficulty: str | None = None
    things: Sequence["Reachable"] | None = None
    """If given, success is to reach one of these."""

    @property
    def words(self) -> str:
        return (self.category or "").replace("_", " ")

    def is_at_thing(self, world: World, camera: Camera, spot: Spot) -> bool | None:
        return None if self.things is None else any(thing.is_reached(world, camera, spot) for thing in self.things)

    def distance_m(self, world: World, spot: Spot) -> float:
        if self.view_points is None:
            return float(world.geodesics(self.goal, spot.point[None])[0])
        return float(world.geodesics(spot, self.view_points).min(initial=np.inf))


def episode_rng(scene_seed: int, seed: int, number: int) -> np.random.Generator:
    return np.random.default_rng([trial_seed(scene_seed, seed), 1, number])


def trial_seed(scene_seed: int, seed: int) -> int:
    return seed + 1_000_003 * scene_seed


def random_episode(
    world: World, rng: np.random.Generator, nearest_m: float = 1.5, farthest_m: float = 10.0, start: Spot | None = None
) -> Episode:
    """Uniform over the pairs of poses whose geodesic distance is in range."""
    for _ in range(_TRIES):
        episode = Episode(start or world.random_spot(rng), world.random_spot(rng))
        distance_m = episode.distance_m(world, episode.start)
        if nearest_m <= distance_m <= farthest_m and np.isfinite(distance_m):
            return episode
    raise RanaError(f"the scene has no two points {nearest_m} to {farthest_m} m apart: it must be in metres, with Y up")
