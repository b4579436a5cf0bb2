"""A rectified pinhole camera and how it is mounted."""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array, Pose2


@dataclass(frozen=True)
class Camera:
    """Intrinsics are in ROS pixel coordinates. `mount_pitch_deg` is positive when the camera looks down.

    Rays and projections are in the frame of the `mount`, whose origin is on the floor under the lens.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    mount_height_m: float
    mount_pitch_deg: float = 0.0
    mount_forward_m: float = field(default=0.0, repr=False)
    mount_left_m: float = field(default=0.0, repr=False)

    def __post_init__(self) -> None:
        if not (0 < self.fx < math.inf and 0 < self.fy < math.inf and math.isfinite(self.cx + self.cy)):
            raise RanaError(f"the camera's focal length is {self.fx} by {self.fy}: calibrate it, or give its hfov")

    @classmethod
    def from_hfov(cls, width: int, height: int, hfov_deg: float, *mounting: float) -> "Camera":
        focal = width / 2 / math.tan(math.radians(hfov_deg) / 2)
        return cls(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2, *mounting)

    @property
    def hfov_deg(self) -> float:
        return math.degrees(2 * math.atan(self.width / 2 / self.fx))

    @property
    def mount(self) -> Pose2:
        """As seen from the middle of the base."""
        return Pose2(self.mount_forward_m, self.mount_left_m)

    def turned(self) -> "Camera":
        """Of the picture turned a quarter clockwise."""
        sides = {"width": self.height, "height": self.width}
        return replace(self, fx=self.fy, fy=self.fx, cx=self.height - 1 - self.cy, cy=self.cx, **sides)

    def resized(self, width: int, height: int) -> "Camera":
        across, down = width / self.width, height / self.height
        return replace(
            self,
            width=width,
            height=height,
            fx=self.fx * across,
            fy=self.fy * down,
            cx=(self.cx + 0.5) * across - 0.5,
            cy=(self.cy + 0.5) * down - 0.5,
        )

    @property
    def projection(self) -> Array:
        """(3, 4): from a point to (u·depth, v·depth, depth)."""
        cos, sin = math.cos(math.radians(self.mount_pitch_deg)), math.sin(math.radians(self.mount_pitch_deg))
        optical = np.array([[0, -1, 0], [-sin, 0, -cos], [cos, 0, -sin]])
        matrix = np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]]) @ optical
        return np.column_stack([matrix, -matrix[:, 2] * self.mount_height_m]).astype(np.float32)

    @property
    def centre(self) -> Array:
        return np.array([0, 0, self.mount_height_m], np.float32)

    def rays(self) -> Array:
        """(height · width, 3): each pixel's direction, of unit depth along the optical axis."""
        return _rays(self)

    def bearings(self, count: int) -> Array:
        """Bearings of `count` equal columns of the image, from left to right."""
        narrow = self.resized(count, 1)
        return np.asarray(np.arctan((narrow.cx - np.arange(count)) / narrow.fx), np.float32)


@lru_cache(maxsize=64)
def _rays(camera: Camera) -> Array:
    v, u = np.indices((camera.height, camera.width), dtype=np.float32).reshape(2, -1)
    rays: Array = np.column_stack([u, v, np.ones_like(u)]) @ np.linalg.inv(camera.projection[:, :3]).T
    rays.flags.writeable = False
    return rays
