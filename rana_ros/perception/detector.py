"""Things in one picture, by DETR."""

from dataclasses import dataclass

import cv2
import numpy as np

from rana_ros.core.bundle import Bundle
from rana_ros.core.geometry import Array
from rana_ros.core.settings import ModelSettings
from rana_ros.core.shapes import DETECTOR_PX
from rana_ros.perception.runtime import Network, precision

_LEAST_SCORE = 0.3
_GRAIN = np.random.default_rng(0).normal(0, 4, (DETECTOR_PX, DETECTOR_PX, 1)).astype(np.float32)
"""DETR learned from photos, and takes a surface with no grain at all, as in an enlarged frame, for no thing."""


@dataclass(frozen=True)
class Detection:
    """The `box` is left, top, right and bottom, as shares of the picture."""

    label: str
    score: float
    box: tuple[float, float, float, float]


class Detector:
    def __init__(self, settings: ModelSettings) -> None:
        bundle = Bundle(settings.detector, remedy="make it with `rana export`")
        self._network = Network(bundle, precision(settings), settings)
        self.checksum, self.labels = self._network.checksum[:16], list[str](bundle.manifest.training["labels"])

    def __call__(self, image: Array) -> list[Detection]:
        method = cv2.INTER_AREA if min(image.shape[:2]) > DETECTOR_PX else cv2.INTER_CUBIC
        square = cv2.resize(image, (DETECTOR_PX, DETECTOR_PX), interpolation=method)
        chances, boxes = self._network(image=np.clip(square + _GRAIN, 0, 255).astype(np.uint8)[None])
        corners = np.clip(np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2]), 0, 1).tolist()
        return [
            Detection(self.labels[chance.argmax()], float(chance.max()), tuple(box))
            for chance, box in zip(chances, corners, strict=True)
            if chance.max() > _LEAST_SCORE
        ]
