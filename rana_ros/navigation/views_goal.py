"""OpenCLIP's best views as a goal. As in RANa's section 5.2, the one most in sight leads, and the rest are context."""

from collections.abc import Sequence

import numpy as np

from rana_ros.core.geometry import Pose2
from rana_ros.navigation.localiser import Localiser
from rana_ros.navigation.photo_goal import PhotoGoal
from rana_ros.perception.features import Picture
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.interface import Retrieval

_IN_SIGHT, _MARGIN = 0.3, 0.15
"""The robot turns from one view to another only for a clear gain, since each has its own route."""


def covisibilities(vision: Vision, view: Picture, pictures: Sequence[Picture]) -> list[float]:
    found = vision.compare([view.features] * len(pictures), [one.features for one in pictures])
    return [one.covisibility * one.confidence for one in found]


class ViewsGoal(PhotoGoal):
    def __init__(self, views: Sequence[str], vision: Vision, retrieval: Retrieval) -> None:
        self._views, self._pictures = list(views), [retrieval.picture(view) for view in views]
        super().__init__(self._pictures[0], vision, retrieval, views[0])
        self.context = self._views[1:]

    def look(self, view: Picture, odom: Pose2, localiser: Localiser) -> None:
        seen, leading = covisibilities(self._vision, view, self._pictures), self._views.index(self.view or "")
        best = int(np.argmax(seen))
        if seen[best] > max(_IN_SIGHT, seen[leading] + _MARGIN) and not self.glimpsed:
            self._aim(self._pictures[best], self._views[best])
            self.context = [other for other in self._views if other != self.view]
        super().look(view, odom, localiser)
