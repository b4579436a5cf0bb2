"""The debug image: what the robot sees, its goal, and its context."""

import cv2
import numpy as np

from rana_ros.core.geometry import Array

_WIDTH, _LARGE, _SMALL = 640, (320, 240), (160, 120)
_CONTEXT = 8


def thumbnail(image: Array, size: tuple[int, int] = _SMALL) -> Array:
    """Fitted into a black tile."""
    scale = min(size[0] / image.shape[1], size[1] / image.shape[0])
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)[: size[1], : size[0]]
    tile = np.zeros((size[1], size[0], 3), np.uint8)
    top, left = (size[1] - small.shape[0]) // 2, (size[0] - small.shape[1]) // 2
    tile[top : top + small.shape[0], left : left + small.shape[1]] = small
    return tile


def mosaic(view: Array, goal: Array, context: list[Array], state: str) -> Array:
    """`context` holds thumbnails."""
    tiles = [*context, *[np.zeros((*_SMALL[::-1], 3), np.uint8)] * _CONTEXT][:_CONTEXT]
    top = np.hstack([thumbnail(view, _LARGE), thumbnail(goal, _LARGE)])
    image = np.vstack([top, np.hstack(tiles[: _CONTEXT // 2]), np.hstack(tiles[_CONTEXT // 2 :])])
    for text, x, y in ((state, 0, 0), ("goal", _WIDTH // 2, 0), ("context", 0, _LARGE[1])):
        cv2.rectangle(image, (x, y), (x + 96, y + 18), (0, 0, 0), cv2.FILLED)
        cv2.putText(image, text, (x + 4, y + 13), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255), 1, cv2.LINE_AA)
    return image
