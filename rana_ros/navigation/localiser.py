"""Where the robot is: the consensus of what it has seen over its last few metres, carried along by odometry."""

from dataclasses import dataclass, replace

import numpy as np

from rana_ros.core.geometry import Array, Pose2, between, compose, length
from rana_ros.core.values import Place
from rana_ros.navigation.consensus import Cluster, clusters, distances, evidence, refreshed
from rana_ros.perception.features import Features
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.interface import Retrieval, Sighting

VIEWS_TRACKING, VIEWS_SEARCHING = 4, 8
LEAST_SUPPORT = 6.0
"""About two sure sightings."""
BLIND_M = 8.0
"""A fix that nothing has confirmed for this far is dropped."""
_REMEMBERED = 120
_LEAST_CONFIDENCE = 0.3
_FADE_M = 3.0
_DOUBT_M, _DOUBTED_SUPPORT = 1.5, 10.0
_FAR_FETCHED = 0.15
"""The weight of a sighting far from a fix that the robot has kept without a break: probably a look-alike."""
_JUMP_M = 1.2


@dataclass(frozen=True)
class _Seen:
    sighting: Sighting
    odom: Pose2
    travelled_m: float


class Localiser:
    """Distances count turning as travel, at 0.2 m a radian."""

    def __init__(self, vision: Vision, retrieval: Retrieval) -> None:
        self._vision, self._retrieval = vision, retrieval
        self._seen: list[_Seen] = []
        self._weights = np.zeros(0)
        self._travelled_m = self._broke_at_m = 0.0
        self._odom: Pose2 | None = None
        self._previous: tuple[Features, Pose2] | None = None
        self.continuity = 0.0
        """The confidence with which the last two frames matched."""
        self.surest: Sighting | None = None
        """Of the last frame."""
        self.fixes: dict[int, Cluster] = {}
        """The robot's place in each component that it is sure of, best first."""

    @property
    def here(self) -> Place | None:
        return next((fix.place for fix in self.fixes.values()), None)

    def move(self, odom: Pose2) -> None:
        """Go on by odometry alone."""
        motion = between(self._odom or odom, odom)
        self._odom, self._travelled_m = odom, self._travelled_m + float(length(motion) + 0.2 * abs(motion[2]))
        self.fixes = self.fixes_after(motion)

    def fixes_after(self, motion: Array) -> dict[int, Cluster]:
        return {
            component: replace(fix, place=fix.place.moved(motion), pose=compose(fix.pose, motion))
            for component, fix in self.fixes.items()
        }

    def look(self, features: Features, odom: Pose2) -> bool:
        """Call after `move`. True if the robot turns out to be somewhere else than it thought."""
        expected = self.here
        found = self._retrieval.locate(features, VIEWS_TRACKING if expected else VIEWS_SEARCHING, expected)
        found = [sighting for sighting in found if sighting.confidence > _LEAST_CONFIDENCE]
        self.surest, weights = max(found, key=lambda sighting: sighting.confidence, default=None), evidence(found)
        if not self._continues(features, odom):
            # A blank wall, or the robot was picked up. The past must be weak enough for a few frames to overrule it.
            self._broke_at_m = self._travelled_m
            self._weights *= min(1.0, _DOUBTED_SUPPORT / (self._weights.sum() + 1e-9))
        if expected and self._travelled_m - self._broke_at_m > _DOUBT_M:
            apart_m = distances(self._retrieval, expected, [sighting.place for sighting in found])
            weights = np.where(np.isfinite(apart_m) & (apart_m > 2), _FAR_FETCHED * weights, weights)
        # Only news fades old sightings, so that a robot that sees nothing known goes on by odometry.
        since_m = self._travelled_m - self._seen[-1].travelled_m if self._seen else 0.0
        fade = np.exp(-min(since_m, 1.0) / _FADE_M * min(1.0, weights.sum() / 4))
        self._seen = (self._seen + [_Seen(sighting, odom, self._travelled_m) for sighting in found])[-_REMEMBERED:]
        self._weights = np.append(self._weights * fade, weights)[-_REMEMBERED:]
        self.fixes = self._sure(clusters(self._retrieval, self._carried(odom), self._weights, most=4))
        if (
            self.fixes
            and self._travelled_m - self._seen[max(f.members[-1] for f in self.fixes.values())].travelled_m > BLIND_M
        ):
            self.fixes, self._seen, self._weights = {}, [], np.zeros(0)
        return bool(
            expected
            and distances(self._retrieval, expected, [fix.place for fix in self.fixes.values()]).min(initial=np.inf)
            > _JUMP_M
        )

    def _continues(self, features: Features, odom: Pose2) -> bool:
        """Whether the view has changed as odometry says that it should."""
        previous, self._previous = self._previous, (features, odom)
        if previous is None:
            return True
        (seen,) = self._vision.compare([previous[0]], [features])
        self.continuity = seen.confidence
        error = between(between(previous[1], odom), seen.pose)
        return bool(seen.confidence > _LEAST_CONFIDENCE and length(error) < 0.6 and abs(error[2]) < 0.3)

    def _carried(self, odom: Pose2) -> list[Sighting]:
        """Each sighting as a statement about where the robot is now."""
        motions = between(np.array([seen.odom for seen in self._seen]).reshape(-1, 3), odom)
        offsets = compose(np.array([seen.sighting.place.offset for seen in self._seen]).reshape(-1, 3), motions)
        carried = []
        for seen, offset, apart_m in zip(self._seen, offsets.tolist(), length(motions).tolist(), strict=True):
            then, since_m = seen.sighting, self._travelled_m - seen.travelled_m
            sigma_m = then.sigma_m + then.sigma_rad * apart_m + 0.02 * since_m
            place = Place(then.place.view, Pose2(*offset))
            carried.append(Sighting(place, sigma_m, then.sigma_rad + 0.008 * since_m, then.confidence))
        return carried

    def _sure(self, ranked: list[Cluster]) -> dict[int, Cluster]:
        """A first fix must clearly beat its rivals; after that the best cluster is kept."""
        fixes, held = {}, [fix.component for fix in refreshed(self._retrieval, [*self.fixes.values()])]
        for component in dict.fromkeys(cluster.component for cluster in ranked):
            best, *rivals = (cluster for cluster in ranked if cluster.component == component)
            rival = max((other.support for other in rivals if length(other.pose - best.pose) > 1), default=0)
            kept = component in held and best.support > 0.1 * ranked[0].support
            if kept or best.support > max(LEAST_SUPPORT, 2.5 * rival):
                fixes[component] = best
        return fixes
