"""Between our frame, in which Z is up and yaw 0 faces +X, and that of glTF and Habitat: Y up, yaw 0 facing -Z."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from rana_ros.core.geometry import Array

_Y_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], np.float32)


def from_y_up(points: ArrayLike) -> Array:
    return np.asarray(np.asarray(points) @ _Y_UP.T)


def to_y_up(points: ArrayLike) -> Array:
    return np.asarray(np.asarray(points) @ _Y_UP)


def to_quaternion(yaw: float, pitch_deg: float = 0.0) -> list[float]:
    """Habitat's x, y, z, w. A positive pitch looks down."""
    return list(Rotation.from_euler("YX", [yaw - math.pi / 2, -math.radians(pitch_deg)]).as_quat().tolist())


def from_quaternion(quaternion: ArrayLike) -> tuple[float, float]:
    """Yaw, and pitch in degrees."""
    x, y, z = from_y_up(Rotation.from_quat(quaternion).apply([0, 0, -1]))
    return math.atan2(y, x), math.degrees(math.atan2(-z, math.hypot(x, y)))
