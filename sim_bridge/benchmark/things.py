"""The true things of a scene, and the episodes that lead to them. Only the evaluator knows these."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import KDTree

from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array, bearing, length, transform
from sim_bridge.benchmark.episodes import Episode
from sim_bridge.simulators.buildings import is_generated
from sim_bridge.simulators.embedded import EmbeddedWorld
from sim_bridge.simulators.frames import from_y_up
from sim_bridge.simulators.scene import Scene
from sim_bridge.simulators.world import Spot, World

CATEGORIES = ("chair", "bed", "plant", "toilet", "tv", "sofa")
REACH_M = 1.0
_KINDS = {"armchair": "chair", "couch": "sofa", **{name: name for name in CATEGORIES}}
_MODELS = {"S60": "plant", "S50": "tv", "K76": "tv"}
"""A vase of branches, and two monitors, which Habitat's `tv_monitor` takes in."""
_WALL_UNIT, _ITS_TV = "S78", slice(5, 7)
_SPACING_M, _ON_IT_M = 0.02, 0.035
_SIGHT_PX, _LEAST_PIXELS = 64, 4
_TRIES = 1000


@dataclass(frozen=True, eq=False)
class TrueThing:
    category: str
    triangles: Array

    @cached_property
    def points(self) -> Array:
        """All over its surface, clear of the floor."""
        mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(self.triangles), process=False)
        points = trimesh.sample.sample_surface(mesh, min(int(mesh.area / _SPACING_M**2) + 100, 100_000), seed=0)[0]
        return np.asarray(points[points[:, 2] > 2 * _ON_IT_M])

    @cached_property
    def _trees(self) -> tuple[KDTree, KDTree]:
        return KDTree(self.points[:, :2]), KDTree(self.points)

    def distances_m(self, points: Array) -> Array:
        """Along the floor, in a straight line, to its surface."""
        return np.asarray(self._trees[0].query(points[..., :2])[0])

    def share_seen(self, world: World, camera: Camera, spot: Spot) -> float:
        """Of a picture's pixels."""
        camera = camera.resized(_SIGHT_PX, _SIGHT_PX)
        seen = transform(spot.pose, camera.centre + camera.rays() * world.depth(camera, spot).reshape(-1, 1))
        return float(np.isfinite(self._trees[1].query(seen, distance_upper_bound=_ON_IT_M)[0]).mean())

    def is_reached(self, world: World, camera: Camera, spot: Spot) -> bool:
        near = self.distances_m(spot.point) < REACH_M
        return bool(near and self.share_seen(world, camera, spot) * _SIGHT_PX**2 >= _LEAST_PIXELS)


def generated_things(scene: Scene) -> list[TrueThing]:
    """Of all of the generator's categories."""
    parts = [(_MODELS.get(one.model, one.category), one.surfaces) for one in scene.things]
    parts += [("tv", one.surfaces[_ITS_TV]) for one in scene.things if one.model == _WALL_UNIT]
    return [TrueThing(kind, np.concatenate([scene.surfaces[part].triangles for part in some])) for kind, some in parts]


def true_things(name: str, scene: Scene) -> list[TrueThing]:
    """A mesh file's are listed beside it, in NAME.objects.json: each with a `name` and its corners `min` and `max`."""
    if is_generated(name):
        things = generated_things(scene)
        return [TrueThing(_KINDS[one.category], one.triangles) for one in things if one.category in _KINDS]
    path, triangles, things = Path(name).with_suffix(".objects.json"), scene.triangles(), []
    try:
        for entry in json.loads(path.read_bytes()):
            # In `aws_ChairA_01` the last whole word is the kind; in `TVCabinet` it is `Cabinet`.
            words = [word for word in re.findall(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]+", entry["name"]) if len(word) > 1]
            corners = from_y_up([entry["min"], entry["max"]]) - [0, 0, scene.ground_m]
            inside = ((triangles > corners.min(0) - 0.01) & (triangles < corners.max(0) + 0.01)).all((1, 2))
            if words and words[-1].lower() in _KINDS and inside.any():
                things.append(TrueThing(_KINDS[words[-1].lower()], triangles[inside]))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise RanaError(f"object and instance episodes need the scene's things, in {path}: {error}") from None
    return things


class ThingEpisodes:
    """Distances run to the view points: ground within reach of the thing, from which some of it can be seen."""

    def __init__(self, world: EmbeddedWorld, camera: Camera, things: list[TrueThing], name: str) -> None:
        self._world, self._camera, self._things, self._name = world, camera, things, name
        self.view_points = {thing: self._find_view_points(thing) for thing in things}

    def _find_view_points(self, thing: TrueThing) -> Array:
        ground, _ = self._world.survey()
        ground = ground[length(ground[:, :2] - thing.points[:, :2].mean(0)) < 4][::2]
        ground = ground[thing.distances_m(ground) < REACH_M - 0.05]
        eyes = np.column_stack([ground[:, :2], np.full(len(ground), self._camera.mount_height_m)])
        sights = thing.points[:: max(1, len(thing.points) // 60)] - eyes[:, None]
        origins = np.broadcast_to(eyes[:, None], sights.shape).reshape(-1, 3)
        clear = (
            self._world.renderer.distances(origins, sights.reshape(-1, 3)).reshape(sights.shape[:2])
            if len(ground)
            else 0
        )
        framed = np.abs(sights[..., 2]) < length(sights) * self._camera.height / 2 / self._camera.fy
        return np.asarray(ground[((np.asarray(clear) > 0.98) & framed).sum(1) >= 2])

    def lacking(self) -> list[str]:
        return [name for name in CATEGORIES if all(thing.category != name for thing in self._things)]

    def absent(self, rng: np.random.Generator, number: int) -> Episode:
        lacking, start = self.lacking(), self._world.random_spot(rng)
        if not lacking:
            raise RanaError(f"{self._name} has all of the categories: leave it out of a run with --absent")
        return Episode(start, start, None, np.zeros((0, 3)), category=lacking[number % len(lacking)], things=())

    def draw(self, rng: np.random.Generator, instance: bool, distance_m: tuple[float, float]) -> Episode:
        """The category is uniform over those that can be reached, and the start over the ground."""
        reachable = [thing for thing in self._things if len(self.view_points[thing])]
        for _ in range(_TRIES if reachable else 0):
            category = rng.choice(sorted({thing.category for thing in reachable}))
            things = [thing for thing in self._things if thing.category == category]
            things = [things[rng.integers(len(things))]] if instance else things
            points, start = np.concatenate([self.view_points[one] for one in things]), self._world.random_spot(rng)
            if len(points) and distance_m[0] <= (costs := self._world.geodesics(start, points)).min() <= distance_m[1]:
                photo = self._photo(things[0], rng) if instance else (Spot.at(points[costs.argmin()]), None)
                if photo:
                    return Episode(start, photo[0], photo[1], points, str(category), things=things)
        raise RanaError(
            f"{self._name} has no thing of the six categories {distance_m[0]} to {distance_m[1]} m from a start"
        )

    def _photo(self, thing: TrueThing, rng: np.random.Generator) -> tuple[Spot, Camera] | None:
        """As with a phone: 1 to 1.7 m up, 45° to 80° wide, either way round, with the thing near the middle."""
        middle, (ground, _) = (thing.points.min(0) + thing.points.max(0)) / 2, self._world.survey()
        ground = ground[length(ground[:, :2] - middle[:2]) < 4]
        ground = ground[np.abs(thing.distances_m(ground) - 1.6) < 0.9]
        for point in rng.permutation(ground)[:40]:
            sight, height_m = middle - [*point[:2], 0], rng.uniform(1.0, 1.7)
            pitch_deg = float(np.degrees(np.arctan2(height_m - sight[2], length(sight)))) + rng.normal(0, 3)
            size = (320, 240) if rng.random() < 0.6 else (240, 320)
            camera = Camera.from_hfov(*size, rng.uniform(45, 80), height_m, pitch_deg)
            spot = Spot.at(point, float(bearing(sight)) + rng.normal(0, 0.05))
            if 0.06 < thing.share_seen(self._world, camera, spot) < 0.6:
                return spot, camera
        return None
