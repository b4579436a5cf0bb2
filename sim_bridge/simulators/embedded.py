"""The embedded back end: ray casting, and a grid over one floor."""

import cv2
import numpy as np

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Array, Pose2, compose, length
from rana_ros.core.lattice import Lattice
from rana_ros.core.values import STEP_M, TURN_RAD, Action
from rana_ros.navigation.obstacles import TURNS_RAD
from sim_bridge.simulators.floor import CELL_M, Floor
from sim_bridge.simulators.renderer import Renderer
from sim_bridge.simulators.world import SETTLE_M, Spot

CLIMB_M = 0.06
"""Anything lower, such as a rug, is driven over."""
_TURNS = np.rint(TURNS_RAD / TURN_RAD).astype(int)
_TURN_PRICE_M = 0.012


class EmbeddedWorld:
    def __init__(self, renderer: Renderer, radius_m: float, height_m: float) -> None:
        self.renderer, self._z = renderer, renderer.ground_m
        lattice = Lattice.around(renderer.triangles.reshape(-1, 3), CELL_M, margin_m=0.2)
        centres = lattice.points(np.indices(lattice.shape).reshape(2, -1).T)
        origins = np.column_stack([centres, np.full(len(centres), CLIMB_M)])
        hole = renderer.distances(origins, np.array([0, 0, -1.0])) > 2 * CLIMB_M
        overhead = renderer.distances(origins, np.array([0, 0, 1.0])) < height_m - CLIMB_M
        solid = (hole | overhead).reshape(lattice.shape) | _outlines(lattice, renderer.triangles, height_m)
        self._floor = Floor(lattice, solid, radius_m)

    def fingerprint(self) -> bytes:
        sample = self.colour(Camera.from_hfov(64, 64, 90, 1.0), Spot(2, 2, 1))
        return self.renderer.triangles.tobytes() + sample.tobytes()

    def colour(self, camera: Camera, spot: Spot) -> Array:
        return self.renderer.colour(camera, spot.pose)

    def depth(self, camera: Camera, spot: Spot) -> Array:
        return self.renderer.depth(camera, spot.pose)

    def floor(self, z: float) -> Floor:
        return self._floor

    def random_spot(self, rng: np.random.Generator) -> Spot:
        return Spot(*self._floor.random_pose(rng), self._z)

    def survey(self) -> tuple[Array, Array]:
        points = self._floor.free_points
        return self._lifted(points), self._floor.room_m(points)

    def settle(self, spot: Spot) -> Spot | None:
        point, free = np.array(spot[:2]), self._floor.free_points
        if not self._floor.is_free(point):
            point = free[length(free - point).argmin()]
        settled = Spot.at([*point, self._z], spot.yaw)
        return settled if np.linalg.norm(settled.point - spot.point) < SETTLE_M else None

    def advance(self, spot: Spot, distance_m: float) -> Spot:
        return Spot(*Pose2.of(compose(spot.pose, (self._floor.advance(spot.pose, distance_m), 0, 0))), spot.z)

    def geodesics(self, goal: Spot, points: Array) -> Array:
        return self._floor.lattice.read(self._floor.geodesics(goal.pose).costs, points)

    def path(self, start: Spot, goal: Spot, margin_m: float) -> Array:
        return self._lifted(self._floor.drivable_paths(goal.pose, margin_m).path(start.pose))

    def follow(self, start: Spot, goal: Spot) -> list[Action]:
        floor, pose, paths = self._floor, start.pose, self._floor.drivable_paths(goal.pose)
        if length(np.subtract(pose, goal.pose)) <= STEP_M:
            return []
        headings, prices = compose(pose, np.outer(TURNS_RAD, [0, 0, 1])), _TURN_PRICE_M * np.abs(_TURNS)
        # Looking one step on, with a price on turning, avoids the zigzag of a path on a grid.
        costs = floor.lattice.read(paths.costs, compose(headings, (STEP_M, 0, 0)))
        for i in np.argsort(costs + prices):
            if costs[i] < paths.cost(pose) and floor.advance(Pose2.of(headings[i]), STEP_M) == STEP_M:
                return [*[Action.LEFT if _TURNS[i] > 0 else Action.RIGHT] * abs(_TURNS[i]), Action.FORWARD]
        return []

    def _lifted(self, points: Array) -> Array:
        return np.column_stack([points, np.full(len(points), self._z)])


def _outlines(lattice: Lattice, triangles: Array, height_m: float) -> Array:
    """The cells crossed by the triangles' edges, after cutting each to the heights that the body fills."""
    z = triangles[..., 2]
    start = triangles[(z.max(1) > CLIMB_M) & (z.min(1) < height_m)]
    edge = np.roll(start, -1, axis=1) - start
    rise = np.where(np.abs(edge[..., 2:]) < 1e-6, 1e-6, edge[..., 2:])
    cuts = np.sort((np.array([CLIMB_M, height_m]) - start[..., 2:]) / rise, axis=2)
    inside = np.repeat((cuts[..., 0] <= 1) & (cuts[..., 1] >= 0), 2, axis=1)
    corners = (start[:, :, None] + np.clip(cuts, 0, 1)[..., None] * edge[:, :, None]).reshape(-1, 6, 3)
    some_corner = corners[np.arange(len(corners)), inside.argmax(1)]
    cells = lattice.cells(np.where(inside[..., None], corners, some_corner[:, None]))
    canvas = np.zeros(lattice.shape, np.uint8)
    cv2.polylines(canvas, list(np.ascontiguousarray(cells[..., ::-1], np.int32)), True, 1, lineType=cv2.LINE_4)
    return canvas > 0
