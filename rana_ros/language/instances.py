"""Finding the thing in the middle of a photo, which came from any camera, in other pictures."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Array, length
from rana_ros.core.shapes import CELLS, CODES, COLOUR, GRID, IMAGE_PX
from rana_ros.language.interface import Thing
from rana_ros.language.things import Glimpse, bottom_m, glimpse_at, group, to_thing
from rana_ros.perception.features import Features
from rana_ros.perception.namer import Namer
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.atlas import Atlas
from rana_ros.retrieval.library import Library

ZOOMS = (1.0, 0.7, 0.45)
"""A photo shows its thing larger than most views do, so it is also encoded shrunk."""
_THING_SHARE = 0.5
"""Of the score, the share that is the box's alone."""
_MIDDLE, _INNER, _SAME_COLOUR = 0.45, 0.75, 0.3
"""Parts of the box. Its inner patches give the thing's place, if coloured as its middle: others may stand before it."""
_SEARCHED, _COMPARED, _MOST_THINGS = 1000, 60, 3
_LEAST_SCORE, _RIVAL_SHARE = 0.29, 0.85
"""A place that does not show the thing seldom reaches the first."""
_LEAST_ALONE, _ALONE_SHARE, _ELSEWHERE_M = 0.22, 0.6, 1.5
"""A match of the walls and floor is as good in other places, so one that stands alone may be weaker."""
_SURE_SCORE, _LEAST_KINSHIP = 0.45, 0.45
"""Below the first, SigLIP must also take both for one kind of thing."""
_LIVE_SHARES = np.array([0.45, 0.7])
_COLOUR_SLACK = 0.5
_LEAST_COSINE, _SLACK_PATCHES = 0.45, 1.6


@dataclass(frozen=True)
class _Zoom:
    """The patches that the photo fills. `off_centre` is 1 at the middle of the edges of the thing's box."""

    codes: Array
    colours: Array
    cells: Array
    off_centre: Array

    @cached_property
    def weights(self) -> Array:
        inside = np.exp(-((self.off_centre / 0.9) ** 4)) + 1e-9
        return np.asarray(_THING_SHARE * inside / inside.sum() + (1 - _THING_SHARE) / len(inside))

    @cached_property
    def inner(self) -> Array:
        tints = self.colours - np.median(self.colours[self._middle(np.ones(len(self.cells), bool))], axis=0)
        return np.asarray((self.off_centre < _INNER) & ((tints**2).mean(1) < _SAME_COLOUR**2))

    def _middle(self, among: Array) -> Array:
        """Those in the middle of the box, or else the three nearest to it."""
        return np.asarray(among & (self.off_centre <= max(_MIDDLE, np.sort(self.off_centre[among])[:3].max())))

    def match(self, other: Features, codes: Array) -> tuple[float, Array, Array]:
        """The share of the photo whose partners agree on one mapping and in colour; the thing's, and its core's."""
        cosines = self.codes @ codes.T
        partners, best = cosines.argmax(1), cosines.max(1)
        kept = (best > _LEAST_COSINE) & (best > cosines.max(0)[partners] - 0.1)
        targets = CELLS[partners].astype(np.float32)
        mapping = None
        if kept.sum() >= 6:
            mapping, _ = cv2.estimateAffine2D(self.cells[kept], targets[kept], None, cv2.RANSAC, _SLACK_PATCHES, 100)
        if mapping is None or not _is_plausible(mapping[:, :2]):
            return 0.0, partners[:0], partners[:0]
        agree = kept & (length(self.cells @ mapping[:, :2].T + mapping[:, 2] - targets) < _SLACK_PATCHES)
        if (thing := agree & (self.off_centre < 1)).sum() < 3:
            return 0.0, partners[:0], partners[:0]
        tints = self.colours - other.patches[partners, COLOUR]
        alike = np.exp(-((tints - np.median(tints[agree], axis=0)) ** 2).mean(1) / _COLOUR_SLACK**2)
        score = float(self.weights @ (agree * alike * (best - _LEAST_COSINE)) / (1 - _LEAST_COSINE))
        core = thing & self.inner
        return score, partners[thing], partners[core if core.sum() >= 3 else self._middle(thing)]


class Instance:
    def __init__(self, image: Array, box: ArrayLike, vision: Vision) -> None:
        """The `box` is round the thing, as a detection's."""
        low, high = np.reshape(box, (2, 2))
        camera, self._zooms = Camera.from_hfov(IMAGE_PX, IMAGE_PX, 70, 1.2), list[_Zoom]()
        for zoom in ZOOMS[::-1]:
            canvas, half = _shrunk(image, zoom)
            shares = (CELLS + 0.5 - GRID / 2) / (GRID * half)
            inside, self.features = (np.abs(shares) < 1).all(1), vision.encode(canvas, camera)
            off_centre = length((shares + 1 - low - high) / (high - low))
            parts = _codes(self.features), self.features.patches[:, COLOUR], CELLS.astype(np.float32), off_centre
            self._zooms.append(_Zoom(*(part[inside] for part in parts)))

    def likeness(self, other: Features) -> float:
        """Quick, for a shortlist: how well the photo's patches find partners, wherever they lie."""
        codes = _codes(other).T
        return max(
            float(np.maximum((one.codes @ codes).max(1) - _LEAST_COSINE, 0) @ one.weights) for one in self._zooms
        )

    def glimpse(self, other: Features) -> Glimpse | None:
        codes = _codes(other)
        score, thing, core = max((zoom.match(other, codes) for zoom in self._zooms), key=lambda found: found[0])
        glimpse = glimpse_at(other, core, score) if score else None
        return glimpse and replace(glimpse, bottom_m=bottom_m(other.sights[thing] + other.camera.centre))


def _shrunk(image: Array, zoom: float) -> tuple[Array, Array]:
    """In the middle of a grey square. Also gives half of its width and height, as shares of the square."""
    size = np.maximum(np.rint(np.array(image.shape[1::-1]) * zoom * IMAGE_PX / max(image.shape[:2])).astype(int), 28)
    canvas, (left, top) = np.full((IMAGE_PX, IMAGE_PX, 3), 128, np.uint8), (IMAGE_PX - size) // 2
    canvas[top : top + size[1], left : left + size[0]] = cv2.resize(image, size.tolist(), interpolation=cv2.INTER_AREA)
    return canvas, size / IMAGE_PX / 2


def _codes(features: Features) -> Array:
    codes = features.patches[:, CODES]
    return np.asarray(codes / np.linalg.norm(codes, axis=1, keepdims=True))


def _is_plausible(linear: Array) -> bool:
    """Neither mirrored, nor turned far, nor squashed."""
    most, least = np.linalg.svd(linear, compute_uv=False)
    return bool(
        linear[0, 0] > 0.25 and linear[1, 1] > 0.25 and np.linalg.det(linear) > 0 and most < min(3 * least, 2.5)
    )


def instance_glimpses(instance: Instance, features: Features, stored_score: float) -> list[Glimpse]:
    """In a robot's frame. One that matches nearly as well as the stored views did has the score 1."""
    glimpse = instance.glimpse(features)
    sureness = float(np.interp(glimpse.score, np.maximum(stored_score, 0.4) * _LIVE_SHARES, (0, 1))) if glimpse else 0.0
    return [replace(glimpse, score=sureness)] if glimpse and sureness else []


def instance_views(library: Library, instance: Instance) -> list[tuple[int, Glimpse]]:
    rows = library.nearest(instance.features.gist, _SEARCHED)[1]
    rows = rows[np.argsort([-instance.likeness(library.features(row)) for row in rows])]
    loose = [row for row in rows[:_COMPARED].tolist() if not library.views[row].lens_known]
    glimpses = (
        (row, instance.glimpse(library.features(row))) for row in library.varied(rows.tolist(), _COMPARED, 2) + loose
    )
    return [(row, glimpse) for row, glimpse in glimpses if glimpse]


def instance_things(library: Library, atlas: Atlas, image: Array, box: Array, namer: Namer) -> list[Thing]:
    """The likeliest first."""
    groups = group(atlas, instance_views(library, Instance(image, box, library.vision)))
    kinds, things = namer(image, box[None]).things[0], list[Thing]()

    def is_kin(row: int, glimpse: Glimpse) -> bool:
        seen = namer(library.image(library.ids[row]), glimpse.box[None]).things[0]
        return bool(np.sqrt(kinds * seen).sum() > _LEAST_KINSHIP)

    scored = sorted(((np.sort(one.scores)[-2:].sum() / 2, one) for one in groups), key=lambda pair: -pair[0])
    for score, found in scored[: 2 * _MOST_THINGS]:
        alone = all(
            other < _ALONE_SHARE * score for other, one in scored if length(one.centre - found.centre) > _ELSEWHERE_M
        )
        if score > max(_LEAST_ALONE if alone else _LEAST_SCORE, _RIVAL_SHARE * things[0].score if things else 0):
            best = found.best(_RIVAL_SHARE)
            if score > _SURE_SCORE or any(map(is_kin, best.rows[:2], best.glimpses)):
                things.append(to_thing(atlas, best, float(score)))
    return things[:_MOST_THINGS]
