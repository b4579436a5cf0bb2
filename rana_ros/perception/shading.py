"""Whether two pictures of one sight are lit alike. Rooms can be copies of each other, but their light seldom is."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from rana_ros.core.geometry import Array, Pose2, between, compose, transform
from rana_ros.core.shapes import GRID
from rana_ros.perception.features import Picture

_SIDE_PX, _BLOCKS = 96, 4
_DARK, _SATURATED = 8.0, 250
"""The first is added to each value, so that noise in the shadows counts for little."""
_LEAST_SHARED, _LEAST_BLOCKS = 0.3, 6
_EDGE = 0.04
_MISPLACED_PX, _OTHER_THING, _OTHER_LIGHT = 7, 0.15, 0.9
_CHANGED_SHARE = 0.03
"""Two frames of an unchanged room seldom pass 0.01."""
_PIXELS = np.indices((_SIDE_PX, _SIDE_PX), np.float32)[::-1].transpose(1, 2, 0)


@dataclass(frozen=True)
class Shading:
    """By what share brightness differs over the sight, in the colour that differs most. NaN if too little is shared.

    `pattern` is what is left once exposure, contrast and white balance are allowed for. It is that of the greater part
    of the sight, so that a thing that was moved does not count.
    """

    whole: float = np.nan
    pattern: float = np.nan


def compare_shading(view: Picture, photo: Picture, pose: Pose2) -> Shading:
    """`pose` is the photo's, as seen from the view. Medians in blocks ignore what the rough depths misplace."""
    wanted, warped = _logs(photo), _warp(view, photo, pose)
    shared = np.isfinite(wanted + warped).all(2)
    blocks = _blocks(shared).mean(1) > _LEAST_SHARED
    if blocks.sum() < _LEAST_BLOCKS:
        return Shading()

    whole, pattern = (
        np.abs(np.nanmedian(_blocks(wanted - seen)[blocks], 1)) for seen in (warped, _toned(warped, wanted, shared))
    )
    return Shading(float(whole.mean(0).max()), float(np.median(pattern, 0).max()))


def has_changed(view: Picture, photo: Picture, pose: Pose2) -> bool:
    """Whether a thing has come, gone or moved, or the light is quite another. A new exposure is no change."""
    wanted, warped = _logs(photo), _warp(view, photo, pose)
    shared = np.isfinite(wanted + warped).all(2)
    if shared.mean() < _LEAST_SHARED or np.abs(np.median((wanted - warped)[shared])) > _OTHER_LIGHT:
        return True
    toned, around = _toned(warped, wanted, shared), (_MISPLACED_PX, _MISPLACED_PX, 1)
    darkest = ndimage.minimum_filter(np.nan_to_num(toned, nan=np.inf), around)
    brightest = ndimage.maximum_filter(np.nan_to_num(toned, nan=-np.inf), around)
    unexplained = np.maximum(darkest - wanted, wanted - brightest).max(2)[shared] > _OTHER_THING
    return bool(unexplained.mean() > _CHANGED_SHARE)


def _logs(picture: Picture) -> Array:
    small = cv2.resize(picture.image, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA).astype(np.float32)
    return np.asarray(np.log(np.where(small < _SATURATED, small + _DARK, np.nan)), np.float32)


def _warp(view: Picture, photo: Picture, pose: Pose2) -> Array:
    between_mounts = between(view.features.camera.mount, compose(pose, photo.features.camera.mount))
    points = transform(between_mounts, photo.features.sights + photo.features.camera.centre)
    projection = view.features.camera.resized(_SIDE_PX, _SIDE_PX).projection
    projected = points @ projection[:, :3].T + projection[:, 3]
    found = (projected[:, :2] / np.maximum(projected[:, 2:], 0.05)).astype(np.float32).reshape(GRID, GRID, 2)
    flow = found - cv2.resize(_PIXELS, (GRID, GRID), interpolation=cv2.INTER_AREA)
    sources = _PIXELS + cv2.resize(flow, (_SIDE_PX, _SIDE_PX))
    return cv2.remap(_logs(view), sources[..., 0], sources[..., 1], cv2.INTER_LINEAR, borderValue=(np.nan,) * 3)


def _toned(values: Array, wanted: Array, shared: Array) -> Array:
    """Each colour of `values`, through the line that best fits it to `wanted`."""
    x, y = values[shared], wanted[shared]
    residuals = y - x - np.median(y - x, axis=0)
    for _ in range(4):
        weights = 1 / (1 + (residuals**2).mean(1) / _EDGE**2) ** 2
        x_mean, y_mean = (np.average(one, 0, weights) for one in (x, y))
        slope = (weights @ ((x - x_mean) * (y - y_mean)) + 1e-3) / (weights @ (x - x_mean) ** 2 + 1e-3)
        residuals = y - y_mean - slope * (x - x_mean)
    return np.asarray(y_mean + slope * (values - x_mean))


def _blocks(image: Array) -> Array:
    side = _SIDE_PX // _BLOCKS
    tiled = image.reshape(_BLOCKS, side, _BLOCKS, side, -1).swapaxes(1, 2)
    return np.squeeze(tiled.reshape(_BLOCKS**2, side**2, -1))
