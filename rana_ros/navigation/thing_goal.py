"""A thing as a goal: go to one that the store has seen, see it again, and stop beside it, facing it."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rana_ros.core.geometry import ORIGIN, Array, Pose2, bearing, between, compose, invert, length, transform, travel
from rana_ros.core.settings import RobotSettings
from rana_ros.core.shapes import BEAMS
from rana_ros.core.values import Outcome, Place
from rana_ros.language.interface import Found, Thing
from rana_ros.language.things import STAND_M, Glimpse
from rana_ros.navigation.consensus import Cluster, find
from rana_ros.navigation.journal import End
from rana_ros.navigation.localiser import Localiser
from rana_ros.perception.features import Features, Picture
from rana_ros.retrieval.interface import Retrieval, Surroundings

Spotter = Callable[[Picture], list[Glimpse]]
"""The glimpses of the thing in a frame, with scores from 0 to 1."""
ARRIVED_M, CLOSE_ENOUGH_M = 0.85, 0.92
"""From the middle of the base to the thing's surface. The head sees a little too far past thin things."""
_RAISED_M, _RAISED_NEARER_M = 0.6, 0.12
"""A thing wholly so high stands on or behind furniture, whose range it can borrow, so the robot goes nearer."""
_MOST_GAP_M = 0.6
"""Where the ground is clear for so much further than the thing, it is not there."""
MOST_TRIED = 6
_FACING_RAD, _AHEAD_RAD = 0.3, 0.5
_WATCHED_M, _MEASURED_M = 3.2, 2.2
"""The robot looks for a thing from the first distance, and trusts its own range to it from the second."""
_AIM_M = 0.6
"""Nearer than the robot need come, since it counts as there when a step or so is left."""
_SAME_M, _AGREEING_M = 0.7, 0.5
_CENTRE_SLACK_M, _MOST_HIDDEN_M = 0.2, 0.3
_CONVINCING = 1.5
"""The sum of the scores of the robot's own glimpses."""
_SURE_M, _SURE_SCORE = 3.0, 0.65
"""The detector's mistakes seldom survive a close look, and a far one may put a thing behind a wall."""
_ROUTED = 18


@dataclass(frozen=True)
class _Seen:
    """In odometry's frame."""

    glimpse: Glimpse
    range_m: float
    thing: Thing


@dataclass(frozen=True, eq=False)
class _Option:
    """Somewhere to go: a stand beside a thing, or a `lookout`, which is where its best view was taken."""

    thing: Thing
    place: Place
    lookout: bool = False


def _clear_ahead_m(features: Features) -> float:
    """To the nearest thing in the middle of the frame, on the ground or above it."""
    sights, bearings = features.sights, features.camera.bearings(BEAMS)
    above = (np.abs(bearing(sights)) < _AHEAD_RAD) & (sights[:, 2] + features.camera.mount_height_m > 0.3)
    on_the_ground_m = np.exp(features.scan[np.abs(bearings) < _AHEAD_RAD, 0])
    return float(np.append(length(sights[above]), on_the_ground_m).min()) + features.camera.mount_forward_m


class ThingGoal:
    at_photo, reach_m = False, 0.2

    def __init__(
        self, found: Found, photo: Picture | None, spotter: Spotter, retrieval: Retrieval, robot: RobotSettings
    ) -> None:
        """With no `photo` any of the things will do, and the nearest by route is tried first."""
        self._found, self._spotter, self._retrieval, self._robot = found, spotter, retrieval, robot
        self.view = found.things[0].views[0] if found.things and photo is None else None
        self.photo, self.context = retrieval.picture(self.view) if self.view else photo, list[str]()
        self._options = [_Option(thing, stand) for thing in found.things for stand in thing.stands]
        self._any, self._sorted, self._looked_out = photo is None, False, list[Thing]()
        self._seen: deque[_Seen] = deque(maxlen=40)
        self._odom = self._seen_at = ORIGIN
        self._stored: tuple[Array, Array] | None = None
        self._here: Place | None = None
        self.in_sight, self.places_tried, self._clear_m, self._out_of_reach = False, 0, 0.0, False

    def move(self, odom: Pose2) -> None:
        self._odom = odom

    def forget_matches(self) -> None:
        self._seen.clear()
        self._here = None

    def look(self, view: Picture, odom: Pose2, localiser: Localiser) -> None:
        self._odom, self._seen_at, self._here, self.in_sight = odom, odom, localiser.here, False
        self._clear_m = _clear_ahead_m(view.features) * self._found.scale
        if not (self._here and self._options):
            return
        if not self._sorted:
            self._sort(view, self._here)
        self._watch(view, self._here, self._options[0])
        if self._options[0].lookout and self._convinced():
            del self._options[0]
            self._sort(view, self._here)
        self._place_side()

    def _place_side(self) -> None:
        """Where the store has the surface that the next stand faces, and the thing's centre, in odometry's frame."""
        if self._options and self._here:
            option = self._options[0]
            components, poses = find(self._retrieval, [self._here, option.place, option.thing.centre])
            stand, centre = compose(self._seen_at, between(poses[0], poses[1:]))
            self._stored = (transform(stand, (STAND_M, 0)), centre[:2]) if components[0] == components[1] else None

    def _watch(self, view: Picture, here: Place, option: _Option) -> None:
        """The spotter is slow, so it runs only where the thing should be in sight."""
        thing = option.thing
        components, (robot, centre, target) = find(self._retrieval, [here, thing.centre, option.place])
        expected, watched_m = between(robot, centre)[:2], max(_WATCHED_M + thing.radius_m, length(target - centre) + 1)
        ahead = abs(bearing(expected)) < np.radians(view.features.camera.hfov_deg) / 2 + 0.3
        if components[0] != components[1] or length(expected) > watched_m or not ahead:
            return
        glimpses = [one.moved(ORIGIN, self._found.scale) for one in self._spotter(view)]
        there = [one for one in glimpses if length(one.middle[:2] - expected) < _SAME_M + thing.radius_m]
        if glimpse := max(there, key=lambda one: one.score, default=None):
            self._seen.append(_Seen(glimpse.moved(self._odom), float(length(glimpse.nearest(np.zeros(2)))), thing))
            self.in_sight = not self._convinced()

    def _sort(self, view: Picture, here: Place) -> None:
        """By the length of the route. A photo's thing keeps its rank, and is first looked at as the photo saw it."""
        features, robot, first = view.features, self._robot, self._options[0].thing
        leeway_m = 0.0 if robot.shortcuts else robot.leeway_m
        around = Surroundings(
            features.camera, robot.radius_m, np.zeros((1, 3)), features.scan[None], np.zeros((0, 2)), leeway_m
        )
        rivals = [one for one in self._options if one.thing is first or (self._any and not self._sorted)]
        components, poses = find(self._retrieval, [here, *(one.place for one in rivals)])
        costs_m = 1000 + np.where(components[1:] == components[0], length(poses[1:] - poses[0]), 1000)
        for number in np.argsort(costs_m)[:_ROUTED]:
            if route := self._retrieval.route(here, rivals[number].place, around, 2):
                # A route that ends short of its stand has met furniture.
                short_m = length(route.points[-1] - between(poses[0], poses[1 + number])[:2])
                costs_m[number] = travel(route.points)[-1] + 6 * short_m
        self._options = [rivals[number] for number in np.argsort(costs_m)] + [
            one for one in self._options if one not in rivals
        ]
        if not (self._any or self._sorted):
            self._look_out_for(first)
        self._sorted = True

    def _look_out_for(self, thing: Thing) -> None:
        self._looked_out.append(thing)
        self._options = sorted(self._options, key=lambda one: one.thing is not thing)
        self._options.insert(0, _Option(thing, Place(thing.views[0]), lookout=True))

    def _glimpses(self) -> list[_Seen]:
        return [one for one in self._seen if self._options and one.thing is self._options[0].thing]

    def _convinced(self) -> bool:
        return sum(one.glimpse.score for one in self._glimpses()) >= _CONVINCING

    def _side(self) -> Array | None:
        """The thing's nearest surface in the robot's frame, once it has seen it. From afar, the store knows better."""
        if not self._convinced() or self._here is None or self._options[0].lookout:
            return None
        near = sorted(self._glimpses(), key=lambda one: one.range_m)[:3]
        near = [one for one in near if one.range_m < _MEASURED_M] or near
        side = np.asarray(np.median([one.glimpse.nearest(np.array(self._odom)) for one in near], axis=0))
        if self._stored is None:
            return transform(invert(self._odom), side)
        side, stored, centre = transform(invert(self._odom), np.array([side, *self._stored]))
        if near[0].range_m >= _MEASURED_M and length(side - stored) < _AGREEING_M:
            side = stored
        # What partly hides a thing lends it its own range, but the store has seen it from other sides too.
        least_m = length(centre) - self._options[0].thing.radius_m - _CENTRE_SLACK_M
        hidden_m = np.clip(least_m - length(side), 0, _MOST_HIDDEN_M)
        return np.asarray(side * (1 + hidden_m / max(float(length(side)), 0.1)))

    @property
    def glimpsed(self) -> bool:
        return self.matched()

    @property
    def turn_rad(self) -> float:
        return 0.0 if (side := self._side()) is None else float(bearing(side))

    def matched(self, within_m: float | None = None) -> bool:
        """The front of a large thing is below a close frame, so by default it may look a little further."""
        if (side := self._side()) is None:
            return False
        large_m = 0.0 if self._nearer_m else float(np.clip(self._options[0].thing.radius_m - 0.4, 0, 0.2))
        within_m = within_m or CLOSE_ENOUGH_M + large_m
        least, near_m = (_SURE_SCORE, _SURE_M) if self._any else (0.0, _SURE_M + self._options[0].thing.radius_m + 0.5)
        sure = any(one.range_m < near_m and one.glimpse.score > least for one in self._glimpses())
        return sure and bool(length(side) < within_m + self._wider_m - self._nearer_m)

    @property
    def _wider_m(self) -> float:
        """A large robot cannot stand so near."""
        return max(0.0, self._robot.radius_m - 0.25)

    @property
    def _nearer_m(self) -> float:
        return _RAISED_NEARER_M * bool(np.median([one.glimpse.bottom_m for one in self._glimpses()]) > _RAISED_M)

    def _faces_it(self) -> bool:
        return abs(self.turn_rad) < _FACING_RAD and self._clear_m < CLOSE_ENOUGH_M + self._wider_m + _MOST_GAP_M

    def arrived(self) -> bool:
        return self.matched(ARRIVED_M) and self._faces_it()

    def close_enough(self) -> bool:
        return self.matched() and self._faces_it()

    def hypotheses(self) -> list[Cluster]:
        if self.places_tried >= MOST_TRIED or not self._options:
            return []
        places, side = [one.place for one in self._options], self._side()
        if side is not None and self._here and length(side) < _MEASURED_M:
            gap_m = 0.0 if self.matched(ARRIVED_M) else length(side) - _AIM_M - self._wider_m + self._nearer_m
            stand = Pose2.at(side * gap_m / length(side), float(bearing(side)))
            places[0] = self._here.moved(between(self._seen_at, self._odom)).moved(stand)
        components, poses = find(self._retrieval, places)
        return [Cluster(*one, 1.0, np.zeros(0, int)) for one in zip(places, components.tolist(), poses, strict=True)]

    def is_certain(self, hypothesis: Cluster, among: list[Cluster]) -> bool:
        return False

    def leave(self, place: Place) -> None:
        """A thing that was not seen from beside it is looked for from its lookout, and is then given up."""
        left = next((one for one in self._options if one.place == place), self._options[0])
        self.places_tried, convinced = self.places_tried + 1, self._convinced()
        others = [one for one in self._options if one.thing is left.thing and one is not left and not one.lookout]
        if convinced:
            self._out_of_reach |= self.matched(_MEASURED_M) and not self.matched()
            self._options.remove(left)
        elif left.thing not in self._looked_out:
            self._look_out_for(left.thing)
        elif left.lookout and others and not self._any:  # The lookout may be cut off, while the thing is not.
            self._options.remove(left)
        else:
            self._options = [one for one in self._options if one.thing is not left.thing]
        self._place_side()

    def failure(self, first: End | None) -> End:
        if first and first.outcome is Outcome.BLOCKED:
            return first
        if self._out_of_reach:
            return End(Outcome.BLOCKED, "the thing was seen, but the robot could not get within a metre of it")
        missed = "the thing was not seen again where the store has it"
        return End(Outcome.GOAL_NOT_FOUND, missed if self._found.things else self._found.reason)
