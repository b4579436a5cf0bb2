"""What the head is told about the camera."""

from functools import lru_cache

import numpy as np

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Array
from rana_ros.core.shapes import CELLS, GRID, PATCHES

FARTHEST_M = 15.0


@lru_cache(maxsize=256)
def describe_lens(camera: Camera) -> Array:
    """(PATCHES, LENS): the log depth at which each patch's ray meets the floor, the ray, the height and the lens."""
    grid = camera.resized(GRID, GRID)
    rays, height = grid.rays(), camera.mount_height_m
    floor = np.log(height / np.maximum(-rays[:, 2], height / FARTHEST_M))
    whole = np.tile(np.log([height, 2 * grid.fx / GRID, 2 * grid.fy / GRID]), (PATCHES, 1))
    return np.column_stack([floor, 2 * rays[:, 1:], 2 * whole, CELLS / (GRID / 2) - 1]).astype(np.float32)
