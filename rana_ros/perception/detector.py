"""Things in one picture. DETR proposes boxes, and SigLIP names them. DETR's own labels serve for its other kinds."""

from dataclasses import dataclass

import cv2
import numpy as np

from rana_ros.core.bundle import Bundle, sha256
from rana_ros.core.geometry import Array, length
from rana_ros.core.settings import ModelSettings
from rana_ros.core.shapes import DETECTOR_PX
from rana_ros.perception.namer import WHOLE, Namer
from rana_ros.perception.runtime import Network, precision

_LEAST_OBJECTNESS, _MOST_OVERLAP = 0.03, 0.6
"""DETR boxes most furniture even when it thinks that the box holds nothing."""
_LEAST_SHARE = 0.3
_LEAST_FIT, _MIDDLE = 0.12, (0.3, 0.3, 0.7, 0.7)
_DETR_ALONE = 8
"""The power that puts its chances, which are too sure, on the scale of the other scores."""
_GRAIN = np.random.default_rng(0).normal(0, 4, (DETECTOR_PX, DETECTOR_PX, 1)).astype(np.float32)
"""DETR learned from photos, and takes a surface with no grain at all, as in an enlarged frame, for no thing."""


@dataclass(frozen=True)
class Detection:
    """The `box` is left, top, right and bottom, as shares of the picture."""

    label: str
    score: float
    box: tuple[float, float, float, float]
    colour: str


@dataclass(frozen=True)
class Contents:
    """`rooms` has each kind of room's share of the whole picture."""

    detections: list[Detection]
    rooms: dict[str, float]


class Detector:
    def __init__(self, settings: ModelSettings, namer: Namer) -> None:
        bundle = Bundle(settings.detector)
        self._network, self._namer = Network(bundle, precision(settings), settings), namer
        self.checksum = sha256(f"{self._network.checksum}{self._namer.checksum}".encode())[:16]
        self._own = ["" if one in ("N/A", *self._namer.things) else one for one in bundle.manifest.training["labels"]]
        self._labels = [*self._namer.things, *self._own]

    def __call__(self, image: Array) -> Contents:
        chances, boxes = self._propose(image)
        named = self._namer(image, np.vstack([WHOLE, boxes]))
        shares = np.hstack([named.things[1:], chances**_DETR_ALONE])
        scores, colours = shares * chances.sum(1, keepdims=True) ** 0.25, named.colours[1:].argmax(1)
        detections = [
            Detection(label, float(scores[box, kind]), tuple(boxes[box].tolist()), self._namer.colours[colours[box]])
            for box, kind in np.argwhere(shares > _LEAST_SHARE)
            if (label := self._labels[kind])
        ]
        return Contents(detections, dict(zip(self._namer.rooms, named.rooms[0].round(3).tolist(), strict=True)))

    def subject(self, image: Array) -> Array:
        """The box of what a photo was taken of, whether it has a name or not: near the middle, and of a fair size."""
        chances, boxes = self._propose(image)
        off_centre, areas = length(boxes[:, :2] + boxes[:, 2:] - 1) / 2, (boxes[:, 2:] - boxes[:, :2]).prod(1)
        fits = chances.sum(1) ** 0.25 * np.exp(-((off_centre / 0.2) ** 2) - (np.log(areas / 0.3 + 1e-9) / 2) ** 2)
        return np.asarray(boxes[fits.argmax()] if fits.max(initial=0) > _LEAST_FIT else _MIDDLE, float)

    def _propose(self, image: Array) -> tuple[Array, Array]:
        method = cv2.INTER_AREA if min(image.shape[:2]) > DETECTOR_PX else cv2.INTER_CUBIC
        square = cv2.resize(image, (DETECTOR_PX, DETECTOR_PX), interpolation=method)
        chances, boxes = self._network(image=np.clip(square + _GRAIN, 0, 255).astype(np.uint8)[None])
        boxes[:, :2] -= boxes[:, 2:] / 2
        kept = [*cv2.dnn.NMSBoxes(boxes.tolist(), chances.sum(1).tolist(), _LEAST_OBJECTNESS, _MOST_OVERLAP)]
        boxes[:, 2:] += boxes[:, :2]
        return chances[kept], np.clip(boxes[kept], 0, 1)


def detector_labels(settings: ModelSettings) -> list[str]:
    """No network is loaded."""
    own, named = (Bundle(folder).manifest.training for folder in (settings.detector, settings.namer))
    return sorted({*own["labels"], *named["things"]} - {"N/A", ""})
