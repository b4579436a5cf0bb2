"""Whether the store shows already what a new keyframe shows."""

import math
from collections.abc import Sequence

from rana_ros.camera.images import decode_photo
from rana_ros.core.geometry import ORIGIN, length, within
from rana_ros.core.values import Place, View
from rana_ros.perception.features import Picture
from rana_ros.perception.shading import has_changed
from rana_ros.retrieval.interface import UNPLACED
from rana_ros.retrieval.layout import Layout
from rana_ros.retrieval.library import Library
from rana_ros.retrieval.sieve import Cover, Expectation

_CANDIDATES = 8
_SAME_POSE, _SAME_LANE_M = (0.6, math.radians(30)), 0.35
_SURE, _CLOSE = 0.9, 0.55
_SAME_HEIGHT_M, _SAME_HFOV_DEG = 0.15, 10.0
_JUST_BEFORE = 16
_HEADING_SLACK_RAD = 0.6


def find_cover(library: Library, layout: Layout, view: View, jpeg: bytes, expected: Sequence[Expectation]) -> Cover:
    image = decode_photo(jpeg, "the frame").image
    picture = Picture(image, features := library.encode_ahead(view, image))
    if features.blank or not len(library.gists):
        return Cover(blank=features.blank)
    rows = (row for row in library.nearest(features.gist)[1].tolist() if _could_cover(library.views[row], view))
    chosen = library.varied(rows, _CANDIDATES, per_spot=4)
    found = library.vision.compare([library.features(row) for row in chosen], [features] * len(chosen))
    near = [
        (
            max(float(length(one.pose)) / _SAME_POSE[0], abs(one.pose.yaw) / _SAME_POSE[1]),
            Place(library.ids[row], one.pose),
        )
        for row, one in zip(chosen, found, strict=True)
        if one.confidence > _SURE and within(ORIGIN, one.pose, _SAME_POSE) and abs(one.pose.y) < _SAME_LANE_M
    ]
    near = sorted((one for one in near if _is_expected(layout, one[1], expected)), key=lambda one: one[0])
    # A view from further off may miss just the part that has changed.
    close = [place for misfit, place in near if misfit < _CLOSE]
    for place in close or [place for _, place in near]:
        if not has_changed(library.picture(place.view), picture, place.offset):
            return Cover(place)
    return Cover(changed=bool(close))


def _could_cover(stored: View, view: View) -> bool:
    """Only a view with odometry vouches for the ground, and only a like camera sees what this one needs."""
    alike = abs(stored.camera.hfov_deg - view.camera.hfov_deg) < _SAME_HFOV_DEG
    alike &= abs(stored.camera.mount_height_m - view.camera.mount_height_m) < _SAME_HEIGHT_M
    just_before = stored.trail == view.trail and abs(view.position - stored.position) <= _JUST_BEFORE
    return bool(stored.odom) and alike and not just_before


def _is_expected(layout: Layout, place: Place, expected: Sequence[Expectation]) -> bool:
    """A look-alike is not where odometry puts the robot. A trail that is not joined to the match yet must go on."""
    component, pose = layout.find(place)
    components = layout.resolve([one.place.view for one in expected])[0]
    for one, other in zip(expected, components, strict=True):
        if other == component != UNPLACED:
            return within(layout.find(one.place)[1], pose, (one.slack_m, _HEADING_SLACK_RAD))
    return not expected
