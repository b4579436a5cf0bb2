"""The habitat-sim back end."""

import math
from pathlib import Path

import numpy as np
import trimesh
from scipy import ndimage

from rana_ros.core.bundle import sha256
from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array, transform, travel
from rana_ros.core.lattice import Lattice
from rana_ros.core.values import STEP_M, TURN_RAD, Action
from sim_bridge.simulators.floor import CELL_M, Floor
from sim_bridge.simulators.frames import from_y_up, to_quaternion, to_y_up
from sim_bridge.simulators.glb import STAGE_CONFIG
from sim_bridge.simulators.habitat_link import Link, gpu
from sim_bridge.simulators.scene import require_file
from sim_bridge.simulators.world import FAR_M, SETTLE_M, Spot

_ACTIONS = {"move_forward": Action.FORWARD, "turn_left": Action.LEFT, "turn_right": Action.RIGHT}
_NAVMESH = ".navmesh"
_SHIPPED_BODY = (0.1, 1.5)
"""The radius and height for which data sets ship their navigation meshes."""
_FINE_CELL_M = 0.02
"""Habitat's own 0.2 m lifts the mesh, and so the camera, that far above the floor."""
_LEAST_ISLAND_M = 1.5
"""The radius that Habitat's episode generator asks for. It leaves out beds and tables."""
_ROOF_M = 1.0
_LEVEL_M, _LEVEL_REACH_M = 0.5, 0.9
_SURVEYED_A_M2 = 8
_MARGIN_CELLS = 10


def _theirs(points: Array) -> list[float]:
    return list(to_y_up(points).tolist())


def is_native(path: Path) -> bool:
    """Whether a file was prepared for Habitat. Gibson, HM3D and Matterport3D come with navigation meshes."""
    return path.name.endswith(STAGE_CONFIG) or (path.is_file() and path.with_suffix(_NAVMESH).exists())


class HabitatWorld:
    def __init__(self, path: Path, radius_m: float, height_m: float, sky: tuple[int, int, int] = (0, 0, 0)) -> None:
        """`path` is a mesh file or a stage configuration. Without one of those beside it, a mesh has Z up."""
        require_file(path)
        self._path, self._radius_m, self._call = path.absolute(), radius_m, Link()
        self._floors: dict[int, Floor] = {}
        config, navmesh = self._path.with_suffix(STAGE_CONFIG), self._path.with_suffix(_NAVMESH)
        body = {"agent_radius": radius_m, "agent_height": height_m}
        body |= {} if navmesh.exists() else {"cell_height": _FINE_CELL_M}
        shipped = str(navmesh) if navmesh.exists() and (radius_m, height_m) == _SHIPPED_BODY else None
        stage, actions = str(config if config.exists() else self._path), (STEP_M, math.degrees(TURN_RAD))
        try:
            opened = self._call("open", stage, gpu(), [one / 255 for one in sky], body, shipped, actions)
        except RanaError as error:
            raise RanaError(f"cannot open {path}: {error}") from None
        if not opened:
            raise RanaError(f"{path} has no floor that the robot fits on: it must be in metres, with Y up")
        self._ground = self._usable_ground()
        self._areas = np.cumsum(trimesh.triangles.area(self._ground))

    def _usable_ground(self) -> Array:
        """(N, 3, 3): the islands of the navigation mesh that are neither furniture nor the roof."""
        top_m, found = self._call("islands")
        islands = [(radius_m, from_y_up(corners).reshape(-1, 3, 3)) for radius_m, corners in found if corners]
        islands = [one for one in islands if one[1][..., 2].min() < top_m - _ROOF_M] or islands
        least_m = min(_LEAST_ISLAND_M, max(radius_m for radius_m, _ in islands))
        return np.concatenate([triangles for radius_m, triangles in islands if radius_m >= least_m])

    def fingerprint(self) -> bytes:
        return sha256(self._path.read_bytes()).encode() + self._ground.tobytes()

    def _render(self, kind: str, camera: Camera, spot: Spot) -> bytes:
        position = np.array([*transform(spot.pose, camera.mount[:2]), spot.z + camera.mount_height_m])
        lens, rotation = [camera.fx, camera.fy, camera.cx, camera.cy], to_quaternion(spot.yaw, camera.mount_pitch_deg)
        size = int(camera.width), int(camera.height)
        return bytes(self._call("render", kind, *size, [*map(float, lens)], _theirs(position), rotation))

    def colour(self, camera: Camera, spot: Spot) -> Array:
        pixels = np.frombuffer(self._render("COLOR", camera, spot), np.uint8)
        return pixels.reshape(camera.height, camera.width, 4)[..., :3].copy()

    def depth(self, camera: Camera, spot: Spot) -> Array:
        depth = np.frombuffer(self._render("DEPTH", camera, spot), np.float32).reshape(camera.height, camera.width)
        return np.where(depth > 0, np.minimum(depth, FAR_M), FAR_M)

    def floor(self, z: float) -> Floor:
        level = round(z / _LEVEL_M)
        if level not in self._floors:
            corner, shape, cells = self._call("plan", CELL_M, level * _LEVEL_M, _LEVEL_REACH_M)
            free = np.pad(np.frombuffer(cells, bool).reshape(shape).T[:, ::-1], _MARGIN_CELLS)
            x, y = (from_y_up(corner)[:2] - CELL_M * (np.array([0, shape[0] - 1]) + _MARGIN_CELLS)).tolist()
            solid = ndimage.distance_transform_edt(~free) * CELL_M > self._radius_m - CELL_M / 4
            self._floors[level] = Floor(Lattice((x, y), free.shape, CELL_M), solid, self._radius_m)
        return self._floors[level]

    def _random_points(self, rng: np.random.Generator, count: int) -> Array:
        triangles = self._ground[np.searchsorted(self._areas, rng.uniform(0, self._areas[-1], count))]
        return np.asarray(np.einsum("nc,nci->ni", rng.dirichlet(np.ones(3), count), triangles))

    def random_spot(self, rng: np.random.Generator) -> Spot:
        return Spot.at(self._random_points(rng, 1)[0], rng.uniform(-math.pi, math.pi))

    def survey(self) -> tuple[Array, Array]:
        points = self._random_points(np.random.default_rng(0), math.ceil(_SURVEYED_A_M2 * self._areas[-1]))
        return points, np.array(self._call("rooms", _theirs(points)))

    def settle(self, spot: Spot) -> Spot | None:
        point = from_y_up(self._call("snap", _theirs(spot.point)))
        return Spot.at(point, spot.yaw) if np.linalg.norm(point - spot.point) < SETTLE_M else None

    def advance(self, spot: Spot, distance_m: float) -> Spot:
        wanted = transform(spot.pose, (distance_m, 0, spot.z))
        return Spot.at(from_y_up(self._call("step", _theirs(spot.point), _theirs(wanted))), spot.yaw)

    def geodesics(self, goal: Spot, points: Array) -> Array:
        return np.array(self._call("geodesics", _theirs(goal.point), _theirs(points)))

    def path(self, start: Spot, goal: Spot, margin_m: float) -> Array:
        """Habitat's paths touch every corner, so one that stays on a floor is found again on that floor's plan."""
        corners = from_y_up(self._call("corners", _theirs(start.point), _theirs(goal.point)))
        floor = self.floor(start.z)
        if np.abs(corners[:, 2] - start.z).max() < _LEVEL_M and floor.is_free(np.array([start, goal])).all():
            points = floor.drivable_paths(goal.pose, margin_m).path(start.pose)
            return np.column_stack([points, np.full(len(points), start.z)])
        along_m = travel(corners)
        stops_m = np.append(np.arange(0, along_m[-1], CELL_M), along_m[-1])
        return np.column_stack([np.interp(stops_m, along_m, column) for column in corners.T])

    def follow(self, start: Spot, goal: Spot) -> list[Action]:
        name = self._call("follow", _theirs(start.point), to_quaternion(start.yaw), _theirs(goal.point))
        return [_ACTIONS[name]] if name else []
