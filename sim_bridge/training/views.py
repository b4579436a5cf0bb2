"""Training views: groups that see the same things through varied cameras, encoded once and kept on disk."""

from dataclasses import astuple, replace

import cv2
import numpy as np

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Array, Pose2, bearing, length, transform
from rana_ros.core.shapes import BEAMS, DESCRIPTOR, GRID, KEYPOINTS, PATCHES, SCAN_RANGE_M, TOKEN, TOKEN_LIMIT
from rana_ros.perception.encoder import Encoder
from rana_ros.perception.keypoints import KEYPOINT, detect
from sim_bridge.simulators.buildings import generate
from sim_bridge.simulators.floor import Floor
from sim_bridge.simulators.renderer import Renderer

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


class Studio:
    """One building, of which every fifth is an office, with a tall robot (rig 0) and a short one (rig 1)."""

    def __init__(self, seed: int, encoder: Encoder | None = None) -> None:
        self.rng = rng = np.random.default_rng([seed, 2])
        self.renderer, self._encoder = Renderer(generate("office" if seed % 5 == 4 else "house", seed)), encoder
        self._heights = (
            rng.uniform(1.0, 1.55),
            rng.uniform(0.18, 0.45) if rng.random() < 0.7 else rng.uniform(0.45, 1.0),
        )
        self.floors = [Floor(self.renderer, 0.1, height + 0.2) for height in self._heights]

    def cameras(self) -> list[Camera]:
        return [_random_camera(self.rng, height) for height in self._heights]

    def relight(self) -> None:
        self.renderer.relight(int(self.rng.integers(2**31)))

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
        image = _degrade(self.rng, self.renderer.colour(camera, pose), exposure)
        view["depth"] = self.renderer.depth(camera.resized(DEPTH_PX, DEPTH_PX), pose)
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
        for rig, pose in zip(rigs, group_poses(rng, studio.renderer, studio.floors[0], cameras[rigs[0]]), strict=True):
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


def group_poses(rng: Rng, renderer: Renderer, floor: Floor, camera: Camera) -> list[Pose2]:
    """A random pose, two beside it, and others that look from anywhere at something that it sees."""
    anchor = floor.random_pose(rng)
    coarse = camera.resized(6, 3)
    reach = np.minimum(renderer.depth(coarse, anchor).reshape(-1, 1), 8) * 0.95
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
        elif length(sight) > 0.3 and renderer.distances(np.array([[*point, camera.mount_height_m]]), sight[None]) > 1:
            poses.append(
                Pose2.at(point, float(bearing(sight)) + np.radians(camera.hfov_deg) * rng.uniform(-0.45, 0.45))
            )
    return poses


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
