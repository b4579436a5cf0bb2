"""SIFT keypoints. They are sharper than patches, and tell apart places that only look alike."""

import cv2
import numpy as np

from rana_ros.core.geometry import Array
from rana_ros.core.shapes import GRID, KEYPOINTS

LONGEST_SIDE_PX = 320
KEYPOINT = np.dtype([("cell", "<f4", 2), ("code", np.uint8, 128)])
"""`cell` is in patches, as a column and a row. Unused rows are all zero."""
KEPT = 48
_RATIOS = (0.6, 0.85)
"""Lowe's ratio: up to the first a match counts in full, and from the second not at all."""

# Pictures this small gain nothing from OpenCV's threads, which would compete with the networks'.
cv2.setNumThreads(1)


def detect(image: Array) -> Array:
    """(KEYPOINTS,) of KEYPOINT."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    if (shrink := LONGEST_SIDE_PX / max(grey.shape)) < 1:
        grey = cv2.resize(grey, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    found, codes = cv2.SIFT.create(KEYPOINTS, contrastThreshold=0.012).detectAndCompute(grey, np.full_like(grey, 255))
    keypoints = np.zeros(KEYPOINTS, KEYPOINT)
    if found:
        pixels, codes = np.array([point.pt for point in found[:KEYPOINTS]]), codes[:KEYPOINTS]
        keypoints["cell"][: len(pixels)] = (pixels + 0.25) * GRID / grey.shape[::-1] - 0.5
        keypoints["code"][: len(pixels)] = np.minimum(512 * np.sqrt(codes / (codes.sum(1, keepdims=True) + 1)), 255)
    return keypoints


def match(firsts: Array, seconds: Array) -> tuple[Array, Array, Array]:
    """For (P, KEYPOINTS) keypoints: the best KEPT mutual matches, as an index into each side and a weight."""
    a, b = (side["code"].astype(np.float32) for side in (firsts, seconds))
    a, b = (side / (np.sqrt(np.einsum("pki,pki->pk", side, side))[..., None] + 1e-6) for side in (a, b))
    similarity = a @ b.transpose(0, 2, 1)
    pair, row = np.ogrid[: len(a), :KEYPOINTS]
    partner = similarity.argmax(2)
    best = similarity[pair, row, partner]
    mutual = best >= similarity.max(1)[pair, partner]
    similarity[pair, row, partner] = 0
    ratio = np.sqrt((1.001 - best) / (1.001 - similarity.max(2)))
    weights = (np.interp(ratio, _RATIOS, (1, 0)) * mutual * (best > 0.8)).astype(np.float32)
    kept = np.argpartition(-weights, KEPT, axis=1)[:, :KEPT]
    return kept, partner[pair, kept], weights[pair, kept]
