"""Contexts made from true poses, as upper bounds for the paper's protocol (RANa's Tables 10 and 15)."""

import uuid
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_matrix
from scipy.spatial import KDTree

from rana_ros.core.geometry import Array, bearing, wrap
from rana_ros.perception.features import Picture
from rana_ros.perception.vision import Vision
from sim_bridge.simulators.simulator import Simulator
from sim_bridge.simulators.world import Spot

POSE_GRAPH_M = 1.0
_SIGHT_POINTS = 5
"""A view along the path faces this many of its points ahead."""


def pose_graph(points: Array) -> csr_matrix:
    """Edges of weight 1 between views (N, 3) that were taken within a metre."""
    pairs = KDTree(points).query_pairs(POSE_GRAPH_M, output_type="ndarray")
    graph = csr_matrix((np.ones(len(pairs)), pairs.T), (len(points), len(points)))
    return graph + graph.T


class Rendered:
    """Views that no store holds: a panorama at the goal, or views along the shortest path from the robot to it."""

    def __init__(self, simulator: Simulator, vision: Vision, goal: Spot, size: int, along_path: bool) -> None:
        self._simulator, self._vision, self._goal, self._size = simulator, vision, goal, size
        self._along_path = along_path
        self._names: dict[Spot, str] = {}
        self.spots: dict[str, Spot] = {}
        self._pictures = lru_cache(2 * size)(self._picture)

    def views(self, observation: Array, previous: list[str]) -> list[str]:
        spots = self._path() if self._along_path else self._panorama()
        views = [self._names.setdefault(spot, uuid.uuid4().hex) for spot in spots]
        self.spots.update(zip(views, spots, strict=True))
        return views

    def _panorama(self) -> list[Spot]:
        yaws = wrap(self._goal.yaw - 2 * np.pi * np.arange(self._size) / self._size)
        return [self._goal._replace(yaw=yaw) for yaw in yaws.tolist()]

    def _path(self) -> list[Spot]:
        points = self._simulator.world.path(self._simulator.spot, self._goal, 0.15)
        rows = np.linspace(0, len(points) - 1, self._size).astype(int)[:-1]
        yaws = bearing(points[np.minimum(rows + _SIGHT_POINTS, len(points) - 1)] - points[rows])
        return [*map(Spot.at, points[rows], yaws.tolist()), self._goal]

    def _picture(self, view: str) -> Picture:
        image = self._simulator.photo(self.spots[view])
        return Picture(image, self._vision.encode(image, self._simulator.robot.camera))

    def picture(self, view: str) -> Picture:
        return self._pictures(view)
