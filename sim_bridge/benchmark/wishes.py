"""Spoken demands in a generated building, with what truly meets each. Only the evaluator knows that."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import fclusterdata
from scipy.special import comb
from scipy.stats.contingency import crosstab

from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.files import read_yaml
from rana_ros.core.geometry import Array
from rana_ros.core.settings import Section
from rana_ros.core.values import Place
from rana_ros.language.navrag.describer import Describer
from rana_ros.language.navrag.r2r import SUCCESS_M
from rana_ros.language.navrag.tree import Level, Tree
from sim_bridge.benchmark.episodes import Episode
from sim_bridge.benchmark.failures import Truth
from sim_bridge.benchmark.things import REACH_M, ThingEpisodes, generated_things
from sim_bridge.simulators.embedded import EmbeddedWorld
from sim_bridge.simulators.plans import Room
from sim_bridge.simulators.scene import Scene
from sim_bridge.simulators.world import Spot, World

_TRIES, _HOUSES = 200, 10


class Demand(Section):
    say: str
    rooms: tuple[str, ...] = ()
    things: tuple[str, ...] = ()


class Demands(Section):
    met: list[Demand]
    unmet: list[str]


def _depths_m(room: Room, points: Array) -> Array:
    return np.asarray(np.minimum(points[..., :2] - room.low, room.high - points[..., :2]).min(-1))


@dataclass(frozen=True)
class Targets:
    """A robot meets a demand inside one of its `rooms`, or within a walk of 3 m of one of its things."""

    rooms: list[Room]
    beside_things: Array

    def is_reached(self, world: World, camera: Camera | None, spot: Spot) -> bool:
        if any(_depths_m(room, spot.point) > 0 for room in self.rooms):
            return True
        return bool(world.geodesics(spot, self.beside_things).min(initial=np.inf) < SUCCESS_M - REACH_M)


def rand_index(ours: Array, theirs: Array) -> float:
    """Adjusted for chance, after Hubert and Arabie."""
    table = crosstab(ours, theirs).count
    both, rows, columns = (comb(counts, 2).sum() for counts in (table, table.sum(1), table.sum(0)))
    chance = rows * columns / max(comb(len(ours), 2), 1)
    return float((both - chance) / ((rows + columns) / 2 - chance)) if rows + columns > 2 * chance else 1.0


class Wishes:
    def __init__(self, world: EmbeddedWorld, camera: Camera, scene: Scene, name: str, demands: str) -> None:
        if not scene.rooms:
            raise RanaError(f"demands are labelled with a generated building's rooms and things, and {name} is none")
        listed = Demands.model_validate(read_yaml(Path(__file__).with_name("demands") / f"{demands}.yaml"))
        self._world, self._scene, self._name, self._unmet = world, scene, name, listed.unmet
        self._met = [listed.met[number] for number in np.random.default_rng(0).permutation(len(listed.met))]
        wanted = {kind for demand in self._met for kind in demand.things}
        things = [thing for thing in generated_things(scene) if thing.category in wanted]
        self._beside = ThingEpisodes(world, camera, things, name).view_points

    def _targets(self, demand: Demand) -> Targets | None:
        rooms = [room for room in self._scene.rooms if room.kind in demand.rooms]
        points = [points for thing, points in self._beside.items() if thing.category in demand.things and len(points)]
        return Targets(rooms, np.vstack([np.zeros((0, 3)), *points])) if rooms or points else None

    def draw(self, rng: np.random.Generator, number: int, distance_m: tuple[float, float]) -> Episode:
        """Ten episodes in each of ten houses ask each demand once. Where a house cannot meet one, the next is asked."""
        world, (ground, _) = self._world, self._world.survey()
        first = _HOUSES * number + self._scene.seed + number // _HOUSES
        for demand in (self._met[(first + passed) % len(self._met)] for passed in range(len(self._met))):
            if targets := self._targets(demand):
                points = np.vstack(
                    [targets.beside_things, *(ground[_depths_m(one, ground) > 0] for one in targets.rooms)]
                )
                for start in (world.random_spot(rng) for _ in range(_TRIES if len(points) else 0)):
                    costs_m = world.geodesics(start, points)
                    if distance_m[0] <= costs_m.min() <= distance_m[1] and not targets.is_reached(world, None, start):
                        return Episode(
                            start, Spot.at(points[costs_m.argmin()]), None, points, demand.say, things=[targets]
                        )
        raise RanaError(f"{self._name} meets no demand {distance_m[0]} to {distance_m[1]} m from a start")

    def figures(self, describer: Describer, tree: Tree, truth: Truth) -> dict[str, float]:
        """Of all the demands that this building can meet, with no driving; and of its zones."""
        asked = [(demand.say, targets) for demand in self._met if (targets := self._targets(demand))]
        views, sentences = tree.scene.at(Level.VIEW), describer.finder.models.sentences
        texts = sentences(
            [" ".join([view.summary, *(use for one in view.children for use in one.uses)]) for view in views]
        )

        def meets(place: Place | None, targets: Targets) -> bool:
            spot = (pose := truth.of(place)) and self._world.settle(Spot(*pose))
            return bool(spot and targets.is_reached(self._world, None, spot))

        picked, flat, times_ms = [], [], []
        for say, targets in asked:
            started_s, found = time.perf_counter(), describer.by_demand(say)
            times_ms.append(1000 * (time.perf_counter() - started_s))
            places = [*(thing.stands[0] for thing in found.things), *map(Place, found.views), None]
            picked.append(meets(places[0], targets))
            flat.append(meets(Place(views[(texts @ sentences([say])[0]).argmax()].id), targets))
        refused = [not (found.views or found.things) for found in map(describer.by_demand, self._unmet)]
        means: dict[str, ArrayLike] = {
            "picked": picked,
            "picked_by_flat_search": flat,
            "unmet_refused": refused,
            "resolve_ms": times_ms,
        }
        figures = {name: float(np.mean(np.asarray(values))) for name, values in means.items()} | {
            "slowest_resolve_ms": max(times_ms)
        }
        return figures | {"demands": len(asked)} | self._zones(tree, truth)

    def _zones(self, tree: Tree, truth: Truth) -> dict[str, float]:
        """Clustering by position is told the true positions, and how many rooms there are."""
        listed = [(zone.id, truth.spots[one.id].point) for zone in tree.scene.children for one in zone.children]
        zones, points = (np.array(column) for column in zip(*listed, strict=True))
        rooms = np.argmax([_depths_m(room, points) for room in self._scene.rooms], axis=0)
        clusters = fclusterdata(points, len({*rooms}), "maxclust", method="ward") if len(points) > 1 else rooms
        return {"zones_rand_index": rand_index(zones, rooms), "position_rand_index": rand_index(clusters, rooms)}
