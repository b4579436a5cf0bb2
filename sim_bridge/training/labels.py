"""The truth about pairs of training views, from their poses and depths."""

import numpy as np

from rana_ros.core.geometry import Array, between, transform
from rana_ros.core.shapes import GRID, PATCHES
from rana_ros.perception.lens import FARTHEST_M
from sim_bridge.training.views import DEPTH_PX, to_camera


def patch_depths(views: Array) -> Array:
    """(N, PATCHES) at the patches' centres."""
    return np.asarray(views["depth"][:, 1::3, 1::3].reshape(-1, PATCHES), np.float32)


def true_matches(views: Array, sources: Array, targets: Array) -> tuple[Array, Array]:
    """For each patch of each source: its column and row (P, PATCHES, 2) in the target, and whether it is seen there."""
    cameras = [to_camera(row).resized(GRID, GRID) for row in views["camera"]]
    depths = patch_depths(views)
    points = np.stack(
        [camera.centre + camera.rays() * depth[:, None] for camera, depth in zip(cameras, depths, strict=True)]
    )
    moved = transform(between(views["pose"][targets], views["pose"][sources])[:, None], points[sources])
    projection = np.stack([camera.projection for camera in cameras])[targets]
    image = moved @ projection[..., :3].transpose(0, 2, 1) + projection[:, None, :, 3]
    depth = np.maximum(image[..., 2], 1e-3)
    cells = image[..., :2] / depth[..., None]
    inside = (np.abs(cells - (GRID - 1) / 2) < GRID / 2).all(2) & (depth > 0.05)
    # Depth changes fast on a slanted wall, so a point need only lie within the span of the four pixels round it.
    corner = np.clip(cells * 3 + 1, 0, DEPTH_PX - 2).astype(int)
    maps = views["depth"].astype(np.float32)
    around = np.stack([maps[targets[:, None], corner[..., 1] + i, corner[..., 0] + j] for i in (0, 1) for j in (0, 1)])
    unhidden = (depth < 1.04 * around.max(0) + 0.03) & (depth > 0.9 * around.min(0))
    return np.clip(cells, 0, GRID - 1), inside & unhidden & (depths[sources] < 2 * FARTHEST_M)
