"""A scene as textured triangles, Z up with the floor at zero, and how to read one from a mesh file."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import trimesh

from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array, Pose2, transform
from sim_bridge.simulators.frames import from_y_up
from sim_bridge.simulators.plans import Room

MAX_TEXTURE_PX = 512
MAX_SIDE_M = 200.0


@dataclass(frozen=True)
class Surface:
    """`triangles` (N, 3, 3). With a `texture`, `uv` is (N, 3, 2). `colour`, (3,) or (N, 3), multiplies it."""

    triangles: Array
    colour: Array
    texture: Array | None = None
    uv: Array | None = None

    def moved(self, pose: Pose2, lift_m: float = 0.0) -> "Surface":
        triangles = transform(np.array(pose, np.float32), self.triangles)
        triangles[..., 2] += lift_m
        return replace(self, triangles=triangles)


@dataclass(frozen=True)
class Thing:
    """A labelled piece of furniture: the middle of its base, and its depth, width and height in metres.

    `surfaces` index the scene's, and include those of whatever stands on it.
    """

    category: str
    pose: Pose2
    lift_m: float
    size_m: tuple[float, float, float]
    surfaces: range
    model: str


@dataclass
class Scene:
    surfaces: list[Surface] = field(default_factory=list)
    things: list[Thing] = field(default_factory=list)
    seed: int = 0
    """Places the lamps."""
    light: tuple[float, float, float] = (1.0, 1.0, 1.0)
    ground_m: float = 0.0
    """The floor's height in the file that the scene came from."""
    rooms: list[Room] = field(default_factory=list)
    """Of a generated building."""

    def triangles(self) -> Array:
        return np.concatenate([surface.triangles for surface in self.surfaces], dtype=np.float32)


def to_surface(mesh: Any) -> Surface:
    """A Y-up trimesh as a surface."""
    triangles = from_y_up(np.asarray(mesh.triangles, np.float32))
    if mesh.visual.kind != "texture":
        return Surface(triangles, np.asarray(mesh.visual.face_colors[:, :3]) / 255)
    material = mesh.visual.material
    if not isinstance(material, trimesh.visual.material.PBRMaterial):
        material = material.to_pbr()
    colour = np.ones(3) if material.baseColorFactor is None else material.baseColorFactor[:3] / 255
    if material.baseColorTexture is None or mesh.visual.uv is None:
        return Surface(triangles, colour)
    texture = np.asarray(material.baseColorTexture.convert("RGB"))
    side = min(MAX_TEXTURE_PX, 1 << (max(texture.shape[:2]) - 1).bit_length())
    texture = cv2.resize(texture, (side, side), interpolation=cv2.INTER_AREA)
    return Surface(triangles, colour, texture, np.asarray(mesh.visual.uv, np.float32)[mesh.faces])


def require_file(path: Path) -> None:
    if not path.is_file():
        raise RanaError(f"{path} does not exist: a scene is a mesh file, house:SEED or office:SEED")


def load_mesh(path: Path) -> Scene:
    """Read a mesh in metres with Y up. Its floor is the lowest level that holds much of its flat area."""
    require_file(path)
    try:
        meshes = [mesh for mesh in trimesh.load_scene(path).dump() if isinstance(mesh, trimesh.Trimesh)]
    except Exception as error:  # Each of trimesh's readers fails in its own way.
        raise RanaError(f"cannot read {path} as a mesh: {error}") from error
    scene = Scene([to_surface(mesh) for mesh in meshes if len(mesh.faces)])
    if not scene.surfaces:
        raise RanaError(f"{path} holds no triangles")
    triangles = scene.triangles()
    side = np.ptp(triangles.reshape(-1, 3), axis=0).max()
    if not side <= MAX_SIDE_M:
        raise RanaError(f"{path} is {side:.0f} units across; a scene must be in metres, and at most {MAX_SIDE_M:.0f}")
    floor_m = _floor_height(triangles, path)
    return Scene([surface.moved(Pose2(), -floor_m) for surface in scene.surfaces], ground_m=floor_m)


def _floor_height(triangles: Array, path: Path) -> float:
    normals = trimesh.triangles.cross(triangles)
    area = np.linalg.norm(normals, axis=1)
    flat = normals[:, 2] > 0.95 * area
    if not flat.any():
        raise RanaError(f"{path} has no floor: a scene must have Y up")
    heights = triangles[flat, :, 2].mean(1)
    levels = np.round((heights - heights.min()) / 0.05).astype(int)
    areas = np.bincount(levels, area[flat])
    lowest = levels == np.argmax(areas > 0.3 * areas.max())
    return float(np.average(heights[lowest], weights=area[flat][lowest]))
