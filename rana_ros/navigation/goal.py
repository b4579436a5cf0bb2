"""A goal photo as ranked hypotheses of where it was taken, and the test of having arrived there."""

from collections import deque

import numpy as np

from rana_ros.core.geometry import Pose2, between, compose, length
from rana_ros.core.values import Place
from rana_ros.navigation.consensus import Cluster, clusters, evidence, find
from rana_ros.perception.features import Features
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.interface import Retrieval, Sighting

VIEWS = 64
LEAST_CONFIDENCE = 0.02
ARRIVED_M = 0.5
CONFIRMING_FRAMES = 3
CONFIRMING_CONFIDENCE = 0.9
CERTAIN_SUPPORT = 6.0
MOST_TRIED = 8
_GLIMPSES = 40
_SEARCHED_M = 0.8


class PhotoGoal:
    def __init__(self, photo: Features, vision: Vision, retrieval: Retrieval) -> None:
        self.descriptor = photo.descriptor
        self._photo, self._vision, self._retrieval = photo, vision, retrieval
        self._stored = [one for one in retrieval.locate(photo, VIEWS, None) if one.confidence > LEAST_CONFIDENCE]
        self._glimpses: deque[Sighting] = deque(maxlen=_GLIMPSES)
        self._sure: deque[Pose2] = deque(maxlen=8)
        self.rejected: list[Place] = []
        self.in_sight = False
        """Whether the last frame was taken nearly as the photo was."""

    def look(self, features: Features, odom: Pose2, here: Place | None) -> None:
        """Compare the robot's view with the photo. What it shows counts beside what the store showed."""
        (seen,) = self._vision.compare([features], [self._photo])
        if here is not None and seen.confidence > 0.2:
            self._glimpses.append(Sighting(here.moved(seen.pose), seen.sigma_m, seen.sigma_rad, seen.confidence))
        self._odom = odom
        self.in_sight = bool(
            seen.confidence > CONFIRMING_CONFIDENCE and length(seen.pose) < 1.2 and abs(seen.pose.yaw) < 0.6
        )
        if self.in_sight:
            self._sure.append(Pose2.of(compose(odom, seen.pose)))

    def forget_arrival(self) -> None:
        self._sure.clear()

    def arrived(self) -> bool:
        """Several frames, taken nearly as the photo was, must each put its place within reach of the robot."""
        near = length(between(self._odom, np.reshape(self._sure, (-1, 3)))) < ARRIVED_M
        return bool(self.in_sight and near[-1] and near.sum() >= CONFIRMING_FRAMES)

    @staticmethod
    def is_certain(hypothesis: Cluster, among: list[Cluster]) -> bool:
        return hypothesis.support > max([CERTAIN_SUPPORT, *(3 * one.support for one in among if one is not hypothesis)])

    def hypotheses(self) -> list[Cluster]:
        """Those not yet rejected, the likeliest first."""
        if len(self.rejected) >= MOST_TRIED:
            return []
        sightings = [*self._stored, *self._glimpses]
        ranked = clusters(self._retrieval, sightings, evidence(sightings), most=2 * MOST_TRIED)
        if not self.rejected:
            return ranked
        components, searched = find(self._retrieval, self.rejected)
        return [
            one
            for one in ranked
            if not ((components == one.component) & (length(searched - one.pose) < _SEARCHED_M)).any()
        ]
