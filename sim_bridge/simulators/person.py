"""A person, as an upright cylinder that stands in the way or walks across it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Array, Pose2, length
from sim_bridge.simulators.renderer import world_rays
from sim_bridge.simulators.world import Spot, World

RADIUS_M = 0.22
WALK_MPS = 0.6
_TOPS_M = (0.08, 0.9, 1.5, 1.72)
_CLOTHES = np.array([(35, 30, 30), (45, 60, 105), (170, 60, 55), (205, 160, 130)])
_POLITE_M = 0.25


@dataclass
class Person:
    position: Array
    velocity: Array
    left_s: float

    def gap_m(self, point: ArrayLike) -> float:
        return float(length(self.position - np.asarray(point)[:2])) - RADIUS_M

    def walk(self, tick_s: float, robot: Pose2, radius_m: float) -> None:
        """People do not walk into a robot."""
        step = self.velocity * tick_s
        if self.gap_m(robot[:2] - step) > min(radius_m + _POLITE_M, self.gap_m(robot)):
            self.position = self.position + step
        self.left_s -= tick_s

    def distances(self, origin: ArrayLike, directions: Array) -> Array:
        """In lengths of each direction (N, 2 or 3); infinite for a miss."""
        offset, flat = self.position - np.asarray(origin)[:2], directions[:, :2]
        squares, along = (flat**2).sum(1), flat @ offset
        roots = along**2 - squares * (offset @ offset - RADIUS_M**2)
        return np.where((roots > 0) & (along > 0), (along - np.sqrt(np.abs(roots))) / squares, np.inf)

    def paint(self, image: Array, world: World, camera: Camera, spot: Spot) -> None:
        origin, rays = world_rays(camera, spot.pose)
        distances = self.distances(origin, rays)
        (pixels,) = np.nonzero(np.isfinite(distances))
        points = origin + rays[pixels] * distances[pixels, None]
        shown = (points[:, 2] > 0) & (points[:, 2] < _TOPS_M[-1])
        if shown.any():
            shown &= distances[pixels] < world.depth(camera, spot).ravel()[pixels]
            light = 0.75 + 0.25 * (points[shown, :2] - self.position) @ [0.6, 0.8] / RADIUS_M
            image.reshape(-1, 3)[pixels[shown]] = _CLOTHES[np.searchsorted(_TOPS_M, points[shown, 2])] * light[:, None]
