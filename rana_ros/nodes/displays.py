"""What RViz shows. All of it is in the layout's own frame, which needs no transform."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, PoseStamped
from nav_msgs.msg import Path
from sensor_msgs.msg import Image
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from rana_ros.core.geometry import Array, between, compose, transform
from rana_ros.navigation.navigator import Navigator
from rana_ros.nodes.base import LATCHED
from rana_ros.nodes.convert import octets, set_pose
from rana_ros.report.mosaic import mosaic, thumbnail
from rana_ros.retrieval.atlas import Atlas
from rana_ros.retrieval.interface import Retrieval, Route

FRAME = "rana_layout"
PART_DROP_M = 3.0
"""Parts of the layout that do not join are drawn one below another."""
_MOST_PARTS, _MOST_POINTS = 4, 20_000
_MOST_SCANS = 10_000
"""The obstacles of a part with more views are left out, since missions would wait while they were worked out."""


class Displays:
    """The policy node's. The picture is made only while someone looks."""

    def __init__(self, node: Any, retrieval: Retrieval) -> None:
        self._node = node
        self._shown: Route | None = None
        self._thumbnail = lru_cache(64)(lambda view: thumbnail(retrieval.picture(view).image))
        self._image_out = node.create_publisher(Image, "debug/image", 1)
        self._pose_out = node.create_publisher(PoseStamped, "debug/pose", 1)
        self._route_out = node.create_publisher(Path, "debug/route", LATCHED)

    def show(self, navigator: Navigator) -> None:
        header = Header(frame_id=FRAME, stamp=self._node.get_clock().now().to_msg())
        if self._image_out.get_subscription_count():
            context = [self._thumbnail(one.view) for one in navigator.context]
            image = mosaic(
                navigator.picture.image,
                (navigator.goal.photo or navigator.picture).image,
                context,
                navigator.guide.state,
            )
            size = {"height": image.shape[0], "width": image.shape[1], "step": 3 * image.shape[1]}
            self._image_out.publish(Image(header=header, encoding="rgb8", data=octets(image.tobytes()), **size))
        fix, driver = next(iter(navigator.localiser.fixes.values()), None), navigator.guide.driver
        if fix is None or navigator.odom is None:
            return
        self._pose_out.publish(_pose(header, fix.pose, fix.component))
        if driver.route is not self._shown and driver.course and driver.course.points is not None:
            self._shown = driver.route
            points = transform(compose(fix.pose, between(navigator.odom, (0, 0, 0))), driver.course.points)
            poses = [_pose(header, np.append(point, 0), fix.component) for point in points]
            self._route_out.publish(Path(header=header, poses=poses))


def _pose(header: Any, pose: Array, part: int) -> Any:
    message = PoseStamped(header=header)
    set_pose(message.pose, pose)
    message.pose.position.z = -PART_DROP_M * part
    return message


def layout_markers(atlas: Atlas) -> Any:
    """The largest parts: where their views were taken, and the obstacles that those show."""
    layout, markers = atlas.layout, [Marker(header=Header(frame_id=FRAME), action=Marker.DELETEALL)]
    for part in range(min(int(layout.components.max(initial=-1)) + 1, _MOST_PARTS)):
        views, obstacles = layout.poses[layout.components == part, :2], np.zeros((0, 2))
        if len(views) <= _MOST_SCANS:
            obstacles = (ground := atlas.ground(part)).lattice.points(np.argwhere(ground.seen.taken > 0.45))
        for name, points, (r, g, b) in (("obstacles", obstacles, (0.7, 0.7, 0.7)), ("views", views, (0.2, 0.6, 1.0))):
            marker = Marker(header=markers[0].header, ns=name, id=part, type=Marker.POINTS)
            marker.scale.x = marker.scale.y = 0.1
            marker.color, marker.pose.position.z = ColorRGBA(r=r, g=g, b=b, a=1.0), -PART_DROP_M * part
            marker.points = [Point(x=x, y=y) for x, y in points[:: math.ceil(len(points) / _MOST_POINTS) or 1].tolist()]
            markers.append(marker)
    return MarkerArray(markers=markers)
