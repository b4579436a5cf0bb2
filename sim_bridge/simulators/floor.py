"""Where on one floor a robot of a given size can stand, and the shortest ways between such points."""

import math
from functools import cache, cached_property, lru_cache

import numpy as np
from scipy import ndimage

from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array, Pose2, length
from rana_ros.core.lattice import Lattice, Paths, Routes

CELL_M = 0.05


class Floor:
    def __init__(self, lattice: Lattice, solid: Array, radius_m: float) -> None:
        """The robot keeps to the largest connected area."""
        self.lattice, self.solid, self.radius_m = lattice, solid, radius_m
        self._clearance = ndimage.distance_transform_edt(~self.solid) * CELL_M
        islands, count = ndimage.label(self._clearance > radius_m)
        if not count:
            raise RanaError("the scene has no floor that the robot fits on: it must be in metres, with Y up")
        self.free = islands == 1 + np.argmax(np.bincount(islands.ravel())[1:])
        self._roomy_routes = cache(self._make_roomy_routes)
        self.geodesics, self.drivable_paths = lru_cache(2)(self._geodesics), lru_cache(2)(self._drivable_paths)

    @cached_property
    def free_points(self) -> Array:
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
        point = rng.choice(self.free_points) + rng.uniform(-0.49, 0.49, 2) * CELL_M
        return Pose2.at(point, rng.uniform(-math.pi, math.pi))

    def _geodesics(self, goal: Pose2) -> Paths:
        return self._routes.to(goal)

    def _drivable_paths(self, goal: Pose2, margin_m: float = 0.15) -> Paths:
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
