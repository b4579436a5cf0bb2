"""Training views: groups that see the same things through varied cameras, encoded once and kept on disk."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

import cv2
import numpy as np

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Array, Pose2, bearing, length, transform
from rana_ros.core.shapes import BEAMS, DESCRIPTOR, GRID, KEYPOINTS, PATCHES, SCAN_RANGE_M, TOKEN, TOKEN_LIMIT
from rana_ros.perception.encoder import Encoder
from rana_ros.perception.keypoints import KEYPOINT, detect
from sim_bridge.names import SimName
from sim_bridge.simulators.embedded import EmbeddedWorld
from sim_bridge.simulators.simulator import open_world
from sim_bridge.simulators.world import Spot

GROUP = 8
DEPTH_PX = 3 * GRID
TOKEN_STEP = TOKEN_LIMIT / 127
_CAMERA = 8
"""A camera's fields, less its offsets: the head works in the frame of the mount."""
TRUTH = np.dtype(
    [
        ("depth", np.float16, (DEPTH_PX, DEPTH_PX)),
        ("scan", np.float32, BEAMS),
        ("pose", np.float32, 3),
        ("camera", np.float32, _CAMERA),
        ("told_camera", np.float32, _CAMERA),
    ]
)
"""`told_camera` is the mounting as a user might have measured it."""
VIEW = np.dtype(
    [
        ("tokens", np.int8, (PATCHES, TOKEN)),
        ("descriptor", np.float32, DESCRIPTOR),
        ("keypoints", KEYPOINT, KEYPOINTS),
        *TRUTH.descr,
    ]
)
Rng = np.random.Generator


def to_camera(row: Array) -> Camera:
    return Camera(int(row[0]), int(row[1]), *row[2:].tolist())


@dataclass(frozen=True)
class Buildings:
    """Those that a stage renders: the `scenes` in turn, or with none, generated ones, of which a fifth are offices."""

    sim: SimName = "embedded"
    scenes: Sequence[str] = ()

    def name(self, seed: int) -> str:
        return (
            self.scenes[seed % len(self.scenes)] if self.scenes else f"{'office' if seed % 5 == 4 else 'house'}:{seed}"
        )


class Studio:
    """One floor of one building, with a tall robot (rig 0) and a short one (rig 1)."""

    def __init__(self, seed: int, buildings: Buildings, encoder: Encoder | None = None) -> None:
        self.rng, self._encoder = np.random.default_rng([seed, 2]), encoder
        self._heights = (
            self.rng.uniform(1.0, 1.55),
            self.rng.uniform(0.18, 0.45) if self.rng.random() < 0.7 else self.rng.uniform(0.45, 1.0),
        )
        worlds = [open_world(buildings.name(seed), buildings.sim, 0.1, height + 0.2) for height in self._heights]
        self._world, storeys = worlds[0], np.random.default_rng(seed)
        self._z = float(np.median([self._world.random_spot(storeys).z for _ in range(3)]))  # Seldom on the stairs.
        self.floors = [world.floor(self._z) for world in worlds]

    def _spot(self, pose: Pose2) -> Spot:
        spot = Spot(*pose, self._z)
        return spot._replace(z=(self._world.settle(spot) or spot).z)

    def depth(self, camera: Camera, pose: Pose2) -> Array:
        return self._world.depth(camera, self._spot(pose))

    def cameras(self) -> list[Camera]:
        return [_random_camera(self.rng, height) for height in self._heights]

    def relight(self) -> None:
        """Habitat's scenes have their light painted on."""
        if isinstance(self._world, EmbeddedWorld):
            self._world.renderer.relight(int(self.rng.integers(2**31)))

    def view(self, rig: int, told: Camera, pose: Pose2, wobble_deg: float, exposure: float) -> Array:
        """(1,) of VIEW."""
        assert self._encoder
        view = np.zeros(1, VIEW)
        image = self.shoot(view, rig, told, pose, wobble_deg, exposure)
        (view["descriptor"], tokens), view["keypoints"] = self._encoder(image), detect(image)
        view["tokens"] = np.rint(np.clip(tokens, -TOKEN_LIMIT, TOKEN_LIMIT) / TOKEN_STEP)
        return view

    def shoot(self, view: Array, rig: int, told: Camera, pose: Pose2, wobble_deg: float, exposure: float) -> Array:
        """The image. The fields of TRUTH are written into `view`."""
        camera = replace(told, mount_pitch_deg=told.mount_pitch_deg + self.rng.normal(0, wobble_deg))
        image = _degrade(self.rng, self._world.colour(camera, self._spot(pose)), exposure)
        view["depth"] = self.depth(camera.resized(DEPTH_PX, DEPTH_PX), pose)
        view["scan"] = self.floors[rig].scan(pose, camera.bearings(BEAMS), SCAN_RANGE_M)
        view["pose"] = pose
        view["camera"], view["told_camera"] = (astuple(one)[:_CAMERA] for one in (camera, told))
        return image


def grouped_views(studio: Studio, groups: int) -> Array:
    rng, views = studio.rng, []
    for _ in range(groups):
        cameras = studio.cameras()
        rigs = rng.integers(2, size=GROUP) if rng.random() < 0.25 else np.full(GROUP, rng.random() < 0.4, int)
        handheld, relit = rng.random() < 0.12, rng.random() < 0.35
        for rig, pose in zip(rigs, group_poses(studio, cameras[rigs[0]]), strict=True):
            if relit and rng.random() < 0.3:
                studio.relight()
            views.append(studio.view(rig, cameras[rig], pose, 4 if handheld else 0.4, 1.0 if relit else 0.25))
    return np.concatenate(views)


def _random_camera(rng: Rng, height_m: float) -> Camera:
    aspect = rng.choice(
        [0.75, 1, 4 / 3, 16 / 9], p=[0.05, 0.55, 0.3, 0.1] if height_m > 1 else [0.05, 0.15, 0.65, 0.15]
    )
    hfov_deg = rng.uniform(42, 112) if rng.random() < 0.45 else rng.normal(88 if aspect == 1 else 70, 4)
    pitch_deg = rng.normal(0, 9) if rng.random() < 0.3 else 0
    return Camera.from_hfov(round(224 * max(aspect, 1)), round(224 / min(aspect, 1)), hfov_deg, height_m, pitch_deg)


def group_poses(studio: Studio, camera: Camera) -> list[Pose2]:
    """A random pose, two beside it, and others that look from anywhere at something that it sees."""
    rng, floor = studio.rng, studio.floors[0]
    anchor = floor.random_pose(rng)
    coarse = camera.resized(6, 3)
    reach = np.minimum(studio.depth(coarse, anchor).reshape(-1, 1), 8) * 0.95
    seen = transform(anchor, coarse.centre + coarse.rays() * reach)
    poses = [anchor]
    while len(poses) < GROUP:
        beside = len(poses) < 3
        point = rng.normal(anchor[:2], 0.4 if beside else rng.uniform(0.8, 3))
        if not floor.is_free(point):
            continue
        sight = rng.choice(seen) - [*point, camera.mount_height_m]
        if beside:
            poses.append(Pose2.at(point, rng.normal(anchor.yaw, 0.35)))
        elif length(sight) > 0.3 and _is_clear(studio, point, sight, camera.mount_height_m):
            poses.append(
                Pose2.at(point, float(bearing(sight)) + np.radians(camera.hfov_deg) * rng.uniform(-0.45, 0.45))
            )
    return poses


def _is_clear(studio: Studio, point: Array, sight: Array, height_m: float) -> bool:
    ray = Camera.from_hfov(1, 1, 1, height_m, -float(np.degrees(np.arctan2(sight[2], length(sight)))))
    return bool(studio.depth(ray, Pose2.at(point, float(bearing(sight))))[0, 0] > np.linalg.norm(sight))


def _degrade(rng: Rng, image: Array, exposure: float) -> Array:
    """What a real camera does to a picture: exposure, white balance, blur, noise and JPEG."""
    gain = np.exp(exposure * (rng.normal(0, 0.22) + rng.normal(0, 0.05, 3)))
    curve = 255 * gain * np.linspace(0, 1, 256)[:, None, None] ** np.exp(exposure * rng.normal(0, 0.15))
    image = cv2.LUT(image, np.clip(curve, 0, 255).astype(np.uint8))
    if rng.random() < 0.2:
        image = cv2.GaussianBlur(image, (0, 0), sigmaX=rng.uniform(0.3, 2.2), sigmaY=rng.uniform(0.3, 1.0))
    if rng.random() < 0.3:
        noise = rng.standard_normal(image.shape, np.float32) * rng.uniform(1, 6)
        image = np.clip(image + noise, 0, 255).astype(np.uint8)
    if rng.random() < 0.6:
        encoded = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 97))])[1]
        image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))[..., ::-1]
    return image
