"""What is kept of an image once it has been encoded."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Array
from rana_ros.core.shapes import BEAMS, CODES, DESCRIPTOR, GRID, LOG_DEPTH, PATCH, PATCHES


@dataclass(frozen=True)
class Features:
    """DINOv2's `descriptor` (DESCRIPTOR,), and the head's `patches` (PATCHES, PATCH) and `scan` (BEAMS, 2)."""

    camera: Camera
    descriptor: Array
    patches: Array
    scan: Array

    @cached_property
    def grid(self) -> Camera:
        """The camera, with a pixel for each patch."""
        return self.camera.resized(GRID, GRID)

    @cached_property
    def sights(self) -> Array:
        """(PATCHES, 3): from the lens to each patch's surface, in the robot's frame."""
        return np.asarray(self.grid.rays() * np.exp(self.patches[:, LOG_DEPTH, None]))

    @property
    def gist(self) -> Array:
        """(GIST,): the descriptor beside the mean of the patches' codes, which tells better what a view overlaps."""
        codes = self.patches[:, CODES].mean(0)
        return np.concatenate([self.descriptor, codes / np.linalg.norm(codes)])

    def to_bytes(self) -> bytes:
        return np.concatenate([self.descriptor, self.scan.ravel(), self.patches.ravel()]).astype("<f2").tobytes()

    @classmethod
    def from_bytes(cls, camera: Camera, data: bytes) -> "Features":
        values = np.frombuffer(data, "<f2").astype(np.float32)
        descriptor, scan, patches = np.split(values, [DESCRIPTOR, DESCRIPTOR + 2 * BEAMS])
        return cls(camera, descriptor, patches.reshape(PATCHES, PATCH), scan.reshape(BEAMS, 2))
