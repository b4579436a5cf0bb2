"""Where a robot of a given size can stand, and the shortest ways between such points."""

import math
from functools import cache, cached_property, lru_cache

import cv2
import numpy as np
from scipy import ndimage

from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array, Pose2, length
from rana_ros.core.lattice import Lattice, Paths, Routes
from sim_bridge.simulators.renderer import Renderer

CELL_M = 0.05
STEP_M = 0.06
"""Anything lower, such as a rug, is driven over."""


class Floor:
    def __init__(self, renderer: Renderer, radius_m: float, height_m: float) -> None:
        self.radius_m = radius_m
        self.lattice = Lattice.around(renderer.triangles.reshape(-1, 3), CELL_M, margin_m=0.2)
        centres = self.lattice.points(np.indices(self.lattice.shape).reshape(2, -1).T)
        origins = np.column_stack([centres, np.full(len(centres), STEP_M)])
        hole = renderer.distances(origins, np.array([0, 0, -1.0])) > 2 * STEP_M
        overhead = renderer.distances(origins, np.array([0, 0, 1.0])) < height_m - STEP_M
        self.solid = (hole | overhead).reshape(self.lattice.shape) | self._outlines(renderer.triangles, height_m)
        self._clearance = ndimage.distance_transform_edt(~self.solid) * CELL_M
        islands, count = ndimage.label(self._clearance > radius_m)
        if not count:
            raise RanaError("the scene has no floor that the robot fits on: it must be in metres, with Y up")
        self.free = islands == 1 + np.argmax(np.bincount(islands.ravel())[1:])
        self.roomy = self.free & (self._clearance > radius_m + 0.3)
        self._roomy_routes = cache(self._make_roomy_routes)
        self.geodesics = lru_cache(2)(self._geodesics)

    def _outlines(self, triangles: Array, height_m: float) -> Array:
        """The cells crossed by the triangles' edges, after cutting each to the heights that the body fills."""
        z = triangles[..., 2]
        start = triangles[(z.max(1) > STEP_M) & (z.min(1) < height_m)]
        edge = np.roll(start, -1, axis=1) - start
        rise = np.where(np.abs(edge[..., 2:]) < 1e-6, 1e-6, edge[..., 2:])
        cuts = np.sort((np.array([STEP_M, height_m]) - start[..., 2:]) / rise, axis=2)
        inside = np.repeat((cuts[..., 0] <= 1) & (cuts[..., 1] >= 0), 2, axis=1)
        corners = (start[:, :, None] + np.clip(cuts, 0, 1)[..., None] * edge[:, :, None]).reshape(-1, 6, 3)
        some_corner = corners[np.arange(len(corners)), inside.argmax(1)]
        cells = self.lattice.cells(np.where(inside[..., None], corners, some_corner[:, None]))
        canvas = np.zeros(self.lattice.shape, np.uint8)
        cv2.polylines(canvas, list(np.ascontiguousarray(cells[..., ::-1], np.int32)), True, 1, lineType=cv2.LINE_4)
        return canvas > 0

    @cached_property
    def _free_points(self) -> Array:
        return self.lattice.points(np.argwhere(self.free))

    @cached_property
    def _routes(self) -> Routes:
        return Routes(self.lattice, np.where(self.free, 1.0, np.inf))

    def _make_roomy_routes(self, margin_m: float) -> Routes:
        squeeze = np.clip(1 - (self._clearance - self.radius_m) / margin_m, 0, 1)
        return Routes(self.lattice, np.where(self.free, 1 + 2 * squeeze, np.inf))

    def is_free(self, points: Array) -> Array:
        return self.lattice.read(self.free, points)

    def room_m(self, points: Array) -> Array:
        """Between the body and the nearest obstacle."""
        return self.lattice.read(self._clearance, points) - self.radius_m

    def random_pose(self, rng: np.random.Generator) -> Pose2:
        point = rng.choice(self._free_points) + rng.uniform(-0.49, 0.49, 2) * CELL_M
        return Pose2.at(point, rng.uniform(-math.pi, math.pi))

    def pose_at(self, cell: int) -> Pose2:
        return Pose2(*self.lattice.points(np.unravel_index(cell, self.lattice.shape)).tolist())

    def _geodesics(self, goal: Pose2) -> Paths:
        return self._routes.to(goal)

    def drivable_paths(self, goal: Pose2, margin_m: float = 0.15) -> Paths:
        """Shortest paths that leave room for 10° turns to clear the corners."""
        return self._roomy_routes(margin_m).to(goal)

    def advance(self, pose: Pose2, distance_m: float) -> float:
        """How much of a straight move can be made before contact."""
        steps = np.linspace(0, distance_m, 2 + int(abs(distance_m) / 0.01))
        free = self.is_free(np.array(pose[:2]) + steps[:, None] * [math.cos(pose.yaw), math.sin(pose.yaw)])
        return distance_m if free.all() else float(steps[max(0, int(free.argmin()) - 1)])

    def scan(self, pose: Pose2, bearings: Array, reach_m: float) -> Array:
        """Range to the first thing that the body would touch, along each bearing."""
        steps = np.arange(1, reach_m / CELL_M * 2 + 1) * CELL_M / 2
        directions = np.column_stack([np.cos(bearings + pose.yaw), np.sin(bearings + pose.yaw)])
        offsets = steps[:, None] * directions[:, None]
        hit = self.lattice.read(self.solid, pose[:2] + offsets)
        return np.where(hit.any(1), length(offsets[0, hit.argmax(1)]), reach_m)
