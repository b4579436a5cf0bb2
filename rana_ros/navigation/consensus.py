"""Turning many sightings, some of them wrong, into a few places that they agree on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rana_ros.core.geometry import Array, between, compose, length, mean_pose, wrap
from rana_ros.core.values import Place
from rana_ros.retrieval.interface import UNPLACED, Retrieval, Sighting


@dataclass(frozen=True)
class Cluster:
    """`pose` is in the layout as it was at this step; `place` lasts. `members` index the sightings."""

    place: Place
    component: int
    pose: Array
    support: float
    members: Array

    @property
    def confidence(self) -> float:
        """From even odds, with no support left, towards certainty."""
        return (self.support + 6) / (self.support + 12)


def evidence(sightings: Sequence[Sighting]) -> Array:
    """A sure sighting outweighs several doubtful ones, up to a point."""
    return np.asarray(-np.log1p(np.array([sighting.confidence for sighting in sightings]) / -1.02))


def find(retrieval: Retrieval, places: Sequence[Place]) -> tuple[Array, Array]:
    """Components and poses in the layout as it is now."""
    components, anchors = retrieval.resolve([place.view for place in places])
    return components, compose(anchors, np.reshape([place.offset for place in places], (-1, 3)))


def refreshed(retrieval: Retrieval, found: Sequence[Cluster]) -> list[Cluster]:
    """In the layout as it is now."""
    components, poses = find(retrieval, [one.place for one in found])
    return [replace(one, component=int(components[row]), pose=poses[row]) for row, one in enumerate(found)]


def distances(retrieval: Retrieval, origin: Place, places: Sequence[Place]) -> Array:
    """In a straight line; infinite to another component."""
    components, poses = find(retrieval, [origin, *places])
    return np.where(components[1:] == components[0], length(poses[1:] - poses[0]), np.inf)


def clusters(retrieval: Retrieval, sightings: Sequence[Sighting], weights: Array, most: int) -> list[Cluster]:
    """The best supported first."""
    if not sightings:
        return []
    components, poses = find(retrieval, [sighting.place for sighting in sightings])
    sigma_m, sigma_rad = np.array([(sighting.sigma_m, sighting.sigma_rad) for sighting in sightings]).T
    agree = (
        (components[:, None] == components)
        & (length(poses[:, None, :2] - poses[:, :2]) < 0.35 + np.minimum(1.5 * (sigma_m[:, None] + sigma_m), 0.6))
        & (np.abs(wrap(poses[:, None, 2] - poses[:, 2])) < 0.35)
    )
    left = np.where(components == UNPLACED, 0, weights)
    found: list[Cluster] = []
    while len(found) < most and left.max() > 0:
        members = np.flatnonzero(agree[((agree @ left) * (left > 0) + 0.1 * left).argmax()] & (left > 0))
        precision = left[members] / (sigma_m[members] + 0.03) ** 2
        pose = mean_pose(poses[members], precision)
        pose[2] = mean_pose(poses[members], left[members] / (sigma_rad[members] + 0.01) ** 2)[2]
        best = members[precision.argmax()]
        place = sightings[best].place.moved(between(poses[best], pose))
        found.append(Cluster(place, int(components[best]), pose, float(left[members].sum()), members))
        left[members] = 0
    return sorted(found, key=lambda cluster: -cluster.support)
