"""Where the robot is: the consensus of what it has seen over its last few metres, carried along by odometry."""

from dataclasses import dataclass

import numpy as np

from rana_ros.core.geometry import Pose2, between, compose, length
from rana_ros.core.values import Place
from rana_ros.navigation.consensus import Cluster, clusters, evidence
from rana_ros.perception.features import Features
from rana_ros.retrieval.interface import Retrieval, Sighting

VIEWS_TRACKING, VIEWS_SEARCHING = 4, 8
LEAST_SUPPORT = 6.0
"""About two sure sightings."""
_REMEMBERED = 120
_LEAST_CONFIDENCE = 0.3
_FADE_M = 3.0


@dataclass(frozen=True)
class _Seen:
    sighting: Sighting
    odom: Pose2
    travelled_m: float


class Localiser:
    def __init__(self, retrieval: Retrieval) -> None:
        self._retrieval = retrieval
        self._seen: list[_Seen] = []
        self._weights = np.zeros(0)
        self._travelled_m = 0.0
        self._odom: Pose2 | None = None
        self.fixes: dict[int, Cluster] = {}
        """The robot's place in each component that it is sure of, best first."""

    def update(self, features: Features, odom: Pose2) -> None:
        motion = between(self._odom or odom, odom)
        moved_m = float(length(motion) + 0.2 * abs(motion[2]))
        self._odom, self._travelled_m = odom, self._travelled_m + moved_m
        near = next((fix.place.moved(motion) for fix in self.fixes.values()), None)
        found = self._retrieval.locate(features, VIEWS_TRACKING if near else VIEWS_SEARCHING, near)
        found = [sighting for sighting in found if sighting.confidence > _LEAST_CONFIDENCE]
        # Only news fades old sightings, so that a robot that sees nothing known goes on by odometry.
        fade = np.exp(-moved_m / _FADE_M * min(1.0, evidence(found).sum() / 4))
        self._seen = (self._seen + [_Seen(sighting, odom, self._travelled_m) for sighting in found])[-_REMEMBERED:]
        self._weights = np.append(self._weights * fade, evidence(found))[-_REMEMBERED:]
        ranked = clusters(self._retrieval, self._carried(odom), self._weights, most=4)
        self.fixes = self._sure(ranked)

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
        fixes = {}
        for component in dict.fromkeys(cluster.component for cluster in ranked):
            best, *rivals = (cluster for cluster in ranked if cluster.component == component)
            rival = max((r.support for r in rivals if length(r.pose - best.pose) > 1), default=0)
            if component in self.fixes or best.support > max(LEAST_SUPPORT, 2.5 * rival):
                fixes[component] = best
        return fixes
