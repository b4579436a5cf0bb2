"""Between our values and ROS messages."""

import array
import math
from dataclasses import asdict, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from rana_interfaces import msg
from sensor_msgs.msg import CompressedImage

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Pose2
from rana_ros.core.values import Place


def floats(values: ArrayLike) -> "array.array[float]":
    """rclpy takes an `array.array` as it is, and checks any other sequence item by item."""
    return array.array("d", np.asarray(values, float).tobytes())


def octets(data: bytes) -> "array.array[int]":
    return array.array("B", data)


def photo_message(jpeg: bytes) -> Any:
    return CompressedImage(format="jpeg", data=octets(jpeg))


def set_pose(message: Any, pose: ArrayLike) -> None:
    """Fill a `geometry_msgs/Pose`."""
    message.position.x, message.position.y, yaw = Pose2.of(pose)
    message.orientation.z, message.orientation.w = math.sin(yaw / 2), math.cos(yaw / 2)


def place_message(place: Place) -> Any:
    x, y, yaw = map(float, place.offset)
    return msg.Place(view=place.view, x=x, y=y, yaw=yaw)


def to_place(message: Any) -> Place:
    return Place(message.view, Pose2(message.x, message.y, message.yaw))


def camera_message(camera: Camera) -> Any:
    return msg.Camera(
        **{key: value if key in ("width", "height") else float(value) for key, value in asdict(camera).items()}
    )


def to_camera(message: Any) -> Camera:
    return Camera(*(getattr(message, field.name) for field in fields(Camera)))
