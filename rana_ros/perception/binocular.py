"""g(a, b) for the agent: the two binocular encoders behind one interface."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from cachetools import LRUCache

from rana_ros.camera.images import square
from rana_ros.core.architecture import LIGHT_PAIR
from rana_ros.core.bundle import Bundle
from rana_ros.core.geometry import Array, Pose2, bearing, between, length
from rana_ros.core.settings import ModelSettings
from rana_ros.perception.features import Features, Picture
from rana_ros.perception.runtime import Network
from rana_ros.perception.vision import Comparison, Vision

_SOLVED_AT_ONCE = 4


class Binocular(Protocol):
    def first(self, picture: Picture) -> Any:
        """What `compare` needs of the picture that looks."""

    def second(self, picture: Picture) -> Any:
        """What it needs of a picture that is looked for. This is worth keeping, and has `nbytes`."""

    def compare(self, first: Any, seconds: Sequence[Any], moved: Pose2) -> Array:
        """(N, pair). `moved` is the robot's motion since the first picture's features were made."""


class CrocoBinocular:
    def __init__(self, bundle: Bundle, camera_px: int, settings: ModelSettings) -> None:
        self._camera_px = camera_px
        self._encode, self._remember, self._compare = (
            Network(bundle, f"{name}.onnx", settings) for name in ("encode", "remember", "compare")
        )

    def first(self, picture: Picture) -> Array:
        return self._encode(image=square(picture.image, self._camera_px))[0]

    def second(self, picture: Picture) -> Array:
        return self._remember(tokens=self.first(picture))[0]

    def compare(self, first: Array, seconds: Sequence[Array], moved: Pose2) -> Array:
        return self._compare(tokens=first, memory=np.concatenate(seconds))[0]


class LightBinocular:
    """Our head on DINOv2's tokens. A pair is its relative pose, so odometry can carry it to a later frame.

    Only the first of the `seconds`, and those of the rest that look most alike, are solved. The others seldom overlap.
    """

    def __init__(self, vision: Vision, kept_pairs: int) -> None:
        self._vision = vision
        self._solved: LRUCache[tuple[int, int], Comparison] = LRUCache(kept_pairs)

    def first(self, picture: Picture) -> Features:
        return picture.features

    second = first

    def compare(self, first: Features, seconds: Sequence[Features], moved: Pose2) -> Array:
        pairs = np.zeros((len(seconds), LIGHT_PAIR), np.float32)
        pairs[:, -1] = np.stack([second.gist for second in seconds]) @ first.gist - 1
        chosen = [0, *1 + np.argsort(-pairs[1:, -1])[: _SOLVED_AT_ONCE - 1]]
        keys = {row: (first.key, seconds[row].key) for row in chosen}
        found = {row: self._solved[key] for row, key in keys.items() if key in self._solved}
        new = [row for row in chosen if row not in found]
        found |= zip(new, self._vision.compare([first] * len(new), [seconds[row] for row in new]), strict=True)
        self._solved.update({keys[row]: found[row] for row in new})
        pairs[chosen, :-1] = _describe([found[row] for row in chosen], moved)
        return pairs


def _describe(found: list[Comparison], moved: Pose2) -> Array:
    """A pose that is probably wrong fades to nothing."""
    poses = between(moved, np.array([one.pose for one in found]))
    confidence, covisibility, sigma_m = np.array([(one.confidence, one.covisibility, one.sigma_m) for one in found]).T
    way, yaw, distance_m = bearing(poses), poses[:, 2], length(poses)
    near = np.exp(-2 * distance_m)
    parts = [np.cos(way), np.sin(way), np.tanh(5 * way), np.log1p(distance_m), 3 * near]
    parts += [np.cos(yaw), np.sin(yaw), 3 * near * np.tanh(2 * yaw), covisibility, np.tanh(sigma_m)]
    return np.column_stack([confidence, *(confidence * part for part in parts)])
