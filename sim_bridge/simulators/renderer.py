"""Colour and depth by ray casting, with mipmapped textures and soft lighting."""

import cv2
import numpy as np
from embreex import mesh_construction, rtcore_scene

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Array, Pose2, transform
from sim_bridge.simulators.scene import Scene
from sim_bridge.simulators.world import FAR_M

SKY = (200, 208, 216)
_LIGHT_CELL_M = 0.25
_ATLAS_WIDTH = 8192
_ROW = 1024


class Renderer:
    def __init__(self, scene: Scene) -> None:
        self.triangles = triangles = scene.triangles()
        self.ground_m = scene.ground_m
        self._embree = rtcore_scene.EmbreeScene()
        mesh_construction.TriangleMesh(self._embree, triangles)
        self._low, self._high = triangles.min((0, 1)), triangles.max((0, 1))
        normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        area = np.linalg.norm(normals, axis=1) + 1e-12
        self._atlas, self._tiles, first_tiles = _pack([surface.texture for surface in scene.surfaces])
        # One row for each triangle, so that a pixel needs one look-up: normal, colour, uv, tile, texels a metre.
        table = np.zeros((len(triangles), 14), np.float32)
        table[:, :3] = normals / area[:, None]
        start = 0
        for surface, tile in zip(scene.surfaces, first_tiles, strict=True):
            rows = table[start : start + len(surface.triangles)]
            rows[:, 3:6], rows[:, 12] = surface.colour * scene.light, tile
            if surface.uv is not None:
                rows[:, 6:12] = (surface.uv - surface.uv[:, :1] * np.array([[0], [1], [1]])).reshape(-1, 6)
            start += len(rows)
        uv_area = np.abs(table[:, 8] * table[:, 11] - table[:, 9] * table[:, 10])
        table[:, 13] = np.sqrt(uv_area / area) * self._tiles[table[:, 12].astype(int), 2]
        self._table = table
        self.relight(scene.seed)

    def relight(self, seed: int) -> None:
        """Scatter lamps over the scene, and keep their summed colour and direction on a coarse grid."""
        rng = np.random.default_rng(seed)
        extent = (self._high - self._low)[:2]
        cells = np.indices((extent / _LIGHT_CELL_M).astype(int)[::-1] + 2)[::-1].transpose(1, 2, 0) * _LIGHT_CELL_M
        glow, towards = np.zeros((*cells.shape[:2], 3)), np.zeros((*cells.shape[:2], 3))
        for _ in range(3 + int(extent.prod() / 10)):
            offset = np.dstack([rng.uniform(0, extent) - cells, np.full(cells.shape[:2], 1.3)])
            distance = np.linalg.norm(offset, axis=2, keepdims=True)
            power = rng.uniform(0.3, 1) / distance**3
            glow += power * (1 + rng.normal(0, 0.06) * np.array([1, 0, -1]))
            towards += power * offset / distance
        towards /= np.linalg.norm(towards, axis=2, keepdims=True)
        glow = rng.uniform(0.85, 1.1) * (glow / glow.mean() + 0.5) / (glow.mean(2, keepdims=True) / glow.mean() + 0.9)
        self._glow, self._towards = (1.2 * glow).astype(np.float32), towards.astype(np.float32)

    def distances(self, origins: Array, directions: Array) -> Array:
        """How far each ray goes, in lengths of its direction; FAR_M if it hits nothing."""
        return np.minimum(self._cast(origins, directions)["tfar"], FAR_M)

    def depth(self, camera: Camera, pose: Pose2) -> Array:
        """(height, width) metres along the optical axis."""
        return self.distances(*world_rays(camera, pose)).reshape(camera.height, camera.width)

    def colour(self, camera: Camera, pose: Pose2) -> Array:
        """(height, width, 3) RGB bytes."""
        origin, rays = world_rays(camera, pose)
        hits = self._cast(origin, rays)
        depth, rows = np.minimum(hits["tfar"], FAR_M), self._table.take(hits["primID"], axis=0)
        facing = np.einsum("ij,ij->i", rows[:, :3], rays)

        texels = rows[:, 13] * depth / (camera.fx * np.sqrt(np.abs(facing) + 0.02))
        level = np.log2(np.maximum(texels * 1.2, 1))
        first = rows[:, 12].astype(np.intp)
        tiles = self._tiles.take(first + np.minimum(level, self._tiles[:, 3].take(first)).astype(np.intp), axis=0)
        u = rows[:, 6] + hits["u"] * rows[:, 8] + hits["v"] * rows[:, 10]
        v = rows[:, 7] + hits["u"] * rows[:, 9] + hits["v"] * rows[:, 11]
        x, y = tiles[:, 0] + (u - np.floor(u)) * tiles[:, 2], tiles[:, 1] + (np.ceil(v) - v) * tiles[:, 2]
        albedo = _look_up(self._atlas, x, y) * rows[:, 3:6]
        image: Array = albedo * self.light(origin + depth[:, None] * rays, rows[:, :3] * -np.sign(facing)[:, None])
        image[hits["primID"] < 0] = SKY
        image = cv2.convertScaleAbs(image.reshape(camera.height, camera.width, 3))
        return np.asarray(cv2.GaussianBlur(image, (3, 3), 0.55))

    def light(self, points: Array, normals: Array) -> Array:
        """(N, 3): what falls on the side of each surface that its normal leaves."""
        x, y = ((points[:, axis] - self._low[axis]) / _LIGHT_CELL_M for axis in (0, 1))
        lit = np.einsum("ij,ij->i", _look_up(self._towards, x, y), normals)
        above_floor = np.minimum(np.abs(points[:, 2]), 1.5)
        return np.asarray(_look_up(self._glow, x, y) * ((0.82 + 0.22 * lit) * (0.85 + 0.12 * above_floor))[:, None])

    def _cast(self, origins: Array, directions: Array) -> dict[str, Array]:
        origins, directions = (np.ascontiguousarray(a, np.float32) for a in np.broadcast_arrays(origins, directions))
        hits: dict[str, Array] = self._embree.run(origins, directions, output=1)
        return hits


def _look_up(image: Array, x: Array, y: Array) -> Array:
    """(N, 3). OpenCV takes no map with a side past 32,767, so the points are laid out in rows."""
    shape = -(-len(x) // _ROW), _ROW
    x_map, y_map = (np.resize(np.asarray(values, np.float32), shape) for values in (x, y))
    found = cv2.remap(image, x_map, y_map, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(found).reshape(-1, 3)[: len(x)]


def world_rays(camera: Camera, pose: Pose2) -> tuple[Array, Array]:
    origin = np.array([*transform(pose, camera.mount[:2]), camera.mount_height_m], np.float32)
    return origin, transform(np.array([0, 0, pose.yaw], np.float32), camera.rays())


def _pack(textures: list[Array | None]) -> tuple[Array, Array, list[int]]:
    """All mip levels in one image; a row (x, y, side, coarser levels) for each; each texture's first row."""
    white = np.full((1, 1, 3), 255, np.uint8)
    levels: list[Array] = []
    first: dict[int, int] = {}
    for texture in textures:
        if id(texture) not in first:
            first[id(texture)] = len(levels)
            levels.append(white if texture is None else texture)
            while (side := len(levels[-1]) // 2) > 0:
                levels.append(cv2.resize(levels[-1], (side, side), interpolation=cv2.INTER_AREA))
    sides = np.array([len(level) for level in levels])
    corners = np.zeros((len(levels), 2), int)
    x = y = shelf = 0
    for index in np.argsort(-sides):
        padded = sides[index] + 2
        if x + padded > _ATLAS_WIDTH:
            x, y, shelf = 0, y + shelf, 0
        corners[index], x, shelf = (x, y), x + padded, max(shelf, padded)
    atlas = np.zeros((y + shelf, _ATLAS_WIDTH, 3), np.uint8)
    for level, (x, y) in zip(levels, corners, strict=True):
        atlas[y : y + len(level) + 2, x : x + len(level) + 2] = cv2.copyMakeBorder(level, 1, 1, 1, 1, cv2.BORDER_WRAP)
    tiles = np.column_stack([corners + 0.5, sides, np.log2(sides)]).astype(np.float32)
    return atlas, tiles, [first[id(texture)] for texture in textures]
