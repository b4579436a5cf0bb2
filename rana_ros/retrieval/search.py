"""The stored views most like a photo."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from rana_ros.camera.calibration import Lens, same_shape
from rana_ros.camera.images import Photo
from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array, Pose2, length
from rana_ros.core.shapes import DESCRIPTOR
from rana_ros.core.values import View
from rana_ros.retrieval.library import LEAST_CONFIDENCE, Library

SHORTLIST = 40
_SAMPLED = 2000


@dataclass(frozen=True)
class Match:
    """`pose` is where the photo was taken as seen from the view, if the comparison is believed."""

    view: View
    score: float
    pose: Pose2 | None


def search(library: Library, photo: Photo, lens: Lens, count: int) -> list[Match]:
    """A shortlist by descriptor, ranked again by how nearly each view was taken from where the photo was."""
    library.require_views()
    features = library.vision.encode(*_rectify(library, photo, lens))
    similarities, rows = library.nearest(features.gist, max(SHORTLIST, count))
    found = library.vision.compare([library.features(row) for row in rows], [features] * len(rows))
    overlap = np.array([one.confidence * one.covisibility / (1 + length(one.pose) / 2) for one in found])
    scores = (np.clip(similarities, 0, 1) + overlap) / 2
    poses = [one.pose if one.confidence >= LEAST_CONFIDENCE else None for one in found]
    best = np.argsort(-scores, kind="stable")[:count]
    return [Match(library.views[rows[i]], float(scores[i]), poses[i]) for i in best]


def search_descriptor(library: Library, descriptor: Array, count: int) -> list[Match]:
    """By the cosine between DINOv2's descriptors alone, as RANa searches."""
    library.require_views()
    if descriptor.shape != (DESCRIPTOR,) or not np.isfinite(descriptor).all():
        raise RanaError(f"a descriptor is {DESCRIPTOR} finite numbers")
    similarities, rows = (found.tolist() for found in library.descriptors.search(descriptor, count))
    matches = (Match(library.views[row], max(one, 0.0), None) for one, row in zip(similarities, rows, strict=True))
    return [match for match in matches if match.view.id in library.rows]


def _rectify(library: Library, photo: Photo, lens: Lens) -> tuple[Array, Camera]:
    """A photo that says nothing of its lens is taken to be from the store's commonest camera of its shape."""
    image, camera = lens.rectify(photo)
    cameras = Counter(view.camera for view in library.views[:: 1 + len(library.views) // _SAMPLED])
    alike = Counter({one: count for one, count in cameras.items() if same_shape(image, one.width, one.height)})
    return image, camera if lens.knows(photo) or not alike else alike.most_common(1)[0][0]
