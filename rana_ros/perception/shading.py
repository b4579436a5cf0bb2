"""Whether two pictures of one sight are lit alike. Rooms can be copies of each other, but their light seldom is."""

import cv2
import numpy as np

from rana_ros.core.geometry import Array, Pose2, between, compose, transform
from rana_ros.core.shapes import GRID
from rana_ros.perception.features import Picture

_SIDE_PX, _BLOCKS = 128, 4
_DARK = 8.0
"""Added to each value, so that noise in the shadows counts for little."""
_LEAST_SHARED, _LEAST_BLOCKS = 0.3, 6
_PIXELS = np.indices((_SIDE_PX, _SIDE_PX), np.float32)[::-1].transpose(1, 2, 0)


def shading_difference(view: Picture, photo: Picture, pose: Pose2) -> float:
    """By what share the brightness differs, on average over the sight. `pose` is the photo's, as seen from the view.

    The view is warped onto the photo by the predicted depths. A median in each block ignores the edges that this
    misplaces. Infinite where the two share too little.
    """
    between_mounts = between(view.features.camera.mount, compose(pose, photo.features.camera.mount))
    points = transform(between_mounts, photo.features.sights + photo.features.camera.centre)
    projection = view.features.camera.resized(_SIDE_PX, _SIDE_PX).projection
    projected = points @ projection[:, :3].T + projection[:, 3]
    found = (projected[:, :2] / np.maximum(projected[:, 2:], 0.05)).astype(np.float32).reshape(GRID, GRID, 2)
    flow = found - cv2.resize(_PIXELS, (GRID, GRID), interpolation=cv2.INTER_AREA)
    sources = _PIXELS + cv2.resize(flow, (_SIDE_PX, _SIDE_PX))
    seen, wanted = (_brightness(picture) for picture in (view, photo))
    warped = cv2.remap(seen, sources[..., 0], sources[..., 1], cv2.INTER_LINEAR, borderValue=(np.nan,))
    side = _SIDE_PX // _BLOCKS
    blocks = np.log(wanted / warped).reshape(_BLOCKS, side, _BLOCKS, side).swapaxes(1, 2).reshape(_BLOCKS**2, -1)
    shared = blocks[np.isfinite(blocks).mean(1) > _LEAST_SHARED]
    return float(np.abs(np.nanmedian(shared, 1)).mean()) if len(shared) >= _LEAST_BLOCKS else np.inf


def _brightness(picture: Picture) -> Array:
    small = cv2.resize(picture.image, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA)
    return np.asarray(small.mean(2, dtype=np.float32) + _DARK)
