"""A scene's navigation graph, sampled as in NavRAG's section 3.2, and written as a Matterport scan."""

from collections import Counter
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet, fclusterdata
from scipy.spatial import KDTree

from rana_ros.camera.images import to_jpeg
from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Array, bearing, length
from rana_ros.language.navrag.graph import Graph
from rana_ros.language.navrag.matterport import FACES, skybox_path, write_connectivity
from rana_ros.language.navrag.scans import SIDE_PX
from rana_ros.language.navrag.survey import VIEWPOINT_M
from rana_ros.retrieval.gallery import Progress
from sim_bridge.simulators.world import Spot, World

APART_M, EDGE_M, MOST_EDGES = 0.4, 5.0, 5
_ROOM_M = 0.15


def is_straight(world: World, start: Array, end: Array) -> bool:
    reached = world.advance(Spot.at(start, float(bearing(end - start))), float(length(end - start)))
    return bool(np.linalg.norm(reached.point - end) < 0.1)


def _centres(world: World, rng: np.random.Generator) -> Array:
    ground, room_m = world.survey()
    ground = rng.permutation(ground[room_m >= min(_ROOM_M, room_m.max())])
    tree, left, samples = KDTree(ground), np.ones(len(ground), bool), []
    for number, point in enumerate(ground):
        if left[number]:
            left[tree.query_ball_point(point, APART_M)] = False
            samples.append(point)
    points = np.array(samples)
    labels = fclusterdata(points, VIEWPOINT_M, "distance", method="average") if len(points) > 1 else np.zeros(1)
    clusters = [points[labels == label] for label in np.unique(labels)]
    return np.array([some[np.linalg.norm(some - some.mean(0), axis=1).argmin()] for some in clusters])


def sample_graph(world: World, rng: np.random.Generator) -> tuple[Array, Array]:
    """Points on the ground, and edges. Only the repair that makes the graph whole may exceed the most edges."""
    points = list(centres := _centres(world, rng))
    pairs = rng.permutation(KDTree(centres).query_pairs(EDGE_M, output_type="ndarray")).tolist()
    edges, degrees, joined = list[tuple[int, int]](), Counter[int](), DisjointSet(range(len(points)))
    for a, b in pairs:
        if max(degrees[a], degrees[b]) < MOST_EDGES and is_straight(world, points[a], points[b]):
            edges.append((a, b))
            degrees.update((a, b))
            joined.merge(a, b)
    for a, b in sorted(pairs, key=lambda pair: float(length(points[pair[0]] - points[pair[1]]))):
        if not joined.connected(a, b) and world.geodesics(Spot.at(points[b]), points[a][None])[0] < EDGE_M:
            joined.merge(a, b)
            way = world.path(Spot.at(points[a]), Spot.at(points[b]), _ROOM_M)
            while len(way) > 1 and not is_straight(world, points[a], points[b]):
                corner = next((at for at in range(len(way) - 1, 0, -1) if is_straight(world, points[a], way[at])), 1)
                points.append(way[corner])
                edges.append((a, len(points) - 1))
                a, way = len(points) - 1, way[corner:]
            edges.append((a, b))
    return np.array(points), np.array(edges, int).reshape(-1, 2)


def write_scan(world: World, name: str, height_m: float, seed: int, out: Path, progress: Progress) -> Graph:
    """The connectivity file goes last, so that a scan which has one is whole."""
    points, edges = sample_graph(world, np.random.default_rng(seed))
    graph = Graph(name, [f"{number:04}" for number in range(len(points))], points + np.array([0, 0, height_m]), edges)
    for done, (key, point) in enumerate(zip(graph.ids, points, strict=True), 1):
        cameras = ((Camera.from_hfov(SIDE_PX, SIDE_PX, 90, height_m, pitch), yaw) for yaw, pitch in FACES)
        strip = np.hstack([world.colour(camera, Spot.at(point, yaw)) for camera, yaw in cameras])
        (path := skybox_path(out / "scans", name, key)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(to_jpeg(strip, strip.shape[1]))
        progress(done, len(points))
    write_connectivity(out / "connectivity", graph, [height_m] * len(points))
    return graph
