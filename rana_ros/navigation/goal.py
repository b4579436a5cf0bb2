"""A goal photo as ranked hypotheses of where it was taken, and the test of having arrived there.

How well a frame matches the photo is its *score*: the logit of the comparison's confidence.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from rana_ros.core.geometry import ORIGIN, Array, Pose2, between, compose, length
from rana_ros.core.shapes import LOG_DEPTH
from rana_ros.core.values import Place
from rana_ros.navigation.consensus import Cluster, clusters, distances, evidence, find
from rana_ros.perception.features import Features
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.interface import Retrieval, Sighting

VIEWS = 96
LEAST_CONFIDENCE = 0.01
MOST_TRIED = 8
ARRIVED_M = 0.5
CLOSE_ENOUGH_M = 0.75
"""For a conclusive match, when the robot can get no nearer."""
CONFIRMING_FRAMES = 3
MATCHING_SCORE = 2.8
CONCLUSIVE_SCORE = 7.5
"""Close-ups of identical desks reach about 7. Below this, a match counts only once its rivals have failed."""
RIVAL_SHARE, LEAST_RIVAL_SUPPORT = 0.25, 0.7
WINNING_MARGIN = 2.5
LEAST_TOTAL_SCORE = 5.0
CERTAIN_SUPPORT = 6.0
_GLIMPSES = 40
_SAME_PLACE_M = 0.9


@dataclass(frozen=True)
class _Visit:
    place: Place
    score: float


class PhotoGoal:
    def __init__(self, photo: Features, vision: Vision, retrieval: Retrieval) -> None:
        self.descriptor = photo.descriptor
        self.reach_m = float(np.clip(0.35 * np.exp(np.median(photo.patches[:, LOG_DEPTH])), 0.2, 0.35))
        """How near a robot must stand to see what the photo shows."""
        self.in_sight = False
        """Whether the last frame was taken nearly as the photo was."""
        self._photo, self._vision, self._retrieval = photo, vision, retrieval
        self._stored = [one for one in retrieval.locate(photo, VIEWS, None) if one.confidence > LEAST_CONFIDENCE]
        self._stored_evidence = evidence(self._stored)
        self._glimpses: deque[Sighting] = deque(maxlen=_GLIMPSES)
        self._matches: deque[tuple[Pose2, float]] = deque(maxlen=12)
        self._visits: list[_Visit] = []
        self._odom = ORIGIN
        self._here: Place | None = None

    @property
    def places_matched(self) -> int:
        return len({visit.place for visit in self._visits if visit.score})

    @property
    def places_tried(self) -> int:
        return len(self._visits)

    def look(self, features: Features, odom: Pose2, here: Place | None) -> None:
        """Compare the robot's view with the photo. What it shows counts beside what the store showed."""
        (seen,) = self._vision.compare([features], [self._photo])
        score = float(logit(min(seen.confidence, 1 - 1e-7)))
        self._odom, self._here = odom, here
        if here is not None and seen.confidence > 0.2:
            self._glimpses.append(Sighting(here.moved(seen.pose), seen.sigma_m, seen.sigma_rad, seen.confidence))
        self.in_sight = bool(score > MATCHING_SCORE and length(seen.pose) < 1.2 and abs(seen.pose.yaw) < 0.6)
        if self.in_sight:
            self._matches.append((Pose2.of(compose(odom, seen.pose)), score))

    def forget_matches(self) -> None:
        self._matches.clear()

    def score(self, within_m: float = ARRIVED_M) -> float:
        """Zero, unless several frames each put the photo's place within reach of the robot."""
        scores = [score for pose, score in self._matches if length(between(self._odom, pose)) < within_m]
        return max(scores) if len(scores) >= CONFIRMING_FRAMES else 0.0

    def arrived(self) -> bool:
        score = self.score()
        if not (score and self.in_sight and length(between(self._odom, self._matches[-1][0])) < ARRIVED_M):
            return False
        if score > CONCLUSIVE_SCORE:
            return True
        return (
            self._here is not None and not self._rivals(self._here, self._untried()) and self._wins(self._here, score)
        )

    def close_enough(self) -> bool:
        return self.score(CLOSE_ENOUGH_M) > CONCLUSIVE_SCORE

    def leave(self, place: Place) -> None:
        """The robot gives up on this hypothesis, at least until it has seen the rivals."""
        self._visits.append(_Visit(place, self.score()))
        self.forget_matches()

    def hypotheses(self) -> list[Cluster]:
        """Where to go next, the likeliest first."""
        untried, best = self._untried(), max(self._visits, key=lambda visit: visit.score, default=None)
        if best is None or not best.score:
            return untried
        if rivals := self._rivals(best.place, untried):
            return rivals
        if not self._wins(best.place, best.score) or sum(visit.place == best.place for visit in self._visits) > 1:
            return untried if self.places_matched == 1 else []
        (component,), (pose,) = find(self._retrieval, [best.place])
        return [Cluster(best.place, int(component), pose, CERTAIN_SUPPORT, np.zeros(0, int))]

    @staticmethod
    def is_certain(hypothesis: Cluster, among: list[Cluster]) -> bool:
        return hypothesis.support > max([CERTAIN_SUPPORT, *(3 * one.support for one in among if one is not hypothesis)])

    def _untried(self) -> list[Cluster]:
        if len(self._visits) >= MOST_TRIED:
            return []
        sightings = [*self._stored, *self._glimpses]
        ranked = clusters(self._retrieval, sightings, evidence(sightings), most=2 * MOST_TRIED)
        if not self._visits:
            return ranked
        components, poses = find(self._retrieval, [visit.place for visit in self._visits])
        return [
            one for one in ranked if not (length(poses - one.pose)[components == one.component] < _SAME_PLACE_M).any()
        ]

    def _rivals(self, place: Place, among: list[Cluster]) -> list[Cluster]:
        """Hypotheses elsewhere for which the store speaks nearly as well as for `place`."""
        weights = np.append(self._stored_evidence, np.zeros(len(self._glimpses)))
        least = max(LEAST_RIVAL_SUPPORT, RIVAL_SHARE * self._stored_support(place))
        near = self._near(place, [one.place for one in among])
        return [one for one, same in zip(among, near, strict=True) if not same and weights[one.members].sum() > least]

    def _stored_support(self, place: Place) -> float:
        return float(self._stored_evidence[self._near(place, [one.place for one in self._stored])].sum())

    def _wins(self, place: Place, score: float) -> bool:
        """Whether this match is clearly better than those made elsewhere, and makes up for any doubt of the store's.

        A close-up of bricks matches somewhere on any brick wall, but the store cannot place it.
        """
        if score + np.log(self._stored_support(place) + 0.1) < LEAST_TOTAL_SCORE:
            return False
        others = zip(self._visits, self._near(place, [visit.place for visit in self._visits]), strict=True)
        return all(same or score > visit.score + WINNING_MARGIN for visit, same in others)

    def _near(self, place: Place, others: list[Place]) -> Array:
        return distances(self._retrieval, place, others) < _SAME_PLACE_M + ARRIVED_M / 2
