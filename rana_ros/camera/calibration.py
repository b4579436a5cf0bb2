"""From a picture as the camera took it to a pinhole image and its `Camera`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from rana_ros.camera.images import LONGEST_SIDE_PX, Photo
from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.files import read_yaml
from rana_ros.core.geometry import Array
from rana_ros.core.settings import CameraSettings

GUESSED_HFOV_DEG = 65.0
_COEFFICIENTS = {"plumb_bob": (4, 5), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}


@dataclass(frozen=True)
class Calibration:
    """As in a `CameraInfo` message."""

    width: int
    height: int
    k: tuple[float, ...]
    model: str
    d: tuple[float, ...]

    @classmethod
    def of(cls, width: int, height: int, k: Sequence[float], model: str, d: Sequence[float]) -> "Calibration":
        made = cls(int(width), int(height), tuple(map(float, k)), model, tuple(map(float, d)))
        if len(k) != 9 or not (
            min(made.k[0], made.k[4], made.width, made.height) > 0 and np.isfinite(made.k + made.d).all()
        ):
            raise RanaError("the calibration has no image size or focal length: calibrate the camera, or give its hfov")
        if any(made.d) and len(made.d) not in _COEFFICIENTS.get(model, ()):
            raise RanaError(f"cannot rectify {model!r} with {len(d)} coefficients: use {', '.join(_COEFFICIENTS)}")
        return made

    @classmethod
    def read(cls, path: Path) -> "Calibration":
        """A file from ROS's `camera_calibration`."""
        content = read_yaml(path)
        try:
            size, k = (content["image_width"], content["image_height"]), content["camera_matrix"]["data"]
            return cls.of(
                *size, k, content.get("distortion_model", "plumb_bob"), content["distortion_coefficients"]["data"]
            )
        except KeyError as error:
            raise RanaError(f"{path} is not a ROS camera calibration: it has no {error}") from None
        except (TypeError, ValueError, RanaError) as error:
            raise RanaError(f"{path}: {error}") from None


@dataclass(frozen=True)
class Lens:
    """What is known of a camera: its calibration, else a stated field of view, else what each photo says."""

    settings: CameraSettings
    calibration: Calibration | None = None

    def knows(self, photo: Photo) -> bool:
        return bool(self.calibration or self.settings.hfov_deg or photo.hfov_deg)

    def rectify(self, photo: Photo) -> tuple[Array, Camera]:
        """A picture that has only its own EXIF data to go by is not from the mounted camera, and is upright already."""
        image, camera = self._undistort(photo)
        mounted = self.calibration or self.settings.hfov_deg or not photo.hfov_deg
        for _ in range(self.settings.rotation_deg // 90 if mounted else 0):
            image, camera = cv2.rotate(image, cv2.ROTATE_90_CLOCKWISE), camera.turned()
        return image, camera

    def _undistort(self, photo: Photo) -> tuple[Array, Camera]:
        image, settings = photo.image, self.settings
        if (shrink := LONGEST_SIDE_PX / max(image.shape)) < 1:
            image = cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        height, width = image.shape[:2]
        mount, known = (settings.height_m, settings.pitch_deg, settings.forward_m, settings.left_m), self.calibration
        if known is None:
            hfov_deg = settings.hfov_deg or photo.hfov_deg or GUESSED_HFOV_DEG
            return image, Camera.from_hfov(width, height, hfov_deg, *mount)
        if not same_shape(image, known.width, known.height):
            raise RanaError(f"{photo.name} does not have the shape of its calibration, {known.width} by {known.height}")
        k = known.k
        camera = Camera(known.width, known.height, k[0], k[4], k[2], k[5], *mount).resized(width, height)
        if any(known.d):
            image = cv2.remap(image, *_maps(camera, known), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return image, camera


def goal_photo(photo: Photo, hfov_deg: float | None, robot_lens: Lens, robot_camera: Camera) -> tuple[Array, Camera]:
    """A goal whose lens is neither stated nor in its file is taken to be as the robot's own camera publishes it."""
    own = Lens(robot_lens.settings.upright(hfov_deg))
    if own.knows(photo):
        return own.rectify(photo)
    published = robot_camera.turned() if robot_lens.settings.rotation_deg % 180 else robot_camera
    if not same_shape(photo.image, published.width, published.height):
        raise RanaError(f"{photo.name} is not of the shape that the robot's camera takes: give its field of view")
    return robot_lens.rectify(photo)


def same_shape(image: Array, width: int, height: int) -> bool:
    return bool(abs(image.shape[1] * height / (image.shape[0] * width) - 1) < 0.02)


@lru_cache(maxsize=8)
def _maps(camera: Camera, calibration: Calibration) -> tuple[Array, Array]:
    k = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
    module = cv2.fisheye if calibration.model == "equidistant" else cv2
    x, y = module.initUndistortRectifyMap(
        k, np.array(calibration.d), np.eye(3), k, (camera.width, camera.height), cv2.CV_32FC1
    )
    return x, y
