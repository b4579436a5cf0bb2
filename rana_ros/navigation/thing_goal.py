"""A thing as a goal: go to one that the store has seen, see it again, and stop beside it, facing it."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rana_ros.core.geometry import ORIGIN, Array, Pose2, bearing, between, invert, length, transform, travel
from rana_ros.core.settings import RobotSettings
from rana_ros.core.values import Outcome, Place
from rana_ros.language.interface import Found, Thing
from rana_ros.language.things import STAND_M, Glimpse
from rana_ros.navigation.consensus import Cluster, find
from rana_ros.navigation.journal import End
from rana_ros.navigation.localiser import Localiser
from rana_ros.perception.features import Picture
from rana_ros.retrieval.interface import Retrieval, Surroundings

Spotter = Callable[[Picture], list[Glimpse]]
"""The glimpses of the thing in a frame, with scores from 0 to 1."""
ARRIVED_M, CLOSE_ENOUGH_M = 0.72, 0.88
"""From the middle of the base to the thing's surface."""
MOST_TRIED = 6
_FACING_RAD = 0.3
_WATCHED_M, _LAST_SEEN_M = 3.2, 2.2
_SAME_M = 0.7
_CONVINCING = 1.5
"""The sum of the scores of the robot's own glimpses."""
_ROUTED = 6


@dataclass(frozen=True)
class _Seen:
    """In odometry's frame."""

    glimpse: Glimpse
    range_m: float
    thing: Thing


class ThingGoal:
    at_photo, reach_m = False, 0.2

    def __init__(
        self,
        found: Found,
        photo: Picture | None,
        spotter: Spotter,
        nearest: bool,
        retrieval: Retrieval,
        robot: RobotSettings,
    ) -> None:
        """Things are tried by the length of the route if `nearest`, and else in the order given."""
        self._found, self._spotter, self._retrieval, self._robot = found, spotter, retrieval, robot
        self.view = found.things[0].views[0] if found.things and photo is None else None
        self.photo, self.context = retrieval.picture(self.view) if self.view else photo, list[str]()
        self._options = [(thing, stand) for thing in found.things for stand in thing.stands]
        self._nearest, self._sorted = nearest, False
        self._seen: deque[_Seen] = deque(maxlen=12)
        self._odom, self._seen_at = ORIGIN, ORIGIN
        self._here: Place | None = None
        self.in_sight, self.places_tried = False, 0

    def move(self, odom: Pose2) -> None:
        self._odom = odom

    def forget_matches(self) -> None:
        self._seen.clear()
        self._here = None

    def look(self, view: Picture, odom: Pose2, localiser: Localiser) -> None:
        self._odom, self._seen_at, self._here, self.in_sight = odom, odom, localiser.here, False
        if not (self._here and self._options):
            return
        if not self._sorted:
            self._sort(view, self._here)
        thing = self._options[0][0]
        components, (here, centre) = find(self._retrieval, [self._here, thing.centre])
        expected = between(here, centre)[:2]
        ahead = abs(bearing(expected)) < np.radians(view.features.camera.hfov_deg) / 2 + 0.3
        if components[0] != components[1] or length(expected) > _WATCHED_M + thing.radius_m or not ahead:
            return
        glimpses = [one.moved(ORIGIN, self._found.scale) for one in self._spotter(view)]
        glimpse = min(glimpses, key=lambda one: float(length(one.middle[:2] - expected)), default=None)
        if glimpse and length(glimpse.middle[:2] - expected) < _SAME_M + thing.radius_m:
            range_m = float(length(glimpse.nearest(np.zeros(2))))
            self._seen.append(_Seen(glimpse.moved(odom), range_m, thing))
            self.in_sight = range_m < 1.2

    def _sort(self, view: Picture, here: Place) -> None:
        """Once, from the first place that the robot is sure of. Unreachable stands go last, but are not dropped."""
        features, robot, things = view.features, self._robot, [*dict.fromkeys(id(thing) for thing, _ in self._options)]
        leeway_m = 0.0 if robot.shortcuts else robot.leeway_m
        around = Surroundings(
            features.camera, robot.radius_m, np.zeros((1, 3)), features.scan[None], np.zeros((0, 2)), leeway_m
        )
        components, poses = find(self._retrieval, [here, *(stand for _, stand in self._options)])
        costs_m = 1000 + np.where(components[1:] == components[0], length(poses[1:] - poses[0]), 1000)
        for number in np.argsort(costs_m)[: 3 * _ROUTED if self._nearest else None]:
            thing, stand = self._options[number]
            if (self._nearest or thing is self._options[0][0]) and (
                route := self._retrieval.route(here, stand, around, 2)
            ):
                # A route that ends short of its stand has met furniture.
                short_m = length(route.points[-1] - between(poses[0], poses[1 + number])[:2])
                costs_m[number] = travel(route.points)[-1] + 6 * short_m + 0.2 * thing.stands.index(stand)
        ranks = [0 if self._nearest else things.index(id(thing)) for thing, _ in self._options]
        self._options, self._sorted = [self._options[number] for number in np.lexsort(np.array([costs_m, ranks]))], True

    def _side(self) -> Array | None:
        """The thing's nearest surface in the robot's frame, once the robot's own glimpses of it convince."""
        seen = [one for one in self._seen if self._options and one.thing is self._options[0][0]]
        if sum(one.glimpse.score for one in seen) < _CONVINCING or min(one.range_m for one in seen) > _LAST_SEEN_M:
            return None
        sides = [one.glimpse.nearest(np.array(self._odom)) for one in sorted(seen, key=lambda one: one.range_m)[:3]]
        return transform(invert(self._odom), np.median(sides, axis=0))

    @property
    def glimpsed(self) -> bool:
        return self.matched()

    @property
    def turn_rad(self) -> float:
        return 0.0 if (side := self._side()) is None else float(bearing(side))

    def matched(self, within_m: float = CLOSE_ENOUGH_M) -> bool:
        return (side := self._side()) is not None and bool(length(side) < within_m + self._wider_m)

    @property
    def _wider_m(self) -> float:
        """A large robot cannot stand so near."""
        return max(0.0, self._robot.radius_m - 0.25)

    def arrived(self) -> bool:
        return self.matched(ARRIVED_M) and abs(self.turn_rad) < _FACING_RAD

    def close_enough(self) -> bool:
        return self.matched() and abs(self.turn_rad) < _FACING_RAD

    def hypotheses(self) -> list[Cluster]:
        if self.places_tried >= MOST_TRIED or not self._options:
            return []
        places, side = [stand for _, stand in self._options], self._side()
        if side is not None and self._here and length(side) < _LAST_SEEN_M:
            gap_m = 0.0 if self.matched(ARRIVED_M) else length(side) - STAND_M - self._wider_m
            stand = Pose2.at(side * gap_m / length(side), float(bearing(side)))
            places[0] = self._here.moved(between(self._seen_at, self._odom)).moved(stand)
        components, poses = find(self._retrieval, places)
        return [Cluster(*one, 1.0, np.zeros(0, int)) for one in zip(places, components.tolist(), poses, strict=True)]

    def is_certain(self, hypothesis: Cluster, among: list[Cluster]) -> bool:
        return False

    def leave(self, place: Place) -> None:
        """A thing that was not seen from one stand gets one more chance, after the others have had theirs."""
        number = next((number for number, (_, stand) in enumerate(self._options) if stand == place), 0)
        (thing, _), self.places_tried = self._options.pop(number), self.places_tried + 1
        if not any(one.thing is thing for one in self._seen):
            same = [option for option in self._options if option[0] is thing]
            self._options = [option for option in self._options if option[0] is not thing] + same[:1] * (len(same) > 1)
        self._seen.clear()

    def failure(self, first: End | None) -> End:
        if first and first.outcome is Outcome.BLOCKED:
            return first
        return End(Outcome.GOAL_NOT_FOUND, self._found.reason or "the thing was not seen again where the store has it")
