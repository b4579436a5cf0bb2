"""What is kept of an image once it has been encoded."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Array
from rana_ros.core.shapes import BEAMS, CODES, DEPTH_SIGMA, DESCRIPTOR, GRID, KEYPOINTS, LOG_DEPTH, PATCH, PATCHES
from rana_ros.perception.keypoints import KEYPOINT


@dataclass(frozen=True)
class Features:
    """DINOv2's `descriptor`, the head's `patches` (PATCHES, PATCH) and `scan` (BEAMS, 2), and SIFT's `keypoints`."""

    camera: Camera
    descriptor: Array
    patches: Array
    scan: Array
    keypoints: Array

    @cached_property
    def grid(self) -> Camera:
        """The camera, with a pixel for each patch."""
        return self.camera.resized(GRID, GRID)

    @cached_property
    def sights(self) -> Array:
        """(PATCHES, 3): from the lens to each patch's surface, along the robot's axes."""
        return np.asarray(self.grid.rays() * np.exp(self.patches[:, LOG_DEPTH, None]))

    @cached_property
    def lifted_keypoints(self) -> tuple[Array, Array]:
        """The keypoints' sights, and the errors of their depths, from the four patches round each."""
        cells = self.keypoints["cell"]
        corners = np.clip(np.floor(cells), 0, GRID - 2)[:, None] + np.array(
            [[0, 0], [1, 0], [0, 1], [1, 1]], np.float32
        )
        shares = (1 - np.abs(corners - np.clip(cells, 0, GRID - 1)[:, None])).prod(2)
        rays = np.column_stack([cells, np.ones_like(cells[:, 0])]) @ np.linalg.inv(self.grid.projection[:, :3]).T
        depths = self.patches[corners.astype(int) @ [1, GRID], LOG_DEPTH : DEPTH_SIGMA + 1]
        return blend(shares, np.repeat(rays[:, None], 4, 1), depths)

    @cached_property
    def blank(self) -> bool:
        """A dark room, a covered lens or a bare wall."""
        return bool(self.keypoints["code"].any(1).sum() < 3)

    @cached_property
    def key(self) -> int:
        """Equal for the features of one picture, within a process."""
        return hash((self.descriptor.tobytes(), self.camera))

    @property
    def nbytes(self) -> int:
        return int(self.patches.nbytes + self.keypoints.nbytes + self.sights.nbytes + self.descriptor.nbytes)

    @cached_property
    def gist(self) -> Array:
        """(GIST,): the descriptor beside the mean of the patches' codes, which tells better what a view overlaps."""
        codes = self.patches[:, CODES].mean(0)
        return np.concatenate([self.descriptor, codes / np.linalg.norm(codes)])

    def to_bytes(self) -> bytes:
        values = np.concatenate([self.descriptor, self.scan.ravel(), self.patches.ravel()])
        return self.keypoints.tobytes() + values.astype("<f2").tobytes()

    @classmethod
    def from_bytes(cls, camera: Camera, data: bytes) -> "Features":
        keypoints = np.frombuffer(data, KEYPOINT, KEYPOINTS)
        values = np.frombuffer(data, "<f2", offset=keypoints.nbytes).astype(np.float32)
        descriptor, scan, patches = np.split(values, [DESCRIPTOR, DESCRIPTOR + 2 * BEAMS])
        return cls(camera, descriptor, patches.reshape(PATCHES, PATCH), scan.reshape(BEAMS, 2), keypoints)


@dataclass(frozen=True)
class Picture:
    """A rectified RGB image with its features."""

    image: Array
    features: Features


def blend(shares: Array, rays: Array, depths: Array) -> tuple[Array, Array]:
    """The sight and depth error of a point between W patches, given their `shares` (..., W) and `rays` (..., W, 3).

    `depths` (..., W, 2) are log depths and their errors. Across an edge the patches disagree, which adds to the error.
    """
    log_depth = (shares * depths[..., 0]).sum(-1, keepdims=True)
    variance = (shares * (depths[..., 1] ** 2 + 0.5 * (depths[..., 0] - log_depth) ** 2)).sum(-1)
    return np.einsum("...w,...wi->...i", shares, rays) * np.exp(log_depth), np.sqrt(variance)
