"""Finding the thing in the middle of a photo, which came from any camera, in other pictures."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Array
from rana_ros.core.shapes import CELLS, CODES, GRID, IMAGE_PX
from rana_ros.language.interface import Thing
from rana_ros.language.things import Glimpse, glimpse_at, group, to_thing
from rana_ros.perception.features import Features
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.library import Library
from rana_ros.retrieval.retriever import Atlas

ZOOMS = (1.0, 0.7, 0.45)
"""A photo shows its thing larger than most views do, so it is also encoded shrunk."""
_MIDDLE = 0.3
_SEARCHED, _COMPARED, _MOST_THINGS = 1000, 60, 3
_LEAST_SCORE, _RIVAL_SHARE = 0.28, 0.85
_LIVE_SCORES = (0.4, 0.5)
"""Other places seldom reach the first, and the thing itself mostly reaches the second."""
_LEAST_COSINE, _SLACK_PATCHES = 0.45, 1.6


class Instance:
    def __init__(self, image: Array, vision: Vision) -> None:
        camera = Camera.from_hfov(IMAGE_PX, IMAGE_PX, 70, 1.2)
        self._zooms = []
        for zoom in ZOOMS:
            canvas, half = _shrunk(image, zoom)
            shares = np.abs(CELLS + 0.5 - GRID / 2) / (GRID * half)
            inside = np.flatnonzero((shares < 1).all(1))
            features = vision.encode(canvas, camera)
            self._zooms.append(
                (_codes(features)[inside], CELLS[inside].astype(np.float32), np.hypot(*shares[inside].T))
            )
            if zoom == ZOOMS[0]:
                self.features = features

    def likeness(self, others: Sequence[Features]) -> Array:
        """Quick, for a shortlist: how well the photo's patches find partners, wherever they lie."""
        found = np.zeros(len(others))
        for codes, _, off_centre in self._zooms:
            weights = _weights(off_centre)
            best = np.array([(codes @ _codes(one).T).max(1) for one in others])
            found = np.maximum(found, np.maximum(best - _LEAST_COSINE, 0) @ weights / weights.sum())
        return found

    def glimpse(self, other: Features) -> Glimpse | None:
        """Its score is the share of the photo, weighted towards the middle, whose partners agree on one mapping."""
        best_score, patches, theirs = 0.0, np.zeros(0, int), _codes(other)
        for codes, cells, off_centre in self._zooms:
            cosines = codes @ theirs.T
            partners, strength = cosines.argmax(1), cosines.max(1) - _LEAST_COSINE
            strength *= cosines.max(1) > cosines.max(0)[partners] - 0.1
            if (kept := strength > 0).sum() < 6:
                continue
            targets = CELLS[partners].astype(np.float32)
            mapping, _ = cv2.estimateAffine2D(cells[kept], targets[kept], None, cv2.RANSAC, _SLACK_PATCHES, 200, 0.99)
            if mapping is None or not _is_plausible(mapping[:, :2]):
                continue
            agree = kept & (np.hypot(*(cells @ mapping[:, :2].T + mapping[:, 2] - targets).T) < _SLACK_PATCHES)
            weights, middle = _weights(off_centre), agree & (off_centre < 2 * _MIDDLE)
            score = float((weights * agree) @ strength / weights.sum() / (1 - _LEAST_COSINE))
            if score > best_score and middle.sum() >= 3:
                best_score, patches = (
                    score,
                    partners[middle & (off_centre <= max(_MIDDLE, np.sort(off_centre[middle])[2]))],
                )
        return glimpse_at(other, patches, best_score) if best_score else None


def _shrunk(image: Array, zoom: float) -> tuple[Array, Array]:
    """In the middle of a grey square. Also gives half of its width and height, as shares of the square."""
    size = np.maximum(np.rint(np.array(image.shape[1::-1]) * zoom * IMAGE_PX / max(image.shape[:2])).astype(int), 28)
    canvas, (left, top) = np.full((IMAGE_PX, IMAGE_PX, 3), 128, np.uint8), (IMAGE_PX - size) // 2
    canvas[top : top + size[1], left : left + size[0]] = cv2.resize(image, size.tolist(), interpolation=cv2.INTER_AREA)
    return canvas, size / IMAGE_PX / 2


def _codes(features: Features) -> Array:
    codes = features.patches[:, CODES]
    return np.asarray(codes / np.linalg.norm(codes, axis=1, keepdims=True))


def _weights(off_centre: Array) -> Array:
    return np.asarray(0.25 + np.exp(-((off_centre / 0.6) ** 2)))


def _is_plausible(linear: Array) -> bool:
    """Neither mirrored, nor turned far, nor squashed."""
    most, least = np.linalg.svd(linear, compute_uv=False)
    return bool(
        linear[0, 0] > 0.25 and linear[1, 1] > 0.25 and np.linalg.det(linear) > 0 and most < min(3 * least, 2.5)
    )


def instance_glimpses(instance: Instance, features: Features) -> list[Glimpse]:
    """In a robot's frame. One that matches well has the score 1."""
    glimpse = instance.glimpse(features)
    sureness = float(np.interp(glimpse.score, _LIVE_SCORES, (0, 1))) if glimpse else 0.0
    return [replace(glimpse, score=sureness)] if glimpse and sureness else []


def instance_views(library: Library, instance: Instance) -> list[tuple[int, Glimpse]]:
    rows = library.nearest(instance.features.gist, _SEARCHED)[1]
    rows = rows[np.argsort(-instance.likeness([library.features(row) for row in rows]))]
    loose = [row for row in rows[:_COMPARED].tolist() if not library.views[row].lens_known]
    glimpses = (
        (row, instance.glimpse(library.features(row))) for row in library.varied(rows.tolist(), _COMPARED, 2) + loose
    )
    return [(row, glimpse) for row, glimpse in glimpses if glimpse]


def instance_things(library: Library, atlas: Atlas, instance: Instance) -> list[Thing]:
    """The likeliest first."""
    groups = group(atlas, instance_views(library, instance))
    scored = sorted(((np.sort(one.scores)[-2:].sum() / 2, one) for one in groups), key=lambda pair: -pair[0])
    least = max(_LEAST_SCORE, _RIVAL_SHARE * scored[0][0]) if scored else 0
    return [
        to_thing(atlas, one.best(_RIVAL_SHARE), float(score)) for score, one in scored[:_MOST_THINGS] if score > least
    ]
