"""A goal photo as ranked hypotheses of where it was taken, and the test of having arrived there.

How well two pictures match is their *score*: the logit of the comparison's confidence, and more if they are lit
alike.
"""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from rana_ros.core.geometry import ORIGIN, Array, Pose2, between, compose, length
from rana_ros.core.shapes import LOG_DEPTH
from rana_ros.core.values import Outcome, Place
from rana_ros.navigation.consensus import Cluster, clusters, distances, evidence, find
from rana_ros.navigation.goal import CONFIRMING_FRAMES
from rana_ros.navigation.journal import End
from rana_ros.navigation.light import Light, Lit
from rana_ros.navigation.localiser import Localiser
from rana_ros.perception.features import Picture
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.interface import Retrieval, Sighting

VIEWS = 96
LEAST_CONFIDENCE = 0.01
MOST_TRIED = 8
ARRIVED_M = 0.5
CLOSE_ENOUGH_M = 0.75
"""For a conclusive match, when the robot can get no nearer."""
IN_SIGHT_RAD = 0.6
MATCHING_SCORE = 2.8
STRONG_SCORE = 8.0
"""Close-ups of identical desks reach about 7."""
CONCLUSIVE_SCORE = 12.5
"""Rooms that are copies reach about 12. Below this, a match counts only once its rivals have failed."""
LIT_ALIKE_SCORE = 5.0
MOST_SHORTFALL, SOLE_SHARE = 2.0, 0.8
RIVAL_SHARE, LEAST_RIVAL_SUPPORT, RIVAL_GAP = 0.25, 0.7, 2.0
WINNING_MARGIN, CLEAR_MARGIN, TWIN_SHORTFALL = 1.0, 4.0, 1.5
LEAST_TOTAL_SCORE = 5.0
CERTAIN_SUPPORT = 6.0
_GLIMPSES = 40
_SAME_PLACE_M, _KNOWN_WITHIN_M = 0.9, 2.0


@dataclass(frozen=True)
class _Match:
    """`own` is the score of the robot's frames with each other: what a true match of this sight would reach."""

    score: float = 0.0
    own: float = 0.0
    lit: Lit = Lit.UNKNOWN


@dataclass(frozen=True)
class _Visit:
    place: Place
    match: _Match


def _score(confidence: ArrayLike) -> Array:
    return np.asarray(logit(np.clip(confidence, 1e-7, 1 - 1e-7)))


def _place_of(view: str, sightings: list[Sighting], retrieval: Retrieval) -> Place | None:
    """None for a view that the layout has joined to nothing like it. Its picture must then find the way."""
    others = [one.place for one in sightings if one.place.view != view]
    return Place(view) if np.isfinite(distances(retrieval, Place(view), others)).any() else None


class PhotoGoal:
    at_photo = True

    def __init__(self, picture: Picture, vision: Vision, retrieval: Retrieval, view: str | None = None) -> None:
        self._vision, self._retrieval, self._light = vision, retrieval, Light(retrieval)
        self.context: list[str] = []
        self._visits: list[_Visit] = []
        self._odom = ORIGIN
        self._here: Place | None = None
        self._aim(picture, view)

    def _aim(self, picture: Picture, view: str | None) -> None:
        """`view` names the picture, if it is a stored one. Then no look-alike can be taken for its place."""
        self.photo, self.view, photo, retrieval = picture, view, picture.features, self._retrieval
        self.reach_m = float(np.clip(0.35 * np.exp(np.median(photo.patches[:, LOG_DEPTH])), 0.2, 0.35))
        self.in_sight = False
        """Whether the last frame was taken nearly as the photo was."""
        self._stored = [one for one in retrieval.locate(photo, VIEWS, None) if one.confidence > LEAST_CONFIDENCE]
        self._known = _place_of(view, self._stored, retrieval) if view else None
        if self._known:
            self._stored = [Sighting(self._known, 0.05, 0.02, 1.0)] * 3
        self._stored_evidence = evidence(self._stored)
        self._stored_scores = _score([one.confidence for one in self._stored])
        self._glimpses: deque[Sighting] = deque(maxlen=_GLIMPSES)
        self._matches: deque[tuple[Pose2, _Match]] = deque(maxlen=12)

    @property
    def places_matched(self) -> int:
        return len({visit.place for visit in self._visits if visit.match.score})

    def failure(self, first: End | None) -> End:
        if self.places_matched > 1:
            return End(Outcome.GOAL_NOT_FOUND, f"{self.places_matched} places look like the photo")
        return first or End(Outcome.GOAL_NOT_FOUND, "no stored view matches the photo")

    @property
    def places_tried(self) -> int:
        return len(self._visits)

    @property
    def turn_rad(self) -> float:
        """To face as the photo did, by the last match."""
        return float(between(self._odom, self._matches[-1][0])[2])

    @property
    def glimpsed(self) -> bool:
        """Whether any frame has put the photo's place about here."""
        return bool(self._matches and length(between(self._odom, self._matches[-1][0])) < CLOSE_ENOUGH_M)

    def move(self, odom: Pose2) -> None:
        self._odom = odom

    def look(self, view: Picture, odom: Pose2, localiser: Localiser) -> None:
        """Compare the robot's view with the photo. What it shows counts beside what the store showed."""
        here, continuity = localiser.here, localiser.continuity
        self._light.watch(view, localiser.surest)
        (seen,) = self._vision.compare([view.features], [self.photo.features])
        score = float(_score(seen.confidence))
        self._odom, self._here = odom, here
        if self._known and (here is None or distances(self._retrieval, self._known, [here])[0] > _KNOWN_WITHIN_M):
            score = 0.0
        elif here is not None and seen.confidence > 0.2 and not self._known:
            self._glimpses.append(Sighting(here.moved(seen.pose), seen.sigma_m, seen.sigma_rad, seen.confidence))
        self.in_sight = bool(score > MATCHING_SCORE and length(seen.pose) < 1.2 and abs(seen.pose.yaw) < IN_SIGHT_RAD)
        if self.in_sight:
            lit = self._light.judge(view, self.photo, seen.pose)
            match = _Match(score + (lit is Lit.ALIKE) * LIT_ALIKE_SCORE, float(_score(continuity)), lit)
            self._matches.append((Pose2.of(compose(odom, seen.pose)), match))

    def forget_matches(self) -> None:
        self._matches.clear()

    def matched(self, within_m: float = ARRIVED_M) -> bool:
        return bool(self._match(within_m).score)

    def _match(self, within_m: float) -> _Match:
        """Zero, unless several frames each put the photo's place within reach of the robot."""
        near = [match for pose, match in self._matches if length(between(self._odom, pose)) < within_m]
        if len(near) < CONFIRMING_FRAMES:
            return _Match()
        return replace(max(near, key=lambda match: match.score), own=max(match.own for match in near))

    def arrived(self) -> bool:
        near = self.in_sight and self._matches and length(between(self._odom, self._matches[-1][0])) < ARRIVED_M
        return bool(near) and self._settles(self._match(ARRIVED_M))

    def close_enough(self) -> bool:
        match = self._match(CLOSE_ENOUGH_M)
        return match.score > STRONG_SCORE and self._settles(match)

    def _settles(self, match: _Match) -> bool:
        if match.score > CONCLUSIVE_SCORE:
            return True
        if not match.score or self._here is None:
            return False
        return self._wins(self._here, match) and not self._rivals(self._here, match, self._untried())

    def leave(self, place: Place) -> None:
        """The robot gives up on this hypothesis, at least until it has seen the rivals."""
        near, farther = self._match(ARRIVED_M), self._match(CLOSE_ENOUGH_M)
        self._visits.append(_Visit(place, farther if farther.score > STRONG_SCORE else near))
        self.forget_matches()

    def hypotheses(self) -> list[Cluster]:
        """Where to go next, the likeliest first."""
        untried, best = self._untried(), max(self._visits, key=lambda visit: visit.match.score, default=None)
        if best is None or not best.match.score or not self._convinces(best.place, best.match):
            return untried
        if rivals := self._rivals(best.place, best.match, untried):
            return rivals
        if not self._wins(best.place, best.match) or sum(visit.place == best.place for visit in self._visits) > 1:
            return untried if self.places_matched == 1 else []
        (component,), (pose,) = find(self._retrieval, [best.place])
        return [Cluster(best.place, int(component), pose, CERTAIN_SUPPORT, np.zeros(0, int))]

    def is_certain(self, hypothesis: Cluster, among: list[Cluster]) -> bool:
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

    def _rivals(self, place: Place, match: _Match, among: list[Cluster]) -> list[Cluster]:
        """Hypotheses elsewhere for which the store speaks nearly as well as for `place`."""
        here = self._stored_near(place)
        least = max(LEAST_RIVAL_SUPPORT, RIVAL_SHARE * self._stored_evidence[here].sum())
        # Many views of a look-alike can add up to much support, but against a match that is lit alike only the best
        # one counts.
        least_score = self._stored_scores[here].max(initial=-np.inf) - RIVAL_GAP
        rivals = []
        for one, same in zip(among, self._near(place, [one.place for one in among]), strict=True):
            stored = one.members[one.members < len(self._stored)]
            sharp = match.lit is not Lit.ALIKE or (self._stored_scores[stored] > least_score).any()
            if sharp and not same and self._stored_evidence[stored].sum() > least:
                rivals.append(one)
        return rivals

    def _convinces(self, place: Place, match: _Match) -> bool:
        """A weak match needs a reason: a sight so plain that nothing matches it better, or a store that knows no other.

        And it must make up for any doubt of the store's. A close-up of bricks matches somewhere on any brick wall.
        Where the light speaks against the place, only the first reason will do, however strong the match.
        """
        support = self._stored_evidence[self._stored_near(place)].sum()
        plain, sole = match.score > match.own - MOST_SHORTFALL, support > SOLE_SHARE * self._stored_evidence.sum()
        doubted = match.lit is Lit.UNLIKE and not self._known
        excused = plain or (not doubted and (match.score > STRONG_SCORE or sole))
        return bool(excused and match.score + np.log(support + 0.1) > LEAST_TOTAL_SCORE)

    def _wins(self, place: Place, match: _Match) -> bool:
        """Whether this match convinces, and is better than those made elsewhere.

        Where one other place matches nearly as well, there may be more that the store never saw. Then being the best is
        not enough: the match must be about as good as any can be.
        """
        flawless = match.score > max(STRONG_SCORE, match.own - TWIN_SHORTFALL)
        margin = WINNING_MARGIN if flawless else CLEAR_MARGIN
        others = zip(self._visits, self._near(place, [visit.place for visit in self._visits]), strict=True)
        return self._convinces(place, match) and all(
            same or not visit.match.score or match.score > visit.match.score + margin for visit, same in others
        )

    def _stored_near(self, place: Place) -> Array:
        return self._near(place, [one.place for one in self._stored])

    def _near(self, place: Place, others: list[Place]) -> Array:
        return distances(self._retrieval, place, others) < _SAME_PLACE_M + ARRIVED_M / 2
