"""The one interface of the simulators: a scene as a robot of one size finds it, with Z up."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Array, Pose2
from rana_ros.core.values import Action
from sim_bridge.simulators.floor import Floor

FAR_M = 100.0
"""The depth of a pixel that sees nothing."""
SETTLE_M = 0.5
ONE_FLOOR_M = 1.0
"""Heights that differ by less are on one floor."""


class Spot(NamedTuple):
    """A pose with the height of the ground, which tells the floors of a building apart."""

    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0
    z: float = 0.0

    @classmethod
    def at(cls, point: ArrayLike, yaw: float = 0.0) -> "Spot":
        x, y, z = np.asarray(point, float).tolist()
        return cls(x, y, yaw, z)

    @property
    def pose(self) -> Pose2:
        return Pose2(self.x, self.y, self.yaw)

    @property
    def point(self) -> Array:
        return np.array([self.x, self.y, self.z])


class World(Protocol):
    """Points are (N, 3)."""

    def fingerprint(self) -> bytes:
        """Differs between scenes, and between simulators."""

    def colour(self, camera: Camera, spot: Spot) -> Array:
        """(height, width, 3) RGB bytes."""

    def depth(self, camera: Camera, spot: Spot) -> Array:
        """(height, width) metres along the optical axis."""

    def floor(self, z: float) -> Floor:
        """The plan of the ground at about that height."""

    def random_spot(self, rng: np.random.Generator) -> Spot:
        """Uniform over the ground that the robot can use."""

    def survey(self) -> tuple[Array, Array]:
        """Points spread evenly over that ground, and the room that the body has at each."""

    def settle(self, spot: Spot) -> Spot | None:
        """The nearest place to stand, if there is one within SETTLE_M."""

    def advance(self, spot: Spot, distance_m: float) -> Spot:
        """Where a straight move ends. The robot stops where it touches an obstacle, and does not slide."""

    def geodesics(self, goal: Spot, points: Array) -> Array:
        """(N,) metres along the ground; infinite where there is no way."""

    def path(self, start: Spot, goal: Spot, margin_m: float) -> Array:
        """Points a few centimetres apart, `margin_m` from obstacles where that costs little."""

    def follow(self, start: Spot, goal: Spot) -> list[Action]:
        """The next actions of the shortest path; none at its end, or where none helps."""
