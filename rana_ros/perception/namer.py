"""Words for boxes in a picture, by SigLIP."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from rana_ros.camera.images import square
from rana_ros.core.bundle import Bundle
from rana_ros.core.geometry import Array
from rana_ros.core.settings import ModelSettings
from rana_ros.perception.runtime import Network, precision

WHOLE = np.array([[0.0, 0, 1, 1]])
_GROUPS = "things", "rooms", "colours"


@dataclass(frozen=True)
class Shares:
    """(boxes, labels) for each group of labels. A row sums to 1."""

    things: Array
    rooms: Array
    colours: Array


class Namer:
    """The label of the background, among the `things`, is empty."""

    def __init__(self, settings: ModelSettings) -> None:
        bundle = Bundle(settings.namer)
        self._network, facts = Network(bundle, precision(settings), settings), bundle.manifest.training
        self.checksum, self._side_px = self._network.checksum, int(facts["side_px"])
        self.things, self.rooms, self.colours = (sorted({*facts[group]}) for group in _GROUPS)
        self._prompts = [np.array(facts[group])[:, None] == getattr(self, group) for group in _GROUPS]

    def __call__(self, image: Array, boxes: Array) -> Shares:
        (logits,) = self._network(image=square(image, self._side_px), boxes=boxes.astype(np.float32))
        parts = np.split(logits, np.cumsum([len(prompts) for prompts in self._prompts[:-1]]), axis=1)
        return Shares(*(softmax(part, axis=1) @ prompts for part, prompts in zip(parts, self._prompts, strict=True)))
