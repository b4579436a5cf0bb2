"""Planar poses as arrays (..., 3) of x forward, y left and yaw, as in REP 103. All functions broadcast."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


class Pose2(NamedTuple):
    """One pose, in metres and radians."""

    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0

    @classmethod
    def of(cls, values: ArrayLike) -> "Pose2":
        return cls(*np.asarray(values, dtype=float).tolist())

    @classmethod
    def at(cls, point: ArrayLike, yaw: float) -> "Pose2":
        return cls.of(np.append(point, yaw))


ORIGIN = Pose2()


def wrap(angle: ArrayLike) -> Array:
    return np.asarray((np.asarray(angle) + np.pi) % (2 * np.pi) - np.pi)


def transform(pose: ArrayLike, points: ArrayLike) -> Array:
    """Express `points`, given in the frame of `pose`, in its parent. Columns after x and y pass through."""
    pose, points = np.asarray(pose), np.asarray(points)
    cos, sin = np.cos(pose[..., 2]), np.sin(pose[..., 2])
    x = pose[..., 0] + cos * points[..., 0] - sin * points[..., 1]
    moved = np.empty((*np.shape(x), points.shape[-1]), np.result_type(x.dtype, np.float32))
    moved[..., 0] = x
    moved[..., 1] = pose[..., 1] + sin * points[..., 0] + cos * points[..., 1]
    moved[..., 2:] = points[..., 2:]
    return moved


def compose(a: ArrayLike, b: ArrayLike) -> Array:
    """The pose reached by moving `b` from `a`."""
    pose = transform(a, b)
    pose[..., 2] = wrap(pose[..., 2] + np.asarray(a)[..., 2])
    return pose


def invert(pose: ArrayLike) -> Array:
    pose = np.asarray(pose)
    return transform(pose * np.array([0, 0, -1], np.int8), -pose)


def between(a: ArrayLike, b: ArrayLike) -> Array:
    """Pose `b` as seen from `a`."""
    return compose(invert(a), b)


def length(vectors: ArrayLike) -> Array:
    """Planar length of points or poses."""
    vectors = np.asarray(vectors)
    return np.asarray(np.hypot(vectors[..., 0], vectors[..., 1]))


def within(a: ArrayLike, b: ArrayLike, limits: tuple[float, float]) -> bool:
    """Whether two poses differ by less than so many metres and radians."""
    motion = between(a, b)
    return bool(length(motion) < limits[0] and abs(motion[2]) < limits[1])


def bearing(vectors: ArrayLike) -> Array:
    vectors = np.asarray(vectors)
    return np.asarray(np.arctan2(vectors[..., 1], vectors[..., 0]))


def travel(path: ArrayLike) -> Array:
    """Distance along a path (N, 2 or 3) up to each of its points."""
    return np.concatenate([[0.0], np.cumsum(length(np.diff(path, axis=0)))])


def mean_pose(poses: Array, weights: Array) -> Array:
    heading = np.arctan2(weights @ np.sin(poses[:, 2]), weights @ np.cos(poses[:, 2]))
    return np.array([*(weights @ poses[:, :2] / weights.sum()), heading])
